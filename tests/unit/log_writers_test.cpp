#include "store/logs.h"
#include "tests/unit/stored.h"

using namespace swhy;
using namespace swhy::test;

namespace {

// Its minute began `offset` seconds after that of a job which is just ending.
Record writing_to(const std::string& path, Record record, int offset = 0)
{
    record.output = record.error_output = path;
    record.key.started = wall_now() - 60'000 + offset * 1000;
    record.submission->at = 0;
    return record;
}

Record failure(std::uint32_t job)
{
    return make_record(job, "batch", "n1", {.code = 1});
}

std::string answer(const TestStore& store, const char* job)
{
    return to_json(store.explain(job));
}

} // namespace

TEST(a_path_names_a_job_only_by_a_whole_number)
{
    const RecordKey task = make_array_task(4100, 2, "n1").key;
    EXPECT(names_job("/logs/slurm-4103.out", task));
    EXPECT(names_job("/logs/4100_2", task));
    EXPECT(names_job("/logs/00004100/out", task));
    EXPECT(!names_job("/run41003/99999999999999.out", task));
    EXPECT(!names_job("/job.out", task));
}

TEST(a_log_belongs_to_the_last_job_that_used_it)
{
    const TestStore store;
    const std::string log = store.scratch.write("job.out", "KeyError: 'last'\n");
    store.put(writing_to(log, failure(70'999), -200));
    store.put(writing_to(store.scratch.path("other.out"), failure(71'000), -100));
    store.put(writing_to(log, failure(95'000)));
    EXPECT(!contains(answer(store, "70999"), "KeyError"));
    EXPECT_HAS(answer(store, "70999"), "which job 95000 has used since; with %j");
    EXPECT_HAS(answer(store, "70999"), "Only its log can say why");
    EXPECT_HAS(answer(store, "95000"), "KeyError");
    EXPECT(!contains(answer(store, "95000"), "70999"));
}

TEST(the_job_with_the_lower_id_may_have_run_later)
{
    const TestStore store;
    const std::string log = store.scratch.write("job.out", "KeyError: 'last'\n");
    store.put(writing_to(log, failure(70'001)));
    store.put(writing_to(log, failure(70'002), -100));
    EXPECT_HAS(answer(store, "70001"), "KeyError");
    EXPECT_HAS(answer(store, "70002"), "which job 70001 has used since");
}

TEST(jobs_that_wrote_to_one_log_at_once_both_admit_it)
{
    const TestStore store;
    const std::string log = store.scratch.write("job.out", "KeyError: 'whose'\n");
    store.put(writing_to(log, failure(70'001), -30));
    store.put(writing_to(log, failure(70'002)));
    EXPECT_HAS(answer(store, "70001"), "Job 70002 wrote to job.out too");
    EXPECT_HAS(answer(store, "70002"), "Job 70001 wrote to job.out too");
}

TEST(jobs_that_appended_in_turn_each_get_their_own_part)
{
    const TestStore store;
    const std::string log = store.scratch.write(
        "job.out",
        "KeyError: 'first'\nswhy: job 70001: failed\nno input\nswhy: job 70002: failed\nOSError: third\n");
    for (const int turn : {1, 2, 3})
        store.put(writing_to(log, failure(70'000 + turn), (turn - 3) * 100));
    const Strings words{"KeyError", "no input", "OSError"};
    for (std::size_t turn = 0; turn < words.size(); ++turn)
        for (const std::string& word : words)
            EXPECT_EQ(contains(answer(store, format("{}", 70'001 + turn).c_str()), word),
                      word == words[turn]);
}

TEST(a_rerun_of_some_tasks_takes_only_their_logs)
{
    const TestStore store;
    const auto put = [&](std::uint32_t array, std::uint32_t index, int offset) {
        const std::string log = store.scratch.write(format("{}.out", index), format("KeyError: {}\n", array));
        store.put(writing_to(log, make_array_task(array, index, "n1", {.code = 1}), offset));
    };
    for (const std::uint32_t index : {0, 1, 2, 3})
        put(70'000, index, -100);
    put(70'010, 1, 0);
    put(70'010, 3, 0);
    const Value whole = store.explain("70000");
    EXPECT(!contains(to_json(whole), "KeyError: 70010"));
    const Value& first = whole["groups"].items().at(0);
    EXPECT_EQ(first["indexes"].text(), "0,2");
    EXPECT_EQ(first["message"].text(), "KeyError: 70000");
    EXPECT_HAS(answer(store, "70000_3"), "which job 70010_3 has used since; with %A_%a");
}
