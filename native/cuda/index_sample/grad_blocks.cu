// index_sample's gradient for long, dense rows of slots. A block sums a row, or a part of one, in
// shared memory and writes it once. Each part's block reads all the row's picks.
//
// Picks come in rounds. Each bids for its slot's tag, the earliest wins and adds its term, and the
// others bid again. Picks that keep losing are merged within their warps. So the indices alone fix
// the order of each sum.

#include <algorithm>

#include "cuda/index_sample/grad.cuh"
#include "cuda/index_sample/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "index_sample.grad_blocks"};

constexpr int N = kUnitsPerThread;

// The driver takes this much shared memory for each block.
constexpr int64_t kBlockReserveBytes = 1 << 10;

// A bid is the number of the attempt, above the pick's place in its round counted backwards.
constexpr int kPlaceBits = 12;
static_assert(N * kMostBlockThreads == 1 << kPlaceBits);

// Each attempt settles a pick or ends a round, so this many never run out of numbers.
constexpr int64_t kMostPicks = (1 << (32 - kPlaceBits)) - 1;

struct TileArgs {
  Divider<uint32_t> parts;
  uint32_t part_slots;
  uint32_t tag_mask;
  Scatter scatter;
};

// A thread's picks of one round, as they are loaded.
template <class T>
struct Round {
  int64_t index[N];
  T term[N];

  __device__ __forceinline__ void load(const Scatter& scatter, Scatter::Group group, uint32_t first,
                                       uint32_t end) {
    int64_t offset[N];
    bool wanted[N];
    const char* grad = scatter.grad + group.grad + first * scatter.grad_step;
#pragma unroll
    for (int j = 0; j < N; ++j, grad += blockDim.x * scatter.grad_step) {
      wanted[j] = first + j * blockDim.x < end;
      offset[j] = j == 0 ? group.index + first * scatter.index_step
                         : offset[j - 1] + blockDim.x * scatter.index_step;
      term[j] = load_number_if<T>(wanted[j], grad);
    }
    scatter.indices.load(offset, wanted, index);
  }
};

// The slot of a pick that has nothing to add. Such picks bid 0, which costs less than a branch
// around each bid, and those of a warp do so in different banks.
__device__ __forceinline__ int idle_slot() { return INT32_MIN | threadIdx.x; }

// Adds the terms whose slots are not negative. The whole block calls this together.
template <class Sum>
__device__ __forceinline__ void add_in_order(Sum* sums, uint32_t* tags, uint32_t tag_mask,
                                             uint32_t& bid, int (&slot)[N], Sum (&term)[N]) {
  const auto is_pending = [&] {
    int all = -1;
#pragma unroll
    for (int j = 0; j < N; ++j) all &= slot[j];
    return all >= 0;
  };
  int attempt = 0;
  do {
    if (attempt++ == kAttemptsBeforeMerging) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const uint32_t pending = __ballot_sync(kWholeWarp, slot[j] >= 0);
        if (__popc(pending) > 1) merge_peers(slot[j], term[j]);
        if (slot[j] < 0) slot[j] = idle_slot();
      }
    }
    bid += 1 << kPlaceBits;
    const bool bids = is_pending();
    uint32_t* tag[N];
#pragma unroll
    for (int j = 0; j < N; ++j) tag[j] = tags + (slot[j] & tag_mask);
    if (bids) {
#pragma unroll
      for (int j = 0; j < N; ++j) atomicMax(tag[j], slot[j] < 0 ? 0 : bid - j * kMostBlockThreads);
    }
    __syncthreads();
    if (!bids) continue;
    bool wins[N];
#pragma unroll
    for (int j = 0; j < N; ++j) wins[j] = *tag[j] == bid - j * kMostBlockThreads;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (wins[j]) sums[slot[j]] += term[j];
      slot[j] = wins[j] ? idle_slot() : slot[j];
    }
  } while (__syncthreads_or(is_pending()));
}

template <class T>
__global__ void __launch_bounds__(kMostBlockThreads, 1)
    scatter_by_block(const __grid_constant__ TileArgs args) {
  using Sum = Computed<T>;
  extern __shared__ uint4 memory[];
  const Scatter& scatter = args.scatter;
  const uint32_t slots = scatter.indices.rule.extent;
  uint32_t row = blockIdx.x;
  const uint32_t first_slot = args.parts.split(row) * args.part_slots;
  const uint32_t count = min(slots - first_slot, args.part_slots);
  const uint32_t end = scatter.picks;
  const Scatter::Group group = scatter.group(row);
  Round<T> round;
  round.load(scatter, group, threadIdx.x, end);

  T* const out = reinterpret_cast<T*>(scatter.dx + scatter.dx_groups.offset_of(row)) + first_slot;
  uint32_t* const tags = reinterpret_cast<uint32_t*>(memory);
  Sum* const sums = reinterpret_cast<Sum*>(tags + args.tag_mask + 1) +
                    misalignment(out, sizeof(uint4)) / sizeof(T);
  const uint32_t bytes = reinterpret_cast<char*>(sums + count) - reinterpret_cast<char*>(memory);
  for (uint32_t k = threadIdx.x; k * sizeof(uint4) < bytes; k += blockDim.x) memory[k] = {};
  __syncthreads();

  uint32_t bid = (1 << kPlaceBits) - 1 - threadIdx.x;
  for (uint32_t first = threadIdx.x; first - threadIdx.x < end; first += N * blockDim.x) {
    bool wanted[N];
    int slot[N];
    Sum term[N];
#pragma unroll
    for (int j = 0; j < N; ++j) wanted[j] = first + j * blockDim.x < end;
    scatter.indices.resolve(wanted, round.index);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const uint32_t place = static_cast<uint32_t>(round.index[j]) - first_slot;
      slot[j] = (round.index[j] >= 0) & (place < count) ? static_cast<int>(place) : idle_slot();
      term[j] = number_cast<Sum>(round.term[j]);
    }
    if (first - threadIdx.x + N * blockDim.x < end)
      round.load(scatter, group, first + N * blockDim.x, end);
    add_in_order(sums, tags, args.tag_mask, bid, slot, term);
  }

  write_sums(out, sums, count);
}

// The parts that a row is cut into, given the most bytes of sums that a block may have. Smaller
// tiles overlap better, so there are more parts while reading the picks again costs little.
int64_t parts_for(const IndexSampleGradLayout& layout, int64_t most_bytes) {
  const int64_t bytes = layout.rule.extent * layout.dtype.sum_size();
  const int64_t cheap =
      layout.rule.extent * layout.dtype.size / (kRescanCostBytes * layout.picks());
  return std::max(divide_up(bytes, most_bytes),
                  std::min(cheap, divide_up(bytes, kLeastScatterTileBytes)));
}

class TileLauncher final : public Kernel {
 public:
  explicit TileLauncher(const IndexSampleGradLayout& layout)
      : layout_(layout), args_{{}, 0, 0, Scatter(layout)} {
    kernel_ = visit_float(layout.dtype,
                          [](auto tag) { return scatter_by_block<typename decltype(tag)::type>; });
    kName.choose();
  }

  // The tiles depend on the device's shared memory.
  void run(char* const* operands, const Context& context) const override {
    constexpr int64_t kTagBytes = sizeof(uint32_t);
    constexpr int kLeastThreads = kBlockThreads / 2;
    const int64_t room = most_shared_bytes() - kSumsMargin;
    TileArgs args = args_;
    args.scatter.bind(operands);
    args.part_slots =
        divide_up(layout_.rule.extent, parts_for(layout_, room - room / kTagsGetOneIn));
    args.parts = Divider<uint32_t>(divide_up(layout_.rule.extent, args.part_slots));
    const int64_t bytes = args.part_slots * layout_.dtype.sum_size();
    const int64_t wanted =
        std::max(bytes / kMostTileBytesPerThread,
                 std::min(bytes / kLeastTileBytesPerThread, layout_.picks() / (2 * N)));
    // A multiprocessor has the registers for kMostBlockThreads, so a lone block takes them all.
    const int threads = 2 * wanted > kMostBlockThreads
                            ? kMostBlockThreads
                            : std::max<int64_t>(rounded_up(wanted, kLeastThreads), kLeastThreads);
    const int64_t enough = std::min<int64_t>(kEnoughScatterBlocks, kMostBlockThreads / threads);
    const int64_t bidders = std::min<int64_t>(layout_.picks(), N * threads) / args.parts.divisor;
    int64_t tags = sizeof(uint4);
    while (tags < std::min<int64_t>(kTagsPerBidder * bidders, args.part_slots) &&
           2 * tags * kTagBytes + bytes <= room) {
      tags *= 2;
    }
    const auto resident = [&](int64_t count) {
      return (most_shared_bytes() + kBlockReserveBytes) /
             (count * kTagBytes + bytes + kSumsMargin + kBlockReserveBytes);
    };
    for (const int64_t fewer : {tags / 2, tags / 4}) {
      if (resident(tags) < std::min(resident(fewer), enough)) tags = fewer;
    }
    args.tag_mask = tags - 1;
    launch(kernel_,
           {layout_.groups() * args.parts.divisor, threads, tags * kTagBytes + bytes + kSumsMargin},
           context.stream, args);
  }

 private:
  IndexSampleGradLayout layout_;
  TileArgs args_;
  void (*kernel_)(TileArgs);
};

}  // namespace

KernelPointer plan_block_scatter(const IndexSampleGradLayout& layout) {
  const bool fits = layout.dx.picks.is_dense(layout.dtype.size) && layout.rule.extent < INT32_MAX &&
                    layout.picks_evenly_spaced() && layout.picks() > 0 &&
                    layout.picks() <= kMostPicks;
  if (!fits) return nullptr;
  const int64_t parts = parts_for(layout, kNominalTileBytes);
  const int64_t most_rescans = layout.deterministic ? kRescansToBeatSort : kRescansToBeatAtomics;
  const bool rescans_pay =
      parts * layout.picks() <= most_rescans * (layout.picks() + layout.rule.extent / 4);
  const bool fills_device =
      layout.groups() * parts >= kLeastScatterBlocks || layout.picks() <= kPicksForOneBlock;
  return rescans_pay && fills_device ? std::make_unique<TileLauncher>(layout) : nullptr;
}

}  // namespace pyops::cuda
