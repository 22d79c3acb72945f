// index_sample and its gradient where one index picks a whole row.

#include "core/reducers.h"
#include "cpu/index_sample/index_sample.h"
#include "cpu/index_sample/tuning.h"
#include "cpu/runtime/chunks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// How many rows ahead to ask for, and how much of each.
struct Lookahead {
  int64_t rows;
  int64_t bytes;

  explicit Lookahead(int64_t row_bytes)
      : rows(divide_up(kPrefetchBytes, std::max<int64_t>(row_bytes, 2 * kCacheLineBytes))),
        bytes(std::min<int64_t>(row_bytes, kPrefetchBytes)) {}
};

template <class Index>
bool gather_rows_as(const IndexSampleLayout& layout, char* const* operands, RowRange range,
                    bool streams) {
  const auto walk = [&](int k) -> const Walk& { return layout.cells.operands[k].walk; };
  ChunkReader<Index, int64_t> index(walk(layout.kIndex), operands[layout.kIndex], range.begin, 0);
  Cursor source(walk(layout.kSource), range.begin);
  Cursor target(walk(layout.kOut), range.begin);
  const int64_t size = layout.cells.operands[layout.kOut].size;
  const int64_t bytes = range.cells * size;
  const char* const x = operands[layout.kSource] + range.first_cell * size;
  char* const out = operands[layout.kOut] + range.first_cell * size;
  const IndexRule rule = layout.rule;
  const Lookahead ahead(bytes);
  streams &= bytes >= kLeastStreamedRowBytes;
  Streamer streamer;
  bool good = true;
  for (int64_t start = range.begin; start < range.end; start += kChunkCells) {
    const int64_t count = std::min(range.end - start, kChunkCells);
    const int64_t* const indices = index.read(count);
    const char* rows[kChunkCells];
    for (int64_t k = 0; k < count; ++k, source.advance(1)) {
      const int64_t slot = rule.slot_of(indices[k]);
      good &= slot != IndexRule::kBad;
      rows[k] = slot >= 0 ? x + source.offset() + slot * layout.slot_stride : nullptr;
      if (k < ahead.rows) prefetch(rows[k], 0, ahead.bytes);
    }
    for (int64_t k = 0; k < count; ++k, target.advance(1)) {
      if (k + ahead.rows < count) prefetch(rows[k + ahead.rows], 0, ahead.bytes);
      char* const to = out + target.offset();
      if (rows[k] == nullptr) {
        copy_few_bytes(to, operands[layout.kFill], size);
        repeat_start(to, size, bytes);
      } else if (streams) {
        streamer.seek(to);
        streamer.copy(rows[k], bytes);
      } else {
        copy_bytes(to, rows[k], bytes);
      }
    }
  }
  return good;
}

template <class Index>
bool sort_picks_as(const IndexSampleGradLayout& layout, char* const* operands, Groups& order) {
  const IndexRule rule = layout.rule;
  const int64_t picks = layout.picks();
  bool good = true;
  const auto for_each = [&](auto take) {
    Cursor grad(layout.grad.all, 0);
    ChunkReader<Index, int64_t> index(layout.index.all, operands[2], 0, 0);
    for (int64_t group = 0; group < layout.groups(); ++group) {
      for (int64_t done = 0; done < picks; done += kChunkCells) {
        const int64_t count = std::min(picks - done, kChunkCells);
        const int64_t* const indices = index.read(count);
        for (int64_t k = 0; k < count; ++k, grad.advance(1)) {
          const int64_t slot = rule.slot_of(indices[k]);
          good &= slot != IndexRule::kBad;
          take(slot < 0 ? -1 : group * rule.extent + slot, grad.offset());
        }
      }
    }
  };
  const bool is_sparse =
      layout.reduction.keeps && layout.dx.all.count > kSlotsPerSortedPick * layout.grad.all.count;
  order = is_sparse ? Groups::of_used_keys(for_each) : Groups(layout.dx.all.count, for_each);
  return good;
}

// The picks are in order already.
Groups segments_of(const IndexSampleGradLayout& layout, const char* given) {
  Lengths lengths = *layout.segments;
  lengths.values.data = given;
  Groups order;
  order.count = layout.dx.all.count;
  order.starts.reserve(order.count + 1), order.members.reserve(layout.grad.all.count);
  const int64_t stride = layout.grad.picks.steps[0].stride;
  for (int64_t group = 0; group < layout.groups(); ++group) {
    const int64_t first = layout.grad.groups.offset_of(group);
    for (int64_t sample = 0, at = lengths.first_start<int64_t>(); sample < lengths.samples;
         ++sample) {
      order.starts.push_back(order.members.size());
      for (const int64_t end = lengths.combine(at, lengths.term<int64_t>(sample)); at < end; ++at) {
        order.members.push_back(first + at * stride);
      }
    }
  }
  order.starts.push_back(order.members.size());
  return order;
}

template <class Reducer, class T>
void reduce_rows(const IndexSampleGradLayout& layout, char* const* operands, const Groups& order,
                 RowRange range, bool streams) {
  using Sum = Computed<T>;
  const char* const grad = operands[1] + range.first_cell * sizeof(T);
  const int64_t cells = range.cells, bytes = cells * sizeof(T);
  const int64_t* const offsets = order.members.data();
  const int64_t total = order.members.size();
  const Lookahead ahead(bytes);
  const Reduction reduction = layout.reduction;
  const Reducer reducer(reduction.how);
  streams &= bytes >= kLeastStreamedRowBytes && !reduction.keeps;
  Streamer streamer;
  Cursor target(layout.dx.all, order.keys.empty() ? range.begin : 0);
  alignas(kCacheLineBytes) Sum sums[kSummedRowCells], widened[kSummedRowCells];
  for (int64_t row = range.begin; row < range.end; ++row, target.advance(1)) {
    if (!order.keys.empty()) target.seek(order.keys[row]);
    char* const to = operands[0] + range.first_cell * sizeof(T) + target.offset();
    const int64_t end = order.starts[row + 1], count = end - order.starts[row];
    if (count <= 0 && reduction.keeps) continue;
    if (reduction.includes_start()) {
      cast_cells(sums, reinterpret_cast<const T*>(to), cells);
    } else {
      std::fill_n(sums, cells, count > 0 ? reducer.template identity<Sum>() : Sum{0});
    }
    for (int64_t at = end - (reduction.how == Reduce::last ? count > 0 : count); at < end; ++at) {
      if (at + ahead.rows < total) prefetch(grad, offsets[at + ahead.rows], ahead.bytes);
      const Sum* terms = reinterpret_cast<const Sum*>(grad + offsets[at]);
      if constexpr (!std::is_same_v<T, Sum>) {
        cast_cells(widened, reinterpret_cast<const T*>(grad + offsets[at]), cells);
        terms = widened;
      }
      for (int64_t k = 0; k < cells; ++k) sums[k] = reducer.combine(sums[k], terms[k]);
    }
    for (int64_t k = 0; reduction.how == Reduce::mean && count > 1 && k < cells; ++k)
      sums[k] /= count;
    if constexpr (!std::is_same_v<T, Sum>) {
      cast_cells(reinterpret_cast<T*>(to), sums, cells);
    } else if (streams) {
      streamer.seek(to);
      streamer.copy(reinterpret_cast<const char*>(sums), bytes);
    } else {
      std::copy_n(sums, cells, reinterpret_cast<T*>(to));
    }
  }
}

}  // namespace

bool gather_rows(const IndexSampleLayout& layout, char* const* operands, RowRange range,
                 bool streams) {
  return (layout.rule.size == 4 ? gather_rows_as<int32_t>
                                : gather_rows_as<int64_t>)(layout, operands, range, streams);
}

bool sort_picks(const IndexSampleGradLayout& layout, char* const* operands, Groups& order) {
  if (layout.segments) return order = segments_of(layout, operands[2]), true;
  return (layout.rule.size == 4 ? sort_picks_as<int32_t> : sort_picks_as<int64_t>)(layout, operands,
                                                                                   order);
}

void sum_rows(const IndexSampleGradLayout& layout, char* const* operands, const Groups& order,
              RowRange range, bool streams) {
  visit_reduction(layout.reduction, layout.dtype, [&](auto reducer, auto tag) {
    reduce_rows<typename decltype(reducer)::type, typename decltype(tag)::type>(
        layout, operands, order, range, streams);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
