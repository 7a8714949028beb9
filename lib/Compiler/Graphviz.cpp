#include "fusion/Compiler/Pipeline.h"
#include "fusion/Dialect/Ops.h"
#include "fusion/Dialect/Provenance.h"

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
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (constant && isa<KernelOp>(op.getParentOp()))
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
