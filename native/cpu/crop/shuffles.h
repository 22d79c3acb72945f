#pragma once

// Gathers the rows of one window by byte shuffles, which are found once for all of them.

#include <memory>

#include "common/crop/call.h"
#include "cpu/runtime/shuffle.h"

namespace pyops::cpu::PYOPS_ISA {

class RowShuffles {
 public:
  static constexpr int kBytes = 16;

  // Returns false if a vector needs too many loads. Cells of the constant are left undefined.
  bool find(const AxisWindow& line, int64_t inner_cells, int64_t inner_stride, int size) {
    const int64_t along = (line.extent - 1) * line.stride;
    const int64_t within = (inner_cells - 1) * inner_stride;
    const int64_t low = std::min<int64_t>(along, 0) + std::min<int64_t>(within, 0);
    const int64_t high = std::max<int64_t>(along, 0) + std::max<int64_t>(within, 0) + size;
    if (!kHasShuffles || line.extent == 0 || high - low < kBytes || high - low > kNowhere / 2) {
      return false;
    }
    const int64_t vectors = divide_up(line.length * inner_cells * size, kBytes);
    if (!vectors_) {
      vectors_.reset(new Vector[vectors]);
      sources_.reset(new int32_t[vectors * kBytes]);
    }
    std::fill(list_sources(line, inner_cells, inner_stride, size), &sources_[vectors * kBytes],
              kNowhere);
    loads_ = 1;
    for (int64_t k = 0; k < vectors; ++k) {
      if (!cover(vectors_[k], &sources_[k * kBytes], high - kBytes)) return false;
    }
    return true;
  }

  // Writes `bytes` of each row, from the byte `first` on, which begins a vector. It may spoil the
  // rest of the last vector.
  void gather(Lines rows, int64_t first, int64_t bytes) const {
    const Vector* const begin = &vectors_[first / kBytes];
    const Vector* const end = begin + divide_up(bytes, kBytes);
    switch (loads_) {
      case 1: return gather<1>(rows, begin, end);
      case 2: return gather<2>(rows, begin, end);
      case 3: return gather<3>(rows, begin, end);
      default: return gather<kMostLoads>(rows, begin, end);
    }
  }

 private:
  static constexpr int kMostLoads = 4;
  static constexpr int32_t kNowhere = 1 << 30;
  static constexpr uint8_t kZero = 0x80;

  using Bytes = uint8_t __attribute__((vector_size(kBytes)));

  struct Vector {
    uint8_t controls[kMostLoads][kBytes];
    int32_t sources[kMostLoads];
  };

  // Lists the offset of each byte of a row, and returns the list's end.
  int32_t* list_sources(const AxisWindow& line, int inner_cells, int32_t inner_stride, int size) {
    const int pixel = inner_cells * size;
    int32_t* next = sources_.get();
    for (int64_t cell = 0; cell < line.length;) {
      const Segment segment = line.segment_at(cell);
      const int count = std::min(segment.count, line.length - cell);
      const int32_t step = segment.fill ? 0 : segment.step * line.stride;
      for (int k = 0; k < pixel; ++k) {
        const int32_t first =
            segment.fill ? kNowhere
                         : segment.source * line.stride + k / size * inner_stride + k % size;
        for (int j = 0; j < count; ++j) next[j * pixel + k] = first + j * step;
      }
      next += count * pixel;
      cell += count;
    }
    return next;
  }

  // No load begins after `last`.
  bool cover(Vector& vector, int32_t* __restrict sources, int32_t last) {
    std::memset(vector.controls, kZero, sizeof vector.controls);
    std::fill_n(vector.sources, kMostLoads, last);
    for (int load = 0;; ++load) {
      int32_t lowest = kNowhere;
#pragma GCC unroll 1
      for (int k = 0; k < kBytes; ++k) lowest = std::min(lowest, sources[k]);
      if (lowest == kNowhere) return true;
      if (load == kMostLoads) return false;
      const int32_t first = std::min(lowest, last);
      uint8_t control[kBytes];
#pragma GCC unroll 1
      for (int k = 0; k < kBytes; ++k) {
        const int32_t place = sources[k] - first;
        control[k] = place < kBytes ? place : kZero;
        sources[k] = place < kBytes ? kNowhere : sources[k];
      }
      std::memcpy(vector.controls[load], control, kBytes);
      // The loads that a vector does not need stay near those that it does.
      std::fill(vector.sources + load, vector.sources + kMostLoads, first);
      loads_ = std::max(loads_, load + 1);
    }
  }

  static PYOPS_INLINE Bytes shuffled(const char* from, const uint8_t* control) {
#if defined(__SSSE3__)
    return Bytes(_mm_shuffle_epi8(load<__m128i>(from), load<__m128i>(control)));
#elif defined(__aarch64__)
    return Bytes(vqtbl1q_u8(load<uint8x16_t>(from), load<uint8x16_t>(control)));
#else
    Bytes bytes{};
    for (int k = 0; k < kBytes; ++k) bytes[k] = control[k] == kZero ? 0 : from[control[k]];
    return bytes;
#endif
  }

  template <int kLoads>
  static void gather(Lines rows, const Vector* begin, const Vector* end) {
    for_each_line(rows, [=](char* to, const char* from) {
#pragma GCC unroll 2
      for (const Vector* vector = begin; vector != end; ++vector, to += kBytes) {
        Bytes bytes{};
        for (int k = 0; k < kLoads; ++k) {
          bytes |= shuffled(from + vector->sources[k], vector->controls[k]);
        }
        store(to, bytes);
      }
    });
  }

  std::unique_ptr<Vector[]> vectors_;
  std::unique_ptr<int32_t[]> sources_;
  int loads_ = 0;
};

}  // namespace pyops::cpu::PYOPS_ISA
