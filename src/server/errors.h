#pragma once

#include "net/http_server.h"

// Routes fail as all other code does, and the error's kind decides the status. Only what has no
// kind is thrown as a Refusal. Where Java's clients and its compatibility kit look for certain
// words in an error, the messages have them.
namespace calve::server {

// The protocol's error for the exception that is being handled.
net::Refusal CurrentRefusal();
net::ServerReply ErrorReply(const net::Refusal& refusal);

// Blames the client for whatever `parse` finds wrong.
template <class Parse>
auto FromClient(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind() != kCorrupt && error.kind() != kUnsupported && error.kind() != kNoSuchFile)
      throw;
    throw Error(kInvalid, error.what());
  } catch (const std::exception& error) {
    Fail(kInvalid, "the request is malformed: {}", error.what());
  }
}

}  // namespace calve::server
