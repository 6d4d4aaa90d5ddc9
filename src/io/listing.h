#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cowl/options.h"
#include "storage/storage.h"

namespace cowl {

/// A folder such as `dt=2026-01-05` on the way to a file.
struct PathValue {
  std::string name;
  std::optional<std::string> value;
  bool is_inside = false;  ///< Whether it lies below what the user named.
};

struct ListedFile {
  std::string name;                  ///< As messages show it.
  std::string path;                  ///< For `storage`. "-" is standard input.
  std::shared_ptr<Storage> storage;  ///< Null for a local file.
  std::string relative;              ///< Below what the user named; empty if that is the file itself.
  FileEntry entry;                   ///< Known unless `relative` is empty.
};

/// The file at `path`, the files under a folder, or those that match a pattern, in the order of their paths.
/// Names that begin with a dot or an underscore are passed over. There may be none.
Result<std::vector<ListedFile>> ListInputFiles(const std::string& path, const Settings& storage_options,
                                               const std::function<bool()>& cancelled);

std::vector<PathValue> PathValuesOf(const ListedFile& file);

}  // namespace cowl
