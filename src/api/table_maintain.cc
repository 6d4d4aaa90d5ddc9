// The calls of Table that compact, cluster, maintain, diagnose and erase.

#include <algorithm>

#include "api/after_commit.h"
#include "api/guarded.h"
#include "base/errors.h"
#include "cowl/catalog.h"
#include "cowl/table.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/doctor.h"
#include "services/erase.h"
#include "services/maintain.h"
#include "services/wording.h"

namespace cowl {
namespace {

/// Nothing if the metastore describes the table as it is, or if none is named.
Result<std::optional<Finding>> CatalogDrift(const Table& table, const Context& context,
                                            const DiagnoseOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  if (options.metastore.empty() && config.Get("hoodie.datasource.hive_sync.metastore.uris").empty())
    return std::nullopt;
  Finding finding{.kind = "catalog_drift", .remedy = "cowl sync " + ShellWord(table.path())};
  if (!options.metastore.empty()) finding.remedy += " --metastore " + ShellWord(options.metastore);
  const auto changes = SyncToMetastore(table, {.metastore = options.metastore, .dry_run = true});
  if (changes.ok() && changes->empty()) return std::nullopt;
  if (!changes.ok() || changes->front().action == "skip") {
    finding.message = "the metastore could not be compared with the table: " +
                      (changes.ok() ? changes->front().detail : changes.status().message());
    return finding;
  }
  const SyncChange& first = changes->front();
  finding.message = "the metastore needs " + CountOf(std::ssize(*changes), "change") +
                    ", such as: " + first.action + " " + first.target +
                    (first.detail.empty() ? "" : " (" + first.detail + ")");
  finding.safe = true;
  if (!options.fix) return finding;
  const Status status = SyncToMetastore(table, {.metastore = options.metastore}).status();
  if (!status.ok()) context.Warn("could not fix catalog_drift: " + status.message());
  finding.fixed = status.ok();
  return finding;
}

}  // namespace

Result<CompactionResult> Table::Compact(const CompactOptions& options) const {
  ARROW_ASSIGN_OR_RAISE(CompactionResult result,
                        GuardedValue([&] { return cowl::Compact(*context_, options); }));
  if (options.run && !result.instant.empty()) SyncIfAsked(*this, *context_);
  return result;
}

Result<ClusterResult> Table::Cluster(const ClusterOptions& options) const {
  ARROW_ASSIGN_OR_RAISE(ClusterResult result,
                        GuardedValue([&] { return cowl::Cluster(*context_, options); }));
  if (options.run && !result.instant.empty()) SyncIfAsked(*this, *context_);
  return result;
}

Result<std::vector<ClusteringInfo>> Table::Clusterings() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  return ListClusterings(state);
}

Result<std::vector<ServiceRun>> Table::Maintain() const {
  std::vector<ServiceRun> runs;
  const Status status = Guarded([&] { return cowl::Maintain(*context_, runs); });
  const auto commits = [](const ServiceRun& run) {
    return run.service == "compaction" || run.service == "clustering";
  };
  if (std::any_of(runs.begin(), runs.end(), commits)) SyncIfAsked(*this, *context_);
  ARROW_RETURN_NOT_OK(status);
  return runs;
}

Result<std::vector<Finding>> Table::Diagnose(const DiagnoseOptions& options) const {
  return GuardedValue([&]() -> Result<std::vector<Finding>> {
    ARROW_ASSIGN_OR_RAISE(auto findings, cowl::Diagnose(*context_, options));
    ARROW_ASSIGN_OR_RAISE(auto drift, CatalogDrift(*this, *context_, options));
    if (drift) findings.push_back(std::move(*drift));
    return findings;
  });
}

Result<EraseResult> Table::Erase(const EraseOptions& options) const {
  ARROW_ASSIGN_OR_RAISE(EraseResult result, GuardedValue([&] { return cowl::Erase(*context_, options); }));
  if (!result.instant.empty()) SyncIfAsked(*this, *context_);
  return result;
}

}  // namespace cowl
