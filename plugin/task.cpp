#include "plugin/task.h"

#include "base/format.h"
#include "plugin/step_state.h"
#include "runtime/launch.h"

#include <cstdlib>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy::plugin::task {
namespace {

constexpr Seconds check_patience = 1.4;
constexpr Seconds settings_patience = 0.5;
// In a wide step, only the first few nodes speak for themselves.
constexpr std::uint32_t speaking_nodes = 4;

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
    record.work_dir = real_path(".");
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

// Most tasks need no copy, and none needs two.
std::shared_ptr<const Environment> environment_of(const Spank& spank)
{
    static const auto copy = std::make_shared<const Environment>(spank.environment());
    return copy;
}

// A home folder that hangs must not hold a job that has no use for it. A thread is the last resort, since on
// a busy node the wait for its turn costs more than all the rest of this hook.
net::PinResult seek_objections(const Spank& spank)
{
    if (auto changes = net::yield_without_waiting(step->pinned, *environment_of(spank), step->record.command))
        return std::move(*changes);
    const auto seek = [environment = environment_of(spank)] {
        return net::yield_to_user(step->pinned, *environment, step->record.command);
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

} // namespace

void prepare(const Spank& spank)
{
    if (!step)
        return;
    const Seconds started = monotonic_now();
    spank.change_environment(step->for_tasks);
    const net::PinResult yielded = yield_to_user(spank);
    spank.change_environment(yielded);
    if (spank.item<int>(S_TASK_ID) == 0)
        run_first_task(*environment_of(spank), yielded.warnings, started);
    // Under `optional`, Slurm would ignore an error from this hook.
    if (is_refused())
        _exit(EXIT_FAILURE);
}

} // namespace swhy::plugin::task
