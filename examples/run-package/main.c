// Runs a package whose tensors hold f32, without MLIR, LLVM or NVRTC.
//
//   fusion-translate model.mlir --emit=package --shape=2x4 -o model.pkg
//   run-package model.pkg

#include <fusion-c/Runtime.h>

#include <stdio.h>
#include <stdlib.h>

static void die(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(FusionStatus status) {
  if (status != FusionStatusOk)
    die(fusionGetLastError());
}

static void *allocate(size_t bytes) {
  void *memory = malloc(bytes + 1);
  if (!memory)
    die("out of memory");
  return memory;
}

static FusionProgram *load(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0)
    die("cannot read the package");
  size_t size = ftell(file);
  void *bytes = allocate(size);
  rewind(file);
  size = fread(bytes, 1, size, file);
  fclose(file);
  FusionProgram *program;
  check(fusionProgramLoad(bytes, size, &program));
  free(bytes);
  return program;
}

static FusionDevice *openGpuOrSimulator(void) {
  FusionDeviceOptions options = {.structSize = sizeof(options),
                                 .kind = FusionDeviceCuda};
  FusionDevice *device;
  if (fusionDeviceOpen(&options, &device) != FusionStatusOk) {
    options.kind = FusionDeviceSimulator;
    check(fusionDeviceOpen(&options, &device));
  }
  printf("device: %s\n", options.kind == FusionDeviceCuda ? "cuda" : "sim");
  return device;
}

static size_t countElements(const DLTensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    count *= tensor->shape[axis];
  return count;
}

/// Gives a described tensor memory that holds 1, 2, 3...
static void fill(FusionDevice *device, DLTensor *tensor) {
  if (tensor->dtype.code != kDLFloat || tensor->dtype.bits != 32)
    die("this example takes only tensors of f32");
  size_t count = countElements(tensor), bytes = count * sizeof(float);
  float *values = allocate(bytes);
  for (size_t i = 0; i < count; ++i)
    values[i] = i + 1;
  check(fusionDeviceGetLocation(device, &tensor->device));
  check(fusionDeviceAllocate(device, bytes, &tensor->data));
  check(fusionDeviceUpload(device, tensor->data, values, bytes));
  free(values);
}

static void print(FusionDevice *device, const DLTensor *tensor) {
  float values[8];
  size_t count = countElements(tensor) < 8 ? countElements(tensor) : 8;
  check(fusionDeviceDownload(device, values, tensor->data,
                             count * sizeof(float)));
  for (size_t i = 0; i < count; ++i)
    printf("%.4f%c", values[i], i + 1 < count ? ' ' : '\n');
}

int main(int argc, char **argv) {
  if (argc != 2)
    die("usage: run-package FILE");
  FusionProgram *program = load(argv[1]);
  FusionDevice *device = openGpuOrSimulator();
  FusionExecutable *executable;
  check(fusionPrepare(program, device, &executable));

  FusionCall call = {.structSize = sizeof(call),
                     .argumentCount = fusionProgramGetArgumentCount(program),
                     .resultCount = fusionProgramGetResultCount(program)};
  DLTensor *arguments = allocate(call.argumentCount * sizeof(DLTensor));
  DLTensor *results = allocate(call.resultCount * sizeof(DLTensor));
  for (size_t i = 0; i < call.argumentCount; ++i) {
    check(fusionProgramDescribeArgument(program, i, &arguments[i]));
    fill(device, &arguments[i]);
  }
  for (size_t i = 0; i < call.resultCount; ++i) {
    check(fusionProgramDescribeResult(program, i, &results[i]));
    fill(device, &results[i]);
  }
  call.arguments = arguments;
  call.results = results;
  check(fusionGetWorkspaceSize(executable, &call, &call.workspaceBytes));
  check(fusionDeviceAllocate(device, call.workspaceBytes, &call.workspace));

  check(fusionRun(executable, &call));
  check(fusionDeviceSynchronize(device, call.stream));
  for (size_t i = 0; i < call.resultCount; ++i)
    print(device, &results[i]);

  free(arguments);
  free(results);
  fusionExecutableDestroy(executable);
  fusionProgramDestroy(program);
  fusionDeviceDestroy(device);
  return EXIT_SUCCESS;
}
