#pragma once

#include <cstdint>

#include "core/copy_layout.h"
#include "cuda/transpose/tiles.h"

namespace pyops::cuda {

// The tile kernel's arguments for a layout.
class TilePlan {
 public:
  // Any copy does, and the usual casts of aligned numbers in the machine's byte order.
  static bool suits(const CopyLayout& layout);

  explicit TilePlan(const CopyLayout& layout);

  // The pointers are those of the layout's cells with all indices 0, and are aligned to them.
  TileArgs args(const char* in, char* out) const;

  int64_t blocks = 1;
  int64_t shared_bytes;

 private:
  bool lay_out(const CopyLayout& layout, const Tile& tile);
  void lay_out_grid(const CopyLayout& layout, const Tile& tile);
  void choose_swizzle();

  TileArgs args_{};
  int out_size_;
  int64_t in_run_low_;
  // The bits of every distance between two runs of each array.
  int64_t in_steps_;
  int64_t out_steps_;
};

}  // namespace pyops::cuda
