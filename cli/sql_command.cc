#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <system_error>

#include <unistd.h>

#include "commands.h"
#include "console.h"
#include "cowl/sql.h"
#include "flags.h"
#include "line_editor.h"

namespace cowl::cli {
namespace {

std::string FromEnvironment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

Result<std::string> ReadScript(const std::string& path) {
  std::ifstream file;
  if (path != "-") file.open(path, std::ios::binary);
  std::istream& in = path == "-" ? std::cin : file;
  std::string text;
  for (std::string line; std::getline(in, line);) text += line + '\n';
  if (in.bad() || !in.eof())
    return Status::IOError("cannot read ", path, ": ", std::generic_category().message(errno));
  return text;
}

bool IsExit(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("; \n") + 1);
  return text == "exit" || text == "quit" || text == "EXIT" || text == "QUIT";
}

class SqlCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "sql";
    syntax.summary = "Run Spark SQL on the tables of a warehouse or a Hive metastore";
    syntax.details =
        "Semicolons separate statements, and the first that fails ends the run.\n"
        "Given no statements, it reads them from standard input, or opens a shell on a terminal.";
    syntax.examples = {"cowl sql", "cowl sql -c 'select count(*) from orders'",
                       "cowl sql -f load.sql --warehouse /data/warehouse"};
    syntax.Option("-c,--command", "TEXT", &texts_, "Run these statements; may repeat");
    syntax.Option("-f,--file", "FILE", &file_, "Run the statements in this file");
    syntax.Option("--warehouse", "DIR", &warehouse_,
                  "The folder of tables; the default is $COWL_WAREHOUSE, or else ./warehouse");
    syntax.Option("--metastore", "URI", &metastore_,
                  "Find tables in this Hive metastore instead: thrift://HOST:PORT");
    output_.Declare(syntax);
  }

  Status Run(Console& console) override {
    if (!texts_.empty() && !file_.empty()) return UsageError("give either -c or -f");
    ARROW_ASSIGN_OR_RAISE(options_, output_.Options());
    if (warehouse_.empty()) warehouse_ = FromEnvironment("COWL_WAREHOUSE", "warehouse");
    const OpenOptions open = console.open_options();
    ARROW_ASSIGN_OR_RAISE(auto catalog,
                          metastore_.empty()
                              ? Catalog::OpenWarehouse(warehouse_, open.storage_options, open.cancelled)
                              : Catalog::OpenMetastore(metastore_, open.storage_options, open.cancelled));
    SqlSession session(std::move(catalog), open);
    if (texts_.empty() && file_.empty() && isatty(STDIN_FILENO) != 0) return Shell(console, session);
    if (texts_.empty()) {
      ARROW_ASSIGN_OR_RAISE(texts_.emplace_back(), ReadScript(file_.empty() ? "-" : file_));
    }
    for (const std::string& text : texts_) ARROW_RETURN_NOT_OK(Execute(console, session, text));
    return Status::OK();
  }

 private:
  Status Execute(Console& console, SqlSession& session, const std::string& text) const {
    const auto print = [&](const Rows& rows) { return console.Print(rows, options_).status(); };
    ARROW_ASSIGN_OR_RAISE(const Rows rows, session.Execute(text, print));
    return rows ? print(rows) : Status::OK();
  }

  Status Shell(Console& console, SqlSession& session) const {
    const std::string home = FromEnvironment("HOME", "");
    LineEditor editor(
        {.history_file = home.empty() ? "" : home + "/.cowl_history",
         .is_complete = [](std::string_view text) { return IsExit(text) || SqlSession::IsComplete(text); },
         .complete = [&](std::string_view prefix,
                         std::string_view text) { return session.Completions(prefix, text); }});
    ARROW_RETURN_NOT_OK(
        console.Print("End a statement with a semicolon. Tab completes, Ctrl-C cancels and Ctrl-D leaves."));
    while (const auto text = editor.Read("cowl (" + session.database() + ")> ")) {
      if (IsExit(*text)) break;
      const Status status = Execute(console, session, *text);
      if (!status.ok()) console.Report(status.message());
      console.ClearProgress();
      Console::ClearInterrupt();
      if (Console::Interrupted()) break;
    }
    return Status::OK();
  }

  std::vector<std::string> texts_;
  std::string file_;
  std::string warehouse_;
  std::string metastore_;
  OutputFlags output_;
  OutputOptions options_;
};

}  // namespace

void AddSqlCommand(Commands& commands) { commands.push_back(std::make_unique<SqlCommand>()); }

}  // namespace cowl::cli
