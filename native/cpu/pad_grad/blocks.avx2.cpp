// The gradient of pad where rows are short, or many cells have several sources.

#include "cpu/pad_grad/blocks.h"

#include <utility>

#include "cpu/runtime/runs.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// The same addition in each of some slabs. Going from slab to slab, no sum waits for another.
template <class F>
struct Slabs {
  static constexpr int kLanes = kVectorBytes / sizeof(F);
  static_assert(kVectorBytes <= 2 * PadGradBlocks::kLeastAddedBytes);

  F* cells;
  const int32_t* offsets;
  int64_t count;

  __attribute__((noinline)) void fold(const PadGradBlocks::Fold& fold) const {
    const int64_t inner = fold.inner;
    for (const PadGradBlocks::Addition& a : fold.additions) {
      if (a.step == 1) {
        add(a.to, a.from, a.count * inner);
      } else if (inner == 1) {
        a.step == 0 ? add_total(a.to, a.from, a.count) : add_reversed(a.to, a.from, a.count);
      } else {
        for (int k = 0; k < a.count; ++k) add(a.to + k * a.step * inner, a.from + k * inner, inner);
      }
    }
    for (const PadGradBlocks::Sum& sum : fold.sums) add_terms<PadGradBlocks::Sum::kMostTerms>(sum);
  }

  template <class Work>
  PYOPS_INLINE void for_each(int64_t to, int64_t from, Work work) const {
    const Slabs own = *this;
#pragma GCC unroll 2
    for (int64_t k = 0; k < own.count; ++k) {
      work(own.cells + to + own.offsets[k], own.cells + from + own.offsets[k]);
    }
  }

  __attribute__((noinline)) void add(int64_t to, int64_t from, int64_t length) const {
    if (length >= kLanes) return add_vectors<kLanes>(to, from, length);
    add_vectors<PadGradBlocks::kLeastAddedBytes / sizeof(F)>(to, from, length);
  }

  // For a sum of at most N terms.
  template <int N>
  PYOPS_INLINE void add_terms(PadGradBlocks::Sum sum) const {
    if constexpr (N > 1) {
      if (sum.count < N) return add_terms<N - 1>(sum);
    }
    for_each(sum.to, 0, [=](F* cell, const F* slab) {
      F total = *cell;
      for (int k = 0; k < N; ++k) total += slab[sum.from[k]];
      *cell = total;
    });
  }

  // The last vector overlaps the one before, and so is summed first.
  template <int N>
  PYOPS_INLINE void add_vectors(int64_t to, int64_t from, int64_t length) const {
    typedef F Vector __attribute__((vector_size(N * sizeof(F))));
    for_each(to, from, [last = length - N](F* sums, const F* terms) {
      const Vector end = load<Vector>(sums + last) + load<Vector>(terms + last);
      for (int64_t k = 0; k < last; k += N) {
        store(sums + k, load<Vector>(sums + k) + load<Vector>(terms + k));
      }
      store(sums + last, end);
    });
  }

  void add_reversed(int64_t to, int64_t from, int64_t length) const {
    for_each(to, from, [=](F* __restrict sums, const F* __restrict terms) {
      for (int64_t k = 0; k < length; ++k) sums[-k] += terms[k];
    });
  }

  void add_total(int64_t to, int64_t from, int64_t length) const {
    typedef F Vector __attribute__((vector_size(kVectorBytes)));
    for_each(to, from, [=](F* sum, const F* terms) {
      Vector lanes = load<Vector>(terms);
      int64_t k = kLanes;
      for (; k + kLanes <= length; k += kLanes) lanes += load<Vector>(terms + k);
      F total = *sum;
      for (; k < length; ++k) total += terms[k];
      for (int lane = 0; lane < kLanes; ++lane) total += lanes[lane];
      *sum = total;
    });
  }
};

template <class T>
class BlockSums {
  using F = Computed<T>;

 public:
  BlockSums(const PadGradBlocks& blocks, const char* grad, void* buffers)
      : blocks_(blocks),
        grad_(grad),
        cursor_(blocks.grad, 0),
        short_runs_(blocks.grad),
        sums_(static_cast<F*>(buffers)),
        spare_(sums_ + blocks.buffer_cells()) {}

  void run(T* dx, int64_t begin, int64_t end) {
    const auto& outer = blocks_.outer;
    const int last = outer.size() - 1;
    for (int64_t k = last, rest = begin; k >= 0; rest /= outer[k--].extent) {
      index_[k] = rest % outer[k].extent;
    }
    for (int64_t block = begin, count; block < end; block += count) {
      const int64_t plain_end = outer[last].plain_first + outer[last].plain_count;
      count = outer[last].is_plain(index_[last])
                  ? std::min({blocks_.batch, end - block, plain_end - index_[last]})
                  : 1;
      is_first_ = true;
      add_sources(0, 0, count * blocks_.padded_cells);
      for (const PadGradBlocks::Fold& fold : blocks_.folds) slabs_of(fold, count).fold(fold);
      write(dx + block * blocks_.cells(), slabs_of(blocks_.folds.back(), count));
      for (int64_t k = last, carry = count; k >= 0; --k, carry = 1) {
        if ((index_[k] += carry) < outer[k].extent) break;
        index_[k] = 0;
      }
    }
  }

 private:
  Slabs<F> slabs_of(const PadGradBlocks::Fold& fold, int64_t blocks) const {
    return {sums_, fold.slabs.data(), blocks * fold.slabs_per_block};
  }

  // `source` is a position among the padded outer axes before `axis`.
  void add_sources(size_t axis, int64_t source, int64_t cells) {
    if (axis == blocks_.outer.size()) return add_source(source * blocks_.padded_cells, cells);
    const FoldedAxis<int64_t>& own = blocks_.outer[axis];
    for (auto s = own.readers(index_[axis]); s.valid(); s.next()) {
      add_sources(axis + 1, source * own.length + s.position, cells);
    }
  }

  __attribute__((noinline)) void add_source(int64_t position, int64_t cells) {
    if (position != position_) cursor_.seek(position);
    position_ = position + cells;
    F* __restrict const sums = sums_;
    if (std::exchange(is_first_, false)) return read(sums, cells);
    read(spare_, cells);
    for (int64_t k = 0; k < cells; ++k) sums[k] += spare_[k];
  }

  __attribute__((noinline)) void read(F* to, int64_t cells) {
    read_cells(cursor_, short_runs_, grad_, kPrefetchBytes, to, cells);
  }

  __attribute__((noinline)) void write(T* to, Slabs<F> rows) const {
    constexpr int kFew = 8;
    const int64_t width = blocks_.row_cells;
    const F* const first = sums_ + blocks_.row_first;
    if (width >= kFew) {
      for (int64_t k = 0; k < rows.count; ++k)
        move_cells(to + k * width, first + rows.offsets[k], width);
      return;
    }
    F* const packed = spare_;
    for (int64_t k = 0; k < rows.count; ++k) {
      std::memcpy(packed + k * width, first + rows.offsets[k], kFew * sizeof(F));
    }
    move_cells(to, packed, rows.count * width);
  }

  const PadGradBlocks& blocks_;
  const char* grad_;
  Cursor cursor_;
  int64_t position_ = 0;  // the cursor's
  ShortRuns<T> short_runs_;
  F* sums_;
  F* spare_;
  bool is_first_;
  int64_t index_[65];
};

}  // namespace

void pad_grad_blocks(const PadGradBlocks& blocks, char* dx, const char* grad, void* buffers,
                     int64_t begin, int64_t end) {
  visit_float(blocks.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    BlockSums<T>(blocks, grad, buffers).run(reinterpret_cast<T*>(dx), begin, end);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
