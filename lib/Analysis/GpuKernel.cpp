#include "fusion/Analysis/ScheduledKernel.h"
#include "fusion/Support/Memory.h"

using namespace mlir;
using namespace fusion;

Result<GpuKernel> GpuKernel::forPart(Region &part, GpuTarget target) {
  Result<ScheduledKernel> kernel = ScheduledKernel::forPart(part, target);
  FUSION_TRY(kernel);
  return GpuKernel{std::move(kernel->form),
                   std::get<GpuSchedule>(kernel->schedule), kernel->traffic};
}

bool GpuKernel::needsWideIndices() const {
  const GpuSchedule &s = schedule;
  // A persistent block looks one stride past its last tile.
  int64_t tiles = s.tiles + (s.rowBlocks < s.tiles ? s.rowBlocks : 0);
  double covered = double(tiles * s.getTileRows()) * s.columnBlocks *
                   s.getTileColumns() * s.lanes;
  double overhang = covered / (form.rows * form.columns);
  return form.getLargestIndex() * overhang >
         std::numeric_limits<int32_t>::max();
}

std::string GpuKernel::describe() const {
  const GpuSchedule &s = schedule;
  std::string text = form.getScheduleName(!s.streams());
  if (s.stages(StagedAccess::Kind::Run))
    text += ", rows in shared memory";
  if (s.keepsSumsInShared)
    text += ", sums in shared memory";
  if (s.runningSum)
    text += ", running sum";
  if (s.stages(StagedAccess::Kind::Transposed))
    text += fmt::format(", transposing {} x {} tiles", s.getTileRows(),
                        s.getTileColumns() * s.lanes);
  text += fmt::format(": {}, {}, {} of {} x {} threads", form.describeSize(),
                      formatCount(s.lanes, "lane"),
                      formatCount(s.getBlocks(), "block"), s.rowThreads,
                      s.columnThreads);
  if (s.rowBlocks < s.tiles)
    text += s.prefetches ? ", persistent, prefetching" : ", persistent";
  return text;
}
