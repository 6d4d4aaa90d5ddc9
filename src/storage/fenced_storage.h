#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "storage/forwarding_storage.h"

namespace cowl {

/// Refuses every change once the lock has been lost. After its holder has let go of it, all calls pass.
class FencedStorage final : public ForwardingStorage {
 public:
  FencedStorage(std::shared_ptr<Storage> inner, const std::shared_ptr<StorageLock>& lock)
      : ForwardingStorage(std::move(inner)), lock_(lock) {}

  Result<std::vector<FileEntry>> ListNames(const std::string& folder) override {
    return inner()->ListNames(folder);
  }

  /// Storage::Commit under the lock that fences `storage`, or PutIfAbsent if none does.
  static Status CommitOn(Storage& storage, const std::string& path, std::string_view bytes) {
    const auto* fenced = dynamic_cast<const FencedStorage*>(&storage);
    const auto lock = fenced == nullptr ? nullptr : fenced->lock_.lock();
    return lock ? storage.Commit(*lock, path, bytes) : storage.PutIfAbsent(path, bytes);
  }

 private:
  Status Intercept(const Call& call, const std::function<Status()>& forward) override {
    if (const auto lock = call.writes ? lock_.lock() : nullptr) ARROW_RETURN_NOT_OK(lock->Check());
    return forward();
  }

  std::weak_ptr<StorageLock> lock_;
};

}  // namespace cowl
