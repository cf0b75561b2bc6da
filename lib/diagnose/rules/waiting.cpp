// Why a job is still in the queue, or never got out of it.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>

namespace swhy::rules {
namespace {

constexpr std::size_t most_named = 5; // Partitions.

// Slurm has some 170 names for these, such as QOSMaxGRESPerJob, all built from the same few parts.
std::string meaning_of_limit(std::string_view reason)
{
    const char* holder = reason.starts_with("Assoc") ? "your account" : "its QOS";
    if (reason.starts_with("QOSMin"))
        return "it asks for less than its QOS demands, so it will not start";
    if (contains_any(reason, {"PerJob", "PerNode"}))
        return format("it asks for more than {} allows one job, so it will not start", holder);
    if (contains_any(reason, {"Minutes", "GrpWall"}) && !contains(reason, "RunMinutes"))
        return format("too little is left of the time granted to {}", holder);
    return format("it would exceed a limit of {}", holder);
}

bool is_accounting_limit(std::string_view reason)
{
    return reason.starts_with("Assoc") || (reason.starts_with("QOS") && reason != "QOSNotAllowed") ||
           reason.ends_with("PerAccount");
}

// scontrol writes a reason's spaces as underscores.
std::string in_words(std::string reason)
{
    std::replace(reason.begin(), reason.end(), '_', ' ');
    return reason;
}

bool awaits_maintenance(std::string_view reason)
{
    return reason.starts_with("ReqNodeNotAvail") && contains(reason, "maintenance");
}

std::string meaning_of(const std::string& reason)
{
    if (awaits_maintenance(reason))
        return "it would not end before its nodes are reserved for maintenance";
    constexpr std::pair<std::string_view, std::string_view> meanings[] = {
        {"Resources", "it is next in line, and waits for nodes to come free"},
        {"Priority", "jobs with a higher priority are ahead of it"},
        {"DependencyNeverSatisfied", "it will never start, since a dependency has failed"},
        {"Dependency", "it waits for a job that it depends on"},
        {"BeginTime", "its start time has not come yet"},
        {"JobHeldUser", "you put it on hold"},
        {"JobHeldAdmin", "an admin put it on hold"},
        {"JobArrayTaskLimit", "its array already runs as many tasks as its % limit allows"},
        {"ReqNodeNotAvail", "nodes that it needs are down, drained or reserved"},
        {"Nodes", "nodes that it needs are down, drained or kept for another partition"},
        {"PartitionTimeLimit", "it asks for more time than its partition allows, so it will not start"},
        {"PartitionNodeLimit", "it asks for a number of nodes that its partition does not allow"},
        {"PartitionConfig", "it asks for more than its partition has"},
        {"Partition", "its partition is not taking jobs"},
        {"BadConstraints", "no nodes can meet what it asks for"},
        {"MaxMemPerLimit", "it asks for more memory than its partition allows"},
        {"QOSNotAllowed", "its partition does not allow its QOS"},
        {"AccountNotAllowed", "its partition does not allow its account"},
        {"Job's QOS not permitted", "its partition does not allow its QOS"},
        {"Job's account not permitted", "its partition does not allow its account"},
        {"InvalidQOS", "its QOS is not valid"},
        {"InvalidAccount", "its account is not valid"},
        {"Reservation", "its reservation has not begun"},
        {"Licenses", "it waits for a licence"},
        {"launch", "its launch failed, and Slurm has put it on hold"},
    };
    for (const auto& [start, meaning] : meanings)
        if (reason.starts_with(start))
            return std::string(meaning);
    if (is_accounting_limit(reason))
        return meaning_of_limit(reason);
    return reason.empty() ? "Slurm has not considered it yet" : "Slurm's reason is " + reason;
}

void add_accounting_limit(const SlurmJob& job, Finding& cause)
{
    cause.evidence.push_back(format("Slurm calls that limit {}.", job.reason));
    if (meaning_of_limit(job.reason).starts_with("it would exceed"))
        cause.evidence.emplace_back(
            "It starts once other jobs have ended, unless it is over that limit by itself.");
    if (job.account.empty())
        return;
    if (job.reason.starts_with("Assoc")) {
        cause.advice.push_back(
            format("`sacctmgr -P show assoc account={0}` lists the limits, though they may be those of an "
                   "account above it. "
                   "`scontrol show assoc_mgr flags=assoc accounts={0}` shows what is used of them.",
                   job.account));
        return;
    }
    cause.evidence.push_back(
        format("Its QOS is {}, and partition {} may have a QOS of its own, which comes first.", job.qos,
               job.partition));
    cause.advice.emplace_back("`sacctmgr -P show qos` lists the limits, and "
                              "`scontrol show assoc_mgr flags=qos` what is used of them.");
}

// The time that it cannot do without; absent if that is unlimited.
std::optional<Seconds> needed_time(const SlurmJob& job)
{
    return job.least_time ? job.least_time : job.time_limit;
}

// A job that names no time is also shown as unlimited, until it has a partition.
bool is_too_long(const SlurmJob& job, const Partition& partition)
{
    const auto needed = needed_time(job);
    return partition.most_time &&
           (needed ? *needed > *partition.most_time : job.reason == "PartitionTimeLimit");
}

// Slurm names one misfit, and the next only once that is mended.
Strings misfits(const SlurmJob& job, const Partition& partition)
{
    Strings found;
    if (is_too_long(job, partition))
        found.push_back(
            format("It asks for {}, and partition {} allows {}.",
                   needed_time(job) ? format_duration(needed_time(job).value_or(0)) : "unlimited time",
                   partition.name, format_duration(partition.most_time.value_or(0))));
    if (job.asked_cpus > partition.cpus)
        found.push_back(format("It asks for {}, and partition {} has {}.",
                               format_count(job.asked_cpus, "CPU"), partition.name, partition.cpus));
    else if (job.asked_nodes > partition.most_nodes)
        found.push_back(format("It needs {}, and partition {} gives a job at most {}.",
                               format_count(job.asked_nodes, "node"), partition.name, partition.most_nodes));
    else if (job.asked_nodes < partition.fewest_nodes)
        found.push_back(format("It asks for {}, and partition {} demands at least {}.",
                               format_count(job.asked_nodes, "node"), partition.name,
                               partition.fewest_nodes));
    return found;
}

std::string advice_to_compare(const std::string& id)
{
    return format(
        "Compare `scontrol show job {}` with `scontrol show partition`, and submit a job that fits.", id);
}

void add_misfits(const std::string& id, const SlurmJob& job, Finding& cause)
{
    const auto names = split(job.partition, ',');
    Strings fitting;
    std::optional<Seconds> longest; // In a partition where time is all that stands in its way.
    bool measured = false;
    for (const Partition& partition : job.partitions) {
        const Strings found = misfits(job, partition);
        if (std::find(names.begin(), names.end(), partition.name) == names.end()) {
            if (found.empty() && partition.up)
                fitting.push_back(partition.name);
            continue;
        }
        measured |= !found.empty();
        cause.evidence.insert(cause.evidence.end(), found.begin(), found.end());
        if (found.size() == 1 && is_too_long(job, partition))
            longest = std::max(longest, partition.most_time);
    }
    if (longest)
        cause.advice.push_back(format("If {} will do: `scontrol update JobId={} TimeLimit={}`.",
                                      format_duration(*longest), id,
                                      static_cast<std::int64_t>(*longest / 60)));
    // Otherwise it lacks something that is not compared here, and may lack that elsewhere too.
    if (measured && !fitting.empty()) {
        fitting.resize(std::min(fitting.size(), most_named));
        cause.advice.push_back(
            format("Its time and size fit {}. If you may use {}: `scontrol update JobId={} Partition={}`.",
                   join_and(fitting), fitting.size() == 1 ? "that" : "them", id, join(fitting, ",")));
    }
    if (!measured && job.least_time && job.reason == "PartitionTimeLimit")
        cause.summary = "pending: Slurm has yet to shorten its time, as --time-min allows";
    else if (cause.advice.empty())
        cause.advice.push_back(advice_to_compare(id));
}

void add_memory_limit(const std::string& id, const SlurmJob& job, const MemoryCeilings& ceilings,
                      Finding& cause)
{
    const auto own = ceilings.find(job.partition);
    if (own == ceilings.end() || job.asked_memory.empty()) {
        cause.advice.push_back(advice_to_compare(id));
        return;
    }
    const std::string most = format_size(own->second);
    cause.evidence.push_back(format("It asks for {} on each node, and partition {} gives at most {}.",
                                    job.asked_memory == "0" ? "all the memory" : job.asked_memory, own->first,
                                    most));
    cause.advice.push_back(format("If {} will do: `scontrol update JobId={} MinMemoryNode={}`.", most, id,
                                  own->second / mebibyte));
    Strings roomier;
    for (const auto& [name, ceiling] : ceilings)
        if (ceiling > own->second && roomier.size() < most_named)
            roomier.push_back(format("{} ({})", name, format_size(ceiling)));
    if (!roomier.empty())
        cause.advice.push_back(format("A node gives more in {}.", join_and(roomier)));
}

// Of a drained node, newer releases of Slurm say that it "may be reserved for other job".
void add_down_nodes(const SlurmJob& job, Finding& cause)
{
    Strings nodes;
    for (const auto& entry : job.down_nodes)
        nodes.push_back(entry.first);
    const auto& [first, why] = *job.down_nodes.begin();
    cause.evidence.push_back(
        format("Down or drained: {}. The reason given for {} is: {}", fold_hosts(nodes), first, why));
    cause.advice.emplace_back("Wait for an admin to mend that, or submit a job that other nodes can run.");
}

void add_particulars(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const std::string& id = evidence.job;
    const std::string& reason = job.reason;
    if (is_accounting_limit(reason))
        add_accounting_limit(job, cause);
    else if (job.misfits_partition() && job.from_controller())
        add_misfits(id, job, cause);
    else if (job.asks_too_much_memory())
        add_memory_limit(id, job, evidence.memory_ceilings, cause);
    else if (reason == "BadConstraints" || contains(reason, "permitted") || reason.ends_with("NotAllowed"))
        cause.advice.push_back(advice_to_compare(id));
    else if (reason == "JobHeldUser")
        cause.advice.push_back(format("`scontrol release {}` lets it go.", id));
    else if (awaits_maintenance(reason))
        cause.advice.emplace_back("`scontrol show reservation` says when that is. With a --time that ends "
                                  "before then, it can start.");
    else if (!job.down_nodes.empty())
        add_down_nodes(job, cause);
    else if (reason.starts_with("Partition") && !job.partition.empty())
        cause.evidence.push_back(
            format("It was sent to {}; `sinfo -s` shows which partitions are up.", job.partition));
}

} // namespace

Finding describe_wait(const Story& story, const SlurmJob& job)
{
    Finding cause{Kind::none, Confidence::confirmed, "pending: " + meaning_of(in_words(job.reason))};
    add_particulars(story.evidence, job, cause);
    if (job.start != 0)
        cause.evidence.push_back(format(
            "{} {}.", job.reason == "BeginTime" ? "It may not start before" : "Slurm expects to start it at",
            format_moment(job.start)));
    if (!job.dependency.empty())
        cause.evidence.push_back(format("Its dependency is {}.", job.dependency));
    if (lost_its_dependency(story))
        cause.advice = {dependency_advice(job),
                        format("`scancel {}` takes it out of the queue.", story.evidence.job)};
    return cause;
}

std::optional<Finding> turned_away(const Story& story)
{
    const SlurmJob* job = story.slurm();
    if (!job || !job->failed_without_nodes() || !story.records.empty() || !story.evidence.logs.empty() ||
        !job->steps.empty())
        return std::nullopt;
    Finding cause{Kind::cancel_requested, Confidence::confirmed, "Slurm turned it away, and it never ran"};
    if (!job->reason.empty())
        cause.evidence.push_back(format("Slurm's reason is {}.", in_words(job->reason)));
    cause.evidence.emplace_back("A request that no nodes can meet still takes a job id.");
    cause.advice.emplace_back(
        "See what sbatch, salloc or srun printed. `sinfo -o '%P %D %c %m %G %f'` shows what the nodes have.");
    return cause;
}

} // namespace swhy::rules
