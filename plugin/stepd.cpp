#include "plugin/stepd.h"

#include "base/format.h"
#include "net/pin.h"
#include "node/tracer.h"
#include "plugin/carried.h"
#include "plugin/job_facts.h"
#include "plugin/step_state.h"
#include "runtime/launch.h"

#include <sys/mman.h>
#include <unistd.h>

namespace swhy::plugin::stepd {
namespace {

// All the waiting that one step's hooks may do; srun may add its own.
constexpr Seconds total_patience = 1.8;
constexpr Seconds record_patience = 0.9;

void remove_carried_variables(const Spank& spank, const Environment& environment)
{
    Strings names;
    for (const auto& [name, value] : environment)
        if (name.starts_with(carried_prefix))
            names.push_back(name);
    spank.change_environment({.unset = std::move(names)});
}

// Slurm clears 256 KiB for each variable, which costs half as much in a task as here. Many tasks had
// better inherit the result, and set only what has changed since.
void lend_variables(const Spank& spank, const Environment& before)
{
    constexpr std::uint32_t many_tasks = 4;
    if (spank.item<std::uint32_t>(S_JOB_LOCAL_TASK_COUNT) < many_tasks)
        return;
    step->after_forks = step->for_tasks.reversal(before);
    spank.change_environment(step->for_tasks);
}

void plan_environment(const Spank& spank, Environment& environment)
{
    const Record& record = step->record;
    step->pinned = net::pin({step->config, environment, record});
    EnvironmentChange& change = step->for_tasks;
    change.set.insert(step->pinned.set.begin(), step->pinned.set.end());
    change.set[step_variable] = record.key.step;
    if (record.is_batch() && record.key.array_job)
        change.set[array_variable] =
            format("{}_{}", *record.key.array_job, record.key.array_task.value_or(0));
    change.unset = step->pinned.unset;
    change.unset.emplace_back(launch_variable);
    lend_variables(spank, environment);
    change.apply_to(environment);
}

void read_requests(const Environment& environment)
{
    auto requests = unpack<RuntimeRequests>(environment, requests_variable).value_or(RuntimeRequests{});
    if (requests.receive(environment) && step->mode == Mode::on)
        step->for_tasks.set[requests_variable] = pack(requests);
    step->runtime_check = parse_enum<RuntimeCheck>(requests.check.value)
                              .value_or(step->config.runtime_check_in(step->record.partition));
    step->requirements = requests.require.value;
    if (step->mode != Mode::on) {
        step->runtime_check = RuntimeCheck::warn;
        step->requirements.clear();
    }
}

void start_tracing(Record& record)
{
    const Status traced =
        step->config.tracer ? node::trace_descendants(record.key.job) : Error{"swhy.toml turns it off"};
    record.traced = static_cast<bool>(traced);
    if (!traced)
        record.missing.push_back(
            "deaths of child processes, senders of signals and failed connects, which need the tracer: " +
            traced.error().message);
}

// Such a step would need its watcher anyway, or has something to say soon.
bool needs_watcher_at_once(const Record& record)
{
    return record.is_batch() || !step->pinned.warnings.empty() || step->pinned.refusal ||
           (record.launch && !record.launch->runtimes.empty());
}

void link_to_watcher(const Spank& spank, const Environment& environment)
{
    node::Handover handover{.user = job_user(spank),
                            .stepd = getpid(),
                            .origin = step->origin,
                            .config_file = spank.config_file(),
                            .mode = step->mode,
                            .runtime_check = step->runtime_check,
                            .record = step->record};
    Record& record = handover.record;
    record.command = recordable_command(record.command);
    record.variables = recordable_variables(step->config, environment);
    if (record.submission)
        record.submission->cpu_features.clear();
    start_tracing(record);
    if (const auto opened = step->watcher.open(std::move(handover)); !opened)
        slurm_error("swhy: no record of this step: %s", opened.error().message.c_str());
    else if (needs_watcher_at_once(step->record))
        step->watcher.start_now();
    else if (task_hooks_may_be_contained())
        step->watcher.start_timer();
}

Seconds patience_left()
{
    return total_patience - step->shared->milliseconds_used / 1000.0;
}

std::optional<node::Reply> await_watcher(Seconds most)
{
    const Seconds started = monotonic_now();
    const auto reply = step->watcher.channel().await_reply(Deadline(std::min(most, patience_left())));
    step->shared->milliseconds_used += static_cast<int>((monotonic_now() - started) * 1000);
    return reply;
}

} // namespace

void begin(const Spank& spank)
{
    // The extern step has no tasks, only the ssh logins that it adopts.
    if (spank.step() == "extern")
        return;
    const Seconds origin = monotonic_now();
    Config config = load_config(spank.config_file());
    // Until the tasks' streams are set up, this goes only to slurmd's log.
    for (const std::string& problem : config.problems)
        slurm_error("swhy: %s", problem.c_str());
    Environment environment = spank.environment();
    const Mode mode = config.mode_in(lookup(environment, "SLURM_JOB_PARTITION"));
    if (mode != Mode::on)
        remove_carried_variables(spank, environment);
    if (mode == Mode::off)
        return;
    void* page = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;

    step = new Step{std::move(config), mode, origin, begin_record(spank, environment)};
    step->shared = new (page) Shared;
    step->record.record_only = mode == Mode::record;
    runtime::note_cpu(step->record);
    read_requests(environment);
    if (mode == Mode::on)
        plan_environment(spank, environment);
    step->record.network.pinning = step->pinned.pinning;
    link_to_watcher(spank, environment);
}

void task_forked(const Spank& spank)
{
    if (!step)
        return;
    const auto pid = spank.item<pid_t>(S_TASK_PID);
    step->tasks.push_back({spank.item<std::uint32_t>(S_TASK_GLOBAL_ID), pid});
    step->watcher.note_forked(step->tasks.size());
    if (step->tasks.size() != spank.item<std::uint32_t>(S_JOB_LOCAL_TASK_COUNT))
        return;
    // Read here, since a short task may be gone before the watcher could look.
    step->watcher.tell({.tasks = step->tasks, .cgroups = read_value(format("/proc/{}/cgroup", pid))});
    step->watcher.start_timer();
    // A task epilog gets slurmstepd's variables, which must not depend on the number of tasks.
    spank.change_environment(step->after_forks);
}

void task_ended(const Spank& spank)
{
    if (!step)
        return;
    step->watcher.start_timer(); // In case a fork has failed.
    const Ending end =
        ending_from_status(spank.item<int>(S_TASK_EXIT_STATUS), monotonic_now() - step->origin);
    const bool sent =
        step->watcher.tell({.ended = Task{.id = spank.item<std::uint32_t>(S_TASK_GLOBAL_ID), .end = end}});
    if (end.failed())
        step->watcher.start_now();
    // Slurm removes the cgroups next, and srun may return before the exit hook.
    if (++step->tasks_ended == step->tasks.size() && !step->watcher.conclude(step->config) && sent)
        step->wait_at_exit = await_watcher(record_patience) == node::Reply::wait_at_exit;
}

void finish(const Spank& /*spank*/)
{
    if (!step)
        return;
    step->watcher.start_now();
    if (step->watcher.tell({.exit = true}) && (step->wait_at_exit || step->tasks.empty()))
        await_watcher(total_patience);
    step->watcher.close(patience_left());
}

} // namespace swhy::plugin::stepd
