#pragma once

// The transposition of two axes. "Across" is the one that is dense in the input, and "down" the one
// that is dense in the output.

#include <cstdint>

#include "core/array_layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

struct Plane {
  char* to;
  const char* from;
  const char* next;  // the `from` of the next plane, which is only asked for
  int64_t cell;      // bytes
  int64_t across;
  int64_t across_in;
  int64_t across_out;
  int64_t down;
  const Walk* down_in;
  int64_t down_out;
};

// A block is `vectors` loads of 16 bytes, each cut into that many words and transposed. A shuffle
// of each vector before that gathers a channel of several pixels into a word, and one afterwards
// deals it out again. Both together pad cells of 3, 5, 6 or 7 bytes to words.
struct Block {
  int vectors = 0;  // 0 if cells have to move one at a time
  int across = 0;
  int down = 0;
  bool splits = false;
  bool joins = false;

  // Shuffled vectors reach past their block, by at most this many cells.
  int across_margin = 0;
  int down_margin = 0;

  uint8_t split[16] = {};
  uint8_t join[16] = {};

  Block() = default;

  // For planes with these strides, and at most these extents.
  explicit Block(const Plane& plane);
};

PYOPS_DECLARE_KERNEL(void move_plane(const Block& block, const Plane& plane))

}  // namespace pyops::cpu
