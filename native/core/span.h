#pragma once

#include <cstdint>

#include "core/arithmetic.h"

namespace pyops {

// The cells first up to end.
struct Run {
  int64_t first, end;

  PYOPS_INLINE int64_t count() const { return end - first; }
};

// The bytes [low, high) that an array reaches, counted from its cell with all indices 0.
struct Span {
  int64_t low = 0;
  int64_t high = 0;

  bool empty() const { return low == high; }
  int64_t size() const { return high - low; }

  // Adds an axis. `what` names the array's span in the error if it overflows.
  void extend(int64_t extent, int64_t stride, const char* what) {
    if (extent == 0) *this = {};
    if (empty()) return;
    const int64_t reach = checked_multiply(extent - 1, stride, what);
    int64_t& end = reach < 0 ? low : high;
    end = checked_add(end, reach, what);
    checked_add(high, -low, what);
  }
};

inline bool overlap(const void* a, Span a_span, const void* b, Span b_span) {
  const auto at = [](const void* base, int64_t offset) {
    return reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset);
  };
  return !a_span.empty() && !b_span.empty() && at(a, a_span.low) < at(b, b_span.high) &&
         at(b, b_span.low) < at(a, a_span.high);
}

}  // namespace pyops
