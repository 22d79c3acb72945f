// The medians of lines, each by selection among a copy of its keys.

#include <algorithm>
#include <utility>

#include "cpu/pad_computed/pad_computed.h"
#include "cpu/pad_computed/tuning.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

// Returns the keys of rank `rank` and, unless that is the last, the next. While there are many, a
// sample brackets them, and one pass with no branch keeps the keys between. `spare` has room for
// as many keys.
template <class Key>
std::pair<Key, Key> middle_keys(Key* keys, Key* spare, int64_t count, int64_t rank) {
  constexpr int kSample = 63;
  constexpr int kMargin = 7;  // nearly two standard deviations of the rank in the sample
  while (count > 4 * kSample) {
    Key sample[kSample];
    for (int k = 0; k < kSample; ++k) sample[k] = keys[k * (count / kSample)];
    const int centre = rank / divide_up(count, kSample);
    Key* const lower = sample + std::max(centre - kMargin, 0);
    Key* const upper = sample + std::min(centre + kMargin, kSample - 1);
    std::nth_element(sample, lower, sample + kSample);
    const Key low = *lower;
    std::nth_element(lower, upper, sample + kSample);
    const Key range = *upper - low;
    int64_t below = 0;
    int64_t kept = 0;
    for (int64_t k = 0; k < count; ++k) below += keys[k] < low;
#pragma GCC unroll 4
    for (int64_t k = 0; k < count; ++k) {
      const Key key = keys[k];
      spare[kept] = key;
      kept += Key(key - low) <= range;
    }
    if (rank < below || rank + 1 >= below + kept || kept > count / 4 * 3) break;
    std::swap(keys, spare);
    count = kept;
    rank -= below;
  }
  std::nth_element(keys, keys + rank, keys + count);
  return {keys[rank], rank + 1 < count ? *std::min_element(keys + rank + 1, keys + count) : 0};
}

template <class Order>
void find_as(const Statistic& statistic, const Walk& lines, char* first) {
  using Key = typename Order::State;
  const Order order(statistic);
  const int64_t cells = statistic.count;
  // Lines that share cache lines are copied together. The pitch keeps their copies in different
  // sets.
  const int64_t pitch = cells + 64 / sizeof(Key);
  const int64_t affordable =
      std::max<int64_t>(kMedianTileBytes / sizeof(Key) / pitch, lines.count / kLinesPerMedianCopy);
  const int64_t tile =
      lie_side_by_side(lines, statistic.stride) ? std::clamp<int64_t>(affordable, 1, 16) : 1;
  const int64_t bytes = lines.count * cells * 16;
  parallel_for_with<Key>(
      lines.count, bytes, (tile + 1) * pitch, [&](int64_t line, int64_t end, Key* keys) {
        Cursor cursor(lines, line);
        for (int64_t run; line < end; line += run, cursor.advance(run)) {
          run = std::min({end - line, cursor.run(), tile});
          char* const start = first + cursor.offset();
          const int64_t step = cursor.stride();
          const int64_t stride = statistic.stride;
          const char* const from = start + statistic.first;
          const auto key_at = [=](int64_t offset) {
            return order.of(*reinterpret_cast<const Key*>(from + offset));
          };
          if (run == 1 && stride == sizeof(Key)) {
            for (int64_t k = 0; k < cells; ++k) keys[k] = key_at(k * sizeof(Key));
          } else {
            for (int64_t k = 0; k < cells; ++k) {
              __builtin_prefetch(from + std::min(k + 8, cells - 1) * stride);
              for (int64_t j = 0; j < run; ++j) keys[j * pitch + k] = key_at(k * stride + j * step);
            }
          }
          for (int64_t j = 0; j < run; ++j) {
            Key* const own = keys + j * pitch;
            Key greatest = 0;
            for (int64_t k = 0; k < cells; ++k) greatest |= Key(-Key{own[k] == Order::kNan});
            const auto [low, next] = middle_keys(own, keys + tile * pitch, cells, (cells - 1) / 2);
            statistic.write(start + j * step, order.median(statistic.dtype, low,
                                                           cells % 2 ? low : next, greatest != 0));
          }
        }
      });
}

}  // namespace

void find_medians(const Statistic& statistic, const Walk& lines, char* first) {
  visit_order(statistic.dtype,
              [&](auto tag) { find_as<typename decltype(tag)::type>(statistic, lines, first); });
}

}  // namespace pyops::cpu
