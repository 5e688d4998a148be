// The command line of `lamella`.
#include "frontend/Suggestions.h"
#include "lamella/TensorFiles.h"
#include "runtime/Executable.h"
#include "tools/common/CommandLine.h"
#include "tools/lamella/Commands.h"

#include <llvm/Support/ErrorHandling.h>

#include <charconv>
#include <iostream>

namespace lamella::cli {
namespace {

template <typename T> std::optional<T> parseNumber(const std::string &text) {
  T number = 0;
  const char *last = text.data() + text.size();
  auto [end, fault] = std::from_chars(text.data(), last, number);
  return fault == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

int64_t parseSize(const std::string &text) {
  std::optional<int64_t> size = parseNumber<int64_t>(text);
  if (!size || *size < 0)
    throw CLI::ValidationError("expected a size of at least 0, found '" + text + "'");
  return *size;
}

/// The items of `1,3,8` or `[1, 3, 8]`.
std::vector<std::string> splitList(std::string text) {
  if (text.starts_with('[') && text.ends_with(']'))
    text = text.substr(1, text.size() - 2);
  std::vector<std::string> items = text.empty() ? std::vector<std::string>() : CLI::detail::split(text, ',');
  for (std::string &item : items)
    CLI::detail::trim(item);
  return items;
}

std::vector<int64_t> parseShape(const std::string &text) {
  std::vector<int64_t> shape;
  for (const std::string &item : splitList(text))
    shape.push_back(item == "?" || item == "-1" ? -1 : parseSize(item));
  return shape;
}

/// A list of integers stays exact. Any other list is f32.
Tensor parseConstant(const std::string &text) {
  if (text.ends_with(".npy"))
    return readNpy(text);
  std::vector<int64_t> integers;
  std::vector<float> reals;
  for (std::string item : splitList(text)) {
    if (std::string word = CLI::detail::to_lower(item); word == "true" || word == "false")
      item = word == "true" ? "1" : "0";
    std::optional<float> real = parseNumber<float>(item);
    if (!real)
      throw CLI::ValidationError("expected a number, true, false or a .npy file, found '" + item + "'");
    reals.push_back(*real);
    if (std::optional<int64_t> integer = parseNumber<int64_t>(item))
      integers.push_back(*integer);
  }
  std::vector<int64_t> shape{std::ssize(reals)};
  return integers.size() == reals.size() ? Tensor::of(shape, integers) : Tensor::of(shape, reals);
}

void addOnnxOptions(CLI::App &command, LoadOptions &options) {
  const std::string group = "FOR ONNX MODELS (each is repeatable)";
  addAssignments(command, "--shape", "NAME=1,3,...", options.shapes, parseShape,
                 "Gives an input's shape, with ? for an open axis")
      ->group(group);
  addAssignments(command, "--constant", "NAME=VALUE", options.constants, parseConstant,
                 "Fixes a tensor's value: a number, a list with commas, or a .npy file")
      ->group(group);
  auto addNames = [&](const std::string &flag, std::vector<std::string> &names, const std::string &help) {
    command.add_option(flag, help)
        ->type_name("NAME")
        ->take_all()
        ->group(group)
        ->each([&names](const std::string &name) { names.push_back(name); });
  };
  addNames("--from", options.from, "Makes this tensor an input, and leaves out what computes it");
  addNames("--to", options.to, "Makes this tensor an output, in place of the model's own");
  addNames("--gradient", options.gradients,
           "Adds this tensor's gradient as the output grad.NAME, and an input grad.OUTPUT for each output");
}

void addModelOptions(CLI::App &command, Request &request) {
  addModelAndInputs(command, request);
  addAssignments(command, "--dim", "NAME=SIZE", request.load.dims, parseSize,
                 "Fixes a named dimension (repeatable)");
  addAssignments(command, "--typical", "NAME=SIZE", request.load.typical, parseSize,
                 "The size to plan an open dimension for (repeatable)");
  addOnnxOptions(command, request.load);
}

void addCompilerOptions(CLI::App &command, CompileOptions &options) {
  static const std::map<std::string, Algorithm> kAlgorithms{
      {"auto", Algorithm::automatic}, {"direct", Algorithm::direct}, {"winograd", Algorithm::winograd}};
  command.add_option("--cpu", options.cpu, "An LLVM CPU name, such as haswell or znver4 (default: the host)")
      ->type_name("NAME")
      ->check([](const std::string &name) {
        const std::string lower = CLI::detail::to_lower(name);
        const std::string advice = isKnownCpu(lower) ? suggestion(name, llvm::StringRef(lower)) : "";
        return isKnownCpu(name) ? "" : "no supported CPU is named '" + name + "'" + advice;
      });
  addThreads(command, options.threads);
  command.add_option("--algorithm", "For every conv and deconv that names none (default: auto)")
      ->type_name("auto|direct|winograd")
      ->check(CLI::IsMember(kAlgorithms).description(""))
      ->each([&options](const std::string &name) { options.algorithm = kAlgorithms.at(name); });
  command
      .add_option("--precision",
                  "With bf16, convs may round their operands where that is faster (default: f32)")
      ->type_name("f32|bf16")
      ->check(CLI::IsMember({"f32", "bf16"}).description(""))
      ->each([&options](const std::string &name) {
        options.precision = name == "bf16" ? Precision::bf16 : Precision::f32;
      });
}

void addLibraryOptions(CLI::App &command, Request &request) {
  static const std::map<std::string, Stage> kStages{
      {"mlir", Stage::mlir}, {"loops", Stage::loops}, {"llvm", Stage::llvm}, {"asm", Stage::assembly}};
  addOutput(command, request, {".so", ".o", ".mlir", ".ll", ".s"},
            "A shared library (.so) or an object (.o), which gets a C header beside it");
  CLI::Option *stage =
      command.add_option("--emit", "Print a stage, or write it to -o, in place of a library")
          ->type_name("mlir|loops|llvm|asm")
          ->check(CLI::IsMember(kStages).description(""))
          ->each([&request](const std::string &name) { request.stage = kStages.at(name); });
  command.add_option("--name", request.name, "What the C symbols start with (default: the output's name)")
      ->type_name("NAME")
      ->excludes(stage);
  command.parse_complete_callback([&request] {
    const bool isLibrary = request.output.extension() == ".so" || request.output.extension() == ".o";
    if (isLibrary == request.stage.has_value())
      throw CLI::ValidationError("expected either -o with a name that ends in .so or .o, or --emit");
  });
}

using Action = void (*)(const Request &);

/// Parsing then fills `request`, and sets `chosen`.
void describeCommands(CLI::App &app, Request &request, Action &chosen) {
  auto add = [&](const std::string &name, const std::string &help, Action action) -> CLI::App & {
    CLI::App &command = *app.add_subcommand(name, help);
    command.callback([&chosen, action] { chosen = action; });
    addModelOptions(command, request);
    return command;
  };

  CLI::App &running = add("run", "Compile a model and run it", run);
  addRunOptions(running, request);

  CLI::App &timing = add("bench", "Time whole calls, on random inputs where none are given", bench);
  addIterations(timing, request, "The calls to time (default: half a second's)");
  timing.add_flag("--profile", request.profile, "List each kernel's time, GFLOP/s and GB/s");
  timing.add_flag("--json", request.json, "Print JSON");

  CLI::App &explaining = add("explain", "Show the plan: kernels, layouts, algorithms and memory", explain);
  CLI::Option *json = explaining.add_flag("--json", request.json, "Print JSON");
  CLI::Option *dot = explaining.add_flag("--dot", request.dot, "Print a graph for Graphviz")->excludes(json);
  CLI::Option *page = addOutput(explaining, request, {".html"}, "Write a page with pictures; needs Graphviz");
  page->excludes(json, dot);
  explaining.add_flag("--profile", request.profile, "Time each kernel, and show it against the roofline")
      ->needs(page);

  CLI::App &importing = add("import", "Write a model in the lamella dialect of MLIR", importModel);
  addOutput(importing, request, {".mlir"}, "For the module (default: print it)");

  CLI::App &compiling = add("compile", "Compile a model into a library that needs only libc", compile);
  addLibraryOptions(compiling, request);

  for (CLI::App *command : {&running, &compiling, &timing, &explaining})
    addCompilerOptions(*command, request.compile);
}

/// For the first argument that is not expected: the command or the option that may have been meant.
std::string adviceOn(const CLI::App &app) {
  const std::string word = app.remaining(/*recurse=*/true).front();
  std::vector<std::string> known;
  if (app.get_subcommands().empty())
    for (const CLI::App *command : app.get_subcommands(nullptr))
      known.push_back(command->get_name());
  else if (word.starts_with('-'))
    for (const CLI::Option *option : app.get_subcommands().front()->get_options())
      for (const std::string &name : option->get_lnames())
        known.push_back("--" + name);
  return suggestion(word.substr(0, word.find('=')), llvm::to_vector_of<llvm::StringRef>(known));
}

int execute(int argc, char **argv) {
  CLI::App app("Lamella compiles convolutional networks for the CPU.", "lamella");
  app.require_subcommand(0, 1);
  Request request{.compile = {.threads = availableCores(), .progress = showProgress}};
  Action action = nullptr;
  describeCommands(app, request, action);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { exitOutOfMemory(); });
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) { exitAtOnce(reason); });
  return parseAndRun(
      app, argc, argv,
      [&] {
        if (!action) {
          std::cerr << app.help();
          return kBadUsage;
        }
        action(request);
        return 0;
      },
      [&] { return adviceOn(app); });
}

} // namespace
} // namespace lamella::cli

int main(int argc, char **argv) { return lamella::cli::execute(argc, argv); }
