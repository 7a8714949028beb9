// Capturing a call in a CUDA graph, and replaying it.

#include "Libraries.h"

#include "fusion/Runtime/CUDA/Executable.h"

using namespace fusion;
using namespace fusion::cuda;

struct Graph::State {
  /// A copy shares the kernels, constants and library handles.
  Executable executable;
  Owned<CUgraphExec, &Driver::cuGraphExecDestroy> instance;
};

Status Graph::enqueue(CUstream stream) const {
  return state->executable.getDevice().getContext()->enter(
      [&](const Driver &driver) {
        return driver.cuGraphLaunch(state->instance.get(), stream);
      });
}

Result<Graph> Executable::capture(const Bindings &bindings) const {
  for (size_t index = 0; index < calls.size(); ++index)
    if (calls[index] && !calls[index]->isCapturable())
      return makeError("step {} ({}) cannot be captured in a CUDA graph", index,
                       plan.steps[index].name);
  const std::shared_ptr<const Context> &context = device.getContext();
  Graph graph;
  FUSION_TRY(context->enter([&](const Driver &driver) -> Status {
    // With a stream and a mode of its own, it disturbs no other thread's work.
    CUstream stream = nullptr;
    FUSION_TRY(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    Owned<CUstream, &Driver::cuStreamDestroy> ownedStream(context, stream);
    FUSION_TRY(driver.cuStreamBeginCapture(
        stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    Status enqueued = enqueue(bindings, stream);
    CUgraph captured = nullptr;
    if (Status ended = driver.cuStreamEndCapture(stream, &captured); !ended)
      return enqueued ? ended : enqueued;
    Owned<CUgraph, &Driver::cuGraphDestroy> ownedGraph(context, captured);
    FUSION_TRY(enqueued);

    CUgraphExec instance = nullptr;
    FUSION_TRY(driver.cuGraphInstantiate(&instance, captured, /*flags=*/0));
    graph.state = std::make_shared<Graph::State>(
        Graph::State{*this, {context, instance}});
    return {};
  }));
  return graph;
}
