#pragma once

#include <optional>

#include "base/json_fwd.h"
#include "columns/typed_rows.h"
#include "net/http_server.h"

// What the three services need to show the web console, whose source is in web/.
//
// The pages are static and hold no data, so anyone may load them. They call their service with a
// bearer token and no cookie, so another site cannot make a request in a user's name.
namespace calve::console {

// Answers a request for "/" or a file of the console. `app` is "catalog", "ingest" or "sync".
std::optional<net::ServerReply> PageFor(const net::ServerRequest& request, std::string_view app);

// Like net::IsFromWebPage, but false for the calls of the service's own console.
bool IsFromOtherSite(const net::ServerRequest& request, bool has_other_names);

// Returns {"columns": [{"name", "type"}], "rows": [[…]], "more": bool}, with up to `most` rows.
// Each value is null or text, as JavaScript would round a long. A very long text is cut.
Json ToJson(const TypedRows& rows, size_t most);

}  // namespace calve::console
