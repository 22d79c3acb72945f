/* pack, unpack, masks, the flip by lengths and roll as a C99 program sees them. */

#include "check.h"
#include "pyops.h"

static const int64_t padded_shape[] = {2, 3}, five = 5, three = 3, two = 2;
static const pyops_layout padded = {PYOPS_FLOAT32, 2, padded_shape, NULL};
static const pyops_layout packed = {PYOPS_FLOAT32, 1, &five, NULL};
static const pyops_layout per_sample = {PYOPS_INT32, 1, &two, NULL};
static const float x[] = {1, 2, 3, 4, 5, 6};
static const int32_t lengths[] = {2, 1}, too_long[] = {1, 4};

static void test_pack(void) {
  const float after[] = {1, 2, 4, 0, 0}, before[] = {2, 3, 6, 0, 0}, clamped[] = {3, 4, 5, 6, 0};
  const float sums[] = {1, 5, 15, 0, 0};
  pyops_sequence_options options = {sizeof options, PYOPS_MODE_CONSTANT, 1, 0, 0, 0};
  float out[5];
  CHECK(pyops_pack(&padded, &per_sample, &packed, NULL, x, lengths, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, after);
  CHECK(pyops_pack(&padded, &per_sample, &packed, &options, x, lengths, out, NULL) == PYOPS_OK);
  CHECK_FAILS(pyops_pack(&padded, &per_sample, &packed, &options, x, too_long, out, NULL),
              PYOPS_ERROR_VALUE, "length 4 at position 1");
  CHECK_SAME(out, before);
  options.unchecked = 1;
  CHECK(pyops_pack(&padded, &per_sample, &packed, &options, x, too_long, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, clamped);
  options.mode = PYOPS_MODE_EDGE, options.pads_before = 0;
  CHECK(pyops_pack(&padded, &per_sample, &packed, &options, x, lengths, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, sums);
  options.mode = PYOPS_MODE_MEAN;
  CHECK_FAILS(pyops_pack(&padded, &per_sample, &packed, &options, x, lengths, out, NULL),
              PYOPS_ERROR_VALUE, "expected an index mode");
}

static void test_unpack(void) {
  const pyops_layout scalar = {PYOPS_FLOAT32, PYOPS_SCALAR, NULL, NULL};
  const pyops_layout ends = {PYOPS_UINT8, 1, &three, NULL};
  const uint8_t offsets[] = {1, 1, 5}, falling[] = {1, 3, 2};
  const float fill = 9, filled[] = {1, 2, 9, 3, 9, 9}, trimmed[] = {0, 0, 0, 2, 3, 4};
  pyops_sequence_options options = {sizeof options, PYOPS_MODE_WRAP, 0, 1, 0, 0};
  pyops_plan* plan = NULL;
  float out[6];
  CHECK(pyops_unpack(&packed, &per_sample, &scalar, &padded, NULL, x, lengths, &fill, out, NULL) ==
        PYOPS_OK);
  CHECK_SAME(out, filled);
  CHECK_FAILS(pyops_unpack(&packed, &ends, NULL, &padded, &options, x, offsets, NULL, out, NULL),
              PYOPS_ERROR_VALUE, "offset 5 at position 2 ends a sample of more than the 3");
  options.trims = 1;
  CHECK(pyops_unpack_plan(&packed, &ends, NULL, &padded, &options, &plan) == PYOPS_OK);
  CHECK(pyops_unpack_run(plan, x, offsets, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, trimmed);
  CHECK_FAILS(pyops_unpack_run(plan, x, falling, NULL, out, NULL), PYOPS_ERROR_VALUE, "less than");
  CHECK_FAILS(pyops_pack_run(plan, x, offsets, out, NULL), PYOPS_ERROR_TYPE, "made for unpack");
  pyops_plan_destroy(plan);
  CHECK_FAILS(pyops_unpack_plan(&packed, &ends, NULL, &padded, NULL, &plan), PYOPS_ERROR_VALUE,
              "lengths has shape (3,); expected (2,)");
}

static void test_mask_and_flip(void) {
  const pyops_layout booleans = {PYOPS_BOOL, 2, padded_shape, NULL};
  const uint8_t expected[] = {1, 0, 0, 1, 1, 1};
  const float flipped[] = {2, 1, 3, 4, 5, 6};
  pyops_flip_options options = {sizeof options, -1, 0, 0};
  uint8_t mask[6];
  float out[6];
  CHECK(pyops_sequence_mask(&per_sample, &booleans, NULL, too_long, mask, NULL) == PYOPS_OK);
  CHECK_SAME(mask, expected);
  CHECK_FAILS(pyops_sequence_mask(&per_sample, &padded, NULL, lengths, out, NULL), PYOPS_ERROR_TYPE,
              "expected bool");
  CHECK(pyops_flip_by_lengths(&padded, &per_sample, &padded, &options, x, lengths, out, NULL) ==
        PYOPS_OK);
  CHECK_SAME(out, flipped);
  options.batch_axis = 1;
  CHECK_FAILS(pyops_flip_by_lengths(&padded, &per_sample, &padded, &options, x, lengths, out, NULL),
              PYOPS_ERROR_VALUE, "both 1");
}

static void test_roll(void) {
  const int64_t column_shape[] = {2, 1}, shifts[] = {1, -1};
  const pyops_layout column = {PYOPS_INT32, 2, column_shape, NULL};
  const pyops_layout scalar = {PYOPS_INT32, PYOPS_SCALAR, NULL, NULL};
  const int32_t axes[] = {0, -1};
  const float both[] = {5, 6, 4, 2, 3, 1}, flat[] = {5, 6, 1, 2, 3, 4}, own[] = {3, 1, 2, 5, 6, 4};
  pyops_roll_options options = {sizeof options, 2, NULL, NULL, 0, 0};
  float out[6];
  options.axes = axes, options.shifts = shifts;
  CHECK(pyops_roll(&padded, NULL, &padded, &options, x, NULL, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, both);
  options.shifts = NULL, options.flat = 1;
  CHECK(pyops_roll(&padded, &scalar, &padded, &options, x, lengths, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, flat);
  CHECK_FAILS(pyops_roll(&padded, &column, &padded, &options, x, lengths, out, NULL),
              PYOPS_ERROR_VALUE, "axis 0 holds the samples");
  options.axes = axes + 1, options.axis_count = 1, options.flat = 0, options.backwards = 1;
  CHECK(pyops_roll(&padded, &column, &padded, &options, x, lengths, out, NULL) == PYOPS_OK);
  CHECK_SAME(out, own);
  CHECK_FAILS(pyops_roll(&padded, &column, &padded, &options, out, lengths, out, NULL),
              PYOPS_ERROR_VALUE, "may overlap");
}

int main(void) {
  test_pack();
  test_unpack();
  test_mask_and_flip();
  test_roll();
  return failures != 0;
}
