// A model in YAML: its inputs, the order of its nodes, and its outputs.
#include "frontend/GraphState.h"
#include "frontend/Readers.h"
#include "frontend/yaml/Gradients.h"
#include "frontend/yaml/Ops.h"
#include "frontend/yaml/Weights.h"

namespace lamella {
namespace yaml {
namespace {

std::string layoutOf(const Field &port) {
  std::optional<Field> layout = port.find("layout");
  return layout ? layout->name() : "";
}

/// The name of the dimension that an item of a shape stands for, or null for a number.
const std::string *dimensionName(const Field &extent) {
  if (extent.number()) {
    if (extent.integer() < 0)
      extent.failExpecting("an extent of at least 0, or a name such as N,");
    return nullptr;
  }
  auto isLetter = [](char c) { return llvm::isAlpha(c) || c == '_' || !llvm::isASCII(c); };
  if (!extent.isScalar() || extent.name().empty() || !isLetter(extent.name().front()) ||
      !llvm::all_of(extent.name(), [&](char c) { return isLetter(c) || llvm::isDigit(c); }))
    extent.failExpecting("a whole number or a dimension's name");
  return &extent.name();
}

class Reader {
public:
  Reader(Graph &graph, const std::filesystem::path &path, const Field &model, const LoadOptions &options)
      : path(path), model(model), options(options), graph(graph), names(graph, storedWeights()),
        gradients(model, graph, names) {}

  void read() {
    std::vector<Field> inputs = declare("inputs", "input", "an input");
    std::vector<Field> nodes = declare("nodes", "node", "a node");
    gradients.declare();
    bindDimensions(inputs);
    for (const Field &input : inputs)
      addInput(input);
    for (size_t position : dependencyOrder(nodes)) {
      if (position == nodes.size()) {
        gradients.bindToLoss();
        continue;
      }
      const Field &node = nodes[position];
      Graph::Scope scope(graph, node.key(), node.keyPosition());
      auto &state = detail::GraphState::of(graph);
      names.bind(node.key(), state.atNode(state.scopeLocation(), [&] { return buildNode(node, names); }));
    }
    addOutputs(model.require("outputs"));
    gradients.addPorts(outputs);
  }

private:
  TensorMap storedWeights() const {
    std::optional<Field> weights = model.find("weights");
    return weights ? readWeights(*weights, path.parent_path()) : TensorMap();
  }

  std::vector<Field> declare(llvm::StringRef key, const std::string &noun, llvm::StringRef role) {
    std::optional<Field> section = model.find(key);
    if (!section)
      return {};
    std::vector<Field> entries = section->entries();
    if (entries.size() > kMaxNodes)
      section->failAtKey(llvm::formatv("expected up to {0} {1}, found {2}", kMaxNodes, key, entries.size()));
    for (Field &entry : entries) {
      names.declare(entry, role);
      entry = entry.about(noun + " '" + entry.key() + "'");
    }
    return entries;
  }

  /// What the caller's array says of each logical extent. It says nothing of a blocked one.
  std::vector<std::optional<int64_t>> extentsOfArray(const Field &input, int64_t rank) {
    std::vector<std::optional<int64_t>> extents(rank);
    auto array = options.arrayShapes.find(input.key());
    if (array == options.arrayShapes.end())
      return extents;
    Graph::Scope scope(graph, "", input.keyPosition());
    ir::LayoutAttr layout =
        detail::GraphState::of(graph).callerLayout(layoutOf(input), rank, "input '" + input.key() + "'");
    bool isBlocked = layout && layout.getBlock() > 1;
    if (int64_t arrayRank = rank + (isBlocked ? 1 : 0); std::ssize(array->second) != arrayRank)
      input.failAtKey(llvm::formatv("expected an array of rank {0}, found shape {1}", arrayRank,
                                    formatShape(array->second)));
    for (int64_t stored = 0; stored < rank; ++stored)
      extents[layout ? layout.getOrder()[stored] : stored] = array->second[stored];
    if (isBlocked)
      extents[layout.getBlockAxis()].reset();
    return extents;
  }

  void bindDimensions(const std::vector<Field> &inputs) {
    struct Use {
      std::optional<int64_t> inArray;
      int64_t axis, rank;
    };
    llvm::MapVector<llvm::StringRef, Use> uses;
    for (const Field &input : inputs) {
      input.allowOnly({"shape", "dtype", "layout"});
      std::vector<Field> shape = input.require("shape").items();
      for (auto [axis, extent, given] : llvm::enumerate(shape, extentsOfArray(input, std::ssize(shape))))
        if (const std::string *name = dimensionName(extent)) {
          Use &use = uses.insert({*name, {given, int64_t(axis), std::ssize(shape)}}).first->second;
          use.inArray = use.inArray ? use.inArray : given;
        }
    }
    const auto found = uses.keys();
    checkDimensionNames(path, options, {found.begin(), found.end()});
    const Graph::Scope scope(graph, "", {path});
    for (const auto &[name, use] : uses)
      names.dimensions[name.str()] = namedExtent(graph, options, name.str(), use.inArray, use.axis, use.rank);
  }

  void addInput(const Field &input) {
    Extents shape;
    for (const Field &extent : input.require("shape").items()) {
      const std::string *name = dimensionName(extent);
      shape.push_back(name ? names.dimensions.at(*name) : extent.integer());
    }
    InputOptions port{.layout = layoutOf(input)};
    if (std::optional<Field> dtype = input.find("dtype"))
      port.dtype = dtype->dtype();
    Graph::Scope scope(graph, "", input.keyPosition());
    names.bind(input.key(), graph.input(input.key(), shape, port));
  }

  /// For each node, the positions of the nodes that it reads. The loss's gradients count as one more node,
  /// after the last.
  std::vector<std::vector<size_t>> dependencies(const std::vector<Field> &nodes) const {
    llvm::StringMap<size_t> positions;
    for (auto [position, node] : llvm::enumerate(nodes))
      positions[node.key()] = position;
    for (const std::string &name : gradients.results())
      positions[name] = nodes.size();
    std::vector<std::vector<size_t>> reads(nodes.size() + 1);
    for (auto [position, producers] : llvm::enumerate(reads)) {
      for (const Field &operand :
           position < nodes.size() ? operandsOf(nodes[position]) : gradients.operands()) {
        llvm::StringRef name = operand.name();
        if (!positions.contains(name) && !name.consume_back(kMeanSuffix))
          name.consume_back(kVarianceSuffix);
        if (auto producer = positions.find(name); producer != positions.end())
          producers.push_back(producer->second);
      }
    }
    return reads;
  }

  /// The file's order, with each node's producers moved before it. The walk keeps its own stack, since a
  /// chain may be as long as the model.
  std::vector<size_t> dependencyOrder(const std::vector<Field> &nodes) const {
    enum class State : uint8_t { unseen, onPath, placed };
    std::vector<std::vector<size_t>> unvisited = dependencies(nodes);
    std::vector<State> states(unvisited.size(), State::unseen);
    std::vector<size_t> order, path;
    auto visit = [&](size_t node) {
      if (states[node] == State::onPath)
        refuseCycle(nodes, {llvm::find(path, node), path.end()});
      if (states[node] == State::unseen) {
        states[node] = State::onPath;
        path.push_back(node);
      }
    };
    for (size_t root = 0; root < unvisited.size(); ++root) {
      for (visit(root); !path.empty();) {
        size_t node = path.back();
        if (unvisited[node].empty()) {
          states[node] = State::placed;
          order.push_back(node);
          path.pop_back();
        } else {
          size_t producer = unvisited[node].back();
          unvisited[node].pop_back();
          visit(producer);
        }
      }
    }
    return order;
  }

  [[noreturn]] static void refuseCycle(const std::vector<Field> &nodes, std::vector<size_t> cycle) {
    constexpr size_t kMaxShown = 8;
    if (cycle.front() == nodes.size())
      std::ranges::rotate(cycle, cycle.begin() + 1);
    std::string chain;
    for (size_t node : llvm::ArrayRef(cycle).take_front(kMaxShown))
      chain += node < nodes.size() ? "'" + nodes[node].key() + "' reads " : "a gradient, which depends on ";
    const Field &first = nodes[cycle.front()];
    first.failAtKey("it is part of a cycle: " + chain + (cycle.size() > kMaxShown ? "... " : "") + "'" +
                    first.key() + "'");
  }

  void addOutputs(const Field &section) {
    for (const Field &item : section.items()) {
      if (!item.isMapping()) {
        Graph::Scope scope(graph, "", item.position());
        addOutput(item, {});
        continue;
      }
      for (const Field &entry : item.entries())
        addOutputWithOptions(entry.about("output '" + entry.key() + "'"));
    }
    if (graph.outputs().empty())
      section.failAtKey("expected at least one output");
  }

  void addOutputWithOptions(const Field &output) {
    Graph::Scope scope(graph, "", output.keyPosition());
    output.allowOnly({"layout", "overwrites"});
    OutputOptions port{.layout = layoutOf(output)};
    if (std::optional<Field> input = output.find("overwrites"))
      port.overwrites = names.tensor(*input);
    addOutput(output.keyField(), port);
  }

  void addOutput(const Field &name, const OutputOptions &port) {
    graph.output(name.name(), outputs.emplace_back(name.name(), names.tensor(name)).second, port);
  }

  const std::filesystem::path &path;
  const Field &model;
  const LoadOptions &options;
  Graph &graph;
  Names names;
  Gradients gradients;
  NamedValues outputs;
};

} // namespace
} // namespace yaml

void readYaml(Graph &graph, const std::filesystem::path &path, const LoadOptions &options) {
  yaml::Document document(path);
  yaml::Field model(document);
  if (!model.isMapping())
    model.failExpecting("a model: a mapping with inputs, nodes and outputs");
  model.allowOnly(
      {"inputs", "weights", "nodes", "outputs", "gradients", "loss", "anchors"}); // the last is never read
  yaml::Reader(graph, path, model, options).read();
}

} // namespace lamella
