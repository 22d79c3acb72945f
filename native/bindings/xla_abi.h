#pragma once

// The part of XLA's foreign function interface that the handler uses. XLA only ever adds fields
// at the end of a struct, so each is declared up to the last one that is needed.

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace pyops::xla {

constexpr int32_t kMajorVersion = 0;
constexpr int32_t kMinorVersion = 3;

struct Extension {
  static constexpr int32_t kMetadata = 1;

  size_t size;
  int32_t type;
  Extension* next;
};

// Nearly every struct begins so.
struct Header {
  size_t size;
  Extension* extension = nullptr;
};

struct Version {
  Header header;
  int32_t major;
  int32_t minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataRequest {
  Extension extension;
  Metadata* answer;
};

struct Buffer {
  Header header;
  int32_t dtype;
  void* data;
  int64_t rank;
  const int64_t* shape;

  // For the dtypes that pyops asks XLA for, none of which is narrower than a byte.
  int64_t bytes() const {
    // By XLA's numbers: none, bool, signed, unsigned, floats, two that are no arrays, complex64,
    // bfloat16, token, complex128. Later ones are floats of a byte.
    constexpr int kSizes[] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 0, 0, 8, 2, 0, 16};
    int64_t size = static_cast<size_t>(dtype) < std::size(kSizes) ? kSizes[dtype] : 1;
    for (int64_t k = 0; k < rank; ++k) size *= shape[k];
    return size;
  }
};

struct Buffers {
  Header header;
  int64_t count;
  const int32_t* types;
  const Buffer* const* items;
};

struct Text {
  const char* data;
  size_t size;
};

struct Attributes {
  static constexpr int32_t kText = 4;

  Header header;
  int64_t count;
  const int32_t* types;
  const Text* const* names;
  const void* const* values;
};

struct Failure;
struct Invocation;

struct NewFailure {
  enum Code : int32_t {
    invalid_argument = 3,
    resource_exhausted = 8,
    out_of_range = 11,
    unimplemented = 12,
    internal = 13,
  };

  Header header;
  const char* message;
  Code code;
};

template <class Answer>
struct Question {
  Header header;
  Invocation* invocation;
  Answer answer;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Failure* (*new_failure)(NewFailure*);
  const void* unused[3];
  Failure* (*stream)(Question<void*>*);
  const void* also_unused[12];
  Failure* (*device)(Question<int32_t>*);
};

struct CallFrame {
  Header header;
  const Api* api;
  Invocation* invocation;
  int32_t stage;
  Buffers inputs;
  Buffers results;
  Attributes attributes;
};

}  // namespace pyops::xla
