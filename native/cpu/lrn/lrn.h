#pragma once

#include "common/lrn/layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Every layout is seen as one stream of cells in which a channel's neighbours are `columns` away.
// The stream is a series of lines, at whose ends the windows stop. A line is all the channels of
// one pixel or, where there are planes, of some neighbouring pixels.
struct LrnStream {
  LrnLayout layout;
  int64_t columns = 1;
  int64_t last_columns;  // that a plane's last line really has; the others are holes
  int64_t lines_per_plane = 1;
  int64_t piece;            // cells that are computed at once
  int64_t batch;            // cells between two moves of the halo
  std::vector<Walk> walks;  // of each operand, through the holes too

  explicit LrnStream(const LrnLayout& layout);

  int64_t count() const { return walks[0].count; }
  int64_t line_cells() const { return layout.channels * columns; }
  int64_t halo() const { return (layout.before + layout.after) * columns; }

  // A kernel has kWindowBuffers of this many cells.
  int64_t buffer_cells() const;

  void run(char* const* operands) const;
};

constexpr int kWindowBuffers = 5;

// Kernels compute whole blocks of cells, and may use that many past those that they want.
constexpr int64_t kWindowBlockCells = 128;

// Writes the results among cells [begin, end) of the stream. The buffers are zeroed.
PYOPS_DECLARE_KERNEL(void lrn_cells(const LrnStream& stream, char* const* operands, void* buffers,
                                    int64_t begin, int64_t end))

}  // namespace pyops::cpu
