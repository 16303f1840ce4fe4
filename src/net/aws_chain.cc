#include "net/aws_chain.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/ProfileCredentialsProvider.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>

#include <map>
#include <mutex>

namespace calve {
namespace {

// The SDK is never shut down, as other libraries in the process may use it too.
void StartSdk() {
  static std::once_flag started;
  std::call_once(started, [] { Aws::InitAPI({}); });
}

Aws::Auth::AWSCredentialsProvider& ChainFor(const std::string& profile) {
  using Chain = Aws::Auth::AWSCredentialsProvider;
  static std::mutex mutex;
  static auto& chains = *new std::map<std::string, std::unique_ptr<Chain>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Chain>& chain = chains[profile];
  if (chain) return *chain;
  StartSdk();
  if (profile.empty()) {
    chain = std::make_unique<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  } else {
    chain = std::make_unique<Aws::Auth::ProfileCredentialsProvider>(profile.c_str());
  }
  return *chain;
}

}  // namespace

AwsKeys KeysFromAwsChain(const std::string& profile) {
  // The chain's first link, without the time and the threads that starting the SDK takes.
  if (const std::string id = GetVariable("AWS_ACCESS_KEY_ID"); !id.empty() && profile.empty())
    return {id, GetVariable("AWS_SECRET_ACCESS_KEY"), GetVariable("AWS_SESSION_TOKEN")};
  const Aws::Auth::AWSCredentials found = ChainFor(profile).GetAWSCredentials();
  return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

std::string RegionOfAwsProfile(const std::string& profile) {
  StartSdk();
  return Aws::Config::GetCachedConfigValue(
      profile.empty() ? Aws::Auth::GetConfigProfileName() : profile, "region");
}

}  // namespace calve
