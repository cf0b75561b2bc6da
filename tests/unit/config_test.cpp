#include "tests/unit/unit.h"

#include "config/config.h"
#include "config/request.h"
#include "diagnose/signatures.h"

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
                                        "f:2: tracer must be true or false, not text",
                                        "f:3: mode must be one of \"on\", \"record\", \"off\", not \"of\""}));
    EXPECT_EQ(config.keep_days, 7);
}

TEST(quotes_are_blamed_only_where_the_value_would_do_without_them)
{
    for (const char* text : {"tracer = \"false\"", "keep_days = \"90\""})
        EXPECT_HAS(parse_config(text, "f").problems.at(0), "leave out the quotes");
    for (const char* text : {"tracer = \"1\"", "keep_days = \"ninety\""})
        EXPECT_LACKS(parse_config(text, "f").problems.at(0), "quotes");
}

TEST(a_bare_word_is_shown_with_its_quotes)
{
    EXPECT_HAS(parse_config("\nmode=off # for now\r\n", "f").problems.at(0),
               "f:2: text needs quotes, as in mode = \"off\";");
    EXPECT_HAS(parse_config("store = /a/b", "f").problems.at(0), "as in store = \"/a/b\";");
    EXPECT_HAS(parse_config("mode = \u201coff\u201d", "f").problems.at(0), "quotes are curly");
    EXPECT_HAS(parse_config("tracer = False", "f").problems.at(0), "write False in lower case");
    for (const char* text : {"keep_days = 1\nkeep_days = 2", "store = \"/a", "store =", "a b = c", "x = [a]"})
        EXPECT_LACKS(parse_config(text, "f").problems.at(0), "needs quotes");
}

TEST(broken_syntax_is_located)
{
    for (const char* text :
         {"mode = \"off\"\nstore = /s\n", "mode = \"off\"\n[[\n", "mode = \"off\"\n[.]\n"}) {
        const Config config = parse_config(text, "f");
        EXPECT_EQ(config.problems.size(), 1);
        EXPECT_HAS(config.problems[0], "f:2: ");
        EXPECT_EQ(config.mode, Mode::off);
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
    EXPECT_EQ(config.mode_in("gpu,main"), Mode::record);
    EXPECT_EQ(config.mode_in("main,gpu"), Mode::on);
    EXPECT_EQ(config.netif_in("gpu"), "b");
    EXPECT_EQ(config.netif_in("main"), "a");
}

TEST(a_slip_of_syntax_leaves_the_rest_in_force)
{
    const Config quote = parse_config("mode = \"off\"\r\nspool = \"/x\r\nstore = \"/s\"\r\n", "f");
    EXPECT_HAS(quote.problems.at(0), "f:2: a quote is not closed");
    EXPECT_EQ(quote.mode, Mode::off);
    EXPECT_EQ(quote.store, "/s");

    const Config header = parse_config("[partition.a\nmode = \"off\"\n[partition.b]\nmode = \"off\"\n", "f");
    EXPECT_EQ(header.mode, Mode::record);
    EXPECT_EQ(header.mode_in("b"), Mode::off);

    EXPECT_EQ(parse_config("store = \"/s\"\nrecord_variables = [\"A\",\n\n", "f").store, "/s");
}

TEST(a_mode_that_is_not_understood_changes_no_job)
{
    for (const std::string line :
         {"mode = off", "mode = \"Off\"", "mode = false", "mode = \"off", "mdoe = \"off\"",
          "Mode = \"record\"", "mode: \"off\"", "mode off", "mode = \"on\"\nmode = \"off\""}) {
        EXPECT_EQ(parse_config(line, "f").mode, Mode::record);
        const Config config = parse_config("[partition.a]\n" + line, "f");
        EXPECT_EQ(config.mode_in("a"), Mode::record);
        EXPECT_EQ(config.mode, Mode::on);
        EXPECT_EQ(config.problems.size(), 1);
    }
}

TEST(a_line_that_lands_in_the_last_table_is_noticed)
{
    for (const std::string table : {"[netif]", "[netif.aliases]", "[[signature]]"}) {
        EXPECT_EQ(parse_config(table + "\nmode = \"off\"", "f").mode, Mode::record);
        EXPECT_EQ(parse_config("mode = \"off\"\n" + table + "\nmode = \"record\"", "f").mode, Mode::off);
    }
    const Config config = parse_config("[netif.aliases]\nfabric = \"ib0\"\nstore = \"/s\"", "f");
    EXPECT_EQ(config.problems, Strings{"f:3: store is under [netif.aliases]; move it above the first table"});
    EXPECT_EQ(config.netif.aliases.size(), 1);
    EXPECT_EQ(config.mode, Mode::on);
}

TEST(a_misplaced_key_is_not_taken_for_a_misspelt_one)
{
    const Strings expected{"f:2: store is inside a table; move it above the first table"};
    for (const std::string table : {"[netif]", "[partition.a]"})
        EXPECT_EQ(parse_config(table + "\nstore = \"/s\"", "f").problems, expected);
    EXPECT_EQ(parse_config("[netif.aliases]\ntracer = false", "f").problems,
              Strings{"f:2: tracer is under [netif.aliases]; move it above the first table"});
    const Config config = parse_config("[[signature]]\nmode = \"off\"", "f");
    EXPECT_HAS(load_signatures(config).problems.at(0), "f:2: mode is inside a table; move it above");
}

TEST(a_mode_under_a_wrong_or_broken_header_changes_no_job)
{
    for (const std::string header :
         {"[swhy]", "[partitions.a]", "[partition]", "[[partition]]", "[partition a]", "[netif.aliases",
          "[partition.a]\nnetif = \"ib0\"\n[partition.a]"}) {
        EXPECT_EQ(parse_config(header + "\nmode = \"off\"\n", "f").mode, Mode::record);
        EXPECT_EQ(parse_config(header + "\nmode = \"on\"\n", "f").mode, Mode::on);
    }
    EXPECT_EQ(parse_config("[partition.mode]\nmode = \"off\"\n", "f").mode, Mode::on);
    std::string hopeless = "mode = \"off\"\n";
    for (int line = 0; line < 30; ++line)
        hopeless += "what is this\n";
    EXPECT_EQ(parse_config(hopeless, "f").mode, Mode::record);
}

TEST(a_mode_in_a_line_that_cannot_be_read_changes_no_job)
{
    for (const std::string start : {"partition.a.mode = ", "[partition]\na = { mode = ", "\u00a0mode = ",
                                    "mode\u00a0= ", "store = \"/s\"mode = ", "\n\xef\xbb\xbfmode = "}) {
        const std::string quote = start.starts_with("partition") ? "" : "\"";
        EXPECT_EQ(parse_config(start + quote + "off" + quote + "\n", "f").mode_in("a"), Mode::record);
        EXPECT_EQ(parse_config(start + quote + "on" + quote + "\n", "f").mode_in("a"), Mode::on);
    }
    EXPECT_EQ(parse_config("[[partition.a]]\nmode = \"off\"\n", "f").mode_in("a"), Mode::record);
    EXPECT_EQ(parse_config("# ours\rkeep_days = 3\rmode = \"off\"\r", "f").mode, Mode::off);
}

TEST(the_keys_under_a_header_that_lost_its_bracket_apply_nowhere)
{
    for (const std::string header : {"partition.a]", "partition.a"}) {
        const Config config = parse_config("keep_days = 3\n" + header + "\nnetif = \"ib0\"\n", "f");
        EXPECT(config.netif_in("b").empty() && config.keep_days == 3 && config.problems.size() == 1);
    }
}

TEST(a_mode_in_a_utf_16_file_changes_no_job)
{
    for (const std::string mode : {"on", "off"}) {
        std::string wide = "\xff\xfe";
        for (const char letter : "mode = \"" + mode + "\"\r\n")
            wide += {letter, '\0'};
        const Config config = parse_config(wide, "f");
        EXPECT_HAS(config.problems.at(0), "UTF-16");
        EXPECT_EQ(config.mode, mode == "on" ? Mode::on : Mode::record);
    }
}

TEST(a_list_that_is_not_closed_takes_no_other_setting_with_it)
{
    for (const std::string list : {"[\"A\"", "[\"A\",", "[\n  \"A\",\n  \"B\"\n", "[\"A\",\r"}) {
        const Config config = parse_config(
            "keep_days = 3\nrecord_variables = " + list + "\nmode = \"off\"\nstore = \"/s\"\n", "f");
        EXPECT_EQ(config.problems.size(), 1);
        EXPECT_HAS(config.problems[0], "f:2: a bracket");
        EXPECT(config.mode == Mode::off && config.store == "/s" && config.keep_days == 3);
    }
}

TEST(quotes_are_not_advised_where_they_would_not_help)
{
    EXPECT_HAS(parse_config("journal = no", "f").problems.at(0), "f:1: journal must be true or false;");
    EXPECT_HAS(parse_config("keep_days = 30d", "f").problems.at(0), "f:1: keep_days must be a");
    EXPECT_HAS(parse_config("MODE=off", "f").problems.at(0), "did you mean mode?");
}

TEST(other_unknown_keys_leave_the_mode_alone)
{
    for (const char* text :
         {"nodes = \"n1\"", "trace = \"off\"", "mdoe = \"on\"", "mode = \"on\"\nmdoe = \"off\""})
        EXPECT_EQ(parse_config(text, "f").mode, Mode::on);
}

TEST(a_step_inherits_a_request_until_the_variable_changes)
{
    Request request;
    request.renew("block", "off");
    request.renew({}, "off");
    EXPECT_EQ(request.value, "block");
    request.renew({}, "warn");
    EXPECT_EQ(request.value, "warn");
}

TEST(a_variable_that_reaches_only_the_node_yields_to_the_command_s_own_option_alone)
{
    Request with_option;
    with_option.renew("block", "");
    EXPECT(with_option.receive("off"));
    with_option.renew({}, "off");
    EXPECT_EQ(with_option.value, "block");
    EXPECT(!with_option.receive("warn"));
    EXPECT_EQ(with_option.value, "warn");

    Request with_variable;
    with_variable.renew({}, "block");
    EXPECT(!with_variable.receive(""));
    EXPECT_EQ(with_variable.value, "block");
    EXPECT(!with_variable.receive("off"));
    EXPECT_EQ(with_variable.value, "off");
}

TEST(a_named_file_must_exist)
{
    EXPECT_HAS(load_config("/no/such/swhy.toml").problems.at(0), "No such file");
}

TEST(slips_that_follow_from_the_manual_get_their_own_hint)
{
    EXPECT_HAS(parse_config("netif = \"ib0\"\n[netif]\nexclude = []\n", "f").problems.at(0),
               "f:2: netif is set above");
    EXPECT_HAS(parse_config("store = \"~/swhy\"\n", "f").problems.at(0), "~ and variables are not filled in");
}
