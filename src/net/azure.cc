#include "net/azure.h"

#include <algorithm>
#include <array>

#include "net/crypto.h"

namespace calve {
namespace {

// Secrets go to no other host that a table's metadata may name.
constexpr std::array kAzureDomains = {".core.windows.net", ".core.usgovcloudapi.net",
                                      ".core.chinacloudapi.cn", ".fabric.microsoft.com"};

Properties ParseConnectionString(std::string_view text) {
  Properties parts;
  for (const std::string& part : Split(text, ';')) {
    if (const size_t equals = part.find('='); equals != std::string::npos)
      parts[Lower(Trim(part.substr(0, equals)))] = Trim(part.substr(equals + 1));
  }
  return parts;
}

std::string EndpointOf(const std::string& account, const std::string& host,
                       const Properties& settings, const Properties& connection) {
  // Java's spelling of an endpoint, which catalogs vend.
  std::string vended = GetText(settings, "adls.connection-string." + host);
  if (vended.starts_with("http")) return vended;
  if (connection.contains("blobendpoint")) return GetText(connection, "blobendpoint");
  const std::string scheme = GetText(settings, "adls.blob-storage-scheme",
                                     GetText(connection, "defaultendpointsprotocol", "https"));
  const std::string suffix = GetText(connection, "endpointsuffix");
  std::string authority =
      GetText(settings, "adls.blob-storage-authority", suffix.empty() ? "" : ".blob." + suffix);
  if (!authority.empty() && !authority.starts_with('.'))
    return Format("{}://{}/{}", scheme, authority, account);
  if (authority.empty()) {
    const auto* domain =
        std::ranges::find_if(kAzureDomains, [&](const char* each) { return host.ends_with(each); });
    if (domain == kAzureDomains.end() && host.find('.') != std::string::npos)
      Fail(kDenied, "{} is not one of Azure's hosts; set adls.blob-storage-authority", host);
    authority = Format(".blob{}", domain == kAzureDomains.end() ? kAzureDomains[0] : *domain);
  }
  return Format("{}://{}{}", scheme, account, authority);
}

}  // namespace

AzureAccount AzureAccount::Of(std::string_view authority, const Properties& settings) {
  const auto setting = [&](const char* name, const char* variable) {
    return GetText(settings, name, GetVariable(variable));
  };
  Properties connection =
      ParseConnectionString(setting("adls.connection-string", "AZURE_STORAGE_CONNECTION_STRING"));
  const std::string own_name = GetText(connection, "accountname",
                                       setting("adls.account-name", "AZURE_STORAGE_ACCOUNT_NAME"));
  const Strings parts = Split(authority, '@');
  const std::string host = parts.size() > 1 ? parts[1] : own_name;
  AzureAccount account{.name = Split(host, '.')[0], .container = parts[0]};
  if (account.name.empty() || PercentEncode(account.name) != account.name) {
    Fail(kDenied,
         "'{}' names no account; write container@account.dfs.core.windows.net, or set "
         "adls.account-name",
         authority);
  }
  const bool is_own = own_name.empty() || own_name == account.name;
  if (!is_own) connection.clear();
  account.endpoint = WithoutFinalSlash(EndpointOf(account.name, host, settings, connection));
  account.sas_token = GetText(settings, "adls.sas-token." + host,
                              GetText(settings, "adls.sas-token." + account.name));
  if (is_own && account.sas_token.empty()) {
    account.sas_token = GetText(connection, "sharedaccesssignature",
                                setting("adls.sas-token", "AZURE_STORAGE_SAS_TOKEN"));
    account.key =
        GetText(connection, "accountkey", setting("adls.account-key", "AZURE_STORAGE_ACCOUNT_KEY"));
  }
  if (account.sas_token.starts_with('?')) account.sas_token.erase(0, 1);
  account.bearer_token = GetText(settings, "adls.token");
  return account;
}

void SignForAzure(HttpRequest& request, const AzureAccount& account) {
  const Url url = Url::Parse(request.url);
  Properties standard = request.headers;
  if (!request.body.empty()) standard["content-length"] = std::to_string(request.body.size());
  std::string text = request.method + "\n";
  for (const char* name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type",
        "date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"})
    text += GetText(standard, name) + "\n";
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-ms-")) text += Format("{}:{}\n", name, value);
  }
  text += Format("/{}{}", account.name, url.path);
  for (const auto& [name, value] : DecodeQuery(url.query)) text += Format("\n{}:{}", name, value);
  request.headers["authorization"] =
      Format("SharedKey {}:{}", account.name, ToBase64(HmacSha256(FromBase64(account.key), text)));
}

}  // namespace calve
