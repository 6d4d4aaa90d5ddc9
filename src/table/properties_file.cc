#include "table/properties_file.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <zlib.h>

#include "base/errors.h"
#include "format/properties.h"
#include "table/config.h"
#include "table/settings.h"

namespace cowl {
namespace {

constexpr std::string_view kFile = ".hoodie/hoodie.properties";
constexpr std::string_view kBackup = ".hoodie/hoodie.properties.backup";

std::string Checksum(const Settings& properties) {
  const auto value = [&](std::string_view name) {
    const auto found = properties.find(name);
    return found == properties.end() ? std::string() : found->second;
  };
  const std::string text = value(setting::kDatabase) + "." + value(setting::kName);
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

/// Only the tables of version 0 state no version, and they have none of what came later.
Result<bool> HasLostItsVersion(const Context& context, const Settings& properties) {
  const auto version = properties.find(setting::kVersion);
  if (version != properties.end()) return version->second.empty();
  for (const auto* later :
       {"hoodie.table.checksum", "hoodie.table.initial.version", "hoodie.table.recordkey.fields"}) {
    if (properties.contains(later)) return true;
  }
  return context.storage().Exists(context.Path(".hoodie/timeline"));
}

Result<Settings> ReadFile(const Context& context, std::string_view name) {
  const std::string path = context.Path(name);
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, context.storage().Read(path));
  ARROW_ASSIGN_OR_RAISE(Settings properties, At(path, ParseProperties(std::string_view(*bytes))));
  if (!properties.contains(setting::kName)) return Corrupt(path, ": ", setting::kName, " is missing");
  ARROW_ASSIGN_OR_RAISE(const bool lost, HasLostItsVersion(context, properties));
  if (lost) return Corrupt(path, ": ", setting::kVersion, " is missing; the file may have been cut short");
  const auto checksum = properties.find(setting::kChecksum);
  if (checksum != properties.end() && checksum->second != Checksum(properties)) {
    return Corrupt(path, ": the checksum does not fit the table's name");
  }
  return properties;
}

/// Only Spark's sync over JDBC has a use for the password, and it can be given to that job.
Settings WithoutSecrets(const Context& context, Settings settings) {
  if (settings.erase("hoodie.datasource.hive_sync.password") > 0) {
    context.Warn("hoodie.datasource.hive_sync.password is a secret, and is not stored with the table");
  }
  return settings;
}

std::string Seal(Settings properties) {
  properties[std::string(setting::kChecksum)] = Checksum(properties);
  return FormatProperties(properties);
}

}  // namespace

Result<Settings> ReadTableProperties(const Context& context) {
  auto properties = ReadFile(context, kFile);
  if (properties.ok() || Is(properties.status(), ErrorKind::kIo)) return properties;
  if (auto backup = ReadFile(context, kBackup); backup.ok()) return backup;
  // Java may have finished its rewrite, and removed the backup, between the two reads.
  properties = ReadFile(context, kFile);
  if (!Is(properties.status(), ErrorKind::kNotFound)) return properties;
  return NotFound(context.base, " is not a Hudi table: it has no ", kFile);
}

Status CreateTableProperties(const Context& context, Settings properties) {
  ARROW_ASSIGN_OR_RAISE(const bool has_backup, context.storage().HasFile(context.Path(kBackup)));
  if (!has_backup) {
    Status status = context.storage().PutIfAbsent(context.Path(kFile),
                                                  Seal(WithoutSecrets(context, std::move(properties))));
    if (!Is(status, ErrorKind::kConflict)) return status;
  }
  return InvalidInput("there is already a table at ", context.base);
}

Status UpdateTableConfig(const Context& context, const Settings& set, const std::vector<std::string>& unset) {
  ARROW_ASSIGN_OR_RAISE(Settings properties, ReadTableProperties(context));
  const Settings wanted = UnderCurrentNames(set);
  for (auto it = properties.begin(); it != properties.end();) {
    const std::string_view current = CurrentName(it->first);
    if (std::ranges::any_of(unset, [&](const auto& name) { return CurrentName(name) == current; })) {
      it = properties.erase(it);
      continue;
    }
    // Each release of Java looks for its own name of a setting, so every stored name gets the value.
    if (const auto found = wanted.find(current); found != wanted.end()) it->second = found->second;
    ++it;
  }
  for (const auto& [name, value] : WithoutSecrets(context, set)) properties[name] = value;
  ARROW_RETURN_NOT_OK(context.storage().Put(context.Path(kFile), Seal(std::move(properties))));
  return context.storage().Delete(context.Path(kBackup));
}

}  // namespace cowl
