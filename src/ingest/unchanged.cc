#include "ingest/unchanged.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/value_text.h"
#include "storage/remote/wire.h"
#include "table/columns.h"
#include "table/convert.h"
#include "table/value_text.h"

namespace cowl::ingest {
namespace {

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

/// In an array of numbers or times, the placeholder has an item for each of its bytes.
bool StandsForByte(const arrow::Array& items, int64_t row, int64_t byte) {
  if (items.IsNull(row)) return false;
  if (items.type_id() == arrow::Type::DATE32)
    return static_cast<const arrow::Date32Array&>(items).Value(row) == byte;
  if (items.type_id() == arrow::Type::TIMESTAMP) {
    const int64_t micros = static_cast<const arrow::TimestampArray&>(items).Value(row);
    return micros == byte || micros == byte * 1000;
  }
  std::string number;
  AppendText(items, row, number);
  return ParseScaled(number, 0, Rounding::kRefuse) == byte;
}

/// As Java's UUID.nameUUIDFromBytes.
std::string UuidNamed(std::string_view name) {
  std::string bytes = remote::Md5(name);
  // OpenSSL has no MD5 in FIPS mode, which leaves the UUID of the default placeholder.
  if (bytes.empty()) return "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x30);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

/// It is spelled to suit each type that Postgres may keep out of line.
class Placeholder {
 public:
  explicit Placeholder(const std::string& bytes) : bytes_(bytes) {
    std::string quoted;
    AppendJsonString(bytes, quoted);
    // As text, as bytes in JSON without a schema, as an hstore and as a UUID.
    spellings_ = {bytes, absl::Base64Escape(bytes), "{" + quoted + ":" + quoted + "}", UuidNamed(bytes)};
  }

  bool IsAt(const arrow::Array& values, int64_t row) const {
    if (values.IsNull(row)) return false;
    if (arrow::is_binary_like(values.type_id())) {
      const std::string_view text = static_cast<const arrow::BinaryArray&>(values).GetView(row);
      return std::find(spellings_.begin(), spellings_.end(), text) != spellings_.end();
    }
    const auto& list = static_cast<const arrow::ListArray&>(values);
    const arrow::Array& items = values.type_id() == arrow::Type::MAP
                                    ? *static_cast<const arrow::MapArray&>(values).keys()
                                    : *list.values();
    const int64_t first = list.value_offset(row);
    if (arrow::is_binary_like(items.type_id()) && list.value_length(row) == 1 && IsAt(items, first))
      return true;
    if (list.value_length(row) != std::ssize(bytes_) || arrow::is_nested(items.type_id())) return false;
    for (size_t i = 0; i < bytes_.size(); ++i) {
      if (!StandsForByte(items, first + static_cast<int64_t>(i), static_cast<int8_t>(bytes_[i])))
        return false;
    }
    return true;
  }

 private:
  std::string bytes_;
  std::array<std::string, 4> spellings_;
};

bool MayBeUnavailable(const arrow::DataType& type) {
  return arrow::is_binary_like(type.id()) || type.id() == arrow::Type::LIST || type.id() == arrow::Type::MAP;
}

bool HasGaps(const arrow::RecordBatch& rows, const Placeholder& placeholder) {
  for (int column = 0; column < rows.num_columns(); ++column) {
    const arrow::Array& values = *rows.column(column);
    if (rows.column_name(column) == kPositionColumn && values.null_count() > 0) return true;
    for (int64_t row = 0; MayBeUnavailable(*values.type()) && row < values.length(); ++row) {
      if (placeholder.IsAt(values, row)) return true;
    }
  }
  return false;
}

/// Works on the new rows, followed by the stored rows of their keys.
class GapFiller {
 public:
  GapFiller(BatchPtr rows, const Placeholder& placeholder, const ReadRules& rules)
      : rows_(std::move(rows)), count_(rows_->num_rows()), placeholder_(placeholder), rules_(rules) {}

  Result<BatchPtr> Run(const std::vector<std::string>& key, const Table* table) {
    for (const std::string& name : key) {
      ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ColumnPath::Resolve(*rows_->schema(), name));
      key_.push_back(path.column);
    }
    position_ = FindField(rows_->schema()->fields(), kPositionColumn);
    if (position_ >= 0 && rows_->column(position_)->type_id() != arrow::Type::INT64) position_ = -1;
    const std::vector<int64_t> needy = FindGaps();
    if (needy.empty()) return rows_;
    if (table != nullptr) ARROW_RETURN_NOT_OK(AddStored(*table, needy));
    NumberKeys();
    FillPositions();
    FillValues();
    return Finish();
  }

 private:
  bool Deletes(int64_t row) const {
    const auto* marker = static_cast<const arrow::BooleanArray*>(marker_.get());
    return marker != nullptr && marker->IsValid(row) && marker->Value(row);
  }

  /// Returns the rows that have any.
  std::vector<int64_t> FindGaps() {
    marker_ = rows_->GetColumnByName(std::string(kDeleteMarkerColumn));
    if (marker_ && marker_->type_id() != arrow::Type::BOOL) marker_ = nullptr;
    std::vector<bool> is_needy(count_);
    for (int column = 0; column < rows_->num_columns(); ++column) {
      const arrow::Array& values = *rows_->column(column);
      if (column != position_ && !MayBeUnavailable(*values.type())) continue;
      for (int64_t row = 0; row < count_; ++row) {
        if (!(column == position_ ? values.IsNull(row) : placeholder_.IsAt(values, row)) || Deletes(row))
          continue;
        is_needy[row] = true;
        if (column == position_) continue;
        std::vector<int64_t>& sources = sources_[column];
        if (sources.empty()) {
          sources.resize(count_);
          std::iota(sources.begin(), sources.end(), 0);
        }
        sources[row] = kMissing;
      }
    }
    std::vector<int64_t> needy;
    for (int64_t row = 0; row < count_; ++row) {
      if (is_needy[row]) needy.push_back(row);
    }
    return needy;
  }

  Status AddStored(const Table& table, const std::vector<int64_t>& needy) {
    ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
    ARROW_ASSIGN_OR_RAISE(BatchPtr keys, rows_->SelectColumns(key_));
    ARROW_ASSIGN_OR_RAISE(keys, TakeRows(keys, needy));
    ScanOptions scan{.columns = std::vector<std::string>(),
                     .keys = arrow::Table::Make(keys->schema(), keys->columns())};
    std::vector<int> wanted;
    for (int column = 0; column < rows_->num_columns(); ++column) {
      const bool is_needed = column == position_ || sources_.contains(column) ||
                             std::count(key_.begin(), key_.end(), column) > 0;
      if (!is_needed || FindField(info.schema->fields(), rows_->column_name(column)) < 0) continue;
      wanted.push_back(column);
      scan.columns->push_back(rows_->column_name(column));
    }
    ARROW_ASSIGN_OR_RAISE(const Rows found, table.Scan(scan));
    ARROW_ASSIGN_OR_RAISE(const auto stored, found->ToRecordBatches());
    std::vector<BatchPtr> all = {rows_};
    for (const BatchPtr& batch : stored) {
      arrow::ArrayVector columns;
      for (const FieldPtr& field : rows_->schema()->fields()) {
        const auto at = std::find(wanted.begin(), wanted.end(), std::ssize(columns));
        ARROW_ASSIGN_OR_RAISE(
            columns.emplace_back(),
            at != wanted.end()
                ? ConvertStored(batch->column(static_cast<int>(at - wanted.begin())), field->type())
                : arrow::MakeArrayOfNull(field->type(), batch->num_rows()));
      }
      all.push_back(arrow::RecordBatch::Make(rows_->schema(), batch->num_rows(), std::move(columns)));
    }
    return Concat(all, rows_->schema()).Value(&rows_);
  }

  void NumberKeys() {
    absl::flat_hash_map<std::string, int64_t> numbers;
    for (int64_t row = 0; row < rows_->num_rows(); ++row) {
      std::string text;
      for (const int column : key_) AppendJson(*rows_->column(column), row, text.append(","));
      key_of_.push_back(numbers.try_emplace(std::move(text), std::ssize(numbers)).first->second);
    }
    stored_of_.assign(numbers.size(), kMissing);
    for (int64_t row = count_; row < rows_->num_rows(); ++row) stored_of_[key_of_[row]] = row;
  }

  /// A row without a position is as new as the newest before it, and so wins as the later of the two.
  void FillPositions() {
    positions_.assign(rows_->num_rows(), 0);
    if (position_ < 0) return;
    const auto& given = static_cast<const arrow::Int64Array&>(*rows_->column(position_));
    std::vector<int64_t> newest(stored_of_.size());
    for (int64_t row = count_; row < rows_->num_rows(); ++row)
      newest[key_of_[row]] = positions_[row] = given.IsValid(row) ? given.Value(row) : 0;
    for (int64_t row = 0; row < count_; ++row) {
      int64_t& latest = newest[key_of_[row]];
      positions_[row] = given.IsValid(row) ? given.Value(row) : latest;
      latest = std::max(latest, positions_[row]);
    }
  }

  void FillValues() {
    std::vector<int64_t> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return positions_[a] < positions_[b]; });
    for (auto& [column, sources] : sources_) {
      std::vector<int64_t> latest = stored_of_;  // For each key, the row that has its value.
      for (const int64_t row : order) {
        int64_t& source = latest[key_of_[row]];
        if (sources[row] == kMissing) sources[row] = source;
        if (sources[row] == kMissing) {
          const std::string& name = rows_->column_name(column);
          rules_.Warn("unavailable " + name, "Debezium left out a value of the column " + Quoted(name) +
                                                 " for a row that the table does not have, so it is null; "
                                                 "REPLICA IDENTITY FULL prevents that");
        }
        const int64_t stored = stored_of_[key_of_[row]];
        if (stored == kMissing || positions_[row] >= positions_[stored])
          source = Deletes(row) ? kMissing : sources[row];
      }
    }
  }

  Result<BatchPtr> Finish() {
    arrow::ArrayVector columns = rows_->Slice(0, count_)->columns();
    for (auto& [column, sources] : sources_) {
      const ArrayPtr values = rows_->column(column);
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr none, arrow::MakeArrayOfNull(values->type(), 1));
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr choices, Concat({values, none}, values->type()));
      std::replace(sources.begin(), sources.end(), kMissing, values->length());
      ARROW_ASSIGN_OR_RAISE(columns[column], TakeRows(choices, sources));
    }
    if (position_ >= 0) {
      arrow::Int64Builder filled;
      // A tombstone keeps its null, which makes it win.
      for (int64_t row = 0; row < count_; ++row) {
        ARROW_RETURN_NOT_OK(Deletes(row) && columns[position_]->IsNull(row) ? filled.AppendNull()
                                                                            : filled.Append(positions_[row]));
      }
      ARROW_ASSIGN_OR_RAISE(columns[position_], filled.Finish());
    }
    return arrow::RecordBatch::Make(rows_->schema(), count_, std::move(columns));
  }

  static constexpr int64_t kMissing = -1;

  BatchPtr rows_;
  int64_t count_;  ///< Of the new rows.
  const Placeholder& placeholder_;
  const ReadRules& rules_;
  ArrayPtr marker_;
  std::vector<int> key_;
  int position_ = -1;
  std::map<int, std::vector<int64_t>> sources_;  ///< For each column with gaps, where each row's value is.
  std::vector<int64_t> key_of_;
  std::vector<int64_t> stored_of_;  ///< By key.
  std::vector<int64_t> positions_;
};

}  // namespace

Result<std::string> ParsePlaceholder(std::string_view setting) {
  constexpr std::string_view kHex = "hex:";
  if (!setting.starts_with(kHex)) return std::string(setting.empty() ? kUnavailable : setting);
  std::string bytes;
  if (absl::HexStringToBytes(setting.substr(kHex.size()), &bytes) && !bytes.empty()) return bytes;
  return InvalidInput("--unavailable-value: ", Quoted(setting), " needs pairs of hexadecimal digits");
}

Result<Rows> FillUnchanged(const Rows& rows, const std::vector<std::string>& key, const Table* table,
                           const Setup& setup) {
  const Placeholder placeholder(setup.placeholder);
  ARROW_ASSIGN_OR_RAISE(std::vector<BatchPtr> batches, rows->ToRecordBatches());
  if (std::any_of(batches.begin(), batches.end(),
                  [&](const BatchPtr& batch) { return HasGaps(*batch, placeholder); })) {
    ARROW_ASSIGN_OR_RAISE(BatchPtr all, Concat(batches, rows->schema()));
    ARROW_ASSIGN_OR_RAISE(all, GapFiller(std::move(all), placeholder, setup.rules).Run(key, table));
    batches = {all};
  }
  return arrow::RecordBatchReader::Make(std::move(batches), rows->schema());
}

}  // namespace cowl::ingest
