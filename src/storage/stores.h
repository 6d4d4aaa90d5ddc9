#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cowl/options.h"
#include "storage/storage.h"

namespace cowl {

/// Whether a path is the URI of something in S3, HDFS or another store, and not on a local disk.
bool IsRemote(std::string_view path);
/// The same, but not for HDFS, which has real folders.
bool IsObjectStore(std::string_view path);

/// ResolvePath for such a URI. One that holds credentials is refused.
Result<std::string> ResolveUri(std::string_view uri);

/// The lock of Java's StorageBasedLockProvider, in `.hoodie`. On an object store, every lock takes this one
/// in its own folder.
inline constexpr std::string_view kLeaseFile = ".locks/table_lock.json";

/// The storage that holds `path`, which ResolvePath gave. It serves every path of that bucket or cluster, and
/// makes no request before its first use. `options` and `cancelled` are those of OpenOptions.
Result<std::shared_ptr<Storage>> OpenStorage(const std::string& path, const Settings& options,
                                             std::function<bool()> cancelled = nullptr);

}  // namespace cowl
