#include "table/key_style.h"

#include <array>

#include <arrow/array/array_binary.h>

#include "base/errors.h"
#include "base/text.h"
#include "table/settings.h"

namespace cowl {
namespace {

constexpr std::array<std::string_view, 5> kTypes = {"SIMPLE", "COMPLEX", "TIMESTAMP", "CUSTOM",
                                                    "NON_PARTITION"};
constexpr std::array<std::string_view, 5> kClassStems = {"Simple", "Complex", "TimestampBased", "Custom",
                                                         "Nonpartitioned"};

std::string ClassName(size_t style, std::string_view flavour) {
  return std::string("org.apache.hudi.keygen.").append(kClassStems[style]).append(flavour) + "KeyGenerator";
}

KeyStyle Infer(const TableConfig& config) {
  if (config.partition_fields.empty()) return KeyStyle::kNonPartitioned;
  if (config.Get(setting::kPartitionFields).find(':') != std::string::npos) return KeyStyle::kCustom;
  const bool single = config.partition_fields.size() == 1 && config.key_fields.size() <= 1;
  return single ? KeyStyle::kSimple : KeyStyle::kComplex;
}

}  // namespace

Result<KeyStyle> KeyStyleOf(const TableConfig& config) {
  const std::string name = config.Get(setting::kKeyGeneratorClass);
  const std::string type = Upper(config.Get(setting::kKeyGeneratorType));
  for (size_t i = 0; i < kTypes.size(); ++i) {
    const bool named = name.empty() ? type == kTypes[i] || type == std::string(kTypes[i]) + "_AVRO"
                                    : name == ClassName(i, "") || name == ClassName(i, "Avro");
    if (named) return static_cast<KeyStyle>(i);
  }
  // Spark SQL's generator hands over to the complex one.
  if (name.empty() ? type == "SPARK_SQL" : name == "org.apache.spark.sql.hudi.command.SqlKeyGenerator") {
    return KeyStyle::kComplex;
  }
  if (name.empty() && (type.empty() || type.starts_with("AUTO_RECORD"))) return Infer(config);
  return Unsupported("the table makes its keys with ", Quoted(name.empty() ? type : name),
                     ", which Cowl does not have");
}

Status CheckSpelledAlike(const TableConfig& config, std::string_view a, std::string_view b) {
  const std::string prefix = config.key_fields.front() + ":";
  if (a.starts_with(prefix) == b.starts_with(prefix)) return Status::OK();
  return Unsupported("the table spells record keys in two ways, as in ", Quoted(a), " and ", Quoted(b),
                     ", so a key cannot be found for certain; copy its rows into a new table");
}

Result<std::optional<std::string>> TypicalKey(const TableConfig& config,
                                              const std::vector<StringsPtr>& samples) {
  if (samples.empty()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const KeyStyle style, KeyStyleOf(config));
  if (style != KeyStyle::kComplex || config.key_fields.size() != 1) return samples.front()->GetString(0);
  const std::string prefix = config.key_fields.front() + ":";
  std::optional<std::string> named;
  std::optional<std::string> bare;
  for (const StringsPtr& keys : samples) {
    for (int64_t row = 0; row < keys->length(); ++row) {
      auto& first = keys->GetView(row).starts_with(prefix) ? named : bare;
      if (!first) first = keys->GetString(row);
    }
  }
  if (!named || !bare) return named ? named : bare;
  if (!config.Get(setting::kBareComplexKey).empty())
    return config.GetBool(setting::kBareComplexKey, true) ? bare : named;
  return CheckSpelledAlike(config, *named, *bare);
}

std::string_view KeyGeneratorType(KeyStyle style) { return kTypes[static_cast<size_t>(style)]; }
std::string KeyGeneratorClass(KeyStyle style) { return ClassName(static_cast<size_t>(style), ""); }

bool WantsJavaTimes(const TableConfig& config) {
  return config.GetBool("hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled", false);
}

}  // namespace cowl
