#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cowl/error.h"

namespace cowl {

/// How a partition path becomes a metastore's partition values: Java's PartitionValueExtractor classes.
enum class PartitionExtractor : uint8_t {
  kNone,
  kHiveStyle,   ///< "dt=a" gives a.
  kSinglePart,  ///< "a/b" gives a-b.
  kMultiPart,   ///< "x=a/b" gives a and b.
  kSlashDay,    ///< "2021/5/5" gives 2021-05-05.
  kSlashHour,   ///< "2021/5/5/7" gives 2021-05-05-07.
};

/// By the name of Java's class, with or without its package.
Result<PartitionExtractor> ParsePartitionExtractor(std::string_view class_name);
/// The one that Java picks when none is named.
PartitionExtractor InferPartitionExtractor(size_t field_count, bool hive_style);
Result<std::vector<std::string>> ExtractPartitionValues(PartitionExtractor extractor, std::string_view path);

/// The values in a metastore's name for a partition.
std::vector<std::string> ValuesInPartitionName(std::string_view name);

}  // namespace cowl
