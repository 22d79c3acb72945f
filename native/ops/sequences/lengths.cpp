#include "ops/sequences/lengths.h"

#include <numeric>

#include "cpu/runtime/cursor.h"
#include "cuda/runtime/temporary.h"
#include "cuda/sequences/sequences.h"
#include "ops/uploaded.h"

namespace pyops {
namespace {

Walk in_c_order(const ArrayLayout& layout) {
  AxisList axes(layout.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return {layout, axes};
}

// Takes the entries as one run, or as several if the array's axes do not merge.
class CheckedLengths final : public Kernel {
 public:
  CheckedLengths(KernelPointer kernel, LengthCheck check)
      : kernel_(std::move(kernel)), check_(std::move(check)), walk_(in_c_order(check_.layout)) {
    check_.lengths.stride = walk_.steps[0].stride;
    check_.lengths.samples = walk_.steps[0].extent - check_.lengths.are_offsets;
  }

  int64_t scratch_size(bool on_cpu) const override {
    return kernel_ ? kernel_->scratch_size(on_cpu) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const char* const given = operands[check_.operand];
    if (const char* const on_host = context.on_cpu() ? given : Uploaded::on_host(given)) {
      require_good(on_host);
    } else if (check_.when == LengthCheck::always) {
      require_good_on_device(given, context);
    }
    if (kernel_) kernel_->run(operands, context);
  }

 private:
  Lengths run_at(const char* data) const {
    Lengths run = check_.lengths;
    run.values.data = data;
    return run;
  }

  void require_good_on_device([[maybe_unused]] const char* data,
                              [[maybe_unused]] const Context& context) const {
    if constexpr (cuda::kBuilt) {
      cuda::require_no_capture(context);
      if (walk_.steps.size() == 1 && !cuda::may_have_bad_lengths(run_at(data), context)) return;
      const Span span = check_.layout.span();
      std::vector<int64_t> copy(divide_up(span.size(), sizeof(int64_t)));
      cuda::copy_and_wait(copy.data(), data + span.low, span.size(), context);
      require_good(reinterpret_cast<const char*>(copy.data()) - span.low);
    }
  }

  void require_good(const char* data) const {
    const int64_t entries = check_.lengths.entries();
    cpu::Cursor cursor(walk_, 0);
    for (int64_t done = 0; done < walk_.count; done += entries, cursor.advance(entries)) {
      const Lengths run = run_at(data + cursor.offset());
      int64_t sum = 0;
      for (int64_t entry = 0; entry < entries; ++entry) {
        if (run.is_bad(entry)) fail_at(run, entry, done + entry);
        if ((sum += run.summand(entry)) > run.total) fail_sum(run, entry, sum);
      }
    }
  }

  static std::string entry_text(const Lengths& run, int64_t entry) {
    const int64_t bits = run.values.bits_at(entry * run.stride);
    return run.values.is_signed ? to_text(bits) : to_text(static_cast<uint64_t>(bits));
  }

  std::string position_text(int64_t flat) const {
    const ArrayLayout& layout = check_.layout;
    if (layout.rank() == 1) return to_text(flat);
    Shape position(layout.rank());
    for (int k = layout.rank() - 1; k >= 0; flat /= layout.shape[k--]) {
      position[k] = flat % layout.shape[k];
    }
    return shape_text(position);
  }

  [[noreturn]] void fail_at(const Lengths& run, int64_t entry, int64_t flat) const {
    const std::string subject = (run.are_offsets ? "offset " : "length ") + entry_text(run, entry) +
                                " at position " + position_text(flat);
    const int64_t bits = run.values.bits_at(entry * run.stride);
    if (run.values.is_negative(bits)) fail(Status::value, subject, " is negative");
    if (!run.are_offsets) {
      fail(Status::value, subject, " is more than the ", run.longest, " cells of the axis");
    }
    if (bits < 0 || bits > run.total) {
      fail(Status::value, subject, " is past the ", run.total, " ", check_.total_name);
    }
    if (bits < run.values.bits_at((entry - 1) * run.stride)) {
      fail(Status::value, subject, " is less than the one before it, ", entry_text(run, entry - 1));
    }
    fail(Status::value, subject, " ends a sample of more than the ", run.longest,
         " cells of the axis");
  }

  [[noreturn]] void fail_sum(const Lengths& run, int64_t entry, int64_t sum) const {
    fail(Status::value, "length ", entry_text(run, entry), " at position ", entry,
         " takes the sum from ", sum - run.summand(entry), " past the ", run.total, " ",
         check_.total_name);
  }

  KernelPointer kernel_;
  LengthCheck check_;
  Walk walk_;
};

}  // namespace

Operand integer_operand(const pyops_layout* given, const char* name) {
  const ArrayLayout layout = checked_layout(given, name);
  const DType dtype = layout.dtype.native();
  if (!dtype.is_integer()) {
    fail(Status::type, name, " has dtype ", dtype.name(), "; expected integers");
  }
  const bool is_read = dtype.size == 8 || dtype == dtype_of<int32_t>();
  return {name, layout, is_read ? dtype : dtype_of<int64_t>()};
}

SampleIntegers sample_integers(const ArrayLayout& adapted) {
  return {nullptr, adapted.dtype.size, adapted.dtype.kind == Kind::integer};
}

KernelPointer with_checked_lengths(KernelPointer kernel, LengthCheck check) {
  if (check.when == LengthCheck::never || check.layout.count() == 0) return kernel;
  return std::make_unique<CheckedLengths>(std::move(kernel), std::move(check));
}

}  // namespace pyops
