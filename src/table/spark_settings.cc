#include <algorithm>

#include "base/text.h"
#include "table/settings.h"

namespace cowl {
namespace {

// The settings of Hudi 0.15 to 1.2 that tune Spark, or steer work that only Spark does. Cowl stores them and
// does nothing with them. They are listed so that a misspelt name can be told from a harmless one.
constexpr std::string_view kNames = R"(
allow.empty.commit archive.async
archive.block.on.latest.clean.ectr archive.delete.parallelism archive.merge.* auto.adjust.lock.configs
avro.schema.validate avro.write.support.class block.writes.on.speculative.execution
bloom.index.bucketized.checking bloom.index.bucketized.checking.enable.dynamic.parallelism
bloom.index.fileid.key.sorting.enable bloom.index.filter.dynamic.max.entries bloom.index.filter.type
bloom.index.input.storage.level bloom.index.keys.per.bucket bloom.index.parallelism
bloom.index.prune.by.ranges bloom.index.use.caching bloom.index.use.treebased.filter bootstrap.*
bucket.index.max.num.buckets bucket.index.merge.threshold bucket.index.min.num.buckets
bucket.index.partition.rule.type bucket.index.query.pruning bucket.index.remote.partitioner.enable
bucket.index.split.threshold bulkinsert.are.partitioner.records.sorted bulkinsert.overwrite.operation.type
bulkinsert.schema.ddl bulkinsert.shuffle.parallelism bulkinsert.sort.mode bulkinsert.sort.suffix.record_key
bulkinsert.user.defined.partitioner.class bulkinsert.user.defined.partitioner.sort.columns
cdc.file.group.iterator.memory.spill.bytes clean.allow.multiple clean.async clean.async.enabled
clean.delete.bootstrap.base.file
clean.max.commits.to.clean clean.multiple.enabled
clean.optimize.using.local.engine.context clean.parallelism clean.partition.filter.regex
clean.partition.filter.selected clean.trigger.strategy
cleaner.delete.bootstrap.base.file
cleaner.parallelism cleaner.partition.filter.regex cleaner.partition.filter.selected
client.heartbeat.interval_in_ms client.heartbeat.tolerable.misses client.init.callback.classes
clustering.* combine.before.delete commits.archival.batch common.diskmap.compression.enabled
common.spillable.diskmap.type
compact.merge.handle.class
compaction.lazy.block.read
compaction.plan.generator compaction.reverse.log.read
consistency.check.* copyonwrite.insert.auto.split copyonwrite.insert.split.size
copyonwrite.record.size.estimate
datasource.compaction.async.enable datasource.hive_sync.assume_date_partitioning
datasource.hive_sync.base_file_format datasource.hive_sync.bucket_sync datasource.hive_sync.bucket_sync_spec
datasource.hive_sync.filter_pushdown_enabled datasource.hive_sync.filter_pushdown_max_size
datasource.hive_sync.jdbcurl datasource.hive_sync.password datasource.hive_sync.recreate_table_on_error
datasource.hive_sync.use_jdbc datasource.hive_sync.use_pre_apache_input_format
datasource.hive_sync.use_spark_catalog datasource.hive_sync.username datasource.meta.sync.base.path
datasource.meta_sync.condition.sync datasource.partition_extractor_class
datasource.read.create.filesystem.relation datasource.read.file.index.*
datasource.read.incr.fallback.fulltablescan.enable datasource.read.incr.skip_cluster
datasource.read.incr.skip_compact datasource.read.incr.table.version
datasource.read.partition.value.extractor.enabled datasource.read.streaming.table.version
datasource.read.table.valued.* datasource.read.use.new.parquet.file.format datasource.streaming.startOffset
datasource.write.commitmeta.key.prefix datasource.write.reconcile.schema datasource.write.record.merger.impls
datasource.write.row.writer.enable datasource.write.schema.allow.auto.evolution.column.drop
datasource.write.secondarykey.column datasource.write.streaming.* delete.shuffle.parallelism
deltastreamer.source.* embed.timeline.server* errortable.* expression.index.*
fail.job.on.duplicate.data.file.detection fail.on.timeline.archiving
fail.writes.on.inline.table.service.exception file.group.reader.enabled file.index.* file.listing.parallelism
fileid.prefix.provider.class filesystem.* finalize.write.parallelism fs.atomic_creation.support
global.index.reconcile.parallelism global.simple.index.parallelism hfile.block.* hfile.compression.algorithm
hfile.writes.allow.duplicates index.bloom.num_entries index.hbase.bucket.number
index.hbase.desired_puts_time_in_secs index.hbase.dynamic_qps index.hbase.kerberos.*
index.hbase.master.kerberos.principal index.hbase.max.qps.fraction index.hbase.max.qps.per.region.server
index.hbase.min.qps.fraction index.hbase.put.batch.size.autocompute index.hbase.qps.*
index.hbase.regionserver.kerberos.principal index.hbase.rollback.sync index.hbase.security.authentication
index.hbase.sleep.ms.for.get.batch index.hbase.sleep.ms.for.put.batch index.hbase.zk.*
index.hbase.zknode.path index.hbase.zkpath.qps_root index.hbase.zkport index.hbase.zkquorum index.name
insert.shuffle.parallelism io.factory.class lance.* layout.optimize.*
log.compaction.blocks.threshold log.compaction.enable log.compaction.inline logfile.data.block.max.size
logfile.max.size logfile.to.parquet.compression.ratio markers.* memory.* merge.allow.duplicate.on.inserts
merge.data.validation.enabled merge.small.file.group.candidates.limit merge.use.record.positions
meta.sync.client.tool.class meta.sync.metadata_file_listing meta.sync.no_partition_metadata
meta.sync.touch.partitions.enabled meta_sync.global.replicate.timestamp meta_sync.spark.version
metadata.auto.delete.partitions metadata.auto.initialize metadata.bloom.filter.dynamic.max.entries
metadata.bloom.filter.enable metadata.bloom.filter.fpp metadata.bloom.filter.num.entries
metadata.bloom.filter.type metadata.compact.max.delta.seconds metadata.compact.trigger.strategy
metadata.derive.from.datatable.clean.policy metadata.dir.filter.regex metadata.fallback.enable
metadata.file.cache.max.size.mb metadata.index.async metadata.index.bloom.filter.column.list
metadata.index.bloom.filter.parallelism metadata.index.check.timeout.seconds
metadata.index.column.stats.inMemory.projection.threshold metadata.index.column.stats.parallelism
metadata.index.column.stats.processing.mode.override metadata.index.drop metadata.index.expression.*
metadata.index.partition.stats.parallelism metadata.index.secondary.column
metadata.index.secondary.parallelism metadata.log.compaction.blocks.threshold metadata.log.compaction.enable
metadata.max.deltacommits.when_pending metadata.max.init.parallelism metadata.max.logfile.size
metadata.max.reader.buffer.size metadata.max.reader.memory metadata.metrics.enable
metadata.optimized.log.blocks.scan.enable metadata.partitioned.record.index.max.filegroup.count
metadata.partitioned.record.index.min.filegroup.count metadata.range.*
metadata.record.index.enable.validation.on.initialization metadata.record.index.growth.factor
metadata.record.index.max.filegroup.size metadata.record.level.index.defer.init
metadata.record.preparation.parallelism metadata.repartition.* metadata.spillable.map.path
metadata.streaming.* metadata.table.service.* metadata.validate metadata.write.concurrency.mode
metadata.write.fail.on.table.service.failures metaserver.* metrics*
optimistic.consistency.guard.sleep_time_ms optimized.log.blocks.scan.enable orc.block.size
orc.compression.codec orc.stripe.size parquet.block.size parquet.bloom.filter.enabled
parquet.compression.ratio parquet.dictionary.enabled parquet.field_id.write.enabled
parquet.flink.rowdata.write.support.class parquet.outputtimestamptype parquet.page.size
parquet.spark.row.write.support.class parquet.write.config.injector.class parquet.write.utc-timezone.enabled
parquet.writelegacyformat.enabled partition.metafile.use.base.format partition.ttl.* payload.event.time.field
post.commit.failures.ignored precommit.validators.* prewrite.cleaner.policy read.blob.inline.mode
read.timeline.holes.resolution.policy record.index.input.storage.level record.index.use.caching
record.size.estimation.threshold record.size.estimator.average.metadata.size record.size.estimator.class
release.resource.on.completion.enable rollback.avoid.duplicate.plan rollback.instant.backup.dir
rollback.instant.backup.enabled rollback.parallelism rollback.using.markers schema.cache.enable
sensitive.config.keys simple.index.input.storage.level simple.index.parallelism simple.index.use.caching
skip.default.partition.validation spark.polaris.catalog.class spark.sql.optimized.writes.enable
static.overwrite.partition.paths storage.class storage.layout.partitioner.class
storage.layout.type streamer.* table.log.file.format table.multiple.base.file.formats.enable
table.partition_extractor_class table.rt.file.format table.service.manager.* table.services.enabled
table.services.incremental.enabled time.generator.max_expected_clock_skew_ms time.generator.type
timeline.compaction.target.file.max.bytes timeline.manifest.retained.versions
upsert.shuffle.parallelism write.application.id write.auto.upgrade write.buffer.*
write.can.ignore.post.commit.failures write.commit.callback.* write.complex.keygen.validation.enable
write.concat.handle.class write.concurrency.async.* write.concurrency.early.*
write.concurrency.schema.conflict.resolution.enable write.empty.clean.interval.hours write.executor.*
write.ignore.failed write.lock.app_id write.lock.client.num_retries
write.lock.client.wait_time_ms_between_retry write.lock.conflict.resolution.strategy write.lock.dynamodb.*
write.lock.filesystem.expire write.lock.heartbeat_interval_ms write.lock.hivemetastore.*
write.lock.max_wait_time_ms_between_retry write.lock.num_retries write.lock.storage.*
write.lock.wait_time_ms_between_retry write.lock.zookeeper.* write.markers.type write.merge.handle.class
write.merge.handle.fallback write.partial.update.schema write.record.merge.custom.implementation.classes
write.rolling.metadata.keys write.rolling.metadata.timeline.lookback.commits
write.set.null.for.missing.columns write.status.storage.level write.tagged.record.storage.level
write.track.event.time.watermark writestatus.class
)";

}  // namespace

const std::vector<std::string_view>& SparkOnlySettings() {
  static const auto names = [] {
    std::vector<std::string_view> all;
    for (const auto line : Split(Trim(kNames), '\n'))
      std::ranges::copy(Split(line, ' '), std::back_inserter(all));
    return all;
  }();
  return names;
}

}  // namespace cowl
