#pragma once

#include <optional>
#include <vector>

#include "common/pad_grad/layout.h"
#include "core/array_layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// A dense dx as blocks, each of which spans the innermost axes. A batch of padded blocks is read
// into a buffer, where the pads of one axis after another are added to the cells that they came
// from.
struct PadGradBlocks {
  // A segment of a pad. Its places are those in a slab.
  struct Addition {
    int32_t to;
    int32_t from;
    int32_t count;  // positions along the axis
    int32_t step;   // of the targets: 1, 0 or -1
  };

  // Cells of short segments that are added to one cell together.
  struct Sum {
    static constexpr int kMostTerms = 4;

    int32_t to;
    int32_t count;
    int32_t from[kMostTerms];
  };

  // Additions move at least this much at a time, and twice as much if they reverse or total it.
  static constexpr int kLeastAddedBytes = 16;

  // A slab is one whole padded axis, with all that lies inside it.
  struct Fold {
    int32_t inner;  // cells to a position
    std::vector<Addition> additions;
    std::vector<Sum> sums;
    std::vector<int32_t> slabs;  // of a batch, but for those in the pads of earlier folds
    int32_t slabs_per_block;
  };

  DType dtype;
  Walk grad;
  std::vector<FoldedAxis<int64_t>> outer;  // there is at least one
  std::vector<Fold> folds;                 // likewise
  int64_t padded_cells = 1;                // of a block
  int64_t batch;                           // blocks
  // The cells of dx in each slab of the last fold.
  int32_t row_first;
  int32_t row_cells;

  // Gives nothing if no block is small enough, or its sums would need more precision.
  static std::optional<PadGradBlocks> of(const PadGradLayout& layout);

  int64_t cells() const { return int64_t{folds.back().slabs_per_block} * row_cells; }

  // A kernel has two buffers of this many cells, which includes a cache line that it may spoil.
  int64_t buffer_cells() const { return batch * padded_cells + 16; }
};

// Writes blocks [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void pad_grad_blocks(const PadGradBlocks& blocks, char* dx, const char* grad,
                                          void* buffers, int64_t begin, int64_t end))

}  // namespace pyops::cpu
