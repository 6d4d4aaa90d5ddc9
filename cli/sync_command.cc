#include <algorithm>

#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "cowl/catalog.h"
#include "flags.h"
#include "report.h"
#include "words.h"

namespace cowl::cli {
namespace {

/// Of one kind of change to one entry, a real run shows this many and counts the rest.
constexpr std::ptrdiff_t kChangesShown = 10;

class SyncCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "sync";
    syntax.summary = "Register a table in a Hive metastore, or bring its entries up to date";
    syntax.details =
        "A copy-on-write table t is registered as t, and a merge-on-read one as t_ro, t_rt and t.\n"
        "No data is ever deleted. The hoodie.datasource.hive_sync.* settings say how to register;\n"
        "store `enable` and `metastore.uris` with the table to sync after every commit.";
    syntax.examples = {"cowl sync orders --metastore thrift://localhost:9083 --database shop",
                       "cowl sync orders --metastore thrift://localhost:9083 --dry-run"};
    table_.Declare(syntax);
    syntax.Option("--metastore", "URI", &options_.metastore, "thrift://HOST:PORT, or several with commas");
    syntax.Option("--database", "NAME", &options_.database, "Default: the table's database, or `default`");
    syntax.Option("--name", "NAME", &options_.name, "Default: the table's name");
    syntax.Flag("--dry-run", &options_.dry_run, "Print the differences and change nothing");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    ARROW_ASSIGN_OR_RAISE(const auto changes, SyncToMetastore(table, options_));
    if (!json_) return changes.empty() ? console.Print("up to date") : Print(console, changes);
    Json list = Json::array();
    for (const SyncChange& change : changes) {
      list.push_back({{"target", change.target}, {"action", change.action}, {"detail", change.detail}});
    }
    return PrintJson(console, list);
  }

 private:
  Status Print(Console& console, const std::vector<SyncChange>& changes) const {
    for (auto first = changes.begin(); first != changes.end();) {
      const auto last = std::find_if(first, changes.end(), [&](const SyncChange& change) {
        return change.target != first->target || change.action != first->action;
      });
      const std::string prefix =
          fmt::format("{}: {}{}", first->target, options_.dry_run ? "would " : "", first->action);
      const auto shown = options_.dry_run ? last : first + std::min(last - first, kChangesShown);
      for (auto change = first; change != shown; ++change) {
        ARROW_RETURN_NOT_OK(console.Print(change->detail.empty() ? prefix : prefix + ": " + change->detail));
      }
      if (shown != last)
        ARROW_RETURN_NOT_OK(console.Print(prefix + ": " + WithCommas(last - shown) + " more"));
      first = last;
    }
    return Status::OK();
  }

  TableFlags table_;
  SyncOptions options_;
  bool json_ = false;
};

}  // namespace

void AddSyncCommand(Commands& commands) { commands.push_back(std::make_unique<SyncCommand>()); }

}  // namespace cowl::cli
