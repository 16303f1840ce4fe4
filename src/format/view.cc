#include "format/view.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "format/commit.h"
#include "format/schema/schema_json.h"

namespace calve::inline format {
namespace {

const Json& WithId(const Json& list, const char* key, int id) {
  const auto found = std::ranges::find_if(list, [&](const Json& e) { return e.at(key) == id; });
  if (found == list.end()) Fail(kInvalid, "the view has no {} {}", key, id);
  return *found;
}

// Adds a schema or version unless the list has its equal, and returns the id.
int InternJson(Json& list, Json item, const char* key, int lowest_id) {
  const auto meaning = [&](Json entry) {
    entry.erase(key);
    entry.erase("timestamp-ms");
    return entry;
  };
  for (const Json& other : list) {
    if (meaning(other) == meaning(item)) return other.at(key);
    lowest_id = std::max(lowest_id, std::min(other.at(key).get<int>(), INT32_MAX - 1) + 1);
  }
  item[key] = lowest_id;
  list.push_back(std::move(item));
  return lowest_id;
}

std::set<std::string> DialectsOf(const Json& version) {
  std::set<std::string> dialects;
  for (const Json& each : version.at("representations")) {
    if (each.at("type") != "sql") continue;
    const std::string dialect = Lower(each.at("dialect").get<std::string>());
    RequireMember<std::string>(each, "sql");
    // Apache's compatibility kit looks for these words.
    if (!dialects.insert(dialect).second)
      Fail(kInvalid, "Invalid view version: Cannot add multiple queries for dialect {}", dialect);
  }
  return dialects;
}

std::set<std::string> CurrentDialects(const Json& view) {
  if (Find(view, "current-version-id") == nullptr) return {};
  return DialectsOf(WithId(view.at("versions"), "version-id", view.at("current-version-id")));
}

void CheckVersion(const Json& view, const Json& version) {
  WithId(view.at("schemas"), "schema-id", version.at("schema-id"));
  RequireMember<int64_t>(version, "timestamp-ms");
  RequireMember<Strings>(version, "default-namespace");
  RequireMember<std::map<std::string, std::string>>(version, "summary");
  DialectsOf(version);
}

// Keeps the newest versions, and the current one.
void ExpireVersions(Json& view, int64_t at_least) {
  const int64_t most =
      GetInteger(ToProperties(view["properties"]), "version.history.num-entries", 10);
  if (most < 1) Fail(kInvalid, "version.history.num-entries must be positive");
  auto& versions = view["versions"].get_ref<Json::array_t&>();
  auto& log = view["version-log"].get_ref<Json::array_t&>();
  while (std::ssize(versions) > std::max(most, at_least)) {
    const bool first_stays = versions[0].at("version-id") == view.at("current-version-id");
    const auto oldest = versions.begin() + (first_stays ? 1 : 0);
    // A gap in the log would tell a wrong history, so earlier entries go too.
    const auto last = std::find_if(log.rbegin(), log.rend(), [&](const Json& entry) {
      return entry.at("version-id") == oldest->at("version-id");
    });
    log.erase(log.begin(), last.base());
    versions.erase(oldest);
  }
}

struct ViewUpdater {
  Json& view;
  int64_t now_ms;
  int added_schema = kLastAdded;
  int added_version = kLastAdded;
  std::set<int> new_versions;

  void Apply(const Json& update) {
    const std::string action = update.at("action");
    if (action == "assign-uuid") {
      if (view.emplace("view-uuid", update.at("uuid")).first.value() != update.at("uuid"))
        Fail(kInvalid, "a view's UUID cannot change");
    } else if (action == "upgrade-format-version") {
      view["format-version"] = update.at("format-version");
    } else if (action == "set-location") {
      view["location"] = update.at("location");
    } else if (action == "set-properties") {
      view["properties"].update(ToProperties(update.at("updates")));
    } else if (action == "remove-properties") {
      for (const std::string& key : update.at("removals").get<Strings>())
        view["properties"].erase(key);
    } else if (action == "add-schema") {
      added_schema = InternJson(view["schemas"], update.at("schema"), "schema-id", 0);
    } else if (action == "add-view-version") {
      AddVersion(update.at("view-version"));
    } else if (action == "set-current-view-version") {
      SetCurrent(update.at("view-version-id"));
    } else {
      Fail(kInvalid, "there is no update '{}' for views", action);
    }
  }

  void AddVersion(Json version) {
    if (version.at("schema-id") == kLastAdded) version["schema-id"] = added_schema;
    const size_t before = view["versions"].size();
    added_version = InternJson(view["versions"], version, "version-id",
                               std::max(version.value("version-id", 1), 0));
    if (view["versions"].size() > before) new_versions.insert(added_version);
  }

  void SetCurrent(int id) {
    if (id == kLastAdded) id = added_version;
    const int64_t made_ms = WithId(view["versions"], "version-id", id).at("timestamp-ms");
    if (std::exchange(view["current-version-id"], id) == id) return;
    view["version-log"].push_back(
        {{"version-id", id}, {"timestamp-ms", new_versions.contains(id) ? made_ms : now_ms}});
  }
};

}  // namespace

Json UpdateView(Json view, const Json& updates, int64_t now_ms) {
  view.emplace("format-version", 1);
  view.emplace("properties", Json::object());
  for (const char* list : {"schemas", "versions", "version-log"}) view.emplace(list, Json::array());
  const std::set<std::string> dialects = CurrentDialects(view);
  ViewUpdater updater{.view = view, .now_ms = now_ms};
  for (const Json& update : updates) updater.Apply(update);
  CheckView(view);
  // The engine that replaces a view may not know that others use it too.
  if (!GetFlag(ToProperties(view["properties"]), "replace.drop-dialect.allowed", false) &&
      !std::ranges::includes(CurrentDialects(view), dialects))
    Fail(kInvalid, "the view would lose a dialect, which needs replace.drop-dialect.allowed=true");
  updater.new_versions.insert(view.at("current-version-id").get<int>());
  ExpireVersions(view, std::ssize(updater.new_versions));
  return view;
}

Json UpdatesForVersion(const Json& request) {
  Json version = request.at("view-version");
  version["schema-id"] = kLastAdded;
  return {{{"action", "add-schema"}, {"schema", request.at("schema")}},
          {{"action", "add-view-version"}, {"view-version", version}},
          {{"action", "set-current-view-version"}, {"view-version-id", kLastAdded}}};
}

Json UpdatesForNewView(const std::string& uuid, const std::string& location, const Json& request) {
  Json updates = {{{"action", "assign-uuid"}, {"uuid", uuid}},
                  {{"action", "set-location"}, {"location", location}},
                  {{"action", "set-properties"}, {"updates", Items(request, "properties")}}};
  for (const Json& update : UpdatesForVersion(request)) updates.push_back(update);
  return updates;
}

std::pair<const Json&, const Json&> CurrentVersionAndSchema(const Json& view) {
  const Json& version = WithId(view.at("versions"), "version-id", view.at("current-version-id"));
  return {version, WithId(view.at("schemas"), "schema-id", version.at("schema-id"))};
}

void CheckView(const Json& view) {
  if (view.at("format-version") != 1) Fail(kInvalid, "views have only format version 1");
  RequireMember<std::string>(view, "view-uuid");
  RequireMember<std::string>(view, "location");
  for (const Json& schema : view.at("schemas")) SchemaFromJson(schema);
  for (const Json& version : view.at("versions")) CheckVersion(view, version);
  WithId(view.at("versions"), "version-id", view.at("current-version-id"));
}

}  // namespace calve::inline format
