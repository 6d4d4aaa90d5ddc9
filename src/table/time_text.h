#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/time/time.h>

// What the parsers and formatters of times and numbers share. A Take function removes what it reads from the
// front of `text`.

namespace cowl {

bool TakeChar(std::string_view& text, char c);
/// An optional sign. True for a minus.
bool TakeSign(std::string_view& text);
/// One digit or more, but no more than `most`.
std::optional<int64_t> TakeDigits(std::string_view& text, size_t most);
/// The digits after a point, as nanoseconds.
std::optional<int64_t> TakeFraction(std::string_view& text, size_t most);
/// "Z", "+8", "+0800" or "-08:00", as seconds east.
std::optional<int> TakeOffset(std::string_view& text);

/// "UTC", "GMT+8:00", "+08:00" or a name in the system's time zone database.
std::optional<absl::TimeZone> FindZone(std::string_view name);
/// Null if there is no such day or time, such as February 30.
std::optional<absl::CivilSecond> CivilTime(int64_t year, int64_t month, int64_t day, int64_t hour,
                                           int64_t minute, int64_t second);

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
inline constexpr std::array<std::string_view, 2> kHalfDayNames = {"AM", "PM"};

/// The field that a letter of Java's time patterns stands for. Fields that have names count from 1.
int64_t CivilField(char letter, const absl::CivilSecond& time);

}  // namespace cowl
