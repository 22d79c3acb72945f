// Each array of a batch is an ordinary remap, planned by the thread that runs it.

#include "cpu/remap/batch.h"

#include "core/boxes.h"
#include "cpu/remap/remap.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {

void run_batch(const BatchLayout& layout, const char* const* inputs, const char* constant,
               char* out) {
  const std::vector<int64_t>& strides = layout.constant_strides;
  const int64_t count = layout.arrays.size();
  const int64_t bytes = layout.arrays[0].out_items() * layout.arrays[0].item;
  const bool streams = worth_streaming(layout.arrays[count / 2], out, count * bytes);
  const auto pad_arrays = [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) {
      const RemapLayout& array = layout.arrays[k];
      Remap(simplify(array)).run(inputs[k], strides.empty() ? constant : nullptr, out, streams);
      if (strides.empty()) continue;
      for (const ConstantBox& box : constant_boxes(array)) {
        Remap(simplify(box_remap(array, box, strides.data() + 1)))
            .run(constant + k * strides[0], nullptr, out);
      }
    }
  };
  // Threads share each of a few large arrays.
  if (bytes >= kBytesPerTask && count < 4 * thread_count()) return pad_arrays(0, count);
  parallel_for(count, count * bytes, pad_arrays);
}

}  // namespace pyops::cpu
