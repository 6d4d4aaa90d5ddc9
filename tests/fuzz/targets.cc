#include "targets.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/compression.h>

#include "base/errors.h"
#include "format/avro_schema.h"
#include "format/base64.h"
#include "format/bloom_filter.h"
#include "format/byte_io.h"
#include "format/hfile_layout.h"
#include "format/hfile_reader.h"
#include "format/hfile_writer.h"
#include "format/log_records.h"
#include "format/properties.h"
#include "format/samples.h"
#include "format/snappy.h"
#include "timeline/commit_metadata.h"

namespace cowl {
namespace {

void Require(bool promise, const std::string& what) {
  if (!promise) throw std::runtime_error("broken promise: " + what);
}

/// The number of rows, which must be sound Arrow and must encode again.
Result<std::string> ParseRows(const LogBlock& block) {
  ARROW_RETURN_NOT_OK(ReadAvroBlock(block, [](std::string_view name) { return name == "ts"; }));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, ReadAvroBlock(block, {}));
  Require(rows->Validate().ok(), "the rows are valid");
  Require(EncodeAvroBlock(block.Get(BlockKey::kSchema), *rows).ok(), "the rows encode");
  return std::to_string(rows->num_rows()) + " rows;";
}

Result<std::string> ParseDeletes(const LogBlock& block) {
  std::string count;
  for (const std::vector<TypePtr>& types : {std::vector{arrow::int64()},
                                            {arrow::decimal128(20, 3)},
                                            {arrow::timestamp(arrow::TimeUnit::NANO)},
                                            {arrow::int32(), arrow::utf8()}}) {
    ARROW_ASSIGN_OR_RAISE(const DeleteRecords deletes, ReadDeleteBlock(block, types));
    for (const ArrayPtr& values : deletes.ordering) {
      Require(values->Validate().ok() && values->length() == deletes.keys->length(),
              "each delete has a value");
    }
    count = std::to_string(deletes.keys->length()) + " deletes;";
  }
  return count;
}

Result<std::string> ParseLog(const BufferPtr& bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto blocks,
                        ReadLogBlocks(std::make_shared<arrow::io::BufferReader>(bytes), kFuzzedFile));
  std::string counts;
  for (const LogBlock& block : blocks) {
    Result<std::string> count =
        Corrupt(block.Place(), ": it is marked as damaged, or is no Parquet or HFile");
    if (block.type == BlockType::kAvro || block.type == BlockType::kChangeData) count = ParseRows(block);
    if (block.type == BlockType::kDelete) count = ParseDeletes(block);
    if (block.type == BlockType::kCommand) count = std::string();
    ARROW_RETURN_NOT_OK(count);
    counts += *count;
  }
  return counts;
}

/// Only checksums can vouch for the cells themselves, which `all_bytes` asks for.
Result<std::string> ParseHFile(const BufferPtr& bytes, bool all_bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        HFileReader::Open(std::make_shared<arrow::io::BufferReader>(bytes), kFuzzedFile));
  ARROW_RETURN_NOT_OK(reader->ReadMetaBlock("bloomFilter"));
  HFileCursor cursor(reader);
  ARROW_RETURN_NOT_OK(cursor.Seek("5"));
  std::string cells;
  for (size_t number = 0; number < reader->num_blocks(); ++number) {
    ARROW_ASSIGN_OR_RAISE(const HFileReader::Block block, reader->ReadBlock(number));
    for (const auto& [key, value] : block.cells) cells.append(key).append(value);
  }
  return all_bytes ? cells : "";
}

/// Checksums and gzip would stop nearly every mutation at the door. Hudi 1.1 writes files without checksums.
std::string UnprotectedHFile() {
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  HFileWriter writer(*out, /*gzip=*/false);
  for (int key = 10; key < 20; ++key) {
    Require(writer.Add(std::to_string(key), std::string(key == 14 ? 33'000 : 3, 'v')).ok(), "keys ascend");
  }
  Require(writer.Finish({{"schema", "{}"}}, {{"bloomFilter", "bits"}}).ok(), "the file is written");
  std::string bytes = out->Finish().ValueOrDie()->ToString();
  for (int64_t block = 0; block < std::ssize(bytes) - hfile::kTrailerSize;) {
    bytes[block + 24] = hfile::kNoChecksum;
    block += hfile::kHeaderSize + ByteReader(std::string_view(bytes).substr(block + 8)).BigEndian<int32_t>();
  }
  return bytes;
}

Result<std::string> ParseSchema(std::string_view json, const BufferPtr& content) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, SchemaFromAvro(json));
  for (const auto& edited :
       {AvroWithoutMetaColumns(json), AvroWithFields(json, {"address", "huge", "after"})}) {
    Require(edited.ok() && SchemaFromAvro(*edited).ok(), "a schema that parses can be edited");
  }
  // The rows may well not fit the schema any more.
  static_cast<void>(ParseRows(BlockOf(content, json)));
  return "";
}

Result<std::string> ParseFilter(const BufferPtr& bytes, std::string_view type) {
  ARROW_ASSIGN_OR_RAISE(const BloomFilter filter,
                        BloomFilter::Parse(EncodeBase64(std::string_view(*bytes)), type));
  filter.Probe(std::vector<std::string_view>{"1", "a longer key", ""});
  BloomFilterBuilder::Resume(filter, 3);
  return "";
}

Result<std::string> ParseSettings(const BufferPtr& bytes) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, ParseProperties(std::string_view(*bytes)));
  Require(ParseProperties(FormatProperties(settings)).ValueOrDie() == settings,
          "properties survive a rewrite");
  return "";
}

Result<std::string> ParsePositions(const BufferPtr& bytes) {
  ARROW_RETURN_NOT_OK(DecodePositions(EncodeBase64(std::string_view(*bytes)), 7));
  return "";
}

Result<std::string> ParseCommit(const BufferPtr& bytes) {
  ARROW_RETURN_NOT_OK(CommitMetadata::Parse(std::string_view(*bytes), /*with_stats=*/false));
  ARROW_RETURN_NOT_OK(CommitMetadata::Parse(std::string_view(*bytes)));
  return "";
}

/// Our decoder must say what the library's does, and that must undo our encoder.
FuzzTarget SnappyTarget() {
  const std::shared_ptr codec = arrow::util::Codec::Create(arrow::Compression::SNAPPY).ValueOrDie();
  const auto data = [](std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); };
  std::string text = Sample("v6.commit") + Sample("rows.hfile").substr(0, 400);
  for (size_t period = 1; period < 20; ++period) {
    for (size_t i = 0; i < 90; ++i) text += static_cast<char>(period * 7 + i % period);
  }
  std::string sample(2 * text.size(), 0);
  sample.resize(codec->Compress(std::ssize(text), data(text), std::ssize(sample), data(sample)).ValueOrDie());
  return {
      "snappy", sample, [codec, data](const BufferPtr& bytes) -> Result<std::string> {
        Scratch scratch;
        std::string theirs(32 * bytes->size(), 0);
        const auto ours = DecodeSnappy(std::string_view(*bytes), scratch);
        const auto size = codec->Decompress(bytes->size(), bytes->data(), std::ssize(theirs), data(theirs));
        Require(!ours || (size.ok() && *ours == theirs.substr(0, *size)), "the library gives the same bytes");
        if (Scratch packed; bytes->size() > 0) {
          const std::string_view block = EncodeSnappy(std::string_view(*bytes), /*search=*/true, packed);
          const auto back =
              codec->Decompress(std::ssize(block), reinterpret_cast<const uint8_t*>(block.data()),
                                std::ssize(theirs), data(theirs));
          Require(back.ok() && theirs.substr(0, *back) == std::string_view(*bytes),
                  "the library reads our block");
        }
        if (!ours) return Corrupt("malformed Snappy");
        return "";
      }};
}

void AddLogTargets(std::vector<FuzzTarget>& targets) {
  targets.push_back(
      {"log", Sample("compacted.log") + Sample("rollback.log") + Sample("deletes.log"), ParseLog, true});
  for (const std::string name : {"all_types", "changes"}) {
    const LogBlock block = BlocksOf(Sample(name + ".log")).at(0);
    const std::string schema(block.Get(BlockKey::kSchema));
    const BufferPtr content = block.ReadContent().ValueOrDie();
    targets.push_back({"rows-" + name, content->ToString(),
                       [=](const BufferPtr& bytes) { return ParseRows(BlockOf(bytes, schema, kFuzzedFile)); },
                       true});
    targets.push_back({"schema-" + name, schema, [=](const BufferPtr& bytes) {
                         return ParseSchema(std::string_view(*bytes), content);
                       }});
  }
  for (const std::string release : {"0.10.1", "0.13.1", "1.2.0"}) {
    targets.push_back({"deletes-" + release, Sample("deletes/" + release + ".bin"),
                       [](const BufferPtr& bytes) { return ParseDeletes(BlockOf(bytes, "", kFuzzedFile)); },
                       true});
  }
  const std::vector<int64_t> positions = {1, 2, 3, 4, 5, 70'000, int64_t{1} << 33};
  targets.push_back({"positions", *DecodeBase64(EncodePositions(positions)), ParsePositions});
}

}  // namespace

std::vector<FuzzTarget> FuzzTargets() {
  using namespace std::string_literals;
  const std::string shape = "\xff\xff\xff\xff\0\0\0\3\1\0\0\0\x20"s;
  const std::string row = shape + "bits";
  std::vector<FuzzTarget> targets = {
      {"hfile", Sample("rows.hfile"), [](const BufferPtr& bytes) { return ParseHFile(bytes, true); }, true},
      {"hfile-unprotected", UnprotectedHFile(),
       [](const BufferPtr& bytes) { return ParseHFile(bytes, false); }, true},
      {"bloom-simple", row, [](const BufferPtr& bytes) { return ParseFilter(bytes, ""); }},
      {"bloom-dynamic", shape + "\0\0\0\2\0\0\0\1\0\0\0\2"s + row + row,
       [](const BufferPtr& bytes) { return ParseFilter(bytes, "DYNAMIC_V0"); }},
      {"properties", Sample("hoodie.properties") + "a\\ b : \\u00e9\\uD83D\\uDE00\\\n  c\n", ParseSettings},
      SnappyTarget(),
      {"commit-json", Sample("v6.commit"), ParseCommit},
      {"commit-avro", Sample("v9.commit"), ParseCommit}};
  AddLogTargets(targets);
  return targets;
}

}  // namespace cowl
