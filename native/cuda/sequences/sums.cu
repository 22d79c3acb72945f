// unpack's gradient in the modes that repeat cells. A thread sums the terms of one number, or of
// one 16-byte pack, in an order that depends only on the layout and the lengths.

#include "common/sequences/unpack_terms.h"
#include "cuda/runtime/runtime.h"
#include "cuda/sequences/kernels.cuh"

namespace pyops::cuda {
namespace {

constexpr int kBlockUnits = kSequenceUnitsPerThread * kBlockThreads;

// Adds every `lanes`th term, from the `lane`th on.
template <class T, int kWidth>
__device__ __forceinline__ void add_terms(const char* grad, const UnpackTerms& terms, int lane,
                                          int lanes, UnpackSum<T> (&sums)[kWidth]) {
  using Bits = Word<sizeof(T) * kWidth>;
  const auto [position, step, period, end] = terms.cells;
#pragma unroll
  for (const int64_t first : {position, position + step}) {
#pragma unroll 2
    for (int64_t cell = first + lane * period; cell < end; cell += lanes * period) {
      const char* const term = grad + terms.origin + cell * terms.stride;
      const auto pack = bit_cast<Pack<T, kWidth>>(__ldg(reinterpret_cast<const Bits*>(term)));
#pragma unroll
      for (int k = 0; k < kWidth; ++k) sums[k] += number_cast<UnpackSum<T>>(pack.cells[k]);
    }
  }
}

__device__ __forceinline__ UnpackTerms terms_of_lane(const UnpackTerms& own, int lane) {
  const auto of_lane = [&](int64_t value) { return __shfl_sync(kWholeWarp, value, lane); };
  UnpackTerms terms;
  terms.origin = of_lane(own.origin), terms.stride = of_lane(own.stride);
  const auto [position, step, period, end] = own.cells;
  terms.cells = {of_lane(position), of_lane(step), of_lane(period), of_lane(end)};
  return terms;
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    sum_unpacked(const __grid_constant__ SequenceArgs<uint64_t> args) {
  using Step = DeviceSequenceMap<uint64_t>::Step;
  const uint64_t first = uint64_t{blockIdx.x} * kBlockUnits;
  SampleStarts<uint64_t> starts = args.starts_from<SequenceRule::pack>(first, kBlockUnits);
  const int lane = threadIdx.x % kWarpThreads;
  const bool is_narrow = args.map.cell_items.divisor * args.item_units.divisor < kWarpThreads / 2;
#pragma unroll 1
  for (int round = 0; round < kSequenceUnitsPerThread; ++round) {
    const uint64_t position = first + round * kBlockThreads + threadIdx.x;
    const bool wanted = position < args.units;
    uint64_t item = position;
    const int64_t within = args.item_units.split(item) * args.unit;
    UnpackTerms terms;
    if (wanted) terms = UnpackTerms(args.map, item, starts);
    terms.origin += within;

    // Adding to -0 changes nothing, not even the sign of a zero.
    UnpackSum<T> sums[kWidth];
    for (auto& sum : sums) sum = terms.cells.valid() ? -0.0 : 0.0;
    const bool is_long = is_narrow && (terms.cells.end - terms.cells.position) / kMostTermsPerLane >
                                          terms.cells.two_steps / 2;
    if (!is_long) add_terms<T>(args.arrays.in, terms, 0, 1, sums);
    for (uint32_t left = __ballot_sync(kWholeWarp, is_long); left != 0; left &= left - 1) {
      const int owner = __ffs(left) - 1;
      UnpackSum<T> shares[kWidth];
      for (auto& share : shares) share = -0.0;
      add_terms<T>(args.arrays.in, terms_of_lane(terms, owner), lane, kWarpThreads, shares);
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
        const UnpackSum<T> sum = warp_sum(shares[k]);
        if (lane == owner) sums[k] = sum;
      }
    }
    if (!wanted) continue;
    const int64_t target = args.out_dense ? position * args.unit
                                          : args.map.offset_of<&Step::out_stride>(item) + within;
    *reinterpret_cast<Pack<T, kWidth>*>(args.arrays.out + target) = rounded_pack<kWidth, T>(sums);
  }
}

}  // namespace

void launch_unpack_sums(DType dtype, const SequenceArgs<uint64_t>& args, void* stream) {
  visit_float(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    launch(args.unit == sizeof(T) ? sum_unpacked<T, 1> : sum_unpacked<T, kUnitsPerVector<T>>,
           {divide_up(args.units, kBlockUnits), kBlockThreads}, stream, args);
  });
}

}  // namespace pyops::cuda
