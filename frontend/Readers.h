// One reader for each format that `loadGraph` takes.
#pragma once

#include "lamella/Load.h"

namespace lamella {

constexpr size_t kMaxNodes = 100'000;

// Each fills a new graph. It throws `OpenExtentError` where it cannot leave a dimension open.
void readYaml(Graph &graph, const std::filesystem::path &path, const LoadOptions &options);
void readMlir(Graph &graph, const std::filesystem::path &path, const LoadOptions &options);
void readOnnx(Graph &graph, const std::filesystem::path &path, const LoadOptions &options);
/// From text or bytecode. `name` is the file's, for errors.
void parseMlir(Graph &graph, std::string_view contents, const std::string &name,
               const LoadOptions &options = {});

/// What a named dimension stands for on one axis of an input, where the caller's array may give a size.
Extent namedExtent(Graph &graph, const LoadOptions &options, const std::string &name,
                   std::optional<int64_t> inArray, int64_t axis, int64_t rank);

constexpr const char *kGradientPrefix = "grad.";
using NamedValues = std::vector<std::pair<std::string, Value>>;

/// Adds an input `grad.<name>` for each of `outputs`, and an output `grad.<name>` for each of `inputs`.
void addGradientPorts(Graph &graph, const NamedValues &outputs, const NamedValues &inputs);

/// Throws if `dims` or `typical` names a dimension that is not among the model's.
void checkDimensionNames(const std::filesystem::path &path, const LoadOptions &options,
                         const std::vector<std::string> &names);

} // namespace lamella
