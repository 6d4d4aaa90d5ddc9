#include "services/doctor.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "index/lookup.h"
#include "metadata/manage.h"
#include "metadata/store_writer.h"
#include "services/cluster_planner.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/compaction_policy.h"
#include "services/doctor_files.h"
#include "services/doctor_keys.h"
#include "services/pending_plans.h"
#include "services/plan_tries.h"
#include "services/wording.h"

namespace cowl {
namespace {

/// Readers are slowed by this many logs in a slice, whatever the settings allow.
constexpr int kBacklogLogs = 10;
/// So they are by logs that outweigh both this and their base file.
constexpr int64_t kBacklogBytes = 64 << 20;
constexpr int64_t kManySmallFiles = 4;
/// A plan that nobody has tried to run is not stuck before it is this old.
constexpr std::chrono::hours kPlanPatience{1};
constexpr const char* kStuck = "stuck_instant";

/// ": a, b, c and 2 more".
std::string Examples(const std::vector<std::string>& names) {
  constexpr int64_t kShown = 3;
  const int64_t shown = std::min<int64_t>(kShown, std::ssize(names));
  const std::string text = ": " + Join({names.begin(), names.begin() + shown}, ", ");
  return shown == std::ssize(names) ? text : fmt::format("{} and {} more", text, std::ssize(names) - shown);
}

class Doctor {
 public:
  Doctor(const Context& context, const DiagnoseOptions& options)
      : context_(context), options_(options), table_(ShellWord(context.base)) {}

  /// Each check sees the table as the fixes before it have left it.
  Result<std::vector<Finding>> Run() && {
    for (const Check check : {&Doctor::CheckInstants, &Doctor::CheckFiles, &Doctor::CheckIndexes,
                              &Doctor::CheckLogs, &Doctor::CheckSizes, &Doctor::CheckKeys}) {
      ARROW_RETURN_NOT_OK(Examine(check));
      for (auto& [finding, fix] : fresh_) {
        if (options_.fix && fix) {
          const Status status = fix();
          if (Is(status, ErrorKind::kCancelled)) return status;
          if (!status.ok()) context_.Warn("could not fix " + finding.kind + ": " + status.message());
          finding.fixed = status.ok();
        }
        findings_.push_back(std::move(finding));
      }
    }
    return std::move(findings_);
  }

 private:
  using Check = Status (Doctor::*)();
  using Fix = std::function<Status()>;

  /// What a check takes for damage while others commit and clean may be no more than that, so it looks again.
  Status Examine(Check check) {
    constexpr int kMostLooks = 5;
    for (int looks = 1;; ++looks) {
      ARROW_RETURN_NOT_OK(context_.CheckCancelled());
      fresh_.clear();
      ARROW_ASSIGN_OR_RAISE(state_, TableState::Load(context_));
      const std::string before = metadata::LatestTime(state_.timeline);
      const Status status = (this->*check)();
      const bool unsure = !status.ok() || (!fresh_.empty() &&
                                           (check == &Doctor::CheckInstants || check == &Doctor::CheckFiles ||
                                            check == &Doctor::CheckIndexes));
      if (!unsure) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const TableState after, TableState::Load(context_));
      const bool changed = metadata::LatestTime(after.timeline) != before;
      if (changed && looks < kMostLooks) continue;
      if (Is(status, ErrorKind::kConflict) || Is(status, ErrorKind::kUnsupported) ||
          (changed && Is(status, ErrorKind::kCorrupt))) {
        context_.Warn("a check was left out: " + status.message());
        return Status::OK();
      }
      if (!Is(status, ErrorKind::kCorrupt)) return status;
      if (!Has("missing_files")) Add("missing_files", status.message() + "; restore it from a backup", "");
      return Status::OK();
    }
  }

  void Add(std::string kind, std::string message, std::string remedy, Fix fix = nullptr) {
    Finding finding{std::move(kind), std::move(message), std::move(remedy), fix != nullptr};
    fresh_.emplace_back(std::move(finding), std::move(fix));
  }

  /// Among the earlier checks' findings that still stand.
  bool Has(std::string_view kind) const {
    return std::any_of(findings_.begin(), findings_.end(),
                       [&](const Finding& finding) { return finding.kind == kind && !finding.fixed; });
  }

  std::string Command(std::string_view name, std::string_view arguments = "") const {
    return fmt::format("cowl {} {}{}{}", name, table_, arguments.empty() ? "" : " ", arguments);
  }

  Status RollBackFailed() const { return LockForWriting(context_, state_.config).status(); }

  Status CheckInstants() {
    std::set<std::string> silent;
    for (const Instant& instant : state_.timeline.instants()) {
      if (instant.completed()) continue;
      ARROW_ASSIGN_OR_RAISE(const bool alive,
                            context_.storage().IsHeld(HeartbeatPath(context_, instant.time)));
      if (!alive) silent.insert(instant.time);
    }
    if (silent.empty()) return Status::OK();
    // A heartbeat also ends when its work does.
    ARROW_ASSIGN_OR_RAISE(state_, TableState::Load(context_));
    ARROW_ASSIGN_OR_RAISE(const auto failed, FailedWrites(state_));
    for (const Instant& instant : state_.timeline.instants()) {
      if (instant.completed() || !silent.contains(instant.time)) continue;
      const auto is_it = [&](const Instant& write) { return write.time == instant.time; };
      ARROW_RETURN_NOT_OK(ReportPending(instant, std::any_of(failed.begin(), failed.end(), is_it)));
    }
    return Status::OK();
  }

  Status ReportPlan(const Instant& plan, const std::string& what, bool clusters) {
    Storage& storage = context_.storage();
    const std::string& time = plan.time;
    ARROW_ASSIGN_OR_RAISE(const bool had_heartbeat, storage.Exists(HeartbeatPath(context_, time)));
    const bool is_free = had_heartbeat || plan.state == State::kRequested;
    const int64_t tries = PlanTries::Read(state_, time).count;
    if (is_free && !had_heartbeat && tries == 0) {
      const auto file = storage.Stat(state_.timeline.PathOf(plan, State::kRequested));
      if (Is(file.status(), ErrorKind::kNotFound)) return Status::OK();
      ARROW_RETURN_NOT_OK(file);
      if (storage.Now() - file->modified < kPlanPatience) return Status::OK();
    }
    std::string trouble = " is unfinished; Spark may be running it";
    if (is_free)
      trouble = tries == 0 ? " is planned, and nobody is running it"
                           : " is planned, and no run of it has succeeded";
    const Fix run = [this, clusters, time] {
      return clusters ? Cluster(context_, {.instant = time}).status()
                      : Compact(context_, {.instant = time}).status();
    };
    Add(kStuck, what + trouble, Command(clusters ? "cluster" : "compact", "--instant " + time),
        is_free ? run : nullptr);
    return Status::OK();
  }

  Status ReportPending(const Instant& instant, bool is_dead) {
    const std::string& time = instant.time;
    ARROW_ASSIGN_OR_RAISE(const bool clusters, IsPlanOf(PlanKind::kClustering, state_.timeline, instant));
    const std::string what =
        fmt::format("the {} {}", clusters ? "clustering" : instant.ActionName(State::kRequested), time);
    if (clusters || instant.action == Action::kCompaction) return ReportPlan(instant, what, clusters);
    if (instant.is_write()) {
      const Fix recover = [this] { return RollBackFailed(); };
      Add(kStuck,
          what + (is_dead ? " is unfinished, and its writer is gone"
                          : " is unfinished; Spark may be running it"),
          Command("rollback", time), is_dead ? recover : nullptr);
    } else if (instant.action == Action::kRollback) {
      Add(kStuck, what + " is unfinished", Command("maintain"), [this] { return RollBackFailed(); });
    } else if (instant.action == Action::kIndexing) {
      const auto building = SplitList(state_.config.Get("hoodie.table.metadata.partitions.inflight"));
      if (!building.empty()) {
        Add(kStuck, what + " is unfinished; Spark may be running it",
            Command("index", "drop " + ShellWord(building.front())));
      }
    } else if (instant.action == Action::kSavepoint) {
      Add(kStuck, what + " is unfinished", Command("savepoint", "delete " + time));
    } else {
      Add(kStuck, what + " is unfinished", Command(instant.action == Action::kClean ? "clean" : "maintain"));
    }
    return Status::OK();
  }

  Status CheckFiles() {
    ARROW_ASSIGN_OR_RAISE(const FolderFiles stored, FolderFiles::List(context_));
    ARROW_ASSIGN_OR_RAISE(state_, TableState::Load(context_));
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(state_));
    ARROW_RETURN_NOT_OK(ReportMissing(snapshot, stored));
    ARROW_ASSIGN_OR_RAISE(const Orphans orphans, Orphans::Find(snapshot, stored));
    constexpr const char* kKind = "orphan_files";
    if (const auto& paths = orphans.leftovers; !paths.empty()) {
      Add(kKind, CountOf(std::ssize(paths), "file") + " of no commit" + Examples(paths),
          Command("doctor", "--fix"), [this, paths] { return DeleteLeftovers(paths); });
    }
    if (const auto& paths = orphans.doubtful; !paths.empty()) {
      Add(kKind,
          CountOf(std::ssize(paths), "file") +
              " that the table no longer lists, but that may have been committed" + Examples(paths) +
              "; if .hoodie has lost files, restore them from a backup",
          "");
    }
    if (const auto& paths = stored.foreign; !paths.empty()) {
      std::string remedy = "rm";
      for (const auto& path : paths) remedy += " " + ShellWord(context_.Path(path));
      Add(kKind,
          CountOf(std::ssize(paths), "file") + " that Hudi did not write and does not read" + Examples(paths),
          context_.base.starts_with('/') ? remedy : "");
    }
    return Status::OK();
  }

  Status ReportMissing(const Snapshot& snapshot, const FolderFiles& stored) {
    std::map<std::string, int64_t> sizes;
    for (const FolderFile& entry : stored.files) sizes[entry.path()] = entry.file.size;
    ARROW_ASSIGN_OR_RAISE(const auto slices, snapshot.view->AllSlices());
    std::vector<std::string> missing;
    for (const FileSlice* slice : slices) {
      std::vector<DataFile> files = slice->logs;
      if (slice->base) files.push_back(*slice->base);
      for (const DataFile& file : files) {
        const std::string path = slice->PathOf(file);
        if (sizes[path] >= file.size) continue;
        // It may be newer than the listing.
        const auto entry = context_.storage().Stat(context_.Path(path));
        if (!Is(entry.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(entry.status());
        if (!entry.ok() || entry->size < file.size) missing.push_back(path);
      }
    }
    if (missing.empty()) return Status::OK();
    Add("missing_files",
        CountOf(std::ssize(missing), "live file") + " missing or cut short" + Examples(missing) +
            "; restore from a backup",
        "");
    return Status::OK();
  }

  /// It looks again under the lock, where no instant can begin or end.
  Status DeleteLeftovers(const std::vector<std::string>& paths) const {
    ARROW_ASSIGN_OR_RAISE(const FolderFiles stored, FolderFiles::List(context_));
    ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockedTable::Lock(context_, state_.config));
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(table.state));
    ARROW_ASSIGN_OR_RAISE(const Orphans orphans, Orphans::Find(snapshot, stored));
    std::vector<std::string> doomed;
    for (const auto& path : orphans.leftovers) {
      if (std::binary_search(paths.begin(), paths.end(), path)) doomed.push_back(context_.Path(path));
    }
    return table.state.context.storage().DeleteAll(doomed);
  }

  Status CheckIndexes() {
    if (options_.quick || state_.config.metadata_partitions.empty() || Has("missing_files"))
      return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto checks, metadata::VerifyIndexes(state_));
    std::vector<std::string> drifted;
    std::string example;
    for (const IndexCheck& check : checks) {
      if (check.differences == 0) continue;
      drifted.push_back(fmt::format("{} ({})", check.name, CountOf(check.differences, "difference")));
      if (example.empty() && !check.examples.empty()) example = check.examples.front();
    }
    if (drifted.empty()) return Status::OK();
    const Fix rebuild = [this]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockForWriting(context_, state_.config));
      return metadata::Rebuild(table.state);
    };
    // A rebuild goes by the folders, and could take an orphan into the table.
    Add("index_drift", fmt::format("the data differs from {}; for one, {}", Join(drifted, ", "), example),
        Command("index", "create files"), Has("orphan_files") ? nullptr : rebuild);
    return Status::OK();
  }

  /// Those that are in no plan.
  Result<std::vector<const FileSlice*>> FreeSlices(const Snapshot& snapshot) const {
    ARROW_ASSIGN_OR_RAISE(const auto busy, GroupsInClustering(state_.timeline));
    ARROW_ASSIGN_OR_RAISE(auto slices, snapshot.view->AllSlices());
    std::erase_if(slices, [&](const FileSlice* slice) {
      return slice->compaction_pending || busy.contains(slice->group);
    });
    return slices;
  }

  Status CheckLogs() {
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(state_));
    ARROW_ASSIGN_OR_RAISE(const auto slices, FreeSlices(snapshot));
    const int64_t too_many = std::clamp(state_.config.write.compact_after_commits, 2, kBacklogLogs);
    std::set<FileGroupId> behind;
    int64_t logs = 0;
    for (const FileSlice* slice : slices) {
      const int64_t bytes = LogBytes(*slice);
      if (std::ssize(slice->logs) < too_many && bytes < std::max(kBacklogBytes, slice->bytes() - bytes))
        continue;
      behind.insert(slice->group);
      logs += std::ssize(slice->logs);
    }
    if (behind.empty()) return Status::OK();
    const Fix compact = [this, behind] { return CompactGroups(context_, behind).status(); };
    Add("log_backlog",
        fmt::format("every read merges {} of {}", CountOf(logs, "log file"),
                    CountOf(std::ssize(behind), "file group")),
        Command("compact", "--all"), Has("missing_files") ? nullptr : compact);
    return Status::OK();
  }

  Status CheckSizes() {
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(state_));
    if (!CheckClusterable(snapshot).ok()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto slices, FreeSlices(snapshot));
    const int64_t limit = SmallFileBytes(state_.config);
    std::map<std::string, int64_t> small;
    for (const FileSlice* slice : slices) small[slice->group.partition] += slice->bytes() < limit ? 1 : 0;
    ClusterOptions crowded;
    int64_t files = 0;
    for (const auto& [partition, count] : small) {
      if (count < kManySmallFiles) continue;
      crowded.partitions.push_back(partition);
      files += count;
    }
    if (files == 0) return Status::OK();
    std::string message = fmt::format("{} files have less than {} bytes", files, limit);
    if (!state_.config.partition_fields.empty())
      message +=
          ", in " + CountOf(std::ssize(crowded.partitions), "partition") + Examples(crowded.partitions);
    const Fix cluster = [this, crowded] { return Cluster(context_, crowded).status(); };
    // By hand, a clustering takes over any plan that shows no sign of life.
    Add("small_files", message, Command("cluster"), Has("missing_files") || Has(kStuck) ? nullptr : cluster);
    return Status::OK();
  }

  Status CheckKeys() {
    if (options_.quick || state_.config.key_fields.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(state_));
    ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(snapshot));
    ARROW_ASSIGN_OR_RAISE(const RepeatedKeys repeated, RepeatedKeys::Find(snapshot, index->IsGlobal()));
    if (repeated.keys == 0) return Status::OK();
    Add("duplicate_keys",
        fmt::format(
            "{} too many for {}, such as {}; with writers stopped, a rewrite keeps the newest of each",
            CountOf(repeated.extra_rows, "row"), CountOf(repeated.keys, "key"), Quoted(repeated.example)),
        Command("read", "--format arrow") + " | " +
            Command("overwrite", "- --all --set hoodie.combine.before.insert=true"));
    return Status::OK();
  }

  const Context& context_;
  const DiagnoseOptions& options_;
  std::string table_;
  TableState state_;
  std::vector<std::pair<Finding, Fix>> fresh_;  ///< Of the check that is running.
  std::vector<Finding> findings_;
};

}  // namespace

Result<std::vector<Finding>> Diagnose(const Context& context, const DiagnoseOptions& options) {
  return Doctor(context, options).Run();
}

}  // namespace cowl
