// Reads and verifies a package.

#include "Fuzzer.h"

#include "../unit/Runtime/PackageHeader.h"

#include "fusion/Runtime/Package.h"

using namespace fusion;

static void fuzz(std::string_view input) {
  std::string bytes(input);
  (void)readPackage(bytes);
  // Next to no mutation keeps the checksum right.
  if (bytes.size() < packageHeaderBytes)
    return;
  repairPackageHeader(bytes);
  Result<Package> package = readPackage(bytes);
  if (!package)
    return;

  for (const Plan &plan : package->plans)
    for (const Buffer &buffer : plan.buffers)
      assert(buffer.offset == 0 ||
             buffer.offset + buffer.bytes <= plan.workspaceBytes);
  Result<std::string> written = writePackage(*package);
  assert(written && *writePackage(*readPackage(*written)) == *written);
}
