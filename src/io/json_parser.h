#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.h"

namespace cowl {

/// One value in a flat array of them, in which a container is followed by all that it holds.
struct JsonValue {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  /// For `for (auto* item = value.first(); item != value.after(); item = item->after())`.
  const JsonValue* first() const { return this + 1; }
  const JsonValue* after() const { return this + span; }

  Kind kind = Kind::kNull;
  size_t span = 1;
  std::string_view name;  ///< Within an object.
  std::string_view text;  ///< A string's characters; anything else as it is written.
};

/// Parses one JSON value. Unlike the JSON libraries it keeps each number's digits, which a decimal or a text
/// column needs, and takes the NaN and Infinity that Python writes.
class JsonParser {
 public:
  /// Parses the value that `text` begins with. The result lasts until the next call.
  Result<const JsonValue*> Parse(std::string_view text);
  /// As Parse, when nothing else may follow.
  Result<const JsonValue*> ParseAll(std::string_view text);
  /// How far it got. After an error at the end of the text, more text may mend it.
  size_t position() const { return at_; }

 private:
  Status Value(std::string_view name, int depth);
  Status Items(char close, int depth);
  /// Fills in the last value.
  [[gnu::noinline]] Status Container(int depth);
  Status String(std::string_view& out);
  [[gnu::noinline]] Status EscapedString(std::string_view& out);
  Status Escape(std::string& out);
  Status CodeUnit(uint32_t& unit);
  Status Word(JsonValue& value);
  /// Skips spaces, then `c` if it is next.
  bool Take(char c);
  [[gnu::noinline]] static Status PastLimit(int depth);
  [[gnu::noinline]] Status Expected(std::string_view what) const;

  std::string_view text_;
  size_t at_ = 0;
  std::vector<JsonValue> values_;
  std::deque<std::string> unescaped_;
};

/// The objects of a file, which follow one another as in JSON Lines, or stand in an array.
class JsonRecords {
 public:
  explicit JsonRecords(TextWindow window) : window_(std::move(window)) {}

  /// Null at the end of the file. Valid until the next call.
  Result<const JsonValue*> Next();
  /// Lets `null` stand between the objects.
  void SkipNulls() { skips_nulls_ = true; }
  /// Where the object begins or, after an error, where that is.
  int64_t line() const { return line_; }

  /// Whether there is a sure place to go on from after an error, which in an array there is not.
  bool CanRecover() const { return place_ == Place::kOutside; }
  /// Passes over the row that had the error, and returns its text.
  Result<std::string> Recover();

 private:
  enum class Place : uint8_t { kOutside, kAfterBracket, kAfterItem, kAfterComma };

  Result<const JsonValue*> Object();

  TextWindow window_;
  JsonParser parser_;
  Place place_ = Place::kOutside;
  bool skips_nulls_ = false;
  int64_t line_ = 1;
  int64_t lines_ = 0;
};

}  // namespace cowl
