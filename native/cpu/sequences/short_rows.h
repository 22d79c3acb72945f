#pragma once

// Writes dense rows of a few cells with no branch on their lengths.
//
// Each part of a row is written as if it were the whole row, from its own first byte on. The excess
// is overwritten by the next part, or by the next rows.

#include "cpu/runtime/bytes.h"
#include "cpu/sequences/tasks.h"
#include "cpu/sequences/tuning.h"

namespace pyops::cpu::PYOPS_ISA {

// A fill value of 1, 2, 4, 8 or 16 bytes, repeated. Null stands for zeros.
PYOPS_INLINE ByteVector repeated_fill(const char* element, int64_t size) {
  char bytes[kVectorBytes] = {};
  for (int k = 0; element != nullptr && k < kVectorBytes; ++k) bytes[k] = element[k & (size - 1)];
  return load<ByteVector>(bytes);
}

class ShortRows {
 public:
  ShortRows(const SequencePlan& plan, const SequenceTask& task)
      : plan_(plan),
        task_(task),
        item_(plan.layout.item),
        reach_(rounded_up(plan.short_row_bytes, kVectorBytes)),
        fill_(repeated_fill(task.arrays.fill, plan.layout.element)) {}

  // Writes rows from a position on, if one begins there, until one is too near the end of the task
  // or of the source. Returns the position that it has reached.
  template <SequenceRule kRule>
  __attribute__((noinline)) int64_t write(int64_t position, HostStarts& starts) const {
    const ShortRows own = *this;  // which the stores cannot alias
    if constexpr (kRule == SequenceRule::pack) {
      return own.write_packed(position, starts);
    } else {
      return own.write_padded<kRule>(position, starts);
    }
  }

 private:
  template <SequenceRule kRule>
  PYOPS_INLINE int64_t write_padded(int64_t position, const HostStarts starts) const {
    const HostSequenceMap& map = plan_.map;
    const SequenceRuleOptions options = map.options;
    const SampleIntegers values = task_.values;
    const HostSequenceMap::Step line = map.steps[0], batch = map.steps[1];
    const Span span = plan_.layout.source;
    const char* const in = task_.arrays.in;
    const uint64_t cells = line.extent.divisor;
    const int64_t row_bytes = cells * item_;
    const int64_t stop = task_.end - divide_up(2 * reach_, item_);
    uint64_t row = position;
    if (line.extent.split(row) != 0) return position;

    for (char* to = task_.arrays.out + position * item_; position <= stop;
         position += cells, to += row_bytes, ++row) {
      const int64_t sample = static_cast<int64_t>(row) * batch.sample_step;
      const int64_t source = static_cast<int64_t>(row) * batch.in_stride;
      if constexpr (kRule == SequenceRule::unpack) {
        const KeptCells<uint64_t> kept(starts[row + 1] - starts[row], options);
        const int64_t from = (starts[row] + kept.skipped) * item_;
        if (from + reach_ > span.high) break;
        if (options.pads_before) fill(to, fill_);
        copy(to + kept.column * item_, in + from);
        if (!options.pads_before) fill(to + kept.count * item_, fill_);
      } else if constexpr (kRule == SequenceRule::mask) {
        const KeptCells<uint64_t> kept(values.clamped_at(sample, cells), options);
        const ByteVector first = options.pads_before ? ByteVector{} : ByteVector{} + 1;
        fill(to, first);
        fill(to + (options.pads_before ? kept.column : kept.count), first ^ 1);
      } else {
        if (source - reach_ < span.low || source + 2 * reach_ > span.high) break;
        if constexpr (kRule == SequenceRule::flip) {
          const int64_t count = values.clamped_at(sample, cells);
          reverse(to, in + source, count);
          copy(to + count * item_, in + source + count * item_);
        } else {
          const int64_t shift = map.shift_of(sample, line.columns, cells, values) * item_;
          copy(to, in + source + row_bytes - shift);
          copy(to + shift, in + source);
        }
      }
    }
    return position;
  }

  PYOPS_INLINE int64_t write_packed(int64_t position, HostStarts& found) const {
    found.advance_to(position);
    HostStarts starts = found;
    if (starts[starts.low] != static_cast<uint64_t>(position)) return position;
    const SequenceRuleOptions options = plan_.map.options;
    const SequenceArrays arrays = task_.arrays;
    const int64_t last_source = plan_.layout.source.high - reach_;
    const int64_t stop = task_.end - divide_up(reach_, item_);
    for (; starts.low < starts.high && position <= stop; ++starts.low) {
      const uint64_t length = starts[starts.low + 1] - position;
      const KeptCells<uint64_t> kept(length, options);
      const int64_t from =
          static_cast<int64_t>(starts.low) * options.sample_stride + int64_t(kept.column) * item_;
      if (kept.count != length || from > last_source) break;
      copy(arrays.out + position * item_, arrays.in + from);
      position += length;
    }
    found.low = starts.low;
    return position;
  }

  PYOPS_INLINE void fill(char* to, ByteVector value) const {
    for_vectors([&](int64_t at) { store(to + at, value); });
  }

  PYOPS_INLINE void copy(char* to, const char* from) const {
    for_vectors([&](int64_t at) { store(to + at, load<ByteVector>(from + at)); });
  }

  // Writes the first `count` items from `from` on, last first.
  PYOPS_INLINE void reverse(char* to, const char* from, int64_t count) const {
    const char* const end = from + count * item_;
    switch (item_) {
      case 1: return reverse_words<uint8_t>(to, end);
      case 2: return reverse_words<uint16_t>(to, end);
      case 4: return reverse_words<uint32_t>(to, end);
      case 8: return reverse_words<uint64_t>(to, end);
    }
    if (count > 0) move_blocks({to, end - item_, 1, 0, 0}, item_, -item_, count, item_);
  }

  template <class Word>
  PYOPS_INLINE void reverse_words(char* to, const char* end) const {
    constexpr int kWords = kVectorBytes / sizeof(Word);
    typedef Word Words __attribute__((vector_size(kVectorBytes)));
    for_vectors([&](int64_t at) {
      const Words words = load<Words>(end - at - kVectorBytes);
      Words reversed{};
#pragma GCC unroll 32
      for (int k = 0; k < kWords; ++k) reversed[k] = words[kWords - 1 - k];
      store(to + at, reversed);
    });
  }

  // The empty asm keeps the compiler from making a call of memcpy or memset of this.
  template <class Visit>
  PYOPS_INLINE void for_vectors(Visit visit) const {
    int64_t at = 0;
    do {
      visit(at);
      asm("" : "+r"(at));
    } while ((at += kVectorBytes) < reach_);
  }

  const SequencePlan& plan_;
  const SequenceTask& task_;
  const int64_t item_;
  const int64_t reach_;  // a row's bytes, in whole vectors
  const ByteVector fill_;
};

}  // namespace pyops::cpu::PYOPS_ISA
