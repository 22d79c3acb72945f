// Device memory, from a stream-ordered pool if the device has those.
//
// A buffer that only one stream has used is freed in that stream's order. Any other is retired: it
// waits on a list until the whole device has next been waited for. Another thread may be capturing
// a graph at any time, so all that is done here unasked has to leave a capture intact.

#include "cuda/runtime/memory.h"

#include <memory>
#include <utility>

#include "cuda/runtime/temporary.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

struct DeviceMemory {
  std::atomic<bool> lacks_pools{false};
  std::atomic<cudaMemPool_t> pool{nullptr};
  std::atomic<void*> fence{nullptr};  // see wait_beside_captures
  std::atomic<Buffer*> retired{nullptr};
  std::atomic<int64_t> retired_bytes{0};
};

// Never destroyed, since consumers may drop their shares after main has returned.
DeviceMemory& memory_of(int device) {
  static DeviceMemory* const all = new DeviceMemory[device_count()];
  return all[device];
}

void* new_fence() {
  void* fence = nullptr;
  if (cudaMalloc(&fence, 1) == cudaSuccess) return fence;
  cudaGetLastError();
  return nullptr;
}

// One is kept ready, since it is needed most when the device is full.
void renew_fence(DeviceMemory& memory) {
  if (void* const spare = memory.fence.exchange(new_fence())) cudaFree(spare);
}

// Waits for the work that the device has been given, and says whether it could.
// cudaDeviceSynchronize would spoil another thread's capture, and no call tells whether there is
// one. cudaFree of plain memory waits just the same, and is allowed under RelaxedCapture.
bool wait_beside_captures(DeviceMemory& memory) {
  void* fence = memory.fence.exchange(nullptr);
  if (fence == nullptr && (fence = new_fence()) == nullptr) return false;
  const bool waited = cudaFree(fence) == cudaSuccess;
  renew_fence(memory);
  return waited;
}

// Our own pool, so that its release threshold is nobody else's concern. Null if the device has no
// pools, as a fractional one may not.
cudaMemPool_t pool_of(int device) {
  DeviceMemory& memory = memory_of(device);
  cudaMemPool_t existing = memory.pool;
  if (existing != nullptr || memory.lacks_pools) return existing;

  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device),
        "query a device");
  if (!has_pools) return memory.lacks_pools = true, nullptr;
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
  if (memory.pool.compare_exchange_strong(existing, pool)) return renew_fence(memory), pool;
  cudaMemPoolDestroy(pool);
  return existing;
}

int64_t weight_of(const Buffer& buffer) { return buffer.bytes + kRetiredBufferOverhead; }

void add_retired(DeviceMemory& memory, Buffer* buffer) {
  buffer->next_retired = memory.retired;
  while (!memory.retired.compare_exchange_weak(buffer->next_retired, buffer)) {
  }
}

// Frees the buffers that were retired before wait() began, if it returns true.
template <class Wait>
void free_retired(DeviceMemory& memory, Wait wait) {
  Buffer* next = memory.retired.exchange(nullptr);
  const bool are_unused = wait();
  while (next != nullptr) {
    Buffer* const buffer = std::exchange(next, next->next_retired);
    if (!are_unused) {
      add_retired(memory, buffer);
      continue;
    }
    memory.retired_bytes -= weight_of(*buffer);
    // Not on the default stream, which would wait for one that is being captured.
    if (buffer->data != nullptr) cudaFree(buffer->data);
    delete buffer;
  }
}

// Without pools, freeing each buffer waits by itself.
void reclaim(DeviceMemory& memory) {
  free_retired(memory, [&] { return memory.lacks_pools || wait_beside_captures(memory); });
}

void* allocate(int64_t bytes, int device, cudaStream_t stream) {
  const RelaxedCapture relaxed;
  DeviceMemory& memory = memory_of(device);
  if (memory.retired_bytes > kMaxRetiredBytes && !is_capturing(stream)) reclaim(memory);
  if (bytes == 0) return nullptr;
  const cudaMemPool_t pool = pool_of(device);
  void* data = nullptr;
  const auto attempt = [&] {
    return pool ? cudaMallocFromPoolAsync(&data, bytes, pool, stream) : cudaMalloc(&data, bytes);
  };
  cudaError_t error = attempt();
  if (error == cudaErrorMemoryAllocation && !is_capturing(stream)) {
    cudaGetLastError();
    reclaim(memory);
    if (pool) check(cudaMemPoolTrimTo(pool, 0), "trim a memory pool");
    error = attempt();
  }
  if (error != cudaSuccess) {
    fail_with(error, ("allocate " + std::to_string(bytes) + " bytes").c_str());
  }
  return data;
}

void free_after(cudaStream_t stream, void* data, int device) {
  if (data == nullptr) return;
  const RelaxedCapture relaxed;
  check(memory_of(device).lacks_pools ? cudaFree(data) : cudaFreeAsync(data, stream),
        "free device memory");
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
    const auto stream = static_cast<cudaStream_t>(context.stream);
    if (!memory_of(context.device).lacks_pools || !is_capturing(stream)) {
      return free_after(stream, data, context.device);
    }
    // A graph cannot allocate plain memory, so each replay uses this.
    keep_for_graph(stream, new Buffer{data, 0, context.device},
                   [](void* kept) { retire(static_cast<Buffer*>(kept)); });
  });
}

Buffer* create_buffer(int64_t bytes, int device, cudaStream_t stream) {
  const DeviceScope scope(device);
  if (is_capturing(stream)) {
    fail(Status::cuda, "a DeviceArray cannot be allocated during graph capture; pass out=");
  }
  std::unique_ptr<Buffer> created(new Buffer{nullptr, bytes, device});
  created->data = allocate(bytes, device, stream);
  return created.release();
}

void release(Buffer* buffer, cudaStream_t stream) noexcept {
  bool freed = false;
  guard([&] {
    const DeviceScope scope(buffer->device);
    if (is_capturing(stream)) return;
    free_after(stream, buffer->data, buffer->device);
    freed = true;
  });
  freed ? delete buffer : retire(buffer);
}

void retire(Buffer* buffer) {
  if (--buffer->owners > 0) return;
  DeviceMemory& memory = memory_of(buffer->device);
  memory.retired_bytes += weight_of(*buffer);
  add_retired(memory, buffer);
}

void synchronize(int device) {
  const DeviceScope scope(device);
  cudaError_t error = cudaSuccess;
  free_retired(memory_of(device), [&] { return (error = cudaDeviceSynchronize()) == cudaSuccess; });
  check(error, "finish the device's work");
}

void keep_for_graph(cudaStream_t stream, void* object, cudaHostFn_t destroy) {
  constexpr const char* kAction = "keep memory for a graph";
  cudaUserObject_t owner = nullptr;
  cudaError_t error =
      cudaUserObjectCreate(&owner, object, destroy, 1, cudaUserObjectNoDestructorSync);
  if (error != cudaSuccess) destroy(object);
  check(error, kAction);
  cudaStreamCaptureStatus status;
  cudaGraph_t graph = nullptr;
  error = cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph);
  if (error == cudaSuccess)
    error = cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove);
  if (error != cudaSuccess) cudaUserObjectRelease(owner, 1);
  check(error, kAction);
}

}  // namespace pyops::cuda
