// pad_batch: one copy of a table, and one launch. A block moves a tile of one array, a few units a
// thread, and finds their sources from that array's row of the table.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/convert.h"
#include "core/divider.h"
#include "cuda/remap/batch.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

const KernelName kMoves{Device::cuda, "remap.batch"};
const KernelName kCasts{Device::cuda, "remap.batch_casts"};

// As a unit: one cell, which is converted from its array's dtype.
struct Cast {};

// What the arrays share of an axis. Strides count bytes.
template <class Index>
struct SharedAxis {
  Divider<Index> length;
  int64_t out_stride;
  int64_t constant_stride;
};

// What one array has of an axis.
struct OwnAxis {
  int64_t extent;
  int64_t before;
  int64_t stride;
  Mode mode;
};

// The table holds the fill value, the shared axes, the arrays' pointers, their axes and, if any is
// cast, their dtypes. Axes go from the innermost.
template <class Index>
struct BatchArgs {
  const SharedAxis<Index>* shared;
  const char* const* inputs;
  const OwnAxis* own;
  const DType* dtypes;
  const char* constant;
  char* out;
  int64_t constant_step;  // from one array to the next
  int64_t out_step;
  Index count;  // units in one array's result
  Divider<uint32_t> tiles;
  int rank;
  DType dtype;
};

// Brings an index from a pad to its source.
__device__ __noinline__ int64_t source_of(int64_t position, const OwnAxis* own) {
  const Axis axis{own->extent, 0, 0, own->before, 0, own->extent == 1 ? Mode::edge : own->mode};
  return axis.segment_at(position).source;
}

__device__ __noinline__ void cast_cell(char* to, DType to_dtype, const char* from,
                                       DType from_dtype) {
  Conversion(from_dtype, to_dtype)(to, from);
}

template <class Unit, class Index>
__global__ void __launch_bounds__(kBlockThreads)
    pad_batch(const __grid_constant__ BatchArgs<Index> args) {
  constexpr int N = kUnitsPerThread;
  uint32_t array = blockIdx.x;
  const Index start = Index{args.tiles.split(array)} * N * kBlockThreads + threadIdx.x;
  Index rest[N];
  int64_t from[N] = {};
  int64_t to[N] = {};
  int64_t constant[N] = {};
  bool fill[N] = {};
#pragma unroll
  for (int j = 0; j < N; ++j) rest[j] = start + j * kBlockThreads;
#pragma unroll 1
  for (int k = 0; k < args.rank; ++k) {
    const SharedAxis<Index> shared = args.shared[k];
    const OwnAxis* const place = args.own + int64_t{array} * args.rank + k;
    const OwnAxis own = *place;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const Index position = shared.length.split(rest[j]);
      Index index = position - static_cast<Index>(own.before);
      const bool outside = index >= static_cast<Index>(own.extent);
      if (outside && own.mode != Mode::constant) index = source_of(position, place);
      fill[j] |= outside & (own.mode == Mode::constant);
      from[j] += static_cast<uint64_t>(index) * own.stride;
      to[j] += static_cast<uint64_t>(position) * shared.out_stride;
      constant[j] += static_cast<uint64_t>(position) * shared.constant_stride;
    }
  }
  const char* const in = args.inputs[array];
  const char* const constants = args.constant + array * args.constant_step;
  char* const out = args.out + array * args.out_step;
  if constexpr (std::is_same_v<Unit, Cast>) {
    const DType own = args.dtypes[array];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (start + j * kBlockThreads >= args.count) return;
      cast_cell(out + to[j], args.dtype, fill[j] ? constants + constant[j] : in + from[j],
                fill[j] ? args.dtype : own);
    }
  } else {
    Unit units[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const char* const source = fill[j] ? constants + constant[j] : in + from[j];
      units[j] =
          load_if(start + j * kBlockThreads < args.count, reinterpret_cast<const Unit*>(source));
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (start + j * kBlockThreads < args.count) *reinterpret_cast<Unit*>(out + to[j]) = units[j];
    }
  }
}

// Finds the widest run of bytes that moves as one in every array, and the unit that it is cut into.
class Batch {
 public:
  Batch(const BatchLayout& layout, const char* const* inputs, const char* constant, char* out)
      : layout_(layout),
        first_(layout.remap(0)),
        casts_(layout.casts()),
        inputs_(inputs),
        constant_(constant),
        out_(out) {
    const int64_t size = first_.item;
    const bool is_array = !layout.constant_strides.empty();
    fill_repeats_ = !is_array && (constant == nullptr || size == alignment_of(size, sizeof(uint4)));
    constant_strides_ = layout.constant_strides;
    constant_strides_.resize(first_.rank() + 1);

    run_ = size;
    axes_.resize(first_.rank());
    std::iota(axes_.rbegin(), axes_.rend(), 0);
    std::stable_sort(axes_.begin(), axes_.end(), [&](int a, int b) {
      return std::abs(first_.axes[a].out_stride) < std::abs(first_.axes[b].out_stride);
    });
    if (casts_) {
      unit_ = size;
      return;
    }
    while (!axes_.empty() && continues_run(axes_[0])) {
      run_ *= first_.axes[axes_[0]].length();
      axes_.erase(axes_.begin());
    }

    const auto address = [](const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); };
    uint64_t bits = run_ | address(out) | layout.out_step | constant_strides_[0];
    if (is_array) bits |= address(constant);
    for (const int k : axes_) bits |= first_.axes[k].out_stride | constant_strides_[k + 1];
    for (size_t n = 0; n < layout.arrays.size(); ++n) {
      bits |= address(inputs[n]) + layout.arrays[n].in_offset;
      for (const int k : axes_) bits |= layout.axes_of(n)[k].in_stride;
    }
    unit_ = alignment_of(bits, sizeof(uint4));
    if (unit_ < size && constant != nullptr) fill_repeats_ = false;
  }

  int64_t units() const { return first_.out_items() * first_.item / unit_; }

  template <class Index>
  void launch(const Context& context) const {
    const int64_t arrays = layout_.arrays.size();
    std::vector<SharedAxis<Index>> shared;
    const bool splits_run = run_ > unit_;
    if (splits_run)
      shared.push_back({Divider<Index>(run_ / unit_), unit_, fill_repeats_ ? 0 : unit_});
    for (const int k : axes_) {
      const Axis& axis = first_.axes[k];
      shared.push_back({Divider<Index>(axis.length()), axis.out_stride, constant_strides_[k + 1]});
    }
    std::vector<const char*> inputs;
    std::vector<OwnAxis> own;
    std::vector<DType> dtypes;
    for (int64_t n = 0; n < arrays; ++n) {
      inputs.push_back(inputs_[n] + layout_.arrays[n].in_offset);
      if (casts_) dtypes.push_back(layout_.arrays[n].dtype);
      if (splits_run) own.push_back({run_ / unit_, 0, unit_, Mode::constant});
      for (const int k : axes_) {
        const Axis& axis = layout_.axes_of(n)[k];
        own.push_back({axis.extent, axis.before, axis.in_stride, axis.mode});
      }
    }

    std::vector<char> table = fill_bytes();
    const auto append = [&](const auto& records) {
      const size_t offset = table.size();
      const char* const bytes = reinterpret_cast<const char*>(records.data());
      table.insert(table.end(), bytes, bytes + records.size() * sizeof records[0]);
      return offset;
    };
    const size_t offsets[] = {append(shared), append(inputs), append(own), append(dtypes)};
    const TemporaryMemory memory(table.size(), context);
    char* const copy = memory.data();
    upload(copy, table.data(), table.size(), context);

    const int64_t tiles = divide_up(units(), kBlockThreads * kUnitsPerThread);
    const BatchArgs<Index> args{reinterpret_cast<SharedAxis<Index>*>(copy + offsets[0]),
                                reinterpret_cast<const char**>(copy + offsets[1]),
                                reinterpret_cast<OwnAxis*>(copy + offsets[2]),
                                reinterpret_cast<DType*>(copy + offsets[3]),
                                layout_.constant_strides.empty() ? copy : constant_,
                                out_,
                                constant_strides_[0],
                                layout_.out_step,
                                static_cast<Index>(units()),
                                Divider<uint32_t>(std::min<int64_t>(tiles, INT32_MAX)),
                                static_cast<int>(shared.size()),
                                layout_.dtype};
    const auto launch_with = [&](auto tag) {
      cuda::launch(pad_batch<typename decltype(tag)::type, Index>, {tiles * arrays, kBlockThreads},
                   context.stream, args);
    };
    casts_ ? launch_with(Tag<Cast>{}) : visit_unit(unit_, launch_with);
  }

 private:
  bool continues_run(int k) const {
    const int64_t length = first_.axes[k].length();
    const auto steps = [&](int64_t stride) { return stride == run_ || length == 1; };
    const bool constant_steps = fill_repeats_ || steps(constant_strides_[k + 1]);
    for (int64_t n = 0; n < layout_.count(); ++n) {
      const Axis& axis = layout_.axes_of(n)[k];
      if (axis.padded() || !steps(axis.in_stride)) return false;
    }
    return steps(first_.axes[k].out_stride) && constant_steps;
  }

  // A single value, repeated as far as one unit or one run reads.
  std::vector<char> fill_bytes() const {
    if (!layout_.constant_strides.empty()) return {};
    std::vector<char> bytes(rounded_up(fill_repeats_ ? unit_ : run_, sizeof(uint4)));
    for (size_t k = 0; constant_ && k < bytes.size(); ++k) bytes[k] = constant_[k % first_.item];
    return bytes;
  }

  const BatchLayout& layout_;
  RemapLayout first_;
  bool casts_;
  const char* const* inputs_;
  const char* constant_;
  char* out_;
  std::vector<int64_t> constant_strides_;
  bool fill_repeats_;      // every unit of fill is the same
  std::vector<int> axes_;  // those outside the run, from the innermost
  int64_t run_;
  int unit_;
};

}  // namespace

KernelPointer plan_batch(const SharedBatch& layout) {
  const auto run = [layout](char* const* operands, const Context& context) {
    const DeviceScope scope(context.device);
    const Batch batch(*layout, operands + BatchLayout::kFirstInput,
                      operands[BatchLayout::kConstant], operands[BatchLayout::kOut]);
    batch.units() < INT32_MAX / 2 ? batch.launch<uint32_t>(context)
                                  : batch.launch<uint64_t>(context);
  };
  return named_kernel(layout->casts() ? kCasts : kMoves, run);
}

}  // namespace pyops::cuda
