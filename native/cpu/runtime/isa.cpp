#include "cpu/runtime/isa.h"

#include <cstdlib>
#include <cstring>

#include "core/status.h"

namespace pyops::cpu {
namespace {

Isa best_isa() {
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every processor with these has F16C too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa choose_isa() {
  const Isa best = best_isa();
  const char* forced = std::getenv("PYOPS_CPU_ISA");
  if (forced == nullptr || *forced == '\0') return best;
  for (Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (std::strcmp(forced, isa_name(isa)) != 0) continue;
    if (isa <= best) return isa;
    fail(Status::unsupported, "PYOPS_CPU_ISA is '", forced, "', but this processor's best set is ",
         isa_name(best));
  }
  fail(Status::value, "PYOPS_CPU_ISA is '", forced, "'; expected baseline, avx2 or avx512");
}

}  // namespace

Isa active_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

const char* isa_name(Isa isa) {
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

}  // namespace pyops::cpu
