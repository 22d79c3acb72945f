#pragma once

#include "core/array_layout.h"
#include "core/portable.h"

namespace pyops::cpu {

// An address to prefetch from, which need not lie in any array.
PYOPS_INLINE const void* address_after(const void* base, int64_t offset) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(base) + offset);
}

// A position in a Walk. The cells from there to the end of the innermost step are its run.
class Cursor {
 public:
  PYOPS_INLINE Cursor(const Walk& walk, int64_t position)
      : steps_(walk.steps.data()), rank_(walk.steps.size()), inner_(steps_[0]) {
    seek(position);
  }

  PYOPS_INLINE void seek(int64_t position) {
    offset_ = index_[0] = 0;
    for (int k = 0; k < rank_; ++k) {
      const bool inside = position < steps_[k].extent;
      index_[k] = inside ? position : position % steps_[k].extent;
      position = inside ? 0 : position / steps_[k].extent;
      offset_ += index_[k] * steps_[k].stride;
    }
    run_ = inner_.extent - index_[0];
  }

  PYOPS_INLINE int64_t offset() const { return offset_; }
  PYOPS_INLINE int64_t run() const { return run_; }
  PYOPS_INLINE int64_t stride() const { return inner_.stride; }

  // The whole runs from here on that are evenly spaced, but for the last of those.
  PYOPS_INLINE int64_t runs_to_skip() const {
    return rank_ > 1 && run_ == inner_.extent ? steps_[1].extent - 1 - index_[1] : 0;
  }
  PYOPS_INLINE int64_t run_stride() const { return steps_[1].stride; }
  PYOPS_INLINE void skip_runs(int64_t runs) {
    index_[1] += runs;
    offset_ += runs * run_stride();
  }

  // Likewise for blocks, which are the two innermost steps.
  PYOPS_INLINE int64_t blocks_to_skip() const {
    const bool at_start = rank_ > 2 && run_ == inner_.extent && index_[1] == 0;
    return at_start ? steps_[2].extent - 1 - index_[2] : 0;
  }
  PYOPS_INLINE int64_t block_stride() const { return steps_[2].stride; }
  PYOPS_INLINE void skip_blocks(int64_t blocks) {
    index_[2] += blocks;
    offset_ += blocks * block_stride();
  }

  // For cells <= run(). After the last cell comes the first.
  PYOPS_INLINE void advance(int64_t cells) {
    offset_ += cells * inner_.stride;
    if ((run_ -= cells) > 0) return;
    run_ = inner_.extent;
    offset_ -= inner_.extent * inner_.stride;
    for (int k = 1; k < rank_; ++k) {
      offset_ += steps_[k].stride;
      if (++index_[k] < steps_[k].extent) return;
      offset_ -= steps_[k].extent * steps_[k].stride;
      index_[k] = 0;
    }
  }

  void skip(int64_t cells) {
    for (int64_t some; cells > 0; cells -= some) advance(some = cells < run_ ? cells : run_);
  }

 private:
  const Walk::Step* steps_;
  int rank_;
  Walk::Step inner_;
  int64_t offset_;
  int64_t run_;
  int64_t index_[64];  // every step has extent 2 or more
};

}  // namespace pyops::cpu
