#pragma once

// A file named NAME.avx2.cpp or NAME.avx512.cpp is compiled once for each instruction set up to
// that one, with PYOPS_ISA set to the name of the set's namespace.

namespace pyops::cpu {

enum class Isa { baseline, avx2, avx512 };

// The best set that the processor has, or the one that PYOPS_CPU_ISA names.
Isa active_isa();

const char* isa_name(Isa isa);

}  // namespace pyops::cpu

// PYOPS_DECLARE_KERNEL(declaration) declares a function of such a file for every instruction set,
// and PYOPS_ACTIVE_KERNEL(name) is the one to call. Only the kernels that do much arithmetic are
// also built for AVX-512, and are called as PYOPS_WIDEST_KERNEL(name).
#ifdef __x86_64__
#define PYOPS_DECLARE_KERNEL(...) \
  namespace baseline {            \
  __VA_ARGS__;                    \
  }                               \
  namespace avx2 {                \
  __VA_ARGS__;                    \
  }                               \
  namespace avx512 {              \
  __VA_ARGS__;                    \
  }
#define PYOPS_ACTIVE_KERNEL(...) \
  (active_isa() >= Isa::avx2 ? avx2::__VA_ARGS__ : baseline::__VA_ARGS__)
#define PYOPS_WIDEST_KERNEL(...) \
  (active_isa() == Isa::avx512 ? avx512::__VA_ARGS__ : PYOPS_ACTIVE_KERNEL(__VA_ARGS__))
#else
#define PYOPS_DECLARE_KERNEL(...) \
  namespace baseline {            \
  __VA_ARGS__;                    \
  }
#define PYOPS_ACTIVE_KERNEL(...) (active_isa(), baseline::__VA_ARGS__)
#define PYOPS_WIDEST_KERNEL PYOPS_ACTIVE_KERNEL
#endif
