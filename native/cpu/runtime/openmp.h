#pragma once

// After each of its operators torch's OpenMP threads spin for milliseconds. Other threads get no
// core in that time, so a call between two such operators has to run on these.

#include <functional>

namespace pyops::cpu {

// While it lives, the calling thread's jobs run on its OpenMP team, which has so many threads.
class OpenMPTeam {
 public:
  explicit OpenMPTeam(int size);
  ~OpenMPTeam();

  // The size of the calling thread's team, or 0 if it has none that can be used.
  static int size();

  // Calls member(index) on each thread of that team, where the caller's index is 0. It must not
  // throw. Afterwards each thread has its own floating-point mode again.
  static void run(std::function<void(int)> member);
};

}  // namespace pyops::cpu
