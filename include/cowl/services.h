#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The options and results of the calls of Table that shorten or undo its history. With `dry_run` a call
// changes nothing, and its result tells what it would have done, under an empty `instant`.

namespace cowl {

/// Give at most one measure of what to keep. With none, the table's settings say.
struct CleanOptions {
  std::optional<int> retain_commits;   ///< Keeps the table readable as of that many of the newest commits.
  std::optional<int> retain_versions;  ///< Keeps that many versions of each file group.
  std::optional<int> retain_hours;     ///< Keeps the table readable as of any time within that many hours.
  bool dry_run = false;
};

struct CleanResult {
  std::string instant;             ///< Empty if there was nothing to delete.
  std::string earliest_retained;   ///< The oldest commit that is left whole; empty when cleaning by versions.
  std::vector<std::string> files;  ///< Those deleted, by path relative to the table, in order.
  int64_t bytes = 0;
};

/// Unset counts follow the table's settings.
struct ArchiveOptions {
  std::optional<int> min_commits;  ///< How many commits stay on the active timeline.
  std::optional<int> max_commits;  ///< Nothing happens until there are more than this many.
  bool dry_run = false;
};

struct ArchiveResult {
  std::vector<std::string> instants;  ///< Those that left the active timeline, oldest first.
  std::string held_by;  ///< In words, what keeps more from being archived. Empty if only the counts do.
};

struct SavepointOptions {
  std::string commit;  ///< The requested time of a completed write. Empty means the newest.
  std::string user;
  std::string comment;
};

struct SavepointInfo {
  std::string commit;
  std::string user;
  std::string comment;
  int64_t created_ms = 0;  ///< Since 1970.
  int64_t files = 0;       ///< How many data files it keeps from being cleaned.
};

struct UndoOptions {
  bool dry_run = false;
};

/// Of a restore or a rollback.
struct UndoResult {
  std::string instant;              ///< Empty if there was nothing to undo.
  std::vector<std::string> undone;  ///< The writes that left the timeline, newest first.
  std::vector<std::string> files;   ///< Those deleted, by path relative to the table, in order.
};

}  // namespace cowl
