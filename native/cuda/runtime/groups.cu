#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "core/arithmetic.h"
#include "cuda/runtime/groups.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {
namespace {

int64_t list_bytes(int64_t count) { return rounded_up(count * sizeof(uint32_t), 256); }

// A thread for each key, and one for the end of the last, searches the sorted keys.
__global__ void __launch_bounds__(kBlockThreads)
    find_starts(const __grid_constant__ Groups groups) {
  const uint32_t key = blockIdx.x * kBlockThreads + threadIdx.x;
  if (key > groups.key_count) return;
  uint32_t low = 0;
  for (uint32_t high = groups.count; low < high;) {
    const uint32_t middle = (low + high) / 2;
    __ldg(groups.lists.keys + middle) < key ? low = middle + 1 : high = middle;
  }
  groups.starts[key] = low;
}

}  // namespace

template <class Word>
void KeyedLists<Word>::sort(uint64_t count, uint64_t largest, const Context& context) {
  cub::DoubleBuffer<Word> both_keys(keys, spare_keys), both_members(members, spare_members);
  size_t bytes = 0;
  const auto run = [&](void* memory) {
    check(cub::DeviceRadixSort::SortPairs(
              memory, bytes, both_keys, both_members, static_cast<Word>(count), 0,
              64 - __builtin_clzll(largest | 1), static_cast<cudaStream_t>(context.stream)),
          "sort");
  };
  run(nullptr);  // only gives the size, which depends on the device
  run(TemporaryMemory(bytes, context).data());
  *this = {both_keys.Current(), both_members.Current(), both_keys.Alternate(),
           both_members.Alternate()};
}

template struct KeyedLists<uint32_t>;
template struct KeyedLists<uint64_t>;

int64_t Groups::scratch_size(int64_t count, int64_t key_count) {
  return 4 * list_bytes(count) + list_bytes(key_count + 1);
}

Groups::Groups(void* scratch, uint32_t own_count, uint32_t own_key_count)
    : count(own_count), key_count(own_key_count) {
  const auto list = [&](int k) {
    return reinterpret_cast<uint32_t*>(static_cast<char*>(scratch) + k * list_bytes(count));
  };
  lists = {list(0), list(1), list(2), list(3)};
  starts = list(4);
}

void Groups::sort(const Context& context) {
  lists.sort(count, key_count, context);
  launch(find_starts, one_each(int64_t{key_count} + 1), context.stream, *this);
}

}  // namespace pyops::cuda
