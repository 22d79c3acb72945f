// The one function that XLA calls, for every operator and on both back ends.
//
// Its attributes are strings: `record` makes the plan, `values` holds the scalars that go by
// value, `platform` is "cpu" or "cuda", and `scratch`, if it is there, says that the last result
// is scratch memory. None holds a pointer, so a compiled program serves another process.

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "bindings/xla_abi.h"
#include "core/portable.h"
#include "cpu/runtime/pages.h"
#include "cuda/runtime/temporary.h"
#include "ops/record.h"

namespace pyops {
namespace {

// XLA's large buffers on the CPU are new memory, whose page faults would take most of a call.
constexpr int64_t kHugePageBytes = 4 << 20;

class PlanCache {
 public:
  std::shared_ptr<const pyops_plan> plan_of(std::string_view record) {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(record); found != entries_.end()) {
      return found->second.plan;
    }
    Entry entry{std::make_unique<const std::string>(record),
                RecordReader::plan(record.data(), record.size())};
    if (bytes_ > kMaxBytes) entries_.clear(), bytes_ = 0;
    bytes_ += record.size();
    const std::string_view key = *entry.record;
    return entries_.emplace(key, std::move(entry)).first->second.plan;
  }

 private:
  // Of records: some thousands of them, which is more than a large program has.
  static constexpr size_t kMaxBytes = 2 << 20;

  struct Entry {
    std::unique_ptr<const std::string> record;
    std::shared_ptr<const pyops_plan> plan;
  };

  std::mutex mutex_;
  std::unordered_map<std::string_view, Entry> entries_;
  size_t bytes_ = 0;
};

// XLA's threads flush subnormal numbers, and a result must not depend on the array's library.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { std::fegetenv(&callers_), std::fesetenv(FE_DFL_ENV); }
  ~DefaultFloatMode() { std::fesetenv(&callers_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;

 private:
  std::fenv_t callers_;
};

std::optional<std::string_view> attribute(const xla::CallFrame& frame, std::string_view name) {
  const xla::Attributes& all = frame.attributes;
  const auto view = [](const xla::Text* text) { return std::string_view(text->data, text->size); };
  for (int64_t k = 0; k < all.count; ++k) {
    if (all.types[k] != xla::Attributes::kText || view(all.names[k]) != name) continue;
    return view(static_cast<const xla::Text*>(all.values[k]));
  }
  return std::nullopt;
}

void run(const xla::CallFrame& frame, Context context) {
  // Never destroyed: XLA's threads may still be running a program when the process exits.
  static PlanCache& cache = *new PlanCache;
  const auto plan = cache.plan_of(attribute(frame, "record").value_or(""));

  int64_t result_count = frame.results.count;
  if (attribute(frame, "scratch")) {
    // A program may have been compiled where a kernel needs less. The plan then allocates.
    const xla::Buffer& scratch = *frame.results.items[--result_count];
    if (scratch.shape[0] >= plan->scratch_size(context.on_cpu())) context.scratch = scratch.data;
  }
  std::vector<void*> arrays;
  arrays.reserve(result_count + frame.inputs.count);
  for (int64_t k = 0; k < result_count; ++k) arrays.push_back(frame.results.items[k]->data);
  for (int64_t k = 0; k < frame.inputs.count; ++k) arrays.push_back(frame.inputs.items[k]->data);

  const auto values = attribute(frame, "values");
  std::optional<DefaultFloatMode> mode;
  if (context.on_cpu()) {
    mode.emplace();
    for (int64_t k = 0; k < frame.results.count; ++k) {
      const xla::Buffer& result = *frame.results.items[k];
      if (result.bytes() >= kHugePageBytes) cpu::advise_huge_pages(result.data, result.bytes());
    }
  }
  plan->run(arrays.data(), values ? values->data() : nullptr, context);
}

// An eager call finds its exception's type in the message.
xla::Failure* last_failure_for(const xla::Api& api, Status status) noexcept {
  using Code = xla::NewFailure::Code;
  constexpr std::pair<const char*, Code> kKinds[] = {
      {"ValueError", Code::invalid_argument}, {"TypeError", Code::invalid_argument},
      {"IndexError", Code::out_of_range},     {"MemoryError", Code::resource_exhausted},
      {"CudaError", Code::internal},          {"NotImplementedError", Code::unimplemented}};
  const auto [name, code] = kKinds[static_cast<int>(status) - 1];
  char message[1024];
  std::snprintf(message, sizeof message, "pyops %s: %s", name, last_failure());
  xla::NewFailure arguments{{sizeof arguments}, message, code};
  return api.new_failure(&arguments);
}

// A compiled program has no other way to raise an error that depends on its values. This plan
// copies some flags, and fails with its message unless all are true.
class Requirement final : public pyops_plan {
 public:
  Requirement(int64_t count, std::string_view message) : count_(count), message_(message) {}

  void run(void* const* arrays, const void*, const Context& context) const override {
    std::string flags(count_, 0);
    if (context.on_cpu()) {
      std::copy_n(static_cast<const char*>(arrays[1]), count_, flags.data());
      std::copy_n(flags.data(), count_, static_cast<char*>(arrays[0]));
    } else if constexpr (cuda::kBuilt) {
      cuda::copy_and_wait(flags.data(), arrays[1], count_, context);
      cuda::upload(static_cast<char*>(arrays[0]), flags.data(), count_, context);
    }
    if (flags.find('\0') != flags.npos) fail(Status::value, message_);
  }

 private:
  int64_t count_;
  std::string message_;
};

const RecordReader kRequirementReader("require", [](Record& record) -> PlanPointer {
  const int64_t count = record.integer32();
  if (count < 0) record.fail_at("is negative");
  return std::make_unique<Requirement>(count, record.text());
});

}  // namespace
}  // namespace pyops

using namespace pyops;

PYOPS_PRIVATE_API xla::Failure* pyops_private_xla_handler(const xla::CallFrame* frame) {
  if (xla::Extension* const extension = frame->header.extension;
      extension != nullptr && extension->type == xla::Extension::kMetadata) {
    xla::Metadata& metadata = *reinterpret_cast<xla::MetadataRequest*>(extension)->answer;
    metadata.version = {{sizeof(xla::Version)}, xla::kMajorVersion, xla::kMinorVersion};
    metadata.traits = 0;  // not for XLA's command buffers: some plans wait, and some allocate
    return nullptr;
  }
  Context context;
  if (attribute(*frame, "platform") == "cuda") {
    xla::Question<void*> stream{{sizeof stream}, frame->invocation, nullptr};
    if (xla::Failure* const failure = frame->api->stream(&stream)) return failure;
    xla::Question<int32_t> device{{sizeof device}, frame->invocation, 0};
    if (xla::Failure* const failure = frame->api->device(&device)) return failure;
    context = {device.answer, stream.answer};
  }
  const int32_t status = guard([&] {
    if (!cuda::kBuilt && !context.on_cpu()) cuda::require_device(context.device);
    run(*frame, context);
  });
  return status == 0 ? nullptr : last_failure_for(*frame->api, static_cast<Status>(status));
}
