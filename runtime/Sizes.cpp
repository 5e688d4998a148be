// A model at other sizes than those it was planned for.
#include "runtime/ModelState.h"

#include <algorithm>

namespace lamella {
namespace {

Sizes named(const std::vector<Dimension> &dimensions, std::span<const int64_t> sizes) {
  Sizes all;
  for (size_t index = 0; index < sizes.size(); ++index)
    all[dimensions[index].name] = sizes[index];
  return all;
}

} // namespace

bool Compiled::serves(std::span<const int64_t> sizes) const {
  return std::ranges::equal(plan.dimensions, sizes, [](const Dimension &dimension, int64_t size) {
    return dimension.isOpen() || dimension.typical == size;
  });
}

std::shared_ptr<const Compiled> Specialisations::serving(std::span<const int64_t> sizes) {
  const std::scoped_lock lock(mutex);
  const auto found = std::ranges::find_if(kept, [&](const auto &code) { return code->serves(sizes); });
  if (found != kept.end())
    kept.splice(kept.begin(), kept, found);
  else
    kept.push_front(compile(named(kept.front()->plan.dimensions, sizes)));
  kept.resize(std::min(kept.size(), kMostSpecialisations));
  return kept.front();
}

Model::State::State(std::shared_ptr<const Compiled> compiled, std::shared_ptr<Specialisations> others)
    : code(std::move(compiled)), others(std::move(others)), inputs(code->inputs), outputs(code->outputs) {
  for (const Dimension &dimension : code->plan.dimensions)
    sizes.push_back(dimension.typical);
  resize(sizes);
}

void Model::State::resize(std::vector<int64_t> wanted) {
  sizes = std::move(wanted);
  if (!code->measure)
    return;
  std::vector<lamella_array> arrays(inputs.size() + outputs.size());
  lamella_needs needs;
  if (const char *refusal = code->measure(sizes.data(), arrays.data(), &needs))
    throw Error(refusal);
  sharedBytes = needs.shared_bytes;
  for (size_t index = 0; index < arrays.size(); ++index) {
    Port &port = index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
    std::copy_n(arrays[index].shape, port.shape.size(), port.shape.begin());
    std::copy_n(arrays[index].stored_shape, port.storedShape.size(), port.storedShape.begin());
    port.bytes = arrays[index].bytes;
  }
}

Sizes Model::sizes() const { return named(plan().dimensions, state->sizes); }

Model Model::at(const Sizes &sizes) const {
  const std::vector<Dimension> &dimensions = plan().dimensions;
  std::vector<int64_t> wanted = state->sizes;
  for (const auto &[name, size] : sizes) {
    const auto dimension = std::ranges::find(dimensions, name, &Dimension::name);
    if (dimension == dimensions.end())
      throw Error("error: the model has no open dimension named '" + name + "'");
    wanted[dimension - dimensions.begin()] = size;
  }
  if (wanted == state->sizes)
    return *this;
  auto resized =
      std::make_shared<State>(state->others ? State(state->others->serving(wanted), state->others) : *state);
  resized->resize(std::move(wanted));
  return Model(std::move(resized));
}

Sizes Model::sizesFor(const ArrayShapes &arrays) const {
  Sizes sizes;
  for (const Port &port : inputs()) {
    const auto array = arrays.find(port.name);
    if (array == arrays.end() || array->second.size() != port.storedExtents.size())
      continue;
    for (size_t axis = 0; axis < port.storedExtents.size(); ++axis)
      if (std::ranges::count(plan().dimensions, port.storedExtents[axis], &Dimension::name) > 0)
        sizes.emplace(port.storedExtents[axis], array->second[axis]);
  }
  return sizes;
}

Model Model::fittedTo(const TensorMap &arrays) const {
  ArrayShapes shapes;
  for (const auto &[name, array] : arrays)
    shapes[name] = array.shape();
  return at(sizesFor(shapes));
}

} // namespace lamella
