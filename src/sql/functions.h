#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sql/casts.h"

namespace cowl::sql {

/// Translates a call whose type or form depends on its arguments.
using Rule = Value (*)(Translation& t, Values& args);

/// One form of a Spark function or operator.
struct Function {
  /// With spaces between, as are the parameters.
  std::string_view names;
  /// Each is a type, to which the argument is cast as Spark would cast it, or one of these:
  ///   any, array, map, struct, integer   taken as it is
  ///   number     likewise, but a string is cast to double
  ///   time       a timestamp of either kind, to which a date or a string is cast
  ///   same       all such arguments are cast to their widest type
  ///   element    this and the elements of the first argument are cast to their widest type
  ///   key        cast to the type of the first argument's keys
  /// `?` after one makes it optional, and `*` lets it repeat or be absent.
  std::string_view parameters;
  /// A type; `$N` for an argument's; `element` or `value` for a part of the first. Empty for a Rule or a
  /// macro.
  std::string_view result;
  /// With a result, text is a pattern for Translation::Apply. Without, it is a macro for Expand.
  std::variant<std::string_view, Native, Rule> body;
};
using Functions = std::span<const Function>;

// Each is in the file of its name.
Functions Operators();
Functions GeneralFunctions();
Functions NumberFunctions();
Functions TextFunctions();
Functions TimeFunctions();
Functions CollectionFunctions();
Functions JsonFunctions();

/// Finds the first form of a function that takes the arguments, and casts them for it. Null if there is none:
/// that is an error only if some form has the name.
const Function* Resolve(Translation& t, Functions functions, std::string_view name, Values& args);
/// Applies a form to arguments that Resolve has cast.
Value Invoke(Translation& t, const Function& function, Values args);
bool Contains(Functions functions, std::string_view name);
void AddNames(Functions functions, std::vector<std::string>& names);

/// A scalar function or an operator.
Value CallFunction(Translation& t, std::string_view name, Values args);
/// Translates Spark SQL in which `a`, `b`, `c` and so on are the arguments.
Value Expand(Translation& t, std::string_view macro, Values args);
bool IsScalarFunction(std::string_view name);
void AddScalarNames(std::vector<std::string>& names);

/// A condition. Unlike a cast, it takes no other type.
Value Condition(Translation& t, const Value& value);
/// `dividend / divisor` in a decimal type.
Value DivideDecimals(Translation& t, const Value& dividend, const Value& divisor, const TypePtr& type);

}  // namespace cowl::sql
