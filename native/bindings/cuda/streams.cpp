// Streams and events for the Python layer.

#include "core/portable.h"
#include "cuda/runtime/runtime.h"

using namespace pyops;
using namespace pyops::cuda;

namespace {

template <class Call>
int32_t on_device(int device, const char* action, Call&& call) {
  return guard([&] {
    const DeviceScope scope(device);
    const RelaxedCapture relaxed;
    check(call(), action);
  });
}

}  // namespace

PYOPS_PRIVATE_API int32_t pyops_private_stream_create(int32_t device, cudaStream_t* stream) {
  return on_device(device, "create a stream",
                   [&] { return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking); });
}

PYOPS_PRIVATE_API int32_t pyops_private_stream_destroy(int32_t device, cudaStream_t stream) {
  return on_device(device, "destroy a stream", [&] { return cudaStreamDestroy(stream); });
}

PYOPS_PRIVATE_API int32_t pyops_private_stream_synchronize(int32_t device, cudaStream_t stream) {
  return on_device(device, "finish a stream's work", [&] { return cudaStreamSynchronize(stream); });
}

PYOPS_PRIVATE_API int32_t pyops_private_stream_wait(int32_t device, cudaStream_t stream,
                                                    cudaEvent_t event) {
  return on_device(device, "wait for an event",
                   [&] { return cudaStreamWaitEvent(stream, event, 0); });
}

PYOPS_PRIVATE_API int32_t pyops_private_stream_is_capturing(int32_t device, cudaStream_t stream,
                                                            int32_t* capturing) {
  return guard([&] {
    const DeviceScope scope(device);
    *capturing = is_capturing(stream);
  });
}

// Makes later work on `then` wait for what `first` holds now. A graph cannot depend on work outside
// it, nor the reverse, so nothing is done if either stream is being captured.
PYOPS_PRIVATE_API int32_t pyops_private_stream_order(int32_t device, cudaStream_t first,
                                                     cudaStream_t then) {
  return on_device(device, "order two streams", [&] {
    if (is_capturing(first) || is_capturing(then)) return cudaSuccess;
    cudaEvent_t event = nullptr;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error != cudaSuccess) return error;
    error = cudaEventRecord(event, first);
    if (error == cudaSuccess) error = cudaStreamWaitEvent(then, event, 0);
    cudaEventDestroy(event);
    return error;
  });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_create(int32_t device, cudaEvent_t* event) {
  return on_device(device, "create an event", [&] { return cudaEventCreate(event); });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_destroy(int32_t device, cudaEvent_t event) {
  return on_device(device, "destroy an event", [&] { return cudaEventDestroy(event); });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_record(int32_t device, cudaEvent_t event,
                                                     cudaStream_t stream) {
  return on_device(device, "record an event", [&] { return cudaEventRecord(event, stream); });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_synchronize(int32_t device, cudaEvent_t event) {
  return on_device(device, "wait for an event", [&] { return cudaEventSynchronize(event); });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_query(int32_t device, cudaEvent_t event,
                                                    int32_t* done) {
  return on_device(device, "query an event", [&] {
    const cudaError_t error = cudaEventQuery(event);
    *done = error == cudaSuccess;
    return error == cudaErrorNotReady ? cudaSuccess : error;
  });
}

PYOPS_PRIVATE_API int32_t pyops_private_event_elapsed(int32_t device, cudaEvent_t start,
                                                      cudaEvent_t end, float* milliseconds) {
  return on_device(device, "time two events",
                   [&] { return cudaEventElapsedTime(milliseconds, start, end); });
}
