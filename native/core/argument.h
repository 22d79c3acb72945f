#pragma once

// An array that a kernel reads a few numbers of, such as each sample's start or mean. It is used
// where it lies, in any dtype, byte order and alignment.

#include "core/convert.h"

namespace pyops {

PYOPS_OUTLINE int64_t read_integer(const char* cell, DType dtype) {
  int64_t value;
  Conversion(dtype, {Kind::integer, false, sizeof value})(reinterpret_cast<char*>(&value), cell);
  return value;
}

PYOPS_OUTLINE double read_real(const char* cell, DType dtype) {
  double value;
  Conversion(dtype, {Kind::real, false, sizeof value})(reinterpret_cast<char*>(&value), cell);
  return value;
}

// Rounds once to a float dtype.
PYOPS_OUTLINE void write_real(char* cell, double value, DType dtype) {
  Conversion({Kind::real, false, sizeof value}, dtype)(cell, reinterpret_cast<char*>(&value));
}

// If `data` is null, every cell is the value in `held`.
struct SampleArgument {
  alignas(16) char held[16] = {};
  const char* data = nullptr;
  int64_t window_step = 0;
  int64_t column_step = 0;
  DType dtype;
  bool plain = true;  // aligned, and in the machine's byte order

  void point_at(const char* array) {
    data = array;
    plain &= reinterpret_cast<uintptr_t>(array) % dtype.alignment() == 0;
  }

  PYOPS_INLINE const char* cells(int64_t window) const {
    return (data ? data : held) + window * window_step;
  }

  PYOPS_INLINE bool is(Kind kind, int size) const {
    return plain & (dtype.kind == kind) & (dtype.size == size);
  }

  // The bits of an unsigned one are kept.
  PYOPS_INLINE int64_t integer(const char* cell) const {
    if (plain && dtype.size == 8) return *reinterpret_cast<const int64_t*>(cell);
    if (is(Kind::integer, 4)) return *reinterpret_cast<const int32_t*>(cell);
    return read_integer(cell, dtype);
  }

  template <class Real>
  PYOPS_INLINE Real real(const char* cell) const {
    if (is(Kind::real, 4)) return *reinterpret_cast<const float*>(cell);
    if (is(Kind::real, 8)) return *reinterpret_cast<const double*>(cell);
    return read_real(cell, dtype);
  }
};

}  // namespace pyops
