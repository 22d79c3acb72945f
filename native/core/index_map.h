#pragma once

// The index modes: which cell of a source a position reads, and which positions read a cell.
//
// Positions count from the source's cell 0, so those before it are negative. Every operator that
// extends an axis takes its map from here, with the narrowest type of position that it can.

#include <cstdint>
#include <type_traits>

#include "core/arithmetic.h"

namespace pyops {

enum class Mode : int32_t { constant, edge, reflect, symmetric, wrap };

// Consecutive positions whose sources are evenly spaced.
template <class Position>
struct BasicSegment {
  Position count;
  Position source;  // of the first
  int step;         // 1, 0 or -1
  bool fill;        // they take the fill value, and have no source
};

using Segment = BasicSegment<int64_t>;

// In the modes that repeat, the extent is at least 2: a single cell is extended in edge mode.
template <class Position>
struct IndexMap {
  Position extent;
  Mode mode;

  // The distance after which the sources repeat, or 0 if they do not.
  PYOPS_INLINE Position period() const {
    switch (mode) {
      case Mode::reflect: return 2 * extent - 2;
      case Mode::symmetric: return 2 * extent;
      case Mode::wrap: return extent;
      default: return 0;
    }
  }

  PYOPS_INLINE bool mirrors() const { return mode == Mode::reflect || mode == Mode::symmetric; }

  // In the modes that mirror, a position p from the extent to the period reads cell mirror() - p.
  PYOPS_INLINE Position mirror() const { return 2 * extent - (mode == Mode::reflect ? 2 : 1); }

  // The segment that starts at a position. One that never ends by itself is cut at `end`.
  PYOPS_INLINE BasicSegment<Position> segment_at(Position at, Position end) const {
    if (at >= 0 && at < extent) return {extent - at, at, 1, false};
    if (mode == Mode::constant || mode == Mode::edge) {
      return {at < 0 ? -at : end - at, at < 0 ? 0 : extent - 1, 0, mode == Mode::constant};
    }
    const Position cycle = period();
    if (at < -cycle || at >= 2 * cycle) at %= cycle;
    if (at < 0) at += cycle;
    if (at >= cycle) at -= cycle;
    if (at < extent) return {extent - at, at, 1, false};
    return {cycle - at, mirror() - at, -1, false};
  }

  // For kernels without branches. A position p that is less than an extent outside the source reads
  // low + slope * p before it, and high + slope * p after it. Constant mode gives cell 0.
  struct Beyond {
    Position low, high, slope;
  };

  PYOPS_INLINE Beyond beyond() const {
    if (mirrors()) return {mirror() - period(), mirror(), -1};
    if (mode == Mode::wrap) return {extent, -extent, 1};
    return {0, mode == Mode::edge ? extent - 1 : 0, 0};
  }

  // Likewise, for a position that is not negative and, if there is a period, is less than that.
  // Constant mode gives the nearest cell.
  struct Folded {
    Position mirror, last;

    PYOPS_INLINE Position source_of(Position at) const {
      return lesser(lesser(at, mirror - at), last);
    }
  };

  PYOPS_INLINE Folded folded() const {
    constexpr auto kLargest = static_cast<Position>(std::make_unsigned_t<Position>(-1) >> 1);
    return {mirrors() ? mirror() : kLargest, extent - 1};
  }
};

// The cells of a result that read one cell of the source, in rising order. Their distances
// alternate between two values.
template <class Index>
struct Readers {
  Index position;
  Index step;
  Index two_steps;
  Index end;

  PYOPS_INLINE bool valid() const { return position < end; }
  PYOPS_INLINE void next() {
    position += step;
    step = two_steps - step;
  }
};

// The inverse of an IndexMap, for a result of `length` cells.
template <class Index>
struct IndexInverse {
  Index extent = 1;
  Index length = 1;
  Index period = 0;
  Index phase = 0;   // where the result has the source's cell 0; less than the period, if any
  Index mirror = 0;  // 0 in the modes that do not mirror
  bool repeats_ends = true;

  IndexInverse() = default;

  // An unsigned Index serves only a result that holds the whole source.
  template <class Position>
  PYOPS_INLINE IndexInverse(IndexMap<Position> map, Position own_phase, Position own_length)
      : extent(map.extent),
        length(own_length),
        period(map.period()),
        phase(own_phase),
        mirror(map.mirrors() ? map.mirror() : 0),
        repeats_ends(map.mode == Mode::edge) {}

  PYOPS_INLINE Readers<Index> readers(Index cell) const {
    if (period == 0) {
      Index first = phase + cell, end = first + 1;
      if constexpr (std::is_signed_v<Index>) {
        first = first < 0 ? 0 : first;
        end = lesser(end, length);
      }
      return {repeats_ends && cell == 0 ? 0 : first, 1, 2,
              repeats_ends && cell == extent - 1 ? length : end};
    }
    const auto reduced = [&](Index at) { return at < period ? at : at - period; };
    const Index a = reduced(phase + cell);
    const Index b = mirror == 0 ? a : reduced(phase + mirror - cell);
    if (a == b) return {a, period, 2 * period, length};
    return {a < b ? a : b, a < b ? b - a : a - b, period, length};
  }
};

}  // namespace pyops
