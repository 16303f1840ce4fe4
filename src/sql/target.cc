#include "sql/target.h"

#include <algorithm>

#include "base/json.h"
#include "catalog/glue_catalog.h"
#include "catalog/hive_catalog.h"
#include "catalog/rest/catalog.h"
#include "net/url.h"

namespace calve {
namespace {

void Expect(const Properties& parameters, const std::string& mode, const Strings& required,
            const Strings& optional) {
  for (const std::string& name : required) {
    if (GetText(parameters, name).empty()) Fail(kInvalid, "{} needs the parameter {}", mode, name);
  }
  for (const auto& [name, value] : parameters) {
    const bool general = name == "icebergCatalog" || name == "directory";
    if (!general && std::ranges::count(required, name) + std::ranges::count(optional, name) == 0) {
      Fail(kInvalid, "the parameter {} does not go with {}", name, mode);
    }
  }
}

Properties AuthProperties(const std::string& text) {
  static const Properties kNames = {{"bearertoken", "token"},
                                    {"oauthtokenuri", "oauth2-server-uri"},
                                    {"oauthclientid", "id"},
                                    {"oauthclientsecret", "credential"},
                                    {"oauthallowedscopes", "scope"}};
  const Json auth = ParseObjectOrNothing(text);
  Properties properties;
  for (const auto& [key, value] : auth.items()) {
    const bool is_list = value.is_array() && std::ranges::all_of(value, &Json::is_string);
    if (!kNames.contains(Lower(key)) || !(value.is_string() || is_list)) {
      properties.clear();
      break;
    }
    properties[kNames.at(Lower(key))] =
        is_list ? Join(value.get<Strings>(), " ") : value.get<std::string>();
  }
  // Nothing of it is repeated, as any part may be the secret.
  if (properties.contains("id") != properties.contains("credential") ||
      (!properties.contains("id") && !properties.contains("token"))) {
    Fail(kInvalid,
         "restAuth must be a JSON object with bearerToken, or with oauthClientId, "
         "oauthClientSecret and perhaps oauthTokenUri and oauthAllowedScopes");
  }
  if (const auto id = properties.extract("id"))
    properties["credential"].insert(0, id.mapped() + ":");
  return properties;
}

// The URL is BASE/v1[/PREFIX]/namespaces/NAMESPACE/tables/TABLE.
TableAddress RestTarget(const std::string& text, const std::string& auth,
                        const CatalogChoice& choice) {
  const Url url = Url::Parse(text);
  const Strings parts = Split(WithoutFinalSlash(url.path), '/');
  const auto route = parts.end() - std::min<ptrdiff_t>(4, std::ssize(parts));
  const auto version = std::find(parts.begin(), route, "v1");
  if (version == route || route[0] != "namespaces" || route[2] != "tables") {
    Fail(kInvalid,
         "restUri must be the table's whole URL, as in "
         "https://HOST/v1/namespaces/sales/tables/orders");
  }
  Properties properties = Overlay(choice.properties, DecodeQuery(url.query));
  if (!auth.empty()) properties = Overlay(properties, AuthProperties(auth));
  properties["uri"] = url.Origin() + Join({parts.begin(), version}, "/");
  // A table must not end up under another prefix, such as another branch, than its URL names.
  Properties fixed;
  if (version + 1 != route) fixed["prefix"] = Join({version + 1, route}, "/");
  const std::string space = PercentDecode(route[1]);
  return {.catalog = MakeRestCatalog(properties, choice.environment, fixed),
          .name = {Split(space, '\x1F'), PercentDecode(route[3])}};
}

}  // namespace

TableAddress ResolveTarget(const Properties& parameters, const CatalogChoice& choice,
                           const std::function<std::shared_ptr<Catalog>()>& chosen) {
  const std::string kind = GetText(parameters, "icebergCatalog");
  const std::string mode = Format("icebergCatalog='{}'", kind);
  if (parameters.contains("table")) {
    Expect(parameters, "table", {"table"}, {});
    return {.catalog = chosen(), .name = TableName::Parse(GetText(parameters, "table"))};
  }
  if (kind.empty())
    Fail(kInvalid,
         "say where to export to, with table='namespace.table' or with icebergCatalog='filesystem' "
         "and a directory");
  const auto get = [&](const char* name) { return GetText(parameters, name); };
  if (kind == "glue") {
    Expect(parameters, mode, {"glueDB", "glueTable"}, {});
    return {.catalog = MakeGlueCatalog(choice.properties, choice.environment),
            .name = {{get("glueDB")}, get("glueTable")}};
  }
  if (kind == "hms") {
    Expect(parameters, mode, {"hmsUri", "hmsDB", "hmsTable"}, {});
    return {.catalog = MakeHiveCatalog(Overlay(choice.properties, {{"uri", get("hmsUri")}}),
                                       choice.environment),
            .name = {{get("hmsDB")}, get("hmsTable")}};
  }
  if (kind == "rest") {
    Expect(parameters, mode, {"restUri"}, {"restAuth"});
    return RestTarget(get("restUri"), get("restAuth"), choice);
  }
  Expect(parameters, mode, {"directory"}, {});
  return choice.AddressOfDirectory(get("directory"));
}

}  // namespace calve
