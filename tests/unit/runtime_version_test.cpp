// Versions from files and shims, requirements, and what a node says at launch.
#include "base/process.h"
#include "runtime/inspect.h"
#include "runtime/launch.h"
#include "runtime/packages.h"
#include "runtime/probe.h"
#include "runtime/requirement.h"
#include "runtime/version.h"
#include "unit.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace swhy;
using namespace swhy::runtime;
using test::Scratch;

namespace {

// Enough of a binary for whatever goes by names and the files beside it.
const std::string binary = read_head("/proc/self/exe", 64).value_or("");

std::string install_julia(const Scratch& scratch, const std::string& folder, const std::string& version)
{
    scratch.write(folder + "/include/julia/julia_version.h",
                  format("#define JULIA_VERSION_STRING \"{}\"\n", version));
    return scratch.write(folder + "/bin/julia", binary, 0755);
}

std::string version_of(const std::string& path, const Config& config = {})
{
    const Runtimes runtimes(config);
    const Environment environment;
    Probe probe(runtimes, environment);
    const auto found = contains(path, ".so") ? probe.library(path) : probe.program(path);
    return found ? found->name + " " + found->version : "no runtime";
}

// Shims never run as root, so a test that is root asks in a child that is not.
std::string ask_as_user(const Scratch& scratch, const std::string& path, Environment environment = {})
{
    chmod(scratch.path().c_str(), 0777);
    environment["TMPDIR"] = scratch.path();
    const pid_t child = fork();
    if (child == 0) {
        const Config config;
        const Runtimes runtimes(config);
        const bool is_user = getuid() != 0 || become({65534, 65534});
        const auto found = Probe(runtimes, environment, 2).program(path);
        _exit(is_user && found && replace_file(scratch.path("answer"), found->version) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    return read_value(scratch.path("answer"));
}

// A job submitted with Julia 1.12 on PATH, on a node where the same path holds `version`.
struct Job {
    explicit Job(const std::string& version)
    {
        julia = install_julia(scratch, "julia", "1.12.5");
        record.variables["PATH"] = scratch.path("julia/bin") + ":" + scratch.path("system/bin");
        record.submission = Submission{.host = "login", .runtimes = survey(config, record.variables)};
        record.command = {"julia", "work.jl"};
        install_julia(scratch, "julia", version);
    }

    LaunchCheck launch(RuntimeCheck mode = RuntimeCheck::warn, std::string_view requirements = "") const
    {
        return check_launch(config, record.variables, record, mode, requirements);
    }

    Scratch scratch;
    Config config;
    Record record;
    std::string julia;
};

} // namespace

TEST(every_built_in_row_is_sound_and_passes_the_shortcut)
{
    const Config config;
    const Runtimes runtimes(config);
    EXPECT_EQ(runtimes.problems(), Strings{});
    EXPECT_EQ(runtimes.rows().size(), 11);
    for (const char* name : {"julia", "python", "python3", "python2.7", "python3.13t", "platform-python3.6",
                             "R", "Rscript", "java", "mpirun", "mpiexec.hydra"})
        EXPECT(is_runtime_program(runtimes, {.path = format("/opt/bin/{}", name)}));
    for (const char* name : {"true", "python3-config", "javac", "r", "juliaup", "", "7z"})
        EXPECT(!is_runtime_program(runtimes, {.path = format("/opt/bin/{}", name)}));
}

TEST(each_runtime_has_its_own_rule_of_agreement)
{
    EXPECT(agree("1.10.4", "1.10.9", Agreement::minor));
    EXPECT(!agree("1.10.4", "1.1.4", Agreement::minor));
    EXPECT(agree("17.0.1", "17.2", Agreement::major));
    EXPECT(!agree("4.1.4", "4.1.5", Agreement::exact));
    EXPECT(agree("2", "2.18.3", Agreement::exact));
    EXPECT(agree("2.17", "2.36", Agreement::any));
    EXPECT(compare_versions("1.9", "1.10") < 0);
}

TEST(versions_are_read_from_the_files_beside_a_program)
{
    const Scratch scratch;
    EXPECT_EQ(version_of(install_julia(scratch, "odd [name]*", "1.10.4-rc1")), "julia 1.10.4");
    scratch.write("bare/lib/libjulia.so.1.6", "");
    scratch.write("bare/lib/libjulia.so.1.6.7", "");
    EXPECT_EQ(version_of(scratch.write("bare/bin/julia", binary)), "julia 1.6.7");

    const std::string python = scratch.write("py/bin/python3.11", binary);
    scratch.write("py/include/python3.9/patchlevel.h", "#define PY_VERSION \"3.9.1\"\n");
    EXPECT_EQ(version_of(python), "python 3.11");
    scratch.write("py/include/python3.11/patchlevel.h", "#define PY_VERSION      \"3.11.2\"\n");
    EXPECT_EQ(version_of(python), "python 3.11.2");

    scratch.write("r/lib64/R/library/base/DESCRIPTION", "Package: base\nVersion: 4.3.1\n");
    EXPECT_EQ(version_of(scratch.write("r/bin/R", "#!/bin/sh\n")), "R 4.3.1");
    EXPECT_EQ(version_of(scratch.write("r/lib64/R/bin/exec/R", binary)), "R 4.3.1");

    const std::string java = scratch.write("jdk/bin/java", binary);
    scratch.write("jdk/release", "JAVA_VERSION=\"17.0.15\"\n");
    EXPECT_EQ(version_of(java), "java 17.0.15");
    scratch.write("jdk/release", "JAVA_VERSION=\"1.8.0_402\"\n");
    EXPECT_EQ(version_of(java), "java 8.0");
    EXPECT_EQ(version_of("/bin/sh"), "no runtime");
}

TEST(a_virtual_environment_is_the_python_that_it_leads_to)
{
    const Scratch scratch;
    scratch.write("venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.1\n");
    EXPECT_EQ(version_of(scratch.write("venv/bin/python3", binary)), "python 3.12.1");
    const std::string link = scratch.path("venv/bin/python");
    EXPECT_EQ(symlink(scratch.write("usr/bin/python3.9", binary).c_str(), link.c_str()), 0);
    EXPECT_EQ(version_of(link), "python 3.9");
}

TEST(versions_of_libraries)
{
    const Scratch scratch;
    EXPECT_EQ(version_of(scratch.write("a/lib/libnccl.so.2.18.3", "")), "nccl 2.18.3");
    scratch.write("b/include/nccl.h", "#define NCCL_MAJOR 2\n#define NCCL_MINOR 21\n#define NCCL_PATCH 5\n");
    EXPECT_EQ(version_of(scratch.write("b/lib/libnccl.so.2", "")), "nccl 2.21.5");
    EXPECT_EQ(version_of(scratch.write("c/lib/libmpi.so.40.30.4", "Open MPI, ident: %s, ident: 4.1.4, repo")),
              "openmpi 4.1.4");
    scratch.write("d/include/mpi.h", "#define MPICH_VERSION \"4.0.2\"\n");
    EXPECT_EQ(version_of(scratch.write("d/lib/libmpi.so.12.2.2", "")), "mpich 4.0.2");
    EXPECT_EQ(version_of(scratch.write("e/libstdc++.so.6.0.30", "")), "libstdc++ 6.0.30");
}

TEST(cuda_is_held_against_the_driver)
{
    const Scratch scratch;
    Record record;
    record.runtime.libraries = {scratch.write("libcudart.so.12.4.127", ""),
                                scratch.write("libcuda.so.535.54", "")};
    Record old = record;
    EXPECT(inspect({}, record).empty());
    old.runtime.libraries[1] = scratch.write("libcuda.so.470.82.01", "");
    const auto notices = inspect({}, old);
    EXPECT_EQ(notices.size(), 1);
    EXPECT_HAS(notices[0].message, "needs nvidia-driver 525.60.13 or later, but the node has 470.82.01");
}

TEST(a_site_adds_and_replaces_rows)
{
    const Config config = parse_config(R"([[runtime]]
name = "octave"
programs = ["octave"]
libraries = ["liboctave.so.*"]
versions = [{ file = "../VERSION", after = [""] }]
[[runtime]]
name = "python"
programs = ["python3"]
agree = "exact"
[[runtime]]
programs = ["nameless"]
)",
                                       "swhy.toml");
    const Scratch scratch;
    scratch.write("VERSION", "9.2.0\n");
    EXPECT_EQ(version_of(scratch.write("bin/octave", binary), config), "octave 9.2.0");
    const Runtimes runtimes(config);
    EXPECT_EQ(runtimes.named("python")->agreement, Agreement::exact);
    EXPECT(is_telling_library(runtimes, "/opt/liboctave.so.11"));
    EXPECT(!is_telling_library(runtimes, "/usr/lib/libc.so.6"));
    EXPECT_EQ(runtimes.problems(), Strings{"swhy.toml:10: a [[runtime]] row needs a name"});
}

TEST(a_shim_is_asked_once_until_it_or_its_choice_changes)
{
    const Scratch scratch;
    const std::string count = scratch.path("count");
    const auto install = [&](const std::string& version) {
        return scratch.write(
            "python3",
            format("#!/bin/sh\nprintf x >>{}\necho 'loaded gcc 12.2'\necho Python {}\n", count, version),
            0755);
    };
    const std::string shim = install("${PYENV_VERSION:-3.10.1}");
    EXPECT_EQ(ask_as_user(scratch, shim), "3.10.1");
    EXPECT_EQ(ask_as_user(scratch, shim), "3.10.1");
    EXPECT_EQ(read_value(count), "x");
    EXPECT_EQ(ask_as_user(scratch, shim, {{"PYENV_VERSION", "3.8.2"}}), "3.8.2");
    EXPECT_EQ(ask_as_user(scratch, install("3.13.0"), {{"PYENV_VERSION", "3.8.2"}}), "3.13.0");
    EXPECT_EQ(read_value(count), "xxx");
}

TEST(a_wrapper_is_asked_again_when_its_target_changes)
{
    const Scratch scratch;
    const std::string target = scratch.write("real", "#!/bin/sh\necho julia version 1.9.0\n", 0755);
    const std::string shim = scratch.write("julia", format("#!/bin/sh\nexec \"{}\" \"$@\"\n", target), 0755);
    EXPECT_EQ(ask_as_user(scratch, shim), "1.9.0");
    scratch.write("real", "#!/bin/sh\necho julia version 1.11.0\n", 0755);
    EXPECT_EQ(ask_as_user(scratch, shim), "1.11.0");
}

TEST(requirements_compare_the_parts_that_they_give)
{
    const Config config;
    const Runtimes runtimes(config);
    const auto met = [&](std::string_view text, std::string_view version) {
        return parse_requirements(text, runtimes)->front().is_met_by(version);
    };
    EXPECT(met("python==3.11", "3.11.2") && met("python=3.11.*", "3.11.2") && !met("python==3.1", "3.11.2"));
    EXPECT(met(" Julia >= 1.10 ", "1.10.0") && !met("julia>=1.10", "1.9.4") && !met("julia>1.10", "1.10.4"));
    EXPECT(met("r<4", "3.6.3") && met("R<=4", "4.5") && !met("R!=4.5", "4.5.3") && met("java", "17"));
    EXPECT(check_requirements("julia>=1.10,libstdc++>=6.0.30", config));
    EXPECT_HAS(check_requirements("jullia>=1", config).error().message, "did you mean julia?");
    EXPECT_HAS(check_requirements("python3>=3", config).error().message, "did you mean python?");
    for (const char* text :
         {"julia>=", "julia=>1", "julia>=one", ">=1", "julia,,R", "julia~=1.1", "julia==1..2"})
        EXPECT_HAS(check_requirements(text, config).error().message, "is no requirement");
}

TEST(a_node_warns_or_refuses_as_asked)
{
    const Job job("1.10.4");
    const LaunchCheck warned = job.launch();
    EXPECT(!warned.refusal);
    EXPECT_EQ(
        warned.warnings.at(0).message,
        format("julia is 1.10.4 here ({0}) but 1.12.5 on login, where you submitted ({0}).", job.julia));
    EXPECT(job.launch(RuntimeCheck::block).refusal);
    EXPECT(job.launch(RuntimeCheck::off).warnings.empty());
    EXPECT_HAS(job.launch(RuntimeCheck::off, "julia>=1.11").refusal->message, "julia is 1.10.4 here");
    EXPECT_HAS(job.launch(RuntimeCheck::warn, "julia,R").refusal->message, "there is no R here");
    EXPECT(!job.launch(RuntimeCheck::warn, "julia==1.10,glibc>=2.17").refusal);
    EXPECT(!Job("1.12.1").launch(RuntimeCheck::block).refusal);
}

TEST(env_and_interpreter_lines_lead_to_the_runtime)
{
    Job job("1.10.4");
    for (const Strings& command : {Strings{"env", "X=1", "julia"},
                                   {job.scratch.write("a.jl", "#!/usr/bin/env -S julia -O3\n", 0755)},
                                   {job.scratch.write("b.jl", "#! " + job.julia + "\n", 0755)}}) {
        job.record.command = command;
        EXPECT_EQ(job.launch().warnings.size(), 1);
    }
    job.record.command = {"/bin/sh", "-c", "echo julia"};
    EXPECT(job.launch().facts.runtimes.empty());
}

TEST(a_node_that_falls_back_along_the_same_path_is_compared)
{
    Job job("1.12.5");
    unlink(job.julia.c_str());
    install_julia(job.scratch, "system", "0.6.1");
    EXPECT_HAS(job.launch().warnings.at(0).message, "0.6.1 here");
}

TEST(a_runtime_chosen_on_purpose_is_not_held_against_the_submit_host)
{
    Job job("1.12.5");
    const std::string module = install_julia(job.scratch, "module", "1.6.7");
    Record wrapped = job.record;
    wrapped.runtime.programs = {{.path = module}};
    EXPECT(inspect(job.config, wrapped).empty());
    EXPECT_EQ(wrapped.runtime.runtimes.at(0).version, "1.6.7");
    job.record.variables["PATH"].insert(0, job.scratch.path("module/bin:"));
    EXPECT(job.launch().warnings.empty());
}

TEST(inspection_tells_once_and_never_blames_the_host_for_a_container)
{
    Job job("1.10.4");
    job.record.command = {"/bin/sh"};
    for (const Program& program :
         {Program{.path = job.julia, .in_container = true}, {.path = job.julia, .inode = 1}}) {
        job.record.runtime.programs = {program};
        EXPECT(inspect(job.config, job.record).empty());
    }
    job.record.runtime.programs = {{.path = job.julia}};
    job.record.warnings = inspect(job.config, job.record);
    EXPECT_EQ(job.record.warnings.size(), 1);
    EXPECT(inspect(job.config, job.record).empty());
    EXPECT_EQ(job.record.runtime.runtimes.size(), 1);

    Job contained("1.10.4");
    contained.record.variables["SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_image"] = "julia:1.12";
    EXPECT(!contained.launch(RuntimeCheck::block, "julia>=1.12").refusal);
}

TEST(a_file_that_tells_less_of_a_known_version_is_no_second_runtime)
{
    const Scratch scratch;
    const auto versions_beside = [&](const char* told_by_shim) {
        Record record{.command = {"/bin/sh"}};
        record.runtime.runtimes = {{.name = "python", .version = told_by_shim}};
        record.runtime.programs = {{.path = scratch.write("bin/python3.1", binary)}};
        inspect({}, record);
        Strings versions;
        for (const RuntimeVersion& runtime : record.runtime.runtimes)
            versions.push_back(runtime.version);
        return join(versions, " ");
    };
    EXPECT_EQ(versions_beside("3.1.2"), "3.1.2");
    EXPECT_EQ(versions_beside("3.11.2"), "3.11.2 3.1");
}

TEST(packages_are_found_behind_libraries_and_console_scripts)
{
    const Scratch scratch;
    const auto named = [](const std::string& library) {
        const auto package = package_of(library);
        return package ? package->name + " " + package->version : "none";
    };
    scratch.write("R/data.table/DESCRIPTION", "Package: data.table\r\nVersion: 1.15-4\r\n");
    scratch.write("R/stats/DESCRIPTION", "Package: stats\nVersion: 4.3.1\nPriority: base\n");
    EXPECT_EQ(named(scratch.path("R/data.table/libs/data_table.so")), "data.table 1.15-4");
    EXPECT_EQ(named(scratch.path("R/stats/libs/stats.so")), "none");

    const std::string site = "lib/python3.11/site-packages/";
    scratch.write(site + "numpy-2.1.0.dist-info/RECORD", "");
    scratch.write(site + "PyYAML-6.0.1.dist-info/RECORD", "a,,\nyaml/_yaml.so,,\n");
    scratch.write(site + "flow_tool-8.2.dist-info/entry_points.txt", "[console_scripts]\nflow = cli:main\n");
    EXPECT_EQ(named(scratch.path(site + "numpy/_core/_umath.cpython-311.so")), "numpy 2.1.0");
    EXPECT_EQ(named(scratch.path(site + "yaml/_yaml.so")), "PyYAML 6.0.1");
    EXPECT_EQ(named(scratch.path(site + "stray/x.so")), "none");
    const auto flow =
        console_script(scratch.write("bin/flow", "#!/bin/python\nfrom cli import main\nsys.exit(main())\n"));
    EXPECT_EQ(flow->name + " " + flow->version, "flow_tool 8.2");
    EXPECT(!console_script(scratch.write("bin/own", "#!/bin/python\nfrom numpy import pi\nprint(pi)\n")));
}

TEST(cpu_features_are_those_that_the_kernel_lists)
{
    const std::string listing = read_value("/proc/cpuinfo", 8 * kibibyte);
    Record record;
    record.submission = Submission{.cpu_features = cpu_features()};
    EXPECT(!record.submission->cpu_features.empty());
    for (const std::string& feature : record.submission->cpu_features)
        EXPECT(feature.starts_with("amx") || contains(listing, " " + feature));
    record.submission->cpu_features.emplace_back("avx1024");
    note_cpu(record);
    EXPECT_EQ(record.runtime.lacking_cpu_features, Strings{"avx1024"});
}
