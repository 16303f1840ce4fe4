#include "catalog/glue_client.h"

#include <algorithm>
#include <set>

namespace calve {
namespace {

bool IsAmong(std::string_view error, std::initializer_list<std::string_view> errors) {
  return std::ranges::count(errors, error) > 0;
}

std::string ErrorOf(const HttpResponse& response) {
  if (response.ok()) return "";
  const std::string type =
      GetText(ToProperties(ParseObjectOrNothing(response.body)), "__type",
              GetText(response.headers, "x-amzn-errortype", std::to_string(response.status)));
  return Split(Split(type, '#').back(), ':')[0];
}

Retry RetryFor(const HttpResponse& response) {
  const std::string error = ErrorOf(response);
  if (IsAmong(error, {"ThrottlingException", "ConcurrentModificationException",
                      "ResourceNotReadyException"}))
    return Retry::kLater;
  const bool passes = IsAmong(error, {"OperationTimeoutException", "InternalServiceException",
                                      "FederationSourceRetryableException"});
  return passes ? Retry::kIfIdempotent : UsualRetry(response);
}

[[noreturn]] void FailWith(const std::string& action, const HttpResponse& response) {
  const std::string error = ErrorOf(response);
  const Properties body = ToProperties(ParseObjectOrNothing(response.body));
  std::string detail = Quotable(GetText(body, "Message", GetText(body, "message")));
  // These messages repeat the request, with its session token.
  if (error == "InvalidSignatureException")
    detail = "the secret access key, the region or this machine's clock is wrong";
  if (error == "UnrecognizedClientException")
    detail = "the access key id or session token is wrong";
  if (error == "AccessDeniedException" && !action.starts_with("Get"))
    detail = "it is read-only for these credentials: " + detail;
  const bool is_open = response.repeated || RetryFor(response) != Retry::kNever;
  Fail(is_open ? kUnavailable : kDenied, "Glue at {} refused {} ({}); {}", response.host, action,
       Quotable(error), detail.empty() ? "check its address" : detail);
}

}  // namespace

GlueClient::GlueClient(const Properties& properties, const std::shared_ptr<Runtime>& runtime)
    : catalog_id_(GetText(properties, "glue.id")),
      endpoint_(GetText(properties, "glue.endpoint", AwsEndpointVariable("GLUE"))),
      http_("Glue", {properties, "glue."}, runtime),
      identity_(properties, "glue.", runtime) {}

GlueClient::Reply GlueClient::Call(const std::string& action, Json request,
                                   std::initializer_list<std::string_view> tolerated) {
  if (!catalog_id_.empty()) request["CatalogId"] = catalog_id_;
  const std::string body = ToString(request);
  const std::string region = identity_.Region();
  const auto prepare = [&] {
    HttpRequest prepared{
        .method = "POST",
        .url = WithoutFinalSlash(endpoint_.empty() ? AwsEndpoint("glue", region) : endpoint_) + "/",
        .headers = {{"content-type", "application/x-amz-json-1.1"},
                    {"x-amz-target", "AWSGlue." + action}},
        .body = body};
    SignForAws(prepared, identity_.Keys(), region, "glue", http_.runtime().NowMs());
    return prepared;
  };
  const auto judge = [&](const HttpResponse& response) {
    return IsAmong(ErrorOf(response), tolerated) ? Retry::kNever : RetryFor(response);
  };
  const bool reads = action.starts_with("Get");
  const HttpResponse response = http_.Send({prepare, judge, reads});
  Reply reply{ParseObjectOrNothing(response.body), ErrorOf(response), response.repeated};
  if (!response.ok() && !IsAmong(reply.error, tolerated)) FailWith(action, response);
  // Taking such a reply for an empty one would hide tables.
  if (response.ok() && reads && reply.body.empty() && Trim(response.body) != "{}")
    Fail(kDenied, "{} does not answer as Glue would; check its address", response.host);
  return reply;
}

Json GlueClient::ListAll(const std::string& action, Json request, const char* member) {
  Json all = Json::array();
  for (std::set<std::string> seen;;) {
    const Json page = Call(action, request).body;
    for (const Json& item : Items(page, member)) all.push_back(item);
    const std::string token = Optional<std::string>(page, "NextToken").value_or("");
    if (token.empty()) return all;
    if (!seen.insert(token).second) Fail(kUnavailable, "Glue's listing goes round in a circle");
    request["NextToken"] = token;
  }
}

}  // namespace calve
