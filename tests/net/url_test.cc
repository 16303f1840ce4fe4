#include "net/url.h"

#include <gtest/gtest.h>

namespace calve::net {
namespace {

TEST(Url, APlusInALoginIsAPlus) {
  const Url url = Url::Parse("MQTTS://a+b%40c:p+q%2B%20r:s@[::1]:8884/x/../a%2Fb?k=1+2");
  EXPECT_EQ(url.user, "a+b@c");
  EXPECT_EQ(url.password, "p+q+ r:s");
  EXPECT_EQ(url.Origin(), "mqtts://[::1]:8884");
  EXPECT_EQ(url.path, "/x/../a%2Fb");
  EXPECT_EQ(DecodeQuery(url.query), (Properties{{"k", "1 2"}}));
}

TEST(Url, KeepsAPortOnlyIfItIsWritten) {
  EXPECT_EQ(Url::Parse("https://lake:443").host, "lake:443");
  EXPECT_EQ(Url::Parse("https://lake").host, "lake");
  EXPECT_EQ(Url::Parse("thrift://[::1]").HostWithPort(9083), "[::1]:9083");
  EXPECT_EQ(Url::Parse("thrift://meta_store:1").HostWithPort(9083), "meta_store:1");
}

TEST(Url, WhatIsNoUrlHasNoParts) {
  for (const char* text : {"", "localhost:9000", "v1/aws/s3/sign", "/sign", "http://host:port"})
    EXPECT_EQ(Url::Parse(text).Origin(), "://") << text;
}

TEST(Url, DecodingKeepsNulsAndStrayPercentSigns) {
  EXPECT_EQ(FormDecode("a%00b+100%"), std::string("a\0b 100%", 8));
  EXPECT_EQ(FormDecode(""), "");
}

}  // namespace
}  // namespace calve::net
