#include "write/input_batch.h"

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "cowl/table.h"
#include "index/lookup.h"
#include "merge/sorter.h"
#include "storage/memory.h"
#include "write/write_plan.h"

namespace cowl {
namespace {

/// What planning takes for a row: its places in several hash tables, and its sighting and change.
constexpr int64_t kPlanningBytesPerRow = 300;
/// Joined columns must stay under 2 GiB.
constexpr int64_t kMostPlanningBytes = int64_t{3} << 30;

/// The rows are copied once, when their parts are joined.
int64_t PlanningBytes(const arrow::RecordBatch& rows) {
  return (2 * SizeInBytes(rows)) + (rows.num_rows() * kPlanningBytesPerRow);
}

int64_t PlanningBudget(const Context& context) {
  return std::min(BufferBudget(context) / 2 * 3, kMostPlanningBytes);
}

/// Which rows must meet in one chunk.
struct Grouping {
  static Grouping Of(const Snapshot& snapshot, const Index& index) {
    return {index.IsGlobal(), InsertsAreUpserts(snapshot, index),
            snapshot.config().write.combine_before_insert};
  }
  bool operator==(const Grouping&) const = default;

  bool global = false;
  bool inserts_are_upserts = false;
  bool combines_inserts = false;
};

// A row's label is the number of its partition, followed by these bits.
constexpr int64_t kLabelDeletes = 1;
constexpr int64_t kLabelForced = 2;
constexpr int64_t kLabelAppends = 4;
constexpr int64_t kLabelsPerPartition = 8;

class WholeBatch final : public ChunkReader {
 public:
  explicit WholeBatch(std::optional<InputRows> rows) : rows_(std::move(rows)) {}

  Result<std::optional<InputRows>> Next() override { return std::exchange(rows_, std::nullopt); }
  int64_t dropped() const override { return 0; }

 private:
  std::optional<InputRows> rows_;
};

}  // namespace

/// Input rows in a sorter. Each is packed as its data, its key, its label and, if there are any, its file
/// name.
class SortedInput {
 public:
  SortedInput(const Context& context, const InputRows& example, Grouping grouping)
      : context_(context),
        data_(example.data->schema()),
        packed_(PackedSchema(example)),
        grouping_(grouping),
        sorter_(context, packed_, BufferBudget(context)) {}

  Status Add(const InputRows& rows) {
    std::vector<int64_t> numbers;
    for (const auto& path : rows.partitions.paths) {
      const auto [slot, is_new] = numbers_.try_emplace(path, std::ssize(paths_));
      if (is_new) paths_.push_back(path);
      numbers.push_back(slot->second);
    }
    std::vector<int64_t> labels(rows.size());
    for (int64_t row = 0; row < rows.size(); ++row) {
      const Intent intent = rows.intents[row];
      labels[row] = (numbers.empty() ? 0 : numbers[rows.partitions.of_row[row]] * kLabelsPerPartition) |
                    (intent.kind.deletes ? kLabelDeletes : 0) | (intent.kind.forced ? kLabelForced : 0) |
                    (intent.appends ? kLabelAppends : 0);
    }
    arrow::ArrayVector columns = rows.data->columns();
    columns.push_back(rows.keys);
    columns.push_back(
        std::make_shared<arrow::Int64Array>(rows.size(), arrow::Buffer::FromVector(std::move(labels))));
    if (rows.file_names) columns.push_back(rows.file_names);
    return Sort(arrow::RecordBatch::Make(packed_, rows.size(), std::move(columns)));
  }

  Result<Rows> Read(Grouping grouping) {
    if (grouping != grouping_) {
      ARROW_ASSIGN_OR_RAISE(const Rows old, sorter_.Read());
      grouping_ = grouping;
      sorter_ = Sorter(context_, packed_, BufferBudget(context_));
      for (const auto& packed : *old) {
        ARROW_RETURN_NOT_OK(packed.status());
        ARROW_RETURN_NOT_OK(Sort(*packed));
      }
    }
    return sorter_.Read();
  }

  /// What the row is sorted by. False if it need not meet the others that have the same.
  bool OrderOf(const arrow::StringArray& keys, const int64_t* labels, int64_t row, std::string& order) const {
    const bool is_apart = keys.IsNull(row) || ((labels[row] & kLabelAppends) != 0 &&
                                               !grouping_.inserts_are_upserts && !grouping_.combines_inserts);
    const auto partition =
        __builtin_bswap32(static_cast<uint32_t>(grouping_.global ? 0 : labels[row] / kLabelsPerPartition));
    order.assign(reinterpret_cast<const char*>(&partition), sizeof(partition));
    if (!is_apart) order.append(1, '+').append(keys.GetView(row));
    return !is_apart;
  }

  StringsPtr KeysOf(const arrow::RecordBatch& packed) const {
    return AsStrings(packed.column(data_->num_fields()));
  }
  const int64_t* LabelsOf(const arrow::RecordBatch& packed) const {
    return packed.column_data(data_->num_fields() + 1)->GetValues<int64_t>(1);
  }

  InputRows Unpack(const arrow::RecordBatch& packed) const {
    InputRows rows{.keys = KeysOf(packed)};
    arrow::ArrayVector columns = packed.columns();
    if (std::ssize(columns) > data_->num_fields() + 2) rows.file_names = AsStrings(columns.back());
    columns.resize(data_->num_fields());
    rows.data = arrow::RecordBatch::Make(data_, packed.num_rows(), std::move(columns));
    absl::flat_hash_map<int64_t, int32_t> own_numbers;
    for (const int64_t label : std::span(LabelsOf(packed), packed.num_rows())) {
      rows.intents.push_back({{(label & kLabelDeletes) != 0, (label & kLabelForced) != 0},
                              (label & kLabelAppends) != 0 && !grouping_.inserts_are_upserts});
      if (paths_.empty()) continue;
      const auto [slot, is_new] =
          own_numbers.try_emplace(label / kLabelsPerPartition, static_cast<int32_t>(own_numbers.size()));
      if (is_new) rows.partitions.paths.push_back(paths_[slot->first]);
      rows.partitions.of_row.push_back(slot->second);
    }
    return rows;
  }

 private:
  static SchemaPtr PackedSchema(const InputRows& example) {
    arrow::FieldVector fields = example.data->schema()->fields();
    fields.push_back(arrow::field("key", arrow::utf8()));
    fields.push_back(arrow::field("label", arrow::int64()));
    if (example.file_names) fields.push_back(arrow::field("file", arrow::utf8()));
    return arrow::schema(std::move(fields));
  }

  Status Sort(const BatchPtr& packed) {
    const StringsPtr keys = KeysOf(*packed);
    const int64_t* labels = LabelsOf(*packed);
    arrow::BinaryBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Reserve(packed->num_rows()));
    std::string order;
    for (int64_t row = 0; row < packed->num_rows(); ++row) {
      OrderOf(*keys, labels, row, order);
      ARROW_RETURN_NOT_OK(builder.Append(order));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr orders, builder.Finish());
    return sorter_.Add(packed, orders);
  }

  Context context_;
  SchemaPtr data_;
  SchemaPtr packed_;
  Grouping grouping_;
  Sorter sorter_;
  std::vector<std::string> paths_;
  absl::flat_hash_map<std::string, int64_t> numbers_;
};

namespace {

class SortedChunks final : public ChunkReader {
 public:
  SortedChunks(const SortedInput& input, Rows sorted, Snapshot snapshot, bool global)
      : input_(input), sorted_(std::move(sorted)), snapshot_(std::move(snapshot)), global_(global) {}

  int64_t dropped() const override { return dropped_; }

  Result<std::optional<InputRows>> Next() override {
    std::vector<InputRows> parts;
    std::optional<std::string> last;  // The order of the last row, if more of its key may follow.
    for (int64_t bytes = 0;;) {
      BatchPtr packed = std::exchange(rest_, nullptr);
      if (!packed) ARROW_RETURN_NOT_OK(sorted_->ReadNext(&packed));
      if (!packed) break;
      const StringsPtr keys = input_.KeysOf(*packed);
      const int64_t* labels = input_.LabelsOf(*packed);
      std::string order;
      bytes += PlanningBytes(*packed);
      const bool is_full = !parts.empty() && bytes > PlanningBudget(snapshot_.context());
      int64_t taken = is_full ? 0 : packed->num_rows();
      while (taken < packed->num_rows() && input_.OrderOf(*keys, labels, taken, order) && order == last)
        ++taken;
      if (taken > 0) {
        parts.push_back(input_.Unpack(*packed->Slice(0, taken)));
        ARROW_RETURN_NOT_OK(parts.back().Retype(snapshot_.schema.data));
      }
      if (taken < packed->num_rows()) {
        rest_ = packed->Slice(taken);
        break;
      }
      last = input_.OrderOf(*keys, labels, taken - 1, order) ? std::optional(order) : std::nullopt;
      if (is_full) {
        ARROW_RETURN_NOT_OK(Thin(parts));
        bytes = PlanningBytes(*parts.front().data);
      }
    }
    if (parts.empty()) return std::optional<InputRows>();
    ARROW_ASSIGN_OR_RAISE(InputRows chunk, InputRows::Join(std::move(parts)));
    return std::optional(std::move(chunk));
  }

 private:
  /// Makes room while one key goes on and on.
  Status Thin(std::vector<InputRows>& parts) {
    ARROW_ASSIGN_OR_RAISE(const InputRows all, InputRows::Join(std::exchange(parts, {})));
    ARROW_ASSIGN_OR_RAISE(const MergeRules rules, MergeRules::Make(snapshot_));
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(),
                          Combine(snapshot_, rules, all, global_, /*more_follow=*/true));
    dropped_ += all.size() - parts.front().size();
    return Status::OK();
  }

  const SortedInput& input_;
  Rows sorted_;
  Snapshot snapshot_;
  bool global_;
  BatchPtr rest_;
  int64_t dropped_ = 0;
};

}  // namespace

Result<InputBatch> InputBatch::Read(const Snapshot& snapshot, std::vector<InputRows> head,
                                    InputReader& input) {
  const Context& context = snapshot.context();
  const PhaseTimer timer(context, "reading input");
  InputBatch batch;
  int64_t bytes = 0;
  for (const auto& part : head) bytes += PlanningBytes(*part.data);
  while (true) {
    if (!batch.sorted_ && bytes > PlanningBudget(context)) {
      ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(snapshot));
      batch.sorted_ = std::make_shared<SortedInput>(context, head.front(), Grouping::Of(snapshot, *index));
    }
    if (batch.sorted_) {
      for (InputRows& part : head) ARROW_RETURN_NOT_OK(batch.sorted_->Add(std::exchange(part, {})));
      head.clear();
    }
    ARROW_ASSIGN_OR_RAISE(auto rows, input.Next());
    if (!rows) break;
    bytes += PlanningBytes(*rows->data);
    head.push_back(std::move(*rows));
  }
  if (!head.empty()) {
    ARROW_ASSIGN_OR_RAISE(batch.rows_, InputRows::Join(std::move(head), context.options.threads));
  }
  return batch;
}

Result<std::unique_ptr<ChunkReader>> InputBatch::Chunks(const Snapshot& snapshot, const Index& index) {
  if (rows_) ARROW_RETURN_NOT_OK(rows_->Retype(snapshot.schema.data));
  if (!sorted_) return std::make_unique<WholeBatch>(rows_);
  ARROW_ASSIGN_OR_RAISE(Rows sorted, sorted_->Read(Grouping::Of(snapshot, index)));
  return std::make_unique<SortedChunks>(*sorted_, std::move(sorted), snapshot, index.IsGlobal());
}

}  // namespace cowl
