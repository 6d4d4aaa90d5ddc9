#include "table/config.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/table.h"
#include "storage/stores.h"
#include "table/feature_gate.h"
#include "table/key_generator.h"
#include "table/merge_config.h"
#include "table/properties_file.h"
#include "table/settings.h"

namespace cowl {
namespace {

/// In the order of IndexType.
constexpr std::array<std::string_view, 9> kIndexNames = {
    "BLOOM",    "SIMPLE", "GLOBAL_BLOOM", "GLOBAL_SIMPLE", "BUCKET", "RECORD_INDEX", "RECORD_LEVEL_INDEX",
    "INMEMORY", "HBASE"};

int GetSmallInt(const TableConfig& config, std::string_view name, int fallback) {
  return static_cast<int>(std::clamp<int64_t>(config.GetInt(name, fallback), 0, 1'000'000'000));
}

bool UpdatesPartitionPath(const TableConfig& config, IndexType index) {
  switch (index) {
    case IndexType::kGlobalBloom:
      return config.GetBool("hoodie.bloom.index.update.partition.path", true);
    case IndexType::kGlobalSimple:
      return config.GetBool("hoodie.simple.index.update.partition.path", true);
    case IndexType::kRecord:
      return config.GetBool("hoodie.record.index.update.partition.path", false);
    case IndexType::kHBase:
      return config.GetBool("hoodie.hbase.index.update.partition.path", false);
    default:
      return false;
  }
}

std::string LockPath(const Context& context, const TableConfig& config) {
  if (config.Get("hoodie.write.lock.provider").ends_with(".StorageBasedLockProvider")) {
    return context.Path(JoinPath(".hoodie", kLeaseFile));
  }
  std::string folder = config.Get("hoodie.write.lock.filesystem.path");
  if (folder.empty()) return context.Path(".hoodie/lock");
  // To Spark on a cluster, a bare path is one in HDFS.
  if (folder.starts_with('/') && IsRemote(context.base) && !IsObjectStore(context.base)) {
    folder.insert(0, context.base.substr(0, context.base.find('/', context.base.find("://") + 3)));
  }
  // A folder that is out of reach fails when the lock is taken, and does not hinder reading.
  return JoinPath(ResolvePath(folder).ValueOr(folder), "lock");
}

/// Bad values fall back on the defaults here, so that they do not hinder reading. CheckWritable refuses them.
WriteConfig ParseWriteConfig(const Context& context, const TableConfig& config) {
  WriteConfig write;
  const auto index = ParseIndexName(config.Get(setting::kIndexType));
  write.index_is_stated = index.has_value();
  write.index = index.value_or(config.has_meta_columns ? IndexType::kBloom : IndexType::kSimple);
  write.update_partition_path = UpdatesPartitionPath(config, write.index);
  write.bucket_count = GetSmallInt(config, "hoodie.bucket.index.num.buckets", 0);
  write.bucket_fields = SplitList(config.Get("hoodie.bucket.index.hash.field"));
  if (write.bucket_fields.empty()) write.bucket_fields = config.key_fields;
  const std::string rate = config.Get("hoodie.index.bloom.fpp");
  std::from_chars(rate.data(), rate.data() + rate.size(), write.bloom_false_positive_rate);

  const std::string format(Extension(config.base_format).substr(1));
  write.max_file_bytes = config.GetInt("hoodie." + format + ".max.file.size", write.max_file_bytes);
  write.small_file_bytes = config.GetInt("hoodie.parquet.small.file.limit", write.small_file_bytes);
  write.compression = Lower(config.Get("hoodie.parquet.compression.codec", write.compression));
  if (write.compression == "none") write.compression = "uncompressed";
  // Arrow's "lz4" is a frame, which Parquet lacks, and Hadoop's form of LZ4 cannot hold a large page.
  if (write.compression == "lz4") write.compression = "lz4_raw";
  const std::string log_format = Lower(config.Get("hoodie.logfile.data.block.format"));
  if (log_format == "avro") write.log_format = WriteConfig::LogFormat::kAvro;
  if (log_format == "parquet") write.log_format = WriteConfig::LogFormat::kParquet;
  write.record_positions = config.GetBool("hoodie.write.record.positions", write.record_positions);
  write.combine_before_insert = config.GetBool("hoodie.combine.before.insert", write.combine_before_insert);

  write.compact_inline = config.GetBool("hoodie.compact.inline", write.compact_inline);
  write.compact_after_commits =
      GetSmallInt(config, "hoodie.compact.inline.max.delta.commits", write.compact_after_commits);
  write.lock_path = LockPath(context, config);
  write.lock_wait_ms = config.GetInt("hoodie.write.lock.wait_time_ms", write.lock_wait_ms);
  write.conflict_retries =
      GetSmallInt(config, "hoodie.write.num.retries.on.conflict.failures", write.conflict_retries);
  return write;
}

TableConfig::ChangeData ParseChangeData(const TableConfig& config) {
  if (!config.GetBool("hoodie.table.cdc.enabled", false)) return TableConfig::ChangeData::kOff;
  // Release 0.13.0 spelled the modes in lower case, and its previews with the prefix "cdc_".
  const std::string mode = Upper(config.Get("hoodie.table.cdc.supplemental.logging.mode"));
  if (mode.find("OP_KEY") != std::string::npos) return TableConfig::ChangeData::kKeyOnly;
  return mode.ends_with("BEFORE") ? TableConfig::ChangeData::kBefore : TableConfig::ChangeData::kBeforeAfter;
}

Status ParseFolders(TableConfig& config) {
  const auto folder = [&](std::string_view name, std::string_view fallback) -> Result<std::string> {
    std::string path = config.Get(name, fallback);
    if (!CheckPartitionPath(path).ok()) return Corrupt(name, "=", Quoted(path), " is no folder of the table");
    return path;
  };
  if (config.modern()) {
    ARROW_ASSIGN_OR_RAISE(const std::string timeline, folder("hoodie.timeline.path", "timeline"));
    ARROW_ASSIGN_OR_RAISE(const std::string history, folder("hoodie.timeline.history.path", "history"));
    config.timeline_folder = JoinPath(".hoodie", timeline);
    config.archive_folder = JoinPath(config.timeline_folder, history);
  } else {
    ARROW_ASSIGN_OR_RAISE(const std::string archive, folder("hoodie.archivelog.folder", "archived"));
    config.timeline_folder = ".hoodie";
    config.archive_folder = JoinPath(".hoodie", archive);
  }
  return Status::OK();
}

Status ApplyOverrides(const Settings& overrides, Settings& settings) {
  for (const auto& [name, value] : overrides) {
    ARROW_RETURN_NOT_OK(CheckSetting(name, value));
    if (!FitsLayout(settings, name, value)) {
      return InvalidInput("the setting ", name, "=", Quoted(value),
                          " differs from how the table's data is laid out");
    }
  }
  for (auto& [name, value] : UnderCurrentNames(overrides)) {
    // The stored spelling of a field's name is the schema's.
    const bool adds_nothing = RoleOf(name) == SettingRole::kLayout && settings.contains(name) &&
                              (name != setting::kPartitionFields || value.find(':') == std::string::npos);
    if (!adds_nothing) settings[name] = std::move(value);
  }
  return Status::OK();
}

}  // namespace

std::string_view IndexName(IndexType type) { return kIndexNames[static_cast<size_t>(type)]; }

std::optional<IndexType> ParseIndexName(std::string_view name) {
  std::string upper = Upper(name);
  std::ranges::replace(upper, '-', '_');
  if (upper == "RECORD" || upper == "GLOBAL_RECORD_LEVEL_INDEX") return IndexType::kRecord;
  const auto* found = std::ranges::find(kIndexNames, upper);
  if (found == kIndexNames.end()) return std::nullopt;
  return static_cast<IndexType>(found - kIndexNames.begin());
}

Result<TableConfig> TableConfig::Load(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(Settings stored, ReadTableProperties(context));
  return At(context.base, Parse(context, std::move(stored)));
}

Result<TableConfig> TableConfig::Parse(const Context& context, Settings stored) {
  TableConfig config;
  config.stored = std::move(stored);
  config.settings = UnderCurrentNames(config.stored);
  const std::string version = config.Get(setting::kVersion, "0");
  if (!ParseInt(version) || version.size() > 4) return Corrupt(Quoted(version), " is no table version");
  config.version = static_cast<int>(config.GetInt(setting::kVersion, 0));
  ARROW_RETURN_NOT_OK(CheckReadable(config));
  // Before version 8 only the writer option has the types that a custom key generator needs.
  if (const auto typed = config.stored.find("hoodie.datasource.write.partitionpath.field");
      typed != config.stored.end() && FitsLayout(config.settings, typed->first, typed->second)) {
    config.settings[std::string(setting::kPartitionFields)] = typed->second;
  }
  // Of its option for slashed dates, Spark may record only the extractor that follows from it.
  if (config.Get("hoodie.table.partition_extractor_class")
          .ends_with(".SlashEncodedDayPartitionValueExtractor"))
    config.settings.emplace("hoodie.datasource.write.slash.separated.date.partitioning", "true");
  ARROW_RETURN_NOT_OK(ApplyOverrides(context.options.settings, config.settings));
  ARROW_RETURN_NOT_OK(ParseFolders(config));

  config.name = config.Get(setting::kName);
  config.database = config.Get(setting::kDatabase);
  if (EqualsIgnoreCase(config.Get(setting::kType), "MERGE_ON_READ")) config.type = TableType::kMergeOnRead;
  config.utc_timeline = EqualsIgnoreCase(config.Get("hoodie.table.timeline.timezone"), "UTC");
  const std::string format = Upper(config.Get("hoodie.table.base.file.format"));
  if (format == "ORC") config.base_format = FileFormat::kOrc;
  if (format == "HFILE") config.base_format = FileFormat::kHFile;
  config.create_schema = config.Get("hoodie.table.create.schema");

  config.key_fields = SplitList(config.Get(setting::kKeyFields));
  config.partition_fields = SplitList(config.Get(setting::kPartitionFields));
  for (auto& field : config.partition_fields) field = std::string(Trim(Split(field, ':').front()));
  config.hive_style = config.GetBool(setting::kHiveStyle, false);
  config.escape_partitions = config.GetBool(setting::kEscapePartitions, false);
  config.drop_partition_columns = config.GetBool("hoodie.datasource.write.drop.partition.columns", false);
  config.has_meta_columns = config.GetBool("hoodie.populate.meta.fields", true);

  config.change_data = ParseChangeData(config);
  config.metadata_partitions = SplitList(config.Get("hoodie.table.metadata.partitions"));
  config.merge = ParseMergeConfig(config);
  config.write = ParseWriteConfig(context, config);
  return config;
}

std::string TableConfig::Get(std::string_view name, std::string_view fallback) const {
  const auto found = settings.find(CurrentName(name));
  const std::string_view value = found == settings.end() ? "" : Trim(found->second);
  return std::string(value.empty() ? fallback : value);
}

bool TableConfig::GetBool(std::string_view name, bool fallback) const {
  return EqualsIgnoreCase(Get(name, fallback ? "true" : "false"), "true");
}

int64_t TableConfig::GetInt(std::string_view name, int64_t fallback) const {
  return ParseInt(Get(name)).value_or(fallback);
}

}  // namespace cowl
