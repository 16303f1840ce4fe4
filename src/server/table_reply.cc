#include <set>

#include "format/metadata_json.h"
#include "net/auth/crypto.h"
#include "server/routes.h"
#include "storage/location.h"

namespace calve::server {
namespace {

Json CredentialsOf(const Call& call, const Table& table) {
  Json credentials = Json::array();
  for (const std::string& directory : DirectoriesOfTable(*table.metadata)) {
    if (!credentials.empty() && LiesWithin(directory, table.metadata->location)) continue;
    // A writer can edit the metadata file, so credentials are vended only for claimed directories.
    if (!storage::IsLocal(directory) && !call.context.claims.Owns(table.name, directory))
      call.Claim(table.name, {directory});
    const Properties config =
        call.context.vendor.Vend(directory, call.principal.role > Role::kReader);
    if (!config.empty()) credentials.push_back({{"prefix", directory}, {"config", config}});
  }
  return credentials;
}

// The path is relative to the catalog's address.
std::string EndpointPath(const Table& table, std::string_view endpoint) {
  return Format("v1/namespaces/{}/tables/{}/{}", PercentEncode(Join(table.name.space, "\x1F")),
                PercentEncode(table.name.name), endpoint);
}

// A client may have its own keys, so it gets the table even if the server cannot vend any.
void AddCredentials(const Call& call, const Table& table, Json& access) {
  try {
    const Json credentials = CredentialsOf(call, table);
    if (credentials.empty()) return;
    access["storage-credentials"] = credentials;
    access["config"].update(credentials[0].at("config"));
    if (table.metadata_location.empty()) return;
    // Java's clients refresh credentials at this path.
    const std::string endpoint = EndpointPath(table, "credentials");
    for (const char* prefix : {"client", "gcs.oauth2", "adls"})
      access["config"][Format("{}.refresh-credentials-endpoint", prefix)] = endpoint;
  } catch (const Error& error) {
    if (error.retryable()) throw;
    call.runtime().Warn(Format("no credentials for '{}': {}", table.name.ToString(), error.what()));
  }
}

// Builds the members "config" and "storage-credentials".
Json AccessTo(const Call& call, const Table& table) {
  Json access = {{"config", Json::object()}};
  if (storage::IsLocal(table.metadata->location)) return access;
  access["config"] = call.context.vendor.Addresses();
  const std::string wanted = GetText(call.request.headers, "x-iceberg-access-delegation");
  if (Contains(wanted, "vended-credentials")) AddCredentials(call, table, access);
  if (access.contains("storage-credentials") ||
      storage::StoreOf(table.metadata->location) != "s3" ||
      !call.context.vendor.OffersSigning(wanted))
    return access;
  for (const std::string& directory : DirectoriesOfTable(*table.metadata)) {
    catalog::IgnorePermanentErrors([&] {
      if (!call.context.claims.Owns(table.name, directory)) call.Claim(table.name, {directory});
    });
  }
  // Each client has its own names for these. Of PyIceberg's ways to reach S3, only fsspec signs.
  access["config"].update(
      {{"s3.remote-signing-enabled", "true"},
       {"s3.signer", "S3V4RestSigner"},
       {"s3.signer.endpoint",
        IsFromPyIceberg(call) ? Format("v1/{}", kAnyTablesSigner) : EndpointPath(table, "sign")},
       {"signer.endpoint", EndpointPath(table, "sign")},
       {"py-io-impl", "pyiceberg.io.fsspec.FsspecFileIO"}});
  return access;
}

std::string WithOnlyRefs(TableMetadata metadata) {
  std::set<int64_t> named;
  for (const auto& [name, ref] : metadata.refs) named.insert(ref.snapshot_id);
  std::erase_if(metadata.snapshots, [&](const SnapshotPtr& s) { return !named.contains(s->id); });
  return SerializeMetadata(metadata);
}

}  // namespace

net::ServerReply TableReply(const Call& call, const Table& table, bool with_access) {
  const std::string snapshots = GetText(call.request.query, "snapshots", "all");
  if (snapshots != "all" && snapshots != "refs") Fail(kInvalid, "snapshots must be all or refs");
  Json members = with_access ? AccessTo(call, table) : Json::object();
  members["metadata-location"] =
      table.metadata_location.empty() ? Json() : Json(table.metadata_location);
  net::ServerReply reply{.body = SerializeJson(members)};
  // The ETag covers the credentials too, or a client would keep expired ones.
  const std::string version = Format("{} {} {} {}", reply.body, snapshots, table.metadata->uuid,
                                     table.metadata->last_updated_ms);
  const std::string tag = Format("\"{}\"", ToHex(net::Sha256(version).substr(0, 16)));
  reply.headers = {{"ETag", tag}, {"Cache-Control", "private, no-cache"}};
  const std::string known = GetText(call.request.headers, "if-none-match");
  if (call.request.method == "GET" && (known == "*" || known.find(tag) != std::string::npos))
    return {.status = 304, .headers = reply.headers};

  reply.body.back() = ',';
  reply.body += R"("metadata":)";
  if (snapshots == "refs") {
    reply.body += WithOnlyRefs(*table.metadata);
  } else if (table.json) {
    reply.body.reserve(reply.body.size() + table.json->size() + 1);
    reply.body += *table.json;
  } else {
    reply.body += SerializeMetadata(*table.metadata);
  }
  reply.body += '}';
  return reply;
}

net::ServerReply LoadTable(Call& call) {
  return TableReply(call, call.RequireTable(call.name), true);
}

net::ServerReply LoadCredentials(Call& call) {
  const Json credentials = CredentialsOf(call, call.RequireTable(call.name));
  return {.body = SerializeJson({{"storage-credentials", credentials}}),
          .headers = {{"Cache-Control", "no-store"}}};
}

}  // namespace calve::server
