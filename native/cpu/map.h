#pragma once

#include "core/convert.h"
#include "core/map_layout.h"
#include "cpu/isa.h"

namespace pyops::cpu {

// Runs functor number `instance` of kFunctors.
void map(int instance, const MapLayout& layout, char* const* operands);

void convert(const MapLayout& layout, Conversion conversion, char* to, const char* from);

// Writes cells [begin, end) of the result.
PYOPS_DECLARE_KERNEL(void map_cells(int instance, const MapLayout& layout, char* const* operands,
                                    int64_t begin, int64_t end, bool streams))

}  // namespace pyops::cpu
