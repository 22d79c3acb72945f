#pragma once

// The fuzz targets of resize, erase and stitch. The arrays' random bytes are the windows.

#include "runs.h"

// A source, windows of it, and the axes that they are taken on.
struct Windowed {
  int32_t rank;
  Numbers source, windows, columns;
  std::vector<int32_t> axes;

  Windowed(Choices& c, bool picks) : rank(2 + c.below(3)), source(c.shape(rank)), windows(source) {
    if (picks) windows[0] = c.below(9);
    for (int k = 1; k < rank; ++k) {
      if (k > 1 && c.below(3) == 0) continue;
      axes.push_back(c.mostly(k));
      windows[k] = c.mostly(c.below(40));
    }
    columns = {windows[0], int64_t(axes.size())};
  }
};

template <class... Arrays>
bool are_small(const Arrays&... arrays) {
  return (arrays.is_small && ...);
}

inline const pyops_layout* layout_if(bool is_wanted, const Array& array) {
  return is_wanted ? &array.layout : nullptr;
}

inline bool fuzz_resize(Choices& c, bool gradient) {
  const int32_t dtype = gradient ? c.float_dtype() : c.any_dtype();
  const bool picks = c.byte() >= 160, computes = dtype > 0 && c.below(2);
  const Windowed own(c, picks);
  const Array x = operand(c, dtype, own.rank, own.source, false);
  const Array out = operand(c, computes ? c.float_dtype() : dtype, own.rank, own.windows, false);
  const Array start = operand(c, c.below(2) ? c.float_dtype() : PYOPS_INT8, 2, own.columns, true);
  const Array extent = operand(c, c.below(2) ? c.float_dtype() : PYOPS_UINT8, 2, own.columns, true);
  const Array samples = operand(c, c.index_dtype(), 1, {own.windows[0]}, false);
  const Array flip = operand(c, PYOPS_BOOL, 2, own.columns, true);
  const Array constant = operand(c, dtype, own.rank, own.windows, true);
  const Array std = operand(c, c.float_dtype(), own.rank, own.windows, true);
  const pyops_resize_options options{sizeof options,
                                     int32_t(own.axes.size()),
                                     c.mostly_there(own.axes.data()),
                                     int32_t(c.mostly(c.below(6))),
                                     int32_t(c.below(2)),
                                     int32_t(c.below(2)),
                                     c.byte() < 240,
                                     layout_if(c.below(2), start),
                                     layout_if(c.below(2), extent),
                                     layout_if(picks, samples),
                                     layout_if(c.below(2), flip),
                                     layout_if(c.below(2), constant),
                                     layout_if(computes && c.below(2), std),
                                     layout_if(computes && c.below(2), std),
                                     0,
                                     c.byte() < 224,
                                     0};
  const pyops_resize_data data{start.data,    extent.data, samples.data, flip.data,
                               constant.data, std.data,    std.data};
  return plan_and_run(
      c, are_small(x, out, start, extent, samples, flip, constant, std),
      [&](auto p) {
        return gradient
                   ? pyops_resize_grad_plan(&out.layout, &x.layout, c.mostly_there(&options), p)
                   : pyops_resize_plan(&x.layout, &out.layout, c.mostly_there(&options), p);
      },
      [&](auto p, auto at) {
        return gradient ? pyops_resize_grad_run(p, out.data, c.mostly_there(&data), x.data, at)
                        : pyops_resize_run(p, x.data, c.mostly_there(&data), out.data, at);
      });
}

inline bool fuzz_erase(Choices& c) {
  const int32_t dtype = c.any_dtype();
  const Windowed own(c, false);
  const Numbers boxes =
      c.below(2) ? own.columns : Numbers{own.columns[0], c.below(4), own.columns[1]};
  const Array x = operand(c, dtype, own.rank, own.source, false),
              out = operand(c, dtype, own.rank, own.source, false);
  const Array start = operand(c, c.index_dtype(), boxes.size(), boxes, false);
  const Array extent = operand(c, c.index_dtype(), boxes.size(), boxes, true);
  const Array value = operand(c, dtype, own.rank, own.source, true);
  return plan_and_run(
      c, are_small(x, out, start, extent, value),
      [&](auto p) {
        return pyops_erase_plan(&x.layout, &start.layout, &extent.layout, &value.layout,
                                &out.layout, own.axes.data(), own.axes.size(), p);
      },
      [&](auto p, auto at) {
        return pyops_erase_run(p, x.data, start.data, extent.data, value.data, out.data, at);
      },
      Packed("erase", x, start, extent, value, out, own.axes));
}

inline bool fuzz_stitch(Choices& c) {
  const int32_t dtype = c.below(2) ? c.float_dtype() : c.any_dtype();
  const bool picks = c.byte() >= 128;
  const Windowed own(c, picks);
  const Array tiles = operand(c, dtype, own.rank, own.windows, false);
  const Array out = operand(c, dtype, own.rank, own.source, false),
              into = operand(c, dtype, own.rank, own.source, false);
  const Array start = operand(c, c.below(2) ? PYOPS_INT8 : c.index_dtype(), 2, own.columns, false);
  const Array samples = operand(c, c.index_dtype(), 1, {own.windows[0]}, false);
  const Array weight = operand(c, c.float_dtype(), own.rank, own.windows, true);
  const pyops_stitch_options options{sizeof options,
                                     int32_t(own.axes.size()),
                                     c.mostly_there(own.axes.data()),
                                     layout_if(picks, samples),
                                     layout_if(c.below(3) == 0, weight),
                                     layout_if(c.below(2), into),
                                     int32_t(c.mostly(c.below(5))),
                                     c.byte() < 224};
  const pyops_stitch_data data{start.data, samples.data, weight.data, into.data};
  return plan_and_run(
      c, are_small(tiles, out, into, start, samples, weight),
      [&](auto p) {
        return pyops_stitch_plan(&tiles.layout, &start.layout, &out.layout,
                                 c.mostly_there(&options), p);
      },
      [&](auto p, auto at) {
        return pyops_stitch_run(p, tiles.data, c.mostly_there(&data), out.data, at);
      });
}
