#include "base/format.h"
#include "query/fold.h"
#include "query/messages.h"
#include "tests/unit/unit.h"

using namespace swhy;

namespace {

// Tasks that all exited with code 1. One without an error logged none.
query::Folded fold_errors(const Strings& errors)
{
    std::vector<query::Outcome> tasks;
    for (const std::string& error : errors) {
        const auto index = static_cast<std::uint32_t>(tasks.size());
        query::Outcome& task = tasks.emplace_back(query::Outcome{.indexes = {index}});
        task.verdict.cause = {Kind::task_exit, Confidence::confirmed, "solver exited with code 1"};
        if (!error.empty())
            task.verdict.message = LastMessage{format("{}.out", index), error, true};
    }
    return query::fold("100", tasks, query::Plurality::array);
}

} // namespace

TEST(errors_are_alike_if_only_numbers_paths_and_quotations_differ)
{
    const auto alike = [](const char* one, const char* other) {
        return query::shape_of_error(one) == query::shape_of_error(other);
    };
    EXPECT(alike("KeyError: 'left arm'", "KeyError: 'head'"));
    EXPECT(
        alike("12:01:07 n1: error: no rows in /data/a.csv", "12:44:10 n20: error: no rows in /data/b.csv"));
    EXPECT(alike("Error: can't read `a b' (run 3fa9)", "Error: can't read `c' (run 77c0)"));
    EXPECT(alike("ERROR: SystemError: opening file \"it's\"", "ERROR: SystemError: opening file \"x\""));
    EXPECT(!alike("KeyError: 'x'", "ValueError: 'x'"));
    EXPECT(!alike("urllib3.SSLError: 1", "urllib3.TimeoutError: 1"));
    EXPECT(!alike("Error: can't read, won't go on", "Error: can't write, won't go on"));
    EXPECT(!alike("Error: 'unclosed one", "Error: 'unclosed other"));
}

TEST(a_few_errors_have_a_group_each)
{
    const auto groups = fold_errors({"", "KeyError: 'a'", "IndexError: 7", "IndexError: 9"}).groups;
    EXPECT_EQ(groups.size(), 3);
    EXPECT_EQ(groups[0].indexes.value_or(""), "2-3");
    EXPECT_EQ(groups[0].message.value_or(""), "IndexError: 7");
    EXPECT(!groups[1].message);
    EXPECT_EQ(groups[2].message.value_or(""), "KeyError: 'a'");
}

TEST(among_many_errors_the_rare_ones_go_by_their_first_word)
{
    Strings errors{"KeyError: 'a'", "KeyError: 'b'", "OSError: gone"};
    for (char sample = 'a'; sample <= 'j'; ++sample)
        errors.push_back(format("ValueError: no reads in {}", sample));
    const query::Folded folded = fold_errors(errors);
    EXPECT_EQ(folded.groups.size(), 3);
    EXPECT_EQ(folded.groups[0].messages, 10);
    EXPECT_HAS(folded.verdict.cause.summary, "10 this way: solver exited with code 1: ValueError");
    EXPECT_HAS(join(folded.verdict.cause.evidence, " "),
               "10 different messages. Another is: ValueError: no reads in b");
    EXPECT_EQ(folded.groups[1].indexes.value_or(""), "0-1");
}

TEST(errors_with_nothing_in_common_share_one_group)
{
    Strings errors{""};
    for (char sample = 'a'; sample <= 'j'; ++sample)
        errors.push_back(format("{} failed", sample));
    const auto groups = fold_errors(errors).groups;
    EXPECT_EQ(groups.size(), 2);
    EXPECT_EQ(groups[0].indexes.value_or(""), "1-10");
}
