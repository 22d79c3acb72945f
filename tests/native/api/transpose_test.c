/* transpose as a C99 program sees it. */

#include "check.h"
#include "pyops.h"

static const int64_t kWide[] = {2, 3};
static const int64_t kTall[] = {3, 2};
static const pyops_layout kBytes = {PYOPS_UINT8, 2, kWide, NULL};
static const pyops_layout kTallBytes = {PYOPS_UINT8, 2, kTall, NULL};
static const uint8_t kCells[] = {1, 2, 3, 4, 5, 250};

static void test_axes_and_casts(void) {
  const int32_t swap[] = {-1, 0}, keep[] = {0, 1};
  const pyops_layout floats = {PYOPS_FLOAT32, 2, kTall, NULL};
  const pyops_layout big_endian = {PYOPS_INT16 + PYOPS_SWAPPED, 2, kWide, NULL};
  const uint8_t expected_bytes[] = {1, 4, 2, 5, 3, 250};
  const float expected_floats[] = {1, 4, 2, 5, 3, 250};
  const uint8_t expected_pairs[] = {0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 250};
  uint8_t out[25];
  CHECK(pyops_transpose(&kBytes, &kTallBytes, NULL, kCells, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected_bytes);
  CHECK(pyops_transpose(&kBytes, &floats, swap, kCells, out + 1, NULL) == PYOPS_OK);
  CHECK_SAME(out + 1, expected_floats);
  CHECK(pyops_transpose(&kBytes, &big_endian, keep, kCells, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, expected_pairs);
}

static void test_a_plan_turns_pixels_into_planes(void) {
  enum { kPixels = 1001 };
  static const int64_t pixels_shape[] = {kPixels, 3}, planes_shape[] = {3, kPixels};
  static uint8_t pixels[kPixels][3], planes[3][kPixels];
  const pyops_layout x = {PYOPS_OPAQUE(1), 2, pixels_shape, NULL};
  const pyops_layout out = {PYOPS_OPAQUE(1), 2, planes_shape, NULL};
  pyops_plan* plan = NULL;
  int64_t scratch = -1;
  for (int k = 0; k < 3 * kPixels; ++k) pixels[k / 3][k % 3] = (uint8_t)(k % 251);
  CHECK(pyops_transpose_plan(&x, &out, NULL, &plan) == PYOPS_OK);
  CHECK(pyops_plan_scratch_size(plan, PYOPS_CPU, &scratch) == PYOPS_OK && scratch == 0);
  CHECK(pyops_transpose_run(plan, pixels, planes, NULL) == PYOPS_OK);
  for (int k = 0; k < 3 * kPixels; ++k) CHECK(planes[k % 3][k / 3] == k % 251);
  CHECK_FAILS(pyops_transpose_run(plan, pixels, pixels, NULL), PYOPS_ERROR_VALUE, "may overlap x");
  CHECK_FAILS(pyops_transpose_run(plan, NULL, planes, NULL), PYOPS_ERROR_VALUE, "x is NULL");
  CHECK_FAILS(pyops_abs_run(plan, pixels, planes, NULL), PYOPS_ERROR_TYPE, "made for transpose");
  pyops_plan_destroy(plan);
}

static void test_bad_arguments(void) {
  const int32_t twice[] = {1, -1}, outside[] = {2, 0};
  const pyops_layout signed_bytes = {PYOPS_INT8, 2, kTall, NULL};
  const pyops_layout floats = {PYOPS_FLOAT32, 2, kWide, NULL};
  const pyops_layout scalar = {PYOPS_UINT8, PYOPS_SCALAR, NULL, NULL};
  pyops_plan* plan = NULL;
  CHECK_FAILS(pyops_transpose_plan(&kBytes, &kTallBytes, twice, &plan), PYOPS_ERROR_VALUE,
              "axis 1 twice");
  CHECK_FAILS(pyops_transpose_plan(&kBytes, &kTallBytes, outside, &plan), PYOPS_ERROR_VALUE,
              "axis 2 is out of bounds");
  CHECK_FAILS(pyops_transpose_plan(&kBytes, &kBytes, NULL, &plan), PYOPS_ERROR_VALUE, "(3, 2)");
  CHECK_FAILS(pyops_transpose_plan(&kBytes, &signed_bytes, NULL, &plan), PYOPS_ERROR_TYPE, "int8");
  CHECK_FAILS(pyops_transpose_plan(&floats, &kTallBytes, NULL, &plan), PYOPS_ERROR_TYPE, "float32");
  CHECK_FAILS(pyops_transpose_plan(&scalar, &kBytes, NULL, &plan), PYOPS_ERROR_VALUE, "scalar");
  CHECK(plan == NULL);
}

int main(void) {
  test_axes_and_casts();
  test_a_plan_turns_pixels_into_planes();
  test_bad_arguments();
  return failures != 0;
}
