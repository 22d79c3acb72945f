#pragma once

// Gives a kernel aligned arrays of the dtypes that it asks for, which agree in their order.
//
// Any other array is copied into scratch memory first, or out of it afterwards, so mixed dtypes and
// orders cost a kernel no code. A CPU does that piece by piece, inside its cache.

#include <functional>
#include <optional>
#include <vector>

#include "core/array_layout.h"
#include "core/kernel.h"

namespace pyops {

struct Operand {
  // The last is for a kernel that reads a cell of every input before it writes that of the result.
  // Such a result may be exactly one of the inputs.
  enum Role { input, result, result_in_place };

  const char* name;
  ArrayLayout layout;
  DType wanted;
  Role role = input;
  bool starts_result = false;  // an input that any result may be, since it is only copied there
};

// What an operator allows to be done with its operands. Their axes correspond as in broadcasting,
// and are counted as those of the operand with the most.
struct Arrangement {
  // The axes from the outermost, as the kernel would best find them. Empty if it does not mind.
  AxisList order;

  // The kernel may be made and run for any piece of the operands that has these axes whole, and
  // those on which a result is broadcast. None if it needs them all.
  std::optional<AxisList> along;
};

// The order of the operand that leaves the fewest bytes to be reordered.
AxisList common_order(const std::vector<Operand>& operands);

inline Arrangement cell_by_cell(const std::vector<Operand>& operands) {
  return {common_order(operands), AxisList{}};
}

// Takes the operands' layouts, with the dtypes that they want.
using MakeKernel = std::function<KernelPointer(const std::vector<ArrayLayout>&)>;

struct Adapters {
  static constexpr int kMaxOperands = 12;

  std::vector<Operand> operands;
  MakeKernel make_kernel;
  Arrangement arrangement;

  // The kernel with its copies, which takes kMaxOperands pointers and refers to this. Bit k of
  // `misaligned` says that operand k's pointer is. Unless `borrows_result` is null, an input may be
  // copied into a result_in_place, which is noted there: it then must not be one of the inputs.
  KernelPointer kernel(unsigned misaligned, bool* borrows_result) const;
};

}  // namespace pyops
