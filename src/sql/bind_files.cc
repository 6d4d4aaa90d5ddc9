// Plain files, which come through the input layer. DuckDB reads local Parquet by itself, and so skips what a
// query does not need.

#include <algorithm>
#include <filesystem>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/input_set.h"
#include "sql/binder.h"
#include "sql/casts.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl::sql {
namespace {

/// A view's options, with their names in lower case.
class ViewOptions {
 public:
  explicit ViewOptions(Settings options) : options_(std::move(options)) {}

  std::string Take(const std::string& name) {
    const auto node = options_.extract(name);
    return node ? node.mapped() : "";
  }
  bool TakeFlag(const std::string& name) { return EqualsIgnoreCase(Take(name), "true"); }

  /// The rest, under the names that the input layer has for Spark's.
  Settings Rest() {
    for (const auto& [spark, ours] : {std::pair("sep", "delimiter"),
                                      {"nullvalue", "null"},
                                      {"charset", "encoding"},
                                      {"ignoreleadingwhitespace", "trim"}}) {
      if (options_.contains(spark)) options_[ours] = Take(spark);
    }
    return options_;
  }

 private:
  Settings options_;
};

/// A pattern that matches this path alone.
std::string PatternOf(const std::string& path) {
  std::error_code error;
  std::string pattern;
  for (const char c : std::filesystem::absolute(path, error).string())
    pattern += c == '*' || c == '?' || c == '[' ? std::string{'[', c, ']'} : std::string(1, c);
  return Enclose(pattern, '\'');
}

std::string ParquetReaderOf(const std::vector<ListedFile>& files, bool merges) {
  std::vector<std::string> patterns;
  bool partitioned = false;
  for (const ListedFile& file : files) {
    patterns.push_back(PatternOf(file.path));
    for (const PathValue& value : PathValuesOf(file)) partitioned |= value.is_inside;
  }
  return "read_parquet([" + Join(patterns, ", ") +
         "], hive_partitioning=" + (partitioned ? "true" : "false") +
         (merges ? ", union_by_name=true)" : ")");
}

Result<Relation> ScanParquet(Binder& binder, const std::string& reader) {
  Engine& engine = *binder.session.engine;
  ARROW_RETURN_NOT_OK(engine.Run({"SET GLOBAL TimeZone = 'UTC'"}));
  ARROW_ASSIGN_OR_RAISE(const Rows rows, engine.Run({"SELECT * FROM " + reader + " LIMIT 0"}));
  Relation relation;
  relation.sql = reader + " file";
  for (const FieldPtr& field : rows->schema()->fields()) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          At("the column " + Quoted(field->name()), SqlType(field->type())));
    relation.columns.push_back(
        {field->name(), binder.ApplyAs("$0", {Variable("file." + Enclose(field->name(), '"'), type)}, type)});
  }
  return relation;
}

/// As in Spark, a CSV file has no header and no types unless the options say so.
Result<ReadRules> RulesOf(const std::string& format, ViewOptions& view, const arrow::FieldVector& declared,
                          const OpenOptions& open) {
  const bool is_csv = format == "csv";
  const bool has_header = view.TakeFlag("header");
  const bool infers = view.TakeFlag("inferschema");
  view.Take("multiline");
  InputOptions options{.threads = open.threads,
                       .cancelled = open.cancelled,
                       .on_warning = open.on_warning,
                       .memory_limit = open.memory_limit,
                       .storage_options = open.storage_options,
                       .file_options = view.Rest()};
  options.file_options.emplace("input-format", format);
  arrow::FieldVector columns;
  for (const FieldPtr& field : declared) {
    const auto storable = StorableSchema(arrow::Schema({arrow::field("column", field->type())}));
    columns.push_back(
        arrow::field(field->name(), storable.ok() ? (*storable)->field(0)->type() : arrow::utf8()));
  }
  if (!columns.empty()) options.schema = arrow::schema(std::move(columns));
  ARROW_ASSIGN_OR_RAISE(ReadRules rules, ReadRules::Make(options));
  rules.keep_names = true;
  rules.ignore_extra = !declared.empty();
  rules.all_text = is_csv && !infers;
  rules.narrow_ints = is_csv;
  // Declared columns go by place, so a header is only in the way.
  rules.no_header = !has_header || !declared.empty();
  if (has_header && !declared.empty()) rules.skip_lines = rules.skip_lines.value_or(0) + 1;
  if (!has_header && !rules.skip_footer) rules.skip_footer = 0;
  return rules;
}

Result<std::shared_ptr<const Source>> SourceOf(std::vector<ListedFile> files, ReadRules rules) {
  ARROW_ASSIGN_OR_RAISE(const auto set, InputSet::Survey(std::move(files), std::move(rules)));
  if (set->schema()->num_fields() == 0) return InvalidInput("the files are empty, so they have no columns");
  auto source = std::make_shared<Source>();
  for (const FieldPtr& field : set->schema()->fields()) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          At("the column " + Quoted(field->name()), SqlType(field->type())));
    source->columns.push_back(arrow::field(field->name(), type));
  }
  source->open = [set, all = source->columns](const std::vector<int>& needed) -> Result<Rows> {
    arrow::FieldVector fields;
    for (const int column : needed) fields.push_back(all[column]);
    const auto next = [rows = set->Read().rows, needed, fields]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
      if (!batch) return nullptr;
      arrow::ArrayVector columns;
      for (const int column : needed) {
        const TypePtr& type = fields[columns.size()]->type();
        ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ConvertStored(batch->column(column), type));
      }
      return arrow::RecordBatch::Make(arrow::schema(fields), batch->num_rows(), std::move(columns));
    };
    return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(next),
                                                      arrow::schema(fields));
  };
  return source;
}

}  // namespace

Relation Binder::ScanFiles(const std::string& format, const Settings& given,
                           const arrow::FieldVector& declared) {
  Settings options;
  for (const auto& [name, value] : given) options[Lower(name)] = value;
  if (!options.contains("path")) Fail(InvalidInput("the option 'path' is missing"));
  if (ok() && (format == "hudi" || format == "org.apache.hudi")) {
    if (options.size() > 1 || !declared.empty())
      Fail(Unsupported("a view USING hudi takes only the option 'path'"));
    const Result<NamedTable> table = session.OpenEntry({.location = options["path"]});
    return Check(at, table.status()).ok() ? ScanTable(*table) : Relation();
  }
  if (!ok()) return {};

  const auto scan = [&]() -> Result<Relation> {
    if (format != "csv" && format != "json" && format != "parquet" && format != "avro" && format != "orc") {
      return Unsupported("files of the format ", Quoted(format),
                         " are not supported; CSV, JSON, Parquet, Avro and ORC are");
    }
    ViewOptions view(options);
    ARROW_ASSIGN_OR_RAISE(auto files, InputSet::List({view.Take("path")}, session.options.storage_options,
                                                     session.options.cancelled));
    const bool merges = view.TakeFlag("mergeschema");
    ARROW_ASSIGN_OR_RAISE(ReadRules rules, RulesOf(format, view, declared, session.options));
    if (format == "parquet" && !files.front().storage)
      return ScanParquet(*this, ParquetReaderOf(files, merges));
    return SourceOf(std::move(files), std::move(rules)).Map([&](auto source) {
      return ScanSource(std::move(source));
    });
  };
  Result<Relation> files = scan();
  if (!Check(at, files.status()).ok()) return {};

  Columns& columns = files->columns;
  Columns wanted;
  for (const FieldPtr& field : declared) {
    const auto found = std::find_if(columns.begin(), columns.end(), [&](const Column& column) {
      return EqualsIgnoreCase(column.name, field->name());
    });
    const Value value = found != columns.end() ? found->value : Value();
    wanted.push_back(
        {field->name(), Cast(*this, value, SqlType(field->type()).ValueOr(arrow::null()), CastMode::kTry)});
  }
  if (format == "json") std::ranges::sort(columns, {}, &Column::name);
  return Project(declared.empty() ? columns : wanted, "FROM " + files->sql);
}

}  // namespace cowl::sql
