#pragma once

// What both back ends know of crop and crop_grad before a call.

#include <vector>

#include "common/crop/call.h"
#include "core/array_layout.h"

namespace pyops {

struct CropLayout {
  // A kernel's operands. A list is a table of pointers in host memory.
  enum Operand {
    kResult,
    kInput,
    kStart,
    kSamples,
    kFlip,
    kConstant,
    kMean,
    kStd,
    kExtent,
    kOperands
  };
  enum class Given : uint8_t { no, by_value, as_array };

  // The highest rank, and an axis for the parts of a cell.
  static constexpr int kMostAxes = 65;

  CropCall call;               // with no pointers
  std::vector<CropAxis> axes;  // from the innermost of the result, once simplified
  std::vector<int64_t> table;  // of a list, with no pointers
  bool gradient = false;       // the source is the result
  Given given[kOperands] = {};
  int32_t constant_bytes = 0;  // of a whole cell

  Operand source() const { return gradient ? kResult : kInput; }
  Operand windows() const { return gradient ? kInput : kResult; }

  int rank() const { return static_cast<int>(axes.size()); }

  // The cells of one window, or for the gradient of one source.
  int64_t result_cells() const;

  // All of an array's strides, or-ed.
  uint64_t source_stride_bits() const;
  uint64_t window_stride_bits() const;

  // An axis's stride in each source of a list, or its only one.
  Shape source_strides(const CropAxis& axis) const;

  bool fills() const;
  bool has_empty_source() const;

  // Sorts the axes. Of those that are taken whole, it drops the ones of one cell, and merges
  // neighbours that step through every array as one. At least one axis remains.
  void simplify();
};

// A layout's call with the pointers of one run.
struct BoundCrop {
  CropCall call;
  std::vector<int64_t> table;
  uint64_t source_bits = 0;  // the pointers to the sources, or-ed

  BoundCrop(const CropLayout& layout, char* const* operands);
  BoundCrop(const BoundCrop&) = delete;
};

}  // namespace pyops
