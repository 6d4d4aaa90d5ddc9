#include "metadata/store_writer.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <fmt/format.h>

#include "base/random.h"
#include "base/text.h"
#include "format/base64.h"
#include "format/hfile_writer.h"
#include "format/log_records.h"
#include "slices/listing.h"
#include "storage/fenced_storage.h"
#include "table/properties_file.h"
#include "timeline/archive.h"
#include "timeline/plans.h"

namespace cowl::metadata {
namespace {

/// What one log block may hold in memory.
constexpr int64_t kMaxBlockBytes = 32 << 20;
constexpr size_t kMaxBlockDeletes = 1 << 18;
/// Below this, starting gzip costs more than it saves.
constexpr size_t kGzipFromBytes = 32 << 10;

/// Steps in UTC, which keeps the digits in order whatever the zone.
std::string Shifted(std::string_view time, int64_t milliseconds) {
  const auto parsed = ParseInstantTime(time, true);
  return parsed ? FormatInstantTime(*parsed + std::chrono::milliseconds(milliseconds), true)
                : std::string(time);
}

/// The metadata table's times are the earliest that keep its order. That leaves them behind the data table's,
/// so that a compaction has a time to take that no writer will draw.
std::string CompletionFrom(const Store& store, const std::string& earliest) {
  return store.modern() ? std::max(earliest, Shifted(LatestTime(store.timeline()), 1)) : "";
}

/// An instant for a build: one that no commit of the data table has, and that sorts before those to come.
std::string BuildTime(const Store& store) {
  const Timeline& timeline = store.timeline();
  std::string prefix = "00000000000000";
  if (!store.modern()) {
    for (const auto& instant : store.data().timeline.instants()) {
      if (instant.completed()) prefix = instant.time;
    }
  } else if (!timeline.instants().empty() && !timeline.instants().front().time.starts_with(prefix)) {
    // A lower one would make Java take the files of trimmed instants for uncommitted ones.
    return Shifted(timeline.instants().front().time, -1);
  }
  int number = store.modern() ? 0 : 10;
  for (const auto& instant : timeline.instants()) {
    if (instant.time.size() != prefix.size() + 3 || !instant.time.starts_with(prefix)) continue;
    number = std::max(number, static_cast<int>(ParseInt(instant.time.substr(prefix.size())).value_or(0)) + 1);
  }
  return fmt::format("{}{:03}", prefix, number);
}

/// Random, so that a reader cannot mistake the files of a rebuilt index for those that it expects.
std::string NewToken() { return fmt::format("1-{}-0", RandomBits() % 1'000'000); }

WriteStat StatOf(const FileSlice& slice, std::string_view name) {
  WriteStat stat{.partition = slice.group.partition,
                 .file_id = slice.group.file_id,
                 .path = JoinPath(slice.group.partition, name)};
  if (!slice.base_instant.empty()) stat.prev_commit = slice.base_instant;
  return stat;
}

/// Older releases need a bloom filter in a base file. This one holds every key and costs nothing.
std::string FullBloomFilter() {
  ByteWriter out;
  out.BigEndian<int32_t>(-1);
  out.BigEndian<int32_t>(1);
  out.Byte(1);
  out.BigEndian<int32_t>(8);
  out.Byte(0xFF);
  return EncodeBase64(out.Finish());
}

Result<WriteStat> WriteBaseFile(const Store& store, const std::string& time, const GroupContent& content) {
  WriteStat stat =
      StatOf(content.slice, BaseFileName(content.slice.group.file_id, NewToken(), time, FileFormat::kHFile));
  const std::string& schema = store.encoder().stored_schema();
  ARROW_ASSIGN_OR_RAISE(const auto out, store.context().storage().Create(store.context().Path(stat.path)));
  HFileWriter writer(*out, /*gzip=*/true);
  ARROW_RETURN_NOT_OK(content.produce([&](std::string_view key, std::optional<std::string_view> value) {
    return value ? writer.Add(key, *value) : Status::OK();
  }));
  ARROW_RETURN_NOT_OK(writer.Finish({{"schema", schema},
                                     {"minRecordKey", writer.first_key()},
                                     {"maxRecordKey", writer.last_key()},
                                     {"bloomFilterTypeCode", "SIMPLE"}},
                                    {{"bloomFilter", FullBloomFilter()}}));
  stat.size = writer.size();
  stat.writes = stat.inserts = writer.num_cells();
  ARROW_RETURN_NOT_OK(out->Close());
  return stat;
}

/// Turns a stream of entries into the blocks of one log, which it creates when the first is ready.
class LogWriter {
 public:
  LogWriter(const Store& store, const std::string& time, WriteStat& stat)
      : store_(store),
        header_{{BlockKey::kInstant, time}, {BlockKey::kSchema, store.encoder().stored_schema()}},
        stat_(stat) {}

  Status Add(std::string_view key, std::optional<std::string_view> value) {
    if (!value) {
      deletes_.emplace_back(key);
      return deletes_.size() < kMaxBlockDeletes ? Status::OK() : FlushDeletes();
    }
    ++stat_.writes;
    if (cells_) {
      ARROW_RETURN_NOT_OK(cells_->Add(key, *value));
      return cells_->size() < kMaxBlockBytes ? Status::OK() : FlushCells();
    }
    early_.emplace_back(key, *value);
    early_bytes_ += key.size() + value->size();
    return early_bytes_ < kGzipFromBytes ? Status::OK() : StartCells(/*gzip=*/true);
  }

  Status Finish() {
    if (!early_.empty()) ARROW_RETURN_NOT_OK(StartCells(/*gzip=*/false));
    if (cells_) ARROW_RETURN_NOT_OK(FlushCells());
    if (!deletes_.empty()) ARROW_RETURN_NOT_OK(FlushDeletes());
    if (!out_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(stat_.size, out_->Tell());
    return out_->Close();
  }

  Status FlushDeletes() {
    ARROW_ASSIGN_OR_RAISE(const StringsPtr keys, MakeStrings(deletes_));
    stat_.deletes += std::ssize(deletes_);
    deletes_.clear();
    ARROW_ASSIGN_OR_RAISE(const std::string content, EncodeDeleteBlock({keys, {}}, stat_.partition));
    return WriteBlock(BlockType::kDelete, content);
  }

 private:
  Status StartCells(bool gzip) {
    ARROW_ASSIGN_OR_RAISE(buffer_, arrow::io::BufferOutputStream::Create());
    cells_ = std::make_unique<HFileWriter>(*buffer_, gzip);
    for (const auto& [key, value] : early_) ARROW_RETURN_NOT_OK(cells_->Add(key, value));
    early_.clear();
    early_bytes_ = 0;
    return Status::OK();
  }

  Status FlushCells() {
    ARROW_RETURN_NOT_OK(cells_->Finish({{"schema", header_[BlockKey::kSchema]}}));
    cells_.reset();
    ARROW_ASSIGN_OR_RAISE(const BufferPtr content, buffer_->Finish());
    return WriteBlock(BlockType::kHFile, std::string_view(*content));
  }

  Status WriteBlock(BlockType type, std::string_view content) {
    if (!out_) {
      ARROW_ASSIGN_OR_RAISE(out_, store_.context().storage().Create(store_.context().Path(stat_.path)));
    }
    return WriteLogBlock(*out_, type, header_, content);
  }

  const Store& store_;
  BlockHeader header_;
  WriteStat& stat_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::shared_ptr<arrow::io::BufferOutputStream> buffer_;
  std::unique_ptr<HFileWriter> cells_;
  /// Entries wait here until it is known whether the block is worth compressing.
  std::vector<std::pair<std::string, std::string>> early_;
  size_t early_bytes_ = 0;
  std::vector<std::string> deletes_;
};

Result<std::vector<WriteStat>> WriteLogs(const Store& store, const std::string& time,
                                         const GroupContent& content) {
  const FileSlice& slice = content.slice;
  const bool is_new = slice.base_instant.empty();
  const std::string& instant = store.modern() || is_new ? time : slice.base_instant;
  const auto stat_of = [&](int version, std::string_view token) {
    WriteStat stat = StatOf(slice, LogFileName(slice.group.file_id, instant, version, token));
    stat.prev_commit = instant;
    stat.log_version = version;
    stat.base_file = slice.base ? slice.base->name : "";
    stat.log_files = {std::string(stat.FileName())};
    return stat;
  };
  std::vector<WriteStat> stats;
  if (is_new) {
    LogWriter placeholder(store, time, stats.emplace_back(stat_of(1, kPlaceholderToken)));
    ARROW_RETURN_NOT_OK(placeholder.FlushDeletes());
    ARROW_RETURN_NOT_OK(placeholder.Finish());
  }
  LogWriter log(store, time,
                stats.emplace_back(stat_of(is_new ? 2 : slice.last_log_version + 1, NewToken())));
  ARROW_RETURN_NOT_OK(content.produce(
      [&](std::string_view key, std::optional<std::string_view> value) { return log.Add(key, value); }));
  ARROW_RETURN_NOT_OK(log.Finish());
  stats.back().updates = stats.back().writes;
  if (stats.back().size == 0) stats.pop_back();
  return stats;
}

/// Not durable.
Status CreateFile(const Context& context, const std::string& path, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto out, context.storage().Create(path));
  ARROW_RETURN_NOT_OK(out->Write(bytes));
  return out->Close();
}

/// One commit, from its pending files to its completed one. A build and a compaction write base files.
Status Commit(const Store& store, Instant instant, CommitMetadata commit,
              const std::vector<GroupContent>& groups, std::string_view plan = "") {
  const Context& context = store.context();
  instant.completion_in_name = store.modern();
  ARROW_RETURN_NOT_OK(store.timeline().Write(instant, plan));
  // Durable, or a power cut could leave a torn log that nothing undoes before the same instant is tried
  // again.
  instant.state = State::kInflight;
  ARROW_RETURN_NOT_OK(store.timeline().Write(instant, ""));

  const bool as_logs = commit.operation == "UPSERT_PREPPED";
  std::vector<std::vector<WriteStat>> stats(groups.size());
  ARROW_RETURN_NOT_OK(context.Run(as_logs ? "" : "writing indexes", groups.size(), [&](size_t i) {
    if (as_logs) return WriteLogs(store, instant.time, groups[i]).Value(&stats[i]);
    return WriteBaseFile(store, instant.time, groups[i]).Value(&stats[i].emplace_back());
  }));
  std::vector<std::string> paths;
  for (auto& of_group : stats) {
    for (auto& stat : of_group)
      paths.push_back(context.Path(commit.stats.emplace_back(std::move(stat)).path));
  }
  commit.extra["schema"] = store.encoder().commit_schema();
  ARROW_ASSIGN_OR_RAISE(const std::string body, commit.Serialize(store.modern(), /*is_replace=*/false));
  instant.state = State::kCompleted;
  if (as_logs) {
    // Nothing of this counts until the data table's commit follows, so one sync can serve for all of it.
    paths.push_back(store.timeline().PathOf(instant, State::kCompleted));
    ARROW_RETURN_NOT_OK(CreateFile(context, paths.back(), body));
    return context.storage().Sync(paths);
  }
  ARROW_RETURN_NOT_OK(context.storage().Sync(paths));
  // Whether or not it stands, the table's rows are the same.
  return Definite(
      FencedStorage::CommitOn(context.storage(), store.timeline().PathOf(instant, State::kCompleted), body));
}

/// Before version 8 only its blocks tell who wrote a log.
Result<bool> WroteLog(const Store& store, const std::string& path, std::string_view time) {
  ARROW_ASSIGN_OR_RAISE(const auto file, store.context().storage().Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadLogBlocks(file, path));
  const auto is_own = [&](const LogBlock& block) { return block.Get(BlockKey::kInstant) == time; };
  return !blocks.empty() && std::ranges::all_of(blocks, is_own);
}

}  // namespace

std::string LatestTime(const Timeline& timeline) {
  std::string_view latest;
  for (const auto& instant : timeline.instants()) {
    latest =
        std::max<std::string_view>(latest, instant.completion_in_name ? instant.completion : instant.time);
  }
  return std::string(latest);
}

Status CreateStore(const Store& store) {
  const TableConfig& config = store.data().config;
  const std::string name = config.name + "_metadata";
  Settings properties = {
      {"hoodie.table.name", name},
      {"hoodie.table.type", "MERGE_ON_READ"},
      {"hoodie.table.version", std::to_string(config.version)},
      {"hoodie.table.base.file.format", "HFILE"},
      {"hoodie.table.recordkey.fields", "key"},
      {"hoodie.populate.meta.fields", "false"},
      {"hoodie.datasource.write.drop.partition.columns", "false"},
      {"hoodie.compaction.payload.class", "org.apache.hudi.metadata.HoodieMetadataPayload"},
      {"hoodie.timeline.layout.version", store.modern() ? "2" : "1"},
      {"hoodie.archivelog.folder", store.modern() ? "history" : "archived"}};
  if (config.utc_timeline) properties["hoodie.table.timeline.timezone"] = "UTC";
  if (store.modern()) {
    properties.insert({{"hoodie.table.initial.version", std::to_string(config.version)},
                       {"hoodie.table.keygenerator.type", "HOODIE_TABLE_METADATA"},
                       {"hoodie.record.merge.mode", "CUSTOM"},
                       {"hoodie.record.merge.strategy.id", "00000000-0000-0000-0000-000000000000"},
                       {"hoodie.timeline.path", "timeline"},
                       {"hoodie.timeline.history.path", "history"}});
  } else {
    properties["hoodie.table.keygenerator.class"] =
        "org.apache.hudi.metadata.HoodieTableMetadataKeyGenerator";
  }
  return CreateTableProperties(store.context(), std::move(properties));
}

Status CommitBuild(const Store& store, const std::string& index, const std::vector<GroupContent>& groups) {
  const TableState& data = store.data();
  std::string as_of;
  for (const auto& instant : data.timeline.instants()) as_of = std::max(as_of, instant.completion);
  if (as_of.empty()) {
    as_of =
        FormatInstantTime(data.context.storage().Now() - std::chrono::seconds(1), data.config.utc_timeline);
  }
  const Instant instant{
      .time = BuildTime(store), .action = Action::kDeltaCommit, .completion = CompletionFrom(store, as_of)};
  ARROW_RETURN_NOT_OK(EnsurePartition(store.context(), index, instant.time));
  return Commit(store, instant, {.operation = "BULK_INSERT"}, groups);
}

Status CommitLogs(const Store& store, const std::string& time, const std::vector<GroupContent>& groups) {
  return Commit(store,
                {.time = time, .action = Action::kDeltaCommit, .completion = CompletionFrom(store, time)},
                {.operation = "UPSERT_PREPPED"}, groups);
}

Status CommitCompaction(const Store& store, const std::string& time, const std::vector<GroupContent>& groups,
                        const Settings& extra) {
  std::vector<CompactionOperation> operations;
  for (const auto& [slice, produce] : groups) {
    auto& operation = operations.emplace_back(
        CompactionOperation{slice.group, slice.base_instant, slice.base ? slice.base->name : ""});
    for (const auto& log : slice.logs) {
      operation.log_files.push_back(log.name);
      operation.log_bytes += log.size;
    }
  }
  ARROW_ASSIGN_OR_RAISE(const std::string plan, SerializeCompactionPlan(operations));
  return Commit(store, {.time = time, .action = Action::kCompaction, .completion = time},
                {.operation = "COMPACT", .extra = extra}, groups, plan);
}

Status ArchiveOwnInstants(const Store& store, std::span<const Instant> instants) {
  const Timeline& timeline = store.timeline();
  TableConfig config = store.data().config;
  config.archive_folder = ArchiveFolder(store.modern());
  return ArchiveInBatches(store.context(), config, timeline, instants, [&](std::span<const Instant> batch) {
    std::vector<std::string> pending_files;
    std::vector<std::string> completed_files;
    for (const auto& instant : batch) {
      pending_files.push_back(timeline.PathOf(instant, State::kRequested));
      pending_files.push_back(timeline.PathOf(instant, State::kInflight));
      completed_files.push_back(timeline.PathOf(instant, State::kCompleted));
    }
    // In this order, no crash makes a completed instant look pending.
    ARROW_RETURN_NOT_OK(store.context().storage().DeleteAll(pending_files));
    return store.context().storage().DeleteAll(completed_files);
  });
}

Status Undo(const Store& store, const Instant& instant) {
  const Context& context = store.context();
  if (instant.completed()) {
    ARROW_RETURN_NOT_OK(context.storage().Delete(store.timeline().PathOf(instant, State::kCompleted)));
  }
  ARROW_ASSIGN_OR_RAISE(const auto folders, context.storage().List(context.base));
  std::vector<std::string> doomed;
  for (const auto& folder : folders) {
    if (!folder.is_folder || folder.name == ".hoodie") continue;
    ARROW_ASSIGN_OR_RAISE(const auto groups, store.ListFiles(folder.name));
    for (const auto& [file_id, files] : groups) {
      for (const auto& file : files) {
        const std::string path = context.Path(JoinPath(folder.name, file.name));
        bool is_own = file.instant == instant.time;
        if (file.is_log && !store.modern()) {
          ARROW_ASSIGN_OR_RAISE(is_own, WroteLog(store, path, instant.time));
        }
        if (is_own) doomed.push_back(path);
      }
    }
  }
  ARROW_RETURN_NOT_OK(context.storage().DeleteAll(doomed));
  return store.timeline().Erase(instant);
}

Result<bool> UndoAbandoned(const Store& store) {
  bool any = false;
  for (const auto& instant : store.timeline().instants()) {
    // Spark opens its instant here when its write begins, outside the lock.
    if (instant.completed() || !instant.is_write() || store.data().timeline.Find(instant.time) != nullptr)
      continue;
    ARROW_RETURN_NOT_OK(Undo(store, instant));
    any = true;
  }
  return any;
}

Result<std::shared_ptr<const Store>> OpenForCommit(const TableState& now, const Instant& instant) {
  ARROW_ASSIGN_OR_RAISE(auto store, Store::Open(now));
  ARROW_ASSIGN_OR_RAISE(const bool changed, UndoAbandoned(*store));
  const Instant* attempt = store->timeline().Find(instant.time);
  if (attempt != nullptr) ARROW_RETURN_NOT_OK(Undo(*store, *attempt));
  return changed || attempt != nullptr ? Store::Open(now) : store;
}

}  // namespace cowl::metadata
