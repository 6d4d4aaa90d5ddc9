#include "catalog/partition_extractor.h"

#include <algorithm>
#include <array>
#include <chrono>

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "table/partition_path.h"

namespace cowl {
namespace {

constexpr std::array<std::pair<std::string_view, PartitionExtractor>, 6> kClasses = {{
    {"NonPartitionedExtractor", PartitionExtractor::kNone},
    {"HiveStylePartitionValueExtractor", PartitionExtractor::kHiveStyle},
    {"SinglePartPartitionValueExtractor", PartitionExtractor::kSinglePart},
    {"MultiPartKeysValueExtractor", PartitionExtractor::kMultiPart},
    {"SlashEncodedDayPartitionValueExtractor", PartitionExtractor::kSlashDay},
    {"SlashEncodedHourPartitionValueExtractor", PartitionExtractor::kSlashHour},
}};

/// All of `segment` if it has no "name=".
std::string_view AfterName(std::string_view segment) { return segment.substr(segment.find('=') + 1); }

std::vector<std::string> SegmentValues(std::string_view path) {
  std::vector<std::string> values;
  for (const std::string_view segment : Split(path, '/')) values.emplace_back(AfterName(segment));
  return values;
}

Result<std::string> JoinDate(std::string_view path, bool with_hour) {
  constexpr std::array<int64_t, 4> kLimits = {9999, 12, 31, 23};
  const Status malformed = InvalidInput("it is not of the form yyyy/mm/dd", with_hour ? "/hh" : "");
  const std::vector<std::string> segments = SegmentValues(path);
  if (segments.size() != (with_hour ? 4U : 3U)) return malformed;
  std::array<int, 4> parts{};
  for (size_t i = 0; i < segments.size(); ++i) {
    const int64_t number = ParseInt(segments[i]).value_or(-1);
    if (number < 0 || number > kLimits.at(i)) return malformed;
    parts.at(i) = static_cast<int>(number);
  }
  const auto [year, month, day, hour] = parts;
  if (!(std::chrono::year(year) / month / day).ok()) return malformed;
  return fmt::format("{:04}-{:02}-{:02}", year, month, day) + (with_hour ? fmt::format("-{:02}", hour) : "");
}

}  // namespace

Result<PartitionExtractor> ParsePartitionExtractor(std::string_view class_name) {
  constexpr std::string_view kPackage = "org.apache.hudi.hive.";
  const std::string_view bare = class_name.substr(class_name.starts_with(kPackage) ? kPackage.size() : 0);
  std::vector<std::string> names;
  for (const auto& [name, extractor] : kClasses) {
    if (name == bare) return extractor;
    names.emplace_back(name);
  }
  return Unsupported("the partition value extractor ", Quoted(class_name), " is not one of Hudi's own",
                     Suggestion(bare, names));
}

PartitionExtractor InferPartitionExtractor(size_t field_count, bool hive_style) {
  if (field_count == 0) return PartitionExtractor::kNone;
  if (field_count > 1) return PartitionExtractor::kMultiPart;
  return hive_style ? PartitionExtractor::kHiveStyle : PartitionExtractor::kSinglePart;
}

Result<std::vector<std::string>> ExtractPartitionValues(PartitionExtractor extractor, std::string_view path) {
  switch (extractor) {
    case PartitionExtractor::kNone:
      break;
    case PartitionExtractor::kHiveStyle:
      if (path.find('=') == std::string_view::npos) return InvalidInput("it is not of the form name=value");
      return std::vector{std::string(AfterName(path))};
    case PartitionExtractor::kSinglePart: {
      std::string value(path);
      std::ranges::replace(value, '/', '-');
      return std::vector{std::move(value)};
    }
    case PartitionExtractor::kMultiPart:
      return SegmentValues(path);
    case PartitionExtractor::kSlashDay:
    case PartitionExtractor::kSlashHour: {
      ARROW_ASSIGN_OR_RAISE(std::string date, JoinDate(path, extractor == PartitionExtractor::kSlashHour));
      return std::vector{std::move(date)};
    }
  }
  return std::vector<std::string>();
}

std::vector<std::string> ValuesInPartitionName(std::string_view name) {
  std::vector<std::string> values = SegmentValues(name);
  for (std::string& value : values) value = UnescapePathName(value);
  return values;
}

}  // namespace cowl
