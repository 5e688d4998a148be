#pragma once

#include <nlohmann/json.hpp>

#include <iostream>

namespace lamella::cli {

using Json = nlohmann::ordered_json;

/// A model's names need not be valid UTF-8, but JSON must be.
inline void print(const Json &json) {
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

} // namespace lamella::cli
