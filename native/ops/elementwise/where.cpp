// where and its gradient: validation, the plans and the C functions.

#include <algorithm>
#include <optional>

#include "common/where_grad/layout.h"
#include "cpu/where_grad/plan.h"
#include "cpu/where_grad/tuning.h"
#include "cuda/elementwise/plan.h"
#include "cuda/where_grad/plan.h"
#include "ops/back_ends.h"
#include "ops/elementwise/elementwise.h"
#include "ops/record.h"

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
KernelPointer select_kernel(const ArrayLayout& out, const ArrayLayout& condition,
                            const ArrayLayout& x, const ArrayLayout& y) {
  const int size = out.dtype.alignment();
  const DType word = size == 16 ? dtype_of<Bytes16>() : DType{Kind::unsigned_integer, false, size};
  const int64_t words = out.dtype.size / size;
  return elementwise_kernel("where",
                            {out.split(word, words), condition.split(dtype_of<uint8_t>(), 1),
                             x.split(word, words), y.split(word, words)});
}

PlanPointer plan_where(const pyops_layout* condition, const pyops_layout* x, const pyops_layout* y,
                       const pyops_layout* out) {
  const ArrayLayout layout = checked_layout(out, "out");
  const Operand result{"out", layout, layout.dtype, Operand::result_in_place};
  const std::vector<Operand> operands{result, condition_operand(condition),
                                      converted_operand("x", x, result),
                                      converted_operand("y", y, result)};
  require_broadcast(operands);
  const auto make = [](const auto& adapted) {
    return select_kernel(adapted[0], adapted[1], adapted[2], adapted[3]);
  };
  return std::make_unique<TypedPlan>("where", operands, make, false, cell_by_cell(operands));
}

// Complex numbers are summed as pairs of reals.
ArrayLayout reals_of(const ArrayLayout& array) {
  const DType real = array.dtype.real_part();
  return array.split(real, array.dtype.size / real.size);
}

// A side that is a sum, and with it the other, if that is whole.
KernelPointer sum_kernel(bool is_x, const ArrayLayout& grad, const ArrayLayout& condition,
                         const ArrayLayout& sums, const ArrayLayout* rest) {
  return on_both(
      WhereGradLayout(reals_of(sums), reals_of(grad), condition.split(condition.dtype, 1),
                      rest ? std::optional(reals_of(*rest)) : std::nullopt,
                      cpu::kMostFoldBlockCells),
      [is_x](const auto& layout) { return cpu::plan_where_grad(layout, is_x); },
      [is_x](const auto& layout) { return cuda::plan_where_grad(layout, is_x); });
}

// Both sides, whole.
KernelPointer split_kernel(const ArrayLayout& dx, const ArrayLayout& condition,
                           const ArrayLayout& grad, const ArrayLayout& dy) {
  const auto in_reals = [](const std::vector<ArrayLayout>& all) {
    return cpu::plan_split(ElementwiseLayout(
        {reals_of(all[0]), all[1].split(all[1].dtype, 1), reals_of(all[2]), reals_of(all[3])}));
  };
  return on_both(std::vector{dx, condition, grad, dy}, in_reals,
                 [](const auto& all) { return cuda::plan_split(ElementwiseLayout(all)); });
}

// The operands are one result per side, then grad and the condition. One pass over grad gives both
// sides, unless both are sums.
class WhereGradKernel final : public Kernel {
 public:
  WhereGradKernel(bool has_dx, const std::vector<ArrayLayout>& layouts) {
    const int sides = layouts.size() - 2, g = sides, c = sides + 1;
    const ArrayLayout &grad = layouts[g], &condition = layouts[c];
    int whole = kZero;
    std::vector<int> summed;
    for (int k = 0; k < sides; ++k) {
      if (layouts[k].count() == 0) continue;
      layouts[k].count() == grad.count() ? void(whole = k) : summed.push_back(k);
    }
    const auto is_x = [&](int k) { return has_dx && k == 0; };
    for (const int k : summed) {
      const ArrayLayout* const rest = whole == kZero ? nullptr : &layouts[whole];
      add(sum_kernel(is_x(k), grad, condition, layouts[k], rest), {g, c, k, whole});
    }
    if (!summed.empty()) return;
    const ArrayLayout first = layouts[0].broadcast(grad.shape), zero{grad.dtype, {}, {}, true};
    if (sides == 2) {
      add(split_kernel(first, condition, grad, layouts[1]), {0, c, g, 1});
    } else if (has_dx) {
      add(select_kernel(first, condition, grad, zero), {0, c, g, kZero});
    } else {
      add(select_kernel(first, condition, zero, grad), {0, c, kZero, g});
    }
  }

  int64_t scratch_size(bool on_cpu) const override {
    int64_t most = 0;
    for (const Pass& pass : passes_) most = std::max(most, pass.kernel->scratch_size(on_cpu));
    return most;
  }

  void run(char* const* operands, const Context& context) const override {
    alignas(16) char zero[16] = {};
    for (const auto& [kernel, order] : passes_) {
      char* own[4];
      for (int k = 0; k < 4; ++k) own[k] = order[k] == kZero ? zero : operands[order[k]];
      kernel->run(own, context);
    }
  }

 private:
  static constexpr int kZero = -1;  // stands for a scalar 0 among a kernel's operands

  struct Pass {
    KernelPointer kernel;
    std::array<int, 4> order;  // of its operands
  };

  void add(KernelPointer kernel, std::array<int, 4> order) {
    passes_.push_back({std::move(kernel), order});
  }

  std::vector<Pass> passes_;
};

PlanPointer plan_where_grad(const pyops_layout* grad, const pyops_layout* condition,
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
  const auto make = [has_dx = dx != nullptr](const auto& adapted) {
    return std::make_unique<WhereGradKernel>(has_dx, adapted);
  };
  return std::make_unique<TypedPlan>("where_grad", operands, make, false, cell_by_cell(operands));
}

const RecordReader kWhereReader("where", [](Record& record) {
  const auto condition = record.layout();
  const auto x = record.layout();
  const auto y = record.layout();
  const auto out = record.layout();
  return plan_where(condition, x, y, out);
});

const RecordReader kWhereGradReader("where_grad", [](Record& record) {
  const auto grad = record.layout();
  const auto condition = record.layout();
  const auto dx = record.layout();
  const auto dy = record.layout();
  return plan_where_grad(grad, condition, dx, dy);
});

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
