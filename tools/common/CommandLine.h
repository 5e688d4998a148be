// The options and the exit statuses that `lamella` and `lamella-run` share.
#pragma once

#include "tools/common/Arrays.h"
#include "tools/common/Endings.h"
#include "tools/common/Progress.h"

#include <CLI/CLI.hpp>

#include <iostream>

namespace lamella::cli {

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
inline CLI::Option *addOutput(CLI::App &command, RunRequest &request,
                              const std::vector<std::string> &extensions, const std::string &help) {
  auto check = [extensions](const std::string &name) -> std::string {
    std::string extension = fs::path(name).extension();
    if (!name.empty() && (extension.empty() || std::ranges::count(extensions, extension) > 0))
      return "";
    return "expected a name that ends in " + CLI::detail::join(extensions, " or ") + ", found '" + name + "'";
  };
  return command.add_option("-o,--output", help)
      ->type_name("FILE")
      ->check(check)
      ->each([&request](const std::string &name) { request.output = name; });
}

inline void addModelAndInputs(CLI::App &command, RunRequest &request) {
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
}

inline void addRunOptions(CLI::App &command, RunRequest &request) {
  command.add_flag("--random-inputs", request.randomInputs, "Make up the inputs that are not given");
  addOutput(command, request, {".safetensors", ".npy"},
            "For the results (default: print their shapes and ranges)");
}

inline void addThreads(CLI::App &command, int &threads) {
  command.add_option("--threads", threads, "Never changes a result (default: every core)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
}

inline CLI::Option *addIterations(CLI::App &command, RunRequest &request, const std::string &help) {
  constexpr int64_t kMaxIterations = 100'000'000;
  return command.add_option("--iterations", request.iterations, help)
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, kMaxIterations).description(""));
}

/// Parses the command line, calls `action`, and returns the exit status: its own, unless either step fails.
/// `advise` gives the end of the message about an argument that is not expected.
inline int parseAndRun(CLI::App &app, int argc, char **argv, const std::function<int()> &action,
                       const std::function<std::string()> &advise = nullptr) {
  const std::string prefix = app.get_name() + ": error: ";
  prepareForEndings(prefix);
  app.set_version_flag("--version", app.get_name() + " " LAMELLA_VERSION);
  app.failure_message([prefix, advise](const CLI::App *, const CLI::Error &fault) {
    const bool isUnknown = advise && dynamic_cast<const CLI::ExtrasError *>(&fault);
    return prefix + fault.what() + (isUnknown ? advise() : "") + "\nRun with --help for the usage.\n";
  });
  try {
    app.parse(argc, argv);
    // A step that fails leaves its line of progress, which must be gone before the error is printed.
    const struct Eraser {
      ~Eraser() { eraseProgress(); }
    } eraser;
    const int status = action();
    if (std::cout.flush())
      return status;
    std::cerr << prefix << "cannot write to standard output\n";
  } catch (const CLI::ParseError &fault) {
    return app.exit(fault) == 0 ? 0 : kBadUsage;
  } catch (const Error &fault) {
    std::cerr << fault.what() << '\n';
  } catch (const std::bad_alloc &) {
    exitOutOfMemory();
  } catch (const std::exception &fault) {
    std::cerr << prefix << fault.what() << '\n';
  }
  return kBadModel;
}

} // namespace lamella::cli
