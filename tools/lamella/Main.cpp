// The command line of `lamella`.
#include "lamella/TensorFiles.h"
#include "runtime/Executable.h"
#include "tools/lamella/Commands.h"

#include <CLI/CLI.hpp>

#include <charconv>
#include <iostream>

namespace lamella::cli {
namespace {

constexpr int kBadModel = 1, kBadUsage = 2;
constexpr int64_t kMaxIterations = 100'000'000;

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
    shape.push_back(parseSize(item));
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

/// An option `FLAG NAME=VALUE` that may be repeated, with a different name each time.
template <typename Map, typename Parse>
CLI::Option *addAssignments(CLI::App &command, const std::string &flag, const std::string &form,
                            Map &assigned, Parse parse, const std::string &help) {
  auto assign = [&assigned, form, parse](const std::string &text) {
    size_t sign = text.find('=');
    if (sign == 0 || sign == std::string::npos)
      throw CLI::ValidationError("expected " + form + ", found '" + text + "'");
    if (!assigned.emplace(text.substr(0, sign), parse(text.substr(sign + 1))).second)
      throw CLI::ValidationError("'" + text.substr(0, sign) + "' is given twice");
  };
  return command.add_option(flag, help)->type_name(form)->take_all()->each(assign);
}

/// A name with no extension passes, so that a device or a pipe can be written.
void addOutput(CLI::App &command, Request &request, const std::vector<std::string> &extensions,
               const std::string &help) {
  auto check = [extensions](const std::string &name) -> std::string {
    std::string extension = fs::path(name).extension();
    if (!name.empty() && (extension.empty() || std::ranges::count(extensions, extension) > 0))
      return "";
    return "expected a name that ends in " + CLI::detail::join(extensions, " or ") + ", found '" + name + "'";
  };
  command.add_option("-o,--output", help)
      ->type_name("FILE")
      ->check(check)
      ->each([&request](const std::string &name) { request.output = name; });
}

void addOnnxOptions(CLI::App &command, LoadOptions &options) {
  const std::string group = "FOR ONNX MODELS (each is repeatable)";
  addAssignments(command, "--shape", "NAME=1,3,...", options.shapes, parseShape, "Fixes an input's shape")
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
  command
      .add_option_function<std::string>(
          "MODEL", [&request](const std::string &name) { request.model = name; }, "The model's file")
      ->type_name("")
      ->required();
  command.add_option("--inputs", "Inputs by name, in a safetensors file (repeatable)")
      ->type_name("FILE")
      ->take_all()
      ->each([&request](const std::string &name) { request.tensorFiles.emplace_back(name); });
  addAssignments(command, "--input", "NAME=FILE", request.arrayFiles, std::identity(),
                 "One input, in a .npy file (repeatable)");
  addAssignments(command, "--dim", "NAME=SIZE", request.load.dims, parseSize,
                 "Fixes a named dimension (repeatable)");
  addAssignments(command, "--typical", "NAME=SIZE", request.load.typical, parseSize,
                 "The size of a named dimension that no input gives (repeatable)");
  addOnnxOptions(command, request.load);
}

void addCompilerOptions(CLI::App &command, CompileOptions &options) {
  static const std::map<std::string, Algorithm> kAlgorithms{
      {"auto", Algorithm::automatic}, {"direct", Algorithm::direct}, {"winograd", Algorithm::winograd}};
  command.add_option("--cpu", options.cpu, "An LLVM CPU name, such as haswell or znver4 (default: the host)")
      ->type_name("NAME")
      ->check([](const std::string &name) {
        return isKnownCpu(name) ? "" : "no supported CPU is named '" + name + "'";
      });
  command.add_option("--threads", options.threads, "Never changes a result (default: every core)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
  command.add_option("--algorithm", "For every conv and deconv that names none (default: auto)")
      ->type_name("auto|direct|winograd")
      ->check(CLI::IsMember(kAlgorithms).description(""))
      ->each([&options](const std::string &name) { options.algorithm = kAlgorithms.at(name); });
  command.add_option("--precision", "What the arithmetic is done in")
      ->type_name("f32")
      ->check(CLI::IsMember({"f32"}).description(""));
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
  running.add_flag("--random-inputs", request.randomInputs, "Make up the inputs that are not given");
  addOutput(running, request, {".safetensors", ".npy"},
            "For the results (default: print their shapes and ranges)");

  CLI::App &timing = add("bench", "Time whole calls, on random inputs where none are given", bench);
  timing.add_option("--iterations", request.iterations, "The calls to time (default: half a second's)")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, kMaxIterations).description(""));
  timing.add_flag("--profile", request.profile, "List each kernel's time, GFLOP/s and GB/s");
  timing.add_flag("--json", request.json, "Print JSON");

  CLI::App &explaining = add("explain", "Show the plan: kernels, layouts, algorithms and memory", explain);
  CLI::Option *json = explaining.add_flag("--json", request.json, "Print JSON");
  explaining.add_flag("--dot", request.dot, "Print a graph for Graphviz")->excludes(json);

  CLI::App &importing = add("import", "Write a model in the lamella dialect of MLIR", importModel);
  addOutput(importing, request, {".mlir"}, "For the module (default: print it)");

  for (CLI::App *command : {&running, &timing, &explaining})
    addCompilerOptions(*command, request.compile);
}

int execute(int argc, char **argv) {
  CLI::App app("Lamella compiles convolutional networks for the CPU.", "lamella");
  app.set_version_flag("--version", "lamella " LAMELLA_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App *, const CLI::Error &fault) {
    return std::string("lamella: error: ") + fault.what() + "\nRun with --help for the usage.\n";
  });
  Request request{.compile = {.threads = availableCores()}};
  Action action = nullptr;
  describeCommands(app, request, action);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &fault) {
    return app.exit(fault) == 0 ? 0 : kBadUsage;
  }
  if (!action) {
    std::cerr << app.help();
    return kBadUsage;
  }
  action(request);
  if (!std::cout.flush())
    throw Error("lamella: error: cannot write to standard output");
  return 0;
}

} // namespace
} // namespace lamella::cli

int main(int argc, char **argv) {
  try {
    return lamella::cli::execute(argc, argv);
  } catch (const lamella::Error &fault) {
    std::cerr << fault.what() << '\n';
  } catch (const std::bad_alloc &) {
    std::cerr << "lamella: error: out of memory\n";
  } catch (const std::exception &fault) {
    std::cerr << "lamella: error: " << fault.what() << '\n';
  }
  return lamella::cli::kBadModel;
}
