#include "cpu/crop/rows.h"

#include "cpu/crop/numbers.h"
#include "cpu/crop/shuffles.h"
#include "cpu/crop/tuning.h"
#include "cpu/runtime/streamer.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

static_assert(kCropPieceBytes <= Streamer::kRoomBytes);

// An array's strides along the inner axis, the line and the walk.
struct Strides {
  int64_t inner, line, walk;
};

// Some rows, or a part of one.
struct Piece {
  int64_t rows;
  int64_t cells;  // of the line
};

// A part of a piece that takes the constant.
struct Hole {
  int64_t row, cell;
  Piece part;
};

// Copies a piece between two arrays.
void move_piece(char* to, Strides to_steps, const char* from, Strides from_steps, Piece piece,
                int64_t inner_cells, int64_t size) {
  Lines rows{to, from, piece.rows, to_steps.walk, from_steps.walk};
  if (inner_cells == 1 || (to_steps.inner == size && from_steps.inner == size)) {
    return move_blocks(rows, to_steps.line, from_steps.line, piece.cells, inner_cells * size);
  }
  for (int64_t k = 0; k < inner_cells; ++k) {
    rows.to = to + k * to_steps.inner;
    rows.from = from + k * from_steps.inner;
    move_blocks(rows, to_steps.line, from_steps.line, piece.cells, size);
  }
}

// The mean or the std of each cell of a piece.
template <class Real>
class Values {
 public:
  Values(const SampleArgument& argument, Strides strides, int64_t inner_cells)
      : argument_(argument), strides_(strides), inner_cells_(inner_cells) {}

  bool is_uniform() const { return (strides_.inner | strides_.line | strides_.walk) == 0; }

  const Real* of(const char* first, Piece piece) {
    const int64_t count = piece.rows * piece.cells * inner_cells_;
    const bool repeats = (strides_.line | strides_.walk) == 0;
    if (repeats && first == first_ && count <= count_) return values_;
    first_ = first;
    count_ = count;
    if (repeats) piece = {1, 1};
    Real* next = values_;
    for (int64_t row = 0; row < piece.rows; ++row) {
      for (int64_t cell = 0; cell < piece.cells; ++cell) {
        const char* const pixel = first + row * strides_.walk + cell * strides_.line;
        for (int64_t k = 0; k < inner_cells_; ++k) {
          *next++ = argument_.real<Real>(pixel + k * strides_.inner);
        }
      }
    }
    for (int64_t done = next - values_; done < count; done *= 2) {
      std::copy_n(values_, std::min(done, count - done), values_ + done);
    }
    return values_;
  }

 private:
  const SampleArgument& argument_;
  Strides strides_;
  int64_t inner_cells_;
  const char* first_ = nullptr;
  int64_t count_ = 0;
  alignas(kCacheLineBytes) Real values_[kCropPieceBytes / sizeof(Real)];
};

template <class Real>
class Cropper {
 public:
  Cropper(const CropRows& plan, const CropCall& call, bool streams)
      : plan_(plan),
        call_(call),
        inner_cells_(plan.inner.length),
        streams_(streams),
        converts_(call.normalises || call.source_dtype != call.window_dtype),
        mean_(call.mean, strides(&CropAxis::mean_stride), inner_cells_),
        std_(call.std, strides(&CropAxis::std_stride), inner_cells_) {
    if (call.constant_is_cast)
      std::memset(gathered_, 0, sizeof gathered_);  // holes stay as they are
  }

  void write_tiles(int64_t begin, int64_t end) {
    for (int64_t window = begin / plan_.window_tiles; begin < end; ++window) {
      open(window);
      const int64_t first = window * plan_.window_tiles;
      for (; begin < std::min(end, first + plan_.window_tiles); ++begin) write_tile(begin - first);
    }
  }

 private:
  Strides strides(int64_t CropAxis::* stride) const {
    return {plan_.inner.*stride, plan_.line.*stride, plan_.walk.*stride};
  }

  Strides dense(Piece piece, int64_t size) const {
    return {size, inner_cells_ * size, piece.cells * inner_cells_ * size};
  }

  bool has_small_sources() const {
    return call_.source_step > 0 && call_.source_step <= kSmallSourceBytes;
  }

  void open(int64_t window) {
    if (window + 1 < call_.window_count && has_small_sources()) {
      prefetch(call_.source_at(call_.source_of(window + 1)), 0, call_.source_step);
    }
    window_ = window;
    index_ = call_.source_of(window);
    inner_stride_ = call_.along(plan_.inner, window, index_).stride;
    line_ = call_.along(plan_.line, window, index_).forwards();
    walk_ = call_.along(plan_.walk, window, index_).forwards();
    shuffled_ = plan_.shuffles &&
                shuffles_.find(line_, inner_cells_, inner_stride_, call_.source_dtype.size);
  }

  void write_tile(int64_t tile) {
    const auto digit = [&](int64_t radix) {
      return tile < radix ? std::exchange(tile, 0) : std::exchange(tile, tile / radix) % radix;
    };
    const int64_t first_cell = digit(plan_.chunks) * plan_.tile_cells;
    CropPlace tile_place(call_, window_);
    int64_t offset = line_.origin + walk_.origin;
    bool outside = false;
    for (const CropAxis& axis : plan_.others) {
      const int64_t position = digit(axis.length);
      const AxisWindow own = call_.along(axis, window_, index_).forwards();
      const Segment segment = own.segment_at(position);
      outside |= segment.fill;
      offset += own.origin + segment.source * own.stride;
      tile_place.move(axis, position);
    }
    const int64_t end_cell = std::min(first_cell + plan_.tile_cells, line_.length);
    const int64_t end_row = std::min((tile + 1) * plan_.tile_rows, walk_.length);
    const char* const source = outside || line_.extent == 0 || walk_.extent == 0
                                   ? nullptr
                                   : call_.source_at(index_) + offset;
    for (int64_t row = tile * plan_.tile_rows; row < end_row; row += plan_.piece_rows) {
      for (int64_t cell = first_cell; cell < end_cell; cell += plan_.piece_cells) {
        CropPlace place = tile_place;
        place.move(plan_.walk, row);
        place.move(plan_.line, cell);
        write_piece(place, source, row, cell,
                    {std::min(plan_.piece_rows, end_row - row),
                     std::min(plan_.piece_cells, end_cell - cell)});
      }
    }
  }

  // `source` is null if every cell is the constant.
  void write_piece(const CropPlace& place, const char* source, int64_t row, int64_t cell,
                   Piece piece) {
    const int64_t size = call_.window_dtype.size;
    const int64_t count = piece.rows * piece.cells * inner_cells_;
    if (streams_) streamer_.seek(place.out);
    char* const to = streams_ ? streamer_.piece() : plan_.dense_pieces ? place.out : converted_;
    const bool direct = !converts_ && (streams_ || !shuffled_);
    gather(direct ? to : gathered_, source, place.constant, row, cell, piece);
    if (converts_) {
      convert(to, place, piece, count);
      for (const Hole& hole : holes_) write_constant(to, place, piece, hole);
      holes_.clear();
    } else if (!direct) {
      std::memcpy(to, gathered_, count * size);
    }
    if (streams_) {
      streamer_.commit(count * size);
    } else if (!plan_.dense_pieces) {
      move_piece(place.out, strides(&CropAxis::window_stride), to, dense(piece, size), piece,
                 inner_cells_, size);
    }
  }

  void gather(char* to, const char* source, const char* constant, int64_t first_row,
              int64_t first_cell, Piece piece) {
    const int64_t size = call_.source_dtype.size;
    const Strides to_steps = dense(piece, size);
    const Strides constant_steps = strides(&CropAxis::constant_stride);
    const auto fill = [&](int64_t row, int64_t cell, Piece part) {
      if (call_.constant_is_cast) return holes_.push_back({row, cell, part});
      move_piece(to + row * to_steps.walk + cell * to_steps.line, to_steps,
                 constant + row * constant_steps.walk + cell * constant_steps.line, constant_steps,
                 part, inner_cells_, size);
    };
    if (source == nullptr) return fill(0, 0, piece);
    for (int64_t row = 0, rows; row < piece.rows; row += rows) {
      const Segment down = walk_.segment_at(first_row + row);
      rows = std::min(down.count, piece.rows - row);
      if (down.fill) {
        fill(row, 0, {rows, piece.cells});
        continue;
      }
      const Lines lines{to + row * to_steps.walk, source + down.source * walk_.stride, rows,
                        to_steps.walk, down.step * walk_.stride};
      ask_ahead(lines, first_cell, piece.cells);
      if (shuffled_) shuffles_.gather(lines, first_cell * to_steps.line, to_steps.walk);
      if (shuffled_ && line_.mode != Mode::constant) continue;
      for (int64_t cell = 0, cells; cell < piece.cells; cell += cells) {
        const Segment along = line_.segment_at(first_cell + cell);
        cells = std::min(along.count, piece.cells - cell);
        if (along.fill) {
          fill(row, cell, {rows, cells});
        } else if (!shuffled_) {
          move_piece(lines.to + cell * to_steps.line, to_steps,
                     lines.from + along.source * line_.stride,
                     {inner_stride_, along.step * line_.stride, lines.in_step}, {rows, cells},
                     inner_cells_, size);
        }
      }
    }
  }

  // A constant that is not of the source's dtype is written after the conversion. Where nothing
  // varies from pixel to pixel, one is converted and then repeated.
  void write_constant(char* piece_start, CropPlace place, Piece piece, Hole hole) const {
    const int64_t size = call_.window_dtype.size;
    const Strides steps = dense(piece, size);
    char* const to = piece_start + hole.row * steps.walk + hole.cell * steps.line;
    const auto write_pixel = [&](char* pixel, int64_t row, int64_t cell) {
      CropPlace own = place;
      own.move(plan_.walk, hole.row + row);
      own.move(plan_.line, hole.cell + cell);
      for (int64_t k = 0; k < inner_cells_; ++k, own.move(plan_.inner, 1)) {
        plan_.constant_cast(pixel + k * size, own.constant, call_.mean.real<double>(own.mean),
                            call_.std.real<double>(own.std));
      }
    };
    if (!plan_.line.has_own_values() && !plan_.walk.has_own_values()) {
      char pixel[kMostPixelCells * sizeof(Complex<double>)];
      write_pixel(pixel, 0, 0);
      return move_piece(to, steps, pixel, {size, 0, 0}, hole.part, inner_cells_, size);
    }
    for (int64_t row = 0; row < hole.part.rows; ++row) {
      for (int64_t cell = 0; cell < hole.part.cells; ++cell) {
        write_pixel(to + row * steps.walk + cell * steps.line, row, cell);
      }
    }
  }

  // Asks for the same part of later rows, or for what follows in a long one.
  void ask_ahead(const Lines& lines, int64_t first_cell, int64_t cells) const {
    const int64_t spacing = std::abs(line_.stride);
    if (spacing > kCacheLineBytes || has_small_sources()) return;
    const int64_t first = std::max<int64_t>(line_.segment_at(first_cell).source, 0);
    const int64_t bytes = cells * spacing + kCacheLineBytes;
    const int64_t low = first * line_.stride - (line_.stride < 0 ? bytes - kCacheLineBytes : 0);
    const int64_t ahead = line_.length * spacing > kLongRunBytes
                              ? cells * line_.stride
                              : (1 + kPrefetchBytes / bytes) * lines.in_step;
    for (int64_t row = 0; row < lines.count; ++row) {
      prefetch(lines.from, low + ahead + row * lines.in_step, bytes);
    }
  }

  void convert(char* to, const CropPlace& place, Piece piece, int64_t count) {
    const DType from = call_.source_dtype;
    const DType dtype = call_.window_dtype;
    const bool usual = is_usual(from) && is_usual(dtype) && dtype.size > 1 &&
                       reinterpret_cast<uintptr_t>(to) % dtype.size == 0;
    if (!usual) return convert_singly(to, place, piece, count);
    if (dtype.is_integer()) {
      if (dtype.size == 2) read_numbers(reinterpret_cast<uint16_t*>(to), gathered_, count, from);
      if (dtype.size == 4) read_numbers(reinterpret_cast<uint32_t*>(to), gathered_, count, from);
      if (dtype.size == 8) read_numbers(reinterpret_cast<uint64_t*>(to), gathered_, count, from);
      return;
    }
    Real* const result = dtype == dtype_of<Real>() ? reinterpret_cast<Real*>(to) : reals_;
    if (call_.normalises && from == dtype_of<uint8_t>()) {
      normalise(result, reinterpret_cast<const uint8_t*>(gathered_), place, piece, count);
    } else if (call_.normalises) {
      read_numbers(widened_, gathered_, count, from);
      normalise(result, widened_, place, piece, count);
    } else {
      read_numbers(result, gathered_, count, from);
    }
    if (result == reals_) write_reals(to, reals_, count, dtype);
  }

  template <class From>
  void normalise(Real* __restrict to, const From* __restrict from, const CropPlace& place,
                 Piece piece, int64_t count) {
    if (mean_.is_uniform() && std_.is_uniform()) {
      const Real mean = call_.mean.real<Real>(place.mean);
      const Real std = call_.std.real<Real>(place.std);
      for (int64_t k = 0; k < count; ++k) to[k] = (from[k] - mean) / std;
    } else {
      const Real* const mean = mean_.of(place.mean, piece);
      const Real* const std = std_.of(place.std, piece);
      for (int64_t k = 0; k < count; ++k) to[k] = (from[k] - mean[k]) / std[k];
    }
  }

  void convert_singly(char* to, const CropPlace& place, Piece piece, int64_t count) {
    const Real* const mean = call_.normalises ? mean_.of(place.mean, piece) : nullptr;
    const Real* const std = call_.normalises ? std_.of(place.std, piece) : nullptr;
    for (int64_t k = 0; k < count; ++k) {
      plan_.cast(to + k * call_.window_dtype.size, gathered_ + k * call_.source_dtype.size,
                 mean ? mean[k] : 0, std ? std[k] : 1);
    }
  }

  const CropRows& plan_;
  const CropCall& call_;
  const int64_t inner_cells_;
  const bool streams_;
  const bool converts_;

  // Of the window that is open.
  int64_t window_, index_, inner_stride_;
  AxisWindow line_, walk_;
  RowShuffles shuffles_;
  bool shuffled_;

  Values<Real> mean_, std_;
  std::vector<Hole> holes_;  // of the piece that is being written
  Streamer streamer_;
  alignas(kCacheLineBytes) char gathered_[kCropPieceBytes + RowShuffles::kBytes];
  alignas(kCacheLineBytes) char converted_[kCropPieceBytes];
  alignas(kCacheLineBytes) Real widened_[kCropPieceBytes / sizeof(Real)];
  alignas(kCacheLineBytes) Real reals_[kCropPieceBytes / sizeof(Real)];
};

}  // namespace

void crop_tiles(const CropRows& rows, const CropCall& call, int64_t begin, int64_t end,
                bool streams) {
  if (rows.cast.computes() && rows.cast.in_double()) {
    Cropper<double>(rows, call, streams).write_tiles(begin, end);
  } else {
    Cropper<float>(rows, call, streams).write_tiles(begin, end);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
