#include "common/crop/grid.h"

#include <algorithm>

namespace pyops {

WindowGrid::WindowGrid(const CropLayout& layout) {
  std::vector<Cut> all;
  for (int k = 0; k < layout.rank(); ++k) {
    const CropAxis& axis = layout.axes[k];
    if (!axis.cropped() || axis.length == 0) continue;
    const int bits = 63 - __builtin_clzll(axis.length);
    all.push_back({axis, k, bits, ((axis.extent - 1) >> bits) + 1});
  }
  const auto is_finer = [](const Cut& a, const Cut& b) { return a.count > b.count; };
  std::stable_sort(all.begin(), all.end(), is_finer);
  std::copy_n(all.begin(), std::min<size_t>(all.size(), kMostCuts), cuts);

  // Buckets are doubled until there are few enough: on the finest axis, and last over the sources.
  while (true) {
    buckets = ((layout.call.source_count - 1) >> source_bits) + 1;
    for (const Cut& cut : cuts) buckets *= cut.count;
    if (buckets <= std::max<int64_t>(layout.call.window_count, 1)) return;
    Cut& finest = *std::min_element(cuts, cuts + kMostCuts, is_finer);
    source_bits += finest.count == 1;
    finest.bits += finest.count > 1;
    finest.count = divide_up(finest.count, 2);
  }
}

}  // namespace pyops
