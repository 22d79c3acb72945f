// The planner by itself: which axes merge, and how wide the unit gets.

#include "core/remap_layout.h"

#include <tuple>
#include <vector>

#include "check.h"

namespace {

using namespace pyops;

struct Dim {
  int64_t extent;
  int64_t before = 0;
  int64_t after = 0;
  Mode mode = Mode::constant;
  int direction = 1;
};

RemapLayout dense(int64_t item, const std::vector<Dim>& dims) {
  RemapLayout layout;
  layout.item = item;
  int64_t in = item;
  int64_t out = item;
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    const Axis axis{dim->extent, in * dim->direction, out, dim->before, dim->after, dim->mode};
    layout.axes.insert(layout.axes.begin(), axis);
    in *= axis.extent;
    out *= axis.length();
  }
  return layout;
}

using Counts = std::vector<std::tuple<int64_t, int64_t, int64_t>>;

Counts counts(const RemapLayout& layout) {
  Counts all;
  for (const Axis& axis : layout.axes) all.emplace_back(axis.before, axis.extent, axis.after);
  return all;
}

Counts merged(int64_t item, const std::vector<Dim>& dims) {
  return counts(simplify(dense(item, dims)));
}

void test_merging() {
  CHECK(merged(4, {{2}, {1}, {3}, {5}}) == Counts{{0, 30, 0}});
  CHECK(merged(4, {{1}, {1}}).empty());
  CHECK(merged(4, {{2}, {3}, {5, 1, 2}}) == Counts{{0, 6, 0}, {1, 5, 2}});
  CHECK(merged(1, {{5, 1, 2}, {3}}) == Counts{{3, 15, 6}});
  CHECK(merged(1, {{5, 1, 2, Mode::wrap}, {3}}) == Counts{{3, 15, 6}});
  for (const Mode mode : {Mode::edge, Mode::reflect, Mode::symmetric}) {
    CHECK(merged(1, {{5, 1, 2, mode}, {3}}) == Counts{{1, 5, 2}, {0, 3, 0}});
  }
  const Dim reversed{4, 0, 0, Mode::constant, -1};
  CHECK(merged(2, {reversed, reversed}) == Counts{{0, 16, 0}});
  CHECK(merged(2, {reversed, {4}}).size() == 2);
  CHECK(merged(2, {{3, 1, 1}, {0, 2, 2}}) == Counts{{20, 0, 0}});
}

void test_axes_follow_the_output() {
  RemapLayout layout = dense(4, {{2}, {3, 1, 0}});
  std::swap(layout.axes[0], layout.axes[1]);
  CHECK(counts(simplify(layout)) == Counts{{0, 2, 0}, {1, 3, 0}});

  layout = dense(4, {{3, 1, 0}});
  layout.axes[0].out_stride = -4;
  layout = simplify(layout);
  CHECK(counts(layout) == Counts{{0, 3, 1}});
  CHECK(layout.in_offset == 8 && layout.out_offset == -12 && layout.axes[0].in_stride == -4);
}

void test_units() {
  const auto is = [](int64_t item, const std::vector<Dim>& dims, int limit, int64_t unit,
                     const Counts& expected) {
    const RemapLayout layout = in_units(simplify(dense(item, dims)), limit);
    return layout.item == unit && counts(layout) == expected;
  };
  CHECK(is(4, {{3, 3, 0}}, 16, 4, {{3, 3, 0}}));
  CHECK(is(4, {{8, 4, 12}}, 16, 16, {{1, 2, 3}}));
  CHECK(is(4, {{8, 4, 12}}, 2, 2, {{8, 16, 24}}));
  CHECK(is(4, {{8, 4, 4, Mode::reflect}}, 16, 4, {{4, 8, 4}}));
  CHECK(is(4, {{8, 4, 4, Mode::reflect}}, 2, 2, {{4, 8, 4}, {0, 2, 0}}));
  CHECK(is(4, {{8, 1, 1}, {8, 1, 1}, {64}}, 16, 16, {{1, 8, 1}, {16, 128, 16}}));
  CHECK(is(6, {{5, 1, 1, Mode::edge}}, 16, 2, {{1, 5, 1}, {0, 3, 0}}));
}

void test_segments() {
  const auto sources = [](Mode mode) {
    const Axis axis{3, 1, 1, 7, 4, mode};
    std::vector<int64_t> all;
    while (static_cast<int64_t>(all.size()) < axis.length()) {
      const Segment run = axis.segment_at(all.size());
      for (int k = 0; k < run.count; ++k) all.push_back(run.fill ? 9 : run.source + k * run.step);
    }
    all.resize(axis.length());
    return all;
  };
  using Cells = std::vector<int64_t>;
  CHECK(sources(Mode::constant) == Cells{9, 9, 9, 9, 9, 9, 9, 0, 1, 2, 9, 9, 9, 9});
  CHECK(sources(Mode::edge) == Cells{0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2});
  CHECK(sources(Mode::reflect) == Cells{1, 2, 1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2});
  CHECK(sources(Mode::symmetric) == Cells{0, 0, 1, 2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0});
  CHECK(sources(Mode::wrap) == Cells{2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0});
}

}  // namespace

int main() {
  test_merging();
  test_axes_follow_the_output();
  test_units();
  test_segments();
  return failures != 0;
}
