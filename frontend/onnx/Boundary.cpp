#include "frontend/onnx/Boundary.h"

#include "dialect/Limits.h"
#include "frontend/Readers.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

namespace lamella::onnx {
namespace {

using Dimension = proto::TensorShapeProto::Dimension;

/// Some converters write -1 for a dimension that is open.
bool isFixed(const Dimension &dimension) { return dimension.has_dim_value() && dimension.dim_value() >= 0; }

/// "[batch, 3, ?, ?]"
std::string formatDeclared(const proto::TensorShapeProto &shape) {
  auto format = [](const Dimension &dimension) {
    return isFixed(dimension) ? std::to_string(dimension.dim_value())
                              : (dimension.dim_param().empty() ? "?" : dimension.dim_param());
  };
  return "[" + llvm::join(llvm::map_range(shape.dim(), format), ", ") + "]";
}

template <typename Map> const Map::mapped_type *lookUp(const Map &map, const std::string &key) {
  auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

/// Appends the names that `list` does not have yet.
template <typename Names> void appendNew(std::vector<std::string> &list, const Names &names) {
  llvm::StringSet<> seen(llvm::from_range, list);
  for (const std::string &name : names)
    if (seen.insert(name).second)
      list.push_back(name);
}

auto namesOf(const auto &items) {
  return llvm::map_range(items, [](const auto &item) -> const std::string & { return item.name(); });
}

} // namespace

Boundary::Boundary(proto::GraphProto &model, const LoadOptions &options) : model(model), options(options) {
  for (const auto *values : {&model.input(), &model.value_info(), &model.output()})
    for (const auto &value : *values)
      declarations.try_emplace(value.name(), value.type().tensor_type());
  for (const auto &stored : model.initializer())
    if (options.constants.contains(stored.name()) || llvm::is_contained(options.from, stored.name())) {
      auto &declared = declarations[stored.name()] = {};
      declared.set_elem_type(stored.data_type());
      auto *shape = declared.mutable_shape();
      for (int64_t extent : stored.dims())
        shape->add_dim()->set_dim_value(extent);
    }
  if (std::cmp_greater(model.node_size(), kMaxNodes))
    fail("expected up to {0} nodes, found {1}", kMaxNodes, model.node_size());
  checkTensorNames();

  appendNew(outputNames, options.to);
  if (options.to.empty())
    appendNew(outputNames, namesOf(model.output()));
  llvm::StringSet<> given(llvm::from_range, options.from);
  given.insert_range(llvm::make_first_range(options.constants));
  selected = select(model, outputNames, given);
  findInputs();
}

void Boundary::checkTensorNames() const {
  llvm::StringSet<> tensors(llvm::from_range, namesOf(model.input()));
  tensors.insert_range(namesOf(model.initializer()));
  for (const auto &node : model.node())
    tensors.insert_range(node.output());
  auto check = [&](const auto &names, StringRef option) {
    for (const std::string &name : names) {
      if (!name.empty() && tensors.contains(name))
        continue;
      for (const auto &node : model.node())
        if (node.name() == name)
          fail("expected a tensor's name after {0}, found the node '{1}', which reads '{2}' and gives '{3}'",
               option, name, llvm::join(node.input(), "', '"), llvm::join(node.output(), "', '"));
      fail("expected a tensor's name after {0}, but the model has no '{1}'", option, name);
    }
  };
  check(options.from, "--from");
  check(options.to, "--to");
  check(options.gradients, "--gradient");
  check(llvm::make_first_range(options.constants), "--constant");
  check(llvm::make_first_range(options.shapes), "--shape");
}

void Boundary::findInputs() {
  // Older files list their weights among the inputs.
  llvm::StringSet<> stored(llvm::from_range, namesOf(model.initializer()));
  // A whole model keeps an input that nothing reads, so that it is called as other runtimes call it.
  bool isWhole = options.from.empty() && options.to.empty();
  appendNew(inputNames, llvm::make_filter_range(namesOf(model.input()), [&](const std::string &name) {
              return !stored.contains(name) && (isWhole || selected.tensors.contains(name));
            }));
  for (const std::string &name : options.from)
    if (!selected.tensors.contains(name))
      fail("expected a tensor that the outputs depend on after --from, found '{0}'", name);
  appendNew(inputNames, options.from);
  for (const std::string &name : inputNames)
    if (const int rank = declaration(name).shape().dim_size(); rank > ir::kMaxRank)
      fail("input '{0}' has rank {1}, but the limit is {2}", name, rank, ir::kMaxRank);
  std::erase_if(inputNames, [&](const std::string &name) { return options.constants.contains(name); });
  for (const std::string &name : llvm::make_first_range(options.shapes))
    if (!llvm::is_contained(inputNames, name) && !options.constants.contains(name))
      fail("expected an input's name after --shape, found '{0}'; the inputs are '{1}'", name,
           llvm::join(inputNames, "', '"));
}

const proto::TypeProto::Tensor &Boundary::declaration(StringRef name) const {
  auto found = declarations.find(name);
  return found == declarations.end() ? proto::TypeProto::Tensor::default_instance() : found->second;
}

// An axis that the file leaves open with no name of its own is named after its input. So is one that repeats
// a name within that input, since some exporters call every open axis the same.
std::string Boundary::dimensionName(const std::string &input, int axis) const {
  const auto &dimensions = declaration(input).shape().dim();
  const Shape *given = lookUp(options.shapes, input);
  if (given ? (*given)[axis] >= 0 : isFixed(dimensions[axis]))
    return "";
  const std::string name = axis < dimensions.size() ? dimensions[axis].dim_param() : "";
  const bool isRepeated = !name.empty() && !options.dims.contains(name) &&
                          std::any_of(dimensions.begin(), dimensions.begin() + axis,
                                      [&](const Dimension &earlier) { return earlier.dim_param() == name; });
  return llvm::none_of(name, llvm::isAlpha) || isRepeated ? input + "." + std::to_string(axis) : name;
}

std::vector<std::string> Boundary::dimensionNames() const {
  std::vector<std::string> all, names;
  for (const std::string &input : inputNames) {
    for (const Dimension &dimension : declaration(input).shape().dim())
      all.push_back(dimension.dim_param());
    const Shape *given = lookUp(options.shapes, input);
    for (int axis : llvm::seq<int>(given ? int(given->size()) : declaration(input).shape().dim_size()))
      all.push_back(dimensionName(input, axis));
  }
  std::erase(all, "");
  appendNew(names, all);
  return names;
}

// Exporters give one name to dimensions that differ, so an array that fixes sizes fixes only its own input's.
Extents Boundary::shapeOfInput(Graph &graph, const std::string &name) const {
  const auto &declared = declaration(name);
  const Shape *fixed = lookUp(options.shapes, name), *array = lookUp(options.arrayShapes, name);
  const Shape *given = fixed ? fixed : array;
  if (!declared.has_shape() && !given)
    fail("the file gives it no shape; give one with --shape {0}=1,...", name);
  if (declared.has_shape() && given && std::ssize(*given) != declared.shape().dim_size())
    fail("expected a shape like {0}, found {1}", formatDeclared(declared.shape()), formatShape(*given));
  if (!fixed && !declared.has_shape())
    return *array;

  Extents shape;
  const int rank = fixed ? int(fixed->size()) : declared.shape().dim_size();
  for (int axis : llvm::seq(rank)) {
    const auto inArray = array && std::ssize(*array) == rank ? std::optional((*array)[axis]) : std::nullopt;
    if (const std::string dimension = dimensionName(name, axis); !dimension.empty())
      shape.push_back(namedExtent(graph, options, dimension, inArray, axis, rank));
    else
      shape.emplace_back(fixed ? (*fixed)[axis] : declared.shape().dim(axis).dim_value());
  }
  return shape;
}

Term Boundary::addInput(Graph &graph, const std::string &name) const try {
  int64_t code = declaration(name).elem_type();
  if (code == 0 && llvm::is_contained(namesOf(model.input()), name))
    fail("expected a tensor, found a sequence, a map or an optional value");
  return graph.input(name, shapeOfInput(graph, name), {code == 0 ? DType::f32 : elementType(code).dtype});
} catch (const Fault &fault) {
  fail("input '{0}': {1}", name, fault.what());
}

Term Boundary::constant(Graph &graph, const std::string &name) const try {
  const Tensor &given = options.constants.at(name);
  const auto &declared = declaration(name);
  const ElementType &type =
      declared.elem_type() == 0 ? elementType(given.dtype()) : elementType(declared.elem_type());
  Term term =
      given.count() > Array::kMaxCount ? Term(graph, given, name) : Term(graph, Array::of(given), name);
  if (term.array() && !type.isFloat)
    for (Number value : term.array()->values)
      if (type.convert(value) != value)
        fail("expected values of type {0}, found {1}", type.name, static_cast<double>(value));
  term = converted(term, type);

  // A flat list fills the declared shape in row-major order, and one number fills all of it.
  const auto &dimensions = declared.shape().dim();
  if (!options.shapes.contains(name) && !(declared.has_shape() && llvm::all_of(dimensions, isFixed))) {
    if (declared.has_shape() && term.rank() != dimensions.size())
      fail("expected a shape like {0}, found {1}; give one with --shape {2}=1,...",
           formatDeclared(declared.shape()), formatShape(term.shape()), name);
    return term;
  }
  Shape shape = shapeOfInput(graph, name).fixed();
  if (term.count() == 1)
    return broadcasted(reshaped(term, {}), shape);
  if (term.rank() == 1 ? term.count() != product(shape) : term.shape() != shape)
    fail("expected values for the shape {0}, found {1}", formatShape(shape), formatShape(term.shape()));
  return reshaped(term, shape);
} catch (const Fault &fault) {
  fail("constant '{0}': {1}", name, fault.what());
}

} // namespace lamella::onnx
