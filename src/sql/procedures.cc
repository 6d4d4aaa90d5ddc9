// CALL, with the names, parameters and columns that Hudi's procedures have in Spark.

#include "sql/procedures.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "sql/results.h"
#include "sql/statements.h"

namespace cowl::sql {
namespace {

Result<Rows> ShowCommits(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const auto timeline, call.table.table.Timeline());
  Records records;
  for (const InstantInfo& instant : std::views::reverse(timeline)) {
    if (instant.state != "completed" || !instant.action.ends_with("commit") || records.size() == call.limit)
      continue;
    records.push_back({instant.time, instant.completion_time, instant.action, instant.bytes_written,
                       instant.files_added, instant.files_updated, instant.partitions_written,
                       instant.rows_written, instant.updated, int64_t{0}});
  }
  return MakeRows(
      "commit_time string, state_transition_time string, action string, total_bytes_written bigint, "
      "total_files_added bigint, total_files_updated bigint, total_partitions_written bigint, "
      "total_records_written bigint, total_update_records_written bigint, total_errors bigint",
      records);
}

constexpr size_t kAllPlans = 1'000'000;

/// What `op`, `timestamp`, `instants` and `limit` ask of a service, one call after another.
template <typename Options>
Result<std::vector<Options>> StepsOf(const Invocation& call, const std::string& op,
                                     const std::vector<std::string>& pending, Options options) {
  if (op != "schedule" && op != "run" && op != "execute" && op != "scheduleandexecute") {
    return InvalidInput("op is 'schedule', 'execute' or 'run', not ", Quoted(op));
  }
  // As in Spark, 'run' makes a plan only if there is none.
  options.plan = op == "run" ? pending.empty() : op != "execute";
  options.run = op != "schedule";
  std::vector<Options> steps;
  for (const auto& instant : SplitList(call.Text("timestamp") + "," + call.Text("instants")))
    steps.push_back({.run = options.run, .instant = instant});
  if (!steps.empty()) return steps;
  if (options.plan || pending.size() <= call.limit)
    return std::vector{options.plan ? options : Options{.plan = false}};
  for (const auto& instant : pending | std::views::take(call.limit)) steps.push_back({.instant = instant});
  return steps;
}

Result<Rows> RunCompaction(const Invocation& call) {
  if (call.table.info.type != TableType::kMergeOnRead)
    return InvalidInput("only a merge-on-read table has logs to compact");
  ARROW_ASSIGN_OR_RAISE(const auto timeline, call.table.table.Timeline());
  std::vector<std::string> pending;
  for (const InstantInfo& instant : timeline) {
    if (instant.action == "compaction" && instant.state != "completed") pending.push_back(instant.time);
  }
  ARROW_ASSIGN_OR_RAISE(const auto steps, StepsOf(call, Lower(call.Text("op")), pending, CompactOptions()));
  Records records;
  for (const CompactOptions& step : steps) {
    ARROW_ASSIGN_OR_RAISE(const CompactionResult result, call.table.table.Compact(step));
    if (!result.instant.empty())
      records.push_back({result.instant, result.file_groups, step.run ? "COMPLETED" : "REQUESTED"});
  }
  if (!records.empty()) call.session.Refresh(call.table);
  return MakeRows("timestamp string, operation_size bigint, state string", records);
}

/// The newest first, leaving out those that are among `before` in the same state.
Result<Rows> ListClusterings(const Invocation& call, const std::vector<ClusteringInfo>& before,
                             size_t limit) {
  ARROW_ASSIGN_OR_RAISE(const auto clusterings, call.table.table.Clusterings());
  const bool with_partitions = EqualsIgnoreCase(call.Text("show_involved_partition"), "true");
  Records records;
  for (auto info = clusterings.rbegin(); info != clusterings.rend() && records.size() < limit; ++info) {
    const auto same = [&](const ClusteringInfo& old) {
      return old.instant == info->instant && old.state == info->state;
    };
    if (std::any_of(before.begin(), before.end(), same)) continue;
    records.push_back({info->instant, info->groups, Upper(info->state),
                       with_partitions ? Join(info->partitions, ",") : "*"});
  }
  return MakeRows("timestamp string, input_group_size bigint, state string, involved_partitions string",
                  records);
}

Result<Rows> ShowClustering(const Invocation& call) { return ListClusterings(call, {}, call.limit); }

Result<Rows> RunClustering(const Invocation& call) {
  ClusterOptions options{.sort = SplitList(call.Text("order")),
                         .partitions = SplitList(call.Text("selected_partitions")),
                         .where = call.Text("predicate")};
  if (const std::string order = Lower(call.Text("order_strategy")); !order.empty()) {
    if (order == "linear") options.order = RowOrder::kLinear;
    if (order == "z-order" || order == "zorder") options.order = RowOrder::kZOrder;
    if (order == "hilbert") options.order = RowOrder::kHilbert;
    if (!options.order)
      return InvalidInput("order_strategy is 'linear', 'z-order' or 'hilbert', not ", Quoted(order));
  }
  ARROW_ASSIGN_OR_RAISE(const auto before, call.table.table.Clusterings());
  const std::string op = Lower(call.Text("op"));
  std::vector<std::string> pending;
  for (const ClusteringInfo& info : before) {
    if (info.state != "completed") pending.push_back(info.instant);
  }
  ARROW_ASSIGN_OR_RAISE(const auto steps,
                        StepsOf(call, op.empty() ? "scheduleandexecute" : op, pending, options));
  for (const ClusterOptions& step : steps) ARROW_RETURN_NOT_OK(call.table.table.Cluster(step));
  call.session.Refresh(call.table);
  return ListClusterings(call, before, kAllPlans);
}

Result<Rows> ShowCompaction(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const auto timeline, call.table.table.Timeline());
  Records records;
  for (const InstantInfo& instant : std::views::reverse(timeline)) {
    const bool done = instant.state == "completed";
    if (records.size() == call.limit ||
        (instant.action != "compaction" && !EqualsIgnoreCase(instant.operation, "compact")))
      continue;
    records.push_back({instant.time, done ? Cell(instant.files_added + instant.files_updated) : Cell(),
                       Upper(instant.state)});
  }
  return MakeRows("timestamp string, operation_size bigint, state string", records);
}

Result<Rows> ShowFileSlices(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, call.table.table.Files());
  Records records;
  for (const FileSliceInfo& slice : slices | std::views::take(call.limit)) {
    std::vector<std::string> logs;
    int64_t log_bytes = 0;
    for (const StoredFile& log : slice.logs) {
      logs.push_back(log.name);
      log_bytes += log.size;
    }
    records.push_back({slice.partition, slice.file_id, slice.base_instant, slice.base.name, slice.base.size,
                       static_cast<int64_t>(logs.size()), log_bytes, Join(logs, ",")});
  }
  return MakeRows(
      "partition string, file_id string, base_instant string, data_file string, data_file_size bigint, "
      "num_delta_files bigint, total_delta_file_size bigint, delta_files string",
      records);
}

Result<Rows> ShowTableProperties(const Invocation& call) {
  Records records;
  for (const auto& [name, value] : call.table.info.settings | std::views::take(call.limit))
    records.push_back({name, value});
  return MakeRows("key string, value string", records);
}

constexpr auto kProcedures = std::to_array<Procedure>({
    {"run_clustering",
     "table path predicate order show_involved_partition op order_strategy options instants "
     "selected_partitions partition_regex_pattern limit",
     RunClustering, kAllPlans,
     "partition_regex_pattern=hoodie.clustering.plan.strategy.partition.regex.pattern"},
    {"run_compaction", "op table path timestamp options instants limit", RunCompaction, kAllPlans},
    {"show_clustering", "table path limit show_involved_partition", ShowClustering, 20},
    {"show_commits", "table limit", ShowCommits},
    {"show_compaction", "table path limit", ShowCompaction, 20},
    {"show_fsview_latest", "table limit", ShowFileSlices},
    {"show_table_properties", "table path limit", ShowTableProperties, 1000},
});

Result<Settings> BindArguments(Binder& binder, const ast::Call& call, const Procedure& procedure) {
  const auto parameters = Split(procedure.parameters, ' ');
  Settings arguments;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto& [written, expr] = call.arguments[i];
    const std::string name = written.empty() && i < parameters.size() ? std::string(parameters[i]) : written;
    binder.at = expr->at;
    if (name != "path" && std::ranges::count(parameters, name) == 0) {
      binder.Fail(Unsupported(procedure.name, " does not take ", name.empty() ? "this" : Quoted(name),
                              "; it takes: ", procedure.parameters));
    }
    const auto value = binder.TextOf(binder.Bind(*expr, {}));
    if (value && !arguments.emplace(name, *value).second)
      binder.Fail(InvalidInput(Quoted(name), " is given twice"));
  }
  ARROW_RETURN_NOT_OK(binder.error());
  return arguments;
}

/// `options` are settings for this call alone.
Result<NamedTable> OpenSubject(Session session, const Procedure& procedure, Settings arguments) {
  for (const std::string& option : SplitList(arguments["options"])) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos) return InvalidInput("an option is name=value, not ", Quoted(option));
    ARROW_RETURN_NOT_OK(session.Set(std::string(Trim(option.substr(0, equals))), option.substr(equals + 1)));
  }
  for (const std::string_view pair : Split(procedure.settings, ' ')) {
    const auto given = arguments.find(pair.substr(0, pair.find('=')));
    if (given != arguments.end())
      ARROW_RETURN_NOT_OK(session.Set(std::string(pair.substr(pair.find('=') + 1)), given->second));
  }
  if (arguments.contains("table")) return session.OpenByText(arguments["table"]);
  if (arguments.contains("path")) return session.OpenEntry({.location = arguments["path"]});
  return InvalidInput("the procedure needs a table or a path");
}

}  // namespace

Result<Rows> Run(Binder& binder, const ast::Call& call) {
  const std::string name = Lower(call.procedure.parts.back());
  std::vector<Procedure> procedures(kProcedures.begin(), kProcedures.end());
  procedures.insert(procedures.end(), HistoryProcedures().begin(), HistoryProcedures().end());
  const auto procedure = std::ranges::find(procedures, name, &Procedure::name);
  if (procedure == procedures.end()) {
    std::vector<std::string> names;
    for (const Procedure& known : procedures) names.emplace_back(known.name);
    std::sort(names.begin(), names.end());
    return binder.Check(call.procedure.at, Unsupported("the procedure ", Quoted(name),
                                                       " is not supported; these are: ", Join(names, ", ")));
  }
  ARROW_ASSIGN_OR_RAISE(Settings arguments, BindArguments(binder, call, *procedure));
  ARROW_ASSIGN_OR_RAISE(NamedTable table, OpenSubject(binder.session, *procedure, arguments));
  arguments.emplace("limit", std::to_string(procedure->default_limit));
  const int64_t limit = ParseInt(arguments["limit"]).value_or(-1);
  if (limit < 0) return InvalidInput("the limit must be a whole number, 0 or more");
  return procedure->run({binder.session, std::move(table), std::move(arguments), static_cast<size_t>(limit)});
}

}  // namespace cowl::sql
