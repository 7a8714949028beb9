#include "LibraryCalls.h"
#include "fusion/Compiler/Program.h"
#include "fusion/Dialect/Provenance.h"
#include "fusion/Runtime/CUDA/LapackChoice.h"
#include "fusion/Support/Lapack.h"

using namespace mlir;
using namespace fusion;

static Matmul::Operand getOperand(Value tensor, const DotAxes::Side &side) {
  ArrayRef<int64_t> shape = shapeOf(tensor);
  int64_t strides[] = {shape[1] * shape[2], shape[2]};
  return {convertTensorType(tensor.getType()).element, side.contract[0] == 2,
          strides[1 - side.batch[0]], strides[side.batch[0]]};
}

static Matmul getProblem(MatmulOp op) {
  DotAxes axes = op.getAxes();
  ArrayRef<int64_t> shape = shapeOf(op);
  return {.batch = shape[0],
          .m = shape[1],
          .n = shape[2],
          .k = shapeOf(op.getA())[axes.a.contract[0]],
          .a = getOperand(op.getA(), axes.a),
          .b = getOperand(op.getB(), axes.b),
          .resultType = convertTensorType(op.getType()).element,
          .addend = op.hasBias()     ? Matmul::Addend::Row
                    : op.getAddend() ? Matmul::Addend::Matrices
                                     : Matmul::Addend::None,
          .allowsTf32 = op.getTf32()};
}

static std::string describe(const Matmul &matmul) {
  constexpr std::array addends = {"", ", plus a bias", ", plus an addend"};
  return fmt::format(
      "batch {}, m {}, n {}, k {}; {} by {} to {}{}{}", matmul.batch, matmul.m,
      matmul.n, matmul.k, toString(matmul.a.type), toString(matmul.b.type),
      toString(matmul.resultType), matmul.allowsTf32 ? " in tf32" : "",
      addends[static_cast<size_t>(matmul.addend)]);
}

static LapackProblem getProblem(LapackOp op) {
  using Transpose = LapackProblem::Transpose;
  using Vectors = LapackProblem::Vectors;
  MatrixShape a(op.getA());
  return {.routine = static_cast<LapackProblem::Routine>(op.getRoutine()),
          .type = convertTensorType(op.getA().getType()).element,
          .batch = llvm::product_of(a.batch),
          .m = static_cast<int32_t>(a.columns),
          .n = static_cast<int32_t>(a.rows),
          .k = static_cast<int32_t>(
              op.getOther() ? shapeOf(op.getOther()).back() : a.getDiagonal()),
          .isLeftSide = op.getLeftSide(),
          .isLower = op.getLower(),
          .hasUnitDiagonal = op.getUnitDiagonal(),
          .transpose = op.getConjugate()   ? Transpose::Conjugate
                       : op.getTranspose() ? Transpose::Plain
                                           : Transpose::None,
          .vectors = !op.getVectors()       ? Vectors::None
                     : op.getFullMatrices() ? Vectors::Full
                                            : Vectors::Thin};
}

static LibraryCallInfo getCall(const LapackProblem &problem,
                               const Target &target) {
  std::string sizes = fmt::format("batch {}, m {}, n {}; {}", problem.batch,
                                  problem.m, problem.n, toString(problem.type));
  if (std::holds_alternative<CpuTarget>(target))
    return {spellRoutine(problem.type, toString(problem.routine)), problem,
            /*scratchBytes=*/0, sizes};
  cuda::LapackChoice choice(problem);
  return {choice.name, problem, /*scratchBytes=*/0,
          fmt::format("{}, {} at a time{}", sizes, choice.matricesPerCall,
                      choice.isCublas ? "" : "; not for CUDA graphs")};
}

std::optional<LibraryCallInfo> fusion::getLibraryCall(Operation *op,
                                                      const Target &target) {
  if (auto lapack = dyn_cast<LapackOp>(op))
    return getCall(getProblem(lapack), target);
  auto matmul = dyn_cast<MatmulOp>(op);
  if (!matmul)
    return std::nullopt;
  Matmul problem = getProblem(matmul);
  const auto *gpu = std::get_if<GpuTarget>(&target);
  if (!gpu)
    return {{problem.resultType == ElementType::F64 ? "dgemm" : "dnnl_matmul",
             problem, /*scratchBytes=*/0, describe(problem)}};
  // The workspace that cuBLASLt's manual advises.
  uint64_t mebibytes = gpu->architecture >= 90 ? 32 : 4;
  return {{"cublasLtMatmul", problem, mebibytes << 20, describe(problem)}};
}

static func::FuncOp buildBiasFunction(MatmulOp op) {
  OpBuilder b(op.getContext());
  Location loc = withSourceOp(op.getLoc(), "add_bias");
  Type type = op.getType();
  auto function = func::FuncOp::create(
      loc, "add_bias",
      b.getFunctionType({type, op.getAddend().getType()}, type));
  function.setArgAttr(0, FusionDialect::donateAttrName, b.getI64IntegerAttr(0));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Value bias = BroadcastOp::create(b, loc, type, function.getArgument(1),
                                   /*like=*/Value(), /*dims=*/2);
  Value sum = arith::AddFOp::create(b, loc, function.getArgument(0), bias);
  func::ReturnOp::create(b, loc, sum);
  return function;
}

SmallVector<func::FuncOp> fusion::addBiasFunctions(func::FuncOp function) {
  SymbolTable symbols(function->getParentOp());
  llvm::MapVector<Type, func::FuncOp> added;
  for (auto op : function.getOps<MatmulOp>()) {
    if (!op.hasBias())
      continue;
    func::FuncOp &addBias = added[op.getType()];
    if (!addBias) {
      addBias = buildBiasFunction(op);
      symbols.insert(addBias);
    }
    op->setAttr(addBiasAttrName, FlatSymbolRefAttr::get(addBias));
  }
  return llvm::to_vector(llvm::make_second_range(added));
}
