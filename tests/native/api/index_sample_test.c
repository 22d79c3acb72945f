/* index_sample and its gradient as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

/* An empty array may be NULL, also if its elements move as several words. */
static void test_picks_from_nothing(void) {
  const int64_t none = 0, two = 2;
  const pyops_layout empty = {-6, 1, &none, NULL};
  const pyops_layout picked = {-6, 1, &two, NULL};
  const pyops_layout picks = {PYOPS_INT32, 1, &two, NULL};
  const pyops_layout element = {-6, 0, NULL, NULL};
  const pyops_index_options options = {sizeof options, 0, PYOPS_INDEX_FILL, 0, 0, 0, 0};
  const int32_t index[] = {0, -1};
  const int16_t fill[] = {1, 2, 3};
  const int16_t expected[] = {1, 2, 3, 1, 2, 3};
  int16_t out[6];
  CHECK(pyops_index_sample(&empty, &picks, &element, &picked, &options, NULL, index, fill, out,
                           NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
}

static void test_clip_takes_the_nearest_end(void) {
  const int64_t four = 4, five = 5;
  const pyops_layout row = {PYOPS_FLOAT32, 1, &four, NULL};
  const pyops_layout picked = {PYOPS_FLOAT32, 1, &five, NULL};
  const pyops_layout picks = {PYOPS_INT32, 1, &five, NULL};
  const pyops_index_options options = {sizeof options, 0, PYOPS_INDEX_CLIP, 0, 0, 0, 0};
  const float x[] = {10, 20, 30, 40};
  const int32_t index[] = {-5, -2, -1, 1, 4};
  const float expected[] = {10, 10, 10, 20, 40};
  const float expected_dx[] = {30, 20, 0, 40};
  float out[5], dx[4];
  CHECK(pyops_index_sample(&row, &picks, NULL, &picked, &options, x, index, NULL, out, NULL) ==
        PYOPS_OK);
  CHECK_SAME(out, expected);
  CHECK(pyops_index_sample_grad(&picked, &picks, &row, &options, out, index, dx, NULL) == PYOPS_OK);
  CHECK_SAME(dx, expected_dx);
}

static void test_a_bad_index_is_reported_though_the_result_is_empty(void) {
  const int64_t no_slots[] = {1, 0}, no_rows[] = {0, 3}, one[] = {1, 1}, none[] = {0, 1};
  const pyops_layout empty_row = {PYOPS_FLOAT32, 2, no_slots, NULL};
  const pyops_layout empty_batch = {PYOPS_FLOAT32, 2, no_rows, NULL};
  const pyops_layout cell = {PYOPS_FLOAT32, 2, one, NULL};
  const pyops_layout nothing = {PYOPS_FLOAT32, 2, none, NULL};
  const pyops_layout pick = {PYOPS_INT32, 2, one, NULL};
  pyops_index_options options = {sizeof options, 1, PYOPS_INDEX_RAISE, 0, 0, 0, 0};
  const float grad = 1;
  const int32_t good = 2, bad = 3;
  CHECK_FAILS(pyops_index_sample_grad(&cell, &pick, &empty_row, &options, &grad, &bad, NULL, NULL),
              PYOPS_ERROR_INDEX, "index 3");
  CHECK_FAILS(pyops_index_sample(&empty_batch, &pick, NULL, &nothing, &options, NULL, &bad, NULL,
                                 NULL, NULL),
              PYOPS_ERROR_INDEX, "index 3");
  CHECK(pyops_index_sample(&empty_batch, &pick, NULL, &nothing, &options, NULL, &good, NULL, NULL,
                           NULL) == PYOPS_OK);
  options.mode = PYOPS_INDEX_FILL;
  CHECK(pyops_index_sample_grad(&cell, &pick, &empty_row, &options, &grad, &bad, NULL, NULL) ==
        PYOPS_OK);
}

int main(void) {
  const int64_t x_shape[] = {2, 3};
  const int64_t picked_shape[] = {2, 2};
  const pyops_layout rows = {PYOPS_FLOAT32, 2, x_shape, NULL};
  const pyops_layout picked = {PYOPS_FLOAT32, 2, picked_shape, NULL};
  const pyops_layout picks = {PYOPS_INT32, 2, picked_shape, NULL};
  const pyops_layout scalar = {PYOPS_FLOAT32, PYOPS_SCALAR, NULL, NULL};
  const float x[] = {1, 2, 3, 4, 5, 6};
  const int32_t index[] = {2, -1, 7, 1};
  const float fill = 9;
  const float expected[] = {3, 3, 9, 5};
  const float expected_dx[] = {0, 0, 3, 0, 4, 0};
  float out[4], dx[6];
  pyops_plan* plan = NULL;
  pyops_index_options options = {sizeof options, -1, PYOPS_INDEX_FILL, 0, 0, 0, 0};

  CHECK(pyops_index_sample(&rows, &picks, &scalar, &picked, &options, x, index, &fill, out, NULL) ==
        PYOPS_OK);
  CHECK_SAME(out, expected);
  CHECK(pyops_index_sample_grad(&picked, &picks, &rows, &options, x, index, dx, NULL) == PYOPS_OK);
  CHECK_SAME(dx, expected_dx);

  options.mode = PYOPS_INDEX_RAISE;
  CHECK_FAILS(pyops_index_sample(&rows, &picks, NULL, &picked, &options, x, index, NULL, out, NULL),
              PYOPS_ERROR_INDEX, "index 7 at position (1, 0)");
  CHECK_FAILS(pyops_index_sample_plan(&rows, &picks, NULL, &rows, &options, &plan),
              PYOPS_ERROR_VALUE, "shapes do not fit");
  CHECK_FAILS(pyops_index_sample_plan(&rows, &picked, NULL, &picked, &options, &plan),
              PYOPS_ERROR_TYPE, "expected integers");
  CHECK_FAILS(pyops_index_sample_grad_plan(&picked, &picks, &rows, NULL, &plan), PYOPS_ERROR_VALUE,
              "options is NULL");
  options.axis = 2;
  CHECK_FAILS(pyops_index_sample_grad_plan(&picked, &picks, &rows, &options, &plan),
              PYOPS_ERROR_VALUE, "axis 2");
  test_picks_from_nothing();
  test_clip_takes_the_nearest_end();
  test_a_bad_index_is_reported_though_the_result_is_empty();
  return failures != 0;
}
