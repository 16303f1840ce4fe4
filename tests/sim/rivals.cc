#include <thread>

#include "catalogs.h"
#include "columns/arrow_types.h"
#include "input/json/append.h"
#include "inspect/inspect.h"
#include "maintain/maintain.h"
#include "story.h"
#include "table/read/scan.h"

namespace calve::sim {
namespace {

using enum CatalogKind;

// Time passes only in system calls. So each file gets a manifest of its own, and then planning
// takes many times as long as the pause between two appends.
constexpr int kFiles = 150;
constexpr int64_t kPauseUs = 50'000;
constexpr int64_t kGraceUs = 5'000'000;

class Rivals {
 public:
  explicit Rivals(World& world) : world_(world) {}

  void Play() {
    for (const auto& [work, what] : {std::pair{&Rivals::Delete, "deletes beside an appender"},
                                     {&Rivals::Upsert, "upserts beside an appender"},
                                     {&Rivals::Tend, "maintenance runs beside an appender"}}) {
      Fill();
      const int64_t alone_us = Time(work);
      Fill();
      const int64_t deadline_us = NowUs() + (2 * alone_us) + kGraceUs;
      bool has_ended = false;
      std::jthread appender([&] {
        while (!has_ended && NowUs() <= deadline_us) {
          world_.Run("appender", [&] { Append(); });
          SleepUs(world_.dice.Below(2 * kPauseUs));
        }
      });
      Time(work);
      has_ended = true;
      if (NowUs() > deadline_us) world_.Violate(Format("{} starve", what));
      appender.join();
      world_.Run("reader", [&] { Check(); });
      world_.Count(what);
    }
  }

 private:
  int64_t Time(void (Rivals::*work)()) {
    const int64_t start_us = NowUs();
    if (!world_.Run("worker", [&] { (this->*work)(); })) world_.Violate("it fails without a fault");
    return NowUs() - start_us;
  }

  void Fill() {
    name_.name += "t";
    rows_ = 0;
    world_.Run("filler", [&] {
      for (int i = 0; i < kFiles; ++i) Append();
    });
  }

  void Append() {
    const input::AppendOptions options{
        .provenance = {.of_new_table = {{"commit.manifest-merge.enabled", "false"}}}};
    input::AppendRows(*open_(), name_,
                      input::JsonInput::FromText(Format(R"({{"id":{},"n":0}})", ++last_id_)),
                      options);
    if (++rows_ == 1) first_id_ = last_id_;
  }

  void Delete() {
    const std::shared_ptr<Catalog> catalog = open_();
    const Filter filter = expr::ParseFilter(Format("id = {}", first_id_));
    table::CommitChange(*catalog, name_, table::PlanDelete(*catalog, name_, filter, true, "main"),
                        {});
    --rows_;
  }

  void Upsert() {
    RowsBuilder builder{{"id", TypeId::kLong}, {"n", TypeId::kLong}};
    builder.Add({first_id_, 1});
    const TypedRows rows = builder.Finish();
    table::StreamSource source(
        [&] { return RowStream{columns::ToArrowSchema(rows.columns), rows.next}; });
    table::WriteTable(*open_(), name_, source,
                      {.mode = table::WriteMode::kUpsert, .upsert = {.keys = {"id"}}});
  }

  void Tend() { maintain::Maintain(*open_(), name_, {}); }

  void Check() {
    const int64_t rows = table::Scan(open_()->LoadTable(name_), {}).Count();
    if (rows != rows_) world_.Violate(Format("the table has {} rows, not {}", rows, rows_));
  }

  World& world_;
  const CatalogOpener open_ =
      NewCatalog(world_.dice.Pick({kDisk, kStore, kPointer, kServed}), world_);
  TableName name_{.space = {"db"}};
  int64_t first_id_ = 0;
  int64_t last_id_ = 0;
  int64_t rows_ = 0;
};

}  // namespace

void PlayRivals(World& world) { Rivals(world).Play(); }

}  // namespace calve::sim
