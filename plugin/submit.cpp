#include "plugin/submit.h"

#include "base/file.h"
#include "base/format.h"
#include "base/thread.h"
#include "net/interfaces.h"
#include "net/pin.h"
#include "node/procfs.h"
#include "plugin/carried.h"
#include "plugin/srun_options.h"
#include "plugin/srun_reporter.h"
#include "runtime/launch.h"

#include <algorithm>
#include <cstdlib>
#include <unistd.h>

namespace swhy::plugin::submit {
namespace {

enum Option { netif, runtime_check, require_runtime, option_count };

struct OptionText {
    const char* name;
    const char* argument;
    const char* variable;
    const char* usage;
};

constexpr OptionText option_texts[option_count] = {
    {"netif", "SPEC", "SWHY_NETIF",
     "Network for the job's traffic: an interface, glob, CIDR, site alias, route:ADDRESS, auto or none; a "
     "comma list is tried in order."},
    {"runtime-check", "MODE", "SWHY_RUNTIME_CHECK",
     "When a node's Julia, Python, R or other runtime differs from this host's: warn, block or off."},
    {"require-runtime", "LIST", "SWHY_REQUIRE_RUNTIME",
     "Refuse the step on nodes that do not meet, for example, julia>=1.10,python==3.11."},
};

struct State {
    std::optional<UnixMillis> asked_for_step; // Only within a job: outside one, srun waits in the queue too.
    std::optional<std::string> options[option_count];
    std::optional<std::string> replayed[option_count]; // Those of the job that this command runs in.
    Config config;
    bool active = false;
};

State& state()
{
    static State only;
    return only;
}

// Slurm keeps a job's options in variables, and calls back with them as if they had been typed. Only the
// value's address tells the two apart.
bool is_replayed(const char* value)
{
    for (char** entry = environ; entry && *entry; ++entry)
        if (const std::string_view text = *entry;
            text.starts_with("SLURM_SPANK_") && value == *entry + (text.find('=') + 1))
            return true;
    return false;
}

int take_option(int which, const char* value, int /*remote*/) noexcept
{
    (is_replayed(value) ? state().replayed : state().options)[which] = value ? value : "";
    return ESPANK_SUCCESS;
}

// For a job that another job submits. A step has no need: what is carried tells it more.
void inherit_options(const Environment& environment)
{
    for (const Option option : {netif, runtime_check, require_runtime})
        if (!state().options[option] && lookup(environment, option_texts[option].variable).empty())
            state().options[option] = state().replayed[option];
}

Status check_value(Option option, const std::string& value, const Config& config)
{
    if (option == netif)
        return net::check_spec(value, config);
    if (option == require_runtime)
        return runtime::check_requirements(value, config);
    if (!parse_enum<RuntimeCheck>(value))
        return Error{"it must be warn, block or off"};
    return Done{};
}

// Under `optional` Slurm ignores a hook's error, so a refusal has to end the process itself.
void refuse_if_malformed(const Environment& environment)
{
    for (const Option option : {netif, runtime_check, require_runtime}) {
        const OptionText& text = option_texts[option];
        const auto& given = state().options[option];
        const std::string value = given.value_or(lookup(environment, text.variable));
        if (!given && value.empty())
            continue;
        if (const auto valid = check_value(option, value, state().config); !valid) {
            say(format("{}={}: {}", given ? format("--{}", text.name) : text.variable, clip(value, 100),
                       valid.error().message));
            std::exit(EXIT_FAILURE);
        }
    }
}

// The program that submits, such as R or a workflow tool, looking through the shells that it uses for that.
void find_driver(Submission& submission)
{
    const Strings go_betweens = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "env", "timeout"};
    pid_t pid = getppid();
    for (int depth = 0; depth < 3 && pid > 1; ++depth) {
        const auto process = node::Process(pid).stat();
        if (!process)
            return;
        if (!contains(go_betweens, process->name)) {
            const Strings logins = {"sshd", "sshd-session", "login", "su", "sudo", "screen", "tmux: server"};
            if (!contains(logins, process->name)) {
                submission.driver = process->name;
                submission.driver_pid = pid;
            }
            return;
        }
        pid = process->parent;
    }
}

Submission survey_host(const Environment& environment)
{
    Submission submission{.at = wall_now(), .host = host_name()};
    find_driver(submission);
    submission.interfaces = net::list_interfaces();
    // The shell may have found this command without looking at a folder on PATH that hangs.
    constexpr Seconds patience = 1;
    const auto survey = [config = state().config, environment] {
        return runtime::survey(config, environment);
    };
    submission.runtimes = result_within(patience, survey).value_or(std::vector<RuntimeVersion>{});
    submission.cpu_features = runtime::cpu_features();
    return submission;
}

void carry(const std::string& name, const std::string& value)
{
    // Linux refuses to start a program with a variable of 128 KiB.
    if (value.empty() || value.size() > 100 * kibibyte)
        unsetenv(name.c_str());
    else
        setenv(name.c_str(), value.c_str(), 1);
}

// The partition is not known until the controller has the job.
bool applies_anywhere(const Config& config, Mode mode)
{
    return config.mode == mode ||
           std::any_of(config.partitions.begin(), config.partitions.end(),
                       [&](const auto& partition) { return config.mode_in(partition.first) == mode; });
}

Launch describe_launch(const Strings& options, const Strings& command, const Environment& environment)
{
    const auto setting = [&](const char* name, char letter, const char* variable) {
        return option_value(options, name, letter).value_or(lookup(environment, variable));
    };
    Launch launch{.at = wall_now(), .host = host_name(), .pid = getpid()};
    launch.parent_step = lookup(environment, step_variable);
    if (const UnixMillis waited = launch.at - state().asked_for_step.value_or(launch.at); waited >= 1000)
        launch.waited = static_cast<Seconds>(waited) / 1000;
    launch.wait = parse_integer<std::uint32_t>(setting("wait", 'W', "SLURM_WAIT"));
    // Its value is optional, and so never a word of its own.
    const auto is_kill_option = [](const std::string& word) {
        return (word.starts_with("-K") || word.starts_with("--kill")) && !word.ends_with('0');
    };
    launch.kill_on_bad_exit = std::any_of(options.begin(), options.end(), is_kill_option) ||
                              lookup(environment, "SLURM_KILL_BAD_EXIT") == "1";
    launch.time_limit = parse_time_option(option_value(options, "time", 't').value_or(""));
    launch.mpi = setting("mpi", 0, "SLURM_MPI_TYPE");
    launch.output = setting("output", 'o', "SLURM_STDOUTMODE");
    launch.error_output = setting("error", 'e', "SLURM_STDERRMODE");
    launch.runtimes = runtime::survey_command(state().config, environment, command);
    return launch;
}

} // namespace

void register_options(const Spank& spank)
{
    for (const Option option : {netif, runtime_check, require_runtime}) {
        const OptionText& text = option_texts[option];
        spank_option entry{const_cast<char*>(text.name),
                           const_cast<char*>(text.argument),
                           const_cast<char*>(text.usage),
                           1,
                           option,
                           take_option};
        spank_option_register(spank.handle(), &entry);
    }
}

void prepare_job(const Spank& spank)
{
    State& self = state();
    self.config = load_config(spank.config_file());
    const bool may_refuse = applies_anywhere(self.config, Mode::on);
    self.active = may_refuse || applies_anywhere(self.config, Mode::record);
    if (!self.active)
        return;
    const Environment environment = current_environment();
    // An srun in a batch job runs on a node, and must not take that node for the submit host.
    const bool in_job = spank_context() == S_CTX_LOCAL &&
                        (environment.contains("SLURM_JOB_ID") || option_value(own_options(0), "jobid", 0));
    if (in_job)
        self.asked_for_step = wall_now();
    else
        inherit_options(environment);
    if (may_refuse)
        refuse_if_malformed(environment);

    std::optional<Submission> submission;
    if (!in_job) {
        submission = survey_host(environment);
        carry(submission_variable, pack(*submission));
        carry(step_variable, "");
        carry(array_variable, "");
    }
    carry(launch_variable, "");
    const auto submit_interfaces = [&] {
        return (in_job ? unpack<Submission>(environment, submission_variable) : submission)
            .value_or(Submission{})
            .interfaces;
    };
    for (const auto& [name, value] :
         net::prepare_submission(self.options[netif], environment, self.config, submit_interfaces, !in_job))
        carry(name, value);

    auto requests = in_job
                        ? unpack<RuntimeRequests>(environment, requests_variable).value_or(RuntimeRequests{})
                        : RuntimeRequests{};
    requests.renew(self.options[runtime_check], self.options[require_runtime], environment);
    carry(requests_variable,
          requests.check.value.empty() && requests.require.value.empty() ? "" : pack(requests));
}

void launch_step(const Spank& spank)
{
    if (!state().active)
        return;
    const Environment environment = current_environment();
    const Strings command = spank.command();
    const Strings options = own_options(command.size());
    Record step;
    step.launch = describe_launch(options, command, environment);
    // In mode "record" no variable names the step that srun runs in.
    if (step.launch->parent_step.empty())
        step.launch->parent_step = after(read_value("/proc/self/cgroup"), "/step_", "/\n");
    // Within a step, a child that got stuck on the store would drain the node.
    const bool within_step = !step.launch->parent_step.empty();
    step.launch->relayed = !within_step || lookup(environment, step_variable) == "batch";
    carry(launch_variable, pack(*step.launch));

    if (within_step || state().config.mode_in(lookup(environment, "SLURM_JOB_PARTITION")) != Mode::on)
        return;
    step.key = {.owner = getuid(),
                .cluster = cluster_name(environment),
                .job = spank.item<std::uint32_t>(S_JOB_ID),
                .restart =
                    parse_integer<std::uint32_t>(lookup(environment, "SLURM_RESTART_COUNT")).value_or(0),
                .step = spank.step()};
    inherit_array(environment, step.key);
    // srun comes here once for a heterogeneous step, with whichever part's thread is first.
    find_heterogeneous_job(environment, step.key);
    const bool network_warnings_need_srun =
        !step.launch->output.empty() && environment.contains("SLURM_SWHY_NETIF");
    const bool expect_warnings = !step.launch->runtimes.empty() || network_warnings_need_srun;
    start_reporting(step, {spank.config_file(), expect_warnings, contains(options, "--pty"),
                           spank.item<std::uint32_t>(S_JOB_TOTAL_TASK_COUNT)});
}

void finish(const Spank& /*spank*/)
{
    stop_following();
}

} // namespace swhy::plugin::submit
