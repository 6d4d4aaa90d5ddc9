#pragma once

#include "base/parallel.h"

namespace cowl {

/// Guarded, for work that returns a Result.
template <typename Work>
auto GuardedValue(const Work& work) -> decltype(work()) {
  decltype(work()) result;
  ARROW_RETURN_NOT_OK(Guarded([&] { return (result = work()).status(); }));
  return result;
}

}  // namespace cowl
