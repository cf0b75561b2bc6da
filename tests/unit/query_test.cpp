// Through the C API, on a store of made-up records and with no Slurm.
#include "query/fold.h"
#include "query/secrets.h"
#include "query/shares.h"
#include "tests/unit/stored.h"

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

using namespace swhy;
using namespace swhy::test;

namespace {

constexpr Ending crash{.signal = SIGSEGV};

std::string node_of(std::uint32_t index)
{
    return format("n{}", index % 3 + 1);
}

// Ten jobs of each user on each of four nodes, of which `failures` says how many fail.
Strings suspects(const std::function<int(std::uint32_t user, int node)>& failures,
                 Kind kind = Kind::task_crash)
{
    query::Shares shares;
    for (std::uint32_t user = 1; user <= 4; ++user)
        for (int node = 1; node <= 4; ++node)
            for (int job = 0; job < std::max(10, failures(user, node)); ++job)
                shares.add(user, {format("n{}", node)}, job < failures(user, node) ? kind : Kind::none,
                           std::nullopt);
    Strings found;
    for (const query::NodeShare& share : shares.judge())
        if (share.suspect)
            found.push_back(share.node);
    return found;
}

} // namespace

TEST(an_array_is_one_answer_that_names_its_failed_tasks)
{
    const TestStore stored;
    for (std::uint32_t index = 0; index < 60; ++index)
        stored.put(make_array_task(100, index, node_of(index),
                                   index % 20 == 7 ? crash : Ending{.code = index == 12 ? 2 : 0}));
    const Value answer = stored.explain("100");
    EXPECT_EQ(answer["cause"]["kind"].text(), "task.crash");
    EXPECT_HAS(answer["cause"]["summary"].text(), "4 of 60 tasks failed, 3 this way: ");
    EXPECT_HAS(stored.explain("100_[0-9]")["cause"]["summary"].text(), "1 of 10 tasks failed: ");
    EXPECT_HAS(to_json(answer["cause"]), "Tasks 7, 27 and 47");
    EXPECT_EQ(answer["rerun"].text(), "--array=7,12,27,47");
    const auto& groups = answer["groups"].items();
    EXPECT_EQ(groups.size(), 3);
    EXPECT_EQ(groups[0]["nodes"].text(), "n[1-3]");
    EXPECT(groups[0]["patterns"].items().empty());
    EXPECT_EQ(groups[2]["count"].integer(), 56);

    EXPECT_EQ(stored.explain("100_[0-9]")["rerun"].text(), "--array=7");
    EXPECT_EQ(stored.explain("100_12")["cause"]["kind"].text(), "task.exit");
    EXPECT_EQ(stored.explain("128")["job"].text(), "100_27");
    EXPECT_HAS(stored.explain("100_60")["error"].text(),
               "no task 100_60: the known indexes of array 100 are 0-59");
    EXPECT_HAS(stored.explain("100+1")["error"].text(), "job 100 is not heterogeneous");
    const std::string absent = stored.explain("slurm-999.out")["error"].text();
    EXPECT_HAS(absent, "slurm-999.out: there is no such file, and no job 999");
    EXPECT(!contains(absent, "swhy FILE"));
    EXPECT_HAS(stored.explain("100_7.3")["error"].text(), "no record of a step 3");
}

TEST(tasks_in_a_row_are_named_as_a_range)
{
    const auto named = [](const std::function<bool(std::uint32_t)>& fails) {
        const TestStore stored;
        for (std::uint32_t index = 0; index < 90; ++index)
            stored.put(make_array_task(100, index, node_of(index), fails(index) ? crash : Ending{}));
        return stored.explain("100")["cause"]["evidence"].items().at(0).text();
    };
    EXPECT_HAS(named([](auto index) { return index == 7; }), "Task 7 failed");
    EXPECT_HAS(named([](auto index) { return index < 12; }), "Tasks 0-11 failed");
    EXPECT_HAS(named([](auto index) { return index == 7 || index >= 40; }), "Tasks 7 and 40-89 failed");
    EXPECT_HAS(named([](auto index) { return index % 2 == 0; }), "Tasks 0,2,4,");
}

TEST(failures_that_gather_on_a_node_are_pointed_out)
{
    const TestStore stored;
    for (std::uint32_t index = 0; index < 60; ++index)
        stored.put(make_array_task(100, index, node_of(index), index % 6 == 1 ? crash : Ending{}));
    EXPECT_HAS(to_json(stored.explain("100")["cause"]),
               "They all failed on n2, which ran 20 of the 60 tasks");
}

TEST(failures_that_gather_in_a_moment_are_pointed_out)
{
    const TestStore stored;
    for (std::uint32_t index = 0; index < 30; ++index) {
        Record task = make_array_task(100, index, node_of(index), index >= 20 ? crash : Ending{});
        if (index >= 20)
            task.elapsed = task.tasks[0].end->at = (31 - index) * 60 + index * 0.1;
        stored.put(task);
    }
    const Value cause = stored.explain("100")["cause"];
    EXPECT_HAS(cause["summary"].text(), "10 of 30 tasks failed together");
    EXPECT_HAS(to_json(cause), "They all ended within 0.9 s of each other");
}

TEST(an_array_admits_the_tasks_that_left_no_trace)
{
    const auto answer_for = [](ArrayShape shape, const std::vector<std::uint32_t>& ran, const char* asked) {
        const TestStore stored;
        for (const std::uint32_t index : ran) {
            Record task = make_array_task(100, index, "n1");
            task.array = shape;
            stored.put(task);
        }
        return to_json(stored.explain(asked));
    };
    const std::string spaced = answer_for({5, 2, 14, 3}, {2, 8}, "100");
    EXPECT_HAS(spaced, "both known tasks completed");
    EXPECT_HAS(spaced, "3 more tasks (5,11,14) left no trace: they may never have started");
    EXPECT(!contains(spaced, "--array"));
    EXPECT_HAS(answer_for({5, 2, 14, 3}, {2, 8}, "100_[0-6]"), "1 more task (5) left no trace: it may");
    EXPECT_HAS(answer_for({5, 2, 14, 3}, {2, 8}, "100_11"), "no trace of 100_11: it may");
    EXPECT_HAS(answer_for({5, 2, 14, 3}, {2, 8}, "100_12"), "no task 100_12");
    EXPECT_HAS(answer_for({3, 1, 7, 1}, {1}, "100"), "2 more tasks left");
    EXPECT_HAS(answer_for({5, 0, 8, 2}, {0, 7}, "100"), "3 more tasks left");
    for (const ArrayShape whole_or_absurd : {ArrayShape{2, 1, 2, 1}, {}, {~0U, 1, ~0U, 1}, {9, 5, 0, 0}})
        EXPECT_HAS(answer_for(whole_or_absurd, {1, 2}, "100"), "both tasks completed");
}

TEST(a_task_on_its_way_back_to_the_queue_is_not_to_be_rerun)
{
    std::vector<query::Outcome> tasks;
    for (const Kind kind : {Kind::cancel_requeued, Kind::cancel_requested}) {
        query::Outcome& task = tasks.emplace_back();
        task.indexes = {static_cast<std::uint32_t>(tasks.size())};
        task.verdict.state = "COMPLETING";
        task.verdict.cause.kind = kind;
    }
    EXPECT_EQ(query::fold("100", tasks, query::Plurality::array).rerun.value_or(""), "--array=2");
}

TEST(a_warning_heads_the_answer_as_running_only_while_a_part_runs)
{
    const auto headline = [](const char* state, Kind kind) {
        std::vector<query::Outcome> parts(2);
        for (query::Outcome& part : parts) {
            part.verdict.state = state;
            part.verdict.cause.kind = Kind::none;
        }
        parts[1].verdict.warnings.push_back({kind, Confidence::confirmed, "trouble"});
        return query::fold("100", parts, query::Plurality::parts).verdict.cause.summary;
    };
    EXPECT_EQ(headline("RUNNING", Kind::task_crash), "running, but 1 of 2 parts had a warning: trouble");
    EXPECT_EQ(headline("RUNNING", Kind::timeout_stalled), "running, but trouble");
    for (const Kind kind : {Kind::task_crash, Kind::timeout_stalled})
        EXPECT_EQ(headline("COMPLETED", kind), "no part failed, but 1 of 2 parts had a warning: trouble");
}

TEST(an_array_too_large_for_its_healthy_logs_to_be_read_says_how_to_have_them_read)
{
    const TestStore stored;
    for (std::uint32_t index = 1; index <= 1001; ++index) {
        Record task = make_array_task(100, index, node_of(index));
        task.key.started = new_year;
        if (index == 900)
            task.output = stored.scratch.write(
                "slurm-100_900.out",
                format("/spool/job{:05}/slurm_script: line 2: cd: /data: No such file or directory\n",
                       task.key.job));
        stored.put(task);
    }
    EXPECT_HAS(to_json(stored.explain("100")["missing"]), "`swhy 100_[1-1000]`");
    const Value answer = stored.explain("100_[1-1000]");
    EXPECT_EQ(answer["rerun_with_masked"].text(), "--array=900");
    EXPECT(!contains(to_json(answer["missing"]), "healthy tasks"));
}

TEST(masked_failures_that_gather_on_a_node_point_at_it)
{
    const TestStore stored;
    for (std::uint32_t index = 0; index < 30; ++index) {
        const Record script = make_array_task(100, index, node_of(index));
        Record step = make_array_task(100, index, node_of(index), {.code = node_of(index) == "n2" ? 1 : 0});
        step.key.step = "0";
        step.elapsed = 30;
        step.tasks[0].end->at = 30;
        stored.put(script);
        stored.put(step);
    }
    const Value cause = stored.explain("100")["cause"];
    EXPECT_HAS(cause["summary"].text(), "10 of 30 tasks completed despite a failure: solver exited");
    EXPECT_HAS(to_json(cause), "--exclude=n2");
}

TEST(an_earlier_array_with_the_same_id_adds_no_task)
{
    const TestStore stored;
    for (std::uint32_t index = 0; index < 10; ++index)
        stored.put(make_array_task(100, index, "n1", crash));
    for (std::uint32_t index = 0; index < 4; ++index)
        stored.put(later(make_array_task(100, index, "n1"), 3'600'000));
    const Value answer = stored.explain("100");
    EXPECT_EQ(answer["cause"]["summary"].text(), "all 4 tasks completed");
    EXPECT(answer["rerun"].is_null());
}

TEST(a_code_that_sacct_lowered_by_128_does_not_disown_the_records)
{
    const TestStore stored;
    stored.put(make_record(7, "batch", "n1", {.code = 139}));
    swhy_set(stored.context, "slurm", "on");
    stored.scratch.write("bin/scontrol", "#!/bin/sh\necho Invalid job id >&2; exit 1\n", 0755);
    setenv("PATH", (stored.scratch.path("bin") + ":/usr/bin:/bin").c_str(), 1);
    // By the controller's clock the job was submitted just after its records end, which may be skew.
    const auto steps_known_beside = [&](int accounted_code) {
        stored.scratch.write("bin/sacct",
                             format("#!/bin/sh\ntr '|' '\\037' <<END\n"
                                    "JobID|JobIDRaw|UID|State|ExitCode|NodeList|Submit|JobName\n"
                                    "7|7|{}|FAILED|{}:0|n1|{}|work\nEND\n",
                                    geteuid(), accounted_code, new_year / 1000 + 70),
                             0755);
        return stored.explain("7")["steps"].items().size();
    };
    EXPECT_EQ(steps_known_beside(139), 1);
    EXPECT_EQ(steps_known_beside(11), 1);
    EXPECT_EQ(steps_known_beside(12), 0);
}

TEST(a_heterogeneous_job_s_cause_is_its_deepest)
{
    const TestStore stored;
    Record script = make_record(100, "batch", "n1", {.code = 139});
    Record worker = make_record(101, "0", "n2", crash);
    script.key.het_job = worker.key.het_job = 100;
    script.key.het_offset = 0;
    worker.key.het_offset = 1;
    stored.put(script);
    stored.put(worker);
    EXPECT_EQ(stored.explain("100")["cause"]["node"].text(), "n2");
    EXPECT_EQ(stored.explain("100+0")["cause"]["node"].text(), "n1");
    EXPECT_EQ(stored.explain("101")["job"].text(), "100+1");
}

TEST(the_latest_attempt_is_diagnosed_and_earlier_ones_are_told)
{
    const TestStore stored;
    Record second = make_record(5, "batch", "n2");
    second.key.restart = 1;
    second.key.started += 200'000;
    stored.put(make_record(5, "batch", "n1", crash));
    stored.put(second);
    const Value answer = stored.explain("5");
    EXPECT_EQ(answer["cause"]["kind"].text(), "none");
    EXPECT_EQ(answer["earlier_attempts"].items().at(0)["cause"]["kind"].text(), "task.crash");
}

TEST(clusters_are_kept_apart)
{
    const TestStore stored;
    Record elsewhere = make_record(5, "batch", "n1", crash);
    elsewhere.key.cluster = "other";
    stored.put(elsewhere);
    stored.put(make_record(5));
    EXPECT_EQ(stored.explain("5")["cause"]["kind"].text(), "none");
    EXPECT_EQ(stored.explain("5;other")["cause"]["kind"].text(), "task.crash");
}

TEST(jobs_are_found_by_name_by_recency_and_by_their_output)
{
    const TestStore stored;
    const UnixMillis now = wall_now() - new_year;
    for (std::uint32_t job = 1; job <= 5; ++job) {
        Record record = later(make_record(job, "batch", node_of(job), crash),
                              now - (job == 1 ? 3 * 86'400'000 : 60'000 - job * 1000));
        record.job_name = job == 5 ? "other" : format("crew-{}", job);
        record.output = real_path(stored.scratch.write(record.job_name + ".log", ""));
        stored.put(record);
    }
    const Value answer = TestStore::take(swhy_explain_name(stored.context, "crew-*"));
    EXPECT_EQ(answer["job"].text(), "2,3,4");
    EXPECT_HAS(answer["cause"]["summary"].text(), "all 3 jobs failed");
    EXPECT_EQ(stored.explain(nullptr)["job"].text(), "5");
    EXPECT_EQ(stored.explain(stored.scratch.path("crew-3.log").c_str())["job"].text(), "3");
    swhy_set(stored.context, "limit", "2");
    const Value listed = TestStore::take(swhy_list(stored.context));
    EXPECT_EQ(listed["jobs"].items().size(), 2);
    EXPECT_EQ(listed["jobs"].items()[1]["job"].text(), "4");
}

TEST(a_list_of_failed_jobs_looks_past_healthy_ones_and_says_where_it_stopped)
{
    const TestStore stored;
    for (std::uint32_t job = 1; job <= 1001; ++job)
        stored.put(later(make_record(job, "batch", "n1", job % 400 == 1 ? crash : Ending{}), job * 1000));
    EXPECT(swhy_set(stored.context, "jobs", "broken") != nullptr);
    swhy_set(stored.context, "jobs", "failed");
    const auto listed = [&](const char* limit) {
        swhy_set(stored.context, "limit", limit);
        const Value answer = TestStore::take(swhy_list(stored.context));
        Strings told;
        for (const Value& job : answer["jobs"].items())
            told.push_back(job["job"].text());
        for (const Value& gap : answer["missing"].items())
            told.push_back(gap.text());
        return join(told, " ");
    };
    EXPECT_EQ(listed("1"), "801");
    EXPECT_HAS(listed("20"), "801 401 jobs before the latest 1000");
    EXPECT_EQ(listed("1001"), "801 401 1");
}

// Written by release 0.1.0 on the test cluster, a job to a file. Never change them: every release reads them.
TEST(records_of_format_1_are_still_read)
{
    const Strings names = list_folder(data_path("records-v1")).value_or({});
    EXPECT(names.size() >= 6);
    for (const std::string& name : names) {
        const TestStore stored;
        const std::string lines = *read_file(data_path("records-v1/" + name));
        std::uint32_t job = 0;
        for (const std::string_view line : split(trim(lines), '\n')) {
            auto record = parse_record(line);
            EXPECT_EQ(record.error().message, "");
            record->key.owner = geteuid();
            record->key.cluster = "unit";
            job = record->key.job;
            stored.put(*record);
        }
        EXPECT_EQ(stored.explain(std::to_string(job).c_str())["cause"]["kind"].text() + ".jsonl", name);
    }
}

TEST(a_wrong_call_differs_from_a_question_without_an_answer)
{
    const TestStore stored;
    const auto status_of = [](swhy_answer* answer) {
        EXPECT(swhy_answer_error(answer));
        const int status = swhy_answer_status(answer);
        swhy_answer_free(answer);
        return status;
    };
    EXPECT_EQ(status_of(swhy_explain(stored.context, "77")), 1);
    EXPECT_EQ(status_of(swhy_explain(stored.context, "./absent.log")), 1);
    EXPECT_EQ(status_of(swhy_explain(stored.context, "77_[")), 2);
    EXPECT_EQ(status_of(swhy_explain(nullptr, "77")), 2);
    EXPECT_EQ(status_of(swhy_explain_name(stored.context, nullptr)), 2);
    EXPECT_EQ(status_of(nullptr), 1);
    EXPECT_HAS(swhy_set(stored.context, "since", "yesterday"), "not a period");
}

TEST(threads_share_a_context)
{
    const TestStore stored;
    for (std::uint32_t job = 1; job <= 4; ++job)
        stored.put(make_record(job, "batch", format("n{}", job), crash));
    std::atomic<int> right = 0;
    std::vector<std::thread> threads;
    for (int job = 1; job <= 4; ++job)
        threads.emplace_back([&, job] {
            for (int round = 0; round < 5; ++round) {
                swhy_answer* answer = swhy_explain(stored.context, std::to_string(job).c_str());
                right += swhy_answer_get(answer, "cause.node") == format("n{}", job) &&
                         !swhy_answer_get(answer, "cause.nothing");
                swhy_answer_free(answer);
            }
        });
    for (std::thread& thread : threads)
        thread.join();
    EXPECT_EQ(right.load(), 20);
}

TEST(only_several_users_can_make_a_node_suspect)
{
    const auto bad_node = [](std::uint32_t /*user*/, int node) { return node == 2 ? 5 : 0; };
    EXPECT_EQ(suspects(bad_node), Strings{"n2"});
    EXPECT_EQ(suspects(bad_node, Kind::cancel_requested), Strings{});
    // One user's bad array, with and without a stray failure of somebody else's.
    EXPECT_EQ(suspects([](std::uint32_t user, int node) { return user == 1 && node == 2 ? 3000 : 0; }),
              Strings{});
    EXPECT_EQ(suspects([](std::uint32_t user, int node) {
                  return node != 2 ? 0 : user == 1 ? 3000 : user == 2 ? 1 : 0;
              }),
              Strings{});
    EXPECT_EQ(suspects([](std::uint32_t /*user*/, int /*node*/) { return 5; }), Strings{});
}

TEST(secrets_are_removed_and_the_rest_is_kept)
{
    query::Redactor redactor({{"MY_API_TOKEN", "opensesame"}, {"HOME", "/home/alice"}});
    for (const char* text :
         {"export DB_PASSWORD=hunter2", "run --token hunter2 -v", R"({"api_key": "hunter2 x"})",
          "postgres://me:hunter2@db/x", "Authorization: Basic hunter2", "PASSWORD=a,hunter2",
          "hf_hunter2abcdefghijklmnopqrstu", "said opensesame"}) {
        const std::string cleaned = redactor.clean(text);
        EXPECT_HAS(cleaned, "[removed]");
        EXPECT(!contains(cleaned, "hunter2") && !contains(cleaned, "opensesame"));
    }
    EXPECT_EQ(redactor.clean_all({"--password", "hunter2", "-n"}),
              (Strings{"--password", "[removed]", "-n"}));
    EXPECT_LACKS(join(redactor.clean_all(
                          {"-----BEGIN RSA PRIVATE KEY-----", "hunter2", "-----END RSA PRIVATE KEY-----"}),
                      ""),
                 "hunter2");
    for (const char* text :
         {"max_tokens=512 PWD=/home/alice", "unexpected token near line 3", "tcp://192.0.2.10:5555/a@b"})
        EXPECT_EQ(redactor.clean(text), text);
}
