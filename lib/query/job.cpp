#include "query/job.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "store/access.h"
#include "store/guests.h"
#include "store/read.h"

#include <algorithm>
#include <unistd.h>

namespace swhy::query {
namespace {

using store::StoredJob;

constexpr std::string_view try_the_output = ". If you have its output, try: swhy FILE";

std::size_t count_items(const std::vector<StoredJob>& jobs)
{
    std::size_t count = 0;
    for (const StoredJob& job : jobs)
        count += job.items.size();
    return count;
}

Result<std::vector<StoredJob>> find_records(Session& session, const Target& target,
                                            const std::string& cluster)
{
    const std::uint32_t id = target.id;
    std::vector<StoredJob> jobs = store::find_jobs(session.areas(), cluster, id);
    if (session.options.journal || jobs.empty()) {
        // Whoever can read a journal's files may see what is in them.
        const bool anyone = session.reads_all || session.options.journal;
        auto logged = session.journal(id, anyone ? session.options.user : session.user());
        if (!logged)
            return logged.error();
        for (StoredJob& job : *logged)
            if (cluster.empty() || job.cluster == cluster)
                store::merge(jobs, std::move(job));
    }
    store::adopt_guests(session.areas(), id, target.indexes, jobs);
    return jobs;
}

// A task or a part is found with its siblings, and they are not what was asked for.
void keep_wanted(slurm::Jobs& views, std::uint32_t id)
{
    std::erase_if(views, [&](const slurm::Job& view) {
        return view.stand_in || (view.id != id && view.family() != id);
    });
}

void name_cancellers(SlurmJob& job)
{
    if (job.cancelled_by)
        job.cancelled_by_name = store::user_name(*job.cancelled_by);
    for (SlurmStep& step : job.steps)
        if (step.cancelled_by && !job.cancelled_by)
            step.cancelled_by_name = store::user_name(*step.cancelled_by);
}

Error not_found(Session& session, const Target& target)
{
    const auto& controller = session.controller_problem;
    const auto& accounting = session.accounting_problem;
    const std::string& store = session.config.store;
    const bool absent = !store.empty() && !exists(store);
    const std::string unsearched = absent ? "" : session.unsearched(session.owner_in_view());
    Strings reasons{absent                ? format("the store {} is not there", store)
                    : !unsearched.empty() ? "no record of it is within reach"
                    : session.reads_all   ? "it has no records"
                                          : "you have no records of it"};
    if (session.options.slurm) {
        reasons.push_back(controller ? format("Slurm could not be asked ({})", controller->message)
                                     : "Slurm does not know it");
        if (accounting && !controller)
            reasons.push_back(accounting->code == slurm::not_here
                                  ? accounting->message
                                  : format("accounting could not be asked ({})", accounting->message));
    }
    return {format("no job {}: {}{}{}", target.text(), join_and(reasons), unsearched, try_the_output)};
}

bool is_wanted(const Part& part, const Target& target)
{
    if (target.het_offset)
        return part.het_offset == target.het_offset;
    return target.indexes.empty() || !part.indexes.empty();
}

} // namespace

Job::Job(Session& session, StoredJob stored) : session_(session), ask_slurm_(false)
{
    target.id = stored.id;
    take_records(std::move(stored));
    make_parts({});
}

void Job::take_records(StoredJob stored)
{
    stored_ = std::move(stored);
    owner = stored_.owner;
    cluster = stored_.cluster;
    missing.insert(missing.end(), stored_.problems.begin(), stored_.problems.end());
}

Result<Job> Job::find(Session& session, const Target& target)
{
    if (auto allowed = session.check_user(); !allowed)
        return allowed.error();
    Job job(session);
    job.target = target;
    const std::string asked_cluster = target.cluster.empty() ? session.options.cluster : target.cluster;
    job.cluster = asked_cluster.empty() ? session.local_cluster : asked_cluster;
    auto found = find_records(session, target, asked_cluster);
    if (!found)
        return found.error();
    std::vector<StoredJob>& candidates = *found;

    const auto is_elsewhere = [&](const StoredJob& other) {
        return !job.cluster.empty() && other.cluster != job.cluster;
    };
    const bool has_local = !std::all_of(candidates.begin(), candidates.end(), is_elsewhere);
    const auto other_owner = [&](const StoredJob& other) { return other.owner != candidates[0].owner; };
    const bool disputed = std::any_of(candidates.begin(), candidates.end(), other_owner);
    slurm::Jobs views = session.controller(asked_cluster, target.id, count_items(candidates));
    if (views.empty() && (!has_local || disputed)) {
        views = session.accounting(asked_cluster, target.id, count_items(candidates));
        job.accounting_asked_ = true;
    }
    keep_wanted(views, target.id);
    if (!views.empty() && session.options.user && views[0].owner != session.options.user)
        views.clear();

    if (!views.empty()) {
        job.owner = views[0].owner;
        if (job.owner != geteuid() && !session.reads_all && !session.options.journal)
            return Error{format("job {} is {}'s: only its owner, root and support staff may ask about it",
                                target.id, store::user_name(job.owner))};
        if (job.owner != session.user() && candidates.empty())
            candidates = store::find_jobs(session.areas_of(job.owner), asked_cluster, target.id);
        std::erase_if(candidates, [&](const StoredJob& other) {
            return other.owner != job.owner || other.id != views[0].family();
        });
    }
    if (has_local || !views.empty())
        std::erase_if(candidates, is_elsewhere);
    if (views.empty() && candidates.empty())
        return not_found(session, target);

    const auto began = [](const StoredJob& other) {
        return other.items.empty() ? 0 : other.newest().key.started;
    };
    std::sort(candidates.begin(), candidates.end(),
              [&](const StoredJob& a, const StoredJob& b) { return began(a) > began(b); });
    if (!candidates.empty()) {
        for (const StoredJob& other : candidates)
            if (other.owner != candidates[0].owner)
                job.missing.push_back(format("{0}'s records with the same id: for those, pass --user={0}",
                                             store::user_name(other.owner)));
            else if (other.cluster != candidates[0].cluster)
                job.missing.push_back(format(
                    "the job with the same id on cluster {0}: for that, pass --cluster={0}", other.cluster));
        if (is_elsewhere(candidates[0])) {
            job.ask_slurm_ = false;
            job.missing.push_back(
                format("Slurm's view, since the job ran on cluster {0}: for that, pass --cluster={0}",
                       candidates[0].cluster));
        }
        job.take_records(std::move(candidates[0]));
    }
    else
        job.admit_unsearched();
    if (const auto& problem = session.controller_problem; problem && problem->code != slurm::not_here)
        job.missing.push_back(format("Slurm's view: {}", problem->message));

    job.make_parts(std::move(views));
    if (job.parts.empty())
        return job.stored_.problems.empty()
                   ? not_found(session, target)
                   : Error{format("job {} lacks {}", target.id, job.stored_.problems[0])};
    if (auto known = job.keep_wanted_parts(); !known)
        return known.error();
    if (auto known = job.check_step(); !known)
        return known.error();
    return job;
}

void Job::admit_unsearched()
{
    for (const std::string& barrier : session_.barriers_to(owner))
        if (!contains(missing, barrier))
            missing.push_back(barrier);
}

// Without this, the answer for a step that never was would be the whole job's.
Status Job::check_step()
{
    Strings steps;
    const auto is_known = [&] {
        for (const Part& part : parts) {
            for (const store::Item* item : part.items)
                steps.push_back(item->key.step);
            for (const SlurmStep& step : part.slurm ? part.slurm->facts.steps : std::vector<SlurmStep>())
                steps.push_back(step.step);
        }
        return contains(steps, target.step);
    };
    if (target.step.empty() || is_known() || (consult_accounting() && is_known()) || steps.empty())
        return Done{};
    return Error{format("job {} has no record of a step {}; swhy show {} lists its steps", target.id,
                        target.step, target.id)};
}

void Job::make_parts(slurm::Jobs views)
{
    const std::uint32_t asked_id = target.id;
    target.id = views.empty() ? stored_.id : views[0].family();

    // Under one id there may be an earlier job of another shape.
    const auto shape = [](const RecordKey& key) {
        return std::pair(key.array_job.has_value(), key.het_job.has_value());
    };
    std::map<std::uint32_t, Part> found;
    if (!stored_.items.empty()) {
        const store::Item& newest = stored_.newest();
        const auto wanted = views.empty()
                                ? shape(newest.key)
                                : std::pair(views[0].array_job.has_value(), views[0].het_job.has_value());
        for (const store::Item& item : stored_.items) {
            if (shape(item.key) != wanted)
                continue;
            Part& part = found[item.key.array_task.value_or(item.key.het_offset.value_or(0))];
            part.raw_id = item.key.job;
            part.het_offset = item.key.het_offset;
            if (item.key.array_task)
                part.indexes = {*item.key.array_task};
            part.items.push_back(&item);
        }
    }
    for (auto& [index, part] : found)
        parts.push_back(std::move(part));
    std::vector<Record> latest;
    if (parts.size() > 1 || is_array()) {
        const store::Item* newest = &stored_.newest();
        const auto holds_newest = [&](const Part& part) {
            return std::find(part.items.begin(), part.items.end(), newest) != part.items.end();
        };
        if (const auto part = std::find_if(parts.begin(), parts.end(), holds_newest); part != parts.end())
            latest = store::read_latest(stored_, part->items).records;
    }
    if (parts.size() > 1 && !latest.empty())
        submitted_ = store::submitted_at(latest);
    add_views(std::move(views), true);

    const bool one_known_task = target.indexes.size() == 1 &&
                                std::any_of(parts.begin(), parts.end(),
                                            [&](const Part& part) { return part.indexes == target.indexes; });
    if ((is_array() || emptied_) && asked_id == target.id && !one_known_task) {
        const auto script = std::ranges::find_if(latest, &Record::is_batch);
        const bool is_this_jobs = script != latest.end() && !predates_slurm(latest);
        complete_array(is_this_jobs ? script->array.value_or(ArrayShape{}) : ArrayShape{});
    }

    read_all_parts();
    if (asked_id != target.id) {
        std::erase_if(parts, [&](const Part& part) { return part.raw_id != asked_id; });
        if (!parts.empty() && target.indexes.empty() && !target.het_offset) {
            target.indexes = parts[0].indexes;
            target.het_offset = parts[0].het_offset;
        }
    }
}

Status Job::keep_wanted_parts()
{
    const std::vector<std::uint32_t> indexes = known_indexes();
    std::vector<std::uint32_t> offsets;
    for (const Part& part : parts)
        if (part.het_offset)
            offsets.push_back(*part.het_offset);
    if (!target.indexes.empty())
        for (Part& part : parts)
            std::erase_if(part.indexes, [&](std::uint32_t index) {
                return !std::binary_search(target.indexes.begin(), target.indexes.end(), index);
            });
    std::erase_if(parts, [&](const Part& part) { return !is_wanted(part, target); });
    if (!parts.empty())
        return Done{};
    const std::string asked = clip(target.text(), 60);
    if (gap.count > 0 && !target.het_offset)
        return Error{format("no trace of {}: {}", asked, gap.explanation())};
    if (target.het_offset)
        return Error{offsets.empty() ? format("no part {}: job {} is not heterogeneous", asked, target.id)
                                     : format("no part {}: the known parts of job {} are {}", asked,
                                              target.id, fold_numbers(offsets))};
    return Error{indexes.empty() ? format("no task {}: job {} is not an array", asked, target.id)
                                 : format("no task {}: the known indexes of array {} are {}", asked,
                                          target.id, clip(fold_numbers(indexes), 200))};
}

void Job::add_views(slurm::Jobs views, bool new_parts)
{
    const auto place = [](const std::vector<std::uint32_t>& indexes, std::optional<std::uint32_t> offset) {
        return indexes.empty() ? offset.value_or(0) : indexes[0];
    };
    std::map<std::uint32_t, std::size_t> known;
    for (std::size_t at = 0; at < parts.size(); ++at) {
        known.emplace(place(parts[at].indexes, parts[at].het_offset), at);
        for (const std::uint32_t index : parts[at].indexes)
            known.emplace(index, at);
    }
    for (slurm::Job& view : views) {
        name_cancellers(view.facts);
        // A stand-in has no indexes, and accounting's for an array's waiting tasks may be out of date.
        if (view.stand_in || (view.array_job == view.id && view.facts.only_accounted())) {
            const auto is_its = [&](const Part& part) { return part.slurm && part.slurm->id == view.id; };
            if (const auto part = std::ranges::find_if(parts, is_its); part != parts.end()) {
                add_accounting(std::move(view), *part->slurm);
                continue;
            }
        }
        if (view.stand_in || view.family() != target.id || view.owner != owner)
            continue;
        if (view.facts.from_controller() && view.facts.restarts == 0) {
            slurm_submitted_ = view.submitted;
            slurm_name_ = view.facts.name;
        }
        if (emptied_ && view.id == emptied_->id && view.array_tasks.empty()) {
            add_accounting(std::move(view), *emptied_);
            continue;
        }
        if (view.is_emptied_array()) {
            emptied_ = std::move(view);
            continue;
        }
        // Tasks that wait as one have never run, so records with their indexes are an earlier job's.
        if (view.array_tasks.size() > 1 && view.facts.from_controller())
            for (const std::uint32_t index : view.array_tasks)
                if (const auto found = known.find(index); found != known.end()) {
                    parts[found->second] = {};
                    known.erase(found);
                }
        const auto found = known.find(place(view.array_tasks, view.het_offset));
        if (found == known.end()) {
            if (new_parts)
                parts.push_back({view.id, view.array_tasks, view.het_offset, {}, std::move(view)});
            continue;
        }
        Part& part = parts[found->second];
        if (!part.slurm) {
            part.raw_id = view.id;
            part.slurm = std::move(view);
        }
        else
            add_accounting(std::move(view), *part.slurm);
    }
    if (!new_parts)
        return;
    std::erase_if(parts, [](const Part& part) { return part.items.empty() && !part.slurm; });
    std::sort(parts.begin(), parts.end(), [&](const Part& a, const Part& b) {
        return place(a.indexes, a.het_offset) < place(b.indexes, b.het_offset);
    });
}

bool Job::consult_accounting()
{
    if (!ask_slurm_ || std::exchange(accounting_asked_, true))
        return false;
    slurm::Jobs views = session_.accounting(slurm_cluster(), target.id, stored_.items.size());
    if (const auto& problem = session_.accounting_problem; problem && problem->code != slurm::not_here)
        missing.push_back(format("accounting's view: {}", problem->message));
    const bool any = !views.empty();
    add_views(std::move(views), false);
    return any;
}

std::shared_ptr<const Policy> Job::policy(Session::Depth depth)
{
    return ask_slurm_ ? session_.policy(slurm_cluster(), owner, depth) : nullptr;
}

std::string Job::slurm_cluster() const
{
    return target.cluster.empty() ? session_.options.cluster : target.cluster;
}

bool Job::is_array() const
{
    return !parts.empty() && !parts[0].indexes.empty();
}

std::string Job::name_of(const Part& part) const
{
    return Target{target.id, part.indexes, part.het_offset}.text();
}

Error only_of_earlier_job(const Job& job)
{
    return {format("no job {}: its records are those of an earlier job with the same id", job.target.text())};
}

Result<Job> find_named(Session& session, std::string_view text)
{
    const auto from_name = target_of_output(text);
    const auto target = from_name ? *from_name : parse_target(text);
    if (!target)
        return target.error();
    auto job = Job::find(session, *target);
    if (job || !from_name)
        return job;
    std::string why = job.error().message;
    if (why.ends_with(try_the_output))
        why.resize(why.size() - try_the_output.size());
    return Error{exists(std::string(text))
                     ? format("{}. From its log alone, there is only: swhy {}", why, clip(text, 200))
                     : format("{}: there is no such file, and {}", clip(text, 200), why),
                 job.error().code};
}

} // namespace swhy::query
