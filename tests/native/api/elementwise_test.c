/* where, abs and their gradients as a C99 program sees them. */

#include <stdlib.h>

#include "check.h"
#include "pyops.h"

static const int64_t kShape[] = {2, 3};
static const int64_t kColumn[] = {2, 1};
static const pyops_layout kMatrix = {PYOPS_FLOAT32, 2, kShape, NULL};
static const pyops_layout kMask = {PYOPS_BOOL, 1, kShape + 1, NULL};
static const uint8_t kChoices[] = {1, 0, 200};
static const float kValues[] = {1, -2, 3, -4, 0, 6};

static void test_where_broadcasts_and_converts(void) {
  const pyops_layout column = {PYOPS_INT16, 2, kColumn, NULL};
  const pyops_layout scalar = {PYOPS_FLOAT64, PYOPS_SCALAR, NULL, NULL};
  const int16_t x[] = {-7, 8};
  const double y = 0.5;
  const float expected[] = {-7, 0.5f, -7, 8, 0.5f, 8};
  float out[6];
  pyops_plan* plan = NULL;
  pyops_context context = {sizeof context, PYOPS_CPU, NULL, NULL, 0};
  CHECK(pyops_where(&kMask, &column, &scalar, &kMatrix, kChoices, x, &y, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected);

  memset(out, 0, sizeof out);
  CHECK(pyops_where_plan(&kMask, &column, &scalar, &kMatrix, &plan) == PYOPS_OK);
  CHECK(pyops_plan_scratch_size(plan, PYOPS_CPU, &context.scratch_size) == PYOPS_OK);
  context.scratch = malloc(context.scratch_size);
  CHECK(pyops_where_run(plan, kChoices, x, &y, out, &context) == PYOPS_OK);
  CHECK_SAME(out, expected);
  context.scratch_size -= 1;
  CHECK_FAILS(pyops_where_run(plan, kChoices, x, &y, out, &context), PYOPS_ERROR_VALUE, "scratch");
  CHECK_FAILS(pyops_where_run(plan, kChoices, x, NULL, out, NULL), PYOPS_ERROR_VALUE, "y is NULL");
  CHECK_FAILS(pyops_abs_run(plan, x, out, NULL), PYOPS_ERROR_TYPE, "made for where");
  CHECK_FAILS(pyops_remap_run(plan, x, NULL, out, NULL), PYOPS_ERROR_TYPE,
              "made for where, not remap");
  free(context.scratch);
  pyops_plan_destroy(plan);
}

static void test_where_grad(void) {
  const pyops_layout column = {PYOPS_FLOAT32, 2, kColumn, NULL};
  const float expected_dx[] = {4, 2};
  const float expected_dy[] = {0, -2, 0, 0, 0, 0};
  float dx[2], dy[6];
  CHECK(pyops_where_grad(&kMatrix, &kMask, &column, NULL, kValues, kChoices, dx, NULL, NULL) == 0);
  CHECK(pyops_where_grad(&kMatrix, &kMask, NULL, &kMatrix, kValues, kChoices, NULL, dy, NULL) == 0);
  CHECK_SAME(dx, expected_dx);
  CHECK_SAME(dy, expected_dy);
}

static void test_abs_and_its_gradient(void) {
  const pyops_layout complex_cell = {PYOPS_COMPLEX64, 0, NULL, NULL};
  const pyops_layout real_cell = {PYOPS_FLOAT32, 0, NULL, NULL};
  const float sizes[] = {1, 2, 3, 4, 0, 6};
  float out[6];
  CHECK(pyops_abs(&complex_cell, &real_cell, kValues + 2, out, NULL) == PYOPS_OK && out[0] == 5);
  CHECK(pyops_abs(&kMatrix, &kMatrix, kValues, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, sizes);
  CHECK(pyops_abs_grad(&kMatrix, &kMatrix, &kMatrix, out, kValues, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, kValues);
}

static void test_bad_layouts(void) {
  const int64_t negative[] = {-1};
  const int64_t huge[] = {INT64_MAX / 2, 3};
  const struct {
    pyops_layout x;
    pyops_status status;
    const char* phrase;
  } cases[] = {
      {{99, 2, kShape, NULL}, PYOPS_ERROR_TYPE, "unknown dtype: 99"},
      {{PYOPS_OPAQUE(4), 2, kShape, NULL}, PYOPS_ERROR_TYPE, "4 opaque bytes"},
      {{PYOPS_FLOAT32, 65, kShape, NULL}, PYOPS_ERROR_VALUE, "rank 65"},
      {{PYOPS_FLOAT32, 2, NULL, NULL}, PYOPS_ERROR_VALUE, "shape is NULL"},
      {{PYOPS_FLOAT32, 1, negative, NULL}, PYOPS_ERROR_VALUE, "negative extent"},
      {{PYOPS_FLOAT32, 2, huge, NULL}, PYOPS_ERROR_VALUE, "overflows"},
      {{PYOPS_FLOAT32, 1, kShape, NULL}, PYOPS_ERROR_VALUE, "does not broadcast"},
  };
  pyops_plan* plan = NULL;
  for (size_t k = 0; k < sizeof cases / sizeof cases[0]; ++k) {
    CHECK_FAILS(pyops_abs_plan(&cases[k].x, &kMatrix, &plan), cases[k].status, cases[k].phrase);
  }
  CHECK_FAILS(pyops_abs_plan(NULL, &kMatrix, &plan), PYOPS_ERROR_VALUE, "layout of x is NULL");
}

int main(void) {
  test_where_broadcasts_and_converts();
  test_where_grad();
  test_abs_and_its_gradient();
  test_bad_layouts();
  return failures != 0;
}
