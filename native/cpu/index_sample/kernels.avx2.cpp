// index_sample and its gradient.

#include "cpu/index_sample/index_sample.h"

#include <utility>

#include "cpu/index_sample/tuning.h"
#include "cpu/runtime/chunks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// Indices below this are slots as they stand, which spares the loops their other tests.
PYOPS_INLINE uint64_t plain_limit(const IndexRule& rule) {
  return rule.ignores ? std::min<uint64_t>(rule.ignored, rule.extent) : rule.extent;
}

// For rows too short to loop over: cell k of a chunk that begins a row is in the row at offsets[k].
struct ShortRows {
  static constexpr int64_t kMaxPicks = 32;

  int64_t offsets[kChunkCells + kMaxPicks];

  PYOPS_INLINE ShortRows(bool wanted, int64_t picks, int64_t row_stride, int64_t cells) {
    if (!wanted) return;
    const int64_t count = std::min(cells, kChunkCells) + picks;
    for (int64_t k = 0, offset = 0; k < count; offset += row_stride) {
      for (const int64_t stop = std::min(k + picks, count); k < stop; ++k) offsets[k] = offset;
    }
  }
};

// More requests are under way at once than the loads themselves would make, which saves a third of
// the time where each pick misses the caches. The indices need not be valid.
__attribute__((noinline)) void fetch_picks(Cursor& row, const char* x, int64_t stride,
                                           const int64_t* indices, int64_t count) {
  const int64_t step = row.stride();
  for (int64_t k = 0; k < count;) {
    const int64_t stop = k + std::min(count - k, row.run());
    uint64_t offset = row.offset();
    row.advance(stop - k);
#pragma GCC unroll 4
    for (; k < stop; ++k, offset += step) {
      __builtin_prefetch(address_after(x, offset + static_cast<uint64_t>(indices[k]) * stride));
    }
  }
}

template <class Word, class Index>
bool gather_as(const IndexSampleLayout& layout, char* const* operands, int64_t begin, int64_t end,
               bool streams) {
  const auto walk = [&](int k) -> const Walk& { return layout.cells.operands[k].walk; };
  ChunkWriter<Word> out(walk(layout.kOut), operands[layout.kOut], begin, streams);
  ChunkReader<Index, int64_t> index(walk(layout.kIndex), operands[layout.kIndex], begin, 0);
  Cursor row(walk(layout.kSource), begin);
  const IndexRule rule = layout.rule;
  const char* const x = operands[layout.kSource];
  const int64_t stride = layout.slot_stride;
  const int64_t step = row.stride();
  const uint64_t plain = plain_limit(rule);

  // Picks come in no order, so while they read most of one row, a later one is fetched in order.
  const std::vector<Walk::Step>& steps = walk(layout.kSource).steps;
  const int64_t picks = steps[0].extent;
  const int64_t pick_bytes = divide_up(rule.extent * sizeof(Word), picks);
  const bool fetches =
      steps.size() > 1 && step == 0 && stride == sizeof(Word) && pick_bytes <= kCacheLineBytes;
  const int64_t ahead =
      fetches ? steps[1].stride * divide_up(kPrefetchBytes, picks * pick_bytes) : 0;

  const bool is_sparse =
      step == 0 ? pick_bytes > kCacheLineBytes || (!fetches && rule.extent > kNearSlots)
                : std::abs(step) >= kUnforeseenStepBytes;
  Cursor later_row(walk(layout.kSource), begin);
  const bool fetches_rows = !is_sparse && step >= kLeastFetchedRowBytes && std::abs(stride) < step;
  const int64_t fetched_row_bytes = fetches_rows ? step : 0;

  const bool short_rows = steps.size() == 2 && step == 0 && picks <= ShortRows::kMaxPicks;
  const ShortRows table(short_rows, picks, steps.back().stride, end - begin);

  bool good = true;
  for (int64_t start = begin; start < end; start += kChunkCells) {
    const int64_t count = std::min(end - start, kChunkCells);
    const int64_t* const indices = index.read(count);
    if (is_sparse) fetch_picks(later_row, x, stride, indices, count);
    out.write(count, [&](Word* __restrict cells) {
      if (short_rows) {
        const char* const source = x + row.offset();
        const int64_t* const offsets = table.offsets + (picks - row.run());
        int64_t k = 0;
#pragma GCC unroll 4
        for (; k < count; ++k) {
          if (static_cast<uint64_t>(indices[k]) >= plain) break;
          cells[k] = load<Word>(source + offsets[k] + indices[k] * stride);
        }
        if (k == count) return row.seek(start + count);
      }
      for (int64_t k = 0; k < count;) {
        const int64_t run = std::min(count - k, row.run());
        const char* source = x + row.offset();
        if (fetches) prefetch(source, ahead + (picks - row.run()) * pick_bytes, run * pick_bytes);
        row.advance(run);
        const int64_t stop = k + run;
        if (step == 0) {
#pragma GCC unroll 4
          for (; k < stop; ++k) {
            if (static_cast<uint64_t>(indices[k]) >= plain) break;
            cells[k] = load<Word>(source + indices[k] * stride);
          }
        } else if (!fetches_rows) {
          // Single picks, and picks along an outer axis: up to 2.6 times as fast as the last loop.
#pragma GCC unroll 4
          for (; k < stop; ++k, source += step) {
            if (static_cast<uint64_t>(indices[k]) >= plain) break;
            cells[k] = load<Word>(source + indices[k] * stride);
          }
        }
        for (; k < stop; ++k, source += step) {
          prefetch(source, kPrefetchBytes, fetched_row_bytes);
          const int64_t slot = rule.slot_of(indices[k]);
          good &= slot != IndexRule::kBad;
          cells[k] = load<Word>(slot >= 0 ? source + slot * stride
                                          : operands[layout.kFill] +
                                                walk(layout.kFill).offset_of(start + k));
        }
      }
    });
  }
  return good;
}

// The picks of a range's groups, a chunk at a time.
template <class T, class Index>
struct Picks {
  ChunkReader<T> grad;
  ChunkReader<Index, int64_t> index;
  int64_t per_group;
};

// Whole rows that stay in the caches. `in_place` says that the next range's slots follow `sums`.
template <class T, class Index>
bool sum_near(const IndexRule rule, Picks<T, Index>& source, int64_t groups, Computed<T>* sums,
              bool in_place) {
  using Sum = Computed<T>;
  const int64_t picks = source.per_group;
  const bool short_rows = picks <= ShortRows::kMaxPicks;
  const ShortRows table(short_rows, picks, rule.extent, groups * picks);
  // The next range's slots are fetched while this one's are summed.
  const Sum* const next_range = sums + groups * rule.extent;
  const int64_t pick_bytes =
      in_place ? std::min<int64_t>(rule.extent * sizeof(Sum) / picks, kCacheLineBytes) : 0;
  const uint64_t plain = plain_limit(rule);
  bool good = true;
  Sum* row = sums;
  int64_t left_in_row = picks;
  for (int64_t done = 0; done < groups * picks; done += kChunkCells) {
    const int64_t count = std::min(groups * picks - done, kChunkCells);
    const Sum* const terms = source.grad.read(count);
    const int64_t* const indices = source.index.read(count);
    int64_t k = 0;
    // Prefetches spread among the sums gain 15% on rows of 100,000.
    const auto in_steps = [&](int64_t stop, auto add_until) {
      for (constexpr int kStep = 16; k < stop;) {
        prefetch(next_range, (done + k) * pick_bytes, kStep * pick_bytes);
        prefetch(terms + k, kPrefetchBytes / 2, kStep * sizeof(Sum));
        prefetch(indices + k, kPrefetchBytes, kStep * sizeof(int64_t));
        if (!(k + kStep <= stop ? add_until(k + kStep) : add_until(stop))) break;
      }
    };
    if (short_rows) {
      const int64_t column = picks - left_in_row;
      const int64_t* const offsets = table.offsets + column;
      const auto add_short = [&](int64_t stop) {
#pragma GCC unroll 16
        for (; k < stop; ++k) {
          if (static_cast<uint64_t>(indices[k]) >= plain) return false;
          row[offsets[k] + indices[k]] += terms[k];
        }
        return true;
      };
      in_steps(count, add_short);
      row += (column + k) / picks * rule.extent;
      left_in_row = picks - (column + k) % picks;
    }
    const auto add_plain = [&](int64_t stop) {
#pragma GCC unroll 16
      for (; k < stop; ++k) {
        if (static_cast<uint64_t>(indices[k]) >= plain) return false;
        row[indices[k]] += terms[k];
      }
      return true;
    };
    while (k < count) {
      const int64_t run = std::min(count - k, left_in_row);
      const int64_t stop = k + run;
      in_steps(stop, add_plain);
      for (Sum skipped = 0; k < stop; ++k) {
        const int64_t slot = rule.slot_of(indices[k]);
        good &= slot != IndexRule::kBad;
        *(slot >= 0 ? row + slot : &skipped) += terms[k];
      }
      if ((left_in_row -= run) == 0) left_in_row = picks, row += rule.extent;
    }
  }
  return good;
}

// One row, or a part of one, whose slots miss the caches. Each term waits in a ring while its slot
// is fetched. The picks of the part are found 64 at a time, as the bits of a word.
template <class T, class Index>
bool sum_far(const IndexRule rule, Picks<T, Index>& source, SlotRange range, Computed<T>* sums) {
  using Sum = Computed<T>;
  struct Waiting {
    int64_t slot;
    Sum term;
  } ring[kSlotsAhead] = {};
  uint64_t pushed = 0;
  const auto push = [&](int64_t slot, Sum term) {
    __builtin_prefetch(sums + slot);
    const Waiting oldest = std::exchange(ring[pushed++ % kSlotsAhead], {slot, term});
    sums[oldest.slot] += oldest.term;
  };
  const uint64_t plain = plain_limit(rule);
  bool good = true;
  for (int64_t left = source.per_group; left > 0; left -= 64) {
    const uint64_t count = std::min<int64_t>(left, 64);
    const Sum* const terms = source.grad.read(count);
    const int64_t* slots = source.index.read(count);
    prefetch(terms, kPrefetchBytes / 2, 64 * sizeof(Sum));
    prefetch(slots, kPrefetchBytes, 64 * sizeof(int64_t));
    const auto within = [&](int64_t first, uint64_t size) {
      uint64_t bits = 0;
      for (uint64_t k = 0; k < count; ++k) {
        bits |= uint64_t{static_cast<uint64_t>(slots[k]) - first < size} << k;
      }
      return bits;
    };
    int64_t resolved[64];
    if (~within(0, plain) << (64 - count) != 0) {
      for (uint64_t k = 0; k < count; ++k) {
        resolved[k] = rule.slot_of(slots[k]);
        good &= resolved[k] != IndexRule::kBad;
      }
      slots = resolved;
    }
    for (uint64_t bits = within(range.first, range.slots); bits != 0; bits &= bits - 1) {
      const int k = __builtin_ctzll(bits);
      push(slots[k] - range.first, terms[k]);
    }
  }
  for (int k = 0; k < kSlotsAhead; ++k) push(0, 0);
  return good;
}

// Where it is the groups that lie together in dx, as pixels do beside their classes.
template <class T>
void write_across_groups(const IndexSampleGradLayout& layout, char* dx, SlotRange range,
                         const Computed<T>* sums) {
  Cursor group(layout.dx.groups, range.group);
  for (int64_t done = 0, run; done < range.groups; done += run, group.advance(run)) {
    run = std::min(range.groups - done, group.run());
    for (int64_t slot = 0; slot < range.slots; ++slot) {
      T* const cells =
          reinterpret_cast<T*>(dx + group.offset() + slot * layout.dx.picks.steps[0].stride);
      const Computed<T>* const own = sums + done * range.slots + slot;
      prefetch(cells + run, 0, run * sizeof(T));
      for (int64_t k = 0; k < run; ++k) cells[k] = number_cast<T>(own[k * range.slots]);
    }
  }
}

// The same where few slots get a pick: dx is cleared, and the picks are added where they belong.
template <class T, class Index>
bool sum_across_groups(const IndexSampleGradLayout& layout, char* dx, SlotRange range,
                       Picks<T, Index>& source) {
  const IndexRule rule = layout.rule;
  const int64_t stride = layout.dx.picks.steps[0].stride;
  Cursor group(layout.dx.groups, range.group);
  bool good = true;
  for (int64_t done = 0, run; done < range.groups; done += run, group.advance(run)) {
    run = std::min(range.groups - done, group.run());
    char* cell = dx + group.offset();
    for (int64_t slot = 0; slot < range.slots; ++slot)
      std::memset(cell + slot * stride, 0, run * sizeof(T));
    for (int64_t left = run * source.per_group, pick = 0; left > 0; left -= kChunkCells) {
      const int64_t count = std::min(left, kChunkCells);
      const T* const terms = source.grad.read(count);
      const int64_t* const indices = source.index.read(count);
      for (int64_t k = 0; k < count; ++k) {
        const int64_t slot = rule.slot_of(indices[k]);
        good &= slot != IndexRule::kBad;
        if (slot >= 0) *reinterpret_cast<T*>(cell + slot * stride) += terms[k];
        if (++pick == source.per_group) pick = 0, cell += sizeof(T);
      }
    }
  }
  return good;
}

template <class T, class Index>
bool scatter_as(const IndexSampleGradLayout& layout, char* const* operands, SlotRange range,
                void* buffer, bool streams) {
  using Sum = Computed<T>;
  const IndexRule& rule = layout.rule;
  const int64_t first_slot = range.group * rule.extent + range.first;
  const int64_t slot_count = range.groups * range.slots;
  const int64_t first_pick = range.group * layout.picks();
  Picks<T, Index> picks{{layout.grad.all, operands[1], first_pick, 0},
                        {layout.index.all, operands[2], first_pick, 0},
                        layout.picks()};
  if constexpr (std::is_same_v<T, Sum>) {
    if (adds_across_groups(layout)) return sum_across_groups(layout, operands[0], range, picks);
  }
  Sum* const sums =
      buffer ? static_cast<Sum*>(buffer) : reinterpret_cast<Sum*>(operands[0]) + first_slot;
  std::fill_n(sums, slot_count, Sum{0});
  const bool good = layout.picks() == 0 ||
                    (rule.extent > kNearSlots ? sum_far(rule, picks, range, sums)
                                              : sum_near(rule, picks, range.groups, sums, !buffer));

  if (buffer == nullptr) return good;
  if (range.groups > 1 && layout.dx.groups.steps[0].stride == sizeof(T)) {
    write_across_groups<T>(layout, operands[0], range, sums);
    return good;
  }
  constexpr int64_t kCells = kStreamPieceBytes / sizeof(T);
  ChunkWriter<T, Sum, kCells> dx(layout.dx.all, operands[0], first_slot, streams);
  for (int64_t done = 0; done < slot_count; done += kCells) {
    dx.copy(sums + done, std::min(slot_count - done, kCells));
  }
  return good;
}

template <class Word>
bool gather_words(const IndexSampleLayout& layout, char* const* operands, int64_t begin,
                  int64_t end, bool streams) {
  return (layout.rule.size == 4 ? gather_as<Word, int32_t>
                                : gather_as<Word, int64_t>)(layout, operands, begin, end, streams);
}

}  // namespace

bool gather_cells(const IndexSampleLayout& layout, char* const* operands, int64_t begin,
                  int64_t end, bool streams) {
  switch (layout.cells.operands[layout.kOut].size) {
    case 1: return gather_words<uint8_t>(layout, operands, begin, end, streams);
    case 2: return gather_words<uint16_t>(layout, operands, begin, end, streams);
    case 4: return gather_words<uint32_t>(layout, operands, begin, end, streams);
    case 8: return gather_words<uint64_t>(layout, operands, begin, end, streams);
    default: return gather_words<Bytes16>(layout, operands, begin, end, streams);
  }
}

bool scatter_slots(const IndexSampleGradLayout& layout, char* const* operands, SlotRange range,
                   void* sums, bool streams) {
  return visit_float(layout.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return (layout.rule.size == 4 ? scatter_as<T, int32_t>
                                  : scatter_as<T, int64_t>)(layout, operands, range, sums, streams);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
