#include "format/parquet_decoder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/schema.h>

#include "format/parquet_hybrid.h"
#include "format/parquet_values.h"

namespace cowl {
namespace {

using parquet::Encoding;

/// More than any writer puts in a page, and so a bound on what a damaged header can make us allocate.
constexpr int64_t kMostPageRows = 1 << 24;

/// Whether all are below `limit`. In blocks of one size, which the compiler turns into vector instructions.
bool AllBelow(std::span<const uint32_t> numbers, size_t limit) {
  constexpr size_t kBlock = 32;
  const auto bound = static_cast<uint32_t>(limit);
  uint32_t beyond = 0;
  for (; numbers.size() >= kBlock; numbers = numbers.subspan(kBlock)) {
    for (size_t i = 0; i < kBlock; ++i) beyond |= static_cast<uint32_t>(numbers[i] >= bound);
  }
  for (const uint32_t number : numbers) beyond |= static_cast<uint32_t>(number >= bound);
  return beyond == 0;
}

/// Decodes the wanted values that are not null, and then has them spread among the nulls.
template <typename Values>
class ChunkDecoder final : public FlatDecoder {
 public:
  ChunkDecoder(PageReader pages, Values values, TypePtr type, const parquet::ColumnDescriptor& leaf,
               int64_t num_rows, std::optional<std::span<const int64_t>> rows)
      : pages_(std::move(pages)),
        values_(std::move(values)),
        type_(std::move(type)),
        leaf_(leaf),
        num_rows_(num_rows),
        rows_(rows) {}

  Result<ArrayPtr> Next(int64_t at_least) override {
    const int64_t end = row_ + at_least;
    values_.Begin(std::min(kMostPageRows,
                           rows_ ? std::ssize(*rows_) : std::min(num_rows_ - row_, at_least / 4 * 5 + 4)));
    while (row_ < end) {
      ARROW_ASSIGN_OR_RAISE(const auto header, pages_.Next());
      if (!header) return nullptr;
      const int64_t rows = header->is_dictionary ? 0 : header->num_values;
      if (rows > std::min(kMostPageRows, num_rows_ - row_)) return nullptr;
      if (header->is_dictionary || !rows_ || (!rows_->empty() && rows_->front() < row_ + rows)) {
        ARROW_ASSIGN_OR_RAISE(const auto body, pages_.Body(*header, leaf_));
        if (!body ||
            !(header->is_dictionary ? SetDictionary(*header, body->values) : AddPage(*header, *body)))
          return nullptr;
      }
      row_ += rows;
    }
    const int64_t length = valid_.length();
    const int64_t nulls = valid_.false_count();
    ARROW_ASSIGN_OR_RAISE(BufferPtr validity, valid_.Finish());
    arrow::BufferVector buffers = values_.Finish(validity->data(), length);
    if (nulls > 0) buffers[0] = std::move(validity);
    return arrow::MakeArray(arrow::ArrayData::Make(type_, length, std::move(buffers), nulls));
  }

 private:
  bool SetDictionary(const PageReader::Header& header, std::string_view bytes) {
    return (header.encoding == Encoding::PLAIN || header.encoding == Encoding::PLAIN_DICTIONARY) &&
           values_.SetDictionary(bytes, header.num_values);
  }

  bool AddPage(const PageReader::Header& header, const PageReader::Page& page) {
    const std::string_view bytes = page.values;
    const int64_t rows = header.num_values;
    levels_.assign((rows / 8) + 1, 0xFF);
    if (leaf_.max_definition_level() > 0 && !DecodeHybridBits(page.definitions, rows, levels_.data()))
      return false;
    const int64_t count = arrow::internal::CountSetBits(levels_.data(), 0, rows);
    if (rows_) {
      Pick(rows);
    } else {
      NeedMemory(valid_.Reserve(rows));
      valid_.UnsafeAppend(levels_.data(), 0, rows);
    }
    if (rows_ ? picks_.empty() : count == 0) return true;
    if (header.encoding == Encoding::PLAIN)
      return rows_ ? values_.AddPicked(bytes, count, picks_) : values_.AddPlain(bytes, count);
    if (header.encoding != Encoding::RLE_DICTIONARY && header.encoding != Encoding::PLAIN_DICTIONARY)
      return false;
    numbers_.resize(count);
    if (bytes.empty() || !DecodeHybrid(bytes.substr(1), static_cast<uint8_t>(bytes.front()), numbers_))
      return false;
    for (uint32_t& pick : picks_) pick = numbers_[pick];
    const std::vector<uint32_t>& indexes = rows_ ? picks_ : numbers_;
    return AllBelow(indexes, values_.dictionary_size()) && values_.AddIndexed(indexes);
  }

  /// Accounts for the wanted rows of a page.
  void Pick(int64_t rows) {
    picks_.clear();
    int64_t value = 0;  // The number in the page of that row's value.
    for (int64_t row = 0; !rows_->empty() && rows_->front() < row_ + rows; rows_ = rows_->subspan(1)) {
      const int64_t wanted = rows_->front() - row_;
      value += arrow::internal::CountSetBits(levels_.data(), row, wanted - row);
      row = wanted;
      const bool is_valid = arrow::bit_util::GetBit(levels_.data(), row);
      if (is_valid) picks_.push_back(static_cast<uint32_t>(value));
      NeedMemory(valid_.Append(is_valid));
    }
  }

  PageReader pages_;
  Values values_;
  TypePtr type_;
  const parquet::ColumnDescriptor& leaf_;
  int64_t num_rows_;
  std::optional<std::span<const int64_t>> rows_;  ///< Those still to come.
  int64_t row_ = 0;
  arrow::TypedBufferBuilder<bool> valid_;

  // Of the current page.
  std::vector<uint8_t> levels_;    ///< A bit for each row: whether it is not null.
  std::vector<uint32_t> numbers_;  ///< The dictionary indexes.
  std::vector<uint32_t> picks_;    ///< With `rows_`: which values are wanted.
};

}  // namespace

std::unique_ptr<FlatDecoder> FlatDecoder::Make(PageReader pages, const parquet::ColumnDescriptor& leaf,
                                               TypePtr type, int64_t num_rows,
                                               std::optional<std::span<const int64_t>> rows) {
  if (leaf.max_repetition_level() > 0 || leaf.max_definition_level() > 1) return nullptr;
  const auto make = [&]<typename Values>(Values values) -> std::unique_ptr<FlatDecoder> {
    return std::make_unique<ChunkDecoder<Values>>(std::move(pages), std::move(values), std::move(type), leaf,
                                                  num_rows, rows);
  };
  const parquet::Type::type stored = leaf.physical_type();
  const int width = arrow::is_primitive(type->id()) ? type->byte_width() : 0;
  if (width == 4 && (stored == parquet::Type::INT32 || stored == parquet::Type::FLOAT))
    return make(FixedValues<uint32_t>(4));
  if (width == 8 && (stored == parquet::Type::INT64 || stored == parquet::Type::DOUBLE))
    return make(FixedValues<uint64_t>(8));
  if (type->id() == arrow::Type::DECIMAL128 && stored == parquet::Type::FIXED_LEN_BYTE_ARRAY &&
      leaf.type_length() > 0 && leaf.type_length() <= 16) {
    return make(FixedValues<std::array<char, 16>>(leaf.type_length()));
  }
  if (arrow::is_binary_like(type->id()) && stored == parquet::Type::BYTE_ARRAY) return make(StringValues());
  return nullptr;
}

}  // namespace cowl
