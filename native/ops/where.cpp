// where and its gradient: validation, the plans and the C functions.

#include <algorithm>
#include <optional>

#include "core/fold_layout.h"
#include "cpu/fold.h"
#include "cuda/fold.h"
#include "cuda/map.h"
#include "ops/elementwise.h"

namespace pyops {
namespace {

Operand condition_operand(const pyops_layout* given) {
  const ArrayLayout layout = checked_layout(given, "condition");
  if (layout.dtype.kind == Kind::opaque) fail(Status::type, "condition must have a numeric dtype");
  return {"condition", layout,
          layout.dtype.size == 1 ? layout.dtype : DType{Kind::boolean, false, 1}};
}

Operand converted_operand(const char* name, const pyops_layout* given, const Operand& result) {
  const ArrayLayout layout = checked_layout(given, name);
  if (!can_convert(layout.dtype, result.layout.dtype)) {
    fail(Status::type, name, " has dtype ", layout.dtype.name(), ", which ", result.name,
         "'s dtype ", result.layout.dtype.name(), " cannot hold");
  }
  return {name, layout, result.wanted};
}

// Selects whole elements as one or more words, whatever they mean.
std::unique_ptr<Kernel> select_kernel(const ArrayLayout& out, const ArrayLayout& condition,
                                      const ArrayLayout& x, const ArrayLayout& y) {
  const int size = out.dtype.alignment();
  const DType word = size == 16 ? dtype_of<Bytes16>() : DType{Kind::unsigned_integer, false, size};
  const int64_t words = out.dtype.size / size;
  return map_kernel("where", {out.split(word, words), condition.split(dtype_of<uint8_t>(), 1),
                              x.split(word, words), y.split(word, words)});
}

std::unique_ptr<pyops_plan> plan_where(const pyops_layout* condition, const pyops_layout* x,
                                       const pyops_layout* y, const pyops_layout* out) {
  const ArrayLayout layout = checked_layout(out, "out");
  const Operand result{"out", layout, layout.dtype, Operand::result_in_place};
  const std::vector<Operand> operands{result, condition_operand(condition),
                                      converted_operand("x", x, result),
                                      converted_operand("y", y, result)};
  require_broadcast(operands);
  return std::make_unique<TypedPlan>("where", operands, [](const auto& staged) {
    return select_kernel(staged[0], staged[1], staged[2], staged[3]);
  });
}

// Complex numbers are summed as pairs of reals.
FoldLayout fold_of(const ArrayLayout& result, const ArrayLayout& grad, const ArrayLayout& condition,
                   std::optional<ArrayLayout> rest = {}) {
  const DType real = grad.dtype.real_part();
  const int parts = grad.dtype.size / real.size;
  if (rest) rest = rest->split(real, parts);
  return {result.split(real, parts), grad.split(real, parts), condition.split(condition.dtype, 1),
          rest};
}

// The gradient of x, which takes the cells where the condition holds, or of y.
class Side {
 public:
  Side(bool is_x, const ArrayLayout& result, const ArrayLayout& grad, const ArrayLayout& condition)
      : is_x_(is_x) {
    if (result.count() == 0) return;
    if (result.count() == grad.count()) {
      const ArrayLayout zero{grad.dtype, {}, {}, true};
      select_ = select_kernel(result.broadcast(grad.shape), condition, is_x ? grad : zero,
                              is_x ? zero : grad);
      return;
    }
    fold_ = fold_of(result, grad, condition);
    if constexpr (cuda::kBuilt) cuda_ = cuda::plan_fold(*fold_, is_x);
  }

  int64_t scratch_size(bool on_cpu) const {
    return !fold_ ? 0 : on_cpu ? cpu::fold_scratch_size(*fold_) : cuda_ ? cuda_->scratch_size() : 0;
  }

  void run(char* result, char* grad, char* condition, const Context& context) const {
    alignas(16) char zero[16] = {};
    char* const selection[] = {result, condition, is_x_ ? grad : zero, is_x_ ? zero : grad};
    char* const sum[] = {result, grad, condition};
    if (select_) {
      select_->run(selection, context);
    } else if (fold_ && context.on_cpu()) {
      cpu::fold(*fold_, is_x_, sum, context.scratch);
    } else if (fold_) {
      char* const operands[] = {grad, condition, result};
      cuda_->run(operands, context);
    }
  }

 private:
  bool is_x_;
  std::unique_ptr<Kernel> select_;
  std::optional<FoldLayout> fold_;
  std::unique_ptr<const cuda::Launcher> cuda_;
};

// The operands are one result per side, then grad and the condition.
class WhereGradKernel final : public Kernel {
 public:
  WhereGradKernel(bool has_dx, const std::vector<ArrayLayout>& layouts) {
    const int results = layouts.size() - 2;
    for (int k = 0; k < results; ++k) {
      sides_.emplace_back(has_dx && k == 0, layouts[k], layouts[results], layouts[results + 1]);
    }
    if constexpr (cuda::kBuilt) {
      if (results == 2 && layouts[2].count() > 0) plan_both_sides(layouts);
    }
  }

  int64_t scratch_size(bool on_cpu) const override {
    if (both_ && !on_cpu) return both_->scratch_size();
    return std::max(sides_.front().scratch_size(on_cpu), sides_.back().scratch_size(on_cpu));
  }

  void run(char* const* operands, const Context& context) const override {
    if (both_ && !context.on_cpu()) {
      char* reordered[4];
      for (int k = 0; k < 4; ++k) reordered[k] = operands[order_[k]];
      return both_->run(reordered, context);
    }
    const int results = sides_.size();
    // A result that takes the place of grad has to come last.
    const bool backwards = operands[0] == operands[results];
    for (int n = 0; n < results; ++n) {
      const int k = backwards ? results - 1 - n : n;
      sides_[k].run(operands[k], operands[results], operands[results + 1], context);
    }
  }

 private:
  // On CUDA one pass gives both sides, unless both are sums.
  void plan_both_sides([[maybe_unused]] const std::vector<ArrayLayout>& layouts) {
    if constexpr (cuda::kBuilt) {
      const ArrayLayout &grad = layouts[2], &condition = layouts[3];
      const auto is_whole = [&](int k) { return layouts[k].count() == grad.count(); };
      if (is_whole(0) && is_whole(1)) {
        both_ = cuda::plan_split(
            MapLayout({layouts[0].broadcast(grad.shape), condition, grad, layouts[1]}));
        order_ = {0, 3, 2, 1};
      } else if (is_whole(0) || is_whole(1)) {
        const int summed = is_whole(0);
        both_ = cuda::plan_fold(fold_of(layouts[summed], grad, condition, layouts[1 - summed]),
                                summed == 0);
        order_ = {2, 3, summed, 1 - summed};
      }
    }
  }

  std::vector<Side> sides_;
  std::unique_ptr<const cuda::Launcher> both_;
  std::array<int, 4> order_{};  // of its operands
};

std::unique_ptr<pyops_plan> plan_where_grad(const pyops_layout* grad, const pyops_layout* condition,
                                            const pyops_layout* dx, const pyops_layout* dy) {
  const ArrayLayout layout = checked_layout(grad, "grad");
  const DType dtype = layout.dtype.native();
  if (!dtype.real_part().is_float()) {
    fail(Status::type, "grad has dtype ", dtype.name(), "; expected a float or complex dtype");
  }
  if (layout.by_value) fail(Status::value, "grad cannot be a scalar");
  std::vector<Operand> operands{{"grad", layout, dtype}, condition_operand(condition)};
  for (const auto& [name, given] : {std::pair{"dx", dx}, std::pair{"dy", dy}}) {
    if (given == nullptr) continue;
    const ArrayLayout result = checked_layout(given, name);
    if (result.dtype.native() != dtype) {
      fail(Status::type, name, " has dtype ", result.dtype.name(), ", but grad has ", dtype.name());
    }
    const bool unsummed = result.count() == layout.count();
    operands.push_back(
        {name, result, dtype, unsummed ? Operand::result_in_place : Operand::result});
  }
  require_broadcast(operands);
  std::rotate(operands.begin(), operands.begin() + 2, operands.end());
  return std::make_unique<TypedPlan>("where_grad", operands,
                                     [has_dx = dx != nullptr](const auto& staged) {
                                       return std::make_unique<WhereGradKernel>(has_dx, staged);
                                     });
}

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_where_plan(const pyops_layout* condition, const pyops_layout* x,
                              const pyops_layout* y, const pyops_layout* out, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_where(condition, x, y, out); });
}

pyops_status pyops_where_run(const pyops_plan* plan, const void* condition, const void* x,
                             const void* y, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(
      plan, "where", {{"condition", condition}, {"x", x}, {"y", y}, {"out", out}}, context);
}

pyops_status pyops_where(const pyops_layout* condition_layout, const pyops_layout* x_layout,
                         const pyops_layout* y_layout, const pyops_layout* out_layout,
                         const void* condition, const void* x, const void* y, void* out,
                         const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_where_plan(condition_layout, x_layout, y_layout, out_layout, plan);
      },
      [&](auto plan) { return pyops_where_run(plan, condition, x, y, out, context); });
}

pyops_status pyops_where_grad_plan(const pyops_layout* grad, const pyops_layout* condition,
                                   const pyops_layout* dx, const pyops_layout* dy,
                                   pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_where_grad(grad, condition, dx, dy); });
}

pyops_status pyops_where_grad_run(const pyops_plan* plan, const void* grad, const void* condition,
                                  void* dx, void* dy, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "where_grad",
                              {{"grad", grad}, {"condition", condition}, {"dx", dx}, {"dy", dy}},
                              context);
}

pyops_status pyops_where_grad(const pyops_layout* grad_layout, const pyops_layout* condition_layout,
                              const pyops_layout* dx_layout, const pyops_layout* dy_layout,
                              const void* grad, const void* condition, void* dx, void* dy,
                              const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_where_grad_plan(grad_layout, condition_layout, dx_layout, dy_layout, plan);
      },
      [&](auto plan) { return pyops_where_grad_run(plan, grad, condition, dx, dy, context); });
}
