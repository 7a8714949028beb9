// Orders a kernel's basic blocks so that divergent lanes meet again.

#ifndef FUSION_SIMULATOR_DECODE_LAYOUT_H
#define FUSION_SIMULATOR_DECODE_LAYOUT_H

#include "Machine/Kernel.h"

namespace fusion::sim {

using BlockIndex = uint32_t;

struct BasicBlock {
  /// Only the last may branch, and its target is a BlockIndex.
  std::vector<Step> steps;
  /// Where lanes go if they neither branch nor exit.
  std::optional<BlockIndex> next;
};

/// Joins the blocks that block 0 reaches into one sequence, in which only a
/// loop's last step branches backward. If the lanes furthest behind always run
/// first, they then reconverge at every join and after every iteration.
std::vector<Step> layOut(std::vector<BasicBlock> blocks);

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_DECODE_LAYOUT_H
