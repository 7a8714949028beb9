#include "fusion/Compiler/Report.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/JSON.h"

using namespace fusion;
namespace json = llvm::json;

std::string_view fusion::toString(Device::Kind kind) {
  constexpr std::array names = {"cpu", "cuda", "sim"};
  return names[static_cast<size_t>(kind)];
}

/// Names come from the user's file, and may hold any bytes.
static std::string toUtf8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

static void writeMilliseconds(json::OStream &out, llvm::StringRef key,
                              double value) {
  out.attributeBegin(key);
  out.rawValue(fmt::format("{:.6g}", value));
  out.attributeEnd();
}

static void writeAction(json::OStream &out, const Plan &plan,
                        const KernelLaunch &launch) {
  const KernelImage &kernel = plan.kernels[launch.kernel];
  out.attribute("kind", "kernel");
  out.attribute("blocks", launch.blocks);
  out.attribute("threads", launch.threads);
  if (plan.architecture == 0)
    return;
  out.attribute("registers", kernel.registers);
  out.attribute("spill_bytes", kernel.spillBytes);
  out.attribute("stack_bytes", kernel.stackBytes);
  out.attribute("shared_bytes", kernel.sharedBytes + kernel.dynamicSharedBytes);
}

static void writeAction(json::OStream &out, const Plan &, const LibraryCall &) {
  out.attribute("kind", "library");
}

static void writeCounters(json::OStream &out, const FusionSimCounters &counts) {
  out.attribute("thread_instructions", counts.threadInstructions);
  out.attribute("warp_instructions", counts.warpInstructions);
  out.attribute("global_load_sectors", counts.globalLoadSectors);
  out.attribute("global_store_sectors", counts.globalStoreSectors);
  out.attribute("shared_accesses", counts.sharedAccesses);
  out.attribute("bank_conflicts", counts.bankConflicts);
}

static void writeBuffers(json::OStream &out, const Plan &plan, const Step &step,
                         llvm::ArrayRef<FusionSimSectors> sectors) {
  size_t index = 0;
  for (BufferId id : llvm::concat<const BufferId>(step.reads, step.writes))
    out.object([&] {
      out.attribute("bytes", plan.buffers[id].bytes);
      if (sectors.empty())
        return;
      out.attribute("load_sectors", sectors[index].loaded);
      out.attribute("store_sectors", sectors[index++].stored);
    });
}

static void writeStep(json::OStream &out, const Plan &plan, const Step &step,
                      const StepCounts *counts) {
  out.attribute("name", toUtf8(step.name));
  out.attribute("bytes", getBytesMoved(plan, step));
  if (step.info.estimatedSeconds > 0)
    writeMilliseconds(out, "estimated_ms", 1e3 * step.info.estimatedSeconds);
  std::visit([&](const auto &action) { writeAction(out, plan, action); },
             step.action);
  if (!std::holds_alternative<KernelLaunch>(step.action))
    return;
  if (!step.info.schedule.empty())
    out.attribute("schedule", step.info.schedule);
  llvm::ArrayRef<FusionSimSectors> sectors;
  if (counts) {
    sectors = counts->sectors;
    out.attributeObject("counters", [&] { writeCounters(out, counts->total); });
  }
  out.attributeArray("buffers",
                     [&] { writeBuffers(out, plan, step, sectors); });
}

std::optional<double> fusion::getEstimatedSeconds(const Plan &plan) {
  double total = 0;
  for (const Step &step : plan.steps) {
    if (step.info.estimatedSeconds == 0)
      return std::nullopt;
    total += step.info.estimatedSeconds;
  }
  return total;
}

std::string fusion::formatReport(const Plan &plan, const RunFacts &facts) {
  CompileStatistics statistics = plan.statistics.value_or(CompileStatistics());
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("device", facts.device);
    if (!facts.architecture.empty())
      out.attribute("arch", facts.architecture);
    if (facts.threads)
      out.attribute("threads", facts.threads);
    if (facts.variants) {
      out.attribute("variants", facts.variants);
      out.attribute("variant", facts.variant);
    }
    out.attribute("workspace_bytes", plan.workspaceBytes);
    out.attribute("unfused_bytes", statistics.unfusedBytes);
    writeMilliseconds(out, "compile_ms", statistics.milliseconds);
    out.attribute("nvrtc_compilations", statistics.nvrtcRuns);
    writeMilliseconds(out, "nvrtc_ms", statistics.nvrtcMilliseconds);
    if (facts.threads)
      out.attribute("llvm_compilations", statistics.llvmRuns);
    if (std::optional<double> seconds = getEstimatedSeconds(plan))
      writeMilliseconds(out, "estimated_ms", 1e3 * *seconds);
    if (facts.medianMs)
      writeMilliseconds(out, "median_ms", *facts.medianMs);
    out.attributeArray("steps", [&] {
      for (size_t index = 0; index < plan.steps.size(); ++index)
        out.object([&] {
          writeStep(out, plan, plan.steps[index],
                    facts.counts.empty() ? nullptr : &facts.counts[index]);
        });
    });
  });
  return text + "\n";
}
