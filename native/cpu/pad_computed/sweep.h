#pragma once

#include <vector>

#include "common/pad_computed/statistic.h"
#include "core/array_layout.h"
#include "cpu/remap/remap.h"

namespace pyops::cpu {

// Copies the interior of a pad in bands, and finds the statistics of its lines while each band is
// in the cache. Lines that lie in a pad are left to later steps.
class Sweep {
 public:
  // `padded` is not simplified. `axes` are those whose pads take one rule's statistic of the whole
  // line. The sweep may serve only some of them.
  Sweep(const RemapLayout& padded, DType dtype, Statistic::Rule rule, const AxisList& axes);

  bool serves(int axis) const;

  void run(const char* in, char* out) const;

 private:
  // One axis's statistic, with the input's stride and the result's targets.
  struct Lines {
    int axis;
    Statistic statistic;
    Walk in;
    Walk out;
  };

  template <class Reducer>
  class Run;

  Remap interior_;
  int64_t in_offset_;
  int64_t out_offset_;
  int64_t bytes_;
  std::vector<Lines> lines_;  // from the outermost axis
  int64_t groups_ = 1;        // the cells of the axes outside the first of lines_
};

}  // namespace pyops::cpu
