#pragma once

// Runs shuffle programs.

#if defined(__SSSE3__)
#include <tmmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cpu/runtime/bytes.h"
#include "cpu/runtime/shuffle_program.h"

namespace pyops::cpu::PYOPS_ISA {

#if defined(__SSSE3__) || defined(__aarch64__)
constexpr bool kHasShuffles = true;
#else
constexpr bool kHasShuffles = false;
#endif

// Writes only the step's own bytes, and reads only their sources.
PYOPS_INLINE void run_step_exactly(const ShuffleStep& step, char* to, const char* from,
                                   const char* fill) {
  for (int k = 0; k < step.count; ++k) {
    const int index = step.control[k];
    to[step.target + k] =
        index < ShuffleStep::kFill ? from[step.source + index] : fill[index - ShuffleStep::kFill];
  }
}

// Both instructions give 0 for an index with its top bit set, so one control vector picks from the
// source, and with that bit flipped, from the fill value.
template <bool kZeroFill>
PYOPS_INLINE void run_step(const ShuffleStep& step, char* to, const char* from, const char* fill) {
#if defined(__SSSE3__)
  const auto control = load<__m128i>(step.control);
  __m128i bytes = _mm_shuffle_epi8(load<__m128i>(from + step.source), control);
  if (!kZeroFill) bytes |= _mm_shuffle_epi8(load<__m128i>(fill), control ^ _mm_set1_epi8(-128));
  store(to + step.target, bytes);
#elif defined(__aarch64__)
  const auto control = load<uint8x16_t>(step.control);
  uint8x16_t bytes = vqtbl1q_u8(load<uint8x16_t>(from + step.source), control);
  if (!kZeroFill) bytes |= vqtbl1q_u8(load<uint8x16_t>(fill), control ^ vdupq_n_u8(0x80));
  store(to + step.target, bytes);
#else
  run_step_exactly(step, to, from, fill);
#endif
}

// Runs a program `times` times. It may spoil bytes after those it writes, but none from `limit` on.
// Sources too short for a load are loaded along with what follows them before `reach`.
template <bool kZeroFill>
void run_program(const ShuffleProgram& program, char* to, int64_t to_step, const char* from,
                 int64_t from_step, int64_t times, const char* fill, const char* limit,
                 const char* reach, int64_t ahead) {
  const ShuffleStep* const first = program.steps.data();
  const ShuffleStep* const last = first + program.steps.size();
  const int64_t load_end = first->source + ShuffleStep::kBytes;
  const bool always_loads = program.can_load;
  for (int64_t k = 0; k < times; ++k) {
    char* const target = to + k * to_step;
    const char* const source = from + k * from_step;
    const bool can_load = always_loads || reach - source >= load_end;
    if (ahead != 0) prefetch(source, ahead, to_step);
    if (can_load && limit - target >= to_step + ShuffleStep::kBytes) {
#pragma GCC unroll 4
      for (const ShuffleStep* step = first; step != last; ++step) {
        run_step<kZeroFill>(*step, target, source, fill);
      }
      continue;
    }
    for (const ShuffleStep* step = first; step != last; ++step) {
      if (can_load && limit - target >= step->target + ShuffleStep::kBytes) {
        run_step<kZeroFill>(*step, target, source, fill);
      } else {
        run_step_exactly(*step, target, source, fill);
      }
    }
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
