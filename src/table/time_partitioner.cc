#include "table/time_partitioner.h"

#include <map>

#include <arrow/array/array_base.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "table/key_style.h"
#include "table/time_text.h"

namespace cowl {
namespace {

std::string Name(std::string_view ending) { return "hoodie.keygen.timebased." + std::string(ending); }

Result<std::string> Require(const TableConfig& config, std::string_view ending) {
  std::string value = config.Get(Name(ending));
  if (!value.empty()) return value;
  return InvalidInput("the table is partitioned by a formatted time, but does not say how; give the setting ",
                      Name(ending), ", and the other ", Name("*"), " settings that its writers use");
}

Result<std::optional<absl::TimeZone>> Zone(const TableConfig& config, std::string_view ending) {
  const std::string name = config.Get(Name("timezone"), config.Get(Name(ending)));
  if (name.empty()) return std::nullopt;
  // Java knows no bare offset, and silently takes it for GMT.
  const auto zone = name.starts_with('+') || name.starts_with('-') ? std::nullopt : FindZone(name);
  if (!zone) return InvalidInput("unknown time zone ", Quoted(name), "; use one like Asia/Tokyo or GMT+9:00");
  return zone;
}

/// 0 if there is no such unit.
Int128 NanosPer(const std::string& unit) {
  static const std::map<std::string, int64_t> units = {
      {"NANOSECONDS", 1},           {"MICROSECONDS", 1'000},           {"EPOCHMICROSECONDS", 1'000},
      {"MILLISECONDS", 1'000'000},  {"EPOCHMILLISECONDS", 1'000'000},  {"SECONDS", 1'000'000'000},
      {"MINUTES", 60'000'000'000},  {"UNIX_TIMESTAMP", 1'000'000'000}, {"HOURS", 3'600'000'000'000},
      {"DAYS", 86'400'000'000'000},
  };
  const auto found = units.find(Upper(unit));
  return found == units.end() ? 0 : found->second;
}

}  // namespace

Result<TimePartitioner> TimePartitioner::Make(const TableConfig& config, const arrow::DataType& type) {
  TimePartitioner result;
  ARROW_ASSIGN_OR_RAISE(std::string kind, Require(config, "timestamp.type"));
  kind = Upper(kind);
  ARROW_ASSIGN_OR_RAISE(const std::string output, Require(config, "output.dateformat"));
  ARROW_ASSIGN_OR_RAISE(result.output_, JodaPattern::Compile(output, /*for_parsing=*/false));
  ARROW_ASSIGN_OR_RAISE(result.input_zone_, Zone(config, "input.timezone"));
  ARROW_ASSIGN_OR_RAISE(result.output_zone_, Zone(config, "output.timezone"));

  if (kind == "DATE_STRING" || kind == "MIXED") {
    ARROW_RETURN_NOT_OK(result.AddInputs(config));
    if (type.id() == arrow::Type::STRING || type.id() == arrow::Type::DATE32) return result;
  } else {
    result.nanos_per_unit_ =
        NanosPer(kind == "SCALAR" ? config.Get(Name("timestamp.scalar.time.unit"), "SECONDS") : kind);
    if (type.id() == arrow::Type::TIMESTAMP && WantsJavaTimes(config))
      result.nanos_per_unit_ = NanosPerUnit(type);
    // Text is let through, because Spark SQL turns such a column into a string.
    if (result.nanos_per_unit_ != 0 && type.id() != arrow::Type::BOOL) return result;
  }
  return InvalidInput(Name("timestamp.type"), "=", kind, " does not go with a partition field of type ",
                      TypeName(type));
}

Status TimePartitioner::AddInputs(const TableConfig& config) {
  ARROW_ASSIGN_OR_RAISE(inputs_text_, Require(config, "input.dateformat"));
  std::string delimiter = config.Get(Name("input.dateformat.list.delimiter.regex"), ",");
  if (delimiter.size() == 2 && delimiter.front() == '\\' && std::ispunct(delimiter.back()) != 0) {
    delimiter.erase(0, 1);
  }
  if (delimiter.size() != 1) {
    return Unsupported("only one character can separate time patterns, not ", Quoted(delimiter));
  }
  for (const auto pattern : Split(inputs_text_, delimiter.front())) {
    ARROW_ASSIGN_OR_RAISE(inputs_.emplace_back(), JodaPattern::Compile(Trim(pattern), /*for_parsing=*/true));
  }
  return Status::OK();
}

Result<std::string> TimePartitioner::Format(const arrow::Array& values, int64_t row) const {
  // For null, Java takes the time 1, or the text of the first millisecond after the epoch.
  if (values.IsNull(row)) {
    if (inputs_.empty()) return FormatNumber(1, row);
    return FormatText(
        inputs_.front().Format(1, input_zone_.value_or(output_zone_.value_or(absl::UTCTimeZone()))), row);
  }
  if (inputs_.empty() && values.type_id() == arrow::Type::DATE32) {
    return FormatNumber(values.data()->GetValues<int32_t>(1)[row], row);
  }
  std::string text;
  AppendJavaText(values, row, text);
  return inputs_.empty() ? FormatNumber(ParseScaled(text, 0, Rounding::kTruncate), row)
                         : FormatText(text, row);
}

Result<std::string> TimePartitioner::FormatText(std::string_view text, int64_t row) const {
  const absl::TimeZone zone = input_zone_.value_or(local_zone_);
  for (const JodaPattern& input : inputs_) {
    const auto parsed = input.Parse(text, zone);
    if (!parsed) continue;
    const bool keeps_offset = parsed->offset && !input_zone_;
    return output_.Format(parsed->millis,
                          output_zone_.value_or(keeps_offset ? absl::FixedTimeZone(*parsed->offset) : zone));
  }
  return BadRow(row, Quoted(text) + " is no time of the pattern " + Quoted(inputs_text_));
}

Result<std::string> TimePartitioner::FormatNumber(std::optional<Int128> number, int64_t row) const {
  const Int128 limit = PowerOfTen(18);
  const auto in_range = [&](Int128 value) { return value > -10 * limit && value < 10 * limit; };
  const Int128 millis = number && in_range(*number) ? *number * nanos_per_unit_ / 1'000'000 : limit;
  if (millis <= -limit || millis >= limit) return BadRow(row, "the value is no number in the range of times");
  return output_.Format(static_cast<int64_t>(millis), output_zone_.value_or(local_zone_));
}

}  // namespace cowl
