#include "table/buckets.h"

#include <algorithm>

#include <arrow/array/array_binary.h>

#include "base/errors.h"
#include "format/utf8.h"

namespace cowl {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// String.hashCode, which goes by UTF-16 unit.
uint32_t JavaHash(std::string_view text) {
  uint32_t hash = 0;
  size_t ascii = 0;
  for (; ascii < text.size() && static_cast<uint8_t>(text[ascii]) < 0x80; ++ascii)
    hash = (31 * hash) + text[ascii];
  if (ascii == text.size()) return hash;
  for (const char16_t unit : ToUtf16(text.substr(ascii))) hash = (31 * hash) + unit;
  return hash;
}

/// List.hashCode of the bucket fields' values.
class ValuesHash {
 public:
  explicit ValuesHash(const std::vector<std::string>& fields) : fields_(fields) {}

  void Add(std::string_view value) {
    hash_ = (31 * hash_) + JavaHash(value);
    empty_ = false;
  }
  /// Takes "name:value", if that is a bucket field. Null and the empty string both hash as 0.
  void AddNamed(std::string_view part, size_t colon) {
    if (!fields_.empty() && std::ranges::find(fields_, part.substr(0, colon)) == fields_.end()) return;
    const std::string_view value = part.substr(colon + 1);
    Add(value == "__null__" || value == "__empty__" ? "" : value);
  }

  bool empty() const { return empty_; }
  uint32_t hash() const { return hash_; }

 private:
  const std::vector<std::string>& fields_;
  uint32_t hash_ = 1;
  bool empty_ = true;
};

void SplitAtAnyColon(std::string_view key, ValuesHash& values) {
  // Java's split drops empty pieces at the end.
  while (key.ends_with(',')) key.remove_suffix(1);
  while (!key.empty()) {
    const std::string_view part = key.substr(0, key.find(','));
    if (const size_t colon = part.find(':'); colon == kNone) {
      values.Add(part);
    } else {
      values.AddNamed(part, colon);
    }
    key.remove_prefix(std::min(key.size(), part.size() + 1));
  }
}

void SplitIfComposite(std::string_view key, ValuesHash& values) {
  std::string_view rest = key.find(',') == kNone ? "" : key;
  for (size_t colon = rest.find(':'); colon != kNone; colon = rest.find(':')) {
    // A value may hold commas and colons: it ends at the last comma before the next name.
    const size_t next_colon = rest.find(':', rest.find(',', colon));
    const size_t end = next_colon == kNone ? rest.size() : rest.rfind(',', next_colon);
    values.AddNamed(rest.substr(0, end), colon);
    rest.remove_prefix(std::min(rest.size(), end + 1));
  }
  if (values.empty()) values.Add(key);
}

}  // namespace

Result<std::vector<int32_t>> BucketsOf(const TableConfig& config, const arrow::StringArray& record_keys,
                                       int bucket_count, BucketKeySplit split) {
  if (bucket_count <= 0)
    return InvalidInput("the bucket index needs the setting hoodie.bucket.index.num.buckets");
  const bool at_any_colon =
      split == BucketKeySplit::kByVersion ? !config.modern() : split == BucketKeySplit::kAtAnyColon;
  std::vector<int32_t> buckets(record_keys.length());
  for (int64_t row = 0; row < record_keys.length(); ++row) {
    ValuesHash values(config.write.bucket_fields);
    (at_any_colon ? SplitAtAnyColon : SplitIfComposite)(record_keys.GetView(row), values);
    buckets[row] = static_cast<int32_t>(values.hash() & 0x7FFFFFFF) % bucket_count;
  }
  return buckets;
}

}  // namespace cowl
