#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cowl/io.h"
#include "io/file_reader.h"
#include "io/shape.h"

namespace cowl {

/// Files that have been looked through, and can be read as one run of rows any number of times.
class InputSet : public std::enable_shared_from_this<InputSet> {
 public:
  /// Every path must lead to at least one file.
  static Result<std::vector<ListedFile>> List(const std::vector<std::string>& paths,
                                              const Settings& storage_options,
                                              const std::function<bool()>& cancelled);
  static Result<std::shared_ptr<const InputSet>> Survey(std::vector<ListedFile> files, ReadRules rules);

  const SchemaPtr& schema() const { return schema_; }
  /// For rows that go to a table as they are. A query can unwrap them itself.
  Status RefuseWrappers() const;
  Input Read() const;

 private:
  class Reader;

  struct File {
    Source source;
    Shape shape;                     ///< Of its text, and of the values in its path.
    std::unique_ptr<TextFile> text;  ///< Null if it states its own types.
    std::vector<PathValue> path_values;
  };

  Status SurveyFile(File& file, arrow::FieldVector& columns) const;
  Status Unite(arrow::FieldVector& columns, const arrow::FieldVector& more) const;

  ReadRules rules_;
  NameIndex known_;
  std::deque<File> files_;
  SchemaPtr schema_;
  SchemaPtr text_schema_;  ///< The columns of all text, which are among those of schema_.
};

}  // namespace cowl
