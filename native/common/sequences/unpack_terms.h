#pragma once

// The padded cells that unpack fills from one packed cell, whose gradient is their sum.

#include "common/sequences/map.h"

namespace pyops {

// Cell p is at `origin` + p * `stride` bytes.
struct UnpackTerms {
  int64_t origin = 0;
  int64_t stride = 0;
  Readers<int64_t> cells{0, 1, 2, 0};

  UnpackTerms() = default;

  // `map` is that of a pack, in any mode but the constant one.
  template <int kCapacity>
  PYOPS_INLINE UnpackTerms(const SequenceMap<uint64_t, kCapacity>& map, uint64_t position,
                           SampleStarts<uint64_t>& starts) {
    const SequenceRuleOptions& options = map.options;
    const auto place = map.locate(position);
    starts.advance_to(place.time);
    const int64_t sample = starts.low;
    if (sample == options.lengths.samples || place.time < starts[sample]) return;
    const int64_t length = starts[sample + 1] - starts[sample];
    int64_t cell = place.time - starts[sample];
    origin = place.source + sample * options.sample_stride;
    stride = options.time_stride;
    // Every mode treats both ends alike, so a row that is padded before is read from its end.
    if (options.pads_before) {
      cell = length - 1 - cell;
      origin += (options.padded - 1) * stride;
      stride = -stride;
    }
    const IndexMap<int64_t> row{length, length == 1 ? Mode::edge : options.mode};
    cells = IndexInverse<int64_t>(row, int64_t{0}, options.padded).readers(cell);
  }
};

// Sums of float32 are long enough, with wide pads, to need more bits.
template <class T>
using UnpackSum = std::conditional_t<kIsHalf<T>, float, double>;

}  // namespace pyops
