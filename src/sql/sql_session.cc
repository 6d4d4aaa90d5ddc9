#include <algorithm>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cowl/explain.h"
#include "cowl/sql.h"
#include "sql/casts.h"
#include "sql/parser.h"
#include "sql/results.h"
#include "sql/statements.h"
#include "sql/unicode.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl::sql {
namespace {

constexpr std::string_view kKeywords =
    "add all alter analyze and as asc between bigint boolean by call cascade case cast columns comment "
    "create cross "
    "database databases date decimal delete desc describe distinct double drop else end except exists "
    "explain false "
    "from full group having hudi hudi_query hudi_table_changes index inner insert intersect interval into "
    "join lateral "
    "left like limit location matched merge not null options order outer over overwrite partition "
    "partitioned "
    "partitions preCombineField primaryKey purge rename replace right select set show string table tables "
    "tblproperties temporary then timestamp true truncate union update use using values view when where with";

Result<Prepared> Prepare(Binder& binder, const ast::QueryPtr& query) {
  Relation result = binder.BindQuery(*query);
  for (Column& column : result.columns) {
    if (IsInterval(column.value.type)) column.value = Cast(binder, column.value, arrow::utf8());
  }
  return Prepared{"", result, [&binder, result] { return binder.Run(result); }};
}

template <typename Body>
concept HasRows = requires(Binder& binder, const Body& body) { Prepare(binder, body); };

Status Drain(const Rows& rows) {
  for (BatchPtr batch; rows;) {
    ARROW_RETURN_NOT_OK(rows->ReadNext(&batch));
    if (!batch) break;
  }
  return Status::OK();
}

std::string DescribeScan(const TableScan& scan) {
  constexpr auto kQueries =
      std::to_array<const char*>({"snapshot", "read-optimized", "incremental", "change data"});
  const ScanOptions& options = scan.options;
  std::string text = "Scan " + scan.label + " (" + kQueries[static_cast<size_t>(options.query)] + ")\n";
  for (const auto& [label, value] : {std::pair("as of", options.as_of), std::pair("since", options.since),
                                     std::pair("until", options.until),
                                     std::pair("columns", Join({scan.used.begin(), scan.used.end()}, ", ")),
                                     std::pair("filter", options.where)}) {
    if (!value.empty()) text += std::string("  ") + label + ": " + value + "\n";
  }
  return text;
}

Result<std::string> DescribePlan(Binder& binder, const Prepared& prepared) {
  std::string text = prepared.summary.empty() ? "" : prepared.summary + "\n";
  for (const auto& scan : binder.scans()) text += DescribeScan(*scan);
  ARROW_ASSIGN_OR_RAISE(Plan plan, binder.PlanOf(prepared.query));
  ARROW_ASSIGN_OR_RAISE(const Rows rows,
                        binder.session.engine->Run({"EXPLAIN " + plan.sql, nullptr, plan.sources}));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
  return text + AsStrings(batch->column(1))->GetString(0);
}

/// With ANALYZE the statement runs, and what its tables counted follows the plan.
Result<Rows> Run(Binder& binder, const ast::Explain& explain) {
  const auto figures = std::make_shared<Explain>();
  auto outer_figures = std::exchange(binder.session.options.explain, figures);
  const Result<Prepared> prepared = std::visit(
      [&]<typename Body>(const Body& body) -> Result<Prepared> {
        if constexpr (HasRows<Body>) return Prepare(binder, body);
        return Unsupported("EXPLAIN takes a query, INSERT, UPDATE, DELETE or MERGE");
      },
      explain.statement->body);
  binder.session.options.explain = std::move(outer_figures);
  ARROW_RETURN_NOT_OK(prepared);
  ARROW_ASSIGN_OR_RAISE(std::string text, DescribePlan(binder, *prepared));
  if (explain.analyze) {
    ARROW_ASSIGN_OR_RAISE(const Rows rows, prepared->run());
    ARROW_RETURN_NOT_OK(Drain(rows));
    text += figures->ToString();
  }
  Records lines;
  for (const std::string_view line : Split(text, '\n')) {
    if (!line.empty()) lines.push_back({std::string(line)});
  }
  return MakeRows("plan string", lines);
}

template <typename Body>
Result<Rows> Carry(Binder& binder, const Body& body) {
  if constexpr (HasRows<Body>) {
    ARROW_ASSIGN_OR_RAISE(const Prepared prepared, Prepare(binder, body));
    return prepared.run();
  } else if constexpr (std::is_same_v<decltype(Run(binder, body)), Status>) {
    ARROW_RETURN_NOT_OK(Run(binder, body));
    return nullptr;
  } else {
    return Run(binder, body);
  }
}

Result<Rows> Execute(Session& session, const ast::Statement& statement, std::string_view text) {
  if (session.options.cancelled && session.options.cancelled())
    return MakeError(ErrorKind::kCancelled, "the statement was cancelled");
  Binder binder(session);
  binder.at = statement.at;
  Rows rows;
  const Status status = Guarded([&] {
    return std::visit([&](const auto& body) { return Carry(binder, body); }, statement.body).Value(&rows);
  });
  if (status.ok()) return rows;
  if (Is(status, ErrorKind::kCancelled)) return status;
  return binder.ok() ? Locate(status, text, statement.at) : Locate(binder.error(), text, binder.error_at());
}

}  // namespace
}  // namespace cowl::sql

namespace cowl {

SqlSession::SqlSession(std::shared_ptr<Catalog> catalog, OpenOptions options)
    : session_(new sql::Session{std::move(catalog), options, std::make_shared<sql::Engine>(options)}) {}
SqlSession::SqlSession(SqlSession&&) noexcept = default;
SqlSession& SqlSession::operator=(SqlSession&&) noexcept = default;
SqlSession::~SqlSession() = default;

Result<Rows> SqlSession::Execute(std::string_view text, const std::function<Status(const Rows&)>& on_rows) {
  session_->writes.clear();
  ARROW_ASSIGN_OR_RAISE(const auto statements, sql::ParseStatements(text));
  Rows rows;
  for (const sql::ast::Statement& statement : statements) {
    if (rows) ARROW_RETURN_NOT_OK(on_rows ? on_rows(rows) : sql::Drain(rows));
    rows = nullptr;
    ARROW_ASSIGN_OR_RAISE(rows, sql::Execute(*session_, statement, text));
  }
  return rows;
}

Status SqlSession::AddView(const std::string& name, const std::shared_ptr<arrow::Table>& rows) {
  if (!rows || rows->num_columns() == 0) return InvalidInput("the view ", Quoted(name), " needs columns");
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (const FieldPtr& field : rows->schema()->fields()) {
    const auto storable = StorableSchema(arrow::Schema({arrow::field("column", field->type())}));
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          At("the column " + Quoted(field->name()),
                             sql::SqlType(storable.ok() ? (*storable)->field(0)->type() : field->type())));
    arrow::ArrayVector chunks = rows->column(static_cast<int>(fields.size()))->chunks();
    fields.push_back(arrow::field(field->name(), type));
    for (ArrayPtr& chunk : chunks) {
      ARROW_ASSIGN_OR_RAISE(chunk, ConvertInput(chunk, *fields.back()));
    }
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks), type));
  }
  sql::TemporaryView view{
      .database = session_->database,
      .rows = arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns), rows->num_rows())};
  view.definition.view.name = name;
  session_->views[Lower(name)] = std::move(view);
  return Status::OK();
}

const std::vector<WriteResult>& SqlSession::writes() const { return session_->writes; }

const std::string& SqlSession::database() const { return session_->database; }

bool SqlSession::IsComplete(std::string_view text) {
  // Text that is not UTF-8 will never get better, unlike a quote that is still open.
  if (sql::ValidUtf8Prefix(text) < text.size()) return true;
  const auto tokens = sql::Tokenize(text);
  if (!tokens.ok()) return false;
  if (tokens->size() == 1) return true;
  const sql::Token& last = (*tokens)[tokens->size() - 2];
  return last.kind == sql::Token::Kind::kSymbol && last.text == ";";
}

std::vector<std::string> SqlSession::Completions(std::string_view prefix, std::string_view text) const {
  const std::vector<std::string> none;
  std::set<std::string> matches;
  const auto offer = [&](const auto& words) {
    for (const auto& word : words) {
      if (Lower(word).starts_with(Lower(prefix))) matches.emplace(word);
    }
  };
  offer(Split(sql::kKeywords, ' '));
  offer(sql::FunctionNames());
  for (const auto& [name, view] : session_->views) offer(std::array{name});
  const auto databases = session_->catalog->Databases().ValueOr(none);
  offer(databases);

  std::set<std::string> words;
  for (const sql::Token& token : sql::Tokenize(text).ValueOr(std::vector<sql::Token>()))
    words.insert(Lower(token.text));
  for (const std::string& database : databases) {
    if (database != session_->database && !words.contains(database)) continue;
    const auto tables = session_->catalog->Tables(database).ValueOr(none);
    offer(tables);
    for (const std::string& name : tables) {
      if (!words.contains(name)) continue;
      if (const auto table = session_->Open({{database, name}}); table.ok())
        offer(table->info.schema->field_names());
    }
  }
  return {matches.begin(), matches.end()};
}

}  // namespace cowl
