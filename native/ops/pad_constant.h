#pragma once

#include <optional>
#include <vector>

#include "core/array_layout.h"
#include "core/context.h"
#include "cuda/runtime/temporary.h"
#include "pyops.h"

namespace pyops {

// Checks a C caller's options, or gives the defaults for NULL.
pyops_pad_options checked_pad_options(const pyops_pad_options* options);

// The array that gives the cells in constant mode: none, one that a plan keeps, or one that each
// run is given.
class PadConstant {
 public:
  PadConstant(const pyops_pad_options& options, const ArrayLayout& result);

  // The layout of an array that each run is given.
  const std::optional<ArrayLayout>& argument() const { return argument_; }

  // The strides of an array, kept or given, broadcast to the result; none for a single value.
  const Shape& strides() const { return strides_; }

  // A single value in host memory. Null stands for zeros, or for an array.
  const char* fill() const { return strides_.empty() && !kept_.empty() ? kept_.data() : nullptr; }

  // The kept array, where the context can read it while `copy` lives.
  const char* kept(const Context& context, std::optional<cuda::TemporaryMemory>& copy) const;

 private:
  std::optional<ArrayLayout> argument_;
  Shape strides_;
  std::vector<char> kept_;
  int64_t kept_origin_ = 0;
};

}  // namespace pyops
