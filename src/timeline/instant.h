#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "storage/storage.h"

namespace cowl {

enum class Action : uint8_t {
  kCommit,
  kDeltaCommit,
  kReplaceCommit,
  kCompaction,     ///< Completes as "commit".
  kLogCompaction,  ///< Completes as "deltacommit".
  kClustering,     ///< Completes as "replacecommit". Before version 8 it is a kReplaceCommit throughout.
  kClean,
  kRollback,
  kRestore,
  kSavepoint,
  kIndexing,
};

enum class State : uint8_t { kRequested, kInflight, kCompleted };

/// One action on the timeline, in the furthest state that it has reached. Times compare as strings.
struct Instant {
  bool completed() const { return state == State::kCompleted; }
  /// Whether it writes data files.
  bool is_write() const { return action <= Action::kClustering; }
  bool replaces_files() const { return action == Action::kReplaceCommit || action == Action::kClustering; }
  /// The action as the file of that state spells it.
  std::string_view ActionName(State in_state) const;
  std::string FileName(State in_state) const;
  bool operator==(const Instant&) const = default;

  std::string time;  ///< The requested time.
  Action action = Action::kCommit;
  State state = State::kRequested;
  std::string completion;           ///< Empty while pending.
  bool completion_in_name = false;  ///< If not, `completion` is the completed file's modification time.
};

/// The instant that a timeline file stands for, or nothing for another kind of file.
std::optional<Instant> ParseInstantFileName(std::string_view name);

/// The 17 digits of a time, in UTC or in the process's zone.
std::string FormatInstantTime(Time time, bool utc);
/// The reverse, or nothing if the instant is not a date.
std::optional<Time> ParseInstantTime(std::string_view instant, bool utc);
/// A user's spelling of a time as a string that compares with instants.
Result<std::string> ParseQueryTime(std::string_view text);

}  // namespace cowl
