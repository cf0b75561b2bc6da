#include "store/journal.h"
#include "store/journal_send.h"
#include "store/logs.h"
#include "store/prune.h"
#include "store/read.h"
#include "tests/unit/stored.h"

#include <algorithm>
#include <csignal>
#include <fcntl.h>
#include <functional>

using namespace swhy;
using namespace swhy::test;

namespace {

void set_age(const std::string& path, int days)
{
    const timespec then{wall_now() / 1000 - days * 86400L, 0};
    const timespec times[] = {then, then};
    EXPECT(utimensat(AT_FDCWD, path.c_str(), times, AT_SYMLINK_NOFOLLOW) == 0);
}

mode_t mode_of(const std::string& path)
{
    struct stat status {};
    EXPECT(stat(path.c_str(), &status) == 0);
    return status.st_mode & 0777;
}

Strings steps_of(const store::Loaded& loaded)
{
    Strings steps;
    for (const Record& record : loaded.records)
        steps.push_back(format("{}@{}", record.key.step, (record.key.started - new_year) / 1000));
    std::sort(steps.begin(), steps.end());
    return steps;
}

} // namespace

TEST(a_name_carries_any_key_and_stays_one_name)
{
    RecordKey key = make_array_task(4182, 7, "../n.1/\n").key;
    key.restart = 2;
    const std::string name = store::file_name(key, true);
    EXPECT_LACKS(name, "/");
    const auto parsed = store::parse_file_name(name, 4182);
    EXPECT(parsed && parsed->healthy);
    EXPECT_EQ(parsed->key.node, key.node);
    EXPECT_EQ(store::file_name(parsed->key, true), name);
    EXPECT(!store::parse_file_name("." + name + ".77.tmp", 4182));
}

TEST(a_later_version_replaces_an_earlier_one_whatever_its_health)
{
    const TestStore stored;
    Record running = make_record(5);
    running.phase = Phase::running;
    const std::string first = stored.put(running);
    stored.put(make_record(5, "batch", "n1", {.code = 3}));
    EXPECT(!exists(first));
    const auto loaded = store::read_attempt(stored.config, running.key);
    EXPECT_EQ(loaded.records.size(), 1);
    EXPECT_EQ(loaded.records[0].tasks[0].end->code, 3);
}

TEST(records_are_private_unless_the_store_is_setgid)
{
    umask(0);
    const TestStore closed;
    EXPECT_EQ(mode_of(closed.put(make_record(5))), 0600);
    EXPECT_EQ(mode_of(format("{}/{}", closed.config.store, geteuid())), 0700);
    umask(077);
    const TestStore shared;
    EXPECT(chmod(shared.config.store.c_str(), 03777) == 0);
    const std::string path = shared.put(make_record(5));
    EXPECT_EQ(mode_of(path), 0640);
    EXPECT_EQ(mode_of(std::string(dir_name(path))), 0750);
}

TEST(an_absent_store_is_an_error_and_is_not_made)
{
    const Scratch scratch;
    const Config config{.store = scratch.path("away")};
    const auto written = store::write(config, make_record(5).key, "{}", true);
    EXPECT(!written);
    EXPECT_HAS(written.error().message, config.store);
    EXPECT(!exists(config.store));
}

TEST(a_squatted_name_blocks_nobody)
{
    for (const bool link : {true, false}) {
        const TestStore stored;
        const std::string usual = format("{}/{}", stored.config.store, geteuid());
        const std::string trap = stored.scratch.path("trap");
        EXPECT(make_folders(trap));
        EXPECT((link ? symlink(trap.c_str(), usual.c_str()) : mkfifo(usual.c_str(), 0666)) == 0);
        stored.put(make_record(5));
        stored.put(make_record(5, "0"));
        EXPECT(list_folder(trap)->empty());
        EXPECT_EQ(list_folder(stored.config.store)->size(), 2);

        // The squatter leaves, and the records are then in two folders.
        unlink(usual.c_str());
        stored.put(make_record(5, "1"));
        EXPECT_EQ(store::read_attempt(stored.config, make_record(5).key).records.size(), 3);
    }
}

TEST(an_array_task_is_found_by_its_raw_id)
{
    const TestStore stored;
    stored.put(make_array_task(998, 6, "n1"));
    stored.put(make_array_task(998, 7, "n2"));
    const auto loaded = store::read_attempt(stored.config, make_record(1006).key);
    EXPECT_EQ(loaded.records.size(), 1);
    EXPECT_EQ(loaded.records[0].key.array_task, 7U);
}

TEST(only_other_nodes_of_the_same_step_are_counted)
{
    const TestStore stored;
    for (const char* node : {"n1", "n2", "n3"})
        stored.put(make_record(5, "0", node));
    stored.put(make_record(5, "1", "n4"));
    stored.put(later(make_record(5, "0", "n5"), -86'400'000));
    EXPECT_EQ(store::count_step_records(stored.config, make_record(5, "0", "n1").key), 2);
}

TEST(a_reused_id_gives_the_latest_job_alone)
{
    for (const bool submission_known : {true, false}) {
        const TestStore stored;
        for (Record record : {make_record(5), make_record(5, "0"), make_record(5, "1"),
                              later(make_record(5), 70'000), later(make_record(5, "0"), 70'000)}) {
            if (!submission_known)
                record.submission.reset();
            stored.put(record);
        }
        EXPECT_EQ(steps_of(store::read_attempt(stored.config, make_record(5).key)),
                  (Strings{"0@70", "batch@70"}));
        EXPECT(store::read_attempt(stored.config, make_record(5).key, "1").records.empty());
    }
}

TEST(a_slow_clock_does_not_cost_the_latest_job_a_record)
{
    const TestStore stored;
    stored.put(later(make_record(5), -3'600'000));
    stored.put(make_record(5));
    Record behind = make_record(5, "0", "n2");
    behind.key.started -= 200'000;
    stored.put(behind);
    EXPECT_EQ(steps_of(store::read_attempt(stored.config, behind.key)), (Strings{"0@-200", "batch@0"}));
}

TEST(a_step_from_elsewhere_joins_the_job_that_runs)
{
    const TestStore stored;
    stored.put(make_record(5));
    stored.put(later(make_record(5, "0"), 20'000));
    EXPECT_EQ(store::read_attempt(stored.config, make_record(5).key).records.size(), 2);
    stored.put(make_record(6));
    stored.put(later(make_record(6, "0"), 90'000));
    EXPECT_EQ(steps_of(store::read_attempt(stored.config, make_record(6).key)), Strings{"0@90"});
}

TEST(attempts_are_kept_apart)
{
    const TestStore stored;
    Record second = make_record(5);
    second.key.restart = 1;
    second.key.started += 200'000;
    stored.put(make_record(5));
    stored.put(second);
    EXPECT_EQ(steps_of(store::read_attempt(stored.config, make_record(5).key)), Strings{"batch@0"});
    EXPECT_EQ(steps_of(store::read_attempt(stored.config, second.key)), Strings{"batch@200"});
}

TEST(a_damaged_record_is_named_and_hides_no_other)
{
    const auto damage_of = [](const std::function<void(const TestStore&, const Record&)>& spoil) {
        const TestStore stored;
        stored.put(make_record(5));
        spoil(stored, make_record(5, "0"));
        const auto loaded = store::read_attempt(stored.config, make_record(5).key);
        EXPECT_EQ(loaded.records.size(), 1);
        return join(loaded.damaged, "\n");
    };
    const auto with_text = [&](const std::string& text) {
        return damage_of([&](const TestStore& stored, const Record& record) { stored.put(record, text); });
    };
    Record foreign = make_record(5, "0");
    ++foreign.key.owner;
    EXPECT_HAS(with_text(serialize(make_record(5, "0")).substr(0, 100)), "truncated");
    EXPECT_HAS(with_text(std::string(100'000, '[')), "nested more than");
    EXPECT_HAS(with_text(std::string(largest_record + 1, ' ')), "larger than the limit of 4 MiB");
    EXPECT_HAS(with_text(serialize(foreign)), "another user's");
    EXPECT_HAS(with_text(serialize(make_record(6, "0"))), "not the record that its name says");
    EXPECT_HAS(damage_of([](const TestStore& stored, const Record& record) {
                   const std::string path = stored.put(record);
                   unlink(path.c_str());
                   mkfifo(path.c_str(), 0600);
               }),
               "not a regular file");
}

TEST(a_wide_step_loses_no_record_to_its_readers_threads)
{
    const TestStore stored;
    for (int node = 0; node < 500; ++node)
        stored.put(make_record(5, "0", format("n{}", node)),
                   node == 250 ? std::optional<std::string>("{") : std::nullopt);
    const auto loaded = store::read_attempt(stored.config, make_record(5).key);
    EXPECT_EQ(loaded.records.size(), 499);
    EXPECT_HAS(join(loaded.damaged, ""), "step 0 on n250");
}

TEST(pruning_takes_whole_old_jobs_and_follows_no_link)
{
    const TestStore stored;
    const std::string old = stored.put(make_record(5));
    const std::string long_job = stored.put(make_record(6));
    stored.put(make_record(6, "0"));
    const std::string outside = stored.scratch.write("outside/" + std::string(base_name(old)), "precious");
    const std::string link = format("{}/7", dir_name(dir_name(old)));
    EXPECT(symlink(stored.scratch.path("outside").c_str(), link.c_str()) == 0);
    for (const std::string& path : {old, long_job, outside, link})
        set_age(path, 91);

    EXPECT_EQ(TestStore::take(swhy_prune(stored.context, 1))["files"].integer(), 1);
    EXPECT(exists(old));
    store::Pruned pruned;
    store::prune(store::find_areas(stored.config, geteuid())[0], wall_now() - 90 * 86'400'000L, false,
                 pruned);
    EXPECT_EQ(pruned.jobs, 1);
    EXPECT(!exists(std::string(dir_name(old))) && exists(long_job) && exists(outside));
}

TEST(log_lines_lose_their_dressing)
{
    using namespace std::string_literals;
    EXPECT_EQ(
        clean_lines(
            "\x1b[1;31mred\x1b[0m\r\n 12: labelled\nP1 3: part\n10%\r20%\n\x1b]0;title\atext\n12:30 noon\n\0\0bad \xff\n"s),
        (Strings{"red", "labelled", "part", "10%", "20%", "text", "12:30 noon", "bad \xff"}));
    EXPECT_EQ(clean_lines("[2026-12-25T10:22:28.050] error: *** JOB 7"),
              Strings{"slurmstepd: error: *** JOB 7"});
    EXPECT_HAS(clean_lines(std::string(100'000, '.') + "Killed")[0], "Killed");
}

TEST(only_the_end_of_a_huge_log_is_read)
{
    const Scratch scratch;
    const std::string path = scratch.write("slurm-5.out", "first\n");
    EXPECT(truncate(path.c_str(), 10 * gibibyte) == 0);
    EXPECT(write_all(open_file(path, O_WRONLY | O_APPEND)->get(), "\nlast\n"));
    Evidence evidence{.records = {make_record(5)}};
    evidence.records[0].output = path;
    read_logs(evidence);
    EXPECT_EQ(evidence.logs.at(0).lines, Strings{"last"});
}

TEST(a_failed_task_s_log_comes_first_and_the_script_s_is_never_crowded_out)
{
    const Scratch scratch;
    Evidence evidence{.records = {make_record(5)}};
    evidence.records[0].output = scratch.write("script-5", "");
    for (int node = 0; node < 50; ++node) {
        evidence.records.push_back(make_record(5, "0", format("n{}", node), {.code = node >= 40 ? 1 : 0}));
        evidence.records.back().output = scratch.write(format("task-5-{}", node), "");
    }
    read_logs(evidence);
    EXPECT_EQ(base_name(evidence.logs.front().path), "task-5-40");
    EXPECT_EQ(base_name(evidence.logs.back().path), "script-5");
    EXPECT(evidence.logs.size() <= 6);
}

TEST(a_log_that_cannot_be_used_is_said_to_be_missing)
{
    const Scratch scratch;
    const auto missing_with = [](const std::string& path) {
        Evidence evidence{.records = {make_record(987654321)}};
        evidence.records[0].key.started = wall_now() - 86'400'000;
        evidence.records[0].output = path;
        read_logs(evidence);
        EXPECT(evidence.logs.empty());
        return join(evidence.missing, "\n");
    };
    mkfifo(scratch.path("fifo").c_str(), 0600);
    EXPECT_HAS(missing_with("/dev/null"), "a terminal or /dev/null");
    EXPECT_HAS(missing_with(scratch.path("deleted")), "is gone");
    EXPECT_HAS(missing_with(scratch.path("fifo")), "not a regular file");
    EXPECT_HAS(missing_with(scratch.write("out.log", "of a later job")), "after the job had ended");

    Evidence starting{.owner = geteuid(),
                      .slurm = SlurmJob{.state = "RUNNING", .output = scratch.path("soon")}};
    read_logs(starting);
    EXPECT_HAS(join(starting.missing, "\n"), "is not made yet");
}

TEST(a_job_s_text_cannot_add_a_line_to_the_journal)
{
    Record record = make_record(5, "0", "n1", {.signal = SIGSEGV});
    record.job_name = "x\nPRIORITY=0\x1b[2J";
    const Strings fields = journal::entry_fields(record, serialize(record));
    EXPECT_EQ(fields[0], "MESSAGE=job 5 step 0 on n1: task 0 died of SIGSEGV");
    EXPECT_LACKS(join(fields, ""), "\n");
    EXPECT_LACKS(join(fields, ""), "\x1b");
}

TEST(a_journal_field_with_a_line_break_is_sent_with_its_length)
{
    using namespace std::string_literals;
    EXPECT_EQ(journal::encode_entry({"A=x=y", "B=x\nC=y", "D="}), "A=x=y\nB\n\5\0\0\0\0\0\0\0x\nC=y\nD=\n"s);
}
