#include "cpu/runtime/openmp.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <fstream>
#include <sstream>
#include <string>

namespace pyops::cpu {
namespace {

thread_local int team_size = 0;

// OpenMP hangs in a forked child. The handler sees the forks after this library was loaded, and the
// kernel's flag those before.
std::atomic<bool> has_forked{false};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { has_forked = true; });

bool may_be_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string text;
  std::getline(std::ifstream("/proc/self/stat"), text, '\0');
  std::istringstream after_name(text.substr(text.rfind(')') + 1));
  for (int skipped = 0; skipped < 6; ++skipped) after_name >> text;
  unsigned flags = 0;
  return !(after_name >> flags) || (flags & kForkedWithoutExec);
}

// The process's own OpenMP. LLVM's and Intel's have the entry point of GCC's too.
struct Library {
  using Parallel = void (*)(void (*)(void*), void* data, unsigned threads, unsigned flags);

  Parallel parallel = reinterpret_cast<Parallel>(dlsym(RTLD_DEFAULT, "GOMP_parallel"));
  int (*index)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_thread_num"));
  bool is_usable = parallel && index && !may_be_forked();
};

const Library& library() {
  static const Library found;
  return found;
}

}  // namespace

OpenMPTeam::OpenMPTeam(int size) { team_size = size; }

OpenMPTeam::~OpenMPTeam() { team_size = 0; }

int OpenMPTeam::size() {
  return team_size > 1 && !has_forked && library().is_usable ? team_size : 0;
}

// The whole team takes part, since OpenMP would end the threads that a smaller one leaves out.
void OpenMPTeam::run(std::function<void(int)> member) {
  const auto call = [](void* erased) {
    std::fenv_t own_mode;
    std::fegetenv(&own_mode);
    (*static_cast<decltype(member)*>(erased))(library().index());
    std::fesetenv(&own_mode);
  };
  library().parallel(call, &member, team_size, 0);
}

}  // namespace pyops::cpu
