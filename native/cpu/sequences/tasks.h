#pragma once

// Shares a SequenceLayout's items among threads, and gives each the starts of its samples.

#include <functional>

#include "common/sequences/map.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Every axis has extent 2 or more, and the result's size fits 63 bits.
using HostSequenceMap = SequenceMap<uint64_t, 64>;
using HostStarts = SampleStarts<uint64_t>;

struct SequencePlan {
  SequenceLayout layout;
  HostSequenceMap map;
  bool out_dense;
  int64_t short_row_bytes;  // of a padded row, or 0 if the kernel for short rows does not serve
  int block_axes;           // the short inner axes of a roll that move by a table, or 0
  bool rolls_lines;         // many at a time

  explicit SequencePlan(const SequenceLayout& layout);
};

// Items [begin, end) of one call's result.
struct SequenceTask {
  SequenceArrays arrays;
  SampleIntegers values;
  int64_t begin;
  int64_t end;
  HostStarts starts;
};

void for_each_task(const SequencePlan& plan, char* const* operands,
                   const std::function<void(const SequenceTask&)>& body);

PYOPS_DECLARE_KERNEL(void write_sequences(const SequencePlan& plan, const SequenceTask& task,
                                          bool streams))
PYOPS_DECLARE_KERNEL(void roll_planes(const SequencePlan& plan, const SequenceArrays& arrays))
PYOPS_DECLARE_KERNEL(void sum_unpacked(const SequencePlan& plan, const SequenceTask& task,
                                       DType dtype))

}  // namespace pyops::cpu
