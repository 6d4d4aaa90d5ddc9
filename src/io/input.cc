#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/bad_rows.h"
#include "base/errors.h"
#include "base/text.h"
#include "io/input_set.h"
#include "io/text_column.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl {
namespace {

/// Where each row of the input came from. It grows only where the distance between rows' lines changes.
class RowPlaces {
 public:
  explicit RowPlaces(std::string all_files) : all_files_(std::move(all_files)) {}

  void BeginFile(const Source& source) {
    const std::scoped_lock lock(mutex_);
    files_.push_back({source.name(), source.is_text() ? "line" : "row"});
  }

  void Add(const std::vector<int64_t>& places) {
    const std::scoped_lock lock(mutex_);
    const size_t file = files_.size() - 1;
    for (const int64_t place : places) {
      Run* last = runs_.empty() || runs_.back().file != file ? nullptr : &runs_.back();
      if (last != nullptr && rows_ == last->first_row + 1) last->step = place - last->first_place;
      if (last == nullptr || last->PlaceOf(rows_) != place) runs_.push_back({rows_, place, 1, file});
      ++rows_;
    }
  }

  std::optional<RowPlace> Find(int64_t row) const {
    const std::scoped_lock lock(mutex_);
    const auto after = std::upper_bound(runs_.begin(), runs_.end(), row, [](int64_t wanted, const Run& run) {
      return wanted < run.first_row;
    });
    if (after == runs_.begin()) return std::nullopt;
    const Run& run = *(after - 1);
    return RowPlace{files_[run.file].file, files_[run.file].unit, run.PlaceOf(row)};
  }

  std::string Describe(int64_t row) const {
    const auto place = Find(row);
    return place ? place->ToString() : all_files_;
  }

 private:
  struct Run {
    int64_t PlaceOf(int64_t row) const { return first_place + ((row - first_row) * step); }

    int64_t first_row;
    int64_t first_place;
    int64_t step;
    size_t file;
  };

  mutable std::mutex mutex_;
  std::string all_files_;
  std::vector<RowPlace> files_;
  std::vector<Run> runs_;
  int64_t rows_ = 0;
};

bool IsNanoTime(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP &&
         static_cast<const arrow::TimestampType&>(type).unit() == arrow::TimeUnit::NANO;
}

/// A column of a file that states its types, as the input has it.
Result<ArrayPtr> ConformColumn(const ArrayPtr& values, const arrow::Field& field, bool round) {
  if (values->type()->Equals(field.type())) return values;
  if (!IsNanoTime(*values->type()) || field.type()->id() != arrow::Type::TIMESTAMP)
    return ConvertInput(values, field);
  if (round) return ConvertStored(values, field.type());
  auto converted = ConvertInput(values, field);
  return converted.ok()
             ? converted
             : converted.status().WithMessage(converted.status().message(), " unless --round is given");
}

}  // namespace

class InputSet::Reader final : public arrow::RecordBatchReader {
 public:
  Reader(std::shared_ptr<const InputSet> set, std::shared_ptr<RowPlaces> places)
      : set_(std::move(set)),
        rules_(set_->rules_),
        places_(std::move(places)),
        names_(set_->schema_->fields(), rules_.keep_names) {}

  SchemaPtr schema() const override { return set_->schema_; }

  Status ReadNext(BatchPtr* out) override {
    for (*out = nullptr; current_ < set_->files_.size() && !*out;) {
      const File& file = set_->files_[current_];
      if (!reader_) {
        ARROW_ASSIGN_OR_RAISE(reader_, file.text ? file.text->Open(set_->text_schema_, file.shape)
                                                 : OpenTypedFile(file.source, rules_));
        places_->BeginFile(file.source);
      }
      std::vector<int64_t> places;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, reader_->Next(places));
      if (!batch) {
        reader_.reset();
        ++current_;
      } else if (batch->num_rows() > 0) {
        ARROW_ASSIGN_OR_RAISE(*out, ConformOrReject(batch, file, places));
        places_->Add(places);
      }
    }
    return Status::OK();
  }

 private:
  Result<BatchPtr> ConformOrReject(const BatchPtr& batch, const File& file,
                                   std::vector<int64_t>& places) const {
    auto whole = Conform(*batch, file);
    const auto row = RowOf(whole.status());
    if (!row) return At(file.source.name(), whole);
    std::vector<RowProblem> problems = {{*row, whole.status().message()}};
    if (rules_.bad_rows) {
      ARROW_ASSIGN_OR_RAISE(
          problems, FindBadRows(batch, [&](const BatchPtr& some) { return Conform(*some, file).status(); }));
    }
    for (const auto& [bad, problem] : problems) {
      const RowPlace place{file.source.name(), file.text ? "line" : "row", std::exchange(places[bad], 0)};
      ARROW_RETURN_NOT_OK(rules_.Reject(place, problem, RowAsJson(*batch, bad)));
    }
    std::erase(places, 0);
    ARROW_ASSIGN_OR_RAISE(const BatchPtr good, WithoutRows(batch, problems));
    return Conform(*good, file);
  }

  Result<BatchPtr> Conform(const arrow::RecordBatch& batch, const File& file) const {
    const SchemaPtr& schema = set_->schema_;
    if (schema->num_fields() == 0) return BadRow(0, "the row has no columns");
    arrow::ArrayVector columns(schema->num_fields());
    for (int i = 0; i < batch.num_columns(); ++i) {
      if (const int index = names_.Find(batch.column_name(i)); index >= 0) columns[index] = batch.column(i);
    }
    for (const PathValue& value : file.path_values) {
      if (const int index = names_.Find(value.name); index >= 0 && value.value) {
        ARROW_ASSIGN_OR_RAISE(columns[index], Repeated(value, file, batch.num_rows()));
      }
    }
    for (int i = 0; i < schema->num_fields(); ++i) {
      const arrow::Field& field = *schema->field(i);
      ARROW_ASSIGN_OR_RAISE(columns[i], columns[i] ? ConformColumn(columns[i], field, rules_.round)
                                                   : arrow::MakeArrayOfNull(field.type(), batch.num_rows()));
    }
    return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
  }

  Result<ArrayPtr> Repeated(const PathValue& value, const File& file, int64_t count) const {
    const arrow::FieldVector& fields = set_->text_schema_->fields();
    TextRows row(arrow::Schema({fields[NameIndex(fields, rules_.keep_names).Find(value.name)]}), file.shape,
                 rules_, /*check_utf8=*/true);
    row.columns()
        .Member(value.name)
        ->AppendCell(value.value.value_or(""), /*quoted=*/value.value.has_value());
    row.columns().EndStruct();
    if (const std::string problem = row.EndRow(); !problem.empty())
      return BadRow(0, "in the file's path, " + problem);
    ARROW_ASSIGN_OR_RAISE(const BatchPtr one, row.Finish());
    return TakeRows(one->column(0), std::vector<int64_t>(count));
  }

  std::shared_ptr<const InputSet> set_;
  const ReadRules& rules_;
  std::shared_ptr<RowPlaces> places_;
  NameIndex names_;
  InputFileReaderPtr reader_;
  size_t current_ = 0;
};

Result<std::vector<ListedFile>> InputSet::List(const std::vector<std::string>& paths,
                                               const Settings& storage_options,
                                               const std::function<bool()>& cancelled) {
  if (std::count(paths.begin(), paths.end(), "-") > 1)
    return InvalidInput("standard input can be read only once");
  std::vector<ListedFile> files;
  for (const auto& path : paths) {
    ARROW_ASSIGN_OR_RAISE(const auto some, ListInputFiles(path, storage_options, cancelled));
    if (some.empty()) return NotFound(path, ": there are no files there");
    files.insert(files.end(), some.begin(), some.end());
  }
  return files;
}

/// Widens `columns` so that they can also hold `more`.
Status InputSet::Unite(arrow::FieldVector& columns, const arrow::FieldVector& more) const {
  NameIndex names(columns, rules_.keep_names);
  std::vector<bool> met(columns.size());
  for (FieldPtr field : more) {
    const int known = known_.Find(field->name());
    if (known < 0 && rules_.ignore_extra && rules_.options.schema) continue;
    if (!rules_.keep_names) {
      field = field->WithName(known >= 0 ? rules_.known[known]->name() : ColumnNameOf(field->name()));
      if (IsNanoTime(*field->type())) {
        field = field->WithType(arrow::timestamp(
            arrow::TimeUnit::MICRO, static_cast<const arrow::TimestampType&>(*field->type()).timezone()));
      }
    }
    const int index = names.Find(field->name());
    if (index < 0) {
      names.Add(field->name(), static_cast<int>(columns.size()));
      columns.push_back(field->WithNullable(true));
      met.push_back(true);
      continue;
    }
    if (met[index]) return InvalidInput("it has the column ", Quoted(field->name()), " twice");
    met[index] = true;
    FieldPtr& column = columns[index];
    if (column->type()->Equals(field->type())) continue;
    if (known >= 0) {
      column = column->WithType(rules_.known[known]->type());
      continue;
    }
    const auto wider =
        column->MergeWith(field->WithName(column->name()), arrow::Field::MergeOptions::Permissive());
    if (!wider.ok()) {
      return InvalidInput("its column ", Quoted(field->name()), " is ", TypeName(*field->type()), ", but ",
                          TypeName(*column->type()), " in another file");
    }
    column = *wider;
  }
  return Status::OK();
}

Status InputSet::SurveyFile(File& file, arrow::FieldVector& columns) const {
  const Source& source = file.source;
  NameIndex typed;
  if (source.is_text()) {
    const auto survey = source.format() == InputFormat::kCsv ? SurveyCsvFile : SurveyJsonFile;
    ARROW_ASSIGN_OR_RAISE(file.text, survey(source, rules_, file.shape));
  } else {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, ReadTypedSchema(source, rules_));
    ARROW_RETURN_NOT_OK(At(source.name(), Unite(columns, schema->fields())));
    typed = NameIndex(schema->fields(), rules_.keep_names);
  }
  // Of two folders with one name, the inner counts.
  std::vector<PathValue> values = PathValuesOf(source.listed());
  std::erase_if(values, [&](const PathValue& value) {
    return (!value.is_inside && known_.Find(value.name) < 0) || typed.Find(value.name) >= 0 ||
           file.shape.Find(value.name) != nullptr;
  });
  for (const PathValue& value : values) {
    ARROW_ASSIGN_OR_RAISE(Shape * member, file.shape.Member(value.name));
    if (value.value) member->Add(member->LookOfCell(*value.value, /*quoted=*/true, 0));
  }
  file.path_values = std::move(values);
  file.shape.Settle(source.name(), file.text ? file.text->delimiter() : '\0');
  return Status::OK();
}

Result<std::shared_ptr<const InputSet>> InputSet::Survey(std::vector<ListedFile> files, ReadRules rules) {
  const auto set = std::make_shared<InputSet>();
  set->rules_ = std::move(rules);
  set->known_ = NameIndex(set->rules_.known, set->rules_.keep_names);
  const auto spool = MakeSpool();
  arrow::FieldVector columns;
  Shape text(set->rules_);
  for (ListedFile& listed : files) {
    ARROW_ASSIGN_OR_RAISE(Source source, Source::Make(std::move(listed), set->rules_, spool));
    File& file = set->files_.emplace_back(File{std::move(source), Shape(set->rules_)});
    ARROW_RETURN_NOT_OK(set->SurveyFile(file, columns));
    ARROW_RETURN_NOT_OK(At(file.source.name(), text.Merge(file.shape)));
  }
  // What a typed file has as text stays as it is written in the others.
  arrow::FieldVector members = text.Members();
  const NameIndex typed(columns, set->rules_.keep_names);
  for (FieldPtr& member : members) {
    const int index = typed.Find(member->name());
    if (index >= 0 && columns[index]->type()->id() == arrow::Type::STRING &&
        set->known_.Find(member->name()) < 0)
      member = member->WithType(arrow::utf8());
  }
  ARROW_RETURN_NOT_OK(At("the text", set->Unite(columns, members)));
  set->text_schema_ = arrow::schema(std::move(members));
  set->schema_ = arrow::schema(std::move(columns));
  return set;
}

Status InputSet::RefuseWrappers() const {
  for (const File& file : files_) ARROW_RETURN_NOT_OK(file.shape.RefuseWrapper(file.source.name()));
  return Status::OK();
}

Input InputSet::Read() const {
  const std::string first = files_.empty() ? "the input" : files_.front().source.name();
  const auto places =
      std::make_shared<RowPlaces>(files_.size() > 1 ? first + " or another of the files" : first);
  Input input{.rows = std::make_shared<Reader>(shared_from_this(), places),
              .describe_row = [places](int64_t row) { return places->Describe(row); },
              .bad_rows = [log = rules_.bad_rows] { return log ? log->count() : 0; }};
  if (rules_.bad_rows) {
    input.set_aside = [places, log = rules_.bad_rows](int64_t row, const arrow::RecordBatch& values,
                                                      std::string_view problem) {
      return log->Add(places->Find(row).value_or(RowPlace{"the input", "row", row + 1}), problem,
                      RowAsJson(values, 0));
    };
  }
  return input;
}

Result<Input> OpenInput(const std::vector<std::string>& paths, const InputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(ReadRules rules, ReadRules::Make(options));
  ARROW_ASSIGN_OR_RAISE(std::vector<ListedFile> files,
                        InputSet::List(paths, options.storage_options, options.cancelled));
  if (!options.bad_rows.empty()) {
    for (const ListedFile& file : files) {
      if (std::error_code error;
          std::filesystem::equivalent(file.path == "-" ? "/dev/stdin" : file.path, options.bad_rows, error)) {
        return InvalidInput("the file for bad rows, ", options.bad_rows, ", is part of the input");
      }
    }
    ARROW_ASSIGN_OR_RAISE(rules.bad_rows, BadRowLog::Open(options.bad_rows, /*append=*/false));
  }
  ARROW_ASSIGN_OR_RAISE(const auto set, InputSet::Survey(std::move(files), std::move(rules)));
  ARROW_RETURN_NOT_OK(set->RefuseWrappers());
  return set->Read();
}

}  // namespace cowl
