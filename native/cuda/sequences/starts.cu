// The kernels that go through a large batch's lengths: to add them up, and to check them.

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"
#include "cuda/sequences/sequences.h"
#include "cuda/sequences/starts.cuh"

namespace pyops::cuda {
namespace {

template <class Index>
struct ScanArgs {
  Lengths lengths;
  Index part_samples;  // a multiple of kScannedSamples
  Index* part_sums;
  Index* starts;
};

// A block finds the starts within its part, as if that were the whole batch.
template <class Index>
__global__ void __launch_bounds__(kBlockThreads)
    scan_parts(const __grid_constant__ ScanArgs<Index> args) {
  const Index first = blockIdx.x * args.part_samples;
  const Index end = lesser<Index>(first + args.part_samples, args.lengths.samples);
  Index sum = 0;
  for (Index sample = first; sample < end; sample += kScannedSamples) {
    scan_samples(args.lengths, sample, sum, args.starts + 1);
    __syncthreads();
  }
  if (threadIdx.x == 0) args.part_sums[blockIdx.x] = sum;
}

template <class Index>
__global__ void __launch_bounds__(kBlockThreads)
    join_parts(const __grid_constant__ ScanArgs<Index> args) {
  const Lengths& lengths = args.lengths;
  Index before = lengths.first_start<Index>();
  if (blockIdx.x == 0 && threadIdx.x == 0) args.starts[0] = before;
  Index sum = 0;
  for (uint32_t part = threadIdx.x; part < blockIdx.x; part += kBlockThreads) {
    sum = lengths.combine(sum, args.part_sums[part]);
  }
  scan_threads(lengths, sum, before);
  const Index first = blockIdx.x * args.part_samples;
  const Index end = lesser<Index>(first + args.part_samples, lengths.samples);
  Index* const ends = args.starts + 1;
  for (Index sample = first + threadIdx.x; sample < end; sample += kScannedSamples) {
    Index own[kScannedPerThread];
#pragma unroll
    for (int j = 0; j < kScannedPerThread; ++j) {
      own[j] = sample + j * kBlockThreads < end ? ends[sample + j * kBlockThreads] : 0;
    }
#pragma unroll
    for (int j = 0; j < kScannedPerThread; ++j) {
      if (sample + j * kBlockThreads < end) {
        ends[sample + j * kBlockThreads] = lengths.combine(before, own[j]);
      }
    }
  }
}

struct Findings {
  unsigned long long sum;
  unsigned long long is_bad;
};

struct CheckArgs {
  Lengths lengths;
  Findings* findings;
};

// The sum may wrap around, but only after the addition that first takes it past the total.
__global__ void __launch_bounds__(kBlockThreads)
    check_lengths(const __grid_constant__ CheckArgs args) {
  const Lengths& lengths = args.lengths;
  const uint64_t too_many = lengths.total + 1;
  bool is_bad = false;
  uint64_t sum = 0;
  for (int64_t entry = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; entry < lengths.entries();
       entry += int64_t{gridDim.x} * kBlockThreads) {
    is_bad |= lengths.is_bad(entry);
    sum = lesser<uint64_t>(sum + lengths.summand(entry), too_many);
  }
  for (int half = kWarpThreads / 2; half > 0; half /= 2) {
    sum = lesser<uint64_t>(sum + __shfl_xor_sync(kWholeWarp, sum, half), too_many);
  }
  if (threadIdx.x % kWarpThreads == 0 && sum > 0) {
    is_bad |= atomicAdd(&args.findings->sum, sum) + sum >= too_many;
  }
  if (is_bad) args.findings->is_bad = true;
}

bool has_table(int64_t samples, bool is_shared) {
  return samples > (is_shared ? 0 : kScannedSamples);
}

}  // namespace

int64_t bytes_for_starts(int64_t samples, int index_size, bool is_shared) {
  if (!has_table(samples, is_shared)) return 0;
  return (kMostScannedParts + samples + 1) * index_size;
}

template <class Index>
const Index* table_of_starts(const Lengths& lengths, const Context& context, bool is_shared) {
  if (!has_table(lengths.samples, is_shared)) return nullptr;
  const int64_t part = rounded_up(divide_up(lengths.samples, kMostScannedParts), kScannedSamples);
  Index* const sums = static_cast<Index*>(context.scratch);
  const ScanArgs<Index> args{lengths, static_cast<Index>(part), sums, sums + kMostScannedParts};
  const Grid grid{divide_up(lengths.samples, part), kBlockThreads};
  launch(scan_parts<Index>, grid, context.stream, args);
  launch(join_parts<Index>, grid, context.stream, args);
  return args.starts;
}

template const uint32_t* table_of_starts(const Lengths&, const Context&, bool);
template const uint64_t* table_of_starts(const Lengths&, const Context&, bool);

void require_no_capture(const Context& context) {
  const DeviceScope scope(context.device);
  if (is_capturing(static_cast<cudaStream_t>(context.stream))) {
    fail(Status::value, "checking the lengths waits for the stream, which a graph capture does ",
         "not allow; pass check=False");
  }
}

bool may_have_bad_lengths(const Lengths& lengths, const Context& context) {
  if ((lengths.entries() - 1) * std::abs(lengths.stride) < kHostCheckedBytes) return true;
  const DeviceScope scope(context.device);
  const auto stream = static_cast<cudaStream_t>(context.stream);
  Findings findings;
  const TemporaryMemory memory(sizeof findings, context);
  check(cudaMemsetAsync(memory.data(), 0, sizeof findings, stream), "clear a flag");
  const int64_t blocks =
      lesser<int64_t>(divide_up(lengths.entries(), kScannedSamples), kMostScannedParts);
  launch(check_lengths, {blocks, kBlockThreads}, stream,
         CheckArgs{lengths, reinterpret_cast<Findings*>(memory.data())});
  copy_and_wait(&findings, memory.data(), sizeof findings, context);
  return findings.is_bad;
}

}  // namespace pyops::cuda
