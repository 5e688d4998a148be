// What is wrong with a model. The importer catches a `Fault`, and adds the file and the node.
#pragma once

#include "lamella/Tensor.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/FormatVariadic.h>

namespace lamella::onnx {

using llvm::ArrayRef;
using llvm::StringRef;
using Shape = std::vector<int64_t>;

class Fault : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename... Args> [[noreturn]] void fail(const char *format, Args &&...args) {
  throw Fault(llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// The product of extents. It leaves room to add a few such products without overflow.
inline int64_t product(ArrayRef<int64_t> extents) {
  std::optional<int64_t> bytes = arrayBytes(extents, DType::s64);
  if (!bytes)
    fail("expected sizes that are not negative and whose product is below 2^60, found {0}",
         formatShape(extents));
  return *bytes / dtypeBytes(DType::s64);
}

} // namespace lamella::onnx
