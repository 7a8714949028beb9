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
  double covered = double(s.tiles * s.getTileRows()) * s.columnBlocks *
                   s.getTileColumns() * s.lanes;
  double overhang = covered / (form.rows * form.columns);
  return form.getLargestIndex() * overhang >
         std::numeric_limits<int32_t>::max();
}

std::string GpuKernel::describe() const {
  const GpuSchedule &s = schedule;
  std::string text = form.getScheduleName(s.isResident());
  if (!s.staged.empty())
    text += fmt::format(", transposing {} x {} tiles", s.getTileRows(),
                        s.getTileColumns() * s.lanes);
  text += fmt::format(": {}, {}, {} of {} x {} threads", form.describeSize(),
                      formatCount(s.lanes, "lane"),
                      formatCount(s.getBlocks(), "block"), s.rowThreads,
                      s.columnThreads);
  if (s.rowBlocks < s.tiles)
    text += ", persistent";
  return text;
}
