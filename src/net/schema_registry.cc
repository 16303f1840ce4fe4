#include "net/schema_registry.h"

#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "net/auth/crypto.h"

namespace calve::net {
namespace {

constexpr size_t kMostReferences = 1000;

Json Get(const HttpClient& client, const SchemaRegistryOptions& options, const std::string& path) {
  HttpRequest request{
      .url = WithoutFinalSlash(options.url) + path,
      .headers = {{"accept", "application/vnd.schemaregistry.v1+json, application/json"}}};
  if (!options.username.empty())
    request.headers["authorization"] =
        "Basic " + ToBase64(options.username + ":" + options.password);
  if (!options.token.empty()) request.headers["authorization"] = "Bearer " + options.token;
  HttpResponse response;
  try {
    response = client.Send(request);
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    throw Error(kUnavailable, error.what());
  }
  Json reply = ParseObjectOrEmpty(response.body);
  if (response.ok() && reply.value("schema", Json()).is_string()) return reply;
  // A wrong URL gets 404 too, but none of these codes. Nor does a GUID in a registry that has none.
  const Json code = reply.value("error_code", Json());
  if ((code >= 40401 && code <= 40403) ||
      (Contains(path, "/guids/") && (response.status == 400 || response.status == 404)))
    Fail(kInvalid, "the schema registry at {} has no {}", response.host, path);
  Fail(
      kUnavailable, "the schema registry at {} answers {} for {}; check its {}", response.host,
      response.status, path,
      response.status == 401 || response.status == 403 ? "username and password, or token" : "url");
}

}  // namespace

SchemaRegistry::SchemaRegistry(SchemaRegistryOptions options, std::shared_ptr<Runtime> runtime)
    : options_(std::move(options)),
      client_("the schema registry",
              NetworkOptions(
                  Overlay({{"max-retries", "1"}, {"request-timeout", "10"}}, options_.network), ""),
              std::move(runtime)) {}

RegisteredSchema SchemaRegistry::Fetch(const std::string& id) const {
  const Json reply =
      Get(client_, options_,
          Format("/schemas/{}/{}", Contains(id.substr(1), '-') ? "guids" : "ids", id));
  RegisteredSchema schema{.type = Optional<std::string>(reply, "schemaType").value_or("AVRO"),
                          .text = reply.at("schema")};
  std::set<std::string> seen;
  const std::function<void(const Json&)> follow = [&](const Json& from) {
    for (const Json& reference : Items(from, "references")) {
      const std::string path = Format("/subjects/{}/versions/{}?deleted=true",
                                      PercentEncode(reference.at("subject").get<std::string>()),
                                      reference.at("version").get<int>());
      if (!seen.insert(path).second) continue;
      if (seen.size() > kMostReferences)
        Fail(kInvalid, "schema {} refers to more than {} others", id, kMostReferences);
      const Json other = Get(client_, options_, path);
      follow(other);
      schema.references.push_back(other.at("schema"));
    }
  };
  if (schema.type == "AVRO") follow(reply);
  return schema;
}

}  // namespace calve::net
