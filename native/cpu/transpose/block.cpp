#include <algorithm>

#include "cpu/transpose/plane.h"

namespace pyops::cpu {
namespace {

int power_of_two_from(int64_t least) {
  int power = 1;
  while (power < least) power *= 2;
  return power;
}

// Calls link(byte among pixels, byte among words) for a vector's worth of pixels.
template <class Link>
void for_each_byte(int64_t pixels, int64_t pixel_bytes, int64_t channels, int64_t cell, int word,
                   Link link) {
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t byte = 0; byte < channels * cell; ++byte) {
      link(pixel * pixel_bytes + byte, byte / cell * word + pixel * cell + byte % cell);
    }
  }
}

}  // namespace

Block::Block(const Plane& plane) {
  const int64_t cell = plane.cell;
  if (cell > 16 || plane.across_in != cell || plane.down_out != cell) return;
  const int side = 16 / power_of_two_from(cell);
  const auto splitting = [&](int64_t in, int64_t out) { split[out] = in; };
  const auto joining = [&](int64_t out, int64_t in) { join[out] = in; };
  const int64_t down_in = plane.down_in->steps[0].stride;
  const bool is_linear = plane.down_in->steps.size() == 1;

  if (plane.across >= side && plane.down >= side) {
    if (side * cell < 16) {
      if (side == 1) return;
      splits = joins = true;
      across_margin = down_margin = divide_up(16, cell) - side;
      for_each_byte(1, 0, side, cell, 16 / side, splitting);
      for_each_byte(1, 0, side, cell, 16 / side, joining);
    }
    vectors = across = down = side;
  } else if (side * cell < 16) {
    return;
  } else if (plane.across < side) {
    const int count = power_of_two_from(plane.across);
    const int pixels = side / count;
    const int64_t pixel = plane.across * cell;
    if (count < 2 || !is_linear || down_in < pixel || down_in > 16 ||
        (pixels - 1) * down_in + pixel > 16)
      return;
    vectors = count;
    across = plane.across;
    down = side;
    splits = true;
    down_margin = divide_up(16 - pixel, down_in) + 1 - pixels;
    for_each_byte(pixels, down_in, across, cell, 16 / count, splitting);
  } else if (plane.down > 1 && plane.across_out == plane.down * cell) {
    vectors = power_of_two_from(plane.down);
    across = side;
    down = plane.down;
    joins = true;
    across_margin = divide_up(16, plane.across_out) - side / vectors;
    for_each_byte(side / vectors, plane.across_out, down, cell, 16 / vectors, joining);
  }
}

}  // namespace pyops::cpu
