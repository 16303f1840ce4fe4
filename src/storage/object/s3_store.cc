#include <map>
#include <mutex>

#include "base/compression.h"
#include "net/auth/aws.h"
#include "net/auth/crypto.h"
#include "net/xml.h"
#include "storage/location.h"
#include "storage/object/bucket_store.h"

namespace calve::storage {
namespace {

constexpr const char* kChecksumHeader = "x-amz-checksum-crc32";

std::string EndpointOf(const Properties& settings) {
  const std::string endpoint = GetText(settings, "s3.endpoint", net::AwsEndpointVariable("S3"));
  const bool is_bare = !endpoint.empty() && !Contains(endpoint, "://");
  return net::WithoutFinalSlash(is_bare ? "https://" + endpoint : endpoint);
}

std::string RegionIn(const Properties& settings) {
  return GetText(settings, "s3.region", GetText(settings, "client.region"));
}

// Returns the bucket's region if the response says that the request used the wrong one, else "".
std::string CorrectedRegion(const net::HttpResponse& response) {
  if (response.status != 301 && response.status != 307 && response.status != 400) return "";
  const net::Xml reply(response.body);
  const std::string code = reply.Text("/Error/Code");
  if (response.status == 400 && code != "AuthorizationHeaderMalformed" &&
      code != "IllegalLocationConstraintException" && code != "InvalidRegion")
    return "";
  return GetText(response.headers, "x-amz-bucket-region", reply.Text("/Error/Region"));
}

// S3 sends the status 200 before it knows how a listing or the end of an upload will go.
bool IsFailure(const net::Xml& reply) {
  return reply.empty() || !reply.Text("/Error/Code").empty();
}

Properties EncryptionHeaders(const Properties& settings) {
  const std::string type = Lower(GetText(settings, "s3.sse.type", "none"));
  if (type == "none") return {};
  if (type == "s3") return {{"x-amz-server-side-encryption", "AES256"}};
  if (type != "kms" && type != "dsse-kms")
    Fail(kUnsupported, "s3.sse.type is one of none, s3, kms and dsse-kms, not '{}'", type);
  Properties headers = {
      {"x-amz-server-side-encryption", type == "kms" ? "aws:kms" : "aws:kms:dsse"}};
  if (settings.contains("s3.sse.key"))
    headers["x-amz-server-side-encryption-aws-kms-key-id"] = GetText(settings, "s3.sse.key");
  return headers;
}

class S3Store : public BucketStore {
 public:
  using BucketStore::BucketStore;

 private:
  std::string CustomEndpoint() const override { return EndpointOf(settings_.properties); }

  Call CallToPut(const std::string& location, std::string_view bytes,
                 bool if_absent) const override {
    Call call{.method = "PUT", .location = location, .body = bytes};
    call.headers[kChecksumHeader] = net::ToBase64(BytesOf(SwapBytes(Crc32(bytes))));
    if (if_absent) call.headers["if-none-match"] = "*";
    return call;
  }

  Page FetchPage(Call listing, const std::string& token) override {
    listing.query.insert({{"list-type", "2"}, {"encoding-type", "url"}});
    if (!token.empty()) listing.query["continuation-token"] = token;
    const net::HttpResponse response = Send(listing);
    const net::Xml reply(response.body);
    if (IsFailure(reply)) FailWith(listing, response);
    const std::string truncated = reply.Text("/ListBucketResult/IsTruncated");
    Page page{.next_token = truncated == "true" ? reply.Text("//NextContinuationToken") : ""};
    if (truncated != "false" && page.next_token.empty()) FailAsWrongService(listing, response);
    const bool encoded = reply.Text("//EncodingType") == "url";
    for (const net::Xml& entry : reply.All("/*/Contents | /*/CommonPrefixes")) {
      const std::string key = entry.Text("Key | Prefix");
      page.objects.push_back(
          {encoded ? net::FormDecode(key) : key, entry.Text("Size"), entry.Text("LastModified")});
    }
    return page;
  }

  std::string StartUpload(const std::string& location) override {
    const Call call{"POST", location, {{"uploads", ""}}, {{"x-amz-checksum-algorithm", "CRC32"}}};
    const net::HttpResponse response = Send(call);
    std::string id = net::Xml(response.body).Text("//UploadId");
    if (id.empty()) FailWith(call, response);
    return id;
  }

  std::string SendPart(const Upload& upload, const Upload::Part& part) override {
    const std::string number = std::to_string(part.number + 1);
    Call call = CallToPut(upload.location, part.bytes, false);
    call.query = {{"partNumber", number}, {"uploadId", upload.id}};
    const net::HttpResponse response = Send(call);
    const std::string checksum = GetText(response.headers, kChecksumHeader);
    return Format("<Part>{}{}{}</Part>", net::XmlElement("PartNumber", number),
                  net::XmlElement("ETag", GetText(response.headers, "etag")),
                  checksum.empty() ? "" : net::XmlElement("ChecksumCRC32", checksum));
  }

  void CompleteUpload(const Upload& upload) override {
    std::string body = "<CompleteMultipartUpload>";
    for (const std::string& receipt : upload.receipts) body += receipt;
    body += "</CompleteMultipartUpload>";
    const Call call{"POST", upload.location, {{"uploadId", upload.id}}, {}, body};
    const net::HttpResponse response = Send(call, {404});
    if (!net::Xml(response.body).Text("/CompleteMultipartUploadResult/ETag").empty()) return;
    // If the request was repeated, its first copy may have completed the upload.
    if (!response.repeated || !HasArrived(upload)) FailWith(call, response);
  }

  // For a missing file, S3 answers 403 instead of 404 to callers who may not list the bucket.
  bool HasArrived(const Upload& upload) {
    try {
      return SizeOf(upload.location) == upload.bytes;
    } catch (const Error& error) {
      if (error.kind() != kNoSuchFile && error.kind() != kDenied) throw;
      return false;
    }
  }

  void AbortUpload(const Upload& upload) override {
    Send({"DELETE", upload.location, {{"uploadId", upload.id}}}, {404});
  }

  net::HttpRequest Prepare(const Call& call, const Properties& settings,
                           const Properties& vended) override {
    const std::string bucket(AuthorityOf(call.location));
    const std::string region = RegionFor(bucket, settings);
    const std::string url = Format("{}/{}", BucketUrl(bucket, region, settings),
                                   call.is_listing ? "" : net::EncodePath(KeyOf(call.location)));
    net::HttpRequest request{call.method, net::WithQuery(url, call.query), call.headers, call.body};
    if (call.query.contains("uploads") || (call.method == "PUT" && call.query.empty()))
      request.headers.merge(EncryptionHeaders(settings));
    // The CRC32 header protects the payload, at a tenth of the cost of SHA-256.
    request.headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";

    const bool signs_remotely = GetFlag(settings, "s3.remote-signing-enabled", false) ||
                                GetText(settings, "s3.signer") == "S3V4RestSigner";
    const std::optional<net::AwsKeys> keys = net::AwsKeys::In(vended, "s3.");
    if (signs_remotely && settings_.delegation && !keys) {
      settings_.delegation->Sign(request, region);
    } else if (keys || !GetFlag(settings, "s3.anonymous", false)) {
      net::SignForAws(request, keys ? *keys : identity_.Keys(), region, "s3",
                      http_.runtime().NowMs());
    }
    return request;
  }

  net::Retry RetryPolicy(const Call& call, const Properties& settings,
                         const net::HttpResponse& response) override {
    if (response.ok() && (call.method == "POST" || call.is_listing) &&
        IsFailure(net::Xml(response.body)))
      return net::Retry::kIfIdempotent;
    const std::string region = CorrectedRegion(response);
    if (region.empty() || !RegionIn(settings).empty())
      return BucketStore::RetryPolicy(call, settings, response);
    const std::scoped_lock lock(mutex_);
    regions_[std::string(AuthorityOf(call.location))] = region;
    return net::Retry::kImmediately;
  }

  Fault Diagnose(const Call&, const net::HttpResponse& response) const override {
    static const Fault kStale{Fault::kBadToken, "the session token is wrong or has expired"};
    static const std::map<std::string, Fault> kFaults = {
        {"NoSuchBucket", {Fault::kMissingBucket}},
        {"InvalidBucketName", {Fault::kMissingBucket}},
        {"NoSuchUpload", {Fault::kEndedUpload}},
        {"BadDigest", {Fault::kTransient}},
        {"ConditionalRequestConflict", {Fault::kTransient}},
        {"IncompleteBody", {Fault::kTransient}},
        {"OperationAborted", {Fault::kTransient}},
        {"RequestTimeout", {Fault::kTransient}},
        {"SlowDown", {Fault::kTransient}},
        {"ThrottlingException", {Fault::kTransient}},
        {"ExpiredToken", kStale},
        {"InvalidToken", kStale},
        {"InvalidTokenId", kStale},
        {"TokenRefreshRequired", kStale},
        {"InvalidAccessKeyId", {.remedy = "the access key id is wrong or has expired"}},
        {"SignatureDoesNotMatch", {.remedy = "the secret access key is wrong"}},
        {"RequestTimeTooSkewed", {.remedy = "this machine's clock is wrong"}}};
    const std::string code = net::Xml(response.body).Text("/Error/Code");
    Fault fault = kFaults.contains(code) ? kFaults.at(code) : Fault{};
    fault.code = code;
    if (const std::string region = CorrectedRegion(response); !region.empty())
      fault.remedy =
          Format("the region is wrong: set s3.region to {}", net::SanitizeForMessage(region));
    return fault;
  }

  // Without a property that names it, the region is a guess that the store may correct.
  std::string RegionFor(const std::string& bucket, const Properties& settings) {
    if (std::string region = RegionIn(settings); !region.empty()) return region;
    const std::scoped_lock lock(mutex_);
    std::string& region = regions_[bucket];
    if (region.empty()) region = identity_.Region();
    return region;
  }

  static std::string BucketUrl(const std::string& bucket, const std::string& region,
                               const Properties& settings) {
    if (PercentEncode(bucket) != bucket) Fail(kDenied, "'{}' is not the name of a bucket", bucket);
    std::string endpoint = EndpointOf(settings);
    // A bucket name with a dot would not match the wildcard certificate as part of the host name.
    const bool suits_host = endpoint.empty() && bucket.find_first_of("._") == std::string::npos;
    const bool in_host = GetFlag(settings, "s3.force-virtual-addressing", false) ||
                         !GetFlag(settings, "s3.path-style-access", !suits_host);
    if (endpoint.empty()) endpoint = net::AwsEndpoint("s3", region);
    return in_host ? endpoint.insert(endpoint.find("://") + 3, bucket + ".")
                   : endpoint + "/" + bucket;
  }

  net::AwsIdentity identity_{settings_.properties, "s3.", http_.shared_runtime()};
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeS3Store(const StorageSettings& settings,
                                         const std::shared_ptr<Runtime>& runtime) {
  return std::make_shared<S3Store>("the S3 store", "s3.", settings, runtime);
}

}  // namespace calve::storage
