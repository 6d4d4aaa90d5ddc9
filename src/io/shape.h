#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "io/json_parser.h"
#include "io/names.h"
#include "io/read_rules.h"
#include "io/spelling.h"

namespace cowl {

/// What the values of one column of text input have looked like, and so how they are spelled and, unless the
/// table says, their type. A type is chosen only if every value keeps its meaning in it; otherwise it is
/// text.
class Shape {
 public:
  /// `known` is the type that the table has here, or null. `rules` must outlive the shape.
  Shape(const ReadRules& rules, TypePtr known);
  /// Of whole rows.
  explicit Shape(const ReadRules& rules);

  /// What a cell of this column shows, given that others have shown `seen`. Thread-safe.
  Looks LookOfCell(std::string_view text, bool quoted, Looks seen) const;
  void Add(Looks looks) { seen_ |= looks; }
  Status Observe(const JsonValue& value);
  /// For a column of integers or floats that its source says is text: a string that would change as a number
  /// makes it a string.
  void AllowText() { may_become_text_ = true; }
  /// The member of a row or struct, added if it is new.
  Result<Shape*> Member(std::string_view heading);

  /// Ends the survey of one file's rows, and decides how each column is spelled. JSON has no delimiter.
  void Settle(const std::string& file, char delimiter);
  /// Of one file's rows. Refuses JSON such as {"data": [...]}, whose rows are one array's objects.
  Status RefuseWrapper(const std::string& file) const;
  /// Takes in what another file has shown.
  Status Merge(const Shape& other);

  /// Those at any depth that the table lacks.
  int64_t CountNewColumns() const;
  /// Null if the file had none such.
  const Shape* Find(std::string_view heading) const;
  const Shape* element() const { return element_.get(); }
  const Spelling& spelling() const { return spelling_; }
  TypePtr Type() const;
  /// The members that were seen, in order of appearance and in the table's spelling.
  arrow::FieldVector Members() const;

 private:
  using Leaves = std::vector<std::pair<std::string, Shape*>>;

  void KeepSpelling(std::string_view dotted_name);
  void FindLeaves(const std::string& path, Leaves& leaves);
  /// The path of a list of objects that pass `test`, or "". It is new to the table, and in no other list.
  std::string FindList(const std::function<bool(const Shape&)>& test) const;
  bool IsNumeric() const;
  void SettleNumbers(const std::string& place, Looks file, char delimiter);
  void SettleDates(const std::string& place);
  void SettleText(const std::string& place, Looks typed, Looks file);
  bool IsBlank() const;
  bool IsLeftOut(const Shape& member) const;
  TypePtr StructType() const;
  TypePtr ScalarType() const;

  const ReadRules* rules_;
  TypePtr known_;
  Looks settled_ = 0;  ///< With any of these seen, further values tell nothing of the type or the spelling.
  Looks seen_ = 0;
  int64_t objects_ = 0;
  Looks wider_ = 0;             ///< The values that the known type may be too narrow for; kQuoted is text.
  bool keep_spelling_ = false;  ///< Rules out the types in which two spellings are one value.
  bool may_become_text_ = false;
  Spelling spelling_;
  std::unique_ptr<Shape> element_;  ///< Of a list, or the value of a map.
  std::vector<std::pair<std::string, std::unique_ptr<Shape>>> members_;
  NameIndex member_names_;
  std::unique_ptr<NameIndex> known_names_;
};

}  // namespace cowl
