#include "sql/unicode.h"

#include <algorithm>
#include <array>
#include <bit>

#include "format/utf8.h"

namespace cowl::sql {
namespace {

bool StartsCharacter(char c) { return (c & 0xC0) != 0x80; }
bool IsCharacter(char32_t code) { return code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF); }

}  // namespace

std::string_view TrimControls(std::string_view text) {
  const auto blank = [](char c) { return (c >= 0 && c <= ' ') || c == 0x7F; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

size_t ValidUtf8Prefix(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  size_t at = 0;
  while (at < text.size()) {
    const auto lead = static_cast<uint8_t>(text[at]);
    const auto length = static_cast<size_t>(std::countl_one(lead));
    if (length == 0) {
      ++at;
      continue;
    }
    if (length == 1 || length > 4 || at + length > text.size()) break;
    char32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; ++i) {
      if (StartsCharacter(text[at + i])) return at;
      code = (code << 6) | (text[at + i] & 0x3F);
    }
    if (code < kLeast[length] || !IsCharacter(code)) break;
    at += length;
  }
  return at;
}

std::string RepairUtf8(std::string_view text) {
  std::string out;
  while (true) {
    const size_t valid = ValidUtf8Prefix(text);
    out += text.substr(0, valid);
    if (valid == text.size()) return out;
    AppendUtf8(0xFFFD, out);
    text.remove_prefix(valid + 1);
  }
}

int64_t CountCharacters(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

size_t CharacterOffset(std::string_view text, int64_t index) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (StartsCharacter(text[at]) && index-- <= 0) return at;
  }
  return text.size();
}

void AppendCharacter(char32_t code, std::string& out) { AppendUtf8(IsCharacter(code) ? code : U'?', out); }

}  // namespace cowl::sql
