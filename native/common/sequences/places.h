#pragma once

// The integers that say where the cells of a ragged batch lie. They follow from its lengths or its
// offsets, or from a mask of shape (B, L). The operands are the result and that array.

#include "common/sequences/lengths.h"

namespace pyops {

struct PlacesLayout {
  enum What : int32_t {
    offsets,    // int32: where each sample starts among the packed cells, and where the last ends
    positions,  // int64: each packed cell's place in its sample, or 0
    samples,    // int64: each packed cell's sample, or B
    sources,    // int64: each packed cell's slot in the padded array, or kNone; from a mask
    ranks,      // int64: each padded cell's place among the packed ones, or kNone; from a mask
  };
  static constexpr int64_t kNone = INT64_MAX;

  What what;
  int64_t count, stride;  // of the result
  Lengths lengths;        // of a mask it has only the samples and the total

  bool has_mask = false;
  int64_t row_cells = 0, row_stride = 0, cell_stride = 0;  // of the mask
  int64_t first_slot = 0, row_slots = 0, cell_slots = 0;   // of the padded array

  // Whether it is an error that the mask has more true cells than `total_name` says.
  const char* total_name = nullptr;

  PYOPS_INLINE void put(char* out, int64_t place, int64_t value) const {
    if (what == offsets) {
      *reinterpret_cast<int32_t*>(out + place * stride) = value;
    } else {
      *reinterpret_cast<int64_t*>(out + place * stride) = value;
    }
  }

  // For one cell of the mask, which has so many true ones before it.
  PYOPS_INLINE void put_masked(char* out, int64_t row, int64_t cell, bool is_true,
                               int64_t before) const {
    is_true &= before < lengths.total;
    if (what == ranks) put(out, row * row_cells + cell, is_true ? before : kNone);
    if (what == sources && is_true)
      put(out, before, first_slot + row * row_slots + cell * cell_slots);
  }

  void require_room(int64_t true_cells) const {
    if (total_name == nullptr || true_cells <= lengths.total) return;
    fail(Status::value, "mask has ", true_cells, " true cells, more than the ", lengths.total, " ",
         total_name);
  }
};

}  // namespace pyops
