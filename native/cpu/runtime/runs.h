#pragma once

// Moves the cells at a cursor to or from a dense buffer, a run at a time.

#include "cpu/runtime/casts.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/shuffle.h"

namespace pyops::cpu::PYOPS_ISA {

// Packs a walk's runs of at most a cache line.
template <class Cell>
class ShortRuns {
 public:
  static constexpr int64_t kMostCells = kCacheLineBytes / sizeof(Cell);
  static constexpr int64_t kMostRead = (2 << 10) / sizeof(Cell);
  static_assert(kMostBlockRuns * kMostCells <= kMostRead);

  explicit ShortRuns(const Walk& walk)
      : length_(walk.steps[0].extent),
        stride_(walk.steps[0].stride),
        run_stride_(walk.steps.size() > 1 ? walk.steps[1].stride : 0) {
    if (kHasShuffles) plan_shuffle();
    if (walk.steps.size() <= 2 || length_ > kMostCells) return;
    const bool repeats = repeats_by_shuffle() || walk.steps[2].stride == 0;
    const int64_t runs = walk.steps[1].extent;
    if (repeats ? runs * length_ <= kMostRead : runs <= kMostBlockRuns) block_runs_ = runs;
  }

  // The cells in the two innermost steps, or 0 if read_blocks is not for this walk.
  PYOPS_INLINE int64_t block_cells() const { return block_runs_ * length_; }

  // Reads at most kMostRead cells. It may spoil a cache line after them.
  template <class T>
  PYOPS_INLINE void read(T* to, const char* from, int64_t count) const {
    const int64_t bytes = length_ * sizeof(Cell);
    if constexpr (std::is_same_v<Cell, T>) {
      copy({reinterpret_cast<char*>(to), from, count, bytes, run_stride_});
    } else if (length_ >= 8 && stride_ == sizeof(Cell)) {
      for (int64_t k = 0, length = length_, step = run_stride_; k < count; ++k) {
        cast_cells(to + k * length, reinterpret_cast<const Cell*>(from + k * step), length);
      }
    } else {
      Cell packed[kMostRead + kMostCells];
      copy({reinterpret_cast<char*>(packed), from, count, bytes, run_stride_});
      cast_cells(to, packed, count * length_);
    }
  }

  // As `read`, for whole blocks that are `stride` apart. Another has to follow, unless that is 0.
  template <class T>
  PYOPS_INLINE void read_blocks(T* to, const char* from, int64_t count, int64_t stride) const {
    const int64_t bytes = block_cells() * sizeof(Cell);
    if constexpr (std::is_same_v<Cell, T>) {
      copy_blocks({reinterpret_cast<char*>(to), from, count, bytes, stride});
    } else {
      Cell packed[kMostRead + kMostCells];
      copy_blocks({reinterpret_cast<char*>(packed), from, count, bytes, stride});
      cast_cells(to, packed, count * block_cells());
    }
  }

 private:
  PYOPS_INLINE bool repeats_by_shuffle() const { return run_stride_ == 0 && group_ > 0; }

  // Fills each line with copies of the run at its source. A load may reach as far as the run of
  // the line after the last, if lines lie close. With 3 bytes to a run, `where` is 2 to 3 times as
  // fast by it.
  void repeat_runs(Lines lines) const {
    const ShuffleStep step = step_;
    const int64_t bytes = length_ * sizeof(Cell), group_bytes = group_ * bytes;
    const int64_t near_step = lines.in_step <= kCacheLineBytes ? lines.in_step : 0;
    char run[kCacheLineBytes] = {};
    for (int64_t left = lines.count; left > 0; --left) {
      const bool loads = left * near_step + bytes >= ShuffleStep::kBytes;
      if (!loads) copy_few_bytes(run, lines.from, bytes);
      char pattern[ShuffleStep::kBytes];
      run_step<true>(step, pattern, loads ? lines.from : run, nullptr);
      for (int64_t k = 0; k < lines.out_step; k += group_bytes)
        std::memcpy(lines.to + k, pattern, sizeof pattern);
      lines.to += lines.out_step;
      lines.from += lines.in_step;
    }
  }

  __attribute__((noinline)) void copy_blocks(Lines blocks) const {
    const int64_t count = block_runs_, bytes = length_ * sizeof(Cell), step = run_stride_;
    if (blocks.in_step == 0) {
      const int64_t last = count - 1;  // no run lies beyond it, as `copy` needs
      copy({blocks.to, blocks.from, last, bytes, step});
      copy_each({blocks.to + last * bytes, blocks.from + last * step, 1, bytes, step});
      return repeat_start(blocks.to, blocks.out_step, blocks.count * blocks.out_step);
    }
    if (repeats_by_shuffle()) return repeat_runs(blocks);
    with_run_copier([=](auto copy_run) {
      for_each_line(blocks, [=](char* to, const char* from) {
        for_each_line({to, from, count, bytes, step}, copy_run);
      });
    });
  }

  __attribute__((noinline)) void copy(Lines runs) const {
    if (repeats_by_shuffle())
      return repeat_runs({runs.to, runs.from, 1, runs.count * runs.out_step, 0});
    if (runs.in_step == 0) {
      copy_each({runs.to, runs.from, 1, runs.out_step, 0});
      return repeat_start(runs.to, runs.out_step, runs.count * runs.out_step);
    }
    if (const int64_t group = group_; group > 0) {
      const ShuffleStep step = step_;
      for (const int64_t least = least_runs_; runs.count >= least; runs.count -= group) {
        run_step<true>(step, runs.to, runs.from, nullptr);
        runs.to += group * runs.out_step;
        runs.from += group * runs.in_step;
      }
    }
    copy_each(runs);
  }

  // A load takes in the bytes between cells. Those can be read if the runs are less than a page
  // apart, and a later run lies beyond the load.
  void plan_shuffle() {
    constexpr int kBytes = ShuffleStep::kBytes, kSize = sizeof(Cell);
    if (run_stride_ == 0 && stride_ == kSize && length_ > 0 && 2 * length_ * kSize <= kBytes) {
      group_ = kBytes / (length_ * kSize);
      for (int k = 0, size = length_ * kSize; k < kBytes; ++k) step_.control[k] = k % size;
      return;
    }
    if (length_ * kSize > kBytes || stride_ < 0 || stride_ > kBytes) return;
    const int span = (length_ - 1) * stride_ + kSize;
    if (span > kBytes || run_stride_ <= 0 || run_stride_ > kCacheLineBytes) return;
    const int step = run_stride_, run_bytes = length_ * kSize;
    group_ = std::min(kBytes / run_bytes, (kBytes - span) / step + 1);
    least_runs_ = divide_up(kBytes - span, step) + 1;
    uint8_t* control = step_.control;
    for (int run = 0; run < group_; ++run) {
      for (int k = 0; k < run_bytes; ++k) *control++ = run * step + k / kSize * stride_ + k % kSize;
    }
  }

  PYOPS_INLINE void copy_each(Lines runs) const {
    with_run_copier([=](auto copy_run) { for_each_line(runs, copy_run); });
  }

  // Calls use(copy_run), so that the choice of a way to copy is made outside its loops.
  template <class Use>
  PYOPS_INLINE void with_run_copier(Use use) const {
    const int64_t bytes = length_ * sizeof(Cell);
    if (stride_ == sizeof(Cell)) {
      use([=](char* to, const char* from) { copy_few_bytes(to, from, bytes); });
    } else if (stride_ == 0) {
      use([=](char* to, const char* from) {
        Cell repeated[16 / sizeof(Cell)];
        std::fill_n(repeated, 16 / sizeof(Cell), load<Cell>(from));
        std::memcpy(to, repeated, 16);
        if (bytes <= 16) return;
        for (int k = 16; k < kCacheLineBytes; k += 16) std::memcpy(to + k, repeated, 16);
      });
    } else {
      use([length = length_, stride = stride_](char* to, const char* from) {
        for (int64_t k = 0; k < length; ++k)
          store(to + k * sizeof(Cell), load<Cell>(from + k * stride));
      });
    }
  }

  int64_t length_;
  int64_t stride_;
  int64_t run_stride_;
  int64_t block_runs_ = 0;
  int group_ = 0;  // the runs that one shuffle packs
  int least_runs_ = 0;
  ShuffleStep step_{};
};

// Reads `count` cells, and asks for the memory `ahead` of them, unless that is 0. It may spoil a
// cache line after them.
template <class Stored, class T>
PYOPS_INLINE void read_cells(Cursor& cursor, const ShortRuns<Stored>& short_runs, const char* data,
                             int64_t ahead, T* to, int64_t count) {
  const int64_t stride = cursor.stride();
  for (int64_t cells; count > 0; to += cells, count -= cells) {
    const char* const from = data + cursor.offset();
    const int64_t length = cursor.run();
    const int64_t block = short_runs.block_cells();
    if (block > 0 && cursor.blocks_to_skip() > 0 && count >= block) {
      const uint32_t most = std::min(count, short_runs.kMostRead);
      const int64_t left = cursor.blocks_to_skip() + (cursor.block_stride() == 0);
      const int64_t blocks = std::min<int64_t>(left, most / uint32_t(block));
      if (ahead != 0)
        prefetch(from, ahead, std::min(blocks * cursor.block_stride(), 2 * kPrefetchBytes));
      short_runs.read_blocks(to, from, blocks, cursor.block_stride());
      cursor.skip_blocks(blocks - 1);
      cursor.skip_runs(cursor.runs_to_skip());
      cursor.advance(length);
      cells = blocks * block;
      continue;
    }
    if (length <= short_runs.kMostCells && cursor.runs_to_skip() > 0 && count >= 2 * length) {
      const uint32_t most = std::min(count, short_runs.kMostRead);
      const int64_t runs = std::min<int64_t>(cursor.runs_to_skip(), most / uint32_t(length));
      if (ahead != 0)
        prefetch(from, ahead, std::min(runs * cursor.run_stride(), 2 * kPrefetchBytes));
      short_runs.read(to, from, runs);
      cursor.skip_runs(runs);
      cells = runs * length;
      continue;
    }
    cells = std::min(count, length);
    if (ahead != 0 && stride <= kCacheLineBytes / 4) prefetch(from, ahead, cells * stride);
    if (stride == sizeof(Stored)) {
      move_cells(to, reinterpret_cast<const Stored*>(from), cells);
    } else if (stride == 0) {
      std::fill_n(to, cells, cast_cell<T>(load<Stored>(from)));
    } else if constexpr (std::is_same_v<Stored, T>) {
      move_blocks({reinterpret_cast<char*>(to), from, 1, 0, 0}, sizeof(T), stride, cells,
                  sizeof(T));
    } else {
      Stored packed[kChunkCells];
      cells = std::min(cells, kChunkCells);
      move_blocks({reinterpret_cast<char*>(packed), from, 1, 0, 0}, sizeof(Stored), stride, cells,
                  sizeof(Stored));
      cast_cells(to, packed, cells);
    }
    cursor.advance(cells);
  }
}

template <class Stored, class T>
PYOPS_INLINE void write_cells(Cursor& cursor, char* data, int64_t ahead, const T* from,
                              int64_t count) {
  const int64_t stride = cursor.stride();
  for (int64_t cells; count > 0; from += cells, count -= cells) {
    cells = std::min(count, cursor.run());
    char* const to = data + cursor.offset();
    if (stride == sizeof(Stored)) {
      prefetch(to, ahead, cells * stride);
      move_cells(reinterpret_cast<Stored*>(to), from, cells);
    } else {
      for (int64_t k = 0; k < cells; ++k) store(to + k * stride, cast_cell<Stored>(from[k]));
    }
    cursor.advance(cells);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
