// The ways in which a command may end.
#pragma once

#include <string>

namespace lamella::cli {

constexpr int kBadModel = 1, kBadUsage = 2;

/// From now on, an interrupt leaves no temporary file, and running out of memory, threads or disk is an error
/// message that starts with `prefix`.
void prepareForEndings(const std::string &prefix);

/// Prints the error and exits. Any thread may call it, and it allocates nothing. It does not unwind, which
/// LLVM's code does not allow.
[[noreturn]] void exitAtOnce(const char *message);
[[noreturn]] inline void exitOutOfMemory() { exitAtOnce("out of memory"); }

} // namespace lamella::cli
