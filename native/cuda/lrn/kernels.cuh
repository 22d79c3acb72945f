#pragma once

// What the kernels of lrn and its gradient have in common.

#include "cuda/lrn/plan.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// The tuned kernels keep windows in registers, and take this many channels on either side at most.
constexpr int kMaxReach = 5;

// These give no launcher for a layout that they cannot do.
KernelPointer plan_lrn_rows(const LrnLayout& layout);
KernelPointer plan_lrn_strips(const LrnLayout& layout);

template <class F>
struct LrnMath {
  F alpha;
  F k;
  F exponent;
  F slope;

  LrnMath() = default;

  explicit LrnMath(const LrnLayout& layout)
      : alpha(layout.alpha),
        k(layout.k),
        exponent(-layout.beta),
        slope(-2 * layout.alpha * layout.beta) {}

  __device__ __forceinline__ F scale(F squares) const { return fma(alpha, squares, k); }

  // The cell's gradient, from its own weighed one and the sum of the terms of its windows.
  __device__ __forceinline__ F gradient(F x, F weighed, F terms) const {
    return fma(slope * x, terms, weighed);
  }
};

// For a base that is not negative and an exponent that is not 0. The squares of float16 are far
// from subnormal, so here and below it is spared the instructions for those.
template <class T>
__device__ __forceinline__ float quick_power(float base, float exponent) {
  float log, power;
  if constexpr (std::is_same_v<T, Half>) {
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(log) : "f"(base));
  } else {
    log = __log2f(base);
  }
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent * log));
  return power;
}

template <class T>
__device__ __noinline__ double quick_power(double base, double exponent) {
  if (exponent != -0.75 && exponent != -0.5) return exp2(exponent * log2(base));
  const double half = rsqrt(base);
  return exponent == -0.5 ? half : half * sqrt(half);
}

template <class T, class F>
__device__ __forceinline__ F quick_quotient(F a, F b) {
  if constexpr (std::is_same_v<T, Half>) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    return a * inverse;
  } else if constexpr (sizeof(F) == 4) {
    return __fdividef(a, b);
  } else {
    return a / b;
  }
}

}  // namespace pyops::cuda
