// The weighted sums of resize and resize_grad.
//
// A band is as many rows of the result as a vector has cells. Each row first sums the input's rows
// that it is made of. The band is then transposed, so that a vector holds one cell of every row,
// and the sums along the row need no shuffle, whatever the filter, the ratio and the channels.
//
// Where the rows multiply it is less work the other way round: bands of the input's rows are
// resized along the row, and the result's rows sum those.
//
// A deep pixel fills vectors by itself. Then a band is one row, and nothing is transposed.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu/resize/numbers.h"
#include "cpu/resize/row_sums.h"
#include "cpu/resize/table.h"
#include "cpu/resize/tiles.h"
#include "cpu/resize/tuning.h"
#include "cpu/transpose/vectors.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

template <class Real>
class Weigher {
 public:
  Weigher(const ResizeTiles& tiles, const ResizeCall& call)
      : tiles_(tiles),
        call_(call),
        divides_terms_(call.gradient && call.normalises && !tiles.has_even_values),
        channels_first_(tiles.channels_first) {
    visit_real(call.input_dtype(), [&](auto tag) {
      if (call.input_dtype().swapped || divides_terms_) return;
      sum_rows_ = sum_rows<Real, typename decltype(tag)::type>;
    });
  }

  void write(const ResizeTile& tile) {
    if (!enter(tile, tile.result, tile.columns, tile.rows)) return;
    weigh([&](Run rows, Run columns, const Real* cells) {
      write_rows(rows, columns, cells, kPitch);
    });
  }

  // The tile is the sum over some windows, each of which reaches a part of it.
  void write_sum(const ResizeTile& tile, const int64_t* windows, const int64_t* last) {
    const int64_t width = tile.columns.count(), depth = tile.channels.count();
    const int64_t column_step = channels_first_ ? 1 : depth;
    sums_.assign(tile.rows.count() * width * depth, 0);
    const auto row_of = [&](int64_t row) {
      return &sums_[(row - tile.rows.first) * width * depth];
    };
    for (; windows != last; ++windows) {
      const auto reached = [&](const CropAxis& axis, Run cells) {
        const Run own = call_.stretch(axis, *windows).footprint();
        return Run{std::max(own.first, cells.first), std::min(own.end, cells.end)};
      };
      if (!enter(tile, *windows, reached(tiles_.x, tile.columns), reached(tiles_.y, tile.rows)))
        continue;
      weigh([&](Run rows, Run columns, const Real* cells) {
        const int64_t count = columns.count() * column_step;
        for (int64_t row = rows.first; row < rows.end; ++row, cells += kPitch) {
          Real* to = row_of(row) + (columns.first - tile.columns.first) * column_step;
          for (int64_t run = 0; run < depth / column_step; ++run, to += width) {
            for (int64_t k = 0; k < count; ++k) to[k] += cells[run * count + k];
          }
        }
      });
    }
    aim_at(tile);
    write_rows(tile.rows, tile.columns, sums_.data(), width * depth);
  }

 private:
  static constexpr int kBandRows = kVectorCells<Real>;
  static constexpr int kLaneCells = 16 / sizeof(Real);
  static constexpr int64_t kPitch = kPieceCells + kBandRows, kPitchBytes = kPitch * sizeof(Real);
  static_assert(kPieceCells >= std::max(kMostTileChannels, kMostDeepChannels / kBandRows));

  struct Band {
    alignas(kVectorBytes) Real rows[kBandRows * kPitch];
  };

  // For one of a pixel's vectors.
  struct Values {
    Vector<Real> constant{}, mean{}, scale{};
  };

  void aim_at(const ResizeTile& tile) {
    channels_ = tile.channels;
    vectors_ =
        tiles_.is_deep ? divide_up(channels_.count(), int64_t{kBandRows}) : channels_.count();
    result_ = call_.result_at(tile.result) + channels_.first * call_.result_stride(tiles_.channels);
    tile.for_outer_axes(tiles_, [&](const CropAxis& axis, int64_t cell) {
      result_ += cell * call_.result_stride(axis);
    });
  }

  // Readies all that a window gives to some columns and rows of a tile, unless there are none.
  bool enter(const ResizeTile& tile, int64_t window, Run columns, Run rows) {
    if (columns.count() <= 0 || rows.count() <= 0) return false;
    aim_at(tile);
    channel_stride_ = call_.input_stride(tiles_.channels, window);
    place_ = CropPlace(call_, window);
    place_.move(tiles_.channels, channels_.first);
    layers_.assign(1, {call_.input_of(window) + channels_.first * channel_stride_, place_.std, 1});
    is_outside_ = false;
    tile.for_outer_axes(tiles_, [&](const CropAxis& axis, int64_t cell) {
      if (!call_.gradient || !axis.cropped()) place_.move(axis, cell);
      if (axis.cropped()) return add_depth(axis, window, cell);
      for (Layer<Real>& layer : layers_) {
        layer.cells += cell * call_.input_stride(axis, window), layer.std += cell * axis.std_stride;
      }
    });
    if (layers_.empty() && call_.shares_sources()) return false;
    x_.find(call_, tiles_.x, window, columns);
    y_.find(call_, tiles_.y, window, rows);
    read_values();
    return true;
  }

  void add_depth(const CropAxis& axis, int64_t window, int64_t cell) {
    const Stretch stretch = call_.stretch(axis, window);
    const Taps taps = stretch.taps_of(cell);
    const int64_t stride = call_.input_stride(axis, window);
    is_outside_ |= taps.is_outside;
    former_layers_.swap(layers_);
    layers_.clear();
    for (int64_t tap = taps.first; tap < taps.end; ++tap) {
      const Real weight = stretch.weight(taps, cell, tap);
      const int64_t in_std = divides_terms_ ? tap * axis.std_stride : 0;
      for (const Layer<Real>& layer : former_layers_) {
        layers_.push_back({layer.cells + tap * stride, layer.std + in_std, layer.weight * weight});
      }
    }
  }

  // Vectors finish the cells, if those of a channel share their values and a Real holds them.
  void read_values() {
    has_outside_ = is_outside_ || x_.has_outside || y_.has_outside;
    finishes_each_ = !call_.gradient && !tiles_.has_even_values;
    finishes_vectors_ = !finishes_each_ && !divides_terms_ &&
                        (call_.normalises || has_outside_ || call_.greatest < HUGE_VAL);
    if (!finishes_vectors_) return;
    values_.resize(vectors_);
    for (int64_t channel = 0; channel < channels_.count(); ++channel) {
      CropPlace own = place_;
      own.move(tiles_.channels, channel);
      const double constant = has_outside_ ? read_real(own.constant, call_.constant.dtype) : 0;
      finishes_each_ |= call_.window_dtype.is_integer() && std::abs(constant) >= 0x1p53;
      const Real mean = call_.mean.real<Real>(own.mean), scale = 1 / call_.std.real<Real>(own.std);
      Values& to = values_[tiles_.is_deep ? channel / kBandRows : channel];
      for (int k = tiles_.is_deep ? channel % kBandRows : 0; k < kBandRows; ++k) {
        to.constant[k] = constant, to.mean[k] = mean, to.scale[k] = scale;
      }
    }
    finishes_vectors_ = !finishes_each_;
  }

  // Calls take(rows, columns, cells) for each piece of each band, whose rows are kPitch apart.
  template <class Take>
  void weigh(Take take) {
    const int64_t most = kPieceCells / vectors_;
    const std::vector<Piece>& pieces = x_.pieces(most, most);
    if (y_.grows && !tiles_.is_deep && !finishes_vectors_) return weigh_columns_first(pieces, take);
    const auto terms_of = [&](int64_t row) { return terms(y_[row], y_.weights_of(row)); };
    for_bands(y_.cells, [&](Run band) {
      for (const Piece& piece : pieces) {
        const Run columns = piece.cells;
        weigh_band(band, piece, terms_of);
        if (finishes_vectors_) finish(band, columns);
        take(band, columns, tiles_.is_deep ? close_up(columns) : transpose_back(columns, rows_));
      }
    });
  }

  template <class Take>
  void weigh_columns_first(const std::vector<Piece>& pieces, Take take) {
    const Real one = 1;
    const auto alone = [&](int64_t row) { return terms({row, row + 1}, &one); };
    for (const auto& [rows, read] : y_.pieces(kMostTileRows, kResizedRows)) {
      const int64_t top = read.first;
      resized_.resize(
          std::max<size_t>(resized_.size(), divide_up(read.count(), int64_t{kBandRows})));
      const Layer<Real> resized{reinterpret_cast<const char*>(resized_.data()), nullptr, 1};
      for (const Piece& piece : pieces) {
        for_bands(read, [&](Run band) {
          weigh_band(band, piece, alone);
          transpose_back(piece.cells, resized_[(band.first - top) / kBandRows].rows);
        });
        for_bands(rows, [&](Run band) {
          for (int k = 0; k < band.count(); ++k) {
            const int64_t row = band.first + k;
            const Run taps{y_[row].first - top, y_[row].end - top};
            const Terms<Real> own{&resized, &resized + 1, taps, kPitchBytes, y_.weights_of(row)};
            sum_rows<Real, Real>(rows_ + k * kPitch, own, 0, sizeof(Real),
                                 piece.cells.count() * vectors_);
          }
          take(band, piece.cells, rows_);
        });
      }
    }
  }

  template <class Visit>
  PYOPS_INLINE void for_bands(Run rows, Visit visit) const {
    const int64_t height = tiles_.is_deep ? 1 : kBandRows;
    for (int64_t row = rows.first; row < rows.end; row += height) {
      visit(Run{row, lesser(row + height, rows.end)});
    }
  }

  Terms<Real> terms(Run rows, const Real* weights) const {
    return {layers_.data(), layers_.data() + layers_.size(), rows, y_.stride, weights};
  }

  // Leaves in `written_` the vectors of a piece.
  template <class TermsOf>
  void weigh_band(Run band, const Piece& piece, TermsOf terms_of) {
    const int64_t most = kPieceCells / vectors_;
    const Run read = piece.read;
    for (int64_t first = read.first; first == read.first || first < read.end; first += most) {
      const Run part{first, lesser(first + most, read.end)};
      sum_band(band, part, terms_of);
      sum_columns(piece.cells, part, first == read.first);
    }
  }

  // Leaves in `read_` the vectors of some columns of the input.
  template <class TermsOf>
  void sum_band(Run band, Run columns, TermsOf terms_of) {
    const int64_t depth = channels_.count(), count = columns.count() * depth;
    const int64_t pitch = tiles_.is_deep ? vectors_ * kBandRows : depth;
    const bool is_one_run =
        pitch == depth && (depth == 1 || (x_.stride == depth * channel_stride_ && sum_rows_));
    Real* const rows = tiles_.is_deep ? reinterpret_cast<Real*>(read_) : rows_;
    for (int k = 0; k < band.count(); ++k) {
      const Terms<Real> terms = terms_of(band.first + k);
      const int64_t runs = is_one_run ? 1 : columns.count();
      for (int64_t run = 0; run < runs; ++run) {
        Real* const sums = rows + k * kPitch + run * pitch;
        const int64_t offset = (columns.first + run) * x_.stride;
        const int64_t stride = depth == 1 ? x_.stride : channel_stride_;
        if (sum_rows_) {
          sum_rows_(sums, terms, offset, stride, is_one_run ? count : depth);
        } else {
          sum_any_rows(sums, terms, columns.first + run, is_one_run ? count : depth);
        }
      }
    }
    if (!tiles_.is_deep) transpose(count);
  }

  void transpose(int64_t count) {
    for (int64_t cell = 0; cell < count; cell += kLaneCells) {
      Lanes block[kLaneCells];
      for (int k = 0; k < kLaneCells; ++k) {
        const Real* const first = rows_ + k * kPitch + cell;
        block[k] = load_lanes(first, first + (kBandRows - kLaneCells) * kPitch);
      }
      transpose_words(block);
      for (int k = 0; k < kLaneCells; ++k) read_[cell + k] = Vector<Real>(block[k]);
    }
  }

  // For the other byte order, and for a gradient whose std differs from cell to cell.
  void sum_any_rows(Real* sums, const Terms<Real>& terms, int64_t first_column,
                    int64_t count) const {
    for (int64_t k = 0; k < count; ++k) {
      const int64_t column = first_column + k / channels_.count(), channel = k % channels_.count();
      const int64_t in_std = column * tiles_.x.std_stride + channel * tiles_.channels.std_stride;
      sums[k] = 0;
      terms.for_each([&](const char* cells, Real weight, const Layer<Real>& layer, int64_t row) {
        const char* const cell = cells + column * x_.stride + channel * channel_stride_;
        const Real std = divides_terms_
                             ? call_.std.real<Real>(layer.std + row * tiles_.y.std_stride + in_std)
                             : 1;
        sums[k] += weight * (Real(read_real(cell, call_.input_dtype())) / std);
      });
    }
  }

  template <int kChannels>
  PYOPS_INLINE void sum_columns_of(Run columns, Run read, bool is_first, int64_t channel) {
    const int64_t depth = vectors_;
    const int64_t channel_step = channels_first_ ? columns.count() : 1;
    const int64_t column_step = channels_first_ ? 1 : depth;
    const Real* const weights = x_.weights.data();
    Vector<Real>* to = written_ + channel * channel_step;
    const auto* entry = &x_[columns.first];
    for (const auto* const last = entry + columns.count(); entry != last;
         ++entry, to += column_step) {
      Vector<Real> sums[kChannels] = {};
      for (int k = 0; k < kChannels && !is_first; ++k) sums[k] = to[k * channel_step];
      const int64_t first = std::max(entry->first, read.first), end = lesser(entry->end, read.end);
      int64_t at = (first - read.first) * depth + channel;
      for (int64_t tap = first; tap < end; ++tap, at += depth) {
        const Real weight = weights[entry->weights + tap];
        for (int k = 0; k < kChannels; ++k) sums[k] += weight * read_[at + k];
      }
      for (int k = 0; k < kChannels; ++k) to[k * channel_step] = sums[k];
    }
  }

  // Adds to `written_` the taps that lie in the columns that were `read`.
  __attribute__((noinline)) void sum_columns(Run columns, Run read, bool is_first) {
    int64_t channel = 0;
    const auto left = [&] { return vectors_ - channel; };
    for (; left() >= 8; channel += 8) sum_columns_of<8>(columns, read, is_first, channel);
    for (; left() >= 4; channel += 4) sum_columns_of<4>(columns, read, is_first, channel);
    for (; left() >= 3; channel += 3) sum_columns_of<3>(columns, read, is_first, channel);
    for (; left() >= 1; channel += 1) sum_columns_of<1>(columns, read, is_first, channel);
  }

  // Keeps integers in their range, fills what is outside, and normalises.
  void finish(Run band, Run columns) {
    Vector<Real> outside{};
    for (int k = 0; k < kBandRows; ++k) {
      outside[k] = is_outside_ || y_[lesser(band.first + k, band.end - 1)].is_outside;
    }
    const Vector<Real> zero{}, least = zero + Real(call_.least),
                               greatest = zero + Real(call_.greatest);
    const int64_t column_step = channels_first_ ? 1 : vectors_;
    const bool has_outside = has_outside_;
    for (int64_t channel = 0; channel < vectors_; ++channel) {
      const auto [constant, mean, scale] = values_[channel];
      Vector<Real>* cell = written_ + channel * (channels_first_ ? columns.count() : 1);
      for (int64_t column = columns.first; column < columns.end; ++column, cell += column_step) {
        Vector<Real> sum = *cell < least ? least : *cell;
        sum = sum > greatest ? greatest : sum;
        if (has_outside) sum = x_[column].is_outside ? constant : outside != 0 ? constant : sum;
        *cell = (sum - mean) * scale;
      }
    }
  }

  // Returns a row of deep pixels, without the spare cells of each one's last vector.
  const Real* close_up(Run columns) {
    const int64_t depth = channels_.count();
    if (depth % kBandRows == 0) return reinterpret_cast<const Real*>(written_);
    for (int64_t k = 0; k < columns.count(); ++k) {
      std::memcpy(rows_ + k * depth, written_ + k * vectors_, vectors_ * kVectorBytes);
    }
    return rows_;
  }

  const Real* transpose_back(Run columns, Real* rows) const {
    for (int64_t cell = 0, count = columns.count() * vectors_; cell < count; cell += kLaneCells) {
      Lanes block[kLaneCells];
      for (int k = 0; k < kLaneCells; ++k) block[k] = Lanes(written_[cell + k]);
      transpose_words(block);
      for (int k = 0; k < kLaneCells; ++k) {
        Real* const first = rows + k * kPitch + cell;
        store_lanes(reinterpret_cast<char*>(first),
                    reinterpret_cast<char*>(first + (kBandRows - kLaneCells) * kPitch), block[k]);
      }
    }
    return rows;
  }

  // Each row of `cells` is in the order of the result.
  void write_rows(Run rows, Run columns, const Real* cells, int64_t pitch) const {
    if (finishes_each_) {
      for (int64_t k = 0; k < rows.count(); ++k)
        finish_each(rows.first + k, columns, cells + k * pitch);
      return;
    }
    const Step down{rows.count(), call_.result_stride(tiles_.y)};
    Step inner{channels_.count(), call_.result_stride(tiles_.channels)};
    Step outer{columns.count(), call_.result_stride(tiles_.x)};
    char* const to = result_ + rows.first * down.stride + columns.first * outer.stride;
    if (channels_first_ || inner.count == 1) std::swap(inner, outer);
    if (outer.stride == inner.count * inner.stride) inner.count *= std::exchange(outer.count, 1);
    for (int64_t k = 0; k < outer.count; ++k) {
      write_runs(to + k * outer.stride, down, inner, cells + k * inner.count, pitch,
                 call_.result_dtype());
    }
  }

  void finish_each(int64_t row, Run columns, const Real* cells) const {
    const int64_t depth = channels_.count(), width = columns.count();
    for (int64_t k = 0; k < width * depth; ++k) {
      const int64_t column = columns.first + (channels_first_ ? k % width : k / depth);
      CropPlace own = place_;
      own.move(tiles_.y, row), own.move(tiles_.x, column);
      own.move(tiles_.channels, channels_first_ ? k / width : k % depth);
      call_.finish(own, cells[k], is_outside_ || y_[row].is_outside || x_[column].is_outside);
    }
  }

  const ResizeTiles& tiles_;
  const ResizeCall& call_;
  const bool divides_terms_;   // by a std that differs from one to the next
  const bool channels_first_;  // in the result
  void (*sum_rows_)(Real*, const Terms<Real>&, int64_t, int64_t, int64_t) = nullptr;

  // Of the tile and the window.
  Run channels_{};
  int64_t vectors_ = 0;  // of a pixel
  char* result_ = nullptr;
  CropPlace place_{call_, 0};
  int64_t channel_stride_ = 0;
  Table<Real> x_, y_;
  std::vector<Layer<Real>> layers_, former_layers_;  // the depths' taps
  bool is_outside_ = false, has_outside_ = false;
  bool finishes_vectors_ = false, finishes_each_ = false;
  std::vector<Values> values_;
  std::vector<Real> sums_;
  std::vector<Band> resized_;

  // Of the band.
  alignas(kCacheLineBytes) Real rows_[kBandRows * kPitch] = {};
  Vector<Real> read_[kPitch] = {}, written_[kPitch] = {};
};

template <class Real>
void weigh_in(const ResizeTiles& tiles, const ResizeCall& call, const Groups& windows,
              int64_t begin, int64_t end) {
  Weigher<Real> weigher(tiles, call);
  for (int64_t number = begin; number < end; ++number) {
    const ResizeTile tile(tiles, number);
    if (!call.shares_sources()) {
      weigher.write(tile);
      continue;
    }
    const int64_t band = tile.result * tiles.row_cut.count + tile.rows.first / tiles.row_cut.size;
    const int64_t* const members = windows.members.data();
    weigher.write_sum(tile, members + windows.starts[band], members + windows.starts[band + 1]);
  }
}

}  // namespace

void weigh_tiles(const ResizeTiles& tiles, const ResizeCall& call, const Groups& windows,
                 int64_t begin, int64_t end) {
  (tiles.in_double ? weigh_in<double> : weigh_in<float>)(tiles, call, windows, begin, end);
}

}  // namespace pyops::cpu::PYOPS_ISA
