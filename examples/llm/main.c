// Continues a list of token numbers on the CPU, with what export.py wrote.
//
//   python export.py model --weights int8 --arch native
//   llm model/int8 16 504 3575 282 4649 314

#include <fusion-c/Runtime.h>

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/// The arguments start with these. The weights follow, and then the caches.
enum { Tokens, Lengths, FirstWeight };
enum { WeightAlignment = 64 };

static void die(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(FusionStatus status) {
  if (status != FusionStatusOk)
    die(fusionGetLastError());
}

static void *allocateZeros(size_t bytes) {
  void *memory = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    die("out of memory");
  return memory;
}

static char *mapFile(const char *stem, const char *suffix, size_t *bytes) {
  char path[PATH_MAX];
  snprintf(path, sizeof(path), "%s.%s", stem, suffix);
  struct stat status;
  int file = open(path, O_RDONLY);
  void *memory = MAP_FAILED;
  if (file >= 0 && fstat(file, &status) == 0)
    memory = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (memory == MAP_FAILED) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  close(file);
  *bytes = status.st_size;
  return memory;
}

static FusionProgram *load(const char *stem, const char *suffix) {
  size_t bytes;
  char *package = mapFile(stem, suffix, &bytes);
  FusionProgram *program;
  check(fusionProgramLoad(package, bytes, &program));
  munmap(package, bytes);
  return program;
}

static size_t countBytes(const DLTensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

/// Each result but the last, the logits, is written over its cache.
static FusionCall describeCall(const FusionProgram *program, const char *stem) {
  size_t count = fusionProgramGetArgumentCount(program);
  size_t caches = fusionProgramGetResultCount(program) - 1;
  DLTensor *tensors = allocateZeros((count + 1) * sizeof(DLTensor));
  size_t stored, end = 0;
  char *weights = mapFile(stem, "weights", &stored);
  check(fusionProgramDescribeResult(program, caches, &tensors[count]));
  for (size_t i = 0; i <= count; ++i) {
    if (i < count)
      check(fusionProgramDescribeArgument(program, i, &tensors[i]));
    if (i < FirstWeight || i >= count - caches) {
      tensors[i].data = allocateZeros(countBytes(&tensors[i]));
      continue;
    }
    end += -end % WeightAlignment;
    tensors[i].data = weights + end;
    end += countBytes(&tensors[i]);
  }
  if (end != stored)
    die("the weights are not those that the packages were made for");
  return (FusionCall){.structSize = sizeof(FusionCall),
                      .arguments = tensors,
                      .argumentCount = count,
                      .results = tensors + count - caches,
                      .resultCount = caches + 1};
}

/// Appends `count` tokens, and returns the likeliest next one.
static int32_t step(const FusionExecutable *executable, FusionCall call,
                    int32_t *tokens, int32_t count) {
  DLTensor *arguments = (DLTensor *)call.arguments;
  int32_t *length = arguments[Lengths].data;
  if (*length + count > call.results[0].shape[1])
    die("the tokens do not fit the cache");
  arguments[Tokens].shape = (int64_t[]){1, count};
  arguments[Tokens].data = tokens;
  check(fusionGetWorkspaceSize(executable, &call, &call.workspaceBytes));
  static void *workspace;
  static size_t workspaceBytes;
  if (call.workspaceBytes > workspaceBytes)
    workspace = allocateZeros(workspaceBytes = call.workspaceBytes);
  call.workspace = workspace;
  check(fusionRun(executable, &call));
  *length += count;

  const DLTensor *last = &call.results[call.resultCount - 1];
  const float *logits = last->data;
  int32_t best = 0;
  for (int32_t token = 1; token < last->shape[1]; ++token)
    best = logits[token] > logits[best] ? token : best;
  return best;
}

static int32_t readNumber(const char *text, int64_t limit) {
  char *end;
  long number = strtol(text, &end, 10);
  if (end == text || *end || number < 0 || number >= limit) {
    fprintf(stderr, "error: '%s' is not a number below %ld\n", text,
            (long)limit);
    exit(EXIT_FAILURE);
  }
  return (int32_t)number;
}

int main(int argc, char **argv) {
  if (argc < 4)
    die("usage: llm FOLDER/FORMAT COUNT TOKEN...");
  FusionDeviceOptions options = {.structSize = sizeof(options),
                                 .kind = FusionDeviceCpu};
  FusionDevice *device;
  check(fusionDeviceOpen(&options, &device));
  FusionProgram *extending = load(argv[1], "extend.pkg");
  FusionProgram *decoding = load(argv[1], "decode.pkg");
  FusionExecutable *extend, *decode;
  check(fusionPrepare(extending, device, &extend));
  check(fusionPrepare(decoding, device, &decode));
  FusionCall call = describeCall(decoding, argv[1]);

  int32_t wanted = readNumber(argv[2], INT32_MAX), given = argc - 3;
  int32_t *tokens = allocateZeros(given * sizeof(int32_t));
  for (int32_t i = 0; i < given; ++i)
    tokens[i] =
        readNumber(argv[3 + i], call.results[call.resultCount - 1].shape[1]);
  for (int32_t i = 0; i < wanted; ++i) {
    tokens[0] = i == 0 ? step(extend, call, tokens, given)
                       : step(decode, call, tokens, 1);
    printf("%d%c", tokens[0], i + 1 < wanted ? ' ' : '\n');
    fflush(stdout);
  }
  return EXIT_SUCCESS;
}
