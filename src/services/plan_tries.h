#pragma once

#include <cstdint>
#include <string_view>

#include "timeline/timeline.h"

// How often a pending plan has been taken up. A run that fails leaves nothing on the timeline, so this goes
// into a file of Cowl's own, whose loss costs only time.

namespace cowl {

struct PlanTries {
  static PlanTries Read(const TableState& state, std::string_view plan);
  /// Counts a try before it begins, so that one which is killed counts too. The caller holds the lock.
  static void Add(const TableState& state, std::string_view plan);

  /// Whether writes leave the plan alone: after two tries for a minute, and then ever longer.
  bool IsResting(Time now) const;

  int64_t count = 0;
  Time last;
};

}  // namespace cowl
