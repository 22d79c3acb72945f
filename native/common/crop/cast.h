#pragma once

// crop's normalisation and cast of one cell, for any dtypes and alignment. The kernels' vector code
// gives the same bits.

#include "common/crop/call.h"
#include "core/convert.h"

namespace pyops {

class CropCast {
 public:
  CropCast() = default;

  CropCast(DType from, DType to, bool normalises)
      : from_(from),
        to_(to),
        from_part_(from.real_part()),
        to_part_(to.real_part()),
        exact_(from, to),
        computes_(normalises || (to_part_.is_float() && from.native() != to.native())),
        normalises_(normalises) {}

  // Otherwise the bits are kept, or an integer is widened.
  PYOPS_INLINE bool computes() const { return computes_; }
  PYOPS_INLINE bool in_double() const { return from_part_.size == 8 || to_part_.size == 8; }

  PYOPS_INLINE void operator()(char* target, const char* source, double mean, double std) const {
    if (!computes_) return exact_(target, source);
    for (int part = 0; part * to_part_.size < to_.size; ++part) {
      const int offset = part * from_part_.size;
      double value = offset < from_.size ? read_real(source + offset, from_part_) : 0;
      if (normalises_) {
        const double shift = part == 0 ? mean : 0;
        value = in_double() ? (value - shift) / std : (float(value) - float(shift)) / float(std);
      } else if (!in_double()) {
        value = float(value);
      }
      write_real(target + part * to_part_.size, value, to_part_);
    }
  }

 private:
  DType from_, to_, from_part_, to_part_;
  Conversion exact_{{}, {}};
  bool computes_ = false;
  bool normalises_ = false;
};

}  // namespace pyops
