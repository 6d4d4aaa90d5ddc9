#include "create_flags.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cowl/io.h"
#include "flags.h"

namespace cowl::cli {
namespace {

std::string Joined(const std::vector<std::string>& names) { return fmt::format("{}", fmt::join(names, ",")); }

Status CheckSame(std::string_view flag, const std::string& given, const std::string& stored) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  if (given.empty() || std::ranges::equal(given, stored, {}, lower, lower)) return Status::OK();
  return Status::Invalid(flag, " ", given, " does not match the table, which has ",
                         stored.empty() ? "none" : stored);
}

}  // namespace

void CreateFlags::Declare(Syntax& syntax) {
  const size_t first = syntax.parameters.size();
  syntax.Option("--schema", "COLUMNS", &schema, "As in Spark: 'id int, name string, tags array<string>'");
  syntax.Option("--like", "FILE", &like, "Take the columns from this file");
  syntax.Option("--key", "FIELDS", &key, "What identifies a row; without it rows can only be appended");
  syntax.Option("--ordering", "FIELDS", &ordering,
                "Of two rows with one key the greater value wins (default: the later row)");
  syntax.Option("--partition", "FIELDS", &partition, "What divides the rows into folders");
  syntax.Option("--type", "TYPE", &type, "Copy-on-write (default) or merge-on-read").OneOf({"cow", "mor"});
  syntax.Option("--table-version", "N", &version, "9 (default) needs Hudi 1.1, 8 needs 1.0, and 6 needs 0.14")
      .OneOf({"6", "8", "9"});
  syntax.Option("--index", "INDEX", &index,
                "bloom (default), simple, global-bloom, global-simple, bucket, record, inmemory or hbase");
  for (size_t i = first; i < syntax.parameters.size(); ++i) syntax.parameters[i].group = "A NEW TABLE";
}

bool CreateFlags::any() const {
  return !(schema + like + type + version + index).empty() ||
         key.size() + ordering.size() + partition.size() > 0;
}

Result<std::shared_ptr<arrow::Schema>> CreateFlags::Schema(InputOptions input) const {
  if (!schema.empty() && !like.empty()) return UsageError("give --schema or --like, not both");
  if (!schema.empty()) return ParseSchema(schema);
  if (like.empty()) return nullptr;
  input.key = ParseNames(key);
  input.bad_rows.clear();
  ARROW_ASSIGN_OR_RAISE(const auto file, OpenInput({like}, input));
  return file.rows->schema();
}

CreateOptions CreateFlags::Options(OpenOptions& open) const {
  CreateOptions options{.key = ParseNames(key),
                        .ordering = ParseNames(ordering),
                        .partition = ParseNames(partition),
                        .type = type == "mor" ? TableType::kMergeOnRead : TableType::kCopyOnWrite,
                        .index = index,
                        .settings = std::exchange(open.settings, {})};
  if (!version.empty()) options.version = std::stoi(version);
  return options;
}

void CreateFlags::SetIndex(Settings& settings) const {
  if (index.empty()) return;
  std::string name = index == "record" ? "record-index" : index;
  for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  settings.try_emplace("hoodie.index.type", name);
}

Status CreateFlags::CheckAgainst(const TableInfo& table) const {
  ARROW_RETURN_NOT_OK(CheckSame("--key", Joined(ParseNames(key)), Joined(table.key)));
  ARROW_RETURN_NOT_OK(CheckSame("--ordering", Joined(ParseNames(ordering)), Joined(table.ordering)));
  ARROW_RETURN_NOT_OK(CheckSame("--partition", Joined(ParseNames(partition)), Joined(table.partition)));
  ARROW_RETURN_NOT_OK(CheckSame("--type", type, table.type == TableType::kMergeOnRead ? "mor" : "cow"));
  return CheckSame("--table-version", version, std::to_string(table.version));
}

}  // namespace cowl::cli
