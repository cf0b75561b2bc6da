#include "runtime/diff.h"
#include "runtime/quote.h"
#include "unit.h"

using namespace swhy;
using namespace swhy::runtime;

namespace {

Evidence run(const std::string& job)
{
    Record record{.key = {.step = "0", .node = "n1"}, .job_nodes = "n1", .kernel = "6.1"};
    record.variables = {{"SLURM_JOB_ID", job}, {"PATH", "/a:/b:/c"}, {"LOADEDMODULES", "gcc/12:hdf5/1.14"}};
    record.runtime.runtimes = {{"R", "4.3.1"}};
    record.runtime.packages = {{"R", "cli", "3.6", "/lib/cli"}, {"R", "nanonext", "1.0", "/lib/nanonext"}};
    return {.job = job, .records = {record}};
}

Strings lines(const Evidence& bad)
{
    const auto comparison = compare_runs(run("1"), bad);
    Strings all;
    for (const Change& change : comparison->differences)
        all.push_back(
            format("{}: {} > {}", change.name, change.good.value_or("-"), change.bad.value_or("-")));
    return all;
}

} // namespace

TEST(equal_runs_have_no_differences)
{
    EXPECT_EQ(lines(run("2")), Strings{});
}

TEST(a_mode_that_ignores_netif_is_a_difference)
{
    Evidence bad = run("2");
    bad.records[0].record_only = true;
    EXPECT_EQ(lines(bad), Strings{"swhy's mode: on > record, so --netif has no effect"});
}

TEST(only_what_differs_is_listed_and_the_likeliest_first)
{
    Evidence bad = run("2");
    Record& record = bad.records[0];
    record.kernel = "6.8";
    record.limits["nofile"] = 1024;
    record.variables["PATH"] = "/a:/new:/b:/c";
    record.variables["LOADEDMODULES"] = "gcc/13:hdf5/1.14";
    record.runtime.packages = {{"R", "nanonext", "1.1", "/lib/nanonext"}};
    EXPECT_EQ(lines(bad), (Strings{"nanonext: 1.0 > 1.1", "gcc: 12 > 13", "PATH: ... > ...:/new:...",
                                   "ulimit nofile: unlimited > 1024", "kernel: 6.1 > 6.8", "cli: 3.6 > -"}));
}

TEST(the_package_that_crashed_comes_before_all_else)
{
    Evidence bad = run("2");
    RuntimeFacts& facts = bad.records[0].runtime;
    facts.runtimes[0].version = "4.4.0";
    facts.packages[0].version = facts.packages[1].version = "9";
    EXPECT_EQ(lines(bad).at(0), "R: 4.3.1 > 4.4.0");
    bad.records[0].deaths = {{.fault = Fault{.file = "/lib/nanonext/libs/nanonext.so"}}};
    EXPECT_EQ(lines(bad).at(0), "nanonext: 1.0 > 9");
}

TEST(nodes_of_one_run_that_differ_are_named)
{
    Evidence bad = run("2");
    Record other = bad.records[0];
    other.key.node = "n2";
    other.runtime.runtimes[0].version = "3.6.0";
    bad.records.push_back(other);
    EXPECT_EQ(lines(bad), Strings{"R: 4.3.1 > 3.6.0 (n2), 4.3.1 (n1)"});
}

TEST(no_mpi_is_the_same_with_and_without_srun)
{
    Evidence bad = run("2");
    Record& record = bad.records[0];
    record.launch.emplace();
    record.task_count = 1;
    record.command = {"python3", "-c", "import x"};
    record.runtime.mpi_type = record.variables["SLURM_MPI_TYPE"] = "none";
    EXPECT_EQ(lines(bad), (Strings{"command: - > python3 -c 'import x'", "tasks: - > 1"}));
    record.runtime.mpi_type = "pmix";
    EXPECT_EQ(lines(bad).at(0), "--mpi: - > pmix");
}

TEST(a_command_is_quoted_as_for_a_shell)
{
    EXPECT_EQ(quote_command({"./a", "--n=1", "", "*", "it's", "'$x", "a\n'b"}),
              R"(./a --n=1 '' '*' "it's" ''\''$x' $'a\n\'b')");
}

TEST(a_run_without_records_is_an_error)
{
    EXPECT_EQ(compare_runs(run("1"), {.job = "7"}).error().message, "job 7 left no records to compare");
}
