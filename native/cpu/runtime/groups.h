#pragma once

// Groups items by a key, and keeps the order within each group. So a sum over a group has the same
// bits on every run. cuda/runtime/groups.h does the same on a GPU.

#include <cstdint>
#include <vector>

namespace pyops::cpu {

// Group k is members[starts[k]] up to members[starts[k + 1]].
struct Groups {
  std::vector<int64_t> starts;
  std::vector<int64_t> members;

  Groups() = default;

  // for_each(take) calls take(key, member) for each item in turn, and is called twice. An item with
  // the key -1 is left out.
  template <class ForEach>
  Groups(int64_t key_count, const ForEach& for_each) : starts(key_count + 2) {
    // A counting sort. Each group's entry is one place late until its members have been placed.
    for_each([&](int64_t key, int64_t) { starts[key + 2] += key >= 0; });
    for (size_t k = 2; k < starts.size(); ++k) starts[k] += starts[k - 1];
    const int64_t total = starts.back();
    members.resize(total);
    for_each([&](int64_t key, int64_t member) {
      // Another thread of the caller's may have changed the keys since they were counted.
      if (key >= 0 && starts[key + 1] < total) members[starts[key + 1]++] = member;
    });
  }
};

}  // namespace pyops::cpu
