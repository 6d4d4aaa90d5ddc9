#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cowl/ingest.h"
#include "io/read_rules.h"

namespace cowl::ingest {

/// The column with a change's place in its database's log.
inline constexpr std::string_view kPositionColumn = "_event_lsn";

/// What a Postgres event's `sequence` tells of when it was sent.
struct CommitOrder {
  int64_t last_commit = -1;  ///< The position of the commit sent before it: 0 for none, and -1 if unknown.
  bool is_snapshot = false;
};

/// What one commit takes from a source.
struct Changes {
  /// In the source's order; `_hoodie_is_deleted` marks deletes. It may be called again, and is empty if the
  /// position moves without any rows.
  std::function<Result<Input>()> open;
  std::string position;            ///< The checkpoint after them.
  std::optional<int64_t> records;  ///< Unset if there is one for each row.
  /// Whether each row is a state that the source had, so that the last counts whatever its ordering value.
  bool are_states = false;
  /// Whether a key names one row in the whole source, so that its partition may be missing or may change.
  bool keys_are_global = false;
  bool from_debezium = false;
  std::vector<CommitOrder> commits;  ///< For each of Debezium's rows.
  CreateOptions layout;              ///< What the source knows of a table for its rows.
};

/// What the feeds share.
struct Setup {
  bool IsStopping() const;
  /// Waits, unless there is a reason to stop.
  void Pause(std::chrono::milliseconds time) const;

  IngestOptions options;
  OpenOptions open;
  ReadRules rules;  ///< Without a schema.
  int64_t commit_bytes = 0;
  std::string placeholder;  ///< The bytes that Debezium sends for an unchanged value.
};

/// A source that can be read from any of its positions.
class Feed {
 public:
  virtual ~Feed() = default;

  /// For its checkpoint.
  virtual std::string Name() const = 0;
  /// Empty is the start. It comes before the first Next, and after any Changes that were not committed.
  virtual Status Seek(const std::string& position) = 0;
  /// Waits until a commit is due. Nothing if the interval passed, or the run is over, with nothing new.
  /// `table` is null until there is one.
  virtual Result<std::optional<Changes>> Next(const TableInfo* table) = 0;
  /// Whether it has given all that the source held at the start.
  virtual bool IsDrained() const = 0;
  virtual int64_t Lag() const = 0;
};

/// `setup` must outlive these.
Result<std::unique_ptr<Feed>> OpenKafkaFeed(const Setup& setup);
Result<std::unique_ptr<Feed>> OpenFolderFeed(const Setup& setup, const std::string& table_path);
Result<std::unique_ptr<Feed>> OpenTableFeed(const Setup& setup, const std::string& table_path);

/// The rules for text that is bound for `table`, which may be null.
ReadRules RulesFor(const Setup& setup, const TableInfo* table);

}  // namespace cowl::ingest
