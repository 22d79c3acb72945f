#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace pyops::cpu {

// For memory that is about to be written for the first time.
inline void advise_huge_pages(void* start, int64_t bytes) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + page - 1) / page * page;
  const uintptr_t last = (reinterpret_cast<uintptr_t>(start) + bytes) / page * page;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

// Whether the page that holds an address is in memory. If the system will not say, it counts as so.
inline bool is_resident(const void* address) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  void* const start = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) / page * page);
  unsigned char state = 0;
  return mincore(start, 1, &state) != 0 || (state & 1) != 0;
}

}  // namespace pyops::cpu
