// Plans for the functors of functors.h, and the C functions of abs and its gradient.

#include "ops/elementwise/elementwise.h"

#include <algorithm>
#include <cstring>

#include "common/elementwise/functors.h"
#include "core/elementwise_layout.h"
#include "cpu/elementwise/plan.h"
#include "cuda/elementwise/plan.h"
#include "ops/back_ends.h"
#include "ops/record.h"

namespace pyops {
namespace {

struct Instance {
  const char* name;
  std::vector<DType> dtypes;  // the result's first
};

template <class... Inputs>
std::vector<DType> dtypes_of(DType result, TypeList<Inputs...>) {
  return {result, dtype_of<Inputs>()...};
}

const auto& instances() {
  static const auto all = kFunctors.table([](auto tag) {
    using Functor = typename decltype(tag)::type;
    using Stored = SignatureOf<typename Functor::Stored>;
    return Instance{Functor::kName,
                    dtypes_of(dtype_of<typename Stored::Result>(), typename Stored::Inputs{})};
  });
  return all;
}

// The first functor with that name and result that the inputs can be converted for.
int find_instance(const char* name, const std::vector<ArrayLayout>& layouts) {
  const auto accepts = [](const ArrayLayout& layout, DType stored) {
    return can_convert(layout.dtype, stored);
  };
  for (size_t k = 0; k < instances().size(); ++k) {
    const auto& [own_name, dtypes] = instances()[k];
    if (std::strcmp(own_name, name) == 0 && dtypes[0] == layouts[0].dtype.native() &&
        std::equal(layouts.begin(), layouts.end(), dtypes.begin(), dtypes.end(), accepts)) {
      return k;
    }
  }
  std::string inputs;
  for (size_t k = 1; k < layouts.size(); ++k)
    inputs += (k > 1 ? " and " : "") + layouts[k].dtype.name();
  fail(Status::type, name, " cannot make dtype ", layouts[0].dtype.name(), " from ", inputs);
}

KernelPointer instance_kernel(int instance, const std::vector<ArrayLayout>& layouts) {
  return on_both(
      ElementwiseLayout(layouts),
      [instance](const auto& layout) { return cpu::plan_elementwise(instance, layout); },
      [instance](const auto& layout) { return cuda::plan_elementwise(instance, layout); });
}

// The magnitude of a bool is where(x, 1, 0), since any byte but 0 is true.
class TruthKernel final : public Kernel {
 public:
  explicit TruthKernel(std::vector<ArrayLayout> layouts) {
    layouts.resize(4, {{}, {}, {}, true});
    for (ArrayLayout& layout : layouts) layout.dtype = dtype_of<uint8_t>();
    where_ = elementwise_kernel("where", layouts);
  }

  void run(char* const* given, const Context& context) const override {
    alignas(16) char one[16] = {1};
    alignas(16) char zero[16] = {};
    char* const operands[] = {given[0], given[1], one, zero};
    where_->run(operands, context);
  }

 private:
  KernelPointer where_;
};

struct NamedLayout {
  const char* name;
  const pyops_layout* layout;
};

PlanPointer plan_elementwise(const std::string& name, const std::vector<NamedLayout>& arrays) {
  std::vector<ArrayLayout> layouts;
  for (const NamedLayout& array : arrays)
    layouts.push_back(checked_layout(array.layout, array.name));
  const auto is_bool = [](const ArrayLayout& layout) { return layout.dtype.kind == Kind::boolean; };
  const bool is_truth =
      name == "abs" && layouts.size() == 2 && is_bool(layouts[0]) && is_bool(layouts[1]);
  const int instance = is_truth ? -1 : find_instance(name.c_str(), layouts);
  std::vector<Operand> operands;
  for (size_t k = 0; k < arrays.size(); ++k) {
    const DType wanted = is_truth ? layouts[k].dtype : instances()[instance].dtypes[k];
    operands.push_back({arrays[k].name, layouts[k], wanted});
  }
  operands[0].role = Operand::result_in_place;
  require_broadcast(operands);
  const auto make = [=](const auto& adapted) -> KernelPointer {
    if (is_truth) return std::make_unique<TruthKernel>(adapted);
    return instance_kernel(instance, adapted);
  };
  return std::make_unique<TypedPlan>(is_truth ? "abs" : instances()[instance].name, operands, make,
                                     false, cell_by_cell(operands));
}

// Reaches any functor by its name.
const RecordReader kElementwiseReader("elementwise", [](Record& record) {
  const std::string name(record.text());
  std::vector<NamedLayout> arrays{{"out", record.layout()}};
  while (!record.at_end()) arrays.push_back({"an input", record.layout()});
  return plan_elementwise(name, arrays);
});

}  // namespace

KernelPointer elementwise_kernel(const char* name, const std::vector<ArrayLayout>& layouts) {
  return instance_kernel(find_instance(name, layouts), layouts);
}

void require_broadcast(const std::vector<Operand>& operands) {
  const Operand& whole = operands[0];
  for (const Operand& operand : operands) {
    if (operand.layout.broadcasts_to(whole.layout.shape)) continue;
    fail(Status::value, operand.name, " has shape ", shape_text(operand.layout.shape),
         ", which does not broadcast to ", whole.name, "'s ", shape_text(whole.layout.shape));
  }
}

}  // namespace pyops

using namespace pyops;

pyops_status pyops_abs_plan(const pyops_layout* x, const pyops_layout* out, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_elementwise("abs", {{"out", out}, {"x", x}}); });
}

pyops_status pyops_abs_run(const pyops_plan* plan, const void* x, void* out,
                           const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "abs", {{"x", x}, {"out", out}}, context);
}

pyops_status pyops_abs(const pyops_layout* x_layout, const pyops_layout* out_layout, const void* x,
                       void* out, const pyops_context* context) {
  return plan_and_run([&](auto plan) { return pyops_abs_plan(x_layout, out_layout, plan); },
                      [&](auto plan) { return pyops_abs_run(plan, x, out, context); });
}

pyops_status pyops_abs_grad_plan(const pyops_layout* grad, const pyops_layout* x,
                                 const pyops_layout* dx, pyops_plan** plan) {
  return create_plan(
      plan, [&] { return plan_elementwise("abs_grad", {{"dx", dx}, {"grad", grad}, {"x", x}}); });
}

pyops_status pyops_abs_grad_run(const pyops_plan* plan, const void* grad, const void* x, void* dx,
                                const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "abs_grad", {{"grad", grad}, {"x", x}, {"dx", dx}}, context);
}

pyops_status pyops_abs_grad(const pyops_layout* grad_layout, const pyops_layout* x_layout,
                            const pyops_layout* dx_layout, const void* grad, const void* x,
                            void* dx, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_abs_grad_plan(grad_layout, x_layout, dx_layout, plan); },
      [&](auto plan) { return pyops_abs_grad_run(plan, grad, x, dx, context); });
}
