// Windows has no fork.

#include "base/os/fork.h"

namespace quern::os {

ForkBarrier::ForkBarrier() = default;

ForkBarrier::~ForkBarrier() {}  // NOLINT(modernize-use-equals-default): Linux's is not trivial.

void AroundForks(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

}  // namespace quern::os
