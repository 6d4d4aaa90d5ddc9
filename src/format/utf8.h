#pragma once

#include <string>
#include <string_view>

// Between our UTF-8 and the UTF-16 units of Java's formats. What is not valid becomes U+FFFD.

namespace cowl {

/// `c` must be a character.
void AppendUtf8(char32_t c, std::string& out);
/// Removes the first character from `text`, which must not be empty.
char32_t TakeCodePoint(std::string_view& text);
std::u16string ToUtf16(std::string_view text);
std::string FromUtf16(std::u16string_view units);

}  // namespace cowl
