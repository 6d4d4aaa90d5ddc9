#include <algorithm>
#include <map>
#include <numeric>

#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "index/bucket_index.h"
#include "index/lookup.h"
#include "merge/slice_reader.h"
#include "metadata/metadata_table.h"
#include "write/conflicts.h"
#include "write/probe.h"
#include "write/write_plan.h"

namespace cowl {
namespace {

// Reading a group gives exact counts and record positions. Where the index makes that optional, it is done
// only for a group of at most this size, so that the cost of a write follows its batch.
constexpr int64_t kProbeBytes = 1 << 20;
constexpr int64_t kProbeBytesPerRow = 16 << 10;

class Router {
 public:
  Router(const Snapshot& snapshot, Index& index, MergeRules rules, InputRows input, bool is_chunk)
      : snapshot_(snapshot),
        index_(index),
        buckets_(dynamic_cast<const BucketIndex*>(&index)),
        rules_(std::move(rules)),
        input_(std::move(input)),
        is_mor_(snapshot.config().type == TableType::kMergeOnRead),
        is_chunk_(is_chunk),
        inserts_(input_.partitions.paths.size()) {
    plan_.rows = input_.AsRows(snapshot.schema.stored);
    plan_.keys = input_.keys;
  }

  Result<WritePlan> Plan() && {
    ARROW_ASSIGN_OR_RAISE(const auto hits, FindGroups());
    ARROW_ASSIGN_OR_RAISE(const auto sightings, ProbeAll(hits));
    auto next = sightings.begin();
    for (int64_t row = 0; row < input_.size(); ++row) {
      const auto begin = next;
      while (next != sightings.end() && next->row == row) ++next;
      if (input_.intents[row].kind.deletes) {
        Delete(row, {begin, next});
      } else {
        Upsert(row, {begin, next});
      }
    }
    if (!moves_.empty()) ARROW_RETURN_NOT_OK(MergeMovedRows());
    if (HasOldPrecombine(snapshot_.config())) ARROW_RETURN_NOT_OK(RewriteWhereOutranked());
    ARROW_RETURN_NOT_OK(buckets_ != nullptr ? PlaceInBuckets() : PlaceInFiles());
    return std::move(plan_);
  }

 private:
  const std::string& PartitionOf(int64_t row) const {
    return input_.partitions.paths[input_.partitions.of_row[row]];
  }

  /// Rows that a scan gave say where they are. The index is asked about the others.
  Result<std::map<FileGroupId, IndexHits>> FindGroups() {
    const PhaseTimer timer(snapshot_.context(), "index look-up");
    std::map<FileGroupId, IndexHits> hits;
    std::vector<int64_t> asked;
    for (int64_t row = 0; row < input_.size(); ++row) {
      if (input_.intents[row].appends) continue;
      const std::string_view file = input_.file_names ? input_.file_names->GetView(row) : "";
      const FileSlice* slice = nullptr;
      if (!file.empty()) {
        ARROW_ASSIGN_OR_RAISE(
            slice, snapshot_.view->Find({PartitionOf(row), std::string(file.substr(0, file.find('_')))}));
      }
      (slice != nullptr ? hits[slice->group].rows : asked).push_back(row);
    }
    if (asked.empty()) return hits;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, std::ssize(asked) == input_.size()
                                                   ? ArrayPtr(input_.keys)
                                                   : TakeRows(input_.keys, asked));
    KeyBatch batch{.keys = AsStrings(keys)};
    if (!input_.partitions.of_row.empty()) {
      std::vector<std::string_view> paths;
      paths.reserve(asked.size());
      for (const int64_t row : asked) paths.emplace_back(PartitionOf(row));
      ARROW_ASSIGN_OR_RAISE(batch.partitions, MakeStrings(paths));
    }
    snapshot_.context().Count("keys looked up in " + index_.Name(), std::ssize(asked));
    ARROW_ASSIGN_OR_RAISE(auto answer, LookUp(index_, snapshot_, batch));
    for (auto& found : answer) {
      IndexHits& all = hits[found.group];
      all.positions = all.rows.empty() ? std::move(found.positions) : std::vector<int64_t>();
      for (const int64_t row : found.rows) all.rows.push_back(asked[row]);
    }
    return hits;
  }

  /// Whether the rows can go to the group's log unchecked, and leave it to readers to merge them.
  Result<bool> CanSkipProbe(const FileSlice& slice, const IndexHits& hits) const {
    const bool large = slice.bytes() > kProbeBytes + (kProbeBytesPerRow * std::ssize(hits.rows));
    if (!is_mor_ || is_chunk_ || !large || input_.file_names || (buckets_ == nullptr && !index_.IsExact()))
      return false;
    // An index lists a key twice if the group has it twice, and a log record would reach only one.
    if (std::ranges::adjacent_find(hits.rows) != hits.rows.end() || HasOldPrecombine(snapshot_.config()))
      return false;
    const bool plain = std::ranges::all_of(hits.rows, [&](int64_t row) {
      const ChangeKind kind = input_.intents[row].kind;
      if (kind.deletes) return buckets_ == nullptr && (kind.forced || rules_.ordering.empty());
      return !kind.forced && PartitionOf(row) == slice.group.partition;
    });
    if (!plain || buckets_ == nullptr) return plain;
    if (NeedsKeyChanges(snapshot_.config()) || !rules_.delete_markers.empty()) return false;
    // A key that returns after a delete needs care.
    ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadBlocks(snapshot_, slice));
    return std::ranges::count(blocks, BlockType::kDelete, &LogBlock::type) == 0;
  }

  /// By row.
  Result<std::vector<Sighting>> ProbeAll(const std::map<FileGroupId, IndexHits>& hits) const {
    const PhaseTimer timer(snapshot_.context(), "comparing with stored rows");
    ARROW_ASSIGN_OR_RAISE(const Ordering ordering, rules_.OrderingOf(*plan_.rows));
    std::vector<const std::pair<const FileGroupId, IndexHits>*> groups;
    groups.reserve(hits.size());
    for (const auto& group : hits) groups.push_back(&group);
    std::vector<std::vector<Sighting>> found(groups.size());
    ARROW_RETURN_NOT_OK(snapshot_.context().Run("comparing", groups.size(), [&](size_t i) -> Status {
      const auto& [group, rows] = *groups[i];
      ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, snapshot_.view->Find(group));
      ARROW_ASSIGN_OR_RAISE(const bool skip, CanSkipProbe(*slice, rows));
      if (!skip) {
        snapshot_.context().Count("files read");
        return Probe(snapshot_, rules_, *slice, rows, *input_.keys, ordering).Value(&found[i]);
      }
      for (const int64_t row : rows.rows) {
        found[i].push_back({.row = row, .slice = slice, .state = Sighting::State::kUnread, .copies = 1});
      }
      return Status::OK();
    }));
    std::vector<size_t> place_of(input_.size() + 1);
    for (const auto& some : found) {
      for (const Sighting& each : some) ++place_of[each.row + 1];
    }
    std::partial_sum(place_of.begin(), place_of.end(), place_of.begin());
    std::vector<Sighting> all(place_of.back());
    for (auto& some : found) {
      for (const Sighting& each : std::exchange(some, {})) all[place_of[each.row]++] = each;
    }
    return all;
  }

  WriteTask& TaskFor(const FileSlice& slice) {
    const auto [slot, is_new] = task_of_.try_emplace(&slice, plan_.tasks.size());
    if (is_new) {
      plan_.tasks.push_back({.partition = slice.group.partition,
                             .slice = &slice,
                             .bucket_id = buckets_ != nullptr ? slice.group.file_id : "",
                             .to_log = is_mor_});
    }
    return plan_.tasks[slot->second];
  }

  void Change(const Sighting& stored, ChangeKind kind) {
    WriteTask& task = TaskFor(*stored.slice);
    const bool wins = stored.state == Sighting::State::kLive && (kind.forced || !stored.late);
    task.changes.push_back({stored.row, kind, stored.position, wins});
    // No log record can say "whatever the ordering values", unless it is a delete.
    if (stored.repeated || (kind.forced && !kind.deletes && (stored.late || rules_.combines())))
      task.to_log = false;
  }

  void Delete(int64_t row, std::span<const Sighting> sightings) {
    const ChangeKind kind = input_.intents[row].kind;
    int64_t deleted = 0;
    for (const Sighting& stored : sightings) {
      if (stored.state == Sighting::State::kDeleted || (stored.late && !kind.forced)) continue;
      Change(stored, kind);
      deleted += stored.copies;
    }
    plan_.counts.deleted += deleted;
    plan_.counts.ignored += static_cast<int64_t>(deleted == 0);
  }

  void Upsert(int64_t row, std::span<const Sighting> sightings) {
    const ChangeKind kind = input_.intents[row].kind;
    const Sighting* grave = nullptr;
    const Sighting* moved_from = nullptr;
    bool stays = false;
    bool changed = false;
    for (const Sighting& stored : sightings) {
      const bool elsewhere = stored.slice->group.partition != PartitionOf(row);
      if (stored.state == Sighting::State::kDeleted) {
        if (!elsewhere) grave = &stored;
        continue;
      }
      const bool loses = stored.late && !kind.forced;
      if (elsewhere && !loses && snapshot_.config().write.update_partition_path) {
        Change(stored, {.deletes = true, .forced = true});
        moved_from = &stored;
        continue;
      }
      stays = true;
      if (loses && !rules_.combines()) continue;
      Change(stored, kind);
      changed = true;
      plan_.leaves_strays = plan_.leaves_strays || elsewhere;
      const bool unsure =
          stored.state == Sighting::State::kUnread && (buckets_ != nullptr || !rules_.ordering.empty());
      (unsure ? plan_.counts.upserted : plan_.counts.updated) += stored.copies;
    }
    if (stays) {
      plan_.counts.ignored += static_cast<int64_t>(!changed);
      return;
    }
    ++(moved_from != nullptr ? plan_.counts.updated : plan_.counts.inserted);
    if (moved_from != nullptr && rules_.combines() && !kind.forced) moves_[moved_from->slice].push_back(row);
    if (!input_.intents[row].appends) plan_.new_keys.push_back(row);
    if (grave == nullptr) {
      inserts_[input_.partitions.of_row[row]].push_back(row);
      return;
    }
    // Indexes that go by base files still find the key in this group, so it must return here. In a log it
    // would meet its old self again; and Hudi 1.0 cannot read a key that follows a delete without an ordering
    // value.
    WriteTask& task = TaskFor(*grave->slice);
    task.inserts.push_back(row);
    const bool unreadable = snapshot_.config().version == 8 && !rules_.ordering.empty();
    if (grave->late || grave->repeated || rules_.combines() || unreadable) task.to_log = false;
  }

  Status RewriteWhereOutranked() {
    return snapshot_.context().Run("", plan_.tasks.size(), [&](size_t i) -> Status {
      WriteTask& task = plan_.tasks[i];
      std::vector<int64_t> rows = task.inserts;
      for (const RowChange& change : task.changes) {
        if (!change.kind.deletes) rows.push_back(change.row);
      }
      ARROW_ASSIGN_OR_RAISE(const bool outranked,
                            IsOutrankedInLogs(snapshot_, *task.slice, *SelectRows(plan_.rows, rows)));
      if (outranked) task.to_log = false;
      return Status::OK();
    });
  }

  /// Where versions combine, a row that moves takes along what it would have kept of the stored one.
  Status MergeMovedRows() {
    std::vector<RowSetPtr> parts = {plan_.rows};
    std::vector<int64_t> selection(input_.size());
    std::iota(selection.begin(), selection.end(), 0);
    int64_t next = input_.size();
    for (const auto& [slice, rows] : moves_) {
      KeySet keys;
      std::vector<int64_t> entry_of;
      for (const int64_t row : rows) entry_of.push_back(keys.Add(input_.keys->GetView(row)));
      ChangeBlock block{.rows = SelectRows(plan_.rows, rows), .kinds = std::vector<ChangeKind>(rows.size())};
      ARROW_ASSIGN_OR_RAISE(block.ordering, rules_.OrderingOf(*block.rows));
      ARROW_ASSIGN_OR_RAISE(const auto overlay, Overlay::Fold(rules_, {std::move(block)}, entry_of));
      const auto columns = ColumnRange(0, plan_.rows->schema()->num_fields());
      ARROW_ASSIGN_OR_RAISE(const auto reader,
                            SliceReader::Open(snapshot_, *slice, {.columns = columns, .keys = &keys}));
      for (int part = 0; part < reader->num_parts(); ++part) {
        ARROW_ASSIGN_OR_RAISE(const RowSetPtr stored, reader->Part(part));
        ARROW_ASSIGN_OR_RAISE(auto matches, MatchByKey(*stored, keys));
        for (const auto& match : matches)
          selection[rows[overlay->entries()[match.entry].change]] = next + match.row;
        next += stored->num_rows();
        ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), overlay->Apply(stored, std::move(matches)));
      }
    }
    plan_.rows = SelectRows(ConcatRows(std::move(parts)), std::move(selection));
    return Status::OK();
  }

  Status PlaceInBuckets() {
    ARROW_ASSIGN_OR_RAISE(const auto bucket_of, buckets_->Buckets(*input_.keys));
    for (size_t partition = 0; partition < inserts_.size(); ++partition) {
      const std::string& path = input_.partitions.paths[partition];
      std::map<int32_t, std::vector<int64_t>> by_bucket;
      for (const int64_t row : inserts_[partition]) by_bucket[bucket_of[row]].push_back(row);
      for (auto& [bucket, rows] : by_bucket) {
        ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, buckets_->Find(path, bucket));
        if (slice == nullptr) {
          const std::string id = buckets_->FileIdFor(bucket);
          const bool to_log = BucketIndex::IsFixedId(id) && IsNonBlocking(snapshot_.config());
          plan_.tasks.push_back(
              {.partition = path, .bucket_id = id, .to_log = to_log, .inserts = std::move(rows)});
        } else {
          std::ranges::copy(rows, std::back_inserter(TaskFor(*slice).inserts));
        }
      }
    }
    return Status::OK();
  }

  Status PlaceInFiles() {
    for (size_t partition = 0; partition < inserts_.size(); ++partition) {
      const std::string& path = input_.partitions.paths[partition];
      std::vector<int64_t>& rows = inserts_[partition];
      if (rows.empty()) continue;
      if (is_chunk_) {
        plan_.tasks.push_back({.partition = path, .inserts = std::move(rows)});
        continue;
      }
      auto next = rows.begin();
      const RowSetPtr sample = SelectRows(plan_.rows, {next, next + std::min(std::ssize(rows), kSampleRows)});
      ARROW_ASSIGN_OR_RAISE(const auto shares,
                            ShareInserts(snapshot_, path, *sample, std::ssize(rows), plan_.tasks));
      for (const auto& [task, count] : shares) {
        plan_.tasks[task].inserts.insert(plan_.tasks[task].inserts.end(), next, next + count);
        next += count;
      }
    }
    return Status::OK();
  }

  const Snapshot& snapshot_;
  Index& index_;
  const BucketIndex* buckets_;
  MergeRules rules_;
  InputRows input_;
  bool is_mor_;
  bool is_chunk_;

  WritePlan plan_;
  std::map<const FileSlice*, size_t> task_of_;
  std::vector<std::vector<int64_t>> inserts_;  ///< By partition.
  std::map<const FileSlice*, std::vector<int64_t>> moves_;
};

}  // namespace

bool InsertsAreUpserts(const Snapshot& snapshot, const Index& index) {
  return dynamic_cast<const BucketIndex*>(&index) != nullptr &&
         snapshot.config().type == TableType::kMergeOnRead;
}

Result<WritePlan> PlanWrite(const Snapshot& snapshot, Index& index, const InputRows& input, bool is_chunk) {
  ARROW_ASSIGN_OR_RAISE(MergeRules rules, MergeRules::Make(snapshot));
  InputRows rows = input;
  if (InsertsAreUpserts(snapshot, index)) {
    for (Intent& intent : rows.intents) intent.appends = false;
  }
  ARROW_ASSIGN_OR_RAISE(rows, Combine(snapshot, rules, rows, index.IsGlobal()));
  const int64_t combined = input.size() - rows.size();
  ARROW_ASSIGN_OR_RAISE(WritePlan plan,
                        Router(snapshot, index, std::move(rules), std::move(rows), is_chunk).Plan());
  plan.counts.ignored += combined;
  return plan;
}

}  // namespace cowl
