#pragma once

// Converts single elements between dtypes chosen at run time, at any alignment.

#include "core/cast.h"

namespace pyops {

class Conversion {
 public:
  // `to` is boolean, or can_convert(from, to).
  PYOPS_INLINE Conversion(DType from, DType to) : from_(from), to_(to) {}

  PYOPS_INLINE void operator()(char* target, const char* source) const {
    if (from_ == to_) {
      for (int k = 0; k < to_.size; ++k) target[k] = source[k];
      return;
    }
    const int in_size = from_.kind == Kind::complex ? from_.size / 2 : from_.size;
    const uint64_t real = read(source, in_size);
    const uint64_t imag = from_.kind == Kind::complex ? read(source + in_size, in_size) : 0;
    if (to_.kind == Kind::boolean) {
      *target = as<double>(real, in_size) != 0 || as<double>(imag, in_size) != 0;
    } else if (to_.kind == Kind::complex) {
      write(target, encode(real, in_size, to_.size / 2), to_.size / 2);
      write(target + to_.size / 2, encode(imag, in_size, to_.size / 2), to_.size / 2);
    } else {
      write(target, encode(real, in_size, to_.size), to_.size);
    }
  }

 private:
  PYOPS_INLINE uint64_t read(const char* source, int size) const {
    uint64_t bits = 0;
    for (int k = 0; k < size; ++k) {
      bits = bits << 8 | static_cast<uint8_t>(source[from_.swapped ? k : size - 1 - k]);
    }
    return bits;
  }

  PYOPS_INLINE void write(char* target, uint64_t bits, int size) const {
    for (int k = 0; k < size; ++k) target[to_.swapped ? size - 1 - k : k] = bits >> 8 * k;
  }

  template <class T>
  PYOPS_INLINE T as(uint64_t bits, int size) const {
    const int unused = 64 - 8 * size;
    if (from_.kind == Kind::boolean) return bits != 0;
    if (from_.kind == Kind::unsigned_integer) return static_cast<T>(bits);
    if (from_.kind == Kind::integer)
      return static_cast<T>(static_cast<int64_t>(bits << unused) >> unused);
    if (from_.kind == Kind::bfloat) return number_cast<T>(bit_cast<BFloat16>(uint16_t(bits)));
    if (size == 2) return number_cast<T>(bit_cast<Half>(uint16_t(bits)));
    return size == 4 ? static_cast<T>(bit_cast<float>(uint32_t(bits)))
                     : static_cast<T>(bit_cast<double>(bits));
  }

  PYOPS_INLINE uint64_t encode(uint64_t bits, int in_size, int size) const {
    if (from_.kind == to_.kind && in_size == size) return bits;
    if (to_.kind <= Kind::integer) return as<uint64_t>(bits, in_size);
    if (size == 8) return bit_cast<uint64_t>(as<double>(bits, in_size));
    if (size == 4) return bit_cast<uint32_t>(as<float>(bits, in_size));
    const bool is_double = from_.kind == Kind::real && in_size == 8;
    const float value = is_double ? odd_float(bit_cast<double>(bits)) : as<float>(bits, in_size);
    return to_.kind == Kind::bfloat ? BFloat16(value).bits : Half(value).bits;
  }

  DType from_;
  DType to_;
};

}  // namespace pyops
