#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cowl/results.h"
#include "storage/context.h"
#include "timeline/commit_metadata.h"

// What the timeline records of past writes and services. Each report has at most `limit` entries.

namespace cowl {

struct CleanReport {
  std::string time;
  std::string completion_time;
  int64_t millis = 0;
  int64_t files = 0;
  std::string earliest_retained;
  std::string last_commit;
  int64_t version = 0;
};

struct RollbackReport {
  std::string time;
  std::string undone;
  int64_t millis = 0;
  int64_t files = 0;
  int64_t partitions = 0;
};

/// Fills in what a completed write did.
void AddFigures(const CommitMetadata& commit, InstantInfo& info);

/// The completed cleans, newest first.
Result<std::vector<CleanReport>> ReportCleans(const Context& context, bool with_archived, size_t limit);
/// What the completed rollbacks of the active timeline undid, oldest first.
Result<std::vector<RollbackReport>> ReportRollbacks(const Context& context, size_t limit);
/// The archived commits after `since` and up to `until`, newest first. As in Java, an empty bound is ten days
/// ago and one day ago.
Result<std::vector<InstantInfo>> ReportArchivedCommits(const Context& context, std::string since,
                                                       std::string until, size_t limit);

}  // namespace cowl
