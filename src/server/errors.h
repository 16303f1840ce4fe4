#pragma once

#include "net/http_server.h"

// Handlers throw Error like all other code, and its kind decides the HTTP status. They throw a
// Refusal only where no kind fits. Some messages use the exact words that Java's clients and the
// REST compatibility kit look for.
namespace calve::server {

// Translates the current exception into the protocol's error. Call it only in a catch block.
net::Refusal CurrentRefusal();
net::ServerReply ErrorReply(const net::Refusal& refusal);

// Runs `parse` on input from the client, and reports malformed input as kInvalid (status 400).
template <class Parse>
auto FromClient(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind() != kCorrupt && error.kind() != kUnsupported && error.kind() != kNoSuchFile)
      throw;
    throw Error(kInvalid, error.what());
  } catch (const std::exception& error) {
    Fail(kInvalid, "the request is malformed: {}", ParseFault(error));
  }
}

}  // namespace calve::server
