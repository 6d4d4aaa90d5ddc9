#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "storage/storage.h"

namespace cowl::ingest {

/// A list of deletes has, for each, a digest of the key and then the log position.
inline constexpr size_t kKeyDigestBytes = 8;
using DeleteVisitor = std::function<void(std::string_view digest, int64_t position)>;
/// False if the list is damaged.
bool VisitDeletes(std::string_view list, const DeleteVisitor& visit);

/// A folder of such lists, each named after its greatest position. That a key was deleted at a position stays
/// true whatever becomes of a commit, so they are never taken back, and several ingests may add to them.
class DeleteFiles {
 public:
  DeleteFiles(Storage& storage, std::string folder) : storage_(storage), folder_(std::move(folder)) {}

  /// Durable. `latest` is the greatest position in the list. Files are joined as far as `memory_limit`
  /// allows.
  Status Add(std::string list, int64_t latest, int64_t memory_limit);
  /// Visits at least the deletes that come after `position`, and may visit some twice.
  Status Visit(int64_t position, const DeleteVisitor& visit) const;

 private:
  Storage& storage_;
  std::string folder_;
};

}  // namespace cowl::ingest
