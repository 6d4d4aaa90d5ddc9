// A CSV file is read twice, in blocks and on all threads: to see how its values are spelled, and for its
// rows.

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/csv_layout.h"
#include "io/csv_repeats.h"
#include "io/file_reader.h"
#include "io/shape.h"
#include "io/spelling.h"
#include "io/text_column.h"

namespace cowl {
namespace {

/// Whole records.
struct CsvBlock {
  int64_t offset = 0;
  int64_t size = 0;
  int64_t first_line = 0;
  int64_t lines = 0;
};

struct ParsedBlock {
  struct Bad {
    int64_t line;
    std::string problem;
    std::string text;
  };

  BatchPtr rows;
  std::vector<int64_t> lines;
  std::vector<Bad> bad;
};

/// For each kind that a block has, how many of its lines lie before the first.
using SeenRepeats = std::map<HeaderRepeat, int64_t>;

class CsvFile final : public TextFile {
 public:
  CsvFile(const Source& source, const ReadRules& rules, CsvLayout layout)
      : source_(source), rules_(rules), layout_(std::move(layout)), repeats_(layout_) {}

  Status Survey(Shape& row);
  char delimiter() const override { return layout_.dialect.delimiter; }
  Result<InputFileReaderPtr> Open(const SchemaPtr& schema, const Shape& shape) const override;

 private:
  class Reader;

  bool NextRow(CsvParser& parser, SeenRepeats& seen) const;
  Status Report(HeaderRepeat repeat, const std::string& place) const;
  bool IsWhole(const CsvParser& parser) const;
  std::string ProblemOf(const CsvParser& parser) const;
  Result<std::vector<Shape*>> MatchHeadings(Shape& row) const;
  Result<ParsedBlock> Parse(arrow::io::RandomAccessFile& file, const CsvBlock& block,
                            const arrow::Schema& schema, const Shape& shape) const;

  const Source& source_;
  const ReadRules& rules_;
  CsvLayout layout_;
  HeaderRepeats repeats_;
  std::vector<CsvBlock> blocks_;
};

bool CsvFile::NextRow(CsvParser& parser, SeenRepeats& seen) const {
  while (parser.Next()) {
    // Without a key, a row can be all nulls.
    const bool is_gap = parser.is_blank() && parser.problem().empty() &&
                        (!rules_.options.key.empty() || parser.cells().size() != layout_.headings.size());
    if (is_gap) continue;
    const HeaderRepeat repeat = repeats_.Judge(parser);
    if (repeat != HeaderRepeat::kNone) seen.try_emplace(repeat, parser.lines_before());
    if (repeat == HeaderRepeat::kNone || repeat == HeaderRepeat::kDoubtful) return true;
  }
  return false;
}

Status CsvFile::Report(HeaderRepeat repeat, const std::string& place) const {
  // It is no bad row to set aside, since all the rows after it would be misread.
  if (repeat == HeaderRepeat::kReordered) {
    return InvalidInput(place,
                        ": the header comes again with its columns in another order; give the joined "
                        "files one by one or, if this is a row, --no-header and --skip-lines");
  }
  if (repeat == HeaderRepeat::kRespelled) {
    rules_.Warn("respelled header", place +
                                        ": the header comes again in another spelling, and is left out; if "
                                        "this is a row, give --no-header and --skip-lines");
  } else if (repeat == HeaderRepeat::kDoubtful) {
    rules_.Warn(
        "doubtful header",
        place + ": the only column's name is taken as a value; if files were joined, give them one by one");
  }
  return Status::OK();
}

bool CsvFile::IsWhole(const CsvParser& parser) const {
  const size_t width = layout_.headings.size();
  return parser.problem().empty() &&
         (parser.cells().size() == width || (parser.cells().size() > width && parser.filled() <= width));
}

std::string CsvFile::ProblemOf(const CsvParser& parser) const {
  if (!parser.problem().empty()) return parser.problem();
  const size_t cells = parser.cells().size();
  const bool is_short = cells < layout_.headings.size();
  return Quoted(parser.record()) + " has " + std::to_string(cells) + (cells == 1 ? " cell" : " cells") +
         ", but the " + (rules_.no_header ? "first row or the table" : "header") + " has " +
         std::to_string(layout_.headings.size()) +
         (is_short ? "; --skip-footer and --bad-rows leave lines out"
                   : "; if it is as it should be, give --delimiter, --quote or --skip-lines");
}

Result<std::vector<Shape*>> CsvFile::MatchHeadings(Shape& row) const {
  std::vector<Shape*> shapes;
  absl::flat_hash_set<const Shape*> seen;
  for (const std::string& heading : layout_.headings) {
    ARROW_ASSIGN_OR_RAISE(shapes.emplace_back(), row.Member(heading));
    if (!seen.insert(shapes.back()).second)
      return InvalidInput("the header has ", Quoted(heading),
                          " twice; if it is no header, give --no-header or --skip-lines");
  }
  return shapes;
}

Status CsvFile::Survey(Shape& row) {
  const auto at_line = [&](int64_t line) { return RowPlace{source_.name(), "line", line}.ToString(); };
  ARROW_ASSIGN_OR_RAISE(const auto shapes, At(at_line(layout_.header_line), MatchHeadings(row)));
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, source_.Open());
  int64_t offset = layout_.begin;
  int64_t line = layout_.first_line;
  while (offset < layout_.end) {
    ARROW_RETURN_NOT_OK(rules_.CheckCancelled());
    const size_t first = blocks_.size();
    std::vector<BufferPtr> texts;
    while (offset < layout_.end && std::ssize(texts) < 2 * rules_.options.threads) {
      auto text = ReadCsvBlock(*file, layout_, offset, rules_.batch_bytes / 8);
      if (!text.ok() && texts.empty()) return At(at_line(line), text.status());
      if (!text.ok()) break;  // Its line is known in the next round.
      if ((*text)->size() == 0) return Corrupt(source_.name(), ": the file has shrunk while it was read");
      blocks_.push_back({offset, texts.emplace_back(*text)->size()});
      offset += blocks_.back().size;
    }
    std::vector<std::vector<Looks>> looks(texts.size(), std::vector<Looks>(shapes.size()));
    std::vector<SeenRepeats> repeats(texts.size());
    ARROW_RETURN_NOT_OK(ParallelFor(rules_.options.threads, texts.size(), [&](size_t block) {
      CsvParser parser(std::string_view(*texts[block]), layout_.dialect);
      std::vector<Looks> seen(shapes.size());
      while (NextRow(parser, repeats[block])) {
        if (!IsWhole(parser)) continue;
        for (size_t i = 0; i < shapes.size(); ++i)
          seen[i] |= shapes[i]->LookOfCell(parser.cells()[i].text, parser.cells()[i].quoted, seen[i]);
      }
      looks[block] = std::move(seen);
      blocks_[first + block].lines = parser.lines();
      return Status::OK();
    }));
    for (size_t block = 0; block < texts.size(); ++block) {
      for (const auto& [repeat, lines_before] : repeats[block])
        ARROW_RETURN_NOT_OK(Report(repeat, at_line(line + lines_before)));
      blocks_[first + block].first_line = std::exchange(line, line + blocks_[first + block].lines);
      for (size_t i = 0; i < shapes.size(); ++i) shapes[i]->Add(looks[block][i]);
    }
  }
  return Status::OK();
}

Result<ParsedBlock> CsvFile::Parse(arrow::io::RandomAccessFile& file, const CsvBlock& block,
                                   const arrow::Schema& schema, const Shape& shape) const {
  constexpr int64_t kRowsToSizeBy = 256;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr text, file.ReadAt(block.offset, block.size));
  if (text->size() != block.size) return Corrupt(source_.name(), ": the file has shrunk while it was read");
  TextRows rows(schema, shape, rules_, !source_.is_utf8());
  std::vector<TextColumn*> columns;
  columns.reserve(layout_.headings.size());
  for (const std::string& heading : layout_.headings) columns.push_back(rows.columns().Member(heading));

  ParsedBlock parsed;
  CsvParser parser(std::string_view(*text), layout_.dialect);
  SeenRepeats reported;
  while ((parsed.bad.empty() || rules_.bad_rows) && NextRow(parser, reported)) {
    const int64_t line = block.first_line + parser.lines_before();
    if (!IsWhole(parser)) {
      parsed.bad.push_back({line, ProblemOf(parser), std::string(parser.record())});
      continue;
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i] != nullptr) columns[i]->AppendCell(parser.cells()[i].text, parser.cells()[i].quoted);
    }
    rows.columns().EndStruct();
    if (std::string problem = rows.EndRow(); !problem.empty()) {
      parsed.bad.push_back({line, std::move(problem), std::string(parser.record())});
    } else {
      parsed.lines.push_back(line);
    }
    if (rows.columns().length() == kRowsToSizeBy)
      rows.columns().Expect(block.size / static_cast<int64_t>(parser.position()));
  }
  ARROW_ASSIGN_OR_RAISE(parsed.rows, rows.Finish());
  return parsed;
}

class CsvFile::Reader final : public InputFileReader {
 public:
  Reader(const CsvFile& csv, FilePtr file, SchemaPtr schema, const Shape& shape)
      : csv_(csv), file_(std::move(file)), schema_(std::move(schema)), shape_(shape) {}

  Result<BatchPtr> Next(std::vector<int64_t>& places) override {
    const ReadRules& rules = csv_.rules_;
    if (ready_.empty()) {
      ARROW_RETURN_NOT_OK(rules.CheckCancelled());
      ready_.resize(std::min<size_t>(rules.options.threads, csv_.blocks_.size() - next_));
      if (ready_.empty()) return nullptr;
      ARROW_RETURN_NOT_OK(ParallelFor(rules.options.threads, ready_.size(), [&](size_t i) {
        return csv_.Parse(*file_, csv_.blocks_[next_ + i], *schema_, shape_).Value(&ready_[i]);
      }));
      next_ += ready_.size();
    }
    ParsedBlock parsed = std::move(ready_.front());
    ready_.pop_front();
    for (const auto& bad : parsed.bad)
      ARROW_RETURN_NOT_OK(rules.Reject({csv_.source_.name(), "line", bad.line}, bad.problem, bad.text));
    places = std::move(parsed.lines);
    return parsed.rows;
  }

 private:
  const CsvFile& csv_;
  FilePtr file_;
  SchemaPtr schema_;
  const Shape& shape_;
  size_t next_ = 0;
  std::deque<ParsedBlock> ready_;
};

Result<InputFileReaderPtr> CsvFile::Open(const SchemaPtr& schema, const Shape& shape) const {
  ARROW_ASSIGN_OR_RAISE(FilePtr file, source_.Open());
  return std::make_unique<Reader>(*this, std::move(file), schema, shape);
}

}  // namespace

Result<std::unique_ptr<TextFile>> SurveyCsvFile(const Source& source, const ReadRules& rules, Shape& row) {
  ARROW_ASSIGN_OR_RAISE(CsvLayout layout, FindCsvLayout(source, rules));
  auto file = std::make_unique<CsvFile>(source, rules, std::move(layout));
  ARROW_RETURN_NOT_OK(file->Survey(row));
  return file;
}

}  // namespace cowl
