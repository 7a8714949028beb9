// Collects a kernel's steps, on as many rows as they like.

#ifndef FUSION_SIMULATOR_DECODE_BUILDER_H
#define FUSION_SIMULATOR_DECODE_BUILDER_H

#include "Decode/Layout.h"
#include "Machine/Lanewise.h"

namespace fusion::sim {

/// The rows that hold a register, a literal or an intermediate result.
struct Value {
  RowIndex low = 0, high = 0;
  unsigned bits = 32;

  Value getLow() const { return {low, low}; }
  Value getHigh() const { return {high, high}; }
};

class Builder {
public:
  Value createValue(unsigned bits = 32);
  Value getLiteral(uint64_t bits);

  Value getFloat(float value) {
    return getLiteral(std::bit_cast<uint32_t>(value));
  }
  Value getDouble(double value) {
    return getLiteral(std::bit_cast<uint64_t>(value));
  }

  /// Attributes the following steps to `instruction`, and counts it once.
  void startInstruction(const Instruction &instruction);
  void append(Step step, std::span<const RowIndex> results = {},
              std::span<const RowIndex> operands = {});
  /// Appends `result = function(operands...)`.
  void emit(Value result, LaneFunction function,
            std::span<const Value> operands);
  void emit(Value result, LaneFunction function,
            std::initializer_list<Value> operands) {
    emit(result, function, std::span(operands));
  }
  /// As emit, into a new value.
  Value compute(LaneFunction function, std::initializer_list<Value> operands);
  void copy(Value result, Value source);

  BlockIndex createBlock();
  /// Lanes that reach the end of the current block go on to `block`.
  void continueIn(BlockIndex block);
  /// Ends the current block with a jump, a branch or an exit.
  void endBlock(Step::Kind kind, BlockIndex target = 0, Value condition = {});
  size_t getStepCount() const { return stepCount; }

  /// Lays the steps out, and gives them as few rows as is easy.
  void finish(Kernel &kernel);

private:
  RowIndex getLiteralRow(uint32_t word);
  void assignRows(Kernel &kernel);

  std::vector<BasicBlock> blocks{1};
  BlockIndex current = 0;
  RowIndex rowCount = FirstFreeRow;
  std::map<uint32_t, RowIndex> literalRows;
  const Instruction *source = nullptr;
  bool isCounted = true;
  size_t stepCount = 0;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DECODE_BUILDER_H
