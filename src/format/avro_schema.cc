#include "format/avro_schema.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "format/avro_type.h"
#include "format/meta_columns.h"
#include "format/utf8.h"

namespace cowl {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string Dump(const OrderedJson& json) {
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

bool IsAsciiDigit(char32_t c) { return c >= '0' && c <= '9'; }
bool IsAsciiLetter(char32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

/// Java's Avro takes the letters of any script in a name. These are the scripts that have no combining marks.
bool IsNameLetter(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 17> kLetters = {{{0xC0, 0xD6},
                                                                       {0xD8, 0xF6},
                                                                       {0xF8, 0x2C1},
                                                                       {0x388, 0x3F5},
                                                                       {0x400, 0x481},
                                                                       {0x48A, 0x52F},
                                                                       {0x531, 0x556},
                                                                       {0x561, 0x587},
                                                                       {0x5D0, 0x5EA},
                                                                       {0x620, 0x64A},
                                                                       {0x10D0, 0x10FA},
                                                                       {0x1E00, 0x1EFF},
                                                                       {0x3041, 0x3096},
                                                                       {0x30A1, 0x30FA},
                                                                       {0x30FC, 0x30FF},
                                                                       {0x4E00, 0x9FA5},
                                                                       {0xAC00, 0xD7A3}}};
  return IsAsciiLetter(c) ||
         std::ranges::any_of(kLetters, [c](auto range) { return c >= range.first && c <= range.second; });
}

bool IsAvroName(std::string_view name) {
  if (name.empty() || IsAsciiDigit(name.front())) return false;
  while (!name.empty()) {
    const char32_t c = TakeCodePoint(name);
    if (!IsNameLetter(c) && !IsAsciiDigit(c)) return false;
  }
  return true;
}

/// As Hudi does it: two underscores for each character that cannot stand where it is.
std::string SanitizedName(std::string_view name) {
  std::string result;
  while (!name.empty()) {
    const char32_t c = TakeCodePoint(name);
    const bool keep = IsAsciiLetter(c) || (IsAsciiDigit(c) && !result.empty());
    result += keep ? std::string(1, static_cast<char>(c)) : "__";
  }
  return result.empty() ? "__" : result;
}

OrderedJson Logical(const char* type, const std::string& logical_type) {
  return {{"type", type}, {"logicalType", logical_type}};
}

OrderedJson TimestampToAvro(const arrow::TimestampType& type) {
  const bool is_millis = type.unit() == arrow::TimeUnit::MILLI;
  const char* name = is_millis ? "timestamp-millis" : "timestamp-micros";
  if (type.unit() == arrow::TimeUnit::NANO) name = "timestamp-nanos";
  return Logical("long", std::string(type.timezone().empty() ? "local-" : "") + name);
}

Result<OrderedJson> FieldTypeToAvro(const arrow::Field& field, const std::string& name,
                                    const std::string& space);

Result<OrderedJson> RecordToAvro(const arrow::FieldVector& fields, const std::string& name,
                                 const std::string& space) {
  OrderedJson items = OrderedJson::array();
  for (const FieldPtr& field : fields) {
    const std::string place = "column " + Quoted(field->name());
    if (!IsAvroName(field->name())) {
      return InvalidInput(place, ": Hudi needs a name of letters, digits and '_' that starts with no digit");
    }
    OrderedJson item = {{"name", field->name()}};
    ARROW_ASSIGN_OR_RAISE(item["type"],
                          At(place, FieldTypeToAvro(*field, field->name(), AvroFullName(name, space))));
    if (field->metadata() && field->metadata()->Contains(kCommentKey)) {
      item["doc"] = *field->metadata()->Get(kCommentKey);
    }
    if (field->nullable()) item["default"] = nullptr;
    items.push_back(std::move(item));
  }
  return OrderedJson{{"type", "record"}, {"name", name}, {"namespace", space}, {"fields", std::move(items)}};
}

/// `name` and `space` are for the record or decimal that `type` is or holds.
Result<OrderedJson> TypeToAvro(const arrow::DataType& type, const std::string& name,
                               const std::string& space) {
  switch (type.id()) {
    case arrow::Type::NA:
      return OrderedJson("null");
    case arrow::Type::BOOL:
      return OrderedJson("boolean");
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
      return OrderedJson("int");
    case arrow::Type::INT64:
      return OrderedJson("long");
    case arrow::Type::FLOAT:
      return OrderedJson("float");
    case arrow::Type::DOUBLE:
      return OrderedJson("double");
    case arrow::Type::STRING:
      return OrderedJson("string");
    case arrow::Type::BINARY:
      return OrderedJson("bytes");
    case arrow::Type::DATE32:
      return Logical("int", "date");
    case arrow::Type::TIMESTAMP:
      return TimestampToAvro(static_cast<const arrow::TimestampType&>(type));
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      if (decimal.scale() < 0 || decimal.scale() > decimal.precision()) break;
      return OrderedJson{{"type", "fixed"},
                         {"name", "fixed"},
                         {"namespace", AvroFullName(name, space)},
                         {"size", arrow::DecimalType::DecimalSize(decimal.precision())},
                         {"logicalType", "decimal"},
                         {"precision", decimal.precision()},
                         {"scale", decimal.scale()}};
    }
    case arrow::Type::LIST: {
      ARROW_ASSIGN_OR_RAISE(OrderedJson items, FieldTypeToAvro(*type.field(0), name, space));
      return OrderedJson{{"type", "array"}, {"items", std::move(items)}};
    }
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      if (map.key_type()->id() != arrow::Type::STRING) return InvalidInput("Hudi's maps have string keys");
      ARROW_ASSIGN_OR_RAISE(OrderedJson values, FieldTypeToAvro(*map.item_field(), name, space));
      return OrderedJson{{"type", "map"}, {"values", std::move(values)}};
    }
    case arrow::Type::STRUCT:
      return RecordToAvro(type.fields(), name, space);
    default:
      break;
  }
  return InvalidInput("Hudi cannot store the type ", type.ToString());
}

Result<OrderedJson> FieldTypeToAvro(const arrow::Field& field, const std::string& name,
                                    const std::string& space) {
  ARROW_ASSIGN_OR_RAISE(OrderedJson type, TypeToAvro(*field.type(), name, space));
  if (!field.nullable() || field.type()->id() == arrow::Type::NA) return type;
  return OrderedJson::array({"null", std::move(type)});
}

/// Avro defines a named type at its first use and names it afterwards. When fields go, a definition may have
/// to move to the first use that is left. All JSON here has passed ParseAvroType.
class Relinker {
 public:
  /// Takes note of the definitions in `type`, and mends it to follow the types that were kept before it.
  void Keep(OrderedJson& type, const std::string& space) { Visit(type, space, true); }
  void Drop(OrderedJson& type, const std::string& space) { Visit(type, space, false); }

 private:
  void Visit(OrderedJson& type, std::string space, bool keep) {
    if (type.is_array()) {
      for (OrderedJson& branch : type) Visit(branch, space, keep);
      return;
    }
    const std::string word = (type.is_string() ? type : type["type"]).get<std::string>();
    if (type.is_object() && (word == "array" || word == "map")) {
      return Visit(type[word == "map" ? "values" : "items"], space, keep);
    }
    if (type.is_string() || (word != "record" && word != "error" && word != "enum" && word != "fixed")) {
      auto found = dropped_.find(AvroFullName(word, space));
      if (found == dropped_.end()) found = dropped_.find(word);
      if (!keep || found == dropped_.end() || kept_.contains(found->first)) return;
      type = found->second;
    }
    if (type.contains("namespace") && type["namespace"].is_string()) space = type["namespace"];
    const std::string name = AvroFullName(type["name"].get<std::string>(), space);
    if (!keep) {
      (dropped_[name] = type)["namespace"] = AvroNamespace(name);
    } else if (!kept_.insert(name).second) {
      type = name;
      return;
    }
    if (type["type"] == "enum" || type["type"] == "fixed") return;
    for (OrderedJson& field : type["fields"]) Visit(field["type"], std::string(AvroNamespace(name)), keep);
  }

  std::map<std::string, OrderedJson> dropped_;
  std::set<std::string> kept_;
};

/// The record with `first` and then those of its own fields that `keep` accepts.
Result<std::string> Rebuild(std::string_view json, OrderedJson first,
                            const std::function<bool(std::string_view)>& keep) {
  ARROW_ASSIGN_OR_RAISE(const AvroTypePtr type, ParseAvroRecord(json));
  OrderedJson record = OrderedJson::parse(json);
  if (record.is_array())
    record = OrderedJson(record.front().contains("fields") ? record.front() : record.back());
  const std::string space(AvroNamespace(type->name));
  Relinker relinker;
  for (OrderedJson& field : record["fields"]) {
    if (keep(field["name"].get<std::string>())) {
      relinker.Keep(field["type"], space);
      first.push_back(std::move(field));
    } else {
      relinker.Drop(field["type"], space);
    }
  }
  record["fields"] = std::move(first);
  return Dump(record);
}

bool IsUserField(std::string_view name) { return !IsMetaColumn(name); }

}  // namespace

Result<std::string> SchemaToAvro(const arrow::Schema& schema, std::string_view table_name) {
  const std::string name = SanitizedName(table_name);
  ARROW_ASSIGN_OR_RAISE(const OrderedJson record,
                        RecordToAvro(schema.fields(), name + "_record", "hoodie." + name));
  return Dump(record);
}

Result<std::string> AvroWithMetaColumns(std::string_view json) {
  OrderedJson meta = OrderedJson::array();
  for (const std::string_view name : kMetaColumnNames) {
    meta.push_back({{"name", name},
                    {"type", OrderedJson::array({"null", "string"})},
                    {"doc", ""},
                    {"default", nullptr}});
  }
  return Rebuild(json, std::move(meta), IsUserField);
}

Result<std::string> AvroWithoutMetaColumns(std::string_view json) {
  return Rebuild(json, OrderedJson::array(), IsUserField);
}

Result<std::string> AvroWithFields(std::string_view json, const std::vector<std::string>& names) {
  return Rebuild(json, OrderedJson::array(),
                 [&](std::string_view name) { return std::ranges::find(names, name) != names.end(); });
}

}  // namespace cowl
