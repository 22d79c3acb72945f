#pragma once

#include <cstdint>

#include "core/array_layout.h"
#include "core/remap_layout.h"

namespace pyops::cpu {

// Whether a result is better written past the caches, which it would outgrow with its input. That
// spares the processor from reading each line before it overwrites it. But Linux zeroes a new page
// through the caches, and there plain stores are 10 to 30% faster on an AMD EPYC. So ask once,
// before anything is written.
bool worth_streaming(const Walk& walk, const char* data, int64_t cell_bytes);

// The layout may be a part of the result, which has `bytes` in all.
bool worth_streaming(const RemapLayout& layout, const char* out, int64_t bytes);

// Whether a streamed copy had better keep its source out of the caches too. That gains 10% on an
// AMD EPYC, and loses 25% on an Intel Xeon.
bool reads_past_caches();

}  // namespace pyops::cpu
