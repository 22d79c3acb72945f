// lrn and its gradient. Batches of the stream pass through buffers, each of which begins with the
// halo that it kept from the batch before.

#include "cpu/lrn/lrn.h"

#include <optional>

#include "cpu/lrn/stream.h"
#include "cpu/lrn/sums.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// The arithmetic. In find_scales the window of cell i begins at x[i]. Elsewhere a count is at least
// kBlock, and S is the type of an operand's own memory, or F.
template <class F>
class LrnMath {
  using Vector = typename Power<F>::Vector;
  static constexpr int kLanes = Power<F>::kLanes;
  static constexpr int N = 4;

 public:
  static constexpr int kBlock = N * kLanes;
  static_assert(2 * kBlock <= kWindowBlockCells);

  // Memory to ask for while computing: the operand's own, this far ahead, and that of x.
  struct Fetch {
    int64_t ahead;
    const void* x;
  };

  explicit LrnMath(const LrnStream& stream)
      : power_(-stream.layout.beta),
        alpha_(stream.layout.alpha),
        k_(stream.layout.k),
        slope_(-2 * stream.layout.alpha * stream.layout.beta) {}

  // Returns whether all the scales are sure to be positive normal numbers. This is a pass of its
  // own because one loop with the power is bound by its latency, and a third slower.
  __attribute__((noinline)) bool find_scales(const F* x, const WindowSums<F>& given, F* scales,
                                             int64_t count) const {
    WindowSums<F> windows = given;
    const LrnMath math = *this;
    Vector totals[2] = {};
    for (int64_t at = 0; at < count; at += 2 * kBlock) {
      Vector sums[2 * N];
      windows.next(x + at, sums, [](Vector cell) { return cell * cell; });
      for (int j = 0; j < 2 * N; ++j) {
        const Vector scale = math.k_ + math.alpha_ * sums[j];
        put(scales + at + j * kLanes, scale);
        totals[j % 2] += scale;
      }
    }
    const Vector total = totals[0] + totals[1];
    bool usual = alpha_ >= 0 && k_ >= std::numeric_limits<F>::min();
    for (int k = 0; k < kLanes; ++k) usual &= total[k] <= std::numeric_limits<F>::max();
    return usual;
  }

  template <class S>
  __attribute__((noinline)) void normalise(const F* x, const F* scales, bool usual, S* y,
                                           int64_t count, Fetch fetch) const {
    for_blocks(y, count, fetch, [=](const LrnMath& math, int64_t at) {
      Vector bases[N], powers[N];
      for (int j = 0; j < N; ++j) bases[j] = get(scales + at + j * kLanes);
      math.power_(bases, powers, usual);
      for (int j = 0; j < N; ++j, at += kLanes) put(y + at, get(x + at) * powers[j]);
    });
  }

  // Multiplies the gradient by the power, and finds the term that each window passes to its cells.
  template <class S>
  __attribute__((noinline)) void weigh(const F* x, const F* scales, bool usual, const S* grad,
                                       F* weighed, F* terms, int64_t count, Fetch fetch) const {
    for_blocks(grad, count, fetch, [=](const LrnMath& math, int64_t at) {
      Vector bases[N], powers[N], quotients[N];
      for (int j = 0; j < N; ++j) bases[j] = get(scales + at + j * kLanes);
      for (int j = 0; j < N; ++j) quotients[j] = get(x + at + j * kLanes) / bases[j];
      math.power_(bases, powers, usual);
      for (int j = 0; j < N; ++j, at += kLanes) {
        const Vector product = get(grad + at) * powers[j];
        put(weighed + at, product);
        put(terms + at, product * quotients[j]);
      }
    });
  }

  // Here x and `weighed` begin with the cells of dx, and `terms` with the first of their windows.
  template <class S>
  __attribute__((noinline)) void combine(const F* x, const F* weighed, const F* terms,
                                         const WindowSums<F>& given, S* dx, int64_t count,
                                         Fetch fetch) const {
    WindowSums<F> windows = given;
    for_blocks(dx, count, fetch, [=, &windows](const LrnMath& math, int64_t at) {
      if (at % kBlock != 0) windows.seek(at);
      Vector sums[N];
      windows.next(terms + at, sums, [](Vector term) { return term; });
      for (int j = 0; j < N; ++j, at += kLanes) {
        put(dx + at, get(weighed + at) + math.slope_ * get(x + at) * sums[j]);
      }
    });
  }

 private:
  // For bfloat16. The compiler would convert a vector by halves, through memory, which triples
  // the time of lrn.
  typedef uint16_t Shorts __attribute__((vector_size(kMathVectorBytes / 2)));
  typedef uint32_t Words __attribute__((vector_size(kMathVectorBytes)));

  template <class S>
  static PYOPS_INLINE Vector get(const S* from) {
    if constexpr (std::is_same_v<S, F>) return load<Vector>(from);
    if constexpr (std::is_same_v<S, BFloat16>) {
      return reinterpret_cast<Vector>(__builtin_convertvector(load<Shorts>(from), Words) << 16);
    }
    F cells[kLanes];
    cast_cells(cells, from, kLanes);
    return load<Vector>(cells);
  }

  template <class S>
  static PYOPS_INLINE void put(S* to, Vector vector) {
    if constexpr (std::is_same_v<S, F>) return store(to, vector);
    if constexpr (std::is_same_v<S, BFloat16>) {
      const Words all = reinterpret_cast<Words>(vector);
      const Words rounded = vector == vector ? (all + 0x7fff + (all >> 16 & 1)) >> 16 : 0x7fc0;
      return store(to, __builtin_convertvector(rounded, Shorts));
    }
    F cells[kLanes];
    store(cells, vector);
    cast_cells(to, cells, kLanes);
  }

  // The last block overlaps the one before.
  template <class S, class Work>
  PYOPS_INLINE void for_blocks(const S* operand, int64_t count, Fetch fetch, Work work) const {
    const LrnMath math = *this;  // a copy that no store can change stays in registers
    for (int64_t block = 0; block < count; block += kBlock) {
      const int64_t at = std::min(block, count - kBlock);
      prefetch(operand + at, fetch.ahead, kBlock * sizeof(S));
      prefetch(fetch.x, at * sizeof(S), kBlock * sizeof(S));
      work(math, at);
    }
  }

  Power<F> power_;
  F alpha_;
  F k_;
  F slope_;
};

template <class T>
class LrnTask {
 public:
  LrnTask(const LrnStream& stream, char* const* operands, void* memory)
      : stream_(stream), math_(stream), table_(stream), operands_(operands), halo_(stream.halo()) {
    char* const bytes = static_cast<char*>(memory);
    buffers_ = reinterpret_cast<F*>(bytes + -reinterpret_cast<uintptr_t>(bytes) % kCacheLineBytes);
  }

  void forward(int64_t begin, int64_t end) const {
    auto x_cells = cursor<T>(LrnLayout::kX, begin - before());
    auto y_cells = cursor<T>(LrnLayout::kResult, begin);
    std::optional<StreamCursor<F>> scale_cells;
    if (stream_.layout.operand_count() > LrnLayout::kThird) {
      scale_cells.emplace(cursor<F>(LrnLayout::kThird, begin));
    }
    F* const x = buffer(0);
    F* const scales = buffer(1);
    x_cells.read(x, halo_);
    in_pieces(end - begin, {x}, [&](int64_t piece, int64_t count) {
      x_cells.read(x + halo_ + piece, count);
      const bool usual = math_.find_scales(x + piece, forwards(y_cells.place()), scales, count);
      y_cells.template produce<kBlock>(buffer(2), count, [&](int64_t at, auto* y, int64_t cells) {
        math_.normalise(x + piece + before() + at, scales + at, usual, y, cells,
                        {y_cells.ahead(), x_cells.upcoming(at)});
      });
      if (scale_cells) scale_cells->write(scales, count);
    });
  }

  // The terms run before() ahead of dx, and x a whole halo. A first round only fills the halos.
  void backward(int64_t begin, int64_t end) const {
    auto x_cells = cursor<T>(LrnLayout::kX, begin - halo_);
    auto grad_cells = cursor<T>(LrnLayout::kThird, begin - halo_ + before());
    auto dx_cells = cursor<T>(LrnLayout::kResult, begin);
    F* const x = buffer(0);
    F* const weighed = buffer(1);
    F* const terms = buffer(2);
    F* const scales = buffer(3);
    x_cells.read(x, halo_);
    for (const bool writes : {false, true}) {
      in_pieces(
          writes ? end - begin : halo_, {x, weighed, terms}, [&](int64_t piece, int64_t count) {
            const int64_t fresh = halo_ + piece;
            x_cells.read(x + fresh, count);
            const bool usual =
                math_.find_scales(x + piece, forwards(grad_cells.place()), scales, count);
            grad_cells.template consume<kBlock>(
                buffer(4), count, [&](int64_t at, const auto* grad, int64_t cells) {
                  math_.weigh(x + piece + before() + at, scales + at, usual, grad,
                              weighed + fresh + at, terms + fresh + at, cells,
                              {grad_cells.ahead(), x_cells.upcoming(at)});
                });
            if (!writes) return;
            const int64_t place = dx_cells.place();
            dx_cells.template produce<kBlock>(
                buffer(4), count, [&](int64_t at, auto* dx, int64_t cells) {
                  math_.combine(x + piece + at, weighed + fresh - before() + at, terms + piece + at,
                                backwards(place + at), dx, cells, {dx_cells.ahead(), x});
                });
          });
    }
  }

 private:
  using F = Computed<T>;
  static constexpr int kBlock = LrnMath<F>::kBlock;

  int64_t before() const { return stream_.layout.before * stream_.columns; }
  F* buffer(int k) const { return buffers_ + k * stream_.buffer_cells(); }

  // Calls work(place in the batch, cells). After a batch the buffers in `kept` move their halos to
  // the front.
  template <class Work>
  PYOPS_INLINE void in_pieces(int64_t total, std::initializer_list<F*> kept, Work work) const {
    for (; total > 0; total -= stream_.batch) {
      const int64_t count = std::min(total, stream_.batch);
      for (int64_t at = 0; at < count; at += stream_.piece)
        work(at, std::min(count - at, stream_.piece));
      for (F* const cells : kept) std::memmove(cells, cells + count, halo_ * sizeof(F));
    }
  }

  WindowSums<F> forwards(int64_t place) const {
    return {stream_, table_, stream_.layout.before, place};
  }
  WindowSums<F> backwards(int64_t place) const {
    return {stream_, table_, stream_.layout.after, place};
  }

  template <class Stored>
  StreamCursor<Stored> cursor(int operand, int64_t position) const {
    return {stream_, operand, operands_[operand], position};
  }

  const LrnStream& stream_;
  LrnMath<F> math_;
  typename WindowSums<F>::Table table_;
  char* const* operands_;
  int64_t halo_;
  F* buffers_;
};

}  // namespace

void lrn_cells(const LrnStream& stream, char* const* operands, void* buffers, int64_t begin,
               int64_t end) {
  visit_float(stream.layout.dtype, [&](auto tag) {
    const LrnTask<typename decltype(tag)::type> task(stream, operands, buffers);
    stream.layout.backward ? task.backward(begin, end) : task.forward(begin, end);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA
