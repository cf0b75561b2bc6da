#include "tests/unit/unit.h"

#include "record/record.h"

#include <csignal>

using namespace swhy;

namespace {

Record ended_by(int signal)
{
    Record record;
    record.key = {.owner = 1000, .cluster = "c", .job = 7, .step = "0", .node = "n1"};
    record.phase = Phase::ended;
    record.traced = true;
    record.tasks = {{.id = 0, .pid = 10, .end = Ending{.at = 2.5, .signal = signal}}};
    return record;
}

} // namespace

TEST(a_record_round_trips)
{
    const std::string text = serialize(ended_by(SIGSEGV));
    const auto record = parse_record(text);
    EXPECT(record);
    EXPECT_EQ(record->tasks.at(0).end->signal, SIGSEGV);
    EXPECT_EQ(serialize(*record), text);
}

TEST(fields_from_a_later_release_are_ignored)
{
    const auto record =
        parse_record(R"({"format":1,"key":{"job":7},"novel":[1],"refusal":{"kind":"new.kind"}})");
    EXPECT(record);
    EXPECT_EQ(record->refusal->kind, Kind::unknown);
}

TEST(bad_records_are_refused_with_a_reason)
{
    EXPECT_HAS(parse_record(serialize(ended_by(0)).substr(0, 40)).error().message, "truncated");
    EXPECT_HAS(parse_record(R"({"format":2,"key":{}})").error().message, "later release");
    EXPECT_HAS(parse_record(R"({"format":1,"key":{"job":-1}})").error().message, "job must not be negative");
    EXPECT_HAS(parse_record(std::string(largest_record + 1, ' ')).error().message, "4 MiB");
}

TEST(being_signalled_by_slurm_is_no_evidence_of_its_own)
{
    EXPECT(is_healthy(ended_by(0)));
    Record record = ended_by(SIGKILL);
    EXPECT(has_own_evidence(record));
    record.slurm_signal = Signal{.at = 2.4, .number = SIGKILL, .origin = Origin::slurm};
    EXPECT(!has_own_evidence(record));
    EXPECT(!is_healthy(record));
}
