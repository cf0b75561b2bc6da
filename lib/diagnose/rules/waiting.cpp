// Why a job is still in the queue, or never got out of it.
#include "diagnose/rules/waiting.h"

#include "base/format.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <utility>

namespace swhy::rules {
namespace {

// scontrol writes a reason's spaces as underscores.
std::string in_words(std::string reason)
{
    std::replace(reason.begin(), reason.end(), '_', ' ');
    return reason;
}

Finding wait_by_reason(const SlurmJob& job)
{
    const std::string reason = in_words(job.reason);
    if (job.awaits_accounting_limit())
        return wait_for_limit(reason);
    if (job.awaits_nodes() && contains(reason, "maintenance"))
        return wait_because("it would not end before its nodes are reserved for maintenance");
    if (reason.starts_with("DependencyNeverSatisfied"))
        return in_vain(wait_because("a dependency has failed"));
    if (reason.starts_with("PartitionTimeLimit"))
        return in_vain(wait_because("it asks for more time than its partition allows"));
    constexpr std::pair<std::string_view, std::string_view> meanings[] = {
        // No sign that it is next in line: every heterogeneous job gets this reason, wherever it stands.
        {"Resources", "it waits for nodes to come free"},
        {"Priority", "jobs with a higher priority are ahead of it"},
        {"Dependency", "it waits for a job that it depends on"},
        {"BeginTime", "its start time has not come yet"},
        {"JobHeldUser", "you put it on hold"},
        {"JobHeldAdmin", "an admin put it on hold"},
        {"JobArrayTaskLimit", "its array already runs as many tasks as its % limit allows"},
        {"ReqNodeNotAvail", "nodes that it needs are down, drained or reserved"},
        {"Nodes", "nodes that it needs are down, drained or kept for another partition"},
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
            return wait_because(meaning);
    return wait_because(reason.empty() ? "Slurm has not considered it yet" : "Slurm's reason is " + reason);
}

void add_particulars(const Evidence& evidence, const SlurmJob& job, Finding& cause)
{
    const std::string& reason = job.reason;
    if (add_partition_misfit(evidence, job, cause))
        return;
    if (job.awaits_accounting_limit())
        add_accounting_limit(evidence, job, cause);
    else if (job.awaits_nodes())
        add_unavailable_nodes(evidence, job, cause);
    else if (job.awaits_turn())
        add_obstacles_ahead(evidence, job, cause);
    else if (reason == "PartitionTimeLimit" && job.least_time)
        cause = wait_because("Slurm has yet to shorten its time, as --time-min allows");
    else if (job.may_misfit_partition())
        cause.advice.push_back(advice_to_compare(evidence));
    else if (reason.starts_with("Reservation") && !job.reservation.empty())
        cause.advice.push_back(format("`scontrol show reservation {}` says when it begins and ends. The "
                                      "job's --time must fit within that.",
                                      job.reservation));
    else if (reason == "JobHeldUser")
        cause.advice.push_back(format("`scontrol release {}` lets it go.", evidence.whole_job()));
    else if (reason.starts_with("Partition") && !job.partition.empty())
        cause.evidence.push_back(
            format("It was sent to {}; `sinfo -s` shows which partitions are up.", job.partition));
}

bool never_ran(const Story& story, const SlurmJob& job)
{
    return job.nodes.empty() && job.source != SlurmJob::Source::queue && job.steps.empty() &&
           story.records.empty();
}

} // namespace

Finding wait_because(std::string_view meaning)
{
    return {Kind::none, Confidence::confirmed, format("pending: {}", meaning)};
}

Finding in_vain(Finding wait)
{
    if (!std::exchange(wait.will_not_start, true))
        wait.summary += ", so it will not start";
    return wait;
}

Finding describe_wait(const Story& story, const SlurmJob& job)
{
    Finding cause = wait_by_reason(job);
    add_particulars(story.evidence, job, cause);
    if (job.start != 0 && !cause.will_not_start)
        cause.evidence.push_back(format(
            "{} {}.", job.reason == "BeginTime" ? "It may not start before" : "Slurm expects to start it at",
            format_moment(job.start)));
    if (!job.dependency.empty())
        cause.evidence.push_back(format("Its dependency is {}.", job.dependency));
    if (lost_its_dependency(story))
        cause.advice = {dependency_advice(job),
                        format("`scancel {}` takes it out of the queue.", story.evidence.whole_job())};
    return cause;
}

void add_unfinished_wait(const Story& story, Finding& cause)
{
    const SlurmJob* job = story.slurm();
    if (!job || !never_ran(story, *job) || job->restarts > 0)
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
    if (!job || !job->failed_without_nodes() || !never_ran(story, *job) || !story.evidence.logs.empty())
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
