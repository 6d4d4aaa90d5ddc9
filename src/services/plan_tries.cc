#include "services/plan_tries.h"

#include <algorithm>
#include <tuple>

#include <arrow/buffer.h>

#include "base/text.h"
#include "format/properties.h"

namespace cowl {
namespace {

/// Each plan's time, with its count and the milliseconds since 1970 of its last try.
constexpr std::string_view kTriesFile = ".hoodie/.aux/cowl/tries.properties";

Settings ReadAllTries(const Context& context) {
  const auto bytes = context.storage().Read(context.Path(kTriesFile));
  return bytes.ok() ? ParseProperties(std::string_view(**bytes)).ValueOr(Settings()) : Settings();
}

PlanTries ParseTries(const std::string& text) {
  const auto parts = Split(text, ',');
  if (parts.size() != 2) return {};
  return {ParseInt(parts[0]).value_or(0), Time(std::chrono::milliseconds(ParseInt(parts[1]).value_or(0)))};
}

}  // namespace

PlanTries PlanTries::Read(const TableState& state, std::string_view plan) {
  return ParseTries(ReadAllTries(state.context)[std::string(plan)]);
}

void PlanTries::Add(const TableState& state, std::string_view plan) {
  Storage& storage = state.context.storage();
  Settings all = ReadAllTries(state.context);
  std::erase_if(all, [&](const auto& entry) {
    const Instant* instant = state.timeline.Find(entry.first);
    return instant == nullptr || instant->completed();
  });
  std::string& own = all[std::string(plan)];
  own = std::to_string(ParseTries(own).count + 1) + "," +
        std::to_string(storage.Now().time_since_epoch().count());
  std::ignore = storage.Put(state.context.Path(kTriesFile), FormatProperties(all));
}

bool PlanTries::IsResting(Time now) const {
  constexpr int64_t kFreeTries = 2;
  constexpr int64_t kMostDoublings = 8;
  if (count < kFreeTries || now < last) return false;
  return now < last + std::chrono::minutes(int64_t{1} << std::min(count - kFreeTries, kMostDoublings));
}

}  // namespace cowl
