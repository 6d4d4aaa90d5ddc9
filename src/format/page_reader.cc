#include "format/page_reader.h"

#include <algorithm>
#include <array>

#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "format/byte_io.h"

namespace cowl {
namespace {

/// A header is longer than the first only if it has long statistics.
constexpr int64_t kUsualHeaderBytes = 1 << 10;
constexpr int64_t kMostHeaderBytes = 64 << 10;

/// The numbers and booleans of a struct in Thrift's compact protocol, by their numbers.
using ThriftNumbers = std::array<std::optional<int32_t>, 8>;

/// `inner`, unless it is null, gets those of the struct that describes a data page or a dictionary.
ThriftNumbers ReadThriftStruct(ByteReader& in, ThriftNumbers* inner, int depth = 0) {
  enum Kind : uint8_t { kTrue = 1, kFalse = 2, kInt32 = 5, kInt64 = 6, kBinary = 8, kStruct = 12 };
  ThriftNumbers numbers;
  size_t field = 0;
  for (uint8_t head = in.Byte(); head != 0; head = in.Byte()) {
    field = head >= 16 ? field + (head >> 4) : static_cast<size_t>(in.ZigZag());
    const int kind = head & 15;
    if (kind == kInt32 || kind == kInt64) {
      const int64_t value = in.ZigZag();
      if (field < numbers.size()) numbers[field] = static_cast<int32_t>(value);
    } else if (kind == kBinary) {
      in.Bytes(static_cast<int64_t>(in.Varint()));
    } else if (kind == kStruct && depth < 2) {
      const ThriftNumbers found = ReadThriftStruct(in, nullptr, depth + 1);
      if (inner != nullptr && field >= 5) *inner = found;
    } else if (kind == kTrue || kind == kFalse) {
      if (field < numbers.size()) numbers[field] = static_cast<int32_t>(kind == kTrue);
    } else {
      in.Fail("a field is of an unknown kind");
    }
  }
  return numbers;
}

std::optional<PageReader::Header> ReadPageHeader(ByteReader& in) {
  ThriftNumbers details;
  const ThriftNumbers page = ReadThriftStruct(in, &details);
  const int32_t type = page[1].value_or(-1);
  const bool is_version_2 = type == parquet::PageType::DATA_PAGE_V2;
  const PageReader::Header header{.is_dictionary = type == parquet::PageType::DICTIONARY_PAGE,
                                  .num_values = details[1].value_or(-1),
                                  .encoding = details[is_version_2 ? 4 : 2].value_or(-1),
                                  .repetitions = details[is_version_2 ? 6 : 4].value_or(-1),
                                  .definitions = details[is_version_2 ? 5 : 3].value_or(-1),
                                  .is_version_2 = is_version_2,
                                  .is_compressed = details[7] != 0,
                                  .size = page[2].value_or(-1),
                                  .stored_size = page[3].value_or(-1),
                                  .checksum = page[4]};
  const bool is_known = header.is_dictionary || is_version_2 || type == parquet::PageType::DATA_PAGE;
  if (!in.ok() || !is_known || std::min({header.num_values, header.size, header.stored_size}) < 0)
    return std::nullopt;
  return header;
}

std::optional<PageReader::Page> OpenVersion1(const PageReader::Header& header, std::string_view stored,
                                             const parquet::ColumnDescriptor& leaf, PageCodec& codec) {
  const auto bytes = codec.Decompress(stored, header.size);
  if (!bytes) return std::nullopt;
  ByteReader in(*bytes);
  const auto levels = [&](int greatest, int32_t encoding) {
    if (greatest == 0 || header.is_dictionary) return std::string_view();
    if (encoding != parquet::Encoding::RLE) in.Fail("the levels are in the old encoding");
    return in.Bytes(in.LittleEndian<uint32_t>());
  };
  const PageReader::Page page{levels(leaf.max_repetition_level(), header.repetitions),
                              levels(leaf.max_definition_level(), header.definitions),
                              in.Bytes(in.remaining())};
  return in.ok() ? std::optional(page) : std::nullopt;
}

std::optional<PageReader::Page> OpenVersion2(const PageReader::Header& header, std::string_view stored,
                                             PageCodec& codec) {
  ByteReader in(stored);
  PageReader::Page page{in.Bytes(header.repetitions), in.Bytes(header.definitions)};
  const int64_t size = header.size - in.position();
  page.values = in.Bytes(in.remaining());
  if (!in.ok() || size < 0) return std::nullopt;
  if (!header.is_compressed || page.values.empty()) return page;
  const auto values = codec.Decompress(page.values, size);
  if (!values) return std::nullopt;
  page.values = *values;
  return page;
}

}  // namespace

int64_t StartOf(const parquet::ColumnChunkMetaData& chunk) {
  const bool has_dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0 &&
                              chunk.dictionary_page_offset() < chunk.data_page_offset();
  return has_dictionary ? chunk.dictionary_page_offset() : chunk.data_page_offset();
}

Result<PageReader> PageReader::Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                    const parquet::ColumnChunkMetaData& chunk, int64_t window) {
  PageReader reader;
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  ARROW_ASSIGN_OR_RAISE(reader.codec_, PageCodec::Make(chunk.compression()));
  reader.file_ = std::move(file);
  reader.window_ = window;
  reader.next_ = std::clamp<int64_t>(StartOf(chunk), 0, size);
  reader.end_ = reader.next_ + std::clamp<int64_t>(chunk.total_compressed_size(), 0, size - reader.next_);
  return reader;
}

Result<std::string_view> PageReader::BytesAt(int64_t offset, int64_t size) {
  size = std::min(size, end_ - offset);
  if (size <= 0) return std::string_view();
  if (!held_ || offset + size > held_offset_ + held_->size()) {
    // After a large page comes just the next header, or the next page would be read in part and then again.
    const int64_t wanted = size > kMostHeaderBytes ? size + kUsualHeaderBytes : std::max(size, window_);
    held_.reset();
    ARROW_ASSIGN_OR_RAISE(held_, file_->ReadAt(offset, std::min(wanted, end_ - offset)));
    held_offset_ = offset;
  }
  return std::string_view(*held_).substr(offset - held_offset_);
}

Result<std::optional<PageReader::Header>> PageReader::Next() {
  for (const int64_t size : {kUsualHeaderBytes, kMostHeaderBytes}) {
    ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, BytesAt(next_, size));
    ByteReader in(bytes);
    if (const auto header = ReadPageHeader(in)) {
      next_ += in.position() + header->stored_size;
      return next_ <= end_ ? header : std::nullopt;
    }
  }
  return std::nullopt;
}

Result<std::optional<PageReader::Page>> PageReader::Body(const Header& header,
                                                         const parquet::ColumnDescriptor& leaf) {
  ARROW_ASSIGN_OR_RAISE(const std::string_view rest, BytesAt(next_ - header.stored_size, header.stored_size));
  const std::string_view stored = rest.substr(0, header.stored_size);
  if (std::ssize(stored) < header.stored_size || (header.checksum && *header.checksum != Crc32(stored)))
    return std::nullopt;
  return header.is_version_2 ? OpenVersion2(header, stored, *codec_)
                             : OpenVersion1(header, stored, leaf, *codec_);
}

}  // namespace cowl
