// Runs the threads of crop_grad's CUDA kernel on the host, beside a scatter of each cell.

#include "cuda/crop/sums.h"

#include <random>

#include "check.h"

namespace {

using namespace pyops;

// The source of a position, or -1 for the constant.
int64_t source_of(int64_t position, const CropAxis& axis) {
  const int64_t last = axis.extent - 1;
  while (position < 0 || position > last) {
    if (axis.mode == Mode::constant) return -1;
    if (axis.mode == Mode::edge || last == 0) return position < 0 ? 0 : last;
    if (axis.mode == Mode::wrap) {
      position += position < 0 ? axis.extent : -axis.extent;
    } else {
      const int repeats = axis.mode == Mode::symmetric;
      position = position < 0 ? -position - repeats : 2 * last - position + repeats;
    }
  }
  return position;
}

// One window of a source of up to three axes. The terms are small integers, so any order of
// summing them is exact.
struct Problem {
  CropLayout layout;
  int64_t start[3] = {};
  char flip[3] = {};
  std::vector<float> grad, dx, expected;

  explicit Problem(std::mt19937& random) {
    const auto upto = [&](int64_t most) -> int64_t { return 1 + random() % most; };
    int64_t cells = 1, terms = 1;
    const int rank = upto(3);
    for (int k = 0; k < rank; ++k) {
      CropAxis& axis = layout.axes.emplace_back();
      const int64_t most = random() % 2 ? 4 : rank == 3 ? 40 : 150;
      axis.extent = axis.length = upto(most);
      if (random() % 4 != 0) {
        axis.column = k;
        axis.length = upto(most + 20);
        axis.mode = static_cast<Mode>(random() % 5);
        start[k] = upto(4 * most) - 2 * most;
        flip[k] = random() % 2;
      }
      axis.source_stride = cells * sizeof(float);
      axis.window_stride = terms * sizeof(float);
      cells *= axis.extent;
      terms *= axis.length;
    }
    dx.resize(cells);
    expected.resize(cells);
    for (int64_t term = 0; term < terms; ++term) scatter(term, grad.emplace_back(upto(16)));

    CropCall& call = layout.call;
    call.source_count = call.window_count = 1;
    call.source_dtype = call.window_dtype = {Kind::real, false, sizeof(float)};
    call.source = reinterpret_cast<char*>(dx.data());
    call.windows = reinterpret_cast<char*>(grad.data());
    call.start.data = reinterpret_cast<char*>(start);
    call.start.dtype = {Kind::integer, false, sizeof(int64_t)};
    call.start.column_step = sizeof(int64_t);
    call.flip.data = flip;
    call.flip.column_step = 1;
  }

  void scatter(int64_t term, float value) {
    int64_t offset = 0;
    for (int k = 0; k < layout.rank(); term /= layout.axes[k++].length) {
      const CropAxis& axis = layout.axes[k];
      const int64_t cell = term % axis.length;
      const int64_t source = source_of(start[k] + (flip[k] ? axis.length - 1 - cell : cell), axis);
      if (source < 0) return;
      offset += source * axis.source_stride;
    }
    expected[offset / sizeof(float)] += value;
  }

  template <class T>
  void check() {
    using Sums = cuda::CropSums<T>;
    const auto args = cuda::plan_sums<Sums::kAny>(layout, {}).value();
    std::fill(dx.begin(), dx.end(), -1);
    for (typename Sums::Index thread = 0; thread < args.threads; ++thread) {
      Sums sums(args, thread);
      sums.add_near_windows();
      sums.store();
    }
    CHECK(dx == expected);
  }
};

}  // namespace

int main() {
  std::mt19937 random(1);
  for (int k = 0; k < 2000; ++k) {
    Problem problem(random);
    problem.check<float>();
    problem.check<cuda::AnyFloat>();
  }
  return failures != 0;
}
