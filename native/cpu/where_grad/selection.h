#pragma once

#include "cpu/runtime/chunks.h"
#include "cpu/where_grad/tuning.h"

namespace pyops::cpu::PYOPS_ISA {

template <class T>
using WordOf = std::conditional_t<sizeof(T) == 2, uint16_t,
                                  std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// Parts terms into those that a mask selects and the rest. Each part has zeros for the other's.
template <class Word>
class Selection {
 public:
  struct Array {
    const Walk& walk;
    char* data;
    int64_t ahead = kPrefetchBytes;
  };

  // The rest is dropped if its data is null.
  __attribute__((noinline)) Selection(Array terms, Array mask, Array rest, bool wanted,
                                      bool streams)
      : terms_(terms.walk, terms.data, 0, terms.ahead),
        mask_(mask.walk, mask.data, 0, mask.ahead),
        rest_(rest.walk, rest.data, 0, streams, rest.ahead),
        has_rest_(rest.data != nullptr),
        flip_(wanted ? 0 : ~Word{0}) {}

  // Takes at most kFoldChunkCells terms.
  __attribute__((noinline)) void read(int64_t first, int64_t count, void* chosen) {
    if (first != position_) {
      terms_.seek(first);
      mask_.seek(first);
      if (has_rest_) rest_.seek(first);
    }
    position_ = first + count;
    const Word* const terms = terms_.read(count);
    const uint8_t* const mask = mask_.read(count);
    const auto choose = [=, flip = flip_](int64_t k) -> Word {
      const Word term = terms[k];
      const Word taken = term & (Word(-Word(mask[k] != 0)) ^ flip);
      store(static_cast<Word*>(chosen) + k, taken);
      return term ^ taken;
    };
    if (!has_rest_) {
#pragma GCC ivdep
      for (int64_t k = 0; k < count; ++k) choose(k);
      return;
    }
    rest_.write(count, [&](Word* rest) {
// A part may take the terms' place, but is never shifted against them.
#pragma GCC ivdep
      for (int64_t k = 0; k < count; ++k) rest[k] = choose(k);
    });
  }

 private:
  ChunkReader<Word, Word, kFoldChunkCells> terms_;
  ChunkReader<uint8_t, uint8_t, kFoldChunkCells> mask_;
  ChunkWriter<Word, Word, kFoldChunkCells> rest_;
  bool has_rest_;
  Word flip_;
  int64_t position_ = 0;
};

}  // namespace pyops::cpu::PYOPS_ISA
