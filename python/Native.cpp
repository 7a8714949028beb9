// The compiler and the runtime, for the Python package. Tensors cross as plain
// addresses, so this depends on no array library's ABI.

#include "fusion/Compiler/Compiler.h"
#include "fusion/Compiler/Pipeline.h"
#include "fusion/Jit/HostCode.h"
#include "fusion/Jit/KernelCompiler.h"
#include "fusion/Runtime/CUDA/Executable.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <chrono>

namespace nb = nanobind;
using namespace fusion;

namespace {
using Shapes = std::vector<std::vector<int64_t>>;
using Addresses = std::vector<uint64_t>;
/// An element type's name, and a shape.
using PythonType = std::pair<std::string, std::vector<int64_t>>;

/// Never passes through MLIR's frames.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Source {
  std::string text, entry;
};

struct Device {
  std::string name;
  Target target;
  /// Absent for the CPU.
  std::optional<cuda::Device> gpu;
};

class Executable {
public:
  Executable(const Source &source, const Shapes &shapes, const Device &device);

  const Plan &getPlan() const {
    return onCpu ? onCpu->getPlan() : onGpu->getPlan();
  }
  /// `addresses` are the arguments', then the results'.
  void execute(const Addresses &addresses, uint64_t workspace,
               uint64_t stream) const;
  nb::dict getReport() const;

private:
  Status simulate(std::span<void *const> arguments,
                  std::span<void *const> results) const;

  std::optional<cpu::Executable> onCpu;
  std::optional<cuda::Executable> onGpu;
  std::string deviceName;
  double compileMs = 0;
  int nvrtcCompilations = 0;
};
} // namespace

static void check(const Status &status) {
  if (!status)
    throw Failure(status.error().message);
}

template <typename T>
static T unwrap(Result<T> result) {
  if (!result)
    throw Failure(result.error().message);
  return std::move(*result);
}

static std::vector<PythonType> convert(std::span<const TensorType> types) {
  std::vector<PythonType> converted;
  for (const TensorType &type : types)
    converted.emplace_back(toString(type.element), type.shape);
  return converted;
}

static Program parse(const Source &source) {
  return unwrap(Program::parse(source.text, "<program>", source.entry));
}

static Program specialize(const Source &source, const Shapes &shapes) {
  Program program = parse(source);
  check(program.specialize(shapes));
  return program;
}

static Device wrap(std::string name, Result<cuda::Device> opened) {
  cuda::Device gpu = unwrap(std::move(opened));
  return {std::move(name), GpuTarget{gpu.getArchitecture(), gpu.getSmCount()},
          gpu};
}

Executable::Executable(const Source &source, const Shapes &shapes,
                       const Device &device)
    : deviceName(device.name) {
  auto start = std::chrono::steady_clock::now();
  // Its threads end with it, so a process may fork later.
  KernelCompiler compiler;
  Plan plan =
      unwrap(compile(specialize(source, shapes), device.target, compiler)).plan;
  if (device.gpu)
    onGpu = unwrap(cuda::Executable::load(*device.gpu, std::move(plan)));
  else
    onCpu = unwrap(loadOnCpu(std::move(plan)));
  nvrtcCompilations = compiler.getCompilationCount();
  compileMs = std::chrono::duration<double, std::milli>(
                  std::chrono::steady_clock::now() - start)
                  .count();
}

/// The simulator's memory is its own, so tensors are copied in and out.
Status Executable::simulate(std::span<void *const> arguments,
                            std::span<void *const> results) const {
  std::vector<Tensor> copies;
  for (auto [type, address] : llvm::zip_equal(getPlan().arguments, arguments)) {
    Result<Tensor> copy = Tensor::create(
        type, {static_cast<const std::byte *>(address), type.getByteSize()});
    FUSION_TRY(copy);
    copies.push_back(std::move(*copy));
  }
  Result<std::vector<Tensor>> computed = onGpu->run(copies);
  FUSION_TRY(computed);
  for (auto [tensor, address] : llvm::zip_equal(*computed, results))
    llvm::copy(tensor.getBytes(), static_cast<std::byte *>(address));
  return {};
}

void Executable::execute(const Addresses &addresses, uint64_t workspace,
                         uint64_t stream) const {
  size_t count = getPlan().arguments.size();
  if (addresses.size() != count + getPlan().results.size())
    throw Failure("the call needs an address for each argument and result");
  if (onGpu && !onGpu->getDevice().isSimulator()) {
    llvm::SmallVector<CUdeviceptr, 32> all(addresses.begin(), addresses.end());
    std::span<const CUdeviceptr> span(all);
    return check(
        onGpu->enqueue({span.first(count), span.subspan(count), workspace},
                       std::bit_cast<CUstream>(stream)));
  }
  auto all = llvm::map_to_vector<32>(
      addresses, [](uint64_t at) { return std::bit_cast<void *>(at); });
  std::span<void *const> span(all);
  check(onGpu ? simulate(span.first(count), span.subspan(count))
              : onCpu->execute({span.first(count), span.subspan(count),
                                std::bit_cast<void *>(workspace)}));
}

nb::dict Executable::getReport() const {
  const Plan &plan = getPlan();
  nb::list steps;
  for (const Step &step : plan.steps) {
    const auto *launch = std::get_if<KernelLaunch>(&step.action);
    nb::dict entry;
    entry["kind"] = launch ? "kernel" : "library";
    entry["name"] = step.name;
    entry["bytes"] = getBytesMoved(plan, step);
    if (launch && onGpu) {
      entry["registers"] = plan.kernels[launch->kernel].registers;
      entry["spill_bytes"] = plan.kernels[launch->kernel].spillBytes;
    }
    steps.append(entry);
  }
  nb::dict report;
  report["device"] = deviceName;
  report["workspace_bytes"] = plan.workspaceBytes;
  report["compile_ms"] = compileMs;
  report["nvrtc_compilations"] = nvrtcCompilations;
  report["steps"] = steps;
  return report;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's signature.
NB_MODULE(_native, module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  // PyTorch keeps its compiled graphs, and so our objects, until the very end.
  nb::set_leak_warnings(false);
  nb::exception<Failure> error(module, "Error", PyExc_RuntimeError);
  module.attr("version") = FUSION_VERSION;

  nb::class_<Source>(module, "Source")
      .def(nb::init<std::string, std::string>())
      .def("parse_arguments",
           [](const Source &source) {
             return convert(parse(source).getArgumentTypes());
           })
      .def(
          "emit_cuda",
          [](const Source &source, const Shapes &shapes,
             const std::string &arch) {
            return unwrap(emitCuda(specialize(source, shapes),
                                   unwrap(parseGpuTarget(arch, 0))));
          },
          WithoutGil());

  nb::class_<Device>(module, "Device")
      .def(
          "synchronize",
          [](const Device &device) {
            check(device.gpu ? device.gpu->synchronize(nullptr) : Status());
          },
          WithoutGil())
      .def_static("open_cpu",
                  [] { return Device{"cpu", CpuTarget::getHost()}; })
      .def_static("open_gpu",
                  [](int ordinal) {
                    return wrap("cuda", cuda::Device::openGpu(ordinal));
                  })
      .def_static("open_simulator", [](const std::string &library) {
        return wrap("sim", cuda::Device::openSimulator({}, library));
      });

  nb::class_<Executable>(module, "Executable")
      .def(nb::init<const Source &, const Shapes &, const Device &>(),
           WithoutGil())
      .def_prop_ro("results",
                   [](const Executable &self) {
                     return convert(self.getPlan().results);
                   })
      .def_prop_ro("donors",
                   [](const Executable &self) { return self.getPlan().donors; })
      .def_prop_ro(
          "workspace_bytes",
          [](const Executable &self) { return self.getPlan().workspaceBytes; })
      .def("execute", &Executable::execute, WithoutGil())
      .def("get_report", &Executable::getReport);
}
