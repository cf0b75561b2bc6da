// Why a program cannot start. Each verdict is held against what the kernel and the real loader do.
#include "base/process.h"
#include "runtime/check.h"
#include "runtime/inspect.h"
#include "runtime/loader.h"
#include "runtime/start.h"
#include "unit.h"

#include <algorithm>
#include <elf.h>
#include <random>
#include <sys/wait.h>

using namespace swhy;
using namespace swhy::runtime;
using test::Scratch;

namespace {

void shell(const Scratch& scratch, const std::string& commands)
{
    const auto output =
        run({.arguments = {"sh", "-ec", format("cd {}\n{}", scratch.path(), commands)}, .timeout = 60});
    EXPECT(output);
    EXPECT_EQ(output->err, "");
    EXPECT(output->succeeded());
}

// app needs a/liba.so, which needs b/libb.so.
void build_libraries(const Scratch& scratch)
{
    scratch.write("a.c", "int b(void); int a(void) { return b(); }");
    scratch.write("b.c", "int b(void) { return 0; }");
    scratch.write("app.c", "int a(void); int main(void) { return a(); }");
    shell(scratch, "mkdir a b; cc -shared -fPIC b.c -o b/libb.so; cc -shared -fPIC a.c -Lb -lb -o a/liba.so");
}

void link_app(const Scratch& scratch, const std::string& options)
{
    shell(scratch, "cc app.c -La -la -Wl,-rpath-link,b -o app " + options);
}

std::string verdict(const std::string& path, const Environment& environment = {})
{
    const Start start = trace_start({path}, environment, "/");
    const auto obstacle =
        start.obstacle ? start.obstacle : trace_linkage(start.files.back(), environment, "/").obstacle;
    const auto real = run({.arguments = {path}, .environment = environment});
    const int code = real ? WEXITSTATUS(real->status) : real.error().code;
    if (!obstacle) {
        EXPECT_EQ(code, 0);
        return "starts";
    }
    EXPECT(std::count(obstacle->codes.begin(), obstacle->codes.end(), code) == 1);
    return obstacle->headline;
}

} // namespace

TEST(faults_of_scripts)
{
    const Scratch scratch;
    const Environment environment = {{"PATH", "/usr/bin:/bin"}};
    const auto of = [&](std::string_view text, unsigned mode = 0755) {
        return verdict(scratch.write("s", text, mode), environment);
    };
    EXPECT_EQ(of("#!/bin/sh\ntrue\n"), "starts");
    EXPECT_EQ(of("#!/bin/sh\n# one\r\ntrue\n"), "starts");
    EXPECT_EQ(of("#!/bin/sh\r\ntrue\r\n"), "s has Windows line endings");
    EXPECT_EQ(of("#!/usr/bin/env sh\r\ntrue\r\n"), "s has Windows line endings");
    EXPECT_EQ(of("\xef\xbb\xbf#!/bin/sh\n"), "s begins with a byte-order mark");
    EXPECT_EQ(of("\xff\xfe#"), "s is saved as UTF-16");
    EXPECT_EQ(of("true\n"), "s has no #! line");
    EXPECT_EQ(of("#!/opt/none/perl\n"), "the interpreter /opt/none/perl is missing");
    EXPECT_EQ(of("#!/usr/bin/env no-such-thing\n"), "no-such-thing is not on PATH");
    EXPECT_EQ(of("#!/bin/sh\n", 0644), "s is not executable");
    EXPECT_EQ(verdict(scratch.path("none")), "none is missing");
    EXPECT_HAS(verdict(scratch.path()), "is not a program");
}

TEST(a_script_that_names_itself_ends_the_search)
{
    const Scratch scratch;
    const std::string path = scratch.write("s", "#!" + scratch.path("s") + "\n", 0755);
    EXPECT(!trace_start({path}, {}, "/").binary);
    EXPECT(trace_start({}, {}, "/").files.empty());
}

TEST(another_architecture)
{
    const Scratch scratch;
    std::string bytes = read_file("/bin/true", 64 * mebibyte).value_or("");
    bytes.at(offsetof(Elf64_Ehdr, e_machine)) = EM_S390;
    const auto obstacle = trace_start({scratch.write("app", bytes, 0755)}, {}, "/").obstacle;
    EXPECT_HAS(obstacle->detail, "is built for s390x");
}

TEST(libraries_are_sought_in_the_order_of_the_loader)
{
    const Scratch scratch;
    build_libraries(scratch);
    const std::string app = scratch.path("app");
    link_app(scratch, "");
    EXPECT_EQ(verdict(app), "liba.so is missing");
    EXPECT_EQ(verdict(app, {{"LD_LIBRARY_PATH", scratch.path("a")}}), "libb.so is missing");
    EXPECT_EQ(verdict(app, {{"LD_LIBRARY_PATH", "$ORIGIN/a;" + scratch.path("b")}}), "starts");

    // RPATH serves a library's own needs too, and RUNPATH does not.
    link_app(scratch, "'-Wl,--disable-new-dtags,-rpath,$ORIGIN/a:${ORIGIN}/b'");
    EXPECT_EQ(verdict(app), "starts");
    shell(scratch, "mkdir elsewhere; ln -s ../app elsewhere/app");
    EXPECT_EQ(verdict(scratch.path("elsewhere/app")), "starts");
    link_app(scratch, "'-Wl,--enable-new-dtags,-rpath,$ORIGIN/a:$ORIGIN/b'");
    EXPECT_EQ(verdict(app), "libb.so is missing");

    link_app(scratch, "-Wl,--dynamic-linker=/lib/ld-none.so");
    EXPECT_EQ(verdict(app), "the loader /lib/ld-none.so is missing");
}

TEST(the_first_library_found_must_have_the_symbol_version)
{
    const Scratch scratch;
    build_libraries(scratch);
    scratch.write("old.map", "A_1.9 { global: a; }; A_1.10 { } A_1.9;");
    scratch.write("new.map", "A_2.0 { global: a; };");
    shell(scratch, "mkdir old; cc -shared -fPIC a.c b.c -Wl,--version-script=old.map -o old/liba.so\n"
                   "cc -shared -fPIC a.c b.c -Wl,--version-script=new.map -o a/liba.so");
    const std::string app = scratch.path("app");
    const Environment old_first = {{"LD_LIBRARY_PATH", scratch.path("old")}};
    link_app(scratch, "'-Wl,--enable-new-dtags,-rpath,$ORIGIN/a'");
    EXPECT_EQ(verdict(app), "starts");
    EXPECT_EQ(verdict(app, old_first), "liba.so lacks A_2.0");
    EXPECT_HAS(trace_linkage(app, old_first, "/").obstacle->detail, "its newest is A_1.10");
    link_app(scratch, "'-Wl,--disable-new-dtags,-rpath,$ORIGIN/a'");
    EXPECT_EQ(verdict(app, old_first), "starts");
}

TEST(a_damaged_binary_is_read_without_harm)
{
    const Scratch scratch;
    const std::string whole = read_file("/bin/true", 64 * mebibyte).value_or("");
    std::mt19937 random(4);
    int still_read = 0;
    for (int round = 0; round < 200; ++round) {
        std::string bytes = round % 10 == 0 ? whole.substr(0, 1 + random() % whole.size()) : whole;
        // The tables that are read lie at the two ends.
        for (int hit = 0; hit < 30; ++hit) {
            const std::size_t at = random() % std::min<std::size_t>(bytes.size(), 4096);
            bytes[hit % 2 ? at : bytes.size() - 1 - at] = static_cast<char>(random());
        }
        still_read += !trace_linkage(scratch.write("app", bytes), {}, "/").needed.empty();
    }
    EXPECT(still_read > 50 && still_read < 200);
}

TEST(the_file_that_a_shell_complained_of_is_examined)
{
    const Scratch scratch;
    scratch.write("step.sh", "#!/bin/sh\r\n", 0755);
    Record record{.command = {"/bin/sh"}, .work_dir = scratch.path()};
    record.output =
        scratch.write("log", "cat: /no/such/input: No such file or directory\n"
                             "job.sh: line 2: ./gone.sh: No such file or directory\n"
                             "job.sh: line 3: ./step.sh: cannot execute: required file not found\n");
    record.tasks = {{.end = Ending{.code = 3}}};
    inspect({}, record);
    EXPECT(record.runtime.obstacles.empty());
    record.tasks = {{.end = Ending{.code = 127}}};
    inspect({}, record);
    inspect({}, record);
    EXPECT_EQ(record.runtime.obstacles.size(), 1);
    EXPECT_EQ(record.runtime.obstacles[0].headline, "step.sh has Windows line endings");
}

TEST(a_complaint_of_a_bad_interpreter_needs_no_line_number)
{
    const Scratch scratch;
    scratch.write("step.sh", "#!/bin/sh\r\n", 0755);
    Record record{.command = {"/bin/sh"}, .work_dir = scratch.path()};
    record.output =
        scratch.write("log", "job.sh: ./step.sh: /bin/sh^M: bad interpreter: No such file or directory\n");
    record.tasks = {{.end = Ending{.code = 126}}};
    inspect({}, record);
    EXPECT_EQ(record.runtime.obstacles.size(), 1);
    EXPECT_EQ(record.runtime.obstacles[0].headline, "step.sh has Windows line endings");
}

TEST(a_check_names_who_lacks_a_library_and_who_has_it)
{
    const Scratch scratch;
    build_libraries(scratch);
    link_app(scratch, "");
    const auto on = [&](const char* host, const std::string& folders) {
        return check_node({}, {{"SLURMD_NODENAME", host}, {"LD_LIBRARY_PATH", folders}},
                          {scratch.path("app")});
    };
    const std::string both = "$ORIGIN/a:$ORIGIN/b";
    EXPECT(compare_checks({}, on("login", both), {on("n1", both)}).empty());
    const auto findings =
        compare_checks({}, on("login", both), {on("n10", ""), on("n2", both), on("n9", "")});
    EXPECT_EQ(findings.size(), 1);
    EXPECT_EQ(findings[0].node, std::optional<std::string>("n9"));
    EXPECT_EQ(findings[0].evidence.at(1), "liba.so is missing on n[9-10], and present on login,n2.");
}
