#pragma once

// Real numbers of any dtype, to and from double, for host and device.

#include <cmath>

#include "core/cast.h"

namespace pyops {

struct Bool {
  uint8_t byte;  // true unless it is 0
};

// Calls visit(Tag<T>) with the type of a native dtype that is neither complex nor opaque.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
PYOPS_INLINE void visit_real(DType dtype, Visit&& visit) {
  const int size = dtype.size;
  if (dtype.kind == Kind::boolean) return visit(Tag<Bool>{});
  if (dtype.kind == Kind::bfloat) return visit(Tag<BFloat16>{});
  if (dtype.kind == Kind::real) {
    return size == 2 ? visit(Tag<Half>{}) : size == 4 ? visit(Tag<float>{}) : visit(Tag<double>{});
  }
  const bool is_signed = dtype.kind == Kind::integer;
  if (size == 1) return is_signed ? visit(Tag<int8_t>{}) : visit(Tag<uint8_t>{});
  if (size == 2) return is_signed ? visit(Tag<int16_t>{}) : visit(Tag<uint16_t>{});
  if (size == 4) return is_signed ? visit(Tag<int32_t>{}) : visit(Tag<uint32_t>{});
  return is_signed ? visit(Tag<int64_t>{}) : visit(Tag<uint64_t>{});
}

template <class T>
PYOPS_INLINE double to_double(T value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return value.byte != 0;
  } else {
    return number_cast<double>(value);
  }
}

// Floats round once. Integers round to the nearest, ties to even, and stop at their limits.
template <class T>
PYOPS_INLINE T from_double(double value) {
  if constexpr (std::is_same_v<T, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_integral_v<T>) {
    constexpr T kMost = std::make_unsigned_t<T>(-1) >> std::is_signed_v<T>;
    constexpr T kLeast = std::is_signed_v<T> ? ~kMost : 0;
    return value >= double(kMost) ? kMost : value > double(kLeast) ? T(rint(value)) : kLeast;
  } else if constexpr (kIsHalf<T>) {
    return T(odd_float(value));
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace pyops
