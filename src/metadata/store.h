#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "metadata/cursor.h"
#include "slices/file_slice.h"
#include "timeline/timeline.h"

namespace cowl::metadata {

inline constexpr std::string_view kFolder = ".hoodie/metadata";
/// The token of the empty log that stands for a file group until it has a base file.
inline constexpr std::string_view kPlaceholderToken = "0-0-0";
/// An entry in Cowl's compaction commits, before an index's name: how many file groups that has.
inline constexpr std::string_view kGroupCountEntry = "cowl.file.groups.";

inline const char* ArchiveFolder(bool modern) {
  return modern ? ".hoodie/timeline/history" : ".hoodie/archived";
}

/// The file groups of one index, by family and then by number.
using Families = std::map<std::string, std::vector<FileSlice>>;

/// The metadata table as sorted, hashed keys and values, showing the commits that one state of the data table
/// has. Damage, lost files and missed commits are kCorrupt. Thread-safe.
class Store {
 public:
  static Result<std::shared_ptr<const Store>> Open(const TableState& data);
  /// Without a look at whether it exists or has every commit of the data table.
  static Result<std::shared_ptr<const Store>> OpenUnchecked(const TableState& data);

  const TableState& data() const { return data_; }
  /// These two are the metadata table's own.
  const Context& context() const { return context_; }
  const Timeline& timeline() const { return timeline_; }
  bool modern() const { return data_.config.modern(); }
  /// Made at the first call.
  const EntryEncoder& encoder() const;

  /// The newest completed compaction, or null.
  const Instant* last_compaction() const { return last_compaction_; }
  /// Whether an instant of the metadata table came after the compaction at `time`.
  bool Follows(const Instant& instant, std::string_view time) const;
  /// Whether a compaction has absorbed commits that the data table's state lacks. Entries about files still
  /// hold then, and those about rows and partitions may not.
  bool IsAhead() const;

  /// Every base and log file in an index's folder, committed or not, by file id.
  Result<std::map<std::string, std::vector<DataFile>>> ListFiles(const std::string& index) const;
  /// The newest slice among the files of one group, leaving out base files after `until` unless it is empty.
  Result<FileSlice> SliceOf(const FileGroupId& group, const std::vector<DataFile>& files,
                            std::string_view until = "") const;
  /// The file groups, without the check that no file of theirs is lost, which costs reading commits.
  Result<Families> UncheckedGroups(const std::string& index) const;
  /// The result lives as long as the store.
  Result<const Families*> Groups(const std::string& index) const;
  /// The groups of an index that has one family.
  Result<std::span<const FileSlice>> Family(const std::string& index) const;

  Result<Cursor> Read(const FileSlice& group) const;
  /// Calls `found(i, cursor)` with the cursor on `keys[i]`, for each key that the family has or had. Groups
  /// are searched in parallel.
  Status Lookup(std::span<const FileSlice> family, std::span<const std::string_view> keys,
                const std::function<Status(size_t, const Cursor&)>& found) const;

  /// Lookup, for decoded entries in the order of `keys`.
  template <typename Kind>
  Result<std::vector<std::optional<Kind>>> Get(const std::string& index,
                                               const std::vector<std::string>& keys) const {
    ARROW_ASSIGN_OR_RAISE(const auto family, Family(index));
    std::vector<std::optional<Kind>> entries(keys.size());
    ARROW_RETURN_NOT_OK(
        Lookup(family, std::vector<std::string_view>(keys.begin(), keys.end()),
               [&](size_t i, const Cursor& cursor) { return cursor.ReadAs<Kind>().Value(&entries[i]); }));
    return entries;
  }

 private:
  Store() = default;

  /// Whether the metadata table's instant completed, be it still on the timeline or not.
  bool Stands(std::string_view time) const;
  /// Whether log blocks of that instant count.
  bool Applies(std::string_view time) const;
  std::string_view OrderOf(const Instant& instant) const {
    return modern() ? instant.completion : instant.time;
  }
  Status CheckCurrent() const;
  Result<Families> Arrange(const std::string& index,
                           const std::map<std::string, std::vector<DataFile>>& files) const;
  Status CheckWhole(const std::string& index, const std::map<std::string, std::vector<DataFile>>& files,
                    Families& families) const;
  Result<Run> RunOf(std::shared_ptr<HFileReader> file, std::string_view fallback_schema) const;

  TableState data_;
  Context context_;
  Timeline timeline_;
  const Instant* last_compaction_ = nullptr;

  mutable std::mutex mutex_;
  mutable std::unique_ptr<EntryEncoder> encoder_;
  mutable std::map<std::string, Families> groups_;
  mutable std::map<std::string, AvroTypePtr, std::less<>> schemas_;
};

}  // namespace cowl::metadata
