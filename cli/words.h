#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cowl::cli {

/// "1,234,567".
std::string WithCommas(int64_t number);
/// "1 file", "2,000 files".
std::string Counted(int64_t number, std::string_view noun);
/// "812 B", "1.5 MiB".
std::string ByteSize(int64_t bytes);

/// Without the spaces, tabs and carriage returns at its ends.
std::string Trimmed(std::string_view text);

}  // namespace cowl::cli
