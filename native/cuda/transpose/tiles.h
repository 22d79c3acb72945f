#pragma once

// What a thread of the tile kernel does. It needs none of CUDA's headers, so a test can run it.
//
// A block copies its tile's input runs to shared memory in aligned vectors, and then gathers
// aligned vectors of the output's runs from there. Strides in shared memory equal the input's
// modulo a sector or a line, so rows of any alignment are staged alike, and a cell's place is
// linear in its indices.

#include <cstdint>

#include "core/cast.h"
#include "core/copy_layout.h"
#include "core/divider.h"

namespace pyops::cuda {

constexpr int kMostTileAxes = 10;
constexpr int kMostGridAxes = 31;  // each has two tiles or more, and a grid fewer than 2^31

// The offsets of cell number p of a box, in shared and in global memory. They grow by the first
// level's strides, and jump by a later level's whenever p passes a multiple of its period.
struct BoxMap {
  struct Level {
    uint32_t multiplier;  // 2^32 over the period, rounded up
    uint32_t shared;
    int64_t global;
  };

  uint32_t count;
  int rank;
  Level levels[kMostTileAxes];

  PYOPS_INLINE void locate(uint32_t p, uint32_t& shared, int64_t& global) const {
    shared += p * levels[0].shared;
    global += p * levels[0].global;
    PYOPS_NO_UNROLL
    for (int k = 1; k < rank; ++k) {
      const uint32_t periods = multiply_high(p, levels[k].multiplier);
      shared += periods * levels[k].shared;
      global += periods * levels[k].global;
    }
  }

  // The same in shared memory alone, for N cells from p on.
  template <int N>
  PYOPS_INLINE void locate(uint32_t p, uint32_t base, uint32_t (&shared)[N]) const {
    for (int j = 0; j < N; ++j) shared[j] = base + p * levels[0].shared + j * levels[0].shared;
    PYOPS_NO_UNROLL
    for (int k = 1; k < rank; ++k) {
      for (int j = 0; j < N; ++j) {
        shared[j] += multiply_high(p + j, levels[k].multiplier) * levels[k].shared;
      }
    }
  }
};

struct TileArgs {
  // The last tile of an axis is moved back to end with it, so that all tiles are whole.
  struct GridAxis {
    Divider<uint32_t> tiles;
    int64_t in_stride;
    int64_t out_stride;
  };
  struct Cut {
    uint32_t grid_axis_bit;
    int64_t in_back;
    int64_t out_back;
  };

  const char* in;  // the lowest byte of the first tile's first run
  char* out;
  DType from;

  // A tile that starts outside these offsets is too near the input's ends to read whole vectors.
  int64_t first_safe;
  int64_t last_safe;

  uint32_t skew_mask;  // these bits are the same in a cell's two addresses
  uint32_t in_run_bytes;
  uint32_t origin;  // from a run's lowest byte to its cell with all indices 0
  SmallDivider in_vectors;

  // Spreads the lanes of a warp over the banks: three higher bits of an address flip bits 4 to 6.
  uint32_t swizzle_shift;
  uint32_t swizzle_mask;

  // A warp takes `lanes` neighbouring vectors of several runs. Cells at a run's ends go singly.
  SmallDivider lanes;
  SmallDivider out_runs;
  uint32_t out_vectors;
  uint32_t out_mask;  // these bits are 0 in the address of a run's first vector
  uint32_t vector_slots;
  SmallDivider edge_cells;
  uint32_t edge_slots;

  int grid_rank;
  Cut cuts[2];
  BoxMap in_rows;
  BoxMap out_rows;
  BoxMap out_run;
  GridAxis grid[kMostGridAxes];

  PYOPS_INLINE uint32_t swizzled(uint32_t address) const {
    return address ^ (address >> swizzle_shift & swizzle_mask);
  }
};

// `To` is the result's type. Without kCasts it is the input's too.
template <class To, bool kCasts>
class TileThread {
 public:
  static constexpr int V = 16 / sizeof(To);

  struct alignas(16) Vector {
    To cells[V];
  };

  PYOPS_INLINE TileThread(const TileArgs& args, char* shared, uint32_t block, uint32_t thread,
                          uint32_t threads)
      : args_(args), shared_(shared), thread_(thread), threads_(threads) {
    uint32_t at_end = 0;
    PYOPS_NO_UNROLL
    for (int k = 0; k < args.grid_rank; ++k) {
      const TileArgs::GridAxis& axis = args.grid[k];
      const uint32_t index = axis.tiles.split(block);
      in_ += index * axis.in_stride;
      out_ += index * axis.out_stride;
      at_end |= uint32_t{index + 1 == axis.tiles.divisor} << k;
    }
    if (at_end != 0) {
      PYOPS_NO_UNROLL
      for (const TileArgs::Cut& cut : args.cuts) {
        if ((at_end & cut.grid_axis_bit) == 0) continue;
        in_ -= cut.in_back;
        out_ -= cut.out_back;
      }
    }
    skew_ = reinterpret_cast<uintptr_t>(args.in + in_) & args.skew_mask;
  }

  // copy_vector(to, from) may finish later.
  template <class CopyVector>
  PYOPS_INLINE void stage(CopyVector copy_vector) const {
    const bool is_safe = in_ >= args_.first_safe && in_ <= args_.last_safe;
    is_safe ? stage<true>(copy_vector) : stage<false>(copy_vector);
  }

  template <bool kIsSafe, class CopyVector>
  PYOPS_INLINE void stage(CopyVector copy_vector) const {
    const uint32_t slots = args_.in_rows.count * args_.in_vectors.divisor;
    PYOPS_NO_UNROLL
    for (uint32_t slot = thread_; slot < slots; slot += threads_) {
      uint32_t row = slot;
      const uint32_t at = 16 * args_.in_vectors.split(row);
      uint32_t shared = skew_;
      int64_t global = in_;
      args_.in_rows.locate(row, shared, global);
      const uint32_t first = shared & 15;
      const uint32_t end = first + args_.in_run_bytes;
      if (at >= end) continue;
      char* const to = shared_ + args_.swizzled(shared - first + at);
      global += static_cast<int32_t>(at - first);
      if (kIsSafe || (at >= first && at + 16 <= end)) {
        copy_vector(to, args_.in + global);
      } else {
        PYOPS_NO_UNROLL
        for (uint32_t k = at < first ? first : 0; k < 16 && at + k < end; ++k) {
          to[k] = args_.in[global + k];
        }
      }
    }
  }

  PYOPS_INLINE void write() const {
    const uint32_t length = args_.out_run.count;
    PYOPS_NO_UNROLL
    for (uint32_t slot = thread_; slot < args_.vector_slots; slot += threads_) {
      const Run run = run_of_vector(slot);
      if (run.cell + V > length) continue;
      Vector vector;
      read(run, vector.cells);
      *reinterpret_cast<Vector*>(run.out + run.cell) = vector;
    }
    PYOPS_NO_UNROLL
    for (uint32_t slot = thread_; slot < args_.edge_slots; slot += threads_) {
      uint32_t row = slot;
      const uint32_t edge = args_.edge_cells.split(row);
      Run run = run_at(row);
      // A run too short for a vector may end before its first aligned cell.
      const uint32_t fit = run.cell < length ? (length - run.cell) / V : 0;
      const uint32_t vectors = fit < args_.out_vectors ? fit : args_.out_vectors;
      run.cell = edge < run.cell ? edge : edge + vectors * V;
      if (run.cell >= length) continue;
      To cell[1];
      read(run, cell);
      run.out[run.cell] = cell[0];
    }
  }

  struct Run {
    To* out;
    uint32_t shared;
    uint32_t cell;
  };

  PYOPS_INLINE Run run_of_vector(uint32_t slot) const {
    const uint32_t lane = args_.lanes.split(slot);
    Run run = run_at(args_.out_runs.split(slot));
    run.cell += (slot * args_.lanes.divisor + lane) * V;
    return run;
  }

 private:
  // Its cell is the first that begins a vector.
  PYOPS_INLINE Run run_at(uint32_t row) const {
    uint32_t shared = skew_ + args_.origin;
    int64_t global = out_;
    args_.out_rows.locate(row, shared, global);
    char* const out = args_.out + global;
    const uint32_t head = -reinterpret_cast<uintptr_t>(out) & args_.out_mask;
    return {reinterpret_cast<To*>(out), shared, head / uint32_t{sizeof(To)}};
  }

  template <int N>
  PYOPS_INLINE void read(const Run& run, To (&cells)[N]) const {
    uint32_t at[N];
    args_.out_run.locate(run.cell, run.shared, at);
    if (args_.swizzle_mask != 0) {
      for (int j = 0; j < N; ++j) at[j] = args_.swizzled(at[j]);
    }
    if constexpr (kCasts) {
      visit_source(args_.from, [&](auto tag) {
        using From = typename decltype(tag)::type;
        if constexpr (kIsWhole<From> || !std::is_integral_v<To>) {
          for (int j = 0; j < N; ++j) {
            cells[j] = cast_value<To>(*reinterpret_cast<const From*>(shared_ + at[j]));
          }
        } else {
          __builtin_unreachable();
        }
      });
    } else {
      for (int j = 0; j < N; ++j) cells[j] = *reinterpret_cast<const To*>(shared_ + at[j]);
    }
  }

  const TileArgs& args_;
  char* shared_;
  uint32_t thread_;
  uint32_t threads_;
  int64_t in_ = 0;
  int64_t out_ = 0;
  uint32_t skew_;
};

struct alignas(16) Unit16 {
  uint32_t words[4];
};

// Calls visit(Tag<TileThread>) for a layout's dtypes.
template <class Visit>
auto visit_tile_thread(DType from, DType to, Visit&& visit) {
  if (to.kind == Kind::complex) {
    return to.size == 8 ? visit(Tag<TileThread<Complex<float>, true>>{})
                        : visit(Tag<TileThread<Complex<double>, true>>{});
  }
  if (from != to) {
    return visit_target(
        to, [&](auto tag) { return visit(Tag<TileThread<typename decltype(tag)::type, true>>{}); });
  }
  switch (to.size) {
    case 1: return visit(Tag<TileThread<uint8_t, false>>{});
    case 2: return visit(Tag<TileThread<uint16_t, false>>{});
    case 4: return visit(Tag<TileThread<uint32_t, false>>{});
    case 8: return visit(Tag<TileThread<uint64_t, false>>{});
    default: return visit(Tag<TileThread<Unit16, false>>{});
  }
}

}  // namespace pyops::cuda
