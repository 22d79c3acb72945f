// The gradient of pad where most cells have several sources and rows are short. The source lines of
// each line of dx are added up whole, pads and all, and the sum is then folded by a table.

#include "cpu/kernels/chunks.h"
#include "cpu/unpad.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

template <class T>
class LineSums {
 public:
  LineSums(const UnpadLines& lines, double* buffer)
      : lines_(lines), padded_(buffer), folded_(buffer + lines.targets.size()) {}

  void run(char* dx, const char* grad, int64_t begin, int64_t end) {
    const int rank = lines_.outer.size();
    for (int64_t k = rank - 1, rest = begin; k >= 0; rest /= lines_.outer[k--].extent) {
      index_[k] = rest % lines_.outer[k].extent;
    }
    for (int64_t line = begin; line < end; ++line) {
      std::fill_n(padded_, lines_.targets.size() + lines_.width, -0.0);
      add_lines(grad, 0);
      for (size_t k = 0; k < lines_.targets.size(); ++k) folded_[lines_.targets[k]] += padded_[k];
      T* const cells = reinterpret_cast<T*>(dx) + line * lines_.width;
      for (int64_t k = 0; k < lines_.width; ++k) {
        cells[k] = cast_cell<T>(static_cast<Computed<T>>(folded_[k]));
      }
      for (int k = rank - 1; k >= 0 && ++index_[k] == lines_.outer[k].extent; --k) index_[k] = 0;
    }
  }

 private:
  void add_lines(const char* from, size_t axis) const {
    const bool is_last = axis + 1 == lines_.outer.size();
    for (auto s = lines_.outer[axis].sources(index_[axis]); s.valid(); s.next()) {
      const char* const source = from + s.position * lines_.strides[axis];
      is_last ? add_line(reinterpret_cast<const T*>(source)) : add_lines(source, axis + 1);
    }
  }

  PYOPS_INLINE void add_line(const T* terms) const {
    constexpr int kLanes = 8;
    double* __restrict const sums = padded_;
    const int64_t count = lines_.targets.size();
    prefetch(terms, kPrefetchBytes, count * sizeof(T));
    int64_t k = 0;
    for (; k + kLanes <= count; k += kLanes) {
      Computed<T> cells[kLanes];
      cast_cells(cells, terms + k, kLanes);
      for (int j = 0; j < kLanes; ++j) sums[k + j] += cells[j];
    }
#pragma GCC unroll 7
    for (int j = 0; j < kLanes - 1; ++j) {
      if (k + j < count) sums[k + j] += cast_cell<Computed<T>>(terms[k + j]);
    }
  }

  const UnpadLines& lines_;
  double* padded_;
  double* folded_;
  int64_t index_[65];
};

}  // namespace

void unpad_lines(const UnpadLines& lines, char* dx, const char* grad, double* buffer, int64_t begin,
                 int64_t end) {
  visit_float(lines.dtype, [&](auto tag) {
    LineSums<typename decltype(tag)::type>(lines, buffer).run(dx, grad, begin, end);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
