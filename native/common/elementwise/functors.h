#pragma once

// The elementwise operators, each written once for host and device.
//
// `Stored` gives the types in memory. The launchers convert between those and the types of
// operator(), so a functor that takes Computed<T> gets floats from a half type. Write selections,
// not branches, and the CPU's loop vectorises.

#include <cmath>
#include <type_traits>

#include "core/numbers.h"
#include "core/type_list.h"

namespace pyops {

template <class T>
struct Where {
  static constexpr const char* kName = "where";
  using Stored = T(uint8_t, T, T);

  PYOPS_INLINE T operator()(uint8_t condition, T x, T y) const {
#ifndef __CUDA_ARCH__
    // gcc would choose between two structs by a branch.
    if constexpr (std::is_same_v<T, Bytes16>) {
      const uint64_t of_x = -uint64_t{condition != 0};
      return {(x.low & of_x) | (y.low & ~of_x), (x.high & of_x) | (y.high & ~of_x)};
    }
#endif
    return condition != 0 ? x : y;
  }
};

template <class T>
struct Abs {
  static constexpr const char* kName = "abs";
  using Stored = T(T);

  PYOPS_INLINE T operator()(T x) const {
    if constexpr (kIsHalf<T>) {
      x.bits &= 0x7fff;
      return x;
    } else if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else if constexpr (std::is_signed_v<T>) {
      return x < 0 ? 0 - static_cast<std::make_unsigned_t<T>>(x) : x;
    } else {
      return x;
    }
  }
};

template <class T>
struct AbsGrad {
  static constexpr const char* kName = "abs_grad";
  using Stored = T(T, T);

  PYOPS_INLINE Computed<T> operator()(Computed<T> grad, Computed<T> x) const {
    const Computed<T> sign = x != x ? x : std::copysign(Computed<T>{1}, x);
    return x == 0 ? 0 : grad * sign;
  }
};

// The result is grad with or without its sign changed, so the half types need not be converted.
// That doubles a CPU's speed.
template <class T>
struct HalfAbsGrad {
  static constexpr const char* kName = "abs_grad";
  using Stored = T(T, T);

  PYOPS_INLINE T operator()(T grad, T x) const {
    constexpr int16_t kInfinity = std::is_same_v<T, Half> ? 0x7c00 : 0x7f80;
    const int16_t size = x.bits & 0x7fff;
    const uint16_t is_nan = size > kInfinity ? 0x7fff : 0;
    const uint16_t is_kept = size != 0 ? 0xffff : 0;
    grad.bits = ((grad.bits ^ (x.bits & 0x8000)) | is_nan) & is_kept;
    return grad;
  }
};

// A complex number divided, exactly, by the power of two that brings its larger part near 1. Its
// squares then neither overflow nor lose digits. An infinite part becomes one that dwarfs any
// other.
template <class T>
struct Scaled {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  static constexpr Bits kStep = Bits{1} << (sizeof(T) == 4 ? 23 : 52);
  static constexpr Bits kTop = sizeof(T) == 4 ? 0xff : 0x7ff;  // the exponent of infinity

  T real;
  T imag;
  T divisor;

  PYOPS_INLINE explicit Scaled(Complex<T> z) {
    const auto larger = [](Bits a, Bits b) { return a > b ? a : b; };
    Bits exponent =
        larger(bit_cast<Bits>(z.real) & kTop * kStep, bit_cast<Bits>(z.imag) & kTop * kStep);
    // Both the divisor and its inverse have to be normal numbers.
    exponent = larger(exponent, kStep);
    exponent = exponent < (kTop - 2) * kStep ? exponent : (kTop - 2) * kStep;
    const T inverse = bit_cast<T>((kTop - 1) * kStep - exponent);
    real = finite(z.real * inverse);
    imag = finite(z.imag * inverse);
    divisor = bit_cast<T>(exponent);
  }

  static PYOPS_INLINE T finite(T part) {
    const Bits is_infinite = -Bits{std::fabs(part) == static_cast<T>(INFINITY)};
    return bit_cast<T>(bit_cast<Bits>(part) - (is_infinite & (kTop / 4 + 3) * kStep));
  }

  PYOPS_INLINE T length() const { return std::sqrt(real * real + imag * imag); }
};

template <class T>
struct Abs<Complex<T>> {
  static constexpr const char* kName = "abs";
  using Stored = T(Complex<T>);

  PYOPS_INLINE T operator()(Complex<T> x) const {
    const Scaled<T> z(x);
    const T infinity = INFINITY;
    const bool infinite = (std::fabs(x.real) == infinity) | (std::fabs(x.imag) == infinity);
    return infinite ? infinity : z.length() * z.divisor;
  }
};

template <class T>
struct AbsGrad<Complex<T>> {
  static constexpr const char* kName = "abs_grad";
  using Stored = Complex<T>(T, Complex<T>);

  PYOPS_INLINE Complex<T> operator()(T grad, Complex<T> x) const {
    const Scaled<T> z(x);
    const T length = z.length();
    const T inverse = 1 / length;
    const T real = z.real * inverse * grad;
    const T imag = z.imag * inverse * grad;
    return {length == 0 ? 0 : real, length == 0 ? 0 : imag};
  }
};

// Every functor that the library holds. Among those of one name, real types come first.
constexpr auto kFunctors =
    kInstances<Where, uint8_t, uint16_t, uint32_t, uint64_t, Bytes16> +
    kInstances<Abs, uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t, int64_t> +
    kInstances<Abs, Half, BFloat16, float, double, Complex<float>, Complex<double>> +
    kInstances<HalfAbsGrad, Half, BFloat16> +
    kInstances<AbsGrad, float, double, Complex<float>, Complex<double>>;

}  // namespace pyops
