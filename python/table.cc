// Opening and creating tables, and their rows.

#include <arrow/record_batch.h>

#include "binding.h"
#include "cowl/io.h"
#include "rows.h"

namespace cowl::python {
namespace {

/// Rows from Python, or from the files that a dict describes.
class Data {
 public:
  Data(const std::shared_ptr<Caller>& caller, nb::handle data) {
    if (!nb::isinstance<nb::dict>(data)) {
      input_.rows = ImportRows(caller, data);
      return;
    }
    const auto files = nb::borrow<nb::dict>(data);
    Read(files, "paths", paths_);
    Read(files, "options", options_.file_options);
    Read(files, "bad_rows", options_.bad_rows);
  }

  bool is_files() const { return !paths_.empty(); }
  int64_t bad_rows() const { return input_.bad_rows ? input_.bad_rows() : 0; }

  /// Text is read as the types of `schema`, which may be null. `write` learns how to speak of bad rows.
  Result<Rows> Open(const OpenOptions& open, std::shared_ptr<arrow::Schema> schema,
                    std::vector<std::string> key, WriteOptions& write) {
    if (!is_files()) return input_.rows;
    options_.schema = std::move(schema);
    options_.key = std::move(key);
    options_.threads = open.threads;
    options_.cancelled = open.cancelled;
    options_.on_warning = open.on_warning;
    options_.memory_limit = open.memory_limit;
    options_.storage_options = open.storage_options;
    ARROW_ASSIGN_OR_RAISE(input_, OpenInput(paths_, options_));
    write.describe_row = input_.describe_row;
    write.set_aside = input_.set_aside;
    return input_.rows;
  }

 private:
  std::vector<std::string> paths_;
  InputOptions options_;
  Input input_;
};

nb::dict WithBadRows(const WriteResult& result, const Data& data) {
  const nb::dict fields = ToDict(result);
  fields["bad_rows"] = data.bad_rows();
  return fields;
}

Handle OpenTable(const std::string& path, const nb::dict& options) {
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  return {caller, open, caller->Run([&] { return Table::Open(path, open); }, Caller::Effect::kReads)};
}

bool TableExists(const std::string& path, const nb::dict& options) {
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  return caller->Run([&] { return Table::Exists(path, open); }, Caller::Effect::kReads);
}

void CreateTable(const std::string& path, nb::handle like, const nb::dict& layout, const nb::dict& options) {
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  const CreateOptions create = ReadCreateOptions(layout);
  Data data(caller, like);
  caller->Run([&]() -> Status {
    WriteOptions unused;
    ARROW_ASSIGN_OR_RAISE(const Rows input, data.Open(open, nullptr, create.key, unused));
    return Table::Create(path, input->schema(), create, open).status();
  });
}

nb::dict CreateTableFrom(const std::string& path, nb::handle rows, const nb::dict& layout,
                         const nb::dict& how, const nb::dict& options) {
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  const CreateOptions create = ReadCreateOptions(layout);
  WriteOptions write = ReadWriteOptions(how);
  Data data(caller, rows);
  const WriteResult result = caller->Run([&]() -> Result<WriteResult> {
    ARROW_ASSIGN_OR_RAISE(const Rows input, data.Open(open, nullptr, create.key, write));
    return Table::CreateFrom(path, input, create, write, open);
  });
  return WithBadRows(result, data);
}

nb::dict WriteRows(const Handle& handle, nb::handle rows, const nb::dict& how) {
  WriteOptions write = ReadWriteOptions(how);
  Data data(handle.caller, rows);
  bool dry_run = false;
  Read(how, "dry_run", dry_run);
  const WriteResult result = handle.Run([&]() -> Result<WriteResult> {
    TableInfo info;
    if (data.is_files()) ARROW_RETURN_NOT_OK(handle.table.Info().Value(&info));
    ARROW_ASSIGN_OR_RAISE(const Rows input, data.Open(handle.options, info.schema, info.key, write));
    if (!dry_run) return handle.table.Write(input, write);
    ARROW_ASSIGN_OR_RAISE(const WritePreview preview, handle.table.Preview(input, write));
    return preview.counts;
  });
  return WithBadRows(result, data);
}

Stream ScanTable(const Handle& handle, const nb::dict& options) {
  const ScanOptions scan = ReadScanOptions(options);
  return {handle.caller, handle.Inspect([&] { return handle.table.Scan(scan); })};
}

}  // namespace

nb::dict ToDict(const WriteResult& result) {
  return Fields()
      .IfAny("instant", result.instant)
      .IfAny("compaction", result.compaction)
      .Add("inserted", result.inserted)
      .Add("updated", result.updated)
      .Add("deleted", result.deleted)
      .Add("ignored", result.ignored)
      .Add("upserted", result.upserted)
      .Add("files_written", result.files_written)
      .Add("bytes_written", result.bytes_written);
}

void BindTable(nb::class_<Handle>& handle) {
  handle.def_static("open", OpenTable)
      .def_static("exists", TableExists)
      .def_static("create", CreateTable)
      .def_static("create_from", CreateTableFrom)
      .def("path", [](const Handle& self) { return self.table.path(); })
      .def("write", WriteRows)
      .def("drop_partitions",
           [](const Handle& self, const std::vector<std::string>& partitions) {
             return ToDict(self.Run([&] { return self.table.DropPartitions(partitions); }));
           })
      .def("scan", ScanTable);
}

}  // namespace cowl::python
