#pragma once

#include <stdexcept>

namespace lamella {

/// A bad model or bad data. `what()` is ready to print: `FILE:LINE:COL: error: node 'up': ...`.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace lamella
