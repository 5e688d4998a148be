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

std::string errorPrefix(Location location) {
  std::string text;
  if (auto place = location->findInstanceOf<FileLineColLoc>())
    text =
        place.getFilename().str() +
        (place.getLine() > 0 ? llvm::formatv(":{0}:{1}: ", place.getLine(), place.getColumn()).str() : ": ");
  text += "error: ";
  if (const SmallVector<StringRef> names = nodeNames(location); !names.empty())
    text += (names.size() == 1 ? "node '" : "nodes '") + llvm::join(names, "', '") + "': ";
  return text;
}

} // namespace lamella::ir
