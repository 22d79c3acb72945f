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

template <class Functor, class... Kept, class... Taken, size_t... kInput>
void map_range(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
               bool streams, TypeList<Kept...>, TypeList<Taken...>,
               std::index_sequence<kInput...>) {
  using Result = typename SignatureOf<Functor>::Result;
  constexpr int64_t kCells = std::max<int64_t>(
      kChunkCells, kLeastChunkBytes / std::max({sizeof(Result), sizeof(Taken)...}));
  using Writer =
      ChunkWriter<typename SignatureOf<typename Functor::Stored>::Result, Result, kCells>;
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
