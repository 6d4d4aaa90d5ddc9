// The commands that shorten or undo a table's history.

#include <charconv>
#include <optional>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

Status ParseOptionalCount(std::string_view flag, const std::string& text, std::optional<int>& count) {
  if (text.empty()) return Status::OK();
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count.emplace());
  if (error == std::errc() && end == text.data() + text.size() && *count >= 0) return Status::OK();
  return UsageError(fmt::format("{} takes a whole number, not '{}'", flag, text));
}

/// What they all take, and how they tell what they did or would do.
class HistoryCommand : public Command {
 protected:
  void DeclareReport(Syntax& syntax) {
    syntax.Flag("--dry-run", &dry_run_, "Show what would be done, and change nothing");
    DeclareJson(syntax, &json_);
  }

  /// `items` are listed in a dry run alone.
  Status Tell(Console& console, Json json, const std::string& summary,
              const std::vector<std::string>& items) const {
    json["dry_run"] = dry_run_;
    if (json_) return PrintJson(console, json);
    for (size_t i = 0; dry_run_ && i < items.size(); ++i) ARROW_RETURN_NOT_OK(console.Print(items[i]));
    return console.Print(summary);
  }

  Status TellUndone(Console& console, const UndoResult& result, std::string_view action) const {
    const std::string what = result.undone.size() == 1 ? "the write " + result.undone.front()
                                                       : Counted(std::ssize(result.undone), "write");
    const std::string files = Counted(std::ssize(result.files), "file");
    std::string summary =
        dry_run_ ? fmt::format("would undo {} and delete {}", what, files)
                 : fmt::format("undid {} and deleted {}; {} {}", what, files, action, result.instant);
    if (result.undone.empty() && result.instant.empty()) summary = "nothing to undo";
    std::vector<std::string> items = result.undone;
    items.insert(items.end(), result.files.begin(), result.files.end());
    return Tell(console, {{"instant", result.instant}, {"undone", result.undone}, {"files", result.files}},
                summary, items);
  }

  TableFlags table_;
  bool dry_run_ = false;
  bool json_ = false;
};

class CleanCommand final : public HistoryCommand {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "clean";
    syntax.summary = "Delete old versions of files";
    syntax.details =
        "Writes do this by themselves, unless hoodie.clean.automatic is false. Without a flag the table's "
        "settings\n"
        "say what to keep, by default 10 commits. Savepoints and pending plans keep their files.";
    syntax.examples = {"cowl clean orders --dry-run", "cowl clean orders --retain-commits 2"};
    table_.Declare(syntax);
    syntax.Option("--retain-commits", "N", &commits_, "Keep the table readable as of its last N commits");
    syntax.Option("--retain-versions", "N", &versions_, "Keep N versions of each file");
    syntax.Option("--retain-hours", "N", &hours_, "Keep the table readable as of the last N hours");
    DeclareReport(syntax);
  }

  Status Run(Console& console) override {
    CleanOptions options{.dry_run = dry_run_};
    ARROW_RETURN_NOT_OK(ParseOptionalCount("--retain-commits", commits_, options.retain_commits));
    ARROW_RETURN_NOT_OK(ParseOptionalCount("--retain-versions", versions_, options.retain_versions));
    ARROW_RETURN_NOT_OK(ParseOptionalCount("--retain-hours", hours_, options.retain_hours));
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Clean(options));
    std::string summary = fmt::format("{} {} of {}", dry_run_ ? "would delete" : "deleted",
                                      Counted(std::ssize(result.files), "file"), ByteSize(result.bytes));
    if (!dry_run_) summary += "; clean " + result.instant;
    return Tell(console,
                {{"instant", result.instant},
                 {"earliest_retained", result.earliest_retained},
                 {"files", result.files},
                 {"bytes", result.bytes}},
                result.files.empty() ? "nothing to clean" : summary, result.files);
  }

 private:
  std::string commits_;
  std::string versions_;
  std::string hours_;
};

class ArchiveCommand final : public HistoryCommand {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "archive";
    syntax.summary = "Move old instants to the archived timeline";
    syntax.details =
        "Writes do this by themselves, unless hoodie.archive.automatic is false. It stops before a "
        "savepoint, a\n"
        "pending write or plan, and an overwrite or clustering whose old files have not been cleaned.";
    syntax.examples = {"cowl archive orders", "cowl archive orders --min-commits 12 --dry-run"};
    table_.Declare(syntax);
    syntax.Option("--min-commits", "N", &min_, "Leave N commits on the active timeline; by default 20");
    syntax.Option("--max-commits", "N", &max_,
                  "Do nothing unless it has more than N; by default 30, or the above");
    DeclareReport(syntax);
  }

  Status Run(Console& console) override {
    ArchiveOptions options{.dry_run = dry_run_};
    ARROW_RETURN_NOT_OK(ParseOptionalCount("--min-commits", min_, options.min_commits));
    ARROW_RETURN_NOT_OK(ParseOptionalCount("--max-commits", max_, options.max_commits));
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Archive(options));
    const auto& instants = result.instants;
    std::string summary = instants.empty()
                              ? "nothing to archive"
                              : fmt::format("{} {}, up to {}", dry_run_ ? "would archive" : "archived",
                                            Counted(std::ssize(instants), "instant"), instants.back());
    if (!result.held_by.empty()) summary += "; archival is held back by " + result.held_by;
    return Tell(console, {{"instants", instants}, {"held_by", result.held_by}}, summary, instants);
  }

 private:
  std::string min_;
  std::string max_;
};

class SavepointCommand final : public HistoryCommand {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "savepoint";
    syntax.summary = "Keep a commit from being cleaned, so that it can be restored";
    syntax.details = "While a savepoint exists, no later commit is archived. Delete it when it has served.";
    syntax.examples = {"cowl savepoint orders --comment 'before the backfill'", "cowl savepoint orders list",
                       "cowl savepoint orders delete 20260105140709123"};
    table_.Declare(syntax);
    syntax.Argument("ACTION", &action_, "create (the default), list or delete").Optional();
    syntax.Argument("COMMIT", &options_.commit, "By default the newest commit, or the newest savepoint")
        .Optional();
    syntax.Option("--user", "NAME", &options_.user, "Who made it");
    syntax.Option("--comment", "TEXT", &options_.comment, "What it is for");
    DeclareReport(syntax);
  }

  Status Run(Console& console) override {
    if (options_.commit.empty() && action_.find_first_not_of("0123456789") == std::string::npos)
      options_.commit = std::exchange(action_, "create");
    if (action_ != "create" && action_ != "list" && action_ != "delete")
      return UsageError(fmt::format("ACTION is create, list or delete, not '{}'", action_));
    if (dry_run_ && action_ != "delete") return UsageError("--dry-run goes with delete");
    if (action_ == "list" && !options_.commit.empty()) return UsageError("list takes no commit");
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    if (action_ == "list") return List(console, table);
    if (action_ == "delete") {
      ARROW_ASSIGN_OR_RAISE(const auto deleted, table.DeleteSavepoint(options_.commit, {dry_run_}));
      const char* verb = dry_run_ ? "would delete" : "deleted";
      return Tell(console, Describe(deleted), fmt::format("{} the savepoint of {}", verb, deleted.commit),
                  {});
    }
    ARROW_ASSIGN_OR_RAISE(const auto made, table.CreateSavepoint(options_));
    if (json_) return PrintJson(console, Describe(made));
    return console.Print(fmt::format("kept {}; savepoint {}", Counted(made.files, "file"), made.commit));
  }

 private:
  static Json Describe(const SavepointInfo& savepoint) {
    const std::chrono::sys_seconds created{std::chrono::seconds(savepoint.created_ms / 1000)};
    return {{"commit", savepoint.commit},
            {"created", fmt::format("{:%FT%TZ}", created)},
            {"files", savepoint.files},
            {"user", savepoint.user},
            {"comment", savepoint.comment}};
  }

  Status List(Console& console, const Table& table) const {
    ARROW_ASSIGN_OR_RAISE(const auto savepoints, table.Savepoints());
    Json rows = Json::array();
    for (const auto& savepoint : savepoints) rows.push_back(Describe(savepoint));
    if (json_) return PrintJson(console, rows);
    if (rows.empty()) return console.Print("no savepoints");
    return PrintTable(console, rows, {"commit", "created", "files", "user", "comment"});
  }

  std::string action_;
  SavepointOptions options_;
};

class RestoreCommand final : public HistoryCommand {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "restore";
    syntax.summary = "Go back to a savepoint, undoing all writes since for good";
    syntax.examples = {"cowl restore orders --dry-run", "cowl restore orders 20260105140709123"};
    table_.Declare(syntax);
    syntax.Argument("COMMIT", &commit_, "The savepoint's commit; by default the newest savepoint").Optional();
    DeclareReport(syntax);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Restore(commit_, {dry_run_}));
    return TellUndone(console, result, "restore");
  }

 private:
  std::string commit_;
};

class RollbackCommand final : public HistoryCommand {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "rollback";
    syntax.summary = "Undo the newest commit for good";
    syntax.details =
        "It also takes an unfinished write whose writer has died, and a plan that nobody is running.";
    syntax.examples = {"cowl rollback orders --dry-run", "cowl rollback orders 20260105140709123"};
    table_.Declare(syntax);
    syntax.Argument("INSTANT", &instant_, "As `cowl timeline` shows it; by default the newest commit")
        .Optional();
    DeclareReport(syntax);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto result, table.Rollback(instant_, {dry_run_}));
    return TellUndone(console, result, "rollback");
  }

 private:
  std::string instant_;
};

}  // namespace

void AddHistoryCommands(Commands& commands) {
  commands.push_back(std::make_unique<CleanCommand>());
  commands.push_back(std::make_unique<ArchiveCommand>());
  commands.push_back(std::make_unique<SavepointCommand>());
  commands.push_back(std::make_unique<RestoreCommand>());
  commands.push_back(std::make_unique<RollbackCommand>());
}

}  // namespace cowl::cli
