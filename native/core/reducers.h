#pragma once

// How the terms that reach a cell are combined, on either back end.

#include <cmath>

#include "core/cast.h"

namespace pyops {

// In the order of the PYOPS_REDUCE_ values.
enum class Reduce : int32_t { sum, max, min, mean, last };

struct Reduction {
  Reduce how = Reduce::sum;
  // The result holds values to start from, and a cell that nothing reaches keeps its own. Otherwise
  // such a cell becomes 0.
  bool keeps = false;

  PYOPS_INLINE bool is_extreme() const { return how == Reduce::max || how == Reduce::min; }
  PYOPS_INLINE bool includes_start() const { return keeps && (how == Reduce::sum || is_extreme()); }
};

// It also serves `mean`, and `last` as the sum of one word. Integers are unsigned, and wrap.
struct SumOf {
  PYOPS_INLINE explicit SumOf(Reduce) {}

  template <class T>
  PYOPS_INLINE T identity() const {
    return 0;
  }

  template <class T>
  PYOPS_INLINE T combine(T so_far, T term) const {
    return so_far + term;
  }
};

// A NaN wins.
struct ExtremeOf {
  bool is_least;

  PYOPS_INLINE explicit ExtremeOf(Reduce how) : is_least(how == Reduce::min) {}

  template <class T>
  PYOPS_INLINE T identity() const {
    if constexpr (std::is_integral_v<T>) {
      constexpr T kMost = std::make_unsigned_t<T>(-1) >> std::is_signed_v<T>;
      return is_least ? kMost : std::is_signed_v<T> ? T(~kMost) : T(0);
    } else {
      return is_least ? HUGE_VAL : -HUGE_VAL;
    }
  }

  template <class T>
  PYOPS_INLINE T combine(T so_far, T term) const {
    return ((is_least ? term < so_far : term > so_far) | (term != term)) ? term : so_far;
  }
};

// Calls visit(Tag<T>) with the type that sums a dtype: its own if it is a float, and else a word.
template <class Visit>
auto visit_summed(DType dtype, Visit&& visit) {
  if (dtype.is_float()) return visit_float(dtype, visit);
  if (dtype.size == 1) return visit(Tag<uint8_t>{});
  if (dtype.size == 2) return visit(Tag<uint16_t>{});
  return dtype.size == 4 ? visit(Tag<uint32_t>{}) : visit(Tag<uint64_t>{});
}

// Calls visit(Tag<Reducer>, Tag<T>).
template <class Visit>
auto visit_reduction(Reduction reduction, DType dtype, Visit&& visit) {
  return visit_summed(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if (!reduction.is_extreme()) return visit(Tag<SumOf>{}, tag);
    if constexpr (std::is_integral_v<T>) {
      if (dtype.kind == Kind::integer) return visit(Tag<ExtremeOf>{}, Tag<std::make_signed_t<T>>{});
    }
    return visit(Tag<ExtremeOf>{}, tag);
  });
}

}  // namespace pyops
