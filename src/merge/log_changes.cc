#include "merge/log_changes.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "format/log_records.h"
#include "merge/change_shuffle.h"
#include "merge/source_file.h"
#include "slices/live_blocks.h"
#include "storage/memory.h"

namespace cowl {
namespace {

Result<ChangeBlock> ReadDeletes(const Snapshot& snapshot, const MergeRules& rules, const LogBlock& block) {
  std::vector<TypePtr> types;
  types.reserve(rules.ordering.size());
  for (const auto& field : rules.ordering) types.push_back(field.type);
  ARROW_ASSIGN_OR_RAISE(DeleteRecords deletes, ReadDeleteBlock(block, types));
  ChangeBlock changes{.ordering = std::move(deletes.ordering)};
  changes.rows = MakeRows(snapshot.schema.stored, deletes.keys->length(), [keys = deletes.keys](int column) {
    return column == kRecordKey ? ArrayPtr(keys) : nullptr;
  });
  for (int64_t row = 0; row < deletes.keys->length(); ++row) {
    const bool forced =
        std::ranges::all_of(changes.ordering, [&](const ArrayPtr& field) { return field->IsNull(row); });
    changes.kinds.push_back({.deletes = true, .forced = forced});
  }
  return changes;
}

Result<ChangeBlock> ReadRecords(const Snapshot& snapshot, const FileSlice& slice, const MergeRules& rules,
                                const LogBlock& block, const std::vector<int>& columns) {
  ARROW_ASSIGN_OR_RAISE(const auto source, SourceFile::OpenBlock(snapshot, slice, block, columns));
  ChangeBlock changes{.rows = source->AllRows()};
  ARROW_ASSIGN_OR_RAISE(changes.ordering, rules.OrderingOf(*changes.rows));
  ARROW_ASSIGN_OR_RAISE(const auto deletes, rules.MarkedDeletes(*changes.rows));
  changes.kinds.resize(source->num_rows());
  for (size_t row = 0; row < deletes.size(); ++row) changes.kinds[row].deletes = deletes[row];
  if (block.Get(BlockKey::kIsPartial) == "true") {
    for (int column = 0; column < snapshot.schema.stored->num_fields(); ++column) {
      changes.has_column.push_back(source->HasColumn(column));
    }
  }
  return changes;
}

/// Keeps the changes of the wanted keys, and their positions if there are any.
Status Restrict(const KeySet& only, ChangeBlock& changes, std::vector<int64_t>& positions) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, changes.rows->Column(kRecordKey));
  const StringsPtr keys = AsStrings(column);
  std::vector<int64_t> kept;
  for (int64_t row = 0; row < keys->length(); ++row) {
    if (only.Find(keys->GetView(row)) < 0) continue;
    changes.kinds[kept.size()] = changes.kinds[row];
    if (!positions.empty()) positions[kept.size()] = positions[row];
    kept.push_back(row);
  }
  changes.kinds.resize(kept.size());
  if (!positions.empty()) positions.resize(kept.size());
  for (auto& field : changes.ordering) {
    ARROW_ASSIGN_OR_RAISE(field, TakeRows(field, kept));
  }
  changes.rows = SelectRows(changes.rows, std::move(kept));
  return Status::OK();
}

/// Reads these columns now, so that the block's other rows need not stay in memory.
Status Detach(const std::vector<int>& columns, ChangeBlock& changes) {
  arrow::ArrayVector values(changes.rows->schema()->num_fields());
  ARROW_ASSIGN_OR_RAISE(values[kRecordKey], changes.rows->Column(kRecordKey));
  for (const int column : columns) {
    ARROW_ASSIGN_OR_RAISE(values[column], changes.rows->Column(column));
  }
  changes.rows = MakeRows(changes.rows->schema(), changes.rows->num_rows(),
                          [values = std::move(values)](int column) { return values[column]; });
  return Status::OK();
}

/// A guess at what an overlay takes for a record, beyond what its block's size shows: its entry, and each
/// value both in its block and among those of all blocks.
int64_t FoldedBytesPerRow(const arrow::Schema& schema, const std::vector<int>& columns) {
  constexpr int64_t kEntryBytes = 64;
  constexpr int kUnsizedBytes = 16;
  int64_t bytes = kEntryBytes;
  for (const int column : columns) {
    const int width = schema.field(column)->type()->byte_width();
    bytes += int64_t{2} * (width >= 0 ? width : kUnsizedBytes);
  }
  return bytes;
}

struct PlacedChanges {
  ChangeBlock changes;
  std::vector<int64_t> positions;  ///< Empty if they go by key.
};

Status FoldHeld(MergeRules rules, std::vector<PlacedChanges> held, bool with_entry_keys, LogChanges& log) {
  std::vector<ChangeBlock> all;
  std::vector<int64_t> entry_of;
  absl::flat_hash_map<int64_t, int64_t> entry_at;
  for (auto& [changes, positions] : held) {
    const bool by_position = !positions.empty();
    StringsPtr keys;
    if (!by_position || with_entry_keys) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, changes.rows->Column(kRecordKey));
      keys = AsStrings(column);
    }
    for (int64_t row = 0; row < changes.rows->num_rows(); ++row) {
      const int64_t entry = by_position ? entry_at.try_emplace(positions[row], entry_at.size()).first->second
                                        : log.keys.Add(keys->GetView(row));
      if (by_position && entry == std::ssize(log.positions)) log.positions.push_back(positions[row]);
      if (with_entry_keys && entry == std::ssize(log.entry_keys))
        log.entry_keys.push_back(keys->GetView(row));
      entry_of.push_back(entry);
    }
    all.push_back(std::move(changes));
  }
  return Overlay::Fold(std::move(rules), std::move(all), entry_of).Value(&log.overlay);
}

}  // namespace

Result<std::vector<LogBlock>> ReadBlocks(const Snapshot& snapshot, const FileSlice& slice) {
  return ReadLiveBlocks(snapshot.context(), slice, snapshot.config().modern(),
                        [&](std::string_view instant) { return snapshot.view->Sees(instant); });
}

bool HasPositions(const LogBlock& block, const FileSlice& slice) {
  return slice.base && slice.base->format == FileFormat::kParquet &&
         !block.Get(BlockKey::kPositions).empty() &&
         block.Get(BlockKey::kPositionsBaseInstant) == slice.base->instant;
}

Result<LogChanges> LogChanges::Read(const Snapshot& snapshot, const FileSlice& slice,
                                    const std::shared_ptr<const SourceFile>& base, std::vector<int> columns,
                                    const KeySet* only) {
  LogChanges log;
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadBlocks(snapshot, slice));
  if (blocks.empty()) return log;
  ARROW_ASSIGN_OR_RAISE(MergeRules rules, MergeRules::Make(snapshot));
  if (rules.custom) columns = ColumnRange(0, snapshot.schema.stored->num_fields());
  std::ranges::copy(rules.Columns(), std::back_inserter(columns));
  const bool by_position =
      std::ranges::all_of(blocks, [&](const LogBlock& block) { return HasPositions(block, slice); });

  std::vector<PlacedChanges> held;
  std::shared_ptr<ChangeShuffle> shuffle;
  const int64_t row_bytes = FoldedBytesPerRow(*snapshot.schema.stored, columns);
  int64_t bytes = 0;
  for (const auto& block : blocks) {
    ARROW_ASSIGN_OR_RAISE(ChangeBlock changes, block.type == BlockType::kDelete
                                                   ? ReadDeletes(snapshot, rules, block)
                                                   : ReadRecords(snapshot, slice, rules, block, columns));
    std::vector<int64_t> positions;
    if (by_position) {
      ARROW_ASSIGN_OR_RAISE(positions, At(block.Place(), DecodePositions(block.Get(BlockKey::kPositions),
                                                                         changes.rows->num_rows())));
    }
    bytes += (2 * block.content_size) + (changes.rows->num_rows() * row_bytes);
    const bool fits = bytes <= TaskBudget(snapshot.context());
    if (only != nullptr) {
      ARROW_RETURN_NOT_OK(Restrict(*only, changes, positions));
      if (!fits) ARROW_RETURN_NOT_OK(Detach(columns, changes));
    }
    if (changes.kinds.empty()) continue;
    if (!by_position || only != nullptr) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, changes.rows->Column(kRecordKey));
      if (keys->null_count() > 0) return Corrupt(block.Place(), ": a log record has no key");
    }
    for (const ChangeKind kind : changes.kinds) log.has_deletes |= kind.deletes;
    held.push_back({std::move(changes), std::move(positions)});
    if (fits || only != nullptr) continue;
    if (!shuffle)
      shuffle =
          std::make_shared<ChangeShuffle>(snapshot, rules, base, columns, ChangeShuffle::Reach::kFirstRow);
    for (auto& each : std::exchange(held, {}))
      ARROW_RETURN_NOT_OK(shuffle->Add(std::exchange(each.changes, {}), std::move(each.positions)));
  }
  if (shuffle) {
    ARROW_RETURN_NOT_OK(At(blocks.back().path, shuffle->Finish()));
    log.shuffled = std::move(shuffle);
  } else if (!held.empty()) {
    ARROW_RETURN_NOT_OK(FoldHeld(std::move(rules), std::move(held), only != nullptr, log));
  }
  return log;
}

}  // namespace cowl
