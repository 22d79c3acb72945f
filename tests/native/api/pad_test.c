/* The complete pad, its gradient, halos and batches as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static pyops_dim_info line(int64_t extent, int64_t before, int64_t after, int32_t mode) {
  const pyops_dim_info dim = {extent, sizeof(float), sizeof(float), before, after, mode, 0, {0, 0}};
  return dim;
}

static const float x[] = {1, 2, 6};
static const pyops_pad_options defaults = {sizeof defaults, 0, NULL, NULL, NULL, NULL, NULL};

static void test_pad(void) {
  const float values[] = {7, 8};
  const double ends[] = {5, 0};
  const int64_t lengths[] = {2, 3};
  const float ramps[] = {5, 3, 1, 2, 6, 0};
  const float means[] = {1.5, 1.5, 1, 2, 6, 3};
  const float sides[] = {7, 7, 1, 2, 6, 8};
  const int64_t shape[] = {6};
  const pyops_layout row = {PYOPS_FLOAT32, 1, shape, NULL};
  float out[6];
  pyops_plan* plan = NULL;
  pyops_pad_options options = defaults;
  pyops_dim_info dim = line(3, 2, 1, PYOPS_MODE_LINEAR_RAMP);

  options.end_values = ends;
  options.stat_length = lengths;
  CHECK(pyops_pad(&dim, 1, PYOPS_FLOAT32, &options, x, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, ramps);
  dim.mode = PYOPS_MODE_MEAN;
  CHECK(pyops_pad(&dim, 1, PYOPS_FLOAT32, &options, x, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, means);
  CHECK_FAILS(pyops_pad_plan(&dim, 1, PYOPS_OPAQUE(4), NULL, &plan), PYOPS_ERROR_TYPE, "numeric");
  CHECK_FAILS(pyops_remap_plan(&dim, 1, 4, &plan), PYOPS_ERROR_VALUE, "only pyops_pad");

  dim.mode = PYOPS_MODE_CONSTANT;
  options.constant_values = values;
  CHECK(pyops_pad(&dim, 1, PYOPS_FLOAT32, &options, x, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, sides);
  options.constant_layout = &row;
  CHECK_FAILS(pyops_pad_plan(&dim, 1, PYOPS_FLOAT32, &options, &plan), PYOPS_ERROR_VALUE, "both");
  options.constant_values = NULL;
  CHECK(pyops_pad(&dim, 1, PYOPS_FLOAT32, &options, x, ramps, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, ramps);
  CHECK_FAILS(pyops_pad(&dim, 1, PYOPS_FLOAT32, &options, x, NULL, out, NULL), PYOPS_ERROR_VALUE,
              "constant is NULL");
}

static void test_gradient(void) {
  const float grad[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const float expected[] = {3, 14, 13, 6};
  const pyops_dim_info dim = line(4, 2, 2, PYOPS_MODE_REFLECT);
  float dx[4];
  CHECK(pyops_pad_grad(&dim, 1, PYOPS_FLOAT32, grad, dx, NULL) == PYOPS_OK);
  CHECK_SAME(dx, expected);
  CHECK_FAILS(pyops_pad_grad(&dim, 1, PYOPS_INT32, grad, dx, NULL), PYOPS_ERROR_TYPE, "int32");
}

static void test_halo(void) {
  const float expected[] = {3, 1, 2, 3, 1};
  float a[] = {0, 1, 2, 3, 0};
  pyops_dim_info dim = line(3, 1, 1, PYOPS_MODE_WRAP);
  CHECK(pyops_fill_halo(&dim, 1, PYOPS_FLOAT32, NULL, NULL, a, NULL) == PYOPS_OK);
  CHECK_SAME(a, expected);
  dim.extent = 0;
  CHECK_FAILS(pyops_fill_halo(&dim, 1, PYOPS_FLOAT32, NULL, NULL, a, NULL), PYOPS_ERROR_VALUE,
              "no interior");
}

static void test_batch(void) {
  const float fill = 9;
  const float expected[] = {1, 2, 6, 9, 9, 2};
  const pyops_layout single = {PYOPS_FLOAT32, 0, NULL, NULL};
  const void* const arrays[] = {x, x + 1};
  pyops_dim_info dims[2];
  pyops_pad_options options = defaults;
  float out[6];
  dims[0] = line(3, 0, 0, PYOPS_MODE_CONSTANT);
  dims[1] = line(1, 2, 0, PYOPS_MODE_CONSTANT);
  options.constant_layout = &single;
  options.host_constant = &fill;
  CHECK(pyops_pad_batch(dims, 2, 1, PYOPS_FLOAT32, 12, &options, arrays, NULL, out, NULL) ==
        PYOPS_OK);
  CHECK_SAME(out, expected);
  CHECK_FAILS(pyops_pad_batch(dims, 2, 1, PYOPS_FLOAT32, 8, NULL, arrays, NULL, out, NULL),
              PYOPS_ERROR_VALUE, "overlap itself");
  dims[1].before = 1;
  CHECK_FAILS(pyops_pad_batch(dims, 2, 1, PYOPS_FLOAT32, 12, NULL, arrays, NULL, out, NULL),
              PYOPS_ERROR_VALUE, "arrays[1]: axis 0 has another length");
}

static void test_elements_of_no_bytes_may_have_any_strides(void) {
  const void* const arrays[] = {NULL};
  pyops_dim_info dim = line(15, 0, 0, PYOPS_MODE_CONSTANT);
  dim.out_stride = INT64_MAX - 1;
  CHECK(pyops_pad_batch(&dim, 1, 1, PYOPS_OPAQUE(0), 0, NULL, arrays, NULL, NULL, NULL) ==
        PYOPS_OK);
}

int main(void) {
  test_pad();
  test_gradient();
  test_halo();
  test_batch();
  test_elements_of_no_bytes_may_have_any_strides();
  return failures != 0;
}
