#include "ingest/unwrap.h"

#include <algorithm>
#include <map>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/avro_columns.h"
#include "io/encoding.h"
#include "io/value_text.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

/// A zero, and the schema's id.
constexpr size_t kFrameBytes = 5;

int32_t SchemaIdOf(std::string_view framed) { return ByteReader(framed.substr(1)).BigEndian<int32_t>(); }

bool IsObject(const JsonValue* value) { return value != nullptr && value->kind == JsonValue::Kind::kObject; }

}  // namespace

bool Unwrapper::IsAvro(std::string_view bytes) const {
  return format_ != MessageFormat::kJson && bytes.size() >= kFrameBytes && bytes[0] == '\0';
}

Status Unwrapper::Run(std::span<const Message> messages, std::span<MessageRow> rows) {
  ARROW_RETURN_NOT_OK(DecodeAvroValues(messages));
  for (size_t i = 0; i < messages.size(); ++i) {
    const Result<MessageRow> row = RowOf(messages[i], avro_as_json_[i]);
    if (!row.ok() && !Is(row.status(), ErrorKind::kInvalidInput))
      return At(messages[i].place().ToString(), row.status());
    rows[i] = row.ok() ? *row : MessageRow{MessageRow::Kind::kBad, arena_.Copy(row.status().message())};
  }
  return Status::OK();
}

/// All the messages of one schema at once. Where that fails, Open finds the one that is to blame.
Status Unwrapper::DecodeAvroValues(std::span<const Message> messages) {
  avro_as_json_.assign(messages.size(), {});
  std::map<int32_t, std::vector<size_t>> by_schema;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (const auto& value = messages[i].value; value && IsAvro(*value))
      by_schema[SchemaIdOf(*value)].push_back(i);
  }
  for (const auto& [id, indexes] : by_schema) {
    const auto schema = registry_.Find(id);
    if (Is(schema.status(), ErrorKind::kIo)) return schema.status();
    if (!schema.ok()) continue;
    std::vector<std::string_view> datums;
    for (const size_t i : indexes) datums.push_back(messages[i].value.value_or("").substr(kFrameBytes));
    const auto records = DecodeAvroRecords(*(*schema)->record, datums);
    for (size_t row = 0; records.ok() && row < indexes.size(); ++row) {
      avro_as_json_[indexes[row]] = arena_.Copy(RowAsJson(**records, static_cast<int64_t>(row)));
    }
  }
  return Status::OK();
}

Result<Unwrapper::Opened> Unwrapper::Open(std::string_view bytes, std::string_view json, JsonParser& parser) {
  if (!IsAvro(bytes)) return OpenJson(bytes, parser);
  ARROW_ASSIGN_OR_RAISE(const RegisteredSchema* schema, registry_.Find(SchemaIdOf(bytes)));
  if (json.empty()) {
    const std::string_view datum = bytes.substr(kFrameBytes);
    const auto record = DecodeAvroRecords(*schema->record, {&datum, 1});
    if (!record.ok()) return InvalidInput("it does not follow its Avro schema: ", record.status().message());
    json = arena_.Copy(RowAsJson(**record, 0));
  }
  ARROW_ASSIGN_OR_RAISE(const JsonValue* value, parser.ParseAll(json));
  return Opened{schema->is_wrapped ? MemberOf(value, "key") : value, schema->layout.get()};
}

Result<Unwrapper::Opened> Unwrapper::OpenJson(std::string_view text, JsonParser& parser) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  ARROW_ASSIGN_OR_RAISE(const JsonValue* value, parser.ParseAll(text));
  if (value->kind == JsonValue::Kind::kNull) return Opened();
  // Connect's JSON is an object of just these two.
  const JsonValue* first = value->first();
  const bool is_pair = IsObject(value) && first != value->after() && first->after() != value->after() &&
                       first->after()->after() == value->after();
  const auto has = [&](std::string_view name) { return first->name == name || first->after()->name == name; };
  if (!is_pair || !has("schema") || !has("payload")) return Opened{value};
  const JsonValue* schema = MemberOf(value, "schema");
  const JsonValue* payload = MemberOf(value, "payload");
  if (schema == nullptr || payload == nullptr) return Opened{payload};
  if (TextOf(schema, "type").empty()) return Opened{value};
  auto found = connect_layouts_.find(schema->text);
  if (found == connect_layouts_.end()) {
    ARROW_ASSIGN_OR_RAISE(auto layout, RowLayout::FromConnect(*schema, IsEnvelope(*payload)));
    found = connect_layouts_.emplace(schema->text, std::move(layout)).first;
  }
  return Opened{payload, found->second.get()};
}

Result<MessageRow> Unwrapper::RowOf(const Message& message, std::string_view json) {
  Opened opened;
  if (message.value && !message.value->empty()) {
    if (format_ == MessageFormat::kAvro && !IsAvro(*message.value))
      return InvalidInput("it does not begin as a schema registry's Avro does");
    ARROW_ASSIGN_OR_RAISE(opened, Open(*message.value, json, parser_));
  }
  if (opened.value == nullptr) return message.key ? TombstoneOf(*message.key) : MessageRow();
  if (!IsObject(opened.value))
    return InvalidInput("it needs an object for the row, not ", Quoted(opened.value->text));
  if (format_ == MessageFormat::kDebezium || (format_ == MessageFormat::kAuto && IsEnvelope(*opened.value)))
    return EventOf(message, opened);
  if (opened.layout != nullptr && !IsEnvelope(*opened.value)) Note(opened.layout);
  if (opened.layout == nullptr || opened.layout->codings.empty())
    return MessageRow{MessageRow::Kind::kRow, opened.value->text};
  text_ = "{";
  AppendMembers(*opened.value, opened.layout, text_);
  if (text_.ends_with(',')) text_.pop_back();
  return MessageRow{MessageRow::Kind::kRow, arena_.Copy(text_ += '}')};
}

Result<MessageRow> Unwrapper::EventOf(const Message& message, const Opened& event) {
  const JsonValue* key = nullptr;
  if (message.key && ((event_key_.empty() && key_.empty()) ||
                      (TextOf(event.value, "op") == "d" && MemberOf(event.value, "before") == nullptr))) {
    const auto opened = Open(*message.key, {}, key_parser_);
    if (Is(opened.status(), ErrorKind::kIo)) return opened.status();
    if (opened.ok() && IsObject(opened->value)) key = opened->value;
  }
  if (key != nullptr && event_key_.empty()) {
    for (const auto* field = key->first(); field != key->after(); field = field->after())
      event_key_.emplace_back(field->name);
  }
  text_.clear();
  ARROW_ASSIGN_OR_RAISE(const bool deletes, envelopes_.Append(*event.value, key, event.layout, text_));
  has_met_debezium_ = true;
  const std::string_view table = TextOf(MemberOf(event.value, "source"), "table");
  if (!table.empty() && !tables_.contains(table)) tables_.emplace(table);
  if (event.layout != nullptr) Note(event.layout);
  return MessageRow{deletes ? MessageRow::Kind::kDelete : MessageRow::Kind::kRow, arena_.Copy(text_),
                    CommitOrderOf(*event.value)};
}

Result<MessageRow> Unwrapper::TombstoneOf(std::string_view key) {
  const auto opened = Open(key, {}, key_parser_);
  if (!opened.ok() && IsAvro(key)) return opened.status();
  const JsonValue* value = opened.ok() ? opened->value : nullptr;
  text_ = "{";
  if (IsObject(value)) {
    AppendMembers(*value, opened->layout, text_);
    if (opened->layout != nullptr) Note(opened->layout);
  } else if (key_.size() == 1 &&
             (value != nullptr || (IsUtf8(key) && key.find('\0') == std::string_view::npos))) {
    AppendJsonString(key_[0], text_);
    text_ += ':';
    const bool is_number = value != nullptr && value->kind == JsonValue::Kind::kNumber;
    if (is_number) text_ += value->text;
    if (!is_number) AppendJsonString(value != nullptr ? value->text : key, text_);
    text_ += ',';
  } else {
    return InvalidInput("the key of this tombstone, ", Quoted(key), ", does not give the table's key");
  }
  text_.append("\"").append(kDeleteMarkerColumn).append("\":true}");
  return MessageRow{MessageRow::Kind::kTombstone, arena_.Copy(text_)};
}

void Unwrapper::Note(const RowLayout* layout) {
  if (std::find(layouts_.begin(), layouts_.end(), layout) == layouts_.end()) layouts_.push_back(layout);
}

}  // namespace cowl::ingest
