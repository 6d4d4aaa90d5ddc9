#include "index/hbase_table.h"

#include <algorithm>

#include <THBaseService.h>

#include "base/batches.h"
#include "base/errors.h"
#include "base/text.h"

namespace cowl {
namespace {

using Client = hbase::THBaseServiceClient;
using RowKeys = std::span<const std::string_view>;

constexpr std::string_view kUriSetting = "hoodie.index.hbase.thrift.uri";
constexpr std::string_view kTableSetting = "hoodie.index.hbase.table";
constexpr int kDefaultPort = 9090;
constexpr int64_t kDefaultBatch = 1000;
constexpr std::chrono::seconds kTimeout{60};
constexpr size_t kMaxKeyBytes = 32767;

constexpr std::string_view kFamily = "_s";
constexpr std::string_view kInstantColumn = "commit_ts";
constexpr std::string_view kFileIdColumn = "file_name";
constexpr std::string_view kPartitionColumn = "partition_path";
// A partition and a file id for each group, each ended by a NUL.
constexpr std::string_view kOthersColumn = "cowl_others";

// Record keys are UTF-8, which never holds the byte 0xFF.
constexpr std::string_view kCoverageKey = "\377cowl";
constexpr std::string_view kCoveredInstantColumn = "covered_instant";
constexpr std::string_view kCoveredCompletionColumn = "covered_completion";
constexpr std::string_view kOldestPendingColumn = "oldest_pending";

Status Greet(const ThriftConnection::Protocol& protocol) {
  constexpr int kThrift2 = 2;
  if (Client(protocol).getThriftServerType() == kThrift2) return Status::OK();
  return Status::IOError("that is the older Thrift gateway; start `hbase thrift2`");
}

Status Call(ThriftConnection& connection, const std::function<void(Client&)>& call) {
  return connection.Call(kTimeout, [&](const ThriftConnection::Protocol& protocol) {
    Client client(protocol);
    try {
      call(client);
      return Status::OK();
    } catch (const hbase::IoError& error) {
      // A Java stack trace follows the first line.
      return Status::IOError(connection.description(), " failed: ", Split(error.message, '\n').front());
    }
  });
}

hbase::TableName SplitName(const std::string& name) {
  hbase::TableName split;
  const size_t colon = name.find(':');
  if (colon != std::string::npos) split.__set_space(name.substr(0, colon));
  split.name = name.substr(colon + 1);
  return split;
}

std::vector<hbase::Column> TheFamily() {
  std::vector<hbase::Column> families(1);
  families[0].family = kFamily;
  return families;
}

hbase::Cell MakeCell(std::string_view column, const std::string& value) {
  hbase::Cell cell;
  cell.family = kFamily;
  cell.qualifier = column;
  cell.value = value;
  return cell;
}

std::string ValueOf(const hbase::Row& row, std::string_view column) {
  const auto cell = std::ranges::find(row.cells, column, &hbase::Cell::qualifier);
  return cell == row.cells.end() ? "" : cell->value;
}

Result<std::vector<hbase::Row>> GetRows(ThriftConnection& connection, const std::string& table,
                                        RowKeys keys) {
  std::vector<hbase::Get> gets(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].empty() || keys[i].size() > kMaxKeyBytes) {
      return InvalidInput("the HBase index takes record keys of 1 to ", kMaxKeyBytes, " bytes, and ",
                          Quoted(keys[i]), " has ", keys[i].size());
    }
    gets[i].key = keys[i];
    gets[i].columns = TheFamily();
  }
  std::vector<hbase::Row> rows;
  ARROW_RETURN_NOT_OK(Call(connection, [&](Client& client) { client.getMultiple(rows, table, gets); }));
  if (rows.size() != keys.size()) {
    return Status::IOError(connection.description(), " gave ", rows.size(), " rows for ", keys.size(),
                           " keys");
  }
  return rows;
}

HBaseTable::Entry ToEntry(const hbase::Row& row) {
  HBaseTable::Entry entry{ValueOf(row, kInstantColumn),
                          {ValueOf(row, kPartitionColumn), ValueOf(row, kFileIdColumn)}};
  const std::string others = ValueOf(row, kOthersColumn);
  const std::vector<std::string_view> words = Split(others, '\0');
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    entry.others.push_back({std::string(words[i]), std::string(words[i + 1])});
  }
  return entry;
}

hbase::Row ToRow(std::string_view key, const HBaseTable::Entry& entry, const HBaseTable::Entry& stored) {
  hbase::Row row;
  row.key = key;
  row.cells = {MakeCell(kInstantColumn, entry.instant), MakeCell(kFileIdColumn, entry.group.file_id),
               MakeCell(kPartitionColumn, entry.group.partition)};
  if (entry.others != stored.others) {
    std::string others;
    for (const FileGroupId& group : entry.others) others += group.partition + '\0' + group.file_id + '\0';
    row.cells.push_back(MakeCell(kOthersColumn, others));
  }
  return row;
}

size_t BatchSize(const TableConfig& config, std::string_view setting) {
  return static_cast<size_t>(std::max<int64_t>(1, config.GetInt(setting, kDefaultBatch)));
}

}  // namespace

Result<HBaseTable> HBaseTable::Make(const TableConfig& config) {
  HBaseTable table;
  const std::string uri = config.Get(kUriSetting);
  if (uri.empty()) {
    return InvalidInput("the HBase index needs the setting ", kUriSetting,
                        ", the address of HBase's Thrift2 gateway as thrift://HOST:PORT");
  }
  table.name_ = config.Get(kTableSetting);
  if (table.name_.empty()) {
    return InvalidInput("the HBase index needs the setting ", kTableSetting,
                        ", the name of an HBase table that serves no other Hudi table");
  }
  ARROW_ASSIGN_OR_RAISE(table.connection_, ThriftConnection::Make({"HBase", kDefaultPort, Greet}, uri));
  table.get_batch_ = BatchSize(config, "hoodie.index.hbase.get.batch.size");
  table.put_batch_ = BatchSize(config, "hoodie.index.hbase.put.batch.size");
  return table;
}

Result<bool> HBaseTable::Exists() {
  if (!exists_) {
    ARROW_RETURN_NOT_OK(
        Call(*connection_, [&](Client& client) { exists_ = client.tableExists(SplitName(name_)); }));
  }
  return exists_;
}

Status HBaseTable::CreateIfMissing() {
  ARROW_ASSIGN_OR_RAISE(const bool exists, Exists());
  if (exists) return Status::OK();
  hbase::TableDescriptor descriptor;
  descriptor.name = SplitName(name_);
  descriptor.families = TheFamily();
  ARROW_RETURN_NOT_OK(Call(*connection_, [&](Client& client) { client.createTable(descriptor); }));
  exists_ = true;
  return Status::OK();
}

Status HBaseTable::Visit(RowKeys keys, const std::function<Status(size_t, Entry&)>& edit) {
  size_t number = 0;
  return InBatches<std::string_view>(keys, get_batch_, [&](RowKeys batch) -> Status {
    ARROW_ASSIGN_OR_RAISE(const std::vector<hbase::Row> rows, GetRows(*connection_, name_, batch));
    std::vector<hbase::Row> puts;
    std::vector<hbase::Delete> deletes;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Entry stored = ToEntry(rows[i]);
      Entry entry = stored;
      ARROW_RETURN_NOT_OK(edit(number++, entry));
      if (entry == stored) continue;
      if (entry.instant.empty()) {
        deletes.emplace_back().key = batch[i];
      } else {
        puts.push_back(ToRow(batch[i], entry, stored));
      }
    }
    ARROW_RETURN_NOT_OK(InBatches<hbase::Row>(puts, put_batch_, [&](auto some) {
      return Call(*connection_,
                  [&](Client& client) { client.putMultiple(name_, {some.begin(), some.end()}); });
    }));
    return InBatches<hbase::Delete>(deletes, put_batch_, [&](auto some) {
      std::vector<hbase::Delete> always_empty;
      return Call(*connection_, [&](Client& client) {
        client.deleteMultiple(always_empty, name_, {some.begin(), some.end()});
      });
    });
  });
}

Result<HBaseTable::Coverage> HBaseTable::GetCoverage() {
  ARROW_ASSIGN_OR_RAISE(const std::vector<hbase::Row> rows, GetRows(*connection_, name_, {&kCoverageKey, 1}));
  return Coverage{ValueOf(rows[0], kCoveredInstantColumn), ValueOf(rows[0], kCoveredCompletionColumn),
                  ValueOf(rows[0], kOldestPendingColumn)};
}

Status HBaseTable::PutCoverage(const Coverage& coverage) {
  hbase::Row row;
  row.key = kCoverageKey;
  row.cells = {MakeCell(kCoveredInstantColumn, coverage.instant),
               MakeCell(kCoveredCompletionColumn, coverage.completion),
               MakeCell(kOldestPendingColumn, coverage.oldest_pending)};
  return Call(*connection_, [&](Client& client) { client.putMultiple(name_, {row}); });
}

}  // namespace cowl
