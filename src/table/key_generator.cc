#include "table/key_generator.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "table/columns.h"
#include "table/key_style.h"
#include "table/partition_path.h"
#include "table/settings.h"
#include "table/time_partitioner.h"
#include "table/value_text.h"

namespace cowl {
namespace {

/// How a timestamp is spelled. The texts are in the writer's own time zone.
enum class TimeSpelling : uint8_t {
  kNumber,  ///< As it is stored.
  kJava,    ///< "2024-03-05 14:07:09.0", from java.sql.Timestamp.
  kSql,     ///< "2024-03-05 14%3A07%3A09", in the partition paths of Spark SQL.
};

struct KeyField {
  std::string name;  ///< As the table's settings spell it, and so its keys and paths.
  TypePtr type;
  TimeSpelling spelling = TimeSpelling::kNumber;
  std::optional<TimePartitioner> formatter;
};

bool IsInstant(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

bool IsLoneComplexKey(const TableConfig& config) {
  return config.key_fields.size() == 1 && KeyStyleOf(config).ValueOr(KeyStyle::kSimple) == KeyStyle::kComplex;
}

Result<KeyField> MakeField(const arrow::Schema& schema, const std::string& name, std::string_view role) {
  ARROW_ASSIGN_OR_RAISE(const ColumnPath path, At(role, ColumnPath::Resolve(schema, name)));
  if (!HasJavaText(*path.type)) {
    return Unsupported("the ", role, " ", Quoted(name), " cannot be of type ", TypeName(*path.type));
  }
  return KeyField{name, path.type};
}

Result<ArrayPtr> ValuesOf(const KeyField& field, const arrow::RecordBatch& rows, std::string_view role) {
  const auto path = ColumnPath::Resolve(*rows.schema(), field.name);
  if (!path.ok()) return InvalidInput("the rows lack the ", role, " ", Quoted(field.name));
  if (!path->type->Equals(*field.type)) {
    return InvalidInput("the ", role, " ", Quoted(field.name), " is ", TypeName(*path->type), ", not ",
                        TypeName(*field.type));
  }
  return path->Extract(rows.column(path->column));
}

void AppendValue(const KeyField& field, const arrow::Array& values, int64_t row, std::string& out) {
  if (values.IsNull(row)) return;
  if (field.spelling == TimeSpelling::kNumber) return AppendJavaText(values, row, out);
  static const absl::TimeZone zone = absl::LocalTimeZone();
  // Java drops what is below a millisecond, rounding toward zero.
  const Int128 millis = values.data()->GetValues<int64_t>(1)[row] * NanosPerUnit(*field.type) / 1'000'000;
  const absl::Time time = absl::FromUnixMillis(static_cast<int64_t>(millis));
  if (field.spelling == TimeSpelling::kSql) {
    out += absl::FormatTime("%E4Y-%m-%d %H:%M:%S", time, zone);
  } else {
    out += absl::FormatTime("%E4Y-%m-%d %H:%M:%S.%E*f", time, zone);
  }
}

/// The value of `field` in a key that may be bare or of the form "a:1,b:2".
std::string_view PartOfKey(std::string_view key, const std::string& field) {
  const size_t at = (std::string(",").append(key)).find("," + field + ":");
  return at == std::string::npos ? key : Split(key.substr(at + field.size() + 1), ',').front();
}

/// Whether a lone field of the complex generator goes without its name, which releases differ on.
Result<bool> IsBare(const TableConfig& config, const std::optional<std::string>& stored_key) {
  if (config.key_fields.size() != 1) return false;
  if (!IsLoneComplexKey(config)) return true;
  const bool bare = config.version < 9 && config.GetBool(setting::kBareComplexKey, true);
  if (!stored_key) return bare;
  const bool stored_bare = !stored_key->starts_with(config.key_fields.front() + ":");
  if (config.version < 9 && !config.Get(setting::kBareComplexKey).empty() && stored_bare != bare) {
    // A bare value may begin with its field's name by chance, and then the table's own word counts.
    if (bare && config.stored.contains(setting::kBareComplexKey)) return true;
    return InvalidInput("the setting ", setting::kBareComplexKey, " contradicts the stored key ",
                        Quoted(*stored_key));
  }
  return stored_bare;
}

TimeSpelling SpellingOfPaths(const TableConfig& config, size_t field, const std::vector<std::string>& paths) {
  for (const auto& path : paths) {
    const auto parts = Split(path, '/');
    if (parts.size() != config.partition_fields.size()) continue;
    const std::string_view value = Split(parts[field], '=').back();
    if (value.empty() || value == kDefaultPartition) continue;
    if (ParseInt(value)) return TimeSpelling::kNumber;
    return value.find('.') == std::string_view::npos ? TimeSpelling::kSql : TimeSpelling::kJava;
  }
  return WantsJavaTimes(config) ? TimeSpelling::kJava : TimeSpelling::kSql;
}

Result<bool> IsFormatted(const TableConfig& config, KeyStyle style, size_t field) {
  if (style != KeyStyle::kCustom) return style == KeyStyle::kTimestamp;
  const std::string typed = SplitList(config.Get(setting::kPartitionFields))[field];
  const std::string kind = Lower(Trim(Split(typed, ':').back()));
  if (typed.find(':') != std::string::npos && (kind == "simple" || kind == "timestamp"))
    return kind == "timestamp";
  return InvalidInput(
      "the custom key generator needs the type of the partition field ", Quoted(typed),
      "; give a setting like hoodie.datasource.write.partitionpath.field=a:simple,b:timestamp");
}

Result<std::vector<KeyField>> PartitionFields(const TableConfig& config, const arrow::Schema& schema,
                                              const std::vector<std::string>& stored_paths) {
  ARROW_ASSIGN_OR_RAISE(const KeyStyle style, KeyStyleOf(config));
  std::vector<KeyField> fields;
  for (size_t i = 0; style != KeyStyle::kNonPartitioned && i < config.partition_fields.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(KeyField field, MakeField(schema, config.partition_fields[i], "partition field"));
    ARROW_ASSIGN_OR_RAISE(const bool formatted, IsFormatted(config, style, i));
    if (formatted) {
      ARROW_ASSIGN_OR_RAISE(field.formatter, TimePartitioner::Make(config, *field.type));
    } else if (IsInstant(*field.type)) {
      field.spelling = SpellingOfPaths(config, i, stored_paths);
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

/// The stored bytes of a value, which are equal only if the values are.
std::string_view BytesOf(const arrow::Array& values, int width, int64_t row) {
  if (values.type_id() == arrow::Type::STRING)
    return static_cast<const arrow::StringArray&>(values).GetView(row);
  if (values.type_id() == arrow::Type::BOOL)
    return static_cast<const arrow::BooleanArray&>(values).Value(row) ? "t" : "f";
  return {values.data()->GetValues<char>(1, (values.offset() + row) * width), static_cast<size_t>(width)};
}

/// Numbers distinct texts in order of first appearance.
class Numbering {
 public:
  int32_t Of(std::string text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, static_cast<int32_t>(texts_.size()));
    if (is_new) texts_.push_back(std::move(text));
    return entry->second;
  }
  std::vector<std::string> Take() { return std::move(texts_); }

 private:
  absl::flat_hash_map<std::string, int32_t> numbers_;
  std::vector<std::string> texts_;
};

/// Puts each row's folder of `inner` below its folder of `outer`.
void Nest(Partitioning& outer, const Partitioning& inner) {
  Numbering paths;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> seen;
  for (size_t row = 0; row < outer.of_row.size(); ++row) {
    const auto [entry, is_new] = seen.try_emplace({outer.of_row[row], inner.of_row[row]});
    if (is_new)
      entry->second = paths.Of(outer.paths[outer.of_row[row]] + "/" + inner.paths[inner.of_row[row]]);
    outer.of_row[row] = entry->second;
  }
  outer.paths = paths.Take();
}

Status NoKey(int64_t row, const std::vector<KeyField>& fields) {
  if (fields.size() == 1)
    return BadRow(row, "the key field " + Quoted(fields.front().name) + " is null or empty");
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const KeyField& field : fields) names.push_back(Quoted(field.name));
  return BadRow(row, "the key fields " + Join(names, ", ") + " are all null or empty");
}

}  // namespace

struct KeyGenerator::State {
  Result<std::string> Folder(const KeyField& field, const arrow::Array& values, int64_t row) const {
    std::string value;
    if (field.formatter) {
      ARROW_ASSIGN_OR_RAISE(
          value, At("partition field " + Quoted(field.name), field.formatter->Format(values, row)));
    } else {
      AppendValue(field, values, row, value);
    }
    if (value.empty()) value = kDefaultPartition;
    if (escape || field.spelling == TimeSpelling::kSql) value = EscapePathName(value);
    if (needs_one_folder && !field.formatter && value.find('/') != std::string::npos) {
      return BadRow(row, "the partition value " + Quoted(value) +
                             " has a slash, and this table could not tell it from the path again");
    }
    if (slashed_dates && !field.formatter) std::ranges::replace(value, '-', '/');
    return hive_style ? field.name + "=" + value : value;
  }

  /// Spells each distinct value once.
  Result<Partitioning> Folders(const KeyField& field, const arrow::Array& values) const {
    Partitioning result;
    result.of_row.resize(values.length());
    Numbering folders;
    absl::flat_hash_map<std::string_view, int32_t> seen;
    const int width = values.type()->byte_width();
    int32_t of_null = -1;
    for (int64_t row = 0; row < values.length(); ++row) {
      int32_t& folder =
          values.IsNull(row) ? of_null : seen.try_emplace(BytesOf(values, width, row), -1).first->second;
      if (folder < 0) {
        ARROW_ASSIGN_OR_RAISE(std::string name, Folder(field, values, row));
        folder = folders.Of(std::move(name));
      }
      result.of_row[row] = folder;
    }
    result.paths = folders.Take();
    return result;
  }

  std::vector<KeyField> key_fields;
  bool bare = false;
  /// An error waits here, since keys can be made without them.
  Result<std::vector<KeyField>> partition_fields;
  bool hive_style = false;
  bool escape = false;
  bool slashed_dates = false;
  bool needs_one_folder = false;  ///< Whether each field must be read back from its own folder.
};

bool KeyGenerator::NeedsStoredKey(const TableConfig& config) {
  const bool born_with_names = config.version >= 9 && config.GetInt("hoodie.table.initial.version", 0) >= 9;
  return config.has_meta_columns && IsLoneComplexKey(config) && !born_with_names;
}

bool KeyGenerator::NeedsStoredPartitions(const TableConfig& config, const arrow::Schema& schema) {
  return std::ranges::any_of(config.partition_fields, [&](const std::string& name) {
    const auto path = ColumnPath::Resolve(schema, name);
    return path.ok() && IsInstant(*path->type);
  });
}

Result<KeyGenerator> KeyGenerator::Make(const TableConfig& config, const arrow::Schema& schema,
                                        const std::optional<std::string>& stored_key,
                                        const std::vector<std::string>& stored_partitions) {
  ARROW_RETURN_NOT_OK(KeyStyleOf(config).status());
  auto state = std::make_shared<State>();
  for (const auto& name : config.key_fields) {
    ARROW_ASSIGN_OR_RAISE(KeyField field, MakeField(schema, name, "key field"));
    if (IsInstant(*field.type)) {
      const std::string_view stored = stored_key ? PartOfKey(*stored_key, name) : "__null__";
      if (stored == "__null__" ? WantsJavaTimes(config) : !ParseInt(stored))
        field.spelling = TimeSpelling::kJava;
    }
    state->key_fields.push_back(std::move(field));
  }
  ARROW_ASSIGN_OR_RAISE(state->bare, IsBare(config, stored_key));
  state->partition_fields = PartitionFields(config, schema, stored_partitions);
  state->hive_style = config.hive_style;
  state->escape = config.escape_partitions;
  state->needs_one_folder = config.drop_partition_columns && config.partition_fields.size() > 1;
  state->slashed_dates = HasSlashedDates(config);
  return KeyGenerator(std::move(state));
}

Result<StringsPtr> KeyGenerator::Keys(const arrow::RecordBatch& rows) const {
  const std::vector<KeyField>& fields = state_->key_fields;
  if (fields.empty()) return InvalidInput("the table has no key fields");
  arrow::ArrayVector columns;
  for (const KeyField& field : fields) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ValuesOf(field, rows, "key field"));
  }
  if (state_->bare && columns.front()->type_id() == arrow::Type::STRING) {
    const StringsPtr keys = AsStrings(columns.front());
    for (int64_t row = 0; row < keys->length(); ++row) {
      if (keys->IsNull(row) || keys->value_length(row) == 0) return NoKey(row, fields);
    }
    return keys;
  }

  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(rows.num_rows()));
  std::string key;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    key.clear();
    bool has_value = false;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (i > 0) key += ',';
      if (!state_->bare) key.append(fields[i].name) += ':';
      const size_t start = key.size();
      AppendValue(fields[i], *columns[i], row, key);
      has_value = has_value || key.size() > start;
      if (key.size() == start) key += columns[i]->IsNull(row) ? "__null__" : "__empty__";
    }
    if (!has_value) return NoKey(row, fields);
    ARROW_RETURN_NOT_OK(builder.Append(key));
  }
  StringsPtr keys;
  ARROW_RETURN_NOT_OK(builder.Finish(&keys));
  return keys;
}

Status KeyGenerator::CheckPartitioning() const { return state_->partition_fields.status(); }

Result<Partitioning> KeyGenerator::Partitions(const arrow::RecordBatch& rows) const {
  ARROW_RETURN_NOT_OK(CheckPartitioning());
  if (rows.num_rows() == 0) return Partitioning{};
  if (state_->partition_fields->empty()) return Partitioning{{""}, std::vector<int32_t>(rows.num_rows())};
  Partitioning result;
  for (const KeyField& field : *state_->partition_fields) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, ValuesOf(field, rows, "partition field"));
    ARROW_ASSIGN_OR_RAISE(Partitioning folders, state_->Folders(field, *values));
    if (result.paths.empty()) {
      result = std::move(folders);
    } else {
      Nest(result, folders);
    }
  }
  for (int32_t i = 0; i < std::ssize(result.paths); ++i) {
    if (const Status status = CheckPartitionPath(result.paths[i]); !status.ok()) {
      return BadRow(std::ranges::find(result.of_row, i) - result.of_row.begin(), status.message());
    }
  }
  return result;
}

}  // namespace cowl
