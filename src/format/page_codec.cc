#include "format/page_codec.h"

#include <arrow/util/compression.h>
#include <libdeflate.h>

#include "format/snappy.h"

namespace cowl {
namespace {

class NoCodec final : public PageCodec {
  Result<std::string_view> Compress(std::string_view page) override { return page; }

  /// Set to lz4, earlier releases stored LZ4 frames under a footer that names no compression.
  std::optional<std::string_view> Decompress(std::string_view stored, size_t size) override {
    if (stored.starts_with("\x04\x22\x4D\x18")) {
      if (!frames_) frames_ = PageCodec::Make(arrow::Compression::LZ4_FRAME).ValueOr(nullptr);
      if (const auto page = frames_ ? frames_->Decompress(stored, size) : std::nullopt) return page;
    }
    return stored.size() == size ? std::optional(stored) : std::nullopt;
  }

  std::unique_ptr<PageCodec> frames_;
};

class SnappyCodec final : public PageCodec {
  /// After a page that gained less than a tenth, such as one of random keys, the next few are stored as they
  /// are. They are then read in place too.
  Result<std::string_view> Compress(std::string_view page) override {
    constexpr int kPagesBetweenTries = 15;
    constexpr size_t kTellingBytes = 4096;
    if (literal_pages_ == 0) {
      const std::string_view block = EncodeSnappy(page, /*search=*/true, scratch_);
      if (block.size() <= kTellingBytes || block.size() <= page.size() / 10 * 9) return block;
      literal_pages_ = kPagesBetweenTries + 1;
    }
    --literal_pages_;
    return EncodeSnappy(page, /*search=*/false, scratch_);
  }

  std::optional<std::string_view> Decompress(std::string_view stored, size_t size) override {
    const auto page = DecodeSnappy(stored, scratch_);
    return page && page->size() == size ? page : std::nullopt;
  }

  int literal_pages_ = 0;
};

/// Java's default, for which libdeflate is several times as fast as zlib.
class GzipCodec final : public PageCodec {
  Result<std::string_view> Compress(std::string_view page) override {
    constexpr int kLevel = 6;
    if (!packer_) packer_.reset(libdeflate_alloc_compressor(kLevel));
    if (!packer_) return Status::OutOfMemory("out of memory");
    const size_t room = libdeflate_gzip_compress_bound(packer_.get(), page.size());
    char* const out = scratch_.Room(room);
    return std::string_view(out,
                            libdeflate_gzip_compress(packer_.get(), page.data(), page.size(), out, room));
  }

  std::optional<std::string_view> Decompress(std::string_view stored, size_t size) override {
    if (!unpacker_) unpacker_.reset(libdeflate_alloc_decompressor());
    char* const out = scratch_.Room(size);
    if (!unpacker_ || libdeflate_gzip_decompress(unpacker_.get(), stored.data(), stored.size(), out, size,
                                                 nullptr) != LIBDEFLATE_SUCCESS) {
      return std::nullopt;
    }
    return std::string_view(out, size);
  }

  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> packer_{
      nullptr, libdeflate_free_compressor};
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> unpacker_{
      nullptr, libdeflate_free_decompressor};
};

class ArrowCodec final : public PageCodec {
 public:
  explicit ArrowCodec(std::unique_ptr<arrow::util::Codec> codec) : codec_(std::move(codec)) {}

 private:
  Result<std::string_view> Compress(std::string_view page) override {
    const auto* in = reinterpret_cast<const uint8_t*>(page.data());
    const int64_t room = codec_->MaxCompressedLen(std::ssize(page), in);
    char* const out = scratch_.Room(room);
    ARROW_ASSIGN_OR_RAISE(const int64_t size,
                          codec_->Compress(std::ssize(page), in, room, reinterpret_cast<uint8_t*>(out)));
    return std::string_view(out, size);
  }

  std::optional<std::string_view> Decompress(std::string_view stored, size_t size) override {
    char* const out = scratch_.Room(size);
    const auto wanted = static_cast<int64_t>(size);
    const auto done = codec_->Decompress(std::ssize(stored), reinterpret_cast<const uint8_t*>(stored.data()),
                                         wanted, reinterpret_cast<uint8_t*>(out));
    return done.ok() && *done == wanted ? std::optional(std::string_view(out, size)) : std::nullopt;
  }

  std::unique_ptr<arrow::util::Codec> codec_;
};

}  // namespace

uint32_t Crc32(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

Result<std::unique_ptr<PageCodec>> PageCodec::Make(arrow::Compression::type compression) {
  if (compression == arrow::Compression::UNCOMPRESSED) return std::make_unique<NoCodec>();
  if (compression == arrow::Compression::SNAPPY) return std::make_unique<SnappyCodec>();
  if (compression == arrow::Compression::GZIP) return std::make_unique<GzipCodec>();
  ARROW_ASSIGN_OR_RAISE(auto codec, arrow::util::Codec::Create(compression));
  return std::make_unique<ArrowCodec>(std::move(codec));
}

}  // namespace cowl
