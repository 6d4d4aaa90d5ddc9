#include <cstdlib>
#include <filesystem>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "create_flags.h"
#include "flags.h"
#include "input_flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

class CreateCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "create";
    syntax.summary = "Create an empty table";
    syntax.examples = {
        "cowl create orders --schema 'id int, total decimal(9,2), ts long, dt string' \\\n"
        "      --key id --ordering ts --partition dt --type mor",
        "cowl create orders --like orders.parquet --key id --index record"};
    table_.Declare(syntax);
    create_.Declare(syntax);
    input_.Declare(syntax);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(auto open, table_.Options(console));
    ARROW_ASSIGN_OR_RAISE(const auto schema, create_.Schema(input_.Options(open)));
    if (!schema) return UsageError("give the columns with --schema or --like");
    const CreateOptions options = create_.Options(open);
    ARROW_ASSIGN_OR_RAISE(const auto table, Table::Create(table_.path, schema, options, open));
    return console.Print("created " + table.path());
  }

 private:
  TableFlags table_;
  CreateFlags create_;
  InputFlags input_;
};

std::string CountsInWords(const WriteResult& result, int64_t bad_rows) {
  std::string text = fmt::format("{} inserted, {} updated, {} deleted", WithCommas(result.inserted),
                                 WithCommas(result.updated), WithCommas(result.deleted));
  if (result.upserted > 0) text += fmt::format(", {} upserted unseen", WithCommas(result.upserted));
  if (result.ignored > 0) text += fmt::format(", {} ignored", WithCommas(result.ignored));
  if (bad_rows > 0) text += fmt::format(", {} set aside", Counted(bad_rows, "bad row"));
  return text;
}

std::string InWords(const WriteResult& result, int64_t bad_rows) {
  std::string text = CountsInWords(result, bad_rows);
  if (result.instant.empty()) return text + "; nothing to commit";
  text += fmt::format("; commit {} wrote {} in {}", result.instant, ByteSize(result.bytes_written),
                      Counted(result.files_written, "file"));
  return result.compaction.empty() ? text : text + "; compacted in " + result.compaction;
}

Json AsJson(const WriteResult& result) {
  return {{"instant", result.instant},
          {"inserted", result.inserted},
          {"updated", result.updated},
          {"deleted", result.deleted},
          {"ignored", result.ignored},
          {"upserted", result.upserted},
          {"files_written", result.files_written},
          {"bytes_written", result.bytes_written},
          {"compaction", result.compaction}};
}

/// Where a dry run makes the table that does not exist yet.
class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    if (std::error_code error; !path_.empty()) std::filesystem::remove_all(path_, error);
  }

  Result<std::string> Make() {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "cowl-XXXXXX";
    if (error || mkdtemp(path.data()) == nullptr) return Status::IOError("cannot make a temporary folder");
    return (path_ = path) + "/table";
  }

 private:
  std::string path_;
};

/// Tells whether a failed write has used up any of its rows.
class TrackedRows final : public arrow::RecordBatchReader {
 public:
  explicit TrackedRows(Rows rows) : rows_(std::move(rows)) {}

  bool begun() const { return begun_; }
  std::shared_ptr<arrow::Schema> schema() const override { return rows_->schema(); }
  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    begun_ = true;
    return rows_->ReadNext(batch);
  }

 private:
  Rows rows_;
  bool begun_ = false;
};

class WriteCommand final : public Command {
 public:
  /// `about` has the name and the help.
  WriteCommand(WriteOperation operation, Syntax about)
      : about_(std::move(about)), write_{.operation = operation} {}

  void Declare(Syntax& syntax) override {
    syntax = about_;
    table_.Declare(syntax);
    syntax.Argument("FILE", &files_,
                    "CSV, JSON, Parquet, Arrow, Avro or ORC; a folder or a pattern; - is standard input");
    DeclareJson(syntax, &json_);
    syntax.Flag("--dry-run", &dry_run_, "Show the columns and what would change, and change nothing");
    input_.DeclareBadRows(syntax);
    if (write_.operation == WriteOperation::kOverwrite) {
      syntax.Flag("--all", &whole_table_, "Replace the whole table");
    }
    if (write_.operation != WriteOperation::kDelete) {
      syntax.Flag("--evolve-schema", &write_.evolve_schema, "Let the rows add columns and widen types");
      syntax.details +=
          "\nGiven any flag of a new table, a first write creates it; the columns default to the input's.";
    }
    create_.Declare(syntax);
    input_.Declare(syntax);
  }

  Status Run(Console& console) override {
    if (whole_table_) write_.operation = WriteOperation::kOverwriteTable;
    ARROW_ASSIGN_OR_RAISE(const auto open, table_.Options(console));
    ARROW_ASSIGN_OR_RAISE(const bool exists, Table::Exists(table_.path, console.open_options()));
    const bool is_delete = write_.operation == WriteOperation::kDelete;
    if (!exists && !is_delete && !create_.any()) {
      return Status::Invalid(table_.path, " is not a Hudi table; to create one, add --key and ",
                             "any other flags of `cowl create`");
    }
    if (dry_run_) {
      ARROW_ASSIGN_OR_RAISE(const auto preview,
                            exists || is_delete ? PreviewExisting(open) : PreviewNew(open));
      return PrintPreview(console, preview);
    }
    ARROW_ASSIGN_OR_RAISE(const auto result, exists || is_delete ? WriteToExisting(open) : WriteToNew(open));
    const Status printed =
        json_ ? PrintJson(console, WithBadRows(AsJson(result))) : console.Print(InWords(result, bad_rows_()));
    // The write stands, and exit status 1 would say that it does not.
    if (!printed.ok()) console.Report("warning: the write is done, but " + printed.message());
    return Status::OK();
  }

 private:
  Result<Rows> Read(const std::shared_ptr<arrow::Schema>& schema, std::vector<std::string> key,
                    const OpenOptions& open) {
    InputOptions options = input_.Options(open);
    options.schema = schema;
    options.key = std::move(key);
    ARROW_ASSIGN_OR_RAISE(auto input, OpenInput(files_, options));
    // That is what a failed export leaves.
    if (!schema && input.rows->schema()->num_fields() == 0) {
      return Status::Invalid("the input has nothing in it, and a new table needs at least one column");
    }
    write_.describe_row = std::move(input.describe_row);
    write_.set_aside = std::move(input.set_aside);
    bad_rows_ = std::move(input.bad_rows);
    return input.rows;
  }

  Json WithBadRows(Json report) const {
    if (write_.set_aside) report["bad_rows"] = bad_rows_();
    return report;
  }

  /// Opens the files too, unless `rows` has them already.
  Result<Table> OpenExisting(OpenOptions open, Rows& rows) {
    create_.SetIndex(open.settings);
    ARROW_ASSIGN_OR_RAISE(auto table, Table::Open(table_.path, open));
    ARROW_ASSIGN_OR_RAISE(const auto info, table.Info());
    ARROW_RETURN_NOT_OK(create_.CheckAgainst(info));
    if (!rows) {
      ARROW_ASSIGN_OR_RAISE(rows, Read(info.schema, info.key, open));
    }
    return table;
  }

  Result<WriteResult> WriteToExisting(const OpenOptions& open, Rows rows = nullptr) {
    ARROW_ASSIGN_OR_RAISE(const Table table, OpenExisting(open, rows));
    return table.Write(rows, write_);
  }

  Result<WritePreview> PreviewExisting(const OpenOptions& open) {
    Rows rows;
    ARROW_ASSIGN_OR_RAISE(const Table table, OpenExisting(open, rows));
    return table.Preview(rows, write_);
  }

  Result<WritePreview> PreviewNew(OpenOptions open) {
    ARROW_ASSIGN_OR_RAISE(const auto schema, create_.Schema(input_.Options(open)));
    CreateOptions create = create_.Options(open);
    // That index lives outside the table.
    if (create.index == "hbase") create.index = "global-simple";
    ARROW_ASSIGN_OR_RAISE(const Rows rows, Read(schema, create.key, open));
    ScratchFolder scratch;
    ARROW_ASSIGN_OR_RAISE(const std::string path, scratch.Make());
    ARROW_ASSIGN_OR_RAISE(const Table table,
                          Table::Create(path, schema ? schema : rows->schema(), create, open));
    return table.Preview(rows, write_);
  }

  Status PrintPreview(Console& console, const WritePreview& preview) const {
    Json columns = Json::array();
    for (const auto& field : preview.schema->fields())
      columns.push_back({{"name", field->name()}, {"type", TypeName(*field->type())}});
    if (json_) {
      Json report = WithBadRows(AsJson(preview.counts));
      report["columns"] = std::move(columns);
      return PrintJson(console, report);
    }
    ARROW_RETURN_NOT_OK(PrintTable(console, columns, {"name", "type"}));
    return console.Print("dry run: " + CountsInWords(preview.counts, bad_rows_()) + "; nothing is changed");
  }

  Result<WriteResult> WriteToNew(const OpenOptions& open) {
    ARROW_ASSIGN_OR_RAISE(const auto schema, create_.Schema(input_.Options(open)));
    OpenOptions creating = open;
    const CreateOptions create = create_.Options(creating);
    ARROW_ASSIGN_OR_RAISE(auto input, Read(schema, create.key, open));
    const auto rows = std::make_shared<TrackedRows>(std::move(input));
    auto result = schema ? Table::Create(table_.path, schema, create, creating).Map([&](const Table& table) {
      return table.Write(rows, write_);
    })
                         : Table::CreateFrom(table_.path, rows, create, write_, creating);
    if (result.ok() || !Table::Exists(table_.path, open).ValueOr(false)) return result;
    // Another first write may have created the table meanwhile.
    if (!rows->begun()) return WriteToExisting(open, rows);
    return result.status().WithMessage(result.status().message(), " (the new table stays)");
  }

  Syntax about_;
  WriteOptions write_;
  TableFlags table_;
  CreateFlags create_;
  InputFlags input_;
  std::vector<std::string> files_;
  std::function<int64_t()> bad_rows_;
  bool whole_table_ = false;
  bool dry_run_ = false;
  bool json_ = false;
};

}  // namespace

void AddWriteCommands(Commands& commands) {
  commands.push_back(std::make_unique<CreateCommand>());
  const auto add = [&](WriteOperation operation, Syntax about) {
    commands.push_back(std::make_unique<WriteCommand>(operation, std::move(about)));
  };
  add(WriteOperation::kUpsert,
      {.name = "upsert",
       .summary = "Update the rows whose keys are there, and insert the others",
       .details = "A row loses to a stored one with a greater ordering value. A row whose _hoodie_is_deleted "
                  "is true\n"
                  "deletes its key. A column that is left out becomes null.",
       .examples = {
           "cowl upsert orders orders.csv --key id --ordering ts --partition dt",
           "cowl upsert orders monday.parquet tuesday.parquet",
           R"(echo '{"id": 7, "total": 9.5, "ts": 2, "dt": "2026-01-01"}' | cowl upsert orders -)"}});
  add(WriteOperation::kInsert,
      {.name = "insert",
       .summary = "Add rows without looking for their keys, filling small files first",
       .details = "It does not look for the keys, so a key that is there already becomes a duplicate; upsert "
                  "makes none.",
       .examples = {"cowl insert events events.jsonl"}});
  add(WriteOperation::kBulkInsert,
      {.name = "bulk-insert",
       .summary = "Load rows into new files without looking for their keys",
       .details = "The fastest way to load a table. It does not look for the keys, so a key that is there "
                  "already, or\n"
                  "twice in the input, becomes a duplicate; upsert makes none.",
       .examples = {"cowl bulk-insert orders export/*.parquet --key id --ordering ts --partition dt"}});
  add(WriteOperation::kOverwrite,
      {.name = "overwrite",
       .summary = "Replace the partitions that the rows fall in",
       .details = "Other partitions stay as they are, unless --all is given.",
       .examples = {"cowl overwrite orders monday.parquet", "cowl overwrite orders export/*.parquet --all"}});
  add(WriteOperation::kDelete,
      {.name = "delete",
       .summary = "Delete rows by key",
       .details = "The rows need only the key fields; partition fields narrow the search. A row that has an "
                  "ordering\n"
                  "value loses to a stored row with a greater one.",
       .examples = {
           "printf 'id\\n7\\n8\\n' | cowl delete orders -",
           "cowl read orders --where 'total = 0' --columns id,dt --format arrow | cowl delete orders -"}});
}

}  // namespace cowl::cli
