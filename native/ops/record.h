#pragma once

// A plan's arguments as bytes that hold no pointer, so that a compiled program can store them.
//
// A record is a run of fields. A field is an int64 count of bytes, or -1 if it is absent, and then
// those bytes, padded to a multiple of 8. The first is the operator's name, and the others are the
// arguments of its C function that makes a plan. Nothing in a record is trusted.

#include <string_view>
#include <vector>

#include "ops/list_table.h"
#include "ops/plan.h"

namespace pyops {

// Each method takes the next field, so call them in separate statements: C++ evaluates a
// function's arguments in any order. What they point to lives as long as the Record and its bytes.
class Record {
 public:
  template <class T>
  struct Table {
    const T* data;  // null if the field is absent
    int64_t count;
  };

  // Arrays of one rank.
  struct List {
    int64_t count;
    int64_t rank;
    Table<int64_t> dtypes;  // one for all, or one for each
    const int64_t *shapes, *strides;
    int64_t stride_unit;

    int32_t dtype(int64_t item) const { return dtypes.data[dtypes.count == 1 ? 0 : item]; }
    int64_t stride(int64_t item, int axis) const {
      return checked_multiply(strides[item * rank + axis], stride_unit, "a stride");
    }
  };

  // One array, or a list, as the C functions take them.
  struct Sources {
    std::vector<pyops_layout> layouts;
    std::vector<int64_t> strides;
    int64_t list_length = 0;
  };

  // `table` is the list that a call brings along, if it does.
  Record(const char* bytes, int64_t size, const ListTable* table = nullptr);
  Record(const Record&) = delete;

  bool at_end() const { return next_ == end_; }

  template <class T>
  Table<T> table() {
    const Table<char> bytes = field(sizeof(T));
    return {reinterpret_cast<const T*>(bytes.data), bytes.count / int64_t{sizeof(T)}};
  }

  // A table of `count` entries, or null.
  template <class T>
  const T* entries(int64_t count) {
    const Table<T> all = table<T>();
    if (all.data != nullptr && all.count != count) fail_at("has the wrong size");
    return all.data;
  }

  // A struct without pointers, or null.
  template <class Options>
  const Options* options() {
    return entries<Options>(1);
  }

  std::string_view text();
  int64_t integer();
  int32_t integer32();

  // The words dtype, rank, shape..., strides...; or null.
  const pyops_layout* layout();

  // Three tables: the dtypes, the shapes and the strides. Where the call brings the list along,
  // there is one dtype, and the other two are absent.
  List list();

  // A layout; or, if that is absent, a list.
  Sources sources();

  // The records of one array's axes. Their count fits a rank.
  Table<pyops_dim_info> dims();

  // `problem` completes "field 3 of the record ...", of the latest field.
  [[noreturn]] void fail_at(const char* problem) const;

 private:
  static constexpr int kMaxLayouts = 16;

  Table<char> field(int64_t entry_size);
  int32_t narrowed(int64_t value) const;

  std::vector<int64_t> aligned_copy_;
  const ListTable* table_;
  const char* next_;
  const char* end_;
  int fields_read_ = 0;
  int layouts_read_ = 0;
  pyops_layout layouts_[kMaxLayouts];
};

// Define one at namespace scope for each operator. `read` gets the fields after the name.
class RecordReader {
 public:
  using Read = PlanPointer (*)(Record&);

  RecordReader(std::string_view name, Read read);
  RecordReader(const RecordReader&) = delete;

  static PlanPointer plan(const char* bytes, int64_t size, const ListTable* table = nullptr);

 private:
  static inline const RecordReader* first_ = nullptr;

  std::string_view name_;
  Read read_;
  const RecordReader* next_;
};

}  // namespace pyops
