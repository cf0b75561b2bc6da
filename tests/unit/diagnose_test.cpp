// The rules, on evidence recorded from the test cluster and on changes to it.
#include "tests/unit/unit.h"

#include "base/file.h"
#include "base/json.h"
#include "diagnose/diagnose.h"
#include "diagnose/wording.h"
#include "helpers/inspect/messages.h"
#include "node/progress.h"

#include <algorithm>
#include <csignal>
#include <random>
#include <set>

using namespace swhy;

namespace {

struct Recorded {
    Kind kind = Kind::unknown;
    std::optional<std::string> node;
    Evidence evidence;
};

Recorded load(const std::string& name)
{
    const auto text = read_file(test::data_path(format("evidence/{}.json", name)));
    EXPECT(text);
    const Value document = *parse_json(*text);
    Recorded recorded{*parse_enum<Kind>(document["kind"].text())};
    if (document["node"].is_text())
        recorded.node = document["node"].text();
    Evidence& evidence = recorded.evidence;
    evidence.job = "7";
    evidence.records = *decode<std::vector<Record>>(document["records"]);
    evidence.slurm = SlurmJob{.state = document["state"].text(),
                              .exit_code = static_cast<int>(*document["exit_code"].integer()),
                              .signal = static_cast<int>(*document["signal"].integer())};
    evidence.logs = {{"slurm-7.out", *decode<Strings>(document["log"])}};
    return recorded;
}

Evidence evidence_of(const std::string& name)
{
    return load(name).evidence;
}

Strings all_names()
{
    Strings names;
    for (const std::string& file : list_folder(test::data_path("evidence")).value_or({}))
        if (file.ends_with(".json"))
            names.push_back(file.substr(0, file.size() - 5));
    EXPECT(names.size() > 50);
    return names;
}

Verdict verdict_of(const Evidence& evidence)
{
    static const Signatures signatures = load_signatures(Config());
    return diagnose(evidence, signatures);
}

Finding cause_of(const Evidence& evidence)
{
    return verdict_of(evidence).cause;
}

template <class T>
std::string text_of(const T& value)
{
    return to_json(encode(value));
}

Record& record_of(Evidence& evidence, std::string_view step, std::string_view node = "")
{
    const auto found =
        std::find_if(evidence.records.begin(), evidence.records.end(), [&](const Record& record) {
            return record.key.step == step && (node.empty() || record.key.node == node);
        });
    EXPECT(found != evidence.records.end());
    return *found;
}

Evidence without_records(const char* state, int code, int signal, Strings log = {})
{
    Evidence evidence{.job = "7"};
    if (state)
        evidence.slurm = SlurmJob{.state = state, .exit_code = code, .signal = signal};
    if (!log.empty())
        evidence.logs = {{"slurm-7.out", std::move(log)}};
    return evidence;
}

} // namespace

TEST(every_recorded_case_and_look_alike_gets_its_kind)
{
    for (const std::string& name : all_names()) {
        const Recorded recorded = load(name);
        const Finding cause = cause_of(recorded.evidence);
        EXPECT_EQ(format("{}: {}", name, name_of(cause.kind)),
                  format("{}: {}", name, name_of(recorded.kind)));
        if (recorded.node)
            EXPECT_EQ(cause.node, recorded.node);
    }
}

TEST(what_accounting_may_have_changed_is_not_taken_at_its_word)
{
    Evidence piped = without_records("FAILED", 13, 0, {"swhy: job 7: sort was killed by SIGPIPE on n2"});
    EXPECT(!contains(join(cause_of(piped).evidence, " "), "141"));
    piped.slurm->source = SlurmJob::Source::accounting;
    EXPECT_HAS(join(cause_of(piped).evidence, " "), "code 141");
    EXPECT_HAS(cause_of(piped).evidence.back(), "sort was killed");

    Evidence named = evidence_of("step-has-its-own-time-limit");
    for (Record& record : named.records)
        record.job_name = "実験";
    named.slurm->source = SlurmJob::Source::accounting;
    named.slurm->name = "??";
    EXPECT_EQ(verdict_of(named).name, "実験");
    named.slurm->name = "renamed";
    EXPECT_EQ(verdict_of(named).name, "renamed");
}

TEST(the_records_alone_give_the_kind_once_slurm_has_forgotten_the_job)
{
    for (const std::string& name : all_names()) {
        Recorded recorded = load(name);
        recorded.evidence.slurm.reset();
        EXPECT_EQ(format("{}: {}", name, name_of(cause_of(recorded.evidence).kind)),
                  format("{}: {}", name, name_of(recorded.kind)));
    }
}

TEST(with_no_log_a_wrong_answer_is_never_confirmed)
{
    for (const std::string& name : all_names()) {
        Recorded recorded = load(name);
        recorded.evidence.logs.clear();
        const Finding cause = cause_of(recorded.evidence);
        if (cause.confidence == Confidence::confirmed)
            EXPECT_EQ(format("{}: {}", name, name_of(cause.kind)),
                      format("{}: {}", name, name_of(recorded.kind)));
    }
}

TEST(the_verdict_does_not_depend_on_the_order_of_the_records)
{
    std::mt19937 chance(20261225);
    for (const std::string& name : all_names()) {
        Evidence evidence = evidence_of(name);
        const std::string expected = text_of(verdict_of(evidence));
        for (int round = 0; round < 8 && evidence.records.size() > 1; ++round) {
            std::shuffle(evidence.records.begin(), evidence.records.end(), chance);
            EXPECT_EQ(text_of(verdict_of(evidence)), expected);
        }
    }
}

TEST(the_cause_does_not_depend_on_the_nodes_clocks)
{
    std::mt19937 chance(7);
    for (const std::string& name : all_names()) {
        Evidence evidence = evidence_of(name);
        const auto gist = [&] {
            const Finding cause = cause_of(evidence);
            return format("{}: {} {}", name, name_of(cause.kind), cause.summary);
        };
        const std::string expected = gist();
        std::map<std::string, UnixMillis> skew;
        for (const char* host : {"login", "n1", "n2", "n3"})
            skew[host] = 1000 * (static_cast<UnixMillis>(chance() % 1200) - 600);
        for (Record& record : evidence.records) {
            record.key.started += skew[record.key.node];
            if (record.launch)
                record.launch->at += skew[record.launch->host];
        }
        EXPECT_EQ(gist(), expected);
    }
}

TEST(no_line_in_a_log_makes_a_healthy_job_fail)
{
    Evidence evidence = evidence_of("healthy");
    for (const Signature& row : load_signatures(Config()).rows)
        for (const std::string& part : row.any)
            evidence.logs[0].lines.push_back(format("{} {}", join(row.all, " "), part));
    evidence.logs[0].lines.emplace_back(
        "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026 DUE TO TIME LIMIT ***");
    const Verdict verdict = verdict_of(evidence);
    EXPECT_EQ(verdict.cause.kind, Kind::none);
    EXPECT_EQ(inspect::epilogue(verdict), "");
}

TEST(an_oom_kill_names_its_victim_and_folds_the_rest)
{
    const Verdict verdict = verdict_of(evidence_of("mpi-rank-out-of-memory"));
    EXPECT_EQ(verdict.cause.task, 1U);
    EXPECT_EQ(verdict.cause.process, "allreduce");
    EXPECT_EQ(verdict.cause.advice.at(0), "--mem=400M.");
    EXPECT_EQ(verdict.consequences.at(0).summary,
              "tasks 0 and 2 (n[1,3]) were stopped by srun --kill-on-bad-exit");
}

TEST(the_nodes_own_shortage_gets_no_advice_to_ask_for_more)
{
    Evidence evidence = evidence_of("child-out-of-memory-script-goes-on");
    Memory& memory = record_of(evidence, "batch").memory;
    memory.scope = OomScope::node;
    EXPECT_EQ(cause_of(evidence).kind, Kind::oom_node);
    EXPECT_HAS(cause_of(evidence).advice.at(0), "more --mem would not help");
    memory.job_limit = memory.step_limit = 0;
    EXPECT_HAS(cause_of(evidence).advice.at(0), "does not enforce");
}

TEST(a_polled_kill_is_not_a_cancellation)
{
    Evidence evidence = evidence_of("mpi-cancelled-by-root");
    evidence.logs[0].lines.emplace_back(
        "slurmstepd: error: StepId=7.0 exceeded memory limit (209715200 > 52428800), being killed");
    EXPECT_EQ(cause_of(evidence).kind, Kind::oom_polled);
}

TEST(only_accounting_names_who_cancelled)
{
    Evidence evidence = evidence_of("mpi-cancelled-by-root");
    EXPECT_HAS(join(verdict_of(evidence).missing, "\n"), "who cancelled it");
    evidence.slurm->accounted = true;
    EXPECT_HAS(join(verdict_of(evidence).missing, "\n"), "accounting does not say, or not yet");
    evidence.slurm->cancelled_by = 0;
    EXPECT_EQ(cause_of(evidence).summary, "cancelled by root");
    EXPECT_LACKS(join(verdict_of(evidence).missing, "\n"), "who cancelled it");
    evidence.slurm->preempted = true;
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_preempted);
}

TEST(a_step_that_stalls_is_judged_by_its_own_time_whatever_the_job_did_besides)
{
    Evidence evidence = evidence_of("step-has-its-own-time-limit");
    evidence.slurm = SlurmJob{.state = "COMPLETED"};
    Record& script = record_of(evidence, "batch");
    Record& step = record_of(evidence, "0");
    // The script had worked for an hour before the step, and went on afterwards.
    script.key.started -= 3'600'000;
    script.elapsed += 3610;
    script.tasks.at(0).end = Ending{.at = script.elapsed};
    script.deaths.clear();
    script.activity.samples = {{.at = script.elapsed, .cpu = 3600}};
    script.activity.seen_at = script.elapsed;
    const Verdict verdict = verdict_of(evidence);
    EXPECT_EQ(verdict.cause.summary, "it completed, though Slurm ended step 0");
    EXPECT_EQ(verdict.warnings.at(0).kind, Kind::timeout_stalled);
    evidence.only_step = step.key.step;
    EXPECT_EQ(cause_of(evidence).kind, Kind::timeout_stalled);
}

TEST(backtraces_after_a_cancellation_are_called_consequences)
{
    Evidence evidence = evidence_of("mpi-cancelled-by-root");
    EXPECT_LACKS(text_of(cause_of(evidence)), "consequences");
    evidence.logs[0].lines.emplace_back("[ 1] /usr/lib/libmpi.so.40(ompi_request_default_wait+0x45)");
    EXPECT_HAS(text_of(cause_of(evidence)), "consequences");
}

TEST(only_an_abort_beside_a_steps_cancellation_is_its_cause)
{
    Evidence evidence = evidence_of("step-cancelled");
    Strings& lines = evidence.logs[0].lines;
    const Strings abort = {"MPI_ABORT was invoked on rank 1", "with errorcode 3."};
    lines.insert(lines.begin(), abort.begin(), abort.end());
    EXPECT_EQ(cause_of(evidence).kind, Kind::task_exit);
    lines.insert(lines.begin() + 2, "srun: error: n2: task 1: Exited with exit code 3");
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_requested);

    Evidence healthy = evidence_of("healthy");
    healthy.logs[0].lines = abort;
    EXPECT_LACKS(text_of(verdict_of(healthy).warnings), "aborted");
}

TEST(an_abort_with_code_0_is_told_in_either_wording_and_not_by_a_rank_that_lost_it)
{
    for (const char* code : {"with errorcode 0.", "  Errorcode: 0"}) {
        Evidence evidence = evidence_of("healthy");
        evidence.logs[0].lines = {"MPI_ABORT was invoked on rank 1", code,
                                  "[n1:00000] *** MPI_ERRORS_ARE_FATAL (processes will now abort,"};
        EXPECT_HAS(text_of(verdict_of(evidence).warnings), "invoked on rank 1");
    }
}

TEST(a_rank_that_lost_its_peer_is_not_blamed_for_it)
{
    Evidence evidence = evidence_of("mpi-rank-fails-under-mpirun");
    Death victim = record_of(evidence, "0").deaths.front();
    Record& batch = record_of(evidence, "batch");
    const auto launcher = std::find_if(batch.deaths.begin(), batch.deaths.end(),
                                       [](const Death& death) { return death.program == "mpirun"; });
    EXPECT(launcher != batch.deaths.end());
    victim.parent = launcher->pid;
    victim.end.at = launcher->end.at - 0.01;
    batch.deaths.insert(batch.deaths.begin(), victim);
    for (Death& death : batch.deaths)
        death.end.code = death.end.code == 7 ? 14 : death.end.code;
    batch.tasks[0].end.value().code = evidence.slurm.value().exit_code = 14;
    EXPECT_HAS(cause_of(evidence).summary, "code 14 on n1");
    evidence.logs[0].lines.emplace_back("[n1:00000] *** An error occurred in Socket closed");
    EXPECT_HAS(cause_of(evidence).summary, "code 7 on n2");
}

TEST(a_rank_that_leaves_unsignalled_as_its_pmix_step_is_cancelled_has_aborted)
{
    const auto kind_with = [](const char* mpi, Seconds earlier, bool signalled) {
        Evidence evidence = evidence_of("step-cancelled");
        Record& record = record_of(evidence, "0", "n2");
        record.launch.value().mpi = mpi;
        record.tasks[0].end = Ending{.at = record.tasks[0].end.value().at - earlier};
        if (!signalled)
            record.slurm_signal.reset();
        return cause_of(evidence).kind;
    };
    EXPECT_EQ(kind_with("pmix", 0.01, false), Kind::task_exit);
    EXPECT_EQ(kind_with("none", 0.01, false), Kind::cancel_requested);
    EXPECT_EQ(kind_with("pmix", 2, false), Kind::cancel_requested);
    EXPECT_EQ(kind_with("pmix", -0.01, true), Kind::cancel_requested);
}

TEST(a_requeued_attempt_is_told_from_a_cancelled_one)
{
    Evidence evidence = evidence_of("mpi-cancelled-by-root");
    evidence.slurm->state = "PENDING";
    evidence.superseded = true;
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_requeued);
}

TEST(only_a_job_that_worked_is_told_to_ask_for_more_time)
{
    EXPECT_HAS(cause_of(evidence_of("time-limit-while-working")).advice.at(0), "--time=");
    EXPECT_LACKS(text_of(cause_of(evidence_of("waits-for-a-file-lock"))), "--time");
}

TEST(ranks_that_all_compute_are_not_spinning)
{
    Evidence evidence = evidence_of("mpi-spins-for-a-stuck-rank");
    for (Record& record : evidence.records)
        for (ProcessState& process : record.activity.processes)
            if (process.program == "ranks")
                process.last_cpu = record.activity.seen_at;
    EXPECT_EQ(cause_of(evidence).kind, Kind::timeout_busy);
}

TEST(an_srun_that_was_refused_in_a_suspension_is_not_called_nested)
{
    Evidence evidence = evidence_of("nested-srun-never-starts");
    EXPECT_HAS(cause_of(evidence).advice.at(0), "srun under srun");
    evidence.logs[0].lines = {"srun: Job 7 step creation temporarily disabled, retrying (Requested operation "
                              "is presently disabled)"};
    EXPECT_HAS(cause_of(evidence).advice.at(0), "while the job was suspended");
}

TEST(slurms_task_number_is_not_given_below_mpiruns_daemon)
{
    Record record{.key = {.step = "0"}, .command = {"./model"}};
    EXPECT_EQ(process_label(record, "model", 1, 44), "model (task 1, pid 44)");
    record.command = {"/usr/bin/orted"};
    EXPECT_EQ(process_label(record, "model", 1, 44), "model (pid 44)");
}

TEST(a_death_that_the_job_outlived_is_a_warning)
{
    const Verdict verdict = verdict_of(evidence_of("crash-that-is-retried"));
    EXPECT_EQ(verdict.cause.kind, Kind::none);
    EXPECT_HAS(text_of(verdict.warnings), "SIGSEGV");
    EXPECT_EQ(verdict_of(evidence_of("script-kills-its-own-monitor")).warnings.size(), 0);
}

TEST(a_link_by_timing_alone_is_only_likely)
{
    EXPECT_EQ(cause_of(evidence_of("spawned-worker-killed")).confidence, Confidence::likely);
    EXPECT_EQ(cause_of(evidence_of("killed-from-outside")).confidence, Confidence::confirmed);
}

TEST(a_crash_beats_an_exit_in_the_same_moment)
{
    Evidence evidence = evidence_of("first-failure-is-on-another-node");
    Record& peer = record_of(evidence, "0", "n1");
    const Record& victim = record_of(evidence, "0", "n3");
    const Seconds crashed = victim.tasks.at(0).end->at;
    peer.key.started = victim.key.started;
    peer.elapsed = victim.elapsed;
    peer.slurm_signal.reset();
    peer.deaths.clear();
    peer.tasks.at(0).end = Ending{.at = crashed - 0.05, .code = 1};
    EXPECT_EQ(cause_of(evidence).node, "n3");
    peer.tasks.at(0).end->at = crashed - 0.9;
    EXPECT_EQ(cause_of(evidence).node, "n1");
}

TEST(a_node_that_started_late_did_not_fail_first)
{
    Evidence evidence = evidence_of("first-failure-is-on-another-node");
    std::erase_if(evidence.records, [](const Record& record) { return record.is_batch(); });
    Record& peer = record_of(evidence, "0", "n1");
    peer.slurm_signal.reset();
    peer.deaths.clear();
    peer.tasks.at(0).end = Ending{.at = 0.1, .code = 1};
    peer.key.started = peer.launch->at + 2500;
    EXPECT_EQ(cause_of(evidence).node, "n3");
}

TEST(a_record_that_breaks_off_is_a_lost_node)
{
    Evidence evidence = evidence_of("plain-error-exit");
    Record& batch = record_of(evidence, "batch");
    batch.phase = Phase::lost;
    batch.tasks.at(0).end.reset();
    batch.deaths.clear();
    evidence.slurm.reset();
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_node_failure);
    EXPECT_EQ(cause_of(evidence).confidence, Confidence::likely);
}

TEST(a_step_that_its_script_left_before_it_could_start_blames_the_script)
{
    Evidence evidence = evidence_of("script-ends-before-its-steps");
    Record& step = record_of(evidence, "0");
    step.phase = Phase::unstarted;
    step.tasks.clear();
    step.deaths.clear();
    step.slurm_signal.reset();
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_script_ended);
    step.launch->pid = 1;
    EXPECT_EQ(cause_of(evidence).kind, Kind::unknown);
}

TEST(an_srun_that_was_seen_only_dead_counts_if_it_launched_a_step)
{
    Evidence evidence = evidence_of("script-ends-before-its-steps");
    EXPECT_EQ(cause_of(evidence).confidence, Confidence::confirmed);
    Record& batch = record_of(evidence, "batch");
    for (const Leftover& srun : std::exchange(batch.activity.leftovers, {})) {
        Death& death = batch.deaths.emplace_back();
        death.pid = srun.pid;
        death.program = srun.program;
        death.end = Ending{.at = batch.elapsed + 1, .signal = SIGKILL};
        death.signal = Signal{death.end.at, SIGKILL, Origin::slurm};
    }
    node::add_missed_leftovers(batch);
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_script_ended);
    EXPECT_EQ(cause_of(evidence).confidence, Confidence::likely);

    record_of(evidence, "0").launch->pid = 1;
    EXPECT_EQ(cause_of(evidence).kind, Kind::none);
}

TEST(records_are_written_as_text_just_as_they_are_as_values)
{
    for (const std::string& name : all_names())
        for (const Record& record : evidence_of(name).records)
            EXPECT_EQ(encode_json(record), text_of(record));
}

TEST(a_job_that_ran_and_left_no_record_says_so)
{
    Evidence evidence = evidence_of("plain-error-exit");
    evidence.slurm->nodes = "n1";
    EXPECT_LACKS(join(verdict_of(evidence).missing, "\n"), "the nodes' records");
    evidence.records.clear();
    EXPECT_HAS(join(verdict_of(evidence).missing, "\n"), "the nodes' records");
    evidence.slurm = SlurmJob{.state = "CANCELLED"};
    EXPECT_LACKS(join(verdict_of(evidence).missing, "\n"), "the nodes' records");
}

TEST(the_batch_step_is_explained_with_its_steps)
{
    Evidence evidence = evidence_of("mpi-rank-out-of-memory");
    evidence.only_step = "batch";
    EXPECT_EQ(cause_of(evidence).kind, Kind::oom_limit);
}

TEST(slurms_view_alone_gives_an_honest_answer)
{
    EXPECT_EQ(cause_of(without_records("OUT_OF_MEMORY", 0, 125)).kind, Kind::oom_limit);
    EXPECT_EQ(cause_of(without_records("FAILED", 0, SIGSEGV)).kind, Kind::task_crash);
    EXPECT_EQ(cause_of(without_records("FAILED", 137, 0)).kind, Kind::task_exit);
    EXPECT_EQ(cause_of(without_records("FAILED", 0, 53)).kind, Kind::storage_output);
    EXPECT_EQ(cause_of(without_records("COMPLETED", 0, 0, {"Killed"})).kind, Kind::none);
    const Finding timeout = cause_of(without_records("TIMEOUT", 0, 0));
    EXPECT_EQ(timeout.confidence, Confidence::unknown);
    EXPECT_HAS(timeout.advice.at(0), "if not, find what it waited for");
    Evidence pending = without_records("PENDING", 0, 0);
    pending.slurm->reason = "DependencyNeverSatisfied";
    EXPECT_HAS(cause_of(pending).summary, "a dependency has failed, so it will not start");
}

TEST(a_step_that_only_accounting_knows_is_not_called_well_because_its_job_is)
{
    Evidence evidence = without_records("COMPLETED", 0, 0);
    evidence.slurm->steps = {{.step = "0", .state = "COMPLETED"},
                             {.step = "1", .state = "CANCELLED", .signal = SIGSEGV},
                             {.step = "2", .state = "OUT_OF_MEMORY", .signal = 125}};
    for (const auto& [step, kind] :
         {std::pair("0", Kind::none), {"1", Kind::task_crash}, {"2", Kind::oom_limit}}) {
        evidence.only_step = step;
        EXPECT_EQ(cause_of(evidence).kind, kind);
    }
}

TEST(a_log_alone_gives_at_most_likely)
{
    std::set<Kind> found;
    for (const std::string& name : all_names()) {
        const Finding cause = cause_of(without_records(nullptr, 0, 0, evidence_of(name).logs[0].lines));
        EXPECT(cause.confidence != Confidence::confirmed);
        found.insert(cause.kind);
    }
    for (const Kind kind : {Kind::oom_limit, Kind::cancel_requested, Kind::cancel_preempted, Kind::task_crash,
                            Kind::storage_full})
        EXPECT(found.contains(kind));
}

TEST(in_a_log_alone_sruns_own_kill_is_no_cancellation)
{
    const auto kind_of = [](const char* name) {
        return cause_of(without_records(nullptr, 0, 0, evidence_of(name).logs[0].lines)).kind;
    };
    EXPECT_EQ(kind_of("first-failure-is-on-another-node"), Kind::task_crash);
    EXPECT_EQ(kind_of("srun-wait-kills-the-rest"), Kind::cancel_wait_expired);
    EXPECT_EQ(kind_of("port-already-in-use"), Kind::net_port_in_use);
    EXPECT_EQ(kind_of("step-cancelled"), Kind::cancel_requested);
}

TEST(no_such_device_counts_only_beside_a_variable_that_names_one)
{
    Evidence evidence = evidence_of("variable-names-absent-interface");
    evidence.logs[0].lines = {"OSError: [Errno 19] No such device"};
    EXPECT_EQ(cause_of(evidence).kind, Kind::net_no_interface);
    for (Record& record : evidence.records)
        record.variables.erase("NCCL_SOCKET_IFNAME");
    EXPECT_EQ(cause_of(evidence).kind, Kind::task_exit);
}

TEST(a_quota_seen_at_the_scripts_end_explains_a_step_only_if_it_cut_the_log)
{
    Evidence evidence = evidence_of("wait-after-a-failure");
    Record& script = record_of(evidence, "batch");
    script.full_disks = {{"/scratch", "quota"}};
    EXPECT_EQ(cause_of(evidence).kind, Kind::task_exit);
    script.full_disks = {{std::string(dir_name(script.output)), "quota"}};
    EXPECT_EQ(cause_of(evidence).kind, Kind::storage_full);
}

TEST(a_site_can_add_a_signature)
{
    const Config config = parse_config(
        "[[signature]]\nkind = \"storage.full\"\nany = [\"OST is full\"]\nadvice = \"Use /scratch2.\"\n"
        "[[signature]]\nkind = \"storage.ful\"\nany = [\"x\"]\n",
        "f");
    const Signatures signatures = load_signatures(config);
    EXPECT_HAS(signatures.problems.at(0), "f:6: kind must be one of");
    Evidence evidence = evidence_of("plain-error-exit");
    evidence.logs[0].lines = {"write failed: ost is FULL"};
    EXPECT_EQ(diagnose(evidence, signatures).cause.advice.at(0), "Use /scratch2.");
}

TEST(warnings_of_many_nodes_take_a_few_lines)
{
    std::vector<Record> records(500);
    for (std::size_t index = 0; index < records.size(); ++index) {
        records[index].key.node = format("n{}", index + 1);
        records[index].warnings = {{Kind::runtime_mismatch, index < 490 ? "a\x1b" : format("b{}", index)}};
    }
    inspect::Told told;
    const std::string text = inspect::new_warnings(records, told);
    EXPECT_HAS(text, "swhy: n[1-490]: a\\x1b\n");
    EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 5);
    EXPECT_EQ(inspect::new_warnings(records, told), "");
}

TEST(a_script_that_ends_with_its_waiting_srun_before_slurms_signal_was_still_stopped)
{
    Evidence evidence = evidence_of("nested-srun-never-starts");
    Record& batch = record_of(evidence, "batch");
    const Ending passed_on{.at = batch.tasks[0].end->at, .code = 1};
    batch.slurm_signal.reset();
    batch.controller.reset();
    batch.tasks[0].end = batch.deaths[0].end = passed_on;
    batch.deaths[0].signal.reset();
    batch.deaths.insert(batch.deaths.begin(), Death{.pid = record_of(evidence, "0").launch->pid,
                                                    .parent = batch.tasks[0].pid,
                                                    .task = 0,
                                                    .program = "srun",
                                                    .end = passed_on});
    EXPECT_EQ(cause_of(evidence).kind, Kind::timeout_stalled);
    evidence.slurm.reset();
    EXPECT_EQ(cause_of(evidence).kind, Kind::timeout_stalled);
    evidence.logs.clear();
    record_of(evidence, "0").controller = ControllerView{.state = "COMPLETING", .reason = "TimeLimit"};
    EXPECT_EQ(cause_of(evidence).kind, Kind::timeout_stalled);

    record_of(evidence, "0").controller.reset();
    evidence.slurm = SlurmJob{.state = "CANCELLED"};
    EXPECT_EQ(cause_of(evidence).kind, Kind::cancel_requested);
    evidence.slurm = SlurmJob{.state = "FAILED", .exit_code = 1};
    EXPECT_EQ(cause_of(evidence).kind, Kind::task_exit);
}

TEST(a_job_that_works_until_its_limit_is_told_of_sruns_that_waited_long)
{
    const auto with_srun = [](Seconds waited, bool has_step) {
        Evidence evidence = evidence_of("time-limit-while-working");
        Activity& seen = record_of(evidence, "batch").activity;
        seen.processes.push_back(
            {.pid = 9, .program = "srun", .wait = Wait::events, .last_cpu = seen.seen_at - waited});
        if (has_step)
            seen.processes.push_back({.pid = 10, .parent = 9, .program = "srun", .wait = Wait::pipe});
        const Finding cause = cause_of(evidence);
        EXPECT(cause.kind == Kind::timeout_busy);
        return join(cause.evidence, " ");
    };
    EXPECT_HAS(with_srun(40, false), "1 srun had waited 40 s for Slurm to start its step");
    EXPECT(!contains(with_srun(1, false), "waited"));
    EXPECT(!contains(with_srun(40, true), "waited"));
}

TEST(a_signal_from_the_kernel_is_traced_to_the_terminal)
{
    for (const auto& [number, meaning] :
         {std::pair(SIGINT, "Ctrl-C"), {SIGHUP, "terminal that was closed"}}) {
        Evidence evidence = evidence_of("killed-from-outside");
        for (Record& record : evidence.records) {
            for (Task& task : record.tasks)
                if (task.end && task.end->failed())
                    task.end = Ending{.at = task.end->at, .signal = number};
            for (Death& death : record.deaths) {
                death.end = {.at = death.end.at, .signal = number};
                death.signal = Signal{.at = death.end.at, .number = number, .origin = Origin::kernel};
            }
        }
        EXPECT_HAS(join(cause_of(evidence).evidence, " "), meaning);
    }
}

TEST(a_step_at_work_is_not_stalled_because_the_script_has_reported_since)
{
    const auto job_with = [](Seconds busy_share) {
        Evidence evidence = without_records("RUNNING", 0, 0);
        for (const auto& [step, seen, share] : {std::tuple("batch", 88.0, 0.0), {"0", 52.0, busy_share}}) {
            Record& record =
                evidence.records.emplace_back(Record{.key = {.job = 7, .step = step, .node = "n1"}});
            record.activity = {.samples = {{.at = seen, .cpu = seen * share}}, .seen_at = seen};
            record.elapsed = seen;
        }
        return evidence;
    };
    EXPECT(verdict_of(job_with(1)).warnings.empty());
    EXPECT(verdict_of(job_with(0)).warnings.at(0).kind == Kind::timeout_stalled);
}
