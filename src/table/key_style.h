#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "table/config.h"

namespace cowl {

/// Which of Java's key generators a table uses.
enum class KeyStyle : uint8_t { kSimple, kComplex, kTimestamp, kCustom, kNonPartitioned };

/// The one that is configured, or else the one that Java infers from the fields. Refuses a user's own class.
Result<KeyStyle> KeyStyleOf(const TableConfig& config);

/// Under the complex generator, Hudi's releases spell a lone key field as "id:1" or as "1". This refuses a
/// table with both.
Status CheckSpelledAlike(const TableConfig& config, std::string_view a, std::string_view b);

/// The stored key to give KeyGenerator::Make, out of samples that are not empty. A bare value may begin with
/// its field's name by chance, so a setting can pick between two spellings.
Result<std::optional<std::string>> TypicalKey(const TableConfig& config,
                                              const std::vector<StringsPtr>& samples);

/// As `hoodie.table.keygenerator.type` spells it.
std::string_view KeyGeneratorType(KeyStyle style);
std::string KeyGeneratorClass(KeyStyle style);

/// Whether keys and paths take a timestamp for a time, and not for the number that is stored.
bool WantsJavaTimes(const TableConfig& config);

}  // namespace cowl
