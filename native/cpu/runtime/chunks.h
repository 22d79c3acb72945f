#pragma once

// Presents any array as dense chunks of the type that a kernel computes in, so that the kernel is
// one plain loop. Cells that already lie that way are used in place.

#include <utility>

#include "cpu/runtime/runs.h"
#include "cpu/runtime/streamer.h"

namespace pyops::cpu::PYOPS_ISA {

template <class Stored, class T = Computed<Stored>, int64_t kCells = kChunkCells>
class ChunkReader {
 public:
  // It asks for the memory `ahead` of each chunk. A loop that only moves data runs faster with 0,
  // which leaves that to the processor.
  ChunkReader(const Walk& walk, const char* data, int64_t position, int64_t ahead = kPrefetchBytes)
      : cursor_(walk, position),
        short_runs_(walk),
        data_(data),
        ahead_(ahead),
        position_(position) {
    int64_t period = 1;
    for (const Walk::Step& step : walk.steps) {
      if (period > kCells) break;
      if (step.stride == 0 && period * step.extent >= kLeastRepeatedChunks * kCells) {
        period_ = period;
        stretch_ = period * step.extent;
      }
      period *= step.extent;
    }
  }

  void seek(int64_t position) { cursor_.seek(position_ = position); }

  // The next `count` cells, at most kCells. They are valid until the next call.
  PYOPS_INLINE const T* read(int64_t count) {
    if (period_ > 0) return repeat(count);
    if constexpr (std::is_same_v<Stored, T>) {
      if (cursor_.stride() == sizeof(T) && count <= cursor_.run()) {
        const T* const cells = reinterpret_cast<const T*>(data_ + cursor_.offset());
        if (ahead_ != 0) prefetch(cells, ahead_, count * sizeof(T));
        cursor_.advance(count);
        return cells;
      }
    }
    return gather(count);
  }

 private:
  __attribute__((noinline)) const T* gather(int64_t count) {
    read_cells(cursor_, short_runs_, data_, ahead_ != 0 ? ahead_ : kPrefetchBytes, buffer_, count);
    return buffer_;
  }

  // The buffer holds a stretch's first cells, among which every chunk of it is found.
  __attribute__((noinline)) const T* repeat(int64_t count) {
    const int64_t position = std::exchange(position_, position_ + count);
    if (position < held_first_ || position_ > held_first_ + stretch_) {
      held_first_ = position - position % stretch_;
      if (position_ > held_first_ + stretch_) {
        held_first_ = kNoneHeld;
        cursor_.seek(position);
        return gather(count);
      }
      cursor_.seek(held_first_);
      gather(period_ - 1 + kCells);
    }
    return period_ == 1 ? buffer_ : buffer_ + position % period_;
  }

  static constexpr int64_t kNoneHeld = INT64_MAX;

  Cursor cursor_;
  ShortRuns<Stored> short_runs_;
  const char* data_;
  int64_t ahead_;
  // A broadcast array may repeat a few cells all through long stretches. Only then is the position
  // kept here, not in the cursor.
  int64_t period_ = 0;
  int64_t stretch_ = 0;
  int64_t position_;
  int64_t held_first_ = kNoneHeld;
  alignas(64) T buffer_[2 * kCells + kCacheLineBytes / sizeof(T)];
};

template <class Stored, class T = Computed<Stored>, int64_t kCells = kChunkCells>
class ChunkWriter {
 public:
  // `streams` is what worth_streaming said of the call's result.
  ChunkWriter(const Walk& walk, char* data, int64_t position, bool streams, int64_t ahead = 0)
      : cursor_(walk, position),
        data_(data),
        ahead_(ahead),
        streams_(streams && walk.steps.size() == 1 && cursor_.stride() == sizeof(Stored)) {}

  void seek(int64_t position) { cursor_.seek(position); }

  // Calls produce(cells) to make the next `count` cells, at most kCells.
  template <class Produce>
  PYOPS_INLINE void write(int64_t count, Produce&& produce) {
    const bool direct =
        std::is_same_v<Stored, T> && cursor_.stride() == sizeof(T) && count <= cursor_.run();
    char* const to = data_ + cursor_.offset();
    if (streams_) {
      streamer_.seek(to);
    } else if (direct && ahead_ != 0) {
      prefetch(to, ahead_, count * sizeof(T));
    }
    produce(direct ? reinterpret_cast<T*>(streams_ ? streamer_.piece() : to) : buffer_);
    streams_ ? stream(buffer_, count) : direct ? cursor_.advance(count) : scatter(buffer_, count);
  }

  // The same for cells that are already made.
  void copy(const T* cells, int64_t count) {
    if constexpr (std::is_same_v<Stored, T>) {
      write(count, [&](T* to) { std::copy_n(cells, count, to); });
    } else {
      if (streams_) streamer_.seek(data_ + cursor_.offset());
      streams_ ? stream(cells, count) : scatter(cells, count);
    }
  }

 private:
  __attribute__((noinline)) void stream([[maybe_unused]] const T* cells, int64_t count) {
    if constexpr (!std::is_same_v<Stored, T>) {
      cast_cells(reinterpret_cast<Stored*>(streamer_.piece()), cells, count);
    }
    streamer_.commit(count * sizeof(Stored));
    cursor_.advance(count);
  }

  __attribute__((noinline)) void scatter(const T* cells, int64_t count) {
    write_cells<Stored>(cursor_, data_, ahead_ != 0 ? ahead_ : kPrefetchBytes, cells, count);
  }

  Cursor cursor_;
  char* data_;
  int64_t ahead_;  // as for a reader
  bool streams_;
  Streamer streamer_;
  alignas(64) T buffer_[kCells];
};

}  // namespace pyops::cpu::PYOPS_ISA
