#include "net/check.h"
#include "net/dialer.h"
#include "net/sockets.h"
#include "unit.h"

#include <algorithm>
#include <functional>
#include <netinet/in.h>
#include <sys/stat.h>

using namespace swhy;
using namespace swhy::net;

namespace {

std::vector<Host> cluster(int nodes)
{
    std::vector<Host> hosts;
    for (int number = 0; number <= nodes; ++number) {
        const std::string end = format("{}.{}/16", number / 250, number % 250 + 1);
        hosts.push_back({number == 0 ? "login" : format("n{}", number),
                         4000,
                         {{"ib0", {"10.1." + end}, true}, {"eth0", {"10.2." + end}, true}}});
    }
    return hosts;
}

SurveyReport judge(std::vector<Host> hosts,
                   const std::function<bool(const std::string&, const Call&)>& blocked)
{
    Survey survey = plan_survey(std::move(hosts));
    for (std::size_t host = 0; host < survey.calls.size(); ++host)
        for (Call& call : survey.calls[host])
            if (blocked(survey.hosts[host].name, call))
                call.error = "no route to host";
    return judge_survey(survey);
}

bool nothing(const std::string&, const Call&)
{
    return false;
}

bool ethernet(const std::string&, const Call& call)
{
    return call.address.starts_with("10.2.");
}

} // namespace

TEST(calls_grow_linearly_with_the_nodes)
{
    for (const int nodes : {3, 30, 3000}) {
        std::size_t calls = 0;
        for (const auto& own : plan_survey(cluster(nodes)).calls)
            calls += own.size();
        EXPECT_EQ(calls, 2 * 4 * nodes);
    }
}

TEST(a_blocked_network_is_a_finding_unless_the_job_avoids_it)
{
    auto hosts = cluster(3);
    EXPECT(judge(hosts, nothing).findings.empty());
    SurveyReport report = judge(hosts, ethernet);
    EXPECT_EQ(report.netif, "10.1.0.0/16");
    EXPECT_EQ(report.driver_address, "10.1.0.1");
    EXPECT_EQ(report.findings.size(), 1);
    hosts[1].pinned = "10.1.0.0/16";
    EXPECT(judge(hosts, ethernet).findings.empty());
    hosts[1].pinned = "10.2.0.0/16";
    report = judge(hosts, ethernet);
    EXPECT_HAS(report.findings.at(0).summary, "10.2.0.0/16, does not work");
    EXPECT_EQ(report.findings[0].advice, Strings{"--netif=10.1.0.0/16"});
}

TEST(one_deaf_node_is_named)
{
    const SurveyReport report =
        judge(cluster(8), [](const std::string&, const Call& call) { return call.to == "n5"; });
    EXPECT_EQ(report.netif, "");
    EXPECT_HAS(report.findings.at(0).evidence.at(0), "no node could reach n5");
    const auto cut_off = [](const std::string& from, const Call& call) {
        return from == "n3" || call.to == "n3";
    };
    EXPECT_HAS(judge(cluster(3), cut_off).findings.at(0).evidence.at(0), "no node could reach n3:");
}

TEST(a_submit_host_that_takes_no_calls_is_a_finding)
{
    const SurveyReport report =
        judge(cluster(2), [](const std::string&, const Call& call) { return call.to == "login"; });
    EXPECT_EQ(report.netif, "10.1.0.0/16");
    EXPECT_EQ(report.driver_address, "");
    EXPECT_EQ(report.findings.at(0).summary, "workers cannot dial a driver on login");
}

TEST(a_network_that_a_node_lacks_is_not_advised)
{
    auto hosts = cluster(3);
    hosts[3].interfaces.erase(hosts[3].interfaces.begin());
    const SurveyReport report = judge(hosts, nothing);
    EXPECT_EQ(report.networks.at(0).absent, "n3");
    EXPECT_EQ(report.netif, "10.2.0.0/16");
}

TEST(a_routed_fabric_is_one_network_and_a_repeated_address_is_none)
{
    auto hosts = cluster(3);
    for (int node = 1; node <= 3; ++node) {
        hosts[node].interfaces[0].addresses = {format("10.9.{}.2/31", node)};
        hosts[node].interfaces.push_back({"usb0", {"10.0.0.2/24"}, true});
    }
    const SurveyReport report = judge(hosts, ethernet);
    EXPECT_EQ(report.netif, "ib0");
    EXPECT_EQ(report.networks.at(0).between_nodes.tried, 6);
    for (const NetworkReport& network : report.networks)
        EXPECT(!contains(network.subnets, "10.0.0.0/24"));
}

TEST(a_command_is_not_taken_for_an_option)
{
    EXPECT(check_srun_options({"-N", "2", "--partition", "gpu", "-n4", "--mem=1G", "--exclusive"}));
    EXPECT(!check_srun_options({"-N2", "./solve"}));
    EXPECT(!check_srun_options({"--exclusive", "./solve"}));
    EXPECT(!check_srun_options({"-N", "2", "./solve"}));
}

TEST(a_call_works_only_if_the_right_host_answers)
{
    auto dialer = Dialer::open("token", "n1");
    const std::uint16_t closed_port = Dialer::open("", "")->port();
    dialer->dial({{"n1", "127.0.0.1", dialer->port()},
                  {"n2", "127.0.0.1", dialer->port()},
                  {"n3", "127.0.0.1", closed_port}});
    for (std::vector<pollfd> none; !dialer->idle();)
        dialer->turn(none);
    StringMap errors;
    for (const Call& call : dialer->finished())
        errors[call.to] = call.error;
    EXPECT_EQ(errors.size(), 3);
    EXPECT_EQ(errors["n1"], "");
    EXPECT_EQ(errors["n2"], "something else answered");
    EXPECT_EQ(errors["n3"], "connection refused");
}

TEST(the_kernel_lists_a_connection_with_its_bytes)
{
    auto dialer = Dialer::open("token", "n1");
    const Fd client(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address{AF_INET, htons(dialer->port()), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT(write_all(client.get(), std::string(5000, 'x')));
    struct stat status {};
    fstat(client.get(), &status);

    const auto sockets = list_tcp_sockets();
    const auto near = std::find_if(sockets.begin(), sockets.end(),
                                   [&](const TcpSocket& s) { return s.inode == status.st_ino; });
    EXPECT(near != sockets.end() && near->state == TcpSocket::State::established);
    EXPECT_EQ(near->remote_port, dialer->port());
    const auto far = std::find_if(sockets.begin(), sockets.end(), [&](const TcpSocket& s) {
        return s.local_port == dialer->port() && s.remote_port == near->local_port;
    });
    EXPECT(far != sockets.end());
    EXPECT_EQ(far->remote_address, "127.0.0.1");
    EXPECT_EQ(far->bytes, 5000);
}
