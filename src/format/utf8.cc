#include "format/utf8.h"

#include <array>
#include <bit>
#include <cstdint>

namespace cowl {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr char32_t kHighSurrogates = 0xD800;
constexpr char32_t kLowSurrogates = 0xDC00;
/// The first code point that needs 1, 2, 3 and 4 bytes.
constexpr std::array<char32_t, 4> kFirstOfSize = {0, 0x80, 0x800, 0x10000};

bool IsSurrogate(char32_t c) { return (c & ~0x7FFU) == kHighSurrogates; }

}  // namespace

void AppendUtf8(char32_t c, std::string& out) {
  int tail = 3;
  while (c < kFirstOfSize[tail]) --tail;
  out += static_cast<char>(tail == 0 ? c : (0xFF80U >> tail) | (c >> (6 * tail)));
  while (tail-- > 0) out += static_cast<char>(0x80 | ((c >> (6 * tail)) & 0x3F));
}

char32_t TakeCodePoint(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  const int size = std::countl_one(lead);
  if (size == 0) return lead;
  if (size == 1 || size > 4) return kReplacement;
  char32_t c = lead & (0x7FU >> size);
  for (int i = 1; i < size; ++i) {
    if (text.empty() || (text.front() & 0xC0) != 0x80) return kReplacement;
    c = (c << 6) | (text.front() & 0x3F);
    text.remove_prefix(1);
  }
  return c < kFirstOfSize[size - 1] || c > 0x10FFFF || IsSurrogate(c) ? kReplacement : c;
}

std::u16string ToUtf16(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const char32_t c = TakeCodePoint(text);
    if (c > 0xFFFF) units += static_cast<char16_t>(kHighSurrogates + ((c - 0x10000) >> 10));
    units += static_cast<char16_t>(c > 0xFFFF ? kLowSurrogates + (c & 0x3FF) : c);
  }
  return units;
}

std::string FromUtf16(std::u16string_view units) {
  std::string text;
  for (size_t i = 0; i < units.size(); ++i) {
    char32_t c = units[i];
    if ((c & ~0x3FFU) == kHighSurrogates && i + 1 < units.size() &&
        (units[i + 1] & ~0x3FFU) == kLowSurrogates) {
      c = 0x10000 + ((c & 0x3FF) << 10) + (units[++i] & 0x3FF);
    }
    AppendUtf8(IsSurrogate(c) ? kReplacement : c, text);
  }
  return text;
}

}  // namespace cowl
