// One line on standard error that says how far a command has come. Only a terminal gets it.
#pragma once

#include <cstdint>
#include <string_view>

namespace lamella::cli {

/// Draws the line, and erases it when `done` reaches `total`. Between draws a call costs a look at the clock.
void showProgress(std::string_view step, int64_t done, int64_t total);

/// Erases the line, if it is there.
void eraseProgress();

} // namespace lamella::cli
