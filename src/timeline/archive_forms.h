#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/archive.h"

// The two forms of the archive, for archive.cc.

namespace cowl::archive {

struct ArchiveEntry {
  Instant instant;
  BufferPtr body;
  BufferPtr plan;  ///< The requested file of a table service; else null.
};

struct Folder {
  static Result<Folder> List(const Context& context, std::string path);

  std::string PathOf(std::string_view name) const;

  const Context* context = nullptr;
  std::string path;
  std::vector<FileEntry> entries;
};

/// A walk over completed instants, roughly from the newest. It may meet one twice.
struct Search {
  /// Shows `visit` an instant as an archive spells it, and `take` its body if that is wanted.
  Status Meet(std::string_view time, std::string_view action, std::string_view completion,
              const std::function<Result<std::string>(const Instant&)>& read_body) const;

  /// Instants outside these times may be left out.
  std::string_view from;
  std::string_view until = "~";
  std::function<bool(const Instant&)> visit;  ///< True asks for the body.
  std::function<Status(const Instant&, std::string)> take;
};

/// Empty for a null, and for a column that is missing or holds no text.
std::string_view TextAt(const ArrayPtr& column, int64_t row);

// Each does nothing in a folder of the other form.
Status SearchLogs(const Folder& folder, const Search& search);
Status SearchHistory(const Folder& folder, const Search& search);

Status AppendToLogs(const Folder& folder, const std::vector<ArchiveEntry>& entries, size_t merge_count);
Status AppendToHistory(const Folder& folder, const std::vector<ArchiveEntry>& entries, size_t merge_count);

}  // namespace cowl::archive
