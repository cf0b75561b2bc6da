// What a node observes, on stand-ins for the kernel's files.
#include "tests/unit/unit.h"

#include "helpers/inspect/backtrace.h"
#include "helpers/inspect/storage.h"
#include "node/controller.h"
#include "node/oom_watch.h"
#include "node/output_path.h"
#include "node/sampler.h"
#include "plugin/carried.h"
#include "plugin/srun_options.h"

#include <algorithm>
#include <cerrno>
#include <sys/stat.h>
#include <unistd.h>

using namespace swhy;
using namespace swhy::node;

namespace {

std::vector<OomReport> parse_log(const Strings& lines, int priority = 6)
{
    OomReportParser parser;
    std::vector<OomReport> reports;
    for (const std::string& line : lines)
        if (auto report = parser.feed(format("{},1,5000000,-;{}\n", priority, line)))
            reports.push_back(*report);
    return reports;
}

const char* const killed_line = "Memory cgroup out of memory: Killed process 77 (my (hog)) total-vm:9000kB, "
                                "anon-rss:2048kB, file-rss:100kB, shmem-rss:1024kB, UID:1000";

Parcel parcel_of(uid_t owner, bool healthy)
{
    return {.owner = {owner, owner}, .healthy = healthy, .record = std::string(300 * kibibyte, 'x')};
}

} // namespace

TEST(cgroup_v1_counts_kills_in_its_leaves)
{
    const test::Scratch root;
    const std::string job = "memory/slurm/uid_1/job_7";
    root.write(job + "/memory.limit_in_bytes", "104857600\n");
    root.write(job + "/memory.max_usage_in_bytes", "104857600\n");
    root.write(job + "/memory.stat", "cache 0\nshmem 0\ntotal_cache 70\ntotal_rss 5\ntotal_shmem 60\n");
    root.write(job + "/step_0/memory.limit_in_bytes", "9223372036854771712\n");
    root.write(job + "/step_0/task_0/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n");
    root.write(job + "/step_0/task_1/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
    const StepCgroup cgroup("4:memory:/slurm/uid_1/job_7/step_0/task_1\n0::/\n", root.path());
    Memory memory;
    cgroup.read_limits(memory);
    EXPECT_EQ(memory.job_limit, 100 * mebibyte);
    EXPECT_EQ(memory.step_limit, 0);
    EXPECT_EQ(cgroup.oom_kills(), 3);
    EXPECT_EQ(cgroup.oom_scope(), OomScope::job);
    EXPECT_EQ(cgroup.job_use().tmpfs, 60);
    EXPECT_EQ(cgroup.job_use().cache, 10);
}

TEST(cgroup_v2_is_found_under_any_name_for_the_job)
{
    const test::Scratch root;
    const std::string job = "system.slice/slurmstepd.scope/s8FGDCNBT2C700";
    root.write(job + "/memory.max", "524288000\n");
    root.write(job + "/step_0/user/memory.max", "62914560\n");
    root.write(job + "/step_0/user/memory.events", "max 9\noom 1\noom_kill 1\n");
    root.write(job + "/step_0/user/task_0/cgroup.procs", "11\n12\n");
    const StepCgroup cgroup(format("0::/{}/step_0/user/task_0\n", job), root.path());
    EXPECT_EQ(cgroup.version(), 2);
    EXPECT_EQ(cgroup.oom_kills(), 1);
    EXPECT_EQ(*cgroup.processes(), (std::vector<pid_t>{11, 12}));
    EXPECT_EQ(cgroup.oom_scope(), OomScope::node);
    root.write(job + "/step_0/user/memory.events.local", "oom 1\n");
    EXPECT_EQ(cgroup.oom_scope(), OomScope::step);
    EXPECT(!StepCgroup("0::/system.slice/slurmd.service\n", root.path()).processes());
}

TEST(the_kernels_report_gives_victim_scope_and_tmpfs)
{
    const auto reports = parse_log(
        {"hog invoked oom-killer: order=0", "shmem 0", "total_cache 900", "total_shmem 800",
         "[     77]  1000    77  2250   768   1 0 0 my",
         "oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/s/job_7,task_memcg=/s/job_7/step_0/task_0,task=hog",
         killed_line, "anon 1\\x0afile 7\\x0ashmem 5\\x0a", killed_line,
         "Out of memory: Killed process 9 (x) total-vm:1kB, anon-rss:1kB"});
    EXPECT_EQ(reports.size(), 3);
    EXPECT_EQ(reports[0].victim.program, "my (hog)");
    EXPECT_EQ(reports[0].victim.resident, 3 * mebibyte);
    EXPECT_EQ(reports[0].scope, OomScope::job);
    EXPECT_EQ(reports[0].tmpfs, 800U);
    EXPECT_EQ(reports[0].processes.size(), 1);
    EXPECT_EQ(reports[1].tmpfs, 5U);
    EXPECT_EQ(reports[1].scope, OomScope::unknown);
    EXPECT_EQ(reports[2].scope, OomScope::node);
    EXPECT_EQ(parse_log({killed_line}, 12).size(), 0);
}

TEST(another_jobs_victim_is_never_named)
{
    Record record;
    record.memory.oom_kills = 1;
    OomReport report{.victim = {77, "secret", 1}, .victim_cgroup = "/s/job_70/step_0/task_0"};
    name_oom_victims({report}, "/job_7/step_0", 1, record);
    EXPECT_EQ(record.memory.kills.size(), 0);
    report.victim_cgroup = "/s/job_7/step_0/task_0";
    report.scope = OomScope::node;
    report.processes = {{1, "someone else's", gibibyte}};
    name_oom_victims({report}, "/job_7/step_0", 1, record);
    EXPECT_EQ(record.memory.kills.at(0).pid, 77);
    EXPECT_EQ(record.memory.largest.size(), 0);
}

TEST(a_process_name_cannot_confuse_its_status)
{
    const test::Scratch root;
    root.write("5/stat", "5 (a) R 9 (b) S 4 5 5 0 -1 0 0 0 0 0 100 100 0 0 20 0 1 0 1 4096 0 0\n");
    const auto stat = Process(5, root.path()).stat();
    EXPECT_EQ(stat->name, "a) R 9 (b");
    EXPECT_EQ(stat->state, 'S');
    EXPECT_EQ(stat->parent, 4);
}

TEST(samples_stay_few_and_keep_their_peak)
{
    std::vector<Sample> samples;
    for (int second = 1; second <= 5000; ++second) {
        samples.push_back({.at = 1.0 * second, .memory = second == 777 ? gibibyte : 1});
        thin_samples(samples);
    }
    EXPECT_EQ(samples.size(), 48);
    EXPECT_EQ(samples.front().at, 1.0);
    EXPECT(samples[46].at > 4950);
    EXPECT(std::any_of(samples.begin(), samples.end(),
                       [](const Sample& sample) { return sample.memory == gibibyte; }));
}

TEST(the_spool_caps_each_user_and_gives_up_healthy_records_first)
{
    const test::Scratch folder;
    const auto spool = Spool::open({.spool = folder.path(), .spool_mib_per_user = 1});
    EXPECT(spool);
    const std::string healthy = *spool->post(parcel_of(1, true));
    for (int count = 0; count < 3; ++count)
        EXPECT(spool->post(parcel_of(1, false)));
    EXPECT(!spool->holds(healthy));
    EXPECT_EQ(spool->post(parcel_of(1, false)).error().code, EDQUOT);
    EXPECT_EQ(spool->read(*spool->post(parcel_of(2, false)))->owner.uid, 2);
}

TEST(a_restarted_node_publishes_its_begun_records_as_lost)
{
    const test::Scratch folder;
    const auto spool = Spool::open({.spool = folder.path()});
    Record record;
    record.key.job = 7;
    EXPECT(spool->keep_running(make_parcel({1, 1}, record)));
    EXPECT_EQ(spool->recover(false), 0);
    EXPECT_EQ(spool->recover(true), 1);
    EXPECT_EQ(parse_record(spool->read(spool->outbox().at(0).name)->record)->phase, Phase::lost);
}

TEST(a_spool_that_others_can_enter_is_refused)
{
    const test::Scratch folder;
    EXPECT_EQ(mkdir(folder.path(host_name()).c_str(), 0700), 0);
    EXPECT_EQ(chmod(folder.path(host_name()).c_str(), 0755), 0);
    EXPECT_HAS(Spool::open({.spool = folder.path()}).error().message, "0700");
}

TEST(a_jobs_name_cannot_pose_as_its_state)
{
    Record record;
    read_job_description(
        "JobId=7 JobName=x JobState=TIMEOUT\n   UserId=a(1)\n   JobState=COMPLETING Reason=None\n"
        "   Restarts=2\n   RunTime=00:00:01 TimeLimit=1-02:00:00\n",
        3, record);
    EXPECT_EQ(record.controller->state, "COMPLETING");
    EXPECT_EQ(record.controller->restarts, 2);
    EXPECT_EQ(record.controller->time_limit, 26 * 3600.0);
}

TEST(a_node_asks_the_controller_rarely)
{
    const test::Scratch folder;
    const std::string ledger = folder.path("questions");
    const RecordKey array{.array_job = 5};
    EXPECT(take_turn(ledger, array, 0));
    EXPECT(!take_turn(ledger, array, 5000));
    int granted = 0;
    for (int job = 0; job < 100; ++job)
        granted += take_turn(ledger, {}, 6000) ? 1 : 0;
    EXPECT_EQ(granted, 15);
    EXPECT(take_turn(ledger, array, 20000));
}

TEST(output_patterns_are_filled_in_as_slurm_does)
{
    Record record;
    record.key = {.job = 42, .step = "3", .node = "n2"};
    record.work_dir = "/w";
    EXPECT_EQ(output_path("o-%J-%4t-%N%%", record, 7), "/w/o-42.3-0007-n2%");
    EXPECT_EQ(output_path("none", record, 7), "/dev/null");
    EXPECT_EQ(output_path("0", record, 7), "");
}

TEST(sruns_options_are_read_in_every_spelling)
{
    for (const Strings& options : {Strings{"-W2"}, {"-lW", "2"}, {"--wait=2"}, {"-W9", "--wai", "2"}})
        EXPECT_EQ(plugin::option_value(options, "wait", 'W'), "2");
    EXPECT(!plugin::option_value({"-JWord", "--wait-all-nodes=1", "-w", "n1"}, "wait", 'W'));
}

TEST(time_limits_are_read_in_every_form)
{
    EXPECT_EQ(plugin::parse_time_option("2"), 120.0);
    EXPECT_EQ(plugin::parse_time_option("2:30"), 150.0);
    EXPECT_EQ(plugin::parse_time_option("1:00:05"), 3605.0);
    EXPECT_EQ(plugin::parse_time_option("1-2"), 26 * 3600.0);
    EXPECT(!plugin::parse_time_option("UNLIMITED"));
}

TEST(kills_from_before_the_step_are_left_out)
{
    std::vector<OomReport> reports{{.at = 100}, {.at = 4995}, {.at = 5000}};
    keep_recent(reports, 6);
    EXPECT_EQ(reports.size(), 2);
    EXPECT_EQ(reports.front().at, 4995.0);
}

TEST(another_releases_variables_are_understood)
{
    const Environment environment{{"NEWER", to_base64(R"({"host":"login","novel":{"a":[1]}})")},
                                  {"BROKEN", "e30e30"}};
    EXPECT_EQ(plugin::unpack<Submission>(environment, "NEWER")->host, "login");
    EXPECT(!plugin::unpack<Submission>(environment, "BROKEN"));
}

TEST(an_unwritable_output_path_gets_its_reason)
{
    const test::Scratch folder;
    EXPECT_EQ(inspect::why_unwritable(folder.path("out")), "");
    EXPECT_HAS(inspect::why_unwritable(folder.path("no/out")), "does not exist");
    EXPECT_HAS(inspect::why_unwritable(folder.path()), "is a folder");
}

TEST(systemd_coredumps_backtrace_is_read)
{
    EXPECT_EQ(
        inspect::read_coredumpctl("  Message: Process 7 (crash) dumped core.\n\n   Stack trace of thread 7:\n"
                                  "   #0  0x000055d0c5a1a1b9 merge_results (crash + 0x11b9)\n"
                                  "   #1  0x00007f1f2c02724a n/a (/lib/libc.so.6 + 0x2724a)\n\n"
                                  "   Stack trace of thread 8:\n   #0  0x1 poll (libc.so.6 + 0x1)\n"),
        (Strings{"merge_results (crash)", "?? (libc.so.6)"}));
}
