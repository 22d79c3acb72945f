#pragma once

// One step of a computed mode: it extends lines of the result, in place, from their edge cells.

#include "core/array_layout.h"
#include "core/reals.h"

namespace pyops {

struct Extension {
  enum Rule : int32_t { repeat, ramp, mirror };

  // Offsets count bytes from a line's start.
  struct Side {
    int64_t edge;
    int64_t step;  // from the edge to the first new cell
    int64_t count;
    double end;  // of a ramp
  };

  DType dtype;  // real
  Rule rule;
  int32_t repeats_edge;  // a mirror begins with the edge cell, as in symmetric mode
  Side sides[2];

  // NumPy multiplies and divides in another order if any ramp of a side is flat. That decides which
  // way some integers round, so the back ends look for one first.
  template <class T>
  static PYOPS_INLINE bool is_flat(const char* line, const Side& side) {
    return (to_double(*reinterpret_cast<const T*>(line + side.edge)) - side.end) / side.count == 0;
  }

  // Calls visit(the rule as a constant), so that a loop need not ask for it.
  template <class Visit>
  PYOPS_INLINE void visit_rule(Visit&& visit) const {
    if (rule == repeat) return visit(std::integral_constant<Rule, repeat>{});
    if (rule == ramp) return visit(std::integral_constant<Rule, ramp>{});
    visit(std::integral_constant<Rule, mirror>{});
  }

  // The value of a ramp that is `place` cells from its end.
  template <class T>
  static PYOPS_INLINE T ramp_value(T edge, const Side& side, double place, bool any_flat) {
    const double rise = to_double(edge) - side.end;
    const double count = side.count;
    const double value = side.end + (any_flat ? unfused_product(rise, place / count)
                                              : unfused_product(place, rise / count));
    return from_double<T>(std::is_integral_v<T> ? floor(value) : value);
  }

  // Writes the cell that is `distance` from an edge cell. `step` is the side's.
  template <Rule kRule, class T>
  PYOPS_INLINE void write(char* at, T edge, const Side& side, int64_t step, int64_t distance,
                          bool any_flat) const {
    T& cell = *reinterpret_cast<T*>(at + distance * step);
    if constexpr (kRule == repeat) {
      cell = edge;
    } else if constexpr (kRule == ramp) {
      cell = ramp_value(edge, side, side.count - distance, any_flat);
    } else {
      cell = mirrored(edge, *reinterpret_cast<const T*>(at - (distance - repeats_edge) * step));
    }
  }

 private:
  // On the host the build turns fusing off.
  static PYOPS_INLINE double unfused_product(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
  }

  // Integers wrap.
  template <class T>
  static PYOPS_INLINE T mirrored(T edge, T inner) {
    if constexpr (std::is_same_v<T, Bool>) {
      return {(edge.byte | inner.byte) != 0};
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(2 * static_cast<uint64_t>(edge) - static_cast<uint64_t>(inner));
    } else {
      const auto wide = number_cast<Computed<T>>(edge);
      return number_cast<T>((wide + wide) - number_cast<Computed<T>>(inner));
    }
  }
};

// Whether neighbouring lines lie closer together than a line's own cells.
inline bool lie_side_by_side(const Walk& lines, int64_t stride) {
  return lines.count > 1 && std::abs(lines.steps[0].stride) < std::abs(stride);
}

}  // namespace pyops
