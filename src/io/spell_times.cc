#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include "base/text.h"
#include "io/spelling.h"
#include "table/time_text.h"
#include "table/value_text.h"

namespace cowl {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {"january",   "february", "march",    "april",
                                                          "may",       "june",     "july",     "august",
                                                          "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kDayNames = {"monday", "tuesday",  "wednesday", "thursday",
                                                       "friday", "saturday", "sunday"};

/// Takes a name, or at least three letters of it, and gives its number from 1. Otherwise 0.
template <size_t Count>
int TakeName(std::string_view& text, const std::array<std::string_view, Count>& names) {
  size_t length = 0;
  while (length < text.size() && absl::ascii_isalpha(text[length])) ++length;
  for (size_t i = 0; length >= 3 && i < Count; ++i) {
    if (!EqualsIgnoreCase(text.substr(0, length), names[i].substr(0, length))) continue;
    text.remove_prefix(length);
    return static_cast<int>(i) + 1;
  }
  return 0;
}

bool TakeWord(std::string_view& text, std::string_view word) {
  if (!EqualsIgnoreCase(text.substr(0, word.size()), word)) return false;
  text.remove_prefix(word.size());
  return true;
}

bool SkipAny(std::string_view& text, std::string_view characters) {
  const size_t count = std::min(text.find_first_not_of(characters), text.size());
  text.remove_prefix(count);
  return count > 0;
}

struct DatePart {
  int64_t value = 0;
  size_t digits = 0;  ///< 0 for the name of a month.
};

/// A date whose parts have yet to be told apart, and any time after it.
struct WrittenTime {
  std::array<DatePart, 3> parts;
  bool has_time = false;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t nanos = 0;
  std::string_view zone;
};

bool TakeClock(std::string_view text, WrittenTime& time) {
  time.has_time = true;
  time.hour = TakeDigits(text, 2).value_or(-1);
  time.minute = TakeChar(text, ':') ? TakeDigits(text, 2).value_or(-1) : -1;
  if (TakeChar(text, ':')) {
    time.second = TakeDigits(text, 2).value_or(-1);
    if (TakeChar(text, '.') || TakeChar(text, ',')) time.nanos = TakeFraction(text, 9).value_or(-1);
  }
  text = TrimAll(text);
  const bool has_half = text.size() == 2 || (text.size() > 2 && text[2] == ' ');
  if (const bool is_pm = has_half && TakeWord(text, "pm"); is_pm || (has_half && TakeWord(text, "am"))) {
    if (time.hour < 1 || time.hour > 12) return false;
    time.hour = (time.hour % 12) + (is_pm ? 12 : 0);
  }
  time.zone = TrimAll(text);
  return time.nanos >= 0 && time.hour >= 0 && time.hour < 24 && time.minute >= 0 && time.minute < 60 &&
         time.second >= 0 && time.second < 60;
}

std::optional<WrittenTime> LexTime(std::string_view text) {
  if (TakeName(text, kDayNames) > 0) SkipAny(text, ", ");
  WrittenTime time;
  size_t spaces = 0;
  for (DatePart& part : time.parts) {
    if (&part != time.parts.data()) {
      spaces += text.starts_with(' ') || text.starts_with(',') ? 1 : 0;
      if (!SkipAny(text, "-/., ")) return std::nullopt;
    }
    const size_t before = text.size();
    if (const auto number = TakeDigits(text, 4)) {
      part = {*number, before - text.size()};
      for (const auto* suffix : {"st ", "nd ", "rd ", "th ", "st,", "nd,", "rd,", "th,"}) {
        if (text.starts_with(suffix)) text.remove_prefix(2);
      }
    } else if (part.value = TakeName(text, kMonthNames); part.value == 0) {
      return std::nullopt;
    }
  }
  // Three numbers with spaces or commas between them are a list.
  if (spaces > 0 && time.parts[0].digits > 0 && time.parts[1].digits > 0) return std::nullopt;
  if (text.empty()) return time;
  if (!TakeChar(text, 'T') && !SkipAny(text, ", ")) return std::nullopt;
  return TakeClock(text, time) ? std::optional(time) : std::nullopt;
}

/// The day, if the parts make one in this order.
std::optional<absl::CivilSecond> DayOf(const WrittenTime& time, DateStyle order) {
  const auto& [first, second, third] = time.parts;
  const DatePart& year = order == DateStyle::kYearFirst ? first : third;
  const DatePart& month = order == DateStyle::kMonthFirst ? first : second;
  const DatePart& day = order == DateStyle::kYearFirst  ? third
                        : order == DateStyle::kDayFirst ? first
                                                        : second;
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2)
    return std::nullopt;
  const int64_t century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;  // As POSIX has it.
  return CivilTime(century + year.value, month.value, day.value, 0, 0, 0);
}

struct DayReading {
  std::optional<absl::CivilSecond> day;
  Looks shows = 0;
  std::string_view advice;
};

DayReading ReadDay(const WrittenTime& time, DateStyle style) {
  if (time.parts[0].digits == 4) return {DayOf(time, DateStyle::kYearFirst)};
  const bool has_order = style >= DateStyle::kDayFirst && style <= DateStyle::kYearFirst;
  if (time.parts[2].digits != 4) {
    if (has_order) return {DayOf(time, style)};
    return {.advice = "its year has two digits, so give --dates dmy, mdy or ymd"};
  }
  const auto day_first = DayOf(time, DateStyle::kDayFirst);
  const auto month_first = DayOf(time, DateStyle::kMonthFirst);
  if (time.parts[0].digits == 0 || time.parts[1].digits == 0 || day_first == month_first)
    return {day_first ? day_first : month_first};
  const Looks shows = !month_first ? look::kDayFirst : !day_first ? look::kMonthFirst : look::kDayOrMonth;
  if (style == DateStyle::kDayFirst)
    return {day_first, shows, "the day comes first here, as --dates dmy has it"};
  if (style == DateStyle::kMonthFirst)
    return {month_first, shows, "the month comes first here, as --dates mdy has it"};
  if (shows != look::kDayOrMonth) return {day_first ? day_first : month_first, shows};
  return {std::nullopt, shows, "the day or the month may come first, so give --dates dmy or --dates mdy"};
}

/// A time that is written as a count of days or seconds.
std::string FromCount(std::string_view text, DateStyle style) {
  constexpr int kExcelScale = 12;
  const int scale = style == DateStyle::kExcel
                        ? kExcelScale
                        : 9 - (3 * (static_cast<int>(style) - static_cast<int>(DateStyle::kUnix)));
  auto nanos = ParseScaled(text, scale, Rounding::kHalfUp);
  if (!nanos || *nanos > PowerOfTen(24) || *nanos < -PowerOfTen(24)) return "";
  if (style == DateStyle::kExcel) {
    // Excel counts a February 29 in 1900, so only later days are sure. It keeps milliseconds.
    constexpr int kFirstOfMarch1900 = 61;
    constexpr int kDayOf1970 = 25'569;
    const Int128 day = PowerOfTen(kExcelScale);
    if (*nanos < kFirstOfMarch1900 * day) return "";
    *nanos = FloorDivide(((*nanos - (kDayOf1970 * day)) * 86'400'000) + (day / 2), day) * 1'000'000;
  }
  const Int128 seconds = FloorDivide(*nanos, 1'000'000'000);
  const absl::CivilSecond time = absl::CivilSecond(1970) + static_cast<int64_t>(seconds);
  if (time.year() < 1 || time.year() > 9999) return "";
  return fmt::format("{:04}-{}-{} {}:{}:{}.{:09}", time.year(), time.month(), time.day(), time.hour(),
                     time.minute(), time.second(), static_cast<int64_t>(*nanos - (seconds * 1'000'000'000)));
}

}  // namespace

Looks TimeLook(std::string_view text, DateStyle style) {
  if (const auto micros = ParseIsoMicros(text)) return text.size() == 10 ? look::kDate : look::kTimestamp;
  const auto time = LexTime(text);
  if (!time || time->nanos % 1000 != 0) return look::kText;
  std::string_view zone = time->zone;
  if (!zone.empty() && zone != "UTC" && zone != "GMT" && !(TakeOffset(zone) && zone.empty()))
    return look::kText;
  const DayReading reading = ReadDay(*time, style);
  if (!reading.day && reading.shows == 0) return look::kText;
  return reading.shows | (time->has_time ? look::kTimestamp : look::kDate);
}

Respelled RespellTime(std::string_view text, DateStyle style) {
  if (ParseScaled(text, 0, Rounding::kTruncate)) {
    if (style >= DateStyle::kExcel) return {.text = FromCount(text, style)};
    const int64_t number = ParseInt(text).value_or(0);
    if (number >= 1900'01'01 && number <= 2199'12'31)
      return {.text = fmt::format("{}-{}-{}", number / 10'000, number / 100 % 100, number % 100)};
    return {.advice = "to read a number as a time, give --dates excel, unix, unix-ms or unix-us"};
  }
  const auto time = LexTime(text);
  if (!time) return {.text = std::string(text)};
  const DayReading reading = ReadDay(*time, style);
  if (!reading.day) return {.advice = reading.advice};
  return {.text = fmt::format("{:04}-{}-{} {}:{}:{}.{:09} {}", reading.day->year(), reading.day->month(),
                              reading.day->day(), time->hour, time->minute, time->second, time->nanos,
                              time->zone)};
}

[[gnu::flatten]] std::optional<int64_t> ParseIsoMicros(std::string_view text) {
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  bool ok = true;
  const auto two = [&](size_t at) {
    const unsigned tens = text[at] - '0';
    const unsigned ones = text[at + 1] - '0';
    ok = ok && tens < 10 && ones < 10;
    return (tens * 10) + ones;
  };
  const unsigned year = (two(0) * 100) + two(2);
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year)),
                                         std::chrono::month(two(5)), std::chrono::day(two(8))};
  if (!ok || !date.ok()) return std::nullopt;
  const int64_t midnight = int64_t{std::chrono::sys_days(date).time_since_epoch().count()} * 86'400'000'000;
  if (text.size() == 10) return midnight;
  if (text.size() < 19 || (text[10] != 'T' && text[10] != ' ') || text[13] != ':' || text[16] != ':')
    return std::nullopt;
  const int64_t hour = two(11);
  const int64_t minute = two(14);
  const int64_t second = two(17);
  text.remove_prefix(19);
  int64_t micros = 0;
  if (TakeChar(text, '.')) {
    ok = ok && !text.empty() && IsDigit(text[0]);
    for (int place = 0; place < 6; ++place) {
      const bool is_given = !text.empty() && IsDigit(text[0]);
      micros = (micros * 10) + (is_given ? text[0] - '0' : 0);
      text.remove_prefix(is_given ? 1 : 0);
    }
  }
  const auto offset = text.empty() ? 0 : TakeOffset(text);
  if (!ok || !offset || !text.empty() || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return midnight + (((((hour * 60) + minute) * 60) + second - *offset) * 1'000'000) + micros;
}

}  // namespace cowl
