// What the ingest service reads: its spool, and a broker's packets.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "base/compression.h"
#include "ingest/spool/spool.h"
#include "ingest/spool/spool_directory.h"
#include "lake.h"
#include "target.h"
#include "temporary_directory.h"

namespace calve::fuzz {
namespace {

using namespace ingest;
using namespace std::string_literals;

constexpr ingest::BatchId kBatch{.number = 1, .epoch = 7};
constexpr size_t kHeaderBytes = 16;

Inputs SpoolSeeds() {
  const ingest::Fragment keyed{"twelve bytes", true, 9,   1'800'000'000'000, "a/b", "t", "",
                               false,          1,    "{}"};
  const ingest::Fragment plain{.fault = "no JSON",
                               .rows = 2,
                               .json = "7:1-2,8:3-3",
                               .schema = "s",
                               .record = {.partitions = 2, .key = "k", .packed_headers = "\1h\2v"}};
  Strings bodies;
  for (const ingest::Fragments& message : {ingest::Fragments{keyed}, {plain, keyed}, {plain}}) {
    std::string record;
    ingest::AppendRecord(message, "", record);
    bodies.push_back(record.substr(kHeaderBytes));
  }
  return {{.parts = bodies}};
}

std::string PackSpool(const Strings& bodies) {
  std::string bytes;
  for (const std::string& body : bodies) {
    const std::string header =
        Format("\xFF{}{}{}", Pick(body, 8) == 0 ? "CLV" : "CL2",
               BytesOf(static_cast<uint32_t>(body.size())), BytesOf(Crc32(body)));
    bytes +=
        Format("{}{}{}", header, BytesOf(Crc32(header) ^ Crc32(ingest::FileNameOf(kBatch))), body);
  }
  return bytes;
}

// The same bytes as a batch, and now and then as every other file of a route that starts.
void RunSpool(const std::string&, const std::string& bytes) {
  static const TemporaryDirectory kRoute;
  const auto put = [&](const std::string& name) {
    File::ForWriting(kRoute.path + "/" + name).Write(bytes);
    return kRoute.path + "/" + name;
  };
  const ingest::Records records = ingest::ReadRecords(put(ingest::FileNameOf(kBatch)));
  for (const ingest::Fragment& fragment : records.fragments)
    table::Progress{"p", kBatch.epoch, kBatch.number, {1}}.AddedTo({{"p", fragment.json}});
  if (Pick(bytes, 16) == 0) {
    put("keys");
    put("dead/1-1-0.letter");
    const auto runtime = MakeQuietRuntime();
    const ingest::DeadLetters letters(kRoute.path, *runtime);
    letters.FindReason(1, "twelve bytes");
    const ingest::RouteConfig route;
    Require(ingest::Spool(kRoute.path, route, letters, *runtime).Next(0) == kBatch,
            "the batch is lost");
  }
  for (const ingest::Fragment& fragment : records.fragments) {
    if (fragment.is_damaged) Fail(kCorrupt, "{}", fragment.fault);
  }
}

// Each packet without its length. The second session is refused version 5 before it begins.
Inputs MqttSeeds() {
  return {{"5",
           {"\x20\0\0\x12\x21\0\x05\x26\0\x01k\0\x01v\x24\x01\x12\0\0\x13\0\x09"s,
            "\x90\0\x01\0\x01"s, "\xB0\0\x02\0\0"s, "\x32\0\x03p/q\0\x07\x02\x01\x01{}"s, "\xD0"s,
            "\x30\0\x01p\0[]"s, "\xE0\x8B"s}},
          {"3", {"\x20\x01\0"s, "\x90\0\x01\0"s, "\x33\0\x03o/q\0\x07{}"s, "\x31\0\x02$p{}"s}}};
}

std::string PackMqtt(const Strings& packets) {
  std::string bytes;
  for (const std::string& packet : packets) {
    if (packet.empty()) continue;
    bytes += packet[0];
    AppendVarint(bytes, packet.size() - 1);
    bytes += packet.substr(1);
  }
  return bytes;
}

// Listens on loopback while it lives. It sends each caller the next of the answers, and hangs up.
class Broker {
 public:
  explicit Broker(Strings answers) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    Require(bind(listener_, name, size) == 0 && listen(listener_, 4) == 0 &&
                getsockname(listener_, name, &size) == 0,
            "cannot listen");
    host = Format("127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, answers = std::move(answers)] {
      for (size_t i = 0;; ++i) {
        const int caller = accept(listener_, nullptr, nullptr);
        if (caller < 0) return;
        Answer(caller, i < answers.size() ? answers[i] : "");
      }
    });
  }
  ~Broker() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  std::string host;

 private:
  static void Answer(int caller, const std::string& bytes) {
    send(caller, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    shutdown(caller, SHUT_WR);
    for (std::array<char, 256> ignored{}; read(caller, ignored.data(), ignored.size()) > 0;)
      continue;
    close(caller);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::thread thread_;
};

// It counts as accepted once a message has come.
void RunMqtt(const std::string& version, const std::string& bytes) {
  const Broker broker(version == "5" ? Strings{bytes} : Strings{"\x20\x02\0\x01"s, bytes});
  const net::MqttOptions options{
      .host = broker.host, .client_id = "c", .topics = {"p/#"}, .earlier_topics = {"o/+"}};
  const auto runtime = MakeQuietRuntime();
  net::MqttClient client(options, *runtime);
  std::vector<net::MqttMessage> messages;
  while (messages.empty()) messages = client.Receive();
  client.Acknowledge({messages[0].id});
}

}  // namespace

Targets ServiceTargets() {
  return {{"spool", SpoolSeeds, RunSpool, PackSpool}, {"mqtt", MqttSeeds, RunMqtt, PackMqtt}};
}

}  // namespace calve::fuzz
