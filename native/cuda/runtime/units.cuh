#pragma once

// The types that kernels move bytes in.

#include <cstdint>
#include <type_traits>

#include "core/numbers.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

constexpr unsigned kWholeWarp = 0xffffffff;

template <int kBytes>
using Word = std::conditional_t<
    kBytes <= 2, std::conditional_t<kBytes == 1, uint8_t, uint16_t>,
    std::conditional_t<kBytes == 4, uint32_t, std::conditional_t<kBytes == 8, uint2, uint4>>>;

// Calls visit(Tag<Unit>) with the unit type of `bytes`: 1, 2, 4, 8 or 16.
template <class Visit>
auto visit_unit(int64_t bytes, Visit&& visit) {
  switch (bytes) {
    case 1: return visit(Tag<uint8_t>{});
    case 2: return visit(Tag<uint16_t>{});
    case 4: return visit(Tag<uint32_t>{});
    case 8: return visit(Tag<uint2>{});
    default: return visit(Tag<uint4>{});
  }
}

template <class Unit>
constexpr int kUnitsPerVector = sizeof(uint4) / sizeof(Unit);

// The first unit of a vector.
template <class Unit>
__device__ __forceinline__ Unit first_unit(uint4 vector) {
  if constexpr (sizeof(Unit) == 16) {
    return vector;
  } else if constexpr (sizeof(Unit) == 8) {
    return make_uint2(vector.x, vector.y);
  } else {
    return static_cast<Unit>(vector.x);
  }
}

template <class Unit>
__device__ __forceinline__ uint4 repeat_unit(Unit unit) {
  if constexpr (sizeof(Unit) == 16) {
    return unit;
  } else if constexpr (sizeof(Unit) == 8) {
    return make_uint4(unit.x, unit.y, unit.x, unit.y);
  } else {
    const uint32_t word = unit * (UINT32_MAX / static_cast<Unit>(-1));
    return make_uint4(word, word, word, word);
  }
}

template <class Unit>
__device__ __forceinline__ uint4 reverse_units(uint4 v) {
  if constexpr (sizeof(Unit) == 16) {
    return v;
  } else if constexpr (sizeof(Unit) == 8) {
    return make_uint4(v.z, v.w, v.x, v.y);
  } else if constexpr (sizeof(Unit) == 4) {
    return make_uint4(v.w, v.z, v.y, v.x);
  } else {
    constexpr uint32_t kOrder = sizeof(Unit) == 2 ? 0x1032 : 0x0123;
    return make_uint4(__byte_perm(v.w, 0, kOrder), __byte_perm(v.z, 0, kOrder),
                      __byte_perm(v.y, 0, kOrder), __byte_perm(v.x, 0, kOrder));
  }
}

// The 16 bytes that begin `bits` % 32 bits into five words.
__device__ __forceinline__ uint4 shift_down(uint4 v, uint32_t fifth, uint32_t bits) {
  return make_uint4(__funnelshift_r(v.x, v.y, bits), __funnelshift_r(v.y, v.z, bits),
                    __funnelshift_r(v.z, v.w, bits), __funnelshift_r(v.w, fifth, bits));
}

// Bytes from the last multiple of `alignment` to a pointer.
__host__ __device__ __forceinline__ uint32_t misalignment(const void* pointer, uint32_t alignment) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer)) & (alignment - 1);
}

template <class T>
__device__ __forceinline__ const T* aligned_down(const void* pointer) {
  return reinterpret_cast<const T*>(reinterpret_cast<uintptr_t>(pointer) & ~(sizeof(T) - 1));
}

// The pointer so many steps on, in one instruction. Left to itself the compiler often takes five,
// and for mad.wide three.
template <class T>
__device__ __forceinline__ T* stepped(T* pointer, int32_t steps, int32_t bytes) {
  T* moved;
  asm("{.reg .b32 low, high; mov.b64 {low, high}, %3;"
      "mad.lo.cc.s32 low, %1, %2, low; madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high};}"
      : "=l"(moved)
      : "r"(steps), "r"(bytes), "l"(pointer));
  return moved;
}

// A predicated load from memory that no thread writes. Gives zeros if it is not wanted.
template <class T>
__device__ __forceinline__ T load_if(bool wanted, const T* pointer) {
  return wanted ? __ldg(pointer) : T{};
}

template <class T>
__device__ __forceinline__ T load_number_if(bool wanted, const void* pointer) {
  return bit_cast<T>(load_if(wanted, static_cast<const Word<sizeof(T)>*>(pointer)));
}

// The address need not be valid.
__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// N elements that move as one.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T cells[N];
};

template <int N, class T, class F>
__device__ __forceinline__ Pack<T, N> rounded_pack(const F (&values)[N]) {
  Pack<T, N> pack;
#pragma unroll
  for (int j = 0; j < N; ++j) pack.cells[j] = number_cast<T>(values[j]);
  return pack;
}

// The 16 bytes from any unit on. Units of less than a word are loaded as the aligned words around
// them, which may reach kMargin units further on either side, and shifted into place.
template <class Unit>
struct UnalignedVector {
  static constexpr uint32_t kMargin = sizeof(Unit) < 4 ? 4 / sizeof(Unit) - 1 : 0;

  uint4 words;
  uint32_t extra_word;

  // Starts the loads, and returns the shift in bits.
  __device__ __forceinline__ uint32_t load(bool wanted, const Unit* source) {
    if constexpr (sizeof(Unit) == 16) {
      words = load_if(wanted, source);
    } else if constexpr (sizeof(Unit) == 8) {
      const uint2 low = load_if(wanted, source);
      const uint2 high = load_if(wanted, source + 1);
      words = make_uint4(low.x, low.y, high.x, high.y);
    } else {
      const uint32_t* const first = aligned_down<uint32_t>(source);
      words = make_uint4(load_if(wanted, first), load_if(wanted, first + 1),
                         load_if(wanted, first + 2), load_if(wanted, first + 3));
    }
    const uint32_t skew = kMargin > 0 ? misalignment(source, 4) : 0;
    if constexpr (kMargin > 0) {
      extra_word = load_if(wanted & (skew != 0), aligned_down<uint32_t>(source) + 4);
    }
    return 8 * skew;
  }

  // Only the shift's low five bits count.
  __device__ __forceinline__ uint4 vector(uint32_t shift) const {
    if constexpr (kMargin > 0) {
      return shift_down(words, extra_word, shift);
    } else {
      return words;
    }
  }
};

// A predicated store. Given an `if`, the compiler moves the value's arithmetic into a branch.
template <class T>
__device__ __forceinline__ void store_if(bool wanted, T* pointer, T value) {
#define PYOPS_STORE_IF(type, constraint, Bits)                                         \
  asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p st.global." type " [%0], %1;}" \
               :                                                                       \
               : "l"(pointer), constraint(bit_cast<Bits>(value)), "r"(int{wanted}))
  if constexpr (sizeof(T) == 1) {
    if (wanted) *pointer = value;
  } else if constexpr (sizeof(T) == 2) {
    PYOPS_STORE_IF("b16", "h", uint16_t);
  } else if constexpr (sizeof(T) == 4) {
    PYOPS_STORE_IF("b32", "r", uint32_t);
  } else {
    PYOPS_STORE_IF("b64", "l", uint64_t);
  }
#undef PYOPS_STORE_IF
}

// Every lane gets the sum, with the same bits.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int half = kWarpThreads / 2; half > 0; half /= 2)
    value += __shfl_xor_sync(kWholeWarp, value, half);
  return value;
}

// A host value of 1, 2, 4, 8 or 16 bytes, repeated to fill a vector.
inline uint4 repeated_value(const char* value, int size) {
  char bytes[sizeof(uint4)];
  for (size_t k = 0; k < sizeof bytes; ++k) bytes[k] = value[k & (size - 1)];
  uint4 vector;
  memcpy(&vector, bytes, sizeof vector);
  return vector;
}

}  // namespace pyops::cuda
