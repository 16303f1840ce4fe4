#pragma once

#include <initializer_list>

#include "base/json.h"
#include "net/aws.h"

namespace calve {

// Glue's JSON API. Threads may share one.
class GlueClient {
 public:
  struct Reply {
    Json body;
    std::string error;
    // Whether an earlier copy of the request may have taken effect.
    bool repeated;
  };

  GlueClient(const Properties& properties, const std::shared_ptr<Runtime>& runtime);

  // An error is a failure, unless it is one of the `tolerated`.
  Reply Call(const std::string& action, Json request,
             std::initializer_list<std::string_view> tolerated = {});
  // The items of `member` on all pages.
  Json ListAll(const std::string& action, Json request, const char* member);

 private:
  std::string catalog_id_;
  std::string endpoint_;
  HttpClient http_;
  AwsIdentity identity_;
};

}  // namespace calve
