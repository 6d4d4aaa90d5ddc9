#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace cowl::sql {

/// By ASCII alone.
inline bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Without the spaces and control characters at its ends, as Spark trims text that it casts.
std::string_view TrimControls(std::string_view text);

/// The length of the longest start of `text` that is valid UTF-8.
size_t ValidUtf8Prefix(std::string_view text);
/// With U+FFFD for each byte that is not valid UTF-8.
std::string RepairUtf8(std::string_view text);
int64_t CountCharacters(std::string_view text);
/// Where the character numbered `index` (from 0) starts, or the size of the text if it has no such one.
size_t CharacterOffset(std::string_view text, int64_t index);
/// What is not a character becomes '?', as in Java.
void AppendCharacter(char32_t code, std::string& out);

}  // namespace cowl::sql
