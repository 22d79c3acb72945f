// unpack's gradient in the modes that repeat cells: each packed item sums its terms in order.

#include "common/sequences/unpack_terms.h"
#include "cpu/runtime/casts.h"
#include "cpu/sequences/tasks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

template <class Visit>
PYOPS_INLINE void for_each_term(const UnpackTerms& terms, const char* grad, Visit visit) {
  for (Readers<int64_t> cell = terms.cells; cell.valid(); cell.next()) {
    visit(grad + terms.origin + cell.position * terms.stride);
  }
}

template <class T>
void sum_item(const UnpackTerms& terms, const char* grad, T* to, int64_t numbers) {
  using Sum = UnpackSum<T>;
  // Adding to -0 changes nothing, not even the sign of a zero.
  const Sum nothing = terms.cells.valid() ? -0.0 : 0.0;
  if (numbers == 1) {
    Sum sum = nothing;
    for_each_term(terms, grad, [&](const char* term) { sum += cast_cell<Sum>(load<T>(term)); });
    *to = cast_cell<T>(sum);
    return;
  }
  for (int64_t done = 0; done < numbers; done += kChunkCells) {
    const int64_t count = std::min(numbers - done, kChunkCells);
    Sum sums[kChunkCells], values[kChunkCells];
    std::fill_n(sums, count, nothing);
    for_each_term(terms, grad, [&](const char* term) {
      cast_cells(values, reinterpret_cast<const T*>(term) + done, count);
      for (int64_t k = 0; k < count; ++k) sums[k] += values[k];
    });
    cast_cells(to + done, sums, count);
  }
}

}  // namespace

void sum_unpacked(const SequencePlan& plan, const SequenceTask& task, DType dtype) {
  visit_float(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const int64_t item = plan.layout.item;
    HostStarts starts = task.starts;
    for (int64_t position = task.begin; position < task.end; ++position) {
      const int64_t offset = plan.out_dense
                                 ? position * item
                                 : plan.map.offset_of<&HostSequenceMap::Step::out_stride>(position);
      sum_item(UnpackTerms(plan.map, position, starts), task.arrays.in,
               reinterpret_cast<T*>(task.arrays.out + offset), item / sizeof(T));
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
