#pragma once

// The plan of every operator. It checks each call's pointers, and runs a kernel on them.

#include <initializer_list>
#include <memory>
#include <vector>

#include "core/array_layout.h"
#include "ops/adapters.h"
#include "ops/plan.h"

namespace pyops {

// Check a C caller's dtype and layout. `name` is the argument.
DType checked_dtype(int32_t code, const char* name);
ArrayLayout checked_layout(const pyops_layout* layout, const char* name);

// As bytes, which are used where they lie whatever their alignment.
inline Operand moved_operand(const char* name, const ArrayLayout& layout, Operand::Role role) {
  const DType byte{Kind::opaque, false, 1};
  return {name, layout.split(byte, layout.dtype.size), byte, role};
}

// One of the pointers that a kernel takes.
struct Slot {
  enum Way {
    absent,
    array,
    list,            // a table in host memory, with a pointer for each of `items`
    value,           // `value_size` bytes in host memory
    optional_value,  // the same, or null
  };

  const char* name;
  Way way = absent;
  Span span = {};
  bool is_result = false;
  int64_t value_size = 0;
  std::vector<Span> items = {};

  static Slot of(const char* name, const ArrayLayout& layout, bool is_result = false) {
    return {name, layout.by_value ? value : array, layout.span(), is_result, layout.dtype.size};
  }
};

class TypedPlan final : public pyops_plan {
 public:
  static constexpr int kMaxOperands = Adapters::kMaxOperands;

  // For a kernel that wants aligned arrays of certain dtypes: see adapters.h. The results come
  // first. The kernel is made only if some result is not empty, unless the plan `always_runs`, as
  // one has to that checks its inputs' values.
  TypedPlan(const char* operator_name, std::vector<Operand> operands, MakeKernel make_kernel,
            bool always_runs = false, Arrangement arrangement = {});

  // For a kernel that takes its arrays as they are. It is null if there is nothing to do.
  TypedPlan(const char* operator_name, std::vector<Slot> slots, KernelPointer kernel)
      : operator_name_(operator_name), slots_(std::move(slots)), kernel_(std::move(kernel)) {}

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
  void run_operands(char** pointers, const Context& context) const;
  void run_adapted(char** pointers, bool in_place, const Context& context) const;

  // Checks one array of slot k, against the results before it too. Returns whether it is one.
  bool require_separate(char* const* pointers, size_t k, const char* pointer, Span span,
                        const Context& context) const;

  const char* operator_name_;
  std::vector<Slot> slots_;
  Adapters adapters_;     // without operands, if the kernel takes its arrays as they are
  KernelPointer kernel_;  // with adapters, for aligned and separate arrays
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
