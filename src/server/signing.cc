#include <algorithm>
#include <pugixml.hpp>
#include <set>

#include "net/auth/crypto.h"
#include "server/routes.h"
#include "storage/location.h"

// Remote signing for S3. A signature may carry all of the server's rights, so only requests of
// known shapes are signed. What is signed is rebuilt from the parts that were checked, so that the
// store cannot read an encoding differently.
namespace calve::server {
namespace {

using Names = std::set<std::string_view>;

const Names kObjectParameters = {
    "max-parts", "part-number-marker", "partNumber", "uploadId", "uploads", "x-id"};
const Names kListingParameters = {"continuation-token", "delimiter", "encoding-type",
                                  "fetch-owner",        "list-type", "marker",
                                  "max-keys",           "prefix",    "start-after"};
// These follow "x-amz-". Grants, tags, locks and redirects are not among them.
constexpr auto kHeaderPrefixes = std::to_array<std::string_view>(
    {"checksum-", "content-sha256", "copy-source", "decoded-content-length", "meta-",
     "metadata-directive", "mp-object-size", "request-payer", "sdk-checksum-algorithm",
     "server-side-encryption", "storage-class", "te", "trailer", "user-agent"});

[[noreturn]] void Refuse(std::string_view reason) {
  Fail(kDenied, "the request is not signed: {}", reason);
}

class Checker {
 public:
  Checker(const Call& call, net::HttpRequest& request) : call_(call), request_(request) {}

  // Checks the request, and gives it a canonical URL. Returns the directory that it is for.
  std::string Check(const std::string& region) {
    const net::Url url = net::Url::Parse(request_.url);
    const std::string path = net::PercentDecode(url.path);
    query_ = net::DecodeQuery(url.query);
    FindObject(url, path, region);
    FindDirectories();
    if (request_.method != "GET" && request_.method != "HEAD" &&
        call_.principal.role == Role::kReader)
      Refuse("a reader cannot write");
    key_.empty() ? CheckBucketCall() : CheckObjectCall();
    CheckHeaders();
    request_.url = net::WithQuery(url.Origin() + net::EncodePath(path), query_);
    return directory_.empty() ? directories_[0] : directory_;
  }

 private:
  void FindObject(const net::Url& url, const std::string& path, const std::string& region) {
    const std::string endpoint = call_.context.vendor.S3Endpoint();
    const net::Url store =
        net::Url::Parse(endpoint.empty() ? net::AwsEndpoint("s3", region) : endpoint);
    if (url.scheme != store.scheme || !url.user.empty()) Refuse("it is not for the table's store");
    for (const std::string& host :
         {store.host, endpoint.empty() ? "s3.amazonaws.com" : store.host}) {
      const std::string root = net::WithoutFinalSlash(store.path) + "/";
      if (url.host == host && path.starts_with(root)) {
        bucket_ = Split(path.substr(root.size()), '/')[0];
        key_ = path.substr(std::min(root.size() + bucket_.size() + 1, path.size()));
      } else if (url.host.ends_with("." + host) && !path.empty()) {
        bucket_ = url.host.substr(0, url.host.size() - host.size() - 1);
        key_ = path.substr(1);
      }
    }
  }

  // A request to the endpoint without a table is for the table that has its key.
  void FindDirectories() {
    LocationClaims& claims = call_.context.claims;
    if (!call_.name.name.empty()) {
      directories_ = claims.DirectoriesOf(call_.name);
      if (directories_.empty()) call_.RefuseMissing(call_.name);
    } else {
      for (const TableName& owner : claims.OwnersOf(
               Format("s3://{}/{}", bucket_, key_.empty() ? GetText(query_, "prefix") : key_))) {
        if (call_.principal.CanAccess(owner.space) && directories_.empty())
          directories_ = claims.DirectoriesOf(owner);
      }
    }
    const auto is_in_bucket = [&](const std::string& each) {
      return each.starts_with(Format("s3://{}/", bucket_));
    };
    std::ranges::sort(directories_);  // An outer directory comes first.
    if (std::ranges::none_of(directories_, is_in_bucket)) Refuse("it is not for the table's files");
  }

  void RequireInside(const std::string& bucket, const std::string& key) {
    const std::string location = Format("s3://{}/{}", bucket, key);
    const auto is_odd = [](unsigned char c) { return c < ' ' || c == '\\'; };
    // Some stores trim a path's segments before they resolve it.
    const auto is_dots = [](const std::string& part) {
      return Trim(part) == ".." || Trim(part) == ".";
    };
    // The key "t" is beside the directory "t/", and as a prefix it would list "t2/" too.
    const auto holds = [&](const std::string& prefix) { return location.starts_with(prefix); };
    if (std::ranges::any_of(key, is_odd) || std::ranges::any_of(Split(key, '/'), is_dots) ||
        !LiesWithinAny(location, directories_) || std::ranges::none_of(directories_, holds))
      Refuse(Format("{} is outside the table's directories", QuoteJson(key)));
    if (directory_.empty()) directory_ = *std::ranges::find_if(directories_, holds);
  }

  void AllowOnly(const Names& names) const {
    for (const auto& [name, value] : query_) {
      if (!names.contains(name)) Refuse(Format("it has the parameter {}", QuoteJson(name)));
    }
  }

  void CheckObjectCall() {
    RequireInside(bucket_, key_);
    AllowOnly(kObjectParameters);
    if (request_.method == "POST" && !query_.contains("uploads") && !query_.contains("uploadId"))
      Refuse("a POST must be part of a multipart upload");
  }

  void CheckBucketCall() {
    if (request_.method == "HEAD") return AllowOnly({});
    if (request_.method == "POST" && query_.contains("delete")) return CheckBulkDelete();
    if (request_.method != "GET") Refuse("it would change the bucket");
    if (query_.contains("location")) return AllowOnly({"location"});
    AllowOnly(kListingParameters);
    RequireInside(bucket_, GetText(query_, "prefix"));
  }

  void CheckBulkDelete() {
    AllowOnly({"delete", "x-id"});
    const std::string body = Optional<std::string>(call_.body, "body").value_or("");
    pugi::xml_document document;
    // Comments, entities and the like could mean other keys to another parser.
    if (Contains(body, "<!") || body.find("<?", 1) != std::string::npos || Contains(body, '\0') ||
        !document.load_buffer(body.data(), body.size(), pugi::parse_default, pugi::encoding_utf8))
      Refuse("a bulk delete needs its body, as plain XML");
    for (const pugi::xpath_node& each : document.select_nodes("//*")) {
      const std::string_view name = each.node().name();
      if (name == "Key" && each.node().first_child() == each.node().last_child())
        RequireInside(bucket_, each.node().child_value());
      else if (name != "Delete" && name != "Object" && name != "Quiet")
        Refuse("a bulk delete may name only keys");
    }
    // The store checks the body that it gets against this hash.
    const std::string hash = ToHex(net::Sha256(body));
    if (request_.headers.emplace("x-amz-content-sha256", hash).first->second != hash)
      Refuse("a bulk delete must have the hash of its body");
  }

  void CheckHeaders() {
    for (const auto& [name, value] : request_.headers) {
      const auto starts = [&](std::string_view prefix) {
        return name.starts_with(Format("x-amz-{}", prefix));
      };
      // A line break or separator would let one header pass for two in what is signed.
      if (name.find_first_of(":;\r\n") != std::string::npos ||
          value.find_first_of("\r\n") != std::string::npos ||
          (starts("") && std::ranges::none_of(kHeaderPrefixes, starts)) || starts("meta-snowball"))
        Refuse(Format("it has the header {}", QuoteJson(name)));
    }
    if (!request_.headers.contains("x-amz-copy-source")) return;
    const std::string& given = request_.headers.at("x-amz-copy-source");
    if (given.find_first_of("?#") != std::string::npos) Refuse("it copies a version of an object");
    for (std::string source : {net::PercentDecode(given), net::FormDecode(given)}) {
      if (source.starts_with('/')) source.erase(0, 1);
      const size_t slash = source.find('/');
      RequireInside(source.substr(0, slash), source.substr(slash + 1));
    }
  }

  const Call& call_;
  net::HttpRequest& request_;
  Strings directories_;
  std::string directory_;
  Properties query_;
  std::string bucket_;
  std::string key_;
};

}  // namespace

net::ServerReply SignRequest(Call& call) {
  if (!call.context.vendor.OffersSigning("remote-signing")) Refuse("signing is turned off");
  const std::string region = call.body.at("region");
  net::HttpRequest request{.method = call.body.at("method"), .url = call.body.at("uri")};
  const auto fits_region = [](char c) { return IsLetter(c) || IsDigit(c) || c == '-' || c == '_'; };
  if (Optional<std::string>(call.body, "provider").value_or("s3") != "s3" ||
      !std::ranges::all_of(region, fits_region) ||
      !Names{"GET", "HEAD", "PUT", "POST", "DELETE"}.contains(request.method))
    Fail(kInvalid, "the request has no provider, region or method that this server signs");
  for (const auto& [name, values] : call.body.at("headers").items())
    request.headers[Lower(name)] = Join(values.get<Strings>(), ",");
  const Properties given = request.headers;
  for (const char* own : {"authorization", "x-amz-date", "x-amz-security-token"})
    request.headers.erase(own);
  const std::string directory = Checker(call, request).Check(region);
  request.headers.emplace("x-amz-content-sha256", "UNSIGNED-PAYLOAD");
  call.context.vendor.Sign(request, region, directory, call.principal.role > Role::kReader);
  // PyIceberg adds these to the headers that it has, so none may come twice.
  Json headers = Json::object();
  for (const auto& [name, value] : request.headers) {
    if (name != "host" && (!given.contains(name) || given.at(name) != value))
      headers[name] = Json::array({value});
  }
  return JsonReply({{"uri", request.url}, {"headers", headers}});
}

}  // namespace calve::server
