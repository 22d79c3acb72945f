#include "cpu/transpose/cast.h"

#include "core/cast.h"
#include "core/convert.h"
#include "cpu/runtime/casts.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

using Cast = void (*)(char* to, const char* from, int64_t count);

// For at most kChunkCells. Half types go by way of float, so that few loops serve all pairs.
template <class To, class From>
__attribute__((noinline)) void cast_chunk(char* __restrict to, const char* __restrict from,
                                          int64_t count) {
  constexpr bool kWidens = kIsHalf<From> && !std::is_same_v<To, Truth>;
  constexpr bool kNarrows = kIsHalf<To> && !std::is_same_v<From, double>;
  if constexpr ((kWidens && !std::is_same_v<To, float>) ||
                (kNarrows && !std::is_same_v<From, float>)) {
    alignas(kCacheLineBytes) char floats[kChunkCells * sizeof(float)];
    cast_chunk<float, From>(floats, from, count);
    cast_chunk<To, float>(to, floats, count);
  } else {
    if constexpr (kWidens || kNarrows) {
      if (reinterpret_cast<uintptr_t>(to) % sizeof(To) == 0 &&
          reinterpret_cast<uintptr_t>(from) % sizeof(From) == 0) {
        return cast_cells(reinterpret_cast<To*>(to), reinterpret_cast<const From*>(from), count);
      }
    }
    for (int64_t k = 0; k < count; ++k) {
      store(to + k * sizeof(To), cast_value<To>(load<From>(from + k * sizeof(From))));
    }
  }
}

Cast find_cast(DType to, DType from) {
  return visit_target(to, [&](auto to_tag) {
    Cast cast = nullptr;
    visit_source(from, [&](auto from_tag) {
      using To = typename decltype(to_tag)::type;
      using From = typename decltype(from_tag)::type;
      if constexpr (std::is_integral_v<From> && std::is_same_v<To, Truth>) {
        cast = cast_chunk<To, std::make_unsigned_t<From>>;
      } else if constexpr (kIsWhole<From> || !std::is_integral_v<To>) {
        cast = cast_chunk<To, From>;
      }
    });
    return cast;
  });
}

template <class Word>
void swap_words(char* __restrict to, const char* __restrict from, int64_t count) {
  for (int64_t at = 0; at < count * int64_t{sizeof(Word)}; at += sizeof(Word)) {
    const Word word = load<Word>(from + at);
    store<Word>(to + at, sizeof word == 2   ? __builtin_bswap16(word)
                         : sizeof word == 4 ? __builtin_bswap32(word)
                                            : __builtin_bswap64(word));
  }
}

Cast find_swap(int size) {
  return size == 2 ? swap_words<uint16_t> : size == 4 ? swap_words<uint32_t> : swap_words<uint64_t>;
}

template <class Word>
void add_imaginary_zeros(char* __restrict to, const char* __restrict from, int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    store(to + 2 * k * sizeof(Word), load<Word>(from + k * sizeof(Word)));
    store(to + (2 * k + 1) * sizeof(Word), Word{0});
  }
}

}  // namespace

void cast_run(DType to_dtype, DType from_dtype, char* to, const char* from, int64_t count) {
  const DType real = to_dtype.real_part();
  if (!is_bulk_cast(from_dtype, real)) {
    const Conversion conversion(from_dtype, to_dtype);
    for (int64_t k = 0; k < count; ++k)
      conversion(to + k * to_dtype.size, from + k * from_dtype.size);
    return;
  }
  Cast steps[4];
  int last = -1;
  if (from_dtype.swapped) steps[++last] = find_swap(from_dtype.size);
  if (from_dtype.native() != real.native()) steps[++last] = find_cast(real, from_dtype);
  if (real.swapped) steps[++last] = find_swap(real.size);
  if (real != to_dtype) {
    steps[++last] = real.size == 4 ? add_imaginary_zeros<uint32_t> : add_imaginary_zeros<uint64_t>;
  }
  alignas(kCacheLineBytes) char buffers[2][kChunkCells * sizeof(double)];
  for (int64_t done = 0; done < count; done += kChunkCells) {
    const int64_t cells = std::min(kChunkCells, count - done);
    const char* source = from + done * from_dtype.size;
    prefetch(source, kPrefetchBytes, cells * from_dtype.size);
    for (int k = 0; k <= last; source = buffers[k++ % 2]) {
      steps[k](k == last ? to + done * to_dtype.size : buffers[k % 2], source, cells);
    }
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
