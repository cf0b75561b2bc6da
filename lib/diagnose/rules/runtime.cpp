#include "diagnose/rules/runtime.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"
#include "runtime/compare.h"
#include "runtime/version.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>
#include <system_error>

namespace swhy::rules {
namespace {

using runtime::Difference;
using runtime::Sighting;

// A complaint further than this from the end of a log was outlived, unless the exit code agrees with it.
constexpr std::size_t closing_lines = 12;

Ending task_end(const Failure& failure)
{
    return failure.task && failure.task->end ? *failure.task->end : Ending{};
}

bool exited_with(const Failure& failure, int code)
{
    return task_end(failure).code == code || failure.ending().code == code;
}

bool succeeded(const Record& record)
{
    return !record.tasks.empty() &&
           std::all_of(record.tasks.begin(), record.tasks.end(),
                       [](const Task& task) { return task.end && !task.end->failed(); });
}

// Makes a statement about hosts the cause of a failure, where one is known.
Finding as_cause(const std::optional<Failure>& failure, Finding statement, Confidence confidence)
{
    Finding cause = failure ? finding_of(*failure, statement.kind, confidence, std::move(statement.summary))
                            : Finding{statement.kind, confidence, std::move(statement.summary)};
    if (!failure) {
        cause.step = std::move(statement.step);
        cause.node = std::move(statement.node);
    }
    cause.evidence = std::move(statement.evidence);
    cause.advice = std::move(statement.advice);
    return cause;
}

// The loader or a shell complained of it, and of no other command afterwards.
bool log_confirms(const Story& story, const Obstacle& obstacle)
{
    const std::string_view name =
        base_name(obstacle.kind == Kind::runtime_library ? obstacle.subject : obstacle.program);
    for (const LogTail& log : story.evidence.logs)
        for (auto line = log.lines.rbegin(); line != log.lines.rend(); ++line) {
            if (contains(*line, format("{}:", name)) || contains(*line, format("{}' not found", name)))
                return true;
            if (line->ends_with("not found") && !contains(*line, "srun:"))
                break;
        }
    return false;
}

// How sure it is that this obstacle stopped the first failure.
Confidence weigh(const Story& story, const Failure& failure, const Obstacle& obstacle)
{
    const auto is_its_code = [&](int code) {
        if (obstacle.direct)
            return task_end(failure).code == code;
        return exited_with(failure, code) && (code >= 126 || obstacle.kind == Kind::runtime_library);
    };
    if (std::none_of(obstacle.codes.begin(), obstacle.codes.end(), is_its_code))
        return Confidence::unknown;
    if (obstacle.direct || log_confirms(story, obstacle))
        return Confidence::confirmed;
    // The script may have changed the loader's variables, and 1 is everybody's exit code.
    const Death* death = failure.culprit();
    return death && death->end.code == 127 && death->path == obstacle.program ? Confidence::likely
                                                                              : Confidence::unknown;
}

Finding from_obstacle(const Story& story, const Failure& failure, const Obstacle& obstacle,
                      Confidence confidence)
{
    Strings stopped;
    Strings clear;
    for (const Record* record : story.step(failure.record->key.step)) {
        const auto& obstacles = record->runtime.obstacles;
        const bool has_it = std::any_of(obstacles.begin(), obstacles.end(), [&](const Obstacle& other) {
            return other.subject == obstacle.subject;
        });
        // A node that Slurm stopped at once, or that failed alike, may not have been looked at.
        const bool started = std::any_of(record->tasks.begin(), record->tasks.end(), [&](const Task& task) {
            return !task.end || task.end->code != task_end(failure).code;
        });
        if (has_it)
            stopped.push_back(record->key.node);
        else if (started && obstacles.empty() && (obstacle.direct || succeeded(*record)))
            clear.push_back(record->key.node);
    }
    Finding cause = as_cause(failure, runtime::describe_obstacle(obstacle, stopped, clear), confidence);
    cause.process = base_name(obstacle.program);
    return cause;
}

// Where execve() fails, slurmstepd exits with its errno.
bool may_be_exec_error(int code)
{
    return code == ENOENT || code == ENOEXEC || code == EACCES;
}

// As under --multi-prog, where the command is not the program, so that no node has looked at it.
std::optional<Finding> from_failed_exec(const Story& story, const Failure& failure)
{
    const int code = task_end(failure).code;
    if (failure.record->is_batch() || !failure.never_started() || !may_be_exec_error(code))
        return std::nullopt;
    const auto line = find_line(story, "execve(): ");
    const std::string& node = failure.record->key.node;
    Finding cause =
        finding_of(failure, Kind::runtime_exec, line ? Confidence::confirmed : Confidence::likely,
                   format("the program of task {} could not be started on {}", failure.task->id, node));
    cause.process.reset();
    cause.evidence.push_back(line ? line->quote()
                                  : format("Slurm gave up before it ran anything, with code {}: {}.", code,
                                           std::generic_category().message(code)));
    cause.advice.push_back(
        format("Check its path and permissions on {}. With --multi-prog, see the line for task {}.", node,
               failure.task->id));
    return cause;
}

bool fits_ending(const Story& story, const LogMatch& match)
{
    const bool is_last_word = match.index + closing_lines >= match.log->lines.size();
    if (!story.first) {
        const SlurmJob* slurm = story.slurm();
        if (slurm && (slurm->exit_code == 126 || slurm->exit_code == 127))
            return true;
        return is_last_word && (!slurm || match.signature->kind == Kind::runtime_library ||
                                contains(match.line(), "execve()"));
    }
    const Failure& failure = *story.first;
    if (exited_with(failure, 127) || exited_with(failure, 126))
        return true;
    // An interpreter reports a library that it cannot load as an error like any other.
    if (match.signature->kind == Kind::runtime_library)
        return is_last_word && failure.ending().code == 1;
    return contains(match.line(), "execve()") && may_be_exec_error(task_end(failure).code);
}

std::optional<Finding> from_complaint(const Story& story)
{
    for (auto match = story.matches.rbegin(); match != story.matches.rend(); ++match) {
        const Kind kind = match->signature->kind;
        if ((kind != Kind::runtime_library && kind != Kind::runtime_exec) || !fits_ending(story, *match))
            continue;
        std::string summary = kind == Kind::runtime_library ? "a library could not be loaded"
                                                            : "a program could not be started";
        const std::string_view line = match->line();
        const bool has_crlf = contains(line, "\\r'") || contains(line, "^M:");
        if (has_crlf)
            summary = "a script has Windows line endings";
        else if (const std::size_t end = line.find(": command not found"); end != std::string_view::npos)
            summary = format("{} is not on PATH", line.substr(0, end).substr(line.rfind(' ', end) + 1));
        else if (const std::size_t stop = line.find(": cannot open shared object"); stop != line.npos)
            summary = format("{} is missing", line.substr(0, stop).substr(line.rfind(' ', stop) + 1));
        Finding cause = finding_for(story, kind, Confidence::likely, clip(summary, 120) + on_node(story));
        cause.evidence.push_back(match->quote());
        if (story.first)
            cause.evidence.push_back(failure_sentence(*story.first));
        if (match->signature->advice.empty())
            cause.advice.emplace_back(
                "swhy check -- COMMAND shows what each node lacks, without running it.");
        return cause;
    }
    return std::nullopt;
}

// One for each runtime: within a step, and else between steps that used the same path.
std::vector<Difference> find_differences(const Story& story)
{
    std::map<std::pair<std::string_view, std::string_view>, std::vector<Sighting>> by_step;
    auto by_path = by_step;
    for (const Record* record : story.records)
        for (const RuntimeVersion& used : record->runtime.runtimes) {
            by_step[{used.name, record->key.step}].push_back({&record->key.node, &used, record});
            by_path[{used.name, used.path}].push_back({&record->key.node, &used, record});
        }
    std::vector<Difference> differences;
    std::set<std::string_view> names;
    const auto take = [&](const auto& groups, std::string_view only_step) {
        for (const auto& [key, sightings] : groups)
            if (!names.contains(key.first) && (only_step.empty() || key.second == only_step))
                if (auto difference = runtime::find_difference(sightings)) {
                    names.insert(key.first);
                    differences.push_back(std::move(*difference));
                }
    };
    if (story.first)
        take(by_step, story.first->record->key.step);
    take(by_step, "");
    take(by_path, "");
    return differences;
}

const LogMatch* mismatch_line(const Story& story, const std::string& name)
{
    for (const LogMatch& match : story.matches)
        if (match.signature->kind == Kind::runtime_mismatch &&
            (match.signature->runtime.empty() || lower(match.signature->runtime) == lower(name)))
            return &match;
    return nullptr;
}

bool crashed_in(const Failure& failure, const RuntimeVersion& used)
{
    const int signal = failure.ending().signal;
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGABRT && signal != SIGFPE)
        return false;
    const Death* death = failure.culprit();
    if (death && (death->path == used.real_path || (death->fault && death->fault->file == used.real_path)))
        return true;
    const std::string program = failure.program();
    return program == used.name || program == base_name(used.path) || program == base_name(used.real_path);
}

// What the endings alone say of harm, as a sentence; empty if they say nothing.
std::string harm_in_endings(const Story& story, const Failure& failure, const Difference& difference)
{
    const auto& all = difference.sightings;
    const auto own = std::find_if(all.begin(), all.end(), [&](const Sighting& sighting) {
        return sighting.record == failure.record &&
               (!sighting.runtime->reference || runtime::notice_for(*sighting.runtime));
    });
    if (own == all.end())
        return {};
    std::set<const Record*> failed;
    for (const Failure& other : story.failures)
        failed.insert(other.record);
    Strings spared;
    const RuntimeVersion& used = *own->runtime;
    for (const Sighting& sighting : all) {
        const bool alike = runtime::agree(sighting.runtime->version, used.version, used.agreement) &&
                           sighting.runtime->unmet.empty() == used.unmet.empty();
        if (alike ? succeeded(*sighting.record) : failed.contains(sighting.record))
            return {};
        if (succeeded(*sighting.record))
            spared.push_back(*sighting.node);
    }
    if (!spared.empty())
        return format("It failed only where {} differs, and succeeded on {}.", used.name, fold_hosts(spared));
    return crashed_in(failure, used) ? failure_sentence(failure) : std::string();
}

} // namespace

std::optional<Finding> cannot_start(const Story& story)
{
    if (!story.first)
        return from_complaint(story);
    for (const Obstacle& obstacle : story.first->record->runtime.obstacles)
        if (const Confidence sure = weigh(story, *story.first, obstacle); sure != Confidence::unknown)
            return from_obstacle(story, *story.first, obstacle, sure);
    auto cause = from_failed_exec(story, *story.first);
    return cause ? cause : from_complaint(story);
}

std::optional<Finding> proven_obstacle(const Story& story, const Failure& failure)
{
    for (const Obstacle& obstacle : failure.record->runtime.obstacles)
        if (weigh(story, failure, obstacle) == Confidence::confirmed)
            return from_obstacle(story, failure, obstacle, Confidence::confirmed);
    return std::nullopt;
}

std::optional<Finding> wrong_mpi(const Story& story)
{
    const LogMatch* line = story.match(Kind::runtime_mpi);
    const Record* record = story.first ? story.first->record : nullptr;
    const MpiFacts* mpi = record && record->runtime.mpi ? &*record->runtime.mpi : nullptr;
    if (mpi && runtime::is_mislaunched(*mpi)) {
        // Tasks that each run alone as rank 0 all do the same, so they would all fail.
        const auto step = story.step(record->key.step);
        const bool all_gave_up =
            record->task_count > 1 && story.first->ending().signal == 0 &&
            std::none_of(step.begin(), step.end(), [](auto* r) { return succeeded(*r); });
        if (!line && !all_gave_up)
            return std::nullopt;
        Finding cause = as_cause(story.first, runtime::describe_mislaunch(*mpi),
                                 line ? Confidence::confirmed : Confidence::likely);
        cause.evidence.push_back(line ? line->quote() : failure_sentence(*story.first));
        return cause;
    }
    // The files may say that the type is right, or that the complaint came from a step that did not fail.
    const auto is_known = [](const Record* other) {
        return other->runtime.mpi && !other->runtime.mpi->usable.empty();
    };
    if (!line || (mpi ? is_known(record) : std::any_of(story.records.begin(), story.records.end(), is_known)))
        return std::nullopt;
    Finding cause =
        finding_for(story, Kind::runtime_mpi, Confidence::likely, "MPI could not start under srun");
    cause.evidence.push_back(line->quote());
    if (cause.advice.empty())
        cause.advice.emplace_back("Use srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH and Intel MPI.");
    return cause;
}

std::optional<Finding> missing_cpu_features(const Story& story)
{
    if (!story.first)
        return std::nullopt;
    const Failure& failure = *story.first;
    const Record& record = *failure.record;
    const Strings& lacking = record.runtime.lacking_cpu_features;
    // Without the tracer, a shell's exit code is all that shows of its child's signal.
    if (lacking.empty() || (failure.ending().signal != SIGILL && failure.ending().code != 128 + SIGILL))
        return std::nullopt;
    const std::string host = record.submission ? record.submission->host : "the submit host";
    Strings alike;
    for (const Failure& other : story.failures) {
        // It is as illegal on a CPU that lacks nothing.
        if (other.ending().signal == SIGILL && other.record->runtime.lacking_cpu_features.empty())
            return std::nullopt;
        if (other.record->runtime.lacking_cpu_features == lacking)
            alike.push_back(other.record->key.node);
    }
    alike.push_back(record.key.node);
    const std::string nodes = fold_hosts(std::move(alike));
    Finding cause =
        finding_for(story, Kind::runtime_mismatch, Confidence::likely,
                    format("the CPU of {} lacks instructions that {} uses", nodes, failure.program()));
    cause.evidence = {failure_sentence(failure),
                      format("SIGILL is an illegal instruction, and {} lacks {}, which {} has.",
                             record.key.node, runtime::name_features(lacking), host)};
    cause.advice = {format("Build it without -march=native, or on {}.", record.key.node),
                    "Or ask for nodes with newer CPUs: --constraint"};
    return cause;
}

std::optional<Finding> version_mismatch(const Story& story)
{
    for (const Difference& difference : find_differences(story)) {
        const auto in_failed_step = [&](const Sighting& sighting) {
            return sighting.record->key.step == story.first->record->key.step;
        };
        // A driver in the batch script may fail because of its workers, but no other step does.
        if (story.first && !story.first->record->is_batch() &&
            std::none_of(difference.sightings.begin(), difference.sightings.end(), in_failed_step))
            continue;
        const LogMatch* line = mismatch_line(story, difference.name());
        const std::string harm = story.first ? harm_in_endings(story, *story.first, difference) : "";
        if (!line && harm.empty())
            continue;
        Finding cause = as_cause(story.first, runtime::describe_difference(difference), Confidence::likely);
        if (line)
            cause.evidence.push_back(line->quote());
        if (!harm.empty())
            cause.evidence.push_back(harm);
        cause.advice.emplace_back("--runtime-check=block refuses such a step before it starts.");
        return cause;
    }
    return std::nullopt;
}

std::vector<Finding> runtime_warnings(const Story& story, const Finding& cause)
{
    std::vector<Finding> warnings;
    for (const Difference& difference : find_differences(story)) {
        const Record& record = *difference.odd.front().record;
        const bool is_cause = cause.kind == Kind::runtime_mismatch &&
                              (record.refusal || cause.summary.starts_with(difference.name() + " "));
        if (!is_cause && !record.runtime.unchecked)
            warnings.push_back(runtime::describe_difference(difference));
    }
    for (const Record* record : story.records) {
        const auto& mpi = record->runtime.mpi;
        if (!mpi || !runtime::is_mislaunched(*mpi) || record->task_count < 2 || record->runtime.unchecked ||
            cause.kind == Kind::runtime_mpi)
            continue;
        Finding& warning = warnings.emplace_back(runtime::describe_mislaunch(*mpi));
        warning.step = record->key.step;
        warning.node = record->key.node;
        warning.evidence.push_back(
            format("Launched so, each of the {} tasks thinks that it is rank 0 of 1.", record->task_count));
        break;
    }
    return warnings;
}

} // namespace swhy::rules
