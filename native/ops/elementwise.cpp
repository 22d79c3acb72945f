// Plans for the functors of functors.h, and the C functions of abs and its gradient.

#include "ops/elementwise.h"

#include <algorithm>
#include <cstring>

#include "core/elementwise_layout.h"
#include "core/functors.h"
#include "cpu/elementwise/elementwise.h"
#include "cuda/elementwise/elementwise.h"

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

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(int instance, const std::vector<ArrayLayout>& layouts)
      : instance_(instance), layout_(layouts) {
    if constexpr (cuda::kBuilt) cuda_ = cuda::plan_elementwise(instance, layout_);
  }

  void run(char* const* operands, const Context& context) const override {
    if (context.on_cpu()) {
      cpu::elementwise(instance_, layout_, operands);
    } else {
      cuda_->run(operands, context);
    }
  }

 private:
  int instance_;
  ElementwiseLayout layout_;
  std::unique_ptr<const cuda::Launcher> cuda_;
};

struct NamedLayout {
  const char* name;
  const pyops_layout* layout;
};

std::unique_ptr<pyops_plan> plan_elementwise(const std::string& name,
                                             const std::vector<NamedLayout>& arrays) {
  std::vector<ArrayLayout> layouts;
  for (const NamedLayout& array : arrays)
    layouts.push_back(checked_layout(array.layout, array.name));
  const int instance = find_instance(name.c_str(), layouts);
  std::vector<Operand> operands;
  for (size_t k = 0; k < arrays.size(); ++k) {
    operands.push_back({arrays[k].name, layouts[k], instances()[instance].dtypes[k]});
  }
  operands[0].role = Operand::result_in_place;
  require_broadcast(operands);
  return std::make_unique<TypedPlan>(name, operands, [instance](const auto& staged) {
    return std::make_unique<ElementwiseKernel>(instance, staged);
  });
}

}  // namespace

std::unique_ptr<Kernel> elementwise_kernel(const char* name,
                                           const std::vector<ArrayLayout>& layouts) {
  return std::make_unique<ElementwiseKernel>(find_instance(name, layouts), layouts);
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

// Lets Python reach any functor by its name. Inputs that the functor does not have are null.
PYOPS_PRIVATE_API pyops_status pyops_private_elementwise_plan(
    const char* name, const pyops_layout* out, const pyops_layout* first,
    const pyops_layout* second, const pyops_layout* third, pyops_plan** plan) {
  return create_plan(plan, [&] {
    std::vector<NamedLayout> arrays{{"out", out}};
    for (const pyops_layout* input : {first, second, third}) {
      if (input != nullptr) arrays.push_back({"an input", input});
    }
    return plan_elementwise(name, arrays);
  });
}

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
