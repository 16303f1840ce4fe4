#include <gtest/gtest.h>

#include "net/auth/aws.h"
#include "net/auth/azure.h"

namespace calve {
namespace {

TEST(Endpoint, OfAwsIsInTheDomainOfItsRegion) {
  EXPECT_EQ(net::AwsEndpoint("s3", "us-gov-west-1"), "https://s3.us-gov-west-1.amazonaws.com");
  EXPECT_EQ(net::AwsEndpoint("glue", "cn-north-1"), "https://glue.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(net::AwsEndpoint("sts", "eusc-de-east-1"), "https://sts.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(net::AwsEndpoint("s3", "us-iso-east-1"), "https://s3.us-iso-east-1.c2s.ic.gov");
  EXPECT_EQ(net::AwsEndpoint("s3", "us-isob-east-1"), "https://s3.us-isob-east-1.sc2s.sgov.gov");
}

TEST(Endpoint, OfAzureFollowsTheLocationOrTheConnectionString) {
  EXPECT_EQ(net::AzureAccount::Of("lake@firm.dfs.core.chinacloudapi.cn", {}).endpoint,
            "https://firm.blob.core.chinacloudapi.cn");
  const Properties settings = {
      {"adls.connection-string",
       "DefaultEndpointsProtocol=http;AccountName=firm;EndpointSuffix=stack.test"}};
  EXPECT_EQ(net::AzureAccount::Of("lake", settings).endpoint, "http://firm.blob.stack.test");
}

}  // namespace
}  // namespace calve
