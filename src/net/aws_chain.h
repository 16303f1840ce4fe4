#pragma once

#include <string>

#include "net/aws.h"

// All that calve takes from the AWS SDK. Without a profile these use the default one.
namespace calve {

// Empty if the chain has none. The SDK renews temporary ones.
AwsKeys KeysFromAwsChain(const std::string& profile);
std::string RegionOfAwsProfile(const std::string& profile);

}  // namespace calve
