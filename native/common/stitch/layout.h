#pragma once

// What both back ends know of stitch. It is the gradient of a crop in constant mode, whose windows
// are the tiles and whose source is the result. The weight has the place of the std.

#include "common/crop/layout.h"
#include "core/reducers.h"

namespace pyops {

struct StitchLayout {
  // The operands are the result, the tiles, start, samples, the weight and what the result starts
  // from.
  static constexpr int kMostStitched = 4, kMostAxes = 12;

  CropLayout crop;  // its arrays are aligned, and the weights are of the dtype that is summed in
  Reduction reduction;
  bool has_weight;
  int weight_operand;

  CropCall bound(char* const* operands) const {
    CropCall call = crop.call;
    call.source = operands[0], call.windows = operands[1];
    call.start.data = operands[2];
    if (call.picks) call.samples.data = operands[3];
    if (has_weight) call.std.data = operands[weight_operand];
    return call;
  }
};

// Where a tile begins. One that is far outside is moved nearer, so that no sum overflows.
PYOPS_INLINE int64_t tile_start(const CropCall& call, const CropAxis& axis, int64_t tile) {
  const char* const cell =
      call.start.data + tile * call.start.window_step + axis.column * call.start.column_step;
  const int64_t start = call.start.dtype.size == 8 ? *reinterpret_cast<const int64_t*>(cell)
                                                   : *reinterpret_cast<const int32_t*>(cell);
  if (start >= 0) return lesser(start, axis.extent);
  return call.start.dtype.kind != Kind::integer ? axis.extent
         : start < -axis.length                 ? -axis.length
                                                : start;
}

}  // namespace pyops
