#pragma once

// From a position in the result of a SequenceLayout to its source, for host and device.
//
// Positions count items. Index is uint32_t or uint64_t, and its top bit is spare.

#include "common/sequences/layout.h"
#include "core/divider.h"

namespace pyops {

// The next items of a line, at least one: `lead` take the fill value, then `count` are moved, and
// then `trail` take the fill value.
template <class Index>
struct SequencePiece {
  Index lead;
  Index count;
  Index trail;
  int64_t source;  // bytes to the first that is moved
  int64_t step;    // and from there to the next
};

// The starts of samples `base` and up. A search looks at those from `low` to `high`.
template <class Index>
struct SampleStarts {
  const Index* table;
  Index base;
  Index low;
  Index high;

  PYOPS_INLINE Index operator[](Index sample) const { return table[sample - base]; }

  // Moves `low` to the last sample that starts at or before a packed cell. It is often near.
  PYOPS_INLINE void advance_to(Index cell) {
    if (low == high || (*this)[low + 1] > cell) return;
    if (++low == high || (*this)[low + 1] > cell) return;
    for (Index left = high - ++low; left > 0; left /= 2) {
      const Index probe = low + (left + 1) / 2;
      if ((*this)[probe] <= cell) low = probe;
    }
  }
};

// How a sample lies in its padded row: `count` cells from its cell `skipped` on, at `column`.
template <class Index>
struct KeptCells {
  Index count;
  Index skipped;
  Index column;

  PYOPS_INLINE KeptCells(Index length, const SequenceRuleOptions& options)
      : count(lesser<Index>(length, options.padded)),
        skipped(options.pads_before ? length - count : 0),
        column(options.pads_before ? options.padded - count : 0) {}
};

template <class Index, int kCapacity>
struct SequenceMap {
  using Piece = SequencePiece<Index>;

  struct Step {
    Divider<Index> extent;
    Index weight;
    Index shift;  // if the shifts are known
    int64_t in_stride;
    int64_t sample_step;
    int64_t out_stride;
    int64_t fill_stride;
    uint64_t columns;
  };

  // What the axes of a position add up to.
  struct Place {
    int64_t source;
    int64_t sample;
    Index time;
    Index column;  // along the line
  };

  SequenceRuleOptions options;
  int rank;
  int time_axis = -1;
  int line_is_batch;
  int is_rows;
  int shifts_are_known = false;
  // For a roll, which needs the sample before the other axes.
  Divider<Index> batch_items;
  Divider<Index> batch;
  int64_t batch_step = 0;
  Divider<Index> cell_items;  // for pack: the items in a packed cell
  Step steps[kCapacity] = {};

  // The layout has kCapacity axes at most.
  explicit SequenceMap(const SequenceLayout& layout)
      : options(layout.options),
        rank(layout.axes.size()),
        line_is_batch(layout.axes[0].is_batch),
        is_rows(layout.is_rows()) {
    int64_t inside = 1;
    for (int k = 0; k < rank; inside *= layout.axes[k++].extent) {
      const SequenceAxis& axis = layout.axes[k];
      steps[k] = {Divider<Index>(axis.extent),
                  static_cast<Index>(axis.weight),
                  0,
                  axis.in_stride,
                  axis.sample_step,
                  axis.out_stride,
                  axis.fill_stride,
                  axis.columns};
      if (axis.is_time) time_axis = k, cell_items = Divider<Index>(inside);
      if (axis.is_batch) {
        batch_items = Divider<Index>(inside), batch = steps[k].extent;
        batch_step = axis.sample_step;
      }
    }
    if (time_axis < 0) cell_items = Divider<Index>(inside);
  }

  // Reads a roll's shifts once for all samples. That of a flat roll is then the line's.
  void learn_shifts(const SampleIntegers& values) {
    for (int k = 0; k < rank; ++k) {
      steps[k].shift = options.flat_cells != 0
                           ? shift_of(0, 1, options.flat_cells, values)
                           : shift_of(0, steps[k].columns, steps[k].extent.divisor, values);
    }
    shifts_are_known = true;
  }

  // The offset of an item in the result, or in an array of fill values.
  template <int64_t Step::* kStride>
  PYOPS_INLINE int64_t offset_of(Index position) const {
    int64_t offset = 0;
    for (int k = 0; k < rank; ++k)
      offset += wide(steps[k].extent.split(position)) * steps[k].*kStride;
    return offset;
  }

  PYOPS_INLINE Place locate(Index position) const {
    const Index column = steps[0].extent.split(position);
    if (is_rows) {
      return {wide(position) * steps[1].in_stride, wide(position) * steps[1].sample_step, column,
              column};
    }
    Place place{wide(column) * steps[0].in_stride, wide(column) * steps[0].sample_step,
                time_axis == 0 ? column : 0, column};
    for (int k = 1; k < rank; ++k) {
      const Index index = steps[k].extent.split(position);
      place.source += wide(index) * steps[k].in_stride;
      place.sample += wide(index) * steps[k].sample_step;
      if (k == time_axis) place.time = index;
    }
    return place;
  }

  // `values` are the call's lengths or shifts. For pack, positions must rise from call to call.
  template <SequenceRule kRule>
  PYOPS_INLINE Piece piece_at(Index position, const SampleIntegers& values,
                              SampleStarts<Index>& starts) const {
    if constexpr (kRule == SequenceRule::roll) {
      return options.flat_cells != 0 ? rolled_flat(position, values) : rolled(position, values);
    } else {
      const Place place = locate(position);
      Piece piece;
      if constexpr (kRule == SequenceRule::pack) {
        piece = packed(place.time, starts);
      } else if constexpr (kRule == SequenceRule::unpack) {
        const Index start = starts[place.sample];
        piece = unpacked(place.time, start, starts[place.sample + 1] - start);
      } else {
        const Index length = values.clamped_at<Index>(place.sample, options.padded);
        piece = kRule == SequenceRule::flip ? flipped(place.time, length)
                                            : constant_row(place.time, 0, length);
      }
      piece.source += place.source;
      if (time_axis == 0) return piece;
      // The line lies within one cell of the time axis.
      const Index rest = line_is_batch ? 1 : steps[0].extent.divisor - place.column;
      const bool moves = piece.lead == 0 && piece.count > 0;
      return {0, moves ? rest : 0, moves ? 0 : rest, piece.source, steps[0].in_stride};
    }
  }

  PYOPS_INLINE Piece flipped(Index time, Index length) const {
    const int64_t stride = options.time_stride;
    const bool inside = time < length;
    return {0, (inside ? length : Index(options.padded)) - time, 0,
            wide(inside ? length - 1 - time : time) * stride, inside ? -stride : stride};
  }

  PYOPS_INLINE int64_t sample_of(Index position) const {
    return wide(batch.remainder(batch_items.quotient(position))) * batch_step;
  }

  // By how much an axis of a sample rolls: from 0 to its extent.
  PYOPS_INLINE Index shift_of(int64_t sample, uint64_t columns, Index extent,
                              const SampleIntegers& values) const {
    Index shift = 0;
    for (; columns != 0; columns >>= 1, sample += options.column_stride) {
      if (columns & 1) shift += values.residue_at(sample, extent);
      if (shift >= extent) shift -= extent;
    }
    return options.rolls_back ? extent - shift : shift;
  }

 private:
  static PYOPS_INLINE int64_t wide(Index index) { return static_cast<int64_t>(index); }

  // The rest of a row of `extent` cells from `time` on, of which `count` from `first` on are moved.
  PYOPS_INLINE Piece window(Index time, Index extent, Index first, Index count,
                            Index first_source) const {
    const Index lead = excess(first, time);
    const Index passed = lesser(excess(time, first), count);
    return {lead, count - passed, extent - time - lead - (count - passed),
            wide(passed == count ? 0 : first_source + passed) * options.time_stride,
            options.time_stride};
  }

  PYOPS_INLINE Piece constant_row(Index time, Index start, Index length) const {
    const KeptCells<Index> kept(length, options);
    return window(time, options.padded, kept.column, kept.count, start + kept.skipped);
  }

  // A sample without cells has none to repeat, and takes the fill value in every mode.
  PYOPS_INLINE Piece unpacked(Index time, Index start, Index length) const {
    if (options.mode == Mode::constant || length == 0) return constant_row(time, start, length);
    const KeptCells<Index> kept(length, options);
    const Axis axis{wide(kept.count),
                    0,
                    0,
                    wide(kept.column),
                    options.padded - wide(kept.column + kept.count),
                    kept.count == 1 ? Mode::edge : options.mode};
    const Segment segment = axis.segment_at(time);
    return {0, static_cast<Index>(lesser(segment.count, options.padded - wide(time))), 0,
            (wide(start + kept.skipped) + segment.source) * options.time_stride,
            segment.step * options.time_stride};
  }

  PYOPS_INLINE Piece packed(Index cell, SampleStarts<Index>& starts) const {
    starts.advance_to(cell);
    const Index sample = starts.low;
    const Index start = starts[sample];
    if (cell < start) return {0, 0, start - cell, 0, 0};
    if (wide(sample) == options.lengths.samples) {
      return {0, 0, Index(options.lengths.total) - cell, 0, 0};
    }
    const Index length = starts[sample + 1] - start;
    const KeptCells<Index> kept(length, options);
    Piece piece = window(cell - start, length, kept.skipped, kept.count, kept.column);
    piece.source += wide(sample) * options.sample_stride;
    return piece;
  }

  PYOPS_INLINE Piece rolled(Index position, const SampleIntegers& values) const {
    Piece piece{0, 1, 0, 0, steps[0].in_stride};
    const auto roll = [&](int k, Index index, Index shift) {
      const Index extent = steps[k].extent.divisor;
      const Index source = index - shift + (index < shift ? extent : 0);
      piece.source += wide(source) * steps[k].in_stride;
      if (k == 0 && !line_is_batch) piece.count = lesser(extent - index, extent - source);
    };
    if (shifts_are_known && (rank == 2 || rank == 3)) {  // with no loop, for a GPU's sake
      roll(0, steps[0].extent.split(position), steps[0].shift);
      roll(1, steps[1].extent.split(position), steps[1].shift);
      if (rank == 3) roll(2, position, steps[2].shift);
      return piece;
    }
    const int64_t sample = shifts_are_known ? 0 : sample_of(position);
    PYOPS_NO_UNROLL
    for (int k = 0; k < rank; ++k) {
      const Step& step = steps[k];
      roll(k, step.extent.split(position),
           shifts_are_known ? step.shift
                            : shift_of(sample, step.columns, step.extent.divisor, values));
    }
    return piece;
  }

  // Along the line only one digit of the flat source changes, until that digit starts again.
  PYOPS_INLINE Piece rolled_flat(Index position, const SampleIntegers& values) const {
    const Index cells = options.flat_cells;
    const Index shift =
        shifts_are_known ? steps[0].shift : shift_of(sample_of(position), 1, cells, values);
    Index flat = 0;
    Index rest = position;
    PYOPS_NO_UNROLL
    for (int k = 0; k < rank; ++k) flat += steps[k].extent.split(rest) * steps[k].weight;
    flat = flat - shift + (flat < shift ? cells : 0);
    Piece piece{0, 1, 0, 0, steps[0].in_stride};
    PYOPS_NO_UNROLL
    for (int k = 0; k < rank; ++k) {
      const Step& step = steps[k];
      const Index index = step.extent.split(position);
      const Index source = step.weight == 0 ? index : step.extent.remainder(flat / step.weight);
      piece.source += wide(source) * step.in_stride;
      if (k == 0 && !line_is_batch) {
        piece.count = lesser(step.extent.divisor - index, step.extent.divisor - source);
      }
    }
    return piece;
  }
};

}  // namespace pyops
