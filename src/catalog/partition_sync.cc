#include "catalog/partition_sync.h"

#include <algorithm>

#include "base/batches.h"
#include "base/errors.h"
#include "base/text.h"
#include "catalog/entry_rules.h"
#include "catalog/hive_entry.h"
#include "table/partition_path.h"

namespace cowl {
namespace {

using Values = std::vector<std::string>;

// Metastore 2.3 nests one SQL condition for each partition that it drops, which overflows its database's
// parser.
constexpr size_t kMaxDropBatch = 100;

Result<Values> ValuesOf(std::string_view path, const SyncSettings& settings) {
  ARROW_ASSIGN_OR_RAISE(Values values, ExtractPartitionValues(settings.extractor, path));
  if (values.size() != settings.partition_fields.size()) {
    return InvalidInput("it gives ", values.size(), " values for the partition fields ",
                        Join(settings.partition_fields, ", "));
  }
  for (std::string& value : values) {
    if (settings.decode_partitions) value = UnescapePathName(value);
    // A metastore names an empty value so.
    if (value.empty()) value = kDefaultPartition;
  }
  return values;
}

/// Gives a partition the table's columns and formats, and returns whether it had others. Changing the table's
/// columns changes the partitions' too, so the former ones are as good.
bool MatchLayout(hms::Layout& layout, const hms::Layout& table, const hms::Layout& former) {
  const bool same =
      layout.input_format == table.input_format && layout.output_format == table.output_format &&
      layout.serde.library == table.serde.library &&
      (SameColumns(layout.columns, table.columns) || SameColumns(layout.columns, former.columns));
  layout.columns = table.columns;
  layout.input_format = table.input_format;
  layout.output_format = table.output_format;
  layout.serde = table.serde;
  return !same;
}

}  // namespace

Result<PartitionPaths> ListPartitionPaths(const Table& table, const SyncSettings& settings) {
  PartitionPaths paths;
  if (settings.partition_fields.empty() || settings.extractor == PartitionExtractor::kNone) return paths;
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> partitions, table.Partitions());
  constexpr std::string_view kAdvice = "; see hoodie.datasource.hive_sync.partition_extractor_class";
  for (const std::string& path : partitions) {
    Result<Values> values = ValuesOf(path, settings);
    if (!values.ok()) {
      return InvalidInput("cannot register the partition ", Quoted(path), ": ", values.status().message(),
                          kAdvice);
    }
    if (const auto [other, is_new] = paths.emplace(std::move(*values), path); !is_new) {
      return InvalidInput("the partitions ", Quoted(other->second), " and ", Quoted(path),
                          " would have the same values in the metastore", kAdvice);
    }
  }
  return paths;
}

Result<PartitionDifference> PartitionDifference::Find(MetastoreClient& client, const Table& table,
                                                      const SyncSettings& settings,
                                                      const PartitionPaths& paths, const hms::Table& entry,
                                                      const Scope& scope) {
  PartitionDifference difference;
  if (entry.partition_keys.empty() || settings.extractor == PartitionExtractor::kNone) return difference;
  const TableName name{entry.database, entry.name};
  const auto note = [&](std::string action, std::string detail) {
    difference.changes.push_back({Dotted(name), std::move(action), std::move(detail)});
  };

  std::map<Values, std::string> registered;
  if (scope.is_registered) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> names, client.PartitionNames(name));
    for (const std::string& partition : names)
      registered.emplace(ValuesInPartitionName(partition), partition);
  }
  for (const auto& [values, path] : paths) {
    if (registered.contains(values)) continue;
    difference.added.emplace_back(values, ToLocation(JoinPath(table.path(), path)));
    note("add partition", path);
  }

  std::vector<std::string> to_fetch;
  bool has_strangers = false;
  for (const auto& [values, partition] : registered) {
    const bool is_stranger = !paths.contains(values);
    has_strangers |= is_stranger;
    if (is_stranger || scope.in_depth) to_fetch.push_back(partition);
  }
  // Another writer may have made a partition, and registered it, since `paths` was listed.
  PartitionPaths newer;
  if (has_strangers) {
    ARROW_ASSIGN_OR_RAISE(newer, ListPartitionPaths(table, settings));
  }

  const auto compare = [&](hms::Partition& partition) {
    const std::string location = FromLocation(partition.layout.location);
    const auto path = paths.find(partition.values);
    if (path == paths.end()) {
      // One that lies elsewhere was added by hand, and is not the table's to drop.
      const auto known = registered.find(partition.values);
      const bool is_ours =
          IsInside(location, table.path()) || IsInside(location, FromLocation(scope.former.location));
      if (!is_ours || known == registered.end() || newer.contains(partition.values)) return;
      difference.dropped.push_back(known->second);
      note("drop partition", known->second);
      return;
    }
    const std::string wanted = JoinPath(table.path(), path->second);
    const bool had_other_layout = MatchLayout(partition.layout, entry.layout, scope.former);
    if (location == wanted && !had_other_layout) return;
    note(location == wanted ? "update partition" : "move partition", path->second);
    partition.layout.location = ToLocation(wanted);
    difference.altered.push_back(std::move(partition));
  };
  ARROW_RETURN_NOT_OK(InBatches<std::string>(
      to_fetch, settings.batch_size, [&](std::span<const std::string> names) -> Status {
        ARROW_ASSIGN_OR_RAISE(auto partitions, client.GetPartitions(name, names));
        std::ranges::for_each(partitions, compare);
        return Status::OK();
      }));
  return difference;
}

Status PartitionDifference::Apply(MetastoreClient& client, const hms::Table& entry, size_t batch_size) const {
  const TableName name{entry.database, entry.name};
  using Addition = std::pair<Values, std::string>;
  ARROW_RETURN_NOT_OK(InBatches<Addition>(added, batch_size, [&](auto some) {
    std::vector<hms::Partition> batch;
    for (const auto& [values, location] : some) {
      hms::Partition& partition = batch.emplace_back();
      partition.database = name.database;
      partition.table = name.table;
      partition.values = values;
      partition.layout = entry.layout;
      partition.layout.location = location;
    }
    return client.AddPartitions(name, std::move(batch));
  }));
  ARROW_RETURN_NOT_OK(InBatches<hms::Partition>(altered, batch_size, [&](auto batch) {
    return client.AlterPartitions(name, {batch.begin(), batch.end()});
  }));
  return InBatches<std::string>(dropped, std::min(batch_size, kMaxDropBatch),
                                [&](auto names) { return client.DropPartitions(name, names); });
}

}  // namespace cowl
