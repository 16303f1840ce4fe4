#pragma once

#include "net/http_server.h"

namespace calve::server {

// The protocol's error for the exception that is being handled.
Refusal CurrentRefusal();
ServerReply ErrorReply(const Refusal& refusal);

}  // namespace calve::server
