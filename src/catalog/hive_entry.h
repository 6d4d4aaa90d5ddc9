#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <metastore_types.h>

#include "catalog/sync_settings.h"

// What a metastore's entry for a Hudi table holds, in both directions. Nothing here talks to a server.

namespace cowl {

/// An entry with a name and an owner, for DescribeTable to fill.
hms::Table BlankEntry(const TableName& name, bool managed);

/// Makes `entry` describe the table, keeping all that it holds besides. Returns what had to change, in words.
/// It leaves the partition keys of an entry that has columns, since a metastore cannot alter them.
Result<std::vector<std::string>> DescribeTable(const TableInfo& table, const SyncSettings& settings,
                                               const SyncTarget& target, hms::Table& entry);
/// Whether the entry's partition keys are those that DescribeTable would give a blank one.
Result<bool> HasPartitionKeys(const TableInfo& table, const SyncSettings& settings, const hms::Table& entry);
/// Records the table's last commit, which Java's sync continues from. Returns whether that is news.
bool MarkSynced(const TableInfo& table, hms::Table& entry);
/// Adds what Spark's CREATE TABLE stores beside that which a sync does.
void MarkDeclared(const TableInfo& table, hms::Table& entry);

/// kUnsupported unless it is a Hudi table's.
Result<CatalogEntry> ToCatalogEntry(const hms::Table& entry);
/// Whether a table parameter is the metastore's, Spark's or a sync's, and not the user's.
bool IsBookkeeping(std::string_view parameter);

/// By name and type.
bool SameColumns(const std::vector<hms::Column>& a, const std::vector<hms::Column>& b);
/// A path as a metastore must be given it, lest it be taken for one on the server's default filesystem.
std::string ToLocation(const std::string& path);
/// The reverse. The location of an unknown filesystem stays as it is.
std::string FromLocation(const std::string& location);

}  // namespace cowl
