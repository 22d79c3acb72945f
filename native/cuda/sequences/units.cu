// Moves sequences of any layout: each thread finds the source of every unit that it moves.

#include "cuda/runtime/runtime.h"
#include "cuda/sequences/kernels.cuh"

namespace pyops::cuda {
namespace {

constexpr int N = kSequenceUnitsPerThread;

// A unit without a source takes the fill value.
template <class Unit, SequenceRule kRule, class Index>
__device__ __forceinline__ void move_units(const SequenceArgs<Index>& args, Index first,
                                           const char* const (&source)[N],
                                           const int64_t (&target)[N]) {
  Unit units[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    units[j] = first_unit<Unit>(args.fill);
    if (sizeof(Unit) < args.element) {
      const uint32_t part = (first + j * kBlockThreads) % kUnitsPerVector<Unit>;
      units[j] = reinterpret_cast<const Unit*>(&args.fill)[part];
    }
    if constexpr (kRule == SequenceRule::mask) {
      units[j] = source[j] != nullptr;
    } else if (source[j] != nullptr) {
      units[j] = __ldg(reinterpret_cast<const Unit*>(source[j]));
    }
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (first + j * kBlockThreads < args.units) {
      *reinterpret_cast<Unit*>(args.arrays.out + target[j]) = units[j];
    }
  }
}

template <SequenceRule kRule, class Index>
__global__ void __launch_bounds__(kBlockThreads)
    sequence_units(const __grid_constant__ SequenceArgs<Index> args) {
  using Step = typename DeviceSequenceMap<Index>::Step;
  const Index block_first = Index{blockIdx.x} * N * kBlockThreads;
  const Index first = block_first + threadIdx.x;
  SampleStarts<Index> starts = args.template starts_from<kRule>(block_first, N * kBlockThreads);
  const char* source[N];
  int64_t target[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    // Threads past the end find the last unit's source, and do not store it.
    const Index position = lesser<Index>(first + j * kBlockThreads, args.units - 1);
    Index item = position;
    const int64_t within = static_cast<int64_t>(args.item_units.split(item)) * args.unit;
    const SequencePiece<Index> piece = args.template piece_at<kRule>(item, starts);
    const bool moves = piece.lead == 0 && piece.count > 0;
    // A mask has no source, and only asks whether this is null.
    const char* const in = kRule == SequenceRule::mask ? args.arrays.out : args.arrays.in;
    source[j] = moves ? in + piece.source + within : nullptr;
    if (kRule == SequenceRule::unpack && args.fill_is_array && !moves) {
      source[j] = args.arrays.fill + args.map.template offset_of<&Step::fill_stride>(item) + within;
    }
    target[j] = args.out_dense ? static_cast<int64_t>(position) * args.unit
                               : args.map.template offset_of<&Step::out_stride>(item) + within;
  }
  if constexpr (kRule == SequenceRule::mask) {
    move_units<uint8_t, kRule>(args, first, source, target);
  } else {
    switch (args.unit) {
      case 1: return move_units<uint8_t, kRule>(args, first, source, target);
      case 2: return move_units<uint16_t, kRule>(args, first, source, target);
      case 4: return move_units<uint32_t, kRule>(args, first, source, target);
      case 8: return move_units<uint2, kRule>(args, first, source, target);
      default: return move_units<uint4, kRule>(args, first, source, target);
    }
  }
}

}  // namespace

template <class Index>
void launch_sequence_units(SequenceRule rule, const SequenceArgs<Index>& args, void* stream) {
  const Grid grid{divide_up(args.units, N * kBlockThreads), kBlockThreads};
  visit_rule(rule, [&](auto tag) { launch(sequence_units<tag.value, Index>, grid, stream, args); });
}

template void launch_sequence_units(SequenceRule, const SequenceArgs<uint32_t>&, void*);
template void launch_sequence_units(SequenceRule, const SequenceArgs<uint64_t>&, void*);

}  // namespace pyops::cuda
