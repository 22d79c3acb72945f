#pragma once

// A power of whole vectors. Every lane gets the same bits wherever it stands.

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cmath>
#include <limits>

#include "core/numbers.h"
#include "cpu/runtime/bytes.h"

namespace pyops::cpu::PYOPS_ISA {

#ifdef __AVX512F__
constexpr int kMathVectorBytes = 64;
#else
constexpr int kMathVectorBytes = kVectorBytes;
#endif

template <class F>
class Power {
 public:
  typedef F Vector __attribute__((vector_size(kMathVectorBytes)));
  static constexpr int kLanes = sizeof(Vector) / sizeof(F);

  explicit Power(double exponent)
      : exponent_(exponent),
        method_(exponent == -0.75  ? kThreeQuarters
                : exponent == -0.5 ? kHalf
                                   : kAny) {}

  // `usual` promises that every base is a positive normal number.
  template <int N>
  PYOPS_INLINE void operator()(const Vector (&base)[N], Vector (&power)[N], bool usual) const {
    if (method_ == kThreeQuarters) {
      for (int j = 0; j < N; ++j) power[j] = minus_three_quarters(base[j]);
    } else if (method_ == kHalf) {
      for (int j = 0; j < N; ++j) power[j] = 1 / root(base[j]);
    } else {
      for (int j = 0; j < N; ++j) power[j] = exp2(exponent_ * log2(base[j]));
    }
    if (__builtin_expect(usual, 1)) return;
    Bits odd{};  // has a sign bit set unless every base is
    for (int j = 0; j < N; ++j) {
      const Bits bits = reinterpret_cast<Bits>(base[j]);
      odd |= (bits - kExponentOne) | (bits + kExponentOne);
    }
    if (!any_sign(odd)) return;
    for (int j = 0; j < N; ++j) power[j] = mended(base[j], power[j], exponent_);
  }

 private:
  using Limits = std::numeric_limits<F>;
  using Word = std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>;
  typedef Word Bits __attribute__((vector_size(kMathVectorBytes)));

  static constexpr int kMantissaBits = Limits::digits - 1;
  static constexpr Word kExponentOne = Word{1} << kMantissaBits;
  static constexpr Word kBias = Limits::max_exponent - 1;
  // A sum with this is rounded to an integer, which then stands in the low bits.
  static constexpr F kRounder = F{1.5} * kExponentOne;
  static constexpr double kLn2 = 0.6931471805599453;

  static PYOPS_INLINE bool any_sign(Bits bits) {
#if defined(__AVX512F__)
    return sizeof(F) == 4 ? _mm512_movepi32_mask(__m512i(bits))
                          : _mm512_movepi64_mask(__m512i(bits));
#elif defined(__AVX2__)
    return sizeof(F) == 4 ? _mm256_movemask_ps(__m256(bits)) : _mm256_movemask_pd(__m256d(bits));
#else
    Word all = 0;
    for (int k = 0; k < kLanes; ++k) all |= bits[k];
    return all >> (8 * sizeof(F) - 1);
#endif
  }

  __attribute__((noinline)) static Vector mended(Vector base, Vector power, F exponent) {
    for (int k = 0; k < kLanes; ++k) {
      const bool normal = base[k] >= Limits::min() && base[k] <= Limits::max();
      if (!normal) power[k] = std::pow(base[k], exponent);
    }
    return power;
  }

  static PYOPS_INLINE Vector root(Vector v) {
    for (int k = 0; k < kLanes; ++k) v[k] = std::sqrt(v[k]);
    return v;
  }

  static PYOPS_INLINE Vector minus_three_quarters(Vector base) {
#ifdef __AVX2__
    if constexpr (sizeof(F) == 4) {
      // u is the power -1/4 to 10 bits, and the result is its cube times (1 - e)^(-3/4). The series
      // is cut where the rest is under 1e-7.
#ifdef __AVX512F__
      const Vector u = _mm512_maskz_rsqrt14_ps(-1, base * _mm512_maskz_rsqrt14_ps(-1, base));
#else
      const Vector u = _mm256_rsqrt_ps(base * _mm256_rsqrt_ps(base));
#endif
      const Vector square = u * u;
      const Vector e = 1 - base * square * square;
      const Vector cube = square * u;
      return cube + cube * e * (kLanes == 16 ? Vector{} + 0.75f : 0.75f + 21 / 32.f * e);
    }
#endif
    const Vector half = root(base);
    return 1 / (half * root(half));
  }

  // With the mantissa m between 0.707 and 1.414 and z = (m - 1) / (m + 1), ln m is twice the sum of
  // z^n / n over odd n.
  static PYOPS_INLINE Vector log2(Vector v) {
    const Word least = bit_cast<Word>(F(0.7071067811865476));
    const Bits moved = reinterpret_cast<Bits>(v) + (bit_cast<Word>(F{1}) - least);
    const Vector m = reinterpret_cast<Vector>((moved & (kExponentOne - 1)) + least);
    const Vector whole =
        reinterpret_cast<Vector>((moved >> kMantissaBits) + bit_cast<Word>(kRounder)) -
        (kRounder + kBias);
    const Vector z = (m - 1) / (m + 1);
    Vector series{};
#pragma GCC unroll 16
    for (int n = sizeof(F) == 4 ? 7 : 19; n > 0; n -= 2)
      series = series * (z * z) + F(2 / kLn2 / n);
    return whole + z * series;
  }

  // 2^n is applied as two factors, so that the result overflows and underflows when it should.
  static PYOPS_INLINE Vector exp2(Vector v) {
    constexpr F kLimit = 2 * kBias - 4;
    v = v < -kLimit ? -kLimit : v;
    v = v > kLimit ? kLimit : v;
    const Vector rounded = v + kRounder;
    const Vector rest = v - (rounded - kRounder);
    constexpr int kDegree = sizeof(F) == 4 ? 6 : 12;
    double term = 1;
    for (int n = 1; n <= kDegree; ++n) term *= kLn2 / n;
    Vector series{};
#pragma GCC unroll 16
    for (int n = kDegree; n >= 0; term *= n-- / kLn2) series = series * rest + F(term);
    const Bits both = reinterpret_cast<Bits>(rounded) - (bit_cast<Word>(kRounder) - 2 * kBias);
    const Bits first = both >> 1;
    return series * reinterpret_cast<Vector>(first << kMantissaBits) *
           reinterpret_cast<Vector>((both - first) << kMantissaBits);
  }

  F exponent_;
  enum { kThreeQuarters, kHalf, kAny } method_;
};

}  // namespace pyops::cpu::PYOPS_ISA
