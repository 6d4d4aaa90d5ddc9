#include <algorithm>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/errors.h"
#include "base/text.h"
#include "table/columns.h"
#include "table/schema_editor.h"

namespace cowl {
namespace {

using arrow::Type;
using Shape = SchemaNode::Shape;

TypePtr Decoded(const TypePtr& type) {
  if (type->id() == Type::DICTIONARY) {
    return Decoded(static_cast<const arrow::DictionaryType&>(*type).value_type());
  }
  if (type->id() == Type::EXTENSION) {
    return Decoded(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  }
  return type->id() == Type::RUN_END_ENCODED ? Decoded(type->field(1)->type()) : type;
}

/// The digits before and after the point that hold every value of an integer or decimal type.
std::pair<int, int> Digits(const arrow::DataType& type) {
  if (type.id() != Type::DECIMAL128) return {type.id() == Type::INT32 ? 10 : 19, 0};
  const auto& decimal = static_cast<const arrow::DecimalType&>(type);
  return {decimal.precision() - decimal.scale(), decimal.scale()};
}

/// The type that a column takes on for values of another.
TypePtr Promoted(const TypePtr& column, const TypePtr& values) {
  const bool is_exact = arrow::is_integer(column->id()) || column->id() == Type::DECIMAL128;
  if (is_exact && values->id() == Type::DECIMAL128) {
    const int whole = std::max(Digits(*column).first, Digits(*values).first);
    const int scale = std::max(Digits(*column).second, Digits(*values).second);
    return whole + scale <= 38 ? arrow::decimal128(whole + scale, scale) : column;
  }
  // Text for a date or a decimal is more likely a way to write one than a wish to give the type up.
  const bool widens = arrow::is_numeric(column->id()) && values->id() != Type::DECIMAL128 &&
                      WideningOf(*column, *values) != Widening::kRefused;
  return widens ? values : column;
}

Status MergeFields(SchemaEditor& editor, SchemaNode& parent, const arrow::FieldVector& fields,
                   const std::string& prefix);

Status Merge(SchemaEditor& editor, SchemaNode& node, const arrow::Field& incoming, const std::string& path) {
  const TypePtr decoded = Decoded(incoming.type());
  const arrow::DataType& type = *decoded;
  if (node.shape == Shape::kStruct && type.id() == Type::STRUCT) {
    return MergeFields(editor, node, type.fields(), path + ".");
  }
  if (node.shape == Shape::kMap && type.id() == Type::MAP) {
    return Merge(editor, node.parts.back(), *static_cast<const arrow::MapType&>(type).item_field(),
                 path + ".value");
  }
  if (node.shape == Shape::kList && (arrow::is_list(type.id()) || arrow::is_list_view(type.id()))) {
    return Merge(editor, node.parts.back(), *type.field(0), path + ".element");
  }
  if (node.shape != Shape::kLeaf || type.id() == Type::NA || arrow::is_nested(type.id())) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const SchemaNode values, SchemaNode::FromField(incoming));
  const TypePtr promoted = Promoted(node.type, type.id() == Type::UINT64 ? arrow::int64() : values.type);
  // Any other change would spell keys and paths anew, or order rows another way.
  if (promoted->id() != Type::INT64 && !editor.RoleOf(path).empty()) return Status::OK();
  return editor.Retype(node, path, promoted);
}

/// A new field goes before the next of `fields` that the table has already, and else last.
Status MergeFields(SchemaEditor& editor, SchemaNode& parent, const arrow::FieldVector& fields,
                   const std::string& prefix) {
  std::vector<SchemaNode> waiting;
  const auto place = [&](int64_t at) {
    parent.parts.insert(parent.parts.begin() + at, waiting.begin(), waiting.end());
    waiting.clear();
  };
  for (const FieldPtr& field : fields) {
    const int index = parent.Find(field->name());
    if (index >= 0) {
      ARROW_RETURN_NOT_OK(Merge(editor, parent.parts[index], *field, prefix + parent.parts[index].name));
      place(index);
    } else if (std::ranges::any_of(
                   waiting, [&](const auto& node) { return EqualsIgnoreCase(node.name, field->name()); })) {
      return InvalidInput("column ", Quoted(prefix + field->name()), " appears twice");
    } else {
      ARROW_ASSIGN_OR_RAISE(waiting.emplace_back(), SchemaNode::FromField(*field));
    }
  }
  place(std::ssize(parent.parts));
  return Status::OK();
}

}  // namespace

Result<SchemaStep> EvolveSchema(const TableConfig& config, std::string_view avro, std::string_view with_ids,
                                const arrow::Schema& incoming) {
  ARROW_ASSIGN_OR_RAISE(SchemaEditor editor, SchemaEditor::Open(config, avro, with_ids));
  arrow::FieldVector fields = WithoutMetaColumns(incoming)->fields();
  std::erase_if(fields, [&](const FieldPtr& field) {
    const bool only_in_paths =
        config.drop_partition_columns && editor.RoleOf(field->name()) == "partitioning";
    const bool only_marks_deletes =
        field->name() == kDeleteMarkerColumn && editor.root().Find(field->name()) < 0;
    return only_in_paths || only_marks_deletes || field->name() == kRowActionColumn;
  });
  ARROW_RETURN_NOT_OK(MergeFields(editor, editor.root(), fields, ""));
  return editor.Finish();
}

}  // namespace cowl
