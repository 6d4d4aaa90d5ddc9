#include "index/bucket_index.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include <arrow/array/array_binary.h>
#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "merge/slice_reader.h"
#include "table/buckets.h"
#include "table/columns.h"
#include "table/feature_gate.h"

namespace cowl {
namespace {

constexpr size_t kBucketDigits = 8;
constexpr std::string_view kCountSetting = "hoodie.bucket.index.num.buckets";
constexpr std::string_view kFixedIdEnd = "-0000-0000-0000-000000000000-0";
constexpr size_t kSampledFiles = 8;
constexpr int64_t kSampledKeys = 64;

Status NotABucket(const FileSlice& slice) {
  return Unsupported("the bucket index cannot be used, because the file group ", slice.group.file_id,
                     " was written with another index");
}

/// The slices of the first partitions, until there are enough.
Result<std::vector<const FileSlice*>> SampleSlices(const SliceView& view, size_t enough) {
  ARROW_ASSIGN_OR_RAISE(const auto partitions, view.Partitions());
  std::vector<const FileSlice*> sample;
  for (size_t i = 0; i < partitions.size() && sample.size() < enough; ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto* slices, view.Slices(partitions[i]));
    for (const auto& slice : *slices) sample.push_back(&slice);
  }
  return sample;
}

/// What stored rows say about the bucket count: it divides `multiple`, and exceeds `greatest_bucket`.
struct Evidence {
  bool Allows(int64_t count) const { return count > greatest_bucket && multiple % count == 0; }

  int64_t multiple = 0;
  int32_t greatest_bucket = -1;
};

Result<Evidence> GatherEvidence(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, SampleSlices(*snapshot.view, kSampledFiles));
  Evidence evidence;
  for (size_t i = 0; i < slices.size(); ++i) {
    const auto bucket = BucketIndex::BucketOf(slices[i]->group.file_id);
    if (!bucket) return NotABucket(*slices[i]);
    evidence.greatest_bucket = std::max(evidence.greatest_bucket, *bucket);
    if (i >= kSampledFiles) continue;
    ARROW_ASSIGN_OR_RAISE(const auto reader,
                          SliceReader::Open(snapshot, *slices[i], {.with_logs = !slices[i]->base}));
    ARROW_ASSIGN_OR_RAISE(const RowSetPtr rows, reader->Part(0));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, rows->Column(kRecordKey));
    ARROW_ASSIGN_OR_RAISE(const auto hashes,
                          BucketsOf(snapshot.config(), *AsStrings(keys->Slice(0, kSampledKeys)),
                                    std::numeric_limits<int32_t>::max()));
    for (const int64_t hash : hashes) evidence.multiple = std::gcd(evidence.multiple, hash - *bucket);
  }
  return evidence;
}

/// Under non-blocking concurrency, writers that open one bucket at once meet in one group because its id is
/// fixed. That id is no use after a replacecommit, which may have hidden it for good.
Result<bool> UsesFixedIds(const Snapshot& snapshot) {
  if (snapshot.config().type != TableType::kMergeOnRead || !snapshot.config().modern() ||
      std::ranges::any_of(snapshot.state().timeline.instants(), &Instant::replaces_files)) {
    return false;
  }
  if (const std::string mode = snapshot.config().Get(kConcurrencySetting); !mode.empty()) {
    return AsksForNonBlocking(mode);
  }
  ARROW_ASSIGN_OR_RAISE(const auto slices, SampleSlices(*snapshot.view, 1));
  return !slices.empty() && slices.front()->group.file_id.ends_with(kFixedIdEnd);
}

Result<int> BucketCount(const Snapshot& snapshot) {
  const TableConfig& config = snapshot.config();
  const int stated = config.write.bucket_count;
  if (const auto stored = config.stored.find(kCountSetting);
      stored != config.stored.end() && ParseInt(stored->second) == stated) {
    return stated;
  }
  ARROW_ASSIGN_OR_RAISE(const Evidence evidence, GatherEvidence(snapshot));
  if (stated > 0) {
    if (evidence.Allows(stated)) return stated;
    return InvalidInput("the table's rows do not lie in the buckets that ", kCountSetting, "=", stated,
                        " gives them; check that and hoodie.bucket.index.hash.field");
  }
  // Any smaller count that fits would divide this one.
  bool certain = evidence.multiple > 1 && evidence.Allows(evidence.multiple);
  for (int64_t factor = 2; certain && factor * factor <= evidence.multiple; ++factor) {
    certain = evidence.multiple % factor != 0 || !evidence.Allows(evidence.multiple / factor);
  }
  if (certain) return static_cast<int>(evidence.multiple);
  return InvalidInput(
      "the table has a bucket index, but neither its settings nor its rows tell the number of buckets; set ",
      kCountSetting, " as its Spark jobs do, and hoodie.bucket.index.hash.field if they set that");
}

}  // namespace

Result<std::shared_ptr<BucketIndex>> BucketIndex::Make(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const int count, BucketCount(snapshot));
  auto index = std::make_shared<BucketIndex>(snapshot, count);
  ARROW_ASSIGN_OR_RAISE(index->fixed_ids_, UsesFixedIds(snapshot));
  return index;
}

Result<bool> BucketIndex::IsUsedBy(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, SampleSlices(*snapshot.view, 1));
  return !slices.empty() && std::ranges::all_of(slices, [](const FileSlice* slice) {
    return slice->group.file_id.starts_with("000") && BucketOf(slice->group.file_id);
  });
}

std::optional<int32_t> BucketIndex::BucketOf(std::string_view file_id) {
  if (file_id.find_first_not_of("0123456789") != kBucketDigits) return std::nullopt;
  return static_cast<int32_t>(ParseInt(file_id.substr(0, kBucketDigits)).value_or(0));
}

std::string BucketIndex::NewFileId(int32_t bucket) {
  return fmt::format("{:08}{}-0", bucket, RandomUuid().substr(kBucketDigits));
}

bool BucketIndex::IsFixedId(std::string_view file_id) { return file_id.ends_with(kFixedIdEnd); }

std::string BucketIndex::FileIdFor(int32_t bucket) const {
  return fixed_ids_ ? fmt::format("{:08}{}", bucket, kFixedIdEnd) : NewFileId(bucket);
}

Result<std::vector<int32_t>> BucketIndex::Buckets(const arrow::StringArray& keys) const {
  return BucketsOf(snapshot_.config(), keys, count_);
}

Result<const FileSlice*> BucketIndex::Find(const std::string& partition, int32_t bucket) const {
  ARROW_ASSIGN_OR_RAISE(const auto* slices, snapshot_.view->Slices(partition));
  if (!slices->empty() && BucketOf(slices->back().group.file_id).value_or(count_) >= count_) {
    return NotABucket(slices->back());
  }
  const auto number = [](const FileSlice& slice) { return BucketOf(slice.group.file_id).value_or(-1); };
  const auto found = std::ranges::equal_range(*slices, bucket, {}, number);
  if (found.size() > 1)
    return Corrupt("bucket ", bucket, " of the partition '", partition, "' has two file groups");
  return found.empty() ? nullptr : &found.front();
}

Result<std::vector<IndexHits>> BucketIndex::Lookup(const IndexedTable& /*table*/, const KeyBatch& batch) {
  ARROW_ASSIGN_OR_RAISE(const auto buckets, Buckets(*batch.keys));
  std::map<std::pair<std::string_view, int32_t>, std::vector<int64_t>> rows_of;
  for (int64_t row = 0; row < batch.keys->length(); ++row) {
    rows_of[{batch.partitions ? batch.partitions->GetView(row) : "", buckets[row]}].push_back(row);
  }
  std::vector<std::string> partitions;
  if (!batch.partitions) {
    ARROW_ASSIGN_OR_RAISE(partitions, snapshot_.view->Partitions());
  }
  std::vector<IndexHits> hits;
  for (const auto& [place, rows] : rows_of) {
    if (batch.partitions) partitions = {std::string(place.first)};
    for (const auto& partition : partitions) {
      ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, Find(partition, place.second));
      if (slice != nullptr) hits.push_back({slice->group, rows});
    }
  }
  return hits;
}

}  // namespace cowl
