#include "io/csv_layout.h"

#include <algorithm>
#include <tuple>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/encoding.h"
#include "io/input_limits.h"
#include "io/names.h"

namespace cowl {
namespace {

constexpr int64_t kSampleBytes = 256 << 10;
constexpr size_t kSampleRecords = 100;

/// One of the first records that are not blank.
struct Sampled {
  size_t offset = 0;
  int64_t lines_before = 0;
  size_t width = 0;
  size_t filled = 0;
  size_t values = 0;   ///< Cells that are not blank.
  size_t columns = 0;  ///< Cells that name a column of the table.
  size_t keys = 0;     ///< Cells that name a key field.
  bool follows_gap = false;
  bool is_sound = false;
  bool has_numbers = false;
  bool starts_blank = false;
  bool starts_quoted = false;
  bool is_comment = false;
};

class HeaderFinder {
 public:
  explicit HeaderFinder(const ReadRules& rules) : rules_(rules) {
    if (rules.options.schema) columns_ = NameIndex(rules.known, false);
    for (const auto& key : rules.options.key) keys_.Add(Split(key, '.').front(), 0);
  }

  /// The sample's header in this dialect, and how well the dialect explains the sample.
  auto Judge(std::string_view text, const CsvDialect& dialect) const {
    const std::vector<Sampled> records = Sample(text, dialect);
    const size_t index = rules_.skip_lines || rules_.no_header || records.empty() ? 0 : HeaderAmong(records);
    const Sampled header = records.empty() ? Sampled() : records[index];
    const auto fits = [&](const Sampled& row) {
      return header.filled > 1 && row.is_sound && row.width >= header.filled && row.filled <= header.width;
    };
    const auto rows = std::count_if(records.begin() + static_cast<ptrdiff_t>(index), records.end(), fits);
    const auto sound =
        std::count_if(records.begin(), records.end(), [](const Sampled& row) { return row.is_sound; });
    return std::pair(std::tuple(header.columns + header.keys, rows, header.filled > 1, sound,
                                header.starts_quoted, header.filled),
                     header);
  }

 private:
  std::vector<Sampled> Sample(std::string_view text, const CsvDialect& dialect) const {
    std::vector<Sampled> records;
    CsvParser parser(text, dialect);
    bool follows_gap = false;
    for (size_t offset = 0; records.size() < kSampleRecords && parser.Next(); offset = parser.position()) {
      if (parser.is_blank()) {
        follows_gap = true;
        continue;
      }
      const CsvCell& first = parser.cells().front();
      Sampled& record = records.emplace_back(Sampled{.offset = offset,
                                                     .lines_before = parser.lines_before(),
                                                     .width = parser.cells().size(),
                                                     .filled = parser.filled(),
                                                     .follows_gap = std::exchange(follows_gap, false),
                                                     .is_sound = parser.problem().empty(),
                                                     .starts_blank = first.text.empty(),
                                                     .starts_quoted = first.quoted,
                                                     .is_comment = first.text.starts_with('#')});
      for (const CsvCell& cell : parser.cells()) {
        const std::string_view word = TrimAll(cell.text);
        if (word.empty()) continue;
        ++record.values;
        if (word.size() > kLongestHeading) continue;
        record.columns += rules_.options.schema && columns_.Find(word) >= 0 ? 1 : 0;
        record.keys += keys_.Find(word) >= 0 ? 1 : 0;
        record.has_numbers |= PlainNumberLook(word) != look::kText;
      }
    }
    return records;
  }

  /// The first record, unless a later one is plainly the header.
  size_t HeaderAmong(const std::vector<Sampled>& records) const {
    const Sampled& first = records.front();
    if (first.values > 1 && first.columns * 2 > first.values) return 0;
    size_t best = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      const Sampled& record = records[i];
      const bool names_columns =
          rules_.options.schema ? record.columns * 2 > record.values || record.keys > 0 : record.keys > 0;
      if (names_columns && record.columns + record.keys > records[best].columns + records[best].keys)
        best = i;
    }
    if (records[best].columns + records[best].keys > 0) return best;

    // With no names to go by, a title is a lone cell that something sets apart from the rest.
    size_t index = 0;
    while (index < records.size() && ((records[index].values == 1 && !records[index].starts_blank) ||
                                      (records[index].is_comment && records[index].width == 1)))
      ++index;
    if (index == 0 || index == records.size() || records[index].has_numbers) return 0;
    return records[index].follows_gap || records[index - 1].width > 1 || records[index - 1].is_comment ? index
                                                                                                       : 0;
  }

  static constexpr size_t kLongestHeading = 300;

  const ReadRules& rules_;
  NameIndex columns_;
  NameIndex keys_;
};

/// Whether each delimiter of the line has a space after it.
bool IsSpaced(std::string_view line, char delimiter) {
  const size_t first = line.find(delimiter);
  return delimiter != ' ' && first != std::string_view::npos && line.substr(first + 1).starts_with(' ');
}

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

/// Chooses the dialect, and moves the layout's start to the header.
void FindHeader(std::string_view text, std::string_view delimiters, const std::string& file,
                const ReadRules& rules, CsvLayout& layout) {
  const HeaderFinder finder(rules);
  std::optional<decltype(finder.Judge(text, {}))> best;
  for (const char delimiter : delimiters) {
    for (const auto& [quote, escape] : {std::pair('"', '\0'), {'"', '\\'}, {'\'', '\0'}}) {
      const auto is_absent = [&](char c) {
        return c != '\0' && c != '"' && text.find(c) == std::string_view::npos;
      };
      if (best && (is_absent(delimiter) || is_absent(quote) || is_absent(escape))) continue;
      CsvDialect dialect{delimiter, rules.quote.value_or(quote), rules.escape.value_or(escape)};
      if (dialect.escape == dialect.quote) dialect.escape = '\0';
      auto judged = finder.Judge(text, dialect);
      dialect.spaced = IsSpaced(FirstLine(text.substr(judged.second.offset)), delimiter);
      if (dialect.spaced) judged = finder.Judge(text, dialect);
      // Apostrophes are common in text, so only a header in them makes them quotes.
      if (!rules.quote && quote == '\'' && !judged.second.starts_quoted) continue;
      if (best && judged.first <= best->first) continue;
      best = judged;
      layout.dialect = dialect;
    }
  }
  const Sampled& header = best->second;
  layout.begin += static_cast<int64_t>(header.offset);
  layout.first_line += header.lines_before;
  const std::string_view above = text.substr(0, header.offset);
  if (const size_t title = above.find_first_not_of(std::string("\r\n\t ") + layout.dialect.delimiter);
      title != std::string_view::npos) {
    rules.Warn("title",
               file + ": the header is line " + std::to_string(layout.first_line) + ", and " +
                   Quoted(FirstLine(above.substr(title))) +
                   " and any other line above it are left out; --skip-lines says how many there are");
  }
}

Status SkipLines(arrow::io::RandomAccessFile& file, int64_t count, CsvLayout& layout) {
  const CsvLayout lines{.dialect = {.quote = '\0'}, .end = layout.end};
  while (count > 0 && layout.begin < layout.end) {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr block, ReadCsvBlock(file, lines, layout.begin, kSampleBytes));
    CsvParser parser(std::string_view(*block), lines.dialect);
    while (count > 0 && parser.Next()) --count;
    layout.begin += static_cast<int64_t>(parser.position());
    layout.first_line += parser.lines();
  }
  return Status::OK();
}

Status ReadHeadings(arrow::io::RandomAccessFile& file, const ReadRules& rules, CsvLayout& layout) {
  layout.header_line = layout.first_line;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr block, ReadCsvBlock(file, layout, layout.begin, kSampleBytes));
  CsvParser parser(std::string_view(*block), layout.dialect);
  if (!parser.Next() || parser.is_blank()) {
    const bool has_more = std::string_view(*block).find_first_not_of(
                              std::string("\r\n\t ") + layout.dialect.delimiter) != std::string_view::npos;
    if (has_more || layout.begin + block->size() < layout.end)
      return InvalidInput("there is no header here; --skip-lines says where it is");
    layout.begin = layout.end;
    return Status::OK();
  }
  if (!parser.problem().empty()) return InvalidInput(parser.problem());
  if (rules.no_header && rules.options.schema) {
    layout.headings = rules.options.schema->field_names();
    return Status::OK();
  }
  for (size_t i = 0; i < (rules.no_header ? parser.cells().size() : parser.filled()); ++i) {
    const std::string_view heading = rules.no_header ? "" : TrimAll(parser.cells()[i].text);
    if (!IsUtf8(heading))
      return InvalidInput("the header is not valid UTF-8; --encoding names another encoding");
    layout.headings.push_back(HeadingOf(heading, i));
  }
  if (rules.no_header) return Status::OK();
  layout.header = parser.record();
  layout.begin += static_cast<int64_t>(parser.position());
  layout.first_line += parser.lines();
  return Status::OK();
}

bool IsTotal(std::string_view line, const CsvDialect& dialect) {
  CsvParser parser(line, dialect);
  if (!parser.Next() || parser.cells().size() == 1) return false;
  for (const CsvCell& cell : parser.cells()) {
    const std::string word = Lower(ColumnNameOf(TrimAll(cell.text)));
    if (!word.empty()) return word == "total" || word == "totals" || word == "grand_total";
  }
  return false;
}

/// Moves the layout's end to before the footer.
Status FindFooter(arrow::io::RandomAccessFile& file, const ReadRules& rules, CsvLayout& layout) {
  const int64_t start = std::max(layout.begin, layout.end - kSampleBytes);
  if (start == layout.end || rules.skip_footer == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const BufferPtr tail, file.ReadAt(start, layout.end - start));
  std::string_view text(*tail);
  for (int64_t left = rules.skip_footer.value_or(1); left > 0; --left) {
    text = text.substr(0, text.find_last_not_of(std::string("\r\n\t ") + layout.dialect.delimiter) + 1);
    const size_t line = text.find_last_of("\r\n") + 1;
    if (!rules.skip_footer) {
      if (line == 0 || !IsTotal(text.substr(line), layout.dialect)) return Status::OK();
      return InvalidInput(
          "the last line, ", Quoted(text.substr(line)),
          ", looks like a total; --skip-footer 1 leaves it out, and --skip-footer 0 keeps it");
    }
    if (line == 0 && start > layout.begin)
      return InvalidInput("the footer is longer than ", kSampleBytes >> 10, " KiB");
    text = text.substr(0, line);
    if (text.empty()) break;
  }
  layout.end = start + std::ssize(text);
  return Status::OK();
}

Status FindRows(arrow::io::RandomAccessFile& file, const std::string& name, const ReadRules& rules,
                CsvLayout& layout) {
  ARROW_ASSIGN_OR_RAISE(layout.end, file.GetSize());
  ARROW_ASSIGN_OR_RAISE(BufferPtr head, file.ReadAt(0, std::min<int64_t>(layout.end, 16)));
  if (std::string_view(*head).starts_with(kByteOrderMark)) layout.begin = kByteOrderMark.size();
  std::string delimiters = ",;\t|";
  // A line such as "sep=;" is there for Excel.
  const std::string_view hint = FirstLine(std::string_view(*head).substr(layout.begin));
  const bool has_hint = hint.size() == 5 && hint.starts_with("sep=");
  if (has_hint) delimiters = hint.back();
  if (rules.delimiter != '\0') delimiters = rules.delimiter;
  ARROW_RETURN_NOT_OK(
      SkipLines(file, std::max<int64_t>(rules.skip_lines.value_or(0), has_hint ? 1 : 0), layout));
  if (layout.begin == layout.end) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(head, file.ReadAt(layout.begin, std::min(kSampleBytes, layout.end - layout.begin)));
  std::string_view sample(*head);
  if (const size_t last = sample.find_last_of("\r\n");
      head->size() == kSampleBytes && last != std::string_view::npos)
    sample = sample.substr(0, last);
  FindHeader(sample, delimiters, name, rules, layout);
  return ReadHeadings(file, rules, layout);
}

}  // namespace

std::string HeadingOf(std::string_view cell, size_t column) {
  return cell.empty() ? "_c" + std::to_string(column) : std::string(cell);
}

Result<BufferPtr> ReadCsvBlock(arrow::io::RandomAccessFile& file, const CsvLayout& layout, int64_t offset,
                               int64_t bytes) {
  for (;; bytes = std::min<int64_t>(4 * bytes, kLongestRow)) {
    if (offset + bytes >= layout.end) return file.ReadAt(offset, layout.end - offset);
    ARROW_ASSIGN_OR_RAISE(const BufferPtr block, file.ReadAt(offset, bytes));
    const size_t whole = WholeRecords(std::string_view(*block), layout.dialect);
    if (whole > 0) return arrow::SliceBuffer(block, 0, static_cast<int64_t>(whole));
    if (bytes == kLongestRow) return RowTooLong();
  }
}

Result<CsvLayout> FindCsvLayout(const Source& source, const ReadRules& rules) {
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, source.Open());
  CsvLayout layout;
  const Status status = FindRows(*file, source.name(), rules, layout);
  ARROW_RETURN_NOT_OK(At(RowPlace{source.name(), "line", layout.first_line}.ToString(), status));
  ARROW_RETURN_NOT_OK(At(source.name(), FindFooter(*file, rules, layout)));
  return layout;
}

}  // namespace cowl
