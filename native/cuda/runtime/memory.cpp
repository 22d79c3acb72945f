// Device memory from a stream-ordered pool.
//
// A buffer that only one stream has used is freed in that stream's order. Any other is retired: it
// waits on a list until the whole device has next been waited for.

#include "cuda/runtime/memory.h"

#include <memory>
#include <utility>

#include "core/portable.h"
#include "cuda/runtime/temporary.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

struct DeviceMemory {
  std::atomic<cudaMemPool_t> pool{nullptr};
  std::atomic<Buffer*> retired{nullptr};
  std::atomic<int64_t> retired_bytes{0};
};

// Never destroyed, since consumers may drop their shares after main has returned.
DeviceMemory& memory_of(int device) {
  static DeviceMemory* const all = new DeviceMemory[device_count()];
  return all[device];
}

// Lets this thread allocate and free while some other stream is being captured.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Our own pool, so that its release threshold is nobody else's concern.
cudaMemPool_t pool_of(int device) {
  std::atomic<cudaMemPool_t>& slot = memory_of(device).pool;
  cudaMemPool_t existing = slot;
  if (existing != nullptr) return existing;

  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "query device memory");
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  uint64_t kept_bytes = total_bytes / kPoolKeepsOneIn;
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
  if (slot.compare_exchange_strong(existing, pool)) return pool;
  cudaMemPoolDestroy(pool);
  return existing;
}

int64_t weight_of(const Buffer& buffer) { return buffer.bytes + kRetiredBufferOverhead; }

void synchronize_and_free_retired(int device) {
  DeviceMemory& memory = memory_of(device);
  Buffer* buffer = memory.retired.exchange(nullptr);
  const cudaError_t error = cudaDeviceSynchronize();
  while (buffer != nullptr) {
    memory.retired_bytes -= weight_of(*buffer);
    if (buffer->data != nullptr) cudaFreeAsync(buffer->data, nullptr);
    delete std::exchange(buffer, buffer->next_retired);
  }
  check(error, "finish the device's work");
}

void* allocate(int64_t bytes, int device, cudaStream_t stream) {
  const RelaxedCapture relaxed;
  const cudaMemPool_t pool = pool_of(device);
  void* data = nullptr;
  cudaError_t error = cudaMallocFromPoolAsync(&data, bytes, pool, stream);
  if (error == cudaErrorMemoryAllocation && !is_capturing(stream)) {
    cudaGetLastError();
    synchronize_and_free_retired(device);
    check(cudaStreamSynchronize(nullptr), "free device memory");
    check(cudaMemPoolTrimTo(pool, 0), "trim a memory pool");
    error = cudaMallocFromPoolAsync(&data, bytes, pool, stream);
  }
  if (error != cudaSuccess) {
    fail_with(error, ("allocate " + std::to_string(bytes) + " bytes").c_str());
  }
  return data;
}

}  // namespace

char* allocate_temporary(int64_t bytes, const Context& context) {
  const DeviceScope scope(context.device);
  return static_cast<char*>(
      allocate(bytes, context.device, static_cast<cudaStream_t>(context.stream)));
}

void free_temporary(char* data, const Context& context) noexcept {
  guard([&] {
    const DeviceScope scope(context.device);
    const RelaxedCapture relaxed;
    cudaFreeAsync(data, static_cast<cudaStream_t>(context.stream));
  });
}

void retire(Buffer* buffer) {
  if (--buffer->owners > 0) return;
  DeviceMemory& memory = memory_of(buffer->device);
  memory.retired_bytes += weight_of(*buffer);
  buffer->next_retired = memory.retired;
  while (!memory.retired.compare_exchange_weak(buffer->next_retired, buffer)) {
  }
}

}  // namespace pyops::cuda

using namespace pyops;
using namespace pyops::cuda;

PYOPS_PRIVATE_API int32_t pyops_private_buffer_create(int32_t device, cudaStream_t stream,
                                                      int64_t bytes, Buffer** buffer, void** data) {
  return guard([&] {
    const DeviceScope scope(device);
    if (is_capturing(stream)) {
      fail(Status::cuda, "a DeviceArray cannot be allocated during graph capture; pass out=");
    }
    if (memory_of(device).retired_bytes > kMaxRetiredBytes) synchronize_and_free_retired(device);
    std::unique_ptr<Buffer> created(new Buffer{nullptr, bytes, device});
    if (bytes > 0) created->data = allocate(bytes, device, stream);
    *data = created->data;
    *buffer = created.release();
  });
}

// `only_stream` says that `stream` is alive, and that no other has seen the buffer.
PYOPS_PRIVATE_API void pyops_private_buffer_release(Buffer* buffer, cudaStream_t stream,
                                                    int32_t only_stream) {
  if (in_forked_child()) return;
  bool freed = false;
  guard([&] {
    if (!only_stream) return;
    const DeviceScope scope(buffer->device);
    if (is_capturing(stream)) return;
    const RelaxedCapture relaxed;
    if (buffer->data != nullptr) check(cudaFreeAsync(buffer->data, stream), "free device memory");
    freed = true;
  });
  freed ? delete buffer : retire(buffer);
}

PYOPS_PRIVATE_API int32_t pyops_private_cuda_synchronize(int32_t device) {
  return guard([&] {
    const DeviceScope scope(device);
    synchronize_and_free_retired(device);
  });
}
