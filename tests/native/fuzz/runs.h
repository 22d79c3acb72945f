#pragma once

// What the fuzz targets of all operators share.

#include <cstdio>
#include <cstdlib>

#include "packed.h"

extern "C" void pyops_private_plan_both_back_ends(int32_t on);
extern int64_t fuzz_packed_runs;

inline bool succeeded(pyops_status status) {
  if (status >= PYOPS_OK && status <= PYOPS_ERROR_UNSUPPORTED &&
      (status == PYOPS_OK || *pyops_last_error() != '\0')) {
    return status == PYOPS_OK;
  }
  std::fprintf(stderr, "status %d has the message '%s'\n", status, pyops_last_error());
  std::abort();
}

// Returns whether the plan was made and has run. run(plan, context) is for small arrays only.
template <class Make, class Run>
bool plan_and_run(Choices& c, bool is_small, Make make, Run run, Packed packed = {}) {
  const bool is_packed = !packed.empty() && c.byte() >= 160;
  if (is_packed && c.below(2)) {
    packed.damage(c);
    is_small = false;  // it may now describe other arrays
  }
  pyops_private_plan_both_back_ends(true);
  pyops_plan* plan = nullptr;
  pyops_plan** const place = c.mostly_there(&plan);
  if (!succeeded(is_packed ? packed.plan(c, place) : make(place))) return false;
  const std::unique_ptr<pyops_plan, void (*)(pyops_plan*)> owner(plan, pyops_plan_destroy);
  int64_t bytes = 0;
  succeeded(pyops_plan_scratch_size(plan, 0, &bytes));
  if (!succeeded(pyops_plan_scratch_size(plan, PYOPS_CPU, &bytes)) || !is_small) return false;
  bytes -= bytes > 0 && c.rarely();
  const std::unique_ptr<char[]> scratch(c.below(2) ? new char[bytes] : nullptr);
  const pyops_context context{c.rarely() ? 8u : uint32_t{sizeof context},
                              c.rarely() ? -2 : PYOPS_CPU, nullptr, scratch.get(), bytes};
  const bool has_run = succeeded(run(c.mostly_there(plan), c.mostly_there(&context)));
  fuzz_packed_runs += has_run && is_packed;
  return has_run;
}

// An operand that mostly broadcasts to `shape`.
inline Array operand(Choices& c, int32_t dtype, int32_t rank, Numbers shape, bool broadcasts) {
  if (c.rarely()) rank = c.rank(), shape = c.shape(rank);
  if (broadcasts && c.byte() >= 240) rank = PYOPS_SCALAR, shape.clear();
  for (int64_t& extent : shape) extent = broadcasts && c.byte() >= 208 ? 1 : extent;
  return {c, dtype, rank, shape};
}
