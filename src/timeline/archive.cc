#include "timeline/archive.h"

#include <algorithm>
#include <set>
#include <tuple>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "timeline/archive_forms.h"
#include "timeline/timeline.h"

namespace cowl {
namespace archive {

Result<Folder> Folder::List(const Context& context, std::string path) {
  ARROW_ASSIGN_OR_RAISE(auto entries, context.storage().List(path));
  return Folder{&context, std::move(path), std::move(entries)};
}

std::string Folder::PathOf(std::string_view name) const { return JoinPath(path, name); }

Status Search::Meet(std::string_view time, std::string_view action, std::string_view completion,
                    const std::function<Result<std::string>(const Instant&)>& read_body) const {
  auto instant = ParseInstantFileName(std::string(time) + "." + std::string(action));
  if (!instant) return Status::OK();
  instant->completion = completion.empty() ? time : completion;
  if (!visit(*instant)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(std::string body, read_body(*instant));
  return take(*instant, std::move(body));
}

std::string_view TextAt(const ArrayPtr& column, int64_t row) {
  if (!column || !arrow::is_binary_like(column->type_id()) || column->IsNull(row)) return {};
  return static_cast<const arrow::BinaryArray&>(*column).GetView(row);
}

}  // namespace archive

namespace {

/// A merge takes files away from under a reader, who then finds the merged one.
Status SearchArchive(const Context& context, const std::string& path, const archive::Search& search) {
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(const auto folder, archive::Folder::List(context, path));
    Status status = archive::SearchHistory(folder, search);
    if (status.ok()) status = archive::SearchLogs(folder, search);
    if (!Is(status, ErrorKind::kNotFound)) return status;
    if (attempt == kAttempts) return Corrupt("the archived timeline lacks a file: ", status.message());
  }
}

Result<archive::ArchiveEntry> EntryToArchive(const Timeline& timeline, const Instant& instant) {
  archive::ArchiveEntry entry{instant};
  ARROW_ASSIGN_OR_RAISE(entry.body, timeline.Read(instant, State::kCompleted));
  const Action action = instant.action;
  if (action == Action::kCommit || action == Action::kDeltaCommit || action == Action::kRollback)
    return entry;
  // An archival that was interrupted may have deleted it.
  const Status status = timeline.Read(instant, State::kRequested).Value(&entry.plan);
  if (!Is(status, ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(status);
  return entry;
}

Status AppendToArchive(const Context& context, const TableConfig& config,
                       std::vector<archive::ArchiveEntry> entries) {
  if (entries.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto folder,
                        archive::Folder::List(context, context.Path(config.archive_folder)));
  std::set<std::pair<std::string, std::string_view>> held;
  const auto collect = [&](const Instant& instant) {
    held.emplace(instant.time, instant.ActionName(State::kCompleted));
    return false;
  };
  const auto search = config.modern() ? archive::SearchHistory : archive::SearchLogs;
  ARROW_RETURN_NOT_OK(search(folder, {.from = entries.front().instant.time, .visit = collect}));
  std::erase_if(entries, [&](const archive::ArchiveEntry& entry) {
    return held.contains({entry.instant.time, entry.instant.ActionName(State::kCompleted)});
  });
  if (entries.empty()) return Status::OK();
  const auto merge_count =
      static_cast<size_t>(std::max<int64_t>(2, config.GetInt("hoodie.timeline.compaction.batch.size", 10)));
  return config.modern() ? archive::AppendToHistory(folder, entries, merge_count)
                         : archive::AppendToLogs(folder, entries, merge_count);
}

}  // namespace

Result<std::vector<Instant>> ReadArchive(const Context& context, const std::string& folder,
                                         std::string_view from) {
  std::vector<Instant> found;
  const auto collect = [&](const Instant& instant) {
    found.push_back(instant);
    return false;
  };
  ARROW_RETURN_NOT_OK(SearchArchive(context, folder, {.from = from, .visit = collect}));
  std::sort(found.begin(), found.end(), [](const Instant& a, const Instant& b) {
    return std::tie(a.time, a.action) < std::tie(b.time, b.action);
  });
  const auto same = [](const Instant& a, const Instant& b) {
    return a.time == b.time && (a.action == b.action || (a.is_write() && b.is_write()));
  };
  found.erase(std::unique(found.begin(), found.end(), same), found.end());
  return found;
}

Result<BufferPtr> ReadArchivedBody(const Context& context, const std::string& folder,
                                   const Instant& instant) {
  BufferPtr found;
  const auto is_it = [&](const Instant& other) {
    return !found && other.time == instant.time &&
           other.ActionName(State::kCompleted) == instant.ActionName(State::kCompleted);
  };
  const auto keep = [&](const Instant& /*instant*/, std::string body) {
    found = arrow::Buffer::FromString(std::move(body));
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(SearchArchive(context, folder, {instant.time, instant.time, is_it, keep}));
  if (!found) return NotFound("the archived timeline does not hold ", instant.time);
  return found;
}

Result<std::string> FindArchivedExtra(const Context& context, const std::string& folder,
                                      std::string_view key) {
  std::string newest;
  std::string value;
  const auto is_newer = [&](const Instant& instant) { return instant.is_write() && instant.time > newest; };
  const auto look = [&](const Instant& instant, const std::string& body) -> Status {
    // JSON may spell the key with escapes.
    if (!body.starts_with('{') && body.find(key) == std::string::npos) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto commit, At("the archived commit " + instant.time,
                                                CommitMetadata::Parse(body, /*with_stats=*/false)));
    if (const auto found = commit.extra.find(key); found != commit.extra.end()) {
      newest = instant.time;
      value = found->second;
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(SearchArchive(context, folder, {.visit = is_newer, .take = look}));
  return value;
}

Status ArchiveInBatches(const Context& context, const TableConfig& config, const Timeline& timeline,
                        std::span<const Instant> instants,
                        const std::function<Status(std::span<const Instant>)>& erase) {
  constexpr int64_t kBatchBytes = 32 << 20;
  for (size_t first = 0, end = 0; first < instants.size(); first = end) {
    ARROW_RETURN_NOT_OK(context.CheckCancelled());
    std::vector<archive::ArchiveEntry> entries;
    for (int64_t bytes = 0; end < instants.size() && bytes < kBatchBytes; ++end) {
      const Instant& instant = instants[end];
      // Java's archive has no place for any other.
      if (!instant.is_write() && instant.action != Action::kClean && instant.action != Action::kRollback)
        continue;
      ARROW_ASSIGN_OR_RAISE(entries.emplace_back(), EntryToArchive(timeline, instant));
      bytes += entries.back().body->size() + (entries.back().plan ? entries.back().plan->size() : 0);
    }
    ARROW_RETURN_NOT_OK(Definite(AppendToArchive(context, config, std::move(entries))));
    ARROW_RETURN_NOT_OK(erase(instants.subspan(first, end - first)));
  }
  return Status::OK();
}

}  // namespace cowl
