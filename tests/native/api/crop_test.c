/* crop and crop_grad as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static const int32_t kAxes[] = {-1};
static const int32_t kReflect[] = {PYOPS_MODE_REFLECT};
static const int64_t kSources[] = {2, 4}, kWindows[] = {2, 3}, kColumn[] = {2, 1};
static const pyops_layout kX = {PYOPS_UINT8, 2, kSources, NULL};
static const pyops_layout kStart = {PYOPS_INT32, 2, kColumn, NULL};
static const pyops_layout kOut = {PYOPS_FLOAT32, 2, kWindows, NULL};
static const uint8_t kCells[] = {1, 2, 3, 4, 5, 6, 7, 8};

static pyops_crop_options on_the_last_axis(void) {
  pyops_crop_options options = {0};
  options.size = sizeof options;
  options.axis_count = 1;
  options.axes = kAxes;
  return options;
}

static void test_one_plan_takes_new_starts_and_samples(void) {
  const pyops_layout samples = {PYOPS_INT64, 1, kColumn, NULL};
  const pyops_layout scalar = {PYOPS_FLOAT32, PYOPS_SCALAR, NULL, NULL};
  const float two = 2, first[] = {3, 2.5f, 3, 1.5f, 2, 1.5f}, second[] = {0.5f, 1, 1.5f};
  int32_t starts[] = {-1, 2};
  int64_t picks[] = {-1, 0};
  float out[6];
  pyops_crop_options options = on_the_last_axis();
  pyops_crop_data data = {0};
  pyops_plan* plan = NULL;
  options.modes = kReflect, options.samples = &samples, options.std = &scalar;
  data.start = starts, data.samples = picks, data.std = &two;
  CHECK(pyops_crop_plan(&kX, &kStart, &kOut, &options, &plan) == PYOPS_OK);
  CHECK(pyops_crop_run(plan, kCells, &data, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, first);
  starts[0] = 0, picks[0] = 0;
  CHECK(pyops_crop_run(plan, kCells, &data, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, second);
  picks[1] = 2;
  CHECK_FAILS(pyops_crop_run(plan, kCells, &data, out, NULL), PYOPS_ERROR_INDEX, "samples[1] is 2");
  CHECK_FAILS(pyops_crop_grad_run(plan, out, &data, out, NULL), PYOPS_ERROR_TYPE, "crop_grad");
  pyops_plan_destroy(plan);
}

static void test_a_list(void) {
  const int64_t one = 1, four = 4;
  const int32_t starts[] = {-1, 2};
  const float expected[] = {0, 1, 0, 7, 8, 0};
  pyops_layout sources[] = {{PYOPS_UINT8, 1, NULL, NULL}, {PYOPS_UINT8, 1, NULL, NULL}};
  const void* const pointers[] = {kCells, kCells + 4};
  pyops_crop_options options = on_the_last_axis();
  pyops_crop_data data = {0};
  float out[6];
  sources[0].shape = &one, sources[1].shape = &four;
  options.list_length = 2, data.start = starts;
  CHECK(pyops_crop(sources, &kStart, &kOut, &options, pointers, &data, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
}

static void test_the_gradient(void) {
  const pyops_layout dx_layout = {PYOPS_FLOAT32, 2, kSources, NULL};
  const int32_t starts[] = {-1, 2};
  const float grad[] = {1, 2, 4, 8, 16, 32}, expected[] = {2, 5, 0, 0, 0, 0, 40, 16};
  pyops_crop_options options = on_the_last_axis();
  pyops_crop_data data = {0};
  float dx[8];
  options.modes = kReflect, data.start = starts;
  CHECK(pyops_crop_grad(&kOut, &kStart, &dx_layout, &options, grad, &data, dx, NULL) == PYOPS_OK);
  CHECK_SAME(dx, expected);
}

static void test_bad_arguments(void) {
  const pyops_layout narrow = {PYOPS_INT8, 2, kWindows, NULL};
  const pyops_crop_options options = on_the_last_axis();
  pyops_plan* plan = NULL;
  CHECK_FAILS(pyops_crop_plan(&kX, &kStart, &narrow, &options, &plan), PYOPS_ERROR_TYPE, "int8");
  CHECK_FAILS(pyops_crop_plan(&kX, &kX, &kOut, &options, &plan), PYOPS_ERROR_VALUE, "start has");
  CHECK(plan == NULL);
}

int main(void) {
  test_one_plan_takes_new_starts_and_samples();
  test_a_list();
  test_the_gradient();
  test_bad_arguments();
  return failures != 0;
}
