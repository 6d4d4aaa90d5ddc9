// The embedded catalog: one JSON file in the warehouse folder. Readers take no lock, because a change
// replaces the whole file in one step; writers take turns under a lock file.

#include <algorithm>
#include <map>
#include <set>

#include <arrow/buffer.h>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/entry_rules.h"
#include "storage/stores.h"

namespace cowl {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kCatalogFile = ".cowl/catalog.json";
constexpr std::string_view kLockFile = ".cowl/lock";
constexpr int kFileVersion = 1;
constexpr std::chrono::seconds kLockWait{60};
/// How soon a wait for the lock notices that it has been cancelled.
constexpr std::chrono::milliseconds kLockSlice{250};

struct Contents {
  Status CheckDatabase(const std::string& database) const {
    return databases.contains(database) ? Status::OK() : NoSuchDatabase(database);
  }

  Status CheckFree(const TableName& name) const {
    ARROW_RETURN_NOT_OK(CheckDatabase(name.database));
    return tables.contains(name) ? TableExists(name) : CheckNewName("table", name.table);
  }

  Result<CatalogEntry> Get(const TableName& name) const {
    const auto found = tables.find(name);
    if (found == tables.end()) return NoSuchTable(name);
    return found->second;
  }

  std::vector<std::string> TablesOf(const std::string& database) const {
    std::vector<std::string> names;
    for (const auto& [name, entry] : tables) {
      if (name.database == database) names.push_back(name.table);
    }
    return names;
  }

  /// A name that is another table's own stays that table's. Returns whether anything changed.
  bool AddViews(const CatalogEntry& table) {
    bool changed = false;
    for (const std::string_view suffix : kViewSuffixes) {
      const TableName name = WithSuffix(table.name, suffix);
      const auto found = tables.find(name);
      if (found != tables.end() && (!found->second.is_view || IsViewOf(found->second, table))) continue;
      tables[name] = {.name = name,
                      .location = table.location,
                      .is_view = true,
                      .read_optimized = suffix == kReadOptimizedSuffix};
      changed = true;
    }
    return changed;
  }

  /// Adds the table's folder to `doomed` if its files are to go too.
  Status Remove(const CatalogEntry& table, bool purge, const OpenOptions& open,
                std::vector<std::string>& doomed) {
    tables.erase(table.name);
    if (table.is_view || !(table.managed || purge)) return Status::OK();
    std::erase_if(tables, [&](const auto& other) { return IsViewOf(other.second, table); });
    doomed.push_back(table.location);
    return CheckDeletable(table.location, open);
  }

  std::set<std::string> databases{std::string(kDefaultDatabase)};
  std::map<TableName, CatalogEntry> tables;
};

// Locations inside the warehouse are stored relative to it, so that it can be moved or copied.

Result<std::string> Serialize(const Contents& contents, const std::string& folder) try {
  Json databases = Json::object();
  for (const std::string& database : contents.databases) databases[database] = Json::object();
  for (const auto& [name, entry] : contents.tables) {
    const bool inside = IsInside(entry.location, folder) && folder != "/";
    databases[name.database][name.table] = {
        {"location", inside ? entry.location.substr(folder.size() + 1) : entry.location},
        {"managed", entry.managed},
        {"view", entry.is_view},
        {"read_optimized", entry.read_optimized},
        {"comment", entry.comment},
        {"properties", entry.properties}};
  }
  return Json{{"version", kFileVersion}, {"databases", std::move(databases)}}.dump(1) + "\n";
} catch (const Json::exception&) {
  return InvalidInput("a table's location, comment and properties must be valid UTF-8");
}

Result<Contents> Parse(std::string_view text, const std::string& folder) try {
  const Json root = Json::parse(text);
  if (root.at("version") != kFileVersion) return Unsupported("a newer Cowl wrote this catalog");
  Contents contents;
  for (const auto& [database, tables] : root.at("databases").items()) {
    contents.databases.insert(database);
    for (const auto& [table, entry] : tables.items()) {
      const TableName name{database, table};
      const auto location = entry.at("location").get<std::string>();
      contents.tables[name] = {
          .name = name,
          .location = location.starts_with('/') || IsRemote(location) ? location : JoinPath(folder, location),
          .managed = entry.at("managed").get<bool>(),
          .is_view = entry.at("view").get<bool>(),
          .read_optimized = entry.at("read_optimized").get<bool>(),
          .comment = entry.at("comment").get<std::string>(),
          .properties = entry.at("properties").get<Settings>()};
    }
  }
  return contents;
} catch (const Json::exception& error) {
  return Corrupt("the catalog is damaged: ", error.what());
}

Result<bool> NeedsViews(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
  return info.type == TableType::kMergeOnRead && !info.last_commit.empty();
}

class Warehouse final : public Catalog {
 public:
  Warehouse(std::string folder, std::shared_ptr<Storage> storage, OpenOptions open)
      : folder_(std::move(folder)), storage_(std::move(storage)), open_(std::move(open)) {}

  Result<std::vector<std::string>> Databases() override {
    ARROW_ASSIGN_OR_RAISE(const Contents contents, Load());
    return std::vector(contents.databases.begin(), contents.databases.end());
  }

  Status CreateDatabase(const std::string& database) override {
    ARROW_RETURN_NOT_OK(CheckNewName("database", database));
    return Change([name = Lower(database)](Contents& contents) {
      return contents.databases.insert(name).second ? Status::OK() : DatabaseExists(name);
    });
  }

  Status DropDatabase(const std::string& database, bool cascade) override {
    return ChangeAndDelete([&, name = Lower(database)](Contents& contents, std::vector<std::string>& doomed) {
      ARROW_RETURN_NOT_OK(contents.CheckDatabase(name));
      const std::vector<std::string> tables = contents.TablesOf(name);
      ARROW_RETURN_NOT_OK(CheckDroppable(name, tables.size(), cascade));
      for (const std::string& table : tables) {
        // A view may have gone with its table.
        const Result<CatalogEntry> entry = contents.Get({name, table});
        if (entry.ok()) ARROW_RETURN_NOT_OK(contents.Remove(*entry, false, open_, doomed));
      }
      contents.databases.erase(name);
      return Status::OK();
    });
  }

  Result<std::vector<std::string>> Tables(const std::string& database) override {
    ARROW_ASSIGN_OR_RAISE(const Contents contents, Load());
    ARROW_RETURN_NOT_OK(contents.CheckDatabase(Lower(database)));
    return contents.TablesOf(Lower(database));
  }

  Result<std::optional<CatalogEntry>> Find(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const Contents contents, Load());
    const auto found = contents.tables.find(Normalized(name));
    return found == contents.tables.end() ? std::nullopt : std::optional(found->second);
  }

  // `make` may run for long and may itself use the catalog, so it runs outside the lock, and the name is
  // checked again afterwards.
  Status Register(const CatalogEntry& wanted, const MakeTable& make) override {
    CatalogEntry entry{.name = Normalized(wanted.name),
                       .managed = wanted.location.empty(),
                       .comment = wanted.comment,
                       .properties = wanted.properties};
    ARROW_ASSIGN_OR_RAISE(const Contents before, Load());
    ARROW_RETURN_NOT_OK(before.CheckFree(entry.name));
    ARROW_ASSIGN_OR_RAISE(entry.location,
                          entry.managed ? NewFolder(before, entry.name) : ResolvePath(wanted.location));
    Status status = MakeAndAdd(entry, make);
    if (!status.ok() && entry.managed && !Is(status, ErrorKind::kOutcomeUnknown)) {
      status &= storage_->DeleteFolder(entry.location);
    }
    return status;
  }

  Status SetProperties(const TableName& name, const Settings& set,
                       const std::vector<std::string>& unset) override {
    return Change([&](Contents& contents) -> Status {
      ARROW_ASSIGN_OR_RAISE(CatalogEntry entry, contents.Get(Normalized(name)));
      entry.properties[std::string(kCommentKey)] = entry.comment;
      for (const auto& [key, value] : set) entry.properties[key] = value;
      for (const std::string& key : unset) entry.properties.erase(key);
      const auto comment = entry.properties.extract(std::string(kCommentKey));
      entry.comment = comment ? comment.mapped() : "";
      contents.tables[entry.name] = entry;
      return Status::OK();
    });
  }

  Status Rename(const TableName& from, const TableName& to) override {
    return Change([&](Contents& contents) -> Status {
      const auto move = [&contents](CatalogEntry entry, const TableName& name) {
        ARROW_RETURN_NOT_OK(contents.CheckFree(name));
        contents.tables.erase(std::exchange(entry.name, name));
        contents.tables[name] = std::move(entry);
        return Status::OK();
      };
      ARROW_ASSIGN_OR_RAISE(const CatalogEntry table, contents.Get(Normalized(from)));
      ARROW_RETURN_NOT_OK(CheckRenamable(table));
      ARROW_RETURN_NOT_OK(move(table, Normalized(to)));
      for (const std::string_view suffix : kViewSuffixes) {
        const Result<CatalogEntry> view = contents.Get(WithSuffix(table.name, suffix));
        if (view.ok() && IsViewOf(*view, table))
          ARROW_RETURN_NOT_OK(move(*view, WithSuffix(Normalized(to), suffix)));
      }
      return Status::OK();
    });
  }

  Status Drop(const TableName& name, bool purge) override {
    return ChangeAndDelete([&](Contents& contents, std::vector<std::string>& doomed) -> Status {
      ARROW_ASSIGN_OR_RAISE(const CatalogEntry table, contents.Get(Normalized(name)));
      return contents.Remove(table, purge, open_, doomed);
    });
  }

  Status Refresh(const TableName& name, const Table& table) override {
    const auto add_views = [&](Contents& contents) {
      const Result<CatalogEntry> entry = contents.Get(Normalized(name));
      return entry.ok() && !entry->is_view && entry->location == table.path() && contents.AddViews(*entry);
    };
    ARROW_ASSIGN_OR_RAISE(Contents trial, Load());
    if (!add_views(trial)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const bool needs_views, NeedsViews(table));
    if (!needs_views) return Status::OK();
    return Change([&](Contents& contents) {
      add_views(contents);
      return Status::OK();
    });
  }

 private:
  Result<Contents> Load() const {
    const std::string path = JoinPath(folder_, kCatalogFile);
    const Result<std::shared_ptr<arrow::Buffer>> bytes = storage_->Read(path);
    if (Is(bytes.status(), ErrorKind::kNotFound)) return Contents();
    ARROW_RETURN_NOT_OK(bytes);
    return At(path, Parse(std::string_view(**bytes), folder_));
  }

  Result<std::unique_ptr<StorageLock>> Lock() const {
    for (std::chrono::milliseconds left = kLockWait;; left -= kLockSlice) {
      auto lock = storage_->Lock(JoinPath(folder_, kLockFile), kLockSlice);
      if (!Is(lock.status(), ErrorKind::kConflict) || left <= kLockSlice) return lock;
      if (open_.cancelled && open_.cancelled()) return Status::Cancelled("interrupted");
    }
  }

  /// Stores the edited contents, unless `edit` fails.
  Status Change(const std::function<Status(Contents&)>& edit) const {
    // A first change that fails must not leave a folder behind for its lock.
    ARROW_ASSIGN_OR_RAISE(const bool exists, storage_->Exists(JoinPath(folder_, kCatalogFile)));
    if (Contents empty; !exists) ARROW_RETURN_NOT_OK(edit(empty));
    ARROW_ASSIGN_OR_RAISE(const auto lock, Lock());
    ARROW_ASSIGN_OR_RAISE(Contents contents, Load());
    ARROW_RETURN_NOT_OK(edit(contents));
    ARROW_ASSIGN_OR_RAISE(const std::string text, Serialize(contents, folder_));
    ARROW_RETURN_NOT_OK(lock->Check());
    return storage_->Put(JoinPath(folder_, kCatalogFile), text);
  }

  /// Names go before files, so that a crash leaves a stray folder and never a name without its table.
  Status ChangeAndDelete(const std::function<Status(Contents&, std::vector<std::string>&)>& edit) const {
    std::vector<std::string> doomed;
    ARROW_RETURN_NOT_OK(Change([&](Contents& contents) { return edit(contents, doomed); }));
    for (const std::string& location : doomed) ARROW_RETURN_NOT_OK(DeleteTableFiles(location, open_));
    return Status::OK();
  }

  /// Where Spark would put it.
  Result<std::string> NewFolder(const Contents& contents, const TableName& name) const {
    std::vector<std::string> taken;
    taken.reserve(contents.tables.size());
    for (const auto& [other, entry] : contents.tables) taken.push_back(entry.location);
    return ClaimFolder(name.database == kDefaultDatabase ? folder_ : JoinPath(folder_, name.database + ".db"),
                       name.table, open_, taken);
  }

  Status MakeAndAdd(const CatalogEntry& entry, const MakeTable& make) const {
    ARROW_ASSIGN_OR_RAISE(const Table table, make(entry.location));
    ARROW_ASSIGN_OR_RAISE(const bool needs_views, NeedsViews(table));
    return Change([&](Contents& contents) {
      ARROW_RETURN_NOT_OK(contents.CheckFree(entry.name));
      contents.tables[entry.name] = entry;
      if (needs_views) contents.AddViews(entry);
      return Status::OK();
    });
  }

  std::string folder_;
  std::shared_ptr<Storage> storage_;
  OpenOptions open_;
};

}  // namespace

Result<std::shared_ptr<Catalog>> Catalog::OpenWarehouse(const std::string& folder,
                                                        const Settings& storage_options) {
  return OpenWarehouse(folder, storage_options, nullptr);
}

Result<std::shared_ptr<Catalog>> Catalog::OpenWarehouse(const std::string& folder,
                                                        const Settings& storage_options,
                                                        std::function<bool()> cancelled) {
  ARROW_ASSIGN_OR_RAISE(std::string path, At("the warehouse", ResolvePath(folder)));
  ARROW_ASSIGN_OR_RAISE(auto storage, OpenStorage(path, storage_options, cancelled));
  return std::make_shared<Warehouse>(
      std::move(path), std::move(storage),
      OpenOptions{.cancelled = std::move(cancelled), .storage_options = storage_options});
}

}  // namespace cowl
