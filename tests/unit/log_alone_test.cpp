// What a log says when it is the only evidence. The lines imitate those of the programs that they name.
#include "base/process.h"
#include "diagnose/diagnose.h"
#include "query/checkup.h"
#include "store/logs.h"
#include "tests/unit/stored.h"

using namespace swhy;
using namespace swhy::test;

namespace {

constexpr const char* step_cancelled =
    "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T10:00:00 ***";
constexpr const char* preempted =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***";

Finding cause_in(Strings lines, const Config& config = {})
{
    return diagnose({.job = "7", .logs = {{"out", std::move(lines)}}}, load_signatures(config)).cause;
}

std::string evidence_in(Strings lines)
{
    return join(cause_in(std::move(lines)).evidence, " ");
}

Strings traceback(const char* error)
{
    return {"Traceback (most recent call last):", "  File \"a.py\", line 3, in <module>", error};
}

} // namespace

TEST(an_error_at_the_end_is_a_failure_and_is_quoted)
{
    const std::pair<Strings, const char*> endings[] = {
        {traceback("KeyError: 'lr'"), "KeyError: 'lr'"},
        {traceback("subprocess.TimeoutExpired: 1 s"), "TimeoutExpired"},
        {{"cp: cannot stat 'a': No such file or directory"}, "cannot stat"},
        {{"job.sh: line 1: DATA: unbound variable"}, "DATA"},
        {{"ERROR: BoundsError", "Stacktrace:", " [1] throw_boundserror(A)", "   @ Base", "Tue 10:00"},
         "ERROR: Bounds"},
        {{"a.c:1:9: error: no foo", "make: *** [Makefile:2: a.o] Error 1"}, "no foo"},
        {{"Fortran runtime error: End of file", "Error termination. Backtrace:", "#0 0x7f1"}, "End of file"},
        {{"FATAL:   container creation failed"}, "container creation"},
        {{"{Error using zeros", "Requested too much", "}"}, "zeros"},
        {{"Fatal error:", "No decomposition fits", "See http://example.org/Errors"}, "No decomposition"},
        {{"tool: error: no input", "Done"}, "no input"},
        {{"Error: bad value: 0.5"}, "bad value"},
        {{"ValueError: 0.5 is not in list"}, "not in list"},
        {{"srun: error: Unable to create step for job 7: More processors requested than permitted"}, "More"},
    };
    for (const auto& [lines, quoted] : endings) {
        EXPECT_EQ(cause_in(lines).kind, Kind::task_exit);
        EXPECT_HAS(evidence_in(lines), quoted);
    }
}

TEST(a_log_that_only_looks_alarming_is_no_failure)
{
    const Strings went_on = {"512 is too much: CUDA out of memory", "epoch 1", "epoch 2", "Finished."};
    for (const Strings& lines :
         {went_on, Strings{"RMS error: 1.2e-9"}, Strings{"error: 0.003"}, Strings{"Errors: 0"},
          Strings{"Error: 0.12, accuracy: 0.88"}, Strings{"ERROR RATE: 0.002"}, Strings{"Test Error: low"},
          Strings{"Error in try(f()) : singular", "fit 2"}, Strings{"tool: warning: cannot set the locale"},
          Strings{"UserWarning: Port 8787 is already in use.", "Done."}})
        EXPECT_EQ(format("{}: {}", lines[0], name_of(cause_in(lines).kind)), lines[0] + ": none");
    Strings recovered = traceback("KeyError: 'lr'");
    recovered.insert(recovered.end(), 4, "Done");
    EXPECT_EQ(cause_in(recovered).kind, Kind::task_exit);
    EXPECT_HAS(evidence_in(recovered), "may have got over that");
    recovered.insert(recovered.end(), 25, "epoch");
    EXPECT_EQ(cause_in(recovered).kind, Kind::none);
    EXPECT_HAS(evidence_in(went_on), "CUDA out of memory");
    EXPECT_EQ(cause_in({went_on[0], "Done"}).kind, Kind::oom_gpu);
    EXPECT_EQ(cause_in({went_on[0], "a", "b", "Run not completed"}).kind, Kind::oom_gpu);
}

TEST(a_step_that_mpi_ended_was_not_cancelled)
{
    const Strings aborted = {"in.dat not found",
                             "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 0", step_cancelled,
                             "srun: error: n1: tasks 1-3: Killed"};
    EXPECT_HAS(cause_in(aborted).summary, "aborted the MPI job");
    EXPECT_HAS(evidence_in(aborted), "in.dat");
    EXPECT_HAS(evidence_in({"reading", "the mesh has no cells", step_cancelled, "--------",
                            "MPI_ABORT was invoked on rank 2", "with errorcode 7.", "--------",
                            "MPI_ABORT was invoked on rank 1"}),
               "before that is: the mesh has no cells");
    EXPECT_EQ(cause_in({"[n1:44] Signal: Segmentation fault (11)", step_cancelled}).kind, Kind::task_crash);
    EXPECT_EQ(cause_in({step_cancelled, "[n1:44] Signal: Segmentation fault (11)"}).kind,
              Kind::cancel_requested);
}

TEST(a_lone_log_says_no_more_than_it_shows)
{
    Strings unharmed = {"slurm_script: line 1: module: command not found"};
    unharmed.insert(unharmed.end(), 20, "step");
    EXPECT_EQ(cause_in(unharmed).kind, Kind::none);
    EXPECT_EQ(cause_in({step_cancelled}).summary, "a step was cancelled");
    EXPECT_HAS(evidence_in({preempted, "resumed", "KeyError: 'lr'"}), "KeyError");
    EXPECT_HAS(evidence_in({"srun: error: n2: task 1: Segmentation fault",
                            "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026 DUE TO TIME LIMIT ***"}),
               "Segmentation");
}

TEST(a_launchers_report_does_not_hide_the_programs_error)
{
    Strings lines = traceback("KeyError: 'lr'");
    lines.emplace_back("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:");
    for (int rank = 0; rank < 20; ++rank)
        lines.insert(lines.end(),
                     {"  error_file: <N/A>", "  traceback : see https://example.org/errors.html"});
    EXPECT_HAS(evidence_in(lines), "KeyError");
    EXPECT_HAS(evidence_in({"terminate called after throwing an instance of 'std::runtime_error'",
                            "  what():  no mesh", "srun: error: n2: task 1: Aborted (core dumped)"}),
               "no mesh");
}

TEST(a_shortage_after_a_preemption_is_a_later_attempts)
{
    EXPECT_EQ(cause_in({preempted, "resuming", "OutOfMemoryError: CUDA out of memory"}).kind, Kind::oom_gpu);
    const Strings unclear = {preempted, "ConnectionResetError: the peer has gone"};
    EXPECT_EQ(cause_in(unclear).kind, Kind::cancel_preempted);
    EXPECT_HAS(evidence_in(unclear), "later attempt");
}

TEST(a_rows_advice_is_given_for_each_kind_that_a_row_can_have)
{
    for (const Signature& known : load_signatures(Config()).rows) {
        // These count only beside a limit or a version that a record shows, or a cancellation.
        if (known.kind == Kind::limit_address_space || known.kind == Kind::runtime_mismatch ||
            known.kind == Kind::oom_polled)
            continue;
        const Config config =
            parse_config(format("[[signature]]\nkind = \"{}\"\nany = [\"xyzzy\"]\nadvice = \"Ours.\"\n",
                                name_of(known.kind)),
                         "f");
        const Finding cause = cause_in({"xyzzy happened"}, config);
        EXPECT_EQ(cause.kind, known.kind);
        EXPECT_EQ(cause.advice.at(0), "Ours.");
        EXPECT_HAS(join(cause.evidence, " "), "xyzzy");
    }
}

TEST(a_rows_advice_is_not_given_for_an_error_that_the_job_got_over)
{
    const Config config = parse_config(
        "[[signature]]\nkind = \"task.exit\"\nany = [\"no licence\"]\nadvice = \"Wait.\"\n", "f");
    Strings lines = {"no licence", "Licence Manager Error -4"};
    EXPECT_EQ(cause_in(lines, config).advice, Strings{"Wait."});
    lines.insert(lines.end(), 10, "working");
    lines.emplace_back("KeyError: 'lr'");
    EXPECT_EQ(cause_in(lines, config).advice, Strings{});
}

TEST(a_row_that_could_not_work_is_a_problem_with_its_line)
{
    const Strings problems =
        query::problems_of(parse_config("keep_days = -1\n"
                                        "[[signature]]\nkind = \"timeout.busy\"\nany = [\"x\"]\n"
                                        "[[signature]]\nkind = \"task.exit\"\nany = [\"\"]\n"
                                        "[[variable]]\nname = \"A\"\nvalue = \"{adress}\"\n"
                                        "[[runtime]]\nname = \"python\"\nagree = \"exact\"\n",
                                        "f"));
    EXPECT_EQ(problems.size(), 5);
    EXPECT_HAS(problems.at(0), "f:1: keep_days must not be negative");
    EXPECT_HAS(problems.at(1), "f:2: no line of a log can point at timeout.busy");
    EXPECT_HAS(problems.at(2), "f:5: a [[signature]] has an empty text");
    EXPECT_HAS(problems.at(3), "f:8: [[variable]] \"A\" has an unknown placeholder");
    EXPECT_HAS(problems.at(4), "f:11: [[runtime]] \"python\" needs programs");
}

TEST(a_name_that_no_row_has_is_a_problem_with_the_likely_fix)
{
    const auto problems_with = [](const char* variable, const char* runtime) {
        return query::problems_of(parse_config(
            format("[netif]\nvariables = [\"GLOO_*\", \"{0}\"]\n"
                   "[[signature]]\nkind = \"runtime.mismatch\"\nany = [\"x\"]\nruntime = \"{1}\"\n"
                   "[[runtime]]\nname = \"a\"\nprograms = [\"a\"]\nneeds = \"{1}\"\n"
                   "[[runtime]]\nname = \"stata\"\nprograms = [\"stata\"]\n",
                   variable, runtime),
            "f"));
    };
    EXPECT_EQ(problems_with("NCCL_SOCKET_IFNAME", "Julia"), Strings{});
    EXPECT_EQ(problems_with("NCCL_*", "stata"), Strings{});
    const Strings problems = problems_with("NCCL_SOCKET_IFNAM", "pyton");
    EXPECT_EQ(problems.size(), 3);
    EXPECT_HAS(problems.at(0), "f:3: a [[signature]] is limited to \"pyton\"");
    EXPECT_HAS(problems.at(1), "f:2: variables lists");
    EXPECT_HAS(problems.at(1), "did you mean \"NCCL_SOCKET_IFNAME\"?");
    EXPECT_HAS(problems.at(2), "f:7: [[runtime]] \"a\" needs \"pyton\", which is no runtime; did you mean");
}

TEST(a_log_is_read_as_people_save_it)
{
    const TestStore stored;
    const auto ask = [&](const std::string& path) { return stored.explain(path.c_str()); };
    const auto shell = [&](const std::string& line) {
        EXPECT(
            run({.arguments = {"sh", "-ec", format("cd {}; {}", stored.scratch.path(), line)}})->succeeded());
    };
    const Value mailed = ask(stored.scratch.write(
        "mail",
        "\xef\xbb\xbfHello,\r\n> > step 1\r\n> > slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026\r\n"
        "> > DUE TO TIME LIMIT ***\r\n"));
    EXPECT_EQ(mailed["cause"]["kind"].text(), "timeout.busy");
    EXPECT_EQ(ask(stored.scratch.write("empty", ""))["cause"]["summary"].text(), "the file is empty");

    shell("{ seq 400000; echo 'cp: No space left on device'; } >log; gzip -k log; tar czf all.tgz log; "
          "head -c 5000 log.gz >cut.gz");
    EXPECT_EQ(ask(stored.scratch.path("log.gz"))["cause"]["kind"].text(), "storage.full");
    EXPECT_HAS(ask(stored.scratch.path("all.tgz"))["error"].text(), "is an archive");
    EXPECT_HAS(ask(stored.scratch.path("cut.gz"))["error"].text(), "cut short");
    std::string noise;
    for (unsigned index = 0; index < 5000; ++index)
        noise += static_cast<char>(index * 37);
    EXPECT_HAS(ask(stored.scratch.write("noise", noise))["error"].text(), "is not text");
}

TEST(only_a_rank_that_left_improperly_is_said_to_lack_mpi_finalize)
{
    const auto told = [](const char* rest) {
        const Finding cause = cause_in(clean_lines(
            format("prterun has exited due to process rank 1 with PID 9 on{}\n"
                   "1 more process has sent help message help-mpi-errors.txt / mpi_errors_are_fatal\n"
                   "Set the PMIX_AGGREGATE_HELP attribute to false to see all help / error messages\n"
                   "srun: error: n1: task 0: Exited with exit code 1\n",
                   rest)));
        return join(cause.evidence, " ") + join(cause.advice, " ");
    };
    for (const char* rest :
         {"\nnode n2 exiting improperly. There are", " node n2 exiting\nimproperly. There are"}) {
        EXPECT_HAS(told(rest), "rank 1 with PID 9 on node n2 exiting improperly.");
        EXPECT_HAS(told(rest), "MPI_Finalize");
    }
    for (const char* rest :
         {"\nnode n2 calling \"abort\". This may", " node n2 calling\n\"abort\". This may"}) {
        EXPECT_HAS(told(rest), "on node n2 calling \"abort\".");
        EXPECT_LACKS(told(rest), "MPI_Finalize");
        EXPECT_LACKS(told(rest), "help");
    }
}
