#pragma once

// The plan of an operator that does arithmetic.
//
// Its kernel sees only aligned arrays of the dtypes that it asks for. Any other array is converted
// into scratch memory first, or out of it afterwards, so mixed dtypes cost no more code.

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "core/array_layout.h"
#include "ops/plan.h"

namespace pyops {

// Check a C caller's dtype and layout. `name` is the argument.
DType checked_dtype(int32_t code, const char* name);
ArrayLayout checked_layout(const pyops_layout* layout, const char* name);

struct Operand {
  enum Role { input, result, result_in_place };  // the last may be exactly one of the inputs

  const char* name;
  ArrayLayout layout;
  DType wanted;
  Role role = input;
};

class TypedPlan final : public pyops_plan {
 public:
  static constexpr int kMaxOperands = 12;

  // Takes the operands' layouts, with the dtypes that they want. Some result is not empty, unless
  // the plan `always_runs`, as one has to that checks its inputs' values.
  using MakeKernel = std::function<KernelPointer(const std::vector<ArrayLayout>&)>;

  // The results come first.
  TypedPlan(std::string operator_name, std::vector<Operand> operands, MakeKernel make_kernel,
            bool always_runs = false);
  ~TypedPlan() override;

  void run(void* const* arrays, const void* values, const Context& context) const override;
  int64_t scratch_size(bool on_cpu) const override;
  void add_names(bool on_cpu, KernelNames& names) const override;

  // The body of an operator's C function that runs a plan. Pointers are named as the operands are.
  struct Named {
    const char* name;
    const void* pointer;
  };
  static pyops_status run_for_c(const pyops_plan* plan, const char* operator_name,
                                std::initializer_list<Named> pointers,
                                const pyops_context* context);

 private:
  struct Stages;

  void run_operands(char** pointers, const Context& context) const;
  void require_separate(char* const* pointers) const;

  std::string operator_name_;
  std::vector<Operand> operands_;
  std::vector<Span> spans_;
  MakeKernel make_kernel_;
  std::unique_ptr<const Stages> stages_;  // for aligned pointers; null if there is nothing to write
};

// The body of an operator's one-call C function.
template <class MakePlan, class Run>
pyops_status plan_and_run(MakePlan&& make_plan, Run&& run) {
  pyops_plan* plan = nullptr;
  pyops_status status = make_plan(&plan);
  if (status == PYOPS_OK) status = run(plan);
  delete plan;
  return status;
}

}  // namespace pyops
