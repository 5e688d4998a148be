#include "lamella/TensorFiles.h"
#include "tools/lamella/Commands.h"

#include <iostream>

namespace lamella::cli {
namespace {

void printOrWrite(const fs::path &file, const std::string &text) {
  if (file.empty())
    std::cout << text;
  else
    writeFile(file, text);
}

} // namespace

void run(const Request &request) {
  LoadedModel loaded(request, /*isCalledOnce=*/true);
  checkOutputFile(request.output, loaded.graph().outputs());
  if (!request.randomInputs)
    loaded.inputs(loaded.graph().inputs(), /*random=*/false); // reports a missing one before compiling
  const Model model = loaded.sized(loaded.takeGraph().compile(request.compile));
  const TensorMap inputs = loaded.inputs(model.inputs(), request.randomInputs);
  writeResults(request.output, model.outputs(), model.run(inputs));
}

void compile(const Request &request) {
  const LoadedModel loaded(request);
  if (request.stage)
    printOrWrite(request.output, emit(loaded.graph(), *request.stage, request.compile));
  else
    writeLibrary(loaded.graph(), request.output, request.compile, request.name);
}

void importModel(const Request &request) {
  printOrWrite(request.output, LoadedModel(request).graph().toMlir());
}

} // namespace lamella::cli
