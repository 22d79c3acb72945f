// Chooses a remap's unit and kernel.

#include "cuda/remap/remap.h"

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

}  // namespace

class Remap {
 public:
  explicit Remap(const RemapLayout& elements)
      : elements_(elements), units_(in_units(elements, kVectorBytes)), fills_(elements.fills()) {
    kernel_ = choose_kernel(units_);
  }

  void run(const char* in, const char* fill, char* out, const Context& context) const {
    const DeviceScope scope(context.device);
    in += elements_.in_offset;
    out += elements_.out_offset;
    if (!fills_) fill = nullptr;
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

std::shared_ptr<const Remap> plan_remap(const RemapLayout& layout) {
  return std::make_shared<Remap>(layout);
}

void run_remap(const Remap& remap, const char* in, const char* fill, char* out,
               const Context& context) {
  remap.run(in, fill, out, context);
}

}  // namespace pyops::cuda
