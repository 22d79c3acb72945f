#include "cpu/runtime/cores.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

namespace pyops::cpu {
namespace {

using Cores = std::set<int>;

Cores cores_of(pid_t thread) {
  Cores cores;
  cpu_set_t mask;
  if (sched_getaffinity(thread, sizeof mask, &mask) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.insert(core);
  }
  return cores;
}

bool openmp_pins_threads() {
  const auto names = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::any_of(names.begin(), names.end(), [](auto name) { return std::getenv(name); });
}

// Wheels bring their own copies, under names such as libgomp-a34b3233.so.1.
std::vector<std::string> openmp_libraries() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* library, size_t, void* found) {
    const std::string path = library->dlpi_name;
    for (const char* name : {"/libgomp", "/libomp", "/libiomp"}) {
      if (path.find(name) == path.npos) continue;
      static_cast<std::vector<std::string>*>(found)->push_back(path);
    }
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

// The sets of cores among which an OpenMP library has divided those that the process began with.
std::vector<Cores> places_of(const std::string& path) {
  std::vector<Cores> places;
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return places;
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  for (int place = 0; count && size && list && place < count(); ++place) {
    std::vector<int> cores(size(place));
    list(place, cores.data());
    places.emplace_back(cores.begin(), cores.end());
  }
  dlclose(library);
  return places;
}

std::optional<int> quota_of(const std::string& group, bool is_unified) {
  int64_t quota = 0;  // which the word "max" leaves
  int64_t period = 0;
  if (is_unified) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  return std::min<int64_t>((quota - 1) / period + 1, CPU_SETSIZE);
}

// Calls visit(folder, is_unified) for the process's control group, and for every group above it.
template <class Visit>
void for_each_group(const std::string& root, const std::string& controller, Visit visit) {
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    const bool is_unified = controllers.empty();
    if (!is_unified && ("," + controllers + ",").find("," + controller + ",") == path.npos)
      continue;
    // A container often sees only the top, which is then its own.
    const std::string top = root + "/sys/fs/cgroup" + (is_unified ? "" : "/" + controller);
    for (size_t end = path.size(); end != path.npos; end = path.rfind('/')) {
      path.resize(end);
      visit(top + path, is_unified);
    }
  }
}

}  // namespace

std::vector<int> process_cores() {
  const Cores main_thread = cores_of(getpid());
  Cores cores = cores_of(0);
  cores.insert(main_thread.begin(), main_thread.end());
  if (!openmp_pins_threads()) return {cores.begin(), cores.end()};
  for (const std::string& library : openmp_libraries()) {
    const std::vector<Cores> places = places_of(library);
    // Otherwise it was the program that chose the cores.
    if (std::find(places.begin(), places.end(), main_thread) == places.end()) continue;
    for (const Cores& place : places) cores.insert(place.begin(), place.end());
  }
  return {cores.begin(), cores.end()};
}

void run_on(const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) CPU_SET(core, &mask);
  if (!cores.empty()) sched_setaffinity(0, sizeof mask, &mask);
}

std::optional<int> quota_in_cores(const std::string& root) {
  std::optional<int> least;
  for_each_group(root, "cpu", [&](const std::string& group, bool is_unified) {
    const std::optional<int> quota = quota_of(group, is_unified);
    if (quota && (!least || *quota < *least)) least = quota;
  });
  return least;
}

int64_t memory_limit(const std::string& root) {
  uint64_t least = uint64_t{1} * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (rlimit limit; getrlimit(RLIMIT_AS, &limit) == 0)
    least = std::min<uint64_t>(least, limit.rlim_cur);
  for_each_group(root, "memory", [&](const std::string& group, bool is_unified) {
    uint64_t bytes = 0;  // which the word "max" leaves
    std::ifstream(group + (is_unified ? "/memory.max" : "/memory.limit_in_bytes")) >> bytes;
    if (bytes > 0) least = std::min(least, bytes);
  });
  return least;
}

}  // namespace pyops::cpu
