#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/storage.h"

// The spellings and digests that the stores' protocols use.

namespace cowl::remote {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Percent-encodes all but letters, digits, `-._~` and the characters of `keep`.
std::string UrlEncode(std::string_view text, std::string_view keep = "");
/// As in a form, where `+` is a space.
std::string UrlDecode(std::string_view text);
/// `a=1&b=2`, encoded, in the order given.
std::string FormEncode(const Pairs& pairs);
/// The host of a URL, with its port.
std::string_view AuthorityOf(std::string_view url);

/// What each element of this name holds, still escaped. Enough for servers' replies, in which no element
/// holds one of its own name.
std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name);
/// The text of the first such element, or "".
std::string XmlText(std::string_view xml, std::string_view name);
std::string XmlEscape(std::string_view text);
/// A top-level string or number of a JSON object as text, or "".
std::string JsonText(std::string_view json, const std::string& name);

/// RFC 3339, or an HTTP date.
std::optional<Time> ParseWireTime(std::string_view text);
/// In UTC, by a format of strftime.
std::string FormatWireTime(const char* format, Time time);
Time WallClock();

/// These give raw bytes.
std::string Md5(std::string_view bytes);
std::string Sha256(std::string_view bytes);
std::string HmacSha256(std::string_view key, std::string_view bytes);
Result<std::string> SignRsaSha256(std::string_view pem_key, std::string_view bytes);

/// With a Content-MD5, by which the server refuses a body that was damaged on its way.
Pairs WithMd5(Pairs headers, std::string_view body);

/// All of a small local file, such as one with credentials.
Result<std::string> ReadLocalFile(const std::string& path);
/// Empty if it is not set.
std::string Environment(const std::string& name);

}  // namespace cowl::remote
