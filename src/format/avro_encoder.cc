#include <algorithm>
#include <cstring>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/avro_columns.h"
#include "format/decimal_bytes.h"

namespace cowl {

/// Writes values of one Arrow array as one Avro type.
class AvroEncoder::Column {
 public:
  using DataPtr = std::shared_ptr<arrow::ArrayData>;

  /// The first value that could not be written.
  struct Failure {
    const Column* column = nullptr;
    const char* reason = nullptr;
  };

  /// A null `data` stands for a column of nulls.
  static Result<Column> Make(const AvroType& declared, DataPtr data, std::string path) {
    Column column(declared, std::move(data), std::move(path));
    if (column.data_) ARROW_RETURN_NOT_OK(column.Bind());
    return column;
  }

  const std::string& path() const { return path_; }

  void Write(int64_t row, ByteWriter& out, Failure& failure) const {
    if (IsNull(row)) {
      if (declared_->null_branch >= 0) return out.ZigZag(declared_->null_branch);
      if (declared_->kind != AvroKind::kNull) failure = {this, "cannot be null"};
      return;
    }
    if (declared_ != type_) out.Byte(declared_->null_branch == 0 ? 2 : 0);
    row += data_->offset;
    switch (type_->kind) {
      case AvroKind::kNull:
        return;
      case AvroKind::kBoolean:
        return out.Byte(arrow::bit_util::GetBit(values_, row) ? 1 : 0);
      case AvroKind::kInt:
        return out.ZigZag(Value<int32_t>(row));
      case AvroKind::kLong:
        return out.ZigZag(Value<int64_t>(row));
      case AvroKind::kFloat:
        return out.LittleEndian(Value<float>(row));
      case AvroKind::kDouble:
        return out.LittleEndian(Value<double>(row));
      case AvroKind::kString:
        return out.SizedBytes(Text(row));
      case AvroKind::kBytes:
        return type_->is_decimal() ? out.SizedBytes(DecimalToBytes(Value<Int128>(row)))
                                   : out.SizedBytes(Text(row));
      case AvroKind::kFixed:
        return type_->is_decimal() ? WriteFixed(DecimalToBytes(Value<Int128>(row), type_->size), out, failure)
                                   : WriteFixed(Text(row), out, failure);
      case AvroKind::kEnum:
        return WriteSymbol(Text(row), out, failure);
      case AvroKind::kArray:
      case AvroKind::kMap:
        return WriteItems(row, out, failure);
      case AvroKind::kRecord:
        for (const Column& child : children_) child.Write(row, out, failure);
        return;
      case AvroKind::kUnion:
        return WriteMember(row, out, failure);
    }
  }

 private:
  Column(const AvroType& declared, DataPtr data, std::string path)
      : declared_(&declared), type_(&WithoutNull(declared)), data_(std::move(data)), path_(std::move(path)) {
    if (data_ && data_->type->id() == arrow::Type::NA) data_ = nullptr;
  }

  Result<bool> TypeFits() const {
    const arrow::DataType& actual = *data_->type;
    if (type_->kind == AvroKind::kArray) return actual.id() == arrow::Type::LIST;
    if (type_->kind == AvroKind::kMap) return actual.id() == arrow::Type::MAP;
    if (type_->kind >= AvroKind::kRecord) return actual.id() == arrow::Type::STRUCT;
    ARROW_ASSIGN_OR_RAISE(const FieldPtr expected, ArrowFieldOf({.name = path_, .type = type_}));
    return actual.Equals(*expected->type());
  }

  Status Bind() {
    ARROW_ASSIGN_OR_RAISE(const bool fits, TypeFits());
    if (!fits) {
      return InvalidInput("column ", Quoted(path_), " is ", data_->type->ToString(),
                          ", but its Avro type is ",
                          type_->logical_type.empty() ? type_->name : type_->logical_type);
    }
    validity_ = data_->GetValuesSafe<uint8_t>(0, 0);
    if (data_->buffers.size() > 1) values_ = data_->GetValuesSafe<uint8_t>(1, 0);
    if (data_->buffers.size() > 2) text_ = data_->GetValuesSafe<char>(2, 0);

    if (type_->kind == AvroKind::kArray) return AddChild(*type_->element, data_->child_data[0], "element");
    if (type_->kind == AvroKind::kMap) {
      static const AvroType kKey{.kind = AvroKind::kString, .name = "string"};
      const arrow::ArrayData& entries = *data_->child_data[0];
      ARROW_RETURN_NOT_OK(
          AddChild(kKey, entries.child_data[0]->Slice(entries.offset, entries.length), "key"));
      return AddChild(*type_->element, entries.child_data[1]->Slice(entries.offset, entries.length), "value");
    }
    for (const AvroType::Field& field : type_->fields)
      ARROW_RETURN_NOT_OK(AddMember(*field.type, field.name));
    for (const AvroType* branch : type_->branches) {
      if (branch->kind == AvroKind::kNull) continue;
      ARROW_RETURN_NOT_OK(AddMember(*branch, "member" + std::to_string(children_.size())));
    }
    return Status::OK();
  }

  Status AddMember(const AvroType& type, const std::string& name) {
    const int index = static_cast<const arrow::StructType&>(*data_->type).GetFieldIndex(name);
    return AddChild(type, index >= 0 ? data_->child_data[index] : nullptr, name);
  }

  Status AddChild(const AvroType& type, DataPtr data, const std::string& name) {
    ARROW_ASSIGN_OR_RAISE(Column child,
                          Make(type, std::move(data), path_.empty() ? name : path_ + "." + name));
    children_.push_back(std::move(child));
    return Status::OK();
  }

  bool IsNull(int64_t row) const {
    return !data_ || (validity_ != nullptr && !arrow::bit_util::GetBit(validity_, data_->offset + row));
  }

  template <typename T>
  T Value(int64_t slot) const {
    T value;
    std::memcpy(&value, values_ + (slot * sizeof(T)), sizeof(T));
    return value;
  }

  std::string_view Text(int64_t slot) const {
    return {text_ + Value<int32_t>(slot), text_ + Value<int32_t>(slot + 1)};
  }

  void WriteFixed(std::string_view bytes, ByteWriter& out, Failure& failure) const {
    if (std::ssize(bytes) != type_->size) failure = {this, "has a value that is not of its fixed size"};
    out.Bytes(bytes);
  }

  void WriteSymbol(std::string_view symbol, ByteWriter& out, Failure& failure) const {
    const auto found = std::ranges::find(type_->symbols, symbol);
    if (found == type_->symbols.end()) failure = {this, "has a value that is not among its enum's symbols"};
    out.ZigZag(found - type_->symbols.begin());
  }

  void WriteItems(int64_t slot, ByteWriter& out, Failure& failure) const {
    const auto begin = Value<int32_t>(slot);
    const auto end = Value<int32_t>(slot + 1);
    if (end > begin) out.ZigZag(end - begin);
    for (int32_t item = begin; item < end; ++item) {
      for (const Column& child : children_) child.Write(item, out, failure);
    }
    out.ZigZag(0);
  }

  void WriteMember(int64_t slot, ByteWriter& out, Failure& failure) const {
    const auto member =
        std::ranges::find_if(children_, [&](const Column& child) { return !child.IsNull(slot); });
    if (member == children_.end()) {
      failure = {this, "is a union, and needs one member that is not null"};
      return;
    }
    const int64_t index = member - children_.begin();
    out.ZigZag(type_->null_branch >= 0 && index >= type_->null_branch ? index + 1 : index);
    member->Write(slot, out, failure);
  }

  const AvroType* declared_;
  const AvroType* type_;
  DataPtr data_;
  std::string path_;
  const uint8_t* validity_ = nullptr;
  const uint8_t* values_ = nullptr;  ///< Or offsets.
  const char* text_ = nullptr;
  std::vector<Column> children_;
};

Result<AvroEncoder> AvroEncoder::Make(const AvroType& record, const arrow::RecordBatch& rows) {
  auto data = arrow::ArrayData::Make(arrow::struct_(rows.schema()->fields()), rows.num_rows(), {nullptr},
                                     rows.column_data(), 0);
  ARROW_ASSIGN_OR_RAISE(Column root, Column::Make(record, std::move(data), ""));
  return AvroEncoder(std::make_shared<const Column>(std::move(root)));
}

Status AvroEncoder::Encode(int64_t row, ByteWriter& out) const {
  Column::Failure failure;
  root_->Write(row, out, failure);
  if (failure.column == nullptr) return Status::OK();
  return BadRow(row, "column " + Quoted(failure.column->path()) + " " + failure.reason);
}

}  // namespace cowl
