#include "ops/value_checks.h"

#include "core/argument.h"
#include "cuda/runtime/temporary.h"
#include "ops/uploaded.h"

namespace pyops {
namespace {

struct Checking final : Kernel {
  KernelPointer kernel;
  int operand;
  const char* name;
  Span span;
  std::function<void(const char*)> check;

  void run(char* const* operands, const Context& context) const override {
    const char* cells = operands[operand];
    std::vector<char> copy;
    if constexpr (cuda::kBuilt) {
      if (const char* const uploaded = Uploaded::on_host(cells)) {
        cells = uploaded;
      } else if (!context.on_cpu() && !span.empty()) {
        if (cuda::is_captured(context)) {
          fail(Status::value, "checking the ", name, " waits for the stream, which a graph ",
               "capture does not allow; pass check=False, or in C its like in the options");
        }
        copy.resize(span.size());
        cuda::copy_and_wait(copy.data(), cells + span.low, span.size(), context);
        cells = copy.data() - span.low;
      }
    }
    check(cells);
    if (kernel) kernel->run(operands, context);
  }

  int64_t scratch_size(bool on_cpu) const override {
    return kernel ? kernel->scratch_size(on_cpu) : 0;
  }
};

}  // namespace

KernelPointer checking(KernelPointer kernel, int operand, const char* name, Span span,
                       std::function<void(const char*)> check) {
  auto checked = std::make_unique<Checking>();
  checked->kernel = std::move(kernel), checked->check = std::move(check);
  checked->operand = operand, checked->name = name, checked->span = span;
  return checked;
}

KernelPointer checking_samples(KernelPointer kernel, int operand, const ArrayLayout& samples,
                               int64_t source_count) {
  return checking(std::move(kernel), operand, "samples", samples.span(), [=](const char* cells) {
    SampleArgument given;
    given.dtype = samples.dtype;
    given.plain = !samples.dtype.swapped && samples.strides[0] % samples.dtype.size == 0;
    given.point_at(cells);
    const bool is_signed = samples.dtype.kind == Kind::integer;
    for (int64_t k = 0; k < samples.shape[0]; ++k) {
      const int64_t value = given.integer(cells + k * samples.strides[0]);
      if (value < source_count && value >= (is_signed ? -source_count : 0)) continue;
      fail(Status::index, "samples[", k, "] is ",
           is_signed ? to_text(value) : to_text<uint64_t>(value), ", out of bounds for ",
           source_count, " sources");
    }
  });
}

}  // namespace pyops
