#include "console/console.h"

#include "base/json.h"
#include "columns/column.h"
#include "columns/text.h"
#include "net/auth/crypto.h"
#include "net/url.h"

// The build puts the bundles of web/ into this directory.
asm(".pushsection .rodata\n"
    "kCalveScript: .incbin \"" CALVE_WEB_DIRECTORY
    "/console.js\"\n.byte 0\n"
    "kCalveStyle: .incbin \"" CALVE_WEB_DIRECTORY
    "/console.css\"\n.byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kCalveScript[];
extern "C" [[gnu::visibility("hidden")]] const char kCalveStyle[];

namespace calve::console {
namespace {

constexpr size_t kLongestText = 10'000;
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for "
    "'script'";
constexpr std::string_view kIcon =
    R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#1971a8" d="M8 1l4 6H4zM2 8.5h12L8 15z"/></svg>)";

std::string Html(std::string_view app) {
  return Format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><title>calve</title>)"
      R"(<meta name="viewport" content="width=device-width, initial-scale=1">)"
      R"(<link rel="icon" href="icon.svg"><link rel="stylesheet" href="console.css">)"
      R"(<script type="module" src="console.js"></script>)"
      R"(<body data-app="{}"><noscript>The console needs JavaScript.</noscript></body></html>)",
      app);
}

}  // namespace

std::optional<net::ServerReply> PageFor(const net::ServerRequest& request, std::string_view app) {
  if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
  const auto file = [&](std::string body, const char* type) {
    const std::string tag = Format("\"{}\"", ToHex(net::Sha256(body).substr(0, 16)));
    const bool is_known = GetText(request.headers, "if-none-match") == tag;
    return net::ServerReply{is_known ? 304 : 200,
                            is_known ? "" : std::move(body),
                            {{"Content-Security-Policy", kPolicy},
                             {"X-Content-Type-Options", "nosniff"},
                             {"Referrer-Policy", "no-referrer"},
                             {"Cache-Control", "no-cache"},
                             {"ETag", tag}},
                            type};
  };
  const std::string& path = request.path;
  // Every address is relative, so that a proxy can put the service under a path.
  if (path == "/ui" || (path == "/" && Contains(GetText(request.headers, "accept"), "text/html")))
    return net::ServerReply{.status = 302, .headers = {{"Location", "ui/"}}};
  if (path == "/ui/") return file(Html(app), "text/html; charset=utf-8");
  if (path == "/ui/console.js") return file(kCalveScript, "text/javascript; charset=utf-8");
  if (path == "/ui/console.css") return file(kCalveStyle, "text/css; charset=utf-8");
  if (path == "/ui/icon.svg") return file(std::string(kIcon), "image/svg+xml");
  return std::nullopt;
}

bool IsFromOtherSite(const net::ServerRequest& request, bool has_other_names) {
  // A browser lets another site add a header only if the service allows that, which none does.
  if (!request.headers.contains("x-calve-console"))
    return net::IsFromWebPage(request, has_other_names);
  // A site can point its own name at this machine, and is then of the same origin.
  const std::string host = GetText(request.headers, "host");
  return GetText(request.headers, "sec-fetch-site", "same-origin") != "same-origin" ||
         (!net::IsLoopback(host) && !net::IsIpAddress(host));
}

Json ToJson(const TypedRows& rows, size_t most) {
  Json json = {{"columns", Json::array()}, {"rows", Json::array()}, {"more", false}};
  for (const Field& column : rows.columns)
    json["columns"].push_back({{"name", column.name}, {"type", ToString(column.type)}});
  while (const std::optional<Batch> batch = rows.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      if (json["rows"].size() == most) {
        json["more"] = true;
        return json;
      }
      Json& cells = json["rows"].emplace_back(Json::array());
      for (size_t i = 0; i < rows.columns.size(); ++i) {
        Json& cell = cells.emplace_back();
        if (!columns::IsValid(*batch->columns[i], row)) continue;
        const std::string text = columns::TextAt(*batch->columns[i], row, rows.columns[i].type);
        const std::string kept(FirstCodePoints(text, kLongestText));
        cell = kept.size() < text.size() ? kept + "…" : kept;
      }
    }
  }
  return json;
}

}  // namespace calve::console
