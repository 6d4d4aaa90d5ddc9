// The calls of Table that change its schema and its settings.

#include "api/after_commit.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "cowl/table.h"
#include "write/evolve.h"
#include "write/table_lock.h"
#include "write/transaction.h"
#include "write/write.h"

namespace cowl {
namespace {

/// One attempt. False if the schema already is as the changes would make it.
Result<bool> CommitChanges(const Context& context, const TableConfig& config,
                           const std::vector<SchemaChange>& changes) {
  ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenForWriting(context));
  if (base.schema.avro.empty()) return Unsupported("the table has neither a commit nor a stored schema");
  ARROW_ASSIGN_OR_RAISE(SchemaStep step,
                        AlterSchema(base.config(), base.schema.avro, base.schema.with_ids, changes));
  ARROW_ASSIGN_OR_RAISE(TableSchema schema, SchemaAfter(base, std::move(step)));
  if (!schema.step) return false;

  const Action action = config.type == TableType::kMergeOnRead ? Action::kDeltaCommit : Action::kCommit;
  ARROW_ASSIGN_OR_RAISE(const auto transaction, Transaction::Begin(base, std::move(schema), action));
  ARROW_RETURN_NOT_OK(transaction->Finish({.operation = "ALTER_SCHEMA"}));
  return true;
}

}  // namespace

Status Table::Alter(const std::vector<SchemaChange>& changes) const {
  const Context& context = *context_;
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  bool committed = false;
  ARROW_RETURN_NOT_OK(RetryConflicts(context, config, [&] {
    return Guarded([&] { return CommitChanges(context, config, changes).Value(&committed); });
  }));
  if (committed) SyncIfAsked(*this, context);
  return Status::OK();
}

Status Table::Configure(const Settings& set, const std::vector<std::string>& unset) const {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(*context_));
  ARROW_RETURN_NOT_OK(CheckConfigurable(config, set, unset));
  ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockedTable::LockUnchecked(*context_, config));
  return UpdateTableConfig(table.state.context, set, unset);
}

}  // namespace cowl
