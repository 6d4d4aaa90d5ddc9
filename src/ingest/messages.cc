#include "ingest/messages.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "ingest/unwrap.h"
#include "io/encoding.h"
#include "io/text_column.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

constexpr size_t kMessagesPerTask = 16'384;

using RowKind = MessageRow::Kind;

/// What threads take turns at.
struct Span {
  size_t begin = 0;
  size_t end = 0;
};

std::vector<Span> SpansOf(const std::vector<Message>& messages, int64_t most_bytes) {
  std::vector<Span> spans;
  int64_t bytes = 0;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (spans.empty() || i - spans.back().begin == kMessagesPerTask || bytes > most_bytes) {
      spans.push_back({i});
      bytes = 0;
    }
    spans.back().end = i + 1;
    bytes += std::ssize(messages[i].value.value_or(""));
  }
  return spans;
}

bool HasRow(const MessageRow& row) { return row.kind != RowKind::kNone && row.kind != RowKind::kBad; }

/// The type for a column that is `stored` so far and that a message declares. The writer widens the table's.
TypePtr Reconciled(const TypePtr& stored, const TypePtr& declared) {
  const auto is_number = [](const TypePtr& type) {
    return arrow::is_numeric(type->id()) || arrow::is_decimal(type->id());
  };
  const bool are_numbers = is_number(stored) && is_number(declared) &&
                           arrow::is_decimal(stored->id()) == arrow::is_decimal(declared->id());
  if (!are_numbers && !(arrow::is_nested(stored->id()) && stored->id() == declared->id())) return stored;
  const auto wider = arrow::field("", stored)
                         ->MergeWith(arrow::field("", declared), arrow::Field::MergeOptions::Permissive());
  return wider.ok() && (*wider)->type()->id() != arrow::Type::DECIMAL256 ? (*wider)->type() : stored;
}

/// Adds to `now_text` the columns of numbers that the layout has as text.
void Declare(const RowLayout& layout, arrow::FieldVector& columns, std::set<std::string>& now_text) {
  NameIndex names(columns, /*exact_marks=*/false);
  for (const FieldPtr& field : layout.fields) {
    if (const int index = names.Find(field->name()); index >= 0) {
      if (arrow::is_numeric(columns[index]->type()->id()) && field->type()->id() == arrow::Type::STRING &&
          !layout.codings.contains(field->name())) {
        now_text.insert(columns[index]->name());
      }
      columns[index] = columns[index]->WithType(Reconciled(columns[index]->type(), field->type()));
    } else {
      names.Add(field->name(), static_cast<int>(columns.size()));
      columns.push_back(field->WithName(ColumnNameOf(field->name())));
    }
  }
}

/// The writer would read such text as a number, which makes one key of 7 and 007.
Status CheckFixedTypes(const TableInfo& table, const arrow::Schema& rows) {
  for (const auto* names : {&table.key, &table.ordering, &table.partition}) {
    for (const std::string& name : *names) {
      const auto stored = ColumnPath::Resolve(*table.schema, name);
      const auto given = ColumnPath::Resolve(rows, name);
      if (stored.ok() && given.ok() && arrow::is_numeric(stored->type->id()) &&
          given->type->id() == arrow::Type::STRING) {
        return InvalidInput("the source now has text in ", Quoted(name), ", which is ",
                            TypeName(*stored->type),
                            " in the table; a key, ordering or partition field cannot become a string, so "
                            "mirror into a new table");
      }
    }
  }
  return Status::OK();
}

/// The columns that the rules know, whether or not a row has them, and then the others that the rows have.
Result<Shape> SurveyRows(const std::vector<MessageRow>& rows, const std::vector<Span>& spans,
                         const std::set<std::string>& now_text, const ReadRules& rules) {
  std::vector<std::optional<Shape>> shapes(spans.size());
  ARROW_RETURN_NOT_OK(ParallelFor(rules.options.threads, spans.size(), [&](size_t task) -> Status {
    Shape& shape = shapes[task].emplace(rules);
    for (const std::string& name : now_text) {
      ARROW_ASSIGN_OR_RAISE(Shape * column, shape.Member(name));
      column->AllowText();
    }
    JsonParser parser;
    for (size_t i = spans[task].begin; i < spans[task].end; ++i) {
      if (!HasRow(rows[i])) continue;
      ARROW_ASSIGN_OR_RAISE(const JsonValue* row, parser.Parse(rows[i].text));
      ARROW_RETURN_NOT_OK(shape.Observe(*row));
    }
    return Status::OK();
  }));
  Shape all(rules);
  for (const FieldPtr& field : rules.options.schema ? rules.options.schema->fields() : arrow::FieldVector()) {
    ARROW_RETURN_NOT_OK(all.Member(field->name()));
  }
  for (const auto& shape : shapes) ARROW_RETURN_NOT_OK(all.Merge(*shape));
  ARROW_RETURN_NOT_OK(all.Member(kDeleteMarkerColumn));
  all.Settle("the messages", '\0');
  return all;
}

/// Rows whose values do not fit become bad, with their problems in `problems`.
Result<std::vector<BatchPtr>> BuildRows(std::vector<MessageRow>& rows, const std::vector<Span>& spans,
                                        const arrow::Schema& schema, const Shape& shape,
                                        const ReadRules& rules, std::vector<TextArena>& problems) {
  std::vector<BatchPtr> batches(spans.size());
  problems.resize(spans.size());
  ARROW_RETURN_NOT_OK(ParallelFor(rules.options.threads, spans.size(), [&](size_t task) -> Status {
    TextRows built(schema, shape, rules, /*check_utf8=*/false);
    JsonParser parser;
    for (size_t i = spans[task].begin; i < spans[task].end; ++i) {
      if (HasRow(rows[i]) && !IsUtf8(rows[i].text)) rows[i] = {RowKind::kBad, "it is not valid UTF-8"};
      if (!HasRow(rows[i])) continue;
      ARROW_ASSIGN_OR_RAISE(const JsonValue* row, parser.Parse(rows[i].text));
      built.columns().Append(*row);
      if (const std::string problem = built.EndRow(); !problem.empty())
        rows[i] = {RowKind::kBad, problems[task].Copy(problem)};
    }
    return built.Finish().Value(&batches[task]);
  }));
  return batches;
}

std::function<Result<Input>()> InputOf(std::vector<BatchPtr> batches,
                                       std::vector<std::pair<const RowPlace*, int64_t>> origins,
                                       std::shared_ptr<BadRowLog> log) {
  const auto place_of = [places =
                             std::make_shared<const decltype(origins)>(std::move(origins))](int64_t row) {
    return Message{(*places)[row].first, (*places)[row].second}.place();
  };
  return [batches = std::move(batches), place_of, log = std::move(log)]() -> Result<Input> {
    Input input{.describe_row = [place_of](int64_t row) { return place_of(row).ToString(); }};
    ARROW_ASSIGN_OR_RAISE(input.rows, arrow::RecordBatchReader::Make(batches));
    if (log) {
      input.set_aside = [place_of, log](int64_t row, const arrow::RecordBatch& values,
                                        std::string_view problem) {
        return log->Add(place_of(row), problem, RowAsJson(values, 0));
      };
    }
    return input;
  };
}

}  // namespace

std::string_view TextArena::Copy(std::string_view text) {
  constexpr size_t kBlockBytes = 256 << 10;
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size())
    blocks_.emplace_back().reserve(std::max(kBlockBytes, text.size()));
  std::string& block = blocks_.back().append(text);
  return std::string_view(block).substr(block.size() - text.size());
}

void MessageBatch::Add(Message message) {
  for (auto* bytes : {&message.key, &message.value}) {
    if (*bytes) *bytes = arena_.Copy(**bytes);
    bytes_ += std::ssize(bytes->value_or(""));
  }
  bytes_ += sizeof(Message);
  messages_.push_back(message);
}

bool MessageBatch::IsFull(const Setup& setup) const {
  return bytes_ >= setup.commit_bytes ||
         (setup.options.commit_records > 0 && std::ssize(messages_) >= setup.options.commit_records);
}

/// Debezium follows a delete with a tombstone, which has no position and so would win where the delete lost.
/// One that stands alone is all that compaction has left of a delete.
void MessageDecoder::DropEchoes(const std::vector<Message>& messages, std::vector<MessageRow>& rows) {
  for (size_t i = 0; i < messages.size(); ++i) {
    const Message& message = messages[i];
    if (rows[i].kind == RowKind::kDelete && message.key) {
      deleted_[message.origin] = *message.key;
    } else if (const auto last = deleted_.find(message.origin); last != deleted_.end()) {
      if (!message.value && message.key == last->second) rows[i].kind = RowKind::kNone;
      deleted_.erase(last);
    }
  }
}

/// It is no error, since the shards of one table may share a topic.
void MessageDecoder::NoteTable(const std::string& name) {
  if (first_table_.empty()) first_table_ = name;
  if (name == first_table_) return;
  setup_.rules.Warn("tables",
                    "there are events of the tables " + Quoted(first_table_) + " and " + Quoted(name) +
                        ", so a change to one replaces the other's row of the same key; unless they are "
                        "shards of one table, give each its own topic or folder");
}

Result<Changes> MessageDecoder::Decode(MessageBatch batch, const TableInfo* table) {
  const std::vector<Message>& messages = batch.messages();
  Changes changes{.records = std::ssize(messages)};
  ReadRules rules = RulesFor(setup_, table);
  const bool transforms = !setup_.options.transform.empty();
  const EnvelopeReader envelopes(transforms ? nullptr : table);

  const std::vector<Span> spans = SpansOf(messages, rules.batch_bytes);
  std::vector<MessageRow> rows(messages.size());
  std::deque<Unwrapper> unwrappers;
  for (size_t i = 0; i < spans.size(); ++i)
    unwrappers.emplace_back(setup_.options.format, *registry_, envelopes, rules.options.key);
  ARROW_RETURN_NOT_OK(ParallelFor(rules.options.threads, spans.size(), [&](size_t task) {
    const auto [begin, end] = spans[task];
    return unwrappers[task].Run(std::span(messages).subspan(begin, end - begin),
                                std::span(rows).subspan(begin, end - begin));
  }));
  DropEchoes(messages, rows);

  arrow::FieldVector columns = rules.options.schema ? rules.options.schema->fields() : arrow::FieldVector();
  std::set<std::string> now_text;
  for (const Unwrapper& unwrapper : unwrappers) {
    has_met_debezium_ |= unwrapper.has_met_debezium();
    for (const std::string& name : unwrapper.tables()) NoteTable(name);
    if (changes.layout.key.empty()) changes.layout.key = unwrapper.event_key();
    for (const RowLayout* layout : unwrapper.layouts()) {
      if (!rules.ignore_extra || !rules.options.schema) Declare(*layout, columns, now_text);
    }
  }
  // The position goes last in a new table, so it has no place among the known columns there.
  if (!columns.empty()) rules.SetSchema(arrow::schema(columns));
  if (FindField(rules.known, kPositionColumn) < 0)
    rules.known.push_back(arrow::field(std::string(kPositionColumn), arrow::int64()));
  if (rules.options.key.empty()) rules.options.key = changes.layout.key;
  for (std::string& name : changes.layout.key) name = ColumnNameOf(name);
  changes.from_debezium = changes.keys_are_global = has_met_debezium_;

  ARROW_ASSIGN_OR_RAISE(const Shape shape, SurveyRows(rows, spans, now_text, rules));
  arrow::FieldVector fields = shape.Members();
  if (table != nullptr && !transforms) ARROW_RETURN_NOT_OK(CheckFixedTypes(*table, arrow::Schema(fields)));
  if (transforms) {
    // The query names columns that these few messages may lack.
    for (const FieldPtr& field : met_) {
      if (FindField(fields, field->name()) < 0) fields.push_back(field);
    }
    met_ = fields;
  }
  std::vector<TextArena> problems;
  ARROW_ASSIGN_OR_RAISE(auto batches, BuildRows(rows, spans, arrow::Schema(fields), shape, rules, problems));

  std::vector<std::pair<const RowPlace*, int64_t>> origins;
  for (size_t i = 0; i < messages.size(); ++i) {
    const Message& message = messages[i];
    if (HasRow(rows[i])) origins.emplace_back(message.origin, message.number);
    if (HasRow(rows[i]) && has_met_debezium_) changes.commits.push_back(rows[i].order);
    if (rows[i].kind == RowKind::kBad)
      ARROW_RETURN_NOT_OK(
          rules.Reject(message.place(), rows[i].text, message.value.value_or(message.key.value_or(""))));
    changes.keys_are_global |= rows[i].kind == RowKind::kTombstone;
  }
  if (!origins.empty()) changes.open = InputOf(std::move(batches), std::move(origins), rules.bad_rows);
  return changes;
}

}  // namespace cowl::ingest
