#pragma once

#include <cstdint>

#include "core/array_layout.h"
#include "core/remap_layout.h"

namespace pyops::cpu {

// Whether a result is better written past the caches, which it would outgrow with its input. That
// spares the processor from reading each line before it overwrites it. But Linux zeroes a new page
// through the caches, so ask once, before anything is written.

// For kernels that work in chunks. On new pages, plain stores gain 10 to 15% on an AMD EPYC, and
// lose up to 10% on an Intel Xeon.
bool worth_streaming(const Walk& walk, const char* data, int64_t cell_bytes);

// For a remap, which may be a part of a result of `bytes`. On new pages, plain stores gain 7 to
// 20% on two cores of either make.
bool worth_streaming(const RemapLayout& layout, const char* out, int64_t bytes);

// Likewise for any result of `bytes`, with a cell in its middle.
bool worth_streaming(const char* middle, int64_t bytes);

// Whether a streamed copy had better keep its source out of the caches too. That gains 10% on an
// AMD EPYC, and loses 25% on an Intel Xeon.
bool reads_past_caches();

}  // namespace pyops::cpu
