#pragma once

// The weights of one axis of a tile.

#include <algorithm>
#include <utility>
#include <vector>

#include "common/resize/call.h"
#include "cpu/resize/tuning.h"

namespace pyops::cpu::PYOPS_ISA {

// Some neighbouring cells of one axis, and those that they read.
struct Piece {
  Run cells, read;
};

// The taps of some neighbouring cells of one axis. It is kept while tiles have the same.
template <class Real>
struct Table {
  struct Entry : Run {
    int64_t weights;  // that of tap k is at this place + k
    bool is_outside;
  };

  std::vector<Entry> entries;
  std::vector<Real> weights;
  Run cells{};
  int64_t window = -1, stride = 0;
  bool has_outside = false, grows = false;

  const Entry& operator[](int64_t cell) const { return entries[cell - cells.first]; }

  const Real* weights_of(int64_t cell) const {
    return weights.data() + ((*this)[cell].weights + (*this)[cell].first);
  }

  void find(const ResizeCall& call, const CropAxis& axis, int64_t own_window, Run own_cells) {
    if (!call.has_windows) own_window = 0;
    if (window == own_window && cells.first == own_cells.first && cells.end == own_cells.end)
      return;
    window = own_window, cells = own_cells, has_outside = false;
    const Stretch stretch = call.stretch(axis, window);
    stride = call.input_stride(axis, window);
    grows = (call.gradient ? stretch.step() : 1 / stretch.step()) >= kLeastGrowth;
    entries.clear(), weights.clear(), pieces_.clear();
    for (int64_t cell = cells.first; cell < cells.end; ++cell) {
      const Taps taps = stretch.taps_of(cell);
      entries.push_back({taps, int64_t(weights.size()) - taps.first, taps.is_outside});
      has_outside |= taps.is_outside;
      for (int64_t tap = taps.first; tap < taps.end; ++tap) {
        weights.push_back(stretch.weight(taps, cell, tap));
      }
    }
  }

  // Each has up to `most` cells that read up to `most_read`, but at least one.
  const std::vector<Piece>& pieces(int64_t most, int64_t most_read) {
    if (std::exchange(most_, most) == most && !pieces_.empty()) return pieces_;
    pieces_.clear();
    for (int64_t first = cells.first, end; first < cells.end; first = end) {
      Run read = (*this)[first];
      for (end = first + 1; end < lesser(first + most, cells.end); ++end) {
        const Run own = (*this)[end],
                  both{lesser(read.first, own.first), std::max(read.end, own.end)};
        const Run wider = own.count() == 0 ? read : read.count() == 0 ? own : both;
        if (wider.count() > most_read) break;
        read = wider;
      }
      pieces_.push_back({{first, end}, read});
    }
    return pieces_;
  }

 private:
  std::vector<Piece> pieces_;
  int64_t most_ = 0;
};

}  // namespace pyops::cpu::PYOPS_ISA
