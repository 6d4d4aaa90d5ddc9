#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ingest/envelope.h"
#include "ingest/messages.h"

namespace cowl::ingest {

/// Takes the rows out of a run of messages, in whatever format they are. The rows live as long as it and they
/// do.
class Unwrapper {
 public:
  /// `key` is the table's, and may be empty.
  Unwrapper(MessageFormat format, Registry& registry, const EnvelopeReader& envelopes,
            std::vector<std::string> key)
      : format_(format), registry_(registry), envelopes_(envelopes), key_(std::move(key)) {}

  /// Fails only for what is no fault of one message.
  Status Run(std::span<const Message> messages, std::span<MessageRow> rows);

  /// In the order in which they were met.
  const std::vector<const RowLayout*>& layouts() const { return layouts_; }
  bool has_met_debezium() const { return has_met_debezium_; }
  /// The database's tables that the events came from.
  const std::set<std::string, std::less<>>& tables() const { return tables_; }
  /// The fields of the first event's key.
  const std::vector<std::string>& event_key() const { return event_key_; }

 private:
  /// A message or key without its framing. `value` is null for JSON's null.
  struct Opened {
    const JsonValue* value = nullptr;
    const RowLayout* layout = nullptr;
  };

  bool IsAvro(std::string_view bytes) const;
  Status DecodeAvroValues(std::span<const Message> messages);
  /// `json` is the text of Avro that has been decoded already, or empty.
  Result<Opened> Open(std::string_view bytes, std::string_view json, JsonParser& parser);
  Result<Opened> OpenJson(std::string_view text, JsonParser& parser);
  Result<MessageRow> RowOf(const Message& message, std::string_view json);
  Result<MessageRow> EventOf(const Message& message, const Opened& event);
  Result<MessageRow> TombstoneOf(std::string_view key);
  void Note(const RowLayout* layout);

  MessageFormat format_;
  Registry& registry_;
  const EnvelopeReader& envelopes_;
  std::vector<std::string> key_;

  JsonParser parser_;
  JsonParser key_parser_;
  std::string text_;
  TextArena arena_;
  std::vector<std::string_view> avro_as_json_;
  absl::flat_hash_map<std::string, std::shared_ptr<const RowLayout>> connect_layouts_;
  std::vector<const RowLayout*> layouts_;
  bool has_met_debezium_ = false;
  std::set<std::string, std::less<>> tables_;
  std::vector<std::string> event_key_;
};

}  // namespace cowl::ingest
