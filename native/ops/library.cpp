// The C entry points that belong to no operator.

#include "core/portable.h"
#include "core/status.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/pages.h"
#include "cpu/runtime/pool.h"
#include "cuda/runtime/devices.h"
#include "pyops.h"

using namespace pyops;

static_assert(static_cast<int>(Status::value) == PYOPS_ERROR_VALUE &&
              static_cast<int>(Status::unsupported) == PYOPS_ERROR_UNSUPPORTED);

int32_t pyops_version() { return PYOPS_VERSION; }

const char* pyops_last_error() { return last_failure(); }

pyops_status pyops_set_num_threads(int32_t count) {
  return guard([&] { cpu::set_thread_count(count); });
}

pyops_status pyops_get_num_threads(int32_t* count) {
  return guard([&] {
    require_pointer(count, "count");
    *count = cpu::thread_count();
  });
}

pyops_status pyops_cuda_device_count(int32_t* count) {
  return guard([&] {
    require_pointer(count, "count");
    *count = 0;
    *count = cuda::device_count();
  });
}

PYOPS_PRIVATE_API pyops_status pyops_private_cpu_isa(const char** name) {
  return guard([&] { *name = cpu::isa_name(cpu::active_isa()); });
}

PYOPS_PRIVATE_API const char* pyops_private_cuda_build() { return PYOPS_CUDA_BUILD; }

PYOPS_PRIVATE_API void pyops_private_advise_huge_pages(void* start, int64_t bytes) {
  cpu::advise_huge_pages(start, bytes);
}

PYOPS_PRIVATE_API void pyops_private_note_worker_process() { cpu::note_worker_process(); }

PYOPS_PRIVATE_API void pyops_private_pretend_large(int32_t on) { cpu::pretend_large = on != 0; }
