#include "cpu/runtime/streamer.h"
#include "cpu/transpose/cast.h"
#include "cpu/transpose/transpose.h"
#include "cpu/transpose/tuning.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

constexpr int kMostAxes = 64;  // each has two cells or more

// Steps through some of a tile's axes in two arrays. After the last position comes the first.
class Odometer {
 public:
  int64_t from = 0;
  int64_t to = 0;
  int64_t count = 1;

  void add(int64_t extent, int64_t from_stride, int64_t to_stride) {
    wheels_[rank_++] = {0, extent, from_stride, to_stride};
    count *= extent;
  }

  PYOPS_INLINE void advance() {
    for (Wheel* wheel = wheels_; wheel != wheels_ + rank_; ++wheel) {
      const int64_t steps = ++wheel->index < wheel->extent ? 1 : 1 - wheel->extent;
      from += steps * wheel->from_stride;
      to += steps * wheel->to_stride;
      if (steps == 1) return;
      wheel->index = 0;
    }
  }

 private:
  struct Wheel {
    int64_t index;
    int64_t extent;
    int64_t from_stride;
    int64_t to_stride;
  };

  int rank_ = 0;
  Wheel wheels_[kMostAxes];
};

// Tiles are numbered in the order of the result's memory. The last of an axis may be smaller.
struct TileBox {
  int64_t in = 0;
  int64_t out = 0;
  int64_t extents[kMostAxes];

  TileBox(const Transpose& transpose, int64_t number) {
    for (int k = 0; k < transpose.layout.rank(); ++k) {
      const CopyAxis& axis = transpose.layout.axes[k];
      const int64_t step = transpose.tile.extents[k];
      const int64_t tiles = divide_up(axis.extent, step);
      const int64_t start = number % tiles * step;
      number /= tiles;
      extents[k] = std::min(step, axis.extent - start);
      in += start * axis.in_stride;
      out += start * axis.out_stride;
    }
  }
};

void rearrange(const Transpose& transpose, const TileBox& box, const char* from,
               int64_t to_next_tile, char* to, bool is_buffered) {
  Odometer planes;
  for (const int k : transpose.planes) {
    const CopyAxis& axis = transpose.layout.axes[k];
    planes.add(box.extents[k], axis.in_stride,
               is_buffered ? transpose.buffer_strides[k] : axis.out_stride);
  }
  const Plane first = transpose.plane(box.extents, is_buffered, to, from);
  Plane plane = first;
  for (int64_t left = planes.count; left > 0; --left) {
    plane.to = first.to + planes.to;
    plane.from = first.from + planes.from;
    planes.advance();
    plane.next =
        static_cast<const char*>(address_after(first.from, left > 1 ? planes.from : to_next_tile));
    move_plane(transpose.block, plane);
  }
}

void write_run(const CopyLayout& layout, char* to, const char* from, int64_t cells,
               Streamer* streamer) {
  const bool casts = layout.from != layout.to;
  const int64_t size = layout.to.size;
  if (streamer == nullptr || cells * size < kCacheLineBytes) {
    return casts ? cast_run(layout.to, layout.from, to, from, cells)
                 : copy_bytes(to, from, cells * size);
  }
  streamer->seek(to);
  if (!casts) return streamer->copy(from, cells * size);
  for (int64_t done = 0, piece; done < cells; done += piece) {
    piece = std::min(cells - done, kStreamPieceBytes / size);
    cast_run(layout.to, layout.from, streamer->piece(), from + done * layout.from.size, piece);
    streamer->commit(piece * size);
  }
}

void write_runs(const Transpose& transpose, const TileBox& box, const char* from, char* to,
                Streamer* streamer) {
  const CopyLayout& layout = transpose.layout;
  int64_t cells = 1;
  for (const int k : transpose.run) cells *= box.extents[k];
  const int64_t bytes = cells * layout.to.size;
  Odometer runs;
  for (const int k : transpose.runs) {
    runs.add(box.extents[k],
             transpose.rearranges ? transpose.buffer_strides[k] : layout.axes[k].in_stride,
             layout.axes[k].out_stride);
  }
  const int64_t step = transpose.runs.empty() ? 0 : layout.axes[transpose.runs[0]].out_stride;
  const int64_t ahead = (1 + kPrefetchBytes / bytes) * step;
  for (int64_t left = runs.count; left > 0; --left, runs.advance()) {
    // A streamed run's ends are parts of lines, which are read before they are written.
    if (streamer != nullptr) {
      if (reinterpret_cast<uintptr_t>(to + runs.to + ahead) % 64) prefetch(to, runs.to + ahead, 1);
      if (reinterpret_cast<uintptr_t>(to + runs.to + ahead + bytes) % 64)
        prefetch(to, runs.to + ahead + bytes - 1, 1);
    } else if (bytes <= kLongRunBytes) {
      prefetch(to, runs.to + ahead, bytes);
    }
    write_run(layout, to + runs.to, from + runs.from, cells, streamer);
  }
}

}  // namespace

void copy_tiles(const Transpose& transpose, const char* in, char* out, int64_t begin, int64_t end,
                char* buffer, bool streams) {
  Streamer streamer;
  for (int64_t number = begin; number < end; ++number) {
    const TileBox box(transpose, number);
    if (transpose.rearranges) {
      const int64_t to_next = number + 1 < end ? TileBox(transpose, number + 1).in - box.in : 0;
      rearrange(transpose, box, in + box.in, to_next, buffer ? buffer : out + box.out, buffer);
      if (buffer == nullptr) continue;
    }
    write_runs(transpose, box, buffer ? buffer : in + box.in, out + box.out,
               streams ? &streamer : nullptr);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA
