#include "diagnose/masked.h"

#include "base/format.h"
#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/masked_launch.h"
#include "diagnose/programs.h"
#include "diagnose/rules/rules.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>

namespace swhy {
namespace {

constexpr int not_found = 127;
constexpr const char* make_it_stop =
    "If the script does not expect that, it needs `set -eo pipefail`, and `wait PID` for any command that "
    "it starts with &.";

// srun's steps speak for themselves, and a program may end in any
// way once it is told to.
bool is_failed_command(const Record& batch, const Death& death)
{
    if (death.end.code == 0 || death.signal || death.program == "srun")
        return false;
    return is_command_of(batch, death);
}

// An exit that is no mere answer, and no tidying of what is tidy already.
bool is_telling(const Record& batch, const Death& death)
{
    return !is_system_tool(batch, death) || (answer_of(death.program, death.end.code).empty() &&
                                             !fails_harmlessly(death.program) && !is_shell(death.program));
}

// Python takes for an error what ends other programs quietly in `... | head`.
bool is_broken_pipe(const LogMatch& error)
{
    return contains(error.line(), "BrokenPipeError");
}

class Search {
public:
    explicit Search(const Story& story) : story_(story), batch_(*story.batch())
    {
        for (const Death& death : batch_.deaths)
            if (is_failed_command(batch_, death) && death.end.at <= story.script_end())
                commands_.push_back(&death);
    }

    // Long before the end it may have been a probe, so there it takes an error in the log as well.
    std::optional<MaskedFailure> program() const
    {
        const Death* last = last_program();
        if (!last)
            return std::nullopt;
        const auto error = (is_at_end(*last) ? own_error : own_report)(story_, failure_of(*last));
        if (error ? is_broken_pipe(*error) : !is_at_end(*last))
            return std::nullopt;
        return told(*last, error);
    }

    // `is_hinted`: the later finding speaks of such a failure already, so only a new error is worth a
    // warning.
    std::optional<Finding> program_before(const Finding& later, Seconds at, bool is_hinted) const
    {
        const auto first =
            std::ranges::find_if(commands_, [&](const Death* death) { return is_program(*death); });
        if (first == commands_.end() || failure_of(**first).at >= at)
            return std::nullopt;
        auto error = first_report(story_);
        if (error && story_.evidence.shared_logs.contains(error->log->path))
            error.reset();
        const bool is_new = error && !error->is_quoted_in(later.evidence);
        if ((is_hinted && !is_new) || (error && is_broken_pipe(*error)))
            return std::nullopt;
        Finding warning = rules::describe_failure(story_, failure_of(**first));
        warning.summary += " earlier; the script went on";
        warning.advice = {"If the script does not expect that, start there."};
        if (is_new)
            warning.evidence.insert(warning.evidence.begin(),
                                    format("An earlier error in {}, perhaps this program's, is: {}",
                                           base_name(error->log->path), error->excerpt()));
        if (auto advice = error ? advice_on(story_, *error) : std::nullopt;
            advice && !contains(later.advice, *advice))
            warning.advice.push_back(std::move(*advice));
        return warning;
    }

    std::optional<Finding> program_before_last() const
    {
        const auto last = program();
        return last ? program_before(last->warning, failure_of(*last_program()).at, true) : std::nullopt;
    }

    std::optional<MaskedFailure> skipped_line() const
    {
        const bool lacked_command =
            std::ranges::any_of(commands_, [](const Death* death) { return death->end.code == not_found; });
        const auto complaint = first_complaint_of_shell(story_);
        // Slurm's copy of the script has the job's id in its path, which tells an earlier job's line apart.
        if (complaint && contains(complaint->line(), format("job{:05}/slurm_script", batch_.key.job)))
            return of_shell(complaint->line().ends_with("not found") ? "a command was not found"
                                                                     : "a line of the script failed",
                            complaint, lacked_command);
        // A script that hides the shell's complaint knows that the command may be missing.
        const bool is_hidden = !story_.evidence.logs.empty() && !find_line(story_, "not found") &&
                               !find_line(story_, "No such file");
        if (is_hidden || std::ranges::none_of(commands_, [&](const Death* death) {
                return death->end.code == not_found && is_at_end(*death);
            }))
            return std::nullopt;
        return of_shell("a command was not found", std::nullopt, true);
    }

    // Many a tool is run for its exit code, so it must have complained too.
    std::optional<MaskedFailure> tool() const
    {
        for (const Death* death : commands_)
            if (is_system_tool(batch_, *death) && is_telling(batch_, *death))
                if (const auto complaint = first_complaint_of(story_, death->program))
                    return told(*death, complaint);
        return std::nullopt;
    }

    std::optional<Failure> unexplained() const
    {
        const auto last = std::find_if(commands_.rbegin(), commands_.rend(), [&](const Death* death) {
            return !is_system_tool(batch_, *death) ||
                   (story_.evidence.logs.empty() && is_telling(batch_, *death));
        });
        return last == commands_.rend() ? std::nullopt : std::optional(failure_of(**last));
    }

private:
    bool is_program(const Death& death) const
    {
        return death.end.code != not_found && !is_system_tool(batch_, death);
    }

    const Death* last_program() const
    {
        const auto last = std::find_if(commands_.rbegin(), commands_.rend(),
                                       [&](const Death* death) { return is_program(*death); });
        return last == commands_.rend() ? nullptr : *last;
    }

    bool is_at_end(const Death& death) const { return story_.script_end() - death.end.at <= script_reaction; }

    Failure failure_of(const Death& death) const { return failure_of_command(story_, death); }

    MaskedFailure told(const Death& death, const std::optional<LogMatch>& error) const
    {
        Finding warning = rules::describe_failure(story_, failure_of(death));
        warning.passed_over = {.summary = warning.summary, .is_slight = is_system_tool(batch_, death)};
        warning.summary += script_went_on;
        if (error && !story_.evidence.shared_logs.contains(error->log->path)) {
            warning.evidence.insert(warning.evidence.begin(), error->quote());
            warning.passed_over->message = as_message(*error, true);
            if (auto advice = advice_on(story_, *error))
                warning.passed_over->advice.push_back(std::move(*advice));
        }
        warning.advice = {make_it_stop};
        return {format("{} failed", death.program), std::move(warning)};
    }

    MaskedFailure of_shell(const std::string& what, const std::optional<LogMatch>& line, bool traced) const
    {
        Finding warning =
            finding_on(batch_, Kind::task_exit, traced ? Confidence::confirmed : Confidence::likely,
                       what + script_went_on);
        warning.passed_over = {what, {}, line ? std::optional(as_message(*line, true)) : std::nullopt, true};
        warning.evidence = {
            line ? line->quote()
                 : "A command of the script ended with code 127, as one does that is not found."};
        warning.advice = {(line ? advice_on(story_, *line) : std::nullopt)
                              .value_or("If the script does not expect that, mend the line; `set -e` stops "
                                        "at any that is not guarded.")};
        return {what, std::move(warning)};
    }

    const Story& story_;
    const Record& batch_;
    std::vector<const Death*> commands_; // In the order of their ends.
};

} // namespace

std::vector<MaskedFailure> masked_failures(const Story& story)
{
    std::vector<MaskedFailure> found;
    if (!story.is_of_script_that_succeeded())
        return found;
    const Search search(story);
    for (const auto& masked :
         {search.program(), expired_timeout(story), search.skipped_line(), search.tool()})
        if (masked)
            found.push_back(*masked);
    return found;
}

std::optional<std::string> unexplained_exit(const Story& story)
{
    if (!story.is_of_script_that_succeeded())
        return std::nullopt;
    auto failure = stepless_srun(story);
    if (!failure)
        failure = Search(story).unexplained();
    if (!failure)
        return std::nullopt;
    return failure_sentence(*failure) + " The script went on, and may have expected that.";
}

std::optional<Finding> earlier_failure(const Story& story, const Finding& cause)
{
    if (story.is_of_script_that_succeeded())
        return cause.kind == Kind::none ? Search(story).program_before_last() : std::nullopt;
    const bool may_follow = cause.kind == Kind::task_exit || cause.kind == Kind::task_crash ||
                            name_of(cause.kind).starts_with("runtime.");
    if (!may_follow || !story.first || story.records.front() != story.batch())
        return std::nullopt;
    // mpirun ends with its ranks, and another node's clock may differ a little.
    const Seconds margin = story.first->record == story.batch() ? 0 : same_moment;
    const bool is_hinted = cause.kind == Kind::task_exit && earlier_author(story, *story.first);
    return Search(story).program_before(cause, story.first->at - margin, is_hinted);
}

bool is_command_of(const Record& batch, const Death& death)
{
    return !batch.tasks.empty() && last_to_pass_on(batch, death).parent == batch.tasks.front().pid;
}

Failure failure_of_command(const Story& story, const Death& death)
{
    const Record& batch = *story.batch();
    return {&batch, &batch.tasks.front(), nullptr, &death, story.timeline.at(batch, death.end.at), true};
}

bool may_mask_failure(const Record& record)
{
    return record.is_batch() && record.phase == Phase::ended &&
           std::ranges::any_of(record.deaths, [&](const Death& death) {
               // An srun that was refused its step has left no other record.
               return is_failed_srun(death) || (is_failed_command(record, death) &&
                                                (death.end.code == not_found || is_telling(record, death)));
           });
}

} // namespace swhy
