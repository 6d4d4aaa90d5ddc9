#include "console.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <set>
#include <system_error>

#include <arrow/record_batch.h>
#include <arrow/util/thread_pool.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "cowl/explain.h"
#include "progress_bar.h"

namespace cowl::cli {
namespace {

/// How long SIGTERM waits for work that does not stop, such as a write to a full pipe.
constexpr unsigned kGraceSeconds = 5;

std::atomic<int> caught_signal = 0;

void EndBy(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void OnSignal(int number) {
  if (number == SIGALRM) return EndBy(SIGTERM);
  if (caught_signal.exchange(number) != 0) EndBy(number);
  if (number == SIGTERM) alarm(kGraceSeconds);
}

void HandleSignals() {
  for (const int number : {SIGINT, SIGTERM, SIGALRM}) {
    // A shell starts a background job with Ctrl-C ignored, and it should stay so.
    if (std::signal(number, OnSignal) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  // Both then come back as errors of the write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

/// Whether a person may be reading standard output, directly or through a pager.
bool OutputMayBeSeen() {
  struct stat output{};
  return isatty(STDOUT_FILENO) != 0 || (fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode));
}

class WatchedRows final : public arrow::RecordBatchReader {
 public:
  WatchedRows(Rows rows, ProgressBar& progress) : rows_(std::move(rows)), progress_(progress) {}

  std::shared_ptr<arrow::Schema> schema() const override { return rows_->schema(); }

  Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    if (Console::Interrupted()) return Status::Cancelled("interrupted");
    progress_.Update({.phase = "reading", .unit = "rows", .done = count_});
    ARROW_RETURN_NOT_OK(rows_->ReadNext(batch));
    if (*batch) count_ += (*batch)->num_rows();
    return Status::OK();
  }

 private:
  Rows rows_;
  ProgressBar& progress_;
  int64_t count_ = 0;
};

}  // namespace

Console::Console(int threads, int64_t memory_limit, Settings storage_options)
    : threads_(threads),
      memory_limit_(memory_limit),
      storage_options_(std::move(storage_options)),
      progress_(std::make_unique<ProgressBar>()) {
  HandleSignals();
  if (threads <= 0) return;
  if (const Status status = arrow::SetCpuThreadPoolCapacity(threads); !status.ok())
    Report("warning: " + status.message());
}

Console::~Console() {
  if (explain_) progress_->Clear(explain_->ToString());
}

OpenOptions Console::open_options() {
  // An operation that opens the table several times meets the same trouble each time.
  const auto said = std::make_shared<std::pair<std::mutex, std::set<std::string>>>();
  const auto warn = [this, said](std::string_view message) {
    const std::scoped_lock lock(said->first);
    if (said->second.emplace(message).second) Report(fmt::format("warning: {}", message));
  };
  return {.threads = threads_,
          .memory_limit = memory_limit_,
          .explain = explain_,
          .on_progress = [this](const Progress& progress) { progress_->Update(progress); },
          .on_warning = warn,
          .cancelled = Interrupted,
          .storage_options = storage_options_};
}

void Console::EnableExplain() {
  if (!explain_) explain_ = std::make_shared<Explain>();
}

Status Console::Print(std::string_view line) {
  progress_->Clear();
  const std::string text = Printable(line) + '\n';
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return Status::OK();
  reader_left_ = errno == EPIPE;
  if (reader_left_) return Status::OK();
  return Status::IOError("cannot write standard output: ", std::generic_category().message(errno));
}

Result<OutputResult> Console::Print(const Rows& rows, const OutputOptions& options) {
  const bool to_standard_output = options.path.empty() || options.path == "-";
  const bool is_binary = options.format == OutputFormat::kParquet || options.format == OutputFormat::kArrow;
  if (to_standard_output && is_binary && isatty(STDOUT_FILENO) != 0) {
    return UsageError("that format is binary; send it to a pipe, or to a file with -o");
  }
  progress_->Hide(to_standard_output && OutputMayBeSeen());
  auto result = WriteOutput(std::make_shared<WatchedRows>(rows, *progress_), options);
  progress_->Hide(false);
  return result;
}

void Console::Report(std::string_view message) {
  progress_->Clear(fmt::format("cowl: {}\n", Printable(message)));
}

void Console::ClearProgress() { progress_->Clear(); }

bool Console::Interrupted() { return caught_signal != 0; }

void Console::ClearInterrupt() {
  int only = SIGINT;
  caught_signal.compare_exchange_strong(only, 0);
}

void Console::EndIfInterrupted() {
  if (Interrupted()) EndBy(caught_signal);
}

}  // namespace cowl::cli
