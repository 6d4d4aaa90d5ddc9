#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "storage/context.h"
#include "table/config.h"
#include "timeline/instant.h"

// The archived timeline, in either of its forms: log files before table version 8, and Parquet files under a
// manifest from then on. `folder` is its absolute path. Readers need no lock.

namespace cowl {

class Timeline;

/// The completed instants, by requested time. Those before `from` may be left out.
Result<std::vector<Instant>> ReadArchive(const Context& context, const std::string& folder,
                                         std::string_view from = "");
/// What the completed file of an archived write or clean held. kNotFound if there is none such.
Result<BufferPtr> ReadArchivedBody(const Context& context, const std::string& folder, const Instant& instant);
/// The value of `key` in the extra metadata of the newest archived write that has it, or empty.
Result<std::string> FindArchivedExtra(const Context& context, const std::string& folder,
                                      std::string_view key);

/// Adds completed instants, which are in order, in batches that are atomic and durable, and has `erase` take
/// each batch off the timeline. Those that an interrupted call has added are passed over, and small files are
/// merged. The caller holds the table's lock.
Status ArchiveInBatches(const Context& context, const TableConfig& config, const Timeline& timeline,
                        std::span<const Instant> instants,
                        const std::function<Status(std::span<const Instant>)>& erase);

}  // namespace cowl
