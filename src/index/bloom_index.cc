// The Bloom and Simple indexes, which keep nothing of their own and search the data files.

#include "metadata/bloom_index.h"

#include <map>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>

#include "index/indexes.h"
#include "merge/log_changes.h"
#include "merge/source_file.h"
#include "table/columns.h"

namespace cowl {
namespace {

/// With more, probing costs more than opening footers, whose key ranges spare much of it.
constexpr int64_t kMostKeysForStoredFilters = 4096;

/// The keys to look for in some files, with the batch's rows that have each.
class Search {
 public:
  void Fill(const arrow::StringArray& keys, std::span<const int64_t> rows) {
    auto next = rows.begin();
    for (const int64_t number : keys_.Add(keys, rows)) {
      const int64_t row = *next++;
      if (number == std::ssize(first_row_)) {
        first_row_.push_back(row);
      } else {
        more_rows_.emplace(number, row);
      }
    }
  }

  const KeySet& keys() const { return keys_; }

  void Report(int64_t key, IndexHits& hits) const {
    hits.rows.push_back(first_row_[key]);
    const auto [begin, end] = more_rows_.equal_range(key);
    for (auto more = begin; more != end; ++more) hits.rows.push_back(more->second);
  }

 private:
  KeySet keys_;
  std::vector<int64_t> first_row_;
  std::multimap<int64_t, int64_t> more_rows_;
};

class FileIndex final : public Index {
 public:
  FileIndex(Snapshot snapshot, bool use_filters, bool global)
      : snapshot_(std::move(snapshot)), use_filters_(use_filters), global_(global) {}

  std::string Name() const override {
    return std::string(global_ ? "GLOBAL_" : "") + (use_filters_ ? "BLOOM" : "SIMPLE");
  }
  bool IsGlobal() const override { return global_; }

  Result<std::vector<IndexHits>> Lookup(const IndexedTable& /*table*/, const KeyBatch& batch) override {
    const bool everywhere = global_ || !batch.partitions;
    absl::flat_hash_map<std::string_view, std::vector<int64_t>> rows_in;
    for (int64_t row = 0; row < batch.keys->length(); ++row)
      rows_in[everywhere ? "" : batch.partitions->GetView(row)].push_back(row);
    if (rows_in.empty()) return std::vector<IndexHits>();
    std::map<std::string_view, Search> searches;
    for (const auto& [partition, rows] : rows_in) searches.try_emplace(partition);
    std::vector<std::string> partitions;
    partitions.reserve(searches.size());
    for (const auto& [partition, search] : searches) partitions.emplace_back(partition);
    ARROW_RETURN_NOT_OK(snapshot_.context().Run("", partitions.size(), [&](size_t i) {
      searches.at(partitions[i]).Fill(*batch.keys, rows_in.at(partitions[i]));
      return Status::OK();
    }));
    ARROW_ASSIGN_OR_RAISE(const auto slices,
                          everywhere ? snapshot_.view->AllSlices() : snapshot_.view->Slices(partitions));
    snapshot_.context().Count("files considered", std::ssize(slices));

    const auto search_of = [&](size_t i) -> const Search& {
      return searches.at(everywhere ? "" : slices[i]->group.partition);
    };
    std::vector<uint8_t> ruled_out(slices.size());
    const bool is_small = batch.keys->length() <= kMostKeysForStoredFilters;
    if (use_filters_ && snapshot_.config().GetBool("hoodie.bloom.index.use.metadata", is_small)) {
      ruled_out = metadata::RuledOutByStoredFilters(
          snapshot_, slices, [&](size_t i) { return std::span(search_of(i).keys().keys()); });
    }

    std::vector<IndexHits> hits(slices.size());
    ARROW_RETURN_NOT_OK(snapshot_.context().Run("looking up keys", slices.size(), [&](size_t i) {
      return SearchSlice(*slices[i], search_of(i), ruled_out[i] != 0, hits[i]);
    }));
    std::erase_if(hits, [](const IndexHits& group) { return group.rows.empty(); });
    return hits;
  }

 private:
  Status SearchSlice(const FileSlice& slice, const Search& search, bool skip_base, IndexHits& hits) const {
    hits.group = slice.group;
    std::vector<bool> found(search.keys().size());
    if (slice.base && !skip_base) {
      ARROW_ASSIGN_OR_RAISE(const auto base, SourceFile::OpenBase(snapshot_, slice));
      ARROW_ASSIGN_OR_RAISE(const auto places, base->Find(search.keys(), use_filters_));
      for (const auto& [key, position] : places) {
        found[key] = true;
        search.Report(key, hits);
        hits.positions.resize(hits.rows.size(), position);
      }
    }
    // Java's indexes miss a key that only a log has, as after a writer with another index, and duplicate it.
    ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadBlocks(snapshot_, slice));
    for (const auto& block : blocks) {
      if (block.type == BlockType::kDelete || HasPositions(block, slice)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto records, SourceFile::OpenBlock(snapshot_, slice, block, {kRecordKey}));
      ARROW_ASSIGN_OR_RAISE(const auto places, records->Find(search.keys(), /*use_filter=*/false));
      for (const auto& place : places) {
        if (found[place.key]) continue;
        found[place.key] = true;
        search.Report(place.key, hits);
        hits.positions.clear();
      }
    }
    return Status::OK();
  }

  Snapshot snapshot_;
  bool use_filters_;
  bool global_;
};

}  // namespace

std::shared_ptr<Index> MakeBloomIndex(const Snapshot& snapshot, bool global) {
  return std::make_shared<FileIndex>(snapshot, /*use_filters=*/true, global);
}

std::shared_ptr<Index> MakeSimpleIndex(const Snapshot& snapshot, bool global) {
  return std::make_shared<FileIndex>(snapshot, /*use_filters=*/false, global);
}

}  // namespace cowl
