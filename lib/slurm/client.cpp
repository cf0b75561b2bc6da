#include "slurm/client.h"

#include "base/format.h"
#include "base/process.h"
#include "slurm/limits.h"
#include "slurm/partitions.h"

#include <algorithm>
#include <cerrno>

namespace swhy::slurm {
namespace {

static_assert(not_here == ENOENT);

// A job's name may hold line breaks, and so imitate the lines of another user's job. The true owner's line
// is then in the text too.
Result<Jobs> with_one_owner(Jobs jobs)
{
    std::map<std::uint32_t, std::uint32_t> owners;
    for (const Job& job : jobs)
        if (!job.stand_in && owners.try_emplace(job.family(), job.owner).first->second != job.owner)
            return Error{"Slurm's answer names several owners for one job"};
    return jobs;
}

Result<std::string> ask_accounting(const Client& client, Strings selection)
{
    const auto ask_with = [&](std::string_view newer_columns) {
        Strings arguments{
            "sacct", "--parsable2", format("--delimiter={}", column_mark),
            format("--format=JobID,JobIDRaw,UID,User,State,ExitCode,Reason,NodeList,Submit,End,"
                   "Elapsed,Timelimit,TotalCPU,Partition,Account,QOS,ReqTRES,Constraints,WorkDir,JobName{}",
                   newer_columns)};
        arguments.insert(arguments.end(), selection.begin(), selection.end());
        return client.ask(std::move(arguments));
    };
    // sacct refuses a column that it lacks before it contacts anything.
    for (const char* columns : {",FailedNode,StdOut,StdErr,SubmitLine", ",SubmitLine"})
        if (auto text = ask_with(columns); text || !contains(text.error().message, "Invalid field"))
            return text;
    return ask_with("");
}

} // namespace

Result<std::string> Client::ask(Strings arguments) const
{
    Environment environment = current_environment();
    std::erase_if(environment, [](const auto& entry) {
        const std::string& name = entry.first;
        return name.starts_with("SQUEUE_") || name.starts_with("SACCT_") || name.starts_with("SINFO_") ||
               name.starts_with("SCONTROL_") || name == "SLURM_CLUSTERS" || name == "SLURM_JSON" ||
               name == "SLURM_YAML";
    });
    environment["SLURM_TIME_FORMAT"] = "%s";
    environment["SLURM_BITSTR_LEN"] = "0";
    if (!cluster.empty() && arguments[0] != "sacctmgr")
        arguments.insert(arguments.begin() + 1, "--clusters=" + cluster);
    const std::string program = arguments[0];
    auto output = run({.arguments = std::move(arguments),
                       .timeout = timeout,
                       .environment = std::move(environment),
                       .output_limit = 512 * mebibyte});
    if (!output)
        return output.error();
    if (output->succeeded())
        return std::move(output->out);

    const auto lines = split(trim(output->err.empty() ? output->out : output->err), '\n');
    const std::string said = lines.empty() ? "it failed" : clip(trim(lines.back()), 200);
    if (contains(said, "accounting storage is disabled"))
        return Error{"this cluster keeps no accounting", not_here};
    if (contains(said, "configuration source"))
        return Error{"Slurm is not set up on this host", not_here};
    return Error{said.starts_with(program) ? said : format("{}: {}", program, said)};
}

Result<Jobs> Client::controller(std::uint32_t id) const
{
    const auto text = ask({"scontrol", "--all", "show", "job", std::to_string(id)});
    if (!text)
        return contains(text.error().message, "Invalid job id") ? Result<Jobs>(Jobs()) : text.error();
    Jobs jobs = parse_controller(*text);
    for (const std::string_view line : split(*text, '\n'))
        if (trim(line).starts_with("UserId=") && !jobs.empty() &&
            parse_integer<std::uint32_t>(after(line, "(", ")")) != jobs[0].owner)
            return Error{"Slurm's answer names several owners for one job"};
    return jobs;
}

Result<Jobs> Client::queue(std::uint32_t user) const
{
    const auto text = ask({"squeue", "--noheader", "--all", "--states=all", format("--user={}", user),
                           format("--format={}", queue_format)});
    if (!text)
        return text.error();
    Jobs jobs = parse_queue(*text);
    std::erase_if(jobs, [&](const Job& job) { return job.owner != user; });
    return jobs;
}

Result<Jobs> Client::accounting(const std::vector<std::uint32_t>& ids) const
{
    Strings list;
    for (const std::uint32_t id : ids)
        list.push_back(std::to_string(id));
    const auto text = ask_accounting(*this, {"--jobs=" + join(list, ",")});
    if (!text)
        return text.error();
    return with_one_owner(parse_accounting(*text));
}

Result<Jobs> Client::history(std::uint32_t user, UnixMillis since) const
{
    const UnixMillis minutes = std::max<UnixMillis>(wall_now() - since, 0) / 60'000 + 1;
    const auto text = ask_accounting(
        *this, {"--allocations", format("--user={}", user), format("--starttime=now-{}minutes", minutes)});
    if (!text)
        return text.error();
    Jobs jobs = parse_accounting(*text);
    std::erase_if(jobs, [&](const Job& job) { return job.stand_in || job.owner != user; });
    return jobs;
}

StringMap Client::down_nodes(const std::string& nodes) const
{
    const std::string text = ask({"sinfo", "--noheader", "--all", "--Node", "--list-reasons",
                                  "--nodes=" + nodes, format("--format=%N{}%E", column_mark)})
                                 .value_or("");
    StringMap down;
    for (const std::string_view line : split(text, '\n'))
        if (const auto columns = split(line, column_mark); columns.size() == 2)
            down.emplace(columns[0], columns[1]);
    return down;
}

Policy Client::policy(std::string user_name) const
{
    Policy policy{.asked_at = wall_now(), .user = std::move(user_name)};
    // Without --all, Slurm leaves out those that are hidden, or closed to the caller's groups.
    const auto shown = ask({"scontrol", "--oneliner", "show", "partition"});
    const auto all = shown ? ask({"scontrol", "--all", "--oneliner", "show", "partition"}) : shown;
    if (!all)
        return policy;
    // sinfo would not tell MemSpecLimit.
    const auto nodes = ask({"scontrol", "--all", "--oneliner", "show", "nodes"});
    const StringMap config = nodes ? settings().value_or({}) : StringMap();
    policy.partitions = parse_partitions(*all, nodes ? *nodes : "", config);
    take_node_states(nodes ? *nodes : "", policy);
    for (Partition& partition : policy.partitions)
        partition.open &= contains(*shown, format("PartitionName={} ", partition.name));
    policy.reservations = parse_reservations(
        ask({"scontrol", "--oneliner", "show", "reservation"}).value_or(""), policy.partitions);
    policy.enforces_limits = contains(lookup(config, "AccountingStorageEnforce"), "limits");
    policy.cluster = lookup(config, "ClusterName");
    return policy;
}

void Client::add_limits(std::uint32_t user, Policy& policy) const
{
    if (policy.enforces_limits)
        take_limits(
            ask({"scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc,qos", "users=" + policy.user})
                .value_or(""),
            user, policy);
}

void Client::add_details(Policy& policy) const
{
    const auto show = [&](Strings selection) {
        selection.insert(selection.begin(), {"sacctmgr", "--noheader", "--parsable2", "show"});
        return ask(std::move(selection));
    };
    if (policy.qos.empty())
        return;
    const auto details = show({"qos", format("format={}", qos_columns)});
    if (!details)
        return;
    take_qos_details(*details, policy);
    take_qos_choices(show({"association", "user=" + policy.user, "cluster=" + policy.cluster,
                           format("format={}", choice_columns)})
                         .value_or(""),
                     policy);
}

Result<StringMap> Client::settings() const
{
    const auto text = ask({"scontrol", "show", "config"});
    if (!text)
        return text.error();
    StringMap settings;
    for (const std::string_view line : split(*text, '\n'))
        if (const std::size_t equals = line.find('='); equals != std::string_view::npos)
            settings.emplace(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
    return settings;
}

std::string config_file()
{
    if (std::string given = lookup(current_environment(), "SLURM_CONF"); !given.empty())
        return given;
    for (const char* path : {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                             "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf"})
        if (exists(path))
            return path;
    return "";
}

std::string local_cluster()
{
    // Slurm itself puts the name in lower case.
    const std::string text = lower(read_file(config_file(), 16 * mebibyte).value_or(""));
    for (const std::string_view line : split(text, '\n')) {
        const std::size_t equals = line.find('=');
        if (equals == std::string_view::npos || trim(line.substr(0, equals)) != "clustername")
            continue;
        std::string_view name = trim(line.substr(equals + 1));
        name.remove_prefix(name.starts_with('"') ? 1 : 0);
        return std::string(name.substr(0, name.find_first_of(" \t#\"")));
    }
    return lookup(current_environment(), "SLURM_CLUSTER_NAME");
}

} // namespace swhy::slurm
