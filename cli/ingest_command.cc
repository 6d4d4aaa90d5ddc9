#include <atomic>
#include <charconv>
#include <csignal>
#include <fstream>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "cowl/ingest.h"
#include "create_flags.h"
#include "flags.h"
#include "input_flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

std::atomic<bool> asked_to_stop = false;

/// An ingest is meant to be stopped, so the first signal lets it finish its commit however long that takes.
void StopOnSignals() {
  for (const int number : {SIGINT, SIGTERM}) {
    const auto handler = [](int caught) {
      asked_to_stop = true;
      std::signal(caught, SIG_DFL);
    };
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

/// A positive number with one of these units after it.
Result<int64_t> ParseAmount(std::string_view flag, std::string_view text,
                            const std::map<std::string_view, double>& units, std::string_view example) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(text.substr(end - text.data()));
  if (error == std::errc() && unit != units.end() && number * unit->second >= 1 &&
      number * unit->second < 1e15) {
    return static_cast<int64_t>(number * unit->second);
  }
  return UsageError(fmt::format("{} takes an amount such as {}, not '{}'", flag, example, text));
}

/// What was typed is not repeated, because it may be a secret.
Status AddProperty(const std::string& place, std::string_view line, Settings& properties) {
  if (Trimmed(line).empty() || Trimmed(line).starts_with('#')) return Status::OK();
  const size_t equals = line.find('=');
  if (equals == std::string_view::npos) return UsageError(place + " needs KEY=VALUE");
  properties[Trimmed(line.substr(0, equals))] = Trimmed(line.substr(equals + 1));
  return Status::OK();
}

Json EventLine(std::string_view name, const IngestEvent& event) {
  Json line = {
      {"event", name},
      {"time",
       fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()))}};
  if (event.kind == IngestEvent::Kind::kCommit) {
    const WriteResult& written = event.written;
    line.update(Json{{"instant", written.instant},
                     {"records", event.records},
                     {"inserted", written.inserted},
                     {"updated", written.updated},
                     {"deleted", written.deleted},
                     {"ignored", written.ignored},
                     {"upserted", written.upserted},
                     {"bad_rows", event.bad_rows}});
  }
  if (event.kind == IngestEvent::Kind::kError) line["error"] = Printable(event.error);
  line["lag"] = event.lag;
  return line;
}

class IngestCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "ingest";
    syntax.summary = "Mirror a Kafka topic, a folder or another table, exactly once";
    syntax.details =
        "It goes on from the checkpoint in the table's last commit, and prints a line of JSON for each "
        "commit.\n"
        "SIGTERM or Ctrl-C commits what has been read, and ends with status 0.";
    syntax.examples = {
        "cowl ingest customers --from kafka://broker:9092/shop.public.customers --type mor",
        "cowl ingest orders --from inbox --key id --ordering ts --once",
        "cowl ingest totals --from orders --transform 'select id, total, _hoodie_is_deleted from source'"};
    table_.Declare(syntax);
    syntax
        .Option("--from", "SOURCE", &options_.source,
                "kafka://HOST:PORT/TOPIC, a folder or pattern of files, or a table")
        .Required();
    syntax.Flag("--once", &options_.once, "Take what the source has now, and end");
    syntax.Option("--format", "FORMAT", &format_, "By default each message or file shows it")
        .OneOf({"json", "avro", "debezium"});
    syntax.Option("--interval", "TIME", &interval_,
                  "Commit after this long, such as 500ms, 10s (default) or 5m");
    syntax.Option("--commit-records", "N", &records_, "Commit after this many messages");
    syntax.Option("--commit-size", "SIZE", &size_,
                  "Commit after this much input (default: an eighth of the memory limit, up to 512M)");
    syntax.Option("--transform", "QUERY", &options_.transform,
                  "SQL on the view `source`, whose result is written");
    syntax.Option("--source-schema", "COLUMNS", &source_schema_,
                  "The types of columns that the transform reads");
    syntax.Option("--unavailable-value", "TEXT", &options_.unavailable_value,
                  "Debezium's unavailable.value.placeholder, if the connector has its own");
    syntax.Option("--name", "NAME", &options_.name,
                  "Of the checkpoint (default: from the topic or the path)");
    syntax.Option("--metastore", "URI", &options_.metastore,
                  "Sync the table to this Hive metastore after each commit");
    input_.DeclareBadRows(syntax);

    const size_t first = syntax.parameters.size();
    syntax.Option("--kafka", "KEY=VALUE", &properties_,
                  "A property of librdkafka, such as security.protocol=SSL; may repeat");
    syntax.Option("--kafka-config", "FILE", &config_,
                  "Such properties, one on each line: the place for passwords");
    syntax.Option("--schema-registry", "URL", &registry_, "Where the schemas of Avro messages are");
    syntax.Flag("--from-latest", &options_.from_latest,
                "Without a checkpoint, start at the end of the topic");
    syntax.Flag("--accept-gaps", &options_.accept_gaps,
                "Go on even if Kafka has dropped messages that were not read");
    for (size_t i = first; i < syntax.parameters.size(); ++i) syntax.parameters[i].group = "KAFKA";
    create_.Declare(syntax);
    input_.Declare(syntax);
  }

  Status Run(Console& console) override {
    StopOnSignals();
    ARROW_ASSIGN_OR_RAISE(OpenOptions open, table_.Options(console));
    open.on_progress = nullptr;
    ARROW_RETURN_NOT_OK(ReadAmounts());
    ARROW_RETURN_NOT_OK(ReadKafkaFlags());
    ARROW_RETURN_NOT_OK(ReadTableFlags(open));

    // A report that cannot be written is no reason to stop mirroring.
    const auto print = [&](std::string_view name, const IngestEvent& event) {
      std::ignore = console.Print(EventLine(name, event).dump());
    };
    int64_t lag = 0;
    options_.stop = [] { return asked_to_stop.load(); };
    options_.on_event = [&](const IngestEvent& event) {
      lag = event.lag;
      print(event.kind == IngestEvent::Kind::kCommit ? "commit"
            : event.kind == IngestEvent::Kind::kIdle ? "idle"
                                                     : "error",
            event);
    };
    const Result<IngestEvent> total = Ingest(table_.path, options_, open);
    print(total.ok() ? "done" : "failed",
          total.ValueOr(
              IngestEvent{.kind = IngestEvent::Kind::kError, .lag = lag, .error = total.status().message()}));
    return total.status();
  }

 private:
  Status ReadAmounts() {
    if (!interval_.empty()) {
      ARROW_ASSIGN_OR_RAISE(
          const int64_t time,
          ParseAmount("--interval", interval_, {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 6e4}, {"h", 3.6e6}},
                      "500ms, 10s or 5m"));
      options_.commit_interval = std::chrono::milliseconds(time);
    }
    if (!records_.empty()) {
      ARROW_ASSIGN_OR_RAISE(options_.commit_records,
                            ParseAmount("--commit-records", records_, {{"", 1}}, "100000"));
    }
    if (!size_.empty()) {
      ARROW_ASSIGN_OR_RAISE(options_.commit_bytes,
                            ParseAmount("--commit-size", size_,
                                        {{"", 1}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}}, "64M"));
    }
    return Status::OK();
  }

  Status ReadKafkaFlags() {
    if (!config_.empty()) {
      std::ifstream file(config_);
      if (!file) return Status::IOError("cannot read ", config_);
      int number = 0;
      for (std::string line; std::getline(file, line);)
        ARROW_RETURN_NOT_OK(AddProperty(fmt::format("{}, line {}", config_, ++number), line, options_.kafka));
    }
    for (const std::string& property : properties_)
      ARROW_RETURN_NOT_OK(AddProperty("--kafka", property, options_.kafka));
    if (!registry_.empty()) options_.kafka["schema.registry.url"] = registry_;
    if (!format_.empty())
      options_.format = format_ == "json"   ? MessageFormat::kJson
                        : format_ == "avro" ? MessageFormat::kAvro
                                            : MessageFormat::kDebezium;
    return Status::OK();
  }

  Status ReadTableFlags(OpenOptions& open) {
    const InputOptions input = input_.Options(open);
    options_.file_options = input.file_options;
    options_.bad_rows = input.bad_rows;
    if (!source_schema_.empty()) {
      ARROW_ASSIGN_OR_RAISE(options_.source_schema, ParseSchema(source_schema_));
    }
    ARROW_ASSIGN_OR_RAISE(const bool exists, Table::Exists(table_.path, open));
    if (exists) {
      create_.SetIndex(open.settings);
      ARROW_ASSIGN_OR_RAISE(const Table table, Table::Open(table_.path, open));
      ARROW_ASSIGN_OR_RAISE(const TableInfo info, table.Info());
      return create_.CheckAgainst(info);
    }
    ARROW_ASSIGN_OR_RAISE(options_.schema, create_.Schema(input));
    if (create_.any() || !open.settings.empty()) options_.create = create_.Options(open);
    return Status::OK();
  }

  TableFlags table_;
  CreateFlags create_;
  InputFlags input_;
  IngestOptions options_;
  std::string format_;
  std::string interval_;
  std::string records_;
  std::string size_;
  std::string source_schema_;
  std::vector<std::string> properties_;
  std::string config_;
  std::string registry_;
};

}  // namespace

void AddIngestCommand(Commands& commands) { commands.push_back(std::make_unique<IngestCommand>()); }

}  // namespace cowl::cli
