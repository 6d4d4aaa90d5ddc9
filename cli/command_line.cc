#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <string_view>
#include <type_traits>

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "command.h"
#include "console.h"
#include "memory_watch.h"

namespace cowl::cli {
namespace {

class WrongUsage final : public arrow::StatusDetail {
 public:
  const char* type_id() const override { return "cowl::cli::WrongUsage"; }
  std::string ToString() const override { return "wrong usage"; }
};

/// The flags that every command has.
struct CommonFlags {
  static constexpr const char* kGroup = "RESOURCES";

  void Declare(Syntax& syntax) {
    syntax
        .Option("--threads", "N", &threads,
                "How many threads work (default: one for each core, and 8 more on a store)")
        .group = kGroup;
    syntax.Option("--memory-limit", "SIZE", &memory_limit, "The memory to stay within, such as 512M or 2G")
        .group = kGroup;
    syntax
        .Option("--storage-option", "KEY=VALUE", &storage_options,
                "For a table in a store, such as aws_endpoint_url=URL; may repeat")
        .group = kGroup;
  }

  Result<Settings> StorageOptions() const {
    Settings options;
    for (const std::string& option : storage_options) {
      const size_t equals = option.find('=');
      // What was typed is not repeated, because it may be a secret.
      if (equals == 0 || equals == std::string::npos) return UsageError("--storage-option takes KEY=VALUE");
      options[option.substr(0, equals)] = option.substr(equals + 1);
    }
    return options;
  }

  Result<int> Threads() const {
    if (threads.empty()) return 0;
    int count = 0;
    const auto [end, error] = std::from_chars(threads.data(), threads.data() + threads.size(), count);
    if (error == std::errc() && *end == '\0' && count >= 1 && count <= 1024) return count;
    return UsageError(fmt::format("--threads takes a number from 1 to 1024, not '{}'", threads));
  }

  Result<int64_t> MemoryLimit() const {
    if (memory_limit.empty()) return 0;
    double bytes = 0;
    const auto parsed =
        std::from_chars(memory_limit.data(), memory_limit.data() + memory_limit.size(), bytes);
    std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(parsed.ptr));
    if (const size_t power = unit.empty() ? unit.npos : std::string_view("kmgt").find(unit[0]);
        power != unit.npos) {
      bytes *= static_cast<double>(int64_t{1024} << (10 * power));
      unit.erase(0, unit.substr(1).starts_with('i') ? 2 : 1);
    }
    if (parsed.ec == std::errc() && (unit.empty() || unit == "b") && bytes >= 1 << 20 && bytes < 1e18) {
      return static_cast<int64_t>(bytes);
    }
    return UsageError(fmt::format("--memory-limit takes a size of at least 1M, such as 512M or 2G, not '{}'",
                                  memory_limit));
  }

  std::string threads;
  std::string memory_limit;
  std::vector<std::string> storage_options;
};

/// CLI11 gives meanings to "{}" and "[a,b]". So values are taken raw from its results, and a word in brackets
/// gets this prefix, which no argument can hold.
constexpr char kVerbatim = '\0';

CLI::Option* Add(CLI::App& app, const Parameter& parameter) {
  const bool is_switch = std::holds_alternative<bool*>(parameter.target);
  CLI::Option* option =
      is_switch ? app.add_flag(parameter.name)->disable_flag_override() : app.add_option(parameter.name);
  option->description(parameter.help)->required(parameter.required);
  if (!parameter.group.empty()) option->group(parameter.group);
  if (is_switch) return option;

  const bool is_list = std::holds_alternative<std::vector<std::string>*>(parameter.target);
  const bool is_argument = !parameter.name.starts_with('-');
  if (is_list) option->take_all();
  if (is_list && is_argument) option->expected(1, -1)->allow_extra_args();
  const std::string value =
      parameter.choices.empty() ? parameter.value_name : fmt::format("{}", fmt::join(parameter.choices, "|"));
  return option->option_text(is_argument && value.empty() ? " " : value);
}

Status Assign(const Parameter& parameter, const CLI::Option& option) {
  if (option.count() == 0) return Status::OK();
  std::vector<std::string> values = option.results();
  for (auto& value : values) {
    std::erase(value, kVerbatim);
    if (!parameter.choices.empty() &&
        std::ranges::find(parameter.choices, value) == parameter.choices.end()) {
      return UsageError(fmt::format("{} is one of {}, not '{}'", parameter.name,
                                    fmt::join(parameter.choices, ", "), value));
    }
  }
  if (auto* const* flag = std::get_if<bool*>(&parameter.target)) {
    **flag = true;
  } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&parameter.target)) {
    **list = std::move(values);
  } else {
    // An unset shell variable must not turn `--where "$CONDITION"` or `--as-of "$TIME"` into no flag at all.
    if (values.back().empty()) return UsageError(parameter.name + " is empty");
    *std::get<std::string*>(parameter.target) = values.back();
  }
  return Status::OK();
}

void PrintHelp(const CLI::App& app, const Syntax& syntax) {
  std::string text = app.help();
  text.erase(text.find_last_not_of('\n') + 1);
  if (!syntax.details.empty()) text += "\n\n" + syntax.details;
  if (!syntax.examples.empty())
    text += fmt::format("\n\nEXAMPLES:\n  {}", fmt::join(syntax.examples, "\n  "));
  std::puts(text.c_str());
}

/// False if all that was asked for is help, which has then been printed.
Result<bool> Parse(const Syntax& syntax, std::vector<std::string> words) {
  CLI::App app(syntax.summary, "cowl " + syntax.name);
  app.get_formatter()->column_width(32);
  std::vector<const CLI::Option*> options;
  options.reserve(syntax.parameters.size());
  for (const auto& parameter : syntax.parameters) options.push_back(Add(app, parameter));
  try {
    for (auto& word : words) word.insert(0, word.starts_with('[') ? 1 : 0, kVerbatim);
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    PrintHelp(app, syntax);
    return false;
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what());
  }
  for (size_t i = 0; i < options.size(); ++i) ARROW_RETURN_NOT_OK(Assign(syntax.parameters[i], *options[i]));
  return true;
}

Status Run(Command& command, Syntax& syntax, std::vector<std::string> words) {
  CommonFlags common;
  common.Declare(syntax);
  ARROW_ASSIGN_OR_RAISE(const bool go_on, Parse(syntax, std::move(words)));
  if (!go_on) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const int threads, common.Threads());
  ARROW_ASSIGN_OR_RAISE(const int64_t memory_limit, common.MemoryLimit());
  ARROW_ASSIGN_OR_RAISE(Settings storage_options, common.StorageOptions());
  Console console(threads, memory_limit, std::move(storage_options));
  try {
    const MemoryWatch watch(memory_limit);
    return command.Run(console);
  } catch (const std::bad_alloc&) {
    return Status::OutOfMemory("out of memory; try a lower --memory-limit or fewer --threads");
  } catch (const std::exception& error) {
    return Status::UnknownError(error.what());
  }
}

std::string Overview(const std::vector<Syntax>& syntaxes) {
  std::string text =
      "Cowl writes, reads and maintains Apache Hudi tables.\n\ncowl COMMAND [ARGUMENTS]\n\nCOMMANDS:\n";
  for (const auto& syntax : syntaxes) text += fmt::format("  {:<13}{}\n", syntax.name, syntax.summary);
  return text + R"(
`cowl COMMAND --help` describes one command, and `cowl --version` prints the version.

EXAMPLES:
  cowl upsert orders orders.csv --key id --ordering ts --partition dt
  cowl read orders --where "dt = '2026-01-01'"
)";
}

int Fail(const Status& status, const std::string& program) {
  std::fputs(fmt::format("cowl: {}\n", Printable(status.message())).c_str(), stderr);
  if (dynamic_cast<const WrongUsage*>(status.detail().get()) != nullptr) {
    std::fputs(fmt::format("See `{} --help`.\n", program).c_str(), stderr);
    return 2;
  }
  Console::EndIfInterrupted();
  return 1;
}

/// Takes the command's name out of `words`. Only the common flags may stand before it.
std::string TakeName(std::vector<std::string>& words) {
  size_t at = 0;
  while (at < words.size() &&
         (words[at].starts_with("--threads") || words[at].starts_with("--memory-limit") ||
          words[at].starts_with("--storage-option"))) {
    at += words[at].find('=') == std::string::npos ? 2 : 1;
  }
  if (at >= words.size()) return "";
  std::string name = words[at];
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
  return name;
}

}  // namespace

Status UsageError(std::string message) {
  return {arrow::StatusCode::Invalid, std::move(message), std::make_shared<WrongUsage>()};
}

std::vector<Syntax> DescribeCommands(const Commands& commands) {
  static CommonFlags common;
  std::vector<Syntax> syntaxes(commands.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    commands[i]->Declare(syntaxes[i]);
    common.Declare(syntaxes[i]);
  }
  return syntaxes;
}

int RunCommandLine(const Commands& commands, int argc, const char* const* argv) {
  std::vector<Syntax> syntaxes(commands.size());
  for (size_t i = 0; i < commands.size(); ++i) commands[i]->Declare(syntaxes[i]);

  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  std::string name = TakeName(words);
  if (name == "help" && !words.empty()) name = std::exchange(words[0], "--help");
  if (name == "--version") return std::puts("cowl " COWL_VERSION) < 0 ? 1 : 0;
  if (name.empty() || name == "help" || name == "--help" || name == "-h") {
    std::fputs(Overview(syntaxes).c_str(), name.empty() ? stderr : stdout);
    return name.empty() ? 2 : 0;
  }
  const auto syntax = std::ranges::find(syntaxes, name, &Syntax::name);
  if (syntax == syntaxes.end())
    return Fail(UsageError(fmt::format("there is no command '{}'", name)), "cowl");
  const Status status = Run(*commands[syntax - syntaxes.begin()], *syntax, std::move(words));
  return status.ok() ? 0 : Fail(status, "cowl " + name);
}

}  // namespace cowl::cli
