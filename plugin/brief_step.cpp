#include "plugin/brief_step.h"

#include "node/cgroup.h"
#include "node/progress.h"
#include "node/tracer.h"
#include "runtime/launch.h"
#include "runtime/table.h"

#include <algorithm>

namespace swhy::plugin {
namespace {

bool is_uneventful(const Config& config, const Record& record)
{
    const runtime::Runtimes runtimes(config);
    const auto& programs = record.runtime.programs;
    return node::all_tasks_ended(record) && is_healthy(record) && record.warnings.empty() &&
           record.dropped_events == 0 && !record.runtime.wants_inspection &&
           std::none_of(programs.begin(), programs.end(), [&](const Program& program) {
               return runtime::is_runtime_program(runtimes, program);
           });
}

} // namespace

bool conclude_brief_step(const Config& config, node::Channel& messages, node::Handover& step)
{
    // Only the first task has written to the channel, and only once.
    if (const auto message = messages.receive())
        node::add_news(*message, step.record);
    const node::StepCgroup cgroup(step.cgroups);
    Record record = step.record;
    record.phase = Phase::ended;
    record.elapsed = monotonic_now() - step.origin;
    std::optional<node::Tracer> tracer;
    if (record.traced)
        tracer.emplace(step.stepd, step.origin).preview(record);
    else
        record.memory.oom_kills = cgroup.oom_kills();
    node::settle_endings(record);

    if (!is_uneventful(config, record))
        return false;
    cgroup.read_limits(record.memory);
    step.record = std::move(record);
    if (tracer)
        tracer->accept_preview();
    return true;
}

} // namespace swhy::plugin
