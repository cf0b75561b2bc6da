#include "diagnose/diagnose.h"
#include "diagnose/rules/network.h"
#include "unit.h"

#include <cerrno>
#include <csignal>

using namespace swhy;

namespace {

constexpr std::int32_t task_pid = 100;

std::vector<Interface> host(int number, const std::string& fabric)
{
    return {{fabric, {format("198.51.100.{}/24", number)}, true},
            {"lo", {"127.0.0.1/8"}, true},
            {"mgmt0", {format("192.0.2.{}/24", number)}, true}};
}

// One step, whose task on n1 exits 1 after 100 s.
struct Job {
    Evidence evidence{.job = "7"};
    Signatures signatures = load_signatures({});

    Job()
    {
        evidence.records.reserve(2);
        add_node(1).tasks[0].end = Ending{100, 1};
    }

    Record& add_node(int number)
    {
        Record record{.key = {.job = 7, .step = "0", .node = format("n{}", number)},
                      .phase = Phase::ended,
                      .elapsed = 100};
        record.submission = Submission{.host = "login", .driver = "R", .interfaces = host(10, "enp1s0f1np1")};
        record.network.interfaces = host(number, "ens5");
        record.tasks = {{static_cast<std::uint32_t>(number - 1), task_pid, "solver", Ending{100}}};
        record.activity.seen_at = 99;
        record.traced = true;
        return evidence.records.emplace_back(record);
    }

    Record& n1() { return evidence.records[0]; }

    Connection& dial(const std::string& address, Seconds failed_at, int error = EHOSTUNREACH)
    {
        return n1().network.connections.emplace_back(Connection{.address = address,
                                                                .port = 5555,
                                                                .interface = "mgmt0",
                                                                .program = "solver",
                                                                .pid = task_pid,
                                                                .failures = 1,
                                                                .error = error,
                                                                .first_failed = failed_at,
                                                                .last_failed = failed_at});
    }

    void log(Strings lines) { evidence.logs = {{"slurm-7.out", std::move(lines)}}; }

    void keep_running()
    {
        n1().phase = Phase::running;
        n1().tasks[0].end.reset();
        evidence.slurm = SlurmJob{.state = "RUNNING"};
    }

    Story story() const { return {evidence, signatures}; }
};

std::string told(const std::optional<Finding>& finding)
{
    if (!finding)
        return "nothing";
    return format("{}: {} {} {}", name_of(finding->confidence), finding->summary,
                  join(finding->evidence, " "), join(finding->advice, " "));
}

} // namespace

TEST(a_worker_that_dials_the_submit_host_gets_its_other_address)
{
    Job job;
    job.dial("192.0.2.10", 99.8);
    EXPECT_HAS(told(rules::unreachable(job.story())),
               "likely: could not reach 192.0.2.10:5555 through mgmt0");
    job.log({"Error in dial(sock, url = url) :", "  15 | Destination unreachable", "Execution halted"});
    const std::string text = told(rules::unreachable(job.story()));
    EXPECT_HAS(text, "confirmed");
    EXPECT_HAS(text, "Have the driver (R) give its workers 198.51.100.10:5555");
    EXPECT_LACKS(text, "--netif=");
}

TEST(a_task_that_dials_a_node_gets_the_other_network)
{
    Job job;
    job.add_node(2);
    job.dial("192.0.2.2", 99.8);
    EXPECT_HAS(told(rules::unreachable(job.story())), "--netif=198.51.100.0/24");
    job.n1().network.pinning = Pinning{.cidr = "198.51.100.0/24"};
    EXPECT_HAS(told(rules::unreachable(job.story())), "$SWHY_FIRST_ADDR");
    job.n1().network.connections[0].error = ECONNREFUSED;
    EXPECT_HAS(told(rules::unreachable(job.story())), "Nothing was seen to listen on port 5555 of n2");
}

TEST(a_connect_that_came_right_is_no_cause)
{
    for (const auto success : {&Connection::last_connected, &Connection::connected_elsewhere}) {
        Job job;
        job.log({"connection refused, retrying"});
        job.dial("192.0.2.10", 99).*success = 99.5;
        EXPECT_EQ(told(rules::unreachable(job.story())), "nothing");
    }
}

TEST(a_harmless_failed_connect_is_no_cause)
{
    Job long_before, local, other_process, other_error, crash;
    long_before.dial("192.0.2.10", 2);
    local.dial("127.0.0.1", 99.9, ECONNREFUSED);
    other_process.dial("192.0.2.10", 99.9).pid = 555;
    other_error.dial("192.0.2.10", 99.9);
    other_error.log({"telemetry: No route to host", "Traceback (most recent call last):", "KeyError: 'x'"});
    crash.dial("192.0.2.10", 99.9);
    crash.n1().tasks[0].end = Ending{100, 0, SIGSEGV};
    for (const Job* job : {&long_before, &local, &other_process, &other_error, &crash})
        EXPECT_EQ(told(rules::unreachable(job->story())), "nothing");
}

TEST(connects_that_fail_because_a_peer_died_are_no_cause)
{
    Job job;
    job.dial("198.51.100.2", 99.9, ECONNREFUSED);
    job.add_node(2).tasks[0].end = Ending{97, 3};
    job.log({"ConnectionRefusedError: [Errno 111] Connection refused"});
    EXPECT_EQ(told(rules::unreachable(job.story())), "nothing");
}

TEST(without_the_tracer_the_log_is_enough_for_likely)
{
    Job job;
    job.n1().traced = false;
    job.log({"connect to 192.0.2.10 port 8786 failed: No route to host"});
    EXPECT_HAS(told(rules::unreachable(job.story())), "likely: could not reach 192.0.2.10:8786");
    EXPECT_HAS(told(rules::unreachable(job.story())), "198.51.100.10:8786");
}

TEST(advice_to_use_netif_says_where_the_mode_makes_it_do_nothing)
{
    Job job;
    job.dial("192.0.2.2", 99.9);
    job.add_node(2);
    const auto advice = [&] { return join(diagnose(job.evidence, job.signatures).cause.advice, " "); };
    EXPECT_HAS(advice(), "--netif=198.51.100.0/24");
    EXPECT_LACKS(advice(), "no effect");
    job.n1().record_only = true;
    EXPECT_HAS(advice(), "in which --netif has no effect");
    job.n1().network.connections.clear();
    EXPECT_LACKS(advice(), "--netif");

    job.evidence.records.clear();
    job.evidence.slurm = SlurmJob{.state = "FAILED", .exit_code = 1};
    job.log({"error: connect: No route to host"});
    EXPECT_HAS(advice(), "--netif works only where swhy's plugin is loaded");
}

TEST(redialling_hangs_a_job_only_if_nothing_else_works)
{
    Job job;
    job.keep_running();
    Connection& connection = job.dial("192.0.2.10", 98);
    connection.first_failed = 1;
    connection.failures = 40;
    job.n1().activity.processes = {{.pid = task_pid, .wait = Wait::events, .last_cpu = 1}};
    EXPECT_HAS(told(rules::unreachable(job.story())), "40 times");
    job.n1().activity.processes[0] = {.pid = task_pid, .wait = Wait::running, .cpu = 98, .last_cpu = 99};
    EXPECT_EQ(told(rules::unreachable(job.story())), "nothing");
    EXPECT_EQ(rules::connection_trouble(job.story()).size(), 1);
    connection.last_failed = 5;
    EXPECT_EQ(rules::connection_trouble(job.story()).size(), 0);
}

TEST(an_unanswered_connect_is_a_hang)
{
    Job job;
    job.keep_running();
    job.n1().network.connections = {
        {.address = "192.0.2.10", .port = 7000, .pid = task_pid, .pending_since = 98.5}};
    EXPECT_EQ(told(rules::unreachable(job.story())), "nothing");
    job.n1().network.connections[0].pending_since = 39;
    EXPECT_HAS(told(rules::unreachable(job.story())), "had no answer in 60 s");
}

TEST(workers_that_end_with_their_connection_lost_their_driver)
{
    Job job;
    job.n1().network.connections = {{.address = "198.51.100.10",
                                     .port = 5555,
                                     .pid = task_pid,
                                     .last_connected = 1,
                                     .peer_closed = 99.5}};
    Connection& connection = job.n1().network.connections[0];
    EXPECT_HAS(told(rules::lost_driver(job.story())), "lost the connection to the driver on login");
    // A command of the script that talked to that host and ended well is no worker.
    Job script = job;
    script.n1().key.step = "batch";
    EXPECT_HAS(told(rules::lost_driver(script.story())), "lost the connection");
    script.n1().network.connections[0].pid = task_pid + 1;
    EXPECT_EQ(told(rules::lost_driver(script.story())), "nothing");
    job.n1().tasks[0].end = Ending{100};
    EXPECT_EQ(told(rules::lost_driver(job.story())), "nothing");
    connection.last_failed = 99.8;
    EXPECT_HAS(told(rules::lost_driver(job.story())), "lost the connection");
    connection.last_failed.reset();
    job.n1().tasks[0].end = Ending{100, 1};
    connection.last_connected = 99.4;
    EXPECT_EQ(told(rules::lost_driver(job.story())), "nothing");
    connection.last_connected = 1;
    connection.peer_closed = 20;
    EXPECT_EQ(told(rules::lost_driver(job.story())), "nothing");
}

TEST(a_variable_is_blamed_only_where_it_was_used)
{
    Job job;
    job.n1().variables["NCCL_SOCKET_IFNAME"] = "eth9";
    EXPECT_EQ(told(rules::no_interface(job.story())), "nothing");
    job.n1().runtime.libraries = {"/usr/lib/libnccl.so.2"};
    job.log({"ValueError: bad shape"});
    EXPECT_EQ(told(rules::no_interface(job.story())), "nothing");
    job.log({"n1:100:100 [0] NCCL WARN Bootstrap : no socket interface found"});
    EXPECT_HAS(told(rules::no_interface(job.story())),
               "confirmed: NCCL_SOCKET_IFNAME names no usable interface on n1");
    EXPECT_HAS(told(rules::no_interface(job.story())), "eth9 does not exist");
}

TEST(a_taken_port_names_its_holder)
{
    Job job;
    job.log({"OSError: [Errno 98] Address already in use (while attempting to bind on address ('', 29500))"});
    EXPECT_HAS(told(rules::port_in_use(job.story())), "likely: port 29500 was already in use on n1");
    job.n1().network.listeners = {{29500, "solver", 101, 99}};
    EXPECT_HAS(told(rules::port_in_use(job.story())), "confirmed: port 29500");
    EXPECT_HAS(told(rules::port_in_use(job.story())), "solver (pid 101), of this same job");
    job.log({"bind: Address already in use"});
    EXPECT_HAS(told(rules::port_in_use(job.story())), "likely: port 29500");
    job.log({"Address already in use; trying the next port", "ZeroDivisionError: division by zero"});
    EXPECT_EQ(told(rules::port_in_use(job.story())), "nothing");
}

TEST(a_local_probe_is_not_the_connection_that_the_log_tells_of)
{
    Job job;
    job.dial("127.0.0.1", 99, ECONNREFUSED);
    job.log({"connect() to 127.0.0.1:5555 failed: Connection refused"});
    EXPECT_HAS(told(rules::unreachable(job.story())), "could not reach 127.0.0.1:5555");
    job.log({"connect() to 198.51.100.2:1024 failed: Connection refused"});
    EXPECT_LACKS(told(rules::unreachable(job.story())), "127.0.0.1");
}

TEST(a_refusal_by_the_node_that_failed_just_then_is_its_consequence)
{
    const auto told_at = [](Seconds refused_at) {
        Job job;
        job.add_node(2).network.connections.push_back(job.dial("198.51.100.1", refused_at, ECONNREFUSED));
        job.n1().network.connections.clear();
        job.log({"connect() to 198.51.100.1:5555 failed: Connection refused"});
        return told(rules::unreachable(job.story()));
    };
    EXPECT_EQ(told_at(99.99), "nothing");
    EXPECT_HAS(told_at(95), "could not reach 198.51.100.1:5555");
}
