#include "cpu/runtime/shuffle_program.h"

#include <algorithm>

namespace pyops::cpu {
namespace {

// The range of source offsets that some output bytes read.
struct Window {
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;

  Window with(ByteSource byte) const {
    return byte.fill ? *this : Window{std::min(first, byte.offset), std::max(last, byte.offset)};
  }
  int64_t size() const { return first > last ? 0 : last - first + 1; }
};

}  // namespace

ShuffleProgram::ShuffleProgram(const std::vector<ByteSource>& cell, int64_t cell_count,
                               int64_t stride, int64_t element_size)
    : cells(cell_count) {
  constexpr int kBytes = ShuffleStep::kBytes;
  std::vector<ByteSource> bytes;
  bytes.reserve(cells * cell.size());
  Window all;
  for (int64_t k = 0; k < cells; ++k) {
    for (const ByteSource& byte : cell) {
      bytes.push_back({byte.offset + k * stride, byte.fill});
      all = all.with(bytes.back());
    }
  }
  can_load = all.size() >= kBytes;

  for (size_t begin = 0, end = 0; begin < bytes.size(); begin = end) {
    Window window;
    while (end < std::min(bytes.size(), begin + kBytes) &&
           window.with(bytes[end]).size() <= kBytes) {
      window = window.with(bytes[end++]);
    }
    ShuffleStep step{};
    step.source = can_load ? std::min(window.first, all.last + 1 - kBytes) : all.first;
    step.target = begin;
    step.count = end - begin;
    for (size_t k = begin; k < end; ++k) {
      step.control[k - begin] =
          bytes[k].fill ? ShuffleStep::kFill + k % element_size : bytes[k].offset - step.source;
    }
    steps.push_back(step);
  }
}

}  // namespace pyops::cpu
