#pragma once

// The steps of pad's computed modes. `first` is the start of the first line.

#include "core/extension.h"
#include "core/statistic.h"
#include "cpu/isa.h"

namespace pyops::cpu {

void run_lines(const Extension& extension, const Walk& lines, char* first);
void run_lines(const Statistic& statistic, const Walk& lines, char* first);
void find_medians(const Statistic& statistic, const Walk& lines, char* first);

// Merges cells [begin, end) of `count` lines from `line` on into their reducer's states.
PYOPS_DECLARE_KERNEL(void reduce_lines(const Statistic& statistic, const Walk& lines,
                                       const char* first, int64_t line, int64_t count,
                                       int64_t begin, int64_t end, void* states))

}  // namespace pyops::cpu
