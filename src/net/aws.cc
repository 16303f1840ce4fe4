#include "net/aws.h"

#include <algorithm>

#include "base/calendar.h"
#include "net/aws_chain.h"
#include "net/crypto.h"
#include "net/xml.h"

namespace calve {
namespace {

// Our URLs are encoded as AWS wants them already.
std::string CanonicalQuery(std::string_view query) { return EncodeQuery(DecodeQuery(query)); }

Retry JudgeSts(const HttpResponse& response) {
  return Xml(response.body).Text("//Code") == "Throttling" ? Retry::kLater : UsualRetry(response);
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
    // Proxies may change the others.
    if (name != "host" && name != "content-type" && !name.starts_with("x-amz-")) continue;
    names.push_back(name);
    lines += Format("{}:{}\n", name, Trim(value));
  }
  // All services but S3 encode the path twice.
  const std::string path = service == "s3" ? url.path : EncodePath(url.path);
  const std::string canonical =
      Join({request.method, path.empty() ? "/" : path, CanonicalQuery(url.query), lines,
            Join(names, ";"), headers["x-amz-content-sha256"]},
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
  const AwsKeys keys = KeysFromAwsChain(Setting("profile-name"));
  if (!keys.id.empty()) return keys;
  Fail(kDenied,
       "there are no AWS credentials; set {0}access-key-id and {0}secret-access-key, the AWS_* "
       "variables or a profile",
       prefix_);
}

AwsKeys AwsIdentity::Keys() {
  if (Setting("role-arn").empty()) return OwnKeys();
  return role_keys_.Get([&] {
    Properties parameters = {{"RoleArn", Setting("role-arn")},
                             {"RoleSessionName", Setting("role-session-name")}};
    return AssumeRole(parameters, "");
  });
}

std::string AwsIdentity::Region() {
  for (const std::string& region :
       {Setting("region"), GetVariable("AWS_REGION"), GetVariable("AWS_DEFAULT_REGION")}) {
    if (!region.empty()) return region;
  }
  const std::string region = RegionOfAwsProfile(Setting("profile-name"));
  return region.empty() ? "us-east-1" : region;
}

Expiring<AwsKeys> AwsIdentity::AssumeRole(const Properties& parameters, std::string endpoint) {
  if (endpoint.empty()) endpoint = AwsEndpointVariable("STS");
  if (endpoint.empty()) endpoint = AwsEndpoint("sts", Region());
  Properties form = Overlay(parameters, {{"Action", "AssumeRole"}, {"Version", "2011-06-15"}});
  if (form["RoleSessionName"].empty()) form["RoleSessionName"] = "calve";
  const std::string body = EncodeQuery(form);
  const auto prepare = [&] {
    HttpRequest request{.method = "POST",
                        .url = WithoutFinalSlash(endpoint) + "/",
                        .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                        .body = body};
    SignForAws(request, OwnKeys(), Region(), "sts", sts_.runtime().NowMs());
    return request;
  };
  const HttpResponse response = sts_.Send({prepare, JudgeSts});
  const Xml reply(response.body);
  const auto expiry = ParseMoment(reply.Text("//Expiration"));
  if (!response.ok() || !expiry) {
    Fail(JudgeSts(response) == Retry::kNever ? kDenied : kUnavailable,
         "STS at {} did not let us assume the role {} ({} {})", response.host, form["RoleArn"],
         response.status, Quotable(reply.Text("//Code")));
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
  if (PercentEncode(region) != region || std::ranges::count(region, '.') > 0)
    Fail(kDenied, "'{}' is not the name of a region", region);
  std::string_view ending = "com";
  if (region.starts_with("cn-")) ending = "com.cn";
  if (region.starts_with("eusc-")) ending = "eu";
  return Format("https://{}.{}.amazonaws.{}", service, region, ending);
}

}  // namespace calve
