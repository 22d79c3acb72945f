#pragma once

// The steps of pad's computed modes. Their one operand is the start of the first line.

#include <memory>

#include "core/extension.h"
#include "core/statistic.h"
#include "cuda/runtime/launcher.h"

namespace pyops::cuda {

std::unique_ptr<const Launcher> plan_lines(const Extension& extension, const Walk& lines);
std::unique_ptr<const Launcher> plan_lines(const Statistic& statistic, const Walk& lines);
std::unique_ptr<const Launcher> plan_medians(const Statistic& statistic, const Walk& lines);

}  // namespace pyops::cuda
