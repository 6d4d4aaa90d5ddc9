#include "io/csv_parser.h"

#include <algorithm>

#include "io/find.h"
#include "io/input_limits.h"
#include "io/spelling.h"

namespace cowl {
namespace {

constexpr size_t kNever = std::string_view::npos;

bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

/// Whether the character at `at`, inside quotes, only says that the next one is meant as it is.
bool Escapes(std::string_view text, size_t at, const CsvDialect& dialect) {
  if (at + 1 >= text.size()) return false;
  if (text[at] == dialect.quote) return text[at + 1] == dialect.quote;
  return dialect.escape != '\0' && text[at] == dialect.escape &&
         (text[at + 1] == dialect.quote || text[at + 1] == dialect.escape);
}

size_t ClosingQuote(std::string_view text, size_t open, const CsvDialect& dialect, bool& has_escapes) {
  for (size_t at = open + 1; at < text.size(); ++at) {
    if (dialect.escape == '\0') at = text.find(dialect.quote, at);
    if (at == kNever) break;
    if (Escapes(text, at, dialect)) {
      has_escapes = true;
      ++at;
    } else if (text[at] == dialect.quote) {
      return at;
    }
  }
  return kNever;
}

}  // namespace

size_t CsvParser::CellEnd(size_t from) const {
  return FindAnyOf(text_, from, dialect_.delimiter, '\n', '\r');
}

[[gnu::flatten]] bool CsvParser::Next() {
  if (at_ == text_.size()) return false;
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  problem_.clear();
  lines_before_ = lines_++;
  const size_t start = at_;
  for (;; ++at_) {
    if (dialect_.spaced && at_ > start && at_ < text_.size() && text_[at_] == ' ') ++at_;
    if (at_ < text_.size() && text_[at_] == dialect_.quote && dialect_.quote != '\0') {
      cells_.push_back(QuotedCell());
    } else {
      const size_t end = CellEnd(at_);
      cells_.push_back({{text_.data() + at_, end - at_}});
      at_ = end;
    }
    if (cells_.size() > kMostColumns) [[unlikely]] {
      cells_.pop_back();
      if (problem_.empty())
        problem_ = "the row has more cells than the limit of " + std::to_string(kMostColumns);
    }
    if (at_ == text_.size() || text_[at_] != dialect_.delimiter) break;
  }
  record_ = text_.substr(start, at_ - start);
  if (at_ < text_.size()) at_ += text_.substr(at_).starts_with("\r\n") ? 2 : 1;
  return true;
}

CsvCell CsvParser::QuotedCell() {
  bool has_escapes = false;
  const size_t close = ClosingQuote(text_, at_, dialect_, has_escapes);
  if (close == kNever) {
    problem_ = "a quote is never closed; is the file cut short, or does it need --quote none?";
    at_ = text_.size();
    return {};
  }
  std::string_view cell = text_.substr(at_ + 1, close - at_ - 1);
  lines_ += std::count(cell.begin(), cell.end(), '\n');
  if (has_escapes && cells_.size() < kMostColumns) {
    std::string& plain = unescaped_.emplace_back();
    for (size_t i = 0; i < cell.size(); ++i) plain += cell[Escapes(cell, i, dialect_) ? ++i : i];
    cell = plain;
  }
  at_ = close + 1;
  if (at_ < text_.size() && text_[at_] == dialect_.delimiter) return {cell, true};
  at_ = CellEnd(at_);
  if (problem_.empty() && !TrimAll(text_.substr(close + 1, at_ - close - 1)).empty()) {
    problem_ =
        "cell " + std::to_string(cells_.size() + 1) +
        " has text after its closing quote; double a quote inside quotes, or give --escape or --quote none";
  }
  return {cell, true};
}

size_t CsvParser::filled() const {
  size_t count = cells_.size();
  while (count > 0 && TrimAll(cells_[count - 1].text).empty()) --count;
  return count;
}

bool CsvParser::is_blank() const {
  // An empty text in quotes is a value, unless it is one of a row of them.
  return filled() == 0 && (cells_.size() > 1 || !cells_[0].quoted);
}

size_t WholeRecords(std::string_view text, const CsvDialect& dialect) {
  if (text.ends_with('\r')) text.remove_suffix(1);  // A line feed may follow.
  size_t whole = 0;
  // Each round takes a stretch outside quotes, and then the quotes.
  for (size_t at = 0; at < text.size();) {
    const size_t quote = dialect.quote == '\0' ? kNever : text.find(dialect.quote, at);
    size_t end = std::min(quote, text.size());
    while (end > at && !IsLineEnd(text[end - 1])) --end;
    if (end > at) whole = end;
    if (quote == kNever) break;
    const bool opens =
        quote == 0 || IsLineEnd(text[quote - 1]) || text[quote - 1] == dialect.delimiter ||
        (dialect.spaced && quote > 1 && text[quote - 1] == ' ' && text[quote - 2] == dialect.delimiter);
    bool has_escapes = false;
    const size_t close = opens ? ClosingQuote(text, quote, dialect, has_escapes) : quote;
    if (close == kNever) break;
    at = close + 1;
  }
  return whole;
}

}  // namespace cowl
