// The places of a ragged batch's cells. A mask is cut into pieces of its rows, of which a warp owns
// one. Their counts of true cells are then lengths like any others.

#include <algorithm>

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"
#include "cuda/sequences/places.h"
#include "cuda/sequences/starts.cuh"

namespace pyops::cuda {
namespace {

const KernelName kByLengths{Device::cuda, "places.by_lengths"};
const KernelName kByMask{Device::cuda, "places.by_mask"};

constexpr int kPieceCells = 8 * kWarpThreads;

struct PlaceArgs {
  PlacesLayout layout;
  char* out;
  const char* mask;
  int32_t* counts;         // of each piece
  const uint64_t* starts;  // of each sample or piece; null if there is none
  int64_t pieces, row_pieces;
};

// It counts a piece's true cells until their `starts` are known, and then places them.
__global__ void __launch_bounds__(kBlockThreads)
    scan_pieces(const __grid_constant__ PlaceArgs args) {
  const PlacesLayout& layout = args.layout;
  const int64_t piece = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpThreads;
  if (piece >= args.pieces) return;
  const int lane = threadIdx.x % kWarpThreads;
  const int64_t row = piece / args.row_pieces, first = piece % args.row_pieces * kPieceCells + lane;
  bool are_true[kPieceCells / kWarpThreads];
#pragma unroll
  for (int k = 0; k < kPieceCells / kWarpThreads; ++k) {
    const int64_t cell = first + k * kWarpThreads;
    are_true[k] = load_if(cell < layout.row_cells,
                          args.mask + row * layout.row_stride + cell * layout.cell_stride) != 0;
  }
  int64_t before = args.starts ? args.starts[piece] : 0;
#pragma unroll
  for (int k = 0; k < kPieceCells / kWarpThreads; ++k) {
    const int64_t cell = first + k * kWarpThreads;
    const uint32_t bits = __ballot_sync(kWholeWarp, are_true[k]);
    if (args.starts && cell < layout.row_cells) {
      layout.put_masked(args.out, row, cell, are_true[k],
                        before + __popc(bits & ((1u << lane) - 1)));
    }
    before += __popc(bits);
  }
  if (!args.starts && lane == 0) args.counts[piece] = before;
}

// A thread for each cell of the result.
__global__ void __launch_bounds__(kBlockThreads)
    place_cells(const __grid_constant__ PlaceArgs args) {
  const PlacesLayout& layout = args.layout;
  const int64_t cell = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (cell >= layout.count) return;
  const auto start = [&](int64_t piece) { return args.starts ? int64_t(args.starts[piece]) : 0; };
  if (layout.what == layout.offsets)
    return layout.put(args.out, cell, lesser(start(cell * args.row_pieces), layout.lengths.total));
  if (cell < start(0) || cell >= start(args.pieces)) {
    return layout.put(args.out, cell,
                      layout.what == layout.sources   ? layout.kNone
                      : layout.what == layout.samples ? args.pieces
                                                      : 0);
  }
  if (layout.what == layout.sources) return;
  const int64_t sample = sample_of<uint64_t>(args.starts, args.pieces, cell);
  layout.put(args.out, cell, layout.what == layout.samples ? sample : cell - start(sample));
}

}  // namespace

KernelPointer plan_places(const PlacesLayout& layout) {
  const int64_t row_pieces = layout.has_mask ? divide_up(layout.row_cells, kPieceCells) : 1;
  const int64_t pieces = layout.lengths.samples * row_pieces;
  const int64_t start_bytes = bytes_for_starts(pieces, sizeof(uint64_t), true);
  const auto run = [=](char* const* operands, const Context& context) {
    const DeviceScope scope(context.device);
    auto* const counts =
        reinterpret_cast<int32_t*>(static_cast<char*>(context.scratch) + start_bytes);
    PlaceArgs args{layout, operands[0], operands[1], counts, nullptr, pieces, row_pieces};
    Lengths lengths = layout.lengths;
    lengths.values.data = operands[1];
    const Grid warps = one_each(pieces * kWarpThreads);
    if (layout.has_mask) {
      if (pieces > 0) launch(scan_pieces, warps, context.stream, args);
      lengths = {{reinterpret_cast<char*>(counts), sizeof *counts}, sizeof *counts, pieces};
    }
    args.starts = table_of_starts<uint64_t>(lengths, context, true);
    if (layout.total_name != nullptr && pieces > 0) {
      if (is_captured(context)) {
        fail(Status::value,
             "counting the mask waits for the stream, which a graph capture does not allow; pass "
             "check=False");
      }
      int64_t true_cells;
      copy_and_wait(&true_cells, args.starts + pieces, sizeof true_cells, context);
      layout.require_room(true_cells);
    }
    if (layout.count == 0) return;
    if (layout.what >= layout.sources && pieces > 0)
      launch(scan_pieces, warps, context.stream, args);
    if (layout.what != layout.ranks)
      launch(place_cells, one_each(layout.count), context.stream, args);
  };
  return named_kernel(layout.has_mask ? kByMask : kByLengths, run,
                      start_bytes + (layout.has_mask ? pieces * sizeof(int32_t) : 0));
}

}  // namespace pyops::cuda
