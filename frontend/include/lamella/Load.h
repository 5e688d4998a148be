// Models in files.
#pragma once

#include "lamella/Graph.h"

#include <filesystem>

namespace lamella {

/// A named dimension takes its size from the first of these that gives one.
struct LoadOptions {
  std::map<std::string, int64_t> dims;
  /// The shapes of the arrays that the model will be called with, by input name.
  std::map<std::string, std::vector<int64_t>> arrayShapes;
  std::map<std::string, int64_t> typical;
};

/// Reads a model in the format that the file's extension names. Throws `Error` if it is faulty.
Graph loadGraph(const std::filesystem::path &path, const LoadOptions &options = {});

} // namespace lamella
