#include "ingest/snapshot_floor.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/notes.h"
#include "table/columns.h"

namespace cowl::ingest {

Result<SnapshotFloor> SnapshotFloor::Parse(std::string_view checkpoint) {
  SnapshotFloor floor;
  const auto note = NoteOf(checkpoint, kSnapshotMark);
  if (!note) return floor;
  floor.position_ = ParseInt(Split(*note, ',').front()).value_or(-1);
  floor.last_commit_ = ParseInt(Split(*note, ',').back()).value_or(-1);
  if (floor.position_ < 0 || floor.last_commit_ < 0)
    return InvalidInput("the checkpoint's note of the snapshot is damaged; give another --name");
  return floor;
}

int64_t SnapshotFloor::Raised(int64_t position, const CommitOrder& order) {
  if (order.last_commit < 0) return position;
  if (order.is_snapshot) {
    if (position > position_) {
      position_ = position;
      last_commit_ = order.last_commit;
    }
    return position;
  }
  const bool was_sent_before = order.last_commit > 0 && order.last_commit < last_commit_;
  return was_sent_before ? position : std::max(position, position_);
}

Result<Rows> SnapshotFloor::Raise(const Rows& rows, const std::vector<CommitOrder>& commits) {
  const SchemaPtr schema = rows->schema();
  const int column = FindField(schema->fields(), kPositionColumn);
  if (column < 0 || schema->field(column)->type()->id() != arrow::Type::INT64) return rows;
  ARROW_ASSIGN_OR_RAISE(std::vector<BatchPtr> batches, rows->ToRecordBatches());
  size_t next = 0;
  for (BatchPtr& batch : batches) {
    const auto given = std::static_pointer_cast<arrow::Int64Array>(batch->column(column));
    arrow::Int64Builder raised;
    for (int64_t row = 0; row < given->length(); ++row, ++next) {
      ARROW_RETURN_NOT_OK(given->IsNull(row) ? raised.AppendNull()
                                             : raised.Append(Raised(given->Value(row), commits[next])));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr positions, raised.Finish());
    ARROW_ASSIGN_OR_RAISE(batch, batch->SetColumn(column, schema->field(column), positions));
  }
  return arrow::RecordBatchReader::Make(std::move(batches), schema);
}

std::string SnapshotFloor::Note() const {
  if (position_ == 0) return "";
  return std::string(kSnapshotMark) + std::to_string(position_) + "," + std::to_string(last_commit_);
}

}  // namespace cowl::ingest
