#pragma once

#include <cstdint>
#include <string>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace pyops {

// In rising order of what a value can hold.
enum class Kind : uint8_t { opaque, boolean, unsigned_integer, integer, bfloat, real, complex };

struct DType {
  Kind kind = Kind::opaque;
  bool swapped = false;  // the bytes of each number are in the other order
  int32_t size = 0;

  PYOPS_INLINE bool operator==(const DType& other) const {
    return kind == other.kind && swapped == other.swapped && size == other.size;
  }
  bool operator!=(const DType& other) const { return !(*this == other); }

  bool is_integer() const { return kind == Kind::integer || kind == Kind::unsigned_integer; }
  bool is_float() const { return kind == Kind::real || kind == Kind::bfloat; }
  DType native() const { return {kind, false, size}; }
  DType real_part() const {
    return kind == Kind::complex ? DType{Kind::real, swapped, size / 2} : *this;
  }

  // The size of the type that a float is computed in.
  int sum_size() const { return size < 4 ? 4 : size; }

  // What kernels need of a pointer or a stride.
  int alignment() const { return alignment_of(size, 16); }

  std::string name() const {
    if (kind == Kind::opaque) return std::to_string(size) + " opaque bytes";
    constexpr const char* kStems[] = {"", "bool", "uint", "int", "bfloat", "float", "complex"};
    return kStems[static_cast<int>(kind)] + (kind == Kind::boolean ? "" : std::to_string(8 * size));
  }
};

// Whether a conversion keeps the kind of value, though perhaps not its precision.
inline bool can_convert(DType from, DType to) {
  if (from.kind == Kind::opaque || to.kind == Kind::opaque) return from == to;
  return from.kind <= to.kind || (from.is_float() && to.is_float()) ||
         (from.is_integer() && to.is_integer());
}

template <class T>
constexpr DType dtype_of() {
  const Kind kind = std::is_same_v<T, BFloat16>             ? Kind::bfloat
                    : std::is_floating_point_v<Computed<T>> ? Kind::real
                    : std::is_unsigned_v<T>                 ? Kind::unsigned_integer
                    : std::is_integral_v<T>                 ? Kind::integer
                    : std::is_same_v<T, Bytes16>            ? Kind::opaque
                                                            : Kind::complex;
  return {kind, false, sizeof(T)};
}

// Calls visit(Tag<T>) with the type of a dtype that is_float().
template <class Visit>
auto visit_float(DType dtype, Visit&& visit) {
  if (dtype.kind == Kind::bfloat) return visit(Tag<BFloat16>{});
  if (dtype.size == 2) return visit(Tag<Half>{});
  return dtype.size == 4 ? visit(Tag<float>{}) : visit(Tag<double>{});
}

}  // namespace pyops
