// Reads many ndarray objects at once, which takes Python a microsecond or two each.

#include <algorithm>
#include <cstdint>

#include "core/portable.h"

namespace {

// What follows the object's header, by NumPy's ABI.
struct Ndarray {
  const char* data;
  int rank;
  const int64_t* shape;
  const int64_t* strides;
  const void* base;
  const void* dtype;
};

}  // namespace

// Each of `objects` is `offset` bytes before such fields, and is replaced by its data's address.
// Returns 0 unless all have the rank and the very dtype object of the first.
PYOPS_PRIVATE_API int32_t pyops_private_read_ndarrays(const char** objects, int64_t count,
                                                      int64_t offset, int64_t* shapes,
                                                      int64_t* strides) {
  const auto fields = [&](int64_t k) {
    return reinterpret_cast<const Ndarray*>(objects[k] + offset);
  };
  const Ndarray* const first = fields(0);
  for (int64_t k = 0; k < count; ++k) {
    const Ndarray* const array = fields(k);
    if (array->rank != first->rank || array->dtype != first->dtype) return 0;
    shapes = std::copy_n(array->shape, array->rank, shapes);
    strides = std::copy_n(array->strides, array->rank, strides);
    objects[k] = array->data;
  }
  return 1;
}
