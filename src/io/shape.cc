#include "io/shape.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/input_limits.h"
#include "table/value_text.h"

namespace cowl {
namespace {

constexpr Looks kEveryLook = ~Looks{0};

bool Is(const TypePtr& type, arrow::Type::type id) { return type && type->id() == id; }

bool IsNumberType(const TypePtr& type) {
  return arrow::is_numeric(type->id()) || arrow::is_decimal(type->id());
}

TypePtr ElementType(const TypePtr& type) {
  if (Is(type, arrow::Type::MAP)) return static_cast<const arrow::MapType&>(*type).item_type();
  return Is(type, arrow::Type::LIST) ? type->field(0)->type() : nullptr;
}

/// What a JSON number needs beyond an int.
Looks WideningBy(std::string_view number) {
  const Looks looks = PlainNumberLook(number);
  return looks == look::kInteger || (looks == look::kFraction && ParseScaled(number, 0, Rounding::kRefuse))
             ? 0
             : looks;
}

/// Whether text would not come back from a column of integers or floats.
bool ChangesAs(const arrow::DataType& type, std::string_view text) {
  const Looks fitting = type.id() == arrow::Type::INT32   ? look::kInteger
                        : type.id() == arrow::Type::INT64 ? look::kIntegers
                                                          : look::kNumbers & ~look::kLargeInteger;
  return (PlainNumberLook(text) & fitting) == 0 && !(arrow::is_floating(type.id()) && text == "NAN");
}

}  // namespace

Shape::Shape(const ReadRules& rules, TypePtr known)
    : rules_(&rules), known_(std::move(known)), member_names_(rules.keep_names) {
  if (!known_) {
    settled_ = look::kText;
    if (rules.all_text) seen_ = look::kText;
  } else if (!IsNumberType(known_) && !arrow::is_temporal(known_->id())) {
    settled_ = kEveryLook;
    seen_ = look::kText;
  }
  if (Is(known_, arrow::Type::STRUCT))
    known_names_ = std::make_unique<NameIndex>(known_->fields(), rules.keep_names);
}

Shape::Shape(const ReadRules& rules) : Shape(rules, arrow::struct_(rules.known)) {}

Looks Shape::LookOfCell(std::string_view text, bool quoted, Looks seen) const {
  const Looks form = quoted ? look::kQuoted : look::kBare;
  if (text.empty()) return form;
  const bool is_settled = ((seen | seen_) & settled_) != 0;
  const bool is_padded = !quoted && (text.front() == ' ' || text.back() == ' ');
  const Looks looks =
      form | (is_padded ? look::kPadded : 0) | (!quoted && IsSqlNull(text) ? look::kSqlNull : 0);
  if (is_settled) return looks;
  text = TrimAll(text);
  if (text.empty()) return looks;
  if (!rules_->nulls) return looks | LookOf(text, rules_->dates);
  if (std::find(rules_->nulls->begin(), rules_->nulls->end(), text) != rules_->nulls->end()) return form;
  const Looks kind = LookOf(text, rules_->dates);
  return looks | (kind == look::kNullWord ? look::kText : kind);
}

Status Shape::Observe(const JsonValue& value) {
  using Kind = JsonValue::Kind;
  if (value.kind == Kind::kNull) return Status::OK();
  if (value.kind != Kind::kArray && value.kind != Kind::kObject) {
    if (known_) {
      if (value.kind == Kind::kNumber && rules_->evolves && arrow::is_integer(known_->id()))
        wider_ |= WideningBy(value.text);
      if (value.kind == Kind::kString && may_become_text_ && ChangesAs(*known_, value.text))
        wider_ |= look::kQuoted;
      if (value.kind == Kind::kString && settled_ == 0) seen_ |= LookOfCell(value.text, /*quoted=*/true, 0);
    } else if (value.kind == Kind::kString) {
      // JSON has no such numbers, so Cowl writes them as strings.
      seen_ |= value.text == "NaN" || value.text == "Infinity" || value.text == "-Infinity" ? look::kNotFinite
                                                                                            : look::kText;
    } else {
      seen_ |= value.kind == Kind::kBoolean ? look::kBoolean : PlainNumberLook(value.text);
    }
    return Status::OK();
  }
  if (known_ && !arrow::is_nested(known_->id())) return Status::OK();
  const bool has_members = value.kind == Kind::kObject && !Is(known_, arrow::Type::MAP);
  seen_ |= has_members ? look::kObject : look::kList;
  objects_ += has_members ? 1 : 0;
  if (!has_members && !element_) element_ = std::make_unique<Shape>(*rules_, ElementType(known_));
  size_t next = 0;
  for (const auto* item = value.first(); item != value.after(); item = item->after(), ++next) {
    Shape* shape = element_.get();
    if (has_members && next < members_.size() && members_[next].first == item->name) {
      shape = members_[next].second.get();
    } else if (has_members) {
      ARROW_ASSIGN_OR_RAISE(shape, Member(item->name));
    }
    ARROW_RETURN_NOT_OK(shape->Observe(*item));
  }
  return Status::OK();
}

Result<Shape*> Shape::Member(std::string_view heading) {
  if (const int index = member_names_.Find(heading); index >= 0) return members_[index].second.get();
  if (members_.size() >= kMostColumns)
    return InvalidInput("there are more field names than the limit of ", kMostColumns);
  const int known = known_names_ ? known_names_->Find(heading) : -1;
  const std::string name = known >= 0           ? known_->field(known)->name()
                           : rules_->keep_names ? std::string(heading)
                                                : ColumnNameOf(heading);
  if (known < 0 && name != heading && !rules_->ignore_extra) {
    rules_->Warn("names", "a column cannot be named " + Quoted(heading) + ", so it is " + Quoted(name) +
                              "; likewise any other such name");
  }
  member_names_.Add(name, static_cast<int>(members_.size()));
  member_names_.Add(heading, static_cast<int>(members_.size()));
  return members_
      .emplace_back(name,
                    std::make_unique<Shape>(*rules_, known >= 0 ? known_->field(known)->type() : nullptr))
      .second.get();
}

const Shape* Shape::Find(std::string_view heading) const {
  const int index = member_names_.Find(heading);
  return index >= 0 ? members_[index].second.get() : nullptr;
}

void Shape::KeepSpelling(std::string_view dotted_name) {
  const size_t dot = dotted_name.find('.');
  const int index = member_names_.Find(dotted_name.substr(0, dot));
  if (index < 0) return;
  Shape& member = *members_[index].second;
  if (dot != std::string_view::npos) return member.KeepSpelling(dotted_name.substr(dot + 1));
  member.keep_spelling_ = true;
}

void Shape::FindLeaves(const std::string& path, Leaves& leaves) {
  if (element_) element_->FindLeaves(path, leaves);
  for (const auto& [name, member] : members_) {
    if (!IsLeftOut(*member)) member->FindLeaves(path.empty() ? name : path + "." + name, leaves);
  }
  if (!element_ && members_.empty()) leaves.emplace_back(path, this);
}

std::string Shape::FindList(const std::function<bool(const Shape&)>& test) const {
  for (const auto& [name, member] : members_) {
    if (member->known_) continue;
    if (const Shape* item = member->element(); item != nullptr && item->objects_ > 0 && test(*item))
      return name;
    if (const std::string inner = member->FindList(test); !inner.empty()) return name + "." + inner;
  }
  return "";
}

Status Shape::RefuseWrapper(const std::string& file) const {
  const InputOptions& options = rules_->options;
  // A row shows itself by having all of the key or, without one, any of the table's columns.
  std::vector<std::string> missing;
  for (const auto& key : options.key) missing.emplace_back(Split(key, '.').front());
  if (options.key.empty() && options.schema) missing = options.schema->field_names();
  const size_t found = std::erase_if(missing, [&](const std::string& name) { return Find(name) != nullptr; });
  if (found > 0 && options.key.empty()) return Status::OK();
  // With no names to go by, only a file of one object is suspect.
  const bool has_names = found > 0 || !missing.empty();
  const std::string list = FindList([&](const Shape& item) {
    const auto is_there = [&](const std::string& name) { return item.Find(name) != nullptr; };
    return has_names ? std::ranges::any_of(missing, is_there) : objects_ == 1;
  });
  if (list.empty()) return Status::OK();
  const std::string message = file + ": the rows seem to be wrapped in an object, as its array " +
                              Quoted(list) + "; give that array alone, as `jq ." + list + "` prints it" +
                              (has_names ? "" : ", or declare it with --schema if it is a column");
  if (has_names) return InvalidInput(message);
  rules_->Warn("wrapper", message + "; the file is taken as one row");
  return Status::OK();
}

int64_t Shape::CountNewColumns() const {
  int64_t count = element_ ? element_->CountNewColumns() : 0;
  for (const auto& [name, member] : members_) count += IsLeftOut(*member) ? 0 : member->CountNewColumns();
  return count == 0 && !known_ ? 1 : count;
}

bool Shape::IsNumeric() const {
  if (known_) return IsNumberType(known_);
  if ((seen_ & look::kKinds & ~look::kNumbers) != 0) return false;
  if (keep_spelling_)
    return (seen_ & (look::kDressed | look::kNullWord)) == 0 &&
           (seen_ & look::kKinds & ~look::kIntegers) == 0;
  // With a fraction among them, they are no telephone numbers.
  return (seen_ & look::kLoose) == 0 || (seen_ & look::kFraction) != 0;
}

void Shape::Settle(const std::string& file, char delimiter) {
  for (const auto& key : rules_->options.key) KeepSpelling(key);
  Leaves leaves;
  FindLeaves("", leaves);
  Looks numbers = 0;
  Looks all = 0;
  for (const auto& [path, leaf] : leaves) {
    all |= leaf->seen_;
    // In a file with commas between its cells, "1,2" is as likely to be a list.
    const bool may_be_list = !leaf->known_ && delimiter == ',' && (leaf->seen_ & look::kDecimalComma) != 0 &&
                             rules_->decimal == '\0';
    if (may_be_list && leaf->IsNumeric()) {
      rules_->Warn("decimal " + path,
                   file + ": the column " + Quoted(path) +
                       " is taken as text; if it has decimal commas, give --decimal comma");
      leaf->seen_ = (leaf->seen_ & ~look::kNumbers) | look::kText;
    }
    if (leaf->IsNumeric() && (leaf->seen_ & look::kNumbers) != 0) numbers |= leaf->seen_;
  }
  Looks typed = numbers;
  for (const auto& [path, leaf] : leaves) {
    if (path.empty()) continue;
    const std::string place = file + ": the column " + Quoted(path);
    if (leaf->IsNumeric()) {
      leaf->SettleNumbers(place, numbers, delimiter);
    } else if ((leaf->seen_ & look::kNumbers) != 0 && !leaf->known_) {
      if ((leaf->seen_ & look::kFraction) != 0 ||
          (!leaf->keep_spelling_ && (leaf->seen_ & look::kLoose) == 0)) {
        rules_->Warn("text", place +
                                 " is taken as text, so that its values stay as they are written; --schema "
                                 "gives it another type");
      }
      leaf->seen_ |= look::kText;
    }
    leaf->SettleDates(place);
    if (!Is(leaf->Type(), arrow::Type::STRING)) typed |= leaf->seen_;
  }
  for (const auto& [path, leaf] : leaves) {
    if (delimiter != '\0' && Is(leaf->Type(), arrow::Type::STRING))
      leaf->SettleText(file + ": the column " + Quoted(path), typed, all);
  }
}

/// A mark is read by what the column's other values show or, failing that, the other columns'.
void Shape::SettleNumbers(const std::string& place, Looks file, char delimiter) {
  constexpr Looks kMarks = look::kDecimalPoint | look::kDecimalComma;
  const Looks shown = (seen_ & kMarks) != 0 ? seen_ & kMarks : file & kMarks;
  file &= kMarks;
  if (rules_->decimal != '\0') {
    spelling_ = {.decimal = rules_->decimal, .point_is_clear = true, .comma_is_clear = true};
  } else if (shown == look::kDecimalComma) {
    spelling_ = {.decimal = ',',
                 .point_is_clear = file == shown && delimiter != ',' && delimiter != '\0',
                 .comma_is_clear = true};
  } else {
    // Where commas do not separate the cells, 1.000 in a column of integers is as likely to be a thousand.
    const bool may_group = delimiter == ';' || (delimiter != ',' && delimiter != '\0' && known_ &&
                                                arrow::is_integer(known_->id()));
    spelling_.point_is_clear = shown == look::kDecimalPoint || !may_group;
    spelling_.comma_is_clear = file == look::kDecimalPoint ||
                               (file == 0 && delimiter == ',' && known_ && arrow::is_integer(known_->id()));
  }
  const bool has_point = spelling_.decimal == '.';
  if ((seen_ & (has_point ? look::kDecimalComma : look::kDecimalPoint)) != 0 && !known_) {
    if (rules_->decimal == '\0')
      rules_->Warn("decimal " + place,
                   place + " has decimal points and decimal commas, so it is taken as text");
    seen_ |= look::kText;
  }
  if ((seen_ & look::kPointOrThousands) != 0) seen_ |= has_point ? look::kFraction : look::kInteger;
  if ((seen_ & look::kCommaOrThousands) != 0) seen_ |= has_point ? look::kInteger : look::kFraction;
  seen_ &= ~(look::kPointOrThousands | look::kCommaOrThousands);
}

void Shape::SettleDates(const std::string& place) {
  spelling_.dates = rules_->dates;
  const Looks shown = seen_ & (look::kDayFirst | look::kMonthFirst);
  if (spelling_.dates != DateStyle::kUnknown || (seen_ & look::kDayOrMonth) == 0 ||
      !arrow::is_temporal(Type()->id()))
    return;
  if (shown != look::kDayFirst && shown != look::kMonthFirst) return;
  const bool day_first = shown == look::kDayFirst;
  spelling_.dates = day_first ? DateStyle::kDayFirst : DateStyle::kMonthFirst;
  rules_->Warn(day_first ? "day first" : "month first",
               place + " has dates that are possible only with the " + (day_first ? "day" : "month") +
                   " first, so all of them are read so; --dates " + (day_first ? "dmy" : "mdy") +
                   " says the same");
}

/// `typed` is what the file's columns of other types have shown.
void Shape::SettleText(const std::string& place, Looks typed, Looks file) {
  spelling_.sql_null_in_text = (typed & look::kSqlNull) != 0;
  spelling_.quoted_empty_is_null = (typed & look::kNumbers) != 0 && (file & look::kBare) == 0;
  if ((seen_ & look::kSqlNull) != 0 && !spelling_.sql_null_in_text && !rules_->nulls) {
    rules_->Warn("null", place + " has the word NULL, which stays text; --null NULL,null makes it null");
  }
  if ((seen_ & look::kPadded) != 0 && !rules_->trim) {
    rules_->Warn("trim", place + " has spaces around its text, which stay; --trim takes them off");
  }
}

Status Shape::Merge(const Shape& other) {
  seen_ |= other.seen_;
  wider_ |= other.wider_;
  keep_spelling_ |= other.keep_spelling_;
  if (other.element_) {
    if (!element_) element_ = std::make_unique<Shape>(*rules_, other.element_->known_);
    ARROW_RETURN_NOT_OK(element_->Merge(*other.element_));
  }
  for (const auto& [name, theirs] : other.members_) {
    ARROW_ASSIGN_OR_RAISE(Shape * ours, Member(name));
    ARROW_RETURN_NOT_OK(ours->Merge(*theirs));
  }
  return Status::OK();
}

bool Shape::IsBlank() const {
  const Looks kinds = seen_ & look::kKinds;
  if (kinds == look::kList) return element_->IsBlank();
  const auto is_blank = [](const auto& member) { return member.second->IsBlank(); };
  return kinds == 0 || (kinds == look::kObject && std::all_of(members_.begin(), members_.end(), is_blank));
}

bool Shape::IsLeftOut(const Shape& member) const {
  if (member.known_) return false;
  return (rules_->ignore_extra && rules_->options.schema && known_) ||
         (rules_->evolves && !member.keep_spelling_ && member.IsBlank());
}

arrow::FieldVector Shape::Members() const {
  arrow::FieldVector fields;
  for (const auto& [name, member] : members_) {
    if (!IsLeftOut(*member)) fields.push_back(arrow::field(name, member->Type()));
  }
  return fields;
}

TypePtr Shape::Type() const {
  const Looks kinds = seen_ & look::kKinds;
  if (Is(known_, arrow::Type::STRUCT) || (!known_ && kinds == look::kObject && !members_.empty()))
    return StructType();
  if (element_ && Is(known_, arrow::Type::MAP)) return arrow::map(arrow::utf8(), element_->Type());
  if (element_ && (known_ ? Is(known_, arrow::Type::LIST) : kinds == look::kList)) {
    return arrow::list(arrow::field("element", element_->Type()));
  }
  if (!known_) return ScalarType();
  if ((wider_ & look::kQuoted) != 0) return arrow::utf8();
  if ((wider_ & look::kFraction) != 0 && (wider_ & look::kLargeInteger) == 0) return arrow::float64();
  return (wider_ & look::kIntegers) != 0 ? arrow::int64() : known_;
}

TypePtr Shape::StructType() const {
  // Fields that were not seen stay, since the CSV cells that hold them are not surveyed.
  arrow::FieldVector fields = known_ ? known_->fields() : arrow::FieldVector();
  for (const auto& [name, member] : members_) {
    if (member->known_) {
      FieldPtr& field = fields[known_names_->Find(name)];
      field = field->WithType(member->Type());
    } else if (!IsLeftOut(*member)) {
      fields.push_back(arrow::field(name, member->Type()));
    }
  }
  return arrow::struct_(fields);
}

TypePtr Shape::ScalarType() const {
  const Looks kinds = seen_ & look::kKinds;
  const auto only = [kinds](Looks looks) { return kinds != 0 && (kinds & ~looks) == 0; };
  if (rules_->narrow_ints && only(look::kInteger)) return arrow::int32();
  if (only(look::kIntegers)) return arrow::int64();
  if (keep_spelling_ || only(look::kNotFinite)) return arrow::utf8();
  if (only(look::kBoolean)) return arrow::boolean();
  if (only(look::kNumbers & ~look::kLargeInteger)) return arrow::float64();
  if (only(look::kDate)) return arrow::date32();
  if (only(look::kDate | look::kTimestamp)) return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  return arrow::utf8();
}

}  // namespace cowl
