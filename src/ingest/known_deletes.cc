#include "ingest/known_deletes.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/byte_io.h"
#include "ingest/feed.h"
#include "ingest/notes.h"
#include "io/value_text.h"
#include "storage/remote/wire.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

constexpr std::string_view kDeletesFolder = ".hoodie/.aux/cowl/deletes";
/// Every commit repeats them, at 16 bytes each.
constexpr size_t kMostRecentDeletes = 1000;

std::string KeyDigest(const arrow::RecordBatch& rows, const std::vector<int>& key, int64_t row) {
  std::string text;
  for (const int column : key) AppendJson(*rows.column(column), row, text.append(","));
  return remote::Sha256(text).substr(0, kKeyDigestBytes);
}

/// `gone` are numbers of rows, in order. The input goes on naming the others as before.
Status LeaveOut(const std::vector<int64_t>& gone, std::vector<BatchPtr>& batches, Input& input) {
  const auto given_rows = std::make_shared<std::vector<int64_t>>();  // For each row that stays.
  int64_t first = 0;
  for (BatchPtr& batch : batches) {
    std::vector<int64_t> kept;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (std::binary_search(gone.begin(), gone.end(), first + row)) continue;
      kept.push_back(row);
      given_rows->push_back(first + row);
    }
    first += batch->num_rows();
    if (std::ssize(kept) == batch->num_rows()) continue;
    ARROW_ASSIGN_OR_RAISE(batch, TakeRows(batch, kept));
  }
  const auto given_row = [given_rows](int64_t row) {
    return row >= 0 && row < std::ssize(*given_rows) ? (*given_rows)[row] : row;
  };
  if (input.describe_row) {
    input.describe_row = [given_row, describe = input.describe_row](int64_t row) {
      return describe(given_row(row));
    };
  }
  if (input.set_aside) {
    input.set_aside = [given_row, set_aside = input.set_aside](int64_t row, const arrow::RecordBatch& values,
                                                               std::string_view problem) {
      return set_aside(given_row(row), values, problem);
    };
  }
  return Status::OK();
}

}  // namespace

Result<KnownDeletes> KnownDeletes::Parse(const Context& table, std::string_view checkpoint) {
  KnownDeletes deletes(table);
  std::string list;
  bool is_whole = absl::Base64Unescape(NoteOf(checkpoint, kRecentDeletesMark).value_or(""), &list) &&
                  VisitDeletes(list, [&](std::string_view digest, int64_t position) {
                    deletes.recent_[std::string(digest)] = position;
                  });
  if (const auto note = NoteOf(checkpoint, kOlderDeletesMark)) {
    deletes.folder_ = Split(*note, ',').front();
    deletes.latest_filed_ = ParseInt(Split(*note, ',').back()).value_or(-1);
    is_whole = is_whole && deletes.latest_filed_ >= 0 &&
               deletes.folder_.find_first_not_of("0123456789abcdef-") == std::string::npos;
  }
  if (!is_whole) return InvalidInput("the checkpoint's list of deletes is damaged; give another --name");
  return deletes;
}

DeleteFiles KnownDeletes::files() const {
  return {table_->storage(), table_->Path(JoinPath(kDeletesFolder, folder_))};
}

Result<std::vector<int64_t>> KnownDeletes::FindStale(const std::vector<Event>& events) const {
  absl::flat_hash_map<std::string_view, int64_t> deleted_at;
  int64_t oldest = latest_filed_;
  for (const Event& event : events) {
    const auto recent = recent_.find(event.digest);
    deleted_at[event.digest] = recent != recent_.end() ? recent->second : std::numeric_limits<int64_t>::min();
    oldest = std::min(oldest, event.position);
  }
  if (!folder_.empty() && oldest < latest_filed_) {
    ARROW_RETURN_NOT_OK(files().Visit(oldest, [&](std::string_view digest, int64_t position) {
      if (const auto found = deleted_at.find(digest); found != deleted_at.end())
        found->second = std::max(found->second, position);
    }));
  }
  std::vector<int64_t> stale;
  for (const Event& event : events) {
    if (event.position < deleted_at[event.digest]) stale.push_back(event.row);
  }
  return stale;
}

Status KnownDeletes::Sift(Input& input, const std::vector<std::string>& key) {
  const SchemaPtr schema = input.rows->schema();
  const int position_column = FindField(schema->fields(), kPositionColumn);
  const int marker_column = FindField(schema->fields(), kDeleteMarkerColumn);
  const auto has_type = [&](int column, arrow::Type::type type) {
    return column >= 0 && schema->field(column)->type()->id() == type;
  };
  if (!has_type(position_column, arrow::Type::INT64)) return Status::OK();
  std::vector<int> key_columns;
  for (const std::string& name : key) {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ColumnPath::Resolve(*schema, name));
    key_columns.push_back(path.column);
  }
  int64_t latest = latest_filed_;
  for (const auto& [digest, position] : recent_) latest = std::max(latest, position);

  ARROW_ASSIGN_OR_RAISE(std::vector<BatchPtr> batches, input.rows->ToRecordBatches());
  std::vector<Event> deletes;
  std::vector<Event> late;
  int64_t first = 0;
  for (const BatchPtr& batch : batches) {
    const auto positions = std::static_pointer_cast<arrow::Int64Array>(batch->column(position_column));
    const auto marker = has_type(marker_column, arrow::Type::BOOL)
                            ? std::static_pointer_cast<arrow::BooleanArray>(batch->column(marker_column))
                            : nullptr;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const bool is_delete = marker && marker->IsValid(row) && marker->Value(row);
      if (positions->IsNull(row) || (!is_delete && positions->Value(row) >= latest)) continue;
      (is_delete ? deletes : late)
          .push_back({first + row, positions->Value(row), KeyDigest(*batch, key_columns, row)});
    }
    first += batch->num_rows();
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<int64_t> stale, FindStale(late));
  left_out_ = std::ssize(stale);
  if (!stale.empty()) ARROW_RETURN_NOT_OK(LeaveOut(stale, batches, input));
  // Within one commit, the writer's own comparison decides.
  for (const Event& event : deletes) {
    int64_t& known = recent_[event.digest];
    known = std::max(known, event.position);
  }
  std::erase_if(batches, [](const BatchPtr& batch) { return batch->num_rows() == 0; });
  return arrow::RecordBatchReader::Make(std::move(batches), schema).Value(&input.rows);
}

Result<std::string> KnownDeletes::Save() {
  ByteWriter list;
  int64_t latest = 0;
  for (const auto& [digest, position] : recent_) {
    list.Bytes(digest);
    list.BigEndian(position);
    latest = std::max(latest, position);
  }
  if (recent_.size() > kMostRecentDeletes) {
    if (folder_.empty()) folder_ = RandomUuid();
    ARROW_RETURN_NOT_OK(files().Add(list.Finish(), latest, table_->options.memory_limit));
    latest_filed_ = std::max(latest_filed_, latest);
    recent_.clear();
  }
  std::string notes;
  if (!recent_.empty()) notes.append(kRecentDeletesMark).append(absl::Base64Escape(list.Finish()));
  if (!folder_.empty()) notes.append(kOlderDeletesMark).append(folder_ + "," + std::to_string(latest_filed_));
  return notes;
}

}  // namespace cowl::ingest
