#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/feed.h"
#include "ingest/registry.h"

namespace cowl::ingest {

struct Message {
  RowPlace place() const { return {origin->file, origin->unit, number}; }

  const RowPlace* origin = nullptr;  ///< The partition or file, which outlives the message's rows.
  int64_t number = 0;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;  ///< None is a tombstone, which deletes the key.
};

/// Copies of many short texts, which stay where they are.
class TextArena {
 public:
  std::string_view Copy(std::string_view text);

 private:
  std::deque<std::string> blocks_;
};

/// The messages of one commit.
class MessageBatch {
 public:
  /// Copies its bytes.
  void Add(Message message);
  bool empty() const { return messages_.empty(); }
  bool IsFull(const Setup& setup) const;
  const std::vector<Message>& messages() const { return messages_; }

 private:
  std::vector<Message> messages_;
  TextArena arena_;
  int64_t bytes_ = 0;
};

/// A message as a flat JSON object, which is what every format becomes first.
struct MessageRow {
  enum class Kind : uint8_t { kNone, kRow, kDelete, kTombstone, kBad };

  Kind kind = Kind::kNone;
  std::string_view text;  ///< For kBad, the problem.
  CommitOrder order;
};

class MessageDecoder {
 public:
  MessageDecoder(const Setup& setup, std::unique_ptr<Registry> registry)
      : setup_(setup), registry_(std::move(registry)) {}

  /// Leaves the position empty.
  Result<Changes> Decode(MessageBatch batch, const TableInfo* table);
  /// The next messages will not follow the last.
  void Forget() { deleted_.clear(); }

 private:
  void DropEchoes(const std::vector<Message>& messages, std::vector<MessageRow>& rows);
  void NoteTable(const std::string& name);

  const Setup& setup_;
  std::unique_ptr<Registry> registry_;
  /// For each partition whose last message was a delete event, its key.
  std::map<const RowPlace*, std::string> deleted_;
  bool has_met_debezium_ = false;
  std::string first_table_;  ///< Of the database.
  arrow::FieldVector met_;   ///< The columns of earlier messages.
};

}  // namespace cowl::ingest
