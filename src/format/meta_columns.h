#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace cowl {

/// The meta columns, by their place at the front of every stored row.
enum MetaColumn : uint8_t {
  kCommitTime,
  kCommitSeqno,
  kRecordKey,
  kPartitionPath,
  kFileName,
  kMetaColumnCount
};
inline constexpr std::array<std::string_view, kMetaColumnCount> kMetaColumnNames = {
    "_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path",
    "_hoodie_file_name"};

inline bool IsMetaColumn(std::string_view name) {
  return std::ranges::find(kMetaColumnNames, name) != kMetaColumnNames.end();
}

}  // namespace cowl
