// Entry points for streams, and for capturing their work in graphs.

#include "Driver/Entry.h"

using namespace fusion::sim;

static bool isLegacy(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY;
}

static Stream *findStream(Context &context, CUstream handle) {
  auto found = findHandle(context.streams, handle);
  return found == context.streams.end() ? nullptr : &*found;
}

static Error invalidate(Capture &capture, CUresult code,
                        std::string_view cause) {
  capture.isInvalidated = true;
  return makeError(code, "{}", cause);
}

static Error makeInvalidatedError() {
  return makeError(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                   "an earlier error has invalidated the capture");
}

bool fusion::sim::isCapturing(Context &context, CUstream handle) {
  Stream *stream = findStream(context, handle);
  return stream && stream->capture;
}

MaybeError fusion::sim::checkStream(Context &context, CUstream handle) {
  if (isLegacy(handle)) {
    for (Stream &other : context.streams)
      if (other.capture && other.isBlocking)
        return invalidate(*other.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "the legacy stream would wait for a captured one");
    return std::nullopt;
  }
  Stream *stream = findStream(context, handle);
  if (!stream && handle != CU_STREAM_PER_THREAD)
    return makeHandleError("stream");
  if (stream && stream->capture)
    return invalidate(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "this call cannot be captured in a graph");
  return std::nullopt;
}

MaybeError fusion::sim::checkNoCapture(Context &context) {
  for (Stream &stream : context.streams) {
    if (!stream.capture ||
        stream.capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      continue;
    if (stream.capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        stream.capture->thread == std::this_thread::get_id())
      return invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                        "memory cannot be allocated or freed during a capture");
  }
  return std::nullopt;
}

MaybeError fusion::sim::submit(Context &context, CUstream handle, Work work) {
  if (Stream *stream = findStream(context, handle); stream && stream->capture) {
    if (stream->capture->isInvalidated)
      return makeInvalidatedError();
    stream->capture->graph.push_back(std::move(work));
    return std::nullopt;
  }
  if (MaybeError error = checkStream(context, handle))
    return error;
  context.fault = work(context);
  return std::nullopt;
}

template <typename T>
static CUresult destroy(std::list<T> Context::*list, const void *handle,
                        std::string_view what) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    auto found = findHandle(context.*list, handle);
    if (found == (context.*list).end())
      return makeHandleError(what);
    (context.*list).erase(found);
    return std::nullopt;
  });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    if (!stream)
      return makeNullError("the stream pointer");
    if (flags > CU_STREAM_NON_BLOCKING)
      return makeError(CUDA_ERROR_INVALID_VALUE, "unknown stream flags {:#x}",
                       flags);
    context.streams.push_back({flags != CU_STREAM_NON_BLOCKING});
    return setOutput(stream,
                     reinterpret_cast<CUstream>(&context.streams.back()));
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return destroy(&Context::streams, stream, "stream");
}

CUresult cuStreamSynchronize(CUstream stream) {
  return enterContext(
      [&](Device &, Context &context) { return checkStream(context, stream); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    if (isLegacy(handle))
      return makeError(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                       "the legacy stream cannot be captured");
    Stream *stream = findStream(context, handle);
    if (!stream)
      return makeHandleError("stream");
    if (stream->capture)
      return makeError(CUDA_ERROR_ILLEGAL_STATE,
                       "the stream is being captured already");
    stream->capture = {mode, std::this_thread::get_id()};
    return std::nullopt;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    Stream *stream = findStream(context, handle);
    if (!stream || !stream->capture)
      return makeError(CUDA_ERROR_ILLEGAL_STATE,
                       "the stream is not being captured");
    if (stream->capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        stream->capture->thread != std::this_thread::get_id())
      return makeError(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                       "another thread began the capture");
    Capture capture = std::move(*stream->capture);
    stream->capture.reset();
    if (MaybeError error = setOutput(graph, nullptr))
      return error;
    if (capture.isInvalidated)
      return makeInvalidatedError();
    context.graphs.push_back(std::move(capture.graph));
    return setOutput(graph, reinterpret_cast<CUgraph>(&context.graphs.back()));
  });
}

CUresult cuGraphInstantiate(CUgraphExec *instance, CUgraph handle,
                            unsigned long long flags) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    auto graph = findHandle(context.graphs, handle);
    if (graph == context.graphs.end())
      return makeHandleError("graph");
    if (flags)
      return makeError(CUDA_ERROR_NOT_SUPPORTED,
                       "a graph's flags are not simulated");
    return setOutput(instance,
                     reinterpret_cast<CUgraphExec>(
                         &context.instantiatedGraphs.emplace_back(*graph)));
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  return enterContext([&](Device &, Context &context) -> MaybeError {
    auto graph = findHandle(context.instantiatedGraphs, handle);
    if (graph == context.instantiatedGraphs.end())
      return makeHandleError("graph");
    if (MaybeError error = checkStream(context, stream))
      return error;
    for (const Work &work : *graph)
      if (!context.fault)
        context.fault = work(context);
    return std::nullopt;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return destroy(&Context::graphs, graph, "graph");
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  return destroy(&Context::instantiatedGraphs, graph, "graph");
}
