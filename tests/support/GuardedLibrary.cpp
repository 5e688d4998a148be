#include "tests/support/GuardedLibrary.h"

#include <dlfcn.h>

#include <gtest/gtest.h>

namespace lamella::test {
namespace {

constexpr int64_t kWorkers = 3;

void backwards(void *, int64_t tasks, lamella_tasks body, const void *closure) {
  for (int64_t group = 0, end = tasks; end > 0; ++group) {
    const int64_t begin = std::max<int64_t>(end - 1 - group % 4, 0);
    body(closure, begin, std::exchange(end, begin), kWorkers - 1 - group % kWorkers);
  }
}

} // namespace

GuardedLibrary::GuardedLibrary(const Graph &graph, const CompileOptions &options) {
  std::string pattern = testing::TempDir() + "lamella-XXXXXX";
  const std::filesystem::path folder = mkdtemp(pattern.data()), path = folder / "model.so";
  writeLibrary(graph, path, options);
  void *opened = dlopen(path.c_str(), RTLD_NOW);
  std::filesystem::remove_all(folder);
  if (!opened)
    throw std::runtime_error(dlerror());
  handle = {opened, dlclose};
  model = static_cast<const lamella_description *>(dlsym(opened, "lamella_library"));
}

void GuardedLibrary::run(const Sizes &sizes, std::span<const void *const> inputs,
                         std::span<void *const> outputs, GuardedBuffer::Placement placement) const {
  std::vector<int64_t> inOrder;
  for (const lamella_dimension &dimension : std::span(model->dimensions, model->dimension_count))
    inOrder.push_back(sizes.at(dimension.name));
  lamella_needs needs{.shared_bytes = model->shared_bytes};
  if (model->measure) {
    ASSERT_STREQ(model->measure(inOrder.data(), nullptr, &needs), nullptr);
  }

  std::vector<void *> buffers;
  for (const void *input : inputs)
    buffers.push_back(const_cast<void *>(input));
  buffers.insert(buffers.end(), outputs.begin(), outputs.end());
  const GuardedBuffer workspace(needs.shared_bytes + kWorkers * model->worker_bytes, placement);
  ASSERT_STREQ(model->run(inOrder.data(), buffers.data(), workspace.contents.data(), backwards, nullptr),
               nullptr);
  EXPECT_TRUE(workspace.guardsAreIntact()) << "the call wrote outside its workspace";
}

} // namespace lamella::test
