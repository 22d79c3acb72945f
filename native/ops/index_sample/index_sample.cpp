// index_sample and its gradient: validation, the plans and the C functions.

#include <algorithm>
#include <cstdlib>

#include "common/index_sample/layout.h"
#include "cpu/index_sample/plan.h"
#include "cpu/runtime/cursor.h"
#include "cuda/index_sample/plan.h"
#include "cuda/runtime/temporary.h"
#include "ops/back_ends.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(IndexMode::wrap) == PYOPS_INDEX_WRAP);

// The gradient sorts its picks once for rows of this size or more.
constexpr int64_t kLeastSummedRowBytes = 16;

struct Options {
  int axis;
  IndexRule rule;
  bool deterministic;
};

Operand index_operand(const pyops_layout* given) {
  const ArrayLayout layout = checked_layout(given, "index");
  const DType dtype = layout.dtype.native();
  if (!dtype.is_integer())
    fail(Status::type, "index has dtype ", dtype.name(), "; expected integers");
  const DType wanted = dtype.size == 8 || dtype == dtype_of<int32_t>() ? dtype
                       : dtype.size == 4                               ? dtype_of<int64_t>()
                                                                       : dtype_of<int32_t>();
  return {"index", layout, wanted};
}

// `slots` is x or dx, and `picked` the result or its gradient.
Options checked_options(const pyops_index_options* given, const Operand& slots,
                        const Operand& index, const Operand& picked) {
  require_options(given, "pyops_index_options");
  if (given->mode < PYOPS_INDEX_RAISE || given->mode > PYOPS_INDEX_WRAP) {
    fail(Status::value, "options.mode is unknown: ", given->mode);
  }
  if (given->reserved != 0) fail(Status::value, "options.reserved is not zero");
  const Shape& shape = picked.layout.shape;
  const int rank = shape.size();
  const int axis = checked_axis(given->axis, rank);
  ArrayLayout rows = slots.layout;
  if (rows.rank() == rank) rows.shape[axis] = 1;
  if (rows.rank() != rank || !rows.broadcasts_to(shape) || index.layout.rank() != rank ||
      !index.layout.broadcasts_to(shape) || index.layout.shape[axis] != shape[axis]) {
    fail(Status::value, "shapes do not fit along axis ", axis, ": ", slots.name, " ",
         shape_text(slots.layout.shape), ", index ", shape_text(index.layout.shape), ", ",
         picked.name, " ", shape_text(shape));
  }
  const int64_t extent = slots.layout.shape[axis];
  const bool is_signed = index.wanted.kind == Kind::integer;
  const bool ignores = given->has_ignore_index && (is_signed || given->ignore_index >= 0);
  const auto mode = static_cast<IndexMode>(given->mode);
  const int64_t from_end = is_signed && mode != IndexMode::clip ? extent : 0;
  return {axis,
          {extent, from_end, given->ignore_index, ignores, index.wanted.size, mode, is_signed},
          !given->allow_atomics};
}

// Fails at the first bad index in C order, if there is one. `index` is in host memory.
void require_good_indices(const Options& options, const ArrayLayout& layout, const char* index) {
  AxisList axes(layout.rank());
  for (int k = 0; k < layout.rank(); ++k) axes[k] = k;
  const Walk walk(layout, axes);
  cpu::Cursor cursor(walk, 0);
  const IndexRule& rule = options.rule;
  int64_t value = 0;
  int64_t flat = 0;
  for (; flat < walk.count; ++flat, cursor.advance(1)) {
    const char* const cell = index + cursor.offset();
    value = rule.size == 4 ? *reinterpret_cast<const int32_t*>(cell)
                           : *reinterpret_cast<const int64_t*>(cell);
    if (rule.slot_of(value) == IndexRule::kBad) break;
  }
  if (flat == walk.count) return;
  Shape position(layout.rank());
  for (int k = layout.rank() - 1; k >= 0; flat /= layout.shape[k--])
    position[k] = flat % layout.shape[k];
  fail(Status::index, "index ",
       layout.dtype.kind == Kind::integer ? to_text(value) : to_text(static_cast<uint64_t>(value)),
       " at position ", shape_text(position), " is out of bounds for axis ", options.axis,
       " with size ", rule.extent);
}

// Whether there are indices to check, though no cell is picked or none is added to. As in NumPy,
// clipping and wrapping to an empty axis fail only if they have to pick.
bool checks_unused(const Options& options, const ArrayLayout& result, const ArrayLayout& index,
                   const ArrayLayout& picked) {
  const bool picks = !picked.span().empty();
  if (index.count() == 0 || (picks && !result.span().empty())) return false;
  return picks ? options.rule.can_fail() : options.rule.mode == IndexMode::raise;
}

// Runs either direction, and turns a bad index into an error.
class IndexKernel final : public Kernel {
 public:
  // `kernel` is null if the result is empty.
  IndexKernel(KernelPointer kernel, bool checks_unused, const Options& options,
              const ArrayLayout& index, bool has_fill)
      : kernel_(std::move(kernel)),
        checks_unused_(checks_unused),
        options_(options),
        index_(index),
        has_fill_(has_fill) {}

  int64_t scratch_size(bool on_cpu) const override {
    return kernel_ ? kernel_->scratch_size(on_cpu) : 0;
  }

  void run(char* const* given, const Context& context) const override {
    if (checks_unused_) check_on_host(given[kIndex], context);
    if (!kernel_) return;
    alignas(16) char zeros[16] = {};
    int bad = 0;
    char* const operands[] = {given[0], given[1], given[2], has_fill_ ? given[3] : zeros,
                              reinterpret_cast<char*>(&bad)};
    if (context.on_cpu()) {
      kernel_->run(operands, context);
    } else if constexpr (cuda::kBuilt) {
      bad = !cuda::run_indexed(*kernel_, options_.rule, operands, context);
    }
    if (!bad) return;
    check_on_host(given[kIndex], context);
    fail(Status::index, "an index was out of bounds, and has changed since");
  }

 private:
  static constexpr int kIndex = 2;

  void check_on_host(const char* index, const Context& context) const {
    if (context.on_cpu()) return require_good_indices(options_, index_, index);
    if constexpr (cuda::kBuilt) {
      const Span span = index_.span();
      std::vector<char> copy(span.size());
      cuda::copy_and_wait(copy.data(), index + span.low, span.size(), context);
      require_good_indices(options_, index_, copy.data() - span.low);
    }
  }

  KernelPointer kernel_;
  bool checks_unused_;
  Options options_;
  ArrayLayout index_;
  bool has_fill_;
};

// The kernels are fastest where a row's slots and its picks both lie together. If either do, the
// other operands follow them.
Arrangement arrangement(const Options& options, const Operand& slots, const Operand& index) {
  for (const Operand* lead : {&index, &slots}) {
    const Shape& strides = lead->layout.strides;
    const AxisList order = lead->layout.memory_order();
    const auto is_broadcast = [&](int k) {
      return strides[k] == 0 && std::max(slots.layout.shape[k], index.layout.shape[k]) > 1;
    };
    if (order.back() == options.axis && std::none_of(order.begin(), order.end(), is_broadcast)) {
      return {order, AxisList{options.axis}};
    }
  }
  return {{}, AxisList{options.axis}};
}

template <class Layout>
KernelPointer indexed_kernel(Layout layout) {
  return on_both(
      std::move(layout), [](const auto& own) { return cpu::plan_indexed(own); },
      [](const auto& own) { return cuda::plan_indexed(own); });
}

// Takes out of the arrays the innermost axes along which one index picks a dense row, and returns
// the cells of such a row.
int64_t take_rows(ArrayLayout& slots, ArrayLayout& picked, ArrayLayout& index, int axis) {
  int64_t cells = 1;
  const AxisList order = picked.memory_order();
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    const int64_t bytes = cells * picked.dtype.size;
    if (*k == axis || picked.shape[*k] == 1 || index.strides[*k] != 0 ||
        picked.strides[*k] != bytes || slots.strides[*k] != bytes) {
      continue;
    }
    cells *= picked.shape[*k];
    for (ArrayLayout* array : {&slots, &picked, &index})
      array->shape[*k] = 1, array->strides[*k] = 0;
  }
  return cells;
}

// The layouts are those of out, x, index and perhaps the fill value. Elements move as words.
IndexSampleLayout index_sample_layout(const std::vector<ArrayLayout>& layouts,
                                      const Options& options) {
  const ArrayLayout& out = layouts[0];
  const DType word{Kind::opaque, false, out.dtype.alignment()};
  const int64_t words = out.dtype.size / word.size;
  ArrayLayout picked = out.split(word, words);
  ArrayLayout rows = layouts[1].split(word, words);
  ArrayLayout index = layouts[2].split(layouts[2].dtype, 1).broadcast(picked.shape);
  rows.shape[options.axis] = 1;
  const ArrayLayout fill =
      layouts.size() > 3 ? layouts[3].split(word, words) : ArrayLayout{word, {}, {}, true};
  const int64_t row_cells = fill.by_value ? take_rows(rows, picked, index, options.axis) : 1;
  return {ElementwiseLayout({picked, rows, index, fill}), options.rule,
          layouts[1].strides[options.axis], row_cells};
}

PlanPointer plan_forward(const pyops_layout* x, const pyops_layout* index, const pyops_layout* fill,
                         const pyops_layout* out, const pyops_index_options* given) {
  const ArrayLayout result = checked_layout(out, "out");
  std::vector<Operand> operands{{"out", result, result.dtype, Operand::result},
                                {"x", checked_layout(x, "x"), result.dtype},
                                index_operand(index)};
  if (fill != nullptr) operands.push_back({"fill", checked_layout(fill, "fill"), result.dtype});
  for (size_t k = 1; k < operands.size(); k += 2) {
    if (operands[k].layout.dtype == result.dtype) continue;
    fail(Status::type, operands[k].name, " has dtype ", operands[k].layout.dtype.name(),
         ", but out has ", result.dtype.name());
  }
  if (fill != nullptr && fill->rank > 0)
    fail(Status::value, "fill has rank ", fill->rank, "; expected 0");
  const Options options = checked_options(given, operands[1], operands[2], operands[0]);
  const bool checks = checks_unused(options, result, operands[2].layout, result);
  const auto make = [=](const std::vector<ArrayLayout>& adapted) {
    return std::make_unique<IndexKernel>(
        checks ? nullptr : indexed_kernel(index_sample_layout(adapted, options)), checks, options,
        adapted[2], adapted.size() > 3);
  };
  return std::make_unique<TypedPlan>("index_sample", operands, make, checks,
                                     arrangement(options, operands[1], operands[2]));
}

// The layouts are those of dx, grad and index. A complex number's parts are two groups.
IndexSampleGradLayout index_sample_grad_layout(const std::vector<ArrayLayout>& layouts,
                                               const Options& options) {
  const DType real = layouts[0].dtype.real_part();
  const int parts = layouts[0].dtype.size / real.size;
  ArrayLayout dx = layouts[0].split(real, parts);
  ArrayLayout grad = layouts[1].split(real, parts);
  ArrayLayout index = layouts[2].split(layouts[2].dtype, 1).broadcast(grad.shape);
  ArrayLayout dx_rows = dx, grad_rows = grad, index_rows = index;
  const int64_t row_cells = take_rows(dx_rows, grad_rows, index_rows, options.axis);
  const bool has_rows = row_cells * real.size >= kLeastSummedRowBytes &&
                        std::max(dx_rows.count(), grad_rows.count()) < INT32_MAX;
  if (has_rows) dx = dx_rows, grad = grad_rows, index = index_rows;
  AxisList kept, summed;
  for (int k = 0; k < grad.rank(); ++k)
    (k == options.axis || dx.shape[k] == 1 ? summed : kept).push_back(k);
  const auto walks = [&](const ArrayLayout& array, const AxisList& inner) {
    AxisList all = kept;
    all.insert(all.end(), inner.begin(), inner.end());
    return IndexSampleGradLayout::Walks{{array, kept}, {array, inner}, {array, all}};
  };
  return {real,
          options.rule,
          options.deterministic,
          walks(dx, {options.axis}),
          walks(grad, summed),
          walks(index, summed),
          has_rows ? row_cells : 1};
}

PlanPointer plan_gradient(const pyops_layout* grad, const pyops_layout* index,
                          const pyops_layout* dx, const pyops_index_options* given) {
  const ArrayLayout incoming = checked_layout(grad, "grad");
  const ArrayLayout result = checked_layout(dx, "dx");
  const DType dtype = incoming.dtype.native();
  if (!dtype.real_part().is_float() || result.dtype.native() != dtype) {
    fail(Status::type, "grad has dtype ", dtype.name(), " and dx has ", result.dtype.name(),
         "; expected one float or complex dtype");
  }
  const std::vector<Operand> operands{
      {"dx", result, dtype, Operand::result}, {"grad", incoming, dtype}, index_operand(index)};
  const Options options = checked_options(given, operands[0], operands[2], operands[1]);
  const bool checks = checks_unused(options, result, operands[2].layout, incoming);
  const auto make = [=](const std::vector<ArrayLayout>& adapted) {
    const bool writes = adapted[0].count() > 0;
    return std::make_unique<IndexKernel>(
        writes ? indexed_kernel(index_sample_grad_layout(adapted, options)) : nullptr, checks,
        options, adapted[2], false);
  };
  return std::make_unique<TypedPlan>("index_sample_grad", operands, make, checks,
                                     arrangement(options, operands[0], operands[2]));
}

const RecordReader kIndexSampleReader("index_sample", [](Record& record) {
  const auto x = record.layout();
  const auto index = record.layout();
  const auto fill = record.layout();
  const auto out = record.layout();
  const auto options = record.options<pyops_index_options>();
  return plan_forward(x, index, fill, out, options);
});

const RecordReader kIndexSampleGradReader("index_sample_grad", [](Record& record) {
  const auto grad = record.layout();
  const auto index = record.layout();
  const auto dx = record.layout();
  const auto options = record.options<pyops_index_options>();
  return plan_gradient(grad, index, dx, options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_index_sample_plan(const pyops_layout* x, const pyops_layout* index,
                                     const pyops_layout* fill, const pyops_layout* out,
                                     const pyops_index_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_forward(x, index, fill, out, options); });
}

pyops_status pyops_index_sample_run(const pyops_plan* plan, const void* x, const void* index,
                                    const void* fill, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "index_sample",
                              {{"x", x}, {"index", index}, {"fill", fill}, {"out", out}}, context);
}

pyops_status pyops_index_sample(const pyops_layout* x_layout, const pyops_layout* index_layout,
                                const pyops_layout* fill_layout, const pyops_layout* out_layout,
                                const pyops_index_options* options, const void* x,
                                const void* index, const void* fill, void* out,
                                const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_index_sample_plan(x_layout, index_layout, fill_layout, out_layout, options,
                                       plan);
      },
      [&](auto plan) { return pyops_index_sample_run(plan, x, index, fill, out, context); });
}

pyops_status pyops_index_sample_grad_plan(const pyops_layout* grad, const pyops_layout* index,
                                          const pyops_layout* dx,
                                          const pyops_index_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_gradient(grad, index, dx, options); });
}

pyops_status pyops_index_sample_grad_run(const pyops_plan* plan, const void* grad,
                                         const void* index, void* dx,
                                         const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "index_sample_grad",
                              {{"grad", grad}, {"index", index}, {"dx", dx}}, context);
}

pyops_status pyops_index_sample_grad(const pyops_layout* grad_layout,
                                     const pyops_layout* index_layout,
                                     const pyops_layout* dx_layout,
                                     const pyops_index_options* options, const void* grad,
                                     const void* index, void* dx, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_index_sample_grad_plan(grad_layout, index_layout, dx_layout, options, plan);
      },
      [&](auto plan) { return pyops_index_sample_grad_run(plan, grad, index, dx, context); });
}
