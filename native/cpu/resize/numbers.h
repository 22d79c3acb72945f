#pragma once

// How resize reads and writes numbers whose dtype is known only at run time.

#include "common/resize/call.h"
#include "cpu/crop/numbers.h"

namespace pyops::cpu::PYOPS_ISA {

template <class Real>
struct VectorOf {
  typedef Real type __attribute__((vector_size(kVectorBytes)));
};

template <class Real>
using Vector = typename VectorOf<Real>::type;

template <class Real>
constexpr int kVectorCells = kVectorBytes / sizeof(Real);

template <class Real, class From>
PYOPS_INLINE Real read_cell(const char* cell) {
  if constexpr (std::is_same_v<From, Bool>) {
    return *cell != 0;
  } else {
    return cast_cell<Real>(load<From>(cell));
  }
}

// Neighbouring cells, of any alignment.
template <class Real, class From>
PYOPS_INLINE Vector<Real> read_vector(const char* cells) {
  if constexpr (std::is_same_v<Real, From>) return load<Vector<Real>>(cells);
#ifdef __AVX2__
  if constexpr (std::is_same_v<Real, float> && std::is_same_v<From, uint8_t>) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(cells))));
  } else if constexpr (std::is_same_v<Real, float> && sizeof(From) == 2) {
    const __m128i words = load<__m128i>(cells);
    if constexpr (std::is_same_v<From, Half>) return _mm256_cvtph_ps(words);
    if constexpr (std::is_signed_v<From>) return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(words));
    const __m256i wide = _mm256_cvtepu16_epi32(words);
    return kIsHalf<From> ? __m256(_mm256_slli_epi32(wide, 16)) : _mm256_cvtepi32_ps(wide);
  }
#endif
  Vector<Real> vector;
  for (int k = 0; k < kVectorCells<Real>; ++k) {
    vector[k] = read_cell<Real, From>(cells + k * sizeof(From));
  }
  return vector;
}

// Rounds once. Values for an integer dtype are within its range.
template <class Real>
void write_run(char* to, int64_t stride, const Real* from, int64_t count, DType dtype) {
  const bool is_dense = stride == dtype.size && reinterpret_cast<uintptr_t>(to) % dtype.size == 0;
  if (dtype.swapped) {
    for (int64_t k = 0; k < count; ++k) ResizeCall::write_rounded(to + k * stride, from[k], dtype);
    return;
  }
  if (is_dense && dtype.is_float()) return write_reals(to, from, count, dtype);
  visit_real(dtype, [&](auto tag) {
    using To = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<To> && sizeof(To) <= 2) {
      if (is_dense) {
        To* const __restrict cells = reinterpret_cast<To*>(to);
        for (int64_t k = 0; k < count; ++k) cells[k] = int32_t(std::rint(from[k]));
        return;
      }
    }
    for (int64_t k = 0; k < count; ++k) store(to + k * stride, ResizeCall::rounded<To>(from[k]));
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
