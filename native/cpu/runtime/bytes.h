#pragma once

// Moves of bytes and blocks. None needs alignment, or touches a byte that it was not given.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/numbers.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/tuning.h"

namespace pyops::cpu::PYOPS_ISA {

template <class T>
PYOPS_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
PYOPS_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

constexpr int kCacheLineBytes = 64;

// Asks for the bytes from base + offset on, which need not be valid memory.
PYOPS_INLINE void prefetch(const void* base, int64_t offset, int64_t bytes) {
  for (int64_t k = 0; k < bytes; k += kCacheLineBytes) {
    __builtin_prefetch(address_after(base, offset + k));
  }
}

// For kPiece <= bytes <= 2 * kPiece.
template <int kPiece>
PYOPS_INLINE void copy_both_ends(char* to, const char* from, int64_t bytes) {
  std::memcpy(to, from, kPiece);
  std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
}

#ifdef __AVX2__
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
using ByteVector = char __attribute__((vector_size(kVectorBytes)));

// For bytes >= 2 * kVectorBytes. Aligns its stores.
PYOPS_INLINE void copy_forwards(char* to, const char* from, int64_t bytes) {
  const auto move = [&](int64_t at) { store(to + at, load<ByteVector>(from + at)); };
  move(0);
  int64_t at = kVectorBytes - reinterpret_cast<uintptr_t>(to) % kVectorBytes;
  for (; at + 2 * kVectorBytes < bytes; at += 2 * kVectorBytes) move(at), move(at + kVectorBytes);
  move(bytes - 2 * kVectorBytes);
  move(bytes - kVectorBytes);
}

// For 1 <= bytes <= 64.
PYOPS_INLINE void copy_few_bytes(char* to, const char* from, int64_t bytes) {
  if (bytes > 32) {
    copy_both_ends<32>(to, from, bytes);
  } else if (bytes >= 16) {
    copy_both_ends<16>(to, from, bytes);
  } else if (bytes >= 8) {
    copy_both_ends<8>(to, from, bytes);
  } else if (bytes >= 4) {
    copy_both_ends<4>(to, from, bytes);
  } else if (bytes >= 2) {
    copy_both_ends<2>(to, from, bytes);
  } else {
    *to = *from;
  }
}

// memcpy, with no call for a few bytes. For bytes >= 1.
PYOPS_INLINE void copy_bytes(char* to, const char* from, int64_t bytes) {
  if (bytes > kMemcpyBytes) {
    std::memcpy(to, from, bytes);
  } else if (bytes > 64) {
    copy_forwards(to, from, bytes);
  } else {
    copy_few_bytes(to, from, bytes);
  }
}

// Repeats the first `period` bytes of a run until it is `bytes` long.
inline void repeat_start(char* run, int64_t period, int64_t bytes) {
  for (int64_t done = period; done < bytes;) {
    const int64_t more = std::min(period, bytes - done);
    copy_bytes(run + done, run, more);
    done += more;
    if (period < kRepeatBlockBytes) period = done;
  }
}

// Some lines, each `in_step` and `out_step` bytes from the last.
struct Lines {
  char* to;
  const char* from;
  int64_t count;
  int64_t out_step;
  int64_t in_step;
};

template <class Move>
PYOPS_INLINE void for_each_line(Lines lines, const Move& move) {
  for (int64_t k = 0; k < lines.count; ++k) {
    move(lines.to + k * lines.out_step, lines.from + k * lines.in_step);
  }
}

// Calls visit(first) for groups of kLanes cells. The last overlaps the one before.
template <int kLanes, class Visit>
PYOPS_INLINE void in_groups(int64_t count, Visit visit) {
#pragma GCC unroll 2
  for (int64_t k = 0; k < count - kLanes; k += kLanes) visit(k);
  visit(count - kLanes);
}

// Packs `count` words of each line that lie `step` bytes apart. The compiler makes shuffles for a
// step that it knows. With any other, filling a register is twice as fast as storing each word.
template <class Word>
__attribute__((noinline)) void gather_words(Lines lines, int64_t step, int64_t count) {
  constexpr int64_t kSize = sizeof(Word), kWords = 16 / kSize;
  const auto gather_with = [&](auto known) {
    for_each_line(lines, [=](char* __restrict to, const char* __restrict from) {
      for (int64_t k = 0; k < count; ++k) store(to + k * kSize, load<Word>(from + k * known));
    });
  };
  if (step == -kSize) return gather_with(std::integral_constant<int64_t, -kSize>{});
  // It goes singly through the last vector of each line.
  if (step == 2 * kSize && count * kSize >= 16 * kVectorBytes)
    return gather_with(std::integral_constant<int64_t, 2 * kSize>{});
  if constexpr (kWords > 1) {
    typedef Word Words __attribute__((vector_size(16)));
    if (count >= kWords) {
      return for_each_line(lines, [=](char* to, const char* from) {
        in_groups<kWords>(count, [=](int64_t k) {
          Words words{};
          const char* word = from + k * step;
#pragma GCC unroll 16
          for (int j = 0; j < kWords; ++j) words[j] = load<Word>(word + j * step);
          store(to + k * kSize, words);
        });
      });
    }
  }
  gather_with(step);
}

// Copies `count` words in each line.
template <class Word>
void move_words(Lines lines, int64_t to_step, int64_t from_step, int64_t count) {
  constexpr int64_t kSize = sizeof(Word);
  const bool fills_vectors = to_step == kSize && count * kSize >= 32;
  if (fills_vectors && from_step == 0) {
    for_each_line(lines, [=](char* to, const char* from) {
      const Word word = load<Word>(from);
      for (int64_t k = 0; k < count; ++k) store(to + k * kSize, word);
    });
  } else if (fills_vectors) {
    gather_words<Word>(lines, from_step, count);
  } else {
    for_each_line(lines, [=](char* to, const char* from) {
      for (int64_t k = 0; k < count; ++k) store(to + k * to_step, load<Word>(from + k * from_step));
    });
  }
}

// Reverses dense blocks that are more than half a word, such as pixels. All but the first and the
// last go as whole words: the excess is read from the block before, and overwritten by the next.
template <class Word>
void reverse_blocks(Lines lines, int64_t count, int64_t size) {
  for_each_line(lines, [=](char* to, const char* from) {
    const int64_t last = (count - 1) * size;
    copy_both_ends<sizeof(Word) / 2>(to, from, size);
#pragma GCC unroll 4
    for (int64_t at = size; at < last; at += size) store(to + at, load<Word>(from - at));
    copy_both_ends<sizeof(Word) / 2>(to + last, from - last, size);
  });
}

// Copies `count` blocks of `size` bytes in each line. For count >= 1.
inline void move_blocks(Lines lines, int64_t to_step, int64_t from_step, int64_t count,
                        int64_t size) {
  if (count == 1 || (to_step == size && from_step == size)) {
    return for_each_line(lines,
                         [=](char* to, const char* from) { copy_bytes(to, from, count * size); });
  }
  switch (size) {
    case 1: return move_words<uint8_t>(lines, to_step, from_step, count);
    case 2: return move_words<uint16_t>(lines, to_step, from_step, count);
    case 4: return move_words<uint32_t>(lines, to_step, from_step, count);
    case 8: return move_words<uint64_t>(lines, to_step, from_step, count);
    case 16: return move_words<Bytes16>(lines, to_step, from_step, count);
  }
  if (to_step == size && from_step == -size && size < 16) {
    return size < 4   ? reverse_blocks<uint32_t>(lines, count, size)
           : size < 8 ? reverse_blocks<uint64_t>(lines, count, size)
                      : reverse_blocks<Bytes16>(lines, count, size);
  }
  for_each_line(lines, [=](char* to, const char* from) {
    if (to_step == size && from_step == 0) {
      copy_bytes(to, from, size);
      return repeat_start(to, size, count * size);
    }
    const int64_t ahead = (1 + kPrefetchBytes / size) * from_step;
    for (int64_t k = 0; k < count; ++k) {
      if (size >= kCacheLineBytes) prefetch(from + k * from_step, ahead, size);
      copy_bytes(to + k * to_step, from + k * from_step, size);
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
