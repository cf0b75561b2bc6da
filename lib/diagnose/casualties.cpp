#include "diagnose/casualties.h"

#include "diagnose/failures.h"
#include "diagnose/programs.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <csignal>

namespace swhy {
namespace {

// Unlike a script, a program may wait and retry before it gives up.
constexpr Seconds program_reaction = 60;

const Task* task_of(const Record& record, const Death& death)
{
    for (const Task& task : record.tasks)
        if (death.task == task.id)
            return &task;
    return nullptr;
}

std::string parent_name(const Record& record, const Death& death, const Task& task)
{
    for (const Death& other : record.deaths)
        if (other.pid == death.parent)
            return other.program;
    for (const ProcessState& process : record.activity.processes)
        if (process.pid == death.parent)
            return process.program;
    if (death.parent != task.pid)
        return {};
    return record.is_batch() ? script_name : Failure{&record, &task}.program();
}

bool ran_under(const Failure& casualty, const Failure& failure)
{
    return casualty.record == failure.record && failure.child &&
           last_to_pass_on(*casualty.record, *casualty.child).parent == failure.child->pid;
}

bool is_deliberate(const Death& death, const Task& task)
{
    const auto& signal = death.signal;
    if (!signal || signal->number != death.end.signal)
        return false;
    return signal->origin == Origin::slurm ||
           (signal->origin == Origin::job && (signal->pid == death.parent || signal->pid == task.pid));
}

// mpirun exits with the code of a rank that ran under its daemons, in another step.
std::optional<Failure> remote_exit_behind(const Story& story, const Failure& failure)
{
    std::optional<Failure> found;
    for (const Record* record : story.records) {
        if (record == failure.record || !failure.child ||
            story.timeline.at(*record, record->elapsed) < failure.at - launcher_reaction)
            continue;
        for (const Death& death : record->deaths) {
            const Seconds at = story.timeline.at(*record, death.end.at);
            const Task* task = task_of(*record, death);
            // Open MPI 5's daemon starts the ranks from a fork of itself. A rank's failure soon ends either.
            const bool may_be_rank =
                task && !death.is_task &&
                (death.parent == task->pid || record->elapsed - death.end.at < launcher_reaction);
            const bool under_daemon = may_be_rank && is_mpi_daemon(Failure{record, task}.program());
            if (under_daemon && passes_on(death.end, failure.ending()) && at <= failure.at &&
                (!found || at < found->at))
                found = Failure{record, task, nullptr, &death, at};
        }
    }
    return found;
}

// A rank of Open MPI that loses a peer exits with MPI_ERR_UNKNOWN, and mpirun may pass that on instead of the
// peer's code.
std::optional<Failure> lost_peer_behind(const Story& story, const Failure& failure)
{
    constexpr int lost_a_peer = 14;
    if (failure.ending().code != lost_a_peer || !rank_lost_a_peer(story))
        return std::nullopt;
    Strings ranks;
    std::vector<Failure> exits;
    for (const Record* record : story.records)
        for (const Death& death : record->deaths) {
            const Seconds at = story.timeline.at(*record, death.end.at);
            const Task* task = task_of(*record, death);
            if (!task || death.is_task || death.end.code == 0 || at > failure.at + same_moment ||
                at < failure.at - launcher_reaction)
                continue;
            if (death.end.code == lost_a_peer)
                ranks.push_back(death.program);
            else if (!is_shell(death.program))
                exits.push_back({record, task, nullptr, &death, at, true});
        }
    sort_by_time(exits);
    const auto peer = std::find_if(exits.begin(), exits.end(),
                                   [&](const Failure& exit) { return contains(ranks, exit.program()); });
    return peer == exits.end() ? std::nullopt : std::optional(*peer);
}

} // namespace

const Death& last_to_pass_on(const Record& record, const Death& death)
{
    const Death* last = &death;
    for (const Death& later : record.deaths)
        if (later.pid == last->parent && !later.is_task && is_shell(later.program) &&
            passes_on(last->end, later.end) && later.end.at >= last->end.at &&
            later.end.at - last->end.at <= script_reaction)
            last = &later;
    return *last;
}

bool rank_lost_a_peer(const Story& story)
{
    return find_line(story, "occurred in Socket closed").has_value();
}

std::vector<Failure> find_casualties(const Story& story)
{
    std::vector<Failure> casualties;
    for (const Record* record : story.records)
        for (const Death& death : record->deaths) {
            const Task* task = task_of(*record, death);
            const bool terminated =
                death.end.signal == SIGTERM && death.signal && death.signal->origin == Origin::outside;
            if (task && !death.is_task && (is_violent(death) || terminated) && !is_deliberate(death, *task) &&
                !was_stopped_by_slurm(*record, death.end))
                casualties.push_back(
                    {record, task, nullptr, &death, story.timeline.at(*record, death.end.at), true});
        }
    sort_by_time(casualties);
    return casualties;
}

std::optional<Failure> casualty_behind(const Story& story, const Failure& failure)
{
    if (severity(failure) == 3)
        return std::nullopt;
    for (const Failure& casualty : find_casualties(story)) {
        const Record& record = *casualty.record;
        const Death& death = *casualty.child;
        const bool under_script =
            is_shell(parent_name(record, last_to_pass_on(record, death), *casualty.task));
        const bool script_meant_it = is_shell(parent_name(record, death, *casualty.task)) && death.signal &&
                                     death.signal->origin == Origin::job;
        const Seconds gap = failure.at - casualty.at;
        // make lets its other commands finish, however long they take.
        const bool waits_for_others =
            contains(Strings{"make", "gmake", "ninja"}, failure.program()) && ran_under(casualty, failure);
        // Its step must have lasted: one that ended well long before has nothing to do with this.
        const bool related = failure.at - story.timeline.at(record, record.elapsed) <= 10 * same_moment;
        if (&death != failure.child && !script_meant_it && related &&
            gap >= (&record == failure.record ? 0 : -same_moment) &&
            (gap <= (under_script ? script_reaction : program_reaction) || waits_for_others))
            return casualty;
    }
    const auto peer = lost_peer_behind(story, failure);
    return peer ? peer : remote_exit_behind(story, failure);
}

} // namespace swhy
