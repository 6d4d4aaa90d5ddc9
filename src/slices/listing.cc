#include "slices/listing.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "format/properties.h"
#include "storage/latency.h"

namespace cowl {
namespace {

/// Deeper than any real partition path, so that a loop of links ends.
constexpr int kDeepestPartition = 64;

class FolderListing final : public Listing {
 public:
  explicit FolderListing(Context context) : context_(std::move(context)) {}

  /// A partition may lie inside another, as the values "a" and "a/b" make it.
  Result<std::vector<std::string>> Partitions() const override {
    std::vector<std::string> partitions;
    std::vector<std::string> level = {""};
    for (int depth = 0; !level.empty() && depth < kDeepestPartition; ++depth) {
      std::vector<std::vector<FileEntry>> entries(level.size());
      ARROW_RETURN_NOT_OK(context_.Run("", level.size(), [&](size_t i) {
        return context_.storage().List(context_.Path(level[i])).Value(&entries[i]);
      }));
      std::vector<std::string> below;
      for (size_t i = 0; i < level.size(); ++i) {
        if (std::ranges::any_of(entries[i], IsMarker)) partitions.push_back(level[i]);
        for (const auto& entry : entries[i]) {
          if (entry.is_folder && entry.name != ".hoodie") below.push_back(JoinPath(level[i], entry.name));
        }
      }
      level = std::move(below);
    }
    std::ranges::sort(partitions);
    return partitions;
  }

  Result<std::vector<StoredFile>> Files(const std::string& partition) const override {
    ARROW_ASSIGN_OR_RAISE(auto entries, context_.storage().List(context_.Path(partition)));
    std::vector<StoredFile> files;
    for (auto& entry : entries) {
      if (!entry.is_folder && !IsMarker(entry)) files.push_back({std::move(entry.name), entry.size});
    }
    return files;
  }

  bool IsRecorded() const override { return false; }

 private:
  /// The marker may carry the base format's extension.
  static bool IsMarker(const FileEntry& entry) { return entry.name.starts_with(kPartitionMarkerFile); }

  Context context_;
};

}  // namespace

std::shared_ptr<Listing> StorageListing(const Context& context) {
  return std::make_shared<FolderListing>(context);
}

Status EnsurePartition(const Context& context, const std::string& partition, std::string_view instant) {
  const std::string path = context.Path(JoinPath(partition, kPartitionMarkerFile));
  Storage& storage = context.storage();
  ARROW_ASSIGN_OR_RAISE(const bool exists, storage.HasFile(path));
  if (exists) return Status::OK();
  bool as_parquet = false;
  bool as_orc = false;
  ARROW_RETURN_NOT_OK(Alongside(
      context, [&] { return storage.HasFile(path + ".parquet").Value(&as_parquet); },
      [&] { return storage.HasFile(path + ".orc").Value(&as_orc); }));
  if (as_parquet || as_orc) return Status::OK();
  const size_t depth = partition.empty() ? 0 : Split(partition, '/').size();
  const Status status = storage.PutIfAbsent(
      path,
      FormatProperties({{"commitTime", std::string(instant)}, {"partitionDepth", std::to_string(depth)}}));
  return Is(status, ErrorKind::kConflict) ? Status::OK() : Definite(status);
}

}  // namespace cowl
