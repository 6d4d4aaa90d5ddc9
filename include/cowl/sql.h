#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cowl/catalog.h"
#include "cowl/error.h"
#include "cowl/options.h"
#include "cowl/table.h"

namespace cowl {

namespace sql {
struct Session;
}

/// Runs Spark SQL on the tables of a catalog, as docs/sql.md describes. A session remembers its current
/// database, its settings and its temporary views. Use it from one thread at a time.
class SqlSession {
 public:
  /// Every table is opened with `options`, to which `set` adds.
  explicit SqlSession(std::shared_ptr<Catalog> catalog, OpenOptions options = {});
  SqlSession(SqlSession&&) noexcept;
  SqlSession& operator=(SqlSession&&) noexcept;
  ~SqlSession();

  /// Runs statements, which semicolons separate, and stops at the first that fails. If any of them does not
  /// parse, none runs. Each change is one commit, and an error says where in `text` it lies.
  ///
  /// Returns the rows of the last statement, or null if it is of a kind that has none. They are computed as
  /// they are read, and may outlive the session. The rows of earlier statements go to `on_rows`, if given.
  Result<Rows> Execute(std::string_view text, const std::function<Status(const Rows&)>& on_rows = {});

  /// What each statement of the last Execute that writes rows did, up to any that failed.
  const std::vector<WriteResult>& writes() const;

  /// Makes rows in memory the temporary view `name`, in place of any other of that name.
  Status AddView(const std::string& name, const std::shared_ptr<arrow::Table>& rows);

  const std::string& database() const;

  /// Whether an editor should stop collecting lines: the text is blank or ends with a statement's semicolon.
  static bool IsComplete(std::string_view text);
  /// The sorted keywords and names that start with `prefix`, among them the columns of tables in `text`.
  std::vector<std::string> Completions(std::string_view prefix, std::string_view text) const;

 private:
  std::unique_ptr<sql::Session> session_;
};

}  // namespace cowl
