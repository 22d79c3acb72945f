#pragma once

// The fuzz target of crop and crop_grad. The arrays' random bytes are the starts and the samples.

#include "runs.h"

inline bool fuzz_crop(Choices& c, bool gradient) {
  const int32_t rank = 2 + c.below(3);
  const int32_t dtype = gradient ? c.float_dtype() : c.any_dtype();
  const bool picks = c.byte() >= 160, computes = dtype > 0 && c.below(2);
  Numbers source_shape = c.shape(rank), window_shape = source_shape;
  if (picks) window_shape[0] = c.below(9);
  std::vector<int32_t> axes, modes;
  for (int k = 1; k < rank; ++k) {
    if (c.below(3) == 0) continue;
    axes.push_back(c.mostly(k));
    modes.push_back(c.mostly(c.below(5)));
    window_shape[k] = c.mostly(c.below(40));
  }
  const Numbers columns{window_shape[0], int64_t(axes.size())};
  const Array x = operand(c, dtype, rank, source_shape, false);
  const Array out = operand(c, computes ? c.float_dtype() : dtype, rank, window_shape, false);
  const Array start = operand(c, c.index_dtype(), 2, columns, false);
  const Array samples = operand(c, c.index_dtype(), 1, {window_shape[0]}, false);
  const Array flip = operand(c, PYOPS_BOOL, 2, columns, true);
  const Array constant = operand(c, dtype, rank, window_shape, true);
  const Array mean = operand(c, c.float_dtype(), rank, window_shape, true);
  const Array std = operand(c, c.float_dtype(), rank, window_shape, true);

  Packed fields(gradient ? "crop_grad" : "crop", x, start, out, axes, modes);
  bool is_small = x.is_small && out.is_small && start.is_small;
  const auto given = [&](const Array& array, bool is_wanted) {
    is_wanted ? fields.add(array) : fields.add_absent();
    is_small &= array.is_small;
    return is_wanted ? &array.layout : nullptr;
  };
  const pyops_crop_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                  c.rarely() ? -1 : int32_t(axes.size()),
                                  c.mostly_there(axes.data()),
                                  modes.data(),
                                  given(samples, picks),
                                  given(flip, c.below(2)),
                                  given(constant, c.below(2)),
                                  given(mean, computes && c.below(2)),
                                  given(std, computes && c.below(2)),
                                  0,
                                  c.byte() < 224,
                                  0};
  fields.add(record.clamp_samples);
  const pyops_crop_data data{start.data,    samples.data, flip.data,
                             constant.data, mean.data,    std.data};
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, is_small,
      [&](auto p) {
        return gradient
                   ? pyops_crop_grad_plan(of(out), of(start), of(x), c.mostly_there(&record), p)
                   : pyops_crop_plan(of(x), of(start), of(out), c.mostly_there(&record), p);
      },
      [&](auto p, auto at) {
        return gradient ? pyops_crop_grad_run(p, out.data, c.mostly_there(&data), x.data, at)
                        : pyops_crop_run(p, x.data, c.mostly_there(&data), out.data, at);
      },
      fields);
}
