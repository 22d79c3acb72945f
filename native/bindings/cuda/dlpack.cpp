// Exports device buffers by DLPack. The deleters are native because consumers call them without
// the GIL, and after the interpreter has gone.

#include <memory>
#include <type_traits>
#include <vector>

#include "core/portable.h"
#include "cuda/runtime/memory.h"

namespace pyops::cuda {
namespace {

// The three layouts that DLPack 1.0 fixes.
struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  uint8_t type_code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct Legacy {
  Tensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Tensor tensor;
};

template <class Managed>
struct Export {
  Managed managed{};
  Buffer* buffer;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

template <class Managed>
Managed* export_as(Buffer* buffer, const Tensor& tensor) {
  auto owner = std::make_unique<Export<Managed>>();
  owner->buffer = buffer;
  owner->shape.assign(tensor.shape, tensor.shape + tensor.rank);
  owner->strides.assign(tensor.strides, tensor.strides + tensor.rank);
  Managed& managed = owner->managed;
  if constexpr (std::is_same_v<Managed, Versioned>) managed.major = 1;
  managed.tensor = tensor;
  managed.tensor.shape = owner->shape.data();
  managed.tensor.strides = owner->strides.data();
  managed.deleter = [](Managed* self) {
    const std::unique_ptr<Export<Managed>> finished(static_cast<Export<Managed>*>(self->context));
    retire(finished->buffer);
  };
  managed.context = owner.release();
  ++buffer->owners;
  return &managed;
}

// PyCapsule_IsValid and PyCapsule_GetPointer, handed over so that nothing links against Python.
int (*capsule_is_named)(void*, const char*);
void* (*capsule_pointer)(void*, const char*);

template <class Managed>
void delete_if_named(void* capsule, const char* name) {
  if (!capsule_is_named(capsule, name)) return;
  auto* managed = static_cast<Managed*>(capsule_pointer(capsule, name));
  managed->deleter(managed);
}

constexpr const char* kLegacyName = "dltensor";
constexpr const char* kVersionedName = "dltensor_versioned";

}  // namespace
}  // namespace pyops::cuda

using namespace pyops;
using namespace pyops::cuda;

PYOPS_PRIVATE_API void pyops_private_dlpack_setup(decltype(capsule_is_named) is_named,
                                                  decltype(capsule_pointer) pointer) {
  capsule_is_named = is_named;
  capsule_pointer = pointer;
}

// Stores the managed tensor, and the name for its capsule.
PYOPS_PRIVATE_API int32_t pyops_private_dlpack_export(Buffer* buffer, const void* description,
                                                      int32_t versioned, void** managed,
                                                      const void** name) {
  return guard([&] {
    const Tensor& tensor = *static_cast<const Tensor*>(description);
    *name = versioned ? kVersionedName : kLegacyName;
    *managed = versioned ? static_cast<void*>(export_as<Versioned>(buffer, tensor))
                         : export_as<Legacy>(buffer, tensor);
  });
}

// A consumer renames the capsule that it takes; one that still has its name was never taken.
PYOPS_PRIVATE_API void pyops_private_dlpack_capsule_destructor(void* capsule) {
  delete_if_named<Legacy>(capsule, kLegacyName);
  delete_if_named<Versioned>(capsule, kVersionedName);
}
