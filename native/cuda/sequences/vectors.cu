// Moves sequences whose cells are not whole 16-byte vectors.
//
// The flat result is cut into aligned vectors, each of which begins as the fill value. For every
// piece that meets a vector, its thread loads the 16 bytes around that piece's source, and blends
// the piece's part of them in. Most vectors lie within one piece, so the first loads of several
// vectors are started together. The others are finished last, by as few warps as they fill.

#include "cuda/runtime/runtime.h"
#include "cuda/sequences/kernels.cuh"

namespace pyops::cuda {
namespace {

constexpr int N = kSequenceVectorsPerThread;
constexpr int kBytes = sizeof(uint4);
constexpr int kBlockBytes = N * kBlockThreads * kBytes;

// Bytes [low, high) of a vector, on their way from memory.
struct Part {
  static constexpr uint32_t kBackwards = 32;
  static constexpr uint32_t kRepeats = 64;

  UnalignedVector<uint8_t> loads;
  uint32_t way;  // the loads' shift in bits, and those flags
  int low;
  int high;
  int next;  // where the next piece begins, or kBytes
};

// Ones in the bytes of a vector's word that are at or after a byte of the vector.
__device__ __forceinline__ uint32_t ones_from(int byte, int word) {
  return __funnelshift_lc(0, ~0u, max(8 * byte - 32 * word, 0));
}

// The 16 bytes from an offset on, with zeros for those outside the array.
__device__ __forceinline__ uint4 load_near_end(const char* in, int64_t offset, Span span) {
  uint4 vector{};
#pragma unroll 1
  for (int64_t at = offset; at < offset + kBytes; ++at) {
    const auto byte = reinterpret_cast<const uint8_t*>(in) + at;
    vector = shift_down(vector, load_if(at >= span.low && at < span.high, byte), 8);
  }
  return vector;
}

// Starts to load the piece at byte `done` of the vector at `position`.
template <SequenceRule kRule, class Index>
__device__ __forceinline__ Part load_part(const SequenceArgs<Index>& args, Index position, int done,
                                          SampleStarts<Index>& starts) {
  using Signed = std::make_signed_t<Index>;
  const Index size = args.item_units.divisor;
  Index item = position + done;
  const Index within = args.item_units.split(item);
  SequencePiece<Index> piece = args.template piece_at<kRule>(item, starts);

  Part part;
  part.way = 0;
  if (kRule != SequenceRule::mask && piece.step != static_cast<Signed>(size)) {
    // Items that divide a vector can be reversed or repeated in it. Others are a piece each.
    const bool divides = size < kBytes && (size & (size - 1)) == 0;
    if (divides && piece.step == -static_cast<Signed>(size)) {
      part.way = Part::kBackwards;
    } else if (divides && piece.step == 0) {
      part.way = Part::kRepeats;
    } else if (piece.count > 1) {
      piece.count = 1, piece.trail = 0;
    }
  }
  const Signed begin = done - within + piece.lead * size;
  const Signed end = begin + piece.count * size;
  const auto in_vector = [&](Signed byte) {
    return static_cast<int>(byte < done ? done : lesser<Signed>(byte, kBytes));
  };
  part.low = in_vector(begin);
  part.high = in_vector(end);
  part.next = position + kBytes <= args.units || position + end + piece.trail * size < args.units
                  ? in_vector(end + piece.trail * size)
                  : kBytes;
  if constexpr (kRule != SequenceRule::mask) {
    const int64_t offset =
        piece.source + (part.way == 0                  ? -begin
                        : part.way == Part::kBackwards ? begin + static_cast<Signed>(size) - kBytes
                                                       : 0);
    constexpr int kMargin = UnalignedVector<uint8_t>::kMargin;
    const bool wanted = part.low < part.high;
    const bool inside =
        (offset >= args.source.low + kMargin) & (offset <= args.source.high - kBytes - kMargin);
    const auto source = reinterpret_cast<const uint8_t*>(args.arrays.in) + offset;
    const uint32_t shift = part.loads.load(wanted & inside, source);
    if (wanted & !inside) {
      part.loads.words = load_near_end(args.arrays.in, offset, args.source);
    } else {
      part.way += shift;
    }
  }
  return part;
}

// For items of 1, 2, 4 or 8 bytes.
__device__ __forceinline__ uint4 rearranged(uint4 v, uint32_t way, uint32_t size) {
  if (way & Part::kBackwards) {
    return size == 8   ? reverse_units<uint2>(v)
           : size == 4 ? reverse_units<uint32_t>(v)
           : size == 2 ? reverse_units<uint16_t>(v)
                       : reverse_units<uint8_t>(v);
  }
  const uint32_t word = __byte_perm(v.x, 0, size == 1 ? 0 : size == 2 ? 0x1010 : 0x3210);
  const uint32_t second = size == 8 ? v.y : word;
  return make_uint4(word, second, word, second);
}

template <SequenceRule kRule>
__device__ __forceinline__ uint4 blended(uint4 vector, const Part& part, uint32_t size) {
  uint4 own = repeat_unit<uint8_t>(1);
  if constexpr (kRule != SequenceRule::mask) {
    own = part.loads.vector(part.way);
    if (part.way >= Part::kBackwards) own = rearranged(own, part.way, size);
  }
  const auto blend = [&](uint32_t old_word, uint32_t new_word, int word) {
    // Where nothing takes the fill value, the next piece overwrites what follows this one.
    constexpr bool kFills = kRule != SequenceRule::flip && kRule != SequenceRule::roll;
    const uint32_t mask = ones_from(part.low, word) & ~(kFills ? ones_from(part.high, word) : 0);
    return (new_word & mask) | (old_word & ~mask);
  };
  return make_uint4(blend(vector.x, own.x, 0), blend(vector.y, own.y, 1), blend(vector.z, own.z, 2),
                    blend(vector.w, own.w, 3));
}

template <SequenceRule kRule, class Index>
__global__ void __launch_bounds__(kBlockThreads, kSequenceVectorBlocks - (sizeof(Index) == 8))
    sequence_vectors(const __grid_constant__ SequenceArgs<Index> args) {
  const Index block_first = Index{blockIdx.x} * kBlockBytes;
  const SampleStarts<Index> starts = args.template starts_from<kRule>(block_first, kBlockBytes);
  const Index last_vector = (args.units - 1) / kBytes * kBytes;
  const uint32_t size = args.item_units.divisor;
  const auto position = [&](int j) {
    return block_first + (threadIdx.x + j * kBlockThreads) * kBytes;
  };
  Part parts[N];
  SampleStarts<Index> near = starts;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    // Threads past the end begin the last vector, and do not store it.
    parts[j] = load_part<kRule>(args, lesser<Index>(position(j), last_vector), 0, near);
  }

  // Each vector that is begun, and the last of the block's bytes that it has.
  __shared__ uint4 begun[N * kBlockThreads];
  __shared__ uint16_t reached[N * kBlockThreads];
  __shared__ uint32_t begun_count;
  if (threadIdx.x == 0) begun_count = 0;
  __syncthreads();
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const uint4 vector = blended<kRule>(args.fill, parts[j], size);
    if (parts[j].next == kBytes && position(j) + kBytes <= args.units) {
      *reinterpret_cast<uint4*>(args.arrays.out + position(j)) = vector;
    } else if (position(j) < args.units) {
      const uint32_t k = atomicAdd(&begun_count, 1);
      begun[k] = vector, reached[k] = position(j) - block_first + parts[j].next - 1;
    }
  }
  __syncthreads();

  for (uint32_t k = threadIdx.x; k < begun_count; k += kBlockThreads) {
    const Index first = block_first + reached[k] / kBytes * kBytes;
    uint4 vector = begun[k];
    near = starts;
    for (int done = reached[k] % kBytes + 1; done < kBytes;) {
      const Part part = load_part<kRule>(args, first, done, near);
      vector = blended<kRule>(vector, part, size);
      done = part.next;
    }
    if (first + kBytes <= args.units) {
      *reinterpret_cast<uint4*>(args.arrays.out + first) = vector;
      continue;
    }
#pragma unroll 1
    for (Index at = first; at < args.units; ++at, vector = shift_down(vector, 0, 8)) {
      args.arrays.out[at] = vector.x;
    }
  }
}

}  // namespace

template <class Index>
void launch_sequence_vectors(SequenceRule rule, const SequenceArgs<Index>& args, void* stream) {
  const Grid grid{divide_up(args.units, kBlockBytes), kBlockThreads};
  visit_rule(rule,
             [&](auto tag) { launch(sequence_vectors<tag.value, Index>, grid, stream, args); });
}

template void launch_sequence_vectors(SequenceRule, const SequenceArgs<uint32_t>&, void*);
template void launch_sequence_vectors(SequenceRule, const SequenceArgs<uint64_t>&, void*);

}  // namespace pyops::cuda
