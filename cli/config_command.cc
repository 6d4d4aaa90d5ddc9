#include <fmt/format.h>

#include "commands.h"
#include "console.h"
#include "flags.h"
#include "report.h"

namespace cowl::cli {
namespace {

class ConfigCommand final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.name = "config";
    syntax.summary = "Show or change the settings stored with a table";
    syntax.details =
        "Spark obeys most of them too. Those that say how existing data is laid out cannot change.";
    syntax.examples = {"cowl config orders",
                       "cowl config orders --set hoodie.compact.inline.max.delta.commits=10",
                       "cowl config orders --unset hoodie.compact.inline.max.delta.commits"};
    table_.DeclarePath(syntax);
    syntax.Option("--set", "KEY=VALUE", &set_, "Store this setting; may repeat");
    syntax.Option("--unset", "KEY", &unset_, "Return this setting to its default; may repeat");
    DeclareJson(syntax, &json_);
  }

  Status Run(Console& console) override {
    ARROW_ASSIGN_OR_RAISE(const auto settings, ParseSettings(set_));
    ARROW_ASSIGN_OR_RAISE(const auto table, table_.Open(console));
    const bool changes = !set_.empty() || !unset_.empty();
    if (changes) ARROW_RETURN_NOT_OK(table.Configure(settings, unset_));
    if (changes && !json_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto info, table.Info());
    if (json_) return PrintJson(console, info.settings);
    for (const auto& [name, value] : info.settings)
      ARROW_RETURN_NOT_OK(console.Print(fmt::format("{}={}", name, value)));
    return Status::OK();
  }

 private:
  TableFlags table_;
  std::vector<std::string> set_;
  std::vector<std::string> unset_;
  bool json_ = false;
};

}  // namespace

void AddConfigCommand(Commands& commands) { commands.push_back(std::make_unique<ConfigCommand>()); }

}  // namespace cowl::cli
