#pragma once

#include <cstdint>

#include "core/remap_layout.h"
#include "cpu/runtime/isa.h"
#include "cpu/runtime/shuffle_program.h"

namespace pyops::cpu {

// A remap seen as lines of cells. One axis is the line, the axes inside it make up a cell, and
// those outside it choose the line. A cell is either a block of bytes, or shuffled.
struct Remap {
  RemapLayout layout;  // has an outer axis or more, and then the line; its item is a cell
  int64_t element_size;
  int64_t cell_count;
  bool out_dense;
  bool can_stream;
  int64_t lines_at_once;    // how many lines are written segment by segment together
  int64_t line_reach = 0;   // a shuffle may load up to here, counted from a line's source
  ShuffleProgram one_cell;  // has no steps if cells are blocks
  ShuffleProgram group;     // several cells of the line's interior

  explicit Remap(RemapLayout elements);

  // A null `fill` stands for zeros.
  void run(const char* in, const char* fill, char* out) const;

  // For a part of a larger result, which decides whether it is streamed.
  void run(const char* in, const char* fill, char* out, bool streams) const;

  // Writes cells [begin, end) on this thread. `fill` is null, or holds at least 16 bytes.
  void run_cells(const char* in, const char* fill, char* out, int64_t begin, int64_t end,
                 bool streams) const;
};

PYOPS_DECLARE_KERNEL(void remap_cells(const Remap& remap, const char* in, const char* fill,
                                      char* out, int64_t begin, int64_t end, bool streams))

}  // namespace pyops::cpu
