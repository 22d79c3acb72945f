// Runs a plan from one record, since ctypes passes one bytes object several times faster than it
// converts five arguments.

#include <algorithm>
#include <cstring>

#include "core/portable.h"
#include "cpu/runtime/openmp.h"
#include "cuda/runtime/temporary.h"
#include "ops/record.h"
#include "ops/uploaded.h"

using namespace pyops;

namespace {

// A pointer for each array follows this, and then the values.
struct Head {
  const pyops_plan* plan;
  int32_t device;
  int32_t array_count;
  int32_t has_values;
  // If not 0, each array is the address of an object that holds its pointer at this offset.
  int32_t pointer_offset;
  union {
    void* stream;
    intptr_t openmp_threads;  // on the CPU
  };
};

class PackedCall {
 public:
  // `spare` is room for more arrays.
  explicit PackedCall(const char* record, int64_t spare = 0) {
    std::memcpy(&head_, record, sizeof head_);
    record += sizeof head_;
    if (head_.array_count + spare > kFewArrays) {
      many_.reset(new void*[head_.array_count + spare]);
      arrays_ = many_.get();
    }
    for (int k = 0; k < head_.array_count; ++k, record += sizeof(void*)) {
      std::memcpy(&arrays_[k], record, sizeof(void*));
      if (head_.pointer_offset == 0) continue;
      std::memcpy(&arrays_[k], static_cast<char*>(arrays_[k]) + head_.pointer_offset,
                  sizeof(void*));
    }
    values_ = head_.has_values ? record : nullptr;
    if (!cuda::kBuilt && head_.device != PYOPS_CPU) cuda::require_device(head_.device);
  }

  void run() const {
    if (list_ != nullptr) {
      const int64_t count = list_->head[ListTable::kCount];
      void** const end = arrays_ + head_.array_count;
      std::copy_backward(arrays_ + results_, end, end + count);
      std::memcpy(arrays_ + results_, list_->pointers, count * sizeof(void*));
    }
    const cpu::OpenMPTeam team(context().on_cpu() ? head_.openmp_threads : 0);
    head_.plan->run(arrays_, values_, context());
  }

  // Has it run a plan that takes a list after its results.
  void use(const pyops_plan& plan, const ListTable& list, int results) {
    head_.plan = &plan;
    list_ = &list, results_ = results;
  }

  // All the host arrays travel in one copy.
  void run_uploading(const int64_t* sizes) {
    std::vector<char> table;
    for (int k = 0; sizes != nullptr && k < head_.array_count; ++k) {
      if (sizes[k] <= 0) continue;
      const char* const bytes = static_cast<char*>(arrays_[k]);
      table.insert(table.end(), bytes, bytes + sizes[k]);
      table.resize(rounded_up(table.size(), kAlignment));
    }
    if (table.empty() || context().on_cpu()) return run();
    if constexpr (cuda::kBuilt) {
      const cuda::TemporaryMemory memory(table.size(), context());
      cuda::upload(memory.data(), table.data(), table.size(), context());
      const Uploaded uploaded(memory.data(), table.data(), table.size());
      char* next = memory.data();
      for (int k = 0; k < head_.array_count; ++k) {
        if (sizes[k] > 0) arrays_[k] = std::exchange(next, next + rounded_up(sizes[k], kAlignment));
      }
      run();
    }
  }

 private:
  static constexpr int kFewArrays = 16;
  static constexpr int64_t kAlignment = 16;

  Context context() const { return {head_.device, head_.device < 0 ? nullptr : head_.stream}; }

  Head head_;
  void* few_[kFewArrays];
  std::unique_ptr<void*[]> many_;
  void** arrays_ = few_;
  const char* values_;
  const ListTable* list_ = nullptr;
  int results_ = 0;
};

}  // namespace

PYOPS_PRIVATE_API pyops_status pyops_private_call(const char* record) {
  return guard([&] { PackedCall(record).run(); });
}

// Where sizes[k] > 0, input k is that many bytes of host memory, which are copied to the device in
// the stream's order. It does not wait, and may be captured in a graph.
PYOPS_PRIVATE_API pyops_status pyops_private_call_uploading(const char* record,
                                                            const int64_t* sizes) {
  return guard([&] { PackedCall(record).run_uploading(sizes); });
}

// For a call whose first input is a list, which is planned anew each time. `planning` holds the
// count of results, the size of the plan's record, and that record. `sizes` may be null.
PYOPS_PRIVATE_API pyops_status pyops_private_call_with_list(const char* record,
                                                            const int64_t* sizes,
                                                            const int64_t* planning,
                                                            int64_t* table) {
  return guard([&] {
    const ListTable list(table);
    const PlanPointer plan =
        RecordReader::plan(reinterpret_cast<const char*>(planning + 2), planning[1], &list);
    PackedCall call(record, table[ListTable::kCount]);
    call.use(*plan, list, planning[0]);
    call.run_uploading(sizes);
  });
}
