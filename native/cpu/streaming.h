#pragma once

#include <cstdint>

namespace pyops::cpu {

// Whether a result of this size is better written past the caches, which it would outgrow with its
// input. That spares the processor from reading each line before it overwrites it.
bool worth_streaming(int64_t bytes);

// Whether a streamed copy had better keep its source out of the caches too. That gains 10% on an
// AMD EPYC, and loses 25% on an Intel Xeon.
bool reads_past_caches();

}  // namespace pyops::cpu
