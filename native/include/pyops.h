/* pyops: array operators at the speed of a memory copy, on the CPU and on CUDA.
 *
 * Every function may be called from any thread. A function that can fail returns a status, and
 * checks its arguments before it writes anything. Sizes are 64-bit, and strides count bytes. */
#ifndef PYOPS_H
#define PYOPS_H

#include <stdint.h>

#if defined(__GNUC__)
#define PYOPS_API __attribute__((visibility("default")))
#else
#define PYOPS_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Version and errors ---- */

#define PYOPS_VERSION 300 /* major * 10000 + minor * 100 + patch */

/* The PYOPS_VERSION of the library that is loaded. */
PYOPS_API int32_t pyops_version(void);

typedef int32_t pyops_status;
enum {
  PYOPS_OK = 0,
  PYOPS_ERROR_VALUE = 1,
  PYOPS_ERROR_TYPE = 2,
  PYOPS_ERROR_INDEX = 3,
  PYOPS_ERROR_MEMORY = 4,
  PYOPS_ERROR_CUDA = 5,
  PYOPS_ERROR_UNSUPPORTED = 6
};

/* Why this thread's latest failing call failed. Never NULL; valid until its next failure. */
PYOPS_API const char* pyops_last_error(void);

/* ---- Where work runs ---- */

#define PYOPS_CPU (-1)

/* A NULL context means the CPU. CPU calls return when the result is written; CUDA calls return
 * when the work is queued, and leave the thread's current device as it was. */
typedef struct pyops_context {
  uint32_t size;        /* sizeof(pyops_context) */
  int32_t device;       /* PYOPS_CPU, or the number of a CUDA device */
  void* stream;         /* a cudaStream_t; NULL on the CPU and for the default stream */
  void* scratch;        /* on the device and 16-byte aligned, or NULL to have it allocated */
  int64_t scratch_size; /* bytes at `scratch`: at least what pyops_plan_scratch_size gives */
} pyops_context;

/* The most threads that one CPU call uses, the caller's included: 1 to 1024. They all compute in
 * the caller's floating-point mode. */
PYOPS_API pyops_status pyops_set_num_threads(int32_t count);
PYOPS_API pyops_status pyops_get_num_threads(int32_t* count);

/* Where CUDA cannot be used, stores 0 and fails with a message that says why. */
PYOPS_API pyops_status pyops_cuda_device_count(int32_t* count);

/* ---- Plans ---- */

/* An operator prepared for one layout. It is immutable, holds no pointers to data and belongs to
 * no device, so any number of threads may run it at once. */
typedef struct pyops_plan pyops_plan;

/* Queued CUDA work does not need its plan. NULL is ignored. */
PYOPS_API void pyops_plan_destroy(pyops_plan* plan);

PYOPS_API pyops_status pyops_plan_scratch_size(const pyops_plan* plan, int32_t device,
                                               int64_t* bytes);

/* ---- Remap: pad, crop and flip ---- */

#define PYOPS_MAX_RANK 64

enum {
  PYOPS_MODE_CONSTANT = 0,  /* 0 0 | 1 2 3 | 0 0 */
  PYOPS_MODE_EDGE = 1,      /* 1 1 | 1 2 3 | 3 3 */
  PYOPS_MODE_REFLECT = 2,   /* 3 2 | 1 2 3 | 2 1 */
  PYOPS_MODE_SYMMETRIC = 3, /* 2 1 | 1 2 3 | 3 2 */
  PYOPS_MODE_WRAP = 4,      /* 2 3 | 1 2 3 | 1 2 */

  /* NumPy's computed modes, which only pyops_pad takes. */
  PYOPS_MODE_LINEAR_RAMP = 5,
  PYOPS_MODE_MAXIMUM = 6,
  PYOPS_MODE_MINIMUM = 7,
  PYOPS_MODE_MEAN = 8,
  PYOPS_MODE_MEDIAN = 9,
  PYOPS_MODE_REFLECT_ODD = 10,  /* -1 0 | 1 2 3 | 4 5 */
  PYOPS_MODE_SYMMETRIC_ODD = 11 /*  0 1 | 1 2 3 | 3 4 */
};

/* One axis. It is reversed, then cropped, then padded, and gives extent + before + after cells. */
typedef struct pyops_dim_info {
  int64_t extent;      /* cells in the input */
  int64_t in_stride;   /* any value, zero and negative ones too */
  int64_t out_stride;  /* any value that keeps the result's cells apart */
  int64_t before;      /* cells to add at the start; a negative count crops */
  int64_t after;       /* likewise at the end */
  int32_t mode;        /* a PYOPS_MODE_ value */
  int32_t reversed;    /* 0 or 1 */
  int64_t reserved[2]; /* zeros */
} pyops_dim_info;

/* Sets the strides in `dims` to those of a C-ordered input and a C-ordered result. */
PYOPS_API pyops_status pyops_dim_info_set_dense_strides(pyops_dim_info* dims, int32_t rank,
                                                        int64_t element_size);

PYOPS_API pyops_status pyops_remap_plan(const pyops_dim_info* dims, int32_t rank,
                                        int64_t element_size, pyops_plan** plan);

/* `in` and `out` point at the cell whose indices are all 0, need no alignment, and must span
 * separate ranges of addresses. `fill` is one element in host memory, read before the call
 * returns, or NULL for zero bytes. */
PYOPS_API pyops_status pyops_remap_run(const pyops_plan* plan, const void* in, const void* fill,
                                       void* out, const pyops_context* context);

/* Plans and runs in one call. */
PYOPS_API pyops_status pyops_remap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                                   const void* in, const void* fill, void* out,
                                   const pyops_context* context);

/* ---- Layouts, for every other operator ---- */

enum {
  PYOPS_BOOL = 1, /* one byte; any that is not 0 is true */
  PYOPS_INT8 = 2,
  PYOPS_INT16 = 3,
  PYOPS_INT32 = 4,
  PYOPS_INT64 = 5,
  PYOPS_UINT8 = 6,
  PYOPS_UINT16 = 7,
  PYOPS_UINT32 = 8,
  PYOPS_UINT64 = 9,
  PYOPS_FLOAT16 = 10,
  PYOPS_BFLOAT16 = 11,
  PYOPS_FLOAT32 = 12,
  PYOPS_FLOAT64 = 13,
  PYOPS_COMPLEX64 = 14,
  PYOPS_COMPLEX128 = 15,
  PYOPS_SWAPPED = 256 /* added to one of those: its bytes are in the other order */
};

/* The dtype of elements that are only moved. */
#define PYOPS_OPAQUE(bytes) (-(int32_t)(bytes))

/* As a rank: the input is one element of 1, 2, 4, 8 or 16 bytes in host memory, whatever the
 * device. It is read before the call returns. */
#define PYOPS_SCALAR (-1)

/* An array's pointer is that of its cell with all indices 0. An array that is not aligned, or not
 * of the dtype that the operator computes in, or large and in another order than the rest, is
 * copied through scratch memory. */
typedef struct pyops_layout {
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* NULL for C order */
} pyops_layout;

/* ---- The complete pad, its gradient, halos and batches ----
 *
 * No result may overlap an input. */

/* NULL stands for a struct of zeros. A plan copies what it needs of the memory that this points to.
 * A table has two entries for each axis: before, then after. */
typedef struct pyops_pad_options {
  uint32_t size;    /* sizeof(pyops_pad_options) */
  int32_t reserved; /* zero */

  /* Cells in constant mode are zero bytes, or those of an array of the result's dtype that
   * broadcasts to the result. It is `host_constant`, whatever the device; if that is NULL, it is
   * the `constant` that each run is given. */
  const pyops_layout* constant_layout;
  const void* host_constant;

  const void* constant_values; /* instead, a table of elements; later axes win the corners */
  const double* end_values;    /* a table for ramps, of pairs if the dtype is complex; NULL for 0 */
  const int64_t* stat_length;  /* a table of the cells that a statistic takes; NULL for all */
} pyops_pad_options;

/* If one axis has a computed mode, all that are extended must. They are computed from the first
 * axis to the last, each from the pads of those before. */
PYOPS_API pyops_status pyops_pad_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                      const pyops_pad_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_pad_run(const pyops_plan* plan, const void* x, const void* constant,
                                     void* out, const pyops_context* context);
PYOPS_API pyops_status pyops_pad(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                 const pyops_pad_options* options, const void* x,
                                 const void* constant, void* out, const pyops_context* context);

/* `dims` are those of the pad, with no axis reversed: in_stride is dx's, and out_stride is grad's.
 */
PYOPS_API pyops_status pyops_pad_grad_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                           pyops_plan** plan);
PYOPS_API pyops_status pyops_pad_grad_run(const pyops_plan* plan, const void* grad, void* dx,
                                          const pyops_context* context);
PYOPS_API pyops_status pyops_pad_grad(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                      const void* grad, void* dx, const pyops_context* context);

/* Writes the pads of `a` from its interior. `extent` is the interior's, out_stride is the array's,
 * and in_stride is not used. */
PYOPS_API pyops_status pyops_fill_halo_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                            const pyops_pad_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_fill_halo_run(const pyops_plan* plan, const void* constant, void* a,
                                           const pyops_context* context);
PYOPS_API pyops_status pyops_fill_halo(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                       const pyops_pad_options* options, const void* constant,
                                       void* a, const pyops_context* context);

/* Pads `count` arrays into one, whose first axis has `batch_stride`. `dims` holds `rank` records
 * for each array in turn, and they all give the same lengths and out_strides. `arrays` is a table
 * of pointers in host memory, read before the call returns. */
PYOPS_API pyops_status pyops_pad_batch_plan(const pyops_dim_info* dims, int64_t count, int32_t rank,
                                            int32_t dtype, int64_t batch_stride,
                                            const pyops_pad_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_pad_batch_run(const pyops_plan* plan, const void* const* arrays,
                                           const void* constant, void* out,
                                           const pyops_context* context);
PYOPS_API pyops_status pyops_pad_batch(const pyops_dim_info* dims, int64_t count, int32_t rank,
                                       int32_t dtype, int64_t batch_stride,
                                       const pyops_pad_options* options, const void* const* arrays,
                                       const void* constant, void* out,
                                       const pyops_context* context);

/* ---- where and abs ----
 *
 * Inputs broadcast to the result, and are converted to its dtype. A result may be exactly one of
 * the inputs; any other overlap is refused. */

PYOPS_API pyops_status pyops_where_plan(const pyops_layout* condition, const pyops_layout* x,
                                        const pyops_layout* y, const pyops_layout* out,
                                        pyops_plan** plan);
PYOPS_API pyops_status pyops_where_run(const pyops_plan* plan, const void* condition, const void* x,
                                       const void* y, void* out, const pyops_context* context);
PYOPS_API pyops_status pyops_where(const pyops_layout* condition_layout,
                                   const pyops_layout* x_layout, const pyops_layout* y_layout,
                                   const pyops_layout* out_layout, const void* condition,
                                   const void* x, const void* y, void* out,
                                   const pyops_context* context);

/* The condition, dx and dy broadcast to grad. A result whose layout is NULL is left out. */
PYOPS_API pyops_status pyops_where_grad_plan(const pyops_layout* grad,
                                             const pyops_layout* condition, const pyops_layout* dx,
                                             const pyops_layout* dy, pyops_plan** plan);
PYOPS_API pyops_status pyops_where_grad_run(const pyops_plan* plan, const void* grad,
                                            const void* condition, void* dx, void* dy,
                                            const pyops_context* context);
PYOPS_API pyops_status pyops_where_grad(const pyops_layout* grad_layout,
                                        const pyops_layout* condition_layout,
                                        const pyops_layout* dx_layout,
                                        const pyops_layout* dy_layout, const void* grad,
                                        const void* condition, void* dx, void* dy,
                                        const pyops_context* context);

/* For a complex x, out and grad are real, and dx is complex. */
PYOPS_API pyops_status pyops_abs_plan(const pyops_layout* x, const pyops_layout* out,
                                      pyops_plan** plan);
PYOPS_API pyops_status pyops_abs_run(const pyops_plan* plan, const void* x, void* out,
                                     const pyops_context* context);
PYOPS_API pyops_status pyops_abs(const pyops_layout* x_layout, const pyops_layout* out_layout,
                                 const void* x, void* out, const pyops_context* context);

PYOPS_API pyops_status pyops_abs_grad_plan(const pyops_layout* grad, const pyops_layout* x,
                                           const pyops_layout* dx, pyops_plan** plan);
PYOPS_API pyops_status pyops_abs_grad_run(const pyops_plan* plan, const void* grad, const void* x,
                                          void* dx, const pyops_context* context);
PYOPS_API pyops_status pyops_abs_grad(const pyops_layout* grad_layout, const pyops_layout* x_layout,
                                      const pyops_layout* dx_layout, const void* grad,
                                      const void* x, void* dx, const pyops_context* context);

/* ---- index_sample ----
 *
 * out[i, j] = x[i, index[i, j]], along any axis. All arrays have one rank, and the other axes of x
 * and index broadcast to out. Indices from -n to -1 count from the end. No result may overlap an
 * input. After PYOPS_ERROR_INDEX the result's contents are unspecified. */

/* What an index outside the axis does. */
enum {
  PYOPS_INDEX_RAISE = 0, /* PYOPS_ERROR_INDEX; on CUDA the call waits for the stream */
  PYOPS_INDEX_FILL = 1,  /* gives the fill value, and no gradient */
  PYOPS_INDEX_CLIP = 2,  /* picks the nearest end; here no index counts from the end, so -1 is 0 */
  PYOPS_INDEX_WRAP = 3
};

typedef struct pyops_index_options {
  uint32_t size; /* sizeof(pyops_index_options) */
  int32_t axis;  /* a negative one counts from the end */
  int32_t mode;  /* a PYOPS_INDEX_ value */
  int32_t has_ignore_index;
  int64_t ignore_index;  /* acts as PYOPS_INDEX_FILL does, in every mode */
  int32_t allow_atomics; /* the gradient's bits may then vary from run to run */
  int32_t reserved;      /* zero */
} pyops_index_options;

/* The fill value has the dtype of x and the rank 0 or PYOPS_SCALAR. A NULL layout means zero bytes.
 */
PYOPS_API pyops_status pyops_index_sample_plan(const pyops_layout* x, const pyops_layout* index,
                                               const pyops_layout* fill, const pyops_layout* out,
                                               const pyops_index_options* options,
                                               pyops_plan** plan);
PYOPS_API pyops_status pyops_index_sample_run(const pyops_plan* plan, const void* x,
                                              const void* index, const void* fill, void* out,
                                              const pyops_context* context);
PYOPS_API pyops_status pyops_index_sample(
    const pyops_layout* x_layout, const pyops_layout* index_layout, const pyops_layout* fill_layout,
    const pyops_layout* out_layout, const pyops_index_options* options, const void* x,
    const void* index, const void* fill, void* out, const pyops_context* context);

PYOPS_API pyops_status pyops_index_sample_grad_plan(const pyops_layout* grad,
                                                    const pyops_layout* index,
                                                    const pyops_layout* dx,
                                                    const pyops_index_options* options,
                                                    pyops_plan** plan);
PYOPS_API pyops_status pyops_index_sample_grad_run(const pyops_plan* plan, const void* grad,
                                                   const void* index, void* dx,
                                                   const pyops_context* context);
PYOPS_API pyops_status pyops_index_sample_grad(const pyops_layout* grad_layout,
                                               const pyops_layout* index_layout,
                                               const pyops_layout* dx_layout,
                                               const pyops_index_options* options, const void* grad,
                                               const void* index, void* dx,
                                               const pyops_context* context);

/* ---- scatter ----
 *
 * The inverse of index_sample: `values` stands for its result, and `out` for its x. The result has
 * the same bits on every run. */

/* What a cell becomes that something reaches. The first three include the cell of `into`. */
enum {
  PYOPS_REDUCE_SUM = 0,  /* integers wrap */
  PYOPS_REDUCE_MAX = 1,  /* a NaN wins */
  PYOPS_REDUCE_MIN = 2,  /* likewise */
  PYOPS_REDUCE_MEAN = 3, /* of floats */
  PYOPS_REDUCE_LAST = 4  /* in C order; of any dtype */
};

/* A cell that nothing reaches is that of `into`, or 0 if that layout is NULL. `into` may be `out`
 * itself. Then only the cells that are reached are touched, and none after PYOPS_ERROR_INDEX. */
PYOPS_API pyops_status pyops_scatter_plan(const pyops_layout* values, const pyops_layout* index,
                                          const pyops_layout* into, const pyops_layout* out,
                                          const pyops_index_options* options, int32_t reduce,
                                          pyops_plan** plan);
PYOPS_API pyops_status pyops_scatter_run(const pyops_plan* plan, const void* values,
                                         const void* index, const void* into, void* out,
                                         const pyops_context* context);
PYOPS_API pyops_status pyops_scatter(const pyops_layout* values_layout,
                                     const pyops_layout* index_layout,
                                     const pyops_layout* into_layout,
                                     const pyops_layout* out_layout,
                                     const pyops_index_options* options, int32_t reduce,
                                     const void* values, const void* index, const void* into,
                                     void* out, const pyops_context* context);

/* ---- transpose ----
 *
 * Axis k of `out` is axis axes[k] of x. A negative one counts from the end, and NULL reverses them
 * all. `out` may have another dtype than x, if no value can wrap or lose a fraction or an imaginary
 * part, and must not overlap x. Arrays of any alignment and byte order are used in place. */

PYOPS_API pyops_status pyops_transpose_plan(const pyops_layout* x, const pyops_layout* out,
                                            const int32_t* axes, pyops_plan** plan);
PYOPS_API pyops_status pyops_transpose_run(const pyops_plan* plan, const void* x, void* out,
                                           const pyops_context* context);
PYOPS_API pyops_status pyops_transpose(const pyops_layout* x_layout, const pyops_layout* out_layout,
                                       const int32_t* axes, const void* x, void* out,
                                       const pyops_context* context);

/* ---- crop ----
 *
 * Takes a window from a source for each row of `start`, which is integers of shape (B, k). Axis 0
 * of x holds the sources: B of them, or 1, or any number with `samples`. If `start` has the shape
 * (k,), no array has that axis. `out` has the axes of x, in their order, so its strides say how
 * they are permuted; its extents are the window's. Cell i of a window is the source's cell start +
 * i, or outside the source what the axis's mode gives. No result may overlap an input. Arrays of
 * any alignment and byte order are read in place. */

/* An argument whose layout is NULL is left out. Any but `samples` may be a PYOPS_SCALAR. */
typedef struct pyops_crop_options {
  uint32_t size;        /* sizeof(pyops_crop_options) */
  int32_t axis_count;   /* k */
  const int32_t* axes;  /* the axis of each column of `start`; a negative one counts from the end */
  const int32_t* modes; /* PYOPS_MODE_CONSTANT to PYOPS_MODE_WRAP for each; NULL for constant */

  const pyops_layout* samples; /* B integers that pick the sources; -n to -1 count from the end */
  const pyops_layout* flip;    /* booleans that broadcast to `start`; true reverses the window */
  /* The next three broadcast to `out`. The constant has the dtype of x, or that which the cells of
   * x are converted to: the arithmetic's if they are normalised, and else the result's. */
  const pyops_layout* constant;
  const pyops_layout* mean; /* real; the result is (cell - mean) / std, constant cells too */
  const pyops_layout* std;

  /* If not 0, x is a list: that many layouts with no axis 0, and a table of their pointers in host
   * memory. They may differ in their strides, and in their extents on `axes`. */
  int64_t list_length;

  /* If 0, a sample out of range is PYOPS_ERROR_INDEX, and a CUDA call waits for the stream to
   * see them. Otherwise it picks the nearest source. */
  int32_t clamp_samples;
  int32_t reserved; /* zero */
} pyops_crop_options;

/* What each run reads. Those that the plan leaves out are ignored. */
typedef struct pyops_crop_data {
  const void* start;
  const void* samples;
  const void* flip;
  const void* constant;
  const void* mean;
  const void* std;
} pyops_crop_data;

/* `out` may have another dtype than x, if no value can wrap or lose a fraction or an imaginary
 * part. The arithmetic is in double precision if either has 64-bit numbers, and else in single. */
PYOPS_API pyops_status pyops_crop_plan(const pyops_layout* x, const pyops_layout* start,
                                       const pyops_layout* out, const pyops_crop_options* options,
                                       pyops_plan** plan);
PYOPS_API pyops_status pyops_crop_run(const pyops_plan* plan, const void* x,
                                      const pyops_crop_data* data, void* out,
                                      const pyops_context* context);
PYOPS_API pyops_status pyops_crop(const pyops_layout* x_layout, const pyops_layout* start_layout,
                                  const pyops_layout* out_layout, const pyops_crop_options* options,
                                  const void* x, const pyops_crop_data* data, void* out,
                                  const pyops_context* context);

/* grad stands for `out` and dx for x, which is no list. Both are floats, or both are complex.
 * The constant and the mean are ignored. */
PYOPS_API pyops_status pyops_crop_grad_plan(const pyops_layout* grad, const pyops_layout* start,
                                            const pyops_layout* dx,
                                            const pyops_crop_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_crop_grad_run(const pyops_plan* plan, const void* grad,
                                           const pyops_crop_data* data, void* dx,
                                           const pyops_context* context);
PYOPS_API pyops_status pyops_crop_grad(const pyops_layout* grad_layout,
                                       const pyops_layout* start_layout,
                                       const pyops_layout* dx_layout,
                                       const pyops_crop_options* options, const void* grad,
                                       const pyops_crop_data* data, void* dx,
                                       const pyops_context* context);

/* ---- resize ----
 *
 * crop, with each window stretched over its result. On an axis of m cells, cell i of the result is
 * centred at start + (i + 1/2) * extent / m, where the source's cell j covers [j, j + 1). Taps
 * outside the source are dropped, and the rest sum to 1. A cell whose centre is outside the source
 * is the constant. An integer source's values stay in its range, and an integer result is rounded
 * once. No result may overlap an input. Arrays of any alignment and byte order are read in place.
 */

enum {
  PYOPS_RESIZE_NEAREST = 0,      /* only moves cells, of any dtype */
  PYOPS_RESIZE_LINEAR = 1,       /* a triangle */
  PYOPS_RESIZE_CUBIC = 2,        /* Keys, with a = -0.5 */
  PYOPS_RESIZE_OPENCV_CUBIC = 3, /* Keys, with a = -0.75; taps outside repeat the edge cell */
  PYOPS_RESIZE_LANCZOS = 4,      /* three lobes */
  PYOPS_RESIZE_AREA = 5          /* the overlap with the result's cell */
};

/* An argument whose layout is NULL is left out. Any but `samples` may be a PYOPS_SCALAR. */
typedef struct pyops_resize_options {
  uint32_t size;       /* sizeof(pyops_resize_options) */
  int32_t axis_count;  /* k */
  const int32_t* axes; /* those that are resized; a negative one counts from the end */
  int32_t method;      /* a PYOPS_RESIZE_ value */
  int32_t antialias;   /* if not 0, the filter widens with the step where that is above 1 */
  int32_t crop_first;  /* if not 0, only the cells that a window touches are read */
  int32_t has_batch;   /* if not 0, axis 0 of x holds the sources, and that of `out` B windows */

  /* Real numbers that broadcast to (B, k), or without a batch to (k,). By default the start is 0,
   * and the extent is the source's. */
  const pyops_layout* start;
  const pyops_layout* extent;

  /* These are crop's. */
  const pyops_layout* samples;
  const pyops_layout* flip;
  const pyops_layout* constant;
  const pyops_layout* mean;
  const pyops_layout* std;
  int64_t list_length;

  /* If 0, a bad sample is PYOPS_ERROR_INDEX. A start that is not finite, or an extent that is not
   * finite and positive, is PYOPS_ERROR_VALUE. A CUDA call waits for the stream to see them.
   * Otherwise a bad sample picks the nearest source, and a bad window gives the constant. */
  int32_t unchecked;
  int32_t reserved; /* zero */
} pyops_resize_options;

/* What each run reads. Those that the plan leaves out are ignored, and NULL stands for all. */
typedef struct pyops_resize_data {
  const void* start;
  const void* extent;
  const void* samples;
  const void* flip;
  const void* constant;
  const void* mean;
  const void* std;
} pyops_resize_data;

/* `out` may have another dtype than x, as in crop, but is complex only if x is. */
PYOPS_API pyops_status pyops_resize_plan(const pyops_layout* x, const pyops_layout* out,
                                         const pyops_resize_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_resize_run(const pyops_plan* plan, const void* x,
                                        const pyops_resize_data* data, void* out,
                                        const pyops_context* context);
PYOPS_API pyops_status pyops_resize(const pyops_layout* x_layout, const pyops_layout* out_layout,
                                    const pyops_resize_options* options, const void* x,
                                    const pyops_resize_data* data, void* out,
                                    const pyops_context* context);

/* As in crop_grad. */
PYOPS_API pyops_status pyops_resize_grad_plan(const pyops_layout* grad, const pyops_layout* dx,
                                              const pyops_resize_options* options,
                                              pyops_plan** plan);
PYOPS_API pyops_status pyops_resize_grad_run(const pyops_plan* plan, const void* grad,
                                             const pyops_resize_data* data, void* dx,
                                             const pyops_context* context);
PYOPS_API pyops_status pyops_resize_grad(const pyops_layout* grad_layout,
                                         const pyops_layout* dx_layout,
                                         const pyops_resize_options* options, const void* grad,
                                         const pyops_resize_data* data, void* dx,
                                         const pyops_context* context);

/* ---- stitch ----
 *
 * The inverse of crop: `tiles` stands for its result, and `out` for its x. What lies outside is
 * dropped. The result has the same bits on every run. */

/* An argument whose layout is NULL is left out. */
typedef struct pyops_stitch_options {
  uint32_t size;               /* sizeof(pyops_stitch_options) */
  int32_t axis_count;          /* 1 to 4 */
  const int32_t* axes;         /* as in crop */
  const pyops_layout* samples; /* likewise */
  const pyops_layout* weight;  /* reals that broadcast to `tiles`; a mean divides by their sum */
  const pyops_layout* into;    /* as in scatter */
  int32_t reduce;              /* PYOPS_REDUCE_SUM, PYOPS_REDUCE_MEAN or PYOPS_REDUCE_LAST */
  int32_t clamp_samples;       /* as in crop */
} pyops_stitch_options;

typedef struct pyops_stitch_data {
  const void* start;
  const void* samples;
  const void* weight;
  const void* into;
} pyops_stitch_data;

PYOPS_API pyops_status pyops_stitch_plan(const pyops_layout* tiles, const pyops_layout* start,
                                         const pyops_layout* out,
                                         const pyops_stitch_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_stitch_run(const pyops_plan* plan, const void* tiles,
                                        const pyops_stitch_data* data, void* out,
                                        const pyops_context* context);
PYOPS_API pyops_status pyops_stitch(const pyops_layout* tiles_layout,
                                    const pyops_layout* start_layout,
                                    const pyops_layout* out_layout,
                                    const pyops_stitch_options* options, const void* tiles,
                                    const pyops_stitch_data* data, void* out,
                                    const pyops_context* context);

/* ---- erase ----
 *
 * `out` is x with boxes replaced by `value`, which broadcasts to x or is a PYOPS_SCALAR. `start` is
 * integers of shape (B, k), or (B, n, k) for n boxes a sample, or (k,) without a batch. `extent`
 * has that shape, or (k,). What lies outside x is ignored. If `out` is x, only the boxes are
 * written. */
PYOPS_API pyops_status pyops_erase_plan(const pyops_layout* x, const pyops_layout* start,
                                        const pyops_layout* extent, const pyops_layout* value,
                                        const pyops_layout* out, const int32_t* axes,
                                        int32_t axis_count, pyops_plan** plan);
PYOPS_API pyops_status pyops_erase_run(const pyops_plan* plan, const void* x, const void* start,
                                       const void* extent, const void* value, void* out,
                                       const pyops_context* context);
PYOPS_API pyops_status pyops_erase(const pyops_layout* x_layout, const pyops_layout* start_layout,
                                   const pyops_layout* extent_layout,
                                   const pyops_layout* value_layout, const pyops_layout* out_layout,
                                   const int32_t* axes, int32_t axis_count, const void* x,
                                   const void* start, const void* extent, const void* value,
                                   void* out, const pyops_context* context);

/* ---- Sequences: pack, unpack, masks, and the flip by lengths ----
 *
 * A padded array has the shape (B, L, ...), and a packed one (total, ...). `lengths` is integers of
 * any type that lie where the call runs. No result may overlap an input.
 *
 * A length that is negative or past its axis, offsets that fall, and a sample that ends past
 * `total` are PYOPS_ERROR_VALUE, and a CUDA call waits for the stream to see them. With `unchecked`
 * they are clamped, and nothing waits. */

/* NULL stands for a struct of zeros. Every field but `size` and `mode` is true if it is not 0. */
typedef struct pyops_sequence_options {
  uint32_t size;       /* sizeof(pyops_sequence_options) */
  int32_t mode;        /* PYOPS_MODE_CONSTANT to PYOPS_MODE_WRAP */
  int32_t pads_before; /* a sample is at the end of its row, not at the start */
  int32_t has_offsets; /* `lengths` holds the B + 1 places where the samples start and end */
  int32_t trims;       /* a sample may be longer than L, and loses cells on the padded side */
  int32_t unchecked;
} pyops_sequence_options;

/* Cells of `out` that come from no cell of x are zero bytes. In a mode other than the constant one,
 * this is the gradient of pyops_unpack: each cell sums those that it would be copied to. */
PYOPS_API pyops_status pyops_pack_plan(const pyops_layout* x, const pyops_layout* lengths,
                                       const pyops_layout* out,
                                       const pyops_sequence_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_pack_run(const pyops_plan* plan, const void* x, const void* lengths,
                                      void* out, const pyops_context* context);
PYOPS_API pyops_status pyops_pack(const pyops_layout* x_layout, const pyops_layout* lengths_layout,
                                  const pyops_layout* out_layout,
                                  const pyops_sequence_options* options, const void* x,
                                  const void* lengths, void* out, const pyops_context* context);

/* `constant` broadcasts to `out`, or is a PYOPS_SCALAR; a NULL layout means zero bytes. A sample
 * without cells takes it in every mode. */
PYOPS_API pyops_status pyops_unpack_plan(const pyops_layout* values, const pyops_layout* lengths,
                                         const pyops_layout* constant, const pyops_layout* out,
                                         const pyops_sequence_options* options, pyops_plan** plan);
PYOPS_API pyops_status pyops_unpack_run(const pyops_plan* plan, const void* values,
                                        const void* lengths, const void* constant, void* out,
                                        const pyops_context* context);
PYOPS_API pyops_status pyops_unpack(const pyops_layout* values_layout,
                                    const pyops_layout* lengths_layout,
                                    const pyops_layout* constant_layout,
                                    const pyops_layout* out_layout,
                                    const pyops_sequence_options* options, const void* values,
                                    const void* lengths, const void* constant, void* out,
                                    const pyops_context* context);

/* `out` is bool, and has the shape of `lengths` and one more axis. It always trims, and the CPU
 * always checks. */
PYOPS_API pyops_status pyops_sequence_mask_plan(const pyops_layout* lengths,
                                                const pyops_layout* out,
                                                const pyops_sequence_options* options,
                                                pyops_plan** plan);
PYOPS_API pyops_status pyops_sequence_mask_run(const pyops_plan* plan, const void* lengths,
                                               void* out, const pyops_context* context);
PYOPS_API pyops_status pyops_sequence_mask(const pyops_layout* lengths_layout,
                                           const pyops_layout* out_layout,
                                           const pyops_sequence_options* options,
                                           const void* lengths, void* out,
                                           const pyops_context* context);

/* Reduces each sample of packed `values` to one row of `out`, by a PYOPS_REDUCE_ value other than
 * the last. An empty one gives 0. Of the options it reads `has_offsets` and `unchecked`. */
PYOPS_API pyops_status pyops_segment_reduce_plan(const pyops_layout* values,
                                                 const pyops_layout* lengths,
                                                 const pyops_layout* out,
                                                 const pyops_sequence_options* options,
                                                 int32_t reduce, pyops_plan** plan);
PYOPS_API pyops_status pyops_segment_reduce_run(const pyops_plan* plan, const void* values,
                                                const void* lengths, void* out,
                                                const pyops_context* context);
PYOPS_API pyops_status pyops_segment_reduce(const pyops_layout* values_layout,
                                            const pyops_layout* lengths_layout,
                                            const pyops_layout* out_layout,
                                            const pyops_sequence_options* options, int32_t reduce,
                                            const void* values, const void* lengths, void* out,
                                            const pyops_context* context);

/* `mask` is (B, L) booleans or integers, and a cell is real where it is not 0. More such cells than
 * the packed array has are PYOPS_ERROR_VALUE, unless `unchecked`: then they count as padding. The
 * constant is one cell, and a NULL layout means zero bytes. */
PYOPS_API pyops_status pyops_pack_by_mask_plan(const pyops_layout* x, const pyops_layout* mask,
                                               const pyops_layout* out, int32_t unchecked,
                                               pyops_plan** plan);
PYOPS_API pyops_status pyops_pack_by_mask_run(const pyops_plan* plan, const void* x,
                                              const void* mask, void* out,
                                              const pyops_context* context);
PYOPS_API pyops_status pyops_unpack_by_mask_plan(const pyops_layout* values,
                                                 const pyops_layout* mask,
                                                 const pyops_layout* constant,
                                                 const pyops_layout* out, int32_t unchecked,
                                                 pyops_plan** plan);
PYOPS_API pyops_status pyops_unpack_by_mask_run(const pyops_plan* plan, const void* values,
                                                const void* mask, const void* constant, void* out,
                                                const pyops_context* context);

/* `out` is B + 1 int32: where each sample starts, and the last ends. `lengths` may be a mask. */
PYOPS_API pyops_status pyops_sequence_offsets_plan(const pyops_layout* lengths,
                                                   const pyops_layout* out, int32_t unchecked,
                                                   pyops_plan** plan);
PYOPS_API pyops_status pyops_sequence_offsets_run(const pyops_plan* plan, const void* lengths,
                                                  void* out, const pyops_context* context);

/* `out` is (total,) int64: each packed cell's place in its sample, and then zeros. */
PYOPS_API pyops_status pyops_sequence_positions_plan(const pyops_layout* lengths,
                                                     const pyops_layout* out, int32_t unchecked,
                                                     pyops_plan** plan);
PYOPS_API pyops_status pyops_sequence_positions_run(const pyops_plan* plan, const void* lengths,
                                                    void* out, const pyops_context* context);

typedef struct pyops_flip_options {
  uint32_t size;      /* sizeof(pyops_flip_options) */
  int32_t axis;       /* whose first cells are reversed; a negative one counts from the end */
  int32_t batch_axis; /* likewise; that of the samples */
  int32_t unchecked;
} pyops_flip_options;

/* `lengths` has the shape (B,). Before that it may have the first axes of x. */
PYOPS_API pyops_status pyops_flip_by_lengths_plan(const pyops_layout* x,
                                                  const pyops_layout* lengths,
                                                  const pyops_layout* out,
                                                  const pyops_flip_options* options,
                                                  pyops_plan** plan);
PYOPS_API pyops_status pyops_flip_by_lengths_run(const pyops_plan* plan, const void* x,
                                                 const void* lengths, void* out,
                                                 const pyops_context* context);
PYOPS_API pyops_status pyops_flip_by_lengths(const pyops_layout* x_layout,
                                             const pyops_layout* lengths_layout,
                                             const pyops_layout* out_layout,
                                             const pyops_flip_options* options, const void* x,
                                             const void* lengths, void* out,
                                             const pyops_context* context);

/* ---- roll ----
 *
 * Cell i of an axis of extent n goes to (i + shift) mod n. `out` may not overlap an input. */

typedef struct pyops_roll_options {
  uint32_t size;       /* sizeof(pyops_roll_options) */
  int32_t axis_count;  /* k, up to PYOPS_MAX_RANK */
  const int32_t* axes; /* a negative one counts from the end; the shifts of a repeated one add up */
  const int64_t* shifts; /* k of them in host memory, which the plan copies; or NULL */
  int32_t flat;          /* if not 0, `axes` rise and roll as one flattened axis, by one shift */
  int32_t backwards;     /* if not 0, the shifts are negated, which gives the gradient */
} pyops_roll_options;

/* Without options.shifts, each run reads `shift`: a PYOPS_SCALAR, or integers that broadcast to
 * (k,). Of rank 2 they broadcast to (B, k), and each sample of axis 0 has its own. */
PYOPS_API pyops_status pyops_roll_plan(const pyops_layout* x, const pyops_layout* shift,
                                       const pyops_layout* out, const pyops_roll_options* options,
                                       pyops_plan** plan);
PYOPS_API pyops_status pyops_roll_run(const pyops_plan* plan, const void* x, const void* shift,
                                      void* out, const pyops_context* context);
PYOPS_API pyops_status pyops_roll(const pyops_layout* x_layout, const pyops_layout* shift_layout,
                                  const pyops_layout* out_layout, const pyops_roll_options* options,
                                  const void* x, const void* shift, void* out,
                                  const pyops_context* context);

/* ---- Local response normalisation ----
 *
 * scale = k + alpha * (the sum of x^2 over a window of channels), and out = x * scale^-beta. All
 * arrays have one shape and a float dtype, and no result may overlap another array. The arithmetic
 * is in double precision for a float64 out or dx, and otherwise in single. */

typedef struct pyops_lrn_options {
  uint32_t size;  /* sizeof(pyops_lrn_options) */
  int32_t axis;   /* of the channels; a negative one counts from the end */
  int64_t window; /* channels in a window; those past the axis's ends count as zeros */
  int64_t before; /* how many of them come before its own: (window - 1) / 2 in ONNX and cuDNN */
  double alpha;
  double beta;
  double k;
  int32_t average;  /* if not 0, alpha is divided by `window` */
  int32_t reserved; /* zero */
} pyops_lrn_options;

/* The scale is left out if its layout is NULL. */
PYOPS_API pyops_status pyops_lrn_plan(const pyops_layout* x, const pyops_layout* out,
                                      const pyops_layout* scale, const pyops_lrn_options* options,
                                      pyops_plan** plan);
PYOPS_API pyops_status pyops_lrn_run(const pyops_plan* plan, const void* x, void* out, void* scale,
                                     const pyops_context* context);
PYOPS_API pyops_status pyops_lrn(const pyops_layout* x_layout, const pyops_layout* out_layout,
                                 const pyops_layout* scale_layout, const pyops_lrn_options* options,
                                 const void* x, void* out, void* scale,
                                 const pyops_context* context);

PYOPS_API pyops_status pyops_lrn_grad_plan(const pyops_layout* grad, const pyops_layout* x,
                                           const pyops_layout* dx, const pyops_lrn_options* options,
                                           pyops_plan** plan);
PYOPS_API pyops_status pyops_lrn_grad_run(const pyops_plan* plan, const void* grad, const void* x,
                                          void* dx, const pyops_context* context);
PYOPS_API pyops_status pyops_lrn_grad(const pyops_layout* grad_layout, const pyops_layout* x_layout,
                                      const pyops_layout* dx_layout,
                                      const pyops_lrn_options* options, const void* grad,
                                      const void* x, void* dx, const pyops_context* context);

#ifdef __cplusplus
}
#endif

#endif /* PYOPS_H */
