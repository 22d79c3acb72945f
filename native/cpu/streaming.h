#pragma once

#include <cstdint>

namespace pyops::cpu {

// Whether a result of this size is better written past the caches, which it would outgrow with its
// input. That spares the processor from reading each line before it overwrites it.
bool worth_streaming(int64_t bytes);

}  // namespace pyops::cpu
