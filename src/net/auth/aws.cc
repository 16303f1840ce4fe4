#include "net/auth/aws.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/ProfileCredentialsProvider.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>

#include <map>
#include <mutex>

#include "base/time/calendar.h"
#include "net/auth/crypto.h"
#include "net/xml.h"

namespace calve::net {
namespace {

// The SDK only finds credentials and regions. It is never shut down, as other libraries in the
// process may use it too.
void StartSdk() {
  static std::once_flag started;
  std::call_once(started, [] { Aws::InitAPI({}); });
}

// The SDK's provider for a named profile knows neither SSO nor "aws login". Whoever uses those has
// AWS's command line, which also renews the session.
class ProfileProvider : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit ProfileProvider(std::string profile)
      : profile_(std::move(profile)), plain_(profile_.c_str()) {}

  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    if (!HasSession(profile_)) return plain_.GetAWSCredentials();
    constexpr int64_t kMarginMs = int64_t{5} * 60 * 1000;
    if (!exported_.IsEmpty() && !exported_.ExpiresSoon(kMarginMs)) return exported_;
    std::string word;
    for (const char c : profile_) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    exported_ = Aws::Auth::GetCredentialsFromProcess(
        Format("aws configure export-credentials --format process --profile='{}'", word));
    if (!exported_.IsEmpty()) return exported_;
    Fail(kDenied,
         "the AWS profile '{}' has no session; install AWS's command line, and log in "
         "with aws sso login or aws login",
         profile_);
  }

 private:
  static bool HasSession(std::string profile) {
    constexpr int kMostRoles = 10;
    for (int role = 0; role < kMostRoles && !profile.empty(); ++role) {
      for (const char* key : {"sso_session", "sso_start_url", "login_session"}) {
        if (!Aws::Config::GetCachedConfigValue(profile, key).empty()) return true;
      }
      profile = Aws::Config::GetCachedConfigValue(profile, "source_profile");
    }
    return false;
  }

  const std::string profile_;
  Aws::Auth::ProfileCredentialsProvider plain_;
  Aws::Auth::AWSCredentials exported_;
};

// Returns empty keys if the chain finds none. The SDK renews temporary keys. Calls are serialized,
// as a profile's provider copies its keys outside its own lock.
Aws::Auth::AWSCredentials AskChain(const std::string& profile) {
  using Chain = Aws::Auth::AWSCredentialsProvider;
  static std::mutex mutex;
  static auto& chains = *new std::map<std::string, std::unique_ptr<Chain>>;
  const std::scoped_lock lock(mutex);
  StartSdk();
  std::unique_ptr<Chain>& chain = chains[profile];
  if (!chain && profile.empty())
    chain = std::make_unique<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  if (!chain) chain = std::make_unique<ProfileProvider>(profile);
  return chain->GetAWSCredentials();
}

Retry StsRetry(const HttpResponse& response) {
  return Xml(response.body).Text("//Code") == "Throttling" ? Retry::kLater : DefaultRetry(response);
}

}  // namespace

std::optional<AwsKeys> AwsKeys::In(const Properties& properties, std::string_view prefix) {
  const auto get = [&](std::string_view name) {
    return GetText(properties, Format("{}{}", prefix, name));
  };
  if (get("access-key-id").empty()) return std::nullopt;
  return AwsKeys{get("access-key-id"), get("secret-access-key"), get("session-token")};
}

void SignForAws(HttpRequest& request, const AwsKeys& keys, std::string_view region,
                std::string_view service, int64_t now_ms) {
  const Url url = Url::Parse(request.url);
  std::string time = FormatTimestamp(now_ms / 1000, 1).substr(0, 19) + "Z";
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  Properties& headers = request.headers;
  headers["host"] = url.host;
  headers["x-amz-date"] = time;
  if (!keys.session_token.empty()) headers["x-amz-security-token"] = keys.session_token;
  if (!headers.contains("x-amz-content-sha256"))
    headers["x-amz-content-sha256"] = ToHex(Sha256(request.body));

  Strings names;
  std::string lines;
  for (const auto& [name, value] : headers) {
    // Other headers are not signed, as proxies may change them.
    if (name != "host" && name != "content-type" && !name.starts_with("x-amz-")) continue;
    names.push_back(name);
    lines += Format("{}:{}\n", name, Trim(value));
  }
  // All services but S3 encode the path twice.
  const std::string path = service == "s3" ? url.path : EncodePath(url.path);
  const std::string sorted_query = EncodeQuery(DecodeQuery(url.query));
  const std::string canonical = Join({request.method, path.empty() ? "/" : path, sorted_query,
                                      lines, Join(names, ";"), headers["x-amz-content-sha256"]},
                                     "\n");
  const std::string scope = Format("{}/{}/{}/aws4_request", time.substr(0, 8), region, service);
  std::string key = "AWS4" + keys.secret;
  for (const std::string& part : Split(scope, '/')) key = HmacSha256(key, part);
  const std::string signature = HmacSha256(
      key, Format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, ToHex(Sha256(canonical))));
  headers["authorization"] =
      Format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id, scope,
             Join(names, ";"), ToHex(signature));
}

AwsIdentity::AwsIdentity(const Properties& properties, std::string prefix,
                         std::shared_ptr<Runtime> runtime)
    : properties_(properties),
      prefix_(std::move(prefix)),
      sts_("STS", {properties, prefix_}, std::move(runtime)),
      role_keys_(sts_.runtime()) {}

std::string AwsIdentity::Setting(std::string_view name) const {
  return GetText(properties_, Format("{}{}", prefix_, name),
                 GetText(properties_, Format("client.{}", name)));
}

AwsKeys AwsIdentity::OwnKeys() const {
  if (auto keys = AwsKeys::In(properties_, prefix_)) return *keys;
  if (auto keys = AwsKeys::In(properties_, "client.")) return *keys;
  const std::string profile = Setting("profile-name");
  // The chain reads these variables first. Reading them here avoids the SDK's startup and threads.
  if (const std::string id = GetVariable("AWS_ACCESS_KEY_ID"); !id.empty() && profile.empty())
    return {id, GetVariable("AWS_SECRET_ACCESS_KEY"), GetVariable("AWS_SESSION_TOKEN")};
  if (const auto found = AskChain(profile); !found.GetAWSAccessKeyId().empty())
    return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
  Fail(kDenied,
       "there are no AWS credentials; set {0}access-key-id and {0}secret-access-key, the AWS_* "
       "variables or a profile",
       prefix_);
}

AwsKeys AwsIdentity::Keys() {
  if (Setting("role-arn").empty()) return OwnKeys();
  const Properties role = {{"RoleArn", Setting("role-arn")},
                           {"RoleSessionName", Setting("role-session-name")}};
  return role_keys_.Get([&] { return AssumeRole(role, ""); });
}

std::string AwsIdentity::Region() {
  for (const std::string& region :
       {Setting("region"), GetVariable("AWS_REGION"), GetVariable("AWS_DEFAULT_REGION")}) {
    if (!region.empty()) return region;
  }
  StartSdk();
  const std::string profile = Setting("profile-name");
  const std::string region = Aws::Config::GetCachedConfigValue(
      profile.empty() ? Aws::Auth::GetConfigProfileName() : profile, "region");
  return region.empty() ? "us-east-1" : region;
}

Expiring<AwsKeys> AwsIdentity::AssumeRole(const Properties& parameters, std::string endpoint) {
  if (endpoint.empty()) endpoint = AwsEndpointVariable("STS");
  if (endpoint.empty()) endpoint = AwsEndpoint("sts", Region());
  Properties form = Overlay(parameters, {{"Action", "AssumeRole"}, {"Version", "2011-06-15"}});
  if (form["RoleSessionName"].empty()) form["RoleSessionName"] = "calve";
  const std::string body = EncodeQuery(form);
  const auto prepare = [&] {
    HttpRequest request{"POST", WithoutFinalSlash(endpoint) + "/", {}, body};
    request.headers["content-type"] = "application/x-www-form-urlencoded";
    SignForAws(request, OwnKeys(), Region(), "sts", sts_.runtime().NowMs());
    return request;
  };
  const HttpResponse response = sts_.Send({prepare, StsRetry});
  const Xml reply(response.body);
  const auto expiry = ParseMoment(reply.Text("//Expiration"));
  if (!response.ok() || !expiry) {
    Fail(StsRetry(response) == Retry::kNever ? kDenied : kUnavailable,
         "STS at {} did not let us assume the role {} ({} {})", response.host, form["RoleArn"],
         response.status, SanitizeForMessage(reply.Text("//Code")));
  }
  return {.value = {reply.Text("//AccessKeyId"), reply.Text("//SecretAccessKey"),
                    reply.Text("//SessionToken")},
          .expires_ms = expiry->seconds * 1000};
}

std::string AwsEndpointVariable(std::string_view service) {
  const std::string own = GetVariable(Format("AWS_ENDPOINT_URL_{}", service).c_str());
  return own.empty() ? GetVariable("AWS_ENDPOINT_URL") : own;
}

std::string AwsEndpoint(std::string_view service, std::string_view region) {
  static const Properties kDomains = {
      {"cn-", "amazonaws.com.cn"}, {"eusc-", "amazonaws.eu"},     {"eu-isoe-", "cloud.adc-e.uk"},
      {"us-iso-", "c2s.ic.gov"},   {"us-isob-", "sc2s.sgov.gov"}, {"us-isof-", "csp.hci.ic.gov"}};
  if (PercentEncode(region) != region || Contains(region, '.'))
    Fail(kDenied, "'{}' is not the name of a region", region);
  std::string_view domain = "amazonaws.com";
  for (const auto& [start, own] : kDomains) {
    if (region.starts_with(start)) domain = own;
  }
  return Format("https://{}.{}.{}", service, region, domain);
}

}  // namespace calve::net
