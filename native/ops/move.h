#pragma once

#include "core/array_layout.h"
#include "core/kernel.h"
#include "core/remap_layout.h"

namespace pyops {

// A remap with a non-empty result, for both back ends. It goes in tiles if the input lies in
// another order than the result.
class Move {
 public:
  explicit Move(RemapLayout layout);

  // A copy between arrays of one shape, with the cast that Conversion makes.
  Move(const ArrayLayout& to, const ArrayLayout& from);

  // `fill` is one element in host memory, or null for zeros.
  void run(const char* in, const char* fill, char* out, const Context& context) const {
    char* const operands[] = {out, const_cast<char*>(in), const_cast<char*>(fill)};
    kernel_->run(operands, context);
  }

  // Its operands are the result, the input and the fill.
  KernelPointer kernel() && { return std::move(kernel_); }

 private:
  KernelPointer kernel_;
};

}  // namespace pyops
