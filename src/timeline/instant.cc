#include "timeline/instant.h"

#include <algorithm>
#include <array>
#include <ctime>

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"

namespace cowl {
namespace {

/// In the order of Action.
constexpr std::array<std::string_view, 11> kActionNames = {
    "commit", "deltacommit", "replacecommit", "compaction", "logcompaction", "clustering",
    "clean",  "rollback",    "restore",       "savepoint",  "indexing"};

int Number(std::string_view digits, size_t at, size_t length) {
  return static_cast<int>(ParseInt(digits.substr(at, length)).value_or(0));
}

}  // namespace

std::string_view Instant::ActionName(State in_state) const {
  Action named = action;
  if (in_state == State::kCompleted) {
    if (action == Action::kCompaction) named = Action::kCommit;
    if (action == Action::kLogCompaction) named = Action::kDeltaCommit;
    if (action == Action::kClustering) named = Action::kReplaceCommit;
  }
  return kActionNames.at(static_cast<size_t>(named));
}

std::string Instant::FileName(State in_state) const {
  const std::string_view name = ActionName(in_state);
  if (in_state == State::kRequested) return fmt::format("{}.{}.requested", time, name);
  if (in_state == State::kInflight) {
    return action == Action::kCommit ? time + ".inflight" : fmt::format("{}.{}.inflight", time, name);
  }
  return completion_in_name ? fmt::format("{}_{}.{}", time, completion, name)
                            : fmt::format("{}.{}", time, name);
}

std::optional<Instant> ParseInstantFileName(std::string_view name) {
  const auto parts = Split(name, '.');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  const auto times = Split(parts[0], '_');
  if (times.size() > 2 || !std::ranges::all_of(times, IsDigits)) return std::nullopt;

  Instant instant{.time = std::string(times[0]), .state = State::kCompleted};
  if (parts.size() == 2 && parts[1] == "inflight") {
    instant.state = State::kInflight;
    return instant;
  }
  const auto* action = std::ranges::find(kActionNames, parts[1]);
  if (action == kActionNames.end()) return std::nullopt;
  instant.action = static_cast<Action>(action - kActionNames.begin());
  if (parts.size() == 3) {
    if (parts[2] != "requested" && parts[2] != "inflight") return std::nullopt;
    instant.state = parts[2] == "requested" ? State::kRequested : State::kInflight;
  } else if (times.size() == 2) {
    instant.completion = times[1];
    instant.completion_in_name = true;
  }
  return instant;
}

std::string FormatInstantTime(Time time, bool utc) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const time_t clock = seconds.time_since_epoch().count();
  std::tm parts{};
  if (utc) {
    gmtime_r(&clock, &parts);
  } else {
    localtime_r(&clock, &parts);
  }
  return fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}{:03}", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, (time - seconds).count());
}

std::optional<Time> ParseInstantTime(std::string_view instant, bool utc) {
  if (!IsDigits(instant) || (instant.size() != 14 && instant.size() < 17)) return std::nullopt;
  std::tm parts{};
  parts.tm_year = Number(instant, 0, 4) - 1900;
  parts.tm_mon = Number(instant, 4, 2) - 1;
  parts.tm_mday = Number(instant, 6, 2);
  parts.tm_hour = Number(instant, 8, 2);
  parts.tm_min = Number(instant, 10, 2);
  parts.tm_sec = Number(instant, 12, 2);
  parts.tm_isdst = -1;
  const std::chrono::year_month_day date{std::chrono::year(parts.tm_year + 1900),
                                         std::chrono::month(parts.tm_mon + 1),
                                         std::chrono::day(parts.tm_mday)};
  if (!date.ok() || parts.tm_hour > 23 || parts.tm_min > 59 || parts.tm_sec > 59) return std::nullopt;
  const std::chrono::seconds seconds{utc ? timegm(&parts) : mktime(&parts)};
  return Time(seconds + std::chrono::milliseconds(instant.size() == 14 ? 999 : Number(instant, 14, 3)));
}

Result<std::string> ParseQueryTime(std::string_view text) {
  text = Trim(text);
  const bool all_zero = text.find_first_not_of('0') == std::string_view::npos;
  if (IsDigits(text) && (text.size() == 14 || text.size() == 17 || all_zero)) return std::string(text);

  constexpr std::string_view kPattern = "####-##-## ##:##:##.###";
  std::string digits;
  bool fits = text.size() == 10 || text.size() == 19 || (text.size() > 20 && text.size() <= kPattern.size());
  for (size_t i = 0; fits && i < text.size(); ++i) {
    if (kPattern[i] == '#') digits += text[i];
    fits = kPattern[i] == '#' || text[i] == kPattern[i] || (kPattern[i] == ' ' && text[i] == 'T');
  }
  // A whole second includes all of its milliseconds, as in Java.
  digits.resize(17, text.size() == 19 ? '9' : '0');
  if (fits && ParseInstantTime(digits, true)) return digits;
  return InvalidInput(Quoted(text), " is not a time; give an instant such as 20240305140709000, or ",
                      "'2024-03-05 14:07:09', or 2024-03-05");
}

}  // namespace cowl
