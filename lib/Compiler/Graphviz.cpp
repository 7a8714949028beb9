#include "fusion/Compiler/Pipeline.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Schedule/Donation.h"

using namespace mlir;
using namespace fusion;

/// `text` within a quoted string. A line break stays one.
static std::string escape(StringRef text) {
  std::string escaped;
  for (char c : text) {
    if (c == '"' || c == '\\' || c == '\n')
      escaped += '\\';
    escaped += c == '\n' ? 'n' : llvm::isPrint(c) ? c : '?';
  }
  return escaped;
}

namespace {
class GraphPrinter {
public:
  std::string print(func::FuncOp function);

private:
  int addNode(const Twine &title, Type type, StringRef shape);
  void addOp(Operation &op);
  void addKernel(KernelOp kernel);
  void addEdge(Value from, int to);

  std::string nodes, edges;
  DenseMap<Value, int> ids;
  int nextId = 0;
};
} // namespace

int GraphPrinter::addNode(const Twine &title, Type type, StringRef shape) {
  std::string label = title.str();
  llvm::raw_string_ostream(label) << "\n" << type;
  nodes += fmt::format("  n{} [label=\"{}\", shape={}];\n", nextId,
                       escape(label), shape.str());
  return nextId++;
}

void GraphPrinter::addEdge(Value from, int to) {
  if (ids.contains(from))
    edges += fmt::format("  n{} -> n{};\n", ids[from], to);
}

void GraphPrinter::addOp(Operation &op) {
  // Splats would only clutter the picture.
  if (isConstant(&op) && isa<KernelOp>(op.getParentOp()))
    return;
  Value result = op.getResult(0);
  StringRef name = getValueName(result);
  int id =
      addNode(name + (name.empty() ? "" : " = ") + op.getName().stripDialect() +
                  "\n" + describeSourceOp(&op),
              result.getType(), "box");
  for (Value each : op.getResults())
    ids[each] = id;
  for (Value operand : op.getOperands())
    addEdge(operand, id);
}

void GraphPrinter::addKernel(KernelOp kernel) {
  nodes += fmt::format("  subgraph cluster_{} {{\n  label=\"{}\";\n", nextId++,
                       escape(kernel.getName()));
  auto result = kernel.result_begin();
  for (Region &part : kernel.getParts()) {
    for (Operation &op : part.front().without_terminator())
      addOp(op);
    for (Value yielded : part.front().getTerminator()->getOperands()) {
      if (auto found = ids.find(yielded); found != ids.end())
        ids.try_emplace(*result, int(found->second));
      ++result;
    }
  }
  nodes += "  }\n";
}

std::string GraphPrinter::print(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    ids[argument] = addNode("argument " + Twine(argument.getArgNumber()) + " " +
                                getValueName(argument),
                            argument.getType(), "ellipse");
  for (Operation &op : function.front().without_terminator()) {
    if (auto kernel = dyn_cast<KernelOp>(op))
      addKernel(kernel);
    else
      addOp(op);
  }
  for (OpOperand &use : function.front().getTerminator()->getOpOperands())
    addEdge(use.get(), addNode("result " + Twine(use.getOperandNumber()),
                               use.get().getType(), "ellipse"));
  return fmt::format("digraph \"{}\" {{\n{}{}}}\n", escape(function.getName()),
                     nodes, edges);
}

std::string fusion::translateToGraphviz(func::FuncOp function) {
  return GraphPrinter().print(function);
}

//===----------------------------------------------------------------------===//
// Steps alone
//===----------------------------------------------------------------------===//

/// As in "normed\n8x768xbf16".
static std::string describeBuffer(Value value) {
  // A library's result has the source's name and shape only once it is
  // reshaped.
  if (value.getDefiningOp<LibraryCallOpInterface>() && value.hasOneUse() &&
      isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  Value named = value;
  if (value.getDefiningOp<KernelOp>())
    named = getYielded(cast<OpResult>(value));
  std::string text = getValueName(named).str();
  llvm::raw_string_ostream stream(text);
  stream << (text.empty() ? "" : "\n");
  for (const Size &size : sizesOf(value))
    stream << (size.isStatic() ? toString(size) : "(" + toString(size) + ")")
           << "x";
  stream << elementTypeOf(value);
  return text;
}

std::string fusion::translateStepsToGraphviz(func::FuncOp function) {
  std::string body;
  DenseSet<Value> returned;
  for (Value result : function.front().getTerminator()->getOperands())
    returned.insert(getStorage(result));
  DenseMap<Value, int> buffers;
  auto getBuffer = [&](Value value) {
    value = getStorage(value);
    auto [entry, isNew] = buffers.try_emplace(value, buffers.size());
    if (isNew)
      body += fmt::format("  b{} [label=\"{}\", shape={}];\n", entry->second,
                          escape(describeBuffer(value)),
                          isa<BlockArgument>(value) || returned.contains(value)
                              ? "ellipse"
                              : "plaintext");
    return entry->second;
  };

  int step = 0;
  for (Operation &op : function.front()) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel && !isa<LibraryCallOpInterface, SweepOpInterface>(op))
      continue;
    body += fmt::format(
        "  s{0} [label=\"{0}: {1}\", shape=box, style=filled, "
        "fillcolor={2}];\n",
        step, escape(kernel ? kernel.getName().str() : describeSourceOp(&op)),
        isa<LibraryCallOpInterface>(op) ? "wheat" : "lightblue");
    SetVector<int> reads;
    for (Value input : getInputs(&op))
      reads.insert(getBuffer(input));
    for (int read : reads)
      body += fmt::format("  b{} -> s{};\n", read, step);
    for (Value result : op.getResults()) {
      int write = getBuffer(result);
      body += fmt::format("  s{} -> b{};\n", step, write);
    }
    ++step;
  }
  return fmt::format("digraph \"{}\" {{\n{}}}\n", escape(function.getName()),
                     body);
}
