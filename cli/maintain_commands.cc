#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "console.h"
#include "flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

/// The flags that take the planning and the running of a service apart.
struct StepFlags {
  void Declare(Syntax& syntax) {
    syntax.Flag("--schedule", &schedule, "Only make a plan, for Cowl or Spark to run later");
    syntax.Flag("--execute", &execute, "Only run the plans that are pending");
    syntax.Option("--instant", "TIME", &instant, "Only run the pending plan of this time");
  }

  template <typename Options>
  Status Fill(Options& options) const {
    if (schedule && (execute || !instant.empty()))
      return UsageError("--schedule goes with neither --execute nor --instant");
    options.plan = !execute;
    options.run = !schedule;
    options.instant = instant;
    return Status::OK();
  }

  bool schedule = false;
  bool execute = false;
  std::string instant;
};

class CompactCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "compact";
    syntax.summary = "Merge the logs of a merge-on-read table into new base files";
    syntax.details = "Writes do this by themselves every few commits, unless hoodie.compact.inline is false.";
    syntax.examples = {"cowl compact orders", "cowl compact orders --schedule",
                       "cowl compact orders --execute"};
    table_.Declare(syntax);
    steps_.Declare(syntax);
    syntax.Flag("--all", &options_.all, "Take every log, whatever hoodie.compaction.strategy says");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_RETURN_NOT_OK(steps_.Fill(options_));
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Compact(options_));
    if (json_) {
      return PrintJson(console, {{"instant", result.instant},
                                 {"file_groups", result.file_groups},
                                 {"log_files", result.log_files},
                                 {"rows", result.rows}});
    }
    if (result.instant.empty()) return console.Print("nothing to compact");
    if (!options_.run) {
      return console.Print(fmt::format("planned to merge {} of {}; instant {}",
                                       Counted(result.log_files, "log file"),
                                       Counted(result.file_groups, "file group"), result.instant));
    }
    return console.Print(
        fmt::format("merged {} into {} of {}; commit {}", Counted(result.log_files, "log file"),
                    Counted(result.file_groups, "base file"), Counted(result.rows, "row"), result.instant));
  }

 private:
  TableFlags table_;
  StepFlags steps_;
  CompactOptions options_;
  bool json_ = false;
};

class ClusterCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "cluster";
    syntax.summary = "Join small files, and sort their rows";
    syntax.details =
        "Rows keep their commit times, so incremental readers see no change. Sizes come from the\n"
        "hoodie.clustering.plan.strategy.* settings.";
    syntax.examples = {"cowl cluster orders",
                       "cowl cluster orders --sort customer --where \"dt >= '2026-01-01'\"",
                       "cowl cluster trips --sort lat,lon --order z-order"};
    table_.Declare(syntax);
    syntax.Option("--sort", "COLUMNS", &sort_, "Sort by these columns; this takes large files too");
    syntax.Option("--order", "ORDER", &order_, "How to sort by several columns")
        .OneOf({"linear", "z-order", "hilbert"});
    syntax.Option("--where", "EXPR", &options_.where, "Only the partitions that this is true of");
    syntax.Option("--partition", "PATH", &options_.partitions, "Only this partition; may repeat");
    steps_.Declare(syntax);
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_RETURN_NOT_OK(steps_.Fill(options_));
    options_.sort = ParseNames(sort_);
    if (order_ == "linear") options_.order = RowOrder::kLinear;
    if (order_ == "z-order") options_.order = RowOrder::kZOrder;
    if (order_ == "hilbert") options_.order = RowOrder::kHilbert;
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Cluster(options_));
    if (json_) {
      return PrintJson(console, {{"instant", result.instant},
                                 {"file_groups", result.file_groups},
                                 {"files_written", result.files_written},
                                 {"rows", result.rows}});
    }
    if (result.instant.empty()) return console.Print("nothing to cluster");
    const std::string groups = Counted(result.file_groups, "file group");
    if (!options_.run)
      return console.Print(fmt::format("planned to rewrite {}; instant {}", groups, result.instant));
    return console.Print(fmt::format("rewrote {} as {} of {}; commit {}", groups,
                                     Counted(result.files_written, "file"), Counted(result.rows, "row"),
                                     result.instant));
  }

 private:
  TableFlags table_;
  StepFlags steps_;
  std::vector<std::string> sort_;
  std::string order_;
  ClusterOptions options_;
  bool json_ = false;
};

class MaintainCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "maintain";
    syntax.summary = "Run the table services that are pending or due";
    syntax.details =
        "It rolls back dead writes, compacts, clusters, cleans and archives, by the table's settings and\n"
        "beside live writers. With --watch it outlasts errors, and Ctrl-C or SIGTERM ends it with status 0.";
    syntax.examples = {"cowl maintain orders", "cowl maintain orders --watch --interval 60"};
    table_.Declare(syntax);
    syntax.Flag("--watch", &watch_, "Keep doing so until it is stopped");
    syntax.Option("--interval", "SECONDS", &interval_, "The pause between rounds of --watch; default 5");
    syntax.Flag("--dry-run", &dry_run_, "Show what is due for cleaning and archival, and change nothing");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    constexpr double kLongestPause = 1e9;
    double seconds = 5;
    const char* end = interval_.data() + interval_.size();
    if (!interval_.empty() && !watch_) return UsageError("--interval goes with --watch");
    if (dry_run_ && watch_) return UsageError("--dry-run does not go with --watch");
    if (const auto parsed = std::from_chars(interval_.data(), end, seconds);
        !interval_.empty() &&
        (parsed.ec != std::errc() || parsed.ptr != end || !(seconds > 0 && seconds < kLongestPause))) {
      return UsageError("--interval takes a number of seconds above 0");
    }
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    if (dry_run_) return Foretell(table, console);
    if (watch_) return Watch(table, std::chrono::duration<double>(seconds), console);
    ARROW_ASSIGN_OR_RAISE(const auto runs, table.Maintain());
    if (!json_) return runs.empty() ? console.Print("nothing is due") : Show(runs, console);
    Json all = Json::array();
    for (const ServiceRun& run : runs) all.push_back(ToJson(run));
    return PrintJson(console, all);
  }

 private:
  static Json ToJson(const ServiceRun& run) {
    return {{"service", run.service}, {"instant", run.instant}, {"summary", run.summary}};
  }

  /// Only these two services destroy history.
  Status Foretell(const Table& table, Console& console) const {
    ARROW_ASSIGN_OR_RAISE(const auto cleaned, table.Clean({.dry_run = true}));
    ARROW_ASSIGN_OR_RAISE(const auto archived, table.Archive({.dry_run = true}));
    if (json_)
      return PrintJson(console,
                       {{"files", cleaned.files}, {"instants", archived.instants}, {"dry_run", true}});
    for (const auto& file : cleaned.files) ARROW_RETURN_NOT_OK(console.Print(file));
    for (const auto& instant : archived.instants) ARROW_RETURN_NOT_OK(console.Print(instant));
    return console.Print(fmt::format("as the table is now, would delete {} and archive {}",
                                     Counted(std::ssize(cleaned.files), "file"),
                                     Counted(std::ssize(archived.instants), "instant")));
  }

  /// A line for each, even as JSON.
  Status Show(const std::vector<ServiceRun>& runs, Console& console) const {
    for (const ServiceRun& run : runs) {
      const std::string name = run.instant.empty() ? run.service : run.service + " " + run.instant;
      ARROW_RETURN_NOT_OK(console.Print(json_ ? ToJson(run).dump() : name + ": " + run.summary));
    }
    return Status::OK();
  }

  Status Watch(const Table& table, std::chrono::duration<double> pause, Console& console) const {
    constexpr std::chrono::milliseconds kNap{50};
    std::string last_error;
    while (!Console::Interrupted()) {
      const auto runs = table.Maintain();
      if (runs.ok()) {
        ARROW_RETURN_NOT_OK(Show(*runs, console));
        last_error.clear();
      } else if (!Console::Interrupted() && runs.status().message() != last_error) {
        last_error = runs.status().message();
        console.Report(last_error + "; trying again in each round");
      }
      console.ClearProgress();
      const auto until = std::chrono::steady_clock::now() + pause;
      while (!Console::Interrupted() && std::chrono::steady_clock::now() < until)
        std::this_thread::sleep_for(kNap);
    }
    Console::ClearInterrupt();
    return Status::OK();
  }

  TableFlags table_;
  bool watch_ = false;
  bool dry_run_ = false;
  std::string interval_;
  bool json_ = false;
};

class DoctorCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "doctor";
    syntax.summary = "Say what is wrong with a table, and which command mends it";
    syntax.details =
        "It looks for stuck instants, log backlog, small files, duplicate keys, orphan and missing files, "
        "and\n"
        "drift of the indexes and the metastore. The exit status is 1 if a problem remains.";
    syntax.examples = {"cowl doctor orders", "cowl doctor orders --fix"};
    table_.Declare(syntax);
    syntax.Flag("--fix", &options_.fix, "Apply the remedies that change no row and destroy no history");
    syntax.Flag("--quick", &options_.quick,
                "Leave out duplicate keys and index drift, which take reading rows");
    syntax.Option("--metastore", "URI", &options_.metastore,
                  "Compare with this one, not the one that the table names");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto findings, table.Diagnose(options_));
    Json all = Json::array();
    int64_t left = 0;
    int64_t safe = 0;
    for (const Finding& finding : findings) {
      left += finding.fixed ? 0 : 1;
      safe += finding.safe ? 1 : 0;
      all.push_back({{"kind", finding.kind},
                     {"message", finding.message},
                     {"remedy", finding.remedy},
                     {"safe", finding.safe},
                     {"fixed", finding.fixed}});
      if (json_) continue;
      std::string name = finding.kind;
      std::replace(name.begin(), name.end(), '_', ' ');
      ARROW_RETURN_NOT_OK(console.Print(name + ": " + finding.message));
      if (finding.fixed || !finding.remedy.empty())
        ARROW_RETURN_NOT_OK(console.Print(finding.fixed ? "  fixed" : "  mend it with: " + finding.remedy));
    }
    if (json_ || findings.empty())
      ARROW_RETURN_NOT_OK(json_ ? PrintJson(console, all) : console.Print("the table is healthy"));
    if (left == 0) return Status::OK();
    return Status::Invalid(Counted(left, "problem"), options_.fix ? " left" : " found",
                           safe > 0 && !options_.fix ? fmt::format("; --fix mends {}", safe) : "");
  }

 private:
  TableFlags table_;
  DiagnoseOptions options_;
  bool json_ = false;
};

class EraseCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "erase";
    syntax.summary = "Delete rows, and remove them from history, logs and indexes";
    syntax.details =
        "The file groups that held the rows lose their history, and that cannot be undone. Savepoints are\n"
        "kept, and those that still hold the rows are named.";
    syntax.examples = {"cowl erase orders --where \"customer = 42\" --dry-run",
                       "cowl erase orders --where \"customer = 42\""};
    table_.Declare(syntax);
    syntax.Option("--where", "EXPR", &options_.where, "The rows to erase, live or long deleted").Required();
    syntax.Flag("--dry-run", &options_.dry_run, "Say what would be done, and change nothing");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Erase(options_));
    if (json_) {
      return PrintJson(console, {{"instant", result.instant},
                                 {"rows", result.rows},
                                 {"files_holding", result.files_holding},
                                 {"files_deleted", result.files_deleted},
                                 {"indexes", result.indexes},
                                 {"savepoints", result.savepoints}});
    }
    std::string line = fmt::format("{} {} and {}", options_.dry_run ? "would delete" : "deleted",
                                   Counted(result.rows, "live row"), Counted(result.files_deleted, "file"));
    if (!result.indexes.empty())
      line += fmt::format(", and {} {}", options_.dry_run ? "rebuild" : "rebuilt",
                          fmt::join(result.indexes, ", "));
    if (!result.instant.empty()) line += "; commit " + result.instant;
    ARROW_RETURN_NOT_OK(console.Print(line));
    for (const auto& savepoint : result.savepoints) {
      ARROW_RETURN_NOT_OK(console.Print(
          fmt::format("the savepoint {} still holds such rows; delete it, and erase them again", savepoint)));
    }
    return Status::OK();
  }

 private:
  TableFlags table_;
  EraseOptions options_;
  bool json_ = false;
};

}  // namespace

void AddMaintainCommands(Commands& commands) {
  commands.push_back(std::make_unique<CompactCommand>());
  commands.push_back(std::make_unique<ClusterCommand>());
  commands.push_back(std::make_unique<MaintainCommand>());
  commands.push_back(std::make_unique<DoctorCommand>());
  commands.push_back(std::make_unique<EraseCommand>());
}

}  // namespace cowl::cli
