#include "storage/forwarding_storage.h"

namespace cowl {

Status ForwardingStorage::Change(std::string_view name, const std::string& path,
                                 const std::function<Status()>& forward) {
  return Intercept({name, {path}, /*writes=*/true}, forward);
}

template <typename Forward>
auto ForwardingStorage::Fetch(std::string_view name, const std::string& path, bool writes, Forward forward) {
  decltype(forward()) result;
  const Status status = Intercept({name, {path}, writes}, [&] { return (result = forward()).status(); });
  if (!status.ok()) result = status;
  return result;
}

Result<std::vector<FileEntry>> ForwardingStorage::List(const std::string& folder) {
  return Fetch("List", folder, /*writes=*/false, [&] { return inner_->List(folder); });
}

Result<FileEntry> ForwardingStorage::Stat(const std::string& path) {
  return Fetch("Stat", path, /*writes=*/false, [&] { return inner_->Stat(path); });
}

Result<bool> ForwardingStorage::HasFile(const std::string& path) {
  return Fetch("Stat", path, /*writes=*/false, [&] { return inner_->HasFile(path); });
}

Result<std::shared_ptr<arrow::io::RandomAccessFile>> ForwardingStorage::Open(const std::string& path) {
  return Fetch("Open", path, /*writes=*/false, [&] { return inner_->Open(path); });
}

Result<std::shared_ptr<arrow::io::OutputStream>> ForwardingStorage::Create(const std::string& path) {
  return Fetch("Create", path, /*writes=*/true, [&] { return inner_->Create(path); });
}

Status ForwardingStorage::Sync(const std::vector<std::string>& paths) {
  return Intercept({"Sync", paths, /*writes=*/true}, [&] { return inner_->Sync(paths); });
}

Status ForwardingStorage::PutIfAbsent(const std::string& path, std::string_view bytes) {
  return Change("PutIfAbsent", path, [&] { return inner_->PutIfAbsent(path, bytes); });
}

Status ForwardingStorage::Commit(StorageLock& lock, const std::string& path, std::string_view bytes) {
  return Change("PutIfAbsent", path, [&] { return inner_->Commit(lock, path, bytes); });
}

Status ForwardingStorage::Put(const std::string& path, std::string_view bytes) {
  return Change("Put", path, [&] { return inner_->Put(path, bytes); });
}

Status ForwardingStorage::Touch(const std::string& path) {
  return Change("Touch", path, [&] { return inner_->Touch(path); });
}

Status ForwardingStorage::MakeFolder(const std::string& folder) {
  return Change("MakeFolder", folder, [&] { return inner_->MakeFolder(folder); });
}

Status ForwardingStorage::Delete(const std::string& path) {
  return Change("Delete", path, [&] { return inner_->Delete(path); });
}

Status ForwardingStorage::DeleteAll(const std::vector<std::string>& paths) {
  return Intercept({"Delete", paths, /*writes=*/true}, [&] { return inner_->DeleteAll(paths); });
}

Status ForwardingStorage::DeleteFolder(const std::string& folder) {
  return Change("DeleteFolder", folder, [&] { return inner_->DeleteFolder(folder); });
}

Result<std::unique_ptr<StorageLock>> ForwardingStorage::Lock(const std::string& path,
                                                             std::chrono::milliseconds wait) {
  return Fetch("Lock", path, /*writes=*/true, [&] { return inner_->Lock(path, wait); });
}

Result<std::unique_ptr<StorageLock>> ForwardingStorage::Hold(const std::string& path) {
  return Fetch("Hold", path, /*writes=*/true, [&] { return inner_->Hold(path); });
}

Result<bool> ForwardingStorage::IsHeld(const std::string& path) {
  return Fetch("IsHeld", path, /*writes=*/false, [&] { return inner_->IsHeld(path); });
}

}  // namespace cowl
