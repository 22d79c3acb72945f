// Plans from packed records, and the names of their kernels.

#include <algorithm>
#include <set>

#include "core/portable.h"
#include "ops/record.h"

using namespace pyops;

namespace {

// Sorted, each once, and separated by spaces.
void write_names(const KernelNames& names, char* text, int64_t size) {
  std::set<std::string_view> sorted;
  for (const KernelName* name : names) sorted.insert(name->text);
  std::string joined;
  for (const std::string_view name : sorted) (joined += joined.empty() ? "" : " ") += name;
  require_pointer(text, "names");
  const int64_t needed = joined.size() + 1;
  if (size < needed) fail(Status::value, "the names take ", needed, " bytes, but size is ", size);
  std::copy_n(joined.c_str(), needed, text);
}

}  // namespace

PYOPS_PRIVATE_API pyops_status pyops_private_plan(const char* record, int64_t size,
                                                  pyops_plan** plan) {
  return create_plan(plan, [&] { return RecordReader::plan(record, size); });
}

// Neither of these two calls CUDA. A build without it has no kernels for a CUDA device.
PYOPS_PRIVATE_API pyops_status pyops_private_plan_kernels(const pyops_plan* plan, int32_t device,
                                                          char* names, int64_t size) {
  return guard([&] {
    require_pointer(plan, "plan");
    require_device_number(device);
    KernelNames chosen;
    plan->add_names(device == PYOPS_CPU, chosen);
    write_names(chosen, names, size);
  });
}

PYOPS_PRIVATE_API pyops_status pyops_private_all_kernels(int32_t device, char* names,
                                                         int64_t size) {
  return guard([&] {
    require_device_number(device);
    KernelNames all;
    for (const KernelName* name = KernelName::first; name != nullptr; name = name->next) {
      if ((name->device == Device::cpu) == (device == PYOPS_CPU)) all.push_back(name);
    }
    write_names(all, names, size);
  });
}
