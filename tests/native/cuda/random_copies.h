#pragma once

// Random copies between strided arrays, with the right result of each.

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "core/array_layout.h"
#include "core/convert.h"

namespace pyops {

// An array that exactly fills its memory but for `lead` bytes, so that a sanitizer sees any excess.
struct RandomArray {
  ArrayLayout layout;
  std::vector<char> memory;
  int64_t origin;

  char* data() { return memory.data() + origin; }
};

class RandomCopies {
 public:
  RandomArray from;
  RandomArray to;
  std::vector<char> expected;  // of to.memory

  // Strides and pointers are multiples of the dtypes' alignments.
  void next() {
    const int rank = below(8) == 0 ? 5 + below(9) : below(5);
    Shape shape(rank);
    int64_t room = below(6) == 0 ? 150000 : 6000;
    for (int64_t& extent : shape) {
      const int64_t most = rank > 4 ? 3 : pick<int64_t>({4, 4, 20, 70, 300, 2000});
      extent = below(5) == 0 && rank < 5 ? 16 << below(4) : 1 + below(most);
      room /= extent = std::min(extent, room);
    }
    std::shuffle(shape.begin(), shape.end(), random_);
    DType source{Kind::opaque, false, pick({1, 1, 1, 2, 2, 2, 3, 4, 4, 5, 6, 8, 12, 16, 40})};
    DType target = source;
    while (below(3) == 0 || !(can_convert(source, target) || target.kind == Kind::boolean)) {
      source = number();
      target = number();
    }
    from = array(shape, source, true);
    to = array(shape, target, false);
    // Exponents stay below those of NaN, whose bits a cast need not keep.
    for (char& byte : from.memory)
      byte = below(7) == 0 ? 0 : random_() & (source == target ? ~0 : ~4);
    if (source != target && source.real_part().is_float()) {
      for (char& byte : from.memory) byte &= (byte & 0x78) == 0x78 ? 0xbf : 0xff;
    }
    expected = to.memory;
    AxisList axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    const Walk in(from.layout, axes), out(to.layout, axes);
    for (int64_t k = 0; k < in.count; ++k) {
      Conversion(source, target)(&expected[to.origin + out.offset_of(k)],
                                 from.data() + in.offset_of(k));
    }
  }

 private:
  int64_t below(int64_t limit) { return random_() % limit; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  DType number() {
    return pick<DType>({{Kind::boolean, false, 1},
                        dtype_of<int8_t>(),
                        dtype_of<uint8_t>(),
                        dtype_of<int16_t>(),
                        dtype_of<uint16_t>(),
                        dtype_of<int32_t>(),
                        dtype_of<uint32_t>(),
                        dtype_of<int64_t>(),
                        dtype_of<uint64_t>(),
                        dtype_of<Half>(),
                        dtype_of<BFloat16>(),
                        dtype_of<float>(),
                        dtype_of<double>(),
                        dtype_of<Complex<float>>(),
                        dtype_of<Complex<double>>()});
  }

  RandomArray array(const Shape& shape, DType dtype, bool may_repeat) {
    const int step = dtype.alignment();
    const bool is_dense = below(2) == 0;
    AxisList order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    ArrayLayout layout{dtype, shape, Shape(shape.size())};
    int64_t stride = dtype.size;
    for (const int k : order) {
      if (!is_dense && may_repeat && below(10) == 0) continue;
      if (!is_dense && below(4) == 0) stride += step * pick({1, 2, 3, 16});
      layout.strides[k] = shape[k] == 1 ? 0 : !is_dense && below(4) == 0 ? -stride : stride;
      stride *= shape[k];
    }
    const int64_t lead = below(2) * below(16) * step;
    const Span span = layout.span();
    return {layout, std::vector<char>(lead + span.size(), 0x55), lead - span.low};
  }

  std::mt19937_64 random_;
};

}  // namespace pyops
