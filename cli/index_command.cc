#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "console.h"
#include "flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

class IndexCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "index";
    syntax.summary = "List, create, drop or verify the indexes of a table's metadata table";
    syntax.details =
        "NAME is files, column_stats, partition_stats, bloom_filters or record_index. Any other name, with\n"
        "--columns, makes a secondary index. Creating an index that is there builds it anew; creating files, "
        "or\n"
        "giving no name, rebuilds them all. Verify compares each with the data, and exits 1 if one differs.";
    syntax.examples = {"cowl index orders list", "cowl index orders create column_stats --columns amount,ts",
                       "cowl index orders create by_customer --columns customer",
                       "cowl index orders drop by_customer", "cowl index orders verify"};
    table_.Declare(syntax);
    syntax.Argument("ACTION", &action_, "What to do").OneOf({"list", "create", "drop", "verify"});
    syntax.Argument("NAME", &name_, "The index to create or drop").Optional();
    syntax.Option("--columns", "A,B", &columns_, "The column of a secondary index, or those of column_stats");
    syntax.Flag("--per-partition", &per_partition_,
                "For record_index: keep the keys of each partition apart");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    if (action_ != "create" && (!columns_.empty() || per_partition_)) {
      return UsageError("--columns and --per-partition go with create");
    }
    if (name_.empty() && (action_ == "drop" || !columns_.empty() || per_partition_)) {
      return UsageError(action_ + " needs the NAME of an index");
    }
    if (!name_.empty() && (action_ == "list" || action_ == "verify"))
      return UsageError(action_ + " takes no NAME");
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    if (action_ == "verify") return Verify(table, console);
    if (action_ == "drop") return Drop(table, console);
    if (action_ == "create") {
      IndexOptions options{.columns = ParseNames(columns_)};
      if (per_partition_) options.per_partition = true;
      ARROW_RETURN_NOT_OK(table.CreateIndex(name_.empty() ? "files" : name_, options));
    }
    return List(table, console);
  }

 private:
  Status List(const Table& table, Console& console) const {
    ARROW_ASSIGN_OR_RAISE(const auto indexes, table.ListIndexes());
    Json rows = Json::array();
    for (const auto& index : indexes) {
      Json row = {{"name", index.name},
                  {"type", index.type},
                  {"columns", index.columns},
                  {"per_partition", index.per_partition},
                  {"file_groups", index.file_groups},
                  {"bytes", index.bytes}};
      if (!json_) {
        row["type"] = index.type + (index.per_partition ? ", per partition" : "");
        row["columns"] = fmt::format("{}", fmt::join(index.columns, ", "));
        row["size"] = ByteSize(index.bytes);
      }
      rows.push_back(std::move(row));
    }
    if (json_) return PrintJson(console, rows);
    if (indexes.empty()) return console.Print("the table has no metadata table");
    return PrintTable(console, rows, {"name", "type", "file_groups", "size", "columns"});
  }

  Status Drop(const Table& table, Console& console) const {
    ARROW_ASSIGN_OR_RAISE(const auto dropped, table.DropIndex(name_));
    if (json_) return PrintJson(console, {{"dropped", dropped}});
    return console.Print(fmt::format("dropped {}", fmt::join(dropped, ", ")));
  }

  Status Verify(const Table& table, Console& console) const {
    ARROW_ASSIGN_OR_RAISE(const auto checks, table.VerifyIndexes());
    Json rows = Json::array();
    std::vector<std::string> lines;
    std::vector<std::string> wrong;
    for (const auto& check : checks) {
      rows.push_back({{"name", check.name},
                      {"entries", check.entries},
                      {"differences", check.differences},
                      {"examples", check.examples}});
      if (check.differences > 0) wrong.push_back(check.name);
      lines.push_back(fmt::format("{}: {}, {} compared", check.name,
                                  check.differences > 0 ? Counted(check.differences, "difference") : "ok",
                                  WithCommas(check.entries)));
      for (const auto& example : check.examples) lines.push_back("  " + example);
    }
    if (checks.empty()) lines.emplace_back("the table has no metadata table");
    ARROW_RETURN_NOT_OK(json_ ? PrintJson(console, rows)
                              : console.Print(fmt::format("{}", fmt::join(lines, "\n"))));
    if (wrong.empty()) return Status::OK();
    return Status::Invalid(
        fmt::format("the data differs from {}. To rebuild the indexes: cowl index {} create files",
                    fmt::join(wrong, ", "), table_.path));
  }

  TableFlags table_;
  std::string action_;
  std::string name_;
  std::vector<std::string> columns_;
  bool per_partition_ = false;
  bool json_ = false;
};

}  // namespace

void AddIndexCommand(Commands& commands) { commands.push_back(std::make_unique<IndexCommand>()); }

}  // namespace cowl::cli
