#include "tests/unit/unit.h"

#include "config/config.h"

using namespace swhy;

TEST(files_as_people_save_them_work)
{
    const Config config = parse_config("\xef\xbb\xbfstore = \"/s\"\r\n# note\r\ntracer = false\r\n", "f");
    EXPECT_EQ(config.problems, Strings{});
    EXPECT_EQ(config.store, "/s");
    EXPECT(!config.tracer);
}

TEST(faults_are_located_and_the_rest_applies)
{
    const Config config = parse_config("stor = \"/s\"\ntracer = \"no\"\nmode = \"of\"\nkeep_days = 7\n", "f");
    EXPECT_EQ(config.problems, (Strings{"f:1: unknown key stor; did you mean store?",
                                        "f:2: tracer must be true or false, not text; leave out the quotes",
                                        "f:3: mode must be one of \"on\", \"record\", \"off\", not \"of\""}));
    EXPECT_EQ(config.keep_days, 7);
}

TEST(broken_syntax_gives_the_defaults)
{
    for (const char* text :
         {"mode = \"off\"\nstore = /s\n", "mode = \"off\"\n[[\n", "mode = \"off\"\n[.]\n"}) {
        const Config config = parse_config(text, "f");
        EXPECT_EQ(config.problems.size(), 1);
        EXPECT_HAS(config.problems[0], "f:2: ");
        EXPECT_EQ(config.mode, Mode::on);
    }
}

TEST(a_relative_store_is_refused)
{
    const Config config = parse_config("store = \"shared/swhy\"", "f");
    EXPECT_EQ(config.store, "");
    EXPECT_HAS(config.problems.at(0), "absolute");
}

TEST(the_default_netif_may_stand_beside_aliases)
{
    for (const std::string start : {"netif = \"fabric\"\n", "[netif]\ndefault = \"fabric\"\n"}) {
        const Config config = parse_config(start + "[netif.aliases]\nfabric = \"ib*\"\n", "f");
        EXPECT_EQ(config.problems, Strings{});
        EXPECT_EQ(config.netif_in("main"), "fabric");
        EXPECT_EQ(lookup(config.netif.aliases, "fabric"), "ib*");
    }
}

TEST(partitions_override_the_site)
{
    const Config config =
        parse_config("netif = \"a\"\n[partition.gpu]\nmode = \"record\"\nnetif = \"b\"", "f");
    EXPECT_EQ(config.mode_in("gpu"), Mode::record);
    EXPECT_EQ(config.mode_in("main"), Mode::on);
    EXPECT_EQ(config.netif_in("gpu"), "b");
    EXPECT_EQ(config.netif_in("main"), "a");
}

TEST(a_named_file_must_exist)
{
    EXPECT_HAS(load_config("/no/such/swhy.toml").problems.at(0), "No such file");
}
