// The CPU's launcher for elementwise functors.

#include "cpu/elementwise/elementwise.h"

#include <utility>

#include "common/elementwise/functors.h"
#include "cpu/runtime/chunks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

template <class Functor, int64_t kCells, class Writer, class... Readers>
PYOPS_INLINE void map_chunks(int64_t count, Writer&& writer, Readers&&... readers) {
  for (; count > 0; count -= kCells) {
    const int64_t cells = std::min(count, kCells);
    const auto apply = [&](const auto*... inputs) {
      writer.write(cells, [&](auto* out) {
// The result may be one of the inputs, but is never shifted against it.
#pragma GCC ivdep
        for (int64_t k = 0; k < cells; ++k) out[k] = Functor{}(inputs[k]...);
      });
    };
    apply(readers.read(cells)...);
  }
}

// Maps a run of kGroup cells or more. The last group overlaps the one before, and is made first,
// since the result may be one of the inputs.
template <class Functor, int64_t kGroup, class Result, class... Inputs>
PYOPS_INLINE void map_run(int64_t count, Result* out, const Inputs*... inputs) {
  const auto map_group = [=](Result* to, int64_t first) {
#pragma GCC ivdep
#pragma GCC unroll 1
    for (int64_t k = 0; k < kGroup; ++k) to[k] = Functor{}(inputs[first + k]...);
  };
  Result last[kGroup];
  map_group(last, count - kGroup);
  for (int64_t first = 0; first < count - kGroup; first += kGroup) map_group(out + first, first);
  std::memcpy(out + count - kGroup, last, sizeof last);
}

// Maps rows that are dense in every operand where they lie.
template <class Functor, int64_t kGroup, class Result, class... Inputs, size_t... kInput>
void map_rows(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
              TypeList<Inputs...>, std::index_sequence<kInput...>) {
  using Axis = ElementwiseLayout::SharedAxis;
  const int64_t length = layout.axes[0].extent;
  const Axis down = layout.axes.size() > 1 ? layout.axes[1] : Axis{1, {}};
  // A task's part of a row is never shorter than a group.
  for (int64_t* cut : {&begin, &end}) {
    const int64_t cell = *cut % length;
    *cut += cell < kGroup ? -cell : length - cell < kGroup ? length - cell : 0;
  }
  while (begin < end) {
    char* at[] = {operands[0], operands[kInput + 1]...};
    int64_t rest = begin;
    for (const Axis& axis : layout.axes) {
      for (size_t k = 0; k < std::size(at); ++k) at[k] += rest % axis.extent * axis.strides[k];
      rest /= axis.extent;
    }
    const int64_t cells = std::min(length - begin % length, end - begin);
    const int64_t rows = cells < length ? 1
                                        : std::min((end - begin) / length,
                                                   down.extent - begin / length % down.extent);
    for (int64_t row = 0; row < rows; ++row) {
      map_run<Functor, kGroup>(
          cells, reinterpret_cast<Result*>(at[0] + row * down.strides[0]),
          reinterpret_cast<const Inputs*>(at[kInput + 1] + row * down.strides[kInput + 1])...);
    }
    begin += rows * cells;
  }
}

template <class Functor, class... Kept, class... Taken, size_t... kInput>
void map_range(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
               bool streams, TypeList<Kept...>, TypeList<Taken...>,
               std::index_sequence<kInput...> inputs) {
  using Result = typename SignatureOf<Functor>::Result;
  using StoredResult = typename SignatureOf<typename Functor::Stored>::Result;
  if constexpr (std::is_same_v<TypeList<StoredResult, Kept...>, TypeList<Result, Taken...>>) {
    constexpr int64_t kGroup = kCacheLineBytes / std::min({sizeof(Result), sizeof(Taken)...});
    const auto& [length, strides] = layout.axes[0];
    const bool are_dense =
        strides[0] == sizeof(Result) && ((strides[kInput + 1] == sizeof(Taken)) && ...);
    if (are_dense && length >= kGroup && !streams) {
      return map_rows<Functor, kGroup, Result>(layout, operands, begin, end, TypeList<Taken...>{},
                                               inputs);
    }
  }
  constexpr int64_t kCells = std::max<int64_t>(
      kChunkCells, kLeastChunkBytes / std::max({sizeof(Result), sizeof(Taken)...}));
  using Writer = ChunkWriter<StoredResult, Result, kCells>;
  map_chunks<Functor, kCells>(end - begin,
                              Writer(layout.operands[0].walk, operands[0], begin, streams),
                              ChunkReader<Kept, Taken, kCells>(layout.operands[kInput + 1].walk,
                                                               operands[kInput + 1], begin)...);
}

template <class Functor>
void map_with(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
              bool streams) {
  using Stored = typename SignatureOf<typename Functor::Stored>::Inputs;
  map_range<Functor>(layout, operands, begin, end, streams, Stored{},
                     typename SignatureOf<Functor>::Inputs{},
                     std::make_index_sequence<Stored::kSize>{});
}

}  // namespace

void elementwise_cells(int instance, const ElementwiseLayout& layout, char* const* operands,
                       int64_t begin, int64_t end, bool streams) {
  static constexpr auto kKernels =
      kFunctors.table([](auto tag) { return &map_with<typename decltype(tag)::type>; });
  kKernels[instance](layout, operands, begin, end, streams);
}

}  // namespace pyops::cpu::PYOPS_ISA
