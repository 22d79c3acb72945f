#pragma once

#include <cstdint>
#include <vector>

#include "core/remap_layout.h"

namespace pyops::cpu {

// Loads 16 bytes, rearranges them and stores 16 bytes. Only the first `count` are right; the next
// step overwrites the others.
struct ShuffleStep {
  static constexpr int kBytes = 16;
  static constexpr uint8_t kFill = 0x80;

  // Per output byte: an index into the load, or kFill plus an index into the fill value.
  uint8_t control[kBytes];
  int32_t source;
  uint16_t target;
  uint16_t count;
};

// The steps that write a fixed number of consecutive cells.
struct ShuffleProgram {
  std::vector<ShuffleStep> steps;
  int64_t cells = 0;
  // Whether the cells' sources span a whole load. If so, no load leaves that span.
  bool can_load = false;

  ShuffleProgram() = default;

  // Cell k reads `cell` moved by k * stride bytes. Elements are at most 16 bytes.
  ShuffleProgram(const std::vector<ByteSource>& cell, int64_t cells, int64_t stride,
                 int64_t element_size);
};

}  // namespace pyops::cpu
