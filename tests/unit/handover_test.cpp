// The way from the plugin to swhy-step.
#include "tests/unit/unit.h"

#include "node/cgroup.h"
#include "node/handover.h"
#include "node/mailbox.h"
#include "node/progress.h"

#include <sys/stat.h>

using namespace swhy;
using namespace swhy::node;

TEST(a_handover_keeps_its_user_and_one_without_is_refused)
{
    Handover given{.user = {1000, 100, {7}}, .cgroups = "0::/job_1/step_0"};
    given.record.key.job = 12;
    const auto taken = parse_handover(serialize(given));
    EXPECT_EQ(taken->user.uid, 1000);
    EXPECT_EQ(taken->cgroups, given.cgroups);
    EXPECT_EQ(taken->record.key.job, 12);
    EXPECT_EQ(parse_handover(R"({"user":{"uid":5},"of_a_later_release":[1]})")->user.uid, 5);
    EXPECT_HAS(parse_handover(R"({"record":{}})").error().message, "no user");
    EXPECT(!parse_handover(""));
}

TEST(news_may_come_in_either_order)
{
    Record record;
    record.runtime.programs.push_back({.path = "/bin/early"});
    EXPECT(!all_tasks_ended(record));
    add_news({.first_task = FirstTask{.node = "n2", .runtime = RuntimeFacts{.glibc = "2.36"}}}, record);
    add_news({.tasks = {{4, 100}, {5, 101}}}, record);
    add_news({.ended = Task{.id = 5, .end = Ending{.code = 3}}}, record);
    EXPECT(!all_tasks_ended(record));
    add_news({.ended = Task{.id = 4, .end = Ending{}}}, record);
    EXPECT(all_tasks_ended(record));
    EXPECT_EQ(record.tasks[1].end->code, 3);
    EXPECT_EQ(record.key.node, "n2");
    EXPECT_EQ(record.runtime.glibc, "2.36");
    EXPECT_EQ(record.runtime.programs.size(), 1);
}

TEST(a_mailbox_has_one_holder_and_loses_nothing_as_it_closes)
{
    const test::Scratch folder;
    EXPECT(!send_to_courier("early", folder.path()));
    umask(0);
    auto mailbox = Mailbox::open(folder.path());
    EXPECT(mailbox);
    EXPECT(!Mailbox::open(folder.path()));
    struct stat status {};
    EXPECT_EQ(stat(folder.path(format("swhy-{}.socket", host_name())).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 077, 0);

    EXPECT(!mailbox->await(Deadline(0)));
    EXPECT(send_to_courier("one", folder.path()));
    EXPECT(send_to_courier("two", folder.path()));
    mailbox->close();
    EXPECT(!send_to_courier("late", folder.path()));
    Strings taken;
    while (mailbox->await(Deadline(0)))
        taken.push_back(mailbox->take());
    EXPECT_EQ(taken, (Strings{"one", "two"}));
}

TEST(a_mailbox_that_is_full_or_abandoned_turns_senders_away)
{
    const test::Scratch folder;
    auto mailbox = Mailbox::open(folder.path());
    int sent = 0;
    while (sent < 100'000 && send_to_courier("step", folder.path()))
        ++sent;
    EXPECT(sent > 0 && sent < 100'000);
    mailbox.reset(); // As when the courier is killed: its file stays.
    EXPECT(!send_to_courier("step", folder.path()));
    mailbox = Mailbox::open(folder.path());
    EXPECT(send_to_courier("step", folder.path()));
}

TEST(a_helper_leaves_only_the_cgroups_of_a_job)
{
    const test::Scratch root;
    const std::string memory = root.write("memory/tasks", "");
    const std::string pids = root.write("pids/tasks", "");
    EXPECT(CgroupExit("4:memory:/slurm/uid_1/job_7/step_0\n8:pids:/slurmd.service\n", root.path()).take());
    EXPECT_EQ(read_value(memory), "0");
    EXPECT_EQ(read_value(pids), "");
    EXPECT(!CgroupExit("6:freezer:/slurm/uid_1/job_7\n", root.path()).take());

    const CgroupExit on_v2("0::/stepd.scope/job_7/step_0/slurm\n", root.path());
    const std::string top = root.write("cgroup.procs", "");
    EXPECT(on_v2.take());
    EXPECT_EQ(read_value(top), "0");
    const std::string beside = root.write("stepd.scope/system/cgroup.procs", "");
    EXPECT(on_v2.take());
    EXPECT_EQ(read_value(beside), "0");
}

TEST(a_task_that_is_reaped_within_a_millisecond_was_still_stopped_by_slurm)
{
    Record record{.slurm_signal = Signal{.at = 2.0002}, .traced = true};
    record.tasks = {{.pid = 7, .end = Ending{.at = 2.000, .signal = 15}}};
    Death& death = record.deaths.emplace_back();
    death.pid = 7;
    death.is_task = true;
    death.end = Ending{.at = 2.0003, .signal = 15};
    settle_endings(record);
    EXPECT(was_stopped_by_slurm(record, *record.tasks[0].end));

    // One that traps the signal and exits with 0 leaves no death.
    record.deaths.clear();
    record.tasks[0].end = Ending{.at = 2.000};
    settle_endings(record);
    EXPECT(record.slurm_signal.has_value());

    record.slurm_signal->at = 2.1;
    settle_endings(record);
    EXPECT(!record.slurm_signal);
}
