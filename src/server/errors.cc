#include "server/errors.h"

#include "base/json.h"

namespace calve::server {
namespace {

Refusal RefusalOf(const Error& error) {
  const auto as = [&](int status, const char* type) {
    return Refusal(status, type, "{}", error.what());
  };
  switch (error.kind()) {
    // A catalog's own words could suggest a name that the caller may not see.
    case kNoSuchTable:
      return {404, "NoSuchTableException", "Table does not exist"};
    case kNoSuchNamespace:
      return {404, "NoSuchNamespaceException", "Namespace does not exist"};
    case kUsage:
    case kInvalid:
      return as(400, "BadRequestException");
    case kDenied:
      return as(403, "ForbiddenException");
    case kUnsupported:
      return as(406, "UnsupportedOperationException");
    case kTableExists:
    case kNamespaceExists:
      return as(409, "AlreadyExistsException");
    case kNamespaceNotEmpty:
      return as(409, "NamespaceNotEmptyException");
    case kConflict:
      return as(409, "CommitFailedException");
    case kCommitUnknown:
      return as(500, "CommitStateUnknownException");
    default:
      return error.retryable() ? as(503, "ServiceUnavailableException")
                               : as(500, "InternalServerError");
  }
}

}  // namespace

Refusal CurrentRefusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    return RefusalOf(error);
  } catch (const Json::exception& error) {
    return {400, "BadRequestException", "the request is malformed: {}", error.what()};
  } catch (const std::exception& error) {
    return {500, "InternalServerError", "{}", error.what()};
  }
}

ServerReply ErrorReply(const Refusal& refusal) {
  const Json error = {
      {"message", refusal.what()}, {"type", refusal.type}, {"code", refusal.status}};
  ServerReply reply{refusal.status,
                    Json({{"error", error}}).dump(-1, ' ', false, Json::error_handler_t::replace)};
  if (refusal.status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

}  // namespace calve::server
