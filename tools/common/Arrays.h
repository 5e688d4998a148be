// From files to a model's inputs, and from its outputs to files. Each function throws `Error` on bad data.
#pragma once

#include "lamella/Model.h"

namespace lamella::cli {

namespace fs = std::filesystem;

/// What a command line says about running a model.
struct RunRequest {
  fs::path model, output;
  std::vector<fs::path> tensorFiles;
  std::map<std::string, fs::path> arrayFiles;
  bool randomInputs = false;
  /// The calls to time. 0 if none are asked for.
  int64_t iterations = 0;
};

TensorMap readArrays(const RunRequest &request);
/// Checks the arrays against those of the model's inputs whose shapes are fixed, and narrows those that NumPy
/// has no dtype for.
void fitArrays(const RunRequest &request, const std::vector<Port> &inputs, TensorMap &arrays);
/// The model at the sizes that the arrays imply. Throws if they do not all fit those.
Model sizedFor(const fs::path &path, const Model &model, const TensorMap &arrays);
/// An array for every input. Throws if one is not given, unless it may be `random`.
TensorMap completed(const fs::path &model, const std::vector<Port> &inputs, const TensorMap &given,
                    bool random);

/// Throws if `file` cannot hold the outputs.
void checkOutputFile(const fs::path &file, const std::vector<Port> &outputs);
/// With no file, prints each output's shape and range.
void writeResults(const fs::path &file, const std::vector<Port> &outputs, const TensorMap &results);

} // namespace lamella::cli
