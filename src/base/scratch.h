#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include <arrow/buffer_builder.h>

namespace cowl {

/// Throws unless an allocation went well.
inline void NeedMemory(const arrow::Status& status) {
  if (!status.ok()) throw std::bad_alloc();
}

/// The builder's own Finish would zero all the room that it has left.
inline std::shared_ptr<arrow::Buffer> TakeBuffer(arrow::BufferBuilder& builder) {
  const int64_t size = builder.length();
  builder.UnsafeAdvance(builder.capacity() - size);
  std::shared_ptr<arrow::Buffer> buffer;
  NeedMemory(builder.Finish(&buffer, /*shrink_to_fit=*/false));
  return arrow::SliceBuffer(std::move(buffer), 0, size);
}

/// Room that is used again and again. Unlike a string's, it is not zeroed.
class Scratch {
 public:
  /// At least `size` bytes. What it held before may be gone. Throws if memory runs out.
  char* Room(size_t size) {
    if (!buffer_ || static_cast<size_t>(buffer_->size()) < size) {
      buffer_.reset();
      NeedMemory(arrow::AllocateBuffer(static_cast<int64_t>(size + (size / 8))).Value(&buffer_));
    }
    return buffer_->mutable_data_as<char>();
  }

 private:
  std::unique_ptr<arrow::Buffer> buffer_;
};

}  // namespace cowl
