// A thread pool of our own, because OpenMP's hangs after fork.

#include "cpu/runtime/pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "core/status.h"
#include "cpu/runtime/cores.h"
#include "cpu/runtime/openmp.h"

namespace pyops::cpu {
namespace {

constexpr int kMaxThreads = 1024;

// The count in an environment variable, or 0 if it holds none. OpenMP's may be a list.
int parse_count(const char* text) {
  char* end = nullptr;
  const long count = std::strtol(text, &end, 10);
  return (*end == '\0' || *end == ',') && count >= 1 && count <= kMaxThreads ? count : 0;
}

std::atomic<bool> is_worker_process{false};

int default_thread_count() {
  if (const char* text = std::getenv("PYOPS_NUM_THREADS"); text != nullptr && *text != '\0') {
    if (const int count = parse_count(text)) return count;
    fail(Status::value, "PYOPS_NUM_THREADS is '", text, "'; expected 1 to ", kMaxThreads);
  }
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {
    if (const int count = parse_count(text)) return count;
  }
  if (is_worker_process) return 1;
  int cores = process_cores().size();
  if (cores == 0) cores = std::thread::hardware_concurrency();
  return std::clamp(cores, 1, quota_in_cores().value_or(kMaxThreads));
}

// Polls for kSpinTime, and says whether the condition came true.
template <class Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int k = 0; k < 32; ++k) {
      if (condition()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Lets one thread wait for a condition on atomics, and costs the waker little if it is not asleep.
class Sleeper {
 public:
  template <class Condition>
  void wait(const Condition& condition) {
    if (spin_until(condition)) return;
    std::unique_lock lock(mutex_);
    asleep_ = true;
    wake_.wait(lock, condition);
    asleep_ = false;
  }

  void wake() {
    if (!asleep_) return;
    {
      const std::lock_guard wait_has_begun(mutex_);
    }
    wake_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<bool> asleep_{false};
};

// Each thread has a share: consecutive tasks that it starts on and that others may take over. So
// repeated calls find their data in the same core's cache, and none waits for a thread to wake.
class Pool {
 public:
  // Returns false, having done nothing, if another job has the pool.
  bool try_run(int threads, int64_t tasks_each, int64_t count, RangeFunction function,
               const void* body) {
    if (busy_.exchange(true)) return false;
    const std::unique_ptr<Pool, void (*)(Pool*)> turn(this,
                                                      [](Pool* pool) { pool->busy_ = false; });
    failed_ = false;
    const int team = OpenMPTeam::size();
    threads = team ? std::min(threads, team) : start_threads(threads);
    job_ = {function, body, count, tasks_each, threads * tasks_each};
    std::fegetenv(&float_mode_);
    threads_ = threads;
    unfinished_ = job_.tasks;
    for (int k = 0; k < threads; ++k) {
      shares_[k].unclaimed = tasks_each;
      if (!team) shares_[k].sleeper.wake();
    }
    const auto member = [this, threads](int index) {
      if (index < threads) work(index);
    };
    team ? OpenMPTeam::run(member) : work(0);
    caller_.wait([&] { return unfinished_ == 0; });
    if (failed_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

 private:
  struct Job {
    RangeFunction function;
    const void* body;
    int64_t count;
    int64_t tasks_each;
    int64_t tasks;

    int64_t start_of(int64_t task) const {
      return count / tasks * task + std::min(task, count % tasks);
    }
  };

  struct alignas(128) Share {
    std::atomic<int64_t> unclaimed{0};
    Sleeper sleeper;
  };

  // Returns how many threads there are: fewer than wanted if the system refuses more.
  int start_threads(int wanted) {
    while (started_ < wanted && start_worker(started_)) ++started_;
    return std::min(started_, wanted);
  }

  bool start_worker(int index) {
    try {
      std::thread([this, index, cores = process_cores()] {
        run_on(cores);  // it would otherwise share a pinned creator's core
        serve(index);
      }).detach();
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  [[noreturn]] void serve(int index) {
    Share& own = shares_[index];
    for (;;) {
      own.sleeper.wait([&] { return own.unclaimed > 0; });
      work(index);
    }
  }

  // job_ is read only while a task is claimed, which keeps its caller waiting.
  void work(int index) {
    const int threads = threads_;
    for (int k = 0; k < threads; ++k) {
      const int owner = (index + k) % threads;
      std::atomic<int64_t>& unclaimed = shares_[owner].unclaimed;
      for (int64_t left = unclaimed; left > 0;) {
        if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
        const int64_t task = (owner + 1) * job_.tasks_each - left;
        if (index != 0) std::fesetenv(&float_mode_);
        try {
          job_.function(job_.body, job_.start_of(task), job_.start_of(task + 1));
        } catch (...) {
          if (!failed_.exchange(true)) failure_ = std::current_exception();
        }
        if (--unfinished_ == 0) return caller_.wake();
        left = unclaimed;
      }
    }
  }

  std::atomic<bool> busy_{false};  // not a mutex, since a job may ask again from inside
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;  // the first that a task of the job threw
  Share shares_[kMaxThreads];
  int started_ = 1;  // the caller counts
  Job job_{};
  std::fenv_t float_mode_;  // the caller's rounding, and whether it flushes subnormals
  std::atomic<int> threads_{0};
  alignas(128) std::atomic<int64_t> unfinished_{0};
  Sleeper caller_;
};

std::atomic<int> chosen_count{0};
std::atomic<int> default_count{0};

// Never destroyed: workers may outlive main. A forked child has none of them, and perhaps a held
// lock, so it abandons its copy. It may be given other cores.
std::atomic<Pool*> current_pool{nullptr};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr, default_count = 0; });

Pool& pool() {
  Pool* existing = current_pool;
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

}  // namespace

int thread_count() {
  if (const int chosen = chosen_count) return chosen;
  if (default_count == 0) default_count = default_thread_count();
  return default_count;
}

void note_worker_process() { is_worker_process = true, default_count = 0; }

void set_thread_count(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail(Status::value, "the number of threads is ", count, "; expected 1 to ", kMaxThreads);
  }
  chosen_count = count;
}

void run_in_pool(int64_t count, int64_t bytes, RangeFunction function, const void* body) {
  const int64_t worth = pretend_large ? kMaxThreads : bytes / kBytesPerThread;
  const int threads = std::min<int64_t>({thread_count(), worth, count});
  if (threads > 1) {
    const int64_t share = bytes / threads;
    const int64_t wanted =
        std::max(share / kBytesPerTask, std::min(share / (4 * kBytesPerThread), kFewTasks));
    const int64_t tasks_each = std::clamp<int64_t>(wanted, 1, count / threads);
    if (pool().try_run(threads, tasks_each, count, function, body)) return;
  }
  function(body, 0, count);
}

}  // namespace pyops::cpu
