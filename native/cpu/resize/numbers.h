#pragma once

// How resize reads and writes numbers whose dtype is known only at run time.

#include "common/resize/call.h"
#include "cpu/runtime/casts.h"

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

// Some cells of the result, `stride` bytes apart.
struct Step {
  int64_t count, stride;
};

// Rounds once. Values for an integer dtype are within its range. The rows of `from` are `pitch`
// cells apart.
template <class Real>
void write_runs(char* to, Step rows, Step run, const Real* from, int64_t pitch, DType dtype) {
  const bool is_dense = run.stride == dtype.size && !dtype.swapped &&
                        (reinterpret_cast<uintptr_t>(to) | rows.stride) % dtype.size == 0;
  visit_real(dtype, [&](auto tag) {
    using To = typename decltype(tag)::type;
    constexpr bool kIsShort = std::is_integral_v<To> && sizeof(To) <= 2;
    constexpr bool kIsCast = std::is_floating_point_v<To> || (kIsHalf<To> && sizeof(Real) == 4);
    const int64_t count = run.count;
    for (int64_t row = 0; row < rows.count; ++row, to += rows.stride, from += pitch) {
      if (is_dense && (kIsShort || kIsCast)) {
        To* const __restrict cells = reinterpret_cast<To*>(to);
        if constexpr (kIsCast) move_cells(cells, from, count);
        if constexpr (kIsShort) {
          for (int64_t k = 0; k < count; ++k) cells[k] = int32_t(std::rint(from[k]));
        }
        continue;
      }
      for (int64_t k = 0; k < count; ++k) {
        char* const cell = to + k * run.stride;
        dtype.swapped ? ResizeCall::write_rounded(cell, from[k], dtype)
                      : store(cell, ResizeCall::rounded<To>(from[k]));
      }
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
