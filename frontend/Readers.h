// One reader for each format that `loadGraph` takes.
#pragma once

#include "lamella/Load.h"

namespace lamella {

Graph readYaml(const std::filesystem::path &path, const LoadOptions &options);
Graph readMlir(const std::filesystem::path &path, const LoadOptions &options);
Graph readOnnx(const std::filesystem::path &path, const LoadOptions &options);

constexpr const char *kGradientPrefix = "grad.";
using NamedValues = std::vector<std::pair<std::string, Value>>;

/// Adds an input `grad.<name>` for each of `outputs`, and an output `grad.<name>` for each of `inputs`.
void addGradientPorts(Graph &graph, const NamedValues &outputs, const NamedValues &inputs);

/// Throws if `dims` or `typical` names a dimension that is not among the model's.
void checkDimensionNames(const std::filesystem::path &path, const LoadOptions &options,
                         const std::vector<std::string> &names);

} // namespace lamella
