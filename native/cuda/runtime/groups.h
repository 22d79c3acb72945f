#pragma once

// Groups items by a key, and keeps the order within each group. So a sum over a group has the same
// bits on every run. cpu/runtime/groups.h does the same on a CPU.

#include <cstdint>

#include "core/context.h"

namespace pyops::cuda {

// A list of keys and one of members, of 32 or 64 bits, each with a spare one of the same size.
template <class Word>
struct KeyedLists {
  Word *keys, *members, *spare_keys, *spare_members;

  // Sorts so many items, whose keys are at most `largest`. Lists may swap places with their spares.
  void sort(uint64_t count, uint64_t largest, const Context& context);
};

// A kernel fills `keys` and `members`, and gives the key `key_count` to an item that is left out.
// After `sort`, group k is members[starts[k]] up to members[starts[k + 1]].
struct Groups {
  KeyedLists<uint32_t> lists;
  uint32_t* starts;
  uint32_t count;
  uint32_t key_count;

  // It is a multiple of 256.
  static int64_t scratch_size(int64_t count, int64_t key_count);

  Groups() = default;
  Groups(void* scratch, uint32_t count, uint32_t key_count);

  void sort(const Context& context);
};

}  // namespace pyops::cuda
