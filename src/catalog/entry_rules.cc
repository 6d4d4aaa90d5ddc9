#include "catalog/entry_rules.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <sys/stat.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/posix.h"
#include "storage/stores.h"

namespace cowl {
namespace {

Status HoldsAnotherTable(const std::string& location, const std::string& other) {
  return InvalidInput("cannot delete ", location, ": it also holds the table at ", other);
}

/// False if someone else has it.
Result<bool> ClaimLocally(const std::string& folder) {
  constexpr mode_t kAllButUmask = 0777;
  ARROW_RETURN_NOT_OK(posix::MakeFolders(posix::Parent(folder)));
  if (mkdir(folder.c_str(), kAllButUmask) != 0) {
    if (errno == EEXIST) return false;
    return posix::LastError("create", folder);
  }
  ARROW_RETURN_NOT_OK(posix::Sync(posix::Parent(folder)));
  return true;
}

/// A store cannot say who made a folder, but it can for a file. Listings leave this one out.
Result<bool> ClaimInStore(Storage& storage, const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const bool exists, storage.Exists(folder));
  if (exists) return false;
  const Status status =
      storage.PutIfAbsent(JoinPath(folder, std::string(posix::kTemporaryPrefix) + "claim"), RandomUuid());
  if (Is(status, ErrorKind::kConflict)) return false;
  ARROW_RETURN_NOT_OK(status);
  return true;
}

Status CheckDeletableInStore(Storage& storage, const std::string& location) {
  for (std::vector<std::string> folders{location}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    ARROW_ASSIGN_OR_RAISE(const auto entries, storage.List(folder));
    for (const FileEntry& entry : entries) {
      if (entry.name == ".hoodie" && folder != location) return HoldsAnotherTable(location, folder);
      if (entry.is_folder && entry.name != ".hoodie") folders.push_back(JoinPath(folder, entry.name));
    }
  }
  return Status::OK();
}

}  // namespace

TableName Normalized(const TableName& name) { return {Lower(name.database), Lower(name.table)}; }

TableName WithSuffix(const TableName& name, std::string_view suffix) {
  return {name.database, name.table + std::string(suffix)};
}

std::string Dotted(const TableName& name) { return name.database + "." + name.table; }

Status CheckNewName(std::string_view kind, std::string_view name) {
  constexpr size_t kMaxLength = 128;
  const bool plain = std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
  if (plain && !name.empty() && name.size() <= kMaxLength) return Status::OK();
  return InvalidInput(Quoted(name), " cannot name a ", kind, ": use up to ", kMaxLength,
                      " letters, digits and _");
}

Status NoSuchDatabase(std::string_view database) {
  return NotFound("there is no database ", Quoted(database));
}

Status NoSuchTable(const TableName& name) { return NotFound("there is no table ", Quoted(Dotted(name))); }

Status DatabaseExists(std::string_view database) {
  return Conflict("the database ", Quoted(database), " already exists");
}

Status TableExists(const TableName& name) {
  return Conflict("the table ", Quoted(Dotted(name)), " already exists");
}

Status CheckDroppable(std::string_view database, size_t table_count, bool cascade) {
  if (database == kDefaultDatabase) return InvalidInput("the database 'default' cannot be dropped");
  if (table_count == 0 || cascade) return Status::OK();
  return InvalidInput("the database ", Quoted(database),
                      " is not empty; drop its tables first, or use CASCADE");
}

Status CheckRenamable(const CatalogEntry& entry) {
  if (!entry.is_view) return Status::OK();
  return InvalidInput(Quoted(Dotted(entry.name)),
                      " takes its name from a merge-on-read table; rename that table");
}

bool IsViewOf(const CatalogEntry& view, const CatalogEntry& table) {
  return view.is_view && !table.is_view && view.location == table.location;
}

bool IsInside(std::string_view path, std::string_view folder) {
  return path.size() > folder.size() && path.starts_with(folder) &&
         (folder.ends_with('/') || path[folder.size()] == '/');
}

Result<std::string> ClaimFolder(const std::string& parent, const std::string& name, const OpenOptions& open,
                                const std::vector<std::string>& taken) {
  ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(parent, open.storage_options, open.cancelled));
  for (int number = 1;; ++number) {
    std::string folder = JoinPath(parent, number == 1 ? name : name + "-" + std::to_string(number));
    if (std::ranges::find(taken, folder) != taken.end()) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_ours,
                          IsRemote(folder) ? ClaimInStore(*storage, folder) : ClaimLocally(folder));
    if (is_ours) return folder;
  }
}

Status DeleteClaimedFolder(const std::string& folder, const OpenOptions& open) {
  ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(folder, open.storage_options, open.cancelled));
  return storage->DeleteFolder(folder);
}

Status CheckDeletable(const std::string& location, const OpenOptions& open) {
  if (IsRemote(location)) {
    ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(location, open.storage_options, open.cancelled));
    return CheckDeletableInStore(*storage, location);
  }
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(location, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (entry->path().filename() != ".hoodie") continue;
    entry.disable_recursion_pending();
    if (entry.depth() > 0) return HoldsAnotherTable(location, entry->path().parent_path());
  }
  if (!error || error == std::errc::no_such_file_or_directory) return Status::OK();
  return Status::IOError("cannot list ", location, ": ", error.message());
}

Status DeleteTableFiles(const std::string& location, const OpenOptions& open) {
  ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(location, open.storage_options, open.cancelled));
  ARROW_ASSIGN_OR_RAISE(const bool is_table, storage->Exists(JoinPath(location, ".hoodie")));
  if (!is_table) return Status::OK();
  // This goes first, so that a folder that is half deleted cannot be opened as a table.
  ARROW_RETURN_NOT_OK(storage->Delete(JoinPath(location, ".hoodie/hoodie.properties")));
  return storage->DeleteFolder(location);
}

}  // namespace cowl
