#include "server/errors.h"

#include <array>

#include "base/json.h"

namespace calve::server {
namespace {

struct Translation {
  ErrorKind kind;
  int status;
  const char* type;
  const char* message = nullptr;  // If set, replaces the error's own message.
};

constexpr auto kTranslations = std::to_array<Translation>({
    {kUsage, 400, "BadRequestException"},
    {kInvalid, 400, "BadRequestException"},
    {kDenied, 403, "ForbiddenException"},
    // A catalog's own words could suggest a name that the caller may not see.
    {kNoSuchTable, 404, "NoSuchTableException", "Table does not exist"},
    {kNoSuchNamespace, 404, "NoSuchNamespaceException", "Namespace does not exist"},
    {kUnsupported, 406, "UnsupportedOperationException"},
    {kTableExists, 409, "AlreadyExistsException"},
    {kNamespaceExists, 409, "AlreadyExistsException"},
    {kNamespaceNotEmpty, 409, "NamespaceNotEmptyException"},
    {kConflict, 409, "CommitFailedException"},
    {kCommitUnknown, 500, "CommitStateUnknownException"},
});

net::Refusal RefusalOf(const Error& error) {
  for (const auto& [kind, status, type, message] : kTranslations) {
    if (kind == error.kind())
      return {status, type, "{}", message != nullptr ? message : error.what()};
  }
  if (error.retryable()) return {503, "ServiceUnavailableException", "{}", error.what()};
  return {500, "InternalServerError", "{}", error.what()};
}

}  // namespace

net::Refusal CurrentRefusal() {
  try {
    throw;
  } catch (const net::Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    return RefusalOf(error);
  } catch (const Json::exception& error) {
    return {400, "BadRequestException", "the request is malformed: {}", ParseFault(error)};
  } catch (const std::exception&) {
    return {500, "InternalServerError", "the server failed unexpectedly; its log has the cause"};
  }
}

net::ServerReply ErrorReply(const net::Refusal& refusal) {
  const Json error = {
      {"message", refusal.what()}, {"type", refusal.type}, {"code", refusal.status}};
  net::ServerReply reply{
      refusal.status,
      Json({{"error", error}}).dump(-1, ' ', false, Json::error_handler_t::replace)};
  if (refusal.status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

}  // namespace calve::server
