#pragma once

#include <string>
#include <vector>

#include "cowl/results.h"
#include "ingest/connect.h"
#include "ingest/feed.h"

namespace cowl::ingest {

/// Whether an object is one of Debezium's change events.
bool IsEnvelope(const JsonValue& value);
CommitOrder CommitOrderOf(const JsonValue& envelope);

/// Turns Debezium's events into rows. Thread-safe.
class EnvelopeReader {
 public:
  /// `table` is the one whose columns the rows should have, or null.
  explicit EnvelopeReader(const TableInfo* table);

  /// The columns that it adds.
  const arrow::FieldVector& fields() const { return fields_; }
  /// Appends the event's row as a JSON object, and returns whether it is a delete. `key` is the message's,
  /// which a delete needs if it has no row, or null.
  Result<bool> Append(const JsonValue& envelope, const JsonValue* key, const RowLayout* layout,
                      std::string& out) const;

 private:
  arrow::FieldVector fields_;
  RowLayout schemaless_;
};

}  // namespace cowl::ingest
