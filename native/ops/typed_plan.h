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

// Checks a C caller's layout. `name` is the argument.
ArrayLayout checked_layout(const pyops_layout* layout, const char* name);

struct Operand {
  enum Role { input, result, result_in_place };  // the last may be exactly one of the inputs

  const char* name;
  ArrayLayout layout;
  DType wanted;
  Role role = input;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(char* const* operands, const Context& context) const = 0;
  virtual int64_t scratch_size(bool /*on_cpu*/) const { return 0; }
};

class TypedPlan final : public pyops_plan {
 public:
  static constexpr int kMaxOperands = 8;

  // Takes the operands' layouts, with the dtypes that they want. Some result is not empty.
  using MakeKernel = std::function<std::unique_ptr<Kernel>(const std::vector<ArrayLayout>&)>;

  // The results come first.
  TypedPlan(std::string operator_name, std::vector<Operand> operands, MakeKernel make_kernel);
  ~TypedPlan() override;

  void run(void* const* arrays, const void* values, const Context& context) const override;
  int64_t scratch_size(bool on_cpu) const override;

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
