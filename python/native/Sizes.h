// In Python, an extent that is fixed is a plain `int`.
#pragma once

#include "lamella/Extent.h"

#include <variant>

namespace lamella::python {

using Size = std::variant<int64_t, Extent>;
using SizeList = std::vector<Size>;

inline Extent extentOf(const Size &size) {
  return std::visit([](const auto &held) { return Extent(held); }, size);
}
inline Size sizeOf(const Extent &extent) { return extent.isFixed() ? Size(extent.fixed()) : Size(extent); }

inline Extents extentsOf(const SizeList &sizes) {
  Extents extents;
  for (const Size &size : sizes)
    extents.push_back(extentOf(size));
  return extents;
}

} // namespace lamella::python
