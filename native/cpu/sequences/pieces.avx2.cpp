// Writes a task's items piece by piece.

#include <optional>

#include "cpu/runtime/streamer.h"
#include "cpu/sequences/short_rows.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

using Step = HostSequenceMap::Step;

// For bytes >= 1, and a multiple of the value's period.
PYOPS_INLINE void fill_bytes(char* to, const ByteVector& value, int64_t bytes) {
  if (bytes < kVectorBytes) return copy_few_bytes(to, reinterpret_cast<const char*>(&value), bytes);
  const ByteVector vector = value;
  for (int64_t at = 0; at < bytes - kVectorBytes; at += kVectorBytes) store(to + at, vector);
  store(to + bytes - kVectorBytes, vector);
}

// A writer is given the runs of a task in order, each within a line and of one item or more.
class PlainWriter {
 public:
  PlainWriter(const SequencePlan& plan, const SequenceArrays& arrays)
      : plan_(plan),
        arrays_(arrays),
        item_(plan.layout.item),
        step_(plan.map.steps[0].out_stride) {}

  void move(int64_t position, const char* from, int64_t step, int64_t count) const {
    move_blocks({target(position), from, 1, 0, 0}, step_, step, count, item_);
  }

  void fill(int64_t position, const ByteVector& value, int64_t count) const {
    if (plan_.layout.fill_is_array) {
      return move(position, arrays_.fill + plan_.map.offset_of<&Step::fill_stride>(position),
                  plan_.map.steps[0].fill_stride, count);
    }
    char* const to = target(position);
    if (step_ == item_) return fill_bytes(to, value, count * item_);
    for (int64_t k = 0; k < count; ++k) fill_bytes(to + k * step_, value, item_);
  }

 private:
  char* target(int64_t position) const {
    return arrays_.out +
           (plan_.out_dense ? position * item_ : plan_.map.offset_of<&Step::out_stride>(position));
  }

  const SequencePlan& plan_;
  const SequenceArrays arrays_;
  const int64_t item_;
  const int64_t step_;
};

// For a dense result, and a fill value that is no array.
class StreamedWriter {
 public:
  StreamedWriter(const SequencePlan& plan, const SequenceTask& task)
      : item_(plan.layout.item), piece_items_(kStreamPieceBytes / item_) {
    streamer_.seek(task.arrays.out + task.begin * item_);
  }

  __attribute__((noinline)) void move(int64_t, const char* from, int64_t step, int64_t count) {
    if (step == item_ && count * item_ >= kStreamedRunBytes) {
      return streamer_.copy(from, count * item_);
    }
    for (int64_t done = 0; done < count;) {
      if (piece_items_ == 0) {
        streamer_.copy(from + done++ * step, item_);
        continue;
      }
      const int64_t items = std::min(count - done, piece_items_);
      if (step < 0 && item_ < kCacheLineBytes) {
        prefetch(from, done * step - 2 * kPrefetchBytes, items * item_);
      }
      move_blocks({streamer_.piece(), from + done * step, 1, 0, 0}, item_, step, items, item_);
      streamer_.commit(items * item_);
      done += items;
    }
  }

  void fill(int64_t, const ByteVector& value, int64_t count) {
    for (int64_t left = count * item_; left > 0; left -= kStreamPieceBytes) {
      const int64_t bytes = std::min(left, kStreamPieceBytes);
      fill_bytes(streamer_.piece(), value, bytes);
      streamer_.commit(bytes);
    }
  }

 private:
  const int64_t item_;
  const int64_t piece_items_;
  Streamer streamer_;
};

template <SequenceRule kRule, class Writer>
void write_pieces(const SequencePlan& plan, const SequenceTask& task, Writer& writer) {
  const ByteVector fill = repeated_fill(task.arrays.fill, plan.layout.element);
  const ShortRows short_rows(plan, task);
  HostStarts starts = task.starts;
  for (int64_t position = task.begin; position < task.end;) {
    if (plan.short_row_bytes > 0) {
      position = short_rows.write<kRule>(position, starts);
      if (position == task.end) break;
    }
    const auto piece = plan.map.piece_at<kRule>(position, task.values, starts);
    const auto take = [&](int64_t count, auto write) {
      count = std::min(count, task.end - position);
      if (count > 0) write(count);
      position += count;
    };
    const auto write_fill = [&](int64_t count) { writer.fill(position, fill, count); };
    take(piece.lead, write_fill);
    take(piece.count, [&](int64_t count) {
      if constexpr (kRule == SequenceRule::mask) {
        writer.fill(position, ByteVector{} + 1, count);
      } else {
        writer.move(position, task.arrays.in + piece.source, piece.step, count);
      }
    });
    take(piece.trail, write_fill);
  }
}

// A flip whose line is the batch, as in (time, batch, features): each item has its own source.
void flip_across_batch(const SequencePlan& plan, const SequenceTask& task) {
  const HostSequenceMap& map = plan.map;
  const Step line = map.steps[0];
  const SampleIntegers values = task.values;
  const int64_t item = plan.layout.item, stride = map.options.time_stride;
  const int64_t padded = map.options.padded;
  for (int64_t position = task.begin; position < task.end;) {
    const auto place = map.locate(position);
    const int64_t count =
        std::min<int64_t>(line.extent.divisor - place.column, task.end - position);
    char* const to = task.arrays.out + map.offset_of<&Step::out_stride>(position);
    const char* const from = task.arrays.in + place.source;
    const int64_t time = place.time;
    for (int64_t k = 0; k < count; ++k) {
      const int64_t mirrored =
          values.clamped_at(place.sample + k * line.sample_step, padded) - 1 - time;
      const int64_t source = mirrored + ((time - mirrored) & (mirrored >> 63));
      copy_bytes(to + k * line.out_stride, from + k * line.in_stride + source * stride, item);
    }
    position += count;
  }
}

// A roll of short lines. Neighbours are cut alike, so a batch of them moves a piece at a time.
void roll_lines(const SequencePlan& plan, const SequenceTask& task) {
  const HostSequenceMap& map = plan.map;
  const Step line = map.steps[0], across = map.steps[1];
  const int64_t item = plan.layout.item, cells = line.extent.divisor;
  const int64_t most_lines = kLineBatchBytes / (cells * item);
  HostStarts none{};
  for (int64_t position = task.begin; position < task.end;) {
    uint64_t rest = position;
    const int64_t column = line.extent.split(rest), row = across.extent.split(rest);
    const int64_t end = std::min(task.end, position - column + cells);
    int64_t lines = 1;
    if (end - position == cells) {
      const int64_t rows = across.extent.divisor;
      const int64_t shift =
          map.shift_of(map.sample_of(position), across.columns, rows, task.values);
      lines =
          std::min({most_lines, (row < shift ? shift : rows) - row, (task.end - position) / cells});
    }
    for (int64_t count; position < end; position += count) {
      const auto piece = map.piece_at<SequenceRule::roll>(position, task.values, none);
      count = std::min<int64_t>(piece.count, end - position);
      move_blocks({task.arrays.out + map.offset_of<&Step::out_stride>(position),
                   task.arrays.in + piece.source, lines, across.out_stride, across.in_stride},
                  line.out_stride, piece.step, count, item);
    }
    position += (lines - 1) * cells;
  }
}

// A roll of many short axes. The blocks of one sample all take their items in the same order.
void roll_blocks(const SequencePlan& plan, const SequenceTask& task) {
  const HostSequenceMap& map = plan.map;
  const int64_t item = plan.layout.item;
  int64_t sources[kRolledBlockItems], items = 1;
  const auto find_sources = [&](int64_t sample) {
    sources[0] = 0, items = 1;
    for (int k = 0; k < plan.block_axes; items *= map.steps[k++].extent.divisor) {
      const Step& step = map.steps[k];
      const int64_t extent = step.extent.divisor;
      const int64_t shift = map.shift_of(sample, step.columns, extent, task.values);
      for (int64_t index = extent - 1; index >= 0; --index) {
        const int64_t offset = (index - shift + (index < shift ? extent : 0)) * step.in_stride;
        for (int64_t j = 0; j < items; ++j) sources[index * items + j] = sources[j] + offset;
      }
    }
  };
  HostStarts none{};
  std::optional<int64_t> sample;
  for (int64_t position = task.begin, count; position < task.end; position += count) {
    if (const int64_t own = map.sample_of(position); own != sample) find_sources(*(sample = own));
    const int64_t* const own = sources + position % items;
    count = std::min(items - position % items, task.end - position);
    const char* const from =
        task.arrays.in + map.piece_at<SequenceRule::roll>(position, task.values, none).source;
    char* const to = task.arrays.out + position * item;
    const auto move = [&, first = own[0]](auto size) {
      for (int64_t k = 0; k < count; ++k) std::memcpy(to + k * size, from + (own[k] - first), size);
    };
    switch (item) {
      case 1: move(std::integral_constant<int, 1>{}); break;
      case 2: move(std::integral_constant<int, 2>{}); break;
      case 4: move(std::integral_constant<int, 4>{}); break;
      case 8: move(std::integral_constant<int, 8>{}); break;
      default: move(item);
    }
  }
}

}  // namespace

void write_sequences(const SequencePlan& plan, const SequenceTask& task, bool streams) {
  if (plan.block_axes > 0) return roll_blocks(plan, task);
  if (plan.rolls_lines) return roll_lines(plan, task);
  if (plan.layout.rule == SequenceRule::flip && plan.map.line_is_batch) {
    return flip_across_batch(plan, task);
  }
  visit_rule(plan.layout.rule, [&](auto rule) {
    if (streams) {
      StreamedWriter writer(plan, task);
      write_pieces<rule()>(plan, task, writer);
    } else {
      PlainWriter writer(plan, task.arrays);
      write_pieces<rule()>(plan, task, writer);
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
