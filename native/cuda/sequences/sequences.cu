// Chooses the kernel and the unit of an operator on sequences.

#include <algorithm>
#include <cstdlib>

#include "cuda/runtime/runtime.h"
#include "cuda/sequences/kernels.cuh"
#include "cuda/sequences/sequences.h"

namespace pyops::cuda {
namespace {

const KernelName kUnits{Device::cuda, "sequences.units"};
const KernelName kVectors{Device::cuda, "sequences.vectors"};
const KernelName kTiles{Device::cuda, "sequences.tiles"};
const KernelName kSums{Device::cuda, "sequences.sums"};
const KernelName kScan{Device::cuda, "sequences.scan"};

constexpr int kWidestUnit = sizeof(uint4);

bool fits_32_bits(const SequenceLayout& layout) {
  constexpr int64_t kLimit = INT32_MAX - (1 << 20);  // a block may run past the end
  const SequenceRuleOptions& options = layout.options;
  const int64_t packed = has_starts(layout.rule) ? options.lengths.total : 0;
  return layout.axes.size() <= kFewSequenceAxes &&
         std::max({layout.items() * layout.item, options.padded, options.lengths.samples, packed}) <
             kLimit;
}

// The bytes of a padded row, if there are many to move that are short and dense, and else 0.
int64_t tiled_row_bytes(const SequenceLayout& layout) {
  if (layout.rule == SequenceRule::mask) return 0;
  const SequenceRuleOptions& options = layout.options;
  const SequenceAxis& last = layout.axes.back();
  int64_t bytes = layout.shared_plane_bytes();
  if (bytes == 0) {
    if (!layout.is_rows() || !layout.out_dense() || layout.fill_is_array ||
        options.mode != Mode::constant || layout.line_stride() != layout.item) {
      return 0;
    }
    const bool packs = layout.rule == SequenceRule::pack;
    const int64_t cells = packs ? options.padded : layout.axes[0].extent;
    if (cells > kTiledRowBytes / layout.item) return 0;
    bytes = cells * layout.item;
    const Lengths& lengths = options.lengths;
    // A tile of a pack writes only what its rows hold, and a share of the zeros at the end.
    if (packs && (options.sample_stride != bytes || lengths.are_offsets ||
                  lengths.longest != cells || lengths.total > lengths.samples * cells)) {
      return 0;
    }
    const bool keeps_rows = layout.rule == SequenceRule::flip || layout.rule == SequenceRule::roll;
    if (keeps_rows && last.in_stride != bytes) return 0;
  }
  const int64_t rows = layout.rule == SequenceRule::pack ? options.lengths.samples : last.extent;
  const bool is_many =
      rows > kScannedSamples && (layout.axes.size() > 1 || layout.rule == SequenceRule::pack);
  return is_many && bytes <= kTiledRowBytes && layout.source.size() < INT32_MAX ? bytes : 0;
}

template <class Index>
class SequenceKernel final : public Kernel {
 public:
  // With a dtype, terms are summed. Without, they are moved.
  SequenceKernel(const SequenceLayout& layout, DType dtype)
      : layout_(layout),
        dtype_(dtype),
        alignment_(layout.alignment(kWidestUnit)),
        bytes_(layout.items() * layout.item),
        row_bytes_(sizeof(Index) == 4 ? tiled_row_bytes(layout) : 0),
        rows_(layout.rule == SequenceRule::pack ? layout.options.lengths.samples
                                                : layout.axes.back().extent),
        args_{{},
              {},
              nullptr,
              layout.source,
              0,
              {},
              0,
              0,
              layout.out_dense(),
              layout.fill_is_array,
              DeviceSequenceMap<Index>(layout)} {
    if (row_bytes_ == 0 && scratch_size(false) > 0) kScan.choose();
    (row_bytes_ > 0              ? kTiles
     : dtype_.is_float()         ? kSums
     : suits_vectors(alignment_) ? kVectors
                                 : kUnits)
        .choose();
  }

  int64_t scratch_size(bool) const override {
    if (!has_starts(layout_.rule)) return 0;
    return row_bytes_ > 0 ? bytes_for_tiles(rows_, row_bytes_)
                          : bytes_for_starts(layout_.options.lengths.samples, sizeof(Index),
                                             bytes_ >= kSharedStartsBytes);
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    SequenceArgs<Index> args = args_;
    const SequenceArrays arrays = args.arrays = SequenceArrays::of(layout_.rule, operands);
    Lengths& lengths = args.map.options.lengths;
    lengths.values.data = arrays.per_sample;
    if (layout_.options.shifts_on_host) args.map.learn_shifts(lengths.values);
    if (arrays.fill != nullptr && !layout_.fill_is_array) {
      args.element = layout_.element;
      args.fill = repeated_value(arrays.fill, args.element);
    }

    const uint32_t out_skew = misalignment(arrays.out, kWidestUnit);
    const uint32_t fill_skew = layout_.fill_is_array ? misalignment(arrays.fill, kWidestUnit) : 0;
    const int unit =
        alignment_of(out_skew | fill_skew | misalignment(arrays.in, kWidestUnit), alignment_);
    if constexpr (sizeof(Index) == 4) {
      if (row_bytes_ > 0) {
        set_unit(args, unit);
        return launch_sequence_tiles(layout_.rule, args, rows_, row_bytes_, context);
      }
    }
    if (has_starts(layout_.rule))
      args.starts = table_of_starts<Index>(lengths, context, bytes_ >= kSharedStartsBytes);
    if constexpr (sizeof(Index) == 8) {
      if (dtype_.is_float()) {
        set_unit(args, unit == kWidestUnit ? unit : dtype_.size);
        return launch_unpack_sums(dtype_, args, context.stream);
      }
    }
    if (out_skew == 0 && suits_vectors(unit)) {
      set_unit(args, 1);
      launch_sequence_vectors(layout_.rule, args, context.stream);
    } else {
      set_unit(args, unit);
      launch_sequence_units(layout_.rule, args, context.stream);
    }
  }

 private:
  // Vectors pay where a piece holds several units.
  bool suits_vectors(int unit) const {
    const bool has_runs =
        layout_.rule == SequenceRule::mask ||
        (!layout_.axes[0].is_batch && std::abs(layout_.line_stride()) == layout_.item);
    return unit < kWidestUnit && args_.out_dense && !layout_.fill_is_array &&
           (has_runs || layout_.item > unit);
  }

  void set_unit(SequenceArgs<Index>& args, int unit) const {
    args.unit = unit;
    args.units = bytes_ / unit;
    args.item_units = Divider<Index>(layout_.item / unit);
  }

  SequenceLayout layout_;
  DType dtype_;
  int alignment_;
  int64_t bytes_;
  int64_t row_bytes_;  // 0 unless it goes in tiles
  int64_t rows_;
  SequenceArgs<Index> args_;
};

KernelPointer plan_wide(const SequenceLayout& layout, DType dtype) {
  const int64_t axes = layout.axes.size();
  if (axes <= kMostSequenceAxes) return std::make_unique<SequenceKernel<uint64_t>>(layout, dtype);
  // Plans serve the CPU too, so this is refused only at a launch.
  return named_kernel(kUnits, [axes](char* const*, const Context&) {
    fail(Status::unsupported, "an array has ", axes, " axes that cannot be merged; CUDA takes ",
         kMostSequenceAxes);
  });
}

}  // namespace

KernelPointer plan_sequences(const SequenceLayout& layout, DType summed) {
  if (summed.is_float() || !fits_32_bits(layout)) return plan_wide(layout, summed);
  return std::make_unique<SequenceKernel<uint32_t>>(layout, summed);
}

}  // namespace pyops::cuda
