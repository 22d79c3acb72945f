#include "ops/crop/arguments.h"

#include <algorithm>

#include "common/crop/cast.h"
#include "ops/value_checks.h"

namespace pyops {
namespace {

using Given = CropLayout::Given;
using Layouts = std::vector<ArrayLayout>;

void add_first_axis(ArrayLayout& array, int64_t extent) {
  array.shape.insert(array.shape.begin(), extent);
  array.strides.insert(array.strides.begin(), 0);
}

ArrayLayout checked_array(const pyops_layout* given, const char* name) {
  ArrayLayout array = checked_layout(given, name);
  if (array.by_value) fail(Status::value, name, " cannot be a scalar");
  return array;
}

// A list's arrays are given a first axis of one cell.
Layouts checked_sources(const pyops_layout* given, int64_t list_length, const char* name) {
  if (list_length == 0) return {checked_array(given, name)};
  require_pointer(given, "the layouts of x");
  Layouts list;
  for (int64_t k = 0; k < list_length; ++k) {
    list.push_back(checked_array(given + k, "an array of x"));
    add_first_axis(list[k], 1);
    if (list[k].dtype != list[0].dtype) {
      fail(Status::type, "x[", k, "] has another dtype than x[0]");
    }
    if (list[k].rank() != list[0].rank())
      fail(Status::value, "x[", k, "] has another rank than x[0]");
  }
  return list;
}

void require_cast(DType from, DType to, bool normalises) {
  const bool widens =
      to.is_integer() && (from.kind == Kind::boolean ||
                          (from.is_integer() && from.kind <= to.kind && from.size < to.size));
  const bool to_float = to.real_part().is_float() && can_convert(from, to);
  if (normalises && !to_float) {
    fail(Status::type, "x of dtype ", from.name(), " cannot be normalised into ", to.name());
  }
  if (!to_float && !widens && from.native() != to.native()) {
    fail(Status::type, "x has dtype ", from.name(), ", which cannot be cast safely to ", to.name());
  }
}

// The dtype that the cells of x are normalised in, or else that of the result.
DType cast_dtype(const CropCall& call) {
  if (!call.normalises) return call.window_dtype;
  const int size = CropCast(call.source_dtype, call.window_dtype, true).in_double() ? 8 : 4;
  const bool is_complex = call.window_dtype.kind == Kind::complex;
  return {is_complex ? Kind::complex : Kind::real, false, is_complex ? 2 * size : size};
}

void require_gradient_dtypes(DType grad, DType dx) {
  if (!grad.real_part().is_float() || !dx.real_part().is_float() ||
      (grad.kind == Kind::complex) != (dx.kind == Kind::complex)) {
    fail(Status::type, "grad has dtype ", grad.name(), " and dx has ", dx.name(),
         "; expected both to be floats, or both complex");
  }
}

// Sets the columns and the modes. `axes` has an entry for each axis of the arrays but the batch.
void mark_cropped(std::vector<CropAxis>& axes, const pyops_crop_options& options, bool batched) {
  if (options.axis_count > 0) require_pointer(options.axes, "options.axes");
  for (int column = 0; column < options.axis_count; ++column) {
    const int k = checked_axis(options.axes[column], axes.size() + batched) - batched;
    if (k < 0) fail(Status::value, "axis 0 is the batch, which cannot be cropped");
    if (axes[k].cropped()) fail(Status::value, "axis ", k + batched, " is repeated");
    const int32_t mode = options.modes ? options.modes[column] : PYOPS_MODE_CONSTANT;
    if (mode < PYOPS_MODE_CONSTANT || mode > PYOPS_MODE_WRAP) {
      fail(Status::value, "options.modes[", column, "] is ", mode, "; expected an index mode");
    }
    axes[k].column = column;
    axes[k].mode = static_cast<Mode>(mode);
  }
}

// Where a list's arrays differ along an axis, that gets a slot in its table.
void describe_sources(CropLayout& layout, const Layouts& sources, const ArrayLayout& windows,
                      bool is_list, bool batched) {
  int slots = 0;
  for (int k = 1; k < windows.rank(); ++k) {
    CropAxis& axis = layout.axes[k - 1];
    axis.length = windows.shape[k];
    axis.window_stride = windows.strides[k];
    axis.extent = 0;
    for (const ArrayLayout& source : sources) {
      const int64_t extent = source.shape[k];
      if (!axis.cropped() && extent != axis.length) {
        fail(Status::value, "axis ", k - !batched, " is not cropped, but a source has ", extent,
             " cells there and a window has ", axis.length);
      }
      if (extent == 0 && !axis.fills() && windows.count() > 0) {
        fail(Status::value, "axis ", k - !batched,
             " is empty, which only mode 'constant' can extend");
      }
      if (extent > axis.extent) axis.extent = extent, axis.source_stride = source.strides[k];
      const bool differs =
          extent != sources[0].shape[k] || source.strides[k] != sources[0].strides[k];
      if (differs && axis.slot < 0) axis.slot = slots++;
    }
  }
  if (!is_list) return;
  layout.call.table_width = 1 + 2 * slots;
  for (const ArrayLayout& source : sources) {
    layout.table.push_back(0);
    for (int k = 1; k < windows.rank(); ++k) {
      if (layout.axes[k - 1].slot < 0) continue;
      layout.table.insert(layout.table.end(), {source.shape[k], source.strides[k]});
    }
  }
}

}  // namespace

const char* CropArguments::name(int operand) const {
  constexpr const char* kNames[] = {"out",      "x",    "start", "samples", "flip",
                                    "constant", "mean", "std",   "extent"};
  if (!layout.gradient || operand > layout.kInput) return kNames[operand];
  return operand == layout.kResult ? "dx" : "grad";
}

CropArguments::CropArguments(const pyops_layout* given_source, const pyops_layout* given_start,
                             const pyops_layout* given_windows,
                             const pyops_crop_options* given_options, bool gradient,
                             const RealWindows* reals) {
  require_options(given_options, "pyops_crop_options");
  const pyops_crop_options& options = *given_options;
  if (options.reserved != 0) fail(Status::value, "options.reserved is not zero");
  const bool is_list = options.list_length != 0;
  if (options.list_length < 0 || (is_list && gradient)) {
    fail(Status::value, "options.list_length is ", options.list_length, "; expected 0",
         gradient ? "" : " or more");
  }
  layout.gradient = gradient;
  CropCall& call = layout.call;
  Layouts sources = checked_sources(given_source, options.list_length, name(layout.source()));
  ArrayLayout windows = checked_array(given_windows, name(layout.windows()));
  ArrayLayout start =
      reals ? ArrayLayout{{}, {options.axis_count}, {0}} : checked_array(given_start, "start");
  if (reals && reals->has_batch) add_first_axis(start, windows.rank() > 0 ? windows.shape[0] : 0);
  for (int k = 0; k < layout.kOperands; ++k) slots.push_back({name(k)});
  slots[layout.source()] = Slot::of(name(layout.source()), sources[0], gradient);
  slots[layout.windows()] = Slot::of(name(layout.windows()), windows, !gradient);
  if (is_list) {
    slots[layout.kInput].way = Slot::list;
    for (const ArrayLayout& source : sources) slots[layout.kInput].items.push_back(source.span());
  }
  layout.given[layout.source()] = layout.given[layout.windows()] = Given::as_array;
  if ((gradient ? sources[0] : windows).may_overlap_itself()) {
    fail(Status::value, gradient ? "dx" : "out", " may overlap itself");
  }

  const bool batched = start.rank() == 2;
  if (start.rank() < 1 || start.rank() > 2 || start.shape.back() != options.axis_count) {
    fail(Status::value, "start has shape ", shape_text(start.shape), "; expected (B, k) or (k,), ",
         "where k is the count of axes, ", options.axis_count);
  }
  if (!batched && (is_list || options.samples != nullptr)) {
    fail(Status::value, "start has shape ", shape_text(start.shape), ", but ",
         is_list ? "a list" : "samples", " needs a row for each window");
  }
  const Shape window_shape = windows.shape;
  if (!batched) add_first_axis(sources[0], 1), add_first_axis(windows, 1);
  call.window_count = batched ? start.shape[0] : 1;
  if (windows.rank() == 0 || windows.rank() != sources[0].rank() ||
      windows.shape[0] != call.window_count) {
    fail(Status::value, name(layout.windows()), " has shape ", shape_text(window_shape),
         ", which does not fit start's shape ", shape_text(start.shape), " and the rank of ",
         name(layout.source()));
  }
  call.source_count = is_list ? options.list_length : sources[0].shape[0];
  call.source_step = sources[0].strides[0];
  call.window_step = windows.strides[0];
  call.source_dtype = sources[0].dtype;
  call.window_dtype = windows.dtype;
  call.picks = options.samples != nullptr;
  call.normalises = options.std != nullptr || (options.mean != nullptr && !gradient);
  gradient ? require_gradient_dtypes(call.window_dtype, call.source_dtype)
           : require_cast(call.source_dtype, call.window_dtype, call.normalises);
  if (!call.picks && call.source_count != 1 && call.source_count != call.window_count) {
    fail(Status::value, "there are ", call.source_count, " sources for the ", call.window_count,
         " rows of start; expected as many, or 1, or samples");
  }
  if (call.source_count == 0 && call.window_count > 0) {
    fail(Status::index, "samples cannot pick from 0 sources");
  }
  layout.axes.resize(windows.rank() - 1);
  mark_cropped(layout.axes, options, batched);
  describe_sources(layout, sources, windows, is_list, batched);

  // Returns an argument's strides along `shape`, with the batch's first.
  const auto describe = [&](int operand, SampleArgument& argument, const pyops_layout* given,
                            const Shape& shape, bool (*fits)(DType), const char* wanted) {
    if (given == nullptr) return Shape(shape.size() + 2);
    const ArrayLayout array = checked_layout(given, name(operand));
    slots[operand] = Slot::of(name(operand), array);
    if (operand == layout.kSamples && options.clamp_samples == 0) checked_samples = array;
    if (fits ? !fits(array.dtype)
             : array.dtype != call.source_dtype && array.dtype != cast_dtype(call)) {
      fail(Status::type, name(operand), " has dtype ", array.dtype.name(), "; expected ", wanted);
    }
    if (!array.broadcasts_to(shape) || (operand == layout.kSamples && array.shape != shape)) {
      fail(Status::value, name(operand), " has shape ", shape_text(array.shape),
           ", which does not fit ", shape_text(shape));
    }
    layout.given[operand] = array.by_value ? Given::by_value : Given::as_array;
    Shape strides = array.broadcast(shape).strides;
    if (!batched) strides.insert(strides.begin(), 0);
    argument.dtype = array.dtype;
    argument.window_step = strides[0];
    argument.plain = (!array.dtype.swapped || !fits) &&
                     std::all_of(strides.begin(), strides.end(), [&](int64_t stride) {
                       return stride % array.dtype.alignment() == 0;
                     });
    return strides;
  };
  const auto integers = [](DType dtype) { return dtype.is_integer(); };
  const auto booleans = [](DType dtype) { return dtype.kind == Kind::boolean; };
  const auto numbers = [](DType dtype) {
    return dtype.kind != Kind::opaque && dtype.kind != Kind::complex;
  };
  call.start.dtype = dtype_of<float>();
  call.start.column_step =
      describe(layout.kStart, call.start, given_start, start.shape, reals ? +numbers : +integers,
               reals ? "real numbers" : "integers")[1];
  call.extent.column_step = describe(layout.kExtent, call.extent, reals ? reals->extent : nullptr,
                                     start.shape, numbers, "real numbers")[1];
  call.flip.dtype = {Kind::boolean, false, 1};
  call.flip.column_step =
      describe(layout.kFlip, call.flip, options.flip, start.shape, booleans, "bool")[1];
  describe(layout.kSamples, call.samples, options.samples, {call.window_count}, integers,
           "integers");
  call.mean.dtype = call.std.dtype = dtype_of<float>();
  const float one = 1;
  std::memcpy(call.std.held, &one, sizeof one);
  const Shape constant =
      describe(layout.kConstant, call.constant, gradient ? nullptr : options.constant, window_shape,
               nullptr, "that of x, or that which its cells are converted to");
  call.constant_is_cast =
      layout.given[layout.kConstant] != Given::no && call.constant.dtype != call.source_dtype;
  const Shape mean = describe(layout.kMean, call.mean, gradient ? nullptr : options.mean,
                              window_shape, numbers, "real numbers");
  const Shape std =
      describe(layout.kStd, call.std, options.std, window_shape, numbers, "real numbers");
  for (int k = 0; k < layout.rank(); ++k) {
    layout.axes[k].constant_stride = constant[k + 1];
    layout.axes[k].mean_stride = mean[k + 1];
    layout.axes[k].std_stride = std[k + 1];
  }

  if (windows.count() == 0) call.window_count = 0;  // the gradient is zero
}

void CropArguments::simplify(bool only_moved, bool takes_complex) {
  CropCall& call = layout.call;
  CropAxis parts;
  const int size = call.source_dtype.size;
  layout.constant_bytes = call.constant.dtype.size;
  if (only_moved) {
    call.source_dtype = call.window_dtype = {Kind::opaque, false, call.source_dtype.alignment()};
  } else if (!takes_complex) {
    call.source_dtype = call.source_dtype.real_part();
    call.window_dtype = call.window_dtype.real_part();
    call.constant.dtype = call.constant.dtype.real_part();
  }
  if (!call.constant_is_cast) call.constant.dtype = call.source_dtype;
  parts.length = parts.extent = size / call.source_dtype.size;
  parts.source_stride = call.source_dtype.size;
  parts.window_stride = call.window_dtype.size;
  if (layout.given[layout.kConstant] != Given::no) parts.constant_stride = call.constant.dtype.size;
  if (layout.given[layout.kMean] != Given::no) parts.column = parts.kComplexParts;
  layout.axes.push_back(parts);
  layout.simplify();
}

PlanPointer CropArguments::plan(const char* operator_name, KernelPointer kernel) {
  if (checked_samples) {
    kernel = checking_samples(std::move(kernel), layout.kSamples, *checked_samples,
                              layout.call.source_count);
  }
  return std::make_unique<TypedPlan>(operator_name, std::move(slots), std::move(kernel));
}

}  // namespace pyops
