#pragma once

// The fuzz targets of scatter, segment_reduce, packing by a mask, and the places of packed cells.

#include "resizes.h"

inline bool fuzz_scatter(Choices& c, bool has_segments) {
  const int32_t dtype = c.any_dtype(), rank = 1 + c.below(3),
                axis = has_segments ? 0 : c.below(rank);
  const int32_t reduce = c.mostly(c.below(5)), has_offsets = c.below(2);
  Numbers shape = c.shape(rank), slots = shape;
  slots[axis] = c.below(40);
  const Array values = operand(c, dtype, rank, shape, false);
  const Array out = operand(c, dtype, rank, slots, false),
              into = operand(c, dtype, rank, slots, false);
  const Array index = has_segments ? operand(c, c.index_dtype(), 1, {slots[0] + has_offsets}, false)
                                   : operand(c, c.index_dtype(), rank, shape, true);
  const pyops_index_options rule{sizeof rule, axis, int32_t(c.mostly(c.below(4))), 0, 0, 0, 0};
  const pyops_sequence_options options{sizeof options, 0, 0, has_offsets, 0, c.byte() < 224};
  return plan_and_run(
      c, are_small(values, out, into, index),
      [&](auto p) {
        return has_segments
                   ? pyops_segment_reduce_plan(&values.layout, &index.layout, &out.layout, &options,
                                               reduce, p)
                   : pyops_scatter_plan(&values.layout, &index.layout, layout_if(c.below(2), into),
                                        &out.layout, &rule, reduce, p);
      },
      [&](auto p, auto at) {
        return has_segments
                   ? pyops_segment_reduce_run(p, values.data, index.data, out.data, at)
                   : pyops_scatter_run(p, values.data, index.data, into.data, out.data, at);
      });
}

inline bool fuzz_by_mask(Choices& c) {
  const int32_t dtype = c.any_dtype(), rank = 2 + c.below(2), unchecked = c.byte() < 192;
  const Numbers shape = c.shape(rank);
  Numbers cells(shape.begin() + 1, shape.end());
  cells[0] = c.below(60);
  const Array padded = operand(c, dtype, rank, shape, false),
              packed = operand(c, dtype, rank - 1, cells, false);
  const Array mask =
      operand(c, c.below(2) ? PYOPS_BOOL : c.index_dtype(), 2, {shape[0], shape[1]}, false);
  const Array constant = operand(c, dtype, 0, {}, true);
  const bool packs = c.below(2);
  return plan_and_run(
      c, are_small(padded, packed, mask, constant),
      [&](auto p) {
        return packs ? pyops_pack_by_mask_plan(&padded.layout, &mask.layout, &packed.layout,
                                               unchecked, p)
                     : pyops_unpack_by_mask_plan(&packed.layout, &mask.layout,
                                                 layout_if(c.below(2), constant), &padded.layout,
                                                 unchecked, p);
      },
      [&](auto p, auto at) {
        return packs ? pyops_pack_by_mask_run(p, padded.data, mask.data, packed.data, at)
                     : pyops_unpack_by_mask_run(p, packed.data, mask.data, constant.data,
                                                padded.data, at);
      });
}

inline bool fuzz_places(Choices& c) {
  const bool gives_offsets = c.below(2);
  const int32_t rank = 1 + (gives_offsets && c.below(2)), unchecked = c.byte() < 192;
  const Numbers shape = c.shape(rank);
  const Array lengths = operand(c, c.index_dtype(), rank, shape, false);
  const Array out = operand(c, gives_offsets ? PYOPS_INT32 : PYOPS_INT64, 1,
                            {gives_offsets ? shape[0] % 1000 + 1 : c.below(90)}, false);
  return plan_and_run(
      c, are_small(lengths, out),
      [&](auto p) {
        return (gives_offsets ? pyops_sequence_offsets_plan : pyops_sequence_positions_plan)(
            &lengths.layout, &out.layout, unchecked, p);
      },
      [&](auto p, auto at) {
        return (gives_offsets ? pyops_sequence_offsets_run : pyops_sequence_positions_run)(
            p, lengths.data, out.data, at);
      });
}
