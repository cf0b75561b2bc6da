// A program that could not set up its own end: the interface is absent, or the port is taken.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/log_ending.h"
#include "diagnose/rules/network.h"
#include "diagnose/rules/network_clues.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"
#include "net/address.h"
#include "net/variables.h"

#include <algorithm>

namespace swhy::rules {
namespace {

struct BadVariable {
    std::string name;
    std::string value;
    std::string problem;
};

// A site's rows are not at hand here, but such variables are named alike.
net::Syntax syntax_of(const std::string& name)
{
    static const auto table = net::load_variables(Config{});
    for (const net::Variable& row : table.rows)
        if (row.name == name)
            return row.syntax;
    const bool names_interface =
        name.ends_with("_IFNAME") || name.ends_with("_IFACE") || name.ends_with("_INTERFACE");
    return names_interface ? net::Syntax::prefixes : net::Syntax::other;
}

std::vector<BadVariable> bad_variables(const Record& record)
{
    std::vector<BadVariable> bad;
    for (const auto& [name, value] : record.variables)
        if (auto problem = net::value_problem(syntax_of(name), value, record.network.interfaces);
            !problem.empty())
            bad.push_back({name, clip(value, 120), std::move(problem)});
    return bad;
}

// "nccl", "gloo" or "mpi"
std::string runtime_of(const BadVariable& variable)
{
    const std::string word = lower(variable.name.substr(0, variable.name.find('_')));
    return word == "ompi" || word == "prte" ? "mpi" : word == "fi" ? "fabric" : word;
}

std::string line_about(const Story& story, const BadVariable& variable)
{
    const std::string_view value =
        std::string_view(variable.value).substr(variable.value.starts_with('=') ? 1 : 0);
    const std::string line = closing_line_with(story, variable.name);
    return line.empty() ? closing_line_with(story, value.substr(0, value.find(','))) : line;
}

bool step_uses(const Record& record, const BadVariable& variable)
{
    const std::string library = "lib" + runtime_of(variable);
    return contains(join(record.command, " "), variable.name) ||
           std::any_of(record.runtime.libraries.begin(), record.runtime.libraries.end(),
                       [&](const std::string& path) { return base_name(path).starts_with(library); });
}

std::string netif_advice(const Story& story, const Record& record)
{
    Strings options;
    for (const Interface& interface : record.network.interfaces) {
        if (!net::reaches_other_hosts(interface))
            continue;
        const net::Cidr network = net::addresses_of(interface)[0];
        if (std::all_of(story.records.begin(), story.records.end(), [&](const Record* other) {
                return other->network.interfaces.empty() ||
                       net::address_within(other->network.interfaces, network);
            }))
            options.push_back("--netif=" + network.network());
    }
    if (options.empty() || options.size() > 4)
        return "Give the job --netif with a network, which sets the right name on each node. `swhy check` "
               "says which.";
    return format("Give the job {}, which sets the right name on each node.{}", join(options, " or "),
                  options.size() > 1 ? " `swhy check` says which works." : "");
}

Finding blame_variable(const Story& story, const BadVariable& variable, Confidence confidence)
{
    const Record& record = *story.first->record;
    Finding finding = finding_for(story, Kind::net_no_interface, confidence,
                                  format("{} names no usable interface{}", variable.name, on_node(story)));
    Strings nodes;
    for (const Record* other : story.step(record.key.step))
        if (!net::value_problem(syntax_of(variable.name), lookup(other->variables, variable.name),
                                other->network.interfaces)
                 .empty())
            nodes.push_back(other->key.node);
    finding.evidence.push_back(format("The job had {}={}, but on {}, {}.", variable.name, variable.value,
                                      fold_hosts(nodes), variable.problem));
    finding.evidence.push_back(
        format("{} has {}.", record.key.node, net::interface_list(record.network.interfaces)));
    finding.evidence.push_back(failure_sentence(*story.first));
    finding.advice.push_back(format("Unset {}. {}", variable.name, netif_advice(story, record)));
    return finding;
}

struct Holder {
    const Record* record = nullptr;
    const Listener* listener = nullptr;
};

// Other processes of the job that were listening on the node when it failed.
std::vector<Holder> other_listeners(const Story& story)
{
    std::vector<Holder> holders;
    if (!story.first)
        return holders;
    const Failure& failure = *story.first;
    const std::int32_t failed_pid = failure.child ? failure.child->pid : failure.task->pid;
    for (const Record* record : story.records) {
        const bool over =
            record->phase == Phase::ended && story.timeline.at(*record, record->elapsed) < failure.at - 1;
        if (record->key.node != failure.record->key.node || over)
            continue;
        for (const Listener& listener : record->network.listeners)
            if (listener.pid != failed_pid && story.timeline.at(*record, listener.at) <= failure.at + 0.2)
                holders.push_back({record, &listener});
    }
    return holders;
}

// Python's plain bind() names no port, but the traceback above it may.
std::optional<std::uint16_t> port_in_log(const LogMatch& match, const std::vector<Holder>& holders)
{
    if (const auto ports = ports_in(match.line()); !ports.empty())
        return ports.back();
    constexpr std::size_t nearby = 8;
    const Strings& lines = match.log->lines;
    for (std::size_t index = match.index - std::min(match.index, nearby);
         index < std::min(lines.size(), match.index + nearby); ++index)
        for (const Holder& holder : holders)
            if (contains(lines[index], std::to_string(holder.listener->port)))
                return holder.listener->port;
    return std::nullopt;
}

// Another copy of the same program is the usual holder.
std::optional<std::uint16_t> port_of_twin(const Story& story, const std::vector<Holder>& holders)
{
    std::optional<std::uint16_t> port;
    for (const Holder& holder : holders)
        if (holder.listener->program == story.first->program()) {
            if (port && *port != holder.listener->port)
                return std::nullopt;
            port = holder.listener->port;
        }
    return port;
}

// srun's own ports are not the user's to choose.
std::optional<Finding> srun_lacks_port(const Story& story)
{
    const auto line = find_line(story, "cannot establish listening port");
    if (!line || (story.first && story.first->program() != "srun"))
        return std::nullopt;
    Finding finding =
        finding_for(story, Kind::net_port_in_use, Confidence::likely,
                    format("srun found no free port in Slurm's SrunPortRange{}", on_node(story)));
    finding.evidence.push_back(line->quote());
    if (story.first)
        finding.evidence.push_back(failure_sentence(*story.first));
    if (story.first && story.first->record->key.het_job)
        finding.advice.emplace_back("Before Slurm 23.02.5, srun at times says this of a heterogeneous step "
                                    "though ports are free. Submit the job again.");
    finding.advice.emplace_back("Each srun takes several of those ports on its host. Run fewer at once, "
                                "or ask an admin to widen the range.");
    return finding;
}

} // namespace

std::optional<Finding> no_interface(const Story& story)
{
    if (!story.failed)
        return std::nullopt;
    const LogMatch* match = closing_match(story, Kind::net_no_interface);
    // ENODEV has other causes too, so it counts only beside a variable that names an absent interface.
    const std::string no_device = closing_line_with(story, "No such device");
    if (story.first && (match || !no_device.empty() || !ends_in_other_error(story))) {
        // A stale variable in a profile is common, and harms only the runtime that reads it.
        const Record& record = *story.first->record;
        const auto bad = bad_variables(record);
        for (const BadVariable& variable : bad)
            if (const std::string line = line_about(story, variable); !line.empty()) {
                Finding finding = blame_variable(story, variable, Confidence::confirmed);
                finding.evidence.push_back(format("The output says: {}", line));
                return finding;
            }
        const auto used = std::find_if(bad.begin(), bad.end(), [&](const BadVariable& variable) {
            return step_uses(record, variable) ||
                   (match && contains(lower(match->line()), runtime_of(variable)));
        });
        if (match && !bad.empty()) {
            Finding finding = used == bad.end() ? blame_variable(story, bad[0], Confidence::likely)
                                                : blame_variable(story, *used, Confidence::confirmed);
            finding.evidence.push_back(match->quote());
            return finding;
        }
        if (used != bad.end())
            return blame_variable(story, *used, Confidence::likely);
        if (!no_device.empty() && !bad.empty()) {
            Finding finding = blame_variable(story, bad[0], Confidence::likely);
            finding.evidence.push_back(format("The output says: {}", no_device));
            return finding;
        }
    }
    if (!match)
        return std::nullopt;
    Finding finding = finding_for(story, Kind::net_no_interface, Confidence::likely,
                                  "a network interface was not found" + on_node(story));
    finding.evidence.push_back(match->quote());
    if (const Record* record = story.first ? story.first->record : nullptr) {
        finding.evidence.push_back(
            format("{} has {}.", record->key.node, net::interface_list(record->network.interfaces)));
        finding.advice.push_back(netif_advice(story, *record));
    }
    finding.advice.emplace_back("Where a program takes the name as an argument, pass $SWHY_IFACE.");
    return finding;
}

std::optional<Finding> port_in_use(const Story& story)
{
    const LogMatch* match = story.failed ? closing_match(story, Kind::net_port_in_use) : nullptr;
    if (!match)
        return std::nullopt;
    if (auto cause = srun_lacks_port(story))
        return cause;
    const auto holders = other_listeners(story);
    const auto logged = port_in_log(*match, holders);
    const auto port = logged ? logged : port_of_twin(story, holders);
    const auto holder = std::find_if(holders.begin(), holders.end(),
                                     [&](const Holder& other) { return other.listener->port == port; });
    const bool held_here = holder != holders.end();
    Finding finding = finding_for(
        story, Kind::net_port_in_use, logged && held_here ? Confidence::confirmed : Confidence::likely,
        format("{} was already in use{}", port ? format("port {}", *port) : "a port", on_node(story)));
    if (held_here)
        finding.evidence.push_back(format(
            "{} (pid {}), of this same job, began to listen on port {} {}.", holder->listener->program,
            holder->listener->pid, holder->listener->port, when(*holder->record, holder->listener->at)));
    finding.evidence.push_back(match->quote());
    if (story.first)
        finding.evidence.push_back(failure_sentence(*story.first));
    if (held_here)
        finding.advice.push_back(
            format("Let one task on each node listen, or give each its own port, such as $(({} + "
                   "SLURM_LOCALID)).",
                   holder->listener->port));
    else {
        if (port && story.first && story.first->record->traced)
            finding.evidence.emplace_back(
                "No process of this job was listening there, so another job or a service held it.");
        finding.advice.emplace_back(
            "Jobs that share a node share its ports. Take one from the job's id, such as "
            "$((20000 + SLURM_JOB_ID % 10000)), or bind port 0 and pass on what you get.");
    }
    return finding;
}

} // namespace swhy::rules
