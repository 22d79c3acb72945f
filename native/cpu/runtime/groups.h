#pragma once

// Groups items by a key, and keeps the order within each group. So a sum over a group has the same
// bits on every run. cuda/runtime/groups.h does the same on a GPU.

#include <algorithm>
#include <cstdint>
#include <vector>

namespace pyops::cpu {

// Group k is members[starts[k]] up to members[starts[k + 1]].
struct Groups {
  std::vector<int64_t> starts;
  std::vector<int64_t> members;
  std::vector<int64_t> keys;  // of each group, if only some keys have one
  int64_t count = 0;

  Groups() = default;

  // for_each(take) calls take(key, member) for each item in turn, and is called twice. An item with
  // the key -1 is left out.
  template <class ForEach>
  Groups(int64_t key_count, const ForEach& for_each) : starts(key_count + 2), count(key_count) {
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

  // Only a key that has members gets a group, so the time does not depend on how many there could
  // be.
  template <class ForEach>
  static Groups of_used_keys(const ForEach& for_each) {
    std::vector<std::pair<int64_t, int64_t>> items;
    for_each([&](int64_t key, int64_t member) {
      if (key >= 0) items.emplace_back(key, member);
    });
    std::stable_sort(items.begin(), items.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    Groups groups;
    for (const auto& [key, member] : items) {
      if (groups.keys.empty() || key != groups.keys.back()) {
        groups.keys.push_back(key), groups.starts.push_back(groups.members.size());
      }
      groups.members.push_back(member);
    }
    groups.starts.push_back(items.size());
    groups.count = groups.keys.size();
    return groups;
  }

  int64_t key_of(int64_t group) const { return keys.empty() ? group : keys[group]; }
};

}  // namespace pyops::cpu
