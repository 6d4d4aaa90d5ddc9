#include "cowl/sql.h"

#include <arrow/record_batch.h>

#include "binding.h"
#include "rows.h"

namespace cowl::python {
namespace {

struct Session {
  std::shared_ptr<Caller> caller;
  SqlSession sql;
};

Session OpenSession(const nb::dict& place, const nb::dict& options) {
  std::string warehouse;
  std::string metastore;
  Read(place, "warehouse", warehouse);
  Read(place, "metastore", metastore);
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  auto catalog = caller->Run(
      [&] {
        return metastore.empty() ? Catalog::OpenWarehouse(warehouse, open.storage_options, open.cancelled)
                                 : Catalog::OpenMetastore(metastore, open.storage_options, open.cancelled);
      },
      Caller::Effect::kReads);
  return {caller, SqlSession(std::move(catalog), open)};
}

/// None if the last statement has no rows.
nb::object Execute(Session& session, const std::string& text) {
  Rows rows = session.caller->Run([&] { return session.sql.Execute(text); });
  return rows ? nb::cast(Stream(session.caller, std::move(rows))) : nb::none();
}

void AddView(Session& session, const std::string& name, nb::handle source) {
  const Rows rows = ImportRows(session.caller, source);
  session.caller->Run(
      [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(const auto table, rows->ToTable());
        return session.sql.AddView(name, table);
      },
      Caller::Effect::kReads);
}

nb::list LastWrites(const Session& session) {
  return Each(session.sql.writes(), [](const WriteResult& result) { return ToDict(result); });
}

}  // namespace

void BindSql(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def_static("open", OpenSession)
      .def("execute", Execute)
      .def("add_view", AddView)
      .def("writes", LastWrites)
      .def("database", [](const Session& session) { return session.sql.database(); });
}

}  // namespace cowl::python
