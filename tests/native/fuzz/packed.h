#pragma once

// Packs a plan's arguments into a record, as native/ops/record.h describes it, and damages some.

#include <string_view>

#include "hostile.h"

extern "C" pyops_status pyops_private_plan(const char* record, int64_t size, pyops_plan** plan);

class Packed {
 public:
  Packed() = default;

  template <class... Fields>
  explicit Packed(std::string_view name, const Fields&... fields) {
    add(name);
    (add(fields), ...);
  }

  bool empty() const { return words_.empty(); }

  void add(int64_t number) { add_bytes(&number, sizeof number); }
  void add(std::string_view text) { add_bytes(text.data(), text.size()); }
  void add(const pyops_index_options& options) { add_bytes(&options, sizeof options); }
  void add(const pyops_lrn_options& options) { add_bytes(&options, sizeof options); }
  void add(const pyops_sequence_options& options) { add_bytes(&options, sizeof options); }
  void add(const pyops_flip_options& options) { add_bytes(&options, sizeof options); }
  void add(const Packed& fields) {
    words_.insert(words_.end(), fields.words_.begin(), fields.words_.end());
  }
  void add_absent() { words_.push_back(-1); }

  template <class T>
  void add(const std::vector<T>& table) {
    add_bytes(table.data(), table.size() * sizeof(T));
  }

  void add(const Array& array) { add(array.words()); }

  void add_bytes(const void* bytes, int64_t size) {
    words_.push_back(size);
    const size_t start = words_.size();
    words_.resize(start + (size + 7) / 8);
    if (size > 0) std::memcpy(&words_[start], bytes, size);
  }

  // Changes, drops or repeats a few words.
  void damage(Choices& c) {
    for (int count = 1 + c.below(3); count > 0 && !words_.empty(); --count) {
      const auto word = words_.begin() + (256 * c.byte() + c.byte()) % words_.size();
      switch (c.below(6)) {
        case 0: words_.erase(word); break;
        case 1: words_.erase(word, words_.end()); break;
        case 2: words_.insert(word, int64_t{*word}); break;
        case 3: *word = uint64_t(*word) + c.below(17) - 8; break;
        case 4: *word = -1; break;
        default: *word = c.hostile();
      }
    }
  }

  // The record has exactly its memory, which is gone before the plan is used.
  pyops_status plan(Choices& c, pyops_plan** made) const {
    const int64_t skew = c.byte() >= 224;
    const int64_t size = 8 * words_.size() - (c.rarely() && !empty());
    const std::unique_ptr<char[]> bytes(new char[skew + size]);
    std::copy_n(reinterpret_cast<const char*>(words_.data()), size, bytes.get() + skew);
    return pyops_private_plan(c.mostly_there(bytes.get() + skew), size, made);
  }

 private:
  Numbers words_;
};
