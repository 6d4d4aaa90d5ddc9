#include "metadata/store.h"

#include <algorithm>
#include <tuple>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>

#include "base/parallel.h"
#include "base/text.h"
#include "format/log_records.h"
#include "metadata/keys.h"
#include "slices/live_blocks.h"
#include "storage/latency.h"

namespace cowl::metadata {
namespace {

using FilesById = std::map<std::string, std::vector<DataFile>>;

constexpr std::string_view kBootstrapPrefix = "00000000000000";
constexpr size_t kInstantSize = 17;

/// A placeholder holds one empty delete block. On some filesystems Java appends to it.
bool OpensGroup(const DataFile& file) {
  return file.is_log && file.log_version == 1 && file.token == kPlaceholderToken;
}

bool IsCompaction(const Instant& instant) {
  return instant.completed() && (instant.action == Action::kCompaction || instant.action == Action::kCommit);
}

/// Whether a deltacommit is for a commit that the data timeline has as pending, or is too old to have.
bool IsUnseen(const Instant& own, const Timeline& data) {
  if (own.action != Action::kDeltaCommit) return false;
  if (const Instant* instant = data.Find(own.time)) return !instant->completed();
  return data.instants().empty() || own.time > data.instants().back().time;
}

Result<Run> DeletesOf(const LogBlock& block) {
  ARROW_ASSIGN_OR_RAISE(const DeleteRecords deletes, ReadDeleteBlock(block, {}));
  std::vector<std::string> keys;
  keys.reserve(deletes.keys->length());
  for (int64_t i = 0; i < deletes.keys->length(); ++i) keys.emplace_back(deletes.keys->GetView(i));
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return Run{.deleted = std::make_shared<std::vector<std::string>>(std::move(keys))};
}

/// In the metadata table, a file that is not there or not understood is damage.
template <typename T>
Result<T> Required(Result<T> result) {
  for (const auto kind : {ErrorKind::kNotFound, ErrorKind::kUnsupported, ErrorKind::kInvalidInput}) {
    if (Is(result.status(), kind)) return Corrupt(result.status().message());
  }
  return result;
}

}  // namespace

Result<std::shared_ptr<const Store>> Store::OpenUnchecked(const TableState& data) {
  std::shared_ptr<Store> store(new Store());
  store->data_ = data;
  store->context_ = data.context;
  store->context_.base = data.context.Path(kFolder);
  store->context_.options.explain = nullptr;
  TableConfig config;
  config.version = data.config.version;
  config.timeline_folder = store->modern() ? ".hoodie/timeline" : ".hoodie";
  config.archive_folder = ArchiveFolder(store->modern());
  config.utc_timeline = data.config.utc_timeline;
  ARROW_ASSIGN_OR_RAISE(store->timeline_, Timeline::Load(store->context_, config));
  for (const auto& instant : store->timeline_.instants()) {
    if (IsCompaction(instant)) store->last_compaction_ = &instant;
  }
  return store;
}

Result<std::shared_ptr<const Store>> Store::Open(const TableState& data) {
  ARROW_ASSIGN_OR_RAISE(auto store, OpenUnchecked(data));
  ARROW_RETURN_NOT_OK(store->CheckCurrent());
  return store;
}

const EntryEncoder& Store::encoder() const {
  const std::scoped_lock lock(mutex_);
  if (!encoder_) encoder_ = std::make_unique<EntryEncoder>(data_.config.version);
  return *encoder_;
}

/// Java does not notice a commit that skipped the metadata table, and loses its rows.
Status Store::CheckCurrent() const {
  const auto first = std::ranges::find_if(timeline_.instants(), &Instant::completed);
  if (first == timeline_.instants().end()) return Corrupt(context_.base, " has no commit");
  // What came before the first build or the last compaction needs no instant of its own.
  std::string_view covered = OrderOf(*first);
  if (last_compaction_ != nullptr) covered = std::max<std::string_view>(covered, last_compaction_->time);
  for (const auto& write : data_.timeline.instants()) {
    if (!write.is_write() || !write.completed()) continue;
    const Instant* own = timeline_.Find(write.time);
    if (own != nullptr ? own->completed() : write.time <= covered) continue;
    ARROW_ASSIGN_OR_RAISE(const auto commit, data_.timeline.ReadCommit(write));
    if (!commit->stats.empty()) return Corrupt(context_.base, " lacks the commit ", write.time);
  }
  return Status::OK();
}

bool Store::Stands(std::string_view time) const {
  if (const Instant* instant = timeline_.Find(time)) return instant->completed();
  return timeline_.IsArchived(time) || (last_compaction_ != nullptr && time < last_compaction_->time);
}

bool Store::Applies(std::string_view time) const {
  if (!Stands(time)) return false;
  if (const Instant* instant = data_.timeline.Find(time)) return instant->completed();
  if (data_.timeline.IsArchived(time)) return true;
  // The rest are the metadata table's own instants, or else commits that are newer than this state.
  if (time.starts_with(kBootstrapPrefix) || time.size() > kInstantSize) return true;
  const Instant* own = timeline_.Find(time);
  if (own != nullptr && own->action == Action::kLogCompaction) return true;
  return std::ranges::any_of(data_.timeline.instants(), [&](const Instant& instant) {
    return instant.action == Action::kRestore && instant.time <= time && time <= instant.completion;
  });
}

bool Store::Follows(const Instant& instant, std::string_view time) const { return OrderOf(instant) >= time; }

bool Store::IsAhead() const {
  if (last_compaction_ == nullptr) return false;
  return std::ranges::any_of(timeline_.instants(), [&](const Instant& own) {
    return own.completed() && !Follows(own, last_compaction_->time) && IsUnseen(own, data_.timeline) &&
           !Applies(own.time);
  });
}

Result<FilesById> Store::ListFiles(const std::string& index) const {
  ARROW_ASSIGN_OR_RAISE(const auto entries, context_.storage().List(context_.Path(index)));
  FilesById files;
  for (const auto& entry : entries) {
    if (auto file = DataFile::Parse(entry.name, entry.size)) files[file->file_id].push_back(*file);
  }
  return files;
}

Result<FileSlice> Store::SliceOf(const FileGroupId& group, const std::vector<DataFile>& files,
                                 std::string_view until) const {
  FileSlice slice{.group = group};
  for (const auto& file : files) {
    if (file.is_log || !Stands(file.instant) || (!until.empty() && file.instant > until)) continue;
    if (file.instant > slice.base_instant) slice.base = file;
    slice.base_instant = slice.base->instant;
  }
  // Logs apply in the order in which their commits completed.
  std::vector<std::pair<std::string, const DataFile*>> logs;
  for (const auto& file : files) {
    if (!file.is_log || (modern() && !Applies(file.instant) && !(OpensGroup(file) && Stands(file.instant)))) {
      continue;
    }
    std::string order = file.instant;
    if (modern()) {
      ARROW_ASSIGN_OR_RAISE(order, timeline_.CompletionOf(file.instant));
    }
    // A build's instant is not a time, and its logs precede any base file but its own.
    if (file.instant.starts_with(kBootstrapPrefix)) order = file.instant;
    if (order >= slice.base_instant) logs.emplace_back(std::move(order), &file);
  }
  std::ranges::sort(logs, {}, [](const auto& log) {
    return std::tie(log.first, log.second->instant, log.second->log_version, log.second->token);
  });
  for (const auto& log : logs) slice.logs.push_back(*log.second);
  if (!slice.logs.empty() && !modern()) {
    slice.base_instant = slice.logs.back().instant;
    slice.last_log_version = slice.logs.back().log_version;
  } else if (!slice.logs.empty() && !slice.base) {
    slice.base_instant = slice.logs.front().instant;
  }
  return slice;
}

Result<Families> Store::Arrange(const std::string& index, const FilesById& files) const {
  Families families;
  for (const auto& [file_id, group_files] : files) {
    ARROW_ASSIGN_OR_RAISE(FileSlice slice, SliceOf({index, file_id}, group_files));
    if (!slice.base && slice.logs.empty()) continue;
    const auto name = ParseGroupId(file_id);
    if (!name || name->number >= files.size()) {
      return Corrupt(context_.Path(index), " has the file group ", Quoted(file_id),
                     " without those before it");
    }
    if (!slice.base && std::ranges::none_of(group_files, OpensGroup)) {
      return Corrupt(context_.Path(index), " lacks the base file of ", file_id);
    }
    auto& family = families[name->family];
    family.resize(std::max(family.size(), name->number + 1));
    family[name->number] = std::move(slice);
  }
  for (const auto& [family, groups] : families) {
    const auto gap = std::ranges::find(groups, "", &FileSlice::base_instant);
    if (gap == groups.end()) continue;
    return Corrupt(context_.Path(index), " lacks the file group ", GroupId(family, gap - groups.begin()));
  }
  return families;
}

Result<Families> Store::UncheckedGroups(const std::string& index) const {
  ARROW_ASSIGN_OR_RAISE(const auto files, ListFiles(index));
  return Arrange(index, files);
}

/// Holds the files against the commits since the index was last built or compacted, because a lost log would
/// otherwise just be fewer entries.
Status Store::CheckWhole(const std::string& index, const FilesById& files, Families& families) const {
  // Java's build of an empty index shows only in the placeholders.
  std::string_view built;
  for (const auto& [file_id, group_files] : files) {
    for (const auto& file : group_files) {
      const Instant* instant = OpensGroup(file) ? timeline_.Find(file.instant) : nullptr;
      if (instant != nullptr && (built.empty() || OrderOf(*instant) < built)) built = OrderOf(*instant);
    }
  }
  std::vector<const Instant*> commits;
  for (const auto& instant : timeline_.instants()) {
    if (!instant.is_write() || !instant.completed() || OrderOf(instant) < built) continue;
    if (last_compaction_ == nullptr || Follows(instant, last_compaction_->time)) commits.push_back(&instant);
  }
  std::ranges::stable_sort(commits, std::greater(),
                           [&](const Instant* instant) { return OrderOf(*instant); });

  // The timeline remembers what has been read. A failure shows below, if that commit is needed.
  if (const int threads = ReadsAtOnce(context_); threads > 1) {
    std::ignore = ParallelFor(threads, commits.size(),
                              [&](size_t i) { return timeline_.ReadCommit(*commits[i]).status(); });
  }

  std::map<std::string_view, FileSlice*> slices;
  for (auto& [family, groups] : families) {
    for (auto& slice : groups) slices[slice.group.file_id] = &slice;
  }
  for (const Instant* instant : commits) {
    // Until the data table's commit completes, any of these files may be half written.
    if (IsUnseen(*instant, data_.timeline) && !Applies(instant->time)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto commit, Required(timeline_.ReadCommit(*instant)));
    // A writer that lost the lock may complete its commit here after others have rolled its logs back.
    if (instant->action == Action::kDeltaCommit && commit->operation == "UPSERT_PREPPED" &&
        !Applies(instant->time))
      continue;
    bool is_build = false;
    for (const auto& stat : commit->stats) {
      if (stat.partition != index) continue;
      is_build = commit->operation == "BULK_INSERT";
      const auto group = files.find(stat.file_id);
      if (group == files.end() || std::ranges::count(group->second, stat.FileName(), &DataFile::name) == 0) {
        return Corrupt(context_.Path(stat.path), " is missing, although commit ", instant->time, " wrote it");
      }
      if (!slices.contains(stat.file_id)) continue;
      for (auto& log : slices[stat.file_id]->logs) {
        if (log.name != stat.FileName()) continue;
        log.size = std::max(log.size, stat.size);
        log.writers.push_back(instant->time);
      }
    }
    const auto count = commit->extra.find(std::string(kGroupCountEntry) + index);
    if (count != commit->extra.end() && ParseInt(count->second) > std::ssize(slices)) {
      return Corrupt(context_.Path(index), " has ", slices.size(), " of its ", count->second, " file groups");
    }
    if (is_build) break;
  }
  return Status::OK();
}

Result<const Families*> Store::Groups(const std::string& index) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = groups_.find(index); found != groups_.end()) return &found->second;
  ARROW_ASSIGN_OR_RAISE(const auto files, ListFiles(index));
  ARROW_ASSIGN_OR_RAISE(Families families, Arrange(index, files));
  ARROW_RETURN_NOT_OK(CheckWhole(index, files, families));
  return &(groups_[index] = std::move(families));
}

Result<std::span<const FileSlice>> Store::Family(const std::string& index) const {
  ARROW_ASSIGN_OR_RAISE(const Families* families, Groups(index));
  const auto found = families->find(FamilyOf(index));
  if (found == families->end()) return Corrupt(context_.Path(index), " has no file group");
  return std::span(found->second);
}

Result<Run> Store::RunOf(std::shared_ptr<HFileReader> file, std::string_view fallback_schema) const {
  const std::string_view text = file->Info("schema").value_or(fallback_schema);
  const std::scoped_lock lock(mutex_);
  auto found = schemas_.find(text);
  if (found == schemas_.end()) {
    const auto schema = ParseAvroRecord(text);
    if (!schema.ok()) return Corrupt(file->path(), ": ", schema.status().message());
    found = schemas_.emplace(text, *schema).first;
  }
  // Only a writer, which has made the encoder by now, cares.
  const bool is_native = encoder_ && text == encoder_->stored_schema();
  return Run{std::move(file), found->second, is_native};
}

Result<Cursor> Store::Read(const FileSlice& group) const {
  std::vector<Run> runs;
  std::vector<LogBlock> blocks;
  const auto open_base = [&]() -> Status {
    if (!group.base) return Status::OK();
    const std::string path = context_.Path(group.PathOf(*group.base));
    ARROW_ASSIGN_OR_RAISE(auto bytes, Required(context_.storage().Open(path)));
    ARROW_ASSIGN_OR_RAISE(auto file, Required(HFileReader::Open(std::move(bytes), path)));
    return RunOf(std::move(file), "").Value(&runs.emplace_back());
  };
  // From version 8 the logs' names have settled which blocks count.
  const auto applies = [&](std::string_view time) { return modern() || Applies(time); };
  ARROW_RETURN_NOT_OK(Alongside(context_, open_base, [&] {
    return Required(ReadLiveBlocks(context_, group, modern(), applies)).Value(&blocks);
  }));
  for (const auto& block : blocks) {
    if (block.type == BlockType::kDelete) {
      ARROW_ASSIGN_OR_RAISE(runs.emplace_back(), Required(DeletesOf(block)));
      continue;
    }
    if (block.type != BlockType::kHFile) return Corrupt(block.Place(), ": the log block is not an HFile");
    ARROW_ASSIGN_OR_RAISE(auto file, Required(HFileReader::Open(block.file, block.path, block.content_offset,
                                                                block.content_size)));
    ARROW_ASSIGN_OR_RAISE(runs.emplace_back(), RunOf(std::move(file), block.Get(BlockKey::kSchema)));
  }
  return Cursor(runs);
}

Status Store::Lookup(std::span<const FileSlice> family, std::span<const std::string_view> keys,
                     const std::function<Status(size_t, const Cursor&)>& found) const {
  std::vector<std::vector<size_t>> by_group(family.size());
  for (size_t i = 0; i < keys.size(); ++i) by_group[GroupOf(keys[i], family.size())].push_back(i);
  std::vector<size_t> wanted;
  for (size_t group = 0; group < family.size(); ++group) {
    if (!by_group[group].empty()) wanted.push_back(group);
  }
  return context_.Run("", wanted.size(), [&](size_t task) -> Status {
    auto& numbers = by_group[wanted[task]];
    std::ranges::sort(numbers, {}, [&](size_t i) { return keys[i]; });
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, Read(family[wanted[task]]));
    for (const size_t i : numbers) {
      ARROW_RETURN_NOT_OK(cursor.Seek(keys[i]));
      if (cursor.valid() && cursor.key() == keys[i]) ARROW_RETURN_NOT_OK(found(i, cursor));
    }
    return Status::OK();
  });
}

}  // namespace cowl::metadata
