#pragma once

// The element types that C++ lacks, for host and device.

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/portable.h"

namespace pyops {

template <class To, class From>
PYOPS_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Both half types round to nearest, ties to even.
struct Half {
  uint16_t bits;

  Half() = default;

  PYOPS_INLINE explicit Half(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const uint32_t all = bit_cast<uint32_t>(value);
    const uint32_t size = all & 0x7fffffff;
    // Floats beside 0.5 are 2^-24 apart, as subnormal halves are, so the sum does the rounding.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(size) + 0.5f) - 0x3f000000;
    const uint32_t normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    const uint32_t special = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    bits = (all >> 16 & 0x8000) | (size < 0x38800000   ? subnormal
                                   : size < 0x47800000 ? normal
                                                       : special);
#endif
  }

  PYOPS_INLINE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t size = bits & 0x7fff;
    const uint32_t subnormal = bit_cast<uint32_t>(static_cast<int32_t>(size) * 0x1p-24f);
    const uint32_t normal = (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
    return bit_cast<float>((bits & 0x8000u) << 16 | (size < 0x400 ? subnormal : normal));
#endif
  }
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;

  PYOPS_INLINE explicit BFloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const uint32_t all = bit_cast<uint32_t>(value);
    bits = value != value ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
#endif
  }

  PYOPS_INLINE explicit operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <class T>
struct Complex {
  T real;
  T imag;
};

// Sixteen bytes that are only moved.
struct Bytes16 {
  uint64_t low;
  uint64_t high;
};

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

// The type that arithmetic on T is done in.
template <class T>
using Computed = std::conditional_t<kIsHalf<T>, float, T>;

// static_cast, which for the half types goes by way of float.
template <class To, class From>
PYOPS_INLINE To number_cast(From from) {
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (kIsHalf<To> || kIsHalf<From>) {
    return static_cast<To>(static_cast<float>(from));
  } else {
    return static_cast<To>(from);
  }
}

template <class T>
struct Tag {
  using type = T;
};

}  // namespace pyops
