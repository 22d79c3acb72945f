// Drives the pool hard. Its cells are plain memory, so ThreadSanitizer sees any missing order.

#include "cpu/runtime/pool.h"

#include <algorithm>
#include <cfenv>
#include <new>
#include <thread>
#include <vector>

#include "check.h"

using namespace pyops::cpu;

namespace {

constexpr int64_t kLarge = int64_t{1} << 30;

bool covers_each_cell_once(int64_t count, int64_t bytes) {
  std::vector<int> visits(count);
  parallel_for(count, bytes, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) ++visits[k];
  });
  return std::count(visits.begin(), visits.end(), 1) == count;
}

void test_callers_that_compete_while_the_thread_count_changes() {
  std::atomic<int> wrong{0};
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int round = 0; round < 20'000; ++round) {
        if (round % 50 == caller) set_thread_count(1 + (round / 50 + caller) % 7);
        if (round % 100 == 0) std::this_thread::sleep_for(3 * kSpinTime);  // workers fall asleep
        wrong += !covers_each_cell_once(round % 97, kLarge >> round % 14);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  CHECK(wrong == 0);
}

void test_a_job_inside_a_job() {
  std::atomic<int> right{0};
  parallel_for(20, kLarge, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) right += covers_each_cell_once(50, kLarge);
  });
  CHECK(right == 20);
}

template <class Exception>
void test_tasks_that_throw() {
  bool reported = false;
  try {
    parallel_for(70, kLarge, [](int64_t begin, int64_t) {
      if (begin > 30) throw Exception();
    });
  } catch (const Exception&) {
    reported = true;
  }
  CHECK(reported);
  CHECK(covers_each_cell_once(70, kLarge));
}

void test_each_job_runs_in_its_callers_float_mode() {
  for (const int rounding : {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    std::fesetround(rounding);
    std::atomic<int> arrived{0};
    std::atomic<int> right{0};
    parallel_for(7, kLarge, [&](int64_t, int64_t) {
      // So that a worker has a task. Not all need get one: a worker whose share was taken sleeps
      // on.
      for (++arrived; arrived < 2;) std::this_thread::yield();
      right += std::fegetround() == rounding;
    });
    CHECK(right == 7);
  }
}

}  // namespace

int main() {
  test_callers_that_compete_while_the_thread_count_changes();
  set_thread_count(7);
  test_a_job_inside_a_job();
  test_each_job_runs_in_its_callers_float_mode();
  test_tasks_that_throw<std::bad_alloc>();
  test_tasks_that_throw<int>();
  return failures != 0;
}
