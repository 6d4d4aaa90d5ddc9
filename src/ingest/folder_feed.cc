// Files arrive with any names and times, so the checkpoint lists those that have been read and are still
// there.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include <absl/strings/escaping.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/feed.h"
#include "ingest/messages.h"
#include "io/input_set.h"
#include "io/json_file.h"
#include "storage/remote/wire.h"
#include "storage/stores.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

constexpr std::string_view kFilesPrefix = "files:";
constexpr size_t kNameDigestBytes = 8;
constexpr size_t kVersionDigestBytes = 4;
constexpr std::chrono::milliseconds kListEvery{1000};

/// For each digest of a name, that of the file's size and time.
using FileVersions = std::map<std::string, std::string>;

std::string NameDigest(const ListedFile& file) {
  return remote::Sha256(file.relative).substr(0, kNameDigestBytes);
}

std::string VersionDigest(const ListedFile& file) {
  const std::string facts =
      std::to_string(file.entry.size) + " " + std::to_string(file.entry.modified.time_since_epoch().count());
  return remote::Sha256(facts).substr(0, kVersionDigestBytes);
}

bool IsUnfinished(const ListedFile& file) {
  const std::string name = Lower(file.relative);
  const auto suffixes = {".tmp",       ".part",       ".partial", ".inprogress",
                         "._copying_", ".crdownload", ".filepart"};
  return file.entry.size == 0 || std::any_of(suffixes.begin(), suffixes.end(),
                                             [&](const char* suffix) { return name.ends_with(suffix); });
}

/// Whether files with these columns hold Debezium's events, alone or beside Connect's schema.
bool AreEvents(const arrow::FieldVector& columns) {
  const arrow::StructType row(columns);
  if (const FieldPtr payload = row.GetFieldByName("payload"); payload && row.GetFieldByName("schema"))
    return AreEvents(payload->type()->fields());
  const FieldPtr source = row.GetFieldByName("source");
  return source && FindField(source->type()->fields(), "connector") >= 0 && row.GetFieldByName("op") &&
         (row.GetFieldByName("after") || row.GetFieldByName("before"));
}

class FolderFeed final : public Feed {
 public:
  FolderFeed(const Setup& setup, std::string path, std::unique_ptr<Registry> registry)
      : setup_(setup), path_(std::move(path)), decoder_(setup, std::move(registry)) {}

  std::string Name() const override { return std::string(kFilesPrefix) + path_; }

  Status Seek(const std::string& position) override {
    constexpr size_t kEntryBytes = kNameDigestBytes + kVersionDigestBytes;
    read_.clear();
    waiting_.clear();
    is_listed_ = false;
    std::string bytes;
    if (!position.empty() && (!position.starts_with(kFilesPrefix) ||
                              !absl::Base64Unescape(position.substr(kFilesPrefix.size()), &bytes) ||
                              bytes.size() % kEntryBytes != 0)) {
      return InvalidInput("the checkpoint ", Quoted(position),
                          " is not one of a folder; give another --name");
    }
    for (size_t at = 0; at < bytes.size(); at += kEntryBytes)
      read_[bytes.substr(at, kNameDigestBytes)] = bytes.substr(at + kNameDigestBytes, kVersionDigestBytes);
    return Status::OK();
  }

  Result<std::optional<Changes>> Next(const TableInfo* table) override {
    const IngestOptions& options = setup_.options;
    const auto due = std::chrono::steady_clock::now() + options.commit_interval;
    // What is left over from a full commit is due at once.
    for (bool is_due = !waiting_.empty(); !is_due && !setup_.IsStopping();) {
      if (!options.once || !is_listed_) ARROW_RETURN_NOT_OK(List(table));
      int64_t bytes = 0;
      for (const ListedFile& file : waiting_) bytes += file.entry.size;
      is_due = options.once || bytes >= setup_.commit_bytes || std::chrono::steady_clock::now() >= due;
      if (!is_due) setup_.Pause(std::min(kListEvery, options.commit_interval));
    }
    if (waiting_.empty()) return std::nullopt;

    std::vector<ListedFile> files;
    for (int64_t bytes = 0; !waiting_.empty() && bytes < setup_.commit_bytes; waiting_.pop_front()) {
      bytes += files.emplace_back(std::move(waiting_.front())).entry.size;
      read_[NameDigest(files.back())] = VersionDigest(files.back());
    }
    ARROW_ASSIGN_OR_RAISE(Changes changes, options.format == MessageFormat::kDebezium
                                               ? ReadEvents(files, table)
                                               : ReadRows(files, table));
    std::string bytes;
    for (const auto& [name, version] : read_) {
      if (listed_.contains(name)) bytes += name + version;
    }
    changes.position = std::string(kFilesPrefix) + absl::Base64Escape(bytes);
    return changes;
  }

  bool IsDrained() const override { return is_listed_ && waiting_.empty(); }
  int64_t Lag() const override { return std::ssize(waiting_); }

 private:
  Status List(const TableInfo* table) {
    auto listing = ListInputFiles(setup_.options.source, setup_.open.storage_options, setup_.open.cancelled);
    // In an object store, a folder goes with its last file.
    if (Is(listing.status(), ErrorKind::kNotFound) && IsRemote(path_) &&
        !(setup_.options.once && read_.empty()))
      listing = std::vector<ListedFile>();
    ARROW_ASSIGN_OR_RAISE(auto files, std::move(listing));
    const FileVersions before = std::exchange(listed_, {});
    waiting_.clear();
    for (ListedFile& file : files) {
      if (file.relative.empty())
        return InvalidInput(file.name, " is a file; give a folder, or use `cowl upsert`");
      const std::string name = NameDigest(file);
      const std::string& version = listed_[name] = VersionDigest(file);
      const auto read = read_.find(name);
      if (IsUnfinished(file) || (read != read_.end() && read->second == version) || IsOwn(file)) continue;
      if (read != read_.end() && table != nullptr && table->key.empty()) {
        return InvalidInput(
            file.name,
            " has changed since it was read, and without a key its rows would be there twice; move it away");
      }
      // A file that changed since the last look may still be growing.
      const auto seen = before.find(name);
      if (setup_.options.once || (seen != before.end() && seen->second == version))
        waiting_.push_back(std::move(file));
    }
    std::stable_sort(waiting_.begin(), waiting_.end(),
                     [](const auto& a, const auto& b) { return a.entry.modified < b.entry.modified; });
    is_listed_ = true;
    return Status::OK();
  }

  bool IsOwn(const ListedFile& file) const {
    std::error_code error;
    return !file.storage && !setup_.options.bad_rows.empty() &&
           std::filesystem::equivalent(file.path, setup_.options.bad_rows, error);
  }

  Result<Changes> ReadRows(const std::vector<ListedFile>& files, const TableInfo* table) {
    ReadRules rules = RulesFor(setup_, table);
    if (const MessageFormat format = setup_.options.format; format != MessageFormat::kAuto) {
      rules.format = format == MessageFormat::kJson ? InputFormat::kJson : InputFormat::kAvro;
    }
    ARROW_ASSIGN_OR_RAISE(const auto set, InputSet::Survey(files, std::move(rules)));
    if (set->schema()->num_fields() == 0) return Changes();
    if (setup_.options.format == MessageFormat::kAuto && AreEvents(set->schema()->fields()))
      return ReadEvents(files, table);
    if (setup_.options.transform.empty()) ARROW_RETURN_NOT_OK(set->RefuseWrappers());
    return Changes{.open = [set] { return set->Read(); }};
  }

  Result<Changes> ReadEvents(const std::vector<ListedFile>& files, const TableInfo* table) {
    decoder_.Forget();
    origins_.clear();
    MessageBatch events;
    for (const ListedFile& file : files) {
      ARROW_ASSIGN_OR_RAISE(const Source source, Source::Make(file, setup_.rules, MakeSpool()));
      if (!source.is_text()) return Unsupported(file.name, ": Debezium's events in files must be JSON");
      ARROW_ASSIGN_OR_RAISE(FilePtr bytes, source.Open());
      JsonObjects objects(source, setup_.rules, std::move(bytes));
      // A dump of a topic has them for the tombstones, which only repeat the deletes.
      objects.SkipNulls();
      const RowPlace* origin = &origins_.emplace_back(RowPlace{file.name, "line"});
      while (true) {
        ARROW_ASSIGN_OR_RAISE(const JsonValue* event, objects.Next(/*reports=*/true));
        if (event == nullptr) break;
        events.Add({.origin = origin, .number = objects.line(), .value = event->text});
      }
    }
    return decoder_.Decode(std::move(events), table);
  }

  const Setup& setup_;
  std::string path_;
  MessageDecoder decoder_;
  std::deque<RowPlace> origins_;
  FileVersions read_;
  FileVersions listed_;
  bool is_listed_ = false;
  std::deque<ListedFile> waiting_;  ///< Oldest first.
};

}  // namespace

Result<std::unique_ptr<Feed>> OpenFolderFeed(const Setup& setup, const std::string& table_path) {
  ARROW_ASSIGN_OR_RAISE(std::string path, ResolvePath(setup.options.source));
  if ((table_path + "/").starts_with(path + "/"))
    return InvalidInput("the table cannot lie in the folder that it reads");
  Settings none;
  ARROW_ASSIGN_OR_RAISE(auto registry, Registry::Make(none));
  return std::make_unique<FolderFeed>(setup, std::move(path), std::move(registry));
}

}  // namespace cowl::ingest
