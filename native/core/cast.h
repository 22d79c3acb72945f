#pragma once

// The casts that kernels make in bulk. core/convert.h makes any, a cell at a time.

#include "core/dtype.h"

namespace pyops {

// A byte that is true unless it is 0.
struct Truth {
  uint8_t byte;
};

// Whether visit_source and visit_target take these dtypes, in either byte order.
inline bool is_bulk_cast(DType from, DType to) {
  const bool whole = from.is_integer() || from.kind == Kind::boolean;
  if (!whole && !from.is_float()) return false;
  return to.is_float() || to.kind == Kind::boolean ||
         (to.is_integer() && whole && (to.size > 1 || from.kind == Kind::boolean));
}

// Whether a user may ask for a cast: it may round, but no value wraps, or loses a fraction or an
// imaginary part.
inline bool is_safe_cast(DType from, DType to) {
  if (!to.is_integer() || !from.is_integer()) return can_convert(from, to);
  return from.kind == to.kind ? from.size <= to.size : from.kind < to.kind && from.size < to.size;
}

template <class T>
constexpr bool kIsWhole = std::is_integral_v<T> || std::is_same_v<T, Truth>;

// Calls visit(Tag<T>) with the type of a real dtype.
template <class Visit>
PYOPS_INLINE void visit_source(DType dtype, Visit&& visit) {
  const bool is_signed = dtype.kind == Kind::integer;
  if (dtype.kind == Kind::boolean) return visit(Tag<Truth>{});
  if (dtype.kind == Kind::bfloat) return visit(Tag<BFloat16>{});
  if (dtype.kind == Kind::real) {
    if (dtype.size == 2) return visit(Tag<Half>{});
    return dtype.size == 4 ? visit(Tag<float>{}) : visit(Tag<double>{});
  }
  if (dtype.size == 1) return is_signed ? visit(Tag<int8_t>{}) : visit(Tag<uint8_t>{});
  if (dtype.size == 2) return is_signed ? visit(Tag<int16_t>{}) : visit(Tag<uint16_t>{});
  if (dtype.size == 4) return is_signed ? visit(Tag<int32_t>{}) : visit(Tag<uint32_t>{});
  return is_signed ? visit(Tag<int64_t>{}) : visit(Tag<uint64_t>{});
}

// Likewise for a result, whose bits do not depend on its signedness.
template <class Visit>
auto visit_target(DType dtype, Visit&& visit) {
  if (dtype.is_float()) return visit_float(dtype, visit);
  if (dtype.size == 1) return visit(Tag<Truth>{});
  if (dtype.size == 2) return visit(Tag<uint16_t>{});
  return dtype.size == 4 ? visit(Tag<uint32_t>{}) : visit(Tag<uint64_t>{});
}

// A float whose rounding to a half type is that of the double itself: where it is inexact, it is
// the odd one of the two around the double, and so never lies on a tie.
PYOPS_INLINE float odd_float(double value) {
  const float nearest = static_cast<float>(value);
  const double size = value < 0 ? -value : value;
  const double rounded = nearest < 0 ? -nearest : nearest;
  const uint32_t below = bit_cast<uint32_t>(nearest) - (rounded > size);
  return bit_cast<float>(below | (rounded > size) | (rounded < size));
}

template <class To, class From>
PYOPS_INLINE To cast_value(From from) {
  if constexpr (std::is_same_v<From, Truth>) {
    return cast_value<To>(static_cast<uint8_t>(from.byte != 0));
  } else if constexpr (std::is_same_v<To, Complex<float>> || std::is_same_v<To, Complex<double>>) {
    return {cast_value<decltype(To::real)>(from), 0};
  } else if constexpr (std::is_same_v<To, Truth> && kIsHalf<From>) {
    return {(from.bits & 0x7fff) != 0};
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {from != 0};
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, double>) {
    return To(odd_float(from));
  } else {
    return number_cast<To>(from);
  }
}

}  // namespace pyops
