#include "cpu/runtime/cores.h"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "check.h"
#include "cpu/runtime/pool.h"

using namespace pyops::cpu;

namespace {

// The names are those of files in /sys/fs/cgroup.
std::optional<int> quota_with(const char* groups, const std::map<std::string, const char*>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("pyops-" + std::to_string(getpid()));
  const auto write = [](const std::filesystem::path& path, const char* text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const std::optional<int> quota = quota_in_cores(root);
  std::filesystem::remove_all(root);
  return quota;
}

void test_quotas() {
  CHECK(!quota_with("", {}));
  CHECK(!quota_with("0::/", {{"cpu.max", "max 100000"}}));
  CHECK(quota_with("0::/", {{"cpu.max", "400000 100000"}}) == 4);
  CHECK(quota_with("0::/", {{"cpu.max", "250000 100000"}}) == 3);
  CHECK(quota_with("0::/", {{"cpu.max", "1000 100000"}}) == 1);
  CHECK(quota_with("0::/a/b:c", {{"a/cpu.max", "20 10"}, {"a/b:c/cpu.max", "50 10"}}) == 2);
  CHECK(quota_with("0::/a/b:c", {{"a/cpu.max", "max 10"}, {"a/b:c/cpu.max", "50 10"}}) == 5);

  const char* const separate = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/";
  CHECK(quota_with(separate, {{"cpu/cpu.cfs_quota_us", "60"}, {"cpu/cpu.cfs_period_us", "10"}}) ==
        6);
  CHECK(!quota_with(separate, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "10"}}));
}

void test_a_pinned_thread_starts_the_pool() {
  const std::vector<int> cores = process_cores();
  set_thread_count(2);
  std::atomic<int> arrived{0};
  std::atomic<int> allowed{0};
  std::thread([&] {
    run_on({cores[0]});
    CHECK(process_cores() == cores);
    parallel_for(2, int64_t{1} << 30, [&](int64_t, int64_t) {
      for (++arrived; arrived < 2;) std::this_thread::yield();
      cpu_set_t mask;
      sched_getaffinity(0, sizeof mask, &mask);
      allowed += CPU_COUNT(&mask);
    });
  }).join();
  CHECK(allowed == 1 + static_cast<int>(cores.size()));
}

}  // namespace

int main() {
  test_quotas();
  test_a_pinned_thread_starts_the_pool();
  return failures != 0;
}
