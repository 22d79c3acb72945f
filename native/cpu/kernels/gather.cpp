// index_sample and its gradient.

#include "cpu/gather.h"

#include "cpu/kernels/chunks.h"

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

template <class Word, class Index>
bool gather_as(const GatherLayout& layout, char* const* operands, int64_t begin, int64_t end) {
  const auto walk = [&](int k) -> const Walk& { return layout.cells.operands[k].walk; };
  ChunkWriter<Word> out(walk(layout.kOut), operands[layout.kOut], begin);
  ChunkReader<Index, int64_t> index(walk(layout.kIndex), operands[layout.kIndex], begin, false);
  Cursor row(walk(layout.kSource), begin);
  const char* const x = operands[layout.kSource];
  const IndexRule rule = layout.rule;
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

  const bool short_rows = steps.size() == 2 && step == 0 && picks <= ShortRows::kMaxPicks;
  const ShortRows table(short_rows, picks, steps.back().stride, end - begin);

  bool good = true;
  for (int64_t start = begin; start < end; start += kChunkCells) {
    const int64_t count = std::min(end - start, kChunkCells);
    const int64_t* const indices = index.read(count);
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
        }
        for (; k < stop; ++k, source += step) {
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

template <class T, class Index>
bool scatter_as(const ScatterLayout& layout, char* const* operands, SlotRange range, void* buffer) {
  using Sum = Computed<T>;
  const IndexRule rule = layout.rule;
  const int64_t picks = layout.picks();
  const int64_t first_slot = range.group * rule.extent + range.first;
  const int64_t slot_count = range.groups * range.slots;
  Sum* const sums =
      buffer ? static_cast<Sum*>(buffer) : reinterpret_cast<Sum*>(operands[0]) + first_slot;
  std::fill_n(sums, slot_count, Sum{0});

  ChunkReader<T> grad(layout.grad.all, operands[1], range.group * picks, false);
  ChunkReader<Index, int64_t> index(layout.index.all, operands[2], range.group * picks, false);
  bool good = true;
  const bool short_rows = picks > 0 && picks <= ShortRows::kMaxPicks;
  const ShortRows table(short_rows, picks, range.slots, range.groups * picks);
  // The next range's slots are fetched while this one's are summed.
  const int64_t pick_bytes =
      buffer || picks == 0 ? 0
                           : std::min<int64_t>(range.slots * sizeof(Sum) / picks, kCacheLineBytes);
  const uint64_t plain = range.slots == rule.extent ? plain_limit(rule) : 0;
  Sum* row = sums;
  int64_t left_in_row = picks;
  for (int64_t left = range.groups * picks; left > 0; left -= kChunkCells) {
    const int64_t count = std::min(left, kChunkCells);
    const Sum* const terms = grad.read(count);
    const int64_t* const indices = index.read(count);
    int64_t k = 0;
    if (short_rows) {
      const int64_t column = picks - left_in_row;
      const int64_t* const offsets = table.offsets + column;
#pragma GCC unroll 4
      for (; k < count; ++k) {
        if (static_cast<uint64_t>(indices[k]) >= plain) break;
        row[offsets[k] + indices[k]] += terms[k];
      }
      row += (column + k) / picks * range.slots;
      left_in_row = picks - (column + k) % picks;
    }
    prefetch(sums + slot_count, (range.groups * picks - left) * pick_bytes, count * pick_bytes);
    while (k < count) {
      const int64_t run = std::min(count - k, left_in_row);
      const int64_t stop = k + run;
#pragma GCC unroll 4
      for (; k < stop; ++k) {
        if (static_cast<uint64_t>(indices[k]) >= plain) break;
        row[indices[k]] += terms[k];
      }
      // The picks of this range are listed first, with no branch: which they are cannot be
      // predicted.
      int64_t slots[kChunkCells];
      Sum kept[kChunkCells];
      int64_t listed = 0;
      for (; k < stop; ++k) {
        const int64_t slot = rule.slot_of(indices[k]);
        good &= slot != IndexRule::kBad;
        slots[listed] = slot - range.first;
        kept[listed] = terms[k];
        listed += static_cast<uint64_t>(slot - range.first) < static_cast<uint64_t>(range.slots);
      }
      for (int64_t j = 0; j < listed; ++j) row[slots[j]] += kept[j];
      if ((left_in_row -= run) == 0) left_in_row = picks, row += range.slots;
    }
  }

  if (buffer == nullptr) return good;
  ChunkWriter<T> dx(layout.dx.all, operands[0], first_slot);
  for (int64_t done = 0; done < slot_count; done += kChunkCells) {
    const int64_t count = std::min(slot_count - done, kChunkCells);
    dx.write(count, [&](Sum* cells) { std::copy_n(sums + done, count, cells); });
  }
  return good;
}

template <class Word>
bool gather_words(const GatherLayout& layout, char* const* operands, int64_t begin, int64_t end) {
  return (layout.rule.size == 4 ? gather_as<Word, int32_t>
                                : gather_as<Word, int64_t>)(layout, operands, begin, end);
}

}  // namespace

bool gather_cells(const GatherLayout& layout, char* const* operands, int64_t begin, int64_t end) {
  switch (layout.cells.operands[layout.kOut].size) {
    case 1: return gather_words<uint8_t>(layout, operands, begin, end);
    case 2: return gather_words<uint16_t>(layout, operands, begin, end);
    case 4: return gather_words<uint32_t>(layout, operands, begin, end);
    case 8: return gather_words<uint64_t>(layout, operands, begin, end);
    default: return gather_words<Bytes16>(layout, operands, begin, end);
  }
}

bool scatter_slots(const ScatterLayout& layout, char* const* operands, SlotRange range,
                   void* sums) {
  return visit_float(layout.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return (layout.rule.size == 4 ? scatter_as<T, int32_t>
                                  : scatter_as<T, int64_t>)(layout, operands, range, sums);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
