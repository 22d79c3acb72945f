// Which results are written past the caches. No result's value shows that.

#include "cpu/runtime/streaming.h"

#include <sys/mman.h>

#include <cstring>

#include "check.h"
#include "cpu/runtime/tuning.h"

using namespace pyops;

namespace {

#ifdef __x86_64__
constexpr bool kCanStream = true;
bool chunks_stream_into_new_pages() { return !__builtin_cpu_is("amd"); }
#else
constexpr bool kCanStream = false;
bool chunks_stream_into_new_pages() { return false; }
#endif

constexpr int64_t kBytes = 2 * cpu::kAlwaysStreamedBytes;

bool streams_cells(const char* first, int64_t count, int64_t stride) {
  Walk walk;
  walk.steps = {{count, stride}};
  walk.count = count;
  return cpu::worth_streaming(walk, first, 1);
}

bool streams_remap(const char* out) {
  RemapLayout layout;
  layout.item = 1;
  layout.axes = {Axis{1, 0, 0}, Axis{kBytes, 1, 1}};
  return cpu::worth_streaming(layout, out, kBytes);
}

}  // namespace

int main() {
  void* const mapped =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return 1;
  char* const first = static_cast<char*>(mapped);
  char* const last = first + kBytes - 1;

  // Some sandboxes call every page resident.
  unsigned char state = 0;
  const bool sees_new_pages = mincore(first, 1, &state) == 0 && (state & 1) == 0;
  *first = *last = 1;  // as an allocator's records would
  if (sees_new_pages) {
    CHECK(streams_cells(first, kBytes, 1) == chunks_stream_into_new_pages());
    CHECK(streams_cells(last, kBytes, -1) == chunks_stream_into_new_pages());
    CHECK(!streams_remap(first));
  }

  std::memset(first, 1, kBytes);
  CHECK(streams_cells(first, kBytes, 1) == kCanStream);
  CHECK(streams_cells(last, kBytes, -1) == kCanStream);
  CHECK(streams_remap(first) == kCanStream);
  CHECK(!streams_cells(first, 4096, 1));
  return failures != 0;
}
