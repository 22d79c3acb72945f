// Each array of a batch is an ordinary remap, planned by the thread that runs it. Short ones, and
// those that are cast, are walked instead.

#include "cpu/remap/batch.h"

#include "core/boxes.h"
#include "cpu/remap/remap.h"
#include "cpu/remap/tuning.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {
namespace {

const KernelName kWalks{Device::cpu, "remap.batch_walks"};
const KernelName kPlans{Device::cpu, "remap.batch_plans"};

const char* fill_of(const BatchLayout& layout, char* const* operands) {
  return layout.constant_strides.empty() ? operands[BatchLayout::kConstant] : nullptr;
}

void walk_arrays(const BatchLayout& layout, char* const* operands) {
  const auto walk = PYOPS_ACTIVE_KERNEL(walk_array);
  const int64_t length = layout.rank == 0 ? 1 : layout.axes[0].length();
  const int64_t bytes = layout.count() * layout.out_items() * layout.dtype.size;
  parallel_for(layout.count() * length, bytes, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin / length; k * length < end; ++k) {
      walk(layout, k, operands[BatchLayout::kFirstInput + k], fill_of(layout, operands),
           operands[BatchLayout::kOut], std::max<int64_t>(begin - k * length, 0),
           std::min(end - k * length, length));
    }
  });
}

template <class Body>
void for_each_array(const BatchLayout& layout, const Body& body) {
  const int64_t bytes = layout.out_items() * layout.dtype.size;
  const auto some = [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) body(k);
  };
  // Threads share each of a few large arrays.
  if (bytes >= kBytesPerTask && layout.count() < 4 * thread_count()) return some(0, layout.count());
  parallel_for(layout.count(), layout.count() * bytes, some);
}

void plan_arrays(const BatchLayout& layout, char* const* operands) {
  char* const out = operands[BatchLayout::kOut];
  const int64_t bytes = layout.count() * layout.out_items() * layout.dtype.size;
  const bool streams = worth_streaming(layout.remap(layout.count() / 2), out, bytes);
  for_each_array(layout, [&](int64_t k) {
    Remap(simplify(layout.remap(k)))
        .run(operands[BatchLayout::kFirstInput + k], fill_of(layout, operands), out, streams);
  });
}

void write_constants(const BatchLayout& layout, char* const* operands) {
  const std::vector<int64_t>& strides = layout.constant_strides;
  for_each_array(layout, [&](int64_t k) {
    const RemapLayout array = layout.remap(k);
    for (const ConstantBox& box : constant_boxes(array)) {
      Remap(simplify(box_remap(array, box, strides.data() + 1)))
          .run(operands[BatchLayout::kConstant] + k * strides[0], nullptr,
               operands[BatchLayout::kOut]);
    }
  });
}

}  // namespace

KernelPointer plan_batch(const SharedBatch& layout) {
  const bool walks =
      layout->out_items() * layout->dtype.size <= kMostWalkedBytes || layout->casts();
  return named_kernel(walks ? kWalks : kPlans, [=](char* const* operands, const Context&) {
    walks ? walk_arrays(*layout, operands) : plan_arrays(*layout, operands);
    if (!layout->constant_strides.empty()) write_constants(*layout, operands);
  });
}

}  // namespace pyops::cpu
