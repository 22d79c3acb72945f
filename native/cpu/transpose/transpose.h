#pragma once

#include <cstdint>

#include "core/copy_layout.h"
#include "cpu/runtime/isa.h"
#include "cpu/transpose/plane.h"

namespace pyops::cpu {

// A copy in tiles. A tile is transposed, a plane at a time, into a buffer that holds its output
// runs; these are then cast, copied or streamed to the result. Either step may be left out.
struct Transpose {
  CopyLayout layout;
  Tile tile;
  int64_t tile_count = 1;

  // The tile's axes, by their parts in the first step. Those of a side lie in memory as one.
  AxisList across;
  AxisList down;
  AxisList planes;
  Walk down_in;
  Block block;

  // The tile's axes, by their parts in the second step.
  AxisList run;
  AxisList runs;

  bool rearranges;    // whether there is a first step
  bool needs_buffer;  // whether there is a second, even if the result is not streamed
  Shape buffer_strides;
  int64_t buffer_bytes;

  explicit Transpose(CopyLayout copy);

  void copy(const char* in, char* out) const;

  // The first plane of a tile with these extents.
  Plane plane(const int64_t* extents, bool is_buffered, char* to, const char* from) const;

 private:
  void lay_out_buffer();
  void choose_plane();
};

// `buffer` is null if the second step is left out.
PYOPS_DECLARE_KERNEL(void copy_tiles(const Transpose& transpose, const char* in, char* out,
                                     int64_t begin, int64_t end, char* buffer, bool streams))

}  // namespace pyops::cpu
