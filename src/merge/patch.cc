#include "merge/patch.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compare.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "base/short_copy.h"

namespace cowl {
namespace {

struct Run {
  const arrow::ArrayData* from;
  int64_t start;
  int64_t length;
};

std::vector<Run> RunsOf(const arrow::ArrayData& values, const arrow::ArrayData& new_values,
                        std::span<const Edit> edits) {
  std::vector<Run> runs;
  runs.reserve((2 * edits.size()) + 1);
  const auto add = [&](const arrow::ArrayData& from, int64_t start, int64_t length) {
    if (length == 0) return;
    if (!runs.empty() && runs.back().from == &from && runs.back().start + runs.back().length == start) {
      runs.back().length += length;
    } else {
      runs.push_back({&from, start, length});
    }
  };
  int64_t next = 0;
  for (const Edit& edit : edits) {
    add(values, next, edit.row - next);
    if (edit.source != Edit::kDrop) add(new_values, edit.source, 1);
    next = edit.row + 1;
  }
  add(values, next, values.length - next);
  return runs;
}

Result<BufferPtr> JoinValidity(const std::vector<Run>& runs, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, arrow::AllocateEmptyBitmap(length));
  int64_t at = 0;
  for (const Run& run : runs) {
    if (run.from->buffers[0]) {
      arrow::internal::CopyBitmap(run.from->buffers[0]->data(), run.from->offset + run.start, run.length,
                                  validity->mutable_data(), at);
    } else {
      arrow::bit_util::SetBitsTo(validity->mutable_data(), at, run.length, true);
    }
    at += run.length;
  }
  return validity;
}

Status JoinFixed(const std::vector<Run>& runs, int64_t length, int width, arrow::BufferVector& buffers) {
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer(length * width));
  uint8_t* out = buffers.back()->mutable_data();
  for (const Run& run : runs) {
    std::memcpy(out, run.from->GetValues<uint8_t>(1, (run.from->offset + run.start) * width),
                run.length * width);
    out += run.length * width;
  }
  return Status::OK();
}

void ShiftOffsets(const int32_t* __restrict from, int64_t count, int32_t shift, int32_t* __restrict to) {
  constexpr int64_t kBlock = 8;  // The compiler turns a loop of a fixed size into vector instructions.
  if (count < kBlock) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i] + shift;
    return;
  }
  for (int64_t next = 0; next < count; next += kBlock) {
    const int64_t start = std::min(next, count - kBlock);
    for (int64_t i = 0; i < kBlock; ++i) to[start + i] = from[start + i] + shift;
  }
}

Status JoinStrings(const std::vector<Run>& runs, int64_t length, arrow::BufferVector& buffers) {
  int64_t bytes = 0;
  for (const Run& run : runs) {
    const int32_t* offsets = run.from->GetValues<int32_t>(1) + run.start;
    bytes += offsets[run.length] - offsets[0];
  }
  if (bytes > std::numeric_limits<int32_t>::max()) {
    return Status::CapacityError("a row group would hold more than 2 GiB in one column");
  }
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer((length + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer(bytes));
  auto* out = buffers[1]->mutable_data_as<int32_t>();
  int32_t at = 0;
  for (const Run& run : runs) {
    const int32_t* offsets = run.from->GetValues<int32_t>(1) + run.start;
    const int32_t shift = at - offsets[0];
    ShiftOffsets(offsets, run.length, shift, out);
    out += run.length;
    const int32_t size = offsets[run.length] - offsets[0];
    if (size > 0)
      std::memcpy(buffers[2]->mutable_data() + at, run.from->buffers[2]->data() + offsets[0], size);
    at += size;
  }
  *out = at;
  return Status::OK();
}

/// For any type: gathers from the old values followed by the new ones that are used.
Result<ArrayPtr> PatchByTake(const ArrayPtr& values, const ArrayPtr& new_values,
                             std::span<const Edit> edits) {
  std::vector<int64_t> used;
  std::vector<int64_t> rows;
  auto edit = edits.begin();
  for (int64_t row = 0; row < values->length(); ++row) {
    if (edit == edits.end() || edit->row != row) {
      rows.push_back(row);
      continue;
    }
    if (edit->source != Edit::kDrop) {
      rows.push_back(values->length() + std::ssize(used));
      used.push_back(edit->source);
    }
    ++edit;
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr replacements, TakeRows(new_values, used));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr both, Concat({values, replacements}, values->type()));
  return TakeRows(both, rows);
}

/// The bytes of a buffer that has no other owner, and whose memory is its own. Null otherwise.
char* OwnBytes(const BufferPtr& buffer) {
  if (buffer.use_count() != 1) return nullptr;
  const BufferPtr parent = buffer->parent();
  auto* owner = dynamic_cast<arrow::ResizableBuffer*>(parent ? parent.get() : buffer.get());
  if (owner == nullptr || parent.use_count() > 2) return nullptr;
  return owner->mutable_data_as<char>() + (buffer->data() - owner->data());
}

/// The values of a flat column, as bytes.
class FlatValues {
 public:
  explicit FlatValues(const arrow::ArrayData& data)
      : width_(data.type->byte_width()),
        offsets_(width_ > 0 ? nullptr : data.GetValues<int32_t>(1)),
        start_(width_ > 0 ? data.GetValues<char>(1, data.offset * width_) : data.GetValues<char>(2, 0)) {}

  [[gnu::always_inline]] std::string_view operator[](int64_t row) const {
    if (offsets_ == nullptr) return {start_ + (row * width_), start_ + ((row + 1) * width_)};
    return {start_ + offsets_[row], start_ + offsets_[row + 1]};
  }

 private:
  int64_t width_;
  const int32_t* offsets_;
  const char* start_;
};

bool IsPatchedInRuns(const arrow::DataType& type) {
  return arrow::is_binary_like(type.id()) || type.byte_width() > 0;
}

}  // namespace

bool ChangesNothing(const arrow::Array& values, const arrow::Array& new_values, std::span<const Edit> edits) {
  if (!IsPatchedInRuns(*values.type())) {
    const auto exactly = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
    return std::ranges::all_of(edits, [&](const Edit& edit) {
      return values.RangeEquals(new_values, edit.row, edit.row + 1, edit.source, exactly);
    });
  }
  const FlatValues older(*values.data());
  const FlatValues newer(*new_values.data());
  return std::ranges::all_of(edits, [&](const Edit& edit) {
    const bool is_valid = values.IsValid(edit.row);
    return is_valid == new_values.IsValid(edit.source) &&
           (!is_valid || older[edit.row] == newer[edit.source]);
  });
}

Result<ArrayPtr> PatchOwn(ArrayPtr values, const ArrayPtr& new_values, std::span<const Edit> edits) {
  const bool is_own = values.use_count() == 1 && values->data().use_count() == 1;
  char* const bytes =
      is_own && IsPatchedInRuns(*values->type()) ? OwnBytes(values->data()->buffers.back()) : nullptr;
  if (bytes == nullptr) return Patch(values, new_values, edits);
  const FlatValues older(*values->data());
  const FlatValues newer(*new_values->data());
  const auto fits = [&](const Edit& edit) {
    return edit.source != Edit::kDrop && older[edit.row].size() == newer[edit.source].size();
  };
  if (!std::ranges::all_of(edits, fits)) return Patch(values, new_values, edits);

  const std::shared_ptr<arrow::ArrayData> data = std::exchange(values, nullptr)->data();
  const char* const start = data->buffers.back()->data_as<char>();
  for (const Edit& edit : edits) CopyShort(newer[edit.source], bytes + (older[edit.row].data() - start));
  if (data->GetNullCount() > 0 || new_values->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(data->buffers[0],
                          JoinValidity({{data.get(), -data->offset, data->offset + data->length}},
                                       data->offset + data->length));
    for (const Edit& edit : edits) {
      arrow::bit_util::SetBitTo(data->buffers[0]->mutable_data(), data->offset + edit.row,
                                new_values->IsValid(edit.source));
    }
    data->null_count = arrow::kUnknownNullCount;
  }
  return arrow::MakeArray(data);
}

Result<ArrayPtr> Patch(const ArrayPtr& values, const ArrayPtr& new_values, std::span<const Edit> edits) {
  if (edits.empty()) return values;
  const TypePtr& type = values->type();
  const bool is_text = arrow::is_binary_like(type->id());
  if (!IsPatchedInRuns(*type)) return PatchByTake(values, new_values, edits);

  const std::vector<Run> runs = RunsOf(*values->data(), *new_values->data(), edits);
  int64_t length = 0;
  for (const Run& run : runs) length += run.length;
  arrow::BufferVector buffers(1);
  if (values->null_count() > 0 || new_values->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(buffers[0], JoinValidity(runs, length));
  }
  ARROW_RETURN_NOT_OK(is_text ? JoinStrings(runs, length, buffers)
                              : JoinFixed(runs, length, type->byte_width(), buffers));
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, std::move(buffers)));
}

}  // namespace cowl
