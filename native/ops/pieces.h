#pragma once

#include <functional>

#include "ops/adapters.h"

namespace pyops {

using MakePiece = std::function<KernelPointer(const std::vector<Operand>&)>;

// Returns a kernel that a CPU runs in pieces, whose copies of the operands with a bit in `copied`
// fit its cache. That is `whole` itself if they fit anyway, or if the operands cannot be cut so.
KernelPointer in_pieces(KernelPointer whole, const Adapters& adapters, unsigned copied,
                        MakePiece make_piece);

}  // namespace pyops
