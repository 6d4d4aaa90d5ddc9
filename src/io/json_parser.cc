#include "io/json_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include <utf8proc.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/find.h"
#include "io/input_limits.h"

namespace cowl {
namespace {

using Kind = JsonValue::Kind;

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

bool IsNumber(std::string_view word) {
  size_t at = 0;
  const auto take = [&](char one, char other) {
    const bool found = at < word.size() && (word[at] == one || word[at] == other);
    at += found ? 1 : 0;
    return found;
  };
  const auto digits = [&] {
    const size_t start = at;
    while (at < word.size() && IsDigit(word[at])) ++at;
    return at > start;
  };
  take('-', '-');
  if (!digits()) return word.substr(at) == "NaN" || word.substr(at) == "Infinity";
  if (take('.', '.') && !digits()) return false;
  if (take('e', 'E')) {
    take('+', '-');
    if (!digits()) return false;
  }
  return at == word.size();
}

}  // namespace

Result<const JsonValue*> JsonParser::Parse(std::string_view text) {
  text_ = text;
  at_ = 0;
  values_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  ARROW_RETURN_NOT_OK(Value({}, 0));
  return values_.data();
}

Result<const JsonValue*> JsonParser::ParseAll(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const JsonValue* value, Parse(text));
  if (!Trim(text.substr(at_)).empty()) return Expected("nothing more");
  return value;
}

// Most of the time of reading JSON goes here, and a call for each token would double it.
[[gnu::flatten]] Status JsonParser::Items(char close, int depth) {
  if (Take(close)) return Status::OK();
  do {
    std::string_view name;
    if (close == '}') {
      if (!Take('"')) return Expected("a name in double quotes");
      ARROW_RETURN_NOT_OK(String(name));
      if (!Take(':')) return Expected("':'");
    }
    ARROW_RETURN_NOT_OK(Value(name, depth + 1));
  } while (Take(','));
  return Take(close) ? Status::OK() : Expected(close == '}' ? "',' or '}'" : "',' or ']'");
}

Status JsonParser::Value(std::string_view name, int depth) {
  if (depth > kDeepestNesting || values_.size() >= kMostValuesInRow) [[unlikely]]
    return PastLimit(depth);
  JsonValue& value = values_.emplace_back();
  value.name = name;
  if (Take('"')) {
    value.kind = Kind::kString;
    return String(value.text);
  }
  return at_ < text_.size() && (text_[at_] == '{' || text_[at_] == '[') ? Container(depth) : Word(value);
}

Status JsonParser::Container(int depth) {
  const size_t index = values_.size() - 1;
  const size_t start = at_++;
  const bool is_object = text_[start] == '{';
  ARROW_RETURN_NOT_OK(Items(is_object ? '}' : ']', depth));
  values_[index] = {is_object ? Kind::kObject : Kind::kArray, values_.size() - index, values_[index].name,
                    text_.substr(start, at_ - start)};
  return Status::OK();
}

Status JsonParser::String(std::string_view& out) {
  const size_t end = FindAnyOf(text_, at_, '"', '\\', '\n');
  if (end == text_.size() || text_[end] != '"') return EscapedString(out);
  out = {text_.data() + at_, end - at_};
  at_ = end + 1;
  return Status::OK();
}

Status JsonParser::EscapedString(std::string_view& out) {
  for (std::string& plain = unescaped_.emplace_back();;) {
    const size_t start = at_;
    at_ = FindAnyOf(text_, at_, '"', '\\', '\n');
    if (at_ == text_.size() || text_[at_] == '\n') return Expected("a closing quote");
    out = plain.append(text_.substr(start, at_ - start));
    if (text_[at_++] == '"') return Status::OK();
    ARROW_RETURN_NOT_OK(Escape(plain));
  }
}

Status JsonParser::Escape(std::string& out) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const size_t i = at_ < text_.size() ? kLetters.find(text_[at_]) : kLetters.npos; i != kLetters.npos) {
    out += kMeanings[i];
    ++at_;
    return Status::OK();
  }
  uint32_t code = 0;
  ARROW_RETURN_NOT_OK(CodeUnit(code));
  if (code >= 0xD800 && code < 0xE000) {
    uint32_t low = 0;
    if (at_ < text_.size() && text_[at_] == '\\') {
      ++at_;
      ARROW_RETURN_NOT_OK(CodeUnit(low));
    }
    if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return Expected("both halves of a surrogate pair");
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  out.append(bytes.begin(), bytes.begin() + length);
  return Status::OK();
}

Status JsonParser::CodeUnit(uint32_t& unit) {
  if (at_ == text_.size() || text_[at_] != 'u') return Expected("an escape such as \\n or \\u00e9");
  const std::string_view digits = text_.substr(++at_, 4);
  const auto length = std::from_chars(digits.begin(), digits.end(), unit, 16).ptr - digits.begin();
  at_ += length;
  return length == 4 ? Status::OK() : Expected("four hexadecimal digits");
}

Status JsonParser::Word(JsonValue& value) {
  size_t end = at_;
  const auto ends_word = [](char c) { return c == ',' || c == '}' || c == ']' || IsSpace(c); };
  while (end < text_.size() && !ends_word(text_[end])) ++end;
  value.text = text_.substr(at_, end - at_);
  if (IsNumber(value.text)) {
    value.kind = Kind::kNumber;
  } else if (value.text == "true" || value.text == "false") {
    value.kind = Kind::kBoolean;
  } else if (value.text != "null") {
    Status error = Expected("a value");
    at_ = end;
    return error;
  }
  at_ = end;
  return Status::OK();
}

bool JsonParser::Take(char c) {
  while (at_ < text_.size() && text_[at_] != c && IsSpace(text_[at_])) ++at_;
  const bool found = at_ < text_.size() && text_[at_] == c;
  at_ += found ? 1 : 0;
  return found;
}

Status JsonParser::PastLimit(int depth) {
  if (depth > kDeepestNesting)
    return InvalidInput("the JSON is nested more deeply than the limit of ", kDeepestNesting);
  return InvalidInput("the row has more values than the limit of ", kMostValuesInRow,
                      "; does one object wrap all the rows?");
}

Status JsonParser::Expected(std::string_view what) const {
  if (at_ == text_.size()) return InvalidInput("the JSON ends where it needs ", what);
  const std::string_view rest = text_.substr(at_, 200);
  const std::string_view found = rest.substr(0, rest.find('\n'));
  return InvalidInput("the JSON needs ", what, " at ", found.empty() ? "the end of the line" : Quoted(found));
}

Result<const JsonValue*> JsonRecords::Next() {
  line_ += std::exchange(lines_, 0);
  while (true) {
    if (window_.text().empty()) {
      if (!window_.is_last()) {
        ARROW_RETURN_NOT_OK(window_.Extend());
        continue;
      }
      if (place_ == Place::kOutside) return nullptr;
      return InvalidInput("the JSON array is never closed; is the file cut short?");
    }
    const char c = window_.text()[0];
    if (c == '{' && place_ != Place::kAfterItem) return Object();
    if (c == 'n' && skips_nulls_ && place_ == Place::kOutside) {
      constexpr std::string_view kNull = "null";
      if (window_.text().size() < kNull.size() && !window_.is_last()) ARROW_RETURN_NOT_OK(window_.Extend());
      if (window_.text().starts_with(kNull)) {
        window_.Consume(kNull.size());
        continue;
      }
    }
    if (c == '[' && place_ == Place::kOutside) {
      place_ = Place::kAfterBracket;
    } else if (c == ',' && place_ == Place::kAfterItem) {
      place_ = Place::kAfterComma;
    } else if (c == ']' && (place_ == Place::kAfterItem || place_ == Place::kAfterBracket)) {
      place_ = Place::kOutside;
    } else if (!IsSpace(c)) {
      const std::string_view rest = window_.text().substr(0, window_.text().find('\n'));
      return InvalidInput("the JSON needs ",
                          place_ == Place::kAfterItem ? "',' or ']'" : "an object for each row", " at ",
                          Quoted(rest));
    }
    line_ += c == '\n' ? 1 : 0;
    window_.Consume(1);
  }
}

Result<const JsonValue*> JsonRecords::Object() {
  auto object = parser_.Parse(window_.text());
  while (!object.ok() && parser_.position() == window_.text().size() && !window_.is_last()) {
    ARROW_RETURN_NOT_OK(window_.Extend());
    object = parser_.Parse(window_.text());
  }
  const std::string_view read = window_.text().substr(0, parser_.position());
  const std::string_view whole = Trim(read);
  const int64_t lines = std::count(whole.begin(), whole.end(), '\n');
  if (!object.ok()) {
    // What is missing belongs after the last thing read, or on a line of JSON Lines that was cut short.
    lines_ = whole.find("\n{") == std::string_view::npos || place_ != Place::kOutside ? -lines : 0;
    line_ -= lines_;
    return object;
  }
  lines_ = lines;
  window_.Consume(read.size());
  if (place_ != Place::kOutside) place_ = Place::kAfterItem;
  return object;
}

Result<std::string> JsonRecords::Recover() {
  // Indented lines and closing braces belong to the object before them.
  const auto end_of_row = [&] {
    const std::string_view text = window_.text();
    size_t end = text.find('\n');
    while (end < text.size() - 1 && std::string_view(" \t}]").find(text[end + 1]) != std::string_view::npos &&
           text[0] == '{')
      end = text.find('\n', end + 1);
    return std::min(end, text.size());
  };
  while (end_of_row() + 1 >= window_.text().size() && !window_.is_last())
    ARROW_RETURN_NOT_OK(window_.Extend());
  const std::string_view passed = window_.text().substr(0, end_of_row());
  lines_ += std::count(passed.begin(), passed.end(), '\n');
  window_.Consume(passed.size());
  return std::string(Trim(passed));
}

}  // namespace cowl
