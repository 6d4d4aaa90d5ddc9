#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace cowl {

/// Passes every call on to another Storage, by way of one function.
class ForwardingStorage : public Storage {
 public:
  struct Call {
    std::string_view name;  ///< The method's. Commit is a PutIfAbsent, DeleteAll a Delete, HasFile a Stat.
    const std::vector<std::string>& paths;
    bool writes = false;
  };

  explicit ForwardingStorage(std::shared_ptr<Storage> inner) : inner_(std::move(inner)) {}

  Result<std::vector<FileEntry>> List(const std::string& folder) override;
  Result<FileEntry> Stat(const std::string& path) override;
  Result<bool> HasFile(const std::string& path) override;
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path) override;
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override;
  Status Sync(const std::vector<std::string>& paths) override;
  Status PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Commit(StorageLock& lock, const std::string& path, std::string_view bytes) override;
  Status Put(const std::string& path, std::string_view bytes) override;
  Status Touch(const std::string& path) override;
  Status MakeFolder(const std::string& folder) override;
  Status Delete(const std::string& path) override;
  Status DeleteAll(const std::vector<std::string>& paths) override;
  Status DeleteFolder(const std::string& folder) override;
  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, std::chrono::milliseconds wait) override;
  Result<std::unique_ptr<StorageLock>> Hold(const std::string& path) override;
  Result<bool> IsHeld(const std::string& path) override;
  std::string HadoopPath(const std::string& path) const override { return inner_->HadoopPath(path); }
  Time Now() override { return inner_->Now(); }
  void Sleep(std::chrono::milliseconds time) override { inner_->Sleep(time); }

  const std::shared_ptr<Storage>& inner() const { return inner_; }

 protected:
  /// `forward` makes the call. Unless that has succeeded, this must fail.
  virtual Status Intercept(const Call& call, const std::function<Status()>& forward) = 0;

 private:
  Status Change(std::string_view name, const std::string& path, const std::function<Status()>& forward);
  template <typename Forward>
  auto Fetch(std::string_view name, const std::string& path, bool writes, Forward forward);

  std::shared_ptr<Storage> inner_;
};

}  // namespace cowl
