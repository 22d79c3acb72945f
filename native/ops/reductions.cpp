#include "ops/reductions.h"

#include "ops/move.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(Reduce::last) == PYOPS_REDUCE_LAST);

struct StartingFrom final : Kernel {
  int operand;
  KernelPointer copy, kernel;

  void run(char* const* operands, const Context& context) const override {
    char* const copied[] = {operands[0], operands[operand], nullptr};
    if (copy && operands[0] != operands[operand]) copy->run(copied, context);
    if (kernel) kernel->run(operands, context);
  }

  int64_t scratch_size(bool on_cpu) const override {
    return kernel ? kernel->scratch_size(on_cpu) : 0;
  }
};

}  // namespace

Reduction checked_reduction(int32_t code, DType dtype, const char* name, bool keeps) {
  if (code < PYOPS_REDUCE_SUM || code > PYOPS_REDUCE_LAST) {
    fail(Status::value, "the reduction is unknown: ", code);
  }
  Reduction reduction{static_cast<Reduce>(code), keeps};
  const bool fits = reduction.how == Reduce::mean ? dtype.real_part().is_float()
                    : reduction.is_extreme()
                        ? dtype.kind != Kind::opaque && dtype.kind != Kind::complex
                        : dtype.kind != Kind::opaque || reduction.how == Reduce::last;
  if (!fits)
    fail(Status::type, name, " has dtype ", dtype.name(), ", which that reduction does not take");
  if (dtype.kind == Kind::boolean && reduction.how == Reduce::sum) reduction.how = Reduce::max;
  return reduction;
}

DType reduced_part(Reduction reduction, DType dtype) {
  if (reduction.how != Reduce::last) return dtype.real_part();
  return {Kind::opaque, false, alignment_of(dtype.size, sizeof(uint64_t))};
}

Operand starting_operand(const char* name, const pyops_layout* given, const Operand& result) {
  const ArrayLayout layout = checked_layout(given, name);
  if (layout.by_value || layout.shape != result.layout.shape) {
    fail(Status::value, name, " has shape ", shape_text(layout.shape), ", but out has ",
         shape_text(result.layout.shape));
  }
  if (layout.dtype.native() != result.layout.dtype.native()) {
    fail(Status::type, name, " has dtype ", layout.dtype.name(), ", but out has ",
         result.layout.dtype.name());
  }
  return {name, layout, result.wanted, Operand::input, true};
}

KernelPointer starting_from(int operand, const std::vector<ArrayLayout>& layouts,
                            KernelPointer kernel) {
  auto both = std::make_unique<StartingFrom>();
  both->operand = operand, both->kernel = std::move(kernel);
  if (!layouts[0].span().empty()) both->copy = Move(layouts[0], layouts[operand]).kernel();
  return both;
}

}  // namespace pyops
