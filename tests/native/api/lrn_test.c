/* lrn and its gradient as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static int close_to(const float* actual, const double* expected) {
  for (int k = 0; k < 3; ++k) {
    const double error = actual[k] - expected[k];
    if (!(error < 1e-6 && error > -1e-6)) return 0;
  }
  return 1;
}

int main(void) {
  const int64_t shape[] = {1, 3};
  const int64_t other_shape[] = {3, 1};
  const pyops_layout floats = {PYOPS_FLOAT32, 2, shape, NULL};
  const pyops_layout doubles = {PYOPS_FLOAT64, 2, shape, NULL};
  const pyops_layout integers = {PYOPS_INT32, 2, shape, NULL};
  const pyops_layout column = {PYOPS_FLOAT32, 2, other_shape, NULL};
  const float x[] = {1, 2, 3};
  const double grad[] = {1, 1, 1};
  const double expected[] = {1.0 / 6, 2.0 / 15, 3.0 / 14};
  const double expected_scale[] = {6, 15, 14};
  const double expected_dx[] = {0.093333, -0.141224, -0.073741};
  float out[3], dx[3];
  double scale[3];
  pyops_plan* plan = NULL;
  pyops_lrn_options options = {sizeof options, -1, 3, 1, 3.0, 1.0, 1.0, 1, 0};

  CHECK(pyops_lrn(&floats, &floats, &doubles, &options, x, out, scale, NULL) == PYOPS_OK);
  CHECK(close_to(out, expected));
  CHECK_SAME(scale, expected_scale);
  CHECK(pyops_lrn_grad(&doubles, &floats, &floats, &options, grad, x, dx, NULL) == PYOPS_OK);
  CHECK(close_to(dx, expected_dx));

  CHECK(pyops_lrn_plan(&floats, &floats, NULL, &options, &plan) == PYOPS_OK);
  CHECK(pyops_lrn_run(plan, x, dx, NULL, NULL) == PYOPS_OK);
  CHECK_SAME(dx, out);
  CHECK_FAILS(pyops_lrn_run(plan, NULL, out, NULL, NULL), PYOPS_ERROR_VALUE, "x is NULL");
  CHECK_FAILS(pyops_lrn_grad_run(plan, x, x, dx, NULL), PYOPS_ERROR_TYPE, "made for lrn");
  pyops_plan_destroy(plan);

  CHECK_FAILS(pyops_lrn_plan(&integers, &floats, NULL, &options, &plan), PYOPS_ERROR_TYPE,
              "x has dtype int32");
  CHECK_FAILS(pyops_lrn_grad_plan(&column, &floats, &floats, &options, &plan), PYOPS_ERROR_VALUE,
              "grad has shape (3, 1)");
  options.before = 3;
  CHECK_FAILS(pyops_lrn_plan(&floats, &floats, NULL, &options, &plan), PYOPS_ERROR_VALUE,
              "before is 3");
  options.window = 0;
  CHECK_FAILS(pyops_lrn_plan(&floats, &floats, NULL, &options, &plan), PYOPS_ERROR_VALUE,
              "size is 0");
  options.axis = 2;
  CHECK_FAILS(pyops_lrn_plan(&floats, &floats, NULL, &options, &plan), PYOPS_ERROR_VALUE, "axis 2");
  return failures != 0;
}
