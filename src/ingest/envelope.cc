#include "ingest/envelope.h"

#include <algorithm>
#include <array>
#include <optional>

#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/value_text.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

/// The columns that Java Hudi's Debezium sources add, which are filled if a table has them.
constexpr std::array<std::string_view, 5> kJavaColumns = {"_change_operation_type", "_event_bin_file",
                                                          "_event_pos", "_event_row", "_event_seq"};

std::string_view BinlogNumber(const JsonValue* source) {
  const std::string_view file = TextOf(source, "file");
  return file.substr(file.rfind('.') + 1);
}

/// One number that grows along the log. A row of an incremental snapshot has none.
Result<std::optional<int64_t>> LogPosition(const JsonValue* source) {
  constexpr int kBinlogBits = 40;
  const std::string_view connector = TextOf(source, "connector");
  if (!connector.empty() && connector != "postgresql" && connector != "mysql" && connector != "mariadb") {
    return Unsupported("Debezium's connector ", Quoted(connector),
                       " is not supported; those for Postgres and MySQL are");
  }
  if (const JsonValue* lsn = MemberOf(source, "lsn")) {
    if (const auto number = ParseInt(lsn->text)) return number;
    return InvalidInput("the log position ", Quoted(lsn->text), " is not a number");
  }
  if (TextOf(source, "file").empty()) return std::optional<int64_t>();
  const int64_t file = ParseInt(BinlogNumber(source)).value_or(-1);
  const int64_t offset = ParseInt(TextOf(source, "pos")).value_or(-1);
  if (file < 0 || file >> (63 - kBinlogBits) != 0 || offset < 0 || offset >> kBinlogBits != 0) {
    return InvalidInput("the binlog position ", Quoted(TextOf(source, "pos")), " in ",
                        Quoted(TextOf(source, "file")), " is not understood");
  }
  return std::optional((file << kBinlogBits) + offset);
}

std::string JavaValue(std::string_view column, const JsonValue& envelope) {
  const JsonValue* source = MemberOf(&envelope, "source");
  if (column == "_change_operation_type") return std::string(TextOf(&envelope, "op"));
  if (column == "_event_bin_file") return std::string(TextOf(source, "file"));
  if (column == "_event_seq")
    return std::string(BinlogNumber(source)) + "." + std::string(TextOf(source, "pos"));
  return std::string(TextOf(source, column == "_event_pos" ? "pos" : "row"));
}

}  // namespace

bool IsEnvelope(const JsonValue& value) {
  const auto is_object = [&](std::string_view name) {
    const JsonValue* member = MemberOf(&value, name);
    return member != nullptr && member->kind == JsonValue::Kind::kObject;
  };
  return TextOf(&value, "op").size() == 1 && is_object("source") &&
         (is_object("after") || is_object("before") ||
          MemberOf(MemberOf(&value, "source"), "connector") != nullptr);
}

CommitOrder CommitOrderOf(const JsonValue& envelope) {
  // JSON within a string: ["24023128","24023216"] or [null,"24023216"].
  const std::string_view sequence = TextOf(MemberOf(&envelope, "source"), "sequence");
  const size_t comma = sequence.find(',');
  if (!sequence.starts_with('[') || comma == std::string_view::npos) return {};
  std::string_view first = Trim(sequence.substr(1, comma - 1));
  if (first.size() > 2 && first.starts_with('"')) first = first.substr(1, first.size() - 2);
  return {first == "null" ? 0 : ParseInt(first).value_or(-1), TextOf(&envelope, "op") == "r"};
}

EnvelopeReader::EnvelopeReader(const TableInfo* table) {
  if (table == nullptr || FindField(table->schema->fields(), kPositionColumn) >= 0)
    fields_.push_back(arrow::field(std::string(kPositionColumn), arrow::int64()));
  for (const FieldPtr& field : table != nullptr ? table->schema->fields() : arrow::FieldVector()) {
    if (std::find(kJavaColumns.begin(), kJavaColumns.end(), field->name()) != kJavaColumns.end())
      fields_.push_back(field);
    // A date is a count of days in every mode, whereas a timestamp has one of three units.
    if (field->type()->id() == arrow::Type::DATE32)
      schemaless_.codings[field->name()] = {Coding::Kind::kDays};
  }
}

Result<bool> EnvelopeReader::Append(const JsonValue& envelope, const JsonValue* key, const RowLayout* layout,
                                    std::string& out) const {
  const std::string_view op = TextOf(&envelope, "op");
  if (op == "t")
    return InvalidInput(
        "the source table was truncated, which is not mirrored; empty this table, and pass over the event "
        "with --bad-rows");
  if (op != "r" && op != "c" && op != "u" && op != "d")
    return InvalidInput("it is no Debezium event for a row: its op is ", Quoted(op));
  const bool deletes = op == "d";
  const JsonValue* row = MemberOf(&envelope, deletes ? "before" : "after");
  if (row == nullptr && deletes) row = key;
  if (row == nullptr || row->kind != JsonValue::Kind::kObject)
    return InvalidInput("the event has no row in ", deletes ? "'before'" : "'after'");
  ARROW_ASSIGN_OR_RAISE(const auto position, LogPosition(MemberOf(&envelope, "source")));

  out += '{';
  AppendMembers(*row, layout != nullptr ? layout : &schemaless_, out);
  for (const FieldPtr& field : fields_) {
    out.append("\"").append(field->name()).append("\":");
    if (field->name() == kPositionColumn) {
      out += position ? std::to_string(*position) : "null";
    } else {
      AppendJsonString(JavaValue(field->name(), envelope), out);
    }
    out += ',';
  }
  out.append("\"").append(kDeleteMarkerColumn).append(deletes ? "\":true}" : "\":false}");
  return deletes;
}

}  // namespace cowl::ingest
