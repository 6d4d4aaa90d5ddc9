#include "services/archival.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "metadata/metadata_table.h"
#include "metadata/removals.h"
#include "services/clean.h"
#include "timeline/archive.h"

namespace cowl {
namespace {

constexpr std::string_view kKeepMaxSetting = "hoodie.keep.max.commits";

using WriteList = std::vector<const Instant*>;

struct ArchivalLimits {
  int64_t min = 0;
  int64_t max = 0;
  std::string raised_by;  ///< What asks for more than the settings, if that matters.
};

std::string Mention(const Instant& instant) {
  return std::string(instant.completed() ? "the " : "the unfinished ") +
         std::string(instant.ActionName(State::kRequested)) + " " + instant.time;
}

Result<ArchivalLimits> LimitsOf(const TableState& state, const WriteList& writes,
                                const ArchiveOptions& options) {
  ArchivalLimits limits{std::max<int64_t>(1, state.config.GetInt("hoodie.keep.min.commits", 20)),
                        state.config.GetInt(kKeepMaxSetting, 30)};
  if (options.min_commits || options.max_commits) {
    limits.max = options.max_commits.value_or(options.min_commits.value_or(0));
    limits.min = options.min_commits.value_or(std::min(limits.min, limits.max));
    if (limits.min < 1) return InvalidInput("at least one commit must stay on the active timeline");
    if (limits.max < limits.min)
      return InvalidInput("the most commits to keep, ", limits.max, ", is below the least, ", limits.min);
    return limits;
  }
  const int64_t slack = std::max<int64_t>(0, limits.max - limits.min);
  // As in Java, the commits that cleaning keeps readable stay, and the one before them.
  ARROW_ASSIGN_OR_RAISE(const Retention retention, Retention::Of(state.config));
  const size_t expired = retention.Expired(state, writes);
  const int64_t retained = static_cast<int64_t>(writes.size() - expired) + 1;
  if (retained <= limits.min) return ArchivalLimits{limits.min, limits.min + slack};
  if (std::ssize(writes) > limits.max) {
    const Instant* pending = FirstPendingWrite(state.timeline);
    const bool waits =
        pending != nullptr && expired + 1 < writes.size() && writes[expired + 1]->time > pending->time;
    limits.raised_by = waits ? Mention(*pending) : "the commits that cleaning retains";
  }
  limits.min = retained;
  limits.max = limits.min + slack;
  return limits;
}

/// The first of the delta commits that Java counts to trigger a compaction, or the compaction before them.
std::string FirstCountedForCompaction(const TableState& state, const WriteList& writes) {
  int64_t counted = 0;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    const Action action = (*write)->action;
    counted += action == Action::kDeltaCommit ? 1 : 0;
    if (action == Action::kCompaction || counted >= state.config.write.compact_after_commits)
      return (*write)->time;
  }
  const auto first = std::find_if(writes.begin(), writes.end(),
                                  [](const Instant* write) { return write->action == Action::kDeltaCommit; });
  return (first == writes.end() ? writes.back() : *first)->time;
}

/// The writes that may be archived, as one reason after another narrows them down.
struct Archivable {
  /// Keeps the writes from `time` on active.
  void StopAt(std::string_view time, std::string reason) {
    if (std::erase_if(writes, [&](const Instant* write) { return write->time >= time; }) > 0)
      held_by = std::move(reason);
  }

  WriteList writes;
  std::string held_by;
};

/// The writes that the timeline itself allows to be archived. This reads no file.
Result<Archivable> OldWrites(const TableState& state, const ArchiveOptions& options) {
  const WriteList writes = CompletedWrites(state.timeline);
  ARROW_ASSIGN_OR_RAISE(const ArchivalLimits limits, LimitsOf(state, writes, options));
  if (std::ssize(writes) <= limits.max) return Archivable{.held_by = limits.raised_by};
  Archivable old{{writes.begin(), writes.end() - limits.min}, limits.raised_by};
  if (state.config.modern()) {
    // A slow write that has only just completed is still news to readers, and to writers that began before.
    WriteList by_end = writes;
    std::sort(by_end.begin(), by_end.end(), [](auto* a, auto* b) { return a->completion > b->completion; });
    for (int64_t i = 0; i < limits.min; ++i)
      old.StopAt(by_end[i]->time, Mention(*by_end[i]) + ", which completed late");
  }
  if (state.config.type == TableType::kMergeOnRead)
    old.StopAt(FirstCountedForCompaction(state, writes), "the delta commits that count towards a compaction");
  const auto stop_before = [&](const Instant& instant) {
    const auto next = std::ranges::lower_bound(writes, instant.time, {}, &Instant::time);
    old.StopAt(next == writes.begin() ? "" : (*std::prev(next))->time, Mention(instant));
  };
  const bool passes_savepoints = state.config.GetBool("hoodie.archive.beyond.savepoint", false);
  for (const auto& instant : state.timeline.instants()) {
    if (instant.action == Action::kSavepoint) {
      if (!passes_savepoints) stop_before(instant);
      std::erase(old.writes, state.timeline.Find(instant.time));
    } else if (!instant.completed() && instant.is_write()) {
      // Whatever lies before the first active write counts as committed.
      stop_before(instant);
    } else if (!instant.completed() &&
               (instant.action == Action::kRestore || instant.action == Action::kRollback)) {
      old.StopAt("", Mention(instant));
    }
  }
  return old;
}

/// Only the active timeline says that a group was replaced, so its files would come back to life.
Status StopAtUncleaned(const TableState& state, Archivable& old) {
  std::shared_ptr<Listing> listing;
  for (const Instant* write : old.writes) {
    if (!write->replaces_files()) continue;
    if (!listing) listing = OpenListing(state);
    ARROW_ASSIGN_OR_RAISE(const auto commit, state.timeline.ReadCommit(*write, /*with_stats=*/false));
    for (const auto& [partition, ids] : commit->replaced) {
      ARROW_RETURN_NOT_OK(CheckPartitionPath(partition));
      // Storage has the last word, since the metadata table may one day be built anew from it.
      for (const auto& source : {listing, StorageListing(state.context)}) {
        ARROW_ASSIGN_OR_RAISE(const auto files, source->Files(partition));
        const std::set<std::string_view> replaced(ids.begin(), ids.end());
        for (const auto& stored : files) {
          const auto file = DataFile::Parse(stored.name, stored.size);
          if (!file || !replaced.contains(file->file_id)) continue;
          old.StopAt(write->time, Mention(*write) + ", whose old files have not been cleaned");
          return Status::OK();
        }
      }
    }
  }
  return Status::OK();
}

Status StopAtUnabsorbed(const TableState& state, Archivable& old) {
  if (old.writes.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string first, FirstUnabsorbed(state));
  if (!first.empty()) old.StopAt(first, "the metadata table, which has yet to compact " + first);
  return Status::OK();
}

/// The writes, with the cleans and rollbacks among them. The last clean stays, to say what history is left.
std::vector<Instant> WithServices(const Timeline& timeline, const WriteList& writes) {
  std::vector<Instant> instants;
  const Instant* last_clean = LastClean(timeline);
  auto next = writes.begin();
  for (const auto& instant : timeline.instants()) {
    if (next == writes.end()) break;
    const bool is_service = instant.action == Action::kClean || instant.action == Action::kRollback;
    if (&instant == *next) {
      instants.push_back(**next++);
    } else if (is_service && instant.completed() && &instant != last_clean) {
      instants.push_back(instant);
    }
  }
  return instants;
}

/// Whoever states how long the timeline may be does not wait for the metadata table's next compaction.
bool HurriesMetadataTable(const TableConfig& config, const ArchiveOptions& options) {
  return options.min_commits || options.max_commits ||
         (!config.Get(kKeepMaxSetting).empty() &&
          config.Get("hoodie.metadata.compact.max.delta.commits").empty());
}

/// Without a `table` it changes nothing, and counts on a compaction of the metadata table that it would
/// cause.
Result<Archivable> PlanArchival(const TableState& state, const ArchiveOptions& options,
                                const LockedTable* table) {
  ARROW_ASSIGN_OR_RAISE(Archivable old, OldWrites(state, options));
  ARROW_RETURN_NOT_OK(StopAtUncleaned(state, old));
  Archivable absorbed = old;
  ARROW_RETURN_NOT_OK(StopAtUnabsorbed(state, absorbed));
  if (absorbed.writes == old.writes || !HurriesMetadataTable(state.config, options)) return absorbed;
  if (table != nullptr) {
    ARROW_RETURN_NOT_OK(CompactMetadataTable(state));
    ARROW_RETURN_NOT_OK(StopAtUnabsorbed(state, old));
  }
  return old;
}

/// Each commit under schema-on-read has a file with the whole history of the schema, so the newest is enough.
Status DeleteArchivedSchemas(const TableState& state, const std::string& last_archived) {
  const std::string folder = state.context.Path(kSchemaFolder);
  ARROW_ASSIGN_OR_RAISE(const auto files, state.context.storage().List(folder));
  std::vector<std::string> archived;
  for (const auto& file : files) {
    const std::string time = file.name.substr(0, file.name.find_first_of("_."));
    if (file.name.ends_with(".schemacommit") && file.size > 0 && time <= last_archived)
      archived.push_back(JoinPath(folder, file.name));
  }
  if (archived.size() < 2) return Status::OK();
  archived.erase(std::max_element(archived.begin(), archived.end()));
  return state.context.storage().DeleteAll(archived);
}

/// In this order no moment shows a completed instant as pending, or a gap between writes.
Status EraseArchived(const TableState& state, std::span<const Instant> instants) {
  const Timeline& timeline = state.timeline;
  Storage& storage = state.context.storage();
  std::vector<std::string> pending_files;
  std::vector<std::string> service_files;
  for (const auto& instant : instants) {
    pending_files.push_back(timeline.PathOf(instant, State::kRequested));
    pending_files.push_back(timeline.PathOf(instant, State::kInflight));
    if (!instant.is_write()) service_files.push_back(timeline.PathOf(instant, State::kCompleted));
  }
  ARROW_RETURN_NOT_OK(storage.DeleteAll(pending_files));
  for (const auto& instant : instants) {
    if (instant.is_write()) ARROW_RETURN_NOT_OK(storage.Delete(timeline.PathOf(instant, State::kCompleted)));
  }
  return storage.DeleteAll(service_files);
}

Status ArchiveInstants(const LockedTable& table, const std::vector<Instant>& instants) {
  const TableState& state = table.state;
  ARROW_RETURN_NOT_OK(
      ArchiveInBatches(state.context, state.config, state.timeline, instants,
                       [&](std::span<const Instant> batch) { return EraseArchived(state, batch); }));
  state.context.Count("instants archived", std::ssize(instants));
  return Status::OK();
}

ArchiveResult ArchiveResultOf(const Timeline& timeline, const Archivable& old) {
  ArchiveResult result{.held_by = old.held_by};
  for (const auto& instant : WithServices(timeline, old.writes)) result.instants.push_back(instant.time);
  return result;
}

Result<ArchiveResult> RunArchival(const LockedTable& table, const ArchiveOptions& options) {
  const TableState& state = table.state;
  const PhaseTimer timer(state.context, "archiving");
  ARROW_ASSIGN_OR_RAISE(const Archivable old, PlanArchival(state, options, &table));
  if (!old.writes.empty()) {
    ARROW_RETURN_NOT_OK(ArchiveInstants(table, WithServices(state.timeline, old.writes)));
    ARROW_RETURN_NOT_OK(DeleteArchivedSchemas(state, old.writes.back()->time));
  }
  return ArchiveResultOf(state.timeline, old);
}

}  // namespace

Status ArchivePassedCommit(const LockedTable& table, const Instant& commit) {
  Archivable old{{&commit}};
  ARROW_RETURN_NOT_OK(StopAtUncleaned(table.state, old));
  if (old.writes.empty())
    return InvalidInput("the files that ", commit.time, " replaced must be cleaned first");
  return ArchiveInstants(table, {commit});
}

Result<ArchiveResult> Archive(const Context& context, const ArchiveOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  ARROW_ASSIGN_OR_RAISE(const Archivable old, PlanArchival(state, options, nullptr));
  // Recovery may take away what stands in the way.
  const bool may_recover = std::ranges::any_of(state.timeline.instants(), [](const Instant& instant) {
    return !instant.completed() && (instant.is_write() || instant.action == Action::kRollback);
  });
  if (options.dry_run || (old.writes.empty() && !may_recover)) return ArchiveResultOf(state.timeline, old);
  ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockForWriting(context, state.config));
  return RunArchival(table, options);
}

Status CleanAndArchiveAfterWrite(const Context& context, const TableState& state) {
  const TableConfig& config = state.config;
  const bool cleans = config.GetBool("hoodie.clean.automatic", true);
  Archivable old;
  if (config.GetBool("hoodie.archive.automatic", true)) ARROW_RETURN_NOT_OK(OldWrites(state, {}).Value(&old));
  if (!HurriesMetadataTable(config, {})) ARROW_RETURN_NOT_OK(StopAtUnabsorbed(state, old));
  // What a replacecommit replaced may be waiting for the clean that comes first.
  if (!cleans) ARROW_RETURN_NOT_OK(StopAtUncleaned(state, old));
  const bool archives = !old.writes.empty();
  if (!archives) {
    ARROW_ASSIGN_OR_RAISE(const bool due, cleans ? IsCleanDue(state) : Result<bool>(false));
    if (!due) return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(context, config));
  for (const auto& instant : table.state.timeline.instants()) {
    // Someone has died while undoing commits, which the next write sees to.
    if (!instant.completed() && (instant.action == Action::kRestore || instant.action == Action::kRollback))
      return Status::OK();
  }
  if (cleans) ARROW_RETURN_NOT_OK(CleanBySettings(table, archives));
  return archives ? RunArchival(table, {}).status() : Status::OK();
}

}  // namespace cowl
