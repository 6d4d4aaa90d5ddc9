// Amazon S3, and servers that speak its protocol.

#include <algorithm>
#include <atomic>
#include <map>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "storage/remote/aws.h"
#include "storage/remote/object_storage.h"

namespace cowl::remote {
namespace {

constexpr size_t kKeysPerDelete = 1000;
constexpr size_t kMostBytesWithMd5 = 1 << 20;

/// Whether it can stand between two dots of a host's name.
bool IsHostLabel(std::string_view text) {
  return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

class S3 final : public ObjectStorage {
 public:
  S3(const Uri& root, const StoreOptions& given, std::string endpoint, std::string region)
      : ObjectStorage(root, given),
        endpoint_(std::move(endpoint)),
        credentials_([this] { return FindAwsCredentials(options()); }),
        region_(std::move(region)) {}

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& path) override;

  /// Signs and sends a request, again if need be.
  Result<Reply> Call(const std::string& method, const std::string& key, Pairs query = {}, Pairs headers = {},
                     std::string_view body = "") {
    std::sort(query.begin(), query.end());
    const std::string target = "/" + UrlEncode(key, "/") + (query.empty() ? "" : "?" + FormEncode(query));
    if (options().IsOn("aws_request_payer") || options().Get("aws_request_payer") == "requester") {
      headers.emplace_back("x-amz-request-payer", "requester");
    }
    bool has_renewed = false;
    return http().Retry([&]() -> Result<Reply> {
      ARROW_ASSIGN_OR_RAISE(const Credentials credentials, credentials_.Get());
      const std::string region = Region();
      Request request{method, BucketUrl(region) + target, headers, body};
      SignForAws(request, credentials, region, "s3");
      ARROW_ASSIGN_OR_RAISE(Reply reply, http().Send(request));
      // A POST that takes long is answered with 200 at once, and its error follows.
      if (method == "POST" && reply.ok() && query.front().first == "uploadId" &&
          !XmlElements(reply.body, "Error").empty()) {
        reply.status = XmlText(reply.body, "Code") == "PreconditionFailed" ? 412 : 500;
        reply.is_transient = reply.in_doubt = true;
      }
      if (!reply.ok() && (FollowRegion(reply, region) || WantsAnotherTry(reply, has_renewed)))
        reply.is_transient = true;
      return reply;
    });
  }

  /// A signature covers the body's SHA-256, and MD5 is three times as slow. So a large body goes without,
  /// unless the bucket insists, as one with Object Lock does.
  Result<Reply> PutBytes(const std::string& key, const Pairs& query, const Pairs& headers,
                         std::string_view bytes) {
    ARROW_ASSIGN_OR_RAISE(const Credentials credentials, credentials_.Get());
    Reply first;
    if (bytes.size() > kMostBytesWithMd5 && !credentials.id.empty() && !wants_md5_) {
      ARROW_ASSIGN_OR_RAISE(first, Call("PUT", key, query, headers, bytes));
      if (first.status != 400) return first;
      wants_md5_ = true;
    }
    Result<Reply> reply = Call("PUT", key, query, WithMd5(headers, bytes), bytes);
    if (!first.in_doubt) return reply;
    // The caller must hear of the doubt, whatever became of this try.
    if (!reply.ok()) return first;
    reply->in_doubt = true;
    return reply;
  }

 private:
  std::string Region() {
    const std::scoped_lock lock(region_mutex_);
    return region_;
  }

  /// A bucket that is asked in the wrong region names its own.
  bool FollowRegion(const Reply& reply, const std::string& asked) {
    std::string own = reply.Header("x-amz-bucket-region");
    if (own.empty()) own = XmlText(reply.body, "Region");
    if (!IsHostLabel(own) || own == asked ||
        (reply.status != 301 && reply.status != 307 && reply.status != 400)) {
      return false;
    }
    const std::scoped_lock lock(region_mutex_);
    region_ = own;
    return true;
  }

  bool WantsAnotherTry(const Reply& reply, bool& has_renewed) {
    const std::string code = XmlText(reply.body, "Code");
    if ((code == "ExpiredToken" || code == "TokenRefreshRequired") && !std::exchange(has_renewed, true)) {
      credentials_.Forget();
      return true;
    }
    return code == "RequestTimeout" || code == "ConditionalRequestConflict" || code == "OperationAborted" ||
           code == "BadDigest" || code == "XAmzContentSHA256Mismatch";
  }

  std::string BucketUrl(const std::string& region) const {
    const std::string& bucket = root().authority;
    const std::string style = Lower(options().Get("aws_s3_addressing_style"));
    const bool is_hosted = style == "virtual" || options().IsOn("aws_virtual_hosted_style_request");
    if (endpoint_.empty()) {
      const std::string host = "s3." + region + "." + AwsDomain(region);
      // The certificate does not cover a name with a dot in it.
      const bool by_path = !is_hosted && (style == "path" || !IsHostLabel(bucket));
      return by_path ? "https://" + host + "/" + bucket : "https://" + bucket + "." + host;
    }
    if (!is_hosted) return endpoint_ + "/" + bucket;
    if (AuthorityOf(endpoint_).starts_with(bucket + ".")) return endpoint_;
    return std::string(endpoint_).insert(endpoint_.find("://") + 3, bucket + ".");
  }

  Pairs EncryptionHeaders() const {
    Pairs headers{{"x-amz-server-side-encryption", options().Get("aws_server_side_encryption")},
                  {"x-amz-server-side-encryption-aws-kms-key-id", options().Get("aws_sse_kms_key_id")}};
    std::erase_if(headers, [](const auto& header) { return header.second.empty(); });
    return headers;
  }

  Result<Reply> GetObject(const std::string& key, const std::string& range) override {
    return Call("GET", key, {}, range.empty() ? Pairs() : Pairs{{"range", range}});
  }

  Result<FileEntry> HeadObject(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("HEAD", key));
    return EntryIn(key, reply);
  }

  Result<Reply> PutObject(const std::string& key, std::string_view bytes,
                          const Condition& condition) override {
    Pairs headers = EncryptionHeaders();
    if (condition.wants_absence()) {
      headers.emplace_back("if-none-match", "*");
    } else if (condition.version) {
      headers.emplace_back("if-match", *condition.version);
    }
    return PutBytes(key, {}, headers, bytes);
  }

  Result<Reply> DeleteObject(const std::string& key) override { return Call("DELETE", key); }

  Status DeleteObjects(std::span<const std::string> keys) override {
    const auto unfit_for_xml = [](const std::string& key) {
      return std::any_of(key.begin(), key.end(), [](unsigned char c) { return c < ' '; });
    };
    if (keys.size() <= 1 || std::any_of(keys.begin(), keys.end(), unfit_for_xml)) {
      return ObjectStorage::DeleteObjects(keys);
    }
    return ParallelFor(2, (keys.size() + kKeysPerDelete - 1) / kKeysPerDelete, [&](size_t i) -> Status {
      const auto batch =
          keys.subspan(i * kKeysPerDelete, std::min(kKeysPerDelete, keys.size() - i * kKeysPerDelete));
      std::string body = "<Delete><Quiet>true</Quiet>";
      for (const std::string& key : batch) body += "<Object><Key>" + XmlEscape(key) + "</Key></Object>";
      body += "</Delete>";
      ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("POST", "", {{"delete", ""}}, WithMd5({}, body), body));
      if (!reply.ok() && reply.status != 501) return Refusal("delete", batch.front(), reply);
      // One by one, what failed is tried again, or gets an error of its own.
      return reply.ok() && XmlElements(reply.body, "Error").empty() ? Status::OK()
                                                                    : ObjectStorage::DeleteObjects(batch);
    });
  }

  Result<Page> ListObjects(const PageRequest& request) override {
    Pairs query{{"list-type", "2"},
                {"encoding-type", "url"},
                {"prefix", request.prefix},
                {"max-keys", std::to_string(request.limit)}};
    if (!request.is_deep) query.emplace_back("delimiter", "/");
    if (!request.token.empty()) query.emplace_back("continuation-token", request.token);
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("GET", "", std::move(query)));
    if (!reply.ok()) return Refusal("list", request.prefix, reply);
    Page page{.next = XmlText(reply.body, "NextContinuationToken")};
    if (XmlElements(reply.body, "ListBucketResult").empty() ||
        (page.next.empty() && XmlText(reply.body, "IsTruncated") == "true")) {
      return Status::IOError("cannot list ", PathOf(request.prefix), ": ", reply.host,
                             " does not answer as S3 does");
    }
    const bool is_encoded = XmlText(reply.body, "EncodingType") == "url";
    const auto name = [&](std::string_view item, std::string_view element) {
      return is_encoded ? UrlDecode(XmlText(item, element)) : XmlText(item, element);
    };
    for (const std::string_view item : XmlElements(reply.body, "Contents")) {
      page.entries.push_back({.name = name(item, "Key"),
                              .size = ParseInt(XmlText(item, "Size")).value_or(0),
                              .modified = ParseWireTime(XmlText(item, "LastModified")).value_or(Time())});
      page.versions[page.entries.back().name] = XmlText(item, "ETag");
    }
    for (const std::string_view item : XmlElements(reply.body, "CommonPrefixes")) {
      page.entries.push_back({.name = name(item, "Prefix"), .is_folder = true});
    }
    return page;
  }

  bool IsMissingBucket(const Reply& reply) const override {
    return XmlText(reply.body, "Code") == "NoSuchBucket";
  }

  const std::string endpoint_;  ///< Empty for Amazon's own.
  CredentialCache credentials_;
  std::mutex region_mutex_;
  std::string region_;
  std::atomic<bool> wants_md5_ = false;
};

class S3Upload final : public Upload {
 public:
  S3Upload(S3& s3, std::string key, std::string id) : s3_(s3), key_(std::move(key)), id_(std::move(id)) {}

  bool is_parallel() const override { return true; }

  Status Send(int number, int64_t /*offset*/, std::string_view bytes) override {
    ARROW_ASSIGN_OR_RAISE(
        const Reply reply,
        s3_.PutBytes(key_, {{"partNumber", std::to_string(number)}, {"uploadId", id_}}, {}, bytes));
    if (!reply.ok()) return s3_.Refusal("write", key_, reply);
    const std::scoped_lock lock(mutex_);
    tags_[number] = reply.Header("etag");
    return Status::OK();
  }

  Status Finish(int number, int64_t offset, std::string_view bytes) override {
    ARROW_RETURN_NOT_OK(Send(number, offset, bytes));
    std::string body = "<CompleteMultipartUpload>";
    for (const auto& [part, tag] : tags_) {
      body += "<Part><PartNumber>" + std::to_string(part) + "</PartNumber><ETag>" + XmlEscape(tag) +
              "</ETag></Part>";
    }
    body += "</CompleteMultipartUpload>";
    ARROW_ASSIGN_OR_RAISE(const Reply reply,
                          s3_.Call("POST", key_, {{"uploadId", id_}}, {{"if-none-match", "*"}}, body));
    return s3_.JudgeUpload(key_, offset + std::ssize(bytes), reply);
  }

  void Cancel() override { std::ignore = s3_.Call("DELETE", key_, {{"uploadId", id_}}); }

 private:
  S3& s3_;
  const std::string key_;
  const std::string id_;
  std::mutex mutex_;
  std::map<int, std::string> tags_;
};

Result<std::unique_ptr<Upload>> S3::StartUpload(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("POST", key, {{"uploads", ""}}, EncryptionHeaders()));
  if (!reply.ok()) return Refusal("write", key, reply);
  return std::make_unique<S3Upload>(*this, key, XmlText(reply.body, "UploadId"));
}

}  // namespace

Result<std::shared_ptr<Storage>> OpenS3(const Uri& root, const StoreOptions& options) {
  ARROW_ASSIGN_OR_RAISE(std::string endpoint, options.Url("aws_endpoint_url_s3"));
  if (endpoint.empty()) {
    ARROW_ASSIGN_OR_RAISE(endpoint,
                          options.CheckUrl("the profile's endpoint_url", AwsProfileEndpoint(options)));
  }
  std::string region = AwsRegion(options);
  if (region.empty()) region = "us-east-1";
  if (endpoint.empty() && !IsHostLabel(region)) return InvalidInput(Quoted(region), " is no AWS region");
  return std::make_shared<S3>(root, options, std::move(endpoint), std::move(region));
}

}  // namespace cowl::remote
