#include "ops/record.h"

#include <cstring>
#include <utility>

namespace pyops {
namespace {

constexpr int64_t kWord = sizeof(int64_t);

}  // namespace

Record::Record(const char* bytes, int64_t size, const ListTable* table) : table_(table) {
  require_pointer(bytes, "record");
  if (size <= 0 || size % kWord != 0) {
    fail(Status::value, "the record has ", size, " bytes; expected a positive multiple of 8");
  }
  if (reinterpret_cast<uintptr_t>(bytes) % kWord != 0) {
    aligned_copy_.resize(size / kWord);
    bytes = static_cast<char*>(std::memcpy(aligned_copy_.data(), bytes, size));
  }
  next_ = bytes;
  end_ = bytes + size;
}

void Record::fail_at(const char* problem) const {
  fail(Status::value, "field ", fields_read_ - 1, " of the record ", problem);
}

Record::Table<char> Record::field(int64_t entry_size) {
  ++fields_read_;
  if (at_end()) fail_at("is missing");
  int64_t size;
  std::memcpy(&size, next_, kWord);
  next_ += kWord;
  if (size == -1) return {nullptr, 0};
  if (size < 0 || size > end_ - next_) fail_at("passes the record's end");
  if (size % entry_size != 0) fail_at("has the wrong size");
  return {std::exchange(next_, next_ + rounded_up(size, kWord)), size};
}

int32_t Record::narrowed(int64_t value) const {
  if (value != static_cast<int32_t>(value)) fail_at("has a number that does not fit 32 bits");
  return value;
}

std::string_view Record::text() {
  const Table<char> letters = table<char>();
  if (letters.data == nullptr) fail_at("is absent");
  return {letters.data, static_cast<size_t>(letters.count)};
}

int64_t Record::integer() {
  const int64_t* const value = entries<int64_t>(1);
  if (value == nullptr) fail_at("is absent");
  return *value;
}

int32_t Record::integer32() { return narrowed(integer()); }

const pyops_layout* Record::layout() {
  const auto [words, count] = table<int64_t>();
  if (words == nullptr) return nullptr;
  if (count < 2) fail_at("is too short for a layout");
  const int32_t rank = narrowed(words[1]);
  const int64_t axes = rank == PYOPS_SCALAR ? 0 : rank;
  if (count != 2 + 2 * axes) fail_at("does not have a layout's size");
  if (layouts_read_ == kMaxLayouts) fail_at("is one layout too many");
  return &(layouts_[layouts_read_++] = {narrowed(words[0]), rank, words + 2, words + 2 + axes});
}

Record::List Record::list() {
  const Table<int64_t> dtypes = table<int64_t>();
  if (dtypes.count == 0) fail_at("has no dtype");
  const Table<int64_t> shapes = table<int64_t>();
  const int64_t* const strides = entries<int64_t>(shapes.count);
  if (table_ != nullptr) {
    const int64_t* const head = table_->head;
    return {head[ListTable::kCount], head[ListTable::kRank], dtypes,
            table_->shapes,          table_->strides,        head[ListTable::kStrideUnit]};
  }
  const int64_t rank = shapes.count / dtypes.count;
  if (strides == nullptr || shapes.count % dtypes.count != 0 || rank > PYOPS_MAX_RANK) {
    fail_at("does not end a list");
  }
  return {dtypes.count, rank, dtypes, shapes.data, strides, 1};
}

Record::Sources Record::sources() {
  if (const pyops_layout* const one = layout()) return {{*one}, {}, 0};
  const List all = list();
  Sources found{{}, std::vector<int64_t>(all.count * all.rank), all.count};
  for (int64_t item = 0; item < all.count; ++item) {
    int64_t* const strides = found.strides.data() + item * all.rank;
    for (int axis = 0; axis < all.rank; ++axis) strides[axis] = all.stride(item, axis);
    found.layouts.push_back(
        {all.dtype(item), int32_t(all.rank), all.shapes + item * all.rank, strides});
  }
  return found;
}

Record::Table<pyops_dim_info> Record::dims() {
  const Table<pyops_dim_info> axes = table<pyops_dim_info>();
  narrowed(axes.count);
  return axes;
}

RecordReader::RecordReader(std::string_view name, Read read)
    : name_(name), read_(read), next_(std::exchange(first_, this)) {}

PlanPointer RecordReader::plan(const char* bytes, int64_t size, const ListTable* table) {
  Record record(bytes, size, table);
  const std::string_view name = record.text();
  for (const RecordReader* reader = first_; reader != nullptr; reader = reader->next_) {
    if (reader->name_ != name) continue;
    PlanPointer plan = reader->read_(record);
    if (!record.at_end()) record.fail_at("should be the last");
    return plan;
  }
  fail(Status::value, "the record names an unknown operator: '", std::string(name), "'");
}

}  // namespace pyops
