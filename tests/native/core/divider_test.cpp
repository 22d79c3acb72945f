#include "core/divider.h"

#include <random>

#include "check.h"

namespace {

template <class Word>
void check_divisor(Word divisor, std::mt19937_64& random) {
  constexpr Word kLargest = ~Word{0} / 2;
  const pyops::Divider<Word> divider(divisor);
  const auto check = [&](Word n) {
    if (n > kLargest) return;
    Word quotient = n;
    const Word remainder = divider.split(quotient);
    CHECK(quotient == n / divisor && remainder == n % divisor && divider.remainder(n) == remainder);
  };
  // A wrong multiplier shows first beside a multiple of the divisor, and the more the larger it is.
  for (const Word near : {Word{0}, divisor, kLargest, static_cast<Word>(random() & kLargest)}) {
    const Word multiple = near - near % divisor;
    for (const Word n : {multiple - 1, multiple, multiple + 1, near}) check(n);
  }
}

template <class Word>
void check_all() {
  constexpr int kBits = 8 * sizeof(Word) - 1;
  std::mt19937_64 random(1);
  for (Word divisor = 1; divisor < 70000; ++divisor) check_divisor(divisor, random);
  for (int bits = 2; bits <= kBits; ++bits) {
    const Word power = Word{1} << (bits - 1);
    for (const Word divisor : {power, power + 1, 2 * power - 1}) check_divisor(divisor, random);
    for (int k = 0; k < 2000; ++k) check_divisor<Word>(power + random() % power, random);
  }
}

}  // namespace

int main() {
  check_all<uint32_t>();
  check_all<uint64_t>();
  return failures != 0;
}
