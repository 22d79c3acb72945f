// Makes the ListTable of many ndarrays, or of many lists of numbers, with no Python frame for each.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/portable.h"
#include "core/reals.h"
#include "ops/list_table.h"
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
  Object* true_object = find<Object*(long)>("PyBool_FromLong")(1);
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

// A new bytes object, with room for `cells` after the table.
Object* new_table(int64_t count, int rank, int64_t cells) {
  const Python& py = python();
  Object* const bytes = py.new_bytes(nullptr, (ListTable::words(count, rank) + cells) * 8);
  if (bytes == nullptr) return nullptr;
  int64_t* const head = py.words_of(bytes);
  std::fill_n(head, ListTable::kHeadWords + rank, 0);
  head[ListTable::kCount] = count, head[ListTable::kRank] = rank, head[ListTable::kStrideUnit] = 1;
  return bytes;
}

Object* no_table(Object* begun = nullptr) {
  python().release(begun);
  return python().new_bytes(nullptr, 0);
}

void set_axis(const ListTable& table, int64_t item, int axis, int64_t extent, int64_t stride) {
  const int64_t at = item * table.head[ListTable::kRank] + axis;
  table.shapes[at] = extent, table.strides[at] = stride;
  table.largest[axis] = std::max(table.largest[axis], extent);
  table.head[ListTable::kUnevenAxes] |= uint64_t{extent != table.shapes[axis]} << axis;
  table.head[ListTable::kEmptyAxes] |= uint64_t{extent == 0} << axis;
}

// Calls read(cell, item, type) for each item of each row, until that returns false.
template <class Read>
bool read_cells(Object* rows, int64_t header_size, const ListTable& table, Read read) {
  const Python& py = python();
  for (int64_t k = 0; k < table.head[ListTable::kCount]; ++k) {
    Object* const row = py.tuple.item(rows, k);
    const auto item_of = type_of(row, header_size) == py.list.type ? py.list.item : py.tuple.item;
    char* cell = reinterpret_cast<char*>(table.pointers[k]);
    for (int64_t n = 0; n < table.shapes[k]; ++n, cell += table.strides[k]) {
      Object* const item = item_of(row, n);
      if (!read(cell, item, type_of(item, header_size))) return false;
    }
  }
  return true;
}

// For Python's ints, and with a double its floats too.
template <class Number>
bool read_numbers(Object* rows, int64_t header_size, const ListTable& table) {
  const Python& py = python();
  table.head[ListTable::kHoldsFloats] = std::is_floating_point_v<Number>;
  return read_cells(rows, header_size, table, [&](char* cell, Object* item, Object* type) {
    const bool is_int = type == py.int_type;
    if (!is_int && (std::is_integral_v<Number> || type != py.float_type)) return false;
    int overflows = 0;
    *reinterpret_cast<Number*>(cell) =
        is_int ? Number(py.as_int(item, &overflows)) : Number(py.as_float(item));
    return overflows == 0;
  });
}

// Calls take(cell) for each cell of one array, from an axis on.
template <class T, class Take>
void for_each_cell(const char* cells, const int64_t* shape, const int64_t* strides, int64_t rank,
                   Take& take) {
  const auto line = [&](auto stride) {
    for (int64_t k = 0; k < shape[0]; ++k) {
      T cell;
      std::memcpy(&cell, cells + k * stride, sizeof cell);
      take(cell);
    }
  };
  if (rank == 1) {
    return strides[0] == sizeof(T) ? line(std::integral_constant<int, sizeof(T)>{})
                                   : line(strides[0]);
  }
  for (int64_t k = 0; k < shape[0]; ++k) {
    for_each_cell<T>(cells + k * strides[0], shape + 1, strides + 1, rank - 1, take);
  }
}

template <class T>
bool cells_fit(const ListTable& table, DType to) {
  const int64_t rank = table.head[ListTable::kRank];
  const auto for_all = [&](auto take) {
    for (int64_t k = 0; k < table.head[ListTable::kCount]; ++k) {
      for_each_cell<T>(reinterpret_cast<const char*>(table.pointers[k]), table.shapes + k * rank,
                       table.strides + k * rank, rank, take);
    }
    return take.fits();
  };
  if constexpr (std::is_integral_v<T>) {
    // Counted from the least value that both dtypes hold, those that fit have only low bits.
    struct {
      uint64_t shift, mask, bits;
      void operator()(T cell) { bits |= uint64_t(cell) + shift; }
      bool fits() const { return (bits & ~mask) == 0; }
    } integers{0, UINT64_MAX >> (64 - 8 * std::min(to.size, 8)), 0};
    if (to.kind == Kind::integer && std::is_signed_v<T>) {
      integers.shift = integers.mask / 2 + 1;
    } else if (to.kind == Kind::integer || (to.size == 8 && std::is_signed_v<T>)) {
      integers.mask /= 2;
    }
    if (to.is_integer()) return for_all(integers);
  }
  struct {
    double limit;
    bool passes;
    void operator()(T cell) {
      const double size = std::abs(to_double(cell));
      passes |= (size > limit) & (size < HUGE_VAL);
    }
    bool fits() const { return !passes; }
  } floats{to.real_part().size == 8 ? HUGE_VAL : to == dtype_of<Half>() ? 65504 : 3.38e38, false};
  return for_all(floats);
}

}  // namespace
}  // namespace pyops

using namespace pyops;

// The first two are called with the GIL, and take a tuple that is not empty. They return the table
// as a new bytes object, which is empty if the rows are not all alike.

PYOPS_PRIVATE_API Object* pyops_private_read_ndarrays(Object* rows, int32_t header_size) {
  const Python& py = python();
  const auto fields = [&](Object* array) -> const Ndarray& {
    return *reinterpret_cast<Ndarray*>(reinterpret_cast<char*>(array) + header_size);
  };
  Object* const first = py.tuple.item(rows, 0);
  const int64_t count = py.tuple.size(rows);
  const int rank = fields(first).rank;
  Object* const bytes = new_table(count, rank, 0);
  if (bytes == nullptr) return nullptr;
  const ListTable table(py.words_of(bytes));
  for (int64_t k = 0; k < count; ++k) {
    Object* const row = py.tuple.item(rows, k);
    if (type_of(row, header_size) != type_of(first, header_size) || fields(row).rank != rank ||
        !py.are_equal(fields(row).dtype, fields(first).dtype)) {
      return no_table(bytes);
    }
    const Ndarray& array = fields(row);
    table.pointers[k] = reinterpret_cast<int64_t>(array.data);
    for (int axis = 0; axis < rank; ++axis) {
      set_axis(table, k, axis, array.shape[axis], array.strides[axis]);
    }
  }
  return bytes;
}

// For lists and tuples of numbers, whose cells follow the table. No other thread may change them.
// With a `size` of 0 they are Python's ints and floats. Otherwise they are all of one type: bool,
// or a scalar of NumPy's, whose value follows its header.
PYOPS_PRIVATE_API Object* pyops_private_read_lists(Object* rows, int32_t header_size, Object* type,
                                                   int32_t size) {
  const Python& py = python();
  const auto size_of = [&](int64_t k) {
    Object* const row = py.tuple.item(rows, k);
    Object* const own = type_of(row, header_size);
    return own == py.list.type ? py.list.size(row) : own == py.tuple.type ? py.tuple.size(row) : -1;
  };
  const int64_t count = py.tuple.size(rows);
  int64_t cells = 0;
  for (int64_t k = 0; k < count; ++k) {
    if (size_of(k) < 0) return no_table();
    cells += size_of(k);
  }
  Object* const bytes = new_table(count, 1, cells);
  if (bytes == nullptr) return nullptr;
  const ListTable table(py.words_of(bytes));
  int64_t* next = table.strides + count;
  for (int64_t k = 0; k < count; next += table.shapes[k++]) {
    table.pointers[k] = reinterpret_cast<int64_t>(next);
    set_axis(table, k, 0, size_of(k), size == 0 ? 8 : size);
  }
  const bool is_bool = type == type_of(py.true_object, header_size);
  const auto read_scalar = [&](char* cell, Object* item, Object* own) {
    if (own != type) return false;
    const char* const value = reinterpret_cast<char*>(item) + header_size;
    if (is_bool) {
      *cell = item == py.true_object;
    } else {
      size == 8 ? std::memcpy(cell, value, 8) : std::memcpy(cell, value, size);
    }
    return true;
  };
  const bool is_read = size != 0 ? read_cells(rows, header_size, table, read_scalar)
                                 : read_numbers<int64_t>(rows, header_size, table) ||
                                       read_numbers<double>(rows, header_size, table);
  return is_read ? bytes : no_table(bytes);
}

// Whether the real cells of a table in host memory all lie within the range of another dtype. It
// may say no for a float that would just round to the largest.
PYOPS_PRIVATE_API int32_t pyops_private_list_fits(int64_t* table, int32_t from, int32_t to) {
  bool fits = false;
  visit_real(checked_dtype(from, "the list"), [&](auto tag) {
    fits = cells_fit<typename decltype(tag)::type>(ListTable(table), checked_dtype(to, "dtype"));
  });
  return fits;
}
