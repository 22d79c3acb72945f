#pragma once

#include "common/sequences/places.h"
#include "core/kernel.h"

namespace pyops::cpu {

KernelPointer plan_places(const PlacesLayout& layout);

}  // namespace pyops::cpu
