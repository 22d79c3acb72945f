// crop: chooses between strips and single cells.

#include "cuda/crop/cells.h"
#include "cuda/crop/crop.h"
#include "cuda/crop/strips.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kStrips{Device::cuda, "crop.strips"};
const KernelName kStripsAlongRun{Device::cuda, "crop.strips_along_run"};
const KernelName kCells{Device::cuda, "crop.cells"};

__global__ void __launch_bounds__(kBlockThreads) crop_cells(const __grid_constant__ CellArgs args) {
  const int64_t step = int64_t{gridDim.x} * kBlockThreads;
  for (int64_t cell = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; cell < args.cells;
       cell += step) {
    crop_cell(args, cell);
  }
}

class Crop final : public Kernel {
 public:
  explicit Crop(const CropLayout& layout) : layout_(layout), aligned_(plan_strips(layout, 0, 0)) {
    (!aligned_ ? kCells : aligned_->along_run ? kStripsAlongRun : kStrips).choose();
  }

  int64_t scratch_size(bool) const override { return layout_.table.size() * sizeof(int64_t); }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    BoundCrop bound(layout_, operands);
    CropCall& call = bound.call;
    if (call.table != nullptr) {
      upload(static_cast<char*>(context.scratch), reinterpret_cast<const char*>(call.table),
             scratch_size(false), context);
      call.table = static_cast<const int64_t*>(context.scratch);
    }
    const auto window_bits = reinterpret_cast<uintptr_t>(call.windows);
    std::optional<StripArgs> strips = bound.source_bits % 16 == 0 && window_bits % kSectorBytes == 0
                                          ? aligned_
                                          : plan_strips(layout_, bound.source_bits, window_bits);
    if (strips && call.constant.plain) {
      call.source_dtype = strips->call.source_dtype;
      call.window_dtype = strips->call.window_dtype;
      strips->call = call;
      return launch_strips(*strips, context.stream);
    }
    const CellArgs args(layout_, call);
    const int64_t blocks = std::min<int64_t>(divide_up(args.cells, kBlockThreads), INT32_MAX);
    launch(crop_cells, {blocks, kBlockThreads}, context.stream, args);
  }

 private:
  CropLayout layout_;
  std::optional<StripArgs> aligned_;
};

}  // namespace

KernelPointer plan_crop(const CropLayout& layout) { return std::make_unique<Crop>(layout); }

}  // namespace pyops::cuda
