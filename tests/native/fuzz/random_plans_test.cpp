// Feeds the fuzz target seeded random bytes, so that it also runs without libFuzzer: with gcc, and
// with the CUDA back end's planners. An argument sets the number of rounds.

#include <cstdint>
#include <cstdlib>
#include <random>

#include "check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
extern int64_t fuzz_runs[29];
extern int64_t fuzz_packed_runs;

int main(int count, char** arguments) {
  const int rounds = count > 1 ? std::atoi(arguments[1]) : 50'000;
  std::mt19937 random(1);
  for (int round = 0; round < rounds; ++round) {
    uint8_t bytes[600];
    for (uint8_t& byte : bytes) byte = random();
    LLVMFuzzerTestOneInput(bytes, sizeof bytes);
  }
  for (const int64_t runs : fuzz_runs) CHECK(runs > 100);
  CHECK(fuzz_packed_runs > 500);
  return failures != 0;
}
