#include "cuda/per_sample/crop_strips.h"
#include "cuda/runtime/runtime.h"

namespace pyops::cuda {
namespace {

template <int kIn, int kOut, bool kAlongRun>
__global__ void __launch_bounds__(kStripThreads, kStripBlocks)
    crop_strips(const __grid_constant__ StripArgs args) {
  const uint32_t thread = blockIdx.x * kStripThreads + threadIdx.x;
  if (thread < args.threads) crop_strip<kIn, kOut, kAlongRun>(args, thread);
}

}  // namespace

void launch_strips(const StripArgs& args, void* stream) {
  visit_strip_sizes(
      args.call.source_dtype.size, args.call.window_dtype.size, [&](auto in, auto out) {
        constexpr int kIn = decltype(in)::value;
        constexpr int kOut = decltype(out)::value;
        launch(args.along_run ? crop_strips<kIn, kOut, true> : crop_strips<kIn, kOut, false>,
               {divide_up(args.threads, kStripThreads), kStripThreads}, stream, args);
      });
}

}  // namespace pyops::cuda
