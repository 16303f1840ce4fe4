#include "net/azure_sas.h"

#include "base/calendar.h"
#include "net/crypto.h"
#include "net/xml.h"

namespace calve {
namespace {

constexpr int64_t kClockSkewMs = int64_t{15} * 60 * 1000;

std::string TimeText(int64_t ms) { return FormatTimestamp(ms / 1000, 1).substr(0, 19) + "Z"; }

// Adds the key's description to the signature's `fields`, and returns the key.
std::string FetchDelegationKey(const AzureAccount& account, const std::string& token,
                               const HttpClient& http, Properties& fields) {
  const std::string body =
      Format(R"(<?xml version="1.0" encoding="utf-8"?><KeyInfo>{}{}</KeyInfo>)",
             XmlElement("Start", fields["st"]), XmlElement("Expiry", fields["se"]));
  const HttpResponse response =
      http.Send(HttpRequest{.method = "POST",
                            .url = account.endpoint + "/?restype=service&comp=userdelegationkey",
                            .headers = {{"authorization", "Bearer " + token},
                                        {"content-type", "application/xml"},
                                        {"x-ms-version", std::string(kAzureVersion)}},
                            .body = body});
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
       Quotable(reply.Text("/Error/Code")));
}

}  // namespace

std::string SignAzureDirectory(const AzureAccount& account, const AzureGrant& grant,
                               const Properties& settings, const HttpClient& http) {
  Properties fields = {{"sp", grant.permissions},
                       {"st", TimeText(http.runtime().NowMs() - kClockSkewMs)},
                       {"se", TimeText(grant.expires_ms)},
                       {"sv", std::string(kAzureVersion)},
                       {"sr", "d"},
                       {"sdd", std::to_string(Split(grant.directory, '/').size())}};
  std::string key = account.key;
  std::string_view signer_fields = "si";
  if (key.empty()) {
    const std::string token =
        account.bearer_token.empty() ? FetchAzureToken(settings).value : account.bearer_token;
    key = FetchDelegationKey(account, token, http, fields);
    signer_fields = "skoid sktid skt ske sks skv saoid suoid scid";
  }
  Strings lines = {fields["sp"], fields["st"], fields["se"],
                   Format("/blob/{}/{}/{}", account.name, account.container, grant.directory)};
  for (const std::string& name :
       Split(Format("{} sip spr sv sr snapshot ses rscc rscd rsce rscl rsct", signer_fields), ' '))
    lines.push_back(GetText(fields, name));
  fields["sig"] = ToBase64(HmacSha256(FromBase64(key), Join(lines, "\n")));
  return EncodeQuery(fields);
}

}  // namespace calve
