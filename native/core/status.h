#pragma once

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <type_traits>
#include <utility>

namespace pyops {

enum class Status : int32_t { ok, value, type, index, memory, cuda, unsupported };

struct Error {
  Status status;
  std::string message;
};

template <class Part>
std::string to_text(const Part& part) {
  if constexpr (std::is_arithmetic_v<Part>) {
    return std::to_string(part);
  } else {
    return part;
  }
}

// Throws an Error whose message joins the given strings and numbers.
template <class... Parts>
[[noreturn]] __attribute__((cold, noinline)) void fail(Status status, const Parts&... parts) {
  throw Error{status, (to_text(parts) + ...)};
}

inline void require_pointer(const void* pointer, const char* name) {
  if (pointer == nullptr) fail(Status::value, name, " is NULL");
}

int32_t record_failure(Status status, const char* message) noexcept;
const char* last_failure() noexcept;

// The body of every C entry point: no exception gets past it.
template <class Body>
int32_t guard(Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return 0;
  } catch (const Error& error) {
    return record_failure(error.status, error.message.c_str());
  } catch (const std::bad_alloc&) {
    return record_failure(Status::memory, "out of host memory");
  } catch (const std::exception& error) {
    return record_failure(Status::unsupported, error.what());
  }
}

}  // namespace pyops
