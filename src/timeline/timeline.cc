#include "timeline/timeline.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/stores.h"
#include "timeline/archive.h"
#include "timeline/savepoints.h"

namespace cowl {

struct Timeline::Data {
  Context context;
  std::string folder;
  std::string archive_folder;
  bool utc = false;
  std::optional<std::chrono::minutes> writers_offset;
  std::vector<Instant> instants;
  /// Committed times below this one may have left the active timeline. Empty if nothing can have.
  std::string first_write;

  std::mutex mutex;
  std::optional<std::vector<Instant>> archived;
  /// The end of the archive, for look-ups. It is complete from `recent_from` on, unless that is empty.
  std::vector<Instant> recent;
  std::string recent_from;
  std::map<std::pair<std::string, bool>, std::shared_ptr<const CommitMetadata>> commits;
};

namespace {

/// Joins the files of each instant. Old tables have cleans with the time of a commit, and savepoints always
/// do.
std::vector<Instant> InstantsOf(const std::vector<FileEntry>& files, bool utc) {
  std::map<std::pair<std::string, Action>, Instant> joined;
  for (const auto& file : files) {
    auto parsed = file.is_folder ? std::nullopt : ParseInstantFileName(file.name);
    if (!parsed) continue;
    if (parsed->completed() && !parsed->completion_in_name)
      parsed->completion = FormatInstantTime(file.modified, utc);
    const auto [slot, is_new] =
        joined.try_emplace({parsed->time, parsed->is_write() ? Action::kCommit : parsed->action}, *parsed);
    if (is_new) continue;
    // A table service is told from a plain write only by its pending files.
    const Action action = std::max(slot->second.action, parsed->action);
    if (parsed->state > slot->second.state) slot->second = std::move(*parsed);
    slot->second.action = action;
  }
  std::vector<Instant> instants;
  instants.reserve(joined.size());
  for (auto& [key, instant] : joined) instants.push_back(std::move(instant));
  return instants;
}

/// A table in local time does not record its zone. But a writer creates an instant's requested file within
/// seconds of drawing its time, so the newest of those tell the offset from UTC, unless they have been
/// copied.
std::optional<std::chrono::minutes> WritersOffset(const std::vector<FileEntry>& files) {
  using namespace std::chrono_literals;
  using QuarterHours = std::chrono::duration<int64_t, std::ratio<900>>;
  constexpr size_t kWitnesses = 3;
  std::map<std::string, Time, std::greater<>> requests;
  for (const auto& file : files) {
    if (!file.name.ends_with(".requested")) continue;
    requests.emplace(file.name.substr(0, file.name.find('.')), file.modified);
    if (requests.size() > kWitnesses) requests.erase(std::prev(requests.end()));
  }
  for (const auto& [instant, created] : requests) {
    const auto drawn = ParseInstantTime(instant, true);
    if (!drawn) continue;
    const auto offset = std::chrono::round<QuarterHours>(*drawn - created);
    const auto delay = created + offset - *drawn;
    if (offset >= -12h && offset <= 14h && delay > -2s && delay < 20s) return offset;
  }
  return std::nullopt;
}

/// Archiving may pass over savepointed commits, so they do not mark where it stopped.
std::string FirstActiveWrite(const std::vector<Instant>& instants) {
  if (std::ranges::none_of(instants, [](const Instant& i) { return i.is_write() && i.completed(); }))
    return "";
  std::set<std::string_view> savepoints;
  for (const auto& instant : instants) {
    if (instant.action == Action::kSavepoint) savepoints.insert(instant.time);
  }
  std::string_view first;
  for (const auto& instant : instants) {
    if (!instant.is_write()) continue;
    first = instant.time;
    if (!savepoints.contains(first)) break;
  }
  return std::string(first);
}

Result<std::vector<Instant>> ArchivedWrites(const Context& context, const std::string& folder,
                                            std::string_view from) {
  ARROW_ASSIGN_OR_RAISE(auto instants, ReadArchive(context, folder, from));
  std::erase_if(instants, [](const Instant& instant) { return !instant.is_write(); });
  return instants;
}

std::string CompletionIn(const std::vector<Instant>& writes, std::string_view time) {
  const auto found = std::ranges::lower_bound(writes, time, {}, &Instant::time);
  return found != writes.end() && found->time == time ? found->completion : std::string(time);
}

/// A listing that ran beside an archival may show gaps, or a commit as pending. Archival goes from the oldest
/// write on, so neither can be while that one's file is still there.
Result<bool> IsSteady(const Timeline& timeline, const Context& context, std::string_view first_write) {
  const Instant* first = timeline.Find(first_write);
  // An object store's listing is of one moment, and a request to it is dear.
  if (first == nullptr || IsObjectStore(context.base)) return true;
  return context.storage().Exists(timeline.PathOf(*first, first->state));
}

/// Whether a rollback was planned for a write that has completed in spite of it: a service that was run
/// again, or a writer that was taken for dead and has lost no file yet.
bool IsOvertakenBy(const Instant& write, const Instant& rollback, const Rollback& plan) {
  if (plan.target_action != write.ActionName(State::kCompleted))
    return plan.target_action == write.ActionName(State::kRequested);
  return rollback.state == State::kRequested && write.completion_in_name && write.completion > rollback.time;
}

/// The completed writes that a pending restore or rollback takes back. A plan that other writes have gone on
/// from, or that cannot be understood, takes back none. Nor does a rollback that a clean has followed, which
/// may have deleted the files to go back to; a restore's are in a savepoint.
Result<std::set<std::string>> RevokedWrites(const Timeline& timeline) {
  std::set<std::string> revoked;
  std::string_view newest;
  std::string_view last_clean;
  for (const auto& instant : timeline.instants()) {
    if (instant.is_write() && instant.completed()) newest = instant.time;
    if (instant.action == Action::kClean) last_clean = instant.time;
  }
  for (const auto& instant : timeline.instants()) {
    const bool undoes = instant.action == Action::kRestore || instant.action == Action::kRollback;
    if (!undoes || instant.completed() || instant.time < newest) continue;
    const auto bytes = timeline.Read(instant, State::kRequested);
    if (Is(bytes.status(), ErrorKind::kNotFound)) continue;
    ARROW_RETURN_NOT_OK(bytes);
    if (instant.action == Action::kRestore) {
      const RestorePlan plan = RestorePlan::Parse(std::string_view(**bytes)).ValueOr(RestorePlan());
      for (const auto& rollback : plan.undone) revoked.insert(rollback.target_time);
    } else if (const Instant* write = timeline.Find(newest); write != nullptr && last_clean < instant.time) {
      const Rollback plan = ParseRollbackPlan(std::string_view(**bytes)).ValueOr(Rollback());
      if (plan.target_time == newest && !IsOvertakenBy(*write, instant, plan)) revoked.emplace(newest);
    }
  }
  return revoked;
}

}  // namespace

Result<Timeline> Timeline::Load(const Context& context, const TableConfig& config) {
  constexpr int kAttempts = 100;
  const std::string folder = context.Path(config.timeline_folder);
  Storage& storage = context.storage();
  // Files' times stand for those of completion where names lack them, and give away a timeline's zone.
  bool needs_times = !config.modern() || !config.utc_timeline || IsRemote(folder);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(const auto files, needs_times ? storage.List(folder) : storage.ListNames(folder));
    Timeline timeline = Of(context, config, InstantsOf(files, config.utc_timeline));
    Data& data = *timeline.data_;
    const auto lacks_time = [](const Instant& instant) {
      return instant.completed() && !instant.completion_in_name;
    };
    if (std::ranges::any_of(data.instants, lacks_time) && !std::exchange(needs_times, true)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool steady, IsSteady(timeline, context, data.first_write));
    if (!steady) continue;
    ARROW_ASSIGN_OR_RAISE(const auto revoked, RevokedWrites(timeline));
    for (auto& instant : data.instants) {
      if (instant.is_write() && instant.completed() && revoked.contains(instant.time))
        instant.state = State::kInflight;
    }
    if (!config.utc_timeline) data.writers_offset = WritersOffset(files);
    return timeline;
  }
  return Conflict("the timeline of ", context.base, " keeps changing while it is listed");
}

Timeline Timeline::Of(const Context& context, const TableConfig& config, std::vector<Instant> instants) {
  Timeline timeline;
  timeline.data_ = std::make_shared<Data>();
  Data& data = *timeline.data_;
  data.context = context;
  data.folder = context.Path(config.timeline_folder);
  data.archive_folder = context.Path(config.archive_folder);
  data.utc = config.utc_timeline;
  data.instants = std::move(instants);
  data.first_write = FirstActiveWrite(data.instants);
  return timeline;
}

Timeline Timeline::Assuming(Instant instant, const CommitMetadata& commit) const {
  Timeline timeline;
  timeline.data_ = std::make_shared<Data>();
  Data& data = *timeline.data_;
  data.context = data_->context;
  data.folder = data_->folder;
  data.archive_folder = data_->archive_folder;
  data.utc = data_->utc;
  data.instants = data_->instants;
  data.commits[{instant.time, true}] = std::make_shared<CommitMetadata>(commit);
  instant.state = State::kCompleted;
  instant.completion = NextTime(instant.time);
  std::erase_if(data.instants, [&](const Instant& other) { return other.time == instant.time; });
  data.instants.insert(std::ranges::upper_bound(data.instants, instant.time, {}, &Instant::time), instant);
  data.first_write = FirstActiveWrite(data.instants);
  return timeline;
}

const std::vector<Instant>& Timeline::instants() const { return data_->instants; }

const Instant* Timeline::Find(std::string_view time) const {
  const auto found = std::ranges::lower_bound(data_->instants, time, {}, &Instant::time);
  const bool hit =
      found != data_->instants.end() && found->time == time && found->action != Action::kSavepoint;
  return hit ? &*found : nullptr;
}

bool Timeline::IsArchived(std::string_view time) const { return time < data_->first_write; }

bool Timeline::IsCommitted(std::string_view time) const {
  const Instant* instant = Find(time);
  return instant != nullptr && instant->is_write() ? instant->completed() : IsArchived(time);
}

Result<const std::vector<Instant>*> Timeline::Archived() const {
  const std::scoped_lock lock(data_->mutex);
  auto& archived = data_->archived;
  if (!archived) {
    ARROW_ASSIGN_OR_RAISE(auto writes, ArchivedWrites(data_->context, data_->archive_folder, ""));
    return &archived.emplace(std::move(writes));
  }
  return &*archived;
}

Result<std::string> Timeline::CompletionOf(std::string_view time) const {
  if (const Instant* instant = Find(time); instant != nullptr && instant->completed())
    return instant->completion;
  {
    // Most questions are about what was archived last. The first that is not has the whole archive read.
    const std::scoped_lock lock(data_->mutex);
    if (!data_->archived && data_->recent_from.empty() && !time.empty()) {
      ARROW_ASSIGN_OR_RAISE(data_->recent, ArchivedWrites(data_->context, data_->archive_folder, time));
      data_->recent_from = time;
    }
    std::string completion = CompletionIn(data_->recent, time);
    if (!data_->archived && (time >= data_->recent_from || completion != time)) return completion;
  }
  ARROW_ASSIGN_OR_RAISE(const auto* archived, Archived());
  return CompletionIn(*archived, time);
}

std::string Timeline::PathOf(const Instant& instant, State state) const {
  return JoinPath(data_->folder, instant.FileName(state));
}

Result<BufferPtr> Timeline::Read(const Instant& instant, State state) const {
  auto bytes = data_->context.storage().Read(PathOf(instant, state));
  if (state != State::kCompleted || !Is(bytes.status(), ErrorKind::kNotFound)) return bytes;
  auto archived = ReadArchivedBody(data_->context, data_->archive_folder, instant);
  return Is(archived.status(), ErrorKind::kNotFound) ? bytes : archived;
}

Result<std::shared_ptr<const CommitMetadata>> Timeline::ReadCommit(const Instant& instant,
                                                                   bool with_stats) const {
  {
    const std::scoped_lock lock(data_->mutex);
    for (const bool has_stats : {true, with_stats}) {
      const auto found = data_->commits.find({instant.time, has_stats});
      if (found != data_->commits.end()) return found->second;
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(instant, State::kCompleted));
  // Old releases left commits empty, but never those that have a completion time or replace files.
  if (bytes->size() == 0 && (instant.completion_in_name || instant.replaces_files())) {
    return Corrupt(PathOf(instant, State::kCompleted), " is cut short at offset 0");
  }
  ARROW_ASSIGN_OR_RAISE(auto commit, At(PathOf(instant, State::kCompleted),
                                        CommitMetadata::Parse(std::string_view(*bytes), with_stats)));
  const std::scoped_lock lock(data_->mutex);
  return data_->commits
      .try_emplace({instant.time, with_stats}, std::make_shared<CommitMetadata>(std::move(commit)))
      .first->second;
}

std::string Timeline::NextTime(std::string_view floor) const {
  for (const auto& instant : data_->instants) {
    floor = std::max<std::string_view>(floor, instant.time);
    if (instant.completion_in_name) floor = std::max<std::string_view>(floor, instant.completion);
  }
  const Time clock = data_->context.storage().Now();
  std::string now = FormatInstantTime(clock, data_->utc);
  // A time ahead of another writer's clock would hide that writer's next files. One behind it is raised
  // below.
  if (data_->writers_offset) now = std::min(now, FormatInstantTime(clock + *data_->writers_offset, true));
  if (now > floor) return now;
  // Stepping in UTC keeps the digits rising whatever daylight saving does.
  if (const auto last = ParseInstantTime(floor, true)) {
    return FormatInstantTime(*last + std::chrono::milliseconds(1), true);
  }
  return std::string(floor) + "1";
}

Status Timeline::Write(const Instant& instant, std::string_view body) const {
  Storage& storage = data_->context.storage();
  const std::string path = PathOf(instant, instant.state);
  if (instant.state != State::kRequested || !body.empty()) return storage.PutIfAbsent(path, body);
  // Such a file promises nothing, and the inflight file beside it makes it durable.
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Create(path));
  return file->Close();
}

Status Timeline::Commit(StorageLock& lock, const Instant& instant, std::string_view body) const {
  return data_->context.storage().Commit(lock, PathOf(instant, instant.state), body);
}

Status Timeline::Erase(const Instant& instant) const {
  for (const State state : {State::kCompleted, State::kInflight, State::kRequested}) {
    if (state <= instant.state) ARROW_RETURN_NOT_OK(data_->context.storage().Delete(PathOf(instant, state)));
  }
  return Status::OK();
}

Result<TableState> TableState::Load(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(TableConfig config, TableConfig::Load(context));
  ARROW_ASSIGN_OR_RAISE(Timeline timeline, Timeline::Load(context, config));
  return TableState{context, std::move(config), std::move(timeline)};
}

}  // namespace cowl
