#include "core/status.h"

#include <cstdio>

namespace pyops {
namespace {

// A fixed buffer, so that reporting a failed allocation needs no allocation.
thread_local char message_of_thread[512];

}  // namespace

int32_t record_failure(Status status, const char* message) noexcept {
  std::snprintf(message_of_thread, sizeof message_of_thread, "%s", message);
  return static_cast<int32_t>(status);
}

const char* last_failure() noexcept { return message_of_thread; }

}  // namespace pyops
