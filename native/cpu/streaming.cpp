#include "cpu/streaming.h"

#include <algorithm>
#include <cstdio>

#include "cpu/pool.h"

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

}  // namespace

bool worth_streaming([[maybe_unused]] int64_t bytes) {
#ifdef __x86_64__
  return bytes >= least_bytes || pretend_large;
#else
  return false;
#endif
}

bool reads_past_caches() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace pyops::cpu
