#include "api/history_report.h"

#include <algorithm>
#include <set>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "format/avro_value.h"
#include "timeline/archive.h"
#include "timeline/documents.h"
#include "timeline/timeline.h"

namespace cowl {
namespace {

/// Null for an empty file, which old releases left behind.
Result<documents::Json> ServiceRecord(const Timeline& timeline, const Instant& instant) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, timeline.Read(instant, State::kCompleted));
  documents::Json record;
  if (bytes->size() > 0) {
    ARROW_ASSIGN_OR_RAISE(
        record, At(timeline.PathOf(instant, State::kCompleted), ReadAvroDocument(std::string_view(*bytes))));
  }
  return record;
}

}  // namespace

void AddFigures(const CommitMetadata& commit, InstantInfo& info) {
  info.operation = commit.operation;
  std::set<std::string_view> partitions;
  for (const auto& stat : commit.stats) {
    info.inserted += stat.inserts;
    info.updated += stat.updates;
    info.deleted += stat.deletes;
    info.rows_written += stat.writes;
    info.bytes_written += stat.size;
    ++(stat.prev_commit == "null" ? info.files_added : info.files_updated);
    partitions.insert(stat.partition);
  }
  info.partitions_written = std::ssize(partitions);
}

Result<std::vector<CleanReport>> ReportCleans(const Context& context, bool with_archived, size_t limit) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  std::vector<Instant> instants = state.timeline.instants();
  if (with_archived) {
    ARROW_ASSIGN_OR_RAISE(const auto archived,
                          ReadArchive(context, context.Path(state.config.archive_folder)));
    for (const Instant& instant : archived) {
      if (state.timeline.Find(instant.time) == nullptr) instants.push_back(instant);
    }
  }
  std::sort(instants.begin(), instants.end(), [](const auto& a, const auto& b) { return a.time > b.time; });
  std::vector<CleanReport> cleans;
  for (const Instant& instant : instants) {
    if (instant.action != Action::kClean || !instant.completed() || cleans.size() == limit) continue;
    ARROW_ASSIGN_OR_RAISE(const documents::Json record, ServiceRecord(state.timeline, instant));
    cleans.push_back({.time = instant.time,
                      .completion_time = instant.completion,
                      .millis = documents::Number(record, "timeTakenInMillis"),
                      .files = documents::Number(record, "totalFilesDeleted"),
                      .earliest_retained = documents::Text(record, "earliestCommitToRetain"),
                      .last_commit = documents::Text(record, "lastCompletedCommitTimestamp"),
                      .version = documents::Number(record, "version")});
  }
  return cleans;
}

Result<std::vector<RollbackReport>> ReportRollbacks(const Context& context, size_t limit) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  std::vector<RollbackReport> rollbacks;
  for (const Instant& instant : state.timeline.instants()) {
    if (instant.action != Action::kRollback || !instant.completed() || rollbacks.size() >= limit) continue;
    ARROW_ASSIGN_OR_RAISE(const documents::Json record, ServiceRecord(state.timeline, instant));
    for (const auto& undone : documents::Texts(documents::Member(record, "commitsRollback"))) {
      rollbacks.push_back({.time = instant.time,
                           .undone = undone,
                           .millis = documents::Number(record, "timeTakenInMillis"),
                           .files = documents::Number(record, "totalFilesDeleted"),
                           .partitions = std::ssize(documents::Member(record, "partitionMetadata"))});
    }
  }
  rollbacks.resize(std::min(rollbacks.size(), limit));
  return rollbacks;
}

Result<std::vector<InstantInfo>> ReportArchivedCommits(const Context& context, std::string since,
                                                       std::string until, size_t limit) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  const auto days_ago = [&](int days) {
    return FormatInstantTime(context.storage().Now() - std::chrono::days(days), state.config.utc_timeline);
  };
  if (since.empty()) since = days_ago(10);
  if (until.empty()) until = days_ago(1);
  ARROW_ASSIGN_OR_RAISE(const auto* archived, state.timeline.Archived());
  std::vector<InstantInfo> commits;
  for (auto write = archived->rbegin(); write != archived->rend() && commits.size() < limit; ++write) {
    if (write->time <= since || write->time > until) continue;
    ARROW_ASSIGN_OR_RAISE(const auto commit, state.timeline.ReadCommit(*write));
    AddFigures(*commit, commits.emplace_back(write->time, write->completion,
                                             std::string(write->ActionName(State::kCompleted)), "completed"));
  }
  return commits;
}

}  // namespace cowl
