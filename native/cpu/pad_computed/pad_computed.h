#pragma once

// The steps of pad's computed modes. `first` is the start of the first line.

#include "common/pad_computed/extension.h"
#include "common/pad_computed/statistic.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

void run_lines(const Extension& extension, const Walk& lines, char* first);
void run_lines(const Statistic& statistic, const Walk& lines, char* first);
void find_medians(const Statistic& statistic, const Walk& lines, char* first);

constexpr int kReducedBlockBytes = 1024;

// Memory to ask for while cells that are in the cache are reduced: `bytes` more with each block.
struct ReadAhead {
  const char* start = nullptr;
  int64_t bytes = 0;
  int64_t done = 0;
};

// Merges cells [begin, end) of `count` lines from `line` on into their reducer's states.
PYOPS_DECLARE_KERNEL(void reduce_lines(const Statistic& statistic, const Walk& lines,
                                       const char* first, int64_t line, int64_t count,
                                       int64_t begin, int64_t end, void* states, ReadAhead& ahead))

// Merges each of `slices` sets of states into the first, in order.
template <class Reducer>
void merge_slices(typename Reducer::State* states, int64_t slices, int64_t lines) {
  for (int64_t slice = 1; slice < slices; ++slice) {
    for (int64_t k = 0; k < lines; ++k) {
      states[k] = Reducer::merge(states[k], states[slice * lines + k]);
    }
  }
}

// Writes the statistics of `count` lines from `line` on.
template <class Reducer>
void write_results(const Statistic& statistic, const Walk& lines, char* first, int64_t line,
                   int64_t count, const typename Reducer::State* states) {
  const Reducer reducer(statistic);
  Cursor cursor(lines, line);
  for (int64_t k = 0; k < count; ++k, cursor.advance(1)) {
    statistic.write(first + cursor.offset(), reducer.result(states[k]));
  }
}

}  // namespace pyops::cpu
