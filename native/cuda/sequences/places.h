#pragma once

#include "common/sequences/places.h"
#include "core/kernel.h"

namespace pyops::cuda {

KernelPointer plan_places(const PlacesLayout& layout);

}  // namespace pyops::cuda
