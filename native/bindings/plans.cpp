// Plans from packed records, and the names of their kernels.

#include <string>

#include "core/portable.h"
#include "ops/back_ends.h"
#include "ops/record.h"

using namespace pyops;

PYOPS_PRIVATE_API pyops_status pyops_private_plan(const char* record, int64_t size,
                                                  pyops_plan** plan) {
  return create_plan(plan, [&] { return RecordReader::plan(record, size); });
}

PYOPS_PRIVATE_API void pyops_private_plan_both_back_ends(int32_t on) {
  plans_both_back_ends = on != 0;
}

// Gives the kernels that no plan has chosen since the last call, with a space after each.
PYOPS_PRIVATE_API const char* pyops_private_unchosen_kernels() {
  static std::string names;
  names.clear();
  for (const KernelName* name = KernelName::first; name != nullptr; name = name->next) {
    if (name->was_chosen.exchange(false)) continue;
    names += (name->device == Device::cpu ? "cpu/" : "cuda/") + std::string(name->text) + " ";
  }
  return names.c_str();
}
