// The entry points for calls.

#include "Entry.h"
#include "Handles.h"

#include "fusion/Runtime/Call.h"

using namespace fusion;
using namespace fusion::capi;

/// Calls `use` with the bound call, and the caller's fields.
template <typename Use>
static Status withCall(const FusionExecutable *handle, const FusionCall *given,
                       Call::Place place, const Use &use) {
  FUSION_TRY(checkPresent(handle, "executable"));
  Result<FusionCall> fields =
      readStruct(given, "call", FUSION_SIZE_THROUGH(FusionCall, stream));
  FUSION_TRY(fields);
  if (fields->argumentCount > 0)
    FUSION_TRY(checkPresent(fields->arguments, "call->arguments"));
  if (fields->resultCount > 0)
    FUSION_TRY(checkPresent(fields->results, "call->results"));
  Call call(*handle->executable, {fields->arguments, fields->argumentCount},
            {fields->results, fields->resultCount}, place);
  FUSION_TRY(call.bind());
  return use(call, *fields);
}

FusionStatus fusionGetWorkspaceSize(const FusionExecutable *handle,
                                    const FusionCall *given, size_t *bytes) {
  return enter([&](FusionStatus &) -> Status {
    FUSION_TRY(clearOutput(bytes, "bytes"));
    if (handle && !given) {
      *bytes = Call::getWorkspaceBytes(handle->executable->getPlan());
      return {};
    }
    return withCall(handle, given, Call::Place::Device,
                    [&](const Call &call, const FusionCall &) {
                      *bytes = call.getWorkspaceBytes();
                      return Status();
                    });
  });
}

FusionStatus fusionRun(const FusionExecutable *handle,
                       const FusionCall *given) {
  return enter([&](FusionStatus &code) {
    auto run = [&](Call &call, const FusionCall &fields) -> Status {
      FUSION_TRY(call.checkOverlaps());
      FUSION_TRY(call.useWorkspace(fields.workspace, fields.workspaceBytes));
      code = FusionStatusDeviceError;
      return call.run(fields.stream);
    };
    return withCall(handle, given, Call::Place::Device, run);
  });
}

FusionStatus fusionRunOnHostTensors(const FusionExecutable *handle,
                                    const FusionCall *given) {
  return enter([&](FusionStatus &code) {
    auto run = [&](Call &call, const FusionCall &) -> Status {
      FUSION_TRY(call.checkOverlaps());
      code = FusionStatusOutOfMemory;
      FUSION_TRY(call.allocate());
      code = FusionStatusDeviceError;
      return call.run(/*stream=*/nullptr);
    };
    return withCall(handle, given, Call::Place::Host, run);
  });
}
