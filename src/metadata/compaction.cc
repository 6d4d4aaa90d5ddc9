#include "metadata/compaction.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "metadata/keys.h"
#include "metadata/store_writer.h"

namespace cowl::metadata {
namespace {

constexpr std::string_view kIntervalSetting = "hoodie.metadata.compact.max.delta.commits";
constexpr int64_t kUsualInterval = 10;
constexpr int64_t kLongestInterval = 250;
/// Reading one more commit's logs takes about as long as half of rewriting this much.
constexpr double kBytesPerLog = 16 << 10;
/// A log in which a batch of look-ups reads many blocks.
constexpr int64_t kLargeLogBytes = 256 << 10;

/// Java's archival takes a compaction to have absorbed every log, so all groups that have one are rewritten.
/// Doing that every few commits would make small writes cost as much as the record index is large. Hence the
/// interval grows with the root of the size, which balances the rewrite against the logs that readers open.
Result<bool> IsDue(const Store& store, int64_t commits) {
  const TableConfig& config = store.data().config;
  if (const int64_t interval = config.GetInt(kIntervalSetting, 0); interval > 0) return commits >= interval;
  if (commits < (config.metadata_partitions.size() == 1 ? kUsualInterval : 2)) return false;
  int64_t bytes = 0;
  int64_t log_bytes = 0;
  bool has_large_logs = false;
  for (const auto& index : config.metadata_partitions) {
    ARROW_ASSIGN_OR_RAISE(const Families families, store.UncheckedGroups(index));
    for (const auto& [family, groups] : families) {
      for (const auto& slice : groups) {
        if (slice.logs.empty()) continue;
        bytes += slice.bytes();
        log_bytes += slice.bytes() - (slice.base ? slice.base->size : 0);
        has_large_logs |= std::ranges::count_if(
                              slice.logs, [](const DataFile& log) { return log.size > kLargeLogBytes; }) > 1;
      }
    }
  }
  if (has_large_logs && log_bytes * 4 >= bytes) return true;
  const auto interval = static_cast<int64_t>(std::sqrt(static_cast<double>(bytes) / kBytesPerLog));
  return commits >= std::clamp(interval, kUsualInterval, kLongestInterval);
}

/// Empty if a compaction now could absorb a commit that is still to be rolled back.
std::string CompactionTime(const Store& store) {
  const Timeline& data = store.data().timeline;
  std::string latest;
  for (const auto& own : store.timeline().instants()) {
    const Instant* in_data = data.Find(own.time);
    if (own.is_write() && (!own.completed() || (in_data != nullptr && !in_data->completed()))) return "";
    if (own.action == Action::kDeltaCommit) latest = own.time;
  }
  if (store.modern()) {
    // Every writer draws a later time than this one.
    const std::string time = LatestTime(data);
    return time > LatestTime(store.timeline()) && data.Find(time) == nullptr ? time : "";
  }
  const bool blocked = std::ranges::any_of(data.instants(), [&](const Instant& instant) {
    return !instant.completed() && instant.time <= latest;
  });
  const std::string time = latest + "001";
  return blocked || data.Find(latest) == nullptr || time <= LatestTime(store.timeline()) ? "" : time;
}

Status Rewrite(const Store& store, const FileSlice& slice, const EntrySink& sink) {
  const EntryEncoder& encoder = store.encoder();
  ARROW_ASSIGN_OR_RAISE(Cursor cursor, store.Read(slice));
  ARROW_RETURN_NOT_OK(cursor.Seek(""));
  while (cursor.valid()) {
    if (const auto value = cursor.NativeValue()) {
      ARROW_RETURN_NOT_OK(sink(cursor.key(), value));
    } else {
      ARROW_ASSIGN_OR_RAISE(const auto entry, cursor.Read());
      if (entry) ARROW_RETURN_NOT_OK(sink(cursor.key(), encoder.Encode(*entry)));
    }
    ARROW_RETURN_NOT_OK(cursor.Next());
  }
  return Status::OK();
}

/// Removes the files that compactions up to `time` replaced. Returns the earliest instant that a log still
/// has.
Result<std::string> DeleteReplacedFiles(const Store& store, const std::string& time) {
  std::string earliest = time;
  std::vector<std::string> doomed;
  for (const auto& index : store.data().config.metadata_partitions) {
    ARROW_ASSIGN_OR_RAISE(const auto groups, store.ListFiles(index));
    for (const auto& [file_id, files] : groups) {
      ARROW_ASSIGN_OR_RAISE(const FileSlice kept, store.SliceOf({index, file_id}, files, time));
      for (const auto& file : files) {
        if (kept.base && file.instant < kept.base->instant &&
            std::ranges::count(kept.logs, file.name, &DataFile::name) == 0) {
          doomed.push_back(store.context().Path(kept.PathOf(file)));
        } else if (file.is_log && store.modern()) {
          earliest = std::min(earliest, file.instant);
        }
      }
    }
  }
  ARROW_RETURN_NOT_OK(store.context().storage().DeleteAll(doomed));
  return earliest;
}

/// Archives the instants that the compaction at `time` absorbed, up to the first that is still needed.
/// This cannot wait: Java's restore counts on the files of every compaction that is on the timeline.
Status ArchiveAbsorbed(const Store& store, const std::string& time, std::string keep_from) {
  const auto& instants = store.timeline().instants();
  for (const auto& instant : store.data().timeline.instants()) {
    if (!instant.completed()) keep_from = std::min(keep_from, instant.time);
  }
  const auto kept = std::ranges::find_if(instants, [&](const Instant& instant) {
    return instant.time >= keep_from || !instant.completed() || store.Follows(instant, time);
  });
  return ArchiveOwnInstants(store, {instants.begin(), kept});
}

}  // namespace

Status CompactIfDue(const Store& store) {
  const Instant* previous = store.last_compaction();
  // Builds count, as in Java, so that Spark finds no compaction due: Hudi 1.2.0 fails if it begins with one.
  const int64_t commits = std::ranges::count_if(store.timeline().instants(), [&](const Instant& instant) {
    return instant.action == Action::kDeltaCommit &&
           (previous == nullptr || store.Follows(instant, previous->time));
  });
  ARROW_ASSIGN_OR_RAISE(const bool due, IsDue(store, commits));
  const std::string time = due ? CompactionTime(store) : "";
  if (time.empty()) return Status::OK();

  const PhaseTimer timer(store.data().context, "compacting the metadata table");
  std::vector<GroupContent> contents;
  Settings counts;
  for (const auto& index : store.data().config.metadata_partitions) {
    ARROW_ASSIGN_OR_RAISE(const Families* families, store.Groups(index));
    size_t count = 0;
    for (const auto& [family, groups] : *families) {
      count += groups.size();
      for (const auto& slice : groups) {
        if (slice.logs.empty()) continue;
        contents.push_back({slice, [&](const EntrySink& sink) { return Rewrite(store, slice, sink); }});
      }
    }
    counts[std::string(kGroupCountEntry) + index] = std::to_string(count);
  }
  if (contents.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(CommitCompaction(store, time, contents, counts));

  // The slices that this compaction replaced stay until the next, for readers that are on them.
  if (previous == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(std::string keep_from, DeleteReplacedFiles(store, previous->time));
  return ArchiveAbsorbed(store, previous->time, std::move(keep_from));
}

}  // namespace cowl::metadata
