// Why a job is still in the queue, or never got out of it.
#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/partition_fit.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>

namespace swhy::rules {
namespace {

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

std::string advice_to_compare(const std::string& id)
{
    return format(
        "Compare `scontrol show job {}` with `scontrol show partition`, and submit a job that fits.", id);
}

void offer_partitions(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    constexpr std::size_t most_named = 3; // So that the command fits on a line.
    const auto own = split(job.partition, ',');
    Strings fitting;
    for (const Partition& partition : evidence.partitions)
        if (fitting.size() < most_named && would_take(job, partition) &&
            std::find(own.begin(), own.end(), partition.name) == own.end())
            fitting.push_back(partition.name);
    if (!fitting.empty())
        cause.advice.push_back(format("It would fit {}. If {} you: `scontrol update JobId={} Partition={}`.",
                                      join_and(fitting), fitting.size() == 1 ? "that suits" : "they suit",
                                      evidence.job, join(fitting, ",")));
}

// False if it misses none of the limits that are compared. It may then lack elsewhere what it lacks here.
bool add_misfits(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    std::optional<Seconds> longest; // In a partition where that is all that stands in its way, like the next.
    std::optional<Bytes> largest;
    for (const std::string_view name : split(job.partition, ',')) {
        const Partition* partition = find_partition(evidence, name);
        const Strings found = partition ? misfits(job, *partition) : Strings();
        cause.evidence.insert(cause.evidence.end(), found.begin(), found.end());
        if (found.size() == 1 && is_too_long(job, *partition))
            longest = std::max(longest, partition->most_time);
        if (found.size() == 1 && is_too_large_in_memory(job, *partition))
            largest = std::max(largest, partition->most_memory);
    }
    if (cause.evidence.empty())
        return false;
    if (longest)
        cause.advice.push_back(format("If {} will do: `scontrol update JobId={} TimeLimit={}`.",
                                      format_duration(*longest), evidence.job,
                                      static_cast<std::int64_t>(*longest / 60)));
    if (largest)
        cause.advice.push_back(format("If {} will do: `scontrol update JobId={} MinMemoryNode={}`.",
                                      format_size(*largest), evidence.job, *largest / mebibyte));
    offer_partitions(evidence, job, cause);
    if (cause.advice.empty())
        cause.advice.push_back(advice_to_compare(evidence.job));
    return true;
}

// Newer releases of Slurm may give no more of a reason than PartitionConfig.
bool is_denied_by_account(const Evidence& evidence, const SlurmJob& job)
{
    const Partition* own = find_partition(evidence, job.partition);
    return job.reason == "PartitionConfig" && own && contains(own->accounts.denied, job.account);
}

void add_refusal(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const bool of_qos = contains(job.reason, "QOS");
    const bool several = contains(job.partition, ",");
    cause.summary = format("pending: {} does not allow its {}",
                           several ? "one of its partitions" : "its partition", of_qos ? "QOS" : "account");
    const bool advised = several && add_misfits(evidence, job, cause);
    if (const std::string& name = of_qos ? job.qos : job.account; !name.empty())
        cause.evidence.push_back(
            format("Its {} is {}, and it was sent to {}.", of_qos ? "QOS" : "account", name, job.partition));
    if (!advised)
        offer_partitions(evidence, job, cause);
    if (cause.advice.empty())
        cause.advice.push_back(advice_to_compare(evidence.job));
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
    else if ((job.is_not_admitted() || is_denied_by_account(evidence, job)) && job.from_controller())
        add_refusal(evidence, job, cause);
    else if (job.may_misfit_partition() && job.from_controller() && add_misfits(evidence, job, cause)) {
        if (reason.starts_with("Nodes") && !contains(job.partition, ","))
            cause.summary = "pending: it does not fit its partition";
    }
    else if (reason == "PartitionTimeLimit" && job.least_time)
        cause.summary = "pending: Slurm has yet to shorten its time, as --time-min allows";
    else if (job.may_misfit_partition() && !reason.starts_with("Nodes"))
        cause.advice.push_back(advice_to_compare(id));
    else if (reason.starts_with("Reservation") && !job.reservation.empty())
        cause.advice.push_back(format("`scontrol show reservation {}` says when it begins and ends. The "
                                      "job's --time must fit within that.",
                                      job.reservation));
    else if (reason == "JobHeldUser")
        cause.advice.push_back(format("`scontrol release {}` lets it go.", id));
    else if (awaits_maintenance(reason))
        cause.advice.emplace_back("`scontrol show reservation` says when that is. With a --time that ends "
                                  "before then, it can start.");
    else if (!job.down_nodes.empty())
        add_down_nodes(job, cause);
    else if (reason.starts_with("Nodes") || reason.starts_with("ReqNodeNotAvail"))
        cause.advice = {"`sinfo -R` lists the nodes that are down or drained, and why.",
                        "`scontrol show reservation` lists what is reserved. A job whose --time ends before "
                        "a reservation begins can use its nodes."};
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

void add_unfinished_wait(const Story& story, Finding& cause)
{
    const SlurmJob* job = story.slurm();
    if (!job || !job->nodes.empty() || job->source == SlurmJob::Source::queue || job->restarts > 0 ||
        !job->steps.empty() || !story.records.empty())
        return;
    cause.evidence.push_back(job->reason.empty()
                                 ? "It was still waiting in the queue."
                                 : format("It was still waiting in the queue, and Slurm's reason was: {}.",
                                          in_words(job->reason)));
    if (!job->batch && job->from_controller())
        cause.evidence.emplace_back(
            "A waiting srun or salloc cancels its job when it is ended, or when its --immediate runs out.");
}

std::optional<Finding> turned_away(const Story& story)
{
    const SlurmJob* job = story.slurm();
    if (!job || !job->failed_without_nodes() || !story.records.empty() || !story.evidence.logs.empty() ||
        !job->steps.empty())
        return std::nullopt;
    Finding cause{Kind::cancel_requested, Confidence::confirmed, "Slurm turned it away, and it never ran"};
    // That is its reason for busy nodes too.
    if (!job->reason.empty() && job->reason != "BadConstraints")
        cause.evidence.push_back(format("Slurm's reason is {}.", in_words(job->reason)));
    cause.evidence.emplace_back(
        "It does that where no nodes can meet a request, or, with --immediate, where none are free.");
    cause.advice.emplace_back(
        "See what sbatch, salloc or srun printed. `sinfo -o '%P %D %c %m %G %f'` shows what the nodes have.");
    return cause;
}

} // namespace swhy::rules
