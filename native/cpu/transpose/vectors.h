#pragma once

// Registers as one or two lanes of 16 bytes, which every operation here treats separately.

#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "cpu/runtime/shuffle.h"

namespace pyops::cpu::PYOPS_ISA {

constexpr int kLanes = kVectorBytes / 16;
using Lanes = ByteVector;

#ifdef __AVX2__
PYOPS_INLINE Lanes load_lanes(const void* first, const void* last) {
  return Lanes(_mm256_set_m128i(load<__m128i>(last), load<__m128i>(first)));
}

PYOPS_INLINE void store_lane(char* to, Lanes lanes, int lane) {
  store(to, lane == 0 ? _mm256_castsi256_si128(__m256i(lanes))
                      : _mm256_extracti128_si256(__m256i(lanes), 1));
}
#else
PYOPS_INLINE Lanes load_lanes(const void* first, const void*) { return load<Lanes>(first); }
PYOPS_INLINE void store_lane(char* to, Lanes lanes, int) { store(to, lanes); }
#endif

PYOPS_INLINE Lanes repeated_lane(const void* bytes) { return load_lanes(bytes, bytes); }

PYOPS_INLINE void store_lanes(char* first, char* last, Lanes lanes) {
  store_lane(first, lanes, 0);
  if (kLanes > 1) store_lane(last, lanes, 1);
}

// Only for kHasShuffles.
PYOPS_INLINE Lanes shuffled(Lanes lanes, [[maybe_unused]] Lanes picks) {
#if defined(__AVX2__)
  return Lanes(_mm256_shuffle_epi8(__m256i(lanes), __m256i(picks)));
#elif defined(__SSSE3__)
  return Lanes(_mm_shuffle_epi8(__m128i(lanes), __m128i(picks)));
#elif defined(__aarch64__)
  return Lanes(vqtbl1q_u8(uint8x16_t(lanes), uint8x16_t(picks)));
#else
  return lanes;
#endif
}

// Where a byte comes from when the words of one half of two lanes are taken in turns.
constexpr int zipped_byte(int byte, int word, int half) {
  const int lane = byte / 16, index = byte % 16 / word;
  return index % 2 * kVectorBytes + 16 * lane + 8 * half + index / 2 * word + byte % word;
}

template <int kWord, int kHalf, int... kByte>
PYOPS_INLINE Lanes zipped(Lanes a, Lanes b, std::integer_sequence<int, kByte...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, zipped_byte(kByte, kWord, kHalf)...);
#else
  return __builtin_shuffle(a, b, Lanes{zipped_byte(kByte, kWord, kHalf)...});
#endif
}

// Transposes K vectors of K words. A round moves the top bit of a word's number into its vector's
// number, and the bit that this replaces to the bottom of the word's.
template <int K, int kGroup = K>
PYOPS_INLINE void transpose_words(Lanes (&vectors)[K]) {
  if constexpr (kGroup > 1) {
    constexpr auto kBytes = std::make_integer_sequence<int, kVectorBytes>();
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) {
      if (j & kGroup / 2) continue;
      const Lanes a = vectors[j], b = vectors[j + kGroup / 2];
      vectors[j] = zipped<16 / K, 0>(a, b, kBytes);
      vectors[j + kGroup / 2] = zipped<16 / K, 1>(a, b, kBytes);
    }
    transpose_words<K, kGroup / 2>(vectors);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
