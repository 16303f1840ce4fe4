#include "catalog/rest/table_access.h"

#include <algorithm>

#include "format/metadata_json.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

using Access = RestClient::Access;

// Gives each store one scheme, so that a credential's prefix with s3:// covers s3a:// too.
std::string Normalized(std::string_view location) {
  // OneLake gives "https://HOST/CONTAINER/PATH" for "abfss://CONTAINER@HOST/PATH".
  if (storage::SchemeOf(location) == "https" && storage::PathPart(location).size() > 1) {
    const std::string_view path = storage::PathPart(location).substr(1);
    const size_t slash = std::min(path.find('/'), path.size());
    return Format("abfs://{}@{}{}", path.substr(0, slash), storage::AuthorityOf(location),
                  path.substr(slash));
  }
  const std::string_view store = storage::StoreOf(location);
  return store.empty() ? std::string(location)
                       : Format("{}{}", store, location.substr(location.find(':')));
}

void TrackEarliestExpiry(const Properties& properties, std::optional<int64_t>& earliest) {
  for (const auto& [key, value] : properties) {
    const auto time = ParseNumber<int64_t>(value);
    if (time && (Contains(key, "token-expires-at") || key == "expiration-time"))
      earliest = std::min(*time, earliest.value_or(INT64_MAX));
  }
}

Properties JoinedHeaders(const Json& lists) {
  Properties headers;
  for (const auto& [name, values] : lists.items())
    headers[Lower(name)] = Join(values.get<Strings>(), ",");
  return headers;
}

// Whether a table on S3 has come with neither credentials nor a signer.
bool LacksAccess(const net::HttpResponse& response) {
  return WithParseContext(Format("the reply of the catalog at {}", response.host), [&] {
    std::string metadata;
    const Json reply = SplitOffMetadata(response.body, metadata);
    const Properties config = ToProperties(Items(reply, "config"));
    const auto file = Optional<std::string>(reply, "metadata-location");
    return Items(reply, "storage-credentials").empty() && !config.contains("s3.access-key-id") &&
           Find(reply, "remote-signing-config") == nullptr &&
           !GetFlag(config, "s3.remote-signing-enabled", false) && !config.contains("s3.signer") &&
           storage::StoreOf(file ? *file : ParseMetadata(metadata).location) == "s3";
  });
}

bool BringsOwnKeys(const Properties& properties) {
  return GetFlag(properties, "s3.anonymous", false) ||
         std::ranges::any_of(properties, [](const auto& each) {
           const std::string& key = each.first;
           return (key.starts_with("s3.") || key.starts_with("client.")) &&
                  (key.ends_with(".access-key-id") || key.ends_with(".profile-name") ||
                   key.ends_with(".role-arn"));
         });
}

bool ChoosesAccess(const Properties& properties) {
  return std::ranges::any_of(properties, [](const auto& each) {
    return EqualsIgnoringCase(each.first, "header.X-Iceberg-Access-Delegation");
  });
}

}  // namespace

// Asks for one kind of access at a time, because servers do not agree on how to read a list.
net::HttpResponse AskWithAccess(RestClient& client, RestClient::Call call) {
  const auto ask = [&](Access access) {
    call.access = access;
    return client.Attempt(call);
  };
  if (ChoosesAccess(client.properties())) return client.Attempt(call);
  auto& learned = client.learned;
  const Access usual = learned.usual;
  net::HttpResponse response = ask(usual);
  if (usual == Access::kNone) return response;
  // Polaris answers 400 if it cannot vend at all, and 403 if it will not for this table.
  if (response.status == 400 || response.status == 403) {
    net::HttpResponse plain = ask(Access::kNone);
    if (plain.status == response.status || plain.status == 400) return response;
    if (response.status == 400 && plain.ok() && !learned.has_granted) learned.usual = Access::kNone;
    return plain;
  }
  if (!response.ok()) return response;
  learned.has_granted = true;
  if (learned.has_neither || BringsOwnKeys(client.properties()) || !LacksAccess(response))
    return response;
  const Access other = usual == Access::kSigning ? Access::kCredentials : Access::kSigning;
  net::HttpResponse second = ask(other);
  if (second.status == 409) return second;  // A rival has created the table in between.
  if (second.ok() && !LacksAccess(second))
    learned.usual = other;
  else if (usual == Access::kCredentials)
    learned.has_neither = true;
  return second.ok() ? second : response;
}

// The credentials and signing settings from the catalog's latest reply.
struct TableAccess::Grant {
  Properties config;
  std::map<std::string, Properties> by_prefix;
  Json signing;

  Properties For(std::string_view location) const {
    const std::string normalized = Normalized(location);
    // Of the prefixes that match, a longer one sorts later.
    for (auto each = by_prefix.rbegin(); each != by_prefix.rend(); ++each) {
      if (!storage::Child(normalized, "").starts_with(each->first)) continue;
      Properties settings = config;
      if (each->second.contains("s3.access-key-id")) settings.erase("s3.session-token");
      return Overlay(settings, each->second);
    }
    return config;
  }
};

TableAccess::TableAccess(std::shared_ptr<RestClient> client, TableName name,
                         std::optional<Json> first, std::optional<RestClient::Call> staging)
    : client_(std::move(client)),
      name_(std::move(name)),
      staging_(std::move(staging)),
      grant_(client_->runtime()),
      reply_(std::move(first)),
      reply_is_used_(!reply_) {
  // The credentials age from now on, not from their first use.
  if (reply_) Current();
}

Properties TableAccess::For(std::string_view location) { return Current()->For(location); }

void TableAccess::Discard(std::string_view location, const Properties& refused) {
  if (const GrantPtr grant = Current(); grant->For(location) == refused) grant_.Discard(grant);
}

void TableAccess::Adopt(const Json& credentials, const std::string& plan_id) {
  Current();
  {
    const std::scoped_lock lock(mutex_);
    // Credentials for other prefixes are kept, because other scans may still need them.
    Json& all = reply_.value()["storage-credentials"];
    if (!all.is_array()) all = Json::array();
    for (const Json& credential : credentials) {
      std::erase_if(all.get_ref<Json::array_t&>(), [&](const Json& old) {
        return Items(old, "prefix") == Items(credential, "prefix");
      });
      all.push_back(credential);
    }
    reply_is_used_ = false;
    plan_id_ = plan_id;
  }
  grant_.Discard();
}

net::HttpResponse TableAccess::AskSigner(const Grant& grant, const net::HttpRequest& request,
                                         std::string_view region) {
  const Properties settings = Overlay(client_->properties(), grant.config);
  const auto setting = [&](const std::string& name, const std::string& usual) {
    return GetText(settings, name, GetText(settings, "s3." + name, usual));
  };
  const bool has_route =
      !grant.signing.is_null() ||
      client_->Serves("POST", "namespaces/{namespace}/tables/{table}/sign") == true;
  std::string url =
      setting("signer.endpoint", has_route ? client_->UrlOf(name_) + "/sign" : "v1/aws/s3/sign");
  if (!Contains(url, "://"))
    url = storage::Child(setting("signer.uri", GetText(settings, "uri")),
                         url.substr(url.starts_with('/') ? 1 : 0));

  Json body = {{"region", region}, {"uri", request.url}, {"method", request.method}};
  for (const auto& [name, value] : request.headers) body["headers"][name] = Json::array({value});
  if (Find(grant.signing, "properties") != nullptr)
    body["properties"] = grant.signing.at("properties");
  return client_->Send({.method = "POST",
                        .url = url,
                        .body = body,
                        .headers = JoinedHeaders(Items(grant.signing, "headers")),
                        .token = GetText(grant.config, "token"),
                        .is_repeatable = true},
                       {400, 403, 404});
}

void TableAccess::Sign(net::HttpRequest& request, std::string_view region) {
  const GrantPtr grant = Current();
  net::HttpResponse response = AskSigner(*grant, request, region);
  if (!response.ok() && Contains(request.url, "list-type="))
    Fail(kUnsupported, "the catalog at {} signs no listing of files", response.host);
  if (!response.ok() && !staging_) {
    // The address of Nessie's signer expires.
    grant_.Discard(grant);
    response = AskSigner(*Current(), request, region);
  }
  if (!response.ok()) {
    const std::string refusal =
        Format("the catalog at {} refused to sign {} {} ({})", response.host, request.method,
               request.url, client_->Describe(response));
    // A staged table is forgotten once a namesake is staged (Lakekeeper) or created (Nessie).
    if (staging_ &&
        (response.status != 403 || client_->Attempt({.url = client_->UrlOf(name_)}).ok()))
      Fail(kConflict, "{}; another writer may be creating the table, so write again", refusal);
    Fail(kDenied, "{}; {}", refusal,
         request.method == "GET" ? "check what these credentials may read"
                                 : "it may be read-only, or sign only within the table's location");
  }
  const Json reply = ParseObjectOrEmpty(response.body);
  request.url = reply.value("uri", request.url);
  request.headers = Overlay(request.headers, JoinedHeaders(Items(reply, "headers")));
  request.headers.erase("cache-control");  // It says how long the signature may be cached.
}

Json TableAccess::FetchNewGrant() {
  const std::string url = client_->UrlOf(name_);
  if (reply_ && !Items(*reply_, "storage-credentials").empty() &&
      client_->Serves("GET", "namespaces/{namespace}/tables/{table}/credentials") == true) {
    RestClient::Call call{.url = url + "/credentials",
                          .token = GetText(ToProperties(Items(*reply_, "config")), "token")};
    if (!plan_id_.empty()) call.url = net::WithQuery(call.url, {{"planId", plan_id_}});
    const Json fresh = ParseObjectOrEmpty(client_->Attempt(call).body);
    if (!Items(fresh, "storage-credentials").empty()) {
      Json reply = *reply_;
      reply["storage-credentials"] = fresh.at("storage-credentials");
      return reply;
    }
  }
  RestClient::Call call = staging_.value_or(RestClient::Call{});
  net::HttpResponse response;
  if (staging_) response = AskWithAccess(*client_, call);
  // A conflict means that the table exists by now.
  if (!staging_ || response.status == 409)
    response = AskWithAccess(*client_, call = {.url = url + "?snapshots=refs"});
  if (!response.ok()) client_->FailWith(call, response);
  std::string metadata;
  return WithParseContext("the catalog's reply",
                          [&] { return SplitOffMetadata(response.body, metadata); });
}

TableAccess::GrantPtr TableAccess::Current() {
  return grant_.Get([&] {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(reply_is_used_, true)) reply_ = FetchNewGrant();
    const Json reply = reply_.value_or(Json::object());
    const auto grant =
        std::make_shared<Grant>(Grant{.config = ToProperties(Items(reply, "config")),
                                      .signing = Items(reply, "remote-signing-config")});
    net::Expiring<GrantPtr> result{.value = grant};
    for (const Json& credential : Items(reply, "storage-credentials")) {
      Properties& config = grant->by_prefix[Normalized(credential.value("prefix", ""))];
      config = ToProperties(Items(credential, "config"));
      TrackEarliestExpiry(config, result.expires_ms);
    }
    if (!result.expires_ms) TrackEarliestExpiry(grant->config, result.expires_ms);
    if (!grant->signing.is_null()) grant->config.emplace("s3.remote-signing-enabled", "true");
    return result;
  });
}

}  // namespace calve::catalog
