#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cowl {

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
/// By ASCII alone.
inline bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
/// One digit or more, and nothing else.
bool IsDigits(std::string_view text);
/// Keeps empty pieces, so "" gives one.
std::vector<std::string_view> Split(std::string_view text, char separator);
/// The trimmed, non-empty items of a comma-separated list.
std::vector<std::string> SplitList(std::string_view text);
std::string Join(const std::vector<std::string>& items, std::string_view separator);
std::string_view Trim(std::string_view text);
/// These three go by ASCII alone.
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
/// The whole of `text` as a decimal integer.
std::optional<int64_t> ParseInt(std::string_view text);
/// Joins with one slash; an empty side adds nothing.
std::string JoinPath(std::string_view folder, std::string_view name);
/// A user's text for a message: quoted, cut short, and with control characters escaped.
std::string Quoted(std::string_view text);
/// " (did you mean 'x'?)" for the nearest of `names`, or "" if none is near.
std::string Suggestion(std::string_view wrong, const std::vector<std::string>& names);
/// Compares UTF-8 text as Java does, by UTF-16 unit. Negative, zero or positive.
int CompareAsJava(std::string_view a, std::string_view b);
/// A random version 4 UUID in its 36-character form.
std::string RandomUuid();

}  // namespace cowl
