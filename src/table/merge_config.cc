#include "table/merge_config.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"
#include "table/settings.h"

namespace cowl {
namespace {

using Partial = MergeConfig::Partial;

constexpr std::string_view kEventTimeMode = "EVENT_TIME_ORDERING";
constexpr std::string_view kCommitTimeMode = "COMMIT_TIME_ORDERING";
constexpr std::string_view kCustom = "CUSTOM";
constexpr std::string_view kEventTimeId = "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5";
constexpr std::string_view kCommitTimeId = "ce9acb64-bde0-424c-9b91-f6ebba25356d";
constexpr std::string_view kPayloadId = "00000000-0000-0000-0000-000000000000";

constexpr std::string_view kPartialMode = "hoodie.table.partial.update.mode";
constexpr std::string_view kUnavailableValue = "hoodie.write.partial.update.unavailable.value";
constexpr std::string_view kDeleteField = "hoodie.payload.delete.field";
constexpr std::string_view kDeleteMarker = "hoodie.payload.delete.marker";
constexpr std::string_view kDebeziumUnavailable = "__debezium_unavailable_value";

/// One of Java's stock payload classes, as the rule that version 9 replaces it with.
struct Payload {
  std::string_view name;
  bool by_event_time = false;
  Partial partial = Partial::kNone;
  std::string_view ordering;
  std::string_view delete_field;
  std::string_view delete_marker;

  bool IsPlain() const { return partial == Partial::kNone && delete_field.empty(); }
};

constexpr std::array<Payload, 10> kPayloads = {{
    {"org.apache.hudi.common.model.OverwriteWithLatestAvroPayload", false},
    {"org.apache.hudi.common.model.DefaultHoodieRecordPayload", true},
    {"org.apache.hudi.common.model.EventTimeAvroPayload", true},
    {"org.apache.spark.sql.hudi.command.ValidateDuplicateKeyPayload", true},
    {"org.apache.hudi.common.model.OverwriteNonDefaultsWithLatestAvroPayload", false, Partial::kIgnoreNulls},
    {"org.apache.hudi.common.model.PartialUpdateAvroPayload", true, Partial::kIgnoreNulls},
    {"org.apache.hudi.common.model.AWSDmsAvroPayload", false, Partial::kNone, "", "Op", "D"},
    {"org.apache.hudi.payload.AWSDmsAvroPayload", false, Partial::kNone, "", "Op", "D"},
    {"org.apache.hudi.common.model.debezium.PostgresDebeziumAvroPayload", true, Partial::kFillUnavailable,
     "_event_lsn", "_change_operation_type", "d"},
    {"org.apache.hudi.common.model.debezium.MySqlDebeziumAvroPayload", true, Partial::kNone,
     "_event_bin_file,_event_pos", "_change_operation_type", "d"},
}};

const Payload* FindPayload(std::string_view name) {
  const auto* found = std::ranges::find(kPayloads, name, &Payload::name);
  return found == kPayloads.end() ? nullptr : found;
}

std::string Describe(const MergeConfig& merge) {
  if (!merge.custom.empty()) return "custom (" + merge.custom + ")";
  std::string text = merge.by_event_time && !merge.ordering.empty() ? "event time" : "commit time";
  if (merge.partial == Partial::kIgnoreNulls) text += ", null keeps the old value";
  if (merge.partial == Partial::kFillUnavailable) {
    text += ", " + Quoted(merge.unavailable_value) + " keeps the old value";
  }
  if (!merge.delete_field.empty()) {
    text += ", " + merge.delete_field + " = " + Quoted(merge.delete_marker) + " deletes";
  }
  return text;
}

void ApplyPayload(const Payload& payload, MergeConfig& merge) {
  merge.by_event_time = payload.by_event_time;
  if (payload.partial != Partial::kNone) merge.partial = payload.partial;
  if (!payload.ordering.empty()) merge.ordering = SplitList(payload.ordering);
  if (!payload.delete_field.empty()) {
    merge.delete_field = payload.delete_field;
    merge.delete_marker = payload.delete_marker;
  }
}

/// Version 9 keeps in properties what a payload class did in code.
void SpellAsProperties(const MergeConfig& merge, Settings& properties) {
  const auto put = [&](std::string_view name, const std::string& value) {
    properties.erase(std::string(name));
    properties["hoodie.record.merge.property." + std::string(name)] = value;
  };
  if (merge.partial != Partial::kNone) {
    properties[std::string(kPartialMode)] =
        merge.partial == Partial::kIgnoreNulls ? "IGNORE_DEFAULTS" : "FILL_UNAVAILABLE";
  }
  if (merge.partial == Partial::kFillUnavailable) put(kUnavailableValue, merge.unavailable_value);
  if (!merge.delete_field.empty()) {
    put(kDeleteField, merge.delete_field);
    put(kDeleteMarker, merge.delete_marker);
  }
}

Status CheckAgreement(const TableConfig& asked, const MergeConfig& merge) {
  const std::string mode = Upper(asked.Get(setting::kMergeMode));
  const std::string payload_name = asked.Get(setting::kPayloadClass);
  const Payload* payload = FindPayload(payload_name);
  if (!payload_name.empty() && !mode.empty() && mode != kCustom &&
      (payload == nullptr || payload->by_event_time != (mode == kEventTimeMode))) {
    return InvalidInput("the merge mode ", mode, " does not go with the payload class ", payload_name);
  }
  if (merge.custom == kCustom) {
    return InvalidInput("the merge mode CUSTOM needs a payload class, a strategy id or a MergeRule");
  }
  if (mode == kEventTimeMode && merge.ordering.empty()) {
    return InvalidInput("the merge mode ", mode, " needs an ordering field");
  }
  if (asked.Get(kDeleteField).empty() != asked.Get(kDeleteMarker).empty()) {
    return InvalidInput("the settings ", kDeleteField, " and ", kDeleteMarker, " need each other");
  }
  if (asked.version < 9 && !asked.Get(kPartialMode).empty()) {
    return InvalidInput(kPartialMode, " needs table version 9; before that, set ", setting::kPayloadClass);
  }
  if (asked.version < 9 && SplitList(asked.Get(setting::kOrderingFields)).size() > 1) {
    return InvalidInput("several ordering fields need table version 9");
  }
  return Status::OK();
}

}  // namespace

MergeConfig ParseMergeConfig(const TableConfig& config) {
  MergeConfig merge;
  merge.ordering = SplitList(config.Get(setting::kOrderingFields));
  if (merge.ordering.empty()) merge.ordering = SplitList(config.Get("hoodie.payload.ordering.field"));
  if (!config.Get(kDeleteMarker).empty()) {
    merge.delete_field = config.Get(kDeleteField);
    merge.delete_marker = config.Get(kDeleteMarker);
  }
  const std::string partial = Upper(config.Get(kPartialMode, "NONE"));
  if (partial == "IGNORE_DEFAULTS") {
    merge.partial = Partial::kIgnoreNulls;
  } else if (partial == "FILL_UNAVAILABLE") {
    merge.partial = Partial::kFillUnavailable;
  } else if (partial != "NONE") {
    merge.custom = std::string(kPartialMode) + "=" + partial;
  }

  const std::string mode = Upper(config.Get(setting::kMergeMode));
  const std::string strategy = config.Get(setting::kMergeStrategy);
  const std::string payload_name = config.Get(setting::kPayloadClass);
  const bool stock_strategy =
      strategy.empty() || strategy == kEventTimeId || strategy == kCommitTimeId || strategy == kPayloadId;
  if (mode == kEventTimeMode || mode == kCommitTimeMode) {
    merge.by_event_time = mode == kEventTimeMode;
  } else if (!stock_strategy) {
    merge.custom = strategy;
  } else if (const Payload* payload = FindPayload(payload_name)) {
    // Before version 8 the id says event time whatever the payload does.
    ApplyPayload(*payload, merge);
    // The class itself reads the file and the position from one field.
    merge.by_binlog_position = merge.ordering.size() > 1 && !payload->ordering.empty() && config.version < 9;
    if (merge.by_binlog_position) merge.ordering = {"_event_seq"};
  } else if (!payload_name.empty() || !mode.empty()) {
    merge.custom = payload_name.empty() ? mode : payload_name;
  } else {
    merge.by_event_time = !merge.ordering.empty() && strategy != kCommitTimeId;
  }
  if (merge.partial == Partial::kFillUnavailable) {
    merge.unavailable_value = config.Get(kUnavailableValue, kDebeziumUnavailable);
  }
  merge.description = Describe(merge);
  return merge;
}

Status SpellMergeConfig(int version, std::string_view rule, Settings& properties) {
  const auto put = [&](std::string_view name, std::string_view value) {
    properties[std::string(name)] = value;
  };
  const auto erase = [&](std::string_view name) { properties.erase(std::string(name)); };
  if (!rule.empty()) {
    const bool is_class = rule.find('.') != std::string_view::npos || version < 8;
    put(is_class ? setting::kPayloadClass : setting::kMergeStrategy, rule);
    put(setting::kMergeMode, kCustom);
  }
  TableConfig asked;
  asked.version = version;
  asked.settings = properties;
  const std::string payload_name = asked.Get(setting::kPayloadClass);
  const Payload* payload = FindPayload(payload_name);
  if (payload != nullptr && !payload->IsPlain()) {
    asked.settings[std::string(setting::kMergeMode)] = kCustom;
  }
  const MergeConfig merge = ParseMergeConfig(asked);
  asked.settings = properties;
  ARROW_RETURN_NOT_OK(CheckAgreement(asked, merge));

  const bool by_event_time = merge.by_event_time && !merge.ordering.empty();
  const bool by_own_id = !merge.custom.empty() && merge.custom != payload_name;
  const bool by_class =
      merge.custom.empty() ? version < 9 && payload != nullptr && !payload->IsPlain() : true;
  std::string_view mode = by_event_time ? kEventTimeMode : kCommitTimeMode;
  std::string_view id = by_event_time ? kEventTimeId : kCommitTimeId;
  if (by_class) {
    mode = kCustom;
    id = by_own_id ? std::string_view(merge.custom) : kPayloadId;
  } else if (version < 9) {
    put(setting::kPayloadClass, kPayloads[by_event_time ? 1 : 0].name);
  } else {
    erase(setting::kPayloadClass);
    if (payload != nullptr && !payload->IsPlain()) put("hoodie.table.legacy.payload.class", payload_name);
    SpellAsProperties(merge, properties);
  }
  erase(setting::kMergeMode);
  erase(setting::kMergeStrategy);
  if (version >= 8) {
    put(setting::kMergeMode, mode);
    put(setting::kMergeStrategy, id);
  } else {
    put("hoodie.compaction.record.merger.strategy", by_own_id ? id : kEventTimeId);
  }

  erase(setting::kOrderingFields);
  if (merge.ordering.empty()) return Status::OK();
  // A payload class looks for its ordering field under a name of its own, as does Hudi 1.0's
  // `run_compaction`.
  if ((by_class || version < 9) && merge.by_event_time)
    put("hoodie.payload.ordering.field", merge.ordering.front());
  put(version >= 9 ? setting::kOrderingFields : "hoodie.table.precombine.field", Join(merge.ordering, ","));
  return Status::OK();
}

}  // namespace cowl
