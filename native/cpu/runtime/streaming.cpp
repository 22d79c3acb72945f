#include "cpu/runtime/streaming.h"

#include <algorithm>
#include <cstdio>

#include "cpu/runtime/pages.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

// Half of the cache that one core can reach. sysconf adds up those of a whole socket.
int64_t find_least_bytes() {
  long long kib = 0;
  if (std::FILE* file = std::fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "re")) {
    if (std::fscanf(file, "%lldK", &kib) != 1) kib = 0;
    std::fclose(file);
  }
  return kib > 0 ? std::min<int64_t>(kib * 1024 / 2, kAlwaysStreamedBytes) : kAlwaysStreamedBytes;
}

const int64_t least_bytes = find_least_bytes();

bool is_amd() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// Large results are streamed if `agrees()` too.
template <class Agrees>
bool streams_if([[maybe_unused]] int64_t bytes, [[maybe_unused]] Agrees agrees) {
#ifdef __x86_64__
  return pretend_large || (bytes >= least_bytes && agrees());
#else
  return false;
#endif
}

}  // namespace

// They look at a cell in the middle: an allocator's own records may share the pages at the ends.

bool worth_streaming(const Walk& walk, const char* data, int64_t cell_bytes) {
  return streams_if(walk.count * cell_bytes, [&] {
    return !is_amd() || is_resident(data + walk.offset_of(walk.count / 2));
  });
}

bool worth_streaming(const RemapLayout& layout, const char* out, int64_t bytes) {
  return streams_if(bytes, [&] {
    int64_t offset = layout.out_offset;
    for (const Axis& axis : layout.axes) offset += axis.length() / 2 * axis.out_stride;
    return is_resident(out + offset);
  });
}

bool worth_streaming(const char* middle, int64_t bytes) {
  return streams_if(bytes, [&] { return is_resident(middle); });
}

bool reads_past_caches() { return is_amd(); }

}  // namespace pyops::cpu
