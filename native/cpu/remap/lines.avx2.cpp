// Walks a remap's lines, and writes each as a few segments.

#include "cpu/remap/remap.h"

#include <algorithm>
#include <cstring>

#include "cpu/remap/tuning.h"
#include "cpu/runtime/bytes.h"
#include "cpu/runtime/shuffle.h"
#include "cpu/runtime/streamer.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

constexpr int kMaxAxes = 64;
constexpr char kZeros[ShuffleStep::kBytes] = {};

// Walks the outer axes in runs of lines that are evenly spaced in the input and in the output.
class LineCursor {
 public:
  LineCursor(const RemapLayout& layout, int64_t line)
      : axes_(layout.axes.data()), rank_(layout.rank() - 1) {
    for (int k = rank_ - 1; k >= 0; --k) {
      position_[k] = line == 0 ? 0 : line % axes_[k].length();
      if (line != 0) line /= axes_[k].length();
    }
    levels_[0] = {0, 0, false};
    update_from(0);
  }

  int64_t in_offset() const { return levels_[rank_].in_offset; }
  int64_t out_offset() const { return levels_[rank_].out_offset; }
  bool fill() const { return levels_[rank_].fill; }

  // The run that begins here.
  int64_t run_lines() const {
    return std::min(run_.count, inner().length() - position_[rank_ - 1]);
  }
  int64_t in_step() const { return run_.step * inner().in_stride; }
  int64_t out_step() const { return inner().out_stride; }

  // For lines <= run_lines(). There must be a line there.
  void advance(int64_t lines) {
    int k = rank_ - 1;
    position_[k] += lines;
    while (position_[k] == axes_[k].length()) {
      position_[k] = 0;
      ++position_[--k];
    }
    update_from(k);
  }

 private:
  // What the axes outside one have added up to.
  struct Level {
    int64_t in_offset;
    int64_t out_offset;
    bool fill;
  };

  const Axis& inner() const { return axes_[rank_ - 1]; }

  void update_from(int first) {
    for (int k = first; k < rank_; ++k) {
      run_ = axes_[k].segment_at(position_[k]);
      levels_[k + 1] = {levels_[k].in_offset + run_.source * axes_[k].in_stride,
                        levels_[k].out_offset + position_[k] * axes_[k].out_stride,
                        levels_[k].fill || run_.fill};
    }
  }

  const Axis* axes_;
  int rank_;
  Segment run_{};
  int64_t position_[kMaxAxes];
  Level levels_[kMaxAxes + 1];
};

class LineWriter {
 public:
  LineWriter(const Remap& remap, const char* fill)
      : remap_(remap), line_(remap.layout.axes.back()), cell_(remap.layout.item), fill_(fill) {}

  // Writes positions [begin, end) of each line, from `lines.to` on. Bytes between a line's end and
  // `limit` may be spoiled; a null `limit` allows none.
  void write(const Lines& lines, bool fills, int64_t begin, int64_t end, const char* limit) const {
    fills ? fill(lines, end - begin) : copy(lines, begin, end, limit);
  }

 private:
  // Where a shuffle's stores and loads must end.
  struct Bounds {
    const char* stores;
    const char* loads;
  };

  void copy(const Lines& lines, int64_t begin, int64_t end, const char* limit) const {
    // A line of many short periods is cheaper to copy from itself than to write by segments.
    const int64_t period = line_.period();
    const bool repeats = period > 0 && end - begin > 3 * period && line_.out_stride == cell_;
    const int64_t stop = repeats ? begin + period : end;
    for (int64_t position = begin; position < stop;) {
      const Segment segment = line_.segment_at(position);
      const int64_t count = std::min(segment.count, stop - position);
      Lines part = lines;
      part.to += (position - begin) * line_.out_stride;
      part.from += segment.source * line_.in_stride;
      if (segment.fill) {
        fill(part, count);
      } else if (remap_.one_cell.steps.empty()) {
        move_blocks(part, line_.out_stride, segment.step * line_.in_stride, count, cell_);
      } else {
        const Bounds bounds{limit ? limit : lines.to + (end - begin) * cell_,
                            lines.from + remap_.line_reach};
        shuffle(part.to, part.from, segment.step, count, bounds, lines.in_step);
      }
      position += count;
    }
    for (int64_t k = 0; repeats && k < lines.count; ++k) {
      repeat_start(lines.to + k * lines.out_step, period * cell_, (end - begin) * cell_);
    }
  }

  // Fills the first `count` cells of each line.
  void fill(const Lines& lines, int64_t count) const {
    const bool dense = line_.out_stride == cell_;
    const int64_t bytes = dense ? count * cell_ : cell_;
    const int64_t size = remap_.element_size;
    for (int64_t cell = 0; cell < (dense ? 1 : count); ++cell) {
      Lines part{lines.to + cell * line_.out_stride, fill_, lines.count, lines.out_step, 0};
      if (fill_ != nullptr) {
        move_blocks(part, size, 0, bytes / size, size);
      } else if (bytes <= ShuffleStep::kBytes) {
        part.from = kZeros;
        move_blocks(part, bytes, bytes, 1, bytes);
      } else {
        for (int64_t k = 0; k < part.count; ++k) std::memset(part.to + k * part.out_step, 0, bytes);
      }
    }
  }

  void shuffle(char* to, const char* from, int step, int64_t count, Bounds bounds,
               int64_t next_line) const {
    if (step == 0 && count > 1 && !remap_.one_cell.can_load) return repeat(to, from, count, bounds);
    const int64_t stride = step * line_.in_stride;
    const int64_t cells = remap_.group.cells;
    // The processor does not foresee lines that are read backwards, nor the order within large
    // cells. Asking for those makes flips of small sliced planes up to twice as fast.
    const bool is_near = next_line != 0 && std::abs(next_line) <= kLongRunBytes;
    const int64_t ahead = stride > 0 ? kPrefetchBytes : is_near ? next_line : -kPrefetchBytes;
    if (step != 1 || cells == 0 || count < cells) {
      const bool fetches = cell_ >= kShuffleGroupBytes && step != 0;
      return run(remap_.one_cell, to, from, stride, count, bounds, fetches ? ahead : 0);
    }
    run(remap_.group, to, from, stride, count / cells, bounds, stride < 0 ? ahead : 0);
    // The cells left over go in one more group that overlaps the last.
    if (const int64_t start = count - cells; count % cells != 0) {
      run(remap_.group, to + start * cell_, from + start * stride, stride, 1, bounds);
    }
  }

  // Inlined, this makes GCC warn of copies longer than a Streamer's piece, which never happen.
  __attribute__((noinline)) void repeat(char* to, const char* from, int64_t count,
                                        Bounds bounds) const {
    run(remap_.one_cell, to, from, 0, 1, bounds);
    repeat_start(to, cell_, count * cell_);
  }

  void run(const ShuffleProgram& program, char* to, const char* from, int64_t stride, int64_t times,
           Bounds bounds, int64_t ahead = 0) const {
    const auto function = fill_ == nullptr ? run_program<true> : run_program<false>;
    function(program, to, program.cells * cell_, from, program.cells * stride, times,
             fill_ == nullptr ? kZeros : fill_, bounds.stores, bounds.loads, ahead);
  }

  const Remap& remap_;
  const Axis line_;
  const int64_t cell_;
  const char* const fill_;
};

// Passes lines through a Streamer, in pieces.
class StreamedLineWriter {
 public:
  StreamedLineWriter(const Remap& remap, const char* fill)
      : writer_(remap, fill),
        line_(remap.layout.axes.back()),
        cell_(remap.layout.item),
        piece_cells_(kStreamPieceBytes / cell_),
        copies_runs_(remap.one_cell.steps.empty() && line_.in_stride == cell_),
        lines_at_once_(remap.one_cell.steps.empty() ? piece_cells_ / line_.length() : 1) {}

  int64_t lines_at_once() const { return std::max<int64_t>(lines_at_once_, 1); }

  void write(const Lines& lines, bool fills, int64_t begin, int64_t end) {
    streamer_.seek(lines.to + begin * cell_);
    while (begin < end) {
      int64_t count = std::min(end - begin, piece_cells_);
      if (copies_runs_ && !fills && lines.count == 1) {
        const int64_t run = std::min(end, line_.before + line_.extent) - begin;
        if (begin >= line_.before && run * cell_ >= kLongRowBytes) {
          streamer_.copy(lines.from + (begin - line_.before) * cell_, run * cell_);
          begin += run;
          continue;
        }
        if (begin < line_.before) count = std::min(count, line_.before - begin);
      }
      Lines piece = lines;
      piece.to = streamer_.piece();
      const int64_t bytes = lines.count * count * cell_;
      writer_.write(piece, fills, begin, begin + count, piece.to + bytes + Streamer::kSlackBytes);
      streamer_.commit(bytes);
      begin += count;
    }
  }

 private:
  const LineWriter writer_;
  const Axis line_;
  const int64_t cell_;
  const int64_t piece_cells_;
  const bool copies_runs_;
  const int64_t lines_at_once_;
  Streamer streamer_;
};

// Calls write(lines, whether they are all fill, first position, last position + 1).
template <class Write>
void for_lines(const RemapLayout& layout, const char* in, char* out, int64_t begin, int64_t end,
               int64_t lines_at_once, Write write) {
  const int64_t length = layout.axes.back().length();
  LineCursor cursor(layout, begin / length);
  int64_t first = begin % length;
  for (int64_t left = end - begin;; first = 0) {
    const int64_t count = std::min(left, length - first);
    int64_t lines = count < length ? 1 : std::min(lines_at_once, cursor.run_lines());
    if (lines * count > left) lines = left / count;
    write(Lines{out + cursor.out_offset(), in + cursor.in_offset(), lines, cursor.out_step(),
                cursor.in_step()},
          cursor.fill(), first, first + count);
    if ((left -= lines * count) == 0) return;
    cursor.advance(lines);
  }
}

}  // namespace

void remap_cells(const Remap& remap, const char* in, const char* fill, char* out, int64_t begin,
                 int64_t end, bool streams) {
  if (streams) {
    StreamedLineWriter writer(remap, fill);
    return for_lines(remap.layout, in, out, begin, end, writer.lines_at_once(),
                     [&](auto... part) { writer.write(part...); });
  }
  const char* const limit = remap.out_dense ? out + end * remap.layout.item : nullptr;
  const int64_t stride = remap.layout.axes.back().out_stride;
  const LineWriter writer(remap, fill);
  for_lines(remap.layout, in, out, begin, end, remap.lines_at_once,
            [&](Lines lines, bool fills, int64_t first, int64_t last) {
              lines.to += first * stride;
              writer.write(lines, fills, first, last, limit);
            });
}

}  // namespace pyops::cpu::PYOPS_ISA
