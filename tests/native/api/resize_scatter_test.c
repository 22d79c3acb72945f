/* resize, erase, and the operators that reduce or pack by a mask, as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static const int64_t kTwo = 2, kThree = 3, kFour = 4, kOneByFour[] = {1, 4}, kTwoByTwo[] = {2, 2};
static const pyops_layout kPair = {PYOPS_FLOAT32, 1, &kTwo, NULL};
static const pyops_layout kQuad = {PYOPS_FLOAT32, 1, &kFour, NULL};
static const float kValues[] = {1, 2, 3, 4};

static void test_resize(void) {
  const int32_t axis = 0;
  const pyops_resize_options options = {
      .size = sizeof options, .axis_count = 1, .axes = &axis, .method = PYOPS_RESIZE_LINEAR};
  const float x[] = {0, 4}, grown[] = {0, 1, 3, 4}, summed[] = {3.25f, 6.75f};
  float out[4], dx[2];
  CHECK(pyops_resize(&kPair, &kQuad, &options, x, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, grown);
  CHECK(pyops_resize_grad(&kQuad, &kPair, &options, kValues, NULL, dx, NULL) == PYOPS_OK);
  CHECK_SAME(dx, summed);
}

static void test_erase(void) {
  const int64_t one = 1;
  const pyops_layout place = {PYOPS_INT32, 1, &one, NULL},
                     scalar = {PYOPS_FLOAT32, PYOPS_SCALAR, NULL, NULL};
  const int32_t axis = 0, start = 2, extent = 9;
  const float value = -1, expected[] = {1, 2, -1, -1};
  float out[4];
  CHECK(pyops_erase(&kQuad, &place, &place, &scalar, &kQuad, &axis, 1, kValues, &start, &extent,
                    &value, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
}

static void test_scatter_and_segments(void) {
  const pyops_layout picks = {PYOPS_INT32, 1, &kFour, NULL}, counts = {PYOPS_INT32, 1, &kTwo, NULL};
  const pyops_index_options by_index = {.size = sizeof by_index};
  const pyops_sequence_options by_lengths = {.size = sizeof by_lengths};
  const int32_t index[] = {1, 0, 1, 1}, bad[] = {0, 0, 2, 0}, lengths[] = {3, 1};
  const float sums[] = {2, 8}, means[] = {2, 4};
  float out[2];
  CHECK(pyops_scatter(&kQuad, &picks, NULL, &kPair, &by_index, PYOPS_REDUCE_SUM, kValues, index,
                      NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, sums);
  CHECK_FAILS(pyops_scatter(&kQuad, &picks, NULL, &kPair, &by_index, PYOPS_REDUCE_SUM, kValues, bad,
                            NULL, out, NULL),
              PYOPS_ERROR_INDEX, "index 2");
  CHECK(pyops_segment_reduce(&kQuad, &counts, &kPair, &by_lengths, PYOPS_REDUCE_MEAN, kValues,
                             lengths, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, means);
}

static void test_stitch(void) {
  const int64_t column[] = {2, 1};
  const pyops_layout tiles = {PYOPS_FLOAT32, 2, kTwoByTwo, NULL},
                     starts = {PYOPS_INT32, 2, column, NULL},
                     line = {PYOPS_FLOAT32, 2, kOneByFour, NULL};
  const int32_t axis = 1, start[] = {0, 1};
  const pyops_stitch_options options = {
      .size = sizeof options, .axis_count = 1, .axes = &axis, .reduce = PYOPS_REDUCE_MEAN};
  const pyops_stitch_data data = {.start = start};
  const float expected[] = {1, 2.5f, 4, 0};
  float out[4];
  CHECK(pyops_stitch(&tiles, &starts, &line, &options, kValues, &data, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
}

static void test_a_mask(void) {
  const pyops_layout rows = {PYOPS_FLOAT32, 2, kTwoByTwo, NULL},
                     marks = {PYOPS_INT32, 2, kTwoByTwo, NULL},
                     bounds = {PYOPS_INT32, 1, &kThree, NULL};
  const int32_t mask[] = {0, 1, 1, 0}, expected_offsets[] = {0, 1, 2};
  const float expected[] = {2, 3};
  float out[2];
  int32_t offsets[3];
  pyops_plan* plan = NULL;
  CHECK(pyops_pack_by_mask_plan(&rows, &marks, &kPair, 0, &plan) == PYOPS_OK);
  CHECK(pyops_pack_by_mask_run(plan, kValues, mask, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
  pyops_plan_destroy(plan);
  CHECK(pyops_sequence_offsets_plan(&marks, &bounds, 0, &plan) == PYOPS_OK);
  CHECK(pyops_sequence_offsets_run(plan, mask, offsets, NULL) == PYOPS_OK);
  CHECK_SAME(offsets, expected_offsets);
  pyops_plan_destroy(plan);
}

int main(void) {
  test_resize();
  test_erase();
  test_scatter_and_segments();
  test_stitch();
  test_a_mask();
  return failures != 0;
}
