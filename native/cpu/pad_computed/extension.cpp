#include <algorithm>

#include "cpu/pad_computed/pad_computed.h"
#include "cpu/pad_computed/tuning.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

// Calls loop(stride), with a constant for a dense stride, so that the compiler can vectorise.
template <class T, class Loop>
PYOPS_INLINE void with_stride(int64_t stride, Loop loop) {
  constexpr int64_t kSize = sizeof(T);
  if (stride == kSize) return loop(kSize);
  if (stride == -kSize) return loop(-kSize);
  loop(stride);
}

// Asks for the edge of a later line, and for the first cells to be written beside it.
PYOPS_INLINE void prefetch_cells(const char* edge, int64_t ahead, int64_t step, int64_t near,
                                 int64_t far) {
  for (const int64_t at : {int64_t{0}, near, (near + far) / 2, far}) {
    __builtin_prefetch(address_after(edge, ahead + at * step));
  }
}

// Vectors can turn only 32-bit integers into doubles.
template <class T>
PYOPS_INLINE void write_ramp(char* edge_cell, T edge, const Extension::Side side, int64_t step,
                             int32_t near, int32_t far, bool any_flat) {
  const int32_t count = side.count;
  for (int32_t at = near - 1; at < far; ++at) {
    *reinterpret_cast<T*>(edge_cell + step + at * step) =
        Extension::ramp_value(edge, side, count - 1 - at, any_flat);
  }
}

// Writes the cells from `near` to `far` of the edge, in lines [line, stop).
template <Extension::Rule kRule, class T>
void extend_lines(const Extension extension, const Extension::Side side, bool any_flat,
                  const Walk& lines, char* first, int64_t line, int64_t stop, int64_t near,
                  int64_t far) {
  const bool side_by_side = lie_side_by_side(lines, side.step);
  for (Cursor cursor(lines, line); line < stop;) {
    char* const edges = first + cursor.offset() + side.edge;
    const int64_t run = side_by_side ? std::min({stop - line, cursor.run(), kLinesPerTile}) : 1;
    if (run == 1) {
      prefetch_cells(edges, kLinesAhead * cursor.stride(), side.step, near, far);
      const T edge = *reinterpret_cast<const T*>(edges);
      with_stride<T>(side.step, [=](int64_t step) __attribute__((always_inline)) {
        if constexpr (kRule == Extension::ramp) {
          if (side.count <= INT32_MAX)
            return write_ramp(edges, edge, side, step, near, far, any_flat);
        }
        for (int64_t at = near; at <= far; ++at) {
          extension.write<kRule>(edges, edge, side, step, at, any_flat);
        }
      });
    } else {
      with_stride<T>(cursor.stride(), [=](int64_t stride) __attribute__((always_inline)) {
        for (int64_t at = near; at <= far; ++at) {
          for (int64_t k = 0; k < run; ++k) {
            char* const edge = edges + k * stride;
            extension.write<kRule>(edge, *reinterpret_cast<const T*>(edge), side, side.step, at,
                                   any_flat);
          }
        }
      });
    }
    cursor.advance(run);
    line += run;
  }
}

template <class T>
void extend_side(const Extension& extension, const Extension::Side& side, const Walk& lines,
                 char* first) {
  bool any_flat = false;
  if (extension.rule == Extension::ramp) {
    Cursor cursor(lines, 0);
    for (int64_t k = 0; k < lines.count && !any_flat; ++k, cursor.advance(1)) {
      any_flat = Extension::is_flat<T>(first + cursor.offset(), side);
    }
  }
  const bool by_lines = lines.count >= side.count;
  // A cell costs about as much as copying 16 bytes.
  parallel_for(by_lines ? lines.count : side.count, lines.count * side.count * 16,
               [&](int64_t begin, int64_t end) {
                 extension.visit_rule([&](auto rule) {
                   extend_lines<decltype(rule)::value, T>(
                       extension, side, any_flat, lines, first, by_lines ? begin : 0,
                       by_lines ? end : lines.count, by_lines ? 1 : begin + 1,
                       by_lines ? side.count : end);
                 });
               });
}

}  // namespace

void run_lines(const Extension& extension, const Walk& lines, char* first) {
  visit_real(extension.dtype, [&](auto tag) {
    for (const Extension::Side& side : extension.sides) {
      if (side.count > 0) extend_side<typename decltype(tag)::type>(extension, side, lines, first);
    }
  });
}

}  // namespace pyops::cpu
