#pragma once

// Weighted sums of whole rows, with vectors along them.

#include "cpu/resize/numbers.h"

namespace pyops::cpu::PYOPS_ISA {

// One of the input's planes that a plane of the result sums.
template <class Real>
struct Layer {
  const char* cells;
  const char* std;
  Real weight;
};

// The rows that one row sums: a weighted run of them in each layer.
template <class Real>
struct Terms {
  const Layer<Real>*layers, *layers_end;
  Run taps;
  int64_t stride;
  const Real* weights;

  // Calls visit(cells, weight, layer, tap).
  template <class Visit>
  PYOPS_INLINE void for_each(Visit visit) const {
    for (const Layer<Real>* layer = layers; layer != layers_end; ++layer) {
      for (int64_t tap = taps.first; tap < taps.end; ++tap) {
        visit(layer->cells + tap * stride, layer->weight * weights[tap - taps.first], *layer, tap);
      }
    }
  }
};

// For at least kVectors vectors of neighbouring cells. The last group overlaps the one before.
template <class Real, class From, int kVectors>
PYOPS_INLINE void sum_vectors(Real* sums, Terms<Real> terms, int64_t offset, int64_t count) {
  constexpr int kCells = kVectorCells<Real>;
  for (int64_t done = 0; done < count; done += kVectors * kCells) {
    const int64_t first = lesser(done, count - kVectors * kCells);
    Vector<Real> own[kVectors] = {};
    terms.for_each([&](const char* cells, Real weight, auto...) {
#pragma GCC unroll 8
      for (int k = 0; k < kVectors; ++k) {
        own[k] +=
            weight * read_vector<Real, From>(cells + offset + (first + k * kCells) * sizeof(From));
      }
    });
#pragma GCC unroll 8
    for (int k = 0; k < kVectors; ++k) store(sums + first + k * kCells, own[k]);
  }
}

// Sums `count` cells of each row, which are `stride` apart from `offset` on.
template <class Real, class From>
void sum_rows(Real* sums, const Terms<Real>& terms, int64_t offset, int64_t stride, int64_t count) {
  constexpr int64_t kCells = kVectorCells<Real>, kSize = sizeof(From);
  if (stride != kSize || count < kCells) {
    for (int64_t k = 0; k < count; ++k, offset += stride) {
      Real sum = 0;
      terms.for_each([&](const char* cells, Real weight, auto...) {
        sum += weight * read_cell<Real, From>(cells + offset);
      });
      sums[k] = sum;
    }
  } else if (count < 3 * kCells) {
    sum_vectors<Real, From, 1>(sums, terms, offset, count);
  } else if (count < 8 * kCells) {
    sum_vectors<Real, From, 3>(sums, terms, offset, count);
  } else {
    sum_vectors<Real, From, 8>(sums, terms, offset, count);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
