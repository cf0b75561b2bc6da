// The facts of a job on one time axis.
#include "query/answers.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "diagnose/timeline.h"
#include "query/telling_part.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace swhy::query {
namespace {

struct Event {
    Seconds at = 0;
    std::string step;
    Strings nodes;
    std::string what;
};

// Nodes that say the same of one step make one event, at the earliest of their times.
class Events {
public:
    explicit Events(const Timeline& timeline) : timeline_(timeline) {}

    void add(const Record& record, Seconds in_step, const std::string& what)
    {
        const Seconds at = timeline_.at(record, in_step);
        Event& event =
            events_.try_emplace({record.key.step, what}, Event{at, record.key.step, {}, what}).first->second;
        event.at = std::min(event.at, at);
        event.nodes.push_back(record.key.node);
    }

    Value in_order() const
    {
        std::vector<const Event*> sorted;
        for (const auto& [key, event] : events_)
            sorted.push_back(&event);
        std::stable_sort(sorted.begin(), sorted.end(),
                         [](const Event* a, const Event* b) { return a->at < b->at; });
        Value list = Value::array();
        for (const Event* event : sorted)
            list.push(Value()
                          .set("at", event->at)
                          .set("step", event->step)
                          .set("nodes", fold_hosts(event->nodes))
                          .set("what", event->what));
        return list;
    }

private:
    const Timeline& timeline_;
    std::map<std::pair<std::string, std::string>, Event> events_;
};

std::string ending(const Ending& end)
{
    return end.signal != 0 ? "died of " + signal_name(end.signal) : format("exited with code {}", end.code);
}

std::string or_else(const std::string& name, const char* fallback)
{
    return name.empty() ? fallback : name;
}

void add_events(const Record& record, Events& events)
{
    for (const Notice& warning : record.warnings)
        events.add(record, warning.at, "warning: " + warning.message);
    if (record.refusal)
        events.add(record, record.refusal->at, "refused: " + record.refusal->message);
    for (const OomKill& kill : record.memory.kills)
        events.add(record, kill.at,
                   format("out of memory: the kernel killed {}", or_else(kill.program, "a process")));
    for (const Task& task : record.tasks)
        if (task.end && task.end->failed())
            events.add(record, task.end->at,
                       format("{} {}", record.is_batch() ? "the script" : or_else(task.program, "a task"),
                              ending(*task.end)));
    for (const Death& death : record.deaths) {
        const auto is_task = [&](const Task& task) { return task.pid == death.pid; };
        if (death.end.signal != 0 && std::none_of(record.tasks.begin(), record.tasks.end(), is_task))
            events.add(record, death.end.at,
                       format("{}, a child process, {}", death.program, ending(death.end)));
    }
    if (const auto& signal = record.slurm_signal)
        events.add(record, signal->at, format("Slurm sent {}", signal_name(signal->number)));
    if (const auto& view = record.controller; view && view->state != "RUNNING")
        events.add(record, view->at, format("slurmctld said {}", view->state));
    for (const Connection& link : record.network.connections) {
        const std::string peer = format("{} port {}", link.address, link.port);
        const char* reason = link.error != 0 ? strerrordesc_np(link.error) : nullptr;
        if (link.first_failed)
            events.add(
                record, *link.first_failed,
                format("a connection to {} failed{}{}", peer, reason ? ": " : "", reason ? reason : ""));
        if (link.pending_since)
            events.add(record, *link.pending_since, format("a connection to {} got no answer", peer));
        // Slurm's daemons close every connection of srun's.
        if (link.peer_closed && link.program != "srun" && *link.peer_closed > record.elapsed - 5)
            events.add(record, *link.peer_closed, format("{} closed the connection", peer));
    }
    for (const FullDisk& disk : record.full_disks)
        events.add(record, record.elapsed, format("{} had no {} left", disk.path, disk.what));
    if (record.phase == Phase::lost)
        events.add(record, record.elapsed, "the step was last seen");
}

} // namespace

Result<Value> show(Session& session, const std::optional<std::string>& what)
{
    auto job = find_job(session, what);
    if (!job)
        return job.error();
    const Part& part = telling_part(session, *job);
    auto attempts = job->load(part);
    if (!attempts)
        return explain_job(*job, {});
    Explainer explainer(session);
    explainer.reads_healthy_logs = true;
    Outcome outcome = explainer.explain(*job, part, *attempts);
    if (job->parts.size() > 1)
        job->missing.push_back(format("the other {}s of job {}: name one to see it",
                                      job->is_array() ? "task" : "part", job->target.id));
    job->target.indexes = part.indexes;
    job->target.indexes.resize(std::min<std::size_t>(part.indexes.size(), 1));
    job->parts = {Part(part)};
    auto answer = explain_job(*job, {outcome});
    if (!answer)
        return answer;

    std::vector<Record>& records = attempts->latest.records;
    const Timeline timeline(in_order(records));
    std::vector<const Record*> shown;
    for (const Record& record : records)
        if (job->target.step.empty() || record.key.step == job->target.step)
            shown.push_back(&record);
    std::sort(shown.begin(), shown.end(), [](const Record* a, const Record* b) {
        const auto order = [](const Record* record) {
            return parse_integer<std::int64_t>(record->key.step).value_or(-1);
        };
        return order(a) != order(b) ? order(a) < order(b) : host_less(a->key.node, b->key.node);
    });
    Events events(timeline);
    Value stored = Value::array();
    for (const Record* record : shown) {
        add_events(*record, events);
        stored.push(encode(*record)).add("start", timeline.at(*record));
    }
    answer->add("events", events.in_order());
    answer->add("records", std::move(stored));
    return answer;
}

} // namespace swhy::query
