#include "ops/typed_plan.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/convert.h"
#include "ops/scratch.h"

namespace pyops {
namespace {

bool same_cells(const ArrayLayout& result, const ArrayLayout& input) {
  return input.dtype.size == result.dtype.size && input.broadcasts_to(result.shape) &&
         input.broadcast(result.shape).strides == result.broadcast(result.shape).strides;
}

}  // namespace

DType checked_dtype(int32_t code, const char* name) {
  constexpr DType kNumbers[] = {
      {Kind::boolean, false, 1}, dtype_of<int8_t>(),         dtype_of<int16_t>(),
      dtype_of<int32_t>(),       dtype_of<int64_t>(),        dtype_of<uint8_t>(),
      dtype_of<uint16_t>(),      dtype_of<uint32_t>(),       dtype_of<uint64_t>(),
      dtype_of<Half>(),          dtype_of<BFloat16>(),       dtype_of<float>(),
      dtype_of<double>(),        dtype_of<Complex<float>>(), dtype_of<Complex<double>>()};
  if (code <= 0 && code != INT32_MIN) return {Kind::opaque, false, -code};
  const int32_t number = code & ~PYOPS_SWAPPED;
  if (number < PYOPS_BOOL || number > PYOPS_COMPLEX128) {
    fail(Status::type, name, " has an unknown dtype: ", code);
  }
  DType dtype = kNumbers[number - PYOPS_BOOL];
  dtype.swapped = (code & PYOPS_SWAPPED) != 0 && dtype.size > 1;
  return dtype;
}

ArrayLayout checked_layout(const pyops_layout* layout, const char* name) {
  if (layout == nullptr) fail(Status::value, "the layout of ", name, " is NULL");
  ArrayLayout checked{checked_dtype(layout->dtype, name), {}, {}, layout->rank == PYOPS_SCALAR};
  if (checked.by_value) {
    if (checked.dtype.size != checked.dtype.alignment()) {
      fail(Status::unsupported, name, " is a scalar of ", checked.dtype.size,
           " bytes; pass it as an array of rank 0");
    }
    return checked;
  }
  if (layout->rank < 0 || layout->rank > PYOPS_MAX_RANK) {
    fail(Status::value, name, " has rank ", layout->rank, "; expected 0 to ", PYOPS_MAX_RANK);
  }
  if (layout->rank > 0 && layout->shape == nullptr) fail(Status::value, name, "'s shape is NULL");
  checked.shape.assign(layout->shape, layout->shape + layout->rank);
  checked.strides.resize(layout->rank);
  int64_t count = 1;
  for (int k = layout->rank - 1; k >= 0; --k) {
    const int64_t extent = checked.shape[k];
    if (extent < 0)
      fail(Status::value, name, " has a negative extent: ", shape_text(checked.shape));
    const int64_t dense = count * checked.dtype.size;
    checked.strides[k] = extent <= 1 ? 0 : layout->strides ? layout->strides[k] : dense;
    count = checked_multiply(count, std::max<int64_t>(extent, 1), "an array's size");
    checked_multiply(count, std::max(checked.dtype.size, 16), "an array's size");
  }
  // Nothing bounds the strides of an array without bytes.
  if (checked.count() == 0 || checked.dtype.size == 0) checked.strides.assign(layout->rank, 0);
  checked.span();
  return checked;
}

TypedPlan::TypedPlan(const char* operator_name, std::vector<Operand> operands,
                     MakeKernel make_kernel, bool always_runs, Arrangement arrangement)
    : operator_name_(operator_name),
      adapters_{std::move(operands), std::move(make_kernel), std::move(arrangement)} {
  bool writes = always_runs;
  for (const Operand& operand : adapters_.operands) {
    slots_.push_back(Slot::of(operand.name, operand.layout, operand.role != Operand::input));
    if (operand.role == Operand::input) continue;
    if (operand.layout.by_value) fail(Status::value, operand.name, " cannot be a scalar");
    if (operand.layout.may_overlap_itself())
      fail(Status::value, operand.name, " may overlap itself");
    writes |= !slots_.back().span.empty();
  }
  if (writes) kernel_ = adapters_.kernel(0, &borrows_result_);
}

int64_t TypedPlan::scratch_size(bool on_cpu) const {
  return kernel_ ? kernel_->scratch_size(on_cpu) : 0;
}

void TypedPlan::run(void* const* arrays, const void* values, const Context& context) const {
  char* pointers[kMaxOperands] = {};
  char* next_value = static_cast<char*>(const_cast<void*>(values));
  for (size_t k = 0; k < slots_.size(); ++k) {
    const Slot& slot = slots_[k];
    if (slot.way == Slot::array) {
      pointers[k] = static_cast<char*>(*arrays++);
    } else if (slot.way == Slot::list) {
      pointers[k] = reinterpret_cast<char*>(const_cast<void**>(arrays));
      arrays += slot.items.size();
    } else if (slot.way != Slot::absent && next_value != nullptr) {
      pointers[k] = std::exchange(next_value, next_value + slot.value_size);
    }
  }
  run_operands(pointers, context);
}

pyops_status TypedPlan::run_for_c(const pyops_plan* plan, const char* operator_name,
                                  std::initializer_list<Named> named,
                                  const pyops_context* context) {
  return guard([&] {
    require_pointer(plan, "plan");
    const auto& typed = dynamic_cast<const TypedPlan&>(*plan);
    if (std::strcmp(typed.operator_name_, operator_name) != 0) {
      fail(Status::type, "plan was made for ", typed.operator_name_, ", not ", operator_name);
    }
    char* pointers[kMaxOperands] = {};
    for (size_t k = 0; k < typed.slots_.size(); ++k) {
      for (const auto& [name, pointer] : named) {
        const Slot& slot = typed.slots_[k];
        if (slot.way == Slot::absent || std::strcmp(name, slot.name) != 0) continue;
        pointers[k] = static_cast<char*>(const_cast<void*>(pointer));
      }
    }
    typed.run_operands(pointers, checked_context(context, typed));
  });
}

bool TypedPlan::require_separate(char* const* pointers, size_t k, const char* pointer, Span span,
                                 const Context& context) const {
  require_array(pointer, span, slots_[k].name, context);
  const std::vector<Operand>& operands = adapters_.operands;
  bool in_place = false;
  for (size_t r = 0; r < k && slots_[r].is_result; ++r) {
    if (!overlap(pointers[r], slots_[r].span, pointer, span)) continue;
    in_place = !operands.empty() &&
               (operands[r].role == Operand::result_in_place || operands[k].starts_result) &&
               !slots_[k].is_result && pointers[r] == pointer &&
               same_cells(operands[r].layout, operands[k].layout);
    if (in_place) continue;
    fail(Status::value, slots_[r].name, " may overlap ", slots_[k].name,
         ": their ranges of addresses intersect");
  }
  return in_place;
}

void TypedPlan::run_operands(char** pointers, const Context& context) const {
  if (!kernel_) return;
  bool in_place = false;
  for (size_t k = 0; k < slots_.size(); ++k) {
    const Slot& slot = slots_[k];
    if (slot.way == Slot::array) {
      in_place |= require_separate(pointers, k, pointers[k], slot.span, context);
    } else if (slot.way == Slot::value || slot.way == Slot::list) {
      require_pointer(pointers[k], slot.name);
    }
    for (size_t item = 0; item < slot.items.size(); ++item) {
      const char* pointer;
      std::memcpy(&pointer, pointers[k] + item * sizeof pointer, sizeof pointer);
      require_separate(pointers, k, pointer, slot.items[item], context);
    }
  }
  if (!adapters_.operands.empty()) return run_adapted(pointers, in_place, context);
  kernel_->run(pointers, Scratch(*kernel_, context).context());
}

void TypedPlan::run_adapted(char** pointers, bool in_place, const Context& context) const {
  alignas(16) char values[kMaxOperands][16];
  unsigned misaligned = 0;
  for (size_t k = 0; k < slots_.size(); ++k) {
    const Operand& operand = adapters_.operands[k];
    if (!operand.layout.by_value) {
      const auto address = reinterpret_cast<uintptr_t>(pointers[k]);
      if ((address & (operand.layout.dtype.alignment() - 1)) != 0) misaligned |= 1u << k;
    } else if (operand.layout.dtype.size <= 16) {  // a larger one is a fill, and is only moved
      Conversion(operand.layout.dtype, operand.wanted)(values[k], pointers[k]);
      pointers[k] = values[k];
    }
  }
  if (misaligned == 0 && !(in_place && borrows_result_)) return kernel_->run(pointers, context);
  Context without_scratch = context;
  without_scratch.scratch = nullptr;
  adapters_.kernel(misaligned, nullptr)->run(pointers, without_scratch);
}

}  // namespace pyops
