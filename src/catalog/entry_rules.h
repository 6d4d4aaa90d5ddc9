#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "cowl/catalog.h"

// What the embedded warehouse and the metastore catalog have in common.

namespace cowl {

inline constexpr std::string_view kDefaultDatabase = "default";
inline constexpr std::string_view kReadOptimizedSuffix = "_ro";
inline constexpr std::string_view kSnapshotSuffix = "_rt";
inline constexpr std::array<std::string_view, 2> kViewSuffixes = {kReadOptimizedSuffix, kSnapshotSuffix};

TableName Normalized(const TableName& name);
TableName WithSuffix(const TableName& name, std::string_view suffix);
/// "database.table".
std::string Dotted(const TableName& name);
/// `kind` is "table" or "database".
Status CheckNewName(std::string_view kind, std::string_view name);

Status NoSuchDatabase(std::string_view database);
Status NoSuchTable(const TableName& name);
Status DatabaseExists(std::string_view database);
Status TableExists(const TableName& name);
Status CheckDroppable(std::string_view database, size_t table_count, bool cascade);
Status CheckRenamable(const CatalogEntry& entry);

/// Whether the two are one table's own entry and one of its views.
bool IsViewOf(const CatalogEntry& view, const CatalogEntry& table);
/// Whether `path` is below `folder`.
bool IsInside(std::string_view path, std::string_view folder);

/// Makes an empty folder in `parent` that did not exist before and is not among `taken`: `name` if it can,
/// or else `name-2`, `name-3` and so on. Of several processes, each gets its own.
Result<std::string> ClaimFolder(const std::string& parent, const std::string& name, const OpenOptions& open,
                                const std::vector<std::string>& taken = {});
Status DeleteClaimedFolder(const std::string& folder, const OpenOptions& open);
/// Refuses a table's folder that also holds another table.
Status CheckDeletable(const std::string& location, const OpenOptions& open);
/// Deletes a table's folder. One that holds no Hudi table is left alone.
Status DeleteTableFiles(const std::string& location, const OpenOptions& open);

}  // namespace cowl
