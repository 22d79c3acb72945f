#pragma once

#include <cstdint>
#include <memory>

#include "core/kernel.h"
#include "core/span.h"
#include "core/status.h"
#include "cuda/runtime/devices.h"
#include "pyops.h"

// What every operator's plan offers. pyops.h keeps the type opaque.
struct pyops_plan {
  virtual ~pyops_plan() = default;

  // `arrays` holds the results and then the inputs. `values` holds the bytes of the scalars that
  // the operator takes by value, or is null.
  virtual void run(void* const* arrays, const void* values, const pyops::Context&) const = 0;

  virtual int64_t scratch_size(bool /*on_cpu*/) const { return 0; }
};

namespace pyops {

using PlanPointer = std::unique_ptr<pyops_plan>;

void require_device_number(int32_t device);

// Checks a C caller's context against the plan that is to run in it.
Context checked_context(const pyops_context* context, const pyops_plan& plan);

// Checks that the back end may reach an array. An empty one may have any pointer.
inline void require_array(const void* pointer, Span span, const char* name,
                          const Context& context) {
  if (span.empty()) return;
  require_pointer(pointer, name);
  if constexpr (cuda::kBuilt) {
    if (context.verify_pointers && !context.on_cpu()) {
      cuda::require_reachable(pointer, context.device, name);
    }
  }
}

// Checks a C caller's struct of options, which begins with its size.
template <class Options>
void require_options(const Options* options, const char* type_name) {
  require_pointer(options, "options");
  if (options->size < sizeof *options) {
    fail(Status::value, "options.size is ", options->size, "; set it to sizeof(", type_name, ")");
  }
}

// Returns an axis counted from 0.
inline int checked_axis(int32_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(Status::value, "axis ", axis, " is out of bounds for rank ", rank);
  }
  return (axis + rank) % rank;
}

// The body of an operator's C function that makes a plan.
template <class Make>
pyops_status create_plan(pyops_plan** plan, Make&& make) {
  return guard([&] {
    require_pointer(plan, "plan");
    *plan = nullptr;
    *plan = make().release();
  });
}

}  // namespace pyops
