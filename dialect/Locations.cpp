#include "dialect/Ops.h"

#include <llvm/ADT/SetVector.h>

using namespace mlir;

namespace lamella::ir {

SmallVector<StringRef> nodeNames(Location location) {
  llvm::SetVector<StringRef> names;
  location->walk([&](Location part) {
    if (auto node = dyn_cast<NameLoc>(part))
      names.insert(node.getName().getValue());
    return WalkResult::advance();
  });
  return SmallVector<StringRef>(names.getArrayRef());
}

} // namespace lamella::ir
