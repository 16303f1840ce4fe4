#include "catalog/views.h"
#include "format/view.h"
#include "server/routes.h"
#include "storage/location.h"
#include "table/read/reachable.h"

namespace calve::server {
namespace {

using catalog::ViewFile;

ViewFile Read(const Call& call, const std::string& file) {
  return catalog::ReadViewFile(*call.context.storage, file);
}

Strings DirectoriesOfView(const Json& view) {
  return table::DirectoriesOf(view.at("location"), ToProperties(Items(view, "properties")));
}

Json Updated(const ViewFile& base, const Json& updates, int64_t now_ms) {
  try {
    return UpdateView(base.metadata, updates, now_ms);
  } catch (const Error& error) {
    // With this type, Java's clients throw the same exception as for their other catalogs.
    throw net::Refusal(400, "IllegalArgumentException", "{}", error.what());
  }
}

// Writes and commits the updated view. Returns nullopt if another writer changed the view first.
std::optional<ViewFile> Publish(const Call& call, const ViewFile& base, const Json& updates) {
  ViewFile next{.metadata = Updated(base, updates, call.runtime().NowMs())};
  if (next.metadata == base.metadata) return base;
  if (base.file.empty() || DirectoriesOfView(base.metadata) != DirectoriesOfView(next.metadata))
    call.Claim(call.name, DirectoriesOfView(next.metadata));
  const bool is_published =
      catalog::PublishView(call.catalog(), *call.context.storage, call.name, base.file, next);
  if (is_published) call.Record(base.file.empty() ? "create view" : "change view", call.name);
  return is_published ? std::optional(next) : std::nullopt;
}

net::ServerReply ViewReply(const ViewFile& view) {
  return {.body = SerializeJson({{"metadata-location", view.file},
                                 {"metadata", view.metadata},
                                 {"config", Json::object()}})};
}

[[noreturn]] void RefuseTaken(const Call& call) {
  call.RequireUnusedName(call.name);
  Fail(kConflict, "another request used the name '{}' first", call.name.ToString());
}

}  // namespace

net::ServerReply CreateView(Call& call) {
  call.name = NameIn(call.name.space, call.body.at("name"));
  const auto locks = call.context.Lock({call.name});
  call.RequireUnusedName(call.name);
  const std::string location = Optional<std::string>(call.body, "location").value_or("");
  const Json updates = UpdatesForNewView(
      call.runtime().NewUuid(),
      location.empty() ? call.context.claims.ChooseLocation(call.name) : location, call.body);
  if (const auto view = Publish(call, {}, updates)) return ViewReply(*view);
  RefuseTaken(call);
}

net::ServerReply RegisterView(Call& call) {
  call.name = NameIn(call.name.space, call.body.at("name"));
  const std::string file = call.body.at("metadata-location");
  const auto locks = call.context.Lock({call.name});
  call.RequireUnusedName(call.name);
  call.context.claims.RequireFree(call.name, file);
  const ViewFile view = FromClient([&] { return Read(call, file); });
  call.Claim(call.name, DirectoriesOfView(view.metadata));
  call.Claim(call.name, {storage::Parent(file)});
  if (!call.catalog().ViewPointers().Swap(call.name, "", file)) RefuseTaken(call);
  call.Record("register view", call.name, file);
  return ViewReply(view);
}

net::ServerReply LoadView(Call& call) { return ViewReply(Read(call, call.RequireView(call.name))); }

net::ServerReply CommitView(Call& call) {
  const auto locks = call.context.Lock({call.name});
  while (true) {
    const ViewFile base = Read(call, call.RequireView(call.name));
    for (const Json& requirement : Items(call.body, "requirements")) {
      if (requirement.at("type") != "assert-view-uuid")
        Fail(kInvalid, "the only requirement for views is assert-view-uuid");
      if (!EqualsIgnoringCase(requirement.at("uuid").get<std::string>(),
                              base.metadata.at("view-uuid").get<std::string>()))
        Fail(kConflict, "Requirement failed: view UUID does not match");
    }
    if (const auto next = Publish(call, base, call.body.at("updates"))) return ViewReply(*next);
  }
}

net::ServerReply DropView(Call& call) {
  const auto locks = call.context.Lock({call.name});
  if (!call.catalog().ViewPointers().Drop(call.name)) call.RefuseMissing(call.name);
  call.Record("drop view", call.name);
  call.context.claims.Release(call.name);
  return NoContent();
}

}  // namespace calve::server
