#pragma once

// Presents any array as dense chunks of the type that a kernel computes in, so that the kernel is
// one plain loop. Cells that already lie that way are used in place.

#ifdef __F16C__
#include <immintrin.h>
#endif

#include <algorithm>

#include "core/numbers.h"
#include "cpu/cursor.h"
#include "cpu/kernels/streamer.h"
#include "cpu/streaming.h"

namespace pyops::cpu::PYOPS_ISA {

// number_cast, with the processor's own instructions for float16.
template <class To, class From>
PYOPS_INLINE To cast_cell(From from) {
#ifdef __F16C__
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>)
    return _cvtsh_ss(from.bits);
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
    return bit_cast<Half>(_cvtss_sh(from, _MM_FROUND_TO_NEAREST_INT));
  }
#endif
  return number_cast<To>(from);
}

template <class To, class From>
PYOPS_INLINE void cast_cells(To* __restrict to, const From* __restrict from, int64_t count) {
  int64_t k = 0;
#ifdef __AVX512F__
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>) {
    for (; k + 16 <= count; k += 16)
      store(to + k, _mm512_maskz_cvtph_ps(-1, load<__m256i>(from + k)));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
    for (; k + 16 <= count; k += 16) {
      store(to + k, _mm512_maskz_cvtps_ph(-1, load<__m512>(from + k), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
#ifdef __F16C__
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>) {
#pragma GCC unroll 4
    for (; k + 8 <= count; k += 8) store(to + k, _mm256_cvtph_ps(load<__m128i>(from + k)));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
#pragma GCC unroll 4
    for (; k + 8 <= count; k += 8) {
      store(to + k, _mm256_cvtps_ph(load<__m256>(from + k), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
  for (; k < count; ++k) to[k] = cast_cell<To>(from[k]);
}

// Copies runs of at most a cache line. It may spoil that much after the last.
template <class Cell>
__attribute__((noinline)) void copy_short_runs(Lines runs, int64_t stride, int64_t length) {
  prefetch(runs.from, kPrefetchBytes, std::min(runs.count * runs.in_step, kPrefetchBytes));
  if (stride == sizeof(Cell)) {
    for_each_line(runs,
                  [=](char* to, const char* from) { copy_few_bytes(to, from, runs.out_step); });
  } else if (stride == 0) {
    for_each_line(runs, [=](char* to, const char* from) {
      Cell repeated[16 / sizeof(Cell)];
      std::fill_n(repeated, 16 / sizeof(Cell), load<Cell>(from));
      std::memcpy(to, repeated, 16);
      if (runs.out_step <= 16) return;
      for (int k = 16; k < kCacheLineBytes; k += 16) std::memcpy(to + k, repeated, 16);
    });
  } else {
    for_each_line(runs, [=](char* to, const char* from) {
      for (int64_t k = 0; k < length; ++k)
        store(to + k * sizeof(Cell), load<Cell>(from + k * stride));
    });
  }
}

template <class Stored, class T = Computed<Stored>>
class ChunkReader {
 public:
  // A loop that only moves data runs faster on the processor's own prefetching.
  ChunkReader(const Walk& walk, const char* data, int64_t position, bool prefetches = true)
      : cursor_(walk, position), data_(data), prefetches_(prefetches) {}

  void seek(int64_t position) { cursor_.seek(position); }

  // The next `count` cells, at most kChunkCells. They are valid until the next call.
  PYOPS_INLINE const T* read(int64_t count) {
    if constexpr (std::is_same_v<Stored, T>) {
      if (cursor_.stride() == sizeof(T) && count <= cursor_.run()) {
        const T* const cells = reinterpret_cast<const T*>(data_ + cursor_.offset());
        if (prefetches_) prefetch(cells, kPrefetchBytes, count * sizeof(T));
        cursor_.advance(count);
        return cells;
      }
    }
    return gather(count);
  }

 private:
  __attribute__((noinline)) const T* gather(int64_t count) {
    const int64_t stride = cursor_.stride();
    const char* const first = data_ + cursor_.offset();
    const bool uniform = stride == 0 && count <= cursor_.run();
    if (uniform && first == repeated_ && count <= repeats_) return cursor_.advance(count), buffer_;
    repeated_ = first;
    repeats_ = uniform ? count : 0;
    for (int64_t done = 0; done < count;) {
      if (cursor_.run() <= kShortRun && cursor_.runs_to_skip() > 0 &&
          count - done >= 2 * cursor_.run()) {
        done += gather_short_runs(buffer_ + done, count - done);
        continue;
      }
      const int64_t cells = std::min(count - done, cursor_.run());
      const char* const from = data_ + cursor_.offset();
      if (stride == sizeof(Stored)) {
        prefetch(from, kPrefetchBytes, cells * stride);
        cast_cells(buffer_ + done, reinterpret_cast<const Stored*>(from), cells);
      } else if (stride == 0) {
        std::fill_n(buffer_ + done, cells, number_cast<T>(load<Stored>(from)));
      } else {
        for (int64_t k = 0; k < cells; ++k) {
          buffer_[done + k] = number_cast<T>(load<Stored>(from + k * stride));
        }
      }
      cursor_.advance(cells);
      done += cells;
    }
    return buffer_;
  }

  // Returns how many cells it took: whole runs, of at most `count`.
  int64_t gather_short_runs(T* to, int64_t count) {
    const int64_t length = cursor_.run();
    const int64_t runs = std::min(cursor_.runs_to_skip(), count / length);
    Stored cells[kChunkCells + kCacheLineBytes / sizeof(Stored)];
    copy_short_runs<Stored>({reinterpret_cast<char*>(cells), data_ + cursor_.offset(), runs,
                             length * int64_t{sizeof(Stored)}, cursor_.run_stride()},
                            cursor_.stride(), length);
    cast_cells(to, cells, runs * length);
    cursor_.skip_runs(runs);
    return runs * length;
  }

  static constexpr int64_t kShortRun = kCacheLineBytes / sizeof(Stored);

  Cursor cursor_;
  const char* data_;
  bool prefetches_;
  const char* repeated_ = nullptr;  // the buffer begins with `repeats_` copies of this cell
  int64_t repeats_ = 0;
  alignas(64) T buffer_[kChunkCells];
};

template <class Stored, class T = Computed<Stored>>
class ChunkWriter {
 public:
  ChunkWriter(const Walk& walk, char* data, int64_t position)
      : cursor_(walk, position),
        data_(data),
        streams_(walk.steps.size() == 1 && cursor_.stride() == sizeof(Stored) &&
                 worth_streaming(walk.count * sizeof(Stored))) {}

  void seek(int64_t position) { cursor_.seek(position); }

  // Calls produce(cells) to make the next `count` cells, at most kChunkCells.
  template <class Produce>
  PYOPS_INLINE void write(int64_t count, Produce&& produce) {
    const bool direct =
        std::is_same_v<Stored, T> && cursor_.stride() == sizeof(T) && count <= cursor_.run();
    char* const to = data_ + cursor_.offset();
    if (streams_) streamer_.seek(to);
    produce(direct ? reinterpret_cast<T*>(streams_ ? streamer_.piece() : to) : buffer_);
    streams_ ? stream(count) : direct ? cursor_.advance(count) : scatter(count);
  }

 private:
  __attribute__((noinline)) void stream(int64_t count) {
    if constexpr (!std::is_same_v<Stored, T>) {
      cast_cells(reinterpret_cast<Stored*>(streamer_.piece()), buffer_, count);
    }
    streamer_.commit(count * sizeof(Stored));
    cursor_.advance(count);
  }

  __attribute__((noinline)) void scatter(int64_t count) {
    const int64_t stride = cursor_.stride();
    for (int64_t done = 0; done < count;) {
      const int64_t cells = std::min(count - done, cursor_.run());
      char* const to = data_ + cursor_.offset();
      if (stride == sizeof(Stored)) {
        prefetch(to, kPrefetchBytes, cells * stride);
        cast_cells(reinterpret_cast<Stored*>(to), buffer_ + done, cells);
      } else {
        for (int64_t k = 0; k < cells; ++k) {
          store(to + k * stride, number_cast<Stored>(buffer_[done + k]));
        }
      }
      cursor_.advance(cells);
      done += cells;
    }
  }

  Cursor cursor_;
  char* data_;
  bool streams_;
  Streamer streamer_;
  alignas(64) T buffer_[kChunkCells];
};

}  // namespace pyops::cpu::PYOPS_ISA
