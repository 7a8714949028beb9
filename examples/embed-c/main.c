// Compiles a program from text, and runs it on a transposed view of a matrix.
//
//   embed-c [cpu|sim|cuda]

#include <fusion-c/Compiler.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char source[] =
    "func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {\n"
    "  %active = fusion.activation relu %x : tensor<?x4xf32>\n"
    "  %y = fusion.softmax %active : tensor<?x4xf32>\n"
    "  return %y : tensor<?x4xf32>\n"
    "}\n";

static void check(FusionStatus status) {
  if (status == FusionStatusOk)
    return;
  fprintf(stderr, "%s\n", fusionGetLastError());
  exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  FusionDeviceOptions where = {.structSize = sizeof(where)};
  if (argc > 1 && strcmp(argv[1], "cpu") != 0)
    where.kind =
        strcmp(argv[1], "cuda") == 0 ? FusionDeviceCuda : FusionDeviceSimulator;
  FusionDevice *device;
  check(fusionDeviceOpen(&where, &device));

  // The strides read this 4x2 matrix as a 2x4 one.
  float input[4][2] = {{1, -1}, {2, -2}, {3, -3}, {4, -4}};
  int64_t shape[] = {2, 4}, strides[] = {1, 2};
  DLTensor x = {.ndim = 2,
                .dtype = {kDLFloat, 32, 1},
                .shape = shape,
                .strides = strides};
  check(fusionDeviceGetLocation(device, &x.device));
  check(fusionDeviceAllocate(device, sizeof(input), &x.data));
  check(fusionDeviceUpload(device, x.data, input, sizeof(input)));

  FusionCompileOptions options = {
      .structSize = sizeof(options), .arguments = &x, .argumentCount = 1};
  FusionProgram *program;
  FusionExecutable *executable;
  check(fusionCompile(source, strlen(source), device, &options, &program));
  check(fusionPrepare(program, device, &executable));

  float output[2][4];
  DLTensor y;
  check(fusionProgramDescribeResult(program, 0, &y));
  y.device = x.device;
  check(fusionDeviceAllocate(device, sizeof(output), &y.data));

  FusionCall call = {.structSize = sizeof(call),
                     .arguments = &x,
                     .argumentCount = 1,
                     .results = &y,
                     .resultCount = 1};
  check(fusionGetWorkspaceSize(executable, &call, &call.workspaceBytes));
  check(fusionDeviceAllocate(device, call.workspaceBytes, &call.workspace));
  check(fusionRun(executable, &call));
  check(fusionDeviceDownload(device, output, y.data, sizeof(output)));

  for (int64_t row = 0; row < y.shape[0]; ++row)
    printf("%.4f %.4f %.4f %.4f\n", output[row][0], output[row][1],
           output[row][2], output[row][3]);

  fusionExecutableDestroy(executable);
  fusionProgramDestroy(program);
  // This frees its memory too.
  fusionDeviceDestroy(device);
  return EXIT_SUCCESS;
}
