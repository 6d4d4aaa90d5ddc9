#include "slices/file_slice.h"

#include <limits>

#include <fmt/format.h>

#include "base/text.h"

namespace cowl {
namespace {

/// .<file id>_<instant>.log.<version>[_<token>]
std::optional<DataFile> ParseLog(std::string_view name) {
  constexpr std::string_view kInfix = ".log.";
  const size_t infix = name.rfind(kInfix);
  if (infix == std::string_view::npos || infix == 0) return std::nullopt;
  const std::string_view head = name.substr(1, infix - 1);
  const auto tail = Split(name.substr(infix + kInfix.size()), '_');
  const size_t underscore = head.rfind('_');
  const int64_t version = ParseInt(tail[0]).value_or(-1);
  if (underscore == std::string_view::npos || !IsDigits(head.substr(underscore + 1)) || tail.size() > 2 ||
      version < 0 || version >= std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  const std::string_view token = tail.size() == 2 ? tail[1] : "";
  if (token.find_first_not_of("0123456789-") != std::string_view::npos) return std::nullopt;
  return DataFile{.file_id = std::string(head.substr(0, underscore)),
                  .instant = std::string(head.substr(underscore + 1)),
                  .token = std::string(token),
                  .is_log = true,
                  .log_version = static_cast<int>(version)};
}

/// <file id>_<token>_<instant>.<extension>
std::optional<DataFile> ParseBase(std::string_view name) {
  for (const auto format : {FileFormat::kParquet, FileFormat::kOrc, FileFormat::kHFile}) {
    if (!name.ends_with(Extension(format))) continue;
    const auto parts = Split(name.substr(0, name.size() - Extension(format).size()), '_');
    if (parts.size() != 3 || !IsDigits(parts[2])) break;
    return DataFile{.file_id = std::string(parts[0]),
                    .instant = std::string(parts[2]),
                    .token = std::string(parts[1]),
                    .format = format};
  }
  return std::nullopt;
}

}  // namespace

std::optional<DataFile> DataFile::Parse(std::string_view name, int64_t size) {
  if (name.find('/') != std::string_view::npos) return std::nullopt;
  auto file = name.starts_with('.') ? ParseLog(name) : ParseBase(name);
  if (file) {
    file->name = name;
    file->size = size;
  }
  return file;
}

std::string BaseFileName(std::string_view file_id, std::string_view token, std::string_view instant,
                         FileFormat format) {
  return fmt::format("{}_{}_{}{}", file_id, token, instant, Extension(format));
}

std::string LogFileName(std::string_view file_id, std::string_view instant, int version,
                        std::string_view token) {
  return fmt::format(".{}_{}.log.{}_{}", file_id, instant, version, token);
}

std::string FileSlice::PathOf(const DataFile& file) const { return JoinPath(group.partition, file.name); }

int64_t FileSlice::bytes() const {
  int64_t total = base ? base->size : 0;
  for (const auto& log : logs) total += log.size;
  return total;
}

}  // namespace cowl
