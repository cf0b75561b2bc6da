#include "tests/unit/unit.h"

#include "base/file.h"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <sys/stat.h>

namespace swhy::test {
namespace {

std::map<std::string, std::vector<const TTest*>>& suites()
{
    static std::map<std::string, std::vector<const TTest*>> all;
    return all;
}

} // namespace

bool add_test(const char* file, const TTest* test)
{
    const std::string_view name = base_name(file);
    suites()[std::string(name.substr(0, name.rfind("_test")))].push_back(test);
    return true;
}

Scratch::Scratch() : root_("/tmp/swhy-unit-XXXXXX")
{
    ck_assert(mkdtemp(root_.data()) != nullptr);
}

Scratch::~Scratch()
{
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
}

std::string Scratch::path(std::string_view name) const
{
    return name.empty() ? root_ : format("{}/{}", root_, name);
}

std::string Scratch::write(std::string_view name, std::string_view content, unsigned mode) const
{
    std::string file = path(name);
    EXPECT(make_folders(std::string(dir_name(file)), 0755));
    EXPECT(replace_file(file, content));
    EXPECT(chmod(file.c_str(), mode) == 0);
    return file;
}

std::string data_path(std::string_view name)
{
    const char* folder = std::getenv("SWHY_TEST_DATA");
    return folder ? format("{}/{}", folder, name) : format("{}/data/{}", dir_name(__FILE__), name);
}

void fail_at(const std::string& message, const char* file, int line)
{
    _ck_assert_failed(file, line, "Expectation failed", "%s", clip(message, 3000).c_str());
}

void expect_text(std::string_view text, std::string_view part, bool wanted, const char* file, int line)
{
    if (contains(text, part) != wanted)
        fail_at(format("\"{}\" is {} in: {}", part, wanted ? "not" : "wrongly", text), file, line);
}

} // namespace swhy::test

int main()
{
    SRunner* runner = srunner_create(nullptr);
    for (const auto& [name, tests] : swhy::test::suites()) {
        Suite* suite = suite_create(name.c_str());
        TCase* group = tcase_create(name.c_str());
        tcase_set_timeout(group, 120);
        for (const TTest* test : tests)
            tcase_add_test(group, test);
        suite_add_tcase(suite, group);
        srunner_add_suite(runner, suite);
    }
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
