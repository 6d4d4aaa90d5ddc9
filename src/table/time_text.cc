#include "table/time_text.h"

#include <algorithm>
#include <string>

#include "base/text.h"

namespace cowl {

bool TakeChar(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

bool TakeSign(std::string_view& text) { return !TakeChar(text, '+') && TakeChar(text, '-'); }

std::optional<int64_t> TakeDigits(std::string_view& text, size_t most) {
  int64_t value = 0;
  size_t count = 0;
  for (; count < std::min(most, text.size()) && IsDigit(text[count]); ++count) {
    value = (value * 10) + (text[count] - '0');
  }
  text.remove_prefix(count);
  return count > 0 ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> TakeFraction(std::string_view& text, size_t most) {
  const size_t before = text.size();
  auto nanos = TakeDigits(text, std::min<size_t>(most, 9));
  for (size_t digits = before - text.size(); nanos && digits < 9; ++digits) *nanos *= 10;
  return nanos;
}

std::optional<int> TakeOffset(std::string_view& text) {
  if (TakeChar(text, 'Z') || TakeChar(text, 'z')) return 0;
  const bool west = TakeChar(text, '-');
  if (!west && !TakeChar(text, '+')) return std::nullopt;
  const auto hours = TakeDigits(text, 2);
  const auto minutes = TakeChar(text, ':') ? TakeDigits(text, 2) : TakeDigits(text, 2).value_or(0);
  if (!hours || !minutes || *hours > 23 || *minutes > 59) return std::nullopt;
  return static_cast<int>(((*hours * 60) + *minutes) * (west ? -60 : 60));
}

std::optional<absl::TimeZone> FindZone(std::string_view name) {
  std::string_view offset = name;
  if (const std::string start = Upper(name.substr(0, 3)); start == "UTC" || start == "GMT") {
    offset.remove_prefix(3);
    if (offset.empty()) return absl::UTCTimeZone();
  }
  if (const auto seconds = TakeOffset(offset); seconds && offset.empty())
    return absl::FixedTimeZone(*seconds);
  // The library opens the name as a file.
  if (name.empty() || name.front() < 'A' || name.front() > 'Z' || name.find('.') != std::string_view::npos) {
    return std::nullopt;
  }
  absl::TimeZone zone;
  return absl::LoadTimeZone(std::string(name), &zone) ? std::optional(zone) : std::nullopt;
}

std::optional<absl::CivilSecond> CivilTime(int64_t year, int64_t month, int64_t day, int64_t hour,
                                           int64_t minute, int64_t second) {
  const absl::CivilSecond time(year, month, day, hour, minute, second);
  const bool exists = time.month() == month && time.day() == day && time.hour() == hour &&
                      time.minute() == minute && time.second() == second;
  return exists ? std::optional(time) : std::nullopt;
}

int64_t CivilField(char letter, const absl::CivilSecond& time) {
  const int weekday = static_cast<int>(absl::GetWeekday(time)) + 1;
  // A week belongs to the year of its Thursday.
  const absl::CivilDay thursday = absl::CivilDay(time) + (4 - weekday);
  switch (letter) {
    case 'x':
      return thursday.year();
    case 'w':
      return ((absl::GetYearDay(thursday) - 1) / 7) + 1;
    case 'e':
    case 'E':
      return weekday;
    case 'M':
      return time.month();
    case 'd':
      return time.day();
    case 'D':
      return absl::GetYearDay(time);
    case 'a':
      return (time.hour() / 12) + 1;
    case 'H':
      return time.hour();
    case 'k':
      return ((time.hour() + 23) % 24) + 1;
    case 'K':
      return time.hour() % 12;
    case 'h':
      return ((time.hour() + 11) % 12) + 1;
    case 'm':
      return time.minute();
    case 's':
      return time.second();
    default:
      return time.year();
  }
}

}  // namespace cowl
