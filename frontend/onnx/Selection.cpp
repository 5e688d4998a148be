#include "frontend/onnx/Selection.h"

#include "frontend/onnx/OpTable.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace lamella::onnx {
namespace {

/// Calls `visit` on `node`, and on every node in its branches. Protobuf bounds the depth of those.
void walk(const proto::NodeProto &node, llvm::function_ref<void(const proto::NodeProto &)> visit) {
  visit(node);
  for (const auto &attribute : node.attribute())
    for (const auto &inner : attribute.g().node())
      walk(inner, visit);
}

/// A branch reads the tensors around it by name, without listing them as inputs.
std::vector<StringRef> namesRead(const proto::NodeProto &outer) {
  std::vector<StringRef> names;
  walk(outer, [&](const proto::NodeProto &node) {
    llvm::append_range(names, node.input());
    for (const auto &attribute : node.attribute())
      for (const auto &output : attribute.g().output())
        names.emplace_back(output.name());
  });
  return names;
}

bool isSupported(const proto::NodeProto &node) {
  return isStandardDomain(node.domain()) && findOp(node.op_type());
}

class Selector {
public:
  Selector(proto::GraphProto &graph, const llvm::StringSet<> &given)
      : graph(graph), states(graph.node_size()) {
    for (int index : llvm::seq(graph.node_size()))
      for (const std::string &name : graph.node(index).output())
        if (!name.empty() && !given.contains(name) && !producers.try_emplace(name, index).second)
          fail("expected one node to give '{0}', found '{1}' and '{2}'", name,
               nameOf(graph.node(producers[name])), nameOf(graph.node(index)));
  }

  Selection run(ArrayRef<std::string> wanted) {
    markNeeded({wanted.begin(), wanted.end()});
    for (int index : llvm::seq(graph.node_size()))
      place(index);
    return std::move(selection);
  }

private:
  enum class State : uint8_t { unneeded, needed, waiting, placed };

  void markNeeded(std::vector<StringRef> names) {
    while (!names.empty()) {
      StringRef name = names.back();
      names.pop_back();
      selection.tensors.insert(name);
      auto producer = producers.find(name);
      if (producer == producers.end() || states[producer->second] == State::needed)
        continue;
      states[producer->second] = State::needed;
      llvm::append_range(names, namesRead(graph.node(producer->second)));
    }
  }

  /// Depth first, with a stack of its own, since a chain of nodes may be of any length.
  void place(int root) {
    for (std::vector<int> stack{root}; !stack.empty();) {
      int index = stack.back();
      if (states[index] == State::needed) {
        states[index] = State::waiting;
        pushProducers(index, stack);
        continue;
      }
      if (states[index] == State::waiting) {
        states[index] = State::placed;
        selection.nodes.push_back(graph.mutable_node(index));
      }
      stack.pop_back();
    }
  }

  void pushProducers(int index, std::vector<int> &stack) {
    for (StringRef name : namesRead(graph.node(index))) {
      auto producer = producers.find(name);
      if (producer == producers.end())
        continue;
      if (states[producer->second] != State::waiting)
        stack.push_back(producer->second);
      else if (producer->second != index || llvm::is_contained(graph.node(index).input(), name))
        fail("node '{0}': expected a graph with no cycle, but its input '{1}' depends on it",
             nameOf(graph.node(index)), name);
    }
  }

  proto::GraphProto &graph;
  llvm::StringMap<int> producers;
  std::vector<State> states;
  Selection selection;
};

} // namespace

const std::string &nameOf(const proto::NodeProto &node) {
  return node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
}

Selection select(proto::GraphProto &graph, ArrayRef<std::string> wanted, const llvm::StringSet<> &given) {
  return Selector(graph, given).run(wanted);
}

void expectSupported(ArrayRef<proto::NodeProto *> nodes) {
  if (llvm::all_of(llvm::make_pointee_range(nodes), isSupported))
    return;
  std::map<std::string, std::vector<std::string>> users;
  for (const proto::NodeProto *outer : nodes)
    walk(*outer, [&](const proto::NodeProto &node) {
      if (!isSupported(node))
        users[(isStandardDomain(node.domain()) ? "" : node.domain() + ".") + node.op_type()].push_back(
            "'" + nameOf(node) + "'");
    });

  constexpr size_t kNamesShown = 5;
  std::string list;
  for (const auto &[op, names] : users) {
    list += llvm::formatv("\n  {0}: {1} {2}", op, names.size() == 1 ? "node" : "nodes",
                          llvm::join(ArrayRef(names).take_front(kNamesShown), ", "));
    if (names.size() > kNamesShown)
      list += llvm::formatv(" and {0} more", names.size() - kNamesShown);
  }
  fail("the model has {0} that Lamella lacks; --from and --to compile a part of it{1}",
       users.size() == 1 ? "an op" : std::to_string(users.size()) + " ops", list);
}

} // namespace lamella::onnx
