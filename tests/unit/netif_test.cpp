#include "base/file.h"
#include "base/json.h"
#include "net/carried.h"
#include "net/interfaces.h"
#include "net/netlink.h"
#include "net/own_address.h"
#include "net/pin.h"
#include "net/ranking.h"
#include "unit.h"

using namespace swhy;
using namespace swhy::net;

namespace {

const Interface loopback{"lo", {"127.0.0.1/8", "::1/128"}, true};

std::vector<Interface> host(int number, const std::string& fabric)
{
    return {{fabric, {format("198.51.100.{}/24", number), format("2001:db8::{}/64", number)}, true},
            loopback,
            {"mgmt0", {format("192.0.2.{}/24", number)}, true}};
}

// A job on n[1-3], from its submission to each of its steps.
struct Job {
    test::Scratch root;
    Config config;
    Environment environment;
    Record record{.partition = "main", .job_nodes = "n[1-3]", .step_nodes = "n[1-3]"};

    explicit Job(std::string_view toml = "") : config(parse_config(toml, "swhy.toml"))
    {
        record.submission = Submission{.host = "login", .interfaces = host(10, "enp1s0f1np1")};
    }

    Job& submit(const std::optional<std::string>& option, bool new_job = true)
    {
        const auto here = [this] { return record.submission->interfaces; };
        for (const auto& [name, value] :
             prepare_submission(option, environment, config, here, new_job, root.path()))
            if (value.empty())
                environment.erase(name);
            else
                environment[name] = value;
        return *this;
    }

    PinResult on(const std::string& node, const std::string& step = "0",
                 std::vector<Interface> interfaces = {})
    {
        record.key = {.step = step, .node = node};
        record.network.interfaces = interfaces.empty() ? host(node[1] - '0', node == "n3" ? "enp7s0" : "ens5")
                                                       : std::move(interfaces);
        return pin({config, environment, record, root.path()});
    }

    void apply(const PinResult& result)
    {
        for (const std::string& name : result.unset)
            environment.erase(name);
        for (const auto& [name, value] : result.set)
            environment[name] = value;
    }
};

std::string problem_with(std::string_view spec, std::string_view toml = "")
{
    return check_spec(spec, parse_config(toml, "swhy.toml")).error().message;
}

std::string chosen(const std::string& spec, const std::vector<Interface>& interfaces)
{
    const PinResult result = Job().submit(spec).on("n1", "0", interfaces);
    return result.refusal ? result.refusal->message
                          : lookup(result.set, "SWHY_IFACE") + " " + lookup(result.set, "SWHY_ADDR");
}

// As sysfs shows a card. `adapter` is its RDMA device.
void add_card(const test::Scratch& root, const std::string& name, int megabits,
              const std::string& adapter = "", int type = 1)
{
    root.write(format("sys/class/net/{}/speed", name), format("{}\n", megabits));
    root.write(format("sys/class/net/{}/type", name), format("{}\n", type));
    if (!adapter.empty()) {
        root.write(format("sys/class/net/{}/device/infiniband/{}/ports/1/rate", name, adapter),
                   "200 Gb/sec (4X HDR)\n");
        root.write(format("sys/class/infiniband/{}/node_type", adapter), "1: CA\n");
    }
}

} // namespace

TEST(a_malformed_spec_says_what_is_wrong)
{
    for (const char* good : {"ib0", "ib*,eth[01]", " ib0 , none", "10.0.0.1/8", "2001:db8::/64", "route:::1",
                             "bond0.12", "auto"})
        EXPECT_EQ(problem_with(good), "");
    EXPECT_HAS(problem_with(""), "empty");
    EXPECT_HAS(problem_with("ib0,"), "empty item");
    EXPECT_HAS(problem_with("198.51.100.0/33"), "from 0 to 32");
    EXPECT_HAS(problem_with("198.51.100/24"), "not a network");
    EXPECT_HAS(problem_with("198.51.*"), "not a network");
    EXPECT_HAS(problem_with("198.51.100.7"), "198.51.100.0/24");
    EXPECT_HAS(problem_with("route:login"), "numeric address");
    EXPECT_HAS(problem_with("^docker0"), "name the one to use");
    EXPECT_HAS(problem_with("eth[0"), "bracket");
    EXPECT_HAS(problem_with("ib0 ib1"), "not a name");
    EXPECT_HAS(problem_with("a\x1b[2J"), "\\x1b");
    EXPECT_HAS(problem_with("fabric", "[netif.aliases]\nfabric = '10/8'"), "alias \"fabric\" is broken");
    EXPECT_EQ(problem_with("a", "[netif.aliases]\na = 'b,a'\nb = 'a'"), "");
}

TEST(each_form_selects_an_address)
{
    const std::vector<Interface> node = {{"bond0", {"192.0.2.1/24", "203.0.113.1/24"}, true},
                                         {"bond0.12", {"2001:db8::1/64"}, true},
                                         {"docker0", {"172.17.0.1/16"}, true},
                                         {"eno1", {}, true, "bond0"},
                                         {"ib0", {"198.51.100.1/24"}, false},
                                         {"ib1", {}, true},
                                         {"ib2", {"198.51.101.1/24"}, true},
                                         loopback};
    EXPECT_EQ(chosen("bond0", node), "bond0 192.0.2.1");
    EXPECT_EQ(chosen("203.0.113.0/24", node), "bond0 203.0.113.1");
    EXPECT_EQ(chosen("2001:db8::/32", node), "bond0.12 2001:db8::1");
    EXPECT_EQ(chosen("ib*", node), "ib2 198.51.101.1");
    EXPECT_EQ(chosen("[di]*", node), "ib2 198.51.101.1");
    EXPECT_EQ(chosen("eth9,ib0,bond0.12", node), "bond0.12 2001:db8::1");
    EXPECT_EQ(chosen("route:203.0.113.1", node), "bond0 203.0.113.1");
    EXPECT_EQ(chosen("eth9,none", node), " ");
    EXPECT_HAS(chosen("ib0", node), "ib0 is down");
    EXPECT_HAS(chosen("198.51.100.0/24", node), "ib0 is down");
    EXPECT_HAS(chosen("ib1", node), "ib1 has no address");
    EXPECT_HAS(chosen("eno1", node), "eno1 is part of bond0");
}

TEST(a_refusal_lists_the_interfaces_and_offers_the_network)
{
    const PinResult result = Job().submit("enp1s0f1np1").on("n3");
    EXPECT_HAS(result.refusal->message, "no interface matches --netif=enp1s0f1np1");
    EXPECT_HAS(result.refusal->message, "mgmt0 (192.0.2.3/24)");
    EXPECT_HAS(result.refusal->advice, "--netif=198.51.100.0/24");
    EXPECT_HAS(Job("[netif.aliases]\nfabric = 'ens5'").submit("fabrc").on("n1").refusal->advice,
               "--netif=fabric");
}

TEST(a_step_recomputes_what_swhy_set_and_keeps_what_the_user_set)
{
    Job job;
    job.apply(job.submit("198.51.100.0/24").on("n1", "batch"));
    EXPECT_EQ(job.environment["NCCL_SOCKET_IFNAME"], "=ens5");
    job.environment["TP_SOCKET_IFNAME"] = "mgmt0";
    job.environment["GLOO_SOCKET_IFNAME"] = "eth9";
    const PinResult step = job.submit(std::nullopt, false).on("n3");
    job.apply(step);
    EXPECT_EQ(job.environment["NCCL_SOCKET_IFNAME"], "=enp7s0");
    EXPECT_EQ(job.environment["OMPI_MCA_btl_tcp_if_include"], "198.51.100.0/24");
    EXPECT_EQ(job.environment["VLLM_HOST_IP"], "198.51.100.3");
    EXPECT_EQ(job.environment["SWHY_FIRST_ADDR"], "198.51.100.1");
    EXPECT_EQ(job.environment["MASTER_ADDR"], "198.51.100.1");
    EXPECT_EQ(job.environment["SWHY_SUBMIT_ADDR"], "198.51.100.10");
    EXPECT_EQ(job.environment["TP_SOCKET_IFNAME"], "mgmt0");
    EXPECT_EQ(step.warnings.size(), 1);
    EXPECT_HAS(step.warnings[0].message, "GLOO_SOCKET_IFNAME=eth9 is kept, but eth9 does not exist");

    job.apply(job.submit("none", false).on("n3"));
    EXPECT(!job.environment.contains("SWHY_ADDR") && !job.environment.contains("NCCL_SOCKET_IFNAME"));
    EXPECT_EQ(job.environment["GLOO_SOCKET_IFNAME"], "eth9");
}

TEST(an_address_that_is_not_known_is_not_set)
{
    Job job;
    job.record.submission->interfaces.erase(job.record.submission->interfaces.begin());
    job.environment[carried::first_node] = "n7=198.51.100.7/24";
    job.submit("198.51.100.0/24");
    for (const char* name : {"SWHY_FIRST_ADDR", "SWHY_SUBMIT_ADDR", "MASTER_ADDR", "HYDRA_IFACE"})
        EXPECT(!job.on("n2").set.contains(name));
    EXPECT(!job.on("n1").set.contains("MASTER_ADDR"));
    EXPECT_EQ(Job().submit("mgmt0").on("n2").set["HYDRA_IFACE"], "mgmt0");
}

TEST(the_option_wins_over_the_variable_which_wins_over_the_site)
{
    Job job("netif = 'lo'\n[partition.gpu]\nnetif = '2001:db8::/64'");
    EXPECT_EQ(job.submit(std::nullopt).on("n1").set["SWHY_IFACE"], "lo");
    job.record.partition = "gpu";
    EXPECT_EQ(job.on("n1").set["SWHY_ADDR"], "2001:db8::1");
    job.environment["SWHY_NETIF"] = "mgmt0";
    EXPECT_EQ(job.submit(std::nullopt).on("n1").set["SWHY_IFACE"], "mgmt0");
    EXPECT_EQ(job.submit("ens5").on("n1").set["SWHY_IFACE"], "ens5");
    EXPECT_EQ(job.submit(std::nullopt, false).on("n1").set["SWHY_IFACE"], "ens5");
    job.environment["SWHY_NETIF"] = "m*";
    EXPECT_EQ(job.submit(std::nullopt, false).on("n1").set["SWHY_IFACE"], "mgmt0");
    job.environment.erase("SWHY_NETIF");
    EXPECT_EQ(job.on("n1").set["SWHY_IFACE"], "mgmt0");
    EXPECT_EQ(job.submit(std::nullopt).on("n1").pinning->source, "site");
}

TEST(a_site_default_is_gentle)
{
    Job job("[netif]\ndefault = 'ens5'\nvariables = ['NCCL_*', 'OMPI_*']");
    PinResult batch = job.submit(std::nullopt).on("n1", "batch");
    EXPECT_EQ(batch.set["NCCL_SOCKET_IFNAME"], "=ens5");
    EXPECT(!batch.set.contains("GLOO_SOCKET_IFNAME") && !batch.set.contains("OMPI_MCA_btl_tcp_if_include"));
    EXPECT(job.on("n1").set.contains("OMPI_MCA_btl_tcp_if_include"));
    job.apply(batch);
    const PinResult elsewhere = job.on("n3");
    EXPECT(!elsewhere.refusal && elsewhere.warnings.size() == 1 &&
           contains(elsewhere.unset, "NCCL_SOCKET_IFNAME"));
    EXPECT(!Job("netif = '10/8'").submit(std::nullopt).on("n1").refusal);
}

TEST(an_include_never_stands_beside_an_exclude)
{
    const std::string include = "OMPI_MCA_btl_tcp_if_include", exclude = "OMPI_MCA_btl_tcp_if_exclude";
    Job job;
    job.environment["HOME"] = job.root.path("home");
    const PinResult pinned = job.submit("ens5").on("n1");
    job.root.write("home/.openmpi/mca-params.conf", "# btl_tcp_if_exclude = lo\n");
    EXPECT(yield_to_user(pinned, job.environment, {"true"}).unset.empty());

    const std::string script =
        job.root.write("job.sh", "#!/bin/sh\nmpirun --mca btl_tcp_if_exclude lo a.out\n", 0755);
    PinResult changes = yield_to_user(pinned, job.environment, {script});
    EXPECT(changes.unset == Strings{include} && changes.set.empty() && changes.warnings.size() == 1);

    job.root.write("home/.openmpi/mca-params.conf", "btl_tcp_if_exclude = lo\r\n");
    changes = yield_to_user(pinned, job.environment, {"true"});
    EXPECT_EQ(changes.unset, Strings{include});
    EXPECT_EQ(changes.set[exclude], "127.0.0.0/8,192.0.2.0/24");
    job.root.write("home/.prte/mca-params.conf", "prte_if_exclude = lo\n");
    changes = yield_to_user(pinned, job.environment, {"true"});
    EXPECT(contains(changes.unset, "PRTE_MCA_prte_if_include") &&
           !changes.set.contains("PRTE_MCA_prte_if_exclude"));
    job.apply(pinned);
    job.apply(changes);
    EXPECT(contains(job.on("n2").unset, exclude) && job.on("n2").set.contains(include));

    job.environment[exclude] = "lo";
    EXPECT(!job.on("n2").set.contains(include));
}

TEST(settings_that_would_take_a_wait_are_never_taken_for_absent)
{
    Job job;
    job.environment["HOME"] = job.root.path("home");
    const PinResult pinned = job.submit("ens5").on("n1");
    job.root.write("home/.openmpi/mca-params.conf", "btl_tcp_if_exclude = lo\n");
    const PinResult changes = yield_to_user(pinned, job.environment, {"true"});
    EXPECT_EQ(changes.unset.size(), 1);
    EXPECT_EQ(yield_without_waiting(pinned, job.environment, {"true"}).value_or(changes).unset,
              changes.unset);

    // The same file, by way of another filesystem.
    job.environment["HOME"] = "/proc/self/root" + job.root.path("home");
    EXPECT_EQ(yield_to_user(pinned, job.environment, {"true"}).unset, changes.unset);
    EXPECT(!yield_without_waiting(pinned, job.environment, {"true"}));
}

TEST(open_mpi_gets_a_network_that_every_node_understands)
{
    EXPECT_EQ(Job().submit("2001:db8::/64").on("n3").set["OMPI_MCA_btl_tcp_if_include"], "enp7s0");
    PinResult routed = Job().submit("198.51.0.0/16").on("n3");
    EXPECT_EQ(routed.set["OMPI_MCA_btl_tcp_if_include"], "198.51.0.0/16");
    EXPECT_EQ(routed.set["SWHY_CIDR"], "198.51.100.0/24");
    EXPECT_EQ(Job().submit("192.0.0.0/4").on("n3").set["OMPI_MCA_btl_tcp_if_include"], "198.51.100.0/24");
}

TEST(rdma_stays_on)
{
    Job job;
    EXPECT_EQ(job.submit("ens5").on("n1").set["UCX_NET_DEVICES"], "ens5");
    add_card(job.root, "ens5", 100000, "mlx5_0");
    EXPECT(!job.on("n1").set.contains("UCX_NET_DEVICES"));
    job.environment["UCX_NET_DEVICES"] = "mlx5_0:1,mlx5_1:1";
    EXPECT(job.on("n1").warnings.empty());
}

TEST(a_site_adds_replaces_and_drops_variables)
{
    Job job("[[variable]]\nname = 'SOLVER_URL'\nvalue = 'tcp://{address}'\n"
            "[[variable]]\nname = 'MASTER_ADDR'\n[[variable]]\nname = 'BAD'\nvalue = '{adress}'");
    PinResult result = job.submit("ens5").on("n1", "batch");
    EXPECT_EQ(result.set["SOLVER_URL"], "tcp://198.51.100.1");
    EXPECT(!result.set.contains("MASTER_ADDR") && !result.set.contains("BAD"));
    EXPECT_HAS(join(load_variables(job.config).problems, ""), "\"BAD\" has an unknown placeholder");
    EXPECT(load_variables({}).problems.empty());
    for (const Variable& row : load_variables(job.config).rows)
        EXPECT(contains(variable_names(job.config), row.name));
}

TEST(values_are_read_as_their_runtimes_read_them)
{
    const auto node = host(1, "ens5");
    for (const char* fine : {"ens", "^eth9", "=ens5", "ib,ens", ""})
        EXPECT_EQ(value_problem(Syntax::prefixes, fine, node), "");
    EXPECT_EQ(value_problem(Syntax::prefixes, "=ens", node), "ens does not exist");
    EXPECT_EQ(value_problem(Syntax::names, "ens5,ib0", node), "ib0 does not exist");
    EXPECT_EQ(value_problem(Syntax::alternatives, "ib0,192.0.2.0/24", node), "");
    EXPECT_EQ(value_problem(Syntax::alternatives, "10.0.0.0/8", node), "no interface is on 10.0.0.0/8");
    EXPECT_HAS(value_problem(Syntax::address, "192.0.2.2", node), "no interface has");
    EXPECT_EQ(value_problem(Syntax::address, "0.0.0.0", node), "");
}

TEST(auto_ranks_by_its_stated_rules)
{
    const test::Scratch root;
    std::vector<Interface> node = {{"bond0.12", {"203.0.113.1/24"}, true},
                                   {"docker0", {"172.17.0.1/16"}, true},
                                   {"eno1", {"192.0.2.1/24"}, true},
                                   {"eno2", {"10.2.0.1/16"}, true},
                                   {"ib0", {"198.51.100.1/24"}, true},
                                   {"ib1", {"198.51.101.1/24"}, false},
                                   loopback};
    add_card(root, "docker0", 400000);
    add_card(root, "eno1", 10000);
    add_card(root, "eno2", 10000);
    add_card(root, "ib0", -1, "mlx5_0", 32);
    add_card(root, "ib1", 400000, "mlx5_1", 32);
    add_card(root, "ens1", 25000, "mlx5_bond_0");
    root.write("sys/class/net/bond0.12/lower_bond0", "");
    root.write("sys/class/net/bond0/lower_ens1", "");
    Config config;
    const auto why = [&] { return rank_interfaces(node, config, root.path()).why; };
    EXPECT_EQ(why(), "ib0 runs at 200 Gb/s, and bond0.12 at 25 Gb/s");
    config.netif.exclude = {"ib*"};
    EXPECT_EQ(why(), "bond0.12 has RDMA, and eno1 has not");
    config.netif.exclude.emplace_back("203.0.113.0/24");
    EXPECT_HAS(why(), "eno1 ties with eno2");
    root.write("proc/sys/kernel/hostname", "n1\n");
    root.write("etc/hosts", "10.2.0.1 n1-fast\n192.0.2.1 n1.example n1\n");
    EXPECT_EQ(why(), "eno2 is as fast as eno1, which holds the host name's address");
    root.write("proc/net/route", "eno2\t00000000\t0100020A\t0003\t0\t0\t0\t00000000\t0\t0\t0\n");
    EXPECT_EQ(why(), "eno1 is as fast as eno2, which holds the default route");
    config.netif.exclude.emplace_back("eno?");
    EXPECT_HAS(why(), "no interface is up");
}

TEST(auto_is_resolved_once_for_the_job)
{
    Job job;
    add_card(job.root, "enp1s0f1np1", 100000);
    add_card(job.root, "mgmt0", 1000);
    job.submit("auto");
    add_card(job.root, "mgmt0", 400000);
    PinResult step = job.submit("auto", false).on("n3");
    EXPECT_EQ(step.set["SWHY_IFACE"], "enp7s0");
    EXPECT_HAS(step.pinning->why, "enp1s0f1np1 runs at 100 Gb/s");
    EXPECT_HAS(job.on("n3", "0", {{"mgmt0", {"192.0.2.3/24"}, true}}).refusal->message,
               "auto is 198.51.100.0/24");
}

TEST(addr_never_picks_among_networks_in_silence)
{
    const test::Scratch root;
    auto login = host(10, "enp1s0f1np1");
    const auto ask = [&](const char* spec, const Environment& environment = {}, const char* toml = "") {
        return own_address(spec, environment, parse_config(toml, "swhy.toml"), login, root.path());
    };
    EXPECT_EQ(ask("")->candidates.size(), 2);
    EXPECT_EQ(ask("", {{"SWHY_NETIF", "none"}}, "netif = 'mgmt0'")->candidates.size(), 2);
    EXPECT_EQ(ask("", {}, "netif = 'mgmt0'")->choice.address, "192.0.2.10");
    EXPECT_EQ(ask("", {{"SWHY_NETIF", "en*"}}, "netif = 'mgmt0'")->choice.address, "198.51.100.10");
    EXPECT_EQ(ask("", {}, "netif.exclude = ['mgmt0']")->choice.address, "198.51.100.10");
    EXPECT_HAS(ask("*")->note, "also matches mgmt0");
    EXPECT_HAS(ask("auto")->note, "ties with");
    EXPECT_HAS(ask("ib0").error().message, "This host has enp1s0f1np1");
}

TEST(the_kernel_lists_loopback_and_its_route)
{
    const auto interfaces = list_interfaces();
    EXPECT(find_interface(interfaces, "lo") &&
           contains(find_interface(interfaces, "lo")->addresses, "127.0.0.1/8"));
    EXPECT_EQ(route_interface("127.0.0.1"), "lo");
    EXPECT_EQ(route_interface("::ffff:127.0.0.1"), "lo");
    EXPECT_EQ(route_interface("login"), "");
}

TEST(the_compiled_variables_are_what_a_toml_parser_reads)
{
    const auto text = read_file(test::data_path("../../../etc/variables.toml"));
    EXPECT(text);
    const auto parsed = decode_table<Variable>(built_in_rows(text->c_str(), "variable"), {});
    EXPECT_EQ(parsed.problems, Strings{});
    EXPECT(parsed.rows.size() > 10);
    EXPECT_EQ(to_json(encode(load_variables({}).rows)), to_json(encode(parsed.rows)));
    // As a site's rows, they go through the checks of names and placeholders.
    const Config site = parse_config(*text, "swhy.toml");
    EXPECT_EQ(load_variables(site).problems, Strings{});
    EXPECT_EQ(load_variables(site).rows.size(), parsed.rows.size());
}

TEST(netlink_attributes_are_padded_and_never_read_past_their_end)
{
    const auto attribute = [](std::uint16_t type, std::string value) {
        const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type};
        value.resize(NLA_ALIGN(value.size()));
        return std::string(reinterpret_cast<const char*>(&header), sizeof header) + value;
    };
    const std::string all = attribute(3, "ens5x") + attribute(18 | NLA_F_NESTED, attribute(1, "veth"));
    EXPECT_EQ(find_attribute(all, 3), "ens5x");
    EXPECT_EQ(find_attribute(find_attribute(all, 18), 1), "veth");
    EXPECT_EQ(find_attribute(all, 1), "");
    EXPECT_EQ(find_attribute(all.substr(0, all.size() - 1), 18), "");
    EXPECT_EQ(find_attribute(std::string(8, '\0'), 3), "");
}
