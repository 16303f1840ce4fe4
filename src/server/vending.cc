#include "server/vending.h"

#include "base/json.h"
#include "net/auth/azure.h"
#include "net/auth/google.h"
#include "net/auth/oauth.h"
#include "storage/location.h"

namespace calve::server {
namespace {

// `path` ends in a slash, so that it does not match a longer name.
Json S3Policy(const std::string& role, const std::string& bucket, const std::string& path,
              bool writable, const std::string& kms_key) {
  const std::string arn = Format("arn:{}:s3:::{}", Split(role + "::", ':')[1], bucket);
  const auto allow = [](const Strings& actions, const std::string& resource) {
    return Json{{"Effect", "Allow"}, {"Action", actions}, {"Resource", Json::array({resource})}};
  };
  Strings actions = {"s3:GetObject"};
  if (writable) {
    actions.insert(actions.end(), {"s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload",
                                   "s3:ListMultipartUploadParts"});
  }
  Json listing = allow({"s3:ListBucket"}, arn);
  listing["Condition"]["StringLike"]["s3:prefix"] = Json::array({path + "*"});
  Json statements = Json::array(
      {allow(actions, Format("{}/{}*", arn, path)), listing, allow({"s3:GetBucketLocation"}, arn)});
  if (kms_key.starts_with("arn:"))
    statements.push_back(allow({"kms:Decrypt", "kms:GenerateDataKey"}, kms_key));
  return {{"Version", "2012-10-17"}, {"Statement", statements}};
}

Json GcsBoundary(const std::string& bucket, const std::string& path, bool writable) {
  const std::string resource = "projects/_/buckets/" + bucket;
  const std::string condition = Format(
      "resource.name.startsWith({}) || "
      "api.getAttribute('storage.googleapis.com/objectListPrefix', '').startsWith({})",
      QuoteJson(resource + "/objects/" + path), QuoteJson(path));
  const Json rule = {
      {"availableResource", "//storage.googleapis.com/" + resource},
      {"availablePermissions", Json::array({writable ? "inRole:roles/storage.objectUser"
                                                     : "inRole:roles/storage.objectViewer"})},
      {"availabilityCondition", {{"expression", condition}}}};
  return {{"accessBoundary", {{"accessBoundaryRules", Json::array({rule})}}}};
}

}  // namespace

CredentialVendor::CredentialVendor(const Properties& settings,
                                   const std::shared_ptr<Runtime>& runtime)
    : settings_(settings),
      http_("the token service", {settings, "vending."}, runtime),
      aws_(settings, "s3.", runtime) {}

Properties CredentialVendor::Addresses() const {
  Properties addresses;
  for (const char* key :
       {"s3.endpoint", "s3.region", "client.region", "s3.path-style-access",
        "s3.force-virtual-addressing", "s3.sse.type", "gcs.service.host", "gcs.project-id",
        "adls.account-name", "adls.blob-storage-authority", "adls.blob-storage-scheme",
        "adls.dfs-storage-authority", "adls.dfs-storage-scheme"}) {
    if (settings_.contains(key)) addresses[key] = GetText(settings_, key);
  }
  if (GetText(settings_, "s3.sse.key").starts_with("arn:"))
    addresses["s3.sse.key"] = GetText(settings_, "s3.sse.key");
  // Java's defaults and spellings.
  if (addresses.contains("s3.region")) addresses.emplace("client.region", addresses["s3.region"]);
  if (addresses.contains("s3.endpoint") &&
      !GetFlag(settings_, "s3.force-virtual-addressing", false))
    addresses.emplace("s3.path-style-access", "true");
  return addresses;
}

Properties CredentialVendor::Vend(const std::string& directory, bool writable) {
  const std::string_view store = storage::StoreOf(directory);
  if (store.empty() || store == "webhdfs" || !GetFlag(settings_, "vending.enabled", true))
    return {};
  return CredentialsFor(directory, writable);
}

Properties CredentialVendor::CredentialsFor(const std::string& directory, bool writable) {
  const std::string_view store = storage::StoreOf(directory);
  const std::optional<std::string> prefix = storage::CanonicalPrefix(directory);
  if (!prefix || storage::PathPart(*prefix) == "/")
    Fail(kDenied, "credentials cannot be limited to {}", directory);
  const std::string authority(storage::AuthorityOf(*prefix));
  const std::string path(storage::PathPart(*prefix).substr(1));
  const std::string key = Format("{} {}", writable, *prefix);
  auto held = vended_.Find(key).value_or(nullptr);
  if (!held) vended_.Put(key, held = std::make_shared<net::Renewing<Properties>>(http_.runtime()));
  return held->Get([&] {
    const int64_t now_ms = http_.runtime().NowMs();
    Vended fresh = store == "s3"   ? ForS3(authority, path, writable)
                   : store == "gs" ? ForGcs(authority, path, writable)
                                   : ForAzure(authority, path, writable);
    // Cache for half the lifetime, so that clients get credentials with at least half left.
    fresh.expires_ms = now_ms + ((fresh.expires_ms.value_or(now_ms) - now_ms) / 2);
    return fresh;
  });
}

bool CredentialVendor::OffersSigning(std::string_view wanted) const {
  // Whoever has turned vending off wants the server to give no access, unless they say otherwise.
  if (Contains(wanted, "remote-signing"))
    return GetFlag(settings_, "signing.enabled", GetFlag(settings_, "vending.enabled", true));
  return Contains(wanted, "vended-credentials") && GetFlag(settings_, "signing.enabled", false);
}

std::string CredentialVendor::S3Endpoint() const {
  return GetText(settings_, "s3.endpoint", net::AwsEndpointVariable("S3"));
}

// It asks for a fixed directory, so that no table's name can make it fail. A yes holds for good.
bool CredentialVendor::HasSts(const std::string& bucket) {
  constexpr int64_t kAskAgainMs = 600'000;
  return has_sts_.Get([&]() -> net::Expiring<bool> {
    try {
      ForS3(bucket, "calve-probe/", false);
      return {true};
    } catch (const Error& error) {
      if (error.retryable()) throw;
      return {false, http_.runtime().NowMs() + kAskAgainMs};
    }
  });
}

// MinIO obeys an x-amz-copy-source that a client adds after signing, and takes a bulk delete with
// another body than was hashed. So the keys themselves are limited, wherever the store can do that.
void CredentialVendor::Sign(net::HttpRequest& request, std::string_view region,
                            const std::string& directory, bool writable) {
  const bool has_sts = HasSts(std::string(storage::AuthorityOf(directory)));
  if (!has_sts && !S3Endpoint().empty() && !GetFlag(settings_, "signing.enabled", false))
    Fail(kDenied, "to sign for a store without STS, the server needs signing.enabled=true");
  const net::AwsKeys keys =
      has_sts ? net::AwsKeys::In(CredentialsFor(directory, writable), "s3.").value() : aws_.Keys();
  net::SignForAws(request, keys, region, "s3", http_.runtime().NowMs());
}

Vended CredentialVendor::ForS3(const std::string& bucket, const std::string& path, bool writable) {
  if ((bucket + path).find_first_of("*?$") != std::string::npos)
    Fail(kDenied, "credentials cannot be limited to a location with *, ? or $ in it");
  const std::string endpoint = S3Endpoint();
  const bool is_aws = endpoint.empty() || endpoint.find(".amazonaws.com") != std::string::npos;
  // MinIO takes any role, and narrows the rights of the caller.
  const std::string role = GetText(
      settings_, "vending.role-arn",
      GetText(settings_, "s3.role-arn", is_aws ? "" : "arn:aws:iam::000000000000:role/calve"));
  if (role.empty()) Fail(kDenied, "to vend credentials for S3, set the property vending.role-arn");
  const Json policy = S3Policy(role, bucket, path, writable, GetText(settings_, "s3.sse.key"));
  const auto [keys, expires_ms] =
      aws_.AssumeRole({{"RoleArn", role},
                       {"DurationSeconds", std::to_string(kVendedSeconds)},
                       {"Policy", SerializeJson(policy)}},
                      GetText(settings_, "vending.sts-endpoint", is_aws ? "" : endpoint));
  Properties vended = {{"s3.access-key-id", keys.id},
                       {"s3.secret-access-key", keys.secret},
                       {"s3.session-token", keys.session_token},
                       {"s3.session-token-expires-at-ms", std::to_string(expires_ms.value_or(0))},
                       {"s3.region", aws_.Region()},
                       {"client.region", aws_.Region()}};
  if (!endpoint.empty()) vended["s3.endpoint"] = endpoint;
  return {Overlay(Addresses(), vended), expires_ms};
}

Vended CredentialVendor::ForGcs(const std::string& bucket, const std::string& path, bool writable) {
  // A downscoped token expires with its source token, so a new source token is fetched each time.
  net::Expiring<std::string> own{.value = GetText(settings_, "gcs.oauth2.token")};
  if (own.value.empty()) own = net::FetchGoogleToken(http_);
  const std::string access_token = "urn:ietf:params:oauth:token-type:access_token";
  const net::Expiring<std::string> token = net::RequestToken(
      http_, GetText(settings_, "vending.sts-endpoint", "https://sts.googleapis.com/v1/token"),
      {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
       {"subject_token_type", access_token},
       {"requested_token_type", access_token},
       {"subject_token", own.value},
       {"options", SerializeJson(GcsBoundary(bucket, path, writable))}},
      "check the server's Google credentials");
  const int64_t expires_ms = token.expires_ms.value_or(
      own.expires_ms.value_or(http_.runtime().NowMs() + (kVendedSeconds * 1000)));
  return {{{"gcs.oauth2.token", token.value},
           {"gcs.oauth2.token-expires-at", std::to_string(expires_ms)}},
          expires_ms};
}

Vended CredentialVendor::ForAzure(const std::string& authority, const std::string& path,
                                  bool writable) {
  const net::AzureAccount account = net::AzureAccount::Of(authority, settings_);
  const int64_t expires_ms = http_.runtime().NowMs() + (kVendedSeconds * 1000);
  const std::string sas = net::SignAzureDirectory(
      account, {net::WithoutFinalSlash(path), writable ? "racwdl" : "rl", expires_ms}, settings_,
      http_);
  const Strings parts = Split(authority, '@');
  const std::string host = parts.size() > 1 ? parts[1] : account.name + ".dfs.core.windows.net";
  return {{{"adls.sas-token." + host, sas},
           {"adls.sas-token", sas},
           {"adls.account-name", account.name},
           {"adls.sas-token-expires-at-ms." + host, std::to_string(expires_ms)}},
          expires_ms};
}

}  // namespace calve::server
