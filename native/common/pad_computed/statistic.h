#pragma once

// One step of a computed mode: it finds a statistic of some cells of each line of the result, and
// writes it to one or two other cells of that line.

#include "core/reals.h"

namespace pyops {

using Uint128 = unsigned __int128;

// Offsets count bytes from a line's start.
struct Statistic {
  enum Rule : int32_t { maximum, minimum, mean, median };

  DType dtype;  // not complex for a mean
  Rule rule;
  int64_t first;
  int64_t stride;
  int64_t count;
  int64_t targets[2];  // may be the same

  template <class Cell>
  PYOPS_INLINE void write(char* line, Cell value) const {
    *reinterpret_cast<Cell*>(line + targets[0]) = value;
    *reinterpret_cast<Cell*>(line + targets[1]) = value;
  }
};

// A reducer turns each Cell into a State, merges States from a zero one, and gives a Cell back.

template <class T>
struct Mean {
  using Cell = T;
  using State = double;

  int64_t count;

  PYOPS_INLINE explicit Mean(const Statistic& statistic) : count(statistic.count) {}
  PYOPS_INLINE State of(Cell cell) const { return to_double(cell); }
  static PYOPS_INLINE State merge(State a, State b) { return a + b; }
  PYOPS_INLINE Cell result(State sum) const { return from_double<T>(sum / count); }
};

// Maps a number's bits to a key that sorts as it does, or for a minimum the other way. NaN gets the
// greatest key. Complex numbers, with two Parts to a Key, sort by their real parts first.
template <class Key, class Part = Key>
struct Greatest {
  using Cell = Key;
  using State = Key;
  static constexpr Key kNan = ~Key{0};
  static constexpr int kPartBits = 8 * sizeof(Part);
  static constexpr bool kComplex = sizeof(Key) > sizeof(Part);
  static constexpr Part kSign = Part{1} << (kPartBits - 1);

  Part size_mask;  // 0 unless it is a float
  Part infinity;
  Part flips;

  PYOPS_INLINE explicit Greatest(const Statistic& statistic) {
    const Kind kind = statistic.dtype.kind;
    const int exponent_bits = kind == Kind::bfloat || kPartBits == 32 ? 8
                              : kPartBits == 16                       ? 5
                                                                      : 11;
    size_mask = kind >= Kind::bfloat ? kSign - 1 : 0;
    infinity = size_mask & ~(size_mask >> exponent_bits);
    flips = (kind >= Kind::integer ? kSign : 0) ^ (statistic.rule == Statistic::minimum ? -1 : 0);
  }

  // For a part that is not NaN.
  PYOPS_INLINE Part key_of(Part bits) const { return unsigned_order(bits) ^ flips; }

  PYOPS_INLINE Key of(Key bits) const {
    if constexpr (kComplex) {
      const Part real = Part(bits) == kSign ? 0 : bits;
      const Part imag = bits >> kPartBits;
      return is_nan(real) || is_nan(imag) ? kNan : Key{key_of(real)} << kPartBits | key_of(imag);
    } else {
      return key_of(bits) | Key(-Key{is_nan(bits)});
    }
  }

  static PYOPS_INLINE Key merge(Key a, Key b) { return a > b ? a : b; }

  PYOPS_INLINE Key result(Key key) const {
    if constexpr (kComplex) {
      return Key{unsigned_order(key ^ flips)} << kPartBits |
             unsigned_order(key >> kPartBits ^ flips);
    } else {
      return unsigned_order(key ^ flips);
    }
  }

  // From the two middle keys of a line, and whether any of its keys was kNan.
  PYOPS_INLINE Key median(DType dtype, Key low, Key high, bool saw_greatest) const {
    if (saw_greatest && size_mask != 0) return result(kNan);
    const Key a = result(low);
    const Key b = result(high);
    if constexpr (kComplex) {
      dtype = {Kind::real, false, sizeof(Part)};
      return Key{middle(dtype, a >> kPartBits, b >> kPartBits)} << kPartBits | middle(dtype, a, b);
    } else {
      return middle(dtype, a, b);
    }
  }

 private:
  PYOPS_INLINE bool is_nan(Part bits) const { return Part(bits & size_mask) > infinity; }

  // Negative floats count down. It is its own inverse.
  PYOPS_INLINE Part unsigned_order(Part bits) const {
    return bits ^ (Part(std::make_signed_t<Part>(bits) >> (kPartBits - 1)) & size_mask);
  }

  static PYOPS_INLINE Part middle(DType dtype, Part low, Part high) {
    visit_real(dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if constexpr (sizeof(T) == sizeof(Part)) {
        const double a = to_double(bit_cast<T>(low));
        const double b = to_double(bit_cast<T>(high));
        low = bit_cast<Part>(from_double<T>(fabs(a) > 1 ? a / 2 + b / 2 : (a + b) / 2));
      }
    });
    return low;
  }
};

// Calls visit(Tag<Greatest<...>>) with the one for a dtype.
template <class Visit>
void visit_order(DType dtype, Visit&& visit) {
  if (dtype.size == 16) return visit(Tag<Greatest<Uint128, uint64_t>>{});
  if (dtype.kind == Kind::complex) return visit(Tag<Greatest<uint64_t, uint32_t>>{});
  switch (dtype.size) {
    case 1: return visit(Tag<Greatest<uint8_t>>{});
    case 2: return visit(Tag<Greatest<uint16_t>>{});
    case 4: return visit(Tag<Greatest<uint32_t>>{});
    default: return visit(Tag<Greatest<uint64_t>>{});
  }
}

// Calls visit(Tag<Reducer>) for any rule but the median.
template <class Visit>
void visit_reducer(const Statistic& statistic, Visit&& visit) {
  if (statistic.rule != Statistic::mean) return visit_order(statistic.dtype, visit);
  visit_real(statistic.dtype, [&](auto tag) { visit(Tag<Mean<typename decltype(tag)::type>>{}); });
}

}  // namespace pyops
