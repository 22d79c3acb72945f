#include "cpu/sequences/places.h"

namespace pyops::cpu {
namespace {

const KernelName kByLengths{Device::cpu, "places.by_lengths"};
const KernelName kByMask{Device::cpu, "places.by_mask"};

void by_lengths(PlacesLayout layout, char* out) {
  const Lengths& lengths = layout.lengths;
  const int64_t none = layout.what == layout.samples ? lengths.samples : 0;
  int64_t start = lengths.first_start<int64_t>(), cell = 0;
  for (; layout.what != layout.offsets && cell < start; ++cell) layout.put(out, cell, none);
  for (int64_t sample = 0; sample < lengths.samples; ++sample) {
    const int64_t end = lengths.combine(start, lengths.term<int64_t>(sample));
    if (layout.what == layout.offsets) layout.put(out, sample, start);
    for (; layout.what != layout.offsets && cell < end; ++cell) {
      layout.put(out, cell, layout.what == layout.samples ? sample : cell - start);
    }
    start = end;
  }
  if (layout.what == layout.offsets) return layout.put(out, lengths.samples, start);
  for (; cell < layout.count; ++cell) layout.put(out, cell, none);
}

void by_mask(PlacesLayout layout, const char* mask, char* out) {
  const int64_t rows = layout.lengths.samples, total = layout.lengths.total;
  int64_t before = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (layout.what == layout.offsets) layout.put(out, row, lesser(before, total));
    for (int64_t cell = 0; cell < layout.row_cells; ++cell) {
      const bool is_true = mask[row * layout.row_stride + cell * layout.cell_stride] != 0;
      layout.put_masked(out, row, cell, is_true, before);
      before += is_true;
    }
  }
  layout.require_room(before);
  if (layout.what == layout.offsets) layout.put(out, rows, lesser(before, total));
  for (; layout.what == layout.sources && before < layout.count; ++before)
    layout.put(out, before, layout.kNone);
}

}  // namespace

KernelPointer plan_places(const PlacesLayout& layout) {
  return named_kernel(
      layout.has_mask ? kByMask : kByLengths, [layout](char* const* operands, const Context&) {
        PlacesLayout own = layout;
        own.lengths.values.data = operands[1];
        layout.has_mask ? by_mask(own, operands[1], operands[0]) : by_lengths(own, operands[0]);
      });
}

}  // namespace pyops::cpu
