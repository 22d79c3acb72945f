#pragma once

// Sums over the windows of a LrnStream, which stop at the ends of its lines.

#include "cpu/lrn/lrn.h"
#include "cpu/lrn/power.h"

namespace pyops::cpu::PYOPS_ISA {

template <class F>
class WindowSums {
  using Vector = typename Power<F>::Vector;
  using Place = std::conditional_t<sizeof(F) == 4, int32_t, int64_t>;
  typedef Place Places __attribute__((vector_size(sizeof(Vector))));
  static constexpr int kLanes = Power<F>::kLanes;

 public:
  // The place in its line of each cell of a block that begins one.
  struct Table {
    Place places[kWindowBlockCells];

    explicit Table(const LrnStream& stream) {
      for (Place k = 0, place = 0; k < kWindowBlockCells; ++k) {
        places[k] = place;
        if (++place == stream.line_cells()) place = 0;
      }
    }
  };

  // A window has `lead` channels before its own. The first cell is at `place` in its plane.
  WindowSums(const LrnStream& stream, const Table& table, int64_t lead, int64_t place)
      : table_(table),
        columns_(stream.columns),
        halo_(stream.halo()),
        lead_(lead * columns_),
        line_(stream.line_cells()),
        first_(place),
        place_(place % line_) {}

  PYOPS_INLINE void seek(int64_t cell) { place_ = (first_ + cell) % line_; }

  // Sums the windows of the next M vectors of cells, the first of which begins at cells[0].
  template <int M, class Term>
  PYOPS_INLINE void next(const F* cells, Vector (&sums)[M], Term term) {
    for (int j = 0; j < M; ++j) sums[j] = -Vector{};
    int64_t tap = 0;
    const auto add_until = [&](int64_t last, auto kept) {
      for (; tap <= last; tap += columns_) {
        for (int j = 0; j < M; ++j)
          sums[j] += term(kept(load<Vector>(cells + tap + j * kLanes), j));
      }
    };
    if (place_ >= lead_ && place_ + M * kLanes + halo_ - lead_ <= line_) {
      add_until(halo_, [](Vector cell, int) { return cell; });
    } else {
      // Only the ends of a line matter here, so a very long one loses its middle.
      const Place line = std::min<int64_t>(line_, std::numeric_limits<Place>::max() / 2);
      const Place first = place_ < line / 2 ? place_ : place_ - (line_ - line);
      Places places[M];
      for (int j = 0; j < M; ++j) {
        places[j] = load<Places>(table_.places + j * kLanes) + first;
        places[j] = places[j] >= line ? places[j] - line : places[j];
      }
      add_until(lead_,
                [&](Vector cell, int j) { return places[j] > Place(lead_ - tap - 1) ? cell : 0; });
      add_until(halo_, [&](Vector cell, int j) {
        return places[j] < Place(line + lead_ - tap) ? cell : 0;
      });
    }
    place_ += table_.places[M * kLanes - 1] + 1;
    if (place_ >= line_) place_ -= line_;
  }

 private:
  const Table& table_;
  int64_t columns_;
  int64_t halo_;
  int64_t lead_;
  int64_t line_;
  int64_t first_;
  int64_t place_;
};

}  // namespace pyops::cpu::PYOPS_ISA
