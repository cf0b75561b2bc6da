#include "diagnose/masked_launch.h"

#include "base/format.h"
#include "diagnose/casualties.h"
#include "diagnose/last_words.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <csignal>

namespace swhy {
namespace {

// Parentage is no guide: timeout sends SIGKILL to its whole group, and may die before its command.
bool was_signalled_by(const Death& death, const Death& sender)
{
    return death.signal && death.signal->pid == sender.pid;
}

// When its command dies of a signal from elsewhere, timeout raises the same.
bool repeats_its_command(const Record& record, const Death& death)
{
    return death.program == "timeout" && was_signalled_by(death, death) &&
           std::ranges::any_of(record.deaths, [&](const Death& command) {
               return command.parent == death.pid && command.end.signal == death.end.signal &&
                      !was_signalled_by(command, death);
           });
}

// With --preserve-status or SIGKILL, its code does not tell. It also passes on any signal that it gets.
bool is_expired_timeout(const Record& record, const Death& death)
{
    constexpr int expired = 124;
    if (death.program != "timeout" || (death.signal && death.signal->origin != Origin::self))
        return false;
    // Its command may then outlast the script, and so the record.
    if (death.end.signal == SIGKILL && was_signalled_by(death, death))
        return !repeats_its_command(record, death);
    return death.end.code == expired || std::ranges::any_of(record.deaths, [&](const Death& command) {
               return &command != &death && was_signalled_by(command, death);
           });
}

// Such a one gets a warning of its own.
bool is_told_as_expired(const Story& story, const Record& record, const Death& death)
{
    return story.is_of_script_that_succeeded() && &record == story.batch() &&
           is_expired_timeout(record, death) && is_command_of(record, death);
}

} // namespace

bool is_failed_srun(const Death& death)
{
    return death.program == "srun" && death.end.code != 0 && !death.signal;
}

std::optional<Failure> stepless_srun(const Story& story)
{
    if (!story.is_of_script_that_succeeded() || !story.failures.empty() || !story.step_stops.empty() ||
        !story.other_parts.empty())
        return std::nullopt;
    for (const Death& death : story.batch()->deaths)
        if (is_failed_srun(death) && is_command_of(*story.batch(), death))
            return failure_of_command(story, death);
    return std::nullopt;
}

std::optional<MaskedFailure> unstarted_step(const Story& story)
{
    if (story.records.empty())
        return std::nullopt;
    const auto srun = stepless_srun(story);
    const auto refusal =
        find_line(story, format("Unable to create step for job {}:", story.records.front()->key.job));
    // srun says the same when its script calls off a step that waits.
    const bool is_refused = refusal && (srun || !find_line(story, "Cancelled pending job step"));
    // It has many words for a request that it does not even send.
    const auto line = is_refused ? refusal : srun ? first_objection_of_srun(story) : std::nullopt;
    if (!line)
        return std::nullopt;
    const std::string what = "an srun could not start its step";
    const bool is_own = is_refused || !story.evidence.shared_logs.contains(line->log->path);
    return MaskedFailure{
        what,
        {.kind = Kind::task_exit,
         .confidence = Confidence::likely,
         .summary = what,
         .evidence = {is_own ? line->quote() : failure_sentence(*srun)},
         .advice = {"That srun's program never ran. See whether the job's work is complete."},
         .passed_over =
             PassedOver{what, {}, is_own ? std::optional(as_message(*line, true)) : std::nullopt}}};
}

std::optional<MaskedFailure> expired_timeout(const Story& story)
{
    const Record& batch = *story.batch();
    const auto timeout = std::ranges::find_if(
        batch.deaths, [&](const Death& death) { return is_told_as_expired(story, batch, death); });
    if (timeout == batch.deaths.end())
        return std::nullopt;
    const std::string what = "timeout stopped a command";
    const Failure failure = failure_of_command(story, *timeout);
    Finding warning = finding_of(failure, Kind::task_exit, Confidence::confirmed, what + script_went_on);
    warning.evidence = {failure_sentence(failure)};
    warning.advice = {"If the command was meant to finish, give timeout a longer duration."};
    warning.passed_over = {what};
    return MaskedFailure{what, std::move(warning)};
}

std::vector<Failure> casualties_to_tell(const Story& story)
{
    std::vector<Failure> casualties = find_casualties(story);
    std::erase_if(casualties, [&](const Failure& casualty) {
        const Death& death = *casualty.child;
        const Record& record = *casualty.record;
        const auto ended_it = [&](const Death& timeout) {
            return was_signalled_by(death, timeout) && is_told_as_expired(story, record, timeout);
        };
        return repeats_its_command(record, death) || std::ranges::any_of(record.deaths, ended_it);
    });
    return casualties;
}

} // namespace swhy
