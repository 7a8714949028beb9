// A host compiler attaches a rule to an op that Fusion doesn't know.

#include "fusion/Autodiff/Pullback.h"
#include "fusion/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

using namespace mlir;
using namespace fusion;

namespace {
struct CbrtRule
    : DifferentiableOpInterface::ExternalModel<CbrtRule, math::CbrtOp> {
  LogicalResult differentiate(Operation *op, Pullback &p) const {
    Expr y = p.widen(op->getResult(0));
    Expr dy = p.widen(p.cotangent(op->getResult(0)));
    p.accumulate(op->getOperand(0), dy / (y * y * 3.0));
    return success();
  }
};
} // namespace

TEST(GradientRule, AttachesFromOutside) {
  DialectRegistry registry;
  registry.insert<FusionDialect, func::FuncDialect>();
  registerGradientRules(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  math::CbrtOp::attachInterface<CbrtRule>(context);

  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(R"(
    !s = tensor<bf16>
    func.func private @f(%x: !s) -> !s {
      %0 = math.cbrt %x : !s
      return %0 : !s
    }
    func.func @main(%x: !s, %dy: !s) -> !s {
      %0:2 = fusion.vjp @f(%x) cotangents(%dy) wrt [0] : (!s, !s) -> (!s, !s)
      return %0#1 : !s
    })",
                                                             &context);
  ASSERT_TRUE(module);
  auto entry = module->lookupSymbol<func::FuncOp>("main");
  ASSERT_TRUE(succeeded(expandVjps(entry)));

  std::vector<std::string> ops;
  for (Operation &op : entry.front())
    ops.push_back(op.getName().stripDialect().str());
  EXPECT_THAT(ops,
              testing::ElementsAre("cbrt", "extf", "extf", "mulf", "constant",
                                   "mulf", "divf", "truncf", "return"));
}
