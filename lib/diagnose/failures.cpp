#include "diagnose/failures.h"

#include "base/file.h"
#include "diagnose/last_words.h"
#include "diagnose/stops.h"

#include <algorithm>
#include <csignal>

namespace swhy {
namespace {

// A script that reacts to a command's failure does so at once; a program may first wait and retry.
constexpr Seconds script_reaction = 0.8;
constexpr Seconds program_reaction = 60;
constexpr Seconds launcher_reaction = 5;

bool is_shell(std::string_view program)
{
    static const Strings shells = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "slurm_script"};
    return contains(shells, program) || program.ends_with(".sh");
}

// Shells report a signal as 128 + N, and Python as -N.
bool passes_on(const Ending& child, const Ending& parent)
{
    if (child.signal == 0)
        return parent.signal == 0 && parent.code == child.code;
    return parent.signal == child.signal || parent.code == 128 + child.signal ||
           parent.code == 256 - child.signal;
}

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

// When a rank crashes, its peers abort or exit in the same moment; never the other way round.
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
    return record.is_batch() ? "slurm_script" : Failure{&record, &task}.program();
}

// The outermost of the shells that passed this death on at once, as make's own shell does; or itself.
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

// A script that hides the shell's complaint knows that the command may be missing.
bool hid_missing_command(const Story& story)
{
    return !story.evidence.logs.empty() && !find_line(story, "not found") &&
           !find_line(story, "No such file");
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

bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

bool is_system_tool(const Record& record, const Death& death)
{
    const auto& runtimes = record.runtime.runtimes;
    const auto is_it = [&](const RuntimeVersion& runtime) { return runtime.real_path == death.path; };
    return death.program != "srun" &&
           (death.path.empty() ||
            contains(Strings{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, dir_name(death.path))) &&
           std::none_of(runtimes.begin(), runtimes.end(), is_it);
}

bool is_mpi_daemon(std::string_view program)
{
    return program == "orted" || program == "prted" || program == "hydra_pmi_proxy";
}

bool is_cleanup_tool(std::string_view program)
{
    static const Strings tools = {"cat", "chmod", "cp",    "gzip", "ls",   "mkdir", "mv",
                                  "rm",  "rmdir", "rsync", "scp",  "tail", "tar",   "zip"};
    return contains(tools, program);
}

bool is_shell_session(const Record& record)
{
    const auto is_session_option = [](const std::string& word) {
        return contains(Strings{"-i", "-l", "-il", "-li", "--login", "--norc", "--noprofile"}, word);
    };
    const Strings& command = record.command;
    return !record.is_batch() && !command.empty() && is_shell(base_name(command[0])) &&
           !command[0].ends_with(".sh") && std::all_of(command.begin() + 1, command.end(), is_session_option);
}

bool rank_lost_a_peer(const Story& story)
{
    return find_line(story, "occurred in Socket closed").has_value();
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
        for (const Task& task : record->tasks)
            if (task.end && task.end->failed() && !was_stopped_by_slurm(*record, *task.end))
                failures.push_back(trace_down(story, *record, task));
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

const Death* launcher_death(const Story& story, const Record& record)
{
    if (story.batch() && record.launch && record.launch->parent_step == "batch")
        for (const Death& death : story.batch()->deaths)
            if (death.pid == record.launch->pid)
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

std::optional<Failure> ignored_failure(const Story& story)
{
    if (!story.script_succeeded() || story.records.front() != story.batch())
        return std::nullopt;
    const Record& batch = *story.batch();
    const Task& script = batch.tasks.front();
    for (const Death& death : batch.deaths) {
        const bool is_last = death.parent == script.pid && death.end.at <= story.script_end() &&
                             story.script_end() - death.end.at <= script_reaction;
        // srun's steps speak for themselves, and a program may end in any way once it is told to.
        if (!is_last || death.end.code == 0 || death.signal || death.program == "srun")
            continue;
        if (death.end.code == 127 ? !hid_missing_command(story) : !is_system_tool(batch, death))
            return Failure{&batch, &script, nullptr, &death, story.timeline.at(batch, death.end.at), true};
    }
    return std::nullopt;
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
