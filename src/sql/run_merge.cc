#include <algorithm>
#include <map>

#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/functions.h"
#include "sql/held_rows.h"
#include "sql/targets.h"

namespace cowl::sql {
namespace {

using Action = ast::MergeClause::Action;
using When = ast::MergeClause::When;

struct Clause {
  When when;
  Action action;
  std::optional<Value> condition;
  Values row;
};

/// Whether the SQL of a value reads any of the columns, whose names are unique in a statement.
bool Reads(const Value& value, const Columns& columns) {
  return std::ranges::any_of(
      columns, [&](const Column& column) { return value.sql.find(column.value.sql) != std::string::npos; });
}

/// Lowers one MERGE. The source is read once, into memory. Where ON gives the key, the index finds the
/// target's rows; and where the statement says no more than an upsert does, it is one.
class Merger {
 public:
  Merger(Binder& binder, const ast::Merge& merge, Target target)
      : binder_(binder), merge_(merge), target_(std::move(target)), info_(target_.table.info) {}

  Result<Prepared> Prepare() {
    const Relation query = binder_.BindRelation(*merge_.source, nullptr);
    ARROW_RETURN_NOT_OK(binder_.error());
    // Giving the held rows the query's own column names lets each expression serve for either.
    query_ = binder_.Project(query.columns, "FROM " + query.sql);
    source_ = query.columns;
    for (size_t i = 0; i < source_.size(); ++i) source_[i].value = query_.columns[i].value;
    both_ = target_.relation.columns;
    both_.insert(both_.end(), source_.begin(), source_.end());
    // With BY SOURCE, rows that ON rules out still matter.
    by_source_ = Has([](const ast::MergeClause& clause) { return clause.when == When::kNotMatchedBySource; });
    for (size_t i = 0; i < both_.size(); ++i) {
      if (by_source_ || i >= target_.relation.columns.size()) both_[i].scan = nullptr;
    }
    on_ = binder_.BindFilter(*merge_.on, {.columns = &both_});
    for (const ast::MergeClause& clause : merge_.clauses) clauses_.push_back(BindClause(clause));
    ARROW_RETURN_NOT_OK(binder_.error());
    binder_.at = merge_.on->at;
    FindEqualities();
    return IsUpsert() ? Upsert() : Modify();
  }

 private:
  template <typename Predicate>
  bool Has(Predicate predicate) const {
    return std::ranges::any_of(merge_.clauses, predicate);
  }
  bool IsGlobal() const { return target_.has_global_keys(); }
  bool FromSource(const Value& value) const {
    return !value.random && !value.has_query && !Reads(value, target_.relation.columns);
  }
  const Column* InSource(int index) { return binder_.Find(source_, {target_.fields[index]->name()}).first; }

  Clause BindClause(const ast::MergeClause& written) {
    const Scope scope{.columns = written.when == When::kMatched      ? &both_
                                 : written.when == When::kNotMatched ? &source_
                                                                     : &target_.relation.columns};
    Clause clause{written.when, written.action};
    binder_.at = written.at;
    if (written.condition) clause.condition = Condition(binder_, binder_.Bind(*written.condition, scope));
    if (written.action == Action::kDelete) {
      clause.row = target_.Identity();
    } else if (written.star) {
      for (int i = 0; i < std::ssize(target_.fields); ++i) {
        const Column* column = InSource(i);
        if (column == nullptr)
          binder_.Fail(
              InvalidInput("'*' needs the column ", Quoted(target_.fields[i]->name()), " in the source"));
        clause.row.push_back(Store(binder_, column != nullptr ? column->value : Value(), *target_.fields[i]));
        if (written.action == Action::kUpdate) changed_.insert(i);
      }
    } else if (written.action == Action::kUpdate) {
      clause.row = target_.Assign(written.assignments, scope, changed_);
    } else {
      clause.row = BindInsert(written, scope);
    }
    return clause;
  }

  Values BindInsert(const ast::MergeClause& written, const Scope& scope) {
    std::vector<ast::Assignment> assignments = written.assignments;
    if (assignments[0].column.parts.empty()) {
      if (assignments.size() != target_.fields.size()) {
        return {binder_.Fail(InvalidInput("there are ", assignments.size(), " values for ",
                                          target_.fields.size(), " columns"))};
      }
      for (size_t i = 0; i < assignments.size(); ++i)
        assignments[i].column.parts = {target_.fields[i]->name()};
    }
    std::set<int> given;
    Values row = target_.Assign(assignments, scope, given);
    for (int i = 0; i < std::ssize(row); ++i) {
      if (!given.contains(i)) row[i] = NullOf(row[i].type);
    }
    return row;
  }

  /// Notes each `column of the target = expression of the source` that ON requires.
  void FindEqualities() {
    const std::vector<const ast::Expr*> conjuncts = Conjuncts(*merge_.on);
    for (const ast::Expr* conjunct : conjuncts) {
      if (!conjunct->IsCall("=") || conjunct->args.size() != 2) continue;
      for (const int side : {0, 1}) {
        const Value column = binder_.Bind(*conjunct->args[side], {.columns = &both_});
        const Value value = binder_.Bind(*conjunct->args[1 - side], {.columns = &both_});
        const auto stored = std::ranges::find(target_.stored(), column.sql, &Value::sql);
        if (stored == target_.stored().end() || !FromSource(value)) continue;
        // The stored value must be the only one that equals the source's.
        const TypePtr common = ComparisonType(column.type, value.type);
        if ((IsExact(column.type) && IsExact(common)) || common->Equals(column.type))
          equal_[static_cast<int>(stored - target_.stored().begin())] = value;
      }
    }
    const auto is_given = [&](int index) { return equal_.contains(index); };
    const std::vector<int> keys = target_.IndexesOf(info_.key);
    const std::vector<int> partitions = target_.IndexesOf(info_.partition);
    keyed_ = !keys.empty() && std::ranges::all_of(keys, is_given);
    std::set<int> identity(keys.begin(), keys.end());
    if (!IsGlobal()) identity.insert(partitions.begin(), partitions.end());
    on_is_identity_ = keyed_ && std::cmp_equal(std::ranges::count_if(identity, is_given), conjuncts.size());
    if (!keyed_ || IsGlobal()) return;
    // Under such an index a key is unique only in its partition. As in Spark, a source row that brings its
    // partition along is looked for there alone.
    for (const int index : partitions) {
      const auto update = std::ranges::find_if(clauses_, [&](const Clause& clause) {
        const Value& value = clause.row[index];
        return clause.when == When::kMatched && clause.action == Action::kUpdate && FromSource(value) &&
               Reads(value, source_);
      });
      if (update == clauses_.end() || is_given(index)) continue;
      implied_[index] = update->row[index];
      on_ = Expand(binder_, "a and b <=> c", {on_, target_.stored()[index], update->row[index]});
    }
  }

  bool IsUpsert() {
    if (!on_is_identity_ || clauses_.size() != 2 || by_source_) return false;
    const Clause& insert = clauses_[clauses_[0].action == Action::kInsert ? 0 : 1];
    const Clause& update = clauses_[clauses_[0].action == Action::kInsert ? 1 : 0];
    if (insert.action != Action::kInsert || update.action != Action::kUpdate || insert.condition ||
        update.condition)
      return false;
    for (int i = 0; i < std::ssize(target_.fields); ++i) {
      const auto equal = equal_.find(i);
      // A fraction that is rounded on its way into the column did not match before.
      if (equal != equal_.end() &&
          (!Lossless(equal->second.type, i) ||
           Store(binder_, equal->second, *target_.fields[i]).sql != insert.row[i].sql)) {
        return false;
      }
      if (update.row[i].sql != insert.row[i].sql && (equal == equal_.end() || changed_.contains(i)))
        return false;
    }
    const auto is_known = [&](int index) { return equal_.contains(index) || implied_.contains(index); };
    upserted_ = insert.row;
    return IsGlobal() || std::ranges::all_of(target_.IndexesOf(info_.partition), is_known);
  }

  bool Lossless(const TypePtr& type, int index) const {
    return IsIntegral(type) || type->Equals(target_.stored()[index].type);
  }

  Result<Prepared> Upsert() {
    Relation rows{query_.sql};
    for (size_t i = 0; i < upserted_.size(); ++i)
      rows.columns.push_back({target_.fields[i]->name(), upserted_[i]});
    if (!info_.ordering.empty()) return WriteRows(binder_, target_.table, rows, {}, "Upsert into");
    // Nothing chooses between two source rows with one key, so it is an upsert only if there are no such two.
    ARROW_ASSIGN_OR_RAISE(Prepared general, Modify());
    rows.sql = held_scan_;
    const Prepared upsert = WriteRows(binder_, target_.table, rows, {}, "Upsert into");
    const Relation repeats = binder_.Project(
        {{"found", IntLiteral(1)}},
        "FROM " + held_scan_ + " GROUP BY " + JoinSql(SourceIdentity()) + " HAVING count(*) > 1 LIMIT 1");
    general.run = [&binder = binder_, query = query_, held = held_, repeats, upsert,
                   modify = general.run]() -> Result<Rows> {
      ARROW_ASSIGN_OR_RAISE(*held, ReadAll(binder, query));
      ARROW_ASSIGN_OR_RAISE(const auto repeated, ReadAll(binder, repeats));
      return repeated->num_rows() == 0 ? upsert.run() : modify();
    };
    return general;
  }

  /// The key of a source row and, where that is not enough, its partition.
  Values SourceIdentity() {
    Values identity;
    for (const int index : target_.IndexesOf(info_.key)) identity.push_back(equal_[index]);
    for (const int index : IsGlobal() ? std::vector<int>() : target_.IndexesOf(info_.partition)) {
      if (equal_.contains(index)) identity.push_back(equal_[index]);
      for (const Clause& clause : clauses_) {
        if (clause.action == Action::kInsert && FromSource(clause.row[index]))
          identity.push_back(clause.row[index]);
      }
    }
    return identity;
  }

  /// The source's ordering values, greatest first. Empty unless it has them all.
  std::string SourceOrder() {
    std::string order;
    for (const int index : target_.IndexesOf(info_.ordering)) {
      const auto assigned = std::ranges::find_if(
          clauses_, [&](const Clause& clause) { return Reads(clause.row[index], source_); });
      const Column* named = InSource(index);
      if (assigned == clauses_.end() && named == nullptr) return "";
      order += (assigned != clauses_.end() ? assigned->row[index] : named->value).sql + " DESC NULLS LAST, ";
    }
    return order;
  }

  /// The join, with one row for each target row at most.
  std::string Pairs(const Value& source_row, const Value& target_row) {
    const auto numbered = [](const std::string& sql, const Value& number) {
      return "(SELECT *, row_number() OVER () AS " + number.sql + " FROM " + sql + ")";
    };
    std::string sql = "SELECT * FROM " + numbered(held_scan_, source_row) +
                      (by_source_ ? " FULL JOIN " : " LEFT JOIN ") +
                      numbered(target_.relation.sql, target_row) + " ON " + on_.sql;
    const bool on_match = Has([](const ast::MergeClause& clause) { return clause.when == When::kMatched; });
    const std::string order = SourceOrder();
    const auto is_first = [&](const std::string& partition) {
      return "row_number() OVER (PARTITION BY " + partition + " ORDER BY " + order + source_row.sql +
             " DESC) = 1";
    };
    const std::string unmatched = target_row.sql + " IS NULL";
    // Of rows with one key, the latest stands for all, as it does in an upsert.
    if (keyed_ && !order.empty()) {
      const Values identity = SourceIdentity();
      const std::string partition =
          target_row.sql + ", CASE WHEN " + unmatched + " THEN row(" + JoinSql(identity) + ") END";
      return sql + " QUALIFY " + is_first(partition) + " OR (" + unmatched + " AND " + identity[0].sql +
             " IS NULL)";
    }
    if (!on_match) return sql;
    if (!order.empty()) return sql + " QUALIFY " + unmatched + " OR " + is_first(target_row.sql);
    return sql + " QUALIFY CASE WHEN " + unmatched + " OR count(*) OVER (PARTITION BY " + target_row.sql +
           ") = 1 THEN true ELSE " +
           "error('several source rows match one row of the table, and no ordering field chooses between "
           "them') END";
  }

  /// The number of the first clause that fits, or null.
  std::string Choice(const Value& source_row, const Value& target_row) const {
    std::string sql = "CASE";
    for (size_t i = 0; i < clauses_.size(); ++i) {
      const Clause& clause = clauses_[i];
      sql += " WHEN " + target_row.sql +
             (clause.when == When::kNotMatched ? " IS NULL AND " : " IS NOT NULL AND ") + source_row.sql +
             (clause.when == When::kNotMatchedBySource ? " IS NULL" : " IS NOT NULL") +
             (clause.condition ? " AND " + clause.condition->sql : "") + " THEN " + std::to_string(i);
    }
    return sql + " END";
  }

  Value Differs(const Clause& clause, const std::vector<std::string>& names) {
    Values tests = {Literal(arrow::boolean(), "false")};
    for (const std::string& name : clause.action == Action::kUpdate ? names : std::vector<std::string>()) {
      for (const int index : target_.IndexesOf({name})) {
        const Values sides = {target_.FieldIn(clause.row[index], name),
                              target_.FieldIn(target_.stored()[index], name)};
        if (sides[0].sql != sides[1].sql) tests.push_back(Expand(binder_, "not a <=> b", sides));
      }
    }
    return CallFunction(binder_, "or", tests);
  }

  /// What one clause hands to Table::Modify.
  Columns Outcome(const Clause& clause) {
    RowAction action = clause.action == Action::kDelete ? RowAction::kDelete : RowAction::kUpsert;
    if (clause.when == When::kNotMatchedBySource && clause.action == Action::kUpdate)
      action = RowAction::kReplace;
    if (clause.action == Action::kInsert && info_.key.empty()) action = RowAction::kInsert;
    const Value moves = Differs(clause, info_.partition);
    const Value forbidden = IsGlobal() ? Differs(clause, info_.key)
                                       : Expand(binder_, "a or b", {Differs(clause, info_.key), moves});
    Columns location = target_.Location();
    // A global index moves a row that does not say where it is.
    for (Column& column : location) column.value = Expand(binder_, "if(a, null, b)", {moves, column.value});
    return target_.Changes(
        location, clause.row,
        Expand(binder_, "if(a, raise_error('MERGE cannot change the key or the partition of a row'), b)",
               {forbidden, ActionValue(action)}));
  }

  /// The keys to look for, and their partitions if those are known.
  Relation Keys() {
    std::map<int, Value> known = equal_;
    known.insert(implied_.begin(), implied_.end());
    std::vector<int> indexes = target_.IndexesOf(info_.key);
    const std::vector<int> partitions = target_.IndexesOf(info_.partition);
    if (std::ranges::all_of(partitions, [&](int index) { return known.contains(index); })) {
      indexes.insert(indexes.end(), partitions.begin(), partitions.end());
    }
    Relation keys{held_scan_};
    for (const int index : std::set(indexes.begin(), indexes.end())) {
      const TypePtr& type = target_.stored()[index].type;
      const Value compared = Cast(binder_, known[index], ComparisonType(type, known[index].type));
      keys.columns.push_back({target_.fields[index]->name(), Cast(binder_, compared, type, CastMode::kTry)});
    }
    return keys;
  }

  Result<Prepared> Modify() {
    const Relation held = binder_.ScanMemory(query_.columns, held_);
    std::vector<std::string> renamed;
    for (size_t i = 0; i < source_.size(); ++i)
      renamed.push_back(held.columns[i].value.sql + " AS " + source_[i].value.sql);
    held_scan_ = "(SELECT " + Join(renamed, ", ") + " FROM " + held.sql + ")";

    const Value source_row = binder_.NewColumn("source_row", arrow::int64());
    const Value target_row = binder_.NewColumn("target_row", arrow::int64());
    const Value choice = binder_.NewColumn("clause", arrow::int32());
    Columns columns;
    for (size_t i = 0; i < clauses_.size(); ++i) {
      const Columns outcome = Outcome(clauses_[i]);
      columns.resize(outcome.size(), {"", Variable("CASE " + choice.sql, arrow::null())});
      for (size_t c = 0; c < outcome.size(); ++c) {
        columns[c].name = outcome[c].name;
        columns[c].value.type = outcome[c].value.type;
        columns[c].value.sql += " WHEN " + std::to_string(i) + " THEN " + outcome[c].value.sql +
                                (i + 1 == clauses_.size() ? " END" : "");
      }
    }
    // The order decides between inserted rows that tie.
    Relation changes =
        binder_.Project(columns, "FROM (SELECT *, " + Choice(source_row, target_row) + " AS " + choice.sql +
                                     " FROM (" + Pairs(source_row, target_row) + ")) WHERE " + choice.sql +
                                     " IS NOT NULL ORDER BY " + source_row.sql);
    WriteOptions options;
    if (changed_.size() < target_.fields.size()) {
      for (const int index : changed_) options.changed_columns.push_back(target_.fields[index]->name());
    }
    const bool by_index = keyed_ && !by_source_;
    const auto prepare = [&binder = binder_, query = query_, held = held_, scan = target_.scan,
                          keys = by_index ? Keys() : Relation()] {
      ARROW_ASSIGN_OR_RAISE(*held, ReadAll(binder, query));
      return NarrowToKeys(binder, keys, (*held)->num_rows(), *scan);
    };
    return ModifyRows(binder_, target_.table, std::move(changes), std::move(options),
                      by_index ? "Merge by key into" : "Merge into", prepare);
  }

  Binder& binder_;
  const ast::Merge& merge_;
  Target target_;
  const TableInfo& info_;

  Relation query_;  ///< Of the source.
  HeldRows held_ = std::make_shared<std::shared_ptr<arrow::Table>>();
  std::string held_scan_;
  Columns source_;
  Columns both_;
  Value on_;
  std::vector<Clause> clauses_;
  std::set<int> changed_;

  std::map<int, Value> equal_;    ///< By the target's column, what ON says it equals.
  std::map<int, Value> implied_;  ///< Likewise for the partition columns that the clauses give.
  bool keyed_ = false;
  bool on_is_identity_ = false;  ///< ON compares what identifies a row, and nothing else.
  bool by_source_ = false;
  Values upserted_;
};

}  // namespace

Result<Prepared> Prepare(Binder& binder, const ast::Merge& merge) {
  ARROW_ASSIGN_OR_RAISE(Target target, Target::Open(binder, merge.target));
  binder.Declare(merge.with);
  return Merger(binder, merge, std::move(target)).Prepare();
}

}  // namespace cowl::sql
