#include "tests/unit/unit.h"

#include "base/fields.h"
#include "base/hostlist.h"
#include "base/json.h"
#include "base/process.h"
#include "base/thread.h"

#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace swhy;

TEST(hosts_fold_and_expand)
{
    EXPECT_EQ(fold_hosts({"n10", "n2", "n1", "n3", "n9", "gpu", "n2"}), "gpu,n[1-3,9-10]");
    EXPECT_EQ(fold_hosts({"c009", "c010", "c012"}), "c[009-010,012]");
    EXPECT_EQ(expand_hosts("r[1-2]c[08-09],login"), (Strings{"r1c08", "r1c09", "r2c08", "r2c09", "login"}));
    EXPECT_EQ(expand_hosts("n[0-4000000000]", 5).size(), 5);
    EXPECT_EQ(expand_hosts("n[3-1]"), Strings{"n[3-1]"});
    EXPECT_EQ(fold_numbers({27, 7, 8, 9, 47, 7}), "7-9,27,47");
}

TEST(text_from_users_stays_text)
{
    EXPECT_EQ(printable("a\x1b[2J\n\xff"), "a\\x1b[2J\\x0a\\xff");
    EXPECT_EQ(printable("na\xc3\xafve \xc2\x9b"), "na\xc3\xafve \\u009b");
    EXPECT_EQ(printable("\xc0\x9b"), "\\xc0\\x9b");
    EXPECT_EQ(clip("ab\xc3\xaf"
                   "cdefg",
                   6),
              "ab...");
    EXPECT_EQ(to_json("\x1b\xff\""), "\"\\u001b\\ufffd\\\"\"");
}

TEST(sizes_and_durations_read_well)
{
    EXPECT_EQ(format_size(200 * mebibyte), "200 MiB");
    EXPECT_EQ(format_size(1536 * mebibyte), "1.5 GiB");
    EXPECT_EQ(format_duration(0.42), "0.4 s");
    EXPECT_EQ(format_duration(200), "3 min 20 s");
    EXPECT_EQ(format_duration(7200), "2 h");
    EXPECT_EQ(format_count(2, "process"), "2 processes");
}

TEST(base64_round_trips_every_length)
{
    std::string bytes;
    for (int byte = 255; byte >= 0; --byte, bytes += static_cast<char>(byte))
        EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
    EXPECT(!from_base64("a b"));
}

TEST(only_letters_have_another_case)
{
    EXPECT(ends_with_any_case("PYXIS_Container_IMAGE", "container_image"));
    EXPECT(!ends_with_any_case("PYXIS_CONTAINER?IMAGE", "container_image"));
    EXPECT(!ends_with_any_case("IMAGE", "container_image"));
}

TEST(json_errors_name_their_cause)
{
    EXPECT_HAS(parse_json("{\"a\": [1, 2").error().message, "truncated");
    EXPECT_HAS(parse_json("{\"a\": x}").error().message, "at byte 7");
    EXPECT_HAS(parse_json(std::string(100000, '[')).error().message, "nested");
    const std::string text = R"({"b":[1,2.5,null,true],"a":{"c":"d"}})";
    EXPECT_EQ(to_json(*parse_json(text)), text);
}

namespace {

struct Nest {
    std::string text;
    std::optional<int> number;
    StringMap map;
    std::vector<Nest> inner;
};

void describe(Fields& field, Nest& nest)
{
    field("text", nest.text)("number", nest.number)("map", nest.map)("inner", nest.inner);
}

} // namespace

TEST(only_the_empty_fields_of_a_struct_are_left_out)
{
    const Nest nest{
        .number = 0, .map = {{"a", ""}, {"{", "null"}}, .inner = {{}, {.text = "[]"}, {.text = "x:"}}};
    const std::string stored =
        R"({"number":0,"map":{"a":"","{":"null"},"inner":[{},{"text":"[]"},{"text":"x:"}]})";
    EXPECT_EQ(encode_json(nest), stored);
    EXPECT_EQ(to_json(encode(nest)), stored);
    EXPECT_EQ(to_json(encode_full(Nest{})), R"({"text":"","number":null,"map":{},"inner":[]})");
}

TEST(reads_are_bounded_and_never_block)
{
    const test::Scratch scratch;
    EXPECT_EQ(read_file(scratch.write("long", "12345"), 4).error().code, EFBIG);
    EXPECT_EQ(mkfifo(scratch.path("fifo").c_str(), 0600), 0);
    EXPECT_HAS(read_file(scratch.path("fifo")).error().message, "not a regular file");
}

TEST(the_cache_of_names_claims_only_what_it_knows)
{
    const test::Scratch scratch;
    EXPECT(cached_whereabouts(scratch.write("file", "")) != Whereabouts::no_file);
    EXPECT(cached_whereabouts(scratch.path()) != Whereabouts::no_file);
    EXPECT(cached_whereabouts(scratch.path("never-looked-up")) == Whereabouts::unknown);
    EXPECT(!exists(scratch.path("absent")));
    EXPECT(cached_whereabouts(scratch.path("absent")) != Whereabouts::root_filesystem);

    EXPECT_EQ(symlink("/proc/version", scratch.path("link").c_str()), 0);
    for (const std::string& elsewhere : Strings{"/proc", "/proc/version", scratch.path("link"), "."}) {
        EXPECT(exists(elsewhere));
        EXPECT(cached_whereabouts(elsewhere) == Whereabouts::unknown);
    }
}

TEST(a_command_gives_its_streams_and_status)
{
    const auto output =
        run({.arguments = {"sh", "-c", "cat; echo no >&2; exit 3"}, .timeout = 60, .input = "in"});
    EXPECT(output);
    EXPECT_EQ(output->out, "in");
    EXPECT_EQ(output->err, "no\n");
    EXPECT_EQ(WEXITSTATUS(output->status), 3);
    EXPECT_EQ(run({.arguments = {"/no/such/program"}}).error().code, ENOENT);
}

TEST(a_command_inherits_no_descriptor)
{
    const Fd leaked(fcntl(1, F_DUPFD, 50));
    const std::string path = format("/proc/self/fd/{}", leaked.get());
    EXPECT(exists(path));
    EXPECT(!run({.arguments = {"test", "-e", path}, .timeout = 60})->succeeded());
}

TEST(a_command_that_hangs_is_killed)
{
    EXPECT_EQ(run({.arguments = {"sleep", "1000"}, .timeout = 0.1}).error().code, ETIMEDOUT);
}

TEST(work_that_hangs_is_left_behind)
{
    EXPECT_EQ(result_within(60, [] { return 7; }), 7);
    EXPECT(!result_within(0.01, [] { return pause(); }));
    EXPECT(!result_within(60, [] { return std::stoi("no number"); }));
}

TEST(a_detached_program_gets_its_input_and_is_no_child)
{
    int ends[2];
    EXPECT_EQ(pipe(ends), 0);
    EXPECT(start_detached(
        {.arguments = {"/bin/sh", "-c", "/bin/cat >&3"}, .input = "hello", .channel = ends[1]}));
    close(ends[1]);
    EXPECT_EQ(read_some(ends[0], 100).value_or(""), "hello");
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1);
    const auto refuse = [] { return chdir("/nowhere") == 0; };
    EXPECT_EQ(start_detached({.arguments = {"/bin/true"}, .prepare = refuse}).error().code, ENOENT);
}

TEST(a_change_of_environment_is_undone_by_its_reversal)
{
    const Environment before{{"kept", "1"}, {"changed", "2"}, {"removed", "3"}};
    const EnvironmentChange change{.set = {{"changed", "4"}, {"added", "5"}}, .unset = {"removed", "absent"}};
    Environment environment = before;
    change.apply_to(environment);
    EXPECT(environment == (Environment{{"kept", "1"}, {"changed", "4"}, {"added", "5"}}));
    change.reversal(before).apply_to(environment);
    EXPECT(environment == before);
}
