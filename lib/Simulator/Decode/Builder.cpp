#include "Decode/Builder.h"

#include <cassert>

namespace fusion::sim {

Value Builder::createValue(unsigned bits) {
  RowIndex low = rowCount++;
  return {low, bits == 64 ? rowCount++ : low, bits};
}

RowIndex Builder::getLiteralRow(uint32_t word) {
  auto [entry, isNew] = literalRows.emplace(word, rowCount);
  rowCount += isNew;
  return entry->second;
}

Value Builder::getLiteral(uint64_t bits) {
  return {getLiteralRow(bits), getLiteralRow(bits >> 32), 64};
}

void Builder::startInstruction(const Instruction &instruction) {
  source = &instruction;
  isCounted = false;
}

void Builder::append(Step step, std::span<const RowIndex> results,
                     std::span<const RowIndex> operands) {
  assert(results.size() + operands.size() <= step.rows.size());
  step.resultCount = results.size();
  for (std::span<const RowIndex> rows : {results, operands})
    for (RowIndex row : rows)
      step.rows[step.rowCount++] = row;
  step.source = source;
  step.weight = !std::exchange(isCounted, true);
  blocks[current].steps.push_back(step);
  ++stepCount;
}

void Builder::emit(Value result, LaneFunction function,
                   std::span<const Value> operands) {
  assert(operands.size() + 1 == function.widths.size());
  std::vector<RowIndex> rows;
  auto width = function.widths.begin();
  for (Value operand : operands) {
    rows.push_back(operand.low);
    if (*++width == 2)
      rows.push_back(operand.high);
  }
  RowIndex results[] = {result.low, result.high};
  append({function.handler}, {results, function.widths[0]}, rows);
}

Value Builder::compute(LaneFunction function,
                       std::initializer_list<Value> operands) {
  Value result = createValue(function.widths[0] * 32);
  emit(result, function, operands);
  return result;
}

void Builder::copy(Value result, Value source) {
  auto identity = [](uint32_t word) { return word; };
  emit(result, identity, {source});
  if (result.bits == 64)
    emit(result.getHigh(), identity, {source.getHigh()});
}

BlockIndex Builder::createBlock() {
  // It may come to end in a jump, and takes memory even while it is empty.
  ++stepCount;
  blocks.emplace_back();
  return blocks.size() - 1;
}

void Builder::continueIn(BlockIndex block) {
  blocks[current].next = block;
  current = block;
}

void Builder::endBlock(Step::Kind kind, BlockIndex target, Value condition) {
  bool isConditional = kind == Step::BranchIf || kind == Step::BranchUnless;
  append({.kind = kind, .immediate = target}, {},
         {&condition.low, isConditional ? 1U : 0U});
  if (isConditional)
    continueIn(createBlock());
  else
    current = createBlock();
}

namespace {
struct RowUse {
  /// The last block and step that name the row.
  const BasicBlock *block = nullptr;
  const Step *lastStep = nullptr;
  /// Whether the row is written before it is read, all within one block.
  bool isTemporary = false;
};
} // namespace

static std::vector<RowUse> findUses(const std::vector<BasicBlock> &blocks,
                                    RowIndex rowCount) {
  std::vector<RowUse> uses(rowCount);
  for (const BasicBlock &block : blocks) {
    for (const Step &step : block.steps) {
      // Backward, because a step reads its operands first.
      for (unsigned i = step.rowCount; i-- > 0;) {
        RowUse &use = uses[step.rows[i]];
        bool isTemporary = use.block ? use.isTemporary && use.block == &block
                                     : i < step.resultCount;
        use = {&block, &step, isTemporary};
      }
    }
  }
  return uses;
}

/// PTX names a new register for every result. Recycling the rows of temporaries
/// keeps a whole block's registers in the host's cache.
void Builder::assignRows(Kernel &kernel) {
  constexpr RowIndex unassigned = ~0U;
  std::vector<RowUse> uses = findUses(blocks, rowCount);
  std::vector<RowIndex> assigned(rowCount, unassigned), spare;
  for (; kernel.rowCount < FirstFreeRow; ++kernel.rowCount)
    assigned[kernel.rowCount] = kernel.rowCount;
  for (auto [word, row] : literalRows) {
    if (!uses[row].block)
      continue;
    assigned[row] = kernel.rowCount++;
    kernel.literals.push_back(word);
  }

  for (BasicBlock &block : blocks) {
    for (Step &step : block.steps) {
      auto original = step.rows;
      for (RowIndex &row : std::span(step.rows.data(), step.rowCount)) {
        if (assigned[row] == unassigned) {
          if (uses[row].isTemporary && !spare.empty()) {
            assigned[row] = spare.back();
            spare.pop_back();
          } else {
            assigned[row] = kernel.rowCount++;
          }
        }
        row = assigned[row];
      }
      for (RowIndex row : std::span(original.data(), step.rowCount))
        if (uses[row].lastStep == &step &&
            std::exchange(uses[row].isTemporary, false))
          spare.push_back(assigned[row]);
    }
  }
}

void Builder::finish(Kernel &kernel) {
  assignRows(kernel);
  kernel.steps = layOut(std::move(blocks));
}

} // namespace fusion::sim
