// The services that look after a table.

#include "binding.h"
#include "cowl/catalog.h"

namespace cowl::python {
namespace {

nb::dict CompactTable(const Handle& handle, const nb::dict& options) {
  const CompactOptions compact = ReadCompactOptions(options);
  return ToDict(handle.Run([&] { return handle.table.Compact(compact); }));
}

nb::dict ClusterTable(const Handle& handle, const nb::dict& options) {
  const ClusterOptions cluster = ReadClusterOptions(options);
  return ToDict(handle.Run([&] { return handle.table.Cluster(cluster); }));
}

nb::list ListClusterings(const Handle& handle) {
  const auto describe = [](const ClusteringInfo& info) -> nb::dict {
    return Fields()
        .Add("instant", info.instant)
        .Add("state", info.state)
        .Add("groups", info.groups)
        .Add("partitions", info.partitions)
        .Add("sort", info.sort);
  };
  return Each(handle.Inspect([&] { return handle.table.Clusterings(); }), describe);
}

nb::list MaintainTable(const Handle& handle) {
  const auto describe = [](const ServiceRun& run) -> nb::dict {
    return Fields().Add("service", run.service).IfAny("instant", run.instant).Add("summary", run.summary);
  };
  return Each(handle.Run([&] { return handle.table.Maintain(); }), describe);
}

nb::list DiagnoseTable(const Handle& handle, const nb::dict& options) {
  DiagnoseOptions diagnose;
  Read(options, "fix", diagnose.fix);
  Read(options, "quick", diagnose.quick);
  Read(options, "metastore", diagnose.metastore);
  const auto describe = [](const Finding& finding) -> nb::dict {
    return Fields()
        .Add("kind", finding.kind)
        .Add("message", finding.message)
        .Add("remedy", finding.remedy)
        .Add("safe", finding.safe)
        .Add("fixed", finding.fixed);
  };
  return Each(handle.Run([&] { return handle.table.Diagnose(diagnose); }), describe);
}

nb::dict EraseRows(const Handle& handle, const nb::dict& options) {
  EraseOptions erase;
  Read(options, "where", erase.where);
  Read(options, "dry_run", erase.dry_run);
  const EraseResult result = handle.Run([&] { return handle.table.Erase(erase); });
  return Fields()
      .IfAny("instant", result.instant)
      .Add("rows", result.rows)
      .Add("files_holding", result.files_holding)
      .Add("files_deleted", result.files_deleted)
      .Add("indexes", result.indexes)
      .Add("savepoints", result.savepoints);
}

nb::dict CleanTable(const Handle& handle, const nb::dict& options) {
  CleanOptions clean;
  Read(options, "retain_commits", clean.retain_commits);
  Read(options, "retain_versions", clean.retain_versions);
  Read(options, "retain_hours", clean.retain_hours);
  Read(options, "dry_run", clean.dry_run);
  const CleanResult result = handle.Run([&] { return handle.table.Clean(clean); });
  return Fields()
      .IfAny("instant", result.instant)
      .IfAny("earliest_retained", result.earliest_retained)
      .Add("files", result.files)
      .Add("bytes", result.bytes);
}

nb::dict ArchiveTimeline(const Handle& handle, const nb::dict& options) {
  ArchiveOptions archive;
  Read(options, "min_commits", archive.min_commits);
  Read(options, "max_commits", archive.max_commits);
  Read(options, "dry_run", archive.dry_run);
  const ArchiveResult result = handle.Run([&] { return handle.table.Archive(archive); });
  return Fields().Add("instants", result.instants).IfAny("held_by", result.held_by);
}

nb::dict DescribeHistory(const SavepointInfo& info) {
  return Fields()
      .Add("commit", info.commit)
      .IfAny("user", info.user)
      .IfAny("comment", info.comment)
      .Add("created_ms", info.created_ms)
      .Add("files", info.files);
}

nb::dict DescribeHistory(const UndoResult& result) {
  return Fields().IfAny("instant", result.instant).Add("undone", result.undone).Add("files", result.files);
}

nb::dict CreateSavepoint(const Handle& handle, const nb::dict& options) {
  SavepointOptions savepoint;
  Read(options, "commit", savepoint.commit);
  Read(options, "user", savepoint.user);
  Read(options, "comment", savepoint.comment);
  return DescribeHistory(handle.Run([&] { return handle.table.CreateSavepoint(savepoint); }));
}

nb::list ListSavepoints(const Handle& handle) {
  return Each(handle.Inspect([&] { return handle.table.Savepoints(); }),
              [](const SavepointInfo& info) { return DescribeHistory(info); });
}

/// DeleteSavepoint, Restore or Rollback.
template <auto kMethod>
nb::dict Undo(const Handle& handle, const nb::dict& options) {
  std::string commit;
  UndoOptions undo;
  Read(options, "commit", commit);
  Read(options, "dry_run", undo.dry_run);
  return DescribeHistory(handle.Run([&] { return (handle.table.*kMethod)(commit, undo); }));
}

nb::list SyncTable(const Handle& handle, const nb::dict& options) {
  SyncOptions sync;
  Read(options, "metastore", sync.metastore);
  Read(options, "database", sync.database);
  Read(options, "name", sync.name);
  Read(options, "dry_run", sync.dry_run);
  return Each(handle.Run([&] { return SyncToMetastore(handle.table, sync); }),
              [](const SyncChange& change) -> nb::dict {
                return Fields()
                    .Add("target", change.target)
                    .Add("action", change.action)
                    .Add("detail", change.detail);
              });
}

}  // namespace

nb::dict ToDict(const CompactionResult& result) {
  return Fields()
      .IfAny("instant", result.instant)
      .Add("file_groups", result.file_groups)
      .Add("log_files", result.log_files)
      .Add("rows", result.rows);
}

nb::dict ToDict(const ClusterResult& result) {
  return Fields()
      .IfAny("instant", result.instant)
      .Add("file_groups", result.file_groups)
      .Add("files_written", result.files_written)
      .Add("rows", result.rows);
}

void BindUpkeep(nb::class_<Handle>& handle) {
  handle.def("compact", CompactTable)
      .def("cluster", ClusterTable)
      .def("clusterings", ListClusterings)
      .def("maintain", MaintainTable)
      .def("doctor", DiagnoseTable)
      .def("erase", EraseRows)
      .def("clean", CleanTable)
      .def("archive", ArchiveTimeline)
      .def("savepoint", CreateSavepoint)
      .def("savepoints", ListSavepoints)
      .def("delete_savepoint", Undo<&Table::DeleteSavepoint>)
      .def("restore", Undo<&Table::Restore>)
      .def("rollback", Undo<&Table::Rollback>)
      .def("sync", SyncTable);
}

}  // namespace cowl::python
