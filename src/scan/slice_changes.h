#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "merge/slice_reader.h"

namespace cowl {

/// The struct of a table's data columns in which change data shows a row.
TypePtr ImageType(const TableSchema& schema);
/// The rows as such structs.
Result<ArrayPtr> ImagesOf(const RowSet& rows, const TypePtr& image_type);

/// What one commit did to one file group, found by holding its rows before against its rows after. Reading
/// change data and logging it both come down to this. Thread-safe.
class SliceChanges {
 public:
  struct Version {
    const Snapshot* snapshot = nullptr;  ///< Both versions have the same schema.
    const FileSlice* slice = nullptr;    ///< Null if the group has no rows then.
  };
  /// With `keys`, which must outlive the result, no other rows are looked at.
  static Result<SliceChanges> Find(Version before, Version after, std::string_view instant,
                                   const KeySet* keys = nullptr);

  /// The changes come in chunks of at most a row group.
  size_t num_chunks() const { return chunks_.size(); }
  /// "i", "u" or "d".
  Result<ArrayPtr> Operations(size_t chunk) const;
  Result<ArrayPtr> Keys(size_t chunk) const;
  /// Null for an insert.
  Result<ArrayPtr> Before(size_t chunk) const { return before_.Images(chunks_[chunk].before, image_type_); }
  /// Null for a delete.
  Result<ArrayPtr> After(size_t chunk) const { return after_.Images(chunks_[chunk].after, image_type_); }

 private:
  static constexpr int64_t kNoRow = -1;

  /// The rows of a version, numbered through all its parts.
  struct Rows {
    Status Open(Version version, const KeySet* keys);
    int num_parts() const { return static_cast<int>(starts.size()) - 1; }
    /// These rows, in this order. None may be kNoRow.
    Result<RowSetPtr> Select(std::span<const int64_t> rows) const;
    Result<ArrayPtr> Images(std::span<const int64_t> rows, const TypePtr& type) const;

    SchemaPtr schema;
    std::shared_ptr<const SliceReader> reader;
    std::vector<int64_t> starts = {0};
  };

  /// Either all of `after` are kNoRow, or none.
  struct Chunk {
    std::vector<int64_t> before;
    std::vector<int64_t> after;
  };
  class OlderRows;

  /// Adds the inserts and updates. Each row after the commit claims its older self.
  Status AddWritten(OlderRows& older, std::string_view instant, bool stamps_tell_all);
  /// Adds the older rows that were not claimed.
  void AddDeleted(const OlderRows& older);
  Result<Chunk> DropEqual(const Chunk& pairs, const std::vector<bool>& is_certain) const;

  TypePtr image_type_;
  Rows before_;
  Rows after_;
  std::vector<Chunk> chunks_;
};

}  // namespace cowl
