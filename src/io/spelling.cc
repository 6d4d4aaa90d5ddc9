#include "io/spelling.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace cowl {
namespace {

/// A number with the sign of a currency or of percent, which is text since it would lose that.
bool IsAmount(std::string_view text) {
  for (const std::string_view sign : {"$", "€", "£", "¥", "%"}) {
    if (text.size() <= sign.size() || !(text.starts_with(sign) || text.ends_with(sign))) continue;
    const std::string_view rest =
        TrimAll(text.substr(text.starts_with(sign) ? sign.size() : 0, text.size() - sign.size()));
    return !rest.empty() && (NumberLook(rest) & look::kNumbers) != 0;
  }
  return false;
}

}  // namespace

std::string_view TrimSpaces(std::string_view text) {
  // The last three are the no-break space, its narrow form and the ideographic space.
  constexpr std::array<std::string_view, 7> kSpaces = {" ",        "\t",           "\r",          "\n",
                                                       "\xC2\xA0", "\xE2\x80\xAF", "\xE3\x80\x80"};
  for (size_t before = 0; !text.empty() && text.size() != before;) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool IsNullWord(std::string_view text) {
  constexpr std::array<std::string_view, 10> kWords = {"null", "\\N", "NA",   "N/A", "#N/A",
                                                       "None", "nil", "<NA>", "NaT", "(null)"};
  return text.size() <= 6 &&
         std::any_of(kWords.begin(), kWords.end(), [&](auto word) { return EqualsIgnoreCase(text, word); });
}

Looks LookOf(std::string_view text, DateStyle dates) {
  const bool may_be_time = text.size() >= 10 && text[4] == '-' && text[7] == '-';
  if (may_be_time) return TimeLook(text, dates);
  if (const Looks number = NumberLook(text); number != look::kText) return number;
  if (EqualsIgnoreCase(text, "true") || EqualsIgnoreCase(text, "false")) return look::kBoolean;
  if (IsAmount(text)) return look::kText | look::kFraction;
  return IsNullWord(text) ? look::kNullWord : TimeLook(text, dates);
}

}  // namespace cowl
