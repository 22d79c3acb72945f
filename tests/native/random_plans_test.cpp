// Feeds the fuzz target seeded random bytes, so that it also runs without libFuzzer: with gcc, and
// with the CUDA back end's planners.

#include <cstdint>
#include <random>

#include "check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
extern int64_t fuzz_runs[13];

int main() {
  std::mt19937 random(1);
  for (int round = 0; round < 30'000; ++round) {
    uint8_t bytes[600];
    for (uint8_t& byte : bytes) byte = random();
    LLVMFuzzerTestOneInput(bytes, sizeof bytes);
  }
  for (const int64_t runs : fuzz_runs) CHECK(runs > 100);
  return failures != 0;
}
