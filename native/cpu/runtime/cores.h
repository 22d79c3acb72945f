#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pyops::cpu {

// The numbers of the cores that the process may run on, or none if the system does not say. They
// are more than a thread's own if that one is pinned, as OpenMP pins the thread that loads it.
std::vector<int> process_cores();

// Lets the calling thread run on these cores, if there are any.
void run_on(const std::vector<int>& cores);

// The cores' worth of time that the process's control groups allow, rounded up. Tests put a folder
// of their own in front of /proc and /sys.
std::optional<int> quota_in_cores(const std::string& root = "");

// The bytes that the machine, the process's control groups and its limit on addresses allow.
int64_t memory_limit(const std::string& root = "");

}  // namespace pyops::cpu
