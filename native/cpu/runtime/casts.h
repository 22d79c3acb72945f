#pragma once

// Converts cells between the types that they are stored and computed in.

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "core/numbers.h"
#include "cpu/runtime/bytes.h"

namespace pyops::cpu::PYOPS_ISA {

// number_cast, with the processor's own instructions for float16.
template <class To, class From>
PYOPS_INLINE To cast_cell(From from) {
#ifdef __F16C__
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>)
    return _cvtsh_ss(from.bits);
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
    return bit_cast<Half>(_cvtss_sh(from, _MM_FROUND_TO_NEAREST_INT));
  }
#endif
  return number_cast<To>(from);
}

template <class To, class From>
PYOPS_INLINE void cast_cells(To* __restrict to, const From* __restrict from, int64_t count) {
#ifdef __F16C__
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT;
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>) {
#ifdef __AVX512F__
    if (count >= 16)
      return in_groups<16>(count, [=](int64_t k) {
        store(to + k, _mm512_maskz_cvtph_ps(-1, load<__m256i>(from + k)));
      });
#endif
    if (count >= 8)
      return in_groups<8>(
          count, [=](int64_t k) { store(to + k, _mm256_cvtph_ps(load<__m128i>(from + k))); });
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
#ifdef __AVX512F__
    if (count >= 16)
      return in_groups<16>(count, [=](int64_t k) {
        store(to + k, _mm512_maskz_cvtps_ph(-1, load<__m512>(from + k), kNearest));
      });
#endif
    if (count >= 8)
      return in_groups<8>(count, [=](int64_t k) {
        store(to + k, _mm256_cvtps_ph(load<__m256>(from + k), kNearest));
      });
  }
#endif
  for (int64_t k = 0; k < count; ++k) to[k] = cast_cell<To>(from[k]);
}

// Likewise, but with no call or loop for a few cells of the same type. For count >= 1.
template <class To, class From>
PYOPS_INLINE void move_cells(To* to, const From* from, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    copy_bytes(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from),
               count * sizeof(To));
  } else {
    cast_cells(to, from, count);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
