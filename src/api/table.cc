// Opening and creating a Table, and querying its rows.

#include "cowl/table.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "api/guarded.h"
#include "base/errors.h"
#include "index/indexes.h"
#include "index/lookup.h"
#include "scan/change_data.h"
#include "scan/overtaken.h"
#include "scan/scan_plan.h"
#include "write/recovery.h"

namespace cowl {
namespace {

Result<std::shared_ptr<const Context>> MakeContext(const std::string& path, OpenOptions options) {
  for (const auto& [name, value] : options.settings) ARROW_RETURN_NOT_OK(CheckSetting(name, value));
  ARROW_ASSIGN_OR_RAISE(Context context, Context::Make(path, std::move(options)));
  context.in_memory_index = MakeInMemoryIndex();
  return std::make_shared<const Context>(std::move(context));
}

/// Removes a table that was created for a write that failed, unless someone else has begun to use it.
Status TakeBack(const Context& context, bool folder_existed) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockedTable::Lock(context, config));
  if (std::ranges::any_of(table.state.timeline.instants(), &Instant::is_write)) return Status::OK();
  Storage& storage = context.storage();
  ARROW_RETURN_NOT_OK(storage.Delete(context.Path(kPartitionMarkerFile)));
  // This goes first, so that a crash leaves no half of a table.
  ARROW_RETURN_NOT_OK(storage.Delete(context.Path(".hoodie/hoodie.properties")));
  ARROW_RETURN_NOT_OK(storage.DeleteFolder(context.Path(".hoodie")));
  ARROW_ASSIGN_OR_RAISE(const auto left, storage.List(context.base));
  return folder_existed || !left.empty() ? Status::OK() : storage.DeleteFolder(context.base);
}

}  // namespace

Result<Table> Table::Open(const std::string& path, OpenOptions options) {
  ARROW_ASSIGN_OR_RAISE(auto context, MakeContext(path, std::move(options)));
  ARROW_RETURN_NOT_OK(TableConfig::Load(*context));
  return Table(std::move(context));
}

Result<Table> Table::Create(const std::string& path, const std::shared_ptr<arrow::Schema>& schema,
                            const CreateOptions& create, OpenOptions options) {
  if (!schema) return InvalidInput("a new table needs a schema");
  ARROW_ASSIGN_OR_RAISE(auto context, MakeContext(path, std::move(options)));
  ARROW_ASSIGN_OR_RAISE(SchemaPtr storable, StorableSchema(*schema));
  ARROW_RETURN_NOT_OK(CreateTableConfig(*context, *storable, create));
  return Table(std::move(context));
}

Result<WriteResult> Table::CreateFrom(const std::string& path, const Rows& rows, const CreateOptions& create,
                                      const WriteOptions& write, OpenOptions options) {
  if (!rows) return InvalidInput("the reader of the rows to write is null");
  ARROW_ASSIGN_OR_RAISE(Context context, Context::Make(path, options));
  context.options.cancelled = nullptr;
  ARROW_ASSIGN_OR_RAISE(const bool folder_existed, context.storage().Exists(context.base));
  ARROW_ASSIGN_OR_RAISE(const Table table, Create(path, rows->schema(), create, std::move(options)));
  auto result = table.Write(rows, write);
  if (result.ok() || Is(result.status(), ErrorKind::kOutcomeUnknown)) return result;
  if (const Status status = TakeBack(context, folder_existed); !status.ok()) {
    context.Warn("an empty table is left at " + context.base + ": " + status.message());
  }
  return result;
}

Result<bool> Table::Exists(const std::string& path, OpenOptions options) {
  ARROW_ASSIGN_OR_RAISE(const Context context, Context::Make(path, std::move(options)));
  ARROW_ASSIGN_OR_RAISE(const bool exists,
                        context.storage().HasFile(context.Path(".hoodie/hoodie.properties")));
  // Exists, unlike HasFile, reports a missing bucket.
  return exists ? true : context.storage().Exists(context.Path(".hoodie/hoodie.properties.backup"));
}

const std::string& Table::path() const { return context_->base; }

Result<Rows> Table::Scan(const ScanOptions& options) const {
  const auto start = [&](const TableState& state) -> Result<Rows> {
    if (options.query == Query::kChangeData) return ScanChanges(state, options);
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, PlanScan(state, options, LocateForRead));
    return RunScan(std::move(plan));
  };
  return GuardedValue([&] { return StartQuery(*context_, start); });
}

Result<Rows> Table::Get(const std::vector<std::string>& keys, ScanOptions options) const {
  ARROW_ASSIGN_OR_RAISE(const StringsPtr values, MakeStrings(keys));
  const auto schema = arrow::schema({arrow::field(std::string(kMetaColumnNames[kRecordKey]), arrow::utf8())});
  options.keys = arrow::Table::Make(schema, arrow::ArrayVector{values});
  return Scan(options);
}

}  // namespace cowl
