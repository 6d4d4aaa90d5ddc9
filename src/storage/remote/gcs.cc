// Google Cloud Storage, through its JSON API.

#include <absl/crc/crc32c.h>
#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "storage/remote/credentials.h"
#include "storage/remote/object_storage.h"

namespace cowl::remote {
namespace {

/// The key of a service account or a user, as JSON. Empty if none is set up.
Result<std::string> GoogleKey(const StoreOptions& options) {
  const std::string file = options.Get("google_service_account");
  std::string key = options.Get("google_service_account_key");
  if (file.starts_with('{'))
    return InvalidInput(
        "google_service_account takes a path; the key itself goes in google_service_account_key");
  if (!file.empty() && (key.empty() || !options.Given("google_service_account").empty())) {
    const Result<std::string> text = ReadLocalFile(file);
    if (!text.ok()) return InvalidInput("the Google key: ", text.status().message());
    return text;
  }
  if (!key.empty()) return key;
  return ReadLocalFile(Environment("HOME") + "/.config/gcloud/application_default_credentials.json")
      .ValueOr("");
}

Result<Credentials> FindGoogleToken(const StoreOptions& options, const std::string& key, bool is_google) {
  if (options.IsOn("google_skip_signature") || JsonText(key, "disable_oauth") == "true") return Credentials();
  if (!options.Get("google_bearer_token").empty())
    return Credentials{.token = options.Get("google_bearer_token")};
  const Http http(options);
  if (key.empty()) {
    std::string host = options.Get("gce_metadata_host");
    if (host.empty() && !is_google) return Credentials();
    if (host.empty()) host = "metadata.google.internal";
    return At("no Google key is set, and the machine has no service account",
              FetchBearerToken(http, {.url = "http://" + host +
                                             "/computeMetadata/v1/instance/service-accounts/default/token",
                                      .headers = {{"metadata-flavor", "Google"}},
                                      .is_nearby = true}));
  }
  std::string url = JsonText(key, "token_uri");
  if (url.empty()) url = "https://oauth2.googleapis.com/token";
  const std::string type = JsonText(key, "type");
  if (type == "authorized_user") {
    Pairs form{{"grant_type", "refresh_token"}};
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      form.emplace_back(name, JsonText(key, name));
    return FetchBearerToken(http, url, form);
  }
  if (!type.empty() && type != "service_account") {
    return Unsupported("Google keys of the type ", Quoted(type), " are not supported");
  }
  const int64_t now = WallClock().time_since_epoch() / std::chrono::seconds(1);
  const nlohmann::json claims{{"iss", JsonText(key, "client_email")},
                              {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                              {"aud", url},
                              {"iat", now},
                              {"exp", now + 3600}};
  const std::string text = absl::WebSafeBase64Escape(R"({"alg":"RS256","typ":"JWT"})") + "." +
                           absl::WebSafeBase64Escape(claims.dump());
  ARROW_ASSIGN_OR_RAISE(const std::string signature,
                        At("the Google key", SignRsaSha256(JsonText(key, "private_key"), text)));
  return FetchBearerToken(http, url,
                          {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                           {"assertion", text + "." + absl::WebSafeBase64Escape(signature)}});
}

FileEntry GcsEntry(const nlohmann::json& item) {
  return {.name = item.at("name").get<std::string>(),
          .size = ParseInt(item.value("size", "0")).value_or(0),
          .modified = ParseWireTime(item.value("updated", "")).value_or(Time())};
}

class Gcs final : public ObjectStorage {
 public:
  Gcs(const Uri& root, const StoreOptions& given, const std::string& endpoint, std::string key)
      : ObjectStorage(root, given),
        endpoint_(endpoint.empty() ? "https://storage.googleapis.com" : endpoint),
        objects_("/storage/v1/b/" + root.authority + "/o"),
        token_([this, key = std::move(key), is_google = endpoint.empty()] {
          return FindGoogleToken(options(), key, is_google);
        }) {}

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& path) override;

  Result<Reply> Call(const Request& plain) {
    return http().Retry([&]() -> Result<Reply> {
      ARROW_ASSIGN_OR_RAISE(const Credentials credentials, token_.Get());
      Request request = plain;
      if (!credentials.token.empty()) {
        request.headers.emplace_back("authorization",
                                     "Bearer " + request.secrets.emplace_back(credentials.token));
      }
      return http().Send(request);
    });
  }

 private:
  std::string ObjectUrl(const std::string& key) const { return endpoint_ + objects_ + "/" + UrlEncode(key); }

  std::string UploadUrl(const std::string& key, const std::string& type, const Condition& condition) const {
    Pairs query{{"uploadType", type}, {"name", key}};
    if (condition.version)
      query.emplace_back("ifGenerationMatch", condition.wants_absence() ? "0" : *condition.version);
    return endpoint_ + "/upload" + objects_ + "?" + FormEncode(query);
  }

  Result<Reply> GetObject(const std::string& key, const std::string& range) override {
    return Call({"GET", ObjectUrl(key) + "?alt=media", range.empty() ? Pairs() : Pairs{{"range", range}}});
  }

  Result<FileEntry> HeadObject(const std::string& key) override try {
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call({"GET", ObjectUrl(key)}));
    if (!reply.ok()) return Refusal("find", key, reply);
    return GcsEntry(nlohmann::json::parse(reply.body));
  } catch (const nlohmann::json::exception&) {
    return Garbled(key);
  }

  /// With its metadata beside it, which is the form that emulators, too, apply conditions to.
  Result<Reply> PutObject(const std::string& key, std::string_view bytes,
                          const Condition& condition) override {
    const std::string boundary = RandomUuid();
    std::string body = "--" + boundary + "\r\nContent-Type: application/json\r\n\r\n{\"md5Hash\":\"" +
                       absl::Base64Escape(Md5(bytes)) + "\"}\r\n--" + boundary +
                       "\r\nContent-Type: application/octet-stream\r\n\r\n";
    body.append(bytes).append("\r\n--" + boundary + "--\r\n");
    return Call({"POST",
                 UploadUrl(key, "multipart", condition),
                 {{"content-type", "multipart/related; boundary=" + boundary}},
                 body});
  }

  Result<Reply> DeleteObject(const std::string& key) override { return Call({"DELETE", ObjectUrl(key)}); }

  Result<Page> ListObjects(const PageRequest& request) override try {
    Pairs query{{"prefix", request.prefix}, {"maxResults", std::to_string(request.limit)}};
    if (!request.is_deep) query.emplace_back("delimiter", "/");
    if (!request.token.empty()) query.emplace_back("pageToken", request.token);
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call({"GET", endpoint_ + objects_ + "?" + FormEncode(query)}));
    if (!reply.ok()) return Refusal("list", request.prefix, reply);
    auto listing = nlohmann::json::parse(reply.body);
    Page page{.next = listing.value("nextPageToken", "")};
    for (const auto& item : listing["items"]) {
      page.versions[page.entries.emplace_back(GcsEntry(item)).name] = item.value("generation", "");
    }
    for (const auto& prefix : listing["prefixes"]) page.entries.push_back({prefix.get<std::string>(), true});
    return page;
  } catch (const nlohmann::json::exception&) {
    return Garbled(request.prefix);
  }

  Status Garbled(const std::string& key) const {
    return Status::IOError(PathOf(key), ": ", AuthorityOf(endpoint_), " does not answer as GCS does");
  }

  std::string VersionIn(const Reply& reply) const override {
    const std::string header = reply.Header("x-goog-generation");
    return header.empty() ? JsonText(reply.body, "generation") : header;
  }

  bool IsMissingBucket(const Reply& reply) const override {
    return reply.body.find("bucket does not exist") != std::string::npos;
  }

  const std::string endpoint_;
  const std::string objects_;
  CredentialCache token_;
};

/// The server passes over bytes that it has already, so a part may be sent again.
class GcsUpload final : public Upload {
 public:
  GcsUpload(Gcs& gcs, std::string key, std::string url)
      : gcs_(gcs), key_(std::move(key)), url_(std::move(url)) {}

  bool is_parallel() const override { return false; }

  Status Send(int /*number*/, int64_t offset, std::string_view bytes) override {
    constexpr int kGoOn = 308;
    const int64_t end = offset + std::ssize(bytes);
    checksum_ = absl::ExtendCrc32c(checksum_, bytes);
    while (offset < end) {
      ARROW_ASSIGN_OR_RAISE(const Reply reply, Put(offset, bytes, "*"));
      // It may keep only some: "bytes=0-262143".
      const std::string range = reply.Header("range");
      const int64_t kept = ParseInt(range.substr(range.find('-') + 1)).value_or(-1) + 1;
      if (reply.status != kGoOn || kept <= offset) return gcs_.Refusal("write", key_, reply);
      bytes.remove_prefix(std::min(kept, end) - offset);
      offset = kept;
    }
    return Status::OK();
  }

  Status Finish(int /*number*/, int64_t offset, std::string_view bytes) override {
    const int64_t size = offset + std::ssize(bytes);
    const auto checksum = static_cast<uint32_t>(absl::ExtendCrc32c(checksum_, bytes));
    std::string big_endian;
    for (const int shift : {24, 16, 8, 0}) big_endian += static_cast<char>(checksum >> shift);
    ARROW_ASSIGN_OR_RAISE(const Reply reply,
                          Put(offset, bytes, std::to_string(size),
                              {{"x-goog-hash", "crc32c=" + absl::Base64Escape(big_endian)}}));
    return gcs_.JudgeUpload(key_, size, reply);
  }

 private:
  Result<Reply> Put(int64_t offset, std::string_view bytes, const std::string& total, Pairs headers = {}) {
    const std::string range = std::to_string(offset) + "-" + std::to_string(offset + std::ssize(bytes) - 1);
    headers.emplace_back("content-range", "bytes " + range + "/" + total);
    return gcs_.Call({"PUT", url_, std::move(headers), bytes});
  }

  Gcs& gcs_;
  const std::string key_;
  const std::string url_;
  absl::crc32c_t checksum_{0};
};

Result<std::unique_ptr<Upload>> Gcs::StartUpload(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call({"POST",
                                                 UploadUrl(key, "resumable", Condition::Absent()),
                                                 {{"content-type", "application/json"}},
                                                 "{}"}));
  if (IsUnmetCondition(reply)) return Conflict("cannot write ", path, ": it exists");
  if (!reply.ok()) return Refusal("write", key, reply);
  return std::make_unique<GcsUpload>(*this, key, reply.Header("location"));
}

}  // namespace

Result<std::shared_ptr<Storage>> OpenGcs(const Uri& root, const StoreOptions& options) {
  ARROW_ASSIGN_OR_RAISE(std::string key, GoogleKey(options));
  std::string endpoint = options.Get("google_base_url");
  if (endpoint.empty()) endpoint = JsonText(key, "gcs_base_url");
  // STORAGE_EMULATOR_HOST is often given without a scheme.
  if (!endpoint.empty() && endpoint.find("://") == endpoint.npos) endpoint.insert(0, "http://");
  ARROW_ASSIGN_OR_RAISE(endpoint, options.CheckUrl("google_base_url", endpoint));
  return std::make_shared<Gcs>(root, options, endpoint, std::move(key));
}

}  // namespace cowl::remote
