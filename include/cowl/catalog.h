#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cowl/error.h"
#include "cowl/options.h"
#include "cowl/table.h"

namespace cowl {

/// Names ignore case, and a catalog gives them back in lower case. A new one is letters, digits and `_`.
struct TableName {
  std::string database = "default";
  std::string table;

  auto operator<=>(const TableName&) const = default;
};

/// What a catalog knows under one name. Columns, keys and settings are the table's own: open `location`.
struct CatalogEntry {
  TableName name;
  std::string location;
  bool managed = false;         ///< Whether the files go when the name does.
  bool is_view = false;         ///< A `t_ro` or `t_rt`: a second name for a merge-on-read table.
  bool read_optimized = false;  ///< Whether a query by this name leaves out the logs.
  std::string comment;
  Settings properties;  ///< The user's own; the catalog's bookkeeping is left out.
};

/// Names for tables. Thread-safe, and several processes may share one. The database `default` always exists.
/// A missing database or table is kNotFound, and a name that is taken is kConflict.
class Catalog {
 public:
  /// A folder that needs no server. Nothing is written to it before the first change.
  /// `storage_options` are as in OpenOptions, for the folders that the catalog itself makes and deletes.
  static Result<std::shared_ptr<Catalog>> OpenWarehouse(const std::string& folder,
                                                        const Settings& storage_options = {});
  /// A Hive metastore: `thrift://host:port`, or several of those with commas between. Connects at first use.
  static Result<std::shared_ptr<Catalog>> OpenMetastore(const std::string& uris,
                                                        const Settings& storage_options = {});
  /// With these, `cancelled` ends the waits for a store and for the warehouse's lock. It is as in
  /// OpenOptions.
  static Result<std::shared_ptr<Catalog>> OpenWarehouse(const std::string& folder,
                                                        const Settings& storage_options,
                                                        std::function<bool()> cancelled);
  static Result<std::shared_ptr<Catalog>> OpenMetastore(const std::string& uris,
                                                        const Settings& storage_options,
                                                        std::function<bool()> cancelled);

  virtual ~Catalog() = default;

  /// Sorted.
  virtual Result<std::vector<std::string>> Databases() = 0;
  virtual Status CreateDatabase(const std::string& database) = 0;
  /// One that has tables is refused, unless `cascade` asks to drop them as Drop does.
  virtual Status DropDatabase(const std::string& database, bool cascade) = 0;

  /// Sorted.
  virtual Result<std::vector<std::string>> Tables(const std::string& database) = 0;
  /// Nothing if there is no such table or database; kUnsupported if the name is not a Hudi table's.
  virtual Result<std::optional<CatalogEntry>> Find(const TableName& name) = 0;

  /// Creates the table at a location, or opens the one that is there. If it fails, it leaves nothing behind.
  using MakeTable = std::function<Result<Table>(const std::string& location)>;
  /// Checks that the name is free, calls `make`, and registers its table with the entry's comment and
  /// properties. An entry without a location gets an unused folder and is managed. Includes a Refresh.
  virtual Status Register(const CatalogEntry& entry, const MakeTable& make) = 0;
  /// Sets and removes properties. The one named `comment` is the entry's comment.
  virtual Status SetProperties(const TableName& name, const Settings& set,
                               const std::vector<std::string>& unset) = 0;
  /// The table's views are renamed with it. Find it again afterwards: a metastore may move a managed table.
  virtual Status Rename(const TableName& from, const TableName& to) = 0;
  /// Deletes the files too if the table is managed or `purge` is set, and its views then go with it.
  /// Dropping a view never deletes a file.
  virtual Status Drop(const TableName& name, bool purge) = 0;

  /// Call it after each write or schema change made through `name`. Once a merge-on-read table `t` has been
  /// written to, this adds `t_ro` and `t_rt`; in a metastore it also syncs columns and partitions. The commit
  /// stands even if this fails.
  virtual Status Refresh(const TableName& name, const Table& table) = 0;
};

/// What is left empty here, and every other choice, comes from the table's `hoodie.datasource.hive_sync.*`
/// settings.
struct SyncOptions {
  std::string metastore;  ///< As for Catalog::OpenMetastore. There is no default address.
  std::string database;
  std::string name;
  bool dry_run = false;  ///< Only report the differences.
};

/// One difference between a table and what the metastore said of it.
struct SyncChange {
  std::string target;  ///< "database" or "database.table".
  /// "create database", "create table", "update table", "add partition", "move partition", "update partition"
  /// or "drop partition"; or "skip", if the metastore is unreachable and the table says to ignore that.
  std::string action;
  std::string detail;
};

/// Makes a Hive metastore describe the table as Java Hudi's sync would. It compares the whole state, so it
/// repairs drift, and a second run finds nothing to do. It never deletes data.
Result<std::vector<SyncChange>> SyncToMetastore(const Table& table, const SyncOptions& options = {});

}  // namespace cowl
