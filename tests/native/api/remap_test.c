/* Pad and flip as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static pyops_dim_info axis(int64_t extent, int64_t before, int64_t after, int32_t mode) {
  pyops_dim_info dim = {0};
  dim.extent = extent;
  dim.before = before;
  dim.after = after;
  dim.mode = mode;
  dim.in_stride = dim.out_stride = sizeof(int32_t);
  return dim;
}

static const int32_t kInput[] = {1, 2, 3, 4, 5, 6};

static void test_one_call(void) {
  const int32_t fill = 9;
  const int32_t expected[] = {9, 9, 9, 9, 9, 2, 1, 2, 3, 2, 5, 4, 5, 6, 5, -1};
  int32_t out[16] = {[15] = -1};
  pyops_dim_info dims[2];
  dims[0] = axis(2, 1, 0, PYOPS_MODE_CONSTANT);
  dims[1] = axis(3, 1, 1, PYOPS_MODE_REFLECT);
  CHECK(pyops_dim_info_set_dense_strides(dims, 2, sizeof fill) == PYOPS_OK);
  CHECK(dims[0].in_stride == 12 && dims[0].out_stride == 20);
  CHECK(pyops_remap(dims, 2, sizeof fill, kInput, &fill, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);
}

static void test_plan_reverses_then_crops_then_pads(void) {
  const int32_t first[] = {3, 2, 1, 1, 1};
  const int32_t second[] = {5, 4, 3, 3, 3};
  int32_t out[5];
  int64_t scratch = -1;
  const pyops_context cpu = {sizeof cpu, PYOPS_CPU, NULL, NULL, 0};
  pyops_plan* plan = NULL;
  pyops_dim_info dim = axis(4, -1, 2, PYOPS_MODE_EDGE);
  dim.reversed = 1;
  CHECK(pyops_remap_plan(&dim, 1, 4, &plan) == PYOPS_OK);
  CHECK(pyops_plan_scratch_size(plan, PYOPS_CPU, &scratch) == PYOPS_OK && scratch == 0);
  CHECK(pyops_remap_run(plan, kInput, NULL, out, &cpu) == PYOPS_OK);
  CHECK_SAME(out, first);
  CHECK(pyops_remap_run(plan, kInput + 2, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, second);
  pyops_plan_destroy(plan);
  pyops_plan_destroy(NULL);
}

static void test_no_axes_and_no_cells(void) {
  int32_t out[2] = {7, 7};
  pyops_dim_info dim = axis(0, 0, 0, PYOPS_MODE_WRAP);
  CHECK(pyops_remap(&dim, 1, 4, NULL, NULL, NULL, NULL) == PYOPS_OK);
  CHECK(pyops_remap(NULL, 0, 4, kInput, NULL, out, NULL) == PYOPS_OK && out[0] == 1 && out[1] == 7);
  dim = axis(0, 1, 1, PYOPS_MODE_CONSTANT);
  CHECK(pyops_remap(&dim, 1, 4, NULL, NULL, out, NULL) == PYOPS_OK && out[0] == 0 && out[1] == 0);
}

static pyops_status plan_only(pyops_dim_info dim) {
  pyops_plan* plan = (pyops_plan*)&dim;
  const pyops_status status = pyops_remap_plan(&dim, 1, 4, &plan);
  CHECK((plan == NULL) == (status != PYOPS_OK));
  pyops_plan_destroy(plan);
  return status;
}

static void test_bad_plans(void) {
  const pyops_status value = PYOPS_ERROR_VALUE;
  const pyops_dim_info good = axis(3, 1, 1, PYOPS_MODE_EDGE);
  pyops_dim_info dim = good;
  pyops_plan* plan = NULL;
  CHECK_FAILS(pyops_remap_plan(&dim, -1, 4, &plan), value, "rank is -1");
  CHECK_FAILS(pyops_remap_plan(&dim, 65, 4, &plan), value, "rank is 65");
  CHECK_FAILS(pyops_remap_plan(NULL, 1, 4, &plan), value, "dims is NULL");
  CHECK_FAILS(pyops_remap_plan(&dim, 1, -4, &plan), value, "element_size");
  CHECK_FAILS(pyops_remap_plan(&dim, 1, 4, NULL), value, "plan is NULL");
  CHECK_FAILS(plan_only(axis(-1, 0, 0, 0)), value, "negative extent");
  CHECK_FAILS(plan_only(axis(3, 0, 0, 12)), value, "unknown mode: 12");
  CHECK_FAILS(plan_only(axis(3, -2, -2, 0)), value, "negative length");
  CHECK_FAILS(plan_only(axis(0, 1, 0, PYOPS_MODE_REFLECT)), value, "empty axis 0");
  CHECK_FAILS(plan_only(axis(3, INT64_MAX, 1, 0)), value, "overflows");
  CHECK_FAILS(plan_only(axis(3, INT64_MIN, 0, 0)), value, "overflows");
  CHECK_FAILS(plan_only(axis(3, INT64_MAX / 2, 0, 0)), value, "overflows");
  dim.reversed = 2;
  CHECK_FAILS(plan_only(dim), value, "reversed = 2");
  dim = good, dim.reserved[1] = 1;
  CHECK_FAILS(plan_only(dim), value, "reserved");
  dim = good, dim.in_stride = INT64_MIN;
  CHECK_FAILS(plan_only(dim), value, "the input's span");
  dim = good, dim.out_stride = 2;
  CHECK_FAILS(plan_only(dim), value, "overlap itself");
}

static void test_bad_runs_write_nothing(void) {
  const pyops_status value = PYOPS_ERROR_VALUE;
  const int32_t untouched[] = {7, 7, 7, 7, 7, 7, 7};
  int32_t out[] = {7, 7, 7, 7, 7, 7, 7};
  const pyops_dim_info dim = axis(3, 1, 1, PYOPS_MODE_CONSTANT);
  pyops_context context = {0, PYOPS_CPU, NULL, NULL, 0};
  CHECK_FAILS(pyops_remap_run(NULL, kInput, NULL, out, NULL), value, "plan is NULL");
  CHECK_FAILS(pyops_remap(&dim, 1, 4, NULL, NULL, out, NULL), value, "the input is NULL");
  CHECK_FAILS(pyops_remap(&dim, 1, 4, kInput, NULL, NULL, NULL), value, "out is NULL");
  CHECK_FAILS(pyops_remap(&dim, 1, 4, out + 4, NULL, out, NULL), value, "overlap the input");
  CHECK_FAILS(pyops_remap(&dim, 1, 4, kInput, NULL, out, &context), value, "context.size");
  context.size = sizeof context, context.stream = out;
  CHECK_FAILS(pyops_remap(&dim, 1, 4, kInput, NULL, out, &context), value, "context.stream");
  context.stream = NULL, context.device = -2;
  CHECK_FAILS(pyops_remap(&dim, 1, 4, kInput, NULL, out, &context), value, "device is -2");
  context.device = 9999;
  CHECK(pyops_remap(&dim, 1, 4, kInput, NULL, out, &context) != PYOPS_OK);
  CHECK_SAME(out, untouched);
}

static void test_settings(void) {
  int32_t count = -1;
  const pyops_status status = pyops_cuda_device_count(&count);
  CHECK(status == PYOPS_OK ? count > 0 : status == PYOPS_ERROR_CUDA && count == 0);
  CHECK(pyops_version() == PYOPS_VERSION);
  CHECK(pyops_set_num_threads(3) == PYOPS_OK);
  CHECK_FAILS(pyops_set_num_threads(0), PYOPS_ERROR_VALUE, "threads is 0");
  CHECK(pyops_get_num_threads(&count) == PYOPS_OK && count == 3);
}

int main(void) {
  test_one_call();
  test_plan_reverses_then_crops_then_pads();
  test_no_axes_and_no_cells();
  test_bad_plans();
  test_bad_runs_write_nothing();
  test_settings();
  return failures != 0;
}
