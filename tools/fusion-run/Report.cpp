#include "Report.h"

#include "llvm/Support/JSON.h"

using namespace fusion;
using namespace fusion::run;
namespace json = llvm::json;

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

static void writeStep(json::OStream &out, const Report &report, size_t index) {
  const Plan &plan = report.compilation.plan;
  const Step &step = plan.steps[index];
  out.attribute("name", toUtf8(step.name));
  out.attribute("bytes", getBytesMoved(plan, step));
  std::visit([&](const auto &action) { writeAction(out, plan, action); },
             step.action);
  if (!std::holds_alternative<KernelLaunch>(step.action))
    return;
  // A fallback's steps, and a package's, have no description.
  if (report.compilation.steps.size() == plan.steps.size())
    out.attribute("schedule", report.compilation.steps[index].schedule);
  llvm::ArrayRef<FusionSimSectors> sectors;
  if (!report.counters.empty()) {
    sectors = report.counters[index].sectors;
    out.attributeObject(
        "counters", [&] { writeCounters(out, report.counters[index].total); });
  }
  out.attributeArray("buffers",
                     [&] { writeBuffers(out, plan, step, sectors); });
}

std::string run::formatJson(const Report &report) {
  const Plan &plan = report.compilation.plan;
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("device", llvm::StringRef(toString(report.device)));
    if (report.device != DeviceKind::Reference)
      out.attribute("arch", getArchitectureName(report.target));
    if (report.device == DeviceKind::Cpu)
      out.attribute("threads", report.threads);
    out.attribute("workspace_bytes", plan.workspaceBytes);
    out.attribute("unfused_bytes", report.compilation.unfusedBytes);
    writeMilliseconds(out, "compile_ms", report.compileMs);
    out.attribute("nvrtc_compilations", report.nvrtcCompilations);
    writeMilliseconds(out, "nvrtc_ms", report.nvrtcMs);
    if (report.device == DeviceKind::Cpu)
      out.attribute("llvm_compilations", report.llvmCompilations);
    if (report.medianMs)
      writeMilliseconds(out, "median_ms", *report.medianMs);
    out.attributeArray("steps", [&] {
      for (size_t index = 0; index < plan.steps.size(); ++index)
        out.object([&] { writeStep(out, report, index); });
    });
  });
  return text + "\n";
}
