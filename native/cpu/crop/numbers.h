#pragma once

// Converts dense runs of cells whose dtype is known only at run time.

#include "common/crop/cast.h"
#include "core/reals.h"
#include "cpu/runtime/casts.h"

namespace pyops::cpu::PYOPS_ISA {

// Whether the loops below vectorise a dtype.
inline bool is_usual(DType dtype) {
  return !dtype.swapped && dtype.kind != Kind::complex && dtype.kind != Kind::opaque;
}

// `from` is aligned, and of a usual dtype. If To is an integer, so are the cells.
template <class To>
void read_numbers(To* __restrict to, const char* __restrict from, int64_t count, DType dtype) {
  visit_real(dtype, [&](auto tag) {
    using From = typename decltype(tag)::type;
    if constexpr (std::is_same_v<From, Bool>) {
      for (int64_t k = 0; k < count; ++k) to[k] = from[k] != 0;
    } else if constexpr (std::is_floating_point_v<To> ||
                         (std::is_integral_v<From> && sizeof(From) < sizeof(To))) {
      cast_cells(to, reinterpret_cast<const From*>(from), count);
    }
  });
}

// Rounds once to a float dtype, of any byte order and alignment.
template <class Real>
void write_reals(char* to, const Real* from, int64_t count, DType dtype) {
  if (dtype.swapped || reinterpret_cast<uintptr_t>(to) % dtype.size != 0 ||
      (sizeof(Real) == 8 && dtype.size == 2)) {
    for (int64_t k = 0; k < count; ++k) write_real(to + k * dtype.size, from[k], dtype);
    return;
  }
  visit_float(dtype, [&](auto tag) {
    move_cells(reinterpret_cast<typename decltype(tag)::type*>(to), from, count);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
