#include "ops/index_sample/kernels.h"

#include <algorithm>

#include "cpu/index_sample/plan.h"
#include "cpu/runtime/cursor.h"
#include "cuda/index_sample/plan.h"
#include "cuda/runtime/temporary.h"
#include "ops/back_ends.h"
#include "ops/reductions.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(IndexMode::wrap) == PYOPS_INDEX_WRAP);

// The gradient sorts its picks once for rows of this size or more.
constexpr int64_t kLeastSummedRowBytes = 16;

// Fails at the first bad index in C order, if there is one. `index` is in host memory.
void require_good_indices(const IndexOptions& options, const ArrayLayout& layout,
                          const char* index) {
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

// Runs either direction, and turns a bad index into an error.
class IndexKernel final : public Kernel {
 public:
  // `kernel` is null if the result is empty.
  IndexKernel(KernelPointer kernel, bool checks_unused, const IndexOptions& options,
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
  IndexOptions options_;
  ArrayLayout index_;
  bool has_fill_;
};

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
                                      const IndexOptions& options) {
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

// The layouts are those of dx, grad and index. A complex number's parts are two groups, or a row.
IndexSampleGradLayout index_sample_grad_layout(const std::vector<ArrayLayout>& layouts,
                                               const IndexOptions& options, Reduction reduction,
                                               std::optional<Lengths> segments) {
  const DType real = reduced_part(reduction, layouts[0].dtype);
  const int parts = layouts[0].dtype.size / real.size;
  ArrayLayout dx = layouts[0].split(real, parts);
  ArrayLayout grad = layouts[1].split(real, parts);
  ArrayLayout index =
      (segments ? ArrayLayout{} : layouts[2].split(layouts[2].dtype, 1)).broadcast(grad.shape);
  ArrayLayout dx_rows = dx, grad_rows = grad, index_rows = index;
  const int64_t row_cells = take_rows(dx_rows, grad_rows, index_rows, options.axis);
  const bool is_plain_sum =
      real.is_float() && reduction.how == Reduce::sum && !reduction.keeps && !segments;
  const bool has_rows = !is_plain_sum || (row_cells * real.size >= kLeastSummedRowBytes &&
                                          std::max(dx_rows.count(), grad_rows.count()) < INT32_MAX);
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
          has_rows ? row_cells : 1,
          has_rows,
          reduction,
          segments};
}

}  // namespace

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

IndexOptions checked_index_options(const pyops_index_options* given, const Operand& slots,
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

bool checks_unused(const IndexOptions& options, const ArrayLayout& result, const ArrayLayout& index,
                   const ArrayLayout& picked) {
  const bool picks = !picked.span().empty();
  if (index.count() == 0 || (picks && !result.span().empty())) return false;
  return picks ? options.rule.can_fail() : options.rule.mode == IndexMode::raise;
}

Arrangement index_arrangement(const IndexOptions& options, const Operand& slots,
                              const Operand& index) {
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

KernelPointer gathering_kernel(const std::vector<ArrayLayout>& layouts, const IndexOptions& options,
                               bool only_checks) {
  return std::make_unique<IndexKernel>(
      only_checks ? nullptr : indexed_kernel(index_sample_layout(layouts, options)), only_checks,
      options, layouts[2], layouts.size() > 3);
}

KernelPointer scattering_kernel(const std::vector<ArrayLayout>& layouts,
                                const IndexOptions& options, bool only_checks, Reduction reduction,
                                std::optional<Lengths> segments) {
  KernelPointer kernel;
  if (!layouts[0].span().empty())
    kernel = indexed_kernel(index_sample_grad_layout(layouts, options, reduction, segments));
  return std::make_unique<IndexKernel>(std::move(kernel), only_checks, options, layouts[2], false);
}

}  // namespace pyops
