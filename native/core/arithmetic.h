#pragma once

#include <cstdint>

#include "core/portable.h"
#include "core/status.h"

namespace pyops {

// `what` names the quantity in the error.
inline int64_t checked_add(int64_t a, int64_t b, const char* what) {
  const __int128 sum = static_cast<__int128>(a) + b;
  if (sum > INT64_MAX || sum < -INT64_MAX) fail(Status::value, what, " overflows 64 bits");
  return static_cast<int64_t>(sum);
}

inline int64_t checked_multiply(int64_t a, int64_t b, const char* what) {
  const __int128 product = static_cast<__int128>(a) * b;
  if (product > INT64_MAX || product < -INT64_MAX) fail(Status::value, what, " overflows 64 bits");
  return static_cast<int64_t>(product);
}

// Whether one step of an outer axis passes exactly over an inner one, so that the two can merge.
inline bool steps_over(int64_t outer_stride, int64_t inner_stride, int64_t inner_count) {
  return outer_stride == static_cast<__int128>(inner_stride) * inner_count;
}

// For a >= 0 and b > 0.
PYOPS_INLINE constexpr int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }

PYOPS_INLINE constexpr int64_t rounded_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

// The largest power of two that divides `bits`, or `limit` (a power of two) if that is smaller.
PYOPS_INLINE constexpr int alignment_of(uint64_t bits, int limit) {
  bits |= static_cast<uint64_t>(limit);
  return static_cast<int>(bits & (~bits + 1));
}

template <class T>
PYOPS_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

}  // namespace pyops
