#pragma once

// How the terms of a group are combined, on either back end.

#include "core/portable.h"

namespace pyops {

struct SumOf {
  template <class T>
  static PYOPS_INLINE T identity() {
    return 0;
  }

  template <class T>
  static PYOPS_INLINE T combine(T so_far, T term) {
    return so_far + term;
  }
};

}  // namespace pyops
