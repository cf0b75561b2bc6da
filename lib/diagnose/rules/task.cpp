#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/last_words.h"
#include "diagnose/log_line.h"
#include "diagnose/masked_launch.h"
#include "diagnose/programs.h"
#include "diagnose/rules/rules.h"
#include "diagnose/step_queue.h"
#include "diagnose/stops.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <csignal>
#include <set>

namespace swhy::rules {
namespace {

constexpr const char* longer_timeout = "Give timeout a longer duration, or find out why the command is slow.";

std::string meaning_of(int signal)
{
    switch (signal) {
    case SIGSEGV:
        return "an invalid memory access";
    case SIGBUS:
        return "an access beyond the end of a mapped file";
    case SIGILL:
        return "an illegal instruction";
    case SIGFPE:
        return "an arithmetic error";
    case SIGABRT:
        return "its own call to abort(), as after a failed assertion or an uncaught exception";
    case SIGXCPU:
        return "its limit on CPU time (ulimit -t)";
    case SIGXFSZ:
        return "its limit on file size (ulimit -f)";
    case SIGPIPE:
        return "a write to a pipe or socket whose reader had gone";
    default:
        return {};
    }
}

// Linux puts the main thread's stack at the top of the address space: 47 bits on x86-64, and 48 on arm64.
bool is_at_stack(const std::string& address)
{
    const auto is_within = [&](std::string_view lowest, std::string_view highest) {
        return address.size() == lowest.size() && address >= lowest && address <= highest;
    };
    return is_within("0x7ffbc0000000", "0x7fffffffffff") || is_within("0xffffb8000000", "0xffffffffffff");
}

void add_crash_site(const Failure& failure, Finding& finding)
{
    const Death* death = failure.culprit();
    const std::int32_t pid = death ? death->pid : failure.task->pid;
    const Fault* fault = death && death->fault ? &*death->fault : nullptr;
    const int signal = failure.ending().signal;
    if (fault && !fault->file.empty()) {
        const std::string place = fault->function.empty() ? format("at offset {:#x} of", fault->offset)
                                  : fault->source.empty()
                                      ? format("in {}, in", fault->function)
                                      : format("in {} ({}), in", fault->function, fault->source);
        const std::string access =
            signal == SIGSEGV || signal == SIGBUS ? format(", touching address {}", fault->address) : "";
        finding.evidence.push_back(format("The fault was {} {}{}.", place, fault->file, access));
    }
    else if (const std::string meaning = meaning_of(signal); !meaning.empty())
        finding.evidence.push_back(format("That signal means {}.", meaning));

    const auto& backtrace = failure.record->backtrace;
    if (backtrace && backtrace->pid == pid) {
        constexpr std::size_t most_frames = 8;
        const auto last = backtrace->frames.begin() +
                          static_cast<std::ptrdiff_t>(std::min(most_frames, backtrace->frames.size()));
        finding.evidence.push_back(format("Backtrace, from {}: {}.", backtrace->source,
                                          join({backtrace->frames.begin(), last}, " < ")));
    }
    if (fault && signal == SIGSEGV && is_at_stack(fault->address))
        finding.advice.emplace_back(
            "That address is where the stack lies, so it may have overflowed. For large local arrays, put "
            "`ulimit -s unlimited` in the script; else look for endless recursion.");
    else if (fault && base_name(fault->file).starts_with("libc.so"))
        finding.advice.emplace_back(
            "The C library was most likely given a bad pointer, so look at its caller.");
    else if (fault && !fault->function.empty())
        finding.advice.push_back(format("Look at {}{}, and at what was passed to it.", fault->function,
                                        fault->source.empty() ? "" : " in " + fault->source));
    if (failure.program().starts_with("python"))
        finding.advice.emplace_back("`python3 -X faulthandler` prints the Python code that led there.");
    else if (!backtrace)
        finding.advice.emplace_back(
            "For a backtrace, build with -g, and run `ulimit -c unlimited` before you submit.");
}

void add_known_sender(const Story& story, const Failure& failure, const Signal& signal, Finding& finding)
{
    // The kernel raises SIGXFSZ in the writer's own name.
    if (signal.origin == Origin::kernel || (signal.origin == Origin::self && signal.number == SIGXFSZ)) {
        const std::string meaning = signal.number == SIGINT   ? "Ctrl-C at its terminal"
                                    : signal.number == SIGHUP ? "a terminal that was closed"
                                                              : meaning_of(signal.number);
        finding.evidence.push_back(
            signal.number == SIGKILL
                ? "The kernel sent it, as it does at the hard limit on CPU time (ulimit -t)."
            : meaning.empty() ? "The kernel sent it."
                              : format("The kernel sent it, for {}.", meaning));
        return;
    }
    const std::string& sender = signal.origin == Origin::self ? failure.culprit()->program : signal.program;
    finding.evidence.push_back(format("The signal came from {}.", sender_of(signal)));
    if (signal.origin == Origin::outside)
        finding.advice.push_back(format("Ask {} what ran {} on {}.",
                                        signal.uid == failure.record->key.owner ? "yourself" : "an admin",
                                        signal.program, failure.record->key.node));
    else if (signal.origin == Origin::slurm && signal.number == SIGKILL)
        finding.advice.emplace_back("Slurm sends it for scancel --signal=KILL. Find out who ran that.");
    else if (signal.origin == Origin::slurm) {
        finding.advice.emplace_back("Slurm sends such a signal for --signal and for scancel --signal. A "
                                    "program that is to survive it must handle it.");
        note_time_nearly_up(story, failure.at, finding);
    }
    else if (signal.program == "timeout")
        finding.advice.emplace_back(longer_timeout);
    else if (failure.child && signal.pid == failure.task->pid && failure.record->is_batch() &&
             failure.task->end && failure.task->end->code == 128 + signal.number)
        finding.advice.emplace_back("The script sent it, and then took the code of that end for its own. If "
                                    "it stops a helper on purpose, write `wait $PID || true`.");
    else
        finding.advice.push_back(
            format("Look for what makes {} send it.", sender == script_name ? "the batch script" : sender));
    if (signal.origin == Origin::job && failure.child)
        finding.confidence = Confidence::likely;
}

void add_sender(const Story& story, const Failure& failure, Finding& finding)
{
    const Death* death = failure.culprit();
    const int number = failure.ending().signal;
    const Signal* signal =
        death && death->signal && death->signal->number == number ? &*death->signal : nullptr;
    if (signal)
        add_known_sender(story, failure, *signal, finding);
    else {
        const std::string meaning = meaning_of(number);
        finding.evidence.push_back(meaning.empty() ? "Who sent the signal is not recorded."
                                                   : format("That signal means {}.", meaning));
        if (!failure.record->traced)
            finding.confidence = Confidence::likely;
    }
    if (finding.advice.empty() && (number == SIGXCPU || number == SIGXFSZ || (number == SIGKILL && signal)))
        finding.advice.push_back(format("Look for `ulimit {}` in the script, and in the shell that you "
                                        "submit from: Slurm copies its limits to the job.",
                                        number == SIGXFSZ ? "-f" : "-t"));
    if (number == SIGPIPE && failure.child && finding.advice.empty())
        finding.advice.emplace_back(
            "If its reader stops early on purpose, as head does, end that pipeline with `|| true`: pipefail "
            "takes this for a failure. Otherwise, find out why the reader ended.");
    if (number == SIGKILL && (failure.record->traced || failure.record->memory.cgroup_version != 0))
        finding.evidence.emplace_back("It was not for lack of memory: the kernel counted no OOM kill.");
}

// Code 1 says little: the script may have dealt with this failure, and then given up for another reason.
void doubt_link_to_script(const Story& story, const Failure& failure, Finding& cause)
{
    const bool scripts_own = failure.record->is_batch() && !failure.child;
    if (!story.batch() || story.evidence.is_of_one_step() || scripts_own || !failure.culprit() ||
        failure.inferred || failure.ending().code != 1)
        return;
    const bool is_tool = is_system_tool(*failure.record, *failure.culprit());
    const bool is_silent =
        failure.record->is_batch() && !story.evidence.logs.empty() && !own_error(story, failure);
    if (is_cleanup_tool(failure.program()))
        cause.evidence.emplace_back(
            "If a trap ran it, the script was ending already, whether well or badly.");
    else if (is_tool || is_silent)
        cause.evidence.emplace_back(
            "The script exited with the same code at once, perhaps for a reason of its own.");
    else
        return;
    cause.confidence = Confidence::likely;
}

std::string where_messages_are(const Story& story, const Failure& failure,
                               const std::optional<LogMatch>& error)
{
    constexpr std::string_view ask_the_program = "The program chose to exit, so its own messages say why";
    const auto& logs = story.evidence.logs;
    if (error)
        return signer_of(error->line()) == script_name ? "Look at that line of the script."
                                                       : format("{}: {}", ask_the_program, error->log->path);
    if (failure.record->error_output == "/dev/null")
        return "Its errors went to /dev/null. Give --error a file, and run it again.";
    if (logs.empty())
        return failure.record->error_output.empty()
                   ? "The program chose to exit. Any message of its own went where srun prints."
                   : "The program chose to exit. Only its log can say why, and that is missing here.";
    const auto spoken = std::ranges::find_if(logs, [&](const LogTail& log) {
        return std::ranges::any_of(log.lines,
                                   [&](const std::string& line) { return is_own_line(story, line, {}); });
    });
    const bool is_silent = spoken == logs.end();
    const std::string silence =
        format("{} ends with no message of the job's own.", base_name(logs.front().path));
    if (failure.record->is_batch() && !failure.child)
        return format("{} `set -x` in the script shows the line at which it exits.",
                      is_silent ? silence : format("Read {}. If it does not say why,", spoken->path));
    if (is_silent)
        return format("{} Look for a file that {} writes to, or for what its code {} means.", silence,
                      failure.program(), failure.ending().code);
    if (failure.child)
        return format("Read {}, and any file that the script sends this program's messages to.",
                      spoken->path);
    return format("{}: {}", ask_the_program, spoken->path);
}

// Empty if nothing is known against it.
std::string how_it_completed(const Story& story)
{
    std::set<std::string> steps;
    for (const Failure& failure : story.failures)
        steps.insert(failure.record->key.step);
    if (!steps.empty())
        return format("it completed, though {} failed",
                      steps.size() == 1 ? "step " + *steps.begin() : format_count(steps.size(), "step"));
    for (const Stop& stop : story.step_stops)
        if (is_worth_telling(story, stop))
            return format("it completed, though Slurm ended step {}", stop.step);
    if (const auto casualties = casualties_to_tell(story); !casualties.empty())
        return format("it completed, though {} {}", casualties.front().program(),
                      how_it_ended(casualties.front().ending()));
    if (const auto unstarted = unstarted_step(story))
        return "it completed, though " + unstarted->what;
    if (const auto masked = masked_failures(story); !masked.empty())
        return "it completed, though " + masked.front().what;
    return {};
}

} // namespace

Kind kind_of_ending(const Ending& end)
{
    return end.signal == 0               ? Kind::task_exit
           : is_fault_signal(end.signal) ? Kind::task_crash
                                         : Kind::task_killed;
}

Finding describe_failure(const Story& story, const Failure& failure)
{
    const Ending end = failure.ending();
    const Death* death = failure.culprit();
    // `kill -SEGV` from another process is no crash.
    const bool sent = death && death->signal && death->signal->number == end.signal && !death->fault &&
                      death->signal->origin != Origin::kernel && death->signal->origin != Origin::self;
    const Kind kind = sent ? Kind::task_killed : kind_of_ending(end);
    const std::string how = kind == Kind::task_crash    ? "crashed with " + signal_name(end.signal)
                            : kind == Kind::task_killed ? "was killed by " + signal_name(end.signal)
                                                        : how_it_ended(end);
    Finding finding = finding_of(failure, kind, Confidence::confirmed,
                                 format("{} {} on {}", failure.program(), how, failure.record->key.node));
    finding.evidence.push_back(failure_sentence(failure));
    if (kind == Kind::task_crash)
        add_crash_site(failure, finding);
    else if (kind == Kind::task_killed)
        add_sender(story, failure, finding);
    const bool is_cause =
        story.first && story.first->record == failure.record && story.first->at == failure.at;
    if (is_cause && (kind == Kind::task_exit || end.signal == SIGABRT))
        for (std::string& quote : quote_last_words(story, failure))
            finding.evidence.push_back(std::move(quote));
    return finding;
}

std::optional<Finding> task_failure(const Story& story)
{
    if (!story.first)
        return failure_by_hearsay(story);
    const Failure& failure = *story.first;
    const Record& record = *failure.record;
    if (auto cause = signal_by_convention(story, failure.ending().code))
        return cause;
    const bool lacks_step = lacks_failed_step(story);
    if (lacks_step)
        if (Finding told = failure_by_hearsay(story);
            told.kind == Kind::task_crash || told.kind == Kind::task_killed)
            return told;
    Finding cause = describe_failure(story, failure);
    if (story.script_succeeded())
        cause.evidence.emplace_back("It was the job's last step. The script exited with code 0 all the same, "
                                    "which is all that Slurm goes by.");
    else if (!failure.cleanups.empty())
        cause.evidence.push_back(
            format("Then {} failed too, probably because that left nothing to save or clear.",
                   join_and(failure.cleanups)));
    else if (failure.inferred)
        cause.evidence.push_back(story.timed_out()
                                     ? "The job made no progress after that, and hung until its time limit."
                                     : "The job failed after that; only the order of events links the two.");
    if (cause.kind != Kind::task_exit)
        return cause;
    // What only a log or the tracer could show may lie behind it.
    if (story.evidence.logs.empty() || !record.traced || lacks_step)
        cause.confidence = Confidence::likely;
    if (failure.ending().code == 128 + SIGKILL && record.memory.cgroup_version != 0)
        cause.evidence.emplace_back("Code 137 often follows an OOM kill, but the kernel counted none.");
    if (is_shell_session(record)) {
        cause.evidence.emplace_back(
            "A shell exits with the code of the last command typed, and Slurm takes that for the session's.");
        cause.advice.emplace_back("If the session went well, nothing. `exit 0` leaves one as COMPLETED.");
        return cause;
    }
    if (const int code = failure.ending().code; code == 126 || code == 127) {
        cause.evidence.push_back(format("A shell exits with {} when a command {}.", code,
                                        code == 127 ? "is not found" : "cannot be run"));
        cause.advice.emplace_back("Check the command's name, and that it is on the nodes' PATH.");
        return cause;
    }
    if (failure.ending().code == 124 && failure.program() == "timeout") {
        cause.evidence.emplace_back(
            "timeout exits with 124 when it has stopped a command that ran out of time.");
        cause.advice.emplace_back(longer_timeout);
        return cause;
    }
    doubt_link_to_script(story, failure, cause);
    if (const std::string_view answer = answer_of(failure.program(), failure.ending().code);
        !answer.empty()) {
        cause.evidence.insert(
            cause.evidence.begin() + 1,
            format("{} exits with 1 when {}, which is no error of its own.", failure.program(), answer));
        cause.advice.emplace_back(
            "If the script expects that, put `|| true` after the command. Otherwise, look at its input.");
        return cause;
    }
    const Death* earlier = earlier_author(story, failure);
    if (earlier) {
        cause.confidence = Confidence::likely;
        cause.evidence.push_back(
            format("That error may be an earlier one's: the script got past {}, which {}, {}.",
                   earlier->program, how_it_ended(earlier->end), when(record, earlier->end.at)));
    }
    cause.advice.push_back(
        where_messages_are(story, failure, earlier ? std::nullopt : own_error(story, failure)));
    return cause;
}

Finding nothing_found(const Story& story)
{
    const SlurmJob* job = story.slurm();
    if (job && job->state == "PENDING")
        return describe_wait(story, *job);
    if (story.running && job && job->state == "COMPLETING")
        return {.kind = Kind::none,
                .confidence = Confidence::confirmed,
                .summary = "ending",
                .evidence = {"Slurm is ending the job, and its last records have not arrived yet."},
                .advice = {"Ask again in a moment."}};
    if (story.running) {
        Finding cause{Kind::none, job ? Confidence::confirmed : Confidence::likely,
                      job && job->state == "SUSPENDED" ? "suspended" : "running"};
        if (job && job->elapsed && !job->nodes.empty())
            cause.evidence.push_back(
                format("It has run for {} on {}.", format_duration(*job->elapsed), job->nodes));
        if (!job)
            cause.evidence.emplace_back("That is what its last records say; Slurm gave no answer about it.");
        if (!story.stall)
            note_waiting_steps(story, cause);
        return cause;
    }
    const auto unfinished = [](const Record* record) {
        return record->phase == Phase::running && record->is_batch();
    };
    const bool succeeded =
        job ? job->state == "COMPLETED" || (story.evidence.is_of_one_step() && !story.records.empty())
            : std::none_of(story.records.begin(), story.records.end(), unfinished);
    const bool script_succeeded = story.batch() && story.batch()->phase == Phase::ended;
    if (!succeeded && !(script_succeeded && job && job->state != "FAILED")) {
        Finding cause{Kind::unknown, Confidence::unknown, "it failed, and the evidence does not say why"};
        if (const auto words = last_error(story))
            cause.evidence.push_back(words->quote());
        return cause;
    }
    if (!job && story.records.empty())
        return no_failure_in_log(story);
    Finding cause{Kind::none, story.records.empty() ? Confidence::likely : Confidence::confirmed,
                  how_it_completed(story)};
    if (!cause.summary.empty())
        return cause;
    cause.summary = "nothing went wrong";
    if (auto doubt = unexplained_exit(story)) {
        cause.confidence = Confidence::likely;
        cause.evidence.push_back(std::move(*doubt));
    }
    return cause;
}

} // namespace swhy::rules
