#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include "base/parallel.h"
#include "merge/key_set.h"
#include "write/write_plan.h"

namespace cowl {
namespace {

/// For each row, the first that is a version of the same record.
Result<std::vector<int64_t>> FirstVersions(const Snapshot& snapshot, const InputRows& input, bool global) {
  const bool combine_appends = snapshot.config().write.combine_before_insert;
  const auto& partition_of = input.partitions.of_row;
  // Rows that a scan found in different files are different rows, whatever their keys.
  absl::flat_hash_map<std::pair<std::string_view, int32_t>, size_t> scope_of;
  std::vector<std::vector<int64_t>> scopes;
  std::vector<int64_t> first(input.size());
  for (int64_t row = 0; row < input.size(); ++row) {
    first[row] = row;
    if (input.keys->IsNull(row) || (!combine_appends && input.intents[row].appends)) continue;
    const std::string_view file = input.file_names ? input.file_names->GetView(row) : "";
    const int32_t partition = global || partition_of.empty() ? 0 : partition_of[row];
    const auto [slot, is_new] =
        scope_of.try_emplace({file.substr(0, file.find('_')), partition}, scopes.size());
    if (is_new) scopes.emplace_back();
    scopes[slot->second].push_back(row);
  }
  ARROW_RETURN_NOT_OK(ParallelFor(snapshot.context().options.threads, scopes.size(), [&](size_t i) {
    std::vector<int64_t> row_of;
    auto next = scopes[i].begin();
    for (const int64_t key : KeySet().Add(*input.keys, scopes[i])) {
      const int64_t row = *next++;
      if (key == std::ssize(row_of)) {
        row_of.push_back(row);
      } else {
        first[row] = row_of[key];
      }
    }
    return Status::OK();
  }));
  return first;
}

}  // namespace

Result<InputRows> Combine(const Snapshot& snapshot, const MergeRules& rules, const InputRows& input,
                          bool global, bool more_follow) {
  const auto& partition_of = input.partitions.of_row;
  ARROW_ASSIGN_OR_RAISE(std::vector<int64_t> entry_of, FirstVersions(snapshot, input, global));
  std::vector<int64_t> last_row;
  last_row.reserve(input.size());
  for (int64_t row = 0; row < input.size(); ++row) {
    const int64_t first = entry_of[row];
    entry_of[row] = first == row ? std::ssize(last_row) : entry_of[first];
    if (first == row) last_row.emplace_back();
    last_row[entry_of[row]] = row;
  }
  if (std::ssize(last_row) == input.size()) return input;

  ChangeBlock block{.rows = input.AsRows(snapshot.schema.stored)};
  ARROW_ASSIGN_OR_RAISE(block.ordering, rules.OrderingOf(*block.rows));
  for (const Intent& intent : input.intents) block.kinds.push_back(intent.kind);
  ARROW_ASSIGN_OR_RAISE(const auto overlay, Overlay::Fold(rules, {std::move(block)}, entry_of));
  std::vector<int64_t> kept;
  std::vector<int64_t> winners;
  std::vector<ChangeKind> kinds;
  for (int64_t number = 0; number < std::ssize(last_row); ++number) {
    const Overlay::Entry& entry = overlay->entries()[number];
    ChangeKind kind = entry.kind;
    if (entry.follows_forced && !kind.forced && more_follow) {
      kinds.push_back({.deletes = true, .forced = true});
    } else {
      kind.forced |= entry.follows_forced;
    }
    kinds.push_back(kind);
    kept.resize(kinds.size(), number);
    winners.resize(kinds.size(), entry.change < input.size() ? entry.change : last_row[number]);
  }
  ARROW_ASSIGN_OR_RAISE(InputRows combined, input.Take(winners));
  combined.partitions.paths = input.partitions.paths;
  for (size_t i = 0; i < winners.size(); ++i) {
    if (!partition_of.empty()) combined.partitions.of_row.push_back(partition_of[winners[i]]);
    combined.intents[i].kind = kinds[i];
  }
  if (rules.combines()) {
    const auto columns = ColumnRange(kMetaColumnCount, snapshot.schema.stored->num_fields());
    ARROW_ASSIGN_OR_RAISE(combined.data, overlay->Rows(std::move(kept))->ToBatch(columns));
  }
  return combined;
}

}  // namespace cowl
