#pragma once

// The constants of lrn on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// lrn cuts planes so that a window's rows fit the L1 cache, and computes in pieces short enough
// for the memory that one asks for to arrive during it. Halving or doubling any of these changes
// the time by less than 10%.
constexpr int64_t kWindowHaloCells = 4 << 10;
constexpr int64_t kWindowPieceCells = 768;
constexpr int64_t kHalosPerBatch = 4;

}  // namespace pyops::cpu
