#include <set>
#include <utility>

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "console.h"
#include "flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

int64_t LogBytes(const FileSliceInfo& slice) {
  int64_t bytes = 0;
  for (const auto& log : slice.logs) bytes += log.size;
  return bytes;
}

Json Columns(const arrow::Schema& schema) {
  Json columns = Json::array();
  for (const auto& field : schema.fields()) {
    columns.push_back(
        {{"name", field->name()}, {"type", TypeName(*field->type())}, {"nullable", field->nullable()}});
  }
  return columns;
}

Result<Json> Info(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto info, table.Info());
  ARROW_ASSIGN_OR_RAISE(const auto slices, table.Files());
  std::set<std::string_view> partitions;
  int64_t base_files = 0;
  int64_t log_files = 0;
  int64_t bytes = 0;
  for (const auto& slice : slices) {
    partitions.insert(slice.partition);
    base_files += slice.base.name.empty() ? 0 : 1;
    log_files += std::ssize(slice.logs);
    bytes += slice.base.size + LogBytes(slice);
  }
  return Json{{"name", info.name},
              {"path", info.path},
              {"type", info.type == TableType::kMergeOnRead ? "MERGE_ON_READ" : "COPY_ON_WRITE"},
              {"version", info.version},
              {"key", info.key},
              {"ordering", info.ordering},
              {"partition", info.partition},
              {"index", info.index},
              {"merge_rule", info.merge_rule},
              {"base_file_format", info.base_file_format},
              {"metadata_partitions", info.metadata_partitions},
              {"last_commit", info.last_commit},
              {"last_completion", info.last_completion},
              {"partitions", partitions.size()},
              {"base_files", base_files},
              {"log_files", log_files},
              {"bytes", bytes},
              {"columns", info.schema ? Columns(*info.schema) : Json::array()},
              {"settings", info.settings}};
}

Status ShowInfo(Console& console, const Json& info) {
  std::string text;
  for (const auto& [name, value] : info.items()) {
    if (name == "columns" || name == "settings") continue;
    const std::string shown = value.is_string() ? value.get<std::string>()
                              : value.is_array()
                                  ? fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), ", "))
                              : name == "bytes" ? ByteSize(value.get<int64_t>())
                                                : WithCommas(value.get<int64_t>());
    std::string label = name == "bytes" ? "size" : name;
    std::ranges::replace(label, '_', ' ');
    text += fmt::format("{:<21}{}\n", label, shown.empty() ? "none" : shown);
  }
  text += "columns";
  for (const auto& column : info["columns"]) {
    text += fmt::format("\n  {:<18} {}{}", column.value("name", ""), column.value("type", ""),
                        column.value("nullable", true) ? "" : " not null");
  }
  return console.Print(text);
}

Result<Json> Timeline(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto instants, table.Timeline());
  Json rows = Json::array();
  for (const auto& instant : instants) {
    rows.push_back({{"instant", instant.time},
                    {"completion_time", instant.completion_time},
                    {"action", instant.action},
                    {"state", instant.state},
                    {"operation", instant.operation},
                    {"inserted", instant.inserted},
                    {"updated", instant.updated},
                    {"deleted", instant.deleted},
                    {"rows_written", instant.rows_written},
                    {"files_added", instant.files_added},
                    {"files_updated", instant.files_updated},
                    {"partitions_written", instant.partitions_written},
                    {"bytes_written", instant.bytes_written}});
  }
  return rows;
}

Status ShowTimeline(Console& console, const Json& rows) {
  return PrintTable(
      console, rows,
      {"instant", "completion_time", "action", "state", "operation", "inserted", "updated", "deleted"});
}

Json AsJson(const StoredFile& file) { return {{"name", file.name}, {"size", file.size}}; }

Result<Json> Files(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, table.Files());
  Json rows = Json::array();
  for (const auto& slice : slices) {
    Json logs = Json::array();
    for (const auto& log : slice.logs) logs.push_back(AsJson(log));
    rows.push_back({{"partition", slice.partition},
                    {"file_id", slice.file_id},
                    {"base_instant", slice.base_instant},
                    {"base", slice.base.name.empty() ? Json() : AsJson(slice.base)},
                    {"logs", std::move(logs)}});
  }
  return rows;
}

Status ShowFiles(Console& console, const Json& slices) {
  Json rows = Json::array();
  for (const auto& slice : slices) {
    const auto add = [&](std::string_view kind, const Json& file) {
      rows.push_back({{"partition", slice["partition"]},
                      {"kind", kind},
                      {"bytes", file["size"]},
                      {"file", file["name"]}});
    };
    if (!slice["base"].is_null()) add("base", slice["base"]);
    for (const auto& log : slice["logs"]) add("log", log);
  }
  return PrintTable(console, rows, {"partition", "kind", "bytes", "file"});
}

class InspectCommand final : public Command {
 public:
  using Gather = Result<Json> (*)(const Table&);
  using Show = Status (*)(Console&, const Json&);

  InspectCommand(std::string name, std::string summary, Gather gather, Show show)
      : name_(std::move(name)), summary_(std::move(summary)), gather_(gather), show_(show) {}

  void Declare(Syntax& syntax) override {
    syntax.name = name_;
    syntax.summary = summary_;
    syntax.examples = {"cowl " + name_ + " orders", "cowl " + name_ + " orders --json"};
    table_.Declare(syntax);
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto facts, gather_(table));
    return json_ ? PrintJson(console, facts) : show_(console, facts);
  }

 private:
  std::string name_;
  std::string summary_;
  Gather gather_;
  Show show_;
  TableFlags table_;
  bool json_ = false;
};

}  // namespace

void AddInspectCommands(Commands& commands) {
  commands.push_back(std::make_unique<InspectCommand>("info", "Describe a table", Info, ShowInfo));
  commands.push_back(std::make_unique<InspectCommand>(
      "timeline", "List a table's recent commits and other actions", Timeline, ShowTimeline));
  commands.push_back(std::make_unique<InspectCommand>("files", "List the files of a table's current rows",
                                                      Files, ShowFiles));
}

}  // namespace cowl::cli
