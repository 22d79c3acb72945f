// A libFuzzer target. It makes a plan from hostile arguments, or from their packed record, and runs
// it if its arrays are small. Any outcome but a status is a fault.

#include <cmath>
#include <optional>

#include "crops.h"
#include "runs.h"
#include "scatters.h"
#include "sequences.h"

extern "C" void pyops_private_pretend_large(int32_t on);
extern "C" pyops_status pyops_private_call(const void* record);

// How many plans of each operator have run to the end.
int64_t fuzz_runs[29];
int64_t fuzz_packed_runs;

namespace {

// The records of a pad, and the arrays that they describe.
struct Pad {
  std::vector<pyops_dim_info> dims;
  Numbers lengths;
  Numbers out_strides;
  std::optional<Array> in;

  // With `like`, the result has that one's lengths and strides.
  Pad(Choices& c, int32_t dtype, int32_t rank, bool computed, const Pad* like = nullptr) {
    const Numbers shape = c.shape(rank);
    const Numbers strides = c.strides(shape, size_of(dtype));
    const int32_t one_mode = PYOPS_MODE_LINEAR_RAMP + c.below(7);
    const auto width = [&] {
      return rank > 4 ? c.byte() >= 253 : c.mostly((c.below(12) + 2) % 12 - 2);
    };
    for (size_t k = 0; k < shape.size(); ++k) {
      pyops_dim_info dim{shape[k], strides[k], 0, width(), width(), 0, 0, {}};
      const uint64_t start = uint64_t(dim.extent) + dim.before;
      if (like != nullptr) dim.after = like->lengths[k] - start;
      dim.mode = !computed ? c.below(5) : c.byte() >= 224 ? c.below(12) : one_mode;
      if (rank <= 4) {
        dim.mode = c.mostly(dim.mode);
        dim.reversed = c.mostly(c.byte() >= 224);
        dim.reserved[1] = c.byte() == 255;
      }
      lengths.push_back(start + dim.after);
      dims.push_back(dim);
    }
    out_strides = like ? like->out_strides : c.strides(lengths, size_of(dtype));
    for (size_t k = 0; k < dims.size(); ++k) dims[k].out_stride = out_strides[k];
    in.emplace(c, dtype, rank, shape, strides);
  }
};

struct PadOptions {
  Array constant;
  Array values;
  std::vector<double> ends;
  Numbers stat_lengths;
  pyops_pad_options record{};

  PadOptions(Choices& c, int32_t dtype, int32_t rank, const Numbers& lengths)
      : constant(operand(c, dtype, rank, lengths, true)),
        values(c, dtype, 1, {2 * int64_t(lengths.size())}, {size_of(dtype)}) {
    constexpr double kEnds[] = {0, 1, -7.5, 1e300, -1e19, NAN, INFINITY};
    for (size_t k = 0; k < 4 * lengths.size(); ++k) ends.push_back(kEnds[c.below(7)]);
    for (size_t k = 0; k < 2 * lengths.size(); ++k) stat_lengths.push_back(c.mostly(c.below(9)));
    const int kind = c.below(8);
    record.size = c.rarely() ? 4 : sizeof record;
    if (kind == 1 || kind == 2) record.constant_layout = &constant.layout;
    if (kind == 2) record.host_constant = constant.data;
    if (kind == 3) record.constant_values = values.data;
    if (c.below(2)) record.end_values = ends.data();
    if (c.below(2)) record.stat_length = stat_lengths.data();
  }

  // `axes` is the rank of the pad.
  Packed packed(Choices& c, size_t axes, int32_t dtype) const {
    Packed fields;
    const auto add_table = [&](const void* given, size_t bytes) {
      given ? fields.add_bytes(given, bytes) : fields.add_absent();
    };
    const bool is_complex = (dtype & ~PYOPS_SWAPPED) >= PYOPS_COMPLEX64;
    record.constant_layout ? fields.add(constant) : fields.add_absent();
    record.host_constant ? fields.add(std::vector<char>(16 * c.byte())) : fields.add_absent();
    add_table(record.constant_values, 2 * axes * size_of(dtype));
    add_table(record.end_values, 2 * axes * (1 + is_complex) * sizeof(double));
    add_table(record.stat_length, 2 * axes * sizeof(int64_t));
    return fields;
  }

  bool is_small() const { return constant.is_small || record.constant_layout == nullptr; }
};

bool fuzz_pad(Choices& c, int which) {
  const int32_t dtype = which == 3 ? c.float_dtype() : c.any_dtype();
  const int32_t rank = c.rank();
  const Pad pad(c, dtype, rank, which == 2);
  const Array out(c, dtype, rank, pad.lengths, pad.out_strides);
  const PadOptions options(c, dtype, rank, pad.lengths);
  const pyops_dim_info* const dims = c.mostly_there(pad.dims.data());
  void* const in = pad.in->data;
  void* const constant = options.constant.data;
  const bool small = pad.in->is_small && out.is_small && options.is_small();
  if (which == 0) {
    std::vector<pyops_dim_info> dense = pad.dims;
    succeeded(pyops_dim_info_set_dense_strides(dense.data(), rank, c.mostly(4)));
    const Array fill(c, dtype, 0, {});
    return plan_and_run(
        c, small, [&](auto p) { return pyops_remap_plan(dims, rank, size_of(dtype), p); },
        [&](auto p, auto at) { return pyops_remap_run(p, in, fill.data, out.data, at); },
        Packed("remap", pad.dims, size_of(dtype)));
  }
  if (which == 3) {
    return plan_and_run(
        c, small, [&](auto p) { return pyops_pad_grad_plan(dims, rank, dtype, p); },
        [&](auto p, auto at) { return pyops_pad_grad_run(p, out.data, in, at); },
        Packed("pad_grad", pad.dims, dtype));
  }
  const pyops_pad_options* const record = c.mostly_there(&options.record);
  const Packed fields = options.packed(c, pad.dims.size(), dtype);
  if (which == 4) {
    return plan_and_run(
        c, small, [&](auto p) { return pyops_fill_halo_plan(dims, rank, dtype, record, p); },
        [&](auto p, auto at) { return pyops_fill_halo_run(p, constant, out.data, at); },
        Packed("fill_halo", pad.dims, dtype, fields));
  }
  return plan_and_run(
      c, small, [&](auto p) { return pyops_pad_plan(dims, rank, dtype, record, p); },
      [&](auto p, auto at) { return pyops_pad_run(p, in, constant, out.data, at); },
      Packed("pad", pad.dims, dtype, fields));
}

bool fuzz_batch(Choices& c) {
  const int32_t dtype = c.any_dtype();
  const int32_t rank = c.rank();
  const Pad first(c, dtype, rank, false);
  const Pad second(c, dtype, rank, false, &first);
  std::vector<pyops_dim_info> dims = first.dims;
  dims.insert(dims.end(), second.dims.begin(), second.dims.end());
  const int64_t count = c.rarely() ? -c.below(2) : 2;
  Numbers shape = first.lengths, strides = first.out_strides;
  uint64_t reach = size_of(dtype);
  for (size_t k = 0; k < shape.size(); ++k) {
    reach += uint64_t(shape[k]) * (strides[k] < 0 ? -uint64_t(strides[k]) : strides[k]);
  }
  shape.insert(shape.begin(), 2);
  strides.insert(strides.begin(), c.mostly(reach));
  const Array out(c, dtype, shape.size(), shape, strides);
  const PadOptions options(c, dtype, shape.size(), shape);
  const void* const arrays[] = {first.in->data, second.in->data};
  return plan_and_run(
      c, first.in->is_small && second.in->is_small && out.is_small && options.is_small(),
      [&](auto p) {
        return pyops_pad_batch_plan(c.mostly_there(dims.data()), count, rank, dtype, strides[0],
                                    &options.record, p);
      },
      [&](auto p, auto at) {
        return pyops_pad_batch_run(p, c.mostly_there(arrays), options.constant.data, out.data, at);
      });
}

// The form that only a record has: arrays of any dtypes, whose widths follow from the result.
bool fuzz_packed_batch(Choices& c) {
  const int32_t dtype = c.any_dtype();
  const int32_t rank = c.below(4);
  const int64_t count = 1 + c.below(3);
  const Numbers lengths = c.shape(rank);
  Numbers axes, shape{count}, mask_shape{count}, dtypes, shapes, strides;
  std::vector<bool> is_padded;
  for (int k = 0; k < rank; ++k) {
    shape.push_back(lengths[k]);
    is_padded.push_back(c.below(4));
    if (!is_padded[k]) continue;
    axes.insert(axes.begin(), {k, c.below(3), c.below(2) * c.below(5), c.below(3)});
    mask_shape.push_back(lengths[k]);
  }
  const int64_t columns = axes.size() / 4;
  std::vector<Array> arrays;
  arrays.reserve(3 + count);
  arrays.emplace_back(c, dtype, rank + 1, shape);
  arrays.emplace_back(c, PYOPS_BOOL, columns + 1, mask_shape);
  arrays.emplace_back(c, PYOPS_INT64, columns == 1 ? 1 : 2,
                      columns == 1 ? Numbers{count} : Numbers{count, columns});
  for (int64_t n = 0; n < count; ++n) {
    Numbers own = c.shape(rank);
    for (int k = 0; k < rank; ++k) own[k] = is_padded[k] ? own[k] : lengths[k];
    dtypes.push_back(c.byte() >= 192 ? c.any_dtype() : dtype);
    const pyops_layout& layout = arrays.emplace_back(c, dtypes[n], rank, own).layout;
    shapes.insert(shapes.end(), own.begin(), own.end());
    strides.insert(strides.end(), layout.strides, layout.strides + rank);
  }
  Packed packed("pad_batch", arrays[0], arrays[1], arrays[2], axes, dtypes, shapes, strides);
  for (int k = 0; k < 5; ++k) packed.add_absent();
  // The head of a packed call on the CPU: the plan, the device, the count of arrays and zeros.
  Numbers call{0, int64_t(arrays.size()) << 32 | uint32_t(PYOPS_CPU), 0, 0};
  for (const Array& array : arrays) call.push_back(reinterpret_cast<int64_t>(array.data));
  return plan_and_run(
      c, std::all_of(arrays.begin(), arrays.end(), [](const Array& a) { return a.is_small; }),
      [&](auto p) { return packed.plan(c, p); },
      [&](auto p, auto) -> pyops_status {
        call[0] = reinterpret_cast<int64_t>(p);
        return p ? pyops_private_call(call.data()) : PYOPS_OK;
      },
      packed);
}

bool fuzz_elementwise(Choices& c, int which) {
  const int32_t dtype = which == 0 || c.below(2) ? c.any_dtype() : c.float_dtype();
  const int32_t rank = c.rank();
  const Numbers shape = c.shape(rank);
  const auto next = [&](int32_t usual, bool broadcasts) {
    return operand(c, c.byte() >= 208 ? c.any_dtype() : usual, rank, shape, broadcasts);
  };
  const Array whole = next(dtype, false), mask = next(PYOPS_BOOL, true);
  const Array a = next(dtype, true), b = next(dtype, true);
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  const auto make = [&](auto p) {
    switch (which) {
      case 0: return pyops_where_plan(of(mask), of(a), of(b), of(whole), p);
      case 1: return pyops_where_grad_plan(of(whole), of(mask), of(a), of(b), p);
      case 2: return pyops_abs_plan(of(a), of(whole), p);
      default: return pyops_abs_grad_plan(of(a), of(b), of(whole), p);
    }
  };
  const auto run = [&](auto p, auto at) {
    switch (which) {
      case 0: return pyops_where_run(p, mask.data, a.data, b.data, whole.data, at);
      case 1: return pyops_where_grad_run(p, whole.data, mask.data, a.data, b.data, at);
      case 2: return pyops_abs_run(p, a.data, whole.data, at);
      default: return pyops_abs_grad_run(p, a.data, b.data, whole.data, at);
    }
  };
  // Only Python runs a functor that it chose by name.
  const Packed records[] = {
      Packed("where", mask, a, b, whole), Packed("where_grad", whole, mask, a, b),
      Packed("elementwise", "abs", whole, a), Packed("elementwise", "abs_grad", whole, a, b)};
  return plan_and_run(c, whole.is_small && mask.is_small && a.is_small && b.is_small, make, run,
                      records[which]);
}

bool fuzz_index_sample(Choices& c, bool backward) {
  const int32_t dtype = backward ? c.float_dtype() : c.any_dtype();
  const int32_t rank = c.rank();
  Numbers shape = c.shape(rank);
  const int axis = shape.empty() ? 0 : c.below(shape.size());
  const Array x = operand(c, dtype, rank, shape, true);
  if (!shape.empty()) shape[axis] = c.shape(1)[0];
  const Array index = operand(c, c.index_dtype(), rank, shape, true);
  const Array picked = operand(c, dtype, rank, shape, false);
  const Array fill(c, dtype, -c.below(2), {});
  const pyops_index_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                   int32_t(c.mostly(axis)),
                                   int32_t(c.mostly(c.below(4))),
                                   c.below(2),
                                   c.mostly(c.below(4)),
                                   c.below(2),
                                   c.rarely()};
  const auto* const options = c.mostly_there(&record);
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, x.is_small && index.is_small && picked.is_small && fill.is_small,
      [&](auto p) {
        return backward
                   ? pyops_index_sample_grad_plan(of(picked), of(index), of(x), options, p)
                   : pyops_index_sample_plan(of(x), of(index), of(fill), of(picked), options, p);
      },
      [&](auto p, auto at) {
        return backward ? pyops_index_sample_grad_run(p, picked.data, index.data, x.data, at)
                        : pyops_index_sample_run(p, x.data, index.data, fill.data, picked.data, at);
      },
      backward ? Packed("index_sample_grad", picked, index, x, record)
               : Packed("index_sample", x, index, fill, picked, record));
}

bool fuzz_lrn(Choices& c) {
  const bool backward = c.below(2);
  const int32_t dtype = c.float_dtype();
  const int32_t rank = c.rank();
  const Numbers shape = c.shape(rank);
  const auto next = [&] {
    return operand(c, c.byte() >= 208 ? c.float_dtype() : dtype, rank, shape, false);
  };
  const Array x = next(), result = next(), third = next();
  const auto number = [&](double usual) {
    constexpr double kOdd[] = {0, -1, 1, 0.5, 1e300, -1e-300, NAN, INFINITY};
    return c.byte() >= 192 ? kOdd[c.below(8)] : usual;
  };
  const int64_t window = c.mostly(1 + c.below(14));
  const pyops_lrn_options record{c.rarely() ? 4u : uint32_t{sizeof record},
                                 int32_t(c.mostly(c.below(4) - 1)),
                                 window,
                                 c.mostly(window > 0 ? c.byte() % window : 0),
                                 number(0.1),
                                 number(0.75),
                                 number(1),
                                 c.below(2),
                                 c.rarely()};
  const auto* const options = c.mostly_there(&record);
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, x.is_small && result.is_small && third.is_small,
      [&](auto p) {
        return backward ? pyops_lrn_grad_plan(of(third), of(x), of(result), options, p)
                        : pyops_lrn_plan(of(x), of(result), c.below(2) ? of(third) : nullptr,
                                         options, p);
      },
      [&](auto p, auto at) {
        return backward ? pyops_lrn_grad_run(p, third.data, x.data, result.data, at)
                        : pyops_lrn_run(p, x.data, result.data, third.data, at);
      },
      backward ? Packed("lrn_grad", third, x, result, record)
               : Packed("lrn", x, result, third, record));
}

bool fuzz_transpose(Choices& c) {
  const int32_t dtype = c.any_dtype();
  const int32_t rank = c.rank();
  Numbers shape = c.shape(rank);
  const Array x = operand(c, dtype, rank, shape, false);
  std::vector<int32_t> axes;
  for (size_t k = 0; k < shape.size(); ++k) {
    const size_t other = c.below(k + 1);
    axes.push_back(rank > 4 ? k : c.mostly(k));
    std::swap(axes[k], axes[other]);
    std::swap(shape[k], shape[other]);
  }
  const Array out = operand(c, c.below(2) ? c.any_dtype() : dtype, rank, shape, false);
  const int32_t* const order = x.layout.rank == rank ? c.mostly_there(axes.data()) : nullptr;
  const auto of = [&](const Array& array) { return c.mostly_there(&array.layout); };
  return plan_and_run(
      c, x.is_small && out.is_small,
      [&](auto p) { return pyops_transpose_plan(of(x), of(out), order, p); },
      [&](auto p, auto at) { return pyops_transpose_run(p, x.data, out.data, at); },
      Packed("transpose", x, out, axes));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Choices c(data, size);
  const int which = c.below(std::size(fuzz_runs));
  pyops_set_num_threads(3);
  pyops_private_pretend_large(c.byte() >= 224);
  fuzz_runs[which] += which < 5    ? fuzz_pad(c, which)
                      : which == 5 ? c.below(2) ? fuzz_batch(c) : fuzz_packed_batch(c)
                      : which < 10 ? fuzz_elementwise(c, which - 6)
                      : which < 12 ? fuzz_index_sample(c, which == 11)
                      : which < 13 ? fuzz_lrn(c)
                      : which < 18 ? fuzz_sequences(c, which - 13)
                      : which < 19 ? fuzz_transpose(c)
                      : which < 21 ? fuzz_crop(c, which == 20)
                      : which < 23 ? fuzz_resize(c, which == 22)
                      : which < 24 ? fuzz_erase(c)
                      : which < 25 ? fuzz_stitch(c)
                      : which < 27 ? fuzz_scatter(c, which == 26)
                      : which < 28 ? fuzz_by_mask(c)
                                   : fuzz_places(c);
  return 0;
}
