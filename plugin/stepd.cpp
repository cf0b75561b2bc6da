#include "plugin/stepd.h"

#include "base/format.h"
#include "net/pin.h"
#include "node/tracer.h"
#include "plugin/carried.h"
#include "plugin/job_facts.h"
#include "plugin/shared_value.h"
#include "plugin/watcher_link.h"
#include "runtime/launch.h"

#include <atomic>
#include <cstdlib>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::plugin::stepd {
namespace {

// All the waiting that one step's hooks may do; srun may add its own.
constexpr Seconds total_patience = 1.8;
constexpr Seconds record_patience = 0.9;
constexpr Seconds check_patience = 1.4;
constexpr Seconds settings_patience = 0.5;
// In a wide step, only the first few nodes speak for themselves.
constexpr std::uint32_t speaking_nodes = 4;

enum class Permission { undecided, granted, refused };
// Whether the user's own files and command stand against a variable that was set.
enum class Objection { unknown, being_sought, none, some };

// In a page that slurmstepd shares with its tasks.
struct Shared {
    SharedValue<Permission> permission;
    SharedValue<Objection> objection;
    std::atomic<int> milliseconds_used{0};
};

struct Step {
    Config config;
    Mode mode = Mode::on;
    Seconds origin = 0;
    Record record;
    net::PinResult pinned;
    RuntimeCheck runtime_check = RuntimeCheck::warn;
    std::string requirements;
    Shared* shared = nullptr;
    WatcherLink watcher;
    std::vector<Task> tasks;
    std::size_t tasks_ended = 0;
    bool wait_at_exit = false;
};

// Null where swhy has nothing to do with the step.
Step* step = nullptr;

void remove_carried_variables(const Spank& spank, const Environment& environment)
{
    Strings names;
    for (const auto& [name, value] : environment)
        if (name.starts_with(carried_prefix))
            names.push_back(name);
    spank.change_environment({}, names);
}

void shape_environment(const Spank& spank, Environment& environment)
{
    const Record& record = step->record;
    step->pinned = net::pin({step->config, environment, record});
    StringMap set = step->pinned.set;
    set[step_variable] = record.key.step;
    if (record.is_batch() && record.key.array_job)
        set[array_variable] = format("{}_{}", *record.key.array_job, record.key.array_task.value_or(0));
    Strings unset = step->pinned.unset;
    unset.emplace_back(launch_variable);
    spank.change_environment(set, unset);
    for (const std::string& name : unset)
        environment.erase(name);
    for (auto& [name, value] : set)
        environment[name] = std::move(value);
}

void read_requests(const Environment& environment)
{
    // The variables may have been set by --export alone, where srun and sbatch never saw them.
    auto requests = unpack<RuntimeRequests>(environment, requests_variable).value_or(RuntimeRequests{});
    requests.renew({}, {}, environment);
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
    const std::string stepd_path = read_link("/proc/self/exe");
    node::Handover handover{.user = job_user(spank),
                            .stepd = getpid(),
                            .origin = step->origin,
                            .config_file = spank.config_file(),
                            .slurm_commands = format("{}/bin", dir_name(dir_name(stepd_path))),
                            .mode = step->mode,
                            .runtime_check = step->runtime_check,
                            .record = step->record};
    Record& record = handover.record;
    record.command = recordable_command(record.command);
    record.variables = recordable_variables(step->config, environment);
    if (record.submission)
        record.submission->cpu_features.clear();
    start_tracing(record);
    if (const auto opened = step->watcher.open(std::move(handover), needs_watcher_at_once(step->record));
        !opened)
        slurm_error("swhy: no record of this step: %s", opened.error().message.c_str());
}

std::string file_behind(int descriptor)
{
    struct stat status {};
    const bool is_file =
        fstat(descriptor, &status) == 0 && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode);
    return is_file ? read_link(format("/proc/self/fd/{}", descriptor)) : "";
}

node::FirstTask check_first_task(const Environment& environment, std::vector<Notice> network_warnings)
{
    Record& record = step->record;
    if (const std::string node = lookup(environment, "SLURMD_NODENAME"); !node.empty())
        record.key.node = node;
    record.work_dir = read_link("/proc/self/cwd");
    node::FirstTask task{record.key.node,
                         parse_integer<std::uint32_t>(lookup(environment, "SLURM_RESTART_COUNT")).value_or(0),
                         record.work_dir, file_behind(STDOUT_FILENO), file_behind(STDERR_FILENO)};
    task.warnings = std::move(network_warnings);
    task.refusal = step->pinned.refusal;
    if (task.refusal)
        return task;
    auto check =
        runtime::check_launch(step->config, environment, record, step->runtime_check, step->requirements);
    task.runtime = std::move(check.facts);
    task.refusal = std::move(check.refusal);
    task.warnings.insert(task.warnings.end(), check.warnings.begin(), check.warnings.end());
    return task;
}

// Never into an `srun -o` file, whose first line launchers parse. Warnings about runtimes are left to
// srun where it can print them, since it folds the nodes.
void speak(node::FirstTask& task)
{
    const Record& record = step->record;
    if (step->mode != Mode::on || record.node_index >= speaking_nodes)
        return;
    for (Notice& warning : task.warnings) {
        const bool left_to_srun = !record.launch || !record.launch->output.empty() ||
                                  (record.launch->relayed && !name_of(warning.kind).starts_with("net."));
        warning.printed = record.is_batch() || !left_to_srun;
        if (warning.printed)
            say(format("{}: {}", task.node, notice_text(warning)));
    }
    if (!task.refusal)
        return;
    say(format("{}: {}", task.node, notice_text(*task.refusal)));
    task.refusal->printed =
        !record.launch || (record.launch->output.empty() && record.launch->error_output.empty());
}

// A home folder that hangs must not hold a job that has no use for it.
net::PinResult seek_objections(const Spank& spank)
{
    const auto seek = [environment = spank.environment()] {
        return net::yield_to_user(step->pinned, environment, step->record.command);
    };
    return result_within(settings_patience, seek).value_or(net::PinResult{});
}

// Usually there is nothing to change, and only one task on the node has to find that out.
net::PinResult yield_to_user(const Spank& spank)
{
    SharedValue<Objection>& objection = step->shared->objection;
    if (step->pinned.contested.empty())
        return {};
    if (objection.claim(Objection::unknown, Objection::being_sought)) {
        net::PinResult changes = seek_objections(spank);
        objection.set(changes.unset.empty() ? Objection::none : Objection::some);
        return changes;
    }
    const Objection found = objection.await_change(Objection::being_sought, Deadline(check_patience));
    return found == Objection::some ? seek_objections(spank) : net::PinResult{};
}

void run_first_task(const Environment& environment, const std::vector<Notice>& late_warnings, Seconds started)
{
    std::vector<Notice> warnings = step->pinned.warnings;
    warnings.insert(warnings.end(), late_warnings.begin(), late_warnings.end());
    node::FirstTask task = check_first_task(environment, std::move(warnings));
    speak(task);
    const bool refused = task.refusal.has_value();
    // The batch step's last lines are written to the script's own standard error.
    step->watcher.channel().send({.first_task = std::move(task)},
                                 step->record.is_batch() && step->mode == Mode::on ? STDERR_FILENO : -1);
    step->shared->milliseconds_used = static_cast<int>((monotonic_now() - started) * 1000);
    step->shared->permission.set(refused ? Permission::refused : Permission::granted);
}

bool is_refused()
{
    if (step->pinned.refusal)
        return true;
    const bool may_refuse = step->runtime_check == RuntimeCheck::block || !step->requirements.empty();
    return may_refuse && step->shared->permission.await_change(
                             Permission::undecided, Deadline(check_patience)) == Permission::refused;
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
    runtime::note_cpu(step->record);
    read_requests(environment);
    if (mode == Mode::on)
        shape_environment(spank, environment);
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
    // Read here, since a short task may be gone before the watcher could look.
    if (step->tasks.size() == spank.item<std::uint32_t>(S_JOB_LOCAL_TASK_COUNT))
        step->watcher.tell({.tasks = step->tasks, .cgroups = read_value(format("/proc/{}/cgroup", pid))});
}

void in_task(const Spank& spank)
{
    if (!step)
        return;
    const Seconds started = monotonic_now();
    const net::PinResult yielded = yield_to_user(spank);
    spank.change_environment(yielded.set, yielded.unset);
    if (spank.item<int>(S_TASK_ID) == 0)
        run_first_task(spank.environment(), yielded.warnings, started);
    // Under `optional`, Slurm would ignore an error from this hook.
    if (is_refused())
        _exit(EXIT_FAILURE);
}

void task_ended(const Spank& spank)
{
    if (!step)
        return;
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
