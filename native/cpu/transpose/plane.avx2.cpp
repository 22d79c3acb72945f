#include "cpu/transpose/plane.h"

#include <cstdlib>

#include "cpu/transpose/tuning.h"
#include "cpu/transpose/vectors.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// Cells [across, plane.across) of rows [down, down_end), one at a time.
void move_cells(const Plane& plane, int64_t across, int64_t down, int64_t down_end) {
  const int64_t count = plane.across - across;
  if (count == 0) return;
  for (Cursor row(*plane.down_in, down); down < down_end;) {
    const int64_t rows = std::min(row.run(), down_end - down);
    char* const to = plane.to + across * plane.across_out + down * plane.down_out;
    const char* const from = plane.from + across * plane.across_in + row.offset();
    if (count >= rows || count >= 16) {
      move_blocks({to, from, rows, plane.down_out, row.stride()}, plane.across_out, plane.across_in,
                  count, plane.cell);
    } else {
      move_blocks({to, from, count, plane.across_out, plane.across_in}, plane.down_out,
                  row.stride(), rows, plane.cell);
    }
    row.advance(rows);
    down += rows;
  }
}

// Calls visit(start) for pieces of `size` that cover `count`. The last overlaps the one before.
template <class Visit>
PYOPS_INLINE void for_each_piece(int64_t count, int64_t size, Visit visit) {
  for (int64_t next = 0; next < count; next += size) visit(std::min(next, count - size));
}

// Strips of rows are read to their ends, so that few lines of the input are in use at a time,
// however their addresses share the cache's sets. A register's lanes are blocks below each other.
template <int K, bool kPadded>
void move_squares(const Block& block, const Plane plane, int64_t across, int64_t down) {
  const Lanes split = repeated_lane(block.split), join = repeated_lane(block.join);
  const int64_t cell = kPadded ? plane.cell : 16 / K;
  const int64_t height = std::min<int64_t>(kLanes * K, down);
  const bool is_linear = plane.down_in->steps.size() == 1;
  const int64_t down_in = plane.down_in->steps[0].stride;
  const bool is_dense = is_linear && down_in > 0 && down_in <= 2 * plane.across * cell &&
                        height * down_in < kPrefetchBytes;
  Cursor cursor(*plane.down_in, 0);
  int64_t position = 0;
  for_each_piece(down, height, [&](int64_t top) __attribute__((always_inline)) {
    const char* rows[kLanes * K];
    if (is_linear) {
      for (int j = 0; j < kLanes * K; ++j) {
        rows[j] = plane.from + (top + (j < K ? j : j - 2 * K + height)) * down_in;
      }
    } else {
      if (top != position) cursor.seek(top);
      for (int j = 0; j < height; ++j, cursor.advance(1)) rows[j] = plane.from + cursor.offset();
      if (height < kLanes * K) std::copy_backward(rows + height - K, rows + height, std::end(rows));
      position = top + height;
    }
    const int64_t ahead = is_dense               ? kPrefetchBytes
                          : top + height == down ? plane.next - rows[0]
                          : is_linear            ? height * down_in
                                                 : plane.from + cursor.offset() - rows[0];
    int64_t asked = 0;
    for_each_piece(across, K, [&](int64_t left) __attribute__((always_inline)) {
      const int64_t at = left * cell;
      if (at + 15 >= asked) {
        for (const char* row : rows) __builtin_prefetch(address_after(row, ahead + asked), 0, 2);
        asked += kCacheLineBytes;
      }
      Lanes vectors[K];
#pragma GCC unroll 16
      for (int j = 0; j < K; ++j) {
        vectors[j] = load_lanes(rows[j] + at, rows[(kLanes - 1) * K + j] + at);
        if (kPadded) vectors[j] = shuffled(vectors[j], split);
      }
      transpose_words(vectors);
      char* to = plane.to + left * plane.across_out + top * cell;
      if (!kPadded && height == kLanes * K) {
#pragma GCC unroll 16
        for (int j = 0; j < K; ++j, to += plane.across_out) store(to, vectors[j]);
      } else {
#pragma GCC unroll 16
        for (int j = 0; j < K; ++j, to += plane.across_out) {
          store_lanes(to, to + (height - K) * cell,
                      kPadded ? shuffled(vectors[j], join) : vectors[j]);
        }
      }
    });
  });
}

// From pixels to planes.
template <int K>
void split_pixels(const Block& block, const Plane plane, int64_t, int64_t down) {
  const Lanes split = repeated_lane(block.split);
  const int64_t pixel = plane.down_in->steps[0].stride;
  const int64_t step = block.down / K * pixel;
  const int64_t lane = (kLanes - 1) * K * step;
  for_each_piece(down, kLanes * block.down, [&](int64_t top) __attribute__((always_inline)) {
    const char* const from = plane.from + top * pixel;
    prefetch(from, kPrefetchBytes, kLanes * 16 * K);
    Lanes vectors[K];
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) {
      vectors[j] = shuffled(load_lanes(from + j * step, from + lane + j * step), split);
    }
    transpose_words(vectors);
    char* const to = plane.to + top * plane.cell;
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) {
      if (2 * j <= K || j < plane.across) store(to + j * plane.across_out, vectors[j]);
    }
  });
}

// From planes to pixels. Each store overwrites the excess of the one before.
template <int K>
void join_pixels(const Block& block, const Plane plane, int64_t across, int64_t) {
  const Lanes join = repeated_lane(block.join);
  const int64_t step = block.across / K * plane.across_out;
  const char* rows[K];
  for (int j = 0; j < K; ++j) rows[j] = plane.from + plane.down_in->offset_of(j % plane.down);
  for_each_piece(across, kLanes * block.across, [&](int64_t left) __attribute__((always_inline)) {
    Lanes vectors[K];
#pragma GCC unroll 16
    for (int j = 0; j < K; ++j) {
      __builtin_prefetch(address_after(rows[j], left * plane.cell + kPrefetchBytes / 2));
      vectors[j] = load<Lanes>(rows[j] + left * plane.cell);
    }
    transpose_words(vectors);
    for (Lanes& vector : vectors) vector = shuffled(vector, join);
    char* to = plane.to + left * plane.across_out;
#pragma GCC unroll 32
    for (int j = 0; j < kLanes * K; ++j, to += step) store_lane(to, vectors[j % K], j / K);
  });
}

template <int K>
auto mover(const Block& block) {
  if constexpr (kHasShuffles && K > 1) {
    if (block.splits != block.joins) return block.splits ? split_pixels<K> : join_pixels<K>;
    if constexpr (K <= 4) {
      if (block.splits) return move_squares<K, true>;
    }
  }
  return move_squares<K, false>;
}

}  // namespace

void move_plane(const Block& block, const Plane& plane) {
  const int64_t across = plane.across - block.across_margin;
  const int64_t down = plane.down - block.down_margin;
  // Pixels fill every lane.
  const int lanes = block.splits != block.joins ? kLanes : 1;
  if (block.vectors == 0 || (!kHasShuffles && (block.splits || block.joins)) ||
      across < block.across * (block.joins ? lanes : 1) ||
      down < block.down * (block.splits ? lanes : 1)) {
    return move_cells(plane, 0, 0, plane.down);
  }
  const int K = block.vectors;
  (K == 1   ? mover<1>(block)
   : K == 2 ? mover<2>(block)
   : K == 4 ? mover<4>(block)
   : K == 8 ? mover<8>(block)
            : mover<16>(block))(block, plane, across, down);
  move_cells(plane, across, 0, down);
  if (down < plane.down) move_cells(plane, 0, down, plane.down);
}

}  // namespace pyops::cpu::PYOPS_ISA
