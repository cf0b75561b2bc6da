#include "diagnose/story.h"

#include "diagnose/casualties.h"
#include "diagnose/failures.h"
#include "diagnose/log_ending.h"
#include "diagnose/stall.h"
#include "diagnose/stops.h"
#include "record/names.h"

#include <algorithm>

namespace swhy {
namespace {

bool is_running(const Story& story)
{
    const Strings active = {"PENDING",    "RUNNING",  "SUSPENDED", "CONFIGURING",
                            "COMPLETING", "RESIZING", "SIGNALING", "STOPPED"};
    const SlurmJob* job = story.slurm();
    if (story.evidence.superseded || (job && !contains(active, job->state)))
        return false;
    if (story.batch() && story.batch()->phase != Phase::running)
        return false;
    const auto has = [&](auto test) { return std::any_of(story.records.begin(), story.records.end(), test); };
    const bool some_run = has([](const Record* record) { return record->phase == Phase::running; });
    if (story.evidence.is_of_one_step() && !story.records.empty())
        return some_run;
    // Slurm takes a moment to clear away the job of an srun that has just returned.
    if (job && job->state == "COMPLETING" && !story.records.empty())
        return some_run && !has([](const Record* record) { return record->controller.has_value(); });
    return job != nullptr || some_run;
}

// Without the tracer, a task that died of SIGKILL or SIGTERM was taken for one that Slurm stopped.
// Where nothing bears that out, it is a failure like any other.
void add_unexplained_kills(Story& story)
{
    std::vector<Failure> kills;
    for (const Record* record : story.records) {
        const auto same_step = [&](const Stop& stop) { return stop.step == record->key.step; };
        if (record->traced || !stopped_at(*record) || first_in_step(story, record->key.step) ||
            std::any_of(story.step_stops.begin(), story.step_stops.end(), same_step))
            continue;
        for (const Task& task : record->tasks)
            if (task.end && task.end->failed())
                kills.push_back({record, &task, nullptr, nullptr, story.timeline.at(*record, task.end->at)});
    }
    story.failures.insert(story.failures.end(), kills.begin(), kills.end());
    std::stable_sort(story.failures.begin(), story.failures.end(),
                     [](const Failure& a, const Failure& b) { return a.at < b.at; });
}

std::optional<Ending> script_ending(const Record* batch)
{
    return batch && !batch->tasks.empty() ? batch->tasks.front().end : std::nullopt;
}

// Slurm signalled the script, as sbatch --signal and scancel --batch do, and it died of that.
std::optional<Failure> signalled_script(const Story& story)
{
    const Record* batch = story.batch();
    const auto ending = script_ending(batch);
    if (!ending || !ending->failed())
        return std::nullopt;
    const Task& task = batch->tasks.front();
    const auto is_own = [&](const Death& death) { return death.is_task && death.pid == task.pid; };
    const auto death = std::find_if(batch->deaths.begin(), batch->deaths.end(), is_own);
    return Failure{batch, &task, death == batch->deaths.end() ? nullptr : &*death, nullptr,
                   story.timeline.at(*batch, ending->at)};
}

// The job's own doing: its script signalled srun or ran scancel, or a launcher such as mpirun cleared up.
bool stopped_on_purpose(const Story& story, const Stop& stop)
{
    const Record& batch = *story.batch();
    const auto step = story.step(stop.step);
    const Death* srun = launcher_death(story, *step.front());
    return step.front()->is_guest() || ran_program(batch, "scancel") ||
           left_srun_behind(batch, *step.front()) || (!srun && batch.traced) ||
           (srun && ((srun->signal && srun->signal->origin == Origin::job) || batch.tasks.empty() ||
                     srun->parent != batch.tasks.front().pid));
}

void take_step(Story& story, const std::string& step)
{
    const auto stop = std::find_if(story.step_stops.begin(), story.step_stops.end(),
                                   [&](const Stop& one) { return one.step == step; });
    if (const auto failure = first_in_step(story, step))
        story.first = failure;
    else if (stop != story.step_stops.end()) {
        story.first.reset();
        story.stop = *stop;
    }
}

void settle_batch_job(Story& story)
{
    story.first = first_in_step(story, "batch");
    if (!story.first)
        story.first = signalled_script(story);
    if (story.first) {
        const Failure script = *story.first;
        if (const std::string step = step_behind(story, script); !step.empty())
            take_step(story, step);
        if (story.first) {
            story.first->inferred = script.inferred;
            story.first->cleanups = script.cleanups;
            if (auto earlier = step_before_cleanup(story, *story.first))
                story.first = std::move(earlier);
        }
        return;
    }
    // As in `srun ./model; echo done`: nothing came after the crash that could have made up for it.
    const auto last_own = std::find_if(story.records.rbegin(), story.records.rend(),
                                       [](const Record* record) { return !record->is_guest(); });
    const auto last = first_in_step(story, (*last_own)->key.step);
    if (last && is_fault_signal(last->ending().signal)) {
        story.first = last;
        story.first->inferred = true;
        return;
    }
    for (const Stop& stop : story.step_stops)
        if (!story.stop && stop.kind == Kind::cancel_requested && !stopped_on_purpose(story, stop) &&
            !failure_elsewhere_behind(story, stop))
            story.stop = stop;
}

// With no records, the exit status is Slurm's to tell; with a log alone, the way that it ends.
bool failed_by_hearsay(const Story& story)
{
    if (const SlurmJob* job = story.slurm())
        return job->state == "FAILED" || job->state == "OUT_OF_MEMORY";
    return story.records.empty() && log_ends_in_failure(story);
}

// One part can time out or be cancelled alone. What the others did after that says nothing of it.
bool was_outlived(const Story& story)
{
    constexpr Seconds together = 10;
    std::optional<Seconds> end = story.stop->at;
    // No step of this part need have run to its end.
    if (const SlurmJob* job = story.slurm(); job && job->elapsed)
        end = std::max(end.value_or(0), *job->elapsed + suspended_since(story, 0));
    return end && std::any_of(story.other_parts.begin(), story.other_parts.end(), [&](const Record* other) {
               const Seconds last = stopped_at(*other).value_or(other->activity.seen_at);
               return story.timeline.at(*other, last) > *end + together;
           });
}

// A part with no step running sees nothing of the job's end, but the script does.
std::optional<Stop> stop_of_the_script(const Story& story)
{
    const Record* script = story.script_elsewhere();
    if (story.slurm() || !script || !(stopped_at(*script) || denied_srun(*script)))
        return std::nullopt;
    Story whole = story;
    whole.records = story.other_parts;
    whole.batch_record = script;
    return find_job_stop(whole);
}

void settle(Story& story)
{
    story.stop = find_job_stop(story);
    if (!story.stop)
        story.stop = stop_of_the_script(story);
    story.step_stops = find_step_stops(story);
    if (!story.stop) {
        add_unexplained_kills(story);
        if (story.batch() && story.records.front()->is_batch())
            settle_batch_job(story);
        else if (!story.records.empty() &&
                 (!story.slurm() || story.slurm()->state != "COMPLETED" || story.evidence.is_of_one_step() ||
                  story.script_elsewhere_left_srun()))
            take_step(story, story.records.back()->key.step);
    }
    if (story.stop && (story.timed_out() || story.stop->step.empty()) && was_outlived(story))
        story.other_parts.clear();
    if (story.stop)
        story.stall = find_stall(story);
    if (story.timed_out() && story.stall)
        story.first = death_behind_stall(story);
    else if (const auto casualty = story.first ? casualty_behind(story, *story.first) : std::nullopt)
        story.first = casualty;
    story.failed = story.first || (!story.stop && !story.batch() && !story.evidence.is_of_one_step() &&
                                   failed_by_hearsay(story));
}

std::vector<const Record*> other_parts_in(const Evidence& evidence)
{
    const RecordKey* own = evidence.records.empty() ? nullptr : &evidence.records[0].key;
    if (!evidence.all_parts || (!own && !evidence.slurm))
        return {};
    const std::uint32_t restart = own ? own->restart : evidence.slurm->restarts;
    std::vector<const Record*> others = in_order(*evidence.all_parts);
    std::erase_if(others, [&](const Record* record) {
        return record->key.restart != restart || (own && record->key.job == own->job);
    });
    return others;
}

} // namespace

Story::Story(const Evidence& given, const Signatures& signatures)
    : evidence(given), records(in_order(given.records)), other_parts(other_parts_in(given)),
      timeline(with_other_parts()), matches(match_signatures(signatures, given.logs))
{
    if (!records.empty() && records.front()->is_batch())
        batch_record = records.front();
    if (evidence.is_of_one_step()) {
        std::erase_if(records, [&](const Record* record) { return record->key.step != evidence.only_step; });
        other_parts = step_elsewhere(evidence.only_step);
    }
    if (records.empty())
        batch_record = nullptr;
    failures = find_failures(*this);
    running = is_running(*this);
    if (!running)
        settle(*this);
    else if (!slurm() || slurm()->state != "SUSPENDED")
        stall = find_stall(*this);
}

const SlurmJob* Story::slurm() const
{
    return evidence.slurm && !evidence.superseded ? &*evidence.slurm : nullptr;
}

std::vector<const Record*> Story::with_other_parts() const
{
    std::vector<const Record*> all = records;
    all.insert(all.end(), other_parts.begin(), other_parts.end());
    return all;
}

std::vector<const Record*> Story::step_elsewhere(std::string_view id) const
{
    const auto own = step(id);
    std::vector<const Record*> found;
    // Each part numbers its own steps, and srun describes itself to only one part of a shared one.
    const auto is_shared = [&](const Record* other) {
        const auto& launch = own[0]->launch;
        return other->key.step == id && (!launch || !other->launch || launch->pid == other->launch->pid);
    };
    if (!own.empty())
        std::ranges::copy_if(other_parts, std::back_inserter(found), is_shared);
    return found;
}

std::vector<const Record*> Story::step_in_all_parts(std::string_view id) const
{
    std::vector<const Record*> all = step(id);
    std::ranges::copy(step_elsewhere(id), std::back_inserter(all));
    return all;
}

const Launch* Story::launch_of(const Record& record) const
{
    if (record.launch)
        return &*record.launch;
    if (!other_parts.empty())
        for (const Record* other : step_elsewhere(record.key.step))
            if (other->launch)
                return &*other->launch;
    return nullptr;
}

bool Story::script_succeeded() const
{
    const auto ending = script_ending(batch());
    return ending && !ending->failed();
}

const Record* Story::script_elsewhere() const
{
    const auto script = std::ranges::find_if(other_parts, &Record::is_batch);
    return script == other_parts.end() ? nullptr : *script;
}

bool Story::script_elsewhere_left_srun() const
{
    const Record* script = script_elsewhere();
    const auto is_srun = [](const Leftover& left) { return left.program == "srun" && left.is_cut_short(); };
    return script && !reason_seen_by(*script) && std::ranges::any_of(script->activity.leftovers, is_srun);
}

Seconds Story::script_end() const
{
    const auto ending = script_ending(batch());
    return ending ? ending->at : batch()->elapsed;
}

const LogMatch* Story::match(Kind kind) const
{
    for (const LogMatch& found : matches)
        if (found.signature->kind == kind)
            return &found;
    return nullptr;
}

std::vector<const Record*> Story::step(std::string_view id) const
{
    std::vector<const Record*> found;
    for (const Record* record : records)
        if (record->key.step == id)
            found.push_back(record);
    return found;
}

} // namespace swhy
