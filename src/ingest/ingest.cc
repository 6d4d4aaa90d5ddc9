#include "cowl/ingest.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "ingest/feed.h"
#include "ingest/mirror.h"
#include "ingest/notes.h"
#include "ingest/unchanged.h"
#include "storage/context.h"

namespace cowl::ingest {
namespace {

/// How often in a row a commit may fail for a cause that can pass.
constexpr int kMostFailures = 8;
constexpr int64_t kLargestDefaultCommit = 512 << 20;

Result<Setup> SetUp(const Context& context, const IngestOptions& options, const OpenOptions& open) {
  if (options.commit_interval.count() <= 0 || options.commit_records < 0 || options.commit_bytes < 0) {
    return InvalidInput("the interval and the size of commits must be positive");
  }
  const OpenOptions& filled = context.options;
  Setup setup{.options = options, .open = open};
  ARROW_ASSIGN_OR_RAISE(setup.rules, ReadRules::Make({.threads = filled.threads,
                                                      .cancelled = open.cancelled,
                                                      .on_warning = open.on_warning,
                                                      .memory_limit = filled.memory_limit,
                                                      .storage_options = open.storage_options,
                                                      .file_options = options.file_options}));
  if (!options.bad_rows.empty()) {
    ARROW_ASSIGN_OR_RAISE(setup.rules.bad_rows, BadRowLog::Open(options.bad_rows, /*append=*/true));
  }
  ARROW_ASSIGN_OR_RAISE(setup.placeholder, ParsePlaceholder(options.unavailable_value));
  // Messages are held as they came, as flat JSON and as columns, all at once.
  setup.commit_bytes = options.commit_bytes > 0 ? options.commit_bytes
                                                : std::min(filled.memory_limit / 8, kLargestDefaultCommit);
  return setup;
}

Result<std::unique_ptr<Feed>> OpenFeed(const Setup& setup, const std::string& table_path) {
  const std::string& source = setup.options.source;
  if (source.empty() || source == "-") return InvalidInput("the source must be a topic, a table or a folder");
  if (source.starts_with("kafka:")) return OpenKafkaFeed(setup);
  if (setup.options.from_latest || setup.options.accept_gaps)
    return InvalidInput("--from-latest and --accept-gaps are for Kafka");
  ARROW_ASSIGN_OR_RAISE(const bool is_table,
                        Table::Exists(source, {.cancelled = setup.open.cancelled,
                                               .storage_options = setup.open.storage_options}));
  return is_table ? OpenTableFeed(setup, table_path) : OpenFolderFeed(setup, table_path);
}

class Run {
 public:
  Run(const Context& table, const Setup& setup, std::unique_ptr<Feed> feed)
      : setup_(setup), feed_(std::move(feed)), mirror_(table, setup) {
    checkpoint_.name = setup.options.name.empty() ? feed_->Name() : setup.options.name;
  }

  Result<IngestEvent> ToTheEnd() {
    for (int failures = 0;
         !setup_.IsStopping() && !(is_placed_ && setup_.options.once && feed_->IsDrained());) {
      const std::string before = checkpoint_.previous;
      const Status status = Step();
      if (status.ok() || checkpoint_.previous != before) failures = 0;
      if (status.ok()) continue;
      if (Is(status, ErrorKind::kCancelled) && setup_.IsStopping()) break;
      // The checkpoint tells whether a commit of unknown outcome stands, and what another ingest has done.
      const bool may_pass = Is(status, ErrorKind::kConflict) || Is(status, ErrorKind::kOutcomeUnknown) ||
                            (Is(status, ErrorKind::kIo) && has_started_ && !setup_.options.once);
      if (!may_pass || ++failures > kMostFailures) return status;
      is_placed_ = false;
      Report({.kind = IngestEvent::Kind::kError, .error = status.message()});
      setup_.Pause(std::chrono::milliseconds((Is(status, ErrorKind::kConflict) ? 20 : 200) << failures));
    }
    ARROW_RETURN_NOT_OK(setup_.rules.CheckCancelled());
    total_.lag = feed_->Lag();
    return total_;
  }

 private:
  Status Step() {
    ARROW_ASSIGN_OR_RAISE(const TableInfo* table, mirror_.Refresh());
    if (!is_placed_) {
      ARROW_ASSIGN_OR_RAISE(checkpoint_.previous, mirror_.ReadCheckpoint(checkpoint_.name));
      ARROW_RETURN_NOT_OK(feed_->Seek(FeedPosition(checkpoint_.previous)));
      is_placed_ = has_started_ = true;
    }
    const int64_t bad_before = BadRows();
    ARROW_ASSIGN_OR_RAISE(const auto changes, feed_->Next(table));
    if (!changes) {
      if (!setup_.options.once && !setup_.IsStopping()) Report({.kind = IngestEvent::Kind::kIdle});
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(IngestEvent event, mirror_.Apply(*changes, checkpoint_));
    event.bad_rows = BadRows() - bad_before;
    Count(event);
    if (event.written.instant.empty()) return Status::OK();
    checkpoint_.previous = checkpoint_.value;
    Report(std::move(event));
    // The next sync compares the whole state, and so makes up for this one.
    if (const Status synced = mirror_.Sync(); !synced.ok()) {
      Report({.kind = IngestEvent::Kind::kError,
              .error = "the commit stands, but the sync failed: " + synced.message()});
    }
    return Status::OK();
  }

  int64_t BadRows() const { return setup_.rules.bad_rows ? setup_.rules.bad_rows->count() : 0; }

  void Count(const IngestEvent& event) {
    total_.records += event.records;
    total_.bad_rows += event.bad_rows;
    for (const auto count :
         {&WriteResult::inserted, &WriteResult::updated, &WriteResult::deleted, &WriteResult::ignored,
          &WriteResult::upserted, &WriteResult::files_written, &WriteResult::bytes_written}) {
      total_.written.*count += event.written.*count;
    }
    if (!event.written.instant.empty()) total_.written.instant = event.written.instant;
  }

  void Report(IngestEvent event) const {
    event.lag = feed_->Lag();
    if (setup_.options.on_event) setup_.options.on_event(event);
  }

  const Setup& setup_;
  std::unique_ptr<Feed> feed_;
  Mirror mirror_;
  Checkpoint checkpoint_;
  bool is_placed_ = false;  ///< Whether the feed is at the table's checkpoint.
  bool has_started_ = false;
  IngestEvent total_;
};

}  // namespace
}  // namespace cowl::ingest

namespace cowl {

Result<IngestEvent> Ingest(const std::string& path, const IngestOptions& options, const OpenOptions& open) {
  ARROW_ASSIGN_OR_RAISE(const Context context, Context::Make(path, open));
  ARROW_ASSIGN_OR_RAISE(const ingest::Setup setup, ingest::SetUp(context, options, open));
  IngestEvent total;
  ARROW_RETURN_NOT_OK(Guarded([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(auto feed, ingest::OpenFeed(setup, context.base));
    return ingest::Run(context, setup, std::move(feed)).ToTheEnd().Value(&total);
  }));
  return total;
}

}  // namespace cowl
