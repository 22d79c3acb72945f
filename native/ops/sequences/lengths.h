#pragma once

// Takes in the integers that each sample brings, and reports those that are bad.

#include "common/sequences/lengths.h"
#include "ops/typed_plan.h"

namespace pyops {

// An array of any integers, as an operand that SampleIntegers can read.
Operand integer_operand(const pyops_layout* layout, const char* name);

SampleIntegers sample_integers(const ArrayLayout& adapted);

struct LengthCheck {
  enum When { never, if_on_host, always };

  When when;
  Lengths lengths;     // its `stride` and `samples` are not used
  ArrayLayout layout;  // of the lengths, as they are adapted
  int operand;
  const char* total_name;  // completes "more than the 7 ..."
};

// Checks the lengths, and then runs `kernel`, which is null if there is nothing to write.
KernelPointer with_checked_lengths(KernelPointer kernel, LengthCheck check);

}  // namespace pyops
