#include "cpu/remap/remap.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/arithmetic.h"
#include "cpu/remap/tuning.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {
namespace {

// A load may take in the gap between two elements. Gaps below this size hold no page of their own.
constexpr int64_t kPageBytes = 4096;

// Whether the last axis is a short plain run, better moved as one block than walked as a line.
bool ends_in_block(const RemapLayout& layout) {
  const Axis& last = layout.axes.back();
  return layout.rank() > 1 && !last.padded() && last.in_stride == layout.item &&
         last.out_stride == layout.item && last.extent * layout.item < kLongRowBytes;
}

// Whether vectors can be filled by copying or reversing the line's blocks as they lie.
bool moves_in_runs(const Axis& line, int64_t block) {
  const bool is_word = block <= 8 && (block & (block - 1)) == 0;
  return line.in_stride == block || line.in_stride == 0 || (line.in_stride == -block && is_word) ||
         block >= ShuffleStep::kBytes;
}

// The outermost axis that can be the line of shuffled cells, or -1 if there is none.
int shuffled_line(const RemapLayout& layout) {
  int line = -1;
  for (int k = layout.rank() - 1; k >= 0; --k) {
    if (!layout.out_dense(k) || layout.out_items(k + 1) * layout.item > kMaxShuffledCellBytes)
      break;
    line = k;
    if (std::abs(layout.axes[k].in_stride) >= kPageBytes) break;
  }
  return line;
}

}  // namespace

Remap::Remap(RemapLayout elements) : layout(std::move(elements)), element_size(layout.item) {
  out_dense = layout.out_dense();
  if (layout.axes.empty()) layout.axes.push_back({1, element_size, element_size});

  int line = layout.rank() - (ends_in_block(layout) ? 2 : 1);
  const int64_t block = layout.out_items(line + 1) * element_size;
  const bool in_runs = layout.axes[line].length() * block >= kLongRowBytes
                           ? moves_in_runs(layout.axes[line], block)
                           : line == 0;
  if (!in_runs && element_size <= ShuffleStep::kBytes && !layout.source_span().empty()) {
    if (const int outer = shuffled_line(layout); outer >= 0 && outer <= line) {
      line = outer;
      const std::vector<ByteSource> cell = byte_sources(layout, line + 1);
      const Axis& axis = layout.axes[line];
      one_cell = ShuffleProgram(cell, 1, 0, element_size);
      const int64_t cells = std::min(divide_up(kShuffleGroupBytes, cell.size()), axis.extent);
      const Span span = layout.source_span(line);
      const bool is_close = std::abs(axis.in_stride) < kPageBytes;
      line_reach = is_close ? span.high : span.low;
      if (cells > 1 && is_close) group = ShuffleProgram(cell, cells, axis.in_stride, element_size);
    }
  }
  layout.item = layout.out_items(line + 1) * element_size;
  layout.axes.resize(line + 1);
  if (line == 0) layout.axes.insert(layout.axes.begin(), Axis{});
  cell_count = layout.out_items();
  // Shuffles spoil the bytes that follow them, so they have to go in order.
  const int64_t line_bytes = layout.axes.back().length() * layout.item;
  lines_at_once = one_cell.steps.empty() ? divide_up(kLineBatchBytes, line_bytes) : 1;
  can_stream = layout.item <= kStreamPieceBytes &&
               (out_dense ||
                (layout.axes.back().out_stride == layout.item && line_bytes >= kStreamPieceBytes));
}

void Remap::run(const char* in, const char* fill, char* out) const {
  run(in, fill, out, can_stream && worth_streaming(layout, out, cell_count * layout.item));
}

void Remap::run(const char* in, const char* fill, char* out, bool streams) const {
  char padded_fill[ShuffleStep::kBytes] = {};
  if (fill != nullptr && element_size < ShuffleStep::kBytes) {
    fill = static_cast<char*>(std::memcpy(padded_fill, fill, element_size));
  }
  parallel_for(cell_count, cell_count * layout.item,
               [&](int64_t begin, int64_t end) { run_cells(in, fill, out, begin, end, streams); });
}

void Remap::run_cells(const char* in, const char* fill, char* out, int64_t begin, int64_t end,
                      bool streams) const {
  if (begin == end) return;
  PYOPS_ACTIVE_KERNEL(remap_cells)(*this, in + layout.in_offset, fill, out + layout.out_offset,
                                   begin, end, streams && can_stream);
}

}  // namespace pyops::cpu
