#pragma once

#include "tests/support/GuardedBuffer.h"

#include <lamella/Format.h>
#include <lamella/Lamella.h>

namespace lamella::test {

/// A compiled library, called in the least convenient way that its format allows. The workspace is a
/// `GuardedBuffer` of the exact size, and the tasks run backwards, in uneven groups, on changing workers.
class GuardedLibrary {
public:
  GuardedLibrary(const Graph &graph, const CompileOptions &options);

  void run(const Sizes &sizes, std::span<const void *const> inputs, std::span<void *const> outputs,
           GuardedBuffer::Placement placement) const;

private:
  std::shared_ptr<void> handle;
  const lamella_description *model = nullptr;
};

} // namespace lamella::test
