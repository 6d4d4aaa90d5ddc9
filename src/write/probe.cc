#include "write/probe.h"

#include <algorithm>
#include <span>

#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include "merge/slice_reader.h"

namespace cowl {
namespace {

/// One stored version of a key: a base row, what the logs have made of it, or both.
struct Version {
  int64_t key = 0;
  int64_t place = -1;  ///< In SliceReader::found.
  int64_t entry = -1;
};

Result<Ordering> BaseOrdering(const MergeRules& rules, const SliceReader& reader) {
  const auto& found = reader.found();
  if (found.empty() || rules.ordering.empty()) return Ordering();
  std::vector<RowSetPtr> parts;
  auto place = found.begin();
  for (int part = 0; part < reader.num_base_parts(); ++part) {
    std::vector<int64_t> rows;
    for (; place != found.end() && place->position < reader.base()->start(part + 1); ++place) {
      rows.push_back(place->position - reader.base()->start(part));
    }
    if (!rows.empty()) parts.push_back(SelectRows(reader.base()->Rows(part), std::move(rows)));
  }
  return rules.OrderingOf(*ConcatRows(std::move(parts)));
}

std::vector<Version> VersionsOf(const KeySet& keys, const SliceReader& reader) {
  std::vector<Version> versions;
  std::vector<bool> in_base(reader.log().entry_keys.size());
  for (const auto& [key, position] : reader.found()) {
    const auto match = std::ranges::lower_bound(reader.matches(), position, {}, &Overlay::Match::row);
    const bool changed = match != reader.matches().end() && match->row == position;
    if (changed) in_base[match->entry] = true;
    versions.push_back({key, std::ssize(versions), changed ? match->entry : -1});
  }
  for (int64_t entry = 0; entry < std::ssize(in_base); ++entry) {
    if (!in_base[entry]) versions.push_back({keys.Find(reader.log().entry_keys[entry]), -1, entry});
  }
  if (!std::ranges::is_sorted(versions, {}, &Version::key))
    std::ranges::stable_sort(versions, {}, &Version::key);
  return versions;
}

}  // namespace

Result<std::vector<Sighting>> Probe(const Snapshot& snapshot, const MergeRules& rules, const FileSlice& slice,
                                    const IndexHits& hits, const arrow::StringArray& keys,
                                    const Ordering& ordering) {
  KeySet wanted;
  const std::vector<int64_t> numbers = wanted.Add(keys, hits.rows);
  std::vector<std::pair<int64_t, int64_t>> rows;  // After their keys' numbers.
  std::vector<KeyPosition> places;
  for (size_t i = 0; i < hits.rows.size(); ++i) {
    rows.emplace_back(numbers[i], hits.rows[i]);
    if (!hits.positions.empty()) places.push_back({numbers[i], hits.positions[i]});
  }
  // In order of key, as the versions will be.
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  SliceRequest request{.keys = &wanted};
  if (!places.empty()) {
    if (!std::ranges::is_sorted(places, {}, &KeyPosition::position))
      std::ranges::sort(places, {}, &KeyPosition::position);
    places.erase(std::ranges::unique(places, {}, &KeyPosition::position).begin(), places.end());
    request.found = std::move(places);
  }
  ARROW_ASSIGN_OR_RAISE(const auto reader, SliceReader::Open(snapshot, slice, std::move(request)));
  ARROW_ASSIGN_OR_RAISE(const Ordering base_ordering, BaseOrdering(rules, *reader));
  const std::vector<Version> versions = VersionsOf(wanted, *reader);
  const Overlay* log = reader->log().overlay.get();

  std::vector<Sighting> sightings;
  sightings.reserve(rows.size());
  auto first = versions.begin();
  for (const auto& [key, row] : rows) {
    while (first != versions.end() && first->key < key) ++first;
    const std::span stored(first, std::find_if(first, versions.end(),
                                               [&](const Version& version) { return version.key != key; }));
    if (stored.empty()) continue;
    Sighting sighting{.row = row, .slice = &slice};
    bool late_for_deleted = false;
    for (const Version& version : stored) {
      bool live = true;
      bool late =
          version.place >= 0 && rules.CompareOrdering(ordering, row, base_ordering, version.place) < 0;
      if (version.entry >= 0) {
        const Overlay::Entry& entry = log->entries()[version.entry];
        live = !entry.kind.deletes || (version.place >= 0 && !log->Wins(entry, base_ordering, version.place));
        late = late || (!entry.kind.forced &&
                        rules.CompareOrdering(ordering, row, log->ordering(), entry.change) < 0);
      }
      sighting.copies += static_cast<int>(live);
      (live ? sighting.late : late_for_deleted) |= late;
    }
    if (sighting.copies == 0) {
      sighting.state = Sighting::State::kDeleted;
      sighting.late = late_for_deleted;
    }
    if (stored.size() == 1 && stored.front().place >= 0)
      sighting.position = reader->found()[stored.front().place].position;
    sighting.repeated = stored.size() > 1;
    sightings.push_back(sighting);
  }
  return sightings;
}

bool HasOldPrecombine(const TableConfig& config) {
  return !config.modern() && config.type == TableType::kMergeOnRead && !config.merge.by_event_time &&
         !config.merge.ordering.empty();
}

Result<bool> IsOutrankedInLogs(const Snapshot& snapshot, const FileSlice& slice, const RowSet& rows) {
  const auto field = ColumnPath::Resolve(*rows.schema(), snapshot.config().merge.ordering.front());
  if (slice.logs.empty() || !field.ok() || arrow::is_nested(field->type->id())) return false;
  const MergeRules precombine{.ordering = {*field}};
  ARROW_ASSIGN_OR_RAISE(const Ordering incoming, precombine.OrderingOf(rows));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, rows.Column(kRecordKey));
  const StringsPtr texts = AsStrings(column);
  KeySet keys;
  std::vector<int64_t> row_of;
  for (int64_t row = 0; row < texts->length(); ++row) {
    if (keys.Add(texts->GetView(row)) == std::ssize(row_of)) row_of.push_back(row);
  }
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadBlocks(snapshot, slice));
  for (const auto& block : blocks) {
    if (block.type == BlockType::kDelete) continue;
    ARROW_ASSIGN_OR_RAISE(const auto source,
                          SourceFile::OpenBlock(snapshot, slice, block, precombine.Columns()));
    const RowSetPtr records = source->AllRows();
    ARROW_ASSIGN_OR_RAISE(const Ordering stored, precombine.OrderingOf(*records));
    ARROW_ASSIGN_OR_RAISE(const auto matches, MatchByKey(*records, keys));
    if (std::ranges::any_of(matches, [&](const Overlay::Match& match) {
          return precombine.CompareOrdering(incoming, row_of[match.entry], stored, match.row) < 0;
        })) {
      return true;
    }
  }
  return false;
}

}  // namespace cowl
