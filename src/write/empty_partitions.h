#pragma once

#include <set>
#include <string>
#include <string_view>

#include "timeline/timeline.h"

namespace cowl {

/// Removes those of the partitions that have no file, and returns them. Not while a write other than `own` is
/// pending, which may have seen a folder and be about to use it. The caller holds the table's lock.
Result<std::set<std::string>> DeleteEmptyPartitions(const TableState& state,
                                                    const std::set<std::string>& partitions,
                                                    std::string_view own = "");

}  // namespace cowl
