#include "store/journal.h"

#include "base/format.h"
#include "store/layout.h"

#include <algorithm>

namespace swhy::journal {
namespace {

struct Event {
    std::string_view name;
    std::string_view id; // Its entry in swhy.catalog.
    int priority = 0;
};

constexpr Event completed{"completed", "4cb6321bc089426bb0809aa1b35001fa", 6};
constexpr Event failed{"failed", "6bb0fa4313cd4c17b4493f38614374d9", 4};
constexpr Event out_of_memory{"out-of-memory", "947372e3e99e4d429822a4760ccc284d", 4};
constexpr Event refused{"refused", "36141f66c652470ba772439dd61595f1", 4};
constexpr Event stopped{"stopped", "a237a57964c345039d78bfbefab798aa", 5};
constexpr Event lost{"lost", "e6d4cb6843c4451ab76e4b0ddfae946f", 3};
constexpr Event running{"running", "8f3a7afc2fcd4503bbded5bfff083ab9", 5};

// What happened on this node, in a few words. Why the job ended is for the reader to say.
std::pair<Event, std::string> what_happened(const Record& record)
{
    if (record.refusal)
        return {refused, "refused: " + record.refusal->message};
    if (record.memory.oom_kills > 0) {
        const auto& kills = record.memory.kills;
        const bool named = !kills.empty() && !kills[0].program.empty();
        return {out_of_memory,
                format("out of memory: the kernel killed {}", named ? kills[0].program : "a process")};
    }
    if (record.phase == Phase::lost)
        return {lost, "lost: slurmstepd died, or the node restarted"};
    if (record.phase == Phase::unstarted)
        return {failed, "no task was started"};
    for (const Task& task : record.tasks)
        if (task.end && task.end->failed() && !was_stopped_by_slurm(record, *task.end))
            return {failed, task.end->signal != 0
                                ? format("task {} died of {}", task.id, signal_name(task.end->signal))
                                : format("task {} exited with code {}", task.id, task.end->code)};
    if (record.phase == Phase::running)
        return {running, record.warnings.empty() ? "running" : "running: " + record.warnings[0].message};
    if (has_own_evidence(record))
        return {failed, "a process died of a signal"};
    const bool signalled = std::any_of(record.tasks.begin(), record.tasks.end(),
                                       [](const Task& task) { return task.end && task.end->failed(); });
    if (signalled || record.slurm_signal)
        return {stopped, "stopped by a signal"};
    return {completed, "completed"};
}

} // namespace

Strings entry_fields(const Record& record, std::string_view serialized)
{
    const RecordKey& key = record.key;
    const auto [event, words] = what_happened(record);
    const auto text = [](std::string_view name, std::string_view value) {
        return format("{}={}", name, printable(clip(value, 1000)));
    };
    return {text("MESSAGE", format("job {} step {} on {}: {}", key.job, key.step, key.node, words)),
            format("MESSAGE_ID={}", event.id),
            format("PRIORITY={}", event.priority),
            "SYSLOG_IDENTIFIER=swhy",
            format("SWHY_EVENT={}", event.name),
            format("SWHY_OWNER={}", key.owner),
            text("SWHY_CLUSTER", key.cluster),
            format("SWHY_JOB={}", store::family_of(key)),
            format("SWHY_RAW_JOB={}", key.job),
            format("SWHY_RESTART={}", key.restart),
            text("SWHY_JOB_NAME", record.job_name),
            text("SWHY_STEP", key.step),
            text("SWHY_NODE", key.node),
            format("SWHY_RECORD={}", trim(serialized))};
}

} // namespace swhy::journal
