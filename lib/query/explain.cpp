#include "query/answers.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "query/fold.h"
#include "query/given_log.h"
#include "query/recent.h"

#include <algorithm>
#include <sys/stat.h>

namespace swhy::query {
namespace {

Value nullable(const std::string& text)
{
    return text.empty() ? Value() : Value(text);
}

// Every answer has every field, whatever was asked about.
Value to_answer(Folded folded, const Job* job, const Outcome* single)
{
    if (job)
        folded.verdict.missing.insert(folded.verdict.missing.end(), job->missing.begin(), job->missing.end());
    Value answer = encode_full(folded.verdict);
    answer.add("step", nullable(job ? job->target.step : ""));
    answer.add("user", job ? Value(store::user_name(job->owner)) : Value());
    answer.add("cluster", nullable(job ? job->cluster : ""));
    answer.add("restart", single ? single->restart : 0);
    answer.add("earlier_attempts", single ? encode_full(single->earlier) : Value::array());
    answer.add("groups", encode_full(folded.groups));
    answer.add("rerun", encode_full(folded.rerun));
    answer.add("rerun_with_masked", encode_full(folded.rerun_with_masked));
    answer.add("array_throttle", encode_full(job ? job->throttle() : std::nullopt));
    return answer;
}

bool only_shares_status(const Verdict& part)
{
    const auto went_well = [](const StepOutcome& step) { return step.outcome == "ok"; };
    return is_shared_status(part.cause) && !part.steps.empty() &&
           std::all_of(part.steps.begin(), part.steps.end(), went_well);
}

// One srun serves all the parts: it passes on the status of any, and may stop the others.
bool may_echo_another_part(const Verdict& part)
{
    const Finding& cause = part.cause;
    return (cause.kind == Kind::task_exit && cause.process == "srun") || is_shared_status(cause) ||
           (cause.kind == Kind::cancel_requested && part.state != "CANCELLED");
}

constexpr const char* status_is_shared = "Slurm gives every part the status of the whole job.";

Outcome erased_tasks(const Job& job)
{
    Finding cause{
        .kind = Kind::cancel_requested,
        .confidence = Confidence::likely,
        .summary = "cancelled while waiting",
        .evidence = {"The array was submitted with more tasks than Slurm now knows of. Slurm erases "
                     "one that is cancelled before it starts, and does not keep by whom."}};
    Outcome outcome{.indexes = job.gap.indexes};
    outcome.verdict.job = Target{job.target.id, job.gap.indexes}.text();
    outcome.verdict.state = "CANCELLED";
    outcome.verdict.cause = std::move(cause);
    return outcome;
}

// Of tasks that cannot be counted as cancelled.
std::optional<Finding> untraced_tasks(const ArrayGap& gap)
{
    if ((gap.count == 0 && !gap.uncounted) || gap.is_cancellation())
        return std::nullopt;
    const std::string which =
        gap.indexes.empty() ? "" : format(" ({})", clip(fold_numbers(gap.indexes), 200));
    return Finding{Kind::unknown, Confidence::likely,
                   format("{}{} left no trace: {}",
                          gap.uncounted ? "other tasks" : format_count(gap.count, "more task"), which,
                          gap.explanation())};
}

Folded fold_array(const Job& job, std::string name, const std::vector<Outcome>& outcomes)
{
    if (job.gap.is_cancellation()) {
        std::vector<Outcome> all = outcomes;
        all.push_back(erased_tasks(job));
        return fold(std::move(name), all, Plurality::array);
    }
    const auto untraced = untraced_tasks(job.gap);
    Folded folded =
        fold(std::move(name), outcomes, untraced ? Plurality::incomplete_array : Plurality::array);
    if (untraced)
        folded.verdict.warnings.push_back(*untraced);
    return folded;
}

Folded fold_job(const Job& job, const std::vector<Outcome>& outcomes)
{
    if (job.target.het_offset && only_shares_status(outcomes[0].verdict)) {
        Verdict verdict = outcomes[0].verdict;
        verdict.cause = {.kind = Kind::none,
                         .confidence = Confidence::likely,
                         .summary = "nothing went wrong in this part",
                         .evidence = {status_is_shared},
                         .advice = {format("`swhy {}` looks at all the parts.", job.target.id)}};
        return {std::move(verdict)};
    }
    if (job.target.het_offset && may_echo_another_part(outcomes[0].verdict)) {
        Verdict verdict = outcomes[0].verdict;
        verdict.cause.confidence = std::min(verdict.cause.confidence, Confidence::likely);
        if (is_shared_status(verdict.cause))
            verdict.cause.evidence.emplace_back(status_is_shared);
        verdict.cause.advice = {format(
            "That may follow from a failure in another part. `swhy {}` looks at them all.", job.target.id)};
        return {std::move(verdict)};
    }
    if (job.target.het_offset && outcomes[0].verdict.cause.kind == Kind::timeout_stalled) {
        Verdict verdict = outcomes[0].verdict;
        verdict.cause.advice.push_back(
            format("A failure in another part may lie behind the stall. `swhy {}` looks at them all.",
                   job.target.id));
        return {std::move(verdict)};
    }
    if (job.is_single() || (!job.is_array() && outcomes.size() == 1))
        return {outcomes[0].verdict};
    Target whole = job.target;
    whole.step.clear();
    return job.is_array() ? fold_array(job, whole.text(), outcomes)
                          : fold(whole.text(), outcomes, Plurality::parts);
}

// slurm-123.out may have come from another cluster, or from an earlier job 123.
bool may_have_written(Job& job, const std::string& path)
{
    const auto attempts = job.load(job.parts[0]);
    if (!attempts)
        return false;
    Strings outputs;
    for (const Record& record : attempts->latest.records)
        outputs.insert(outputs.end(), {record.output, record.error_output});
    if (const auto& slurm = attempts->latest.slurm; slurm && slurm->state != "PENDING")
        outputs.insert(outputs.end(), {slurm->output, slurm->error_output});
    store::UserFiles files(job.owner);
    struct stat given {};
    stat(path.c_str(), &given);
    return std::any_of(outputs.begin(), outputs.end(), [&](const std::string& output) {
        if (output == path)
            return true;
        if (base_name(output) != base_name(path))
            return false;
        // It was moved here, or it is a copy.
        const auto original = files.open(output);
        struct stat status {};
        return original ? fstat(original->get(), &status) == 0 && status.st_size == given.st_size
                        : original.error().code == ENOENT;
    });
}

Result<Value> explain_file(Session& session, const std::string& path)
{
    const auto given = read_given_log(path);
    if (!given)
        return given.error();
    const LogTail* log = &given->tail;
    Explainer explainer(session);
    const auto named = target_of_output(path);
    if (const auto target = named ? named : job_that_wrote(session, path))
        if (auto job = Job::find(session, *target); job && may_have_written(*job, log->path)) {
            // A log that an array's tasks share stands for them all.
            if (job->is_single() && !job->shared_among({*log}, job->parts[0]).empty())
                if (auto array = Job::find(session, {job->target.id}))
                    return explain_job(*array, explainer.explain_alone(*array));
            return explain_job(*job, explainer.explain_alone(*job, job->is_single() ? log : nullptr));
        }

    Evidence evidence{.job = named ? named->text() : path, .logs = {*log}};
    if (given->is_cut)
        evidence.missing.emplace_back("the start of the log: only its last 1 MiB was read");
    Verdict verdict = explainer.diagnose(evidence);
    if (verdict.cause.kind == Kind::none && !given->is_text)
        return Error{format("{} is not text. If it is compressed, unpack it", clip(log->path, 200))};
    return to_answer({std::move(verdict)}, nullptr, nullptr);
}

bool looks_like_path(std::string_view text)
{
    return text.empty() || text[0] < '0' || text[0] > '9' || contains(text, "/");
}

// A step from `srun --jobid` makes a task or a part look like a job of its own.
bool is_only_a_part(const Job& job, const Recent& recent)
{
    return job.target.id != recent.id;
}

Value list_row(const Job& job, const Folded& folded, const std::vector<Outcome>& outcomes,
               UnixMillis submitted)
{
    const Verdict& verdict = folded.verdict;
    Strings nodes;
    UnixMillis started = 0;
    UnixMillis ended = 0;
    for (const Outcome& outcome : outcomes) {
        for (std::string& node : expand_hosts(outcome.nodes))
            nodes.push_back(std::move(node));
        if (outcome.started != 0)
            started = started == 0 ? outcome.started : std::min(started, outcome.started);
        ended = std::max(ended, outcome.verdict.state == "RUNNING" ? wall_now() : outcome.ended);
    }
    Value row = Value::object();
    row.set("job", verdict.job).set("name", verdict.name).set("state", verdict.state);
    row.set("user", store::user_name(job.owner)).set("cluster", nullable(job.cluster));
    row.set("submitted", submitted).set("nodes", fold_hosts(std::move(nodes)));
    row.set("elapsed", started == 0 ? Value() : Value(static_cast<double>(ended - started) / 1000));
    row.set("cause", encode_full(verdict.cause)).set("warnings", verdict.warnings.size());
    row.set("groups", encode_full(folded.groups));
    return row;
}

} // namespace

Result<Job> find_job(Session& session, const std::optional<std::string>& what)
{
    if (what) {
        if (!target_of_output(*what) && !parse_target(*what))
            if (const auto writer = job_that_wrote(session, *what))
                return Job::find(session, *writer);
        return find_named(session, *what);
    }
    const auto latest = recent_jobs(session, 1);
    if (!latest)
        return latest.error();
    if (latest->empty())
        return Error{format("found no job of {}; name one, or its output file{}",
                            store::user_name(session.user()), session.unsearched(session.user()))};
    auto job = Job::find(session, latest->front().target());
    if (job)
        job->admit_unsearched();
    return job;
}

Result<Value> explain_job(Job& job, const std::vector<Outcome>& outcomes)
{
    if (outcomes.empty())
        return only_of_earlier_job(job);
    const Folded folded = fold_job(job, outcomes);
    return to_answer(folded, &job, folded.groups.empty() ? outcomes.data() : nullptr);
}

Result<Value> explain(Session& session, std::optional<std::string> what)
{
    if (what && !parse_target(*what)) {
        if (*what == "-" || exists(*what))
            return explain_file(session, *what);
        if (looks_like_path(*what) && !target_of_output(*what) && !trim(*what).empty()) {
            const Error absent = system_error(clip(*what, 200));
            if (what->find_first_of("./") != std::string::npos)
                return absent;
            return bad_call(format("\"{}\" is no job, file or command; to find jobs by name, use --name",
                                   clip(*what, 60)));
        }
    }
    auto job = find_job(session, what);
    if (!job)
        return job.error();
    return explain_job(*job, Explainer(session).explain_alone(*job));
}

Result<Value> explain_name(Session& session, const std::string& name)
{
    const auto found = jobs_named(session, name);
    if (!found)
        return found.error();
    Explainer explainer(session);
    std::vector<Outcome> outcomes;
    std::optional<Job> first;
    Strings ids;
    std::vector<Finding> gaps;
    for (auto recent = found->rbegin(); recent != found->rend(); ++recent) {
        session.options.progress(ids.size(), found->size());
        auto job = Job::find(session, recent->target());
        if (!job || is_only_a_part(*job, *recent))
            continue;
        job->admit_unsearched();
        if (found->size() == 1)
            return explain_job(*job, explainer.explain_alone(*job));
        std::vector<Outcome> own = explainer.explain(*job);
        ids.push_back(std::to_string(recent->id));
        std::move(own.begin(), own.end(), std::back_inserter(outcomes));
        if (job->gap.is_cancellation())
            outcomes.push_back(erased_tasks(*job));
        else if (auto gap = untraced_tasks(job->gap)) {
            gap->summary = format("in {}, {}", recent->id, gap->summary);
            gaps.push_back(std::move(*gap));
        }
        if (!first)
            first.emplace(std::move(*job));
    }
    if (outcomes.empty())
        return Error{format("found no job of {} named \"{}\"; swhy list shows the recent ones{}",
                            store::user_name(session.user()), clip(name, 60),
                            session.unsearched(session.user()))};
    Folded folded = fold(join(ids, ","), outcomes, Plurality::jobs);
    folded.verdict.name = name;
    std::ranges::move(gaps, std::back_inserter(folded.verdict.warnings));
    return to_answer(std::move(folded), &*first, nullptr);
}

Result<Value> list(Session& session)
{
    const Options& options = session.options;
    // Only a diagnosis tells that a job failed, so the search for such jobs needs an end.
    const std::size_t most_searched = std::max<std::size_t>(options.limit, 1000);
    auto found = recent_jobs(session, options.only_failed ? most_searched + 1 : options.limit);
    if (!found)
        return found.error();
    const bool has_older = found->size() > most_searched;
    if (has_older)
        found->pop_back();
    Explainer explainer(session);
    Value jobs = Value::array();
    Strings masked;
    Strings missing = session.barriers_to(session.user());
    for (std::size_t done = 0; done < found->size() && jobs.items().size() < options.limit; ++done) {
        options.progress(done, found->size());
        const Recent& recent = (*found)[done];
        auto job = Job::find(session, recent.target());
        const std::vector<Outcome> outcomes =
            job && !is_only_a_part(*job, recent) ? explainer.explain(*job) : std::vector<Outcome>();
        if (outcomes.empty())
            continue;
        const Folded folded = fold_job(*job, outcomes);
        if (!options.only_failed || folded.verdict.cause.kind != Kind::none)
            jobs.push(list_row(*job, folded, outcomes, recent.submitted));
        else if (std::ranges::any_of(outcomes,
                                     [](const Outcome& one) { return one.verdict.masked_failure(); }))
            masked.push_back(folded.verdict.job);
    }
    if (has_older && jobs.items().size() < options.limit)
        missing.push_back(
            format("jobs before the latest {}; a limit above that looks further back", most_searched));
    if (const auto& problem = session.controller_problem; problem && problem->code != slurm::not_here)
        missing.push_back(format("Slurm's view: {}", problem->message));
    return Value()
        .set("jobs", std::move(jobs))
        .set("missing", encode_full(missing))
        .set("masked", encode_full(masked));
}

} // namespace swhy::query
