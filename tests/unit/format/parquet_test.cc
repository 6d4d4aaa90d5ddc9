// Our page encoder and decoder, each against Arrow's.

#include "format/parquet.h"

#include <random>

#include <arrow/array/array_binary.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "format/checks.h"
#include "format/parquet_chunk.h"
#include "format/parquet_decoder.h"
#include "format/parquet_stream.h"

namespace cowl {
namespace {

constexpr int64_t kRows = 20'000;

/// Columns of every flat type: with few values, in runs and not; with many; and with no, some or only nulls.
BatchPtr MakeColumns() {
  std::mt19937_64 random(7);
  const auto text = [](uint64_t n) {
    return '"' + std::string(n % 70, static_cast<char>('a' + (n % 26))) + std::to_string(n) + '"';
  };
  const auto number = [](uint64_t n) { return std::to_string(static_cast<int32_t>(n * 2654435761U)); };
  const auto decimal = [&](uint64_t n) { return '"' + number(n) + ".25\""; };
  const std::vector<std::pair<TypePtr, std::function<std::string(uint64_t)>>> kinds = {
      {arrow::int32(), number},
      {arrow::float64(), number},
      {arrow::decimal128(12, 2), decimal},
      {arrow::utf8(), text},
      {arrow::float32(), number},
      {arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), number}};
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& [type, spell] : kinds) {
    for (const auto& [distinct, null_percent] :
         {std::pair(1UL, 0UL), {300, 0}, {300, 30}, {~0UL, 0}, {~0UL, 5}, {1, 100}}) {
      std::string json = "[0";
      for (uint64_t row = 0, value = 0; row <= kRows; ++row) {
        if (row / 500 % 3 != 0) value = random() % distinct;
        const bool is_null = null_percent == 100 || (row > 9000 && random() % 100 < null_percent);
        json += "," + (is_null ? "null" : spell(value));
      }
      fields.push_back(
          arrow::field("c" + std::to_string(fields.size()), type, distinct != 300 || null_percent > 0));
      columns.push_back(Values(type, json.erase(1, 2) + "]")->Slice(1));
    }
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), kRows, columns);
}

const BatchPtr& Columns() {
  static const BatchPtr columns = MakeColumns();
  return columns;
}

BatchPtr OneColumn(const ArrayPtr& values) {
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("x", values->type())}), values->length(),
                                  {values});
}

/// Each row group has that many rows.
BufferPtr Assemble(const FileEncoder& encoder, int64_t rows,
                   const std::vector<std::vector<EncodedColumn>>& groups) {
  const auto out = Must(arrow::io::BufferOutputStream::Create());
  const auto writer = Must(encoder.Open(out));
  for (const auto& group : groups) Must(writer->WriteRowGroup(rows, group));
  Must(writer->Finish({}));
  return Must(out->Finish());
}

BufferPtr WriteWithOurs(const arrow::RecordBatch& rows, const std::string& compression) {
  const auto encoder = Must(MakeParquetEncoder({.schema = rows.schema(), .compression = compression}));
  std::vector<EncodedColumn> encoded;
  for (const auto& values : rows.columns())
    encoded.push_back(Must(encoder->Encode(static_cast<int>(encoded.size()), values)));
  return Assemble(*encoder, rows.num_rows(), {encoded});
}

BufferPtr WriteWithArrow(const BatchPtr& rows, parquet::WriterProperties::Builder& properties) {
  const auto out = Must(arrow::io::BufferOutputStream::Create());
  Must(parquet::arrow::WriteTable(
      *Must(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(), out, kRows,
      properties.data_pagesize(3000)->dictionary_pagesize_limit(40'000)->build()));
  return Must(out->Finish());
}

Result<std::shared_ptr<BaseFile>> OpenOurs(const BufferPtr& bytes) {
  return OpenParquetFile(std::make_shared<arrow::io::BufferReader>(bytes), "file");
}

std::unique_ptr<parquet::arrow::FileReader> OpenArrows(const BufferPtr& bytes) {
  return Must(parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(bytes),
                                       arrow::default_memory_pool()));
}

std::shared_ptr<parquet::FileMetaData> FooterOf(const BufferPtr& bytes) {
  return parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(bytes));
}

/// A column of the first row group, a few pages at a time and without Arrow's reader to fall back on. Null
/// where the decoder gives up.
ArrayPtr DecodeAlone(const BufferPtr& bytes, const parquet::FileMetaData& footer, int column,
                     const TypePtr& type, int64_t window = 1) {
  const auto group = footer.RowGroup(0);
  const auto decoder =
      FlatDecoder::Make(Must(PageReader::Open(std::make_shared<arrow::io::BufferReader>(bytes),
                                              *group->ColumnChunk(column), window)),
                        *footer.schema()->Column(column), type, group->num_rows(), std::nullopt);
  arrow::ArrayVector pieces;
  for (int64_t left = group->num_rows(); left > 0; left -= pieces.back()->length()) {
    pieces.push_back(decoder ? Must(decoder->Next(std::min<int64_t>(left, 3000))) : nullptr);
    if (!pieces.back()) return nullptr;
  }
  return Must(Concat(pieces, type));
}

void ExpectDecodedAlone(const BufferPtr& bytes, const arrow::RecordBatch& rows, int64_t window = 1) {
  const auto footer = FooterOf(bytes);
  for (int i = 0; i < rows.num_columns(); ++i) {
    const ArrayPtr values = DecodeAlone(bytes, *footer, i, rows.column(i)->type(), window);
    ASSERT_NE(values, nullptr) << i;
    Must(values->ValidateFull());
    EXPECT_TRUE(values->Equals(rows.column(i))) << i;
  }
}

/// Each of the two writers against the other's reader.
void ExpectRoundTrips(const BatchPtr& rows) {
  const BufferPtr ours = WriteWithOurs(*rows, "snappy");
  const auto table = Must(OpenArrows(ours)->ReadTable());
  for (int i = 0; i < rows->num_columns(); ++i)
    EXPECT_TRUE(table->column(i)->Equals(arrow::ChunkedArray(rows->column(i)))) << i;
  ExpectDecodedAlone(ours, *rows);
  parquet::WriterProperties::Builder properties;
  // Without a page index, the statistics are in the pages' headers.
  properties.disable_write_page_index();
  const BatchPtr head = rows->Slice(0, kRows);
  ExpectDecodedAlone(WriteWithArrow(head, properties), *head);
}

TEST(Parquet, ArrowReadsOurPagesAndFindsTheirBounds) {
  for (const char* compression : {"snappy", "zstd", "gzip", "lz4_raw", "uncompressed"}) {
    const BufferPtr bytes = WriteWithOurs(*Columns(), compression);
    const auto table = Must(OpenArrows(bytes)->ReadTable());
    const auto file = Must(OpenOurs(bytes));
    for (int i = 0; i < Columns()->num_columns(); ++i) {
      EXPECT_TRUE(table->column(i)->Equals(arrow::ChunkedArray(Columns()->column(i))))
          << compression << ' ' << i;
      const ColumnBounds expected = Must(BoundsOf(Columns()->column(i)));
      const ColumnBounds bounds = file->Bounds(0, i);
      EXPECT_EQ(bounds.null_count, expected.null_count) << i;
      EXPECT_TRUE(expected.min ? bounds.min->Equals(*expected.min) && bounds.max->Equals(*expected.max)
                               : !bounds.min)
          << i;
    }
  }
}

TEST(Parquet, WeReadWholeColumnsAndSingleRowsOfEitherWriter) {
  parquet::WriterProperties::Builder first;
  parquet::WriterProperties::Builder second;
  second.data_page_version(parquet::ParquetDataPageVersion::V2);
  std::vector<std::vector<int64_t>> choices = {{0, 8191, 9500, 9501, 9502, 9503, 16384, kRows - 1}, {}};
  for (int64_t row = 3; row < kRows; row += 1 + (row % 61)) choices.back().push_back(row);
  for (const BufferPtr& bytes : {WriteWithOurs(*Columns(), "snappy"), WriteWithArrow(Columns(), first),
                                 WriteWithArrow(Columns(), second)}) {
    const auto file = Must(OpenOurs(bytes));
    for (int i = 0; i < Columns()->num_columns(); ++i) {
      const ArrayPtr whole = Must(file->ReadColumn(0, i));
      Must(whole->ValidateFull());
      EXPECT_TRUE(whole->Equals(Columns()->column(i))) << i;
      for (const auto& rows : choices)
        EXPECT_TRUE(Must(file->ReadRows(0, i, rows))->Equals(Must(TakeRows(whole, rows)))) << i;
    }
  }
}

TEST(Parquet, OurDecoderCopesWithBothVersionsOfPagesInEveryCompression) {
  using parquet::ParquetDataPageVersion;
  const BatchPtr rows = Must(Columns()->SelectColumns({0, 1, 2, 4, 9, 14, 16, 18, 19, 20, 21, 22, 26, 34}));
  for (const auto compression :
       {arrow::Compression::UNCOMPRESSED, arrow::Compression::SNAPPY, arrow::Compression::GZIP,
        arrow::Compression::ZSTD, arrow::Compression::LZ4, arrow::Compression::LZ4_HADOOP}) {
    for (const auto version : {ParquetDataPageVersion::V1, ParquetDataPageVersion::V2}) {
      SCOPED_TRACE(testing::Message() << compression << ' ' << static_cast<int>(version));
      parquet::WriterProperties::Builder properties;
      properties.compression(compression)->data_page_version(version)->enable_page_checksum();
      // It names its dictionaries' encodings as parquet-mr does by default.
      if (version == ParquetDataPageVersion::V1) properties.version(parquet::ParquetVersion::PARQUET_1_0);
      const BufferPtr bytes = WriteWithArrow(rows, properties);
      for (const int64_t window : {1, 5000, 1 << 20}) ExpectDecodedAlone(bytes, *rows, window);
    }
  }
}

TEST(Parquet, KeepsRowCountsAroundABytesAndAPagesEnd) {
  for (const int64_t count : {1, 7, 8, 9, 33, 8191, 8192, 8193}) {
    SCOPED_TRACE(count);
    ExpectRoundTrips(Columns()->Slice(9003, count));
  }
}

TEST(Parquet, KeepsDictionariesAroundTheirWidthsAndTheirLimit) {
  for (const int64_t distinct : {1, 2, 3, 256, 257, 32'768, 32'769}) {
    SCOPED_TRACE(distinct);
    std::string json = "[null";
    for (int64_t i = 0; i < (3 * distinct) + 50; ++i) json += "," + std::to_string(i / 2 % distinct * -977);
    ExpectRoundTrips(OneColumn(Values(arrow::int64(), json + "]")));
  }
}

TEST(Parquet, KeepsTheExtremesOfEveryDecimal) {
  for (int precision = 1; precision <= 38; ++precision) {
    SCOPED_TRACE(precision);
    const std::string nines(precision, '9');
    const std::string six = R"("0", "-1", null, "1", ")" + nines + R"(", "-)" + nines + '"';
    // Values that repeat go into a dictionary.
    for (const std::string& json : {six, six + "," + six})
      ExpectRoundTrips(OneColumn(Values(arrow::decimal128(precision, 0), "[" + json + "]")));
  }
}

TEST(Parquet, KeepsStringsOfEveryLengthThatDifferInTheirLastByte) {
  for (const size_t longest : {0, 15, 16, 17, 23, 24, 25, 47, 48, 49, 64, 65, 3000, 70'000}) {
    SCOPED_TRACE(longest);
    const std::string start(longest, 'a');
    std::vector<std::string> texts = {"", start, start + '\0', start + 'a', start + 'b'};
    ExpectRoundTrips(OneColumn(Must(MakeStrings(texts))));
    for (size_t i = 0; i < 20; ++i) texts.push_back(std::string(texts[i * 3 % 5]));
    ExpectRoundTrips(OneColumn(Must(MakeStrings(texts))));
  }
}

TEST(Parquet, ArrowReadsARepeatedValue) {
  const StringsPtr values = Must(RepeatString("same", 70'000));
  const auto encoder =
      Must(MakeParquetEncoder({.schema = OneColumn(values)->schema(), .compression = "snappy"}));
  const EncodedColumn column = Must(encoder->EncodeRepeated(0, "same", values->length()));
  const BufferPtr bytes = Assemble(*encoder, values->length(), {std::vector{column}});
  EXPECT_TRUE(Must(OpenArrows(bytes)->ReadTable())->column(0)->Equals(arrow::ChunkedArray(values)));
  ExpectDecodedAlone(bytes, *OneColumn(values));
}

TEST(Parquet, OtherEncodingsAreLeftToArrow) {
  const BatchPtr rows = Must(Columns()->SelectColumns({4, 10, 16, 20, 22}));
  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()
      ->enable_store_decimal_as_integer()
      ->encoding("c4", parquet::Encoding::DELTA_BINARY_PACKED)
      ->encoding("c10", parquet::Encoding::BYTE_STREAM_SPLIT)
      ->encoding("c20", parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY)
      ->encoding("c22", parquet::Encoding::DELTA_BYTE_ARRAY);
  const auto file = Must(OpenOurs(WriteWithArrow(rows, properties)));
  const std::vector<int64_t> few = {0, 9500, kRows - 1};
  for (int i = 0; i < rows->num_columns(); ++i) {
    EXPECT_TRUE(Must(file->ReadColumn(0, i))->Equals(rows->column(i))) << i;
    EXPECT_TRUE(Must(file->ReadRows(0, i, few))->Equals(Must(TakeRows(rows->column(i), few)))) << i;
  }
}

TEST(Parquet, AStreamGoesOnFromTheSameRowWhereTheEncodingChanges) {
  const BatchPtr rows = Must(Columns()->SelectColumns({22}));
  const ArrayPtr values = rows->column(0);
  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary()->encoding(parquet::Encoding::DELTA_BYTE_ARRAY);
  const auto encoder = Must(MakeParquetEncoder({.schema = rows->schema(), .compression = "uncompressed"}));
  const std::vector plain = {Must(encoder->Encode(0, values))};
  const std::vector delta = {
      Must(encoder->Copy(0, *Must(OpenOurs(WriteWithArrow(rows, properties))), 0, 0)).value()};
  const BufferPtr bytes = Assemble(*encoder, kRows, {plain, plain, delta, plain});
  const arrow::ChunkedArray all({values, values, values, values});
  for (const int64_t step : {int64_t{777}, int64_t{8192}, kRows, kRows + 1, 4 * kRows}) {
    const auto reader = OpenArrows(bytes);
    const auto stream =
        ParquetColumnStream::Make(*reader, std::make_shared<arrow::io::BufferReader>(bytes), 0);
    for (int64_t row = 0; row < all.length(); row += step) {
      const auto expected = all.Slice(row, step);
      ASSERT_TRUE(Must(stream->Next(expected->length()))->Equals(expected)) << step << ' ' << row;
    }
    EXPECT_THAT(ErrorOf(stream->Next(1)), HasSubstr("fewer rows"));
  }
}

TEST(Parquet, Lz4FramesAreNotWrittenButThoseOfEarlierReleasesAreRead) {
  const BatchPtr rows = Must(Columns()->SelectColumns({2, 16, 22, 23}));
  EXPECT_THAT(ErrorOf(MakeParquetEncoder({.schema = rows->schema(), .compression = "lz4"})),
              HasSubstr("no compression lz4"));
  const auto footer = FooterOf(WriteWithOurs(*rows, "uncompressed"));
  std::vector<EncodedColumn> framed(rows->num_columns());
  for (int i = 0; i < rows->num_columns(); ++i) {
    framed[i].chunks = {std::make_shared<ParquetChunk>(
        Must(EncodeChunk(rows->column(i), *footer->schema()->Column(i), arrow::Compression::LZ4_FRAME)))};
  }
  const auto encoder = Must(MakeParquetEncoder({.schema = rows->schema(), .compression = "uncompressed"}));
  ExpectDecodedAlone(Assemble(*encoder, kRows, {framed}), *rows);
}

TEST(Parquet, OurDecoderGivesUpOnADamagedByteOrGivesASoundArray) {
  using parquet::ParquetDataPageVersion;
  const BatchPtr rows = Must(Columns()->Slice(9450, 150)->SelectColumns({2, 16, 20, 22}));
  std::mt19937 random(2);
  int refusals = 0;
  for (const auto compression : {arrow::Compression::UNCOMPRESSED, arrow::Compression::SNAPPY}) {
    for (const auto version : {ParquetDataPageVersion::V1, ParquetDataPageVersion::V2}) {
      parquet::WriterProperties::Builder properties;
      properties.compression(compression)->data_page_version(version);
      properties.disable_dictionary("c16")->disable_dictionary("c22");
      const BufferPtr sound = WriteWithArrow(rows, properties);
      const auto footer = FooterOf(sound);
      for (int i = 0; i < rows->num_columns(); ++i) {
        const auto chunk = footer->RowGroup(0)->ColumnChunk(i);
        const TypePtr type = i < 2 ? rows->column(i)->type() : arrow::binary();
        for (int64_t at = 0; at < chunk->total_compressed_size(); ++at) {
          std::string bytes = sound->ToString();
          bytes[StartOf(*chunk) + at] = static_cast<char>(random());
          const ArrayPtr values = DecodeAlone(arrow::Buffer::FromString(bytes), *footer, i, type);
          refusals += static_cast<int>(!values);
          if (!values) continue;
          ASSERT_EQ(values->length(), rows->num_rows());
          // A decimal may have got too many digits.
          Must(i == 1 ? values->Validate() : values->ValidateFull());
        }
      }
    }
  }
  EXPECT_GT(refusals, 100);
}

TEST(Parquet, AColumnWithNanHasNoBounds) {
  const auto rows = OneColumn(Values(arrow::float64(), "[1, NaN, 2]"));
  EXPECT_EQ(Must(OpenOurs(WriteWithOurs(*rows, "snappy")))->Bounds(0, 0).max, nullptr);
}

TEST(Parquet, AFlippedBitInAPageIsAnErrorThatNamesTheColumn) {
  std::string bytes = WriteWithOurs(*Must(Columns()->SelectColumns({3})), "uncompressed")->ToString();
  bytes[1000] ^= 1;
  const auto file = Must(OpenOurs(arrow::Buffer::FromString(bytes)));
  EXPECT_THAT(ErrorOf(file->ReadColumn(0, 0)), HasSubstr("file (column c3, row group 0) is damaged"));
}

TEST(Parquet, DamagedPagesWithoutChecksumsGiveAnErrorOrAllTheirRows) {
  parquet::WriterProperties::Builder properties;
  const std::string sound =
      WriteWithArrow(Must(Columns()->Slice(8900, 600)->SelectColumns({2, 16, 20, 22})), properties)
          ->ToString();
  std::mt19937 random(1);
  int errors = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = sound;
    for (int hit = 0; hit < 20; ++hit)
      bytes[4 + (random() % (bytes.size() * 9 / 10))] = static_cast<char>(random());
    const auto file = OpenOurs(arrow::Buffer::FromString(bytes));
    for (int column = 0; file.ok() && column < 4; ++column) {
      const auto values = (*file)->ReadColumn(0, column);
      errors += static_cast<int>(!values.ok());
      ASSERT_TRUE(!values.ok() || ((*values)->length() == 600 && (*values)->Validate().ok()));
    }
  }
  EXPECT_GT(errors, 100);
}

}  // namespace
}  // namespace cowl
