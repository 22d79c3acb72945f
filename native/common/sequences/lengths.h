#pragma once

// The integers that each sample brings: lengths, offsets and shifts. They may hold anything.

#include <cstdint>

#include "core/arithmetic.h"

namespace pyops {

// a - b, or 0 if that would be negative.
template <class T>
PYOPS_INLINE T excess(T a, T b) {
  return a - lesser(a, b);
}

// An aligned array of int32, int64 or uint64. Offsets count bytes.
struct SampleIntegers {
  const char* data = nullptr;
  int32_t size = 8;
  int32_t is_signed = true;

  PYOPS_INLINE int64_t bits_at(int64_t offset) const {
    return size == 8 ? *reinterpret_cast<const int64_t*>(data + offset)
                     : *reinterpret_cast<const int32_t*>(data + offset);
  }

  PYOPS_INLINE bool is_negative(int64_t bits) const { return is_signed && bits < 0; }

  // The nearest value from 0 to `limit`.
  template <class Index>
  PYOPS_INLINE Index clamped_at(int64_t offset, Index limit) const {
    const int64_t bits = bits_at(offset);
    return is_negative(bits) ? 0 : lesser<uint64_t>(bits, limit);
  }

  // The value modulo `period`, from 0 on.
  template <class Index>
  PYOPS_INLINE Index residue_at(int64_t offset, Index period) const {
    const int64_t bits = bits_at(offset);
    uint64_t rest = is_negative(bits) ? ~bits : bits;
    if (rest >= period) rest = remainder(rest, period);
    return is_negative(bits) ? period - 1 - rest : rest;
  }

 private:
  static PYOPS_OUTLINE uint64_t remainder(uint64_t a, uint64_t b) { return a % b; }
};

// The lengths of a batch, or its offsets.
//
// Sample b is the packed cells from start b to start b + 1. The starts are a running sum of the
// clamped lengths, or a running maximum of the clamped offsets: they never fall, nor pass `total`.
struct Lengths {
  // As `longest` or `total`. No array has as many cells, and the sum of two fits 63 bits.
  static constexpr int64_t kUnlimited = int64_t{1} << 61;

  SampleIntegers values;
  int64_t stride = 0;
  int64_t samples = 0;
  int64_t longest = kUnlimited;
  int64_t total = kUnlimited;
  int32_t are_offsets = false;

  template <class Index>
  PYOPS_INLINE Index first_start() const {
    return are_offsets ? values.clamped_at<Index>(0, total) : 0;
  }

  // What a sample contributes to the starts after it.
  template <class Index>
  PYOPS_INLINE Index term(int64_t sample) const {
    return values.clamped_at<Index>((sample + are_offsets) * stride,
                                    are_offsets ? total : lesser(longest, total));
  }

  // It is associative, and 0 changes nothing.
  template <class Index>
  PYOPS_INLINE Index combine(Index a, Index b) const {
    return are_offsets ? (a < b ? b : a) : lesser<Index>(a + b, total);
  }

  PYOPS_INLINE int64_t entries() const { return samples + are_offsets; }

  // Whether an entry is bad, whatever the lengths add up to.
  PYOPS_INLINE bool is_bad(int64_t entry) const {
    const int64_t bits = values.bits_at(entry * stride);
    if (!are_offsets) return values.is_negative(bits) || is_too_long(bits);
    if (bits < 0 || bits > total) return true;
    if (entry == 0) return false;
    const int64_t before = values.bits_at((entry - 1) * stride);
    return bits < before || is_too_long(static_cast<uint64_t>(bits) - before);
  }

  PYOPS_INLINE bool is_too_long(uint64_t length) const {
    return longest != kUnlimited && length > static_cast<uint64_t>(longest);
  }

  // What an entry adds to a sum that must not pass `total`.
  PYOPS_INLINE int64_t summand(int64_t entry) const {
    return are_offsets || total == kUnlimited ? 0 : values.clamped_at(entry * stride, total + 1);
  }
};

}  // namespace pyops
