#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace cowl {

struct CsvDialect {
  char delimiter = ',';
  char quote = '"';     ///< '\0' is none.
  char escape = '\0';   ///< If there is one, a doubled quote works as well.
  bool spaced = false;  ///< Whether a space follows each delimiter.
};

struct CsvCell {
  std::string_view text;
  bool quoted = false;
};

/// Splits text into records, whatever its line ends. Arrow's parser is not used because it knows no line
/// numbers, and takes a file that is cut off inside quotes for a whole one.
class CsvParser {
 public:
  CsvParser(std::string_view text, const CsvDialect& dialect) : text_(text), dialect_(dialect) {}

  /// False at the end of the text.
  bool Next();
  /// Valid until the next record. A blank line is one empty cell.
  const std::vector<CsvCell>& cells() const { return cells_; }
  /// How many cells there are without the empty ones at the end, with which spreadsheets pad rows.
  size_t filled() const;
  /// Whether the record has nothing but delimiters and spaces.
  bool is_blank() const;
  /// What is wrong with the record, or empty.
  const std::string& problem() const { return problem_; }
  /// The record as it is written, without its line end.
  std::string_view record() const { return record_; }
  /// How many lines lie before the record, and before the next.
  int64_t lines_before() const { return lines_before_; }
  int64_t lines() const { return lines_; }
  /// Where the next record begins.
  size_t position() const { return at_; }

 private:
  size_t CellEnd(size_t from) const;
  [[gnu::noinline]] CsvCell QuotedCell();

  std::string_view text_;
  CsvDialect dialect_;
  size_t at_ = 0;
  std::vector<CsvCell> cells_;
  std::deque<std::string> unescaped_;
  std::string problem_;
  std::string_view record_;
  int64_t lines_before_ = 0;
  int64_t lines_ = 0;
};

/// The length of the whole records that `text` begins with, given that more text follows. Much quicker than
/// parsing them.
size_t WholeRecords(std::string_view text, const CsvDialect& dialect);

}  // namespace cowl
