// Chooses a remap's unit and kernel.

#include "cuda/remap/plan.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/arithmetic.h"
#include "cuda/remap/kernels.h"
#include "cuda/remap/tuning.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {
namespace {

RemapKernelPointer choose_kernel(const RemapLayout& layout) {
  if (!layout.out_dense()) return plan_gather(layout);
  RowsKernel rows = plan_runs(layout);
  if (rows.edge_units > kFewEdgeUnits) {
    RowsKernel shuffles = plan_shuffles(layout);
    if (shuffles.edge_units < rows.edge_units) rows = std::move(shuffles);
  }
  if (rows.edge_units <= kFewEdgeUnits) return std::move(rows.kernel);
  if (RemapKernelPointer staged = plan_staged(layout)) return staged;
  const double most = layout.item >= 4 ? kManyEdgeWords : kManyEdgeBytes / layout.item;
  return rows.edge_units > most ? plan_gather(layout) : std::move(rows.kernel);
}

// Whether every unit of a run of such elements holds the same bytes.
bool is_one_unit(const char* element, int64_t size, int unit) {
  const int period = alignment_of(size, unit);
  return element == nullptr || std::memcmp(element, element + period, size - period) == 0;
}

Fill one_unit_fill(const char* element, int64_t size, int unit) {
  Fill fill{{}, 1, nullptr};
  const int period = alignment_of(size, unit);
  for (int k = 0; element != nullptr && k < kVectorBytes; ++k) {
    fill.bytes[k] = element[k & (period - 1)];
  }
  return fill;
}

class Remap final : public Kernel {
 public:
  explicit Remap(const RemapLayout& elements)
      : elements_(elements), units_(in_units(elements, kVectorBytes)), fills_(elements.fills()) {
    kernel_ = choose_kernel(units_);
    kernel_->name().choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    char* const out = operands[0] + elements_.out_offset;
    const char* const in = operands[1] + elements_.in_offset;
    const char* const fill = fills_ ? operands[2] : nullptr;
    const int64_t size = elements_.item;
    const int unit = alignment_of(
        reinterpret_cast<uintptr_t>(in) | reinterpret_cast<uintptr_t>(out), units_.item);
    if (!is_one_unit(fill, size, unit)) {
      return run_with_wide_fill(in, fill, out, alignment_of(size, unit), context);
    }
    const RemapKernelPointer narrower =
        unit == units_.item ? nullptr : choose_kernel(in_units(elements_, unit));
    (narrower ? narrower : kernel_)
        ->launch(in, one_unit_fill(fill, size, unit), out, context.stream);
  }

 private:
  void run_with_wide_fill(const char* in, const char* element, char* out, int unit_limit,
                          const Context& context) const {
    const RemapLayout layout = in_units(elements_, unit_limit);
    const int64_t size = elements_.item;
    Fill fill{{}, size / layout.item, nullptr};
    std::optional<TemporaryMemory> copy;
    if (size <= Fill::kInlineBytes) {
      std::memcpy(fill.bytes, element, size);
    } else {
      fill.on_device = copy.emplace(size, context).data();
      upload(copy->data(), element, size, context);
    }
    plan_gather(layout)->launch(in, fill, out, context.stream);
  }

  RemapLayout elements_;
  RemapLayout units_;  // for pointers that are aligned to the widest unit
  bool fills_;
  RemapKernelPointer kernel_;
};

}  // namespace

KernelPointer plan_remap(const RemapLayout& layout) { return std::make_unique<Remap>(layout); }

}  // namespace pyops::cuda
