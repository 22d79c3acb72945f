#pragma once

#include <cstdint>

#include "core/context.h"
#include "cuda/runtime/devices.h"

namespace pyops::cuda {

// These work in the order of the context's stream, and are defined only if kBuilt. All but the last
// return at once, and may be captured in a graph.
char* allocate_temporary(int64_t bytes, const Context& context);
void free_temporary(char* data, const Context& context) noexcept;
void upload(char* to, const char* from, int64_t bytes, const Context& context);
void copy_and_wait(void* to, const void* from, int64_t bytes, const Context& context);

bool is_captured(const Context& context);

// Device memory for the work that is queued while this lives.
class TemporaryMemory {
 public:
  TemporaryMemory([[maybe_unused]] int64_t bytes, const Context& context) : context_(context) {
    if constexpr (kBuilt) data_ = allocate_temporary(bytes, context);
  }
  ~TemporaryMemory() {
    if constexpr (kBuilt) free_temporary(data_, context_);
  }
  TemporaryMemory(const TemporaryMemory&) = delete;
  TemporaryMemory& operator=(const TemporaryMemory&) = delete;

  char* data() const { return data_; }

 private:
  Context context_;
  char* data_ = nullptr;
};

}  // namespace pyops::cuda
