#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "cowl/error.h"
#include "cowl/table.h"

namespace cowl {

struct InputOptions {
  /// The columns of the table that the rows are meant for. Text in CSV and JSON is read as these types; the
  /// types of other columns, and of all if this is null, are inferred.
  std::shared_ptr<arrow::Schema> schema;
  /// The key fields. One is inferred as an integer or as text, so that it stays as it is written.
  std::vector<std::string> key;
  int threads = 0;                  ///< 0 means one for each core.
  std::function<bool()> cancelled;  ///< This and the next three are as in OpenOptions.
  std::function<void(std::string_view)> on_warning;
  int64_t memory_limit = 0;
  Settings storage_options;
  /// How the files are written, where they do not show it themselves. See FileOptions.
  Settings file_options;
  /// A local file that takes the bad rows, as JSON Lines. If it is empty, a bad row is an error.
  std::string bad_rows;
};

struct FileOption {
  std::string_view name;   ///< Such as "skip-lines", for which "skip_lines" will do.
  std::string_view value;  ///< A word for its value. Empty for a switch, which takes "true" or "false".
  std::string_view help;
};

/// All that InputOptions::file_options takes.
std::vector<FileOption> FileOptions();

struct Input {
  /// The rows of all files in order. It has every column that any file has, null where a file lacks it, and
  /// so none if the files are empty.
  Rows rows;
  /// For WriteOptions::describe_row: "orders.csv, line 12". Thread-safe.
  std::function<std::string(int64_t)> describe_row;
  /// For WriteOptions::set_aside. Empty unless the options name a file for bad rows.
  std::function<Status(int64_t, const arrow::RecordBatch&, std::string_view)> set_aside;
  /// How many rows have been set aside so far.
  std::function<int64_t()> bad_rows;
};

/// Opens CSV, JSON, JSON Lines, Parquet, Arrow, Avro and ORC files, plain or in gzip or zstd. A path may be a
/// folder, a pattern or a URI, and "-" is standard input. The format goes by content, then by extension. Rows
/// are read as they are consumed, in bounded memory. Text is looked through once before that, so what comes
/// through a pipe is first copied to a temporary file.
Result<Input> OpenInput(const std::vector<std::string>& paths, const InputOptions& options = {});

enum class OutputFormat : uint8_t {
  kTable,  ///< Aligned for people to read, with control characters escaped.
  kCsv,
  kJsonLines,
  kParquet,
  kArrow,  ///< An IPC stream.
};

/// "table", "csv", "jsonl", "parquet" and "arrow", in the order of the enum.
std::vector<std::string> OutputFormatNames();
Result<OutputFormat> ParseOutputFormat(std::string_view name);

struct OutputOptions {
  /// Empty or "-" is standard output. A file appears whole or not at all.
  std::string path;
  /// Unset goes by the extension of `path`, and is kTable on standard output.
  std::optional<OutputFormat> format;
  /// In CSV, puts an apostrophe before text that a spreadsheet would run as a formula.
  bool guard_formulas = false;
};

struct OutputResult {
  int64_t rows = 0;
  /// False if the reader of a pipe left before the end. That is no error, given that SIGPIPE is ignored.
  bool complete = true;
};

/// Writes rows as they arrive. What it writes as CSV or JSON Lines, OpenInput reads back as the same values,
/// but for a row of CSV that repeats the header.
Result<OutputResult> WriteOutput(const Rows& rows, const OutputOptions& options = {});

/// Text that cannot drive a terminal: invalid UTF-8, and control characters other than the line feed, become
/// `\x1b` and the like.
std::string Printable(std::string_view text);

}  // namespace cowl
