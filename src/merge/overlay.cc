#include "merge/overlay.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "cowl/merge_rule.h"

namespace cowl {

/// Older rows with the entries that matched them.
class Overlay::Applied final : public RowSet {
 public:
  struct Outcome {
    Match match;
    int64_t change = -1;  ///< The entry's winner, unless each column may have another source.
    bool drops = false;
    bool wins = false;  ///< If not, the entry only fills what the older row lacks.
  };

  Applied(std::shared_ptr<const Overlay> overlay, RowSetPtr older, std::vector<Outcome> outcomes)
      : RowSet(older->schema(), older->num_rows() - std::ranges::count(outcomes, true, &Outcome::drops)),
        overlay_(std::move(overlay)),
        older_(std::move(older)),
        outcomes_(std::move(outcomes)) {}

  void Forget(int column) const override {
    RowSet::Forget(column);
    older_->Forget(column);
  }

  Result<std::optional<StoredColumn>> Unchanged(int column) const override {
    if (num_rows() != older_->num_rows()) return RowSet::Unchanged(column);
    ARROW_ASSIGN_OR_RAISE(const auto stored, older_->Unchanged(column));
    if (!stored || IsKey(column)) return stored;
    // Most likely it differs, and if all rows change it is never read.
    if (column == kCommitSeqno) return RowSet::Unchanged(column);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr new_values, overlay_->changes_->Column(column));
    ARROW_ASSIGN_OR_RAISE(const auto edits, EditsOf(column, *new_values));
    if (edits.empty()) return stored;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, older_->Column(column));
    return ChangesNothing(*values, *new_values, edits) ? stored : std::nullopt;
  }

 private:
  bool IsKey(int column) const { return column == kRecordKey || column == overlay_->rules_.key_column; }

  Result<std::vector<Edit>> EditsOf(int column, const arrow::Array& new_values) const {
    std::vector<Edit> edits;
    edits.reserve(outcomes_.size());
    ArrayPtr values;
    for (const auto& [match, change, drops, wins] : outcomes_) {
      if (drops) {
        edits.push_back({match.row, Edit::kDrop});
        continue;
      }
      if (!wins) {
        if (column < kMetaColumnCount) continue;
        if (!values) {
          ARROW_ASSIGN_OR_RAISE(values, older_->Column(column));
        }
        if (!overlay_->rules_.IsMissing(*values, match.row)) continue;
      }
      const int64_t source = change >= 0 ? change : overlay_->SourceOf(match.entry, column, new_values);
      if (source >= 0) edits.push_back({match.row, source});
    }
    return edits;
  }

  Result<ArrayPtr> Read(int column) const override {
    const bool all_changed = std::ssize(outcomes_) == older_->num_rows();
    if (IsKey(column) && !all_changed && num_rows() == older_->num_rows()) return older_->Column(column);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr new_values, overlay_->changes_->Column(column));
    ARROW_ASSIGN_OR_RAISE(const auto edits, EditsOf(column, *new_values));
    if (std::ssize(edits) < older_->num_rows()) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr values, older_->Column(column));
      older_->Forget(column);
      return PatchOwn(std::move(values), new_values, edits);
    }
    std::vector<int64_t> sources;
    for (const Edit& edit : edits) {
      if (edit.source != Edit::kDrop) sources.push_back(edit.source);
    }
    return TakeRows(new_values, sources);
  }

  std::shared_ptr<const Overlay> overlay_;
  RowSetPtr older_;
  std::vector<Outcome> outcomes_;
};

Result<std::shared_ptr<const Overlay>> Overlay::Fold(MergeRules rules, std::vector<ChangeBlock> blocks,
                                                     std::span<const int64_t> entry_of) {
  auto overlay = std::make_shared<Overlay>();
  std::vector<RowSetPtr> parts;
  bool by_column = rules.combines();
  for (const auto& block : blocks) {
    parts.push_back(block.rows);
    overlay->block_ends_.push_back((parts.size() > 1 ? overlay->block_ends_.back() : 0) +
                                   block.rows->num_rows());
    by_column = by_column || !block.has_column.empty();
  }
  overlay->changes_ = ConcatRows(std::move(parts));
  for (size_t field = 0; field < rules.ordering.size(); ++field) {
    arrow::ArrayVector pieces;
    for (const auto& block : blocks) pieces.push_back(block.ordering[field]);
    ARROW_ASSIGN_OR_RAISE(overlay->ordering_.emplace_back(), Concat(pieces, rules.ordering[field].type));
  }
  overlay->rules_ = std::move(rules);
  overlay->entries_.resize(entry_of.empty() ? 0 : std::ranges::max(entry_of) + 1);
  if (by_column) overlay->versions_.resize(overlay->entries_.size());
  int64_t change = 0;
  for (const auto& block : blocks) {
    for (const ChangeKind kind : block.kinds) {
      overlay->Add(entry_of[change], change, kind);
      ++change;
    }
  }
  overlay->blocks_ = std::move(blocks);
  if (overlay->rules_.custom) ARROW_RETURN_NOT_OK(overlay->FoldByRule());
  return overlay;
}

void Overlay::Add(int64_t entry, int64_t change, ChangeKind kind) {
  Entry& held = entries_[entry];
  const bool wins = held.change < 0 || kind.forced || (held.kind.deletes && held.kind.forced) ||
                    rules_.CompareOrdering(ordering_, change, ordering_, held.change) >= 0;
  if (!versions_.empty()) {
    auto& versions = versions_[entry];
    if (wins && (kind.deletes || kind.forced || held.kind.deletes)) versions.clear();
    if (wins || !(kind.deletes || held.kind.deletes))
      versions.insert(wins ? versions.end() : versions.begin(), change);
  }
  if (wins) held = {change, kind, held.follows_forced || held.kind.forced};
}

bool Overlay::Wins(const Entry& entry, const Ordering& older, int64_t row) const {
  return entry.kind.forced || rules_.CompareOrdering(ordering_, entry.change, older, row) >= 0;
}

int64_t Overlay::SourceOf(int64_t entry, int column, const arrow::Array& values) const {
  if (versions_.empty() || entries_[entry].kind.forced) return entries_[entry].change;
  const auto& versions = versions_[entry];
  for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
    const auto& has_column =
        blocks_[std::ranges::upper_bound(block_ends_, *version) - block_ends_.begin()].has_column;
    if (!has_column.empty() && !has_column[column]) continue;
    if (column < kMetaColumnCount || !rules_.IsMissing(values, *version)) return *version;
  }
  return -1;
}

RowSetPtr Overlay::Rows(std::vector<int64_t> entries) const {
  const int64_t count = std::ssize(entries);
  return MakeRows(changes_->schema(), count,
                  [self = shared_from_this(), entries = std::move(entries)](int column) -> Result<ArrayPtr> {
                    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, self->changes_->Column(column));
                    std::vector<int64_t> sources;
                    sources.reserve(entries.size());
                    for (const int64_t entry : entries) {
                      const int64_t source = self->SourceOf(entry, column, *values);
                      sources.push_back(source >= 0 ? source : self->entries_[entry].change);
                    }
                    return TakeRows(values, sources);
                  });
}

Result<RowSetPtr> Overlay::Apply(RowSetPtr older, std::vector<Match> matches) const {
  if (matches.empty()) return older;
  if (rules_.custom) return ApplyByRule(std::move(older), std::move(matches));
  Ordering older_ordering;
  if (!std::ranges::all_of(matches, [&](const Match& match) { return entries_[match.entry].kind.forced; })) {
    ARROW_ASSIGN_OR_RAISE(older_ordering, rules_.OrderingOf(*older));
  }
  std::vector<Applied::Outcome> outcomes;
  outcomes.reserve(matches.size());
  for (const Match& match : matches) {
    const Entry& entry = entries_[match.entry];
    const bool wins = Wins(entry, older_ordering, match.row);
    if (wins || (rules_.combines() && !entry.kind.deletes))
      outcomes.push_back({match, versions_.empty() ? entry.change : -1, wins && entry.kind.deletes, wins});
  }
  if (outcomes.empty()) return older;
  return std::make_shared<Applied>(shared_from_this(), std::move(older), std::move(outcomes));
}

Result<RowSetPtr> Overlay::MergeByRule(const RowSetPtr& older, const RowSetPtr& newer) const {
  const auto columns = ColumnRange(kMetaColumnCount, older->schema()->num_fields());
  ARROW_ASSIGN_OR_RAISE(const BatchPtr older_rows, older->ToBatch(columns));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr newer_rows, newer->ToBatch(columns));
  const std::string name = "the merge rule " + rules_.custom->Name();
  BatchPtr merged;
  ARROW_RETURN_NOT_OK(
      At(name, Guarded([&] { return rules_.custom->Merge(*older_rows, *newer_rows).Value(&merged); })));
  if (!merged || merged->num_rows() != newer->num_rows() ||
      !merged->schema()->Equals(*newer_rows->schema())) {
    return InvalidInput(name, " must return as many rows as it is given, in the same schema");
  }
  return MakeRows(newer->schema(), newer->num_rows(), [newer, merged](int column) -> Result<ArrayPtr> {
    if (column < kMetaColumnCount) return newer->Column(column);
    return merged->column(column - kMetaColumnCount);
  });
}

/// Each round merges what every entry has so far with its next version, in one call of the rule.
Status Overlay::FoldByRule() {
  if (std::ranges::any_of(blocks_, [](const ChangeBlock& block) { return !block.has_column.empty(); })) {
    return Unsupported("partial-update log blocks cannot be merged by the rule ", rules_.custom->Name());
  }
  std::vector<int64_t> open(entries_.size());
  std::iota(open.begin(), open.end(), 0);
  for (size_t round = 1;; ++round) {
    std::erase_if(open, [&](int64_t entry) { return versions_[entry].size() <= round; });
    if (open.empty()) break;
    std::vector<int64_t> older;
    std::vector<int64_t> newer;
    for (const int64_t entry : open) {
      older.push_back(round == 1 ? versions_[entry].front() : entries_[entry].change);
      newer.push_back(versions_[entry][round]);
      entries_[entry].change = changes_->num_rows() + std::ssize(newer) - 1;
    }
    ARROW_ASSIGN_OR_RAISE(const RowSetPtr merged, MergeByRule(SelectRows(changes_, std::move(older)),
                                                              SelectRows(changes_, std::move(newer))));
    changes_ = ConcatRows({changes_, merged});
  }
  versions_.clear();
  return Status::OK();
}

/// The rule's results become forced changes of an overlay that has no rule.
Result<RowSetPtr> Overlay::ApplyByRule(RowSetPtr older, std::vector<Match> matches) const {
  std::vector<int64_t> older_rows;
  std::vector<int64_t> newer_rows;
  auto plain = std::make_shared<Overlay>();
  for (Match& match : matches) {
    Entry entry = entries_[match.entry];
    if (!entry.kind.deletes && !entry.kind.forced) {
      older_rows.push_back(match.row);
      newer_rows.push_back(entry.change);
      entry.change = changes_->num_rows() + std::ssize(newer_rows) - 1;
    }
    entry.kind.forced = true;
    match.entry = std::ssize(plain->entries_);
    plain->entries_.push_back(entry);
  }
  plain->changes_ = changes_;
  if (!older_rows.empty()) {
    ARROW_ASSIGN_OR_RAISE(const RowSetPtr merged, MergeByRule(SelectRows(older, std::move(older_rows)),
                                                              SelectRows(changes_, std::move(newer_rows))));
    plain->changes_ = ConcatRows({changes_, merged});
  }
  return plain->Apply(std::move(older), std::move(matches));
}

}  // namespace cowl
