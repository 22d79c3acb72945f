#pragma once

// Turns a fuzzer's bytes into arguments for the C functions: mostly sound, here and there hostile.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <vector>

#include "pyops.h"

using Numbers = std::vector<int64_t>;

// Once the bytes have run out, every choice is the plainest.
class Choices {
 public:
  Choices(const uint8_t* data, size_t size) : next_(data), end_(data + size) {}

  int byte() { return next_ == end_ ? 0 : *next_++; }
  int below(int limit) { return byte() % limit; }
  bool rarely() { return byte() >= 251; }

  int64_t hostile() {
    const int kind = byte();
    const uint64_t power = uint64_t{1} << below(64);
    const uint64_t near = kind & 1 ? power + below(5) - 2 : below(70);
    return static_cast<int64_t>(kind & 2 ? -near : near);
  }

  int64_t mostly(int64_t sound) { return rarely() ? hostile() : sound; }

  template <class T>
  T* mostly_there(T* pointer) {
    return rarely() ? nullptr : pointer;
  }

  int32_t rank() {
    constexpr int32_t kOdd[] = {0, 9, 37, 63, 64, 65, -1, -2, INT32_MAX, INT32_MIN};
    return byte() >= 240 ? kOdd[below(std::size(kOdd))] : 1 + below(4);
  }

  // A high rank gets extents of 1 and 2, so that some such plans are small enough to run.
  Numbers shape(int32_t rank) {
    Numbers extents(rank < 0 || rank > PYOPS_MAX_RANK + 1 ? 0 : rank);
    for (int64_t& extent : extents) {
      const int kind = byte();
      extent = rank > 4      ? 1 + (kind >= 232)
               : kind >= 250 ? hostile()
               : kind >= 225 ? 2 * byte()
                             : (kind + 2) % 9;
    }
    return extents;
  }

  // Of any order of axes, with gaps and reversals.
  Numbers strides(const Numbers& shape, int64_t element_size) {
    Numbers steps(shape.size());
    const size_t turn = byte() >= 192 ? byte() : 0;
    uint64_t step = element_size;
    for (size_t k = shape.size(); k-- > 0;) {
      const size_t axis = (k + turn) % shape.size();
      const int kind = shape.size() > 4 && shape[axis] == 1 ? 0 : byte();
      if (kind >= 200 && kind < 220) step += kind < 215 ? step : 1;
      steps[axis] = kind >= 251 ? hostile() : kind >= 245 ? 0 : kind >= 220 ? -step : step;
      step *= std::max<int64_t>(shape[axis], 1);
    }
    return steps;
  }

  int32_t float_dtype() { return perhaps_swapped(PYOPS_FLOAT16 + below(4)); }
  int32_t index_dtype() { return perhaps_swapped(PYOPS_INT8 + below(8)); }
  int32_t any_dtype() {
    return byte() >= 224 ? PYOPS_OPAQUE(mostly(below(40)) & INT32_MAX)
                         : perhaps_swapped(PYOPS_BOOL + below(15));
  }

 private:
  int32_t perhaps_swapped(int32_t dtype) { return mostly(dtype + PYOPS_SWAPPED * (byte() >= 240)); }

  const uint8_t* next_;
  const uint8_t* end_;
};

inline int64_t size_of(int32_t dtype) {
  constexpr int kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  const int32_t number = dtype & ~PYOPS_SWAPPED;
  if (dtype <= 0) return -int64_t{dtype};
  return number >= PYOPS_BOOL && number <= PYOPS_COMPLEX128 ? kSizes[number - PYOPS_BOOL] : 1;
}

// An array that, if it is small, has exactly the memory that its cells span.
class Array {
 public:
  Array(Choices& choices, int32_t dtype, int32_t rank, Numbers shape, Numbers strides)
      : shape_(std::move(shape)), strides_(std::move(strides)) {
    layout = {dtype, rank, shape_.data(), strides_.data()};
    constexpr double kMost = 1 << 17;
    double low = 0, high = size_of(dtype), cells = 1, reach = 1;
    for (size_t k = 0; k < shape_.size(); ++k) {
      const double span = (shape_[k] - 1.0) * strides_[k];
      (span < 0 ? low : high) += span;
      cells *= shape_[k];
      reach *= std::max<double>(shape_[k], 1);
    }
    if (cells == 0) low = high = 0;
    is_small =
        cells >= 0 && reach * std::max<int64_t>(size_of(dtype), 4) <= kMost && high - low <= kMost;
    if (!is_small) return;
    const size_t skew = choices.byte() >= 240;
    const size_t bytes = high - low + skew;
    memory_.reset(new uint8_t[bytes]);
    // Sparse bytes make small indices, and dense ones every kind of float.
    const int spacing = 1 << choices.below(4);
    const int mask = choices.byte();
    for (size_t k = 0; k < bytes; ++k) memory_[k] = k % spacing ? 0 : (k * 2654435761u >> 9) & mask;
    data = choices.mostly_there(memory_.get() + skew + static_cast<int64_t>(-low));
  }

  Array(Choices& choices, int32_t dtype, int32_t rank, const Numbers& shape)
      : Array(choices, dtype, rank, shape, choices.strides(shape, size_of(dtype))) {}

  // The layout, as a record holds it.
  Numbers words() const {
    Numbers all{layout.dtype, layout.rank};
    all.insert(all.end(), shape_.begin(), shape_.end());
    all.insert(all.end(), strides_.begin(), strides_.end());
    return all;
  }

  pyops_layout layout;
  bool is_small;
  void* data = nullptr;

 private:
  Numbers shape_;
  Numbers strides_;
  std::unique_ptr<uint8_t[]> memory_;
};
