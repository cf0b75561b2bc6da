#include "diagnose/aftermath.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>

namespace swhy {
namespace {

constexpr std::size_t most_findings = 6;

bool is_slurms_doing(Kind kind)
{
    return name_of(kind).starts_with("cancel.") || name_of(kind).starts_with("timeout.") ||
           kind == Kind::oom_polled;
}

// Tasks that met the same fate.
struct Group {
    const Record* record = nullptr;
    Kind kind = Kind::task_exit;
    Seconds at = 0;
    std::vector<std::uint32_t> tasks;
    Strings nodes;
};

bool follows_another_part(const Story& story)
{
    return story.stop && failure_elsewhere_behind(story, *story.stop);
}

std::string stopped_by(const Story& story, const Record& record, const Finding& cause)
{
    if (cause.kind == Kind::cancel_wait_expired)
        return "srun --wait";
    const Launch* launch = story.launch_of(record);
    const bool after_failure = story.stop ? follows_another_part(story) : !is_slurms_doing(cause.kind);
    const bool srun_did_it = after_failure && launch && launch->kill_on_bad_exit;
    return srun_did_it ? "srun --kill-on-bad-exit" : "Slurm";
}

void add_task_fates(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    std::map<std::string, Group> groups;
    for (const Record* record : story.records)
        for (const Task& task : record->tasks) {
            const bool is_cause = cause.step == record->key.step && cause.task == task.id;
            if (record->is_batch() || cause.step != record->key.step || is_cause || !task.end ||
                !task.end->failed() || record->refusal)
                continue;
            const bool stopped = was_stopped_by_slurm(*record, *task.end);
            Group& group =
                groups[stopped ? "stopped by " + stopped_by(story, *record, cause) : how_it_ended(*task.end)];
            if (!group.record)
                group = {record, stopped ? Kind::task_killed : rules::kind_of_ending(*task.end),
                         story.timeline.at(*record, task.end->at)};
            group.tasks.push_back(task.id);
            group.nodes.push_back(record->key.node);
        }
    std::multimap<Seconds, Finding> in_time;
    for (const auto& [fate, group] : groups) {
        const char* verb = !fate.starts_with("stopped") ? "" : group.tasks.size() == 1 ? "was " : "were ";
        in_time.emplace(group.at,
                        finding_on(*group.record, group.kind, Confidence::confirmed,
                                   format("{} {}{}", task_list(group.tasks, group.nodes), verb, fate)));
    }
    for (auto& [at, finding] : in_time)
        found.push_back(std::move(finding));
}

// Where the cause is a process below a task or in another step: how the job then came to its end.
void add_later_ends(const Story& story, const Finding& cause, std::vector<Finding>& found)
{
    const auto tell = [&](const Failure& failure) {
        const bool named = failure.child && failure.child->program != "srun";
        const std::string who = named || !failure.record->is_batch()
                                    ? format("{} on {}", failure.program(), failure.record->key.node)
                                    : "the batch script";
        const Ending end = named ? failure.ending() : failure.task->end.value_or(Ending{});
        Finding finding = finding_of(failure, rules::kind_of_ending(end), Confidence::confirmed,
                                     format("{} {}", who, how_it_ended(end)));
        finding.evidence.push_back(failure_sentence(failure));
        found.push_back(std::move(finding));
    };
    const Death* culprit = story.first ? story.first->culprit() : nullptr;
    const bool oom = cause.kind == Kind::oom_limit || cause.kind == Kind::oom_node;
    if (story.first && story.first->inferred)
        for (const Failure& casualty : find_casualties(story))
            if (casualty.child != culprit && casualty.at > story.first->at && found.size() < 2)
                tell(casualty);
    for (const Failure& failure : story.failures) {
        const bool same_process =
            failure.culprit() == culprit || (oom && failure.culprit() && failure.culprit()->oom);
        const bool its_task = story.first && failure.task == story.first->task;
        if (failure.record->is_batch() ? cause.step != "batch" || (culprit && !same_process)
                                       : its_task && !same_process)
            tell(failure);
    }
}

std::string outcome_of(const Story& story, const std::vector<const Record*>& step)
{
    const auto any = [&](auto test) { return std::any_of(step.begin(), step.end(), test); };
    const auto in_phase = [&](Phase phase) {
        return any([&](const Record* record) { return record->phase == phase; });
    };
    if (any([](const Record* record) { return record->refusal.has_value(); }))
        return "refused";
    if (in_phase(Phase::unstarted))
        return "unstarted";
    if (in_phase(Phase::running) && story.running)
        return "running";
    if (any([](const Record* record) { return record->memory.oom_kills > 0; }) ||
        first_in_step(story, step.front()->key.step))
        return "failed";
    if (any([](const Record* record) { return stopped_at(*record).has_value(); }))
        return "stopped";
    return in_phase(Phase::lost) || in_phase(Phase::running) ? "lost" : "ok";
}

} // namespace

std::vector<Finding> consequences_of(const Story& story, const Finding& cause)
{
    std::vector<Finding> found;
    if (cause.kind == Kind::none || story.running)
        return found;
    add_task_fates(story, cause, found);
    if (!is_slurms_doing(cause.kind)) {
        add_later_ends(story, cause, found);
        if (story.stop && story.stop->step.empty())
            found.push_back(rules::describe_stop(story, *story.stop));
        else if (auto cut =
                     cause.step == "batch" && story.failed ? rules::script_ended_early(story) : std::nullopt)
            found.push_back(std::move(*cut));
    }
    found.resize(std::min(found.size(), most_findings));
    return found;
}

std::vector<StepOutcome> step_outcomes(const Story& story)
{
    std::vector<StepOutcome> outcomes;
    for (auto next = story.records.begin(); next != story.records.end();) {
        const Record& first = **next;
        StepOutcome outcome{first.key.step, first.is_batch() || first.command.empty()
                                                ? ""
                                                : std::string(base_name(first.command.front()))};
        std::vector<const Record*> step;
        Strings nodes;
        for (; next != story.records.end() && (*next)->key.step == first.key.step; ++next) {
            step.push_back(*next);
            nodes.push_back((*next)->key.node);
            outcome.elapsed = std::max(outcome.elapsed, (*next)->elapsed);
        }
        outcome.nodes = fold_hosts(std::move(nodes));
        outcome.outcome = outcome_of(story, step);
        outcome.start = story.timeline.at(first);
        outcomes.push_back(std::move(outcome));
    }
    return outcomes;
}

Strings missing_evidence(const Story& story, const Finding& cause)
{
    Strings missing = story.evidence.missing;
    // No log could change these.
    const bool settled = cause.confidence == Confidence::confirmed && cause.kind != Kind::task_exit &&
                         !is_slurms_doing(cause.kind);
    // The script's log says nothing of a part that ran no step.
    if (story.records.empty() ? story.script_elsewhere() != nullptr : settled)
        std::erase_if(missing, [](const std::string& gap) {
            return gap.starts_with("the log") && !contains(gap, "cannot be read");
        });
    const bool ran = story.slurm() && !story.slurm()->nodes.empty() && !story.running;
    if (ran && story.evidence.records.empty() && cause.kind != Kind::none)
        missing.push_back(
            format("the nodes' records: {}swhy was off there, or they have not arrived or were pruned",
                   story.slurm()->batch && story.other_parts.empty() ? "" : "it ran no step, "));
    if (lacks_failed_step(story))
        missing.emplace_back(
            "the records of the step that srun ran: swhy was off there, they have not arrived, or srun made "
            "a job of its own, as it does without SLURM_JOB_ID (`swhy list` then shows it)");
    std::map<std::string, Strings> nodes_by_gap;
    for (const Record* record : story.records) {
        for (const std::string& gap : record->missing)
            nodes_by_gap[gap].push_back(record->key.node);
        if (record->dropped_events > 0)
            nodes_by_gap["some of the tracer's events, which came too fast to keep"].push_back(
                record->key.node);
        if (record->memory.cgroup_version == 0 && !record->traced && !record->tasks.empty())
            nodes_by_gap["OOM kills, since the step has no memory cgroup"].push_back(record->key.node);
        if (record->phase == Phase::running && !story.running)
            nodes_by_gap["the end of a step, whose last record has not arrived"].push_back(record->key.node);
    }
    for (const auto& [gap, nodes] : nodes_by_gap)
        missing.push_back(format("{} ({})", gap, fold_hosts(nodes)));

    // Of a wide step, only nodes with something to say publish.
    constexpr std::uint32_t widest_in_full = 64;
    const auto step =
        cause.step && cause.kind != Kind::none ? story.step(*cause.step) : std::vector<const Record*>();
    if (!step.empty() && step.size() < step.front()->node_count &&
        step.front()->node_count <= widest_in_full) {
        Strings absent = expand_hosts(step.front()->step_nodes, widest_in_full);
        for (const Record* record : step)
            std::erase(absent, record->key.node);
        missing.push_back(format("records of step {} from {}", *cause.step,
                                 absent.empty() ? "some nodes" : fold_hosts(absent)));
    }
    if (const SlurmJob* job = story.slurm();
        cause.kind == Kind::cancel_requested && !(job && job->failed_without_nodes()) &&
        !follows_another_part(story) && !lost_its_dependency(story) && !missed_its_deadline(story)) {
        if (!job || !job->accounted)
            missing.emplace_back("who cancelled it: only slurmctld's log has that, unless Slurm's accounting "
                                 "knows the job");
        else if (job->state == "CANCELLED" && !job->cancelled_by)
            missing.emplace_back("who cancelled it: Slurm's accounting does not say, or not yet");
    }
    return missing;
}

} // namespace swhy
