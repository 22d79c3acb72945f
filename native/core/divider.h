#pragma once

#include <cstdint>

#include "core/portable.h"

namespace pyops {

PYOPS_INLINE uint32_t multiply_high(uint32_t a, uint32_t b) {
#ifdef __CUDA_ARCH__
  return __umulhi(a, b);
#else
  return static_cast<uint32_t>(static_cast<uint64_t>(a) * b >> 32);
#endif
}

PYOPS_INLINE uint64_t multiply_high(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<uint64_t>(static_cast<unsigned __int128>(a) * b >> 64);
#endif
}

// Division by a value fixed in advance, as a multiplication and a shift.
//
// With N-bit words, s = ceil(log2 d) and M = floor(2^(N+s) / d) + 1, the product n * M / 2^(N+s)
// exceeds n / d by less than 1 / d, so both have the same floor. M has N + 1 bits; its top bit is
// applied as "+ n". That sum fits a word, and the result is exact, for n and d below 2^(N-1).
template <class Word>
struct Divider {
  Word divisor = 1;
  Word minus_divisor = -Word{1};  // saves a GPU the negation
  Word multiplier = 1;
  uint32_t shift = 0;

  Divider() = default;

  explicit Divider(int64_t value) : divisor(static_cast<Word>(value)), minus_divisor(-divisor) {
    while ((Word{1} << shift) < divisor) ++shift;
    const unsigned __int128 excess = (Word{1} << shift) - divisor;
    multiplier = static_cast<Word>((excess << (8 * sizeof(Word))) / divisor + 1);
  }

  static PYOPS_INLINE Word quotient(Word n, Word multiplier, uint32_t shift) {
    return (multiply_high(n, multiplier) + n) >> shift;
  }

  PYOPS_INLINE Word quotient(Word n) const { return quotient(n, multiplier, shift); }

  PYOPS_INLINE Word remainder(Word n) const { return n + quotient(n) * minus_divisor; }

  // Replaces n by its quotient, and returns the remainder.
  PYOPS_INLINE Word split(Word& n) const {
    const Word whole = n;
    n = quotient(whole);
    return whole + n * minus_divisor;
  }
};

// Division in one instruction, where the product of both numbers is below 2^31.
struct SmallDivider {
  uint32_t divisor, multiplier;

  SmallDivider() = default;
  PYOPS_INLINE explicit SmallDivider(uint32_t value)
      : divisor(value), multiplier(0x80000000u / value + 1) {}

  PYOPS_INLINE uint32_t split(uint32_t& n) const {
    const uint32_t whole = n;
    n = multiply_high(2 * whole, multiplier);
    return whole - n * divisor;
  }
};

}  // namespace pyops
