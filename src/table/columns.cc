#include "table/columns.h"

#include <algorithm>
#include <set>

#include <arrow/array/array_nested.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "format/avro_schema.h"

namespace cowl {
namespace {

Result<TypePtr> StorableType(const TypePtr& type);

Result<FieldPtr> StorableField(const arrow::Field& field, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(TypePtr type, StorableType(field.type()));
  std::shared_ptr<const arrow::KeyValueMetadata> comment;
  if (field.metadata() && field.metadata()->Contains(kCommentKey)) {
    comment = arrow::key_value_metadata({std::string(kCommentKey)}, {*field.metadata()->Get(kCommentKey)});
  }
  return arrow::field(name, std::move(type), field.nullable(), std::move(comment));
}

Result<arrow::FieldVector> StorableFields(const arrow::FieldVector& fields) {
  arrow::FieldVector result;
  std::set<std::string> names;
  for (const auto& field : fields) {
    const std::string place = "column " + Quoted(field->name());
    if (!names.insert(Lower(field->name())).second) return InvalidInput(place, " appears twice");
    ARROW_ASSIGN_OR_RAISE(result.emplace_back(), At(place, StorableField(*field, field->name())));
  }
  return result;
}

Result<TypePtr> StorableDecimal(const arrow::DecimalType& type) {
  const int scale = std::max(type.scale(), 0);
  const int precision = std::max(type.precision() - std::min(type.scale(), 0), scale);
  if (precision > 38) return InvalidInput("Spark's decimals have at most 38 digits, not ", precision);
  return arrow::decimal128(precision, scale);
}

Result<TypePtr> StorableType(const TypePtr& type) {
  using arrow::Type;
  const Type::type id = type->id();
  if (arrow::is_decimal(id)) return StorableDecimal(static_cast<const arrow::DecimalType&>(*type));
  switch (id) {
    case Type::BOOL:
    case Type::FLOAT:
    case Type::DOUBLE:
      return type;
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::UINT8:
    case Type::UINT16:
      return arrow::int32();
    case Type::INT64:
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::NA:  // A column of nothing but nulls: text can hold whatever comes later.
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DATE32:
    case Type::DATE64:
      return arrow::date32();
    case Type::TIMESTAMP: {
      const bool is_local = static_cast<const arrow::TimestampType&>(*type).timezone().empty();
      return arrow::timestamp(arrow::TimeUnit::MICRO, is_local ? "" : "UTC");
    }
    case Type::DICTIONARY:
      return StorableType(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::RUN_END_ENCODED:
      return StorableType(type->field(1)->type());
    case Type::EXTENSION:
      return StorableType(static_cast<const arrow::ExtensionType&>(*type).storage_type());
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW: {
      ARROW_ASSIGN_OR_RAISE(FieldPtr element, StorableField(*type->field(0), "element"));
      return arrow::list(std::move(element));
    }
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      ARROW_ASSIGN_OR_RAISE(const TypePtr key, StorableType(map.key_type()));
      if (key->id() != Type::STRING)
        return InvalidInput("Hudi's maps have string keys, not ", TypeName(*key));
      ARROW_ASSIGN_OR_RAISE(FieldPtr value, StorableField(*map.item_field(), "value"));
      return arrow::map(key, std::move(value));
    }
    case Type::STRUCT: {
      if (type->num_fields() == 0) return InvalidInput("a struct needs at least one field");
      ARROW_ASSIGN_OR_RAISE(const auto fields, StorableFields(type->fields()));
      return arrow::struct_(fields);
    }
    default:
      return InvalidInput("Hudi cannot store the type ", type->ToString(),
                          arrow::is_time(type->id()) ? "; declare the column as a string" : "");
  }
}

}  // namespace

SchemaPtr WithMetaColumns(const arrow::Schema& schema) {
  arrow::FieldVector fields;
  for (const auto name : kMetaColumnNames) fields.push_back(arrow::field(std::string(name), arrow::utf8()));
  std::ranges::copy(WithoutMetaColumns(schema)->fields(), std::back_inserter(fields));
  return arrow::schema(std::move(fields));
}

SchemaPtr WithoutMetaColumns(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  std::erase_if(fields, [](const FieldPtr& field) { return IsMetaColumn(field->name()); });
  return arrow::schema(std::move(fields));
}

Result<SchemaPtr> StorableSchema(const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(auto fields, StorableFields(WithoutMetaColumns(schema)->fields()));
  if (fields.empty()) return InvalidInput("a table needs at least one column");
  for (const auto& field : fields) {
    if (IsMetaColumn(Lower(field->name())) || field->name() == "_hoodie_operation") {
      return InvalidInput("column ", Quoted(field->name()), ": Hudi keeps that name for itself");
    }
    if (field->name() == kDeleteMarkerColumn && field->type()->id() != arrow::Type::BOOL) {
      return InvalidInput("column ", Quoted(field->name()), " must be boolean");
    }
  }
  // The way through Avro checks the names, and gives exactly the types that reading the table will give.
  ARROW_ASSIGN_OR_RAISE(const std::string avro, SchemaToAvro(arrow::Schema(std::move(fields)), "table"));
  return SchemaFromAvro(avro);
}

int FindField(const arrow::FieldVector& fields, std::string_view name) {
  int alike = -1;
  int alike_count = 0;
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (fields[i]->name() == name) return i;
    if (EqualsIgnoreCase(fields[i]->name(), name)) {
      alike = i;
      ++alike_count;
    }
  }
  return alike_count == 1 ? alike : -1;
}

Status UnknownColumn(const arrow::FieldVector& fields, std::string_view name, std::string_view parent) {
  const std::string prefix = parent.empty() ? "" : std::string(parent) + ".";
  std::vector<std::string> names;
  for (const auto& field : fields) names.push_back(field->name());
  return InvalidInput("unknown column ", Quoted(prefix + std::string(name)), Suggestion(name, names));
}

Result<ColumnPath> ColumnPath::Resolve(const arrow::Schema& schema, std::string_view dotted_name) {
  if (FindField(schema.fields(), dotted_name) >= 0) return FromSteps(schema, {std::string(dotted_name)});
  const auto steps = Split(dotted_name, '.');
  return FromSteps(schema, {steps.begin(), steps.end()});
}

Result<ColumnPath> ColumnPath::FromSteps(const arrow::Schema& schema, const std::vector<std::string>& steps) {
  ColumnPath path;
  for (const auto& step : steps) {
    if (path.type && path.type->id() != arrow::Type::STRUCT) {
      return InvalidInput("column ", Quoted(path.name), " is ", TypeName(*path.type), " and has no field ",
                          Quoted(step));
    }
    const arrow::FieldVector& fields = path.type ? path.type->fields() : schema.fields();
    const int index = FindField(fields, step);
    if (index < 0) return UnknownColumn(fields, step, path.name);
    if (path.type) {
      path.children.push_back(index);
      path.name += '.';
    } else {
      path.column = index;
    }
    path.name += fields[index]->name();
    path.type = fields[index]->type();
  }
  return path;
}

Result<ArrayPtr> ColumnPath::Extract(const ArrayPtr& top_level) const {
  ArrayPtr values = top_level;
  for (const int child : children) {
    ARROW_ASSIGN_OR_RAISE(values, static_cast<const arrow::StructArray&>(*values).GetFlattenedField(child));
  }
  return values;
}

}  // namespace cowl
