// The maxima, minima and means of lines.

#include <functional>

#include "cpu/pad_computed/pad_computed.h"
#include "cpu/runtime/bytes.h"
#include "cpu/runtime/cursor.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// Dense cells are merged in blocks of several rows, which spares loads and stores of the states.
constexpr int kBlockRows = 8;
constexpr int kRowBytes = kReducedBlockBytes / kBlockRows;

// Evenly spaced blocks, each of which goes into a row of states.
struct Blocks {
  const char* first;
  int64_t row_stride;
  int64_t count;
  int64_t stride;
  int64_t state_stride;  // in states
};

// fold(cell) gives the state of one column of a block, whose cells are cell(0), cell(1) and so on.
template <class Reducer, class Fold>
PYOPS_INLINE void merge_columns(typename Reducer::State* __restrict states, const Blocks blocks,
                                ReadAhead& ahead, Fold fold) {
  using Cell = typename Reducer::Cell;
  const ReadAhead own = ahead;
  for (int64_t block = 0; block < blocks.count; ++block, states += blocks.state_stride) {
    const char* __restrict const cells = blocks.first + block * blocks.stride;
    prefetch(own.start, own.done + block * own.bytes, own.bytes);
#pragma GCC ivdep
    for (size_t k = 0; k < kRowBytes / sizeof(Cell); ++k) {
      const auto cell = [&](int row) {
        return load<Cell>(cells + row * blocks.row_stride + k * sizeof(Cell));
      };
      states[k] = Reducer::merge(states[k], fold(cell));
    }
  }
  ahead.done += blocks.count * own.bytes;
}

// Keys are dear, so floats are compared as they are, and only the winner gets one.
template <class Key, class Beats>
PYOPS_INLINE void merge_floats(const Greatest<Key> reducer, Key* states, const Blocks& blocks,
                               ReadAhead& ahead, Beats beats) {
  using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
  merge_columns<Greatest<Key>>(states, blocks, ahead, [=](auto cell) {
    Key any_nan = 0;
    const auto better = [&](Float a, Float b) { return beats(a, b) ? a : b; };
    const auto pair = [&](int row) {
      const Float a = bit_cast<Float>(cell(row)), b = bit_cast<Float>(cell(row + 1));
      any_nan |= -Key(__builtin_isunordered(a, b));
      return better(a, b);
    };
    Float best = pair(0);
    for (int row = 2; row < kBlockRows; row += 2) best = better(best, pair(row));
    return reducer.key_of(bit_cast<Key>(best)) | any_nan;
  });
}

template <class Reducer>
__attribute__((noinline)) void merge_blocks(const Reducer reducer, typename Reducer::State* states,
                                            const Blocks& blocks, ReadAhead& ahead) {
  if constexpr (std::is_same_v<Reducer, Greatest<uint32_t>> ||
                std::is_same_v<Reducer, Greatest<uint64_t>>) {
    if (reducer.size_mask != 0) {
      return reducer.flips & 1 ? merge_floats(reducer, states, blocks, ahead, std::less{})
                               : merge_floats(reducer, states, blocks, ahead, std::greater{});
    }
  }
  merge_columns<Reducer>(states, blocks, ahead, [=](auto cell) {
    auto state = reducer.of(cell(0));
    for (int row = 1; row < kBlockRows; ++row) state = Reducer::merge(state, reducer.of(cell(row)));
    return state;
  });
}

// Merges one cell into each state.
template <class Reducer>
__attribute__((noinline)) void merge_cells(const Reducer reducer,
                                           typename Reducer::State* __restrict states,
                                           const char* __restrict cells, int64_t stride,
                                           int64_t count) {
  using Cell = typename Reducer::Cell;
  const auto merge = [&](int64_t k, int64_t step) {
    states[k] = Reducer::merge(states[k], reducer.of(load<Cell>(cells + k * step)));
  };
  if (stride == sizeof(Cell)) {
    for (int64_t k = 0; k < count; ++k) merge(k, sizeof(Cell));
  } else {
    for (int64_t k = 0; k < count; ++k) merge(k, stride);
  }
}

template <class Reducer>
class LineReducer {
  using Cell = typename Reducer::Cell;
  using State = typename Reducer::State;
  static constexpr int64_t kLanes = kRowBytes / sizeof(Cell);
  static constexpr int64_t kMaxWoven = 8;

 public:
  LineReducer(const Statistic& statistic, int64_t length, ReadAhead& ahead)
      : reducer_(statistic), stride_(statistic.stride), length_(length), ahead_(ahead) {}

  // Lines whose first cells are `step` apart.
  void merge_lines(State* states, const char* cells, int64_t step, int64_t count) const {
    if (count <= kMaxWoven && stride_ == count * step)
      return merge_woven(states, cells, step, count);
    const int64_t blocks = step == sizeof(Cell) ? count / kLanes : 0;
    const int64_t blocked_rows = blocks > 0 ? length_ - length_ % kBlockRows : 0;
    for (int64_t row = 0; row < length_; ++row, cells += stride_) {
      const int64_t done = row < blocked_rows ? blocks * kLanes : 0;
      if (done > 0 && row % kBlockRows == 0) {
        merge_blocks(reducer_, states, {cells, stride_, blocks, kRowBytes, kLanes}, ahead_);
      }
      if (done < count)
        merge_cells(reducer_, states + done, cells + done * step, step, count - done);
    }
  }

  void merge_line(State* state, const char* cells) const { merge_woven(state, cells, stride_, 1); }

 private:
  // A few lines whose cells take turns, as the channels of pixels do. They are folded into lanes
  // first, so that the merges fill vectors.
  void merge_woven(State* states, const char* cells, int64_t step, int64_t count) const {
    const int64_t total = length_ * count;
    const int64_t width = count * kLanes;
    int64_t k = 0;
    if (total >= 2 * width) {
      State lanes[kMaxWoven * kLanes];
      std::fill_n(lanes, width, State{0});
      const int64_t blocks = step == sizeof(Cell) ? total / (kBlockRows * width) : 0;
      for (int64_t part = 0; blocks > 0 && part < count; ++part) {
        const int64_t row = width * step;
        merge_blocks(reducer_, lanes + part * kLanes,
                     {cells + part * kRowBytes, row, blocks, kBlockRows * row, 0}, ahead_);
      }
      for (k = blocks * kBlockRows * width; k + width <= total; k += width) {
        merge_cells(reducer_, lanes, cells + k * step, step, width);
      }
      for (int64_t half = width / 2; half >= count; half /= 2) {
        for (int64_t j = 0; j < half; ++j) lanes[j] = Reducer::merge(lanes[j], lanes[half + j]);
      }
      for (int64_t j = 0; j < count; ++j) states[j] = Reducer::merge(states[j], lanes[j]);
    }
    for (int64_t j = 0; j < count; ++j) {
      State state = states[j];
      for (int64_t at = k + j; at < total; at += count) {
        state = Reducer::merge(state, reducer_.of(load<Cell>(cells + at * step)));
      }
      states[j] = state;
    }
  }

  const Reducer reducer_;
  const int64_t stride_;
  const int64_t length_;
  ReadAhead& ahead_;
};

}  // namespace

void reduce_lines(const Statistic& statistic, const Walk& lines, const char* first, int64_t line,
                  int64_t count, int64_t begin, int64_t end, void* all_states, ReadAhead& ahead) {
  if (begin >= end) return;
  const bool side_by_side = lie_side_by_side(lines, statistic.stride);
  visit_reducer(statistic, [&](auto tag) {
    using Reducer = typename decltype(tag)::type;
    const LineReducer<Reducer> reducer(statistic, end - begin, ahead);
    auto* const states = static_cast<typename Reducer::State*>(all_states);
    Cursor cursor(lines, line);
    for (int64_t done = 0, run; done < count; done += run, cursor.advance(run)) {
      const char* const cells =
          first + cursor.offset() + statistic.first + begin * statistic.stride;
      run = side_by_side ? std::min(count - done, cursor.run()) : 1;
      run > 1 ? reducer.merge_lines(states + done, cells, cursor.stride(), run)
              : reducer.merge_line(states + done, cells);
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
