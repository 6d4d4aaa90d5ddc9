#include "cowl/ingest.h"

#include "binding.h"
#include "rows.h"

namespace cowl::python {
namespace {

nb::dict DescribeEvent(const IngestEvent& event) {
  const char* kind = event.kind == IngestEvent::Kind::kCommit ? "commit"
                     : event.kind == IngestEvent::Kind::kIdle ? "idle"
                                                              : "error";
  return Fields()
      .Add("kind", std::string(kind))
      .Add("written", ToDict(event.written))
      .Add("records", event.records)
      .Add("bad_rows", event.bad_rows)
      .Add("lag", event.lag)
      .IfAny("error", event.error);
}

IngestOptions ReadIngestOptions(const nb::dict& options) {
  IngestOptions ingest;
  Read(options, "source", ingest.source);
  if (const auto format = ReadChoice(options, "format", {"json", "avro", "debezium"})) {
    ingest.format = static_cast<MessageFormat>(*format + 1);
  }
  Read(options, "once", ingest.once);
  int64_t interval = ingest.commit_interval.count();
  Read(options, "interval_ms", interval);
  ingest.commit_interval = std::chrono::milliseconds(interval);
  Read(options, "commit_records", ingest.commit_records);
  Read(options, "commit_bytes", ingest.commit_bytes);
  Read(options, "checkpoint", ingest.name);
  Read(options, "transform", ingest.transform);
  Read(options, "file_options", ingest.file_options);
  Read(options, "bad_rows", ingest.bad_rows);
  Read(options, "metastore", ingest.metastore);
  Read(options, "kafka", ingest.kafka);
  Read(options, "from_latest", ingest.from_latest);
  Read(options, "accept_gaps", ingest.accept_gaps);
  Read(options, "unavailable_value", ingest.unavailable_value);
  if (options.contains("source_schema")) ingest.source_schema = ImportSchema(options["source_schema"]);
  if (options.contains("schema")) ingest.schema = ImportSchema(options["schema"]);
  if (options.contains("layout")) ingest.create = ReadCreateOptions(nb::cast<nb::dict>(options["layout"]));
  return ingest;
}

nb::dict RunIngest(const std::string& path, const nb::dict& how, const nb::dict& options) {
  const auto caller = std::make_shared<Caller>();
  const OpenOptions open = ReadOpenOptions(options, caller);
  IngestOptions ingest = ReadIngestOptions(how);
  const nb::object stop = how["stop"];
  const nb::object on_event = how["on_event"];
  // A callback that fails cancels the work, which ends it too.
  ingest.stop = [&] {
    bool asked = false;
    if (!stop.is_none()) ARROW_UNUSED(caller->Call("stop", [&] { asked = stop().is(Py_True); }));
    return asked || caller->cancelled();
  };
  ingest.on_event = [&](const IngestEvent& event) {
    if (!on_event.is_none()) ARROW_UNUSED(caller->Call("on_event", [&] { on_event(DescribeEvent(event)); }));
  };
  // It makes many commits, so a failure is raised although some of them stand.
  return DescribeEvent(caller->Run([&] { return Ingest(path, ingest, open); }, Caller::Effect::kReads));
}

}  // namespace

void BindIngest(nb::module_& module) { module.def("ingest", RunIngest); }

}  // namespace cowl::python
