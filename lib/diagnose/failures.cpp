#include "diagnose/failures.h"

#include "base/file.h"
#include "diagnose/last_words.h"
#include "diagnose/programs.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <csignal>

namespace swhy {
namespace {

const Death* passed_on_child(const Record& record, std::int32_t pid, const Ending& end)
{
    const Death* found = nullptr;
    for (const Death& death : record.deaths) {
        // Code 1 is too common to mean anything after a while.
        const bool in_time =
            death.end.at <= end.at && (death.end.code != 1 || end.at - death.end.at <= script_reaction);
        if (death.parent == pid && death.pid != pid && in_time && passes_on(death.end, end) &&
            (!found || death.end.at > found->end.at))
            found = &death;
    }
    return found;
}

// A trap fails to save the results that a program never made. Only the log tells that from a quiet probe
// before a real failure of the same tool.
void look_past_cleanup(const Story& story, Failure& failure)
{
    const Death& last = *failure.child;
    const Death* program = nullptr;
    Strings cleanups;
    for (const Death& death : failure.record->deaths) {
        if (death.parent != last.parent || death.end.at > last.end.at ||
            last.end.at - death.end.at > script_reaction || death.end.signal != 0)
            continue;
        if (is_cleanup_tool(death.program)) {
            if (!contains(cleanups, death.program))
                cleanups.push_back(death.program);
        }
        else if (!is_system_tool(*failure.record, death) && (!program || death.end.at > program->end.at))
            program = &death;
    }
    if (!program || !last_error(story, cleanups))
        return;
    failure.child = program;
    failure.inferred = true;
    failure.cleanups = std::move(cleanups);
}

Failure trace_down(const Story& story, const Record& record, const Task& task)
{
    Failure failure{&record, &task};
    for (const Death& death : record.deaths)
        if (death.is_task && death.pid == task.pid)
            failure.death = &death;
    constexpr int deepest = 32;
    for (int depth = 0; depth < deepest; ++depth) {
        const Death* child =
            passed_on_child(record, failure.child ? failure.child->pid : task.pid, failure.ending());
        if (!child)
            break;
        failure.child = child;
        if (is_cleanup_tool(child->program) && child->end.signal == 0)
            look_past_cleanup(story, failure);
    }
    failure.at = story.timeline.at(record, failure.ending().at);
    return failure;
}

void add_failures(const Story& story, const Record& record, std::vector<Failure>& failures)
{
    for (const Task& task : record.tasks)
        if (task.end && task.end->failed() && !was_stopped_by_slurm(record, *task.end))
            failures.push_back(trace_down(story, record, task));
}

} // namespace

bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

bool passes_on(const Ending& child, const Ending& parent)
{
    if (child.signal == 0)
        return parent.signal == 0 && parent.code == child.code;
    return parent.signal == child.signal || parent.code == 128 + child.signal ||
           parent.code == 256 - child.signal;
}

int severity(const Failure& failure)
{
    const int signal = failure.ending().signal;
    if (signal == SIGABRT)
        return 2;
    if (is_fault_signal(signal) || signal == SIGKILL)
        return 3;
    return signal == SIGPIPE ? 0 : 1;
}

void sort_by_time(std::vector<Failure>& failures)
{
    std::stable_sort(failures.begin(), failures.end(),
                     [](const Failure& a, const Failure& b) { return a.at < b.at; });
}

std::string Failure::program() const
{
    if (child)
        return child->program;
    if (record->is_batch())
        return "the batch script";
    if (!task->program.empty() && !never_started())
        return task->program;
    return record->command.empty() ? "the program" : std::string(base_name(record->command.front()));
}

std::vector<Failure> find_failures(const Story& story)
{
    std::vector<Failure> failures;
    for (const Record* record : story.records)
        add_failures(story, *record, failures);
    sort_by_time(failures);
    return failures;
}

std::optional<Failure> first_in_step(const Story& story, std::string_view step)
{
    std::optional<Failure> first;
    Seconds earliest = 0;
    for (const Failure& failure : story.failures) {
        if (failure.record->key.step != step)
            continue;
        if (!first)
            earliest = failure.at;
        if (!first || (failure.at - earliest <= same_moment && severity(failure) > severity(*first)))
            first = failure;
    }
    return first;
}

std::optional<Failure> failure_elsewhere_behind(const Story& story, const Stop& stop)
{
    std::vector<Failure> failures;
    if (stop.kind == Kind::cancel_requested && stop.at)
        for (const Record* record : story.step_elsewhere(stop.step))
            add_failures(story, *record, failures);
    std::erase_if(failures, [&](const Failure& failure) {
        const Seconds ended = story.timeline.at(*failure.record, failure.task->end->at);
        return ended > *stop.at + same_moment || ended < *stop.at - launcher_reaction;
    });
    sort_by_time(failures);
    return failures.empty() ? std::nullopt : std::optional(failures.front());
}

const Death* launcher_death(const Story& story, const Record& record)
{
    const Launch* launch = story.launch_of(record);
    if (story.batch() && launch && launch->parent_step == "batch")
        for (const Death& death : story.batch()->deaths)
            if (death.pid == launch->pid)
                return &death;
    return nullptr;
}

bool lacks_failed_step(const Story& story)
{
    const Death* srun = story.first && story.first->record->is_batch() ? story.first->child : nullptr;
    // In a heterogeneous job, the step may be another part's.
    if (!srun || srun->program != "srun" || story.first->record->key.het_job)
        return false;
    const auto is_its_step = [&](const Record* record) {
        return record->launch ? record->launch->pid == srun->pid : !record->is_batch();
    };
    const bool task_failed = (srun->end.code > 128 && srun->end.code < 160) ||
                             find_line(story, "Exited with exit code ").has_value();
    return task_failed && std::none_of(story.records.begin(), story.records.end(), is_its_step);
}

std::string step_behind(const Story& story, const Failure& script)
{
    const Record* last = nullptr;
    Seconds last_end = 0;
    for (const Record* record : story.records) {
        if (record->is_batch())
            continue;
        if (script.child && launcher_death(story, *record) == script.child)
            return record->key.step;
        // As in `srun ./model || exit 1`. Of steps that ended together, one that failed is the one meant.
        const Seconds end =
            story.timeline.at(*record, record->elapsed) + (is_healthy(*record) ? 0 : same_moment);
        if (end >= last_end && story.timeline.at(*record) < script.at) {
            last = record;
            last_end = end;
        }
    }
    if (!last || is_healthy(*last) || script.ending().signal != 0)
        return {};
    if (script.record->traced) {
        // The script must have given up over this srun, and not over a command that failed in its own way.
        const Death* srun = launcher_death(story, *last);
        const bool reacts =
            srun && script.at - story.timeline.at(*script.record, srun->end.at) <= script_reaction;
        const auto cause = first_in_step(story, last->key.step);
        const bool own_command = script.child && srun && srun->parent != script.child->pid;
        return reacts && cause && (!own_command || severity(*cause) > 1) ? last->key.step : "";
    }
    const auto cause = first_in_step(story, last->key.step);
    // srun exits as a shell would for the worst of its tasks.
    const bool passed_on =
        script.ending().code > 128 || (cause && passes_on(cause->ending(), script.ending()));
    return passed_on || script.at - last_end <= script_reaction ? last->key.step : "";
}

std::optional<Failure> step_before_cleanup(const Story& story, const Failure& cleanup)
{
    if (cleanup.record->is_batch() || !is_cleanup_tool(cleanup.program()) || cleanup.ending().signal != 0)
        return std::nullopt;
    for (const Failure& earlier : story.failures) {
        const Record& record = *earlier.record;
        const Seconds gap = story.timeline.at(*cleanup.record) - story.timeline.at(record, record.elapsed);
        if (record.is_batch() || earlier.at >= cleanup.at || gap > script_reaction ||
            is_cleanup_tool(earlier.program()) || record.key.step == cleanup.record->key.step)
            continue;
        Failure found = first_in_step(story, record.key.step).value_or(earlier);
        found.inferred = true;
        found.cleanups = {cleanup.program()};
        return found;
    }
    return std::nullopt;
}

} // namespace swhy
