// pad_batch without a Python object for each array, and without a kept plan: a ragged batch never
// comes twice. pyops/_arrays/batches.py describes the table that passes between these functions.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/portable.h"
#include "ops/pad_batch.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

struct Object;

// What is used of CPython's stable ABI. It is looked up, so that C programs need no interpreter.
struct Python {
  template <class T>
  static T* find(const char* name) {
    return reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
  }

  struct Sequence {
    Object* type;
    int64_t (*size)(Object*);
    Object* (*item)(Object*, int64_t);
  };

  Sequence tuple{find<Object>("PyTuple_Type"), find<int64_t(Object*)>("PyTuple_Size"),
                 find<Object*(Object*, int64_t)>("PyTuple_GetItem")};
  Sequence list{find<Object>("PyList_Type"), find<int64_t(Object*)>("PyList_Size"),
                find<Object*(Object*, int64_t)>("PyList_GetItem")};
  Object* int_type = find<Object>("PyLong_Type");
  Object* float_type = find<Object>("PyFloat_Type");
  long long (*as_int)(Object*,
                      int*) = find<long long(Object*, int*)>("PyLong_AsLongLongAndOverflow");
  double (*as_float)(Object*) = find<double(Object*)>("PyFloat_AsDouble");
  int (*compare)(Object*, Object*,
                 int) = find<int(Object*, Object*, int)>("PyObject_RichCompareBool");
  Object* (*new_bytes)(const char*,
                       int64_t) = find<Object*(const char*, int64_t)>("PyBytes_FromStringAndSize");
  int64_t* (*words_of)(Object*) = find<int64_t*(Object*)>("PyBytes_AsString");
  void (*release)(Object*) = find<void(Object*)>("Py_DecRef");

  bool are_equal(Object* a, Object* b) const { return a == b || compare(a, b, 2) == 1; }
};

const Python& python() {
  static const Python found;
  return found;
}

// An object's header ends with its type.
Object* type_of(Object* object, int64_t header_size) {
  return reinterpret_cast<Object**>(reinterpret_cast<char*>(object) + header_size)[-1];
}

// What follows the header, by NumPy's ABI.
struct Ndarray {
  const char* data;
  int rank;
  const int64_t* shape;
  const int64_t* strides;
  Object* base;
  Object* dtype;
};

struct Table {
  enum { kCount, kRank, kFloats, kLeast, kGreatest, kHeadWords };

  static int64_t words(int64_t count, int rank) {
    return kHeadWords + rank + count * (1 + 2 * rank);
  }

  explicit Table(int64_t* words)
      : head(words),
        largest(head + kHeadWords),
        pointers(largest + head[kRank]),
        shapes(pointers + head[kCount]),
        strides(shapes + head[kCount] * head[kRank]) {}

  static Table started(int64_t* words, int64_t count, int rank) {
    std::fill_n(words, kHeadWords + rank, 0);
    words[kCount] = count;
    words[kRank] = rank;
    return Table(words);
  }

  int64_t *head, *largest, *pointers, *shapes, *strides;
};

// Returns false at the first item that is no Number. A Python int is a double too.
template <class Number>
bool read_cells(Object* rows, int64_t header_size, const Table& table) {
  const Python& py = python();
  Number least = 0;
  Number greatest = 0;
  for (int64_t k = 0; k < table.head[Table::kCount]; ++k) {
    Object* const row = py.tuple.item(rows, k);
    const auto item_of = type_of(row, header_size) == py.list.type ? py.list.item : py.tuple.item;
    for (int64_t n = 0; n < table.shapes[k]; ++n) {
      Object* const item = item_of(row, n);
      Object* const type = type_of(item, header_size);
      const bool is_int = type == py.int_type;
      if (!is_int && (std::is_integral_v<Number> || type != py.float_type)) return false;
      int overflows = 0;
      const Number value = is_int ? Number(py.as_int(item, &overflows)) : Number(py.as_float(item));
      if (overflows) return false;
      reinterpret_cast<Number*>(table.pointers[k])[n] = value;
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
  table.head[Table::kFloats] = std::is_floating_point_v<Number>;
  table.head[Table::kLeast] = bit_cast<int64_t>(least);
  table.head[Table::kGreatest] = bit_cast<int64_t>(greatest);
  return true;
}

// What stays the same from call to call. The padded axes follow it.
struct Settings {
  int64_t device;
  int64_t from_dtype;
  int64_t stride_unit;
  int64_t to_dtype;
  int64_t wants_mask;
  int64_t wants_lengths;
  int64_t axis_count;
};

}  // namespace
}  // namespace pyops

using namespace pyops;

// These two are called with the GIL, and take a tuple that is not empty. They return the table as a
// new bytes object, which is empty if the rows are not all alike.

PYOPS_PRIVATE_API Object* pyops_private_read_ndarrays(Object* rows, int32_t header_size) {
  const Python& py = python();
  const auto fields = [&](Object* array) -> const Ndarray& {
    return *reinterpret_cast<Ndarray*>(reinterpret_cast<char*>(array) + header_size);
  };
  Object* const first = py.tuple.item(rows, 0);
  const int64_t count = py.tuple.size(rows);
  const int rank = fields(first).rank;
  Object* const bytes = py.new_bytes(nullptr, Table::words(count, rank) * sizeof(int64_t));
  if (bytes == nullptr) return nullptr;
  const Table table = Table::started(py.words_of(bytes), count, rank);
  for (int64_t k = 0; k < count; ++k) {
    Object* const row = py.tuple.item(rows, k);
    if (type_of(row, header_size) != type_of(first, header_size) || fields(row).rank != rank ||
        !py.are_equal(fields(row).dtype, fields(first).dtype)) {
      return py.release(bytes), py.new_bytes(nullptr, 0);
    }
    const Ndarray& array = fields(row);
    table.pointers[k] = reinterpret_cast<int64_t>(array.data);
    for (int axis = 0; axis < rank; ++axis) {
      table.shapes[k * rank + axis] = array.shape[axis];
      table.strides[k * rank + axis] = array.strides[axis];
      table.largest[axis] = std::max(table.largest[axis], array.shape[axis]);
    }
  }
  return bytes;
}

// For lists and tuples of Python's ints and floats. Their cells follow the table.
PYOPS_PRIVATE_API Object* pyops_private_read_lists(Object* rows, int32_t header_size) {
  const Python& py = python();
  const auto size_of = [&](int64_t k) {
    Object* const row = py.tuple.item(rows, k);
    Object* const type = type_of(row, header_size);
    return type == py.list.type    ? py.list.size(row)
           : type == py.tuple.type ? py.tuple.size(row)
                                   : -1;
  };
  const int64_t count = py.tuple.size(rows);
  int64_t cells = 0;
  for (int64_t k = 0; k < count; ++k) {
    if (size_of(k) < 0) return py.new_bytes(nullptr, 0);
    cells += size_of(k);
  }
  if (cells == 0) return py.new_bytes(nullptr, 0);
  Object* const bytes = py.new_bytes(nullptr, (Table::words(count, 1) + cells) * sizeof(int64_t));
  if (bytes == nullptr) return nullptr;
  const Table table = Table::started(py.words_of(bytes), count, 1);
  int64_t* next = table.strides + count;
  for (int64_t k = 0; k < count; next += table.shapes[k++]) {
    table.pointers[k] = reinterpret_cast<int64_t>(next);
    table.shapes[k] = size_of(k);
    table.strides[k] = sizeof(int64_t);
    *table.largest = std::max(*table.largest, table.shapes[k]);
  }
  if (read_cells<int64_t>(rows, header_size, table) ||
      read_cells<double>(rows, header_size, table)) {
    return bytes;
  }
  return py.release(bytes), py.new_bytes(nullptr, 0);
}

// `call` holds the stream, the pointers of the C-ordered results that are wanted, the shape of the
// first, and then the fill value.
PYOPS_PRIVATE_API pyops_status pyops_private_pad_batch(const Settings* settings, int64_t* words,
                                                       const int64_t* call) {
  return guard([&] {
    const Table table(words);
    const int64_t count = table.head[Table::kCount];
    const int32_t rank = table.head[Table::kRank];
    const int64_t columns = settings->axis_count;
    const auto* const axes = reinterpret_cast<const BatchRequest::PaddedAxis*>(settings + 1);
    const int result_count = 1 + settings->wants_mask + settings->wants_lengths;
    const int64_t* const shape = call + 1 + result_count;

    Shape mask_shape;
    for (int k = -1; settings->wants_mask && k < rank; ++k) {
      const auto is_it = [k](const auto& padded) { return padded.axis == k; };
      if (k < 0 || std::any_of(axes, axes + columns, is_it)) mask_shape.push_back(shape[k + 1]);
    }
    const int64_t lengths_shape[] = {count, columns};
    const int32_t dtype = settings->to_dtype;
    const pyops_layout out{dtype, rank + 1, shape, nullptr};
    const pyops_layout mask{PYOPS_BOOL, int32_t(columns + 1), mask_shape.data(), nullptr};
    const pyops_layout lengths{PYOPS_INT64, columns == 1 ? 1 : 2, lengths_shape, nullptr};
    const pyops_layout scalar{dtype, PYOPS_SCALAR, nullptr, nullptr};
    const PlanPointer plan = plan_batch({&out,
                                         settings->wants_mask ? &mask : nullptr,
                                         settings->wants_lengths ? &lengths : nullptr,
                                         {axes, columns},
                                         {&settings->from_dtype, 1},
                                         {table.shapes, count * rank},
                                         {table.strides, count * rank},
                                         settings->stride_unit,
                                         {0, 0, &scalar, nullptr, nullptr, nullptr, nullptr}});

    std::vector<void*> arrays(result_count + count);
    std::memcpy(arrays.data(), call + 1, result_count * sizeof(void*));
    std::memcpy(&arrays[result_count], table.pointers, count * sizeof(void*));
    const Context context{int(settings->device), reinterpret_cast<void*>(call[0])};
    if (!cuda::kBuilt && !context.on_cpu()) cuda::require_device(context.device);
    plan->run(arrays.data(), shape + rank + 1, context);
  });
}
