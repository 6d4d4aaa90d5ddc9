#include "write/empty_partitions.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "slices/listing.h"

namespace cowl {
namespace {

/// The folder, and those above it, as far as they are empty.
Status DeleteEmptyFolders(const Context& context, std::string folder) {
  while (!folder.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, context.storage().List(context.Path(folder)));
    if (!entries.empty()) break;
    ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(context.Path(folder)));
    const size_t slash = folder.rfind('/');
    folder.resize(slash == std::string::npos ? 0 : slash);
  }
  return Status::OK();
}

}  // namespace

Result<std::set<std::string>> DeleteEmptyPartitions(const TableState& state,
                                                    const std::set<std::string>& partitions,
                                                    std::string_view own) {
  std::set<std::string> deleted;
  const auto is_rival = [&](const Instant& other) {
    return other.is_write() && !other.completed() && other.time != own;
  };
  if (std::ranges::any_of(state.timeline.instants(), is_rival)) return deleted;
  const Context& context = state.context;
  for (const auto& partition : partitions) {
    if (partition.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const auto entries, context.storage().List(context.Path(partition)));
    std::vector<std::string> markers;
    bool has_files = false;
    for (const auto& entry : entries) {
      if (entry.name.starts_with(kPartitionMarkerFile)) {
        markers.push_back(context.Path(JoinPath(partition, entry.name)));
      } else {
        has_files = has_files || !entry.is_folder;
      }
    }
    if (has_files) continue;
    ARROW_RETURN_NOT_OK(context.storage().DeleteAll(markers));
    ARROW_RETURN_NOT_OK(DeleteEmptyFolders(context, partition));
    deleted.insert(partition);
  }
  return deleted;
}

}  // namespace cowl
