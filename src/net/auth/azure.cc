#include "net/auth/azure.h"

#include <algorithm>
#include <array>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/identity/managed_identity_credential.hpp>
#include <cstring>

#include "base/json.h"
#include "base/time/calendar.h"
#include "net/auth/crypto.h"
#include "net/xml.h"

namespace calve::net {
namespace {

// Credentials are sent only to these domains, whatever host a table's metadata names.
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
  // Java reads the endpoint from this property, so catalogs vend it there.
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
    if (domain == kAzureDomains.end() && Contains(host, '.'))
      Fail(kDenied, "{} is not one of Azure's hosts; set adls.blob-storage-authority", host);
    authority = Format(".blob{}", domain == kAzureDomains.end() ? kAzureDomains[0] : *domain);
  }
  return Format("{}://{}{}", scheme, account, authority);
}

std::string Signature(std::string_view key, std::string_view text) {
  return ToBase64(HmacSha256(FromBase64(key), text));
}

std::string TimeText(int64_t ms) { return FormatTimestamp(ms / 1000, 1).substr(0, 19) + "Z"; }

// Adds the key's description to the signature's `fields`, and returns the key.
std::string FetchDelegationKey(const AzureAccount& account, const std::string& token,
                               const HttpClient& http, Properties& fields) {
  const std::string body =
      Format(R"(<?xml version="1.0" encoding="utf-8"?><KeyInfo>{}{}</KeyInfo>)",
             XmlElement("Start", fields["st"]), XmlElement("Expiry", fields["se"]));
  const std::string url = account.endpoint + "/?restype=service&comp=userdelegationkey";
  const Properties headers = {{"authorization", "Bearer " + token},
                              {"content-type", "application/xml"},
                              {"x-ms-version", std::string(kAzureVersion)}};
  const HttpResponse response = http.Send(HttpRequest{"POST", url, headers, body});
  const Properties elements = {{"skoid", "SignedOid"},   {"sktid", "SignedTid"},
                               {"skt", "SignedStart"},   {"ske", "SignedExpiry"},
                               {"sks", "SignedService"}, {"skv", "SignedVersion"}};
  const Xml reply(response.body);
  for (const auto& [field, element] : elements)
    fields[field] = reply.Text(("/UserDelegationKey/" + element).c_str());
  std::string key = reply.Text("/UserDelegationKey/Value");
  if (!key.empty()) return key;
  Fail(response.IsTransient() ? kUnavailable : kDenied,
       "Azure at {} gave no user delegation key ({} {})", response.host, response.status,
       SanitizeForMessage(reply.Text("/Error/Code")));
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
      Format("SharedKey {}:{}", account.name, Signature(account.key, text));
}

AzureLogin AzureLogin::Of(const Properties& settings) {
  return {.tenant_id = GetText(settings, "adls.tenant-id"),
          .client_id = GetText(settings, "adls.client-id"),
          .client_secret = GetText(settings, "adls.client-secret"),
          .alternatives = "adls.account-key, adls.sas-token or "};
}

// This is calve's only use of the Azure SDK.
Expiring<std::string> FetchAzureToken(const AzureLogin& login) {
  using namespace std::chrono;
  using namespace Azure::Identity;
  const std::string& secret = login.client_secret;
  try {
    std::unique_ptr<Azure::Core::Credentials::TokenCredential> credential;
    if (!secret.empty()) {
      credential =
          std::make_unique<ClientSecretCredential>(login.tenant_id, login.client_id, secret);
    } else if (!login.managed_identity_id.empty()) {
      credential = std::make_unique<ManagedIdentityCredential>(login.managed_identity_id);
    } else {
      credential = std::make_unique<DefaultAzureCredential>();
    }
    Azure::Core::Credentials::TokenRequestContext request;
    request.Scopes =
        login.scopes.empty() ? Strings{"https://storage.azure.com/.default"} : login.scopes;
    const auto token = credential->GetToken(request, {});
    const auto expiry = static_cast<system_clock::time_point>(token.ExpiresOn).time_since_epoch();
    return {.value = token.Token, .expires_ms = floor<milliseconds>(expiry).count()};
  } catch (const Azure::Core::Credentials::AuthenticationException& error) {
    // The SDK's message ends with Entra ID's reply, if there was one.
    const char* const reply = std::strchr(error.what(), '{');
    const std::string reason =
        GetText(ToProperties(ParseObjectOrEmpty(reply ? reply : "")), "error_description",
                "it is out of reach, or gave no reason");
    if (!secret.empty()) {
      Fail(kDenied, "Entra ID gave no token ({}); check adls.client-secret",
           SanitizeForMessage(reason, {secret}));
    }
    if (!login.managed_identity_id.empty())
      Fail(kDenied, "Azure gave no token for the managed identity {}", login.managed_identity_id);
    Fail(kDenied, "there are no Azure credentials; set {}the AZURE_* variables, or log in with az",
         login.alternatives);
  }
}

std::string SignAzureDirectory(const AzureAccount& account, const AzureGrant& grant,
                               const Properties& settings, const HttpClient& http) {
  constexpr int64_t kClockSkewMs = int64_t{15} * 60 * 1000;
  Properties fields = {{"sp", grant.permissions},
                       {"st", TimeText(http.runtime().NowMs() - kClockSkewMs)},
                       {"se", TimeText(grant.expires_ms)},
                       {"sv", std::string(kAzureVersion)},
                       {"sr", "d"},
                       {"sdd", std::to_string(Split(grant.directory, '/').size())}};
  std::string key = account.key;
  std::string_view signer_fields = "si";
  if (key.empty()) {
    const std::string token = account.bearer_token.empty()
                                  ? FetchAzureToken(AzureLogin::Of(settings)).value
                                  : account.bearer_token;
    key = FetchDelegationKey(account, token, http, fields);
    signer_fields = "skoid sktid skt ske sks skv saoid suoid scid";
  }
  Strings lines = {fields["sp"], fields["st"], fields["se"],
                   Format("/blob/{}/{}/{}", account.name, account.container, grant.directory)};
  for (const std::string& name :
       Split(Format("{} sip spr sv sr snapshot ses rscc rscd rsce rscl rsct", signer_fields), ' '))
    lines.push_back(GetText(fields, name));
  fields["sig"] = Signature(key, Join(lines, "\n"));
  return EncodeQuery(fields);
}

}  // namespace calve::net
