#pragma once

// The fuzz targets of pack, unpack, sequence_mask, the flip by lengths and roll. Most runs leave
// their lengths unchecked, so that the kernels see the wild ones.

#include "runs.h"

inline bool fuzz_ragged(Choices& c, int which) {
  const int32_t mode = which == 2 || c.below(2) ? 0 : c.below(5);
  const pyops_sequence_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                      int32_t(c.mostly(mode)),
                                      c.below(2),
                                      which != 2 && c.below(2),
                                      c.below(2),
                                      c.byte() < 192};
  const int32_t dtype = which == 2                ? PYOPS_BOOL
                        : which == 0 && mode != 0 ? c.float_dtype()
                                                  : c.any_dtype();
  const int32_t rank = which == 2 ? 2 : 2 + c.below(3);
  Numbers shape = c.shape(rank);
  const Array padded = operand(c, dtype, rank, shape, false);
  const Array fill = operand(c, dtype, rank, shape, true);
  const Array lengths =
      operand(c, c.index_dtype(), 1, {int64_t(uint64_t(shape[0]) + record.has_offsets)}, false);
  shape.erase(shape.begin());
  shape[0] = c.mostly(c.below(60));
  const Array packed = operand(c, dtype, rank - 1, shape, false);
  const auto* const options = c.mostly_there(&record);
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  const auto make = [&](auto p) {
    switch (which) {
      case 0: return pyops_pack_plan(of(padded), of(lengths), of(packed), options, p);
      case 1:
        return pyops_unpack_plan(of(packed), of(lengths), c.below(2) ? of(fill) : nullptr,
                                 of(padded), options, p);
      default: return pyops_sequence_mask_plan(of(lengths), of(padded), options, p);
    }
  };
  const auto run = [&](auto p, auto at) {
    switch (which) {
      case 0: return pyops_pack_run(p, padded.data, lengths.data, packed.data, at);
      case 1: return pyops_unpack_run(p, packed.data, lengths.data, fill.data, padded.data, at);
      default: return pyops_sequence_mask_run(p, lengths.data, padded.data, at);
    }
  };
  const Packed records[] = {Packed("pack", padded, lengths, packed, record),
                            Packed("unpack", packed, lengths, fill, padded, record),
                            Packed("sequence_mask", lengths, padded, record)};
  return plan_and_run(c, padded.is_small && packed.is_small && lengths.is_small && fill.is_small,
                      make, run, records[which]);
}

inline bool fuzz_flip_by_lengths(Choices& c) {
  const int32_t dtype = c.any_dtype(), rank = 2 + c.below(3);
  const Numbers shape = c.shape(rank);
  const int batch_axis = c.below(rank), axis = (batch_axis + 1 + c.below(rank - 1)) % rank;
  const Array x = operand(c, dtype, rank, shape, false),
              out = operand(c, dtype, rank, shape, false);
  Numbers batch(shape.begin(), shape.begin() + c.below(1 + std::min(axis, batch_axis)));
  batch.push_back(shape[batch_axis]);
  const Array lengths = operand(c, c.index_dtype(), batch.size(), batch, false);
  const pyops_flip_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                  int32_t(c.mostly(axis)), int32_t(c.mostly(batch_axis)),
                                  c.byte() < 192};
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, x.is_small && out.is_small && lengths.is_small,
      [&](auto p) {
        return pyops_flip_by_lengths_plan(of(x), of(lengths), of(out), c.mostly_there(&record), p);
      },
      [&](auto p, auto at) {
        return pyops_flip_by_lengths_run(p, x.data, lengths.data, out.data, at);
      },
      Packed("flip_by_lengths", x, lengths, out, record));
}

inline bool fuzz_roll(Choices& c) {
  const int32_t dtype = c.any_dtype(), rank = c.rank();
  const Numbers shape = c.shape(rank);
  const Array x = operand(c, dtype, rank, shape, false),
              out = operand(c, dtype, rank, shape, false);
  const bool is_kept = c.below(2), by_sample = !shape.empty() && c.below(2), flat = c.byte() >= 192;
  std::vector<int32_t> axes;
  for (size_t k = by_sample; k < shape.size(); ++k) {
    if (c.below(3) > 0) axes.push_back(c.mostly(k));
  }
  Numbers kept(flat ? 1 : axes.size()), columns{int64_t(kept.size())};
  for (int64_t& each : kept) each = c.hostile();
  if (by_sample) columns.insert(columns.begin(), shape[0]);
  const Array shift = operand(c, c.index_dtype(), columns.size(), columns, true);
  const pyops_roll_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                  c.rarely() ? -1 : int32_t(axes.size()),
                                  c.mostly_there(axes.data()),
                                  is_kept ? kept.data() : nullptr,
                                  flat,
                                  c.below(2)};
  Packed fields("roll", x);
  is_kept ? fields.add_absent() : fields.add(shift);
  fields.add(out), fields.add(axes), fields.add(record.flat), fields.add(record.backwards);
  is_kept ? fields.add(kept) : fields.add_absent();
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, x.is_small && out.is_small && shift.is_small,
      [&](auto p) {
        return pyops_roll_plan(of(x), is_kept ? nullptr : of(shift), of(out),
                               c.mostly_there(&record), p);
      },
      [&](auto p, auto at) { return pyops_roll_run(p, x.data, shift.data, out.data, at); }, fields);
}

inline bool fuzz_sequences(Choices& c, int which) {
  return which < 3 ? fuzz_ragged(c, which) : which == 3 ? fuzz_flip_by_lengths(c) : fuzz_roll(c);
}
