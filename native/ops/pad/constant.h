#pragma once

#include <optional>
#include <vector>

#include "core/array_layout.h"
#include "cuda/runtime/temporary.h"
#include "ops/record.h"

namespace pyops {

// Checks a C caller's options, or gives the defaults for NULL.
pyops_pad_options checked_pad_options(const pyops_pad_options* options);

// Reads and checks the five fields of the options, for a pad of `rank` axes.
pyops_pad_options read_pad_options(Record& record, int64_t rank, int32_t dtype);

// The array that gives the cells in constant mode: none, one that a plan keeps, or one that each
// run is given.
class PadConstant {
 public:
  PadConstant(const pyops_pad_options& options, const ArrayLayout& result);

  // The layout of an array, or of a value in host memory, that each run is given.
  const std::optional<ArrayLayout>& argument() const { return argument_; }

  // The strides of an array, kept or given, broadcast to the result; none for a single value.
  const Shape& strides() const { return strides_; }

  bool by_value() const { return argument_ && argument_->by_value; }

  // A single value in host memory, which is `given` if it comes by value. Null stands for zeros,
  // or for an array.
  const char* fill(const char* given) const;

  // The kept array, where the context can read it while `copy` lives.
  const char* kept(const Context& context, std::optional<cuda::TemporaryMemory>& copy) const;

 private:
  std::optional<ArrayLayout> argument_;
  Shape strides_;
  std::vector<char> kept_;
  int64_t kept_origin_ = 0;
};

}  // namespace pyops
