#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Converts dense cells of any alignment and byte order, as Conversion does.
PYOPS_DECLARE_KERNEL(void cast_run(DType to_dtype, DType from_dtype, char* to, const char* from,
                                   int64_t count))

}  // namespace pyops::cpu
