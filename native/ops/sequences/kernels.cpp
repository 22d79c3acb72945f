#include "ops/sequences/kernels.h"

#include "cpu/sequences/sequences.h"
#include "cuda/sequences/sequences.h"
#include "ops/back_ends.h"

namespace pyops {

KernelPointer sequence_kernel(SequenceLayout layout, DType summed) {
  return on_both(
      std::move(layout), [summed](const auto& own) { return cpu::plan_sequences(own, summed); },
      [summed](const auto& own) { return cuda::plan_sequences(own, summed); });
}

std::vector<Operand> moved_operands(const pyops_layout* out, const pyops_layout* in,
                                    const char* name) {
  const ArrayLayout source = checked_layout(in, name);
  const ArrayLayout result = checked_layout(out, "out");
  if (source.dtype != result.dtype) {
    fail(Status::type, name, " has dtype ", source.dtype.name(), ", but out has ",
         result.dtype.name());
  }
  if (source.by_value) fail(Status::value, name, " cannot be a scalar");
  return {{"out", result, result.dtype, Operand::result}, {name, source, source.dtype}};
}

std::vector<SequenceAxis> matching_axes(const ArrayLayout& out, const ArrayLayout& in) {
  std::vector<SequenceAxis> axes;
  for (int k = 0; k < out.rank(); ++k)
    axes.push_back({out.shape[k], out.strides[k], in.strides[k]});
  return axes;
}

void require_same_shape(const Operand& out, const Operand& in) {
  if (out.layout.shape == in.layout.shape) return;
  fail(Status::value, in.name, " has shape ", shape_text(in.layout.shape), ", but out has ",
       shape_text(out.layout.shape));
}

}  // namespace pyops
