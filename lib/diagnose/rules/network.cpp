// Connections that failed, hung or were lost.
#include "diagnose/rules/network.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/log_ending.h"
#include "diagnose/programs.h"
#include "diagnose/rules/network_clues.h"
#include "diagnose/wording.h"
#include "net/address.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>

namespace swhy::rules {
namespace {

constexpr Seconds prompt_exit = 5;      // From a failed connect to the exit, where no log links the two.
constexpr Seconds longest_backoff = 70; // Between two tries of a client that has not given up.
constexpr Seconds hung_after = 10;
constexpr Seconds worth_telling_after = 0.9; // By now TCP has had to ask again.

struct Attempt {
    const Record* record = nullptr;
    const Connection* connection = nullptr;

    Seconds last_look() const
    {
        return record->activity.seen_at > 0 ? record->activity.seen_at : record->elapsed;
    }
    Seconds began() const { return connection->first_failed.value_or(connection->pending_since.value_or(0)); }
    Seconds latest() const
    {
        return std::max(connection->last_failed.value_or(0), connection->pending_since ? last_look() : 0);
    }
    // Since it last worked, if it ever did.
    Seconds lasted() const { return latest() - std::max(began(), connection->last_connected.value_or(0)); }
    bool is_loopback() const
    {
        const auto address = net::parse_address(connection->address);
        return address && address->is_loopback();
    }
    // Unanswered, or redialled up to the last look.
    bool persists(Seconds at_least) const
    {
        const Seconds pause = std::min(longest_backoff, prompt_exit + 2 * lasted());
        const bool redials = connection->failures >= 2 && last_look() - latest() <= pause;
        return (connection->pending_since || redials) && lasted() >= at_least;
    }
};

bool recovered(const Connection& connection)
{
    const Seconds trouble =
        std::max(connection.last_failed.value_or(-1), connection.pending_since.value_or(-1));
    return std::max(connection.last_connected.value_or(-1), connection.connected_elsewhere.value_or(-1)) >
           trouble;
}

// Those that never came right, in the order of the records.
std::vector<Attempt> failed_attempts(const Story& story)
{
    std::vector<Attempt> attempts;
    for (const Record* record : story.records)
        for (const Connection& connection : record->network.connections)
            if ((connection.last_failed || connection.pending_since) && !recovered(connection))
                attempts.push_back({record, &connection});
    return attempts;
}

bool same_target(const Attempt& a, const Attempt& b)
{
    return a.connection->address == b.connection->address && a.connection->port == b.connection->port;
}

Finding report(const Story& story, const Attempt& attempt, Confidence confidence)
{
    const Connection& connection = *attempt.connection;
    const Record& record = *attempt.record;
    // Without the node, so that the workers of an array are one group.
    Finding finding =
        finding_on(record, Kind::net_unreachable, confidence,
                   format("{} reach {}{}", story.running ? "cannot" : "could not",
                          net::endpoint(connection.address, connection.port),
                          connection.interface.empty() ? "" : " through " + connection.interface));
    if (!connection.program.empty())
        finding.process = connection.program;
    for (const Task& task : record.tasks)
        if (task.pid == connection.pid && !record.is_batch())
            finding.task = task.id;
    finding.evidence.push_back(attempt_sentence(story, record, connection));

    Strings others;
    for (const Attempt& other : failed_attempts(story))
        if (same_target(other, attempt) && other.record->key.node != record.key.node)
            others.push_back(other.record->key.node);
    if (!others.empty())
        finding.evidence.push_back(format("{} could not reach it either.", fold_hosts(others)));
    if (connection.error == EHOSTUNREACH || connection.error == EACCES)
        finding.evidence.emplace_back("A firewall gives that answer, and so does a host that is down.");
    else if (connection.error == 0 || connection.error == ETIMEDOUT)
        finding.evidence.emplace_back("A firewall that drops packets has that effect.");
    advise_on_connection(story, record, connection, finding);
    return finding;
}

Seconds end_of(const Failure& failure)
{
    return failure.child ? failure.child->end.at : failure.task->end.value_or(Ending{}).at;
}

bool is_failed_process(const Failure& failure, const Connection& connection)
{
    return connection.pid == failure.task->pid || (failure.child && connection.pid == failure.child->pid);
}

// Its process failed too, as when a worker dies and its launcher then gives up.
bool process_failed(const Attempt& attempt)
{
    const auto& deaths = attempt.record->deaths;
    return std::any_of(deaths.begin(), deaths.end(),
                       [&](const Death& death) { return death.pid == attempt.connection->pid; });
}

// A program that cannot connect exits or aborts; it does not fault, and is not killed.
bool could_follow_from_network(const Failure& failure)
{
    const int signal =
        failure.child ? failure.child->end.signal : failure.task->end.value_or(Ending{}).signal;
    return signal == 0 || signal == SIGABRT || signal == SIGPIPE || signal == SIGALRM || signal == SIGTERM;
}

bool driver_went_away(const Attempt& attempt)
{
    const Connection& connection = *attempt.connection;
    return connection.peer_closed && connection.error == ECONNREFUSED &&
           is_submit_host(*attempt.record, connection.address);
}

// Libraries probe local ports as they start, as hwloc does for X displays. The log is about another host.
bool is_local_probe(const Story& story, const Attempt& attempt)
{
    if (!attempt.is_loopback() || !closing_line_with(story, attempt.connection->address).empty())
        return false;
    const auto logged = endpoint_in_logs(story);
    return is_mpi_daemon(attempt.connection->program) ||
           (logged && logged->port != attempt.connection->port && !Attempt{nullptr, &*logged}.is_loopback());
}

bool was_refused_by(const Record& other, const Attempt& attempt)
{
    if (attempt.connection->error != ECONNREFUSED || attempt.record->key.node == other.key.node ||
        attempt.is_loopback())
        return false;
    const auto address = net::parse_address(attempt.connection->address);
    return address && net::find_holder(other.network.interfaces, *address);
}

// How well an attempt explains the failure: 0 not at all, 3 beyond doubt.
int weigh(const Story& story, const Failure& failure, const Attempt& attempt, bool logged)
{
    const Seconds failed_at = story.timeline.at(*failure.record, end_of(failure));
    const Seconds gap = failed_at - story.timeline.at(*attempt.record, attempt.latest());
    // What began after the failure is its consequence: the peer had gone.
    // A process's ports close a moment before its end is seen.
    const Seconds gone_at = failed_at + (was_refused_by(*failure.record, attempt) ? -same_moment : 0.1);
    if (story.timeline.at(*attempt.record, attempt.began()) > gone_at || driver_went_away(attempt) ||
        is_local_probe(story, attempt))
        return 0;
    const bool own = attempt.record == failure.record && is_failed_process(failure, *attempt.connection);
    if (logged && gap <= longest_backoff)
        return own ? 3 : attempt.is_loopback() && !process_failed(attempt) ? 0 : 1;
    if (attempt.is_loopback() || gap > prompt_exit)
        return 0;
    // A script whose `curl` failed, and that went on to fail with a code of its own, shows no link.
    const bool passed_on = !failure.child || attempt.connection->pid != failure.child->pid ||
                           failure.child->end.signal != 0 ||
                           failure.child->end.code == failure.task->end.value_or(Ending{}).code;
    return own && passed_on ? 2 : attempt.persists(hung_after) ? 1 : 0;
}

std::optional<Finding> from_log_alone(const Story& story, const LogMatch& match)
{
    // The line may be about a try that was repeated, or one that did no harm; the records know better.
    for (const Record* record : story.records)
        for (const Connection& connection : record->network.connections)
            if (connection.last_failed)
                return std::nullopt;
    const auto target = endpoint_in_logs(story);
    Finding finding = finding_for(story, Kind::net_unreachable, Confidence::likely,
                                  target ? "could not reach " + net::endpoint(target->address, target->port)
                                         : "a connection failed");
    finding.evidence.push_back(match.quote());
    const Record* record = story.first ? story.first->record : story.batch();
    if (record && target)
        advise_on_connection(story, *record, *target, finding);
    else if (record && record->submission && !record->submission->interfaces.empty())
        finding.evidence.push_back(format("The address is not recorded. {}, where you submitted, has {}.",
                                          record->submission->host,
                                          net::interface_list(record->submission->interfaces)));
    if (finding.advice.empty())
        finding.advice.emplace_back(
            "`swhy check` shows which networks work. Between nodes, choose one with --netif; "
            "for a driver on the submit host, take its address from `swhy addr`.");
    return finding;
}

std::optional<Finding> explain_failure(const Story& story)
{
    if ((story.first && !could_follow_from_network(*story.first)) || ends_in_other_error(story))
        return std::nullopt;
    const LogMatch* match = closing_match(story, Kind::net_unreachable);
    Attempt best;
    int best_weight = 0;
    for (const Attempt& attempt : story.first ? failed_attempts(story) : std::vector<Attempt>()) {
        const bool logged = match || !closing_line_with(story, attempt.connection->address).empty();
        const int weight = weigh(story, *story.first, attempt, logged);
        const bool later = best.record == attempt.record && attempt.latest() > best.latest();
        if (weight > best_weight || (weight == best_weight && later)) {
            best = attempt;
            best_weight = weight;
        }
    }
    if (!best.record)
        return match ? from_log_alone(story, *match) : std::nullopt;
    Finding finding = report(story, best, best_weight == 3 ? Confidence::confirmed : Confidence::likely);
    finding.evidence.insert(finding.evidence.begin() + 1, failure_sentence(*story.first));
    if (match)
        finding.evidence.push_back(match->quote());
    return finding;
}

// A job that computes while something redials in the background is not held up by that. MPI spins as it
// waits.
bool works_regardless(const Story& story, const Attempt& attempt)
{
    if (story.stall)
        return false;
    for (const Record* record : story.records)
        for (const ProcessState& process : record->activity.processes) {
            const Seconds worked_at =
                story.timeline.at(*record, std::max(process.last_cpu, process.last_data));
            const Seconds settled_at =
                story.timeline.at(*attempt.record, attempt.latest() - attempt.lasted() / 2);
            if (worked_at > settled_at && !(process.mpi && attempt.connection->pending_since))
                return true;
        }
    return false;
}

// The job hangs because a task is gone, and its port with it.
bool dials_ended_task(const Story& story, const Attempt& attempt)
{
    const Seconds began = story.timeline.at(*attempt.record, attempt.began());
    for (const Record* peer : story.step(attempt.record->key.step))
        for (const Task& task : peer->tasks)
            if (task.end && story.timeline.at(*peer, task.end->at) <= began + same_moment &&
                (task.end->failed() || (story.stall && !story.stall->dead_peer.empty())) &&
                was_refused_by(*peer, attempt))
                return true;
    return false;
}

std::optional<Finding> explain_hang(const Story& story)
{
    const LogMatch* match = closing_match(story, Kind::net_unreachable);
    for (const Attempt& attempt : failed_attempts(story)) {
        const Seconds began = story.timeline.at(*attempt.record, attempt.began());
        const auto& stall = story.stall;
        // Some runtimes report the failure, and then wait for good.
        const bool gave_up =
            stall && match && !attempt.is_loopback() &&
            std::abs(story.timeline.at(*attempt.record, attempt.latest()) - stall->since) <= hung_after;
        // It failed all through the time that the job worked, and something else is stuck.
        const bool bystander = stall && began < stall->since - longest_backoff &&
                               (!stall->process || stall->process->wait != Wait::connect);
        if (!gave_up && (!attempt.persists(hung_after) || bystander || works_regardless(story, attempt)))
            continue;
        if (story.stall && dials_ended_task(story, attempt))
            continue;
        const bool waits = attempt.connection->pending_since.has_value();
        Finding finding = report(story, attempt, waits ? Confidence::confirmed : Confidence::likely);
        if (story.timed_out())
            finding.evidence.insert(
                finding.evidence.begin() + 1,
                "The job made no progress from then to its time limit, so more time would not help.");
        if (gave_up)
            finding.evidence.push_back(match->quote());
        return finding;
    }
    return std::nullopt;
}

// When the process that held the connection ended, if that is known.
std::optional<Seconds> end_of_holder(const Record& record, const Connection& connection)
{
    for (const Death& death : record.deaths)
        if (death.pid == connection.pid)
            return death.end.at;
    for (const Task& task : record.tasks)
        if (task.pid == connection.pid && task.end)
            return task.end->at;
    return record.phase == Phase::ended ? std::optional(record.elapsed) : std::nullopt;
}

bool was_cut_off(const Record& record, const Connection& connection)
{
    if (!connection.peer_closed || !is_submit_host(record, connection.address))
        return false;
    // A server closes a short connection when it has answered.
    const bool was_session =
        !connection.last_connected || *connection.peer_closed - *connection.last_connected >= 1;
    const auto end = end_of_holder(record, connection);
    const Seconds last_try = std::max(*connection.peer_closed, connection.last_failed.value_or(0));
    return was_session && end && *end >= *connection.peer_closed - 0.2 && *end - last_try <= prompt_exit;
}

} // namespace

std::optional<Finding> unreachable(const Story& story)
{
    if (story.running || story.timed_out())
        return explain_hang(story);
    return story.failed ? explain_failure(story) : std::nullopt;
}

std::vector<Finding> connection_trouble(const Story& story)
{
    constexpr std::size_t most = 5;
    std::vector<Attempt> told;
    std::vector<Finding> findings;
    for (const Attempt& attempt : failed_attempts(story)) {
        const bool over = story.running && attempt.record->phase != Phase::running;
        if (over || !attempt.persists(worth_telling_after) || findings.size() == most ||
            std::any_of(told.begin(), told.end(),
                        [&](const Attempt& other) { return same_target(other, attempt); }))
            continue;
        told.push_back(attempt);
        findings.push_back(report(story, attempt, Confidence::confirmed));
    }
    return findings;
}

std::optional<Finding> lost_driver(const Story& story)
{
    if (story.running || ends_in_other_error(story) ||
        (story.first && !could_follow_from_network(*story.first)))
        return std::nullopt;
    for (const Record* record : story.records)
        for (const Connection& connection : record->network.connections) {
            // A driver that has finished closes its connections too; only a worker that fails or redials
            // expected more.
            const auto is_its = [&](const Death& death) { return death.pid == connection.pid; };
            const bool script_chose = story.first && story.first->record->is_batch() && !story.first->child &&
                                      story.first->task->pid != connection.pid &&
                                      std::none_of(record->deaths.begin(), record->deaths.end(), is_its);
            const bool gave_up = story.failed && !script_chose;
            if (!gave_up && connection.last_failed <= connection.peer_closed)
                continue;
            if (!was_cut_off(*record, connection) || (story.first && story.first->record != record) ||
                (story.first && end_of(*story.first) < *connection.peer_closed - 0.2))
                continue;
            const Submission& submission = *record->submission;
            Finding finding = finding_on(*record, Kind::net_unreachable, Confidence::likely,
                                         format("lost the connection to the driver on {}", submission.host));
            if (!connection.program.empty())
                finding.process = connection.program;
            finding.evidence.push_back(
                format("{}, where you submitted, closed the connection to {} {}, and {} ended "
                       "just after.",
                       submission.host, net::endpoint(connection.address, connection.port),
                       when(*record, *connection.peer_closed), finding.process.value_or("the worker")));
            if (!submission.driver.empty())
                finding.evidence.push_back(format("The job was submitted there by {} (pid {}).",
                                                  submission.driver, submission.driver_pid));
            finding.advice.push_back(
                format("Unless the driver had finished, look at why it ended: a closed session, "
                       "or a limit on {}. Run it in a job of its own to be safe from both.",
                       submission.host));
            return finding;
        }
    return std::nullopt;
}

} // namespace swhy::rules
