#pragma once

// The plan of an operator that does arithmetic.
//
// It checks each call's pointers. Its kernel sees only aligned arrays of the dtypes that it asks
// for: see stages.h.

#include <initializer_list>
#include <memory>
#include <vector>

#include "core/array_layout.h"
#include "ops/plan.h"
#include "ops/stages.h"

namespace pyops {

// Check a C caller's dtype and layout. `name` is the argument.
DType checked_dtype(int32_t code, const char* name);
ArrayLayout checked_layout(const pyops_layout* layout, const char* name);

// As bytes, which are used where they lie whatever their alignment.
inline Operand moved_operand(const char* name, const ArrayLayout& layout, Operand::Role role) {
  const DType byte{Kind::opaque, false, 1};
  return {name, layout.split(byte, layout.dtype.size), byte, role};
}

class TypedPlan final : public pyops_plan {
 public:
  static constexpr int kMaxOperands = Staging::kMaxOperands;

  // The results come first. The kernel is made only if some result is not empty, unless the plan
  // `always_runs`, as one has to that checks its inputs' values.
  TypedPlan(std::string operator_name, std::vector<Operand> operands, MakeKernel make_kernel,
            bool always_runs = false, Arrangement arrangement = {});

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
  void run_operands(char** pointers, const Context& context) const;

  // Returns whether a result is one of the inputs.
  bool require_separate(char* const* pointers) const;

  std::string operator_name_;
  Staging staging_;
  const std::vector<Operand>& operands_ = staging_.operands;
  std::vector<Span> spans_;
  KernelPointer stages_;  // for aligned and separate arrays; null if there is nothing to write
  bool borrows_result_ = false;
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
