#include "net/auth/renewing.h"
#include "net/http.h"
#include "support/core.h"

namespace calve {
namespace {

TEST(Login, ACredentialThatArrivesExpiredIsKeptOnlyForAWhile) {
  test::FakeRuntime runtime;
  net::Renewing<int> credential(runtime);
  int fetches = 0;
  const auto fetch = [&] { return net::Expiring<int>{++fetches, runtime.NowMs() - 1}; };
  EXPECT_EQ(credential.Get(fetch), 1);
  runtime.SleepMs(60'000);
  EXPECT_EQ(credential.Get(fetch), 1);
  runtime.SleepMs(240'000);
  EXPECT_EQ(credential.Get(fetch), 2);
}

TEST(Login, AServersReasonIsMaskedAndItsCutMarked) {
  EXPECT_EQ(net::SanitizeForMessage("hunter2 is wrong.\n", {"hunter2"}), "*** is wrong");
  EXPECT_EQ(net::SanitizeForMessage("first\nsecond"), "first…");
  EXPECT_EQ(net::SanitizeForMessage(std::string(301, 'x')), std::string(300, 'x') + "…");
}

}  // namespace
}  // namespace calve
