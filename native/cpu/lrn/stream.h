#pragma once

// Moves an operand's cells between memory and the stream of a LrnStream.

#include "cpu/lrn/lrn.h"
#include "cpu/runtime/runs.h"

namespace pyops::cpu::PYOPS_ISA {

// The stream is a ring: before its first cell comes its last.
template <class Stored>
class StreamCursor {
  using F = Computed<Stored>;

 public:
  StreamCursor(const LrnStream& stream, int operand, char* data, int64_t position)
      : stream_(stream),
        data_(data),
        ahead_(stream.lines_per_plane > 1 ? stream.layout.channel_strides[operand]
                                          : kPrefetchBytes),
        place_((position % stream.count() + stream.count()) % stream.count()),
        cells_(stream.walks[operand], place_),
        short_runs_(stream.walks[operand]),
        run_cells_(stream.walks[operand].steps[0].extent) {
    place_ %= plane_cells();
  }

  // The next cell's place in its plane, which is whole lines.
  int64_t place() const { return place_; }

  // How far from a cell to prefetch.
  int64_t ahead() const { return ahead_; }

  // Where to prefetch the cell that comes `later` cells after the next.
  const void* upcoming(int64_t later) const {
    const int64_t channels = stream_.lines_per_plane > 1 ? later / stream_.columns : 0;
    const int64_t cells = later - channels * stream_.columns;
    return address_after(data_, cells_.offset() + channels * ahead_ + cells * sizeof(Stored));
  }

  // Holes read as zeros.
  __attribute__((noinline)) void read(F* to, int64_t count, int64_t ahead = 0) {
    in_parts(count, [&](int64_t at, int64_t cells, bool is_hole) {
      is_hole ? void(std::fill_n(to + at, cells, F{0})) : read_part(to + at, cells, ahead);
    });
  }

  __attribute__((noinline)) void write(const F* from, int64_t count) {
    in_parts(count, [&](int64_t at, int64_t cells, bool is_hole) {
      if (!is_hole) write_part(from + at, cells);
    });
  }

  // Passes the next cells to use(place, pointer, cells), kBlock or more at a time: where they lie
  // if their runs are long, else by way of `buffer`.
  template <int kBlock, class Use>
  PYOPS_INLINE void consume(F* buffer, int64_t count, Use use) {
    if (!has_long_runs(kBlock)) {
      read(buffer, count, ahead_);
      return use(0, buffer, std::max<int64_t>(count, kBlock));
    }
    in_runs(count, [&](int64_t at, int64_t cells) {
      if (cells >= kBlock) return use(at, take_run(cells), cells);
      read_part(buffer, cells, ahead_);
      use(at, buffer, kBlock);
    });
  }

  // Likewise has make(place, pointer, cells) write the next cells.
  template <int kBlock, class Make>
  PYOPS_INLINE void produce(F* buffer, int64_t count, Make make) {
    if (!has_long_runs(kBlock)) {
      make(0, buffer, std::max<int64_t>(count, kBlock));
      return write(buffer, count);
    }
    in_runs(count, [&](int64_t at, int64_t cells) {
      if (cells >= kBlock) return make(at, take_run(cells), cells);
      make(at, buffer, kBlock);
      write_part(buffer, cells);
    });
  }

 private:
  int64_t plane_cells() const { return stream_.lines_per_plane * stream_.line_cells(); }

  bool has_long_runs(int block) const {
    return cells_.stride() == sizeof(Stored) && run_cells_ >= block * 3 / 2;
  }

  PYOPS_INLINE Stored* take_run(int64_t cells) {
    char* const first = data_ + cells_.offset();
    cells_.advance(cells);
    return reinterpret_cast<Stored*>(first);
  }

  __attribute__((noinline)) void read_part(F* to, int64_t count, int64_t ahead) {
    read_cells(cells_, short_runs_, data_, ahead, to, count);
  }

  __attribute__((noinline)) void write_part(const F* from, int64_t count) {
    write_cells<Stored>(cells_, data_, ahead_, from, count);
  }

  // Calls visit(cells so far, cells, is_hole), which has to move the cursor unless it is a hole.
  template <class Visit>
  PYOPS_INLINE void in_parts(int64_t count, Visit visit) {
    const int64_t columns = stream_.columns, real_columns = stream_.last_columns;
    const int64_t last_line = plane_cells() - stream_.line_cells();
    for (int64_t done = 0, cells; done < count; done += cells) {
      cells = count - done;
      bool is_hole = false;
      if (real_columns < columns && place_ < last_line) {
        cells = std::min(cells, last_line - place_);
      } else if (real_columns < columns) {
        const int64_t column = place_ % columns;
        is_hole = column >= real_columns;
        cells = std::min(cells, (is_hole ? columns : real_columns) - column);
      }
      visit(done, cells, is_hole);
      if (is_hole) cells_.skip(cells);
      if ((place_ += cells) >= plane_cells()) place_ %= plane_cells();
    }
  }

  template <class Visit>
  PYOPS_INLINE void in_runs(int64_t count, Visit visit) {
    in_parts(count, [&](int64_t at, int64_t left, bool is_hole) {
      for (int64_t cells; !is_hole && left > 0; at += cells, left -= cells) {
        visit(at, cells = std::min(left, cells_.run()));
      }
    });
  }

  const LrnStream& stream_;
  char* data_;
  int64_t ahead_;
  int64_t place_;
  Cursor cells_;
  ShortRuns<Stored> short_runs_;
  int64_t run_cells_;
};

}  // namespace pyops::cpu::PYOPS_ISA
