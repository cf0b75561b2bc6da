#include "net/check.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "base/json.h"
#include "base/process.h"
#include "config/built_in.h"
#include "net/dialer.h"
#include "net/interfaces.h"
#include "net/ranking.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <functional>
#include <spawn.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace swhy::net {
namespace {

constexpr std::string_view marker = "swhy-probe ";
constexpr Seconds patience = 40; // For a node to report, after the last one did.
constexpr Seconds probe_lifetime = 240;

// A probe sends two: what its node has, and then how its calls went.
struct Message {
    std::string job;
    std::string nodes; // Of the step.
    Mode mode = Mode::on;
    std::optional<CheckedHost> hello;
    std::vector<Call> calls;
};

void describe(Fields& field, Message& message)
{
    field("job", message.job)("nodes", message.nodes)("mode", message.mode);
    field("hello", message.hello)("calls", message.calls);
}

// srun keeps lines of different tasks apart only up to 1 KiB, so a message goes in pieces, ended by a full
// stop.
Status send_message(const std::string& name, const Message& message)
{
    constexpr std::size_t piece = 600;
    const std::string text = to_base64(encode_json(message)) + ".";
    Status sent = Done{};
    for (std::size_t start = 0; sent && start < text.size(); start += piece)
        sent = write_all(STDOUT_FILENO, format("{}{} {}\n", marker, name, text.substr(start, piece)));
    return sent;
}

// Returns false at the end of the stream.
bool read_lines(int fd, std::string& partial, const std::function<void(std::string_view)>& on_line)
{
    char block[16 * kibibyte];
    const ssize_t count = read(fd, block, sizeof block);
    if (count <= 0)
        return count < 0 && (errno == EINTR || errno == EAGAIN);
    partial.append(block, count);
    const std::size_t whole = partial.rfind('\n') + 1;
    for (const std::string_view line : split(std::string_view(partial).substr(0, whole), '\n'))
        on_line(line);
    partial.erase(0, partial.size() > mebibyte ? partial.size() : whole);
    return true;
}

std::vector<Interface> interfaces_to_try(const Config& config)
{
    std::vector<Interface> left = list_interfaces(), ordered;
    for (Interface& interface : left)
        std::erase_if(interface.addresses, [&](const std::string& text) {
            const auto own = parse_cidr(text);
            return !own || own->address.is_link_local() || is_excluded(interface, *own, config);
        });
    while (const Interface* best = find_interface(left, rank_interfaces(left, config, "").interface)) {
        ordered.push_back(*best);
        left.erase(left.begin() + (best - left.data()));
    }
    return ordered;
}

bool sets_size(const std::string& option)
{
    return option.starts_with("-N") || option.starts_with("-n") || option.starts_with("-w") ||
           option.starts_with("-F") || option.starts_with("--node") || option.starts_with("--ntasks") ||
           option.starts_with("--jobid");
}

// Whether the next word belongs to this option. Those listed take no value, or take it only after "=".
bool takes_value(const std::string& option)
{
    if (!option.starts_with("--"))
        return option.size() == 2 && option[0] == '-' && !contains("EhHIkKlOQsuvVXZ", option.substr(1));
    static const Strings flags = {"contiguous",    "disable-status",
                                  "exact",         "exclusive",
                                  "immediate",     "kill-on-bad-exit",
                                  "label",         "multi-prog",
                                  "nice",          "no-kill",
                                  "overcommit",    "overlap",
                                  "oversubscribe", "preserve-env",
                                  "propagate",     "pty",
                                  "quiet",         "quit-on-interrupt",
                                  "reboot",        "spread-job",
                                  "test-only",     "unbuffered",
                                  "use-min-nodes", "verbose",
                                  "whole",         "x11"};
    return !contains(option, "=") && !contains(flags, option.substr(2));
}

Strings srun_arguments(const Config& config, const Strings& options, const std::string& token,
                       const Strings& command)
{
    Strings arguments{"srun", "--job-name=swhy-check"};
    if (std::getenv("SLURM_JOB_ID"))
        arguments.emplace_back("--overlap");
    else {
        arguments.emplace_back("--time=5");
        if (std::none_of(options.begin(), options.end(), sets_size))
            arguments.emplace_back("--nodes=1-2");
    }
    arguments.insert(arguments.end(), options.begin(), options.end());
    // After the user's, which may be pasted from a real job, so that these win.
    arguments.insert(arguments.end(),
                     {"--input=all", "--output=all", "--error=all", "--wait=0",
                      format("{}/swhy-probe", built_in::helper_folder), real_path(config.path), token});
    arguments.insert(arguments.end(), command.begin(), command.end());
    return arguments;
}

// In the caller's process group, so that Ctrl-C takes a waiting job out of the queue.
Result<pid_t> start_srun(const Strings& arguments, int channel)
{
    std::vector<char*> pointers;
    for (const std::string& argument : arguments)
        pointers.push_back(const_cast<char*>(argument.c_str()));
    pointers.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    pid_t pid = 0;
    errno = posix_spawnp(&pid, pointers[0], &actions, nullptr, pointers.data(), environ);
    const Result<pid_t> result = errno == 0 ? Result<pid_t>(pid) : system_error("cannot run srun");
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

class Session {
public:
    Session(Dialer dialer, Fd channel, CheckedHost self)
        : dialer_(std::move(dialer)), channel_(std::move(channel))
    {
        report_.hosts.push_back(std::move(self));
    }

    // Until every probe has reported, srun has ended, or nodes have been silent for too long.
    void run();
    void hang_up() { shutdown(channel_.get(), SHUT_WR); }
    bool complete() const { return !nodes_.empty() && results_.size() == nodes_.size() && dialer_.idle(); }
    bool began() const { return !nodes_.empty(); }
    std::string silent_nodes() const;
    CheckReport finish();

private:
    void take_line(std::string_view line);
    void send_plan();

    Dialer dialer_;
    Fd channel_;
    std::string outgoing_;
    std::optional<Deadline> deadline_;
    StringMap pieces_;
    Strings nodes_;
    std::map<std::string, CheckedHost> hellos_;
    std::map<std::string, std::vector<Call>> results_;
    Survey survey_;
    CheckReport report_;
};

void Session::run()
{
    std::string partial;
    while (!complete() && !(deadline_ && deadline_->passed() && dialer_.idle())) {
        std::vector<pollfd> channel{
            {channel_.get(), static_cast<short>(POLLIN | (outgoing_.empty() ? 0 : POLLOUT)), 0}};
        dialer_.turn(channel);
        if (channel[0].revents & POLLOUT)
            outgoing_.erase(0, std::max<ssize_t>(0, send(channel_.get(), outgoing_.data(), outgoing_.size(),
                                                         MSG_NOSIGNAL | MSG_DONTWAIT)));
        if ((channel[0].revents & ~POLLOUT) &&
            !read_lines(channel_.get(), partial, [&](std::string_view line) { take_line(line); }))
            return;
    }
}

void Session::take_line(std::string_view line)
{
    const auto parts = words(after(line, marker));
    if (parts.size() != 2)
        return;
    const std::string name(parts[0]);
    std::string& text = pieces_[name].append(parts[1]);
    if (!text.ends_with('.'))
        return;
    text.pop_back();
    const auto document = parse_json(from_base64(std::exchange(text, "")).value_or(""));
    auto message = document ? decode<Message>(*document) : document.error();
    if (!message)
        return;
    deadline_.emplace(patience);
    if (nodes_.empty()) {
        nodes_ = expand_hosts(message->nodes);
        report_.job = message->job;
        report_.mode = message->mode;
    }
    if (!message->hello)
        results_[name] = std::move(message->calls);
    else if (hellos_.emplace(name, std::move(*message->hello)).second && hellos_.size() == nodes_.size())
        send_plan();
}

void Session::send_plan()
{
    for (const std::string& node : nodes_)
        report_.hosts.push_back(hellos_[node]);
    std::vector<Host> hosts;
    for (const CheckedHost& checked : report_.hosts)
        hosts.push_back(checked.host);
    survey_ = plan_survey(std::move(hosts));
    dialer_.dial(survey_.calls[0]);
    for (std::size_t node = 1; node < survey_.hosts.size(); ++node)
        outgoing_ +=
            format("{} {}\n", survey_.hosts[node].name, encode_json(Message{.calls = survey_.calls[node]}));
}

std::string Session::silent_nodes() const
{
    Strings silent;
    for (const std::string& node : nodes_)
        if (survey_.hosts.empty() ? !hellos_.contains(node) : !results_.contains(node))
            silent.push_back(node);
    return fold_hosts(silent);
}

CheckReport Session::finish()
{
    survey_.calls[0] = dialer_.finished();
    for (std::size_t node = 1; node < survey_.hosts.size(); ++node)
        survey_.calls[node] = results_[survey_.hosts[node].name];
    report_.survey = judge_survey(survey_);
    return report_;
}

} // namespace

Status check_srun_options(const Strings& options)
{
    bool wants_value = false;
    for (const std::string& word : options) {
        if (!word.starts_with('-') && !wants_value)
            return Error{
                format("\"{}\" is no option of srun; a command goes after --", printable(clip(word, 60)))};
        wants_value = takes_value(word);
    }
    return Done{};
}

Result<CheckReport> run_check(const Config& config, const Strings& srun_options, const Strings& command)
{
    std::uint64_t random = wall_now();
    std::ignore = getrandom(&random, sizeof random, GRND_NONBLOCK);
    const std::string token = format("{:x}", random);
    auto dialer = Dialer::open(token, host_name());
    if (!dialer)
        return dialer.error();
    CheckedHost self{{host_name(), dialer->port(), interfaces_to_try(config)},
                     runtime::check_node(config, current_environment(), command)};

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return system_error("cannot make a socket for srun");
    Session session(std::move(*dialer), Fd(ends[0]), std::move(self));
    const auto srun = start_srun(srun_arguments(config, srun_options, token, command), Fd(ends[1]).get());
    if (!srun)
        return srun.error();
    session.run();
    session.hang_up();
    if (!session.complete())
        kill(*srun, SIGTERM);
    std::ignore = wait_or_kill(*srun, Deadline(10));
    if (!session.began())
        return Error{"the check did not run: srun started no probe"};
    if (!session.complete())
        return Error{format("the check did not finish: {} did not report", session.silent_nodes())};

    CheckReport report = session.finish();
    std::vector<runtime::NodeCheck> nodes;
    for (std::size_t node = 1; node < report.hosts.size(); ++node)
        nodes.push_back(report.hosts[node].runtime);
    for (Finding& finding : runtime::compare_checks(config, report.hosts[0].runtime, nodes))
        report.survey.findings.push_back(std::move(finding));
    return report;
}

Status run_probe(const Config& config, const std::string& token, const Strings& command)
{
    const Environment environment = current_environment();
    const std::string name = lookup(environment, "SLURMD_NODENAME");
    if (name.empty())
        return Error{"this is the part of `swhy check` that runs on nodes; run that instead"};
    if (lookup(environment, "SLURM_LOCALID") != "0")
        return Done{};
    auto dialer = Dialer::open(token, name);
    if (!dialer)
        return dialer.error();
    const CheckedHost self{
        {name, dialer->port(), interfaces_to_try(config), lookup(environment, "SWHY_CIDR")},
        runtime::check_node(config, environment, command)};
    Status sent =
        send_message(name, {lookup(environment, "SLURM_JOB_ID"), lookup(environment, "SLURM_STEP_NODELIST"),
                            config.mode_in(lookup(environment, "SLURM_JOB_PARTITION")), self});

    bool dialling = false;
    const auto take_plan = [&](std::string_view line) {
        if (!line.starts_with(name + " "))
            return;
        dialer->dial(decode<Message>(parse_json(line.substr(name.size())).value_or({})).value_or({}).calls);
        dialling = true;
    };
    // It answers the others until the submit host hangs up.
    std::string partial;
    for (const Deadline deadline(probe_lifetime); sent && !deadline.passed();) {
        std::vector<pollfd> input{{STDIN_FILENO, POLLIN, 0}};
        dialer->turn(input);
        if (input[0].revents && !read_lines(STDIN_FILENO, partial, take_plan))
            break;
        if (dialling && dialer->idle()) {
            sent = send_message(name, {.calls = dialer->finished()});
            dialling = false;
        }
    }
    return sent;
}

void describe(Fields& field, CheckedHost& checked)
{
    describe(field, checked.host);
    field("runtime", checked.runtime);
}

void describe(Fields& field, CheckReport& report)
{
    field("job", report.job)("mode", report.mode)("hosts", report.hosts)("networks", report.survey.networks);
    field("netif", report.survey.netif)("driver_address", report.survey.driver_address);
    field("driver_netif", report.survey.driver_netif)("findings", report.survey.findings);
}

} // namespace swhy::net
