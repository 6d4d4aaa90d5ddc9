#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cowl/table.h"

// Mirrors a source into a table, exactly once.

namespace cowl {

enum class MessageFormat : uint8_t {
  kAuto,      ///< Each message shows which of the others it is. Files are read as OpenInput reads them.
  kJson,      ///< An object for each row.
  kAvro,      ///< A record for each row, after a schema registry's five bytes.
  kDebezium,  ///< Envelopes in either of those, or in files of JSON.
};

struct IngestEvent {
  enum class Kind : uint8_t {
    kCommit,
    kIdle,   ///< An interval passed with nothing new.
    kError,  ///< Something failed that may work next time.
  };

  Kind kind = Kind::kCommit;
  WriteResult written;
  int64_t records = 0;  ///< The messages or rows that were read.
  int64_t bad_rows = 0;
  int64_t lag = 0;  ///< How many messages or files are known to be waiting.
  std::string error;
};

struct IngestOptions {
  /// `kafka://host:port/topic`, the path of a table, or a folder or pattern of files.
  std::string source;
  MessageFormat format = MessageFormat::kAuto;
  /// Ends when it has what the source held at the start. Otherwise only `stop` or an error ends it.
  bool once = false;
  /// Polled often. True commits what has been read, and ends.
  std::function<bool()> stop;
  std::function<void(const IngestEvent&)> on_event;

  /// A commit is due this long after its first record was read, or at either size.
  std::chrono::milliseconds commit_interval{10'000};
  int64_t commit_records = 0;  ///< 0 is no limit.
  int64_t commit_bytes = 0;    ///< 0 follows the memory limit.

  /// The checkpoint's. Empty makes one from the topic or the path.
  std::string name;
  /// A Spark SQL query on the view `source`, which holds the rows of one commit.
  std::string transform;
  /// The types of some of the source's columns, where neither it nor the table gives them.
  std::shared_ptr<arrow::Schema> source_schema;
  /// These two are as in InputOptions. Bad rows are added to the end of the file.
  Settings file_options;
  std::string bad_rows;
  /// A Hive metastore that the table is synced to after each commit.
  std::string metastore;

  /// librdkafka's properties, and `schema.registry.url`, `basic.auth.user.info` and
  /// `schema.registry.ssl.ca.location`.
  Settings kafka;
  /// Without a checkpoint, starts at the end of the topic.
  bool from_latest = false;
  /// Goes on from the oldest message that is left, if Kafka has dropped some that were not read.
  bool accept_gaps = false;

  /// For a table that does not exist yet. Debezium and a source table give what is left empty.
  std::optional<CreateOptions> create;
  std::shared_ptr<arrow::Schema> schema;  ///< Null takes the columns of the first rows.

  /// Debezium's `unavailable.value.placeholder`, if the connector has its own.
  std::string unavailable_value;
};

/// Returns the sums of all its commits. Several may run at once, and one may be killed at any moment.
Result<IngestEvent> Ingest(const std::string& path, const IngestOptions& options,
                           const OpenOptions& open = {});

}  // namespace cowl
