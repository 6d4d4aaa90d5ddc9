#include "io/source.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "io/encoding.h"
#include "io/input_limits.h"
#include "storage/spill_file.h"

namespace cowl {

class Spool {
 public:
  Status Append(std::string_view bytes) {
    if (file_.fd() < 0) {
      // Without a name, it cannot be left behind.
      path_ = JoinPath(SpillFolder(), "cowl-input-XXXXXX");
      file_ = posix::File(mkostemp(path_.data(), O_CLOEXEC));
      if (file_.fd() < 0) return SystemError("create the temporary file " + path_);
      unlink(path_.c_str());
    }
    size_ += std::ssize(bytes);
    return posix::WriteAll(file_, bytes, path_);
  }

  int fd() const { return file_.fd(); }
  int64_t size() const { return size_; }

 private:
  posix::File file_;
  std::string path_;
  int64_t size_ = 0;
};

namespace {

constexpr int64_t kHeadBytes = 4096;
constexpr size_t kBlockBytes = 1 << 20;

class SpooledFile final : public arrow::io::RandomAccessFile {
 public:
  SpooledFile(std::shared_ptr<const Spool> spool, int64_t offset, int64_t size)
      : spool_(std::move(spool)), offset_(offset), size_(size) {}

  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }
  Result<int64_t> GetSize() override { return size_; }
  Result<int64_t> Tell() const override { return position_; }
  Status Seek(int64_t position) override {
    if (position < 0) return Corrupt("an offset is negative");
    position_ = std::min(position, size_);
    return Status::OK();
  }

  Result<int64_t> Read(int64_t count, void* out) override {
    count = std::clamp<int64_t>(count, 0, size_ - position_);
    for (int64_t done = 0; done < count;) {
      const ssize_t got =
          pread(spool_->fd(), static_cast<char*>(out) + done, count - done, offset_ + position_ + done);
      if (got <= 0 && errno != EINTR) return SystemError("read a temporary file");
      done += std::max<ssize_t>(got, 0);
    }
    position_ += count;
    return count;
  }

  Result<BufferPtr> Read(int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(BufferPtr buffer,
                          arrow::AllocateBuffer(std::clamp<int64_t>(count, 0, size_ - position_)));
    ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
    return buffer;
  }

 private:
  std::shared_ptr<const Spool> spool_;
  int64_t offset_;
  int64_t size_;
  int64_t position_ = 0;
};

using WriteBytes = std::function<Status(std::string_view)>;

Status CopyPipe(int from, const ReadRules& rules, const WriteBytes& write) {
  std::string block(kBlockBytes, '\0');
  while (true) {
    ARROW_RETURN_NOT_OK(rules.CheckCancelled());
    pollfd ready{.fd = from, .events = POLLIN};
    if (poll(&ready, 1, 100) <= 0) continue;
    const ssize_t length = read(from, block.data(), block.size());
    if (length == 0) return Status::OK();
    if (length < 0 && errno != EINTR && errno != EAGAIN) return SystemError("read it");
    if (length > 0) ARROW_RETURN_NOT_OK(write({block.data(), static_cast<size_t>(length)}));
  }
}

/// `codec` is null for a plain copy.
Status CopyFile(const FilePtr& file, arrow::util::Codec* codec, const WriteBytes& write) {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  ARROW_ASSIGN_OR_RAISE(const auto stored, arrow::io::RandomAccessFile::GetStream(file, 0, size));
  std::shared_ptr<arrow::io::InputStream> stream = stored;
  if (codec != nullptr) {
    ARROW_ASSIGN_OR_RAISE(stream, arrow::io::CompressedInputStream::Make(codec, stored));
  }
  while (true) {
    const auto block = stream->Read(kBlockBytes);
    if (!block.ok() && codec != nullptr) {
      return Corrupt("the file is damaged or cut short at or before offset ", stored->Tell().ValueOr(size),
                     ": ", block.status().message());
    }
    if (!block.ok() || (*block)->size() == 0) return block.status();
    ARROW_RETURN_NOT_OK(write(std::string_view(**block)));
  }
}

/// Whether binary content begins with `magic`, which could also begin a CSV header.
bool HasMagic(std::string_view head, std::string_view magic) {
  return head.starts_with(magic) &&
         std::any_of(head.begin(), head.end(), [](char c) { return c >= 0 && c < '\t'; });
}

std::optional<InputFormat> TypedFormatOf(std::string_view head) {
  if (HasMagic(head, "PAR1")) return InputFormat::kParquet;
  if (HasMagic(head, "ARROW1")) return InputFormat::kArrowFile;
  if (head.starts_with("\xFF\xFF\xFF\xFF")) return InputFormat::kArrowStream;
  if (head.starts_with("Obj\x01")) return InputFormat::kAvro;
  if (HasMagic(head, "ORC")) return InputFormat::kOrc;
  return std::nullopt;
}

/// In lower case, and under any ".gz" or ".zst".
std::string ExtensionOf(std::string_view name) {
  std::string lower = Lower(name.substr(name.rfind('/') + 1));
  for (const std::string_view packed : {".gz", ".zst", ".zstd"}) {
    if (lower.ends_with(packed)) lower.resize(lower.size() - packed.size());
  }
  return lower.substr(std::min(lower.rfind('.'), lower.size()));
}

Status CheckMayBeText(std::string_view head, const std::string& extension) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kOthers = {{
      {"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet; save it as CSV"},
      {"BZh", "packed with bzip2; unpack it"},
      {"\xFD\x37zXZ", "packed with xz; unpack it"},
  }};
  for (const auto& [magic, what] : kOthers) {
    if (HasMagic(head, magic)) return Unsupported("it is ", what);
  }
  for (const auto* typed : {".parquet", ".arrow", ".arrows", ".feather", ".avro", ".orc"}) {
    if (extension == typed)
      return Corrupt("offset 0: it does not begin as a ", extension,
                     " file does, so it is damaged or misnamed");
  }
  return Status::OK();
}

Result<InputFormat> TextFormatOf(std::string_view head, const std::string& extension) {
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return InputFormat::kJson;
  if (extension == ".csv" || extension == ".tsv") return InputFormat::kCsv;
  if (head.find('\0') < head.find('\n'))
    return InvalidInput("it is not CSV, JSON, Parquet, Arrow, Avro or ORC");
  if (head.starts_with(kByteOrderMark)) head.remove_prefix(kByteOrderMark.size());
  head = Trim(head);
  return head.starts_with('{') || head.starts_with('[') ? InputFormat::kJson : InputFormat::kCsv;
}

}  // namespace

std::shared_ptr<Spool> MakeSpool() { return std::make_shared<Spool>(); }

Status RowTooLong() {
  return InvalidInput("the row is longer than the limit of ", kLongestRow >> 20,
                      " MiB; is a quote left open, or does one JSON object wrap all the rows?");
}

Status SystemError(std::string_view action) {
  const std::string cause = std::generic_category().message(errno);
  return MakeError(ErrorKind::kIo, "cannot " + std::string(action) + ": " + cause);
}

Result<Source> Source::Make(ListedFile file, const ReadRules& rules, const std::shared_ptr<Spool>& spool) {
  Source source;
  source.listed_ = std::move(file);
  source.spool_ = spool;
  ARROW_RETURN_NOT_OK(At(source.name(), source.Prepare(rules)));
  return source;
}

Status Source::Prepare(const ReadRules& rules) {
  if (listed_.path == "-") {
    ARROW_RETURN_NOT_OK(
        Replace(rules, [&](const Write& write) { return CopyPipe(STDIN_FILENO, rules, write); }));
  } else if (!listed_.storage) {
    const posix::File file(open(listed_.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file.fd() < 0 && errno == ENOENT) return NotFound("there is no such file");
    struct stat status{};
    if (file.fd() < 0 || fstat(file.fd(), &status) != 0) return SystemError("open it");
    if (!S_ISREG(status.st_mode))
      ARROW_RETURN_NOT_OK(
          Replace(rules, [&](const Write& write) { return CopyPipe(file.fd(), rules, write); }));
  }
  ARROW_ASSIGN_OR_RAISE(std::string head, Head());
  if (const bool is_gzip = head.starts_with("\x1F\x8B"); is_gzip || head.starts_with("\x28\xB5\x2F\xFD")) {
    ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP
                                                                               : arrow::Compression::ZSTD));
    ARROW_ASSIGN_OR_RAISE(const FilePtr packed, Open());
    ARROW_RETURN_NOT_OK(
        Replace(rules, [&](const Write& write) { return CopyFile(packed, codec.get(), write); }));
    ARROW_ASSIGN_OR_RAISE(head, Head());
  }
  const auto typed = TypedFormatOf(head);
  if (!typed && rules.format.value_or(InputFormat::kCsv) <= InputFormat::kJson)
    return PrepareText(head, rules);
  if (!typed || (rules.format &&
                 *rules.format != (typed == InputFormat::kArrowStream ? InputFormat::kArrowFile : *typed))) {
    return InvalidInput("it is not in the format that was given");
  }
  format_ = *typed;
  return Status::OK();
}

Status Source::PrepareText(std::string_view head, const ReadRules& rules) {
  const std::string extension = ExtensionOf(listed_.path);
  ARROW_RETURN_NOT_OK(CheckMayBeText(head, rules.format ? "" : extension));
  ARROW_ASSIGN_OR_RAISE(FilePtr file, Open());
  // Text is read more than once.
  if (listed_.storage && offset_ < 0) {
    ARROW_RETURN_NOT_OK(Replace(rules, [&](const Write& write) { return CopyFile(file, nullptr, write); }));
    ARROW_ASSIGN_OR_RAISE(file, Open());
  }
  const std::string given = Lower(rules.encoding);
  const bool must_be_utf8 = given == "utf-8" || given == "utf8" || head.starts_with(kByteOrderMark);
  std::string encoding = must_be_utf8 ? "" : rules.encoding;
  if (const auto wide = WideEncodingOf(head); !wide.empty() && (given.empty() || given == "utf-16"))
    encoding = wide;
  if (encoding.empty()) {
    ARROW_ASSIGN_OR_RAISE(const TextKind kind, ExamineText(*file, [&] { return rules.CheckCancelled(); }));
    if (kind == TextKind::kWestern && !must_be_utf8) {
      encoding = "WINDOWS-1252";
      rules.Warn("encoding",
                 name() + " is not UTF-8, and is read as Windows-1252; --encoding names another encoding");
    }
    is_utf8_ = kind == TextKind::kUtf8 || !encoding.empty();
  }
  if (!encoding.empty())
    ARROW_RETURN_NOT_OK(
        Replace(rules, [&](const Write& write) { return Transcode(*file, encoding, write); }));
  ARROW_ASSIGN_OR_RAISE(const std::string text, Head());
  return (rules.format ? Result<InputFormat>(*rules.format) : TextFormatOf(text, extension)).Value(&format_);
}

Status Source::Replace(const ReadRules& rules, const std::function<Status(const Write&)>& produce) {
  const int64_t start = spool_->size();
  RowLengthGuard guard;
  std::string head;
  ARROW_RETURN_NOT_OK(produce([&](std::string_view bytes) -> Status {
    ARROW_RETURN_NOT_OK(rules.CheckCancelled());
    head += bytes.substr(0, kHeadBytes - head.size());
    if (!TypedFormatOf(head)) ARROW_RETURN_NOT_OK(guard.Check(bytes));
    return spool_->Append(bytes);
  }));
  offset_ = start;
  size_ = spool_->size() - start;
  return Status::OK();
}

Result<std::string> Source::Head() const {
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, Open());
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  ARROW_ASSIGN_OR_RAISE(const BufferPtr head, file->ReadAt(0, std::min(size, kHeadBytes)));
  return head->ToString();
}

Result<FilePtr> Source::Open() const {
  if (offset_ >= 0) return std::make_shared<SpooledFile>(spool_, offset_, size_);
  if (listed_.storage) return listed_.storage->Open(listed_.path);
  return arrow::io::ReadableFile::Open(listed_.path);
}

Status TextWindow::Extend() {
  ARROW_RETURN_NOT_OK(rules_->CheckCancelled());
  buffer_.erase(0, start_);
  start_ = 0;
  const size_t kept = buffer_.size();
  if (kept >= kLongestRow) return RowTooLong();
  const auto wanted = static_cast<int64_t>(std::min(std::max(kBlockBytes, kept), kLongestRow - kept));
  buffer_.resize(kept + wanted);
  ARROW_ASSIGN_OR_RAISE(const int64_t got, file_->ReadAt(offset_, wanted, buffer_.data() + kept));
  buffer_.resize(kept + got);
  if (offset_ == 0 && buffer_.starts_with(kByteOrderMark)) start_ = kByteOrderMark.size();
  offset_ += got;
  is_last_ = got < wanted;
  return Status::OK();
}

}  // namespace cowl
