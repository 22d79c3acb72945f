#pragma once

// The arithmetic of crop's strips: a few vectors of cells at a time, held in registers. Instances
// are keyed by the sizes of the cells, and branch on their kinds once for all the vectors.

#include <cmath>

#include "common/crop/call.h"

namespace pyops::cuda {

// Narrow cells make short vectors, or a warp's loads would reach over too many banks.
PYOPS_INLINE constexpr int strip_vector_cells(int cell_bytes) {
  return cell_bytes == 1 ? 8 : 16 / cell_bytes;
}

struct alignas(16) AlignedBytes16 {
  uint32_t words[4];
};

template <int kBytes>
using CellBits = std::conditional_t<
    kBytes <= 2, std::conditional_t<kBytes == 1, uint8_t, uint16_t>,
    std::conditional_t<kBytes == 4, uint32_t,
                       std::conditional_t<kBytes == 8, uint64_t, AlignedBytes16>>>;

// Reads global memory that no thread writes.
template <int kBytes>
PYOPS_INLINE CellBits<kBytes> load_cell(const char* cell) {
#ifdef __CUDA_ARCH__
  using Loaded = std::conditional_t<kBytes == 16, uint4, CellBits<kBytes>>;
  return bit_cast<CellBits<kBytes>>(__ldg(reinterpret_cast<const Loaded*>(cell)));
#else
  return *reinterpret_cast<const CellBits<kBytes>*>(cell);
#endif
}

// V cells of the result.
template <int kBytes, int V>
struct alignas(kBytes* V < 16 ? kBytes * V : 16) CellVector {
  static constexpr int kWords = kBytes * V / 4;
  static constexpr uint32_t kMask = kBytes == 1 ? 0xff : kBytes == 2 ? 0xffff : 0xffffffff;

  uint32_t words[kWords];

  // Cells are set in rising order.
  PYOPS_INLINE void set(int j, CellBits<kBytes> cell) {
    if constexpr (kBytes < 4) {
      const int shift = j * kBytes % 4 * 8;
      words[j * kBytes / 4] = (shift == 0 ? 0 : words[j * kBytes / 4]) + (uint32_t{cell} << shift);
    } else {
      memcpy(words + j * kBytes / 4, &cell, kBytes);
    }
  }

  template <class Float, class Real>
  PYOPS_INLINE void round_from(const Real (&values)[V]) {
    if constexpr (kBytes == 2) {
      PYOPS_UNROLL
      for (int j = 0; j < V; j += 2) words[j / 2] = pair<Float>(values[j], values[j + 1]);
    } else {
      PYOPS_UNROLL
      for (int j = 0; j < V; ++j) set(j, bit_cast<CellBits<kBytes>>(static_cast<Float>(values[j])));
    }
  }

  // Takes the cells of `other` whose bits are set.
  PYOPS_INLINE void blend(const CellVector& other, uint32_t cells) {
    PYOPS_UNROLL
    for (int w = 0; w < kWords; ++w) {
      uint32_t mask = 0;
      PYOPS_UNROLL
      for (int j = 4 * w / kBytes; j * kBytes < 4 * w + 4; ++j) {
        mask |= -(cells >> j & 1) & kMask << j * kBytes % 4 * 8;
      }
      words[w] = (words[w] & ~mask) | (other.words[w] & mask);
    }
  }

  PYOPS_INLINE void store(char* to) const { *reinterpret_cast<CellVector*>(to) = *this; }

  // The vector holds cells `first` on of a run. Those outside the run are not written.
  PYOPS_INLINE void store(char* to, int32_t first, int32_t run_cells) const {
    if (first >= 0 && first + V <= run_cells) return store(to);
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) {
      CellBits<kBytes> cell;
      if constexpr (kBytes < 4) {
        cell = words[j * kBytes / 4] >> j * kBytes % 4 * 8;
      } else {
        memcpy(&cell, words + j * kBytes / 4, kBytes);
      }
      if (uint32_t(first + j) < uint32_t(run_cells))
        reinterpret_cast<decltype(cell)*>(to)[j] = cell;
    }
  }

 private:
  template <class T>
  static PYOPS_INLINE uint32_t pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint32_t word;
    if constexpr (std::is_same_v<T, Half>) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    }
    return word;
#else
    return T(low).bits | uint32_t{T(high).bits} << 16;
#endif
  }
};

// Reads the number at cell(j) for each j. The usual dtypes take no branch between their loads.
template <class Real, int V, class Cell>
PYOPS_INLINE void read_values(const SampleArgument& argument, Real (&values)[V], Cell cell) {
  if (argument.is(Kind::real, 4)) {
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) values[j] = *reinterpret_cast<const float*>(cell(j));
  } else if (argument.is(Kind::real, 8)) {
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) values[j] = *reinterpret_cast<const double*>(cell(j));
  } else {
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) values[j] = read_real(cell(j), argument.dtype);
  }
}

// The compiler would convert a narrow integer from its own width, at a quarter of the rate.
template <class Number, class Integer>
PYOPS_INLINE Number from_integer(Integer integer) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Number, float> && sizeof(Integer) < 4) {
    float number;
    asm("cvt.rn.f32.s32 %0, %1;" : "=f"(number) : "r"(int32_t{integer}));
    return number;
  }
#endif
  return Number(integer);
}

// Calls convert(a function from a cell's bits to its value as a Number).
template <int kBytes, class Number, class Convert>
PYOPS_INLINE void with_reader(Kind kind, Convert convert) {
  using Bits = CellBits<kBytes>;
  if (kind == Kind::unsigned_integer) {
    return convert([](Bits bits) { return from_integer<Number>(bits); });
  }
  if constexpr (kBytes == 1) {
    if (kind == Kind::boolean) return convert([](Bits bits) { return Number(bits != 0); });
  } else if constexpr (kBytes == 2 && std::is_floating_point_v<Number>) {
    if (kind == Kind::real) return convert([](Bits bits) { return float(bit_cast<Half>(bits)); });
    if (kind == Kind::bfloat) {
      return convert([](Bits bits) { return float(bit_cast<BFloat16>(bits)); });
    }
  } else if constexpr (std::is_floating_point_v<Number>) {
    using Float = std::conditional_t<kBytes == 4, float, double>;
    if (kind == Kind::real) return convert([](Bits bits) { return bit_cast<Float>(bits); });
  }
  convert([](Bits bits) { return from_integer<Number>(std::make_signed_t<Bits>(bits)); });
}

// Subtracts N means and divides by N values, each for every Nth cell, with a division's own bits.
//
// With r the rounded reciprocal of d, q = a * r is near a / d, a fused multiply-add gives its
// remainder exactly, and adding the remainder times r rounds as a / d does. That needs every
// step to stay in range, so any other values are divided in the usual way.
template <class Real, int N>
struct Normalisation {
  static constexpr float kLargest = 0x1p60f;

  Real mean[N];
  Real std[N];
  Real reciprocal[N];
  bool moderate = std::is_same_v<Real, float>;

  template <class MeanCell, class StdCell>
  PYOPS_INLINE void read(const CropCall& call, MeanCell mean_cell, StdCell std_cell) {
    read_values(call.mean, mean, mean_cell);
    read_values(call.std, std, std_cell);
    PYOPS_UNROLL
    for (int j = 0; j < N; ++j) {
      reciprocal[j] = quotient(1, std[j]);
      moderate &= (std[j] < kLargest) & (std[j] > 1 / kLargest) & (fabs(mean[j]) < kLargest);
    }
  }

  // With kAreSmall the cells are known to be in range.
  template <bool kAreSmall, int U, int V>
  PYOPS_INLINE void apply(Real (&cells)[U][V]) const {
    bool quick = moderate;
    PYOPS_UNROLL
    for (int k = 0; k < U * V; ++k) {
      cells[k / V][k % V] -= mean[k % N];
      if (!kAreSmall) quick &= fabs(cells[k / V][k % V]) < kLargest;
    }
    if (quick) {
      PYOPS_UNROLL
      for (int k = 0; k < U * V; ++k) {
        Real& cell = cells[k / V][k % V];
        const Real near = cell * reciprocal[k % N];
        cell = fma(-fma(near, std[k % N], -cell), reciprocal[k % N], near);
      }
    } else {
      PYOPS_UNROLL
      for (int k = 0; k < U * V; ++k)
        cells[k / V][k % V] = quotient(cells[k / V][k % V], std[k % N]);
    }
  }

 private:
  static PYOPS_OUTLINE Real quotient(Real a, Real b) { return a / b; }
  static PYOPS_INLINE float fma(float a, float b, float c) { return fmaf(a, b, c); }
  static PYOPS_INLINE double fma(double a, double b, double c) { return ::fma(a, b, c); }
  static PYOPS_INLINE float fabs(float a) { return fabsf(a); }
  static PYOPS_INLINE double fabs(double a) { return ::fabs(a); }
};

template <int kIn, int kOut>
using CastReal = std::conditional_t<kIn == 8 || kOut == 8, double, float>;

// Normalises and casts vectors of cells of kIn bytes into cells of kOut. With kOneValue all cells
// share a mean and a std.
template <int kIn, int kOut, bool kOneValue>
struct VectorCast : Normalisation<CastReal<kIn, kOut>, kOneValue ? 1 : strip_vector_cells(kOut)> {
  static constexpr int V = strip_vector_cells(kOut);
  static constexpr bool kMayCompute = kOut > 1 && kOut < 16;
  using Real = CastReal<kIn, kOut>;
  using Vector = CellVector<kOut, V>;
  using Float = std::conditional_t<kOut == 2, Half, std::conditional_t<kOut == 4, float, double>>;

  template <int U>
  PYOPS_INLINE void operator()(const CropCall& call, bool computes, Vector (&out)[U],
                               const CellBits<kIn> (&in)[U][V]) const {
    if constexpr (kMayCompute) {
      if (computes) {
        Real values[U][V];
        with_reader<kIn, Real>(call.source_dtype.kind, [&](auto read) {
          PYOPS_UNROLL
          for (int k = 0; k < U * V; ++k) values[k / V][k % V] = read(in[k / V][k % V]);
        });
        return finish<kIn == 1>(call, out, values);
      }
    }
    const auto convert = [&](auto read) {
      PYOPS_UNROLL
      for (int k = 0; k < U * V; ++k) out[k / V].set(k % V, read(in[k / V][k % V]));
    };
    if constexpr (kIn == kOut) {
      convert([](CellBits<kIn> bits) { return bits; });
    } else if constexpr (kIn < kOut) {
      with_reader<kIn, CellBits<kOut>>(call.source_dtype.kind, convert);
    }
  }

  // The same for the constant, whose cell j is at cell(j).
  template <class Cell>
  PYOPS_INLINE void constant(const CropCall& call, bool computes, Vector (&out)[1],
                             Cell cell) const {
    if (!call.constant_is_cast) {
      CellBits<kIn> in[1][V];
      PYOPS_UNROLL
      for (int j = 0; j < V; ++j) in[0][j] = *reinterpret_cast<const CellBits<kIn>*>(cell(j));
      (*this)(call, computes, out, in);
    } else if (!call.normalises) {
      PYOPS_UNROLL
      for (int j = 0; j < V; ++j) out[0].set(j, *reinterpret_cast<const CellBits<kOut>*>(cell(j)));
    } else if constexpr (kMayCompute) {
      Real values[1][V];
      PYOPS_UNROLL
      for (int j = 0; j < V; ++j) values[0][j] = *reinterpret_cast<const Real*>(cell(j));
      finish<false>(call, out, values);
    }
  }

 private:
  // Normalises and rounds.
  template <bool kAreSmall, int U>
  PYOPS_INLINE void finish(const CropCall& call, Vector (&out)[U], Real (&values)[U][V]) const {
    if (call.normalises) this->template apply<kAreSmall>(values);
    if constexpr (kOut == 2) {
      if (call.window_dtype.kind == Kind::bfloat) {
        PYOPS_UNROLL
        for (int u = 0; u < U; ++u) out[u].template round_from<BFloat16>(values[u]);
        return;
      }
    }
    PYOPS_UNROLL
    for (int u = 0; u < U; ++u) out[u].template round_from<Float>(values[u]);
  }
};

}  // namespace pyops::cuda
