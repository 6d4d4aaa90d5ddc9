#include "flags.h"

#include <algorithm>
#include <string_view>

#include "console.h"
#include "cowl/index.h"
#include "words.h"

namespace cowl::cli {

void TableFlags::DeclarePath(Syntax& syntax) { syntax.Argument("TABLE", &path, "The table's folder"); }

void TableFlags::Declare(Syntax& syntax) {
  DeclarePath(syntax);
  syntax.Option("--set", "KEY=VALUE", &settings,
                "A Hudi setting for this run, or to store with a new table; may repeat");
  syntax.Option("--index-library", "FILE", &index_library,
                "A shared library whose index to use instead of the table's");
  syntax.Flag("--explain", &explain,
              "Report the files considered, skipped and read, and where the time went");
}

Result<OpenOptions> TableFlags::Options(Console& console) const {
  if (explain) console.EnableExplain();
  OpenOptions options = console.open_options();
  ARROW_ASSIGN_OR_RAISE(options.settings, ParseSettings(settings));
  if (!index_library.empty()) {
    ARROW_ASSIGN_OR_RAISE(options.index, LoadIndex(index_library));
  }
  return options;
}

Result<Table> TableFlags::Open(Console& console) const {
  ARROW_ASSIGN_OR_RAISE(auto options, Options(console));
  return Table::Open(path, std::move(options));
}

void OutputFlags::Declare(Syntax& syntax) {
  syntax
      .Option("--format", "FORMAT", &format,
              "The default is table, or goes by the extension of the output file")
      .OneOf(OutputFormatNames());
  syntax.Option("-o,--output", "FILE", &path, "Write to this file, which appears whole or not at all");
  syntax.Flag("--guard-formulas", &guard_formulas,
              "In CSV, put an apostrophe before text that a spreadsheet would run");
}

Result<OutputOptions> OutputFlags::Options() const {
  OutputOptions options{.path = path, .guard_formulas = guard_formulas};
  if (!format.empty()) {
    ARROW_ASSIGN_OR_RAISE(options.format, ParseOutputFormat(format));
  }
  return options;
}

Result<Settings> ParseSettings(const std::vector<std::string>& assignments) {
  Settings settings;
  for (const auto& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) return UsageError("--set takes KEY=VALUE, not '" + assignment + "'");
    const std::string name = Trimmed(assignment.substr(0, equals));
    ARROW_RETURN_NOT_OK(CheckSetting(name, settings[name] = assignment.substr(equals + 1)));
  }
  return settings;
}

std::vector<std::string> ParseNames(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (std::string_view list : lists) {
    while (!list.empty()) {
      const size_t length = std::min(list.find(','), list.size());
      if (std::string name = Trimmed(list.substr(0, length)); !name.empty()) names.push_back(std::move(name));
      list.remove_prefix(std::min(length + 1, list.size()));
    }
  }
  return names;
}

}  // namespace cowl::cli
