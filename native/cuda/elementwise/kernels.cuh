#pragma once

// The kernels that run an elementwise functor. All count in 32 bits.
//
// elementwise_packs gives a thread packs of consecutive cells, 16 bytes of the widest operand, and
// leaves those that cross a row's end to an EdgeQueue. elementwise_gathered also writes packs, but
// picks the cells of inputs with short or strided rows one by one. elementwise_cells takes any
// layout a cell at a time.

#include <algorithm>
#include <utility>

#include "core/divider.h"
#include "core/elementwise_layout.h"
#include "core/type_list.h"
#include "cuda/runtime/edge_queue.cuh"

namespace pyops::cuda {

constexpr int kElementwiseOperands = ElementwiseLayout::kMaxOperands;
constexpr int kPackAxes = 4;
constexpr int kCellAxes = 31;

// How a kernel gets an input's packs.
enum class Fetch : int { value, aligned, repeated, shifted, gathered };

// A functor with a member `second` has another result, which is the last operand.
template <class Functor, class = void>
constexpr bool kHasSecond = false;
template <class Functor>
constexpr bool kHasSecond<Functor, std::void_t<decltype(&Functor::second)>> = true;

template <int kCapacity>
struct ElementwiseArgs {
  struct Operand {
    uint4 value;  // a scalar, repeated
    char* data;   // the lowest address
    uint32_t origin;
    uint32_t shiftable;  // offsets, from 3 on, whose surrounding words are inside the array
    Fetch fetch;
  };

  struct Axis {
    Divider<uint32_t> extent;
    uint32_t strides[kElementwiseOperands];  // negative ones wrap around
  };

  uint32_t count;
  uint32_t head;  // cells by which packs are shifted, so that the result's are aligned
  int rank;
  Divider<uint32_t> plane;  // for elementwise_gathered: the cells of the first two axes
  uint32_t row_starts;      // and a bit for each multiple of a row
  Operand operands[kElementwiseOperands];
  Axis axes[kCapacity];

  // Gives each position's byte offsets in the first K operands, and its index along the row.
  template <int K, int N>
  __device__ __forceinline__ void locate(const uint32_t (&position)[N], uint32_t (&offset)[K][N],
                                         uint32_t (&column)[N]) const {
    uint32_t rest[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      rest[j] = position[j];
      column[j] = axes[0].extent.split(rest[j]);
#pragma unroll
      for (int k = 0; k < K; ++k)
        offset[k][j] = operands[k].origin + column[j] * axes[0].strides[k];
    }
    constexpr bool kUnrolled = kCapacity == kPackAxes;
#pragma unroll(kUnrolled ? kCapacity - 1 : 1)
    for (int a = 1; a < (kUnrolled ? kCapacity : rank); ++a) {
      if (a >= rank) continue;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const uint32_t index = axes[a].extent.split(rest[j]);
#pragma unroll
        for (int k = 0; k < K; ++k) offset[k][j] += index * axes[a].strides[k];
      }
    }
  }
};

// One input's packs of V cells of kSize bytes, each in the low bytes of a uint4. Nothing uses a
// load before finish(), so that the loads of all inputs are in flight together.
template <int kSize, int V, int N = kVectorsPerThread>
struct Packs {
  static constexpr int kBytes = kSize * V;
  using Operand = ElementwiseArgs<kPackAxes>::Operand;

  uint4 words[N];
  uint32_t extra_word[N];

  template <int kCount>
  static __device__ __forceinline__ uint4 load(bool wanted, const char* from) {
    const auto word = load_if(wanted, reinterpret_cast<const Word<kCount>*>(from));
    if constexpr (kCount == 16) {
      return word;
    } else if constexpr (kCount == 8) {
      return make_uint4(word.x, word.y, 0, 0);
    } else {
      return make_uint4(word, 0, 0, 0);
    }
  }

  __device__ __forceinline__ Packs(const Operand& operand, const uint32_t (&offset)[N],
                                   const bool (&wanted)[N]) {
#pragma unroll
    for (int j = 0; j < N; ++j) words[j] = operand.value, extra_word[j] = 0;
    if (operand.fetch == Fetch::aligned) {
#pragma unroll
      for (int j = 0; j < N; ++j) words[j] = load<kBytes>(wanted[j], operand.data + offset[j]);
    } else if (operand.fetch == Fetch::repeated) {
#pragma unroll
      for (int j = 0; j < N; ++j) words[j] = load<kSize>(wanted[j], operand.data + offset[j]);
    } else if (V > 1 && operand.fetch == Fetch::shifted) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const char* const from = operand.data + offset[j];
        const uint32_t reach = kBytes + (kSize < 4 ? misalignment(from, 4) : 0);
        const auto word = [&](uint32_t k) {
          return load_if(wanted[j] & (4 * k < kBytes + 3) & (4 * k < reach),
                         aligned_down<uint32_t>(from) + k);
        };
        words[j] = make_uint4(word(0), word(1), word(2), word(3));
        extra_word[j] = word(4);
      }
    }
  }

  __device__ __forceinline__ void finish(const Operand& operand, const uint32_t (&offset)[N]) {
    if (operand.fetch == Fetch::repeated) {
#pragma unroll
      for (int j = 0; j < N; ++j) words[j] = repeat_unit(first_unit<Word<kSize>>(words[j]));
    } else if (kSize < 4 && operand.fetch == Fetch::shifted) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        words[j] =
            shift_down(words[j], extra_word[j], 8 * misalignment(operand.data + offset[j], 4));
      }
    }
  }

  template <class T>
  __device__ __forceinline__ T cell(int j, int k) const {
    T cells[V];
    memcpy(cells, &words[j], sizeof cells);
    return cells[k];
  }
};

// One pack of any input. It spans two planes at most.
template <int kSize, int V>
struct GatheredPack : Packs<kSize, V, 1> {
  using Args = ElementwiseArgs<kPackAxes>;

  // Where the pack's cells begin a row, as bits, and which one begins a plane.
  struct Breaks {
    uint32_t rows;
    uint32_t plane;
  };

  __device__ __forceinline__ GatheredPack(const Args::Operand& operand, uint32_t offset)
      : Packs<kSize, V, 1>(operand, {offset}, {true}) {}

  // `offset` is that of the pack in operand k, and then that of the next plane.
  __device__ __forceinline__ void finish(const Args& args, int k, const uint32_t (&offset)[2],
                                         Breaks breaks) {
    const Args::Operand& operand = args.operands[k];
    if (operand.fetch != Fetch::gathered) return Packs<kSize, V, 1>::finish(operand, {offset[0]});
    const uint32_t step = args.axes[0].strides[k];
    const uint32_t jump = args.axes[1].strides[k] - (args.axes[0].extent.divisor - 1) * step;
    const auto load = [&](uint32_t at) {
      return __ldg(reinterpret_cast<const Word<kSize>*>(operand.data + at));
    };
    uint32_t words[4] = {};
    uint32_t at = offset[0];
    if (step == 0 && args.axes[0].extent.divisor >= V) {
      // The pack has one value up to its row's end, and then another.
      const int in_row = __ffs(breaks.rows | 1 << V) - 1;
      const uint32_t next = in_row == V ? at : in_row == breaks.plane ? offset[1] : at + jump;
      const uint32_t first = repeat_unit(load(at)).x, second = repeat_unit(load(next)).x;
#pragma unroll
      for (int w = 0; w < kSize * V / 4; ++w) {
        const uint32_t kept = __funnelshift_lc(~0u, 0, max(in_row * kSize * 8 - w * 32, 0));
        words[w] = (first & kept) | (second & ~kept);
      }
    } else {
#pragma unroll
      for (uint32_t j = 0; j < V; ++j) {
        if (j > 0) at = j == breaks.plane ? offset[1] : at + (breaks.rows >> j & 1 ? jump : step);
        words[j * kSize / 4] += uint32_t{load(at)} << j * kSize % 4 * 8;
      }
    }
    this->words[0] = make_uint4(words[0], words[1], words[2], words[3]);
  }
};

template <class Functor, class Stored = typename Functor::Stored,
          class Taken = typename SignatureOf<Functor>::Inputs,
          class Numbers = std::make_index_sequence<Taken::kSize>>
struct Map;

template <class Functor, class Out, class... In, class... Taken, size_t... kInput>
struct Map<Functor, Out(In...), TypeList<Taken...>, std::index_sequence<kInput...>> {
  static constexpr int K = 1 + sizeof...(In) + kHasSecond<Functor>;
  static constexpr int V = sizeof(uint4) / std::max({sizeof(Out), sizeof(In)...});

  // Writes `kCells` cells of each result. cell(k, apply) calls apply with the inputs of cell k.
  template <int kCells, class Args, class Cell>
  static __device__ __forceinline__ void write(const Args& args, bool wanted, uint32_t offset,
                                               uint32_t second_offset, Cell cell) {
    const auto write_one = [&](char* to, auto apply) {
      struct {
        Out cells[kCells];
      } pack;
#pragma unroll
      for (int k = 0; k < kCells; ++k) pack.cells[k] = number_cast<Out>(cell(k, apply));
      using Whole = Word<sizeof pack>;
      if (wanted) *reinterpret_cast<Whole*>(to) = bit_cast<Whole>(pack);
    };
    write_one(args.operands[0].data + offset,
              [](In... inputs) { return Functor{}(number_cast<Taken>(inputs)...); });
    if constexpr (kHasSecond<Functor>) {
      write_one(args.operands[K - 1].data + second_offset,
                [](In... inputs) { return Functor::second(inputs...); });
    }
  }

  template <int N>
  static __device__ __forceinline__ bool can_shift(const ElementwiseArgs<kPackAxes>& args,
                                                   const uint32_t (&offset)[K][N], int j) {
    return (((args.operands[kInput + 1].fetch != Fetch::shifted) |
             (offset[kInput + 1][j] - 3 < args.operands[kInput + 1].shiftable)) &
            ...);
  }

  template <class T, class Operand>
  static __device__ __forceinline__ T load_cell(const Operand& operand, uint32_t offset,
                                                bool wanted) {
    auto word = first_unit<Word<sizeof(T)>>(operand.value);
    if (wanted & (operand.fetch != Fetch::value)) {
      word = __ldg(reinterpret_cast<const Word<sizeof(T)>*>(operand.data + offset));
    }
    return bit_cast<T>(word);
  }

  // Positions from args.count on are left out.
  template <class Args, int N>
  static __device__ __forceinline__ void cells(const Args& args, const uint32_t (&position)[N]) {
    uint32_t offset[K][N];
    uint32_t column[N];
    args.locate(position, offset, column);
    const auto load = [&](auto tag, int k) {
      Pack<typename decltype(tag)::type, N> loaded;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        loaded.cells[j] = load_cell<typename decltype(tag)::type>(args.operands[k], offset[k][j],
                                                                  position[j] < args.count);
      }
      return loaded;
    };
    const auto store = [&](Pack<In, N>... inputs) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        write<1>(args, position[j] < args.count, offset[0][j], offset[K - 1][j],
                 [&](int, auto apply) { return apply(inputs.cells[j]...); });
      }
    };
    store(load(Tag<In>{}, kInput + 1)...);
  }

  static __device__ __forceinline__ void gathered(const ElementwiseArgs<kPackAxes>& args) {
    const uint32_t first = (blockIdx.x * kBlockThreads + threadIdx.x) * V - args.head;
    const uint32_t in_plane = args.plane.divisor - args.plane.remainder(first);
    uint32_t offset[K][2];
    uint32_t column[2];
    args.locate({first, first + in_plane}, offset, column);
    if ((first >= args.count) | (first + V > args.count) | !can_shift(args, offset, 0)) {
#pragma unroll 1
      for (uint32_t k = 0; k < V; ++k) cells(args, {first + k});
      return;
    }
    const uint32_t row_breaks = args.row_starts
                                << min(args.axes[0].extent.divisor - column[0], 31u);
    const auto store = [&](GatheredPack<sizeof(In), V>... inputs) {
      (inputs.finish(args, kInput + 1, offset[kInput + 1], {row_breaks, in_plane}), ...);
      write<V>(args, true, offset[0][0], offset[K - 1][0],
               [&](int k, auto apply) { return apply(inputs.template cell<In>(0, k)...); });
    };
    store({args.operands[kInput + 1], offset[kInput + 1][0]}...);
  }

  static __device__ __forceinline__ void packs(const ElementwiseArgs<kPackAxes>& args) {
    constexpr int N = kVectorsPerThread;
    const uint32_t lane = threadIdx.x % kWarpThreads;
    // Positions before the start wrap around, and so compare as past the end.
    const uint32_t start = (blockIdx.x * kBlockThreads + threadIdx.x - lane) * N * V - args.head;
    uint32_t first[N];
    uint32_t offset[K][N];
    uint32_t column[N];
    bool whole[N];
#pragma unroll
    for (int j = 0; j < N; ++j) first[j] = start + (j * kWarpThreads + lane) * V;
    args.locate(first, offset, column);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      whole[j] = (first[j] < args.count) & (column[j] + V <= args.axes[0].extent.divisor) &
                 can_shift(args, offset, j);
    }

    const auto store = [&](Packs<sizeof(In), V>... inputs) {
      (inputs.finish(args.operands[kInput + 1], offset[kInput + 1]), ...);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        write<V>(args, whole[j], offset[0][j], offset[K - 1][j],
                 [&](int k, auto apply) { return apply(inputs.template cell<In>(j, k)...); });
      }
    };
    store({args.operands[kInput + 1], offset[kInput + 1], whole}...);

    EdgeQueue edges;
#pragma unroll
    for (int j = 0; j < N; ++j)
      edges.push(!whole[j] & (first[j] + args.head < args.count + args.head), j);
    edges.drain<V, 1>(start, args.count,
                      [&](const uint32_t (&position)[1]) { cells(args, position); });
  }
};

template <class Functor>
__global__ void __launch_bounds__(kBlockThreads)
    elementwise_packs(const __grid_constant__ ElementwiseArgs<kPackAxes> args) {
  Map<Functor>::packs(args);
}

template <class Functor>
__global__ void __launch_bounds__(kBlockThreads)
    elementwise_gathered(const __grid_constant__ ElementwiseArgs<kPackAxes> args) {
  Map<Functor>::gathered(args);
}

template <class Functor>
__global__ void __launch_bounds__(kBlockThreads)
    elementwise_cells(const __grid_constant__ ElementwiseArgs<kCellAxes> args) {
  uint32_t position[kUnitsPerThread];
#pragma unroll
  for (int j = 0; j < kUnitsPerThread; ++j) {
    position[j] = (blockIdx.x * kUnitsPerThread + j) * kBlockThreads + threadIdx.x;
  }
  Map<Functor>::cells(args, position);
}

}  // namespace pyops::cuda
