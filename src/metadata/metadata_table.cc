#include "metadata/metadata_table.h"

#include <algorithm>

#include "metadata/compaction.h"
#include "metadata/files_index.h"
#include "metadata/indexer.h"
#include "metadata/keys.h"
#include "metadata/manage.h"
#include "storage/latency.h"

namespace cowl {
namespace {

using namespace metadata;  // NOLINT(google-build-using-namespace)

Result<std::shared_ptr<Listing>> OpenRecordedListing(const TableState& state) {
  ARROW_ASSIGN_OR_RAISE(auto store, Store::Open(state));
  return RecordedListing(std::move(store));
}

Status AddSnapshots(const std::shared_ptr<const Store>& store, const TableSchema& schema,
                    Transition& transition) {
  const TableState& now = store->data();
  ARROW_ASSIGN_OR_RAISE(const auto listing, RecordedListing(store));
  TableState next = now;
  next.timeline = now.timeline.Assuming(transition.instant, transition.commit);
  ARROW_ASSIGN_OR_RAISE(transition.before.view, SliceView::Make(now, listing));
  // A service keeps the schema of its plan, which later commits may have changed.
  const bool planned =
      transition.instant.action == Action::kCompaction || transition.commit.operation == "CLUSTER";
  ARROW_ASSIGN_OR_RAISE(transition.before.schema,
                        planned ? TableSchema::Resolve(*transition.before.view) : schema);
  transition.after.schema = transition.before.schema;
  return SliceView::Make(next, ListingWith(listing, transition.commit)).Value(&transition.after.view);
}

Status Record(const TableState& now, const TableSchema& schema, Transition transition) {
  ARROW_ASSIGN_OR_RAISE(const auto store, OpenForCommit(now, transition.instant));
  std::vector<std::string> names = now.config.metadata_partitions;
  // This puts column_stats before partition_stats, which builds on it.
  std::ranges::sort(names);
  if (names.size() > 1) ARROW_RETURN_NOT_OK(AddSnapshots(store, schema, transition));

  std::vector<std::unique_ptr<Indexer>> indexers;
  std::vector<std::unique_ptr<Changes>> changes;
  std::vector<GroupContent> contents;
  for (const auto& name : names) {
    auto definition = ReadDefinition(now, name);
    if (Is(definition.status(), ErrorKind::kUnsupported))
      return CannotMaintain(name, definition.status().message());
    ARROW_RETURN_NOT_OK(definition);
    ARROW_ASSIGN_OR_RAISE(indexers.emplace_back(), MakeIndexer(*store, *definition));
    ARROW_ASSIGN_OR_RAISE(const Families* families, store->Groups(name));
    changes.emplace_back(indexers.back()->NewChanges())->Declare(*families);
    ARROW_RETURN_NOT_OK(indexers.back()->Update(transition, *changes.back()));
    std::ranges::move(indexers.back()->Contents(*changes.back()), std::back_inserter(contents));
  }
  return CommitLogs(*store, transition.instant.time, contents);
}

Status RebuildAfter(const TableState& state, const Status& damage) {
  state.context.Warn("the metadata table is damaged, and is being rebuilt: " + damage.message());
  return Rebuild(state);
}

}  // namespace

std::shared_ptr<Listing> OpenListing(const TableState& state) {
  std::shared_ptr<Listing> listing = StorageListing(state.context);
  if (Has(state.config, kFiles) && state.config.GetBool(kEnableSetting, true)) {
    const Status status = OpenRecordedListing(state).Value(&listing);
    if (!status.ok()) WarnOfDamage(state.context, kFiles, status);
  }
  return listing;
}

Result<TableSchema> ReadSchema(const TableState& state, const Horizon& horizon) {
  ARROW_ASSIGN_OR_RAISE(auto view, SliceView::Unlisted(state, horizon));
  auto schema = TableSchema::Resolve(*view);
  if (!Is(schema.status(), ErrorKind::kUnsupported)) return schema;
  ARROW_ASSIGN_OR_RAISE(view, SliceView::Make(state, OpenListing(state), horizon));
  return TableSchema::Resolve(*view);
}

Result<Snapshot> OpenSnapshot(const TableState& state, const Horizon& horizon) {
  Snapshot snapshot;
  ARROW_RETURN_NOT_OK(Alongside(
      state.context,
      [&] { return SliceView::Make(state, OpenListing(state), horizon).Value(&snapshot.view); },
      [&] { return ReadSchema(state, horizon).Value(&snapshot.schema); }));
  return snapshot;
}

bool NeedsKeyChanges(const TableConfig& config) { return Has(config, kRecordIndex); }

Result<bool> PrepareMetadataTable(const TableState& state) {
  ARROW_RETURN_NOT_OK(CheckMaintainable(state));
  return BuildMissing(state);
}

Status CommitToMetadataTable(const Snapshot& before, const TableState& now, const Instant& instant,
                             const CommitMetadata& commit, const std::vector<WrittenFile>& files) {
  if (!Has(now.config, kFiles)) return Status::OK();
  const PhaseTimer timer(now.context, "updating the metadata table");
  ARROW_RETURN_NOT_OK(CheckMaintainable(now));
  const Transition transition{instant, commit, files, NeedsKeyChanges(before.config())};
  const Status status = Record(now, before.schema, transition);
  if (!IsIndexDamage(status)) return status;
  ARROW_RETURN_NOT_OK(RebuildAfter(now, status));
  ARROW_ASSIGN_OR_RAISE(const TableState rebuilt, TableState::Load(now.context));
  return Record(rebuilt, before.schema, transition);
}

Status RollBackMetadataTable(const TableState& state, const Rollback& rollback,
                             const std::string& rollback_time) {
  if (!Has(state.config, kFiles)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto store, Store::OpenUnchecked(state));
  // Before version 8 Spark's rollback lists the failed write's logs, which it keeps and Cowl deletes.
  const Instant* attempt = store->modern() ? nullptr : store->timeline().Find(rollback_time);
  if (attempt != nullptr && attempt->action == Action::kDeltaCommit)
    ARROW_RETURN_NOT_OK(Undo(*store, *attempt));
  const Instant* instant = store->timeline().Find(rollback.target_time);
  // A power cut can keep a log and lose the instant that wrote it.
  if (instant == nullptr) return Undo(*store, {.time = rollback.target_time, .action = Action::kDeltaCommit});
  const Instant* compaction = store->last_compaction();
  if (instant->completed() && compaction != nullptr && !store->Follows(*instant, compaction->time)) {
    return RebuildAfter(state, Corrupt("a compaction has absorbed the failed commit ", instant->time));
  }
  return Undo(*store, *instant);
}

Status MaintainMetadataTable(const TableState& state) {
  if (!Has(state.config, kFiles)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto store, Store::OpenUnchecked(state));
  const Status status = CompactIfDue(*store);
  return IsIndexDamage(status) ? RebuildAfter(state, status) : status;
}

}  // namespace cowl
