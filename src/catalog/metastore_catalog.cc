// A Hive metastore as the catalog, with entries like those of Spark's CREATE TABLE ... USING hudi.

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/entry_rules.h"
#include "catalog/hive_entry.h"
#include "catalog/sync.h"
#include "storage/storage.h"

namespace cowl {
namespace {

Status CheckUsersOwn(std::string_view property) {
  if (!IsBookkeeping(property)) return Status::OK();
  return InvalidInput("the property ", Quoted(property), " is kept by the catalog, and cannot be changed");
}

/// The table's sync settings, with the choices that a declared table makes for itself.
Result<SyncSettings> DeclaredSettings(const TableInfo& info) {
  ARROW_ASSIGN_OR_RAISE(SyncSettings settings, SyncSettings::Parse(info, {}));
  settings.targets.clear();
  settings.managed = false;
  settings.comments = true;
  settings.timestamps_when_new = true;
  return settings;
}

class MetastoreCatalog final : public Catalog {
 public:
  MetastoreCatalog(MetastoreClient client, OpenOptions open)
      : client_(std::move(client)), open_(std::move(open)) {}

  Result<std::vector<std::string>> Databases() override {
    ARROW_ASSIGN_OR_RAISE(std::vector<std::string> names, client_.Databases());
    std::ranges::sort(names);
    return names;
  }

  Status CreateDatabase(const std::string& database) override {
    ARROW_RETURN_NOT_OK(CheckNewName("database", database));
    const Status status = client_.CreateDatabase(Lower(database), "");
    return Is(status, ErrorKind::kConflict) ? DatabaseExists(Lower(database)) : status;
  }

  Status DropDatabase(const std::string& database, bool cascade) override {
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> tables, Tables(database));
    ARROW_RETURN_NOT_OK(CheckDroppable(Lower(database), tables.size(), cascade));
    // A table that is not Hudi's stops this before anything is dropped.
    for (const std::string& table : tables) ARROW_RETURN_NOT_OK(Find({database, table}));
    for (const std::string& table : tables) {
      const Status status = Drop({database, table}, /*purge=*/false);
      if (!Is(status, ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(status);
    }
    return client_.DropDatabase(Lower(database));
  }

  Result<std::vector<std::string>> Tables(const std::string& database) override {
    ARROW_RETURN_NOT_OK(GetDatabase(Lower(database)));
    ARROW_ASSIGN_OR_RAISE(std::vector<std::string> names, client_.Tables(Lower(database)));
    std::ranges::sort(names);
    return names;
  }

  Result<std::optional<CatalogEntry>> Find(const TableName& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::optional<hms::Table> entry, client_.GetTable(Normalized(name)));
    if (!entry) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(CatalogEntry known, ToCatalogEntry(*entry));
    return known;
  }

  Status Register(const CatalogEntry& wanted, const MakeTable& make) override {
    const TableName name = Normalized(wanted.name);
    const bool managed = wanted.location.empty();
    ARROW_ASSIGN_OR_RAISE(const hms::Database database, CheckFree(name));
    hms::Table entry = BlankEntry(name, managed);
    for (const auto& property : wanted.properties) {
      ARROW_RETURN_NOT_OK(CheckUsersOwn(property.first));
      entry.parameters.insert(property);
    }
    if (!wanted.comment.empty()) entry.parameters[std::string(kCommentKey)] = wanted.comment;

    ARROW_ASSIGN_OR_RAISE(std::string location, ResolvePath(managed ? database.location : wanted.location));
    if (managed) {
      ARROW_ASSIGN_OR_RAISE(location, ClaimFolder(location, name.table, open_));
    }
    Status status = MakeAndAdd(std::move(entry), location, make);
    if (!status.ok() && managed && !Is(status, ErrorKind::kOutcomeUnknown)) {
      status &= DeleteClaimedFolder(location, open_);
    }
    return status;
  }

  Status SetProperties(const TableName& name, const Settings& set,
                       const std::vector<std::string>& unset) override {
    ARROW_ASSIGN_OR_RAISE(hms::Table entry, GetEntry(Normalized(name)));
    for (const auto& [key, value] : set) {
      ARROW_RETURN_NOT_OK(CheckUsersOwn(key));
      entry.parameters[key] = value;
    }
    for (const std::string& key : unset) {
      ARROW_RETURN_NOT_OK(CheckUsersOwn(key));
      entry.parameters.erase(key);
    }
    return client_.AlterTable(Normalized(name), entry);
  }

  Status Rename(const TableName& from, const TableName& to) override {
    ARROW_ASSIGN_OR_RAISE(const CatalogEntry table, Get(from));
    ARROW_RETURN_NOT_OK(CheckRenamable(table));
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string_view> suffixes, SuffixesOfViews(table));
    const TableName name = Normalized(to);
    ARROW_RETURN_NOT_OK(CheckFree(name));
    for (const std::string_view suffix : suffixes) ARROW_RETURN_NOT_OK(CheckFree(WithSuffix(name, suffix)));

    ARROW_RETURN_NOT_OK(RenameEntry(table.name, name));
    for (const std::string_view suffix : suffixes) {
      ARROW_RETURN_NOT_OK(RenameEntry(WithSuffix(table.name, suffix), WithSuffix(name, suffix)));
    }
    // The server moves a managed table's folder, and does not know of the other places that name it.
    ARROW_ASSIGN_OR_RAISE(const CatalogEntry renamed, Get(name));
    if (renamed.location == table.location) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Table moved, Table::Open(renamed.location, open_));
    return Refresh(name, moved);
  }

  Status Drop(const TableName& name, bool purge) override {
    ARROW_ASSIGN_OR_RAISE(const CatalogEntry table, Get(name));
    if (table.is_view || !(table.managed || purge)) return client_.DropTable(table.name);
    ARROW_ASSIGN_OR_RAISE(const std::string folder, ResolvePath(table.location));
    ARROW_RETURN_NOT_OK(CheckDeletable(folder, open_));
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string_view> suffixes, SuffixesOfViews(table));
    for (const std::string_view suffix : suffixes) {
      ARROW_RETURN_NOT_OK(client_.DropTable(WithSuffix(table.name, suffix)));
    }
    ARROW_RETURN_NOT_OK(client_.DropTable(table.name));
    return DeleteTableFiles(folder, open_);
  }

  Status Refresh(const TableName& name, const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const std::optional<CatalogEntry> entry, Find(name));
    if (!entry || entry->location != table.path()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
    ARROW_ASSIGN_OR_RAISE(SyncSettings settings, DeclaredSettings(info));
    ARROW_ASSIGN_OR_RAISE(settings.targets, NamesOf(*entry, info));
    return SyncEntries(client_, table, settings, SyncMode::kAfterCommit).status();
  }

 private:
  Result<hms::Database> GetDatabase(const std::string& name) {
    ARROW_ASSIGN_OR_RAISE(std::optional<hms::Database> database, client_.GetDatabase(name));
    if (!database) return NoSuchDatabase(name);
    return std::move(*database);
  }

  Result<hms::Table> GetEntry(const TableName& name) {
    ARROW_ASSIGN_OR_RAISE(std::optional<hms::Table> entry, client_.GetTable(name));
    if (!entry) return NoSuchTable(name);
    ARROW_RETURN_NOT_OK(ToCatalogEntry(*entry));
    return std::move(*entry);
  }

  Result<CatalogEntry> Get(const TableName& name) {
    ARROW_ASSIGN_OR_RAISE(const hms::Table entry, GetEntry(Normalized(name)));
    return ToCatalogEntry(entry);
  }

  /// Returns the name's database.
  Result<hms::Database> CheckFree(const TableName& name) {
    ARROW_ASSIGN_OR_RAISE(hms::Database database, GetDatabase(name.database));
    ARROW_RETURN_NOT_OK(CheckNewName("table", name.table));
    ARROW_ASSIGN_OR_RAISE(const std::optional<hms::Table> entry, client_.GetTable(name));
    if (entry) return TableExists(name);
    return database;
  }

  /// As Find, but a table that is not Hudi's is an entry without a location.
  Result<std::optional<CatalogEntry>> FindAny(const TableName& name) {
    Result<std::optional<CatalogEntry>> found = Find(name);
    if (Is(found.status(), ErrorKind::kUnsupported)) return CatalogEntry{.name = name};
    return found;
  }

  Result<std::vector<std::string_view>> SuffixesOfViews(const CatalogEntry& table) {
    std::vector<std::string_view> suffixes;
    for (const std::string_view suffix : kViewSuffixes) {
      ARROW_ASSIGN_OR_RAISE(const std::optional<CatalogEntry> view, FindAny(WithSuffix(table.name, suffix)));
      if (view && IsViewOf(*view, table)) suffixes.push_back(suffix);
    }
    return suffixes;
  }

  /// The names that `entry` and its kin should have. One that is another table's own stays that table's.
  Result<std::vector<SyncTarget>> NamesOf(const CatalogEntry& entry, const TableInfo& info) {
    TableName bare = entry.name;
    if (info.type != TableType::kMergeOnRead || info.last_commit.empty()) {
      return std::vector<SyncTarget>{{bare, entry.read_optimized, entry.is_view}};
    }
    if (entry.is_view) bare.table.resize(bare.table.size() - kSnapshotSuffix.size());
    ARROW_ASSIGN_OR_RAISE(const std::optional<CatalogEntry> own, FindAny(bare));
    const bool is_ours = own && own->location == entry.location;
    std::vector<SyncTarget> targets;
    for (const std::string_view suffix : kViewSuffixes) {
      const SyncTarget target{WithSuffix(bare, suffix), suffix == kReadOptimizedSuffix, /*is_view=*/true};
      ARROW_ASSIGN_OR_RAISE(const std::optional<CatalogEntry> view, FindAny(target.name));
      // A table that was synced without the suffix `_ro` gets none now.
      const bool may_claim = is_ours && !own->read_optimized;
      if (view ? view->is_view && (may_claim || view->location == entry.location) : may_claim) {
        targets.push_back(target);
      }
    }
    if (is_ours) targets.push_back({bare, own->read_optimized});
    return targets;
  }

  Status RenameEntry(const TableName& from, const TableName& to) {
    ARROW_ASSIGN_OR_RAISE(hms::Table entry, GetEntry(from));
    entry.database = to.database;
    entry.name = to.table;
    return client_.AlterTable(from, entry);
  }

  /// kOutcomeUnknown if it failed and the entry may be there all the same.
  Status MakeAndAdd(hms::Table entry, const std::string& location, const MakeTable& make) {
    const TableName name{entry.database, entry.name};
    ARROW_ASSIGN_OR_RAISE(const Table table, make(location));
    ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
    ARROW_ASSIGN_OR_RAISE(const SyncSettings settings, DeclaredSettings(info));
    MarkDeclared(info, entry);
    ARROW_RETURN_NOT_OK(DescribeTable(info, settings, {.name = name}, entry));

    // After a lost reply the call is repeated and finds its own entry, so the entry decides what happened.
    if (const Status created = client_.CreateTable(entry); !created.ok()) {
      const Result<std::optional<CatalogEntry>> found = FindAny(name);
      if (!found.ok()) return MakeError(ErrorKind::kOutcomeUnknown, created.message());
      const std::optional<CatalogEntry>& stored = *found;
      if (!stored) return created;
      if (!stored->managed || stored->location != location) return TableExists(name);
    }
    Status refreshed = Refresh(name, table);
    if (refreshed.ok() || client_.DropTable(name).ok()) return refreshed;
    return MakeError(ErrorKind::kOutcomeUnknown, refreshed.message());
  }

  MetastoreClient client_;
  OpenOptions open_;
};

}  // namespace

Result<std::shared_ptr<Catalog>> Catalog::OpenMetastore(const std::string& uris,
                                                        const Settings& storage_options) {
  return OpenMetastore(uris, storage_options, nullptr);
}

Result<std::shared_ptr<Catalog>> Catalog::OpenMetastore(const std::string& uris,
                                                        const Settings& storage_options,
                                                        std::function<bool()> cancelled) {
  ARROW_ASSIGN_OR_RAISE(MetastoreClient client, MetastoreClient::Make(uris));
  return std::make_shared<MetastoreCatalog>(
      std::move(client), OpenOptions{.cancelled = std::move(cancelled), .storage_options = storage_options});
}

}  // namespace cowl
