// Each runtime rule on evidence that should fire it, and on look-alikes that must not.
#include "diagnose/diagnose.h"
#include "unit.h"

#include <csignal>

using namespace swhy;

namespace {

const Obstacle no_solver = {.kind = Kind::runtime_library,
                            .program = "/home/alice/solve",
                            .subject = "libsolver.so",
                            .absent = true,
                            .headline = "libsolver.so is missing",
                            .detail = "solve needs libsolver.so.",
                            .advice = "Load its module.",
                            .codes = {127},
                            .direct = true};

// One step with a task on each node, which all end well until told otherwise.
struct Job {
    explicit Job(std::uint32_t nodes = 3, const std::string& program = "julia")
    {
        for (std::uint32_t index = 0; index < nodes; ++index) {
            Record& record = evidence.records.emplace_back();
            record.key = {.job = 7, .step = "0", .node = format("n{}", index + 1)};
            record.phase = Phase::ended;
            record.elapsed = 2;
            record.node_index = index;
            record.node_count = record.task_count = nodes;
            record.command = {program};
            record.submission = Submission{.at = 1, .host = "login"};
            record.launch = Launch{.at = 1, .host = "login"};
            record.tasks = {{.id = index, .pid = 100, .program = program, .end = Ending{.at = 2}}};
        }
    }

    RuntimeFacts& on(int node) { return evidence.records.at(node - 1).runtime; }

    Job& ends(std::initializer_list<int> nodes, int code, int signal = 0)
    {
        for (const int node : nodes)
            evidence.records.at(node - 1).tasks[0].end = Ending{.at = 1, .code = code, .signal = signal};
        return *this;
    }

    Job& julia(const Strings& versions, const std::string& submitted = "1.12.5")
    {
        for (std::size_t index = 0; index < versions.size(); ++index) {
            RuntimeVersion used{"julia", versions[index], "/srv/julia/bin/julia"};
            used.agreement = Agreement::minor;
            if (!submitted.empty())
                used.reference = Reference{"login", submitted, used.path};
            evidence.records[index].runtime.runtimes = {used};
        }
        return *this;
    }

    Job& mpi(const std::string& type)
    {
        for (Record& record : evidence.records)
            record.runtime.mpi = MpiFacts{"Open MPI 4.1.4", "/lib/libmpi.so", "/bin/app", type, {"pmix"}};
        return *this;
    }

    Job& logs(const Strings& lines)
    {
        evidence.logs = {{"slurm-7.out", lines}};
        return *this;
    }

    Verdict verdict() const { return diagnose(evidence, load_signatures({})); }
    Finding cause() const { return verdict().cause; }
    Kind kind() const { return cause().kind; }

    Evidence evidence{.job = "7"};
};

const Strings all_old = {"1.10.4", "1.10.4", "1.10.4"};
const Strings one_old = {"1.12.5", "1.12.1", "1.10.4"};
const Strings method_error = {"ERROR: MethodError: no method matching f()"};

} // namespace

TEST(a_missing_library_names_who_lacks_it_and_who_has_it)
{
    Job job;
    job.on(3).obstacles = {no_solver};
    const Finding cause = job.ends({3}, 127).cause();
    EXPECT_EQ(cause.summary, "libsolver.so is missing on n3");
    EXPECT_EQ(cause.confidence, Confidence::confirmed);
    EXPECT_HAS(join(cause.evidence, " "), "missing on n3, and present on n[1-2]");
}

TEST(an_obstacle_counts_only_with_the_ending_that_it_causes)
{
    Job job;
    job.on(3).obstacles = {no_solver};
    EXPECT_EQ(job.ends({3}, 3).kind(), Kind::task_exit);
    EXPECT_EQ(job.ends({3}, 0, SIGSEGV).kind(), Kind::task_crash);
}

TEST(a_child_under_an_unknown_environment_needs_the_loaders_word)
{
    Job job(1);
    Obstacle old_library = no_solver;
    old_library.subject = "GLIBCXX_3.4.32";
    old_library.codes = {1};
    old_library.direct = false;
    job.on(1).obstacles = {old_library};
    EXPECT_EQ(job.ends({1}, 1).logs({"no such input"}).kind(), Kind::task_exit);
    job.logs({"./solve: /lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by ./solve)"});
    EXPECT_EQ(job.kind(), Kind::runtime_library);
    EXPECT_EQ(job.cause().confidence, Confidence::confirmed);
}

TEST(a_shells_complaint_is_likely_and_only_if_it_ended_the_job)
{
    Job job(1);
    const Finding cause = job.logs({"job.sh: line 2: samtools: command not found"}).ends({1}, 127).cause();
    EXPECT_EQ(cause.summary, "samtools is not on PATH on n1");
    EXPECT_EQ(cause.confidence, Confidence::likely);
    EXPECT_EQ(job.ends({1}, 3).kind(), Kind::task_exit);
    EXPECT_EQ(job.ends({1}, 0).kind(), Kind::none);
    job.logs({"b.sh: line 2: $'\\r': command not found"}).ends({1}, 127);
    EXPECT_EQ(job.cause().summary, "a script has Windows line endings on n1");
}

TEST(a_library_that_an_interpreter_cannot_load)
{
    Strings lines = {"ImportError: libGL.so.1: cannot open shared object file: No such file or directory"};
    EXPECT_EQ(Job(1).ends({1}, 1).logs(lines).cause().summary, "libGL.so.1 is missing on n1");
    lines.insert(lines.end(), 50, "training goes on");
    EXPECT_EQ(Job(1).ends({1}, 1).logs(lines).kind(), Kind::task_exit);
}

TEST(a_difference_with_a_sign_of_harm_is_the_cause)
{
    const Verdict verdict = Job().julia(all_old).ends({1, 2, 3}, 1).logs(method_error).verdict();
    EXPECT_EQ(verdict.cause.summary, "julia is 1.10.4 on n[1-3] but 1.12.5 on login");
    EXPECT_EQ(verdict.cause.confidence, Confidence::likely);
    EXPECT(verdict.warnings.empty());
    EXPECT_EQ(Job().julia(all_old).ends({1, 2, 3}, 0, SIGSEGV).kind(), Kind::runtime_mismatch);
    EXPECT_EQ(Job().julia(one_old).ends({3}, 1).kind(), Kind::runtime_mismatch);
    EXPECT_EQ(Job().julia(one_old, "").ends({3}, 1).cause().node, std::optional<std::string>("n3"));
}

TEST(a_difference_without_one_is_a_warning)
{
    for (const int code : {0, 3}) {
        const Verdict verdict =
            Job().julia(all_old).ends({1, 2, 3}, code).logs({"ERROR: bad input"}).verdict();
        EXPECT_EQ(verdict.cause.kind, code == 0 ? Kind::none : Kind::task_exit);
        EXPECT_EQ(verdict.warnings.size(), 1);
        EXPECT_EQ(verdict.warnings[0].kind, Kind::runtime_mismatch);
    }
    EXPECT_EQ(Job().julia(one_old).ends({1}, 1).kind(), Kind::task_exit);
    EXPECT_EQ(Job().julia(one_old).ends({1, 2, 3}, 0, SIGSEGV).kind(), Kind::task_crash);
    EXPECT_EQ(Job().julia(all_old).ends({2}, 0, SIGSEGV).kind(), Kind::task_crash);
    EXPECT_EQ(Job(3, "other").julia(all_old).ends({1, 2, 3}, 0, SIGSEGV).kind(), Kind::task_crash);
    EXPECT_EQ(Job().julia(all_old).ends({1, 2, 3}, 1).logs({"SyntaxError: invalid"}).kind(), Kind::task_exit);
}

TEST(equal_versions_are_never_blamed)
{
    const Verdict verdict = Job().julia(all_old, "1.10.9").ends({3}, 1).logs(method_error).verdict();
    EXPECT_EQ(verdict.cause.kind, Kind::task_exit);
    EXPECT(verdict.warnings.empty());
}

TEST(nodes_are_compared_with_each_other_unless_the_check_is_off)
{
    Job job;
    EXPECT_EQ(job.julia(one_old, "").verdict().warnings.at(0).summary,
              "julia is 1.10.4 on n3 but 1.12.5 on n1");
    job.on(3).unchecked = true;
    EXPECT(job.verdict().warnings.empty());
}

TEST(a_job_that_runs_two_versions_on_every_node_meant_to)
{
    Job job;
    job.julia(all_old, "");
    for (const int node : {1, 2, 3})
        job.on(node).runtimes.push_back({"julia", "1.6.7", "/opt/lts/bin/julia"});
    EXPECT(job.verdict().warnings.empty());
}

TEST(ten_thousand_nodes_are_one_warning)
{
    Strings versions(10'000, "1.12.5");
    std::fill(versions.begin() + 9000, versions.end(), "1.10.4");
    const Verdict verdict = Job(10'000).julia(versions).verdict();
    EXPECT_EQ(verdict.warnings.size(), 1);
    EXPECT_EQ(verdict.warnings[0].summary, "julia is 1.10.4 on n[9001-10000] but 1.12.5 on login");
}

TEST(an_illegal_instruction_is_a_mismatch_only_on_a_lesser_cpu)
{
    Job job;
    EXPECT_EQ(job.ends({2}, 0, SIGILL).kind(), Kind::task_crash);
    job.on(2).lacking_cpu_features = {"avx512f", "avx512vl"};
    EXPECT_EQ(job.kind(), Kind::runtime_mismatch);
    EXPECT_HAS(join(job.cause().evidence, " "), "n2 lacks avx512f and avx512vl, which login has");
    EXPECT_EQ(job.ends({3}, 0, SIGILL).kind(), Kind::task_crash);
    EXPECT_EQ(job.ends({3}, 0).ends({2}, 0, SIGSEGV).kind(), Kind::task_crash);
}

TEST(a_wrong_mpi_type_is_the_cause_or_a_warning)
{
    const Strings complaint = {"The application appears to have been direct launched using \"srun\","};
    const Finding cause = Job().mpi("none").ends({1, 2, 3}, 1).logs(complaint).cause();
    EXPECT_EQ(cause.kind, Kind::runtime_mpi);
    EXPECT_EQ(cause.confidence, Confidence::confirmed);
    EXPECT_EQ(cause.advice, Strings{"Use srun --mpi=pmix."});
    EXPECT_EQ(Job().ends({1, 2, 3}, 1).logs(complaint).cause().confidence, Confidence::likely);

    const Verdict quiet = Job().mpi("pmi2").verdict();
    EXPECT_EQ(quiet.cause.kind, Kind::none);
    EXPECT_HAS(join(quiet.warnings.at(0).evidence, " "), "rank 0");
    EXPECT(Job(1).mpi("none").verdict().warnings.empty());
    EXPECT(Job().mpi("pmix_v4").verdict().warnings.empty());
    EXPECT_EQ(Job().mpi("pmix").ends({1, 2, 3}, 1).logs(complaint).kind(), Kind::task_exit);
    EXPECT_EQ(Job().mpi("none").ends({2}, 3).kind(), Kind::task_exit);
}
