// Runs the tile kernel's threads one after another, so that it is tested without a GPU, and so that
// a host sanitizer sees every access. An argument sets the number of rounds.

#include <cstdlib>
#include <memory>

#include "check.h"
#include "cuda/runtime/tuning.h"
#include "cuda/transpose/tile_plan.h"
#include "random_copies.h"

using namespace pyops;
using namespace pyops::cuda;

namespace {

template <class Thread>
void run_blocks(const TilePlan& plan, const TileArgs& args, const std::vector<char>& input) {
  CHECK(plan.shared_bytes <= kSharedBytes);
  std::vector<Unit16> memory(plan.shared_bytes / sizeof(Unit16));
  char* const shared = reinterpret_cast<char*>(memory.data());
  const auto copy_vector = [&](char* to, const char* from) {
    CHECK(to >= shared && to + 16 <= shared + plan.shared_bytes && (to - shared) % 16 == 0);
    CHECK(from >= input.data() && from + 16 <= input.data() + input.size());
    CHECK(reinterpret_cast<uintptr_t>(from) % 16 == 0);
    std::memcpy(to, from, 16);
  };
  constexpr int kThreads = 3;
  for (int64_t block = 0; block < plan.blocks; ++block) {
    std::memset(shared, 0x33, plan.shared_bytes);
    for (int k = 0; k < kThreads; ++k) Thread(args, shared, block, k, kThreads).stage(copy_vector);
    for (int k = 0; k < kThreads; ++k) Thread(args, shared, block, k, kThreads).write();
  }
}

}  // namespace

int main(int count, char** arguments) {
  const int rounds = count > 1 ? std::atoi(arguments[1]) : 3000;
  RandomCopies copies;
  int ran = 0;
  for (int round = 0; round < rounds; ++round) {
    copies.next();
    CopyLayout layout(copies.to.layout, copies.from.layout);
    const char* const in = copies.from.data() + layout.in_offset;
    char* const out = copies.to.data() + layout.out_offset;
    if (!TilePlan::suits(layout) || reinterpret_cast<uintptr_t>(in) % layout.from.size != 0 ||
        reinterpret_cast<uintptr_t>(out) % layout.to.size != 0) {
      continue;
    }
    const TilePlan plan(layout);
    visit_tile_thread(layout.from, layout.to, [&](auto tag) {
      run_blocks<typename decltype(tag)::type>(plan, plan.args(in, out), copies.from.memory);
    });
    CHECK(copies.to.memory == copies.expected);
    ++ran;
  }
  CHECK(ran > rounds / 2);
  return failures != 0;
}
