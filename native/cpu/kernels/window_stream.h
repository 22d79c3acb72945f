#pragma once

// Moves an operand's cells between memory and the stream of a WindowStream.

#include "cpu/kernels/chunks.h"
#include "cpu/window.h"

namespace pyops::cpu::PYOPS_ISA {

// The stream is a ring: before its first cell comes its last.
class StreamCursor {
 public:
  StreamCursor(const WindowStream& stream, int operand, char* data, int64_t position)
      : stream_(stream),
        operand_(stream.operands[operand]),
        data_(data),
        planes_(operand_.planes, 0),
        left_(stream.gap) {
    position = (position % stream.count + stream.count) % stream.count;
    const int64_t line = position / stream.pitch;
    planes_.seek(line / stream.lines_per_plane);
    line_ = line % stream.lines_per_plane;
    take(position % stream.pitch, [](int64_t, char*, int64_t) {});
  }

  // Gaps read as zeros.
  template <class Stored, class F>
  void read(F* to, int64_t count) {
    take(count, [&](int64_t at, const char* from, int64_t cells) {
      from ? read_run<Stored>(to + at, from, cells) : clear(to + at, cells);
    });
  }

  template <class Stored, class F>
  void write(const F* from, int64_t count) {
    take(count, [&](int64_t at, char* to, int64_t cells) {
      if (to != nullptr) write_run<Stored>(to, from + at, cells);
    });
  }

  // Passes the next cells to use(place, pointer, cells), kBlock or more at a time: where they lie
  // if their runs are long, else by way of `buffer`. Then clears the gaps' places in `derived`.
  template <class Stored, int kBlock, class F, class Use>
  PYOPS_INLINE void consume(F* buffer, F* derived, int64_t count, Use use) {
    const bool in_place = has_long_runs<Stored>(kBlock);
    if (!in_place) {
      StreamCursor(*this).read<Stored>(buffer, count);
      use(0, buffer, std::max<int64_t>(count, kBlock));
    }
    take(count, [&](int64_t at, const char* from, int64_t cells) {
      if (from == nullptr) return clear(derived + at, cells);
      if (!in_place) return;
      if (cells >= kBlock) return use(at, reinterpret_cast<const Stored*>(from), cells);
      read_run<Stored>(buffer, from, cells);
      use(at, buffer, kBlock);
    });
  }

  // Likewise has make(place, pointer, cells) write the next cells.
  template <class Stored, int kBlock, class F, class Make>
  PYOPS_INLINE void produce(F* buffer, int64_t count, Make make) {
    if (!has_long_runs<Stored>(kBlock)) {
      make(0, buffer, std::max<int64_t>(count, kBlock));
      return write<Stored>(buffer, count);
    }
    take(count, [&](int64_t at, char* to, int64_t cells) {
      if (to == nullptr) return;
      if (cells >= kBlock) return make(at, reinterpret_cast<Stored*>(to), cells);
      make(at, buffer, kBlock);
      write_run<Stored>(to, buffer, cells);
    });
  }

  // How far from a cell to prefetch.
  int64_t ahead() const { return operand_.rows > 1 ? operand_.row_stride : kPrefetchBytes; }

  // The next cell's address, to prefetch from.
  const char* upcoming() {
    while (left_ == 0) next_run();
    return run_ ? run_ : data_ + planes_.offset() + line_ * operand_.line_stride;
  }

 private:
  int64_t row_cells() const {
    return operand_.rows == 1 ? stream_.pitch - stream_.gap : stream_.columns;
  }

  template <class Stored>
  bool has_long_runs(int block) const {
    return operand_.cell_stride == sizeof(Stored) && row_cells() >= block * 3 / 2;
  }

  template <class F>
  static PYOPS_INLINE void clear(F* cells, int64_t count) {
    std::fill_n(cells, count, F{0});
  }

  template <class To, class From>
  static PYOPS_INLINE void move_cells(To* to, const From* from, int64_t count) {
    if constexpr (std::is_same_v<To, From>) {
      copy_bytes(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from),
                 count * sizeof(To));
    } else {
      cast_cells(to, from, count);
    }
  }

  template <class Stored, class F>
  __attribute__((noinline)) void read_run(F* to, const char* from, int64_t count) const {
    const int64_t stride = operand_.cell_stride;
    if (stride == sizeof(Stored))
      return move_cells(to, reinterpret_cast<const Stored*>(from), count);
    for (int64_t k = 0; k < count; ++k) to[k] = number_cast<F>(load<Stored>(from + k * stride));
  }

  template <class Stored, class F>
  __attribute__((noinline)) void write_run(char* to, const F* from, int64_t count) const {
    const int64_t stride = operand_.cell_stride;
    if (stride == sizeof(Stored)) return move_cells(reinterpret_cast<Stored*>(to), from, count);
    for (int64_t k = 0; k < count; ++k) store(to + k * stride, number_cast<Stored>(from[k]));
  }

  // Calls visit(cells so far, pointer, cells) for each run; the pointer is null in a gap.
  template <class Visit>
  PYOPS_INLINE void take(int64_t count, Visit&& visit) {
    for (int64_t done = 0; done < count;) {
      while (left_ == 0) next_run();
      const int64_t cells = std::min(count - done, left_);
      visit(done, run_, cells);
      if (run_ != nullptr) run_ += cells * operand_.cell_stride;
      left_ -= cells;
      done += cells;
    }
  }

  PYOPS_INLINE void next_run() {
    const bool is_last = line_ + 1 == stream_.lines_per_plane;
    const int64_t missing = is_last ? stream_.columns - stream_.last_columns : 0;
    if (run_ != nullptr && missing > 0) {
      run_ = nullptr;
      left_ = missing;
    } else if (row_ < operand_.rows) {
      run_ = data_ + planes_.offset() + line_ * operand_.line_stride + row_++ * operand_.row_stride;
      left_ = row_cells() - missing;
    } else {
      if (is_last) planes_.advance(1);
      line_ = is_last ? 0 : line_ + 1;
      row_ = 0;
      run_ = nullptr;
      left_ = stream_.gap;
    }
  }

  const WindowStream& stream_;
  const WindowStream::Operand& operand_;
  char* data_;
  Cursor planes_;
  int64_t line_;
  int64_t row_ = 0;  // the next one
  char* run_ = nullptr;
  int64_t left_;
};

}  // namespace pyops::cpu::PYOPS_ISA
