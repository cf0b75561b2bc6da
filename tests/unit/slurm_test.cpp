#include "base/file.h"
#include "diagnose/node_pool.h"
#include "diagnose/place.h"
#include "query/options.h"
#include "slurm/amounts.h"
#include "slurm/jobs.h"
#include "slurm/limits.h"
#include "slurm/partitions.h"
#include "slurm/row.h"
#include "tests/unit/unit.h"

#include <algorithm>

using namespace swhy;
using Indexes = std::vector<std::uint32_t>;

namespace {

// As Slurm 22.05 printed it on the test cluster.
std::string recorded(std::string_view name)
{
    return read_file(test::data_path(format("slurm/{}.txt", name))).value_or("");
}

} // namespace

TEST(the_controller_s_view_is_read)
{
    const slurm::Jobs jobs = slurm::parse_controller(recorded("scontrol"));
    EXPECT_EQ(jobs.size(), 3);
    const SlurmJob& failed = jobs[0].facts;
    EXPECT_EQ(failed.name, "two words");
    EXPECT_EQ(failed.state, "FAILED");
    EXPECT_EQ(failed.exit_code, 3);
    EXPECT_EQ(failed.time_limit, 93780.0);
    EXPECT_EQ(base_name(failed.output), "out 1-two words.log");
    EXPECT(failed.batch && !failed.preempted && jobs[0].owner == 42001 && jobs[0].submitted > 0);
    EXPECT_EQ(jobs[1].array_tasks, (Indexes{3, 5, 7, 9}));
    EXPECT_EQ(jobs[1].facts.reason, "JobArrayTaskLimit");
    EXPECT_EQ(base_name(jobs[2].facts.output), "a-2-001.out");
    EXPECT(!jobs[2].facts.time_limit && jobs[2].family() == 2);
}

TEST(a_job_s_name_is_not_taken_for_its_fields)
{
    const slurm::Jobs jobs =
        slurm::parse_controller("JobId=7 JobName=x\nJobState=TIMEOUT\nJobId=8\n   UserId=a(1)\n"
                                "   JobState=FAILED\n   PreemptTime=2026-01-02T03:04:05\n");
    EXPECT_EQ(jobs.size(), 1);
    EXPECT_EQ(jobs[0].id, 7);
    EXPECT_EQ(jobs[0].facts.name, "x\nJobState=TIMEOUT\nJobId=8");
    EXPECT_EQ(jobs[0].facts.state, "FAILED");
    EXPECT(jobs[0].facts.preempted);
}

TEST(a_heterogeneous_job_s_name_ends_with_its_line)
{
    const slurm::Jobs jobs = slurm::parse_controller(
        "JobId=7 HetJobId=7 HetJobOffset=0 JobName=x\n   HetJobIdSet=7-8\n   UserId=a(1)\n");
    EXPECT_EQ(jobs.at(0).facts.name, "x");
}

TEST(line_breaks_in_a_row_lose_neither_its_job_nor_the_next)
{
    const auto marked = [](std::string text) {
        std::replace(text.begin(), text.end(), '|', slurm::column_mark);
        return text;
    };
    const slurm::Jobs jobs = slurm::parse_accounting(marked("JobID|JobIDRaw|UID|WorkDir|JobName|SubmitLine\n"
                                                            "2|2|1|/a\nb|c\n\nd|sbatch --wrap x\ny\n"
                                                            "3|3|1|/|e|f\ng|sbatch\n"
                                                            "4|4|2|/|last|srun\n"));
    EXPECT_EQ(jobs.size(), 3);
    EXPECT_EQ(jobs[0].facts.work_dir, "/a\nb");
    EXPECT_EQ(jobs[0].facts.name, "c\n\nd");
    EXPECT(jobs[0].facts.batch);
    EXPECT_EQ(jobs[2].facts.name, "last");

    const slurm::Jobs queue =
        slurm::parse_queue(marked("5|5|1|9|PENDING|None|a\nb\n6|6|1|9|PENDING|None|c\n"));
    EXPECT_EQ(queue.at(0).facts.name, "a\nb");
    EXPECT_EQ(queue.at(1).facts.name, "c");
}

TEST(accounting_is_read)
{
    const slurm::Jobs jobs = slurm::parse_accounting(recorded("sacct"));
    EXPECT_EQ(jobs.size(), 5);
    EXPECT_EQ(jobs[0].facts.steps.size(), 2);
    EXPECT_EQ(jobs[0].facts.cpu_time, 0.025);
    EXPECT(jobs[2].het_job == 3U && jobs[2].het_offset == 1U && jobs[2].facts.nodes.empty());
    EXPECT_EQ(jobs[3].facts.state, "CANCELLED");
    EXPECT_EQ(jobs[3].facts.cancelled_by, 42001U);
    EXPECT_EQ(jobs[3].facts.steps.at(0).signal, 15);
    EXPECT_EQ(jobs[3].facts.output, jobs[3].facts.work_dir + "/a-2-001.out");
    EXPECT_EQ(jobs[4].array_tasks, (Indexes{3, 5, 7, 9}));
}

TEST(a_task_with_a_row_of_its_own_no_longer_waits)
{
    std::string text = "JobID|JobIDRaw|UID|State|Submit\n"
                       "7_1|8|1|FAILED|2000\n"
                       "7_2|30|1|COMPLETED|1000\n"
                       "5_3|6|1|COMPLETED|2000\n"
                       "7_[1-4%1]|7|1|CANCELLED by 1|2000\n";
    std::replace(text.begin(), text.end(), '|', slurm::column_mark);
    const slurm::Jobs jobs = slurm::parse_accounting(text);
    EXPECT_EQ(jobs.at(0).array_tasks, Indexes{1});
    EXPECT_EQ(jobs.at(3).array_tasks, (Indexes{2, 3, 4}));
}

TEST(a_row_that_accounting_made_up_is_told_from_a_job_of_roots)
{
    std::string text = "JobID|JobIDRaw|UID|State|WorkDir|JobName\n"
                       "2|2|0|CANCELLED by 0||allocation\n"
                       "3|3|0|COMPLETED|/root|allocation\n";
    std::replace(text.begin(), text.end(), '|', slurm::column_mark);
    const slurm::Jobs jobs = slurm::parse_accounting(text);
    EXPECT(jobs.at(0).stand_in);
    EXPECT(!jobs.at(1).stand_in);
}

TEST(a_partition_gives_what_its_largest_node_leaves_to_jobs)
{
    const char* partitions = "PartitionName=all TotalNodes=2 MaxMemPerNode=UNLIMITED\n"
                             "PartitionName=thin TotalNodes=1 MaxMemPerNode=9000\n"
                             "PartitionName=by-cpu TotalNodes=1 MaxMemPerCPU=100\n"
                             "PartitionName=empty TotalNodes=0 MaxMemPerNode=500\n";
    const char* nodes = "NodeName=a CPUEfctv=30 CPUTot=32 OS=Linux 6.1 #1 SMP RealMemory=8000 "
                        "MemSpecLimit=500 Partitions=all,by-cpu\n"
                        "NodeName=b RealMemory=4000 Partitions=all,thin Reason=fan RealMemory=99999\n";
    const auto mebibytes_under = [&](const char* cluster_limit) {
        Indexes sizes;
        for (const Partition& partition :
             slurm::parse_partitions(partitions, nodes, {{"MaxMemPerNode", cluster_limit}}))
            sizes.push_back(static_cast<std::uint32_t>(partition.most_memory.value_or(0) / mebibyte));
        return sizes;
    };
    EXPECT_EQ(mebibytes_under("UNLIMITED"), (Indexes{7500, 4000, 3000, 0}));
    EXPECT_EQ(mebibytes_under("1000"), (Indexes{1000, 4000, 3000, 0}));
}

TEST(memory_is_read_in_slurm_s_units)
{
    EXPECT_EQ(slurm::memory_size("200"), 200 * mebibyte);
    EXPECT_EQ(slurm::memory_size("200M"), 200 * mebibyte);
    EXPECT_EQ(slurm::memory_size("1.50G"), 1536 * mebibyte);
    EXPECT_EQ(slurm::memory_size("2T"), mebibyte * 2 * 1024 * 1024);
    for (const char* none : {"", "0", "G", "UNLIMITED", "-1", "nan", "1e30", "4X"})
        EXPECT_EQ(slurm::memory_size(none), 0);
}

TEST(the_queue_is_read)
{
    const slurm::Jobs jobs = slurm::parse_queue(recorded("squeue"));
    EXPECT_EQ(jobs.size(), 5);
    EXPECT_EQ(jobs[0].facts.name, "two words");
    EXPECT_EQ(jobs[3].family(), 3);
    EXPECT_EQ(jobs[4].array_tasks, Indexes{1});
}

TEST(jobs_are_taken_as_people_paste_them)
{
    const std::pair<const char*, const char*> forms[] = {{"123", "123"},
                                                         {" 123\n", "123"},
                                                         {"123.0", "123.0"},
                                                         {"123.batch", "123.batch"},
                                                         {"123.extern", "123"},
                                                         {"123_7", "123_7"},
                                                         {"123_7.2", "123_7.2"},
                                                         {"123_[1-9]", "123_[1-9]"},
                                                         {"123_[1-5:2,8%2]", "123_[1,3,5,8]"},
                                                         {"123_*", "123"},
                                                         {"123+1", "123+1"},
                                                         {"123+1.0", "123+1.0"},
                                                         {"123;big", "123"}};
    for (const auto& [typed, meant] : forms)
        EXPECT_EQ(query::parse_target(typed).value_or({}).text(), meant);
    for (const char* typed : {"", "0", "-1", "12x", "123.", "123_", "123_[9-1]", "123_[1-99999999999]",
                              "123+", "123.x", "99999999999"})
        EXPECT_EQ(query::parse_target(typed).error().code, query::bad_call_code);
    EXPECT_EQ(query::target_of_output("logs/slurm-123_7.out")->text(), "123_7");
    EXPECT(!query::target_of_output("slurm-notes.out"));
}

TEST(gres_are_read_as_each_release_writes_them)
{
    for (const char* text :
         {"gpu:a100:2(S:0,1)", "gres:gpu:a100:2", "gres/gpu:a100:2", "cpu=4,gres/gpu:a100=2"})
        EXPECT(slurm::parse_gres(text) == (Amounts{{"gpu", 2}, {"gpu:a100", 2}}));
    EXPECT(slurm::parse_gres("gpu:a:1,gpu:b:2,disk:no_consume:2K") ==
           (Amounts{{"gpu", 3}, {"gpu:a", 1}, {"gpu:b", 2}, {"disk", 2048}}));
    EXPECT(slurm::parse_gres("gres:gpu") == (Amounts{{"gpu", 1}}));
    EXPECT(slurm::parse_tres("cpu=4,mem=1.50G,node=1K,gres/gpu:a100=2") ==
           (Amounts{{"cpu", 4}, {"mem", 1536}, {"node", 1024}, {"gres/gpu:a100", 2}}));
}

TEST(only_the_user_s_own_use_of_a_qos_is_counted)
{
    const auto used_among = [](std::string_view shares) {
        Policy policy;
        slurm::take_limits(format("QOS=a(2) MaxWallPJ= Account Limits=No Accounts User Limits= {}", shares),
                           7, policy);
        EXPECT_EQ(policy.qos.at(0).limits.size(), 1);
        EXPECT_EQ(policy.qos.at(0).limits.at(0).size, 9);
        return policy.qos.at(0).limits.at(0).used;
    };
    EXPECT_EQ(used_among("17={MaxTRESPU=cpu=9(1),mem=N(5)} 7={MaxTRESPU=cpu=9(2)}"), 2);
    EXPECT_EQ(used_among("a(7)={MaxJobsPU=N(1) MaxTRESPU=cpu=9(3)} b(77)={MaxTRESPU=cpu=9(4)}"), 3);
    EXPECT_EQ(used_among("b(77)={MaxTRESPU=cpu=9(4)}"), 0);
}

TEST(a_node_that_only_sleeps_is_not_down)
{
    Policy policy;
    slurm::take_node_states("NodeName=a State=IDLE+CLOUD+POWERED_DOWN\n"
                            "NodeName=b State=MIXED+DRAIN Reason=fan [2] is off [root@17] Comment=x\n"
                            "NodeName=c State=DOWN\n",
                            policy);
    EXPECT(policy.down_nodes == (StringMap{{"b", "fan [2] is off"}, {"c", ""}}));
}

TEST(a_range_of_nodes_needs_only_its_least)
{
    const auto partitions =
        slurm::parse_partitions("PartitionName=p TotalNodes=2",
                                "NodeName=a CPUEfctv=4 Partitions=p\nNodeName=b CPUEfctv=4 Partitions=p", {});
    const auto suffice_for = [&](std::string_view request) {
        const auto jobs =
            slurm::parse_controller(format("JobId=1 JobName=x\n   UserId=a(1)\n   {}\n", request));
        return NodePool(jobs.at(0).facts, partitions.at(0)).suffices();
    };
    EXPECT(suffice_for("NumNodes=3 NumCPUs=2 TRES=cpu=2,node=2"));
    EXPECT(!suffice_for("NumNodes=3 NumCPUs=3 TRES=cpu=3,node=3"));
    EXPECT(!suffice_for("NumNodes=3 NumCPUs=9 ReqTRES=cpu=9,node=1"));
}

TEST(nodes_are_offered_by_their_gpus_and_features)
{
    const Policy policy{.partitions = slurm::parse_partitions(
                            "PartitionName=cpu State=UP TotalNodes=1 TotalCPUs=8\n"
                            "PartitionName=gpu State=UP TotalNodes=1 TotalCPUs=8\n",
                            "NodeName=a AvailableFeatures=x,y Gres=(null) Partitions=cpu\n"
                            "NodeName=b AvailableFeatures=y,z Gres=gpu:a100:2(S:0) Partitions=gpu\n",
                            {})};
    const auto offered = [&](const char* features, const char* gres) {
        Strings names;
        for (const Place& place :
             other_places(policy, {.features = features, .gres = slurm::parse_gres(gres)}))
            names.push_back(place.partition.name);
        return join(names, ",");
    };
    EXPECT_EQ(offered("", ""), "cpu");
    EXPECT_EQ(offered("x&y", ""), "cpu");
    EXPECT_EQ(offered("w|x", ""), "cpu");
    EXPECT_EQ(offered("x&z", ""), "");
    EXPECT_EQ(offered("x|y&w", ""), "");
    EXPECT_EQ(offered("y", "gpu:2"), "gpu");
    EXPECT_EQ(offered("", "gpu:3"), "");
    EXPECT_EQ(offered("", "gpu:v100:1"), "");
}

TEST(a_reservation_of_cores_is_known_by_its_cpus_where_slurm_names_no_cores)
{
    const std::vector<Partition> partitions{{.name = "main", .kinds = {{.nodes = {"n1", "n2"}, .cpus = 16}}}};
    const auto found = slurm::parse_reservations(
        "ReservationName=some Nodes=n2 NodeCnt=1 CoreCnt=4 Flags=SPEC_NODES TRES=cpu=4 Users=root\n"
        "ReservationName=whole Nodes=n[1-2] NodeCnt=2 CoreCnt=32 TRES=cpu=32,license/x=1 Users=root\n"
        "ReservationName=unknown Nodes=m1 NodeCnt=1 CoreCnt=4 TRES=cpu=4 Users=root\n",
        partitions);
    EXPECT_EQ(found.size(), 3U);
    EXPECT(found[0].of_cores);
    EXPECT(!found[1].of_cores);
    EXPECT(!found[2].of_cores);
}
