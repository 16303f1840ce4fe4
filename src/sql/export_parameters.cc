#include "sql/export_parameters.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "catalog/backends.h"
#include "net/url.h"
#include "storage/location.h"

namespace calve::sql {
namespace {

using enum table::WriteMode;

const Strings kTargetParameters = {"icebergCatalog", "directory", "table", "glueDB",
                                   "glueTable",      "hmsUri",    "hmsDB", "hmsTable",
                                   "restUri",        "restAuth"};
const Strings kOtherParameters = {
    "ifDirExists",    "keyColumns",    "compression", "fileSizeMB",
    "rowGroupSizeMB", "formatVersion", "writeKey",    "filename",
    "filePrefix",     "fileMode",      "dirMode",     "int96AsTimestamp",
    "overwriteWhere", "branch",        "evolve",      "variantColumns"};

std::string ParseChoice(const std::string& name, const std::string& value, const Strings& choices) {
  if (std::ranges::count(choices, Lower(value)) > 0) return Lower(value);
  Fail(kInvalid, "{} cannot be '{}'; it is one of {}", name, value, Join(choices, ", "));
}

std::string ParseMegabytes(const std::string& name, const std::string& megabytes) {
  const double size = ParseNumber<double>(megabytes).value_or(0);
  if (!std::isgreater(size, 0) || size > 1e9)
    Fail(kInvalid, "{} must be a positive number, not '{}'", name, megabytes);
  return std::to_string(std::llround(size * kMiB));
}

void SetParameter(const std::string& name, const std::string& value, table::WriteOptions& options) {
  Properties& properties = options.files.properties;
  if (name == "icebergCatalog") {
    ParseChoice(name, value, {"filesystem", "glue", "hms", "rest"});
  } else if (name == "ifDirExists") {
    const Strings names = {"fail", "overwrite", "append", "upsert", "overwrite_partitions"};
    constexpr std::array kModes = {kCreate, kOverwrite, kAppend, kUpsert, kOverwritePartitions};
    options.mode =
        kModes.at(std::ranges::find(names, ParseChoice(name, value, names)) - names.begin());
  } else if (name == "overwriteWhere") {
    options.filter = expr::ParseFilter(value);
  } else if (name == "evolve") {
    ParseChoice(name, value, {"true", "false"});
  } else if (name == "branch") {
    options.snapshot.branch = value;
  } else if (name == "compression") {
    properties["write.parquet.compression-codec"] =
        ParseChoice(name, value, {"zstd", "snappy", "gzip", "brotli", "uncompressed"});
    properties["write.parquet.compression-level"] = "";  // The table's level is for its own codec.
  } else if (name == "fileSizeMB") {
    properties["write.target-file-size-bytes"] = ParseMegabytes(name, value);
  } else if (name == "rowGroupSizeMB") {
    properties["write.parquet.row-group-size-bytes"] = ParseMegabytes(name, value);
  } else if (name == "formatVersion") {
    options.definition.format_version = ParseNumber<int>(ParseChoice(name, value, {"2", "3"}));
  } else if (name == "writeKey") {
    if (value.empty()) Fail(kInvalid, "writeKey cannot be empty");
    options.snapshot.write_key = value;
  } else if (name == "filePrefix") {
    if (PercentEncode(value) != value || value.size() > 100)
      Fail(kInvalid, "filePrefix may have up to 100 letters, digits and any of - _ . ~");
    options.files.name_prefix = value;
  } else if (name == "int96AsTimestamp") {
    if (ParseChoice(name, value, {"true", "false"}) == "true")
      Fail(kUnsupported, "int96AsTimestamp cannot be true: Iceberg stores timestamps as INT64");
  } else if (name == "filename") {
    Fail(kUnsupported,
         "filename is not supported, as a table's files need names that never repeat; use "
         "filePrefix");
  } else if (name == "keyColumns") {
    for (const std::string& key : Split(value, ',')) options.upsert.keys.emplace_back(Trim(key));
  } else if (name == "fileMode" || name == "dirMode") {
    Fail(kUnsupported,
         "{} is not supported, as other engines write to the table too; set the umask instead",
         name);
  }
}

// Fails if a required parameter is missing, or if one belongs to another kind of target.
void CheckTarget(const Properties& parameters, const std::string& mode, const Strings& required,
                 const Strings& optional) {
  for (const std::string& name : required) {
    if (GetText(parameters, name).empty()) Fail(kInvalid, "{} needs the parameter {}", mode, name);
  }
  for (const std::string& name : kTargetParameters) {
    const bool fits = name == "icebergCatalog" || name == "directory" ||
                      std::ranges::count(required, name) + std::ranges::count(optional, name) > 0;
    if (!fits && parameters.contains(name))
      Fail(kInvalid, "the parameter {} does not go with {}", name, mode);
  }
}

Properties AuthProperties(const std::string& text) {
  static const Properties kNames = {{"bearertoken", "token"},
                                    {"oauthtokenuri", "oauth2-server-uri"},
                                    {"oauthclientid", "id"},
                                    {"oauthclientsecret", "credential"},
                                    {"oauthallowedscopes", "scope"}};
  const Json auth = ParseObjectOrEmpty(text);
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
  // The message quotes none of the text, as any part of it may be a secret.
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

// Returns the chosen catalog's properties that a restUri target may use. One server's settings must
// not be sent to another, and an export with its own login does not inherit one.
Properties InheritedProperties(const net::Url& url, bool has_login,
                               const catalog::CatalogChoice& choice) {
  const std::string own = GetText(choice.properties, "uri", choice.catalog);
  const bool is_elsewhere =
      storage::SchemeOf(own).starts_with("http") && net::Url::Parse(own).Origin() != url.Origin();
  Strings dropped;
  if (is_elsewhere)
    dropped = {"audience", "header", "oauth2-server-uri", "prefix", "resource",
               "rest",     "scope",  "warehouse"};
  if (is_elsewhere || has_login) dropped.insert(dropped.end(), {"auth", "credential", "token"});
  Properties properties = choice.properties;
  std::erase_if(properties, [&](const auto& property) {
    return std::ranges::count(dropped, Split(property.first, '.')[0]) > 0;
  });
  return properties;
}

// The URL is BASE/v1[/PREFIX]/namespaces/NAMESPACE/tables/TABLE.
catalog::TableAddress RestTarget(const std::string& text, const std::string& auth,
                                 const catalog::CatalogChoice& choice) {
  // No server is sent a fragment, so a "#" is part of a name or a secret.
  const net::Url url = net::Url::Parse(Join(Split(text, '#'), "%23"));
  const Strings parts = Split(net::WithoutFinalSlash(url.path), '/');
  const auto route = parts.end() - std::min<ptrdiff_t>(4, std::ssize(parts));
  const auto version = std::find(parts.begin(), route, "v1");
  if (version == route || route[0] != "namespaces" || route[2] != "tables") {
    Fail(kInvalid,
         "restUri must be the table's whole URL, as in "
         "https://HOST/v1/namespaces/sales/tables/orders");
  }
  Properties properties =
      Overlay(InheritedProperties(url, !auth.empty(), choice), net::DecodeQuery(url.query));
  if (!auth.empty()) properties = Overlay(properties, AuthProperties(auth));
  properties["uri"] = url.Origin() + Join({parts.begin(), version}, "/");
  // A table must not end up under another prefix, such as another branch, than its URL names.
  Properties fixed;
  if (version + 1 != route) fixed["prefix"] = Join({version + 1, route}, "/");
  const std::string space = net::FormDecode(route[1]);
  return {.catalog = catalog::MakeRestCatalog(properties, choice.environment, fixed),
          .name = {Split(space, '\x1F'), net::FormDecode(route[3])}};
}

}  // namespace

Strings ExportParameterNames() {
  Strings names = kTargetParameters;
  names.insert(names.end(), kOtherParameters.begin(), kOtherParameters.end());
  return names;
}

table::WriteOptions WriteOptionsOf(const Properties& parameters) {
  table::WriteOptions options{.mode = kCreate};
  for (const auto& [name, value] : parameters) SetParameter(name, value, options);
  if (parameters.contains("keyColumns") && options.mode != kUpsert)
    Fail(kInvalid, "keyColumns only goes with ifDirExists='upsert'");
  if (parameters.contains("overwriteWhere") &&
      std::exchange(options.mode, kOverwriteWhere) != kOverwrite)
    Fail(kInvalid, "overwriteWhere only goes with ifDirExists='overwrite'");
  return options;
}

catalog::TableAddress TargetOf(const Properties& parameters, const catalog::CatalogChoice& choice,
                               const std::function<std::shared_ptr<Catalog>()>& open_catalog) {
  const std::string kind = Lower(GetText(parameters, "icebergCatalog"));
  const std::string mode = Format("icebergCatalog='{}'", kind);
  if (parameters.contains("table")) {
    CheckTarget(parameters, "table", {"table"}, {});
    return {.catalog = open_catalog(), .name = TableName::Parse(GetText(parameters, "table"))};
  }
  if (kind.empty())
    Fail(kInvalid,
         "say where to export to, with table='namespace.table' or with icebergCatalog='filesystem' "
         "and a directory");
  const auto get = [&](const char* name) { return GetText(parameters, name); };
  if (kind == "glue") {
    CheckTarget(parameters, mode, {"glueDB", "glueTable"}, {});
    return {.catalog = catalog::MakeGlueCatalog(choice.properties, choice.environment),
            .name = {{get("glueDB")}, get("glueTable")}};
  }
  if (kind == "hms") {
    CheckTarget(parameters, mode, {"hmsUri", "hmsDB", "hmsTable"}, {});
    return {.catalog = catalog::MakeHiveCatalog(
                Overlay(choice.properties, {{"uri", get("hmsUri")}}), choice.environment),
            .name = {{get("hmsDB")}, get("hmsTable")}};
  }
  if (kind == "rest") {
    CheckTarget(parameters, mode, {"restUri"}, {"restAuth"});
    return RestTarget(get("restUri"), get("restAuth"), choice);
  }
  CheckTarget(parameters, mode, {"directory"}, {});
  return choice.AddressOfDirectory(get("directory"));
}

}  // namespace calve::sql
