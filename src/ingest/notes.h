#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

// A checkpoint is its feed's position, followed by notes on the database's log. A note is a mark and a word.

namespace cowl::ingest {

inline constexpr std::string_view kRecentDeletesMark = " deleted:";
inline constexpr std::string_view kOlderDeletesMark = " older:";
inline constexpr std::string_view kSnapshotMark = " snapshot:";

inline std::string FeedPosition(const std::string& checkpoint) {
  return checkpoint.substr(0, std::min({checkpoint.find(kRecentDeletesMark),
                                        checkpoint.find(kOlderDeletesMark), checkpoint.find(kSnapshotMark)}));
}

inline std::optional<std::string_view> NoteOf(std::string_view checkpoint, std::string_view mark) {
  const size_t at = checkpoint.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  checkpoint.remove_prefix(at + mark.size());
  return checkpoint.substr(0, checkpoint.find(' '));
}

}  // namespace cowl::ingest
