#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cowl/table.h"
#include "ingest/feed.h"

namespace cowl::ingest {

/// The bytes that Debezium's `unavailable.value.placeholder` stands for. Empty gives its default.
Result<std::string> ParsePlaceholder(std::string_view setting);

/// Gives Debezium's rows what it left out: large values that an update did not change, and the log position
/// of a row from an incremental snapshot. Each comes from the row's last version, among `rows` or in `table`,
/// which may be null. The rows keep their order.
Result<Rows> FillUnchanged(const Rows& rows, const std::vector<std::string>& key, const Table* table,
                           const Setup& setup);

}  // namespace cowl::ingest
