// Is the installation sound? Judged from this host, and from what recent records say of the others.
#include "query/answers.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "config/built_in.h"
#include "net/pin.h"
#include "net/spec.h"
#include "node/tracer.h"
#include "query/checkup.h"
#include "query/plugin_file.h"
#include "store/journal_read.h"
#include "store/journal_send.h"
#include "store/read.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <unistd.h>

namespace swhy::query {
namespace {

class Doctor {
public:
    explicit Doctor(Session& session) : session_(session), config_(session.config), host_(host_name()) {}

    Value examine()
    {
        read_recent_records();
        configuration();
        slurm();
        plugin();
        store();
        spool();
        cgroups();
        tracer();
        journal();
        accounting();
        clocks();
        return Value()
            .set("host", host_)
            .set("version", built_in::version)
            .set("sound", sound_)
            .set("checks", std::move(checks_));
    }

private:
    void report(const Checkup& line)
    {
        sound_ = sound_ && line.status != Grade::fault;
        checks_.push(Value()
                         .set("check", subject_)
                         .set("status", name_of(line.status))
                         .set("detail", line.detail)
                         .set("fix", line.fix.empty() ? Value() : Value(line.fix)));
    }
    void ok(std::string detail) { report({Grade::ok, std::move(detail)}); }
    void unknown(std::string detail, const std::string& fix)
    {
        report({Grade::unknown, std::move(detail), fix});
    }
    void warn(std::string detail, const std::string& fix)
    {
        report({Grade::warning, std::move(detail), fix});
    }
    void fault(std::string detail, const std::string& fix) { report({Grade::fault, std::move(detail), fix}); }

    std::string setting(std::string_view name) const { return lookup(settings_, name); }
    std::string beside_slurm_conf(std::string_view name) const
    {
        const std::string file = slurm::config_file();
        return format("{}/{}", dir_name(file.empty() ? setting("SLURM_CONF") : file), name);
    }

    // Each node's latest record, and its latest from a step of srun's.
    void read_recent_records()
    {
        constexpr std::size_t most_jobs = 100;
        constexpr std::size_t most_nodes = 2000;
        auto folders =
            store::recent_folders(session_.areas(), session_.local_cluster,
                                  wall_now() - static_cast<UnixMillis>(7 * one_day * 1000), most_jobs);
        folders.resize(std::min(folders.size(), most_jobs));
        for (const store::JobFolder& folder : folders) {
            const store::StoredJob job = store::list_job(folder);
            for (auto item = job.items.rbegin(); item != job.items.rend(); ++item) {
                auto& kept = item->key.step == "batch" ? latest_ : launched_;
                if (kept.contains(item->key.node) || kept.size() >= most_nodes)
                    continue;
                if (auto record = store::read_item(job, *item)) {
                    latest_.try_emplace(item->key.node, *record);
                    kept.try_emplace(item->key.node, std::move(*record));
                }
            }
        }
    }

    void configuration()
    {
        subject_ = "config";
        if (config_.unreadable)
            return fault(config_.problems[0],
                         "Make it a file that all users can read. slurmstepd reads it as root, so the nodes "
                         "may go by other settings than this command.");
        for (const std::string& problem : problems_of(config_))
            fault(problem, format("Mend it. Until then, the mode is {}.", modes()));
        mistyped_names();
        const auto is_off = [&](const auto& partition) {
            return config_.mode_in(partition.first) == Mode::off;
        };
        if (config_.mode == Mode::off &&
            std::all_of(config_.partitions.begin(), config_.partitions.end(), is_off))
            warn("mode is \"off\", so nothing is recorded.",
                 format("Set mode = \"on\" in {}.", config_.path));
        else if (sound_)
            ok(config_.path.empty() ? format("There is no {}, so the defaults apply.", built_in::config_file)
                                    : format("{}; mode is {}.", config_.path, modes()));
    }

    std::string modes() const
    {
        std::string text = format("\"{}\"", name_of(config_.mode));
        for (const auto& [name, partition] : config_.partitions)
            if (config_.mode_in(name) != config_.mode)
                text += format(", but \"{}\" in {}", name_of(config_.mode_in(name)), printable(name));
        return text;
    }

    // The file is well formed with these, so the plugin cannot notice them.
    void mistyped_names()
    {
        const auto advice = [](const std::optional<std::string>& meant) {
            return meant ? format("Did you mean {}?", *meant) : std::string("Correct it in swhy.toml.");
        };
        Strings specs{config_.netif.fallback};
        Strings partitions;
        if (!config_.partitions.empty()) {
            const std::string listed = slurm::Client{.timeout = 3}.ask({"sinfo", "-aho", "%R"}).value_or("");
            for (const std::string_view name : words(listed))
                partitions.emplace_back(name);
        }
        for (const auto& [name, partition] : config_.partitions) {
            specs.push_back(partition.netif.value_or(""));
            if (!partitions.empty() && !contains(partitions, name))
                warn(format("Slurm has no partition {}.", printable(name)),
                     advice(closest(name, partitions)));
        }
        for (const auto& [alias, meaning] : config_.netif.aliases)
            if (const auto valid = net::check_spec(alias, config_); !valid)
                fault(format("{}: {}.", config_.path, valid.error().message), advice({}));
        for (const std::string& spec : specs) {
            if (spec.empty() || config_.netif.aliases.contains(spec))
                continue;
            if (const auto valid = net::check_spec(spec, config_); !valid)
                warn(format("netif = \"{}\": {}.", printable(spec), valid.error().message), advice({}));
            else if (const auto meant = net::alias_meant(spec, config_))
                warn(format("netif = \"{}\" is no alias, so it is taken for an interface.", printable(spec)),
                     advice(meant));
        }
    }

    void slurm()
    {
        subject_ = "slurm";
        const slurm::Client client{.timeout = 3};
        const std::string version(trim(after(client.ask({"scontrol", "--version"}).value_or(""), " ")));
        release_ = version.substr(0, version.find('.', version.find('.') + 1));
        auto settings = client.settings();
        if (!settings) {
            fault(format("slurmctld cannot be asked: {}.", settings.error().message),
                  settings.error().code == slurm::not_here
                      ? "Run this on a host of the cluster, with Slurm's commands on PATH."
                      : "See scontrol ping, and slurmctld's log.");
            return;
        }
        settings_ = std::move(*settings);
        ok(format("Slurm {}, cluster {}.", setting("SLURM_VERSION"), setting("ClusterName")));
    }

    void plugin()
    {
        subject_ = "plugin";
        std::string plugstack = setting("PlugStackConfig");
        if (settings_.empty()) {
            const std::string text = read_file(slurm::config_file()).value_or("");
            plugstack = trim(after(text, "\nPlugStackConfig=", " #\n"));
            if (text.empty())
                return unknown("slurm.conf was not found.", "Set SLURM_CONF.");
        }
        if (!plugstack.starts_with('/'))
            plugstack =
                beside_slurm_conf(plugstack.empty() || plugstack == "(null)" ? "plugstack.conf" : plugstack);
        const auto lines = find_plugin_lines(plugstack);
        if (lines.empty())
            return fault(
                format("{} does not load swhy, so answers come from Slurm and logs alone.", plugstack),
                "Add the line \"optional PATH/spank_swhy.so\" to it on every host, and restart slurmd.");
        if (lines.size() > 1)
            fault(format("swhy is loaded twice, at {} and at {}.", lines[0].place, lines[1].place),
                  "Remove one of them.");

        const PluginLine& line = lines[0];
        std::string path = line.path;
        const std::string folders = setting("PluginDir");
        for (const std::string_view folder : split(folders, ':'))
            if (!path.starts_with('/') && exists(format("{}/{}", folder, path)))
                path = format("{}/{}", folder, path);
        const auto release = built_for(path);
        if (!release)
            return fault(format("{} names {}, which {}.", line.place, path,
                                exists(path) ? "is not a plugin of Slurm's" : "is not there"),
                         "Install the plugin on this host, or correct the path.");
        if (!release_.empty() && release != release_)
            return fault(
                format("{} was built for Slurm {}, but this is {}, which will not load it.", path, *release,
                       release_),
                format("Build swhy again with the headers of Slurm {}, and restart slurmd.", release_));
        const Config theirs = load_config(line.conf);
        if (real_path(theirs.path) != real_path(config_.path))
            for (const std::string& problem : theirs.problems)
                fault(problem, "Mend it: this is the file that the plugin reads.");
        rights_over(theirs.path);
        if (theirs.store != config_.store)
            return fault(
                format("The plugin writes to {}, but this command reads {}.",
                       theirs.store.empty() ? "users' homes" : theirs.store,
                       config_.store.empty() ? "users' homes" : config_.store),
                format("Make {} the same file as the plugin's, or set SWHY_CONF.", built_in::config_file));
        ok(format("{}, {}, built for Slurm {}.", path, line.required ? "required" : "optional", *release));
    }

    // Whoever can write the plugin's swhy.toml chooses where root writes, and what other users' tasks run.
    void rights_over(const std::string& path)
    {
        struct stat file {};
        if (stat(path.c_str(), &file) != 0)
            return;
        if (!(file.st_mode & (S_IRGRP | S_IROTH)))
            fault(format("Users cannot read {}, so their srun and swhy go by the defaults.", path),
                  "chmod a+r " + path);
        const std::string mend = format("chown root {0} && chmod go-w {0}", path);
        if (file.st_mode & S_IWOTH)
            fault(format("Any user can change {}, which root goes by.", path), mend);
        else if (file.st_uid != 0 && !setting("SlurmUser").ends_with(format("({})", file.st_uid)))
            warn(format("{} can change {}, which root goes by.", store::user_name(file.st_uid), path), mend);
        else if ((file.st_mode & S_IWGRP) && file.st_gid != 0)
            warn(format("Group {} can change {}, which root goes by.", file.st_gid, path), mend);
    }

    void store()
    {
        subject_ = "store";
        for (const Checkup& line : check_up_store(session_))
            report(line);
    }

    void spool()
    {
        subject_ = "spool";
        const std::string outbox = format("{}/{}/outbox", config_.spool, host_);
        const auto names = list_folder(outbox);
        if (!names && names.error().code == EACCES)
            return unknown(format("Only root can look into {}.", config_.spool), "Run swhy doctor as root.");
        if (!names)
            return;
        std::size_t waiting = 0;
        for (const std::string& name : *names) {
            const auto inner = list_folder(format("{}/{}", outbox, name));
            waiting += inner ? inner->size() : 1;
        }
        if (waiting == 0)
            return ok("No record waits on this node.");
        warn(format("{} could not be published, and {} in {}.", format_count(waiting, "record"),
                    waiting == 1 ? "waits" : "wait", outbox),
             "See that the store is mounted here and has room. They go out with a later step's, or when "
             "slurmd starts.");
    }

    void cgroups()
    {
        subject_ = "cgroups";
        if (settings_.empty())
            return unknown("Slurm's settings could not be had.", "Run this again when slurmctld answers.");
        const std::string file = lower(read_file(beside_slurm_conf("cgroup.conf")).value_or(""));
        const bool constrained = lower(setting("ConstrainRAMSpace")) == "yes" ||
                                 lower(setting("ConstrainRAMSpace")) == "true" ||
                                 contains("\n" + file, "\nconstrainramspace=yes");
        if (!contains(setting("ProctrackType"), "cgroup"))
            return warn(format("ProctrackType is {}, so a step's processes cannot all be followed.",
                               setting("ProctrackType")),
                        "Set ProctrackType=proctrack/cgroup in slurm.conf.");
        if (!contains(setting("TaskPlugin"), "cgroup") || !constrained)
            return warn(
                "Cgroups do not limit memory, so a job that runs out of it is harder to name.",
                "Set TaskPlugin=task/cgroup in slurm.conf, and ConstrainRAMSpace=yes in cgroup.conf.");
        ok("Slurm tracks processes and limits memory with cgroups.");
    }

    void tracer()
    {
        subject_ = "tracer";
        constexpr std::string_view without =
            "Deaths of child processes, senders of signals and failed connections go unseen.";
        if (!config_.tracer && node::tracer_is_loaded())
            return warn(format("It is switched off, but still loaded on {}. {}", host_, without),
                        "Restart slurmd, which unloads it.");
        if (!config_.tracer)
            return warn(format("It is switched off. {}", without),
                        format("Set tracer = true in {}, and restart slurmd.", config_.path));
        if (const std::string problem = read_value(format("{}/{}/tracer-problem", config_.spool, host_));
            !problem.empty())
            return warn(format("It did not load on {}: {}. {}", host_, clip(problem, 400), without),
                        "It needs a kernel with BTF, and /sys/fs/bpf mounted. Then restart slurmd.");
        if (node::tracer_is_loaded())
            return ok(format("Loaded on {}.", host_));
        if (geteuid() == 0 && latest_.contains(host_))
            return warn(format("It is not loaded on {}. {}", host_, without),
                        "Restart slurmd, which loads it.");
        Strings traced;
        Strings untraced;
        for (const auto& [node, record] : latest_)
            if (record.phase != Phase::unstarted)
                (record.traced ? traced : untraced).push_back(node);
        if (!untraced.empty())
            return warn(format("The latest steps on {} were not traced. {}", fold_hosts(untraced), without),
                        "Run swhy doctor there as root to see why.");
        if (traced.empty())
            return unknown("It runs on compute nodes, and there is no recent record from one.",
                           "Run a job, or run swhy doctor on a node as root.");
        ok(format("The latest steps on {} were traced.", fold_hosts(traced)));
    }

    void journal()
    {
        subject_ = "journal";
        if (!config_.journal)
            return ok("Switched off in swhy.toml.");
        if (!journal::present())
            return warn("This host has no systemd journal. Nodes without one write to the store alone.",
                        "Run systemd-journald on the nodes, or set journal = false.");
        if (const auto listening = journal::check_listener(); !listening)
            return warn(format("journald is not running here ({}).", listening.error().message),
                        "systemctl start systemd-journald");
        if (!journal::can_read())
            return warn("libsystemd cannot be loaded, so swhy cannot read the journal here.",
                        "Install libsystemd.");
        ok("This host has one. A node's entries are on that node: journalctl -t swhy");
    }

    void accounting()
    {
        subject_ = "accounting";
        const auto asked = slurm::Client{.timeout = 5}.history(geteuid(), wall_now());
        if (asked)
            return ok("sacct answers.");
        if (asked.error().code == slurm::not_here)
            return warn("There is none, so swhy cannot say who cancelled a job, nor explain an old job that "
                        "left no records.",
                        "Run slurmdbd, and set AccountingStorageType in slurm.conf.");
        warn(format("It cannot be asked: {}.", asked.error().message),
             "See that slurmdbd runs, and can be reached from here.");
    }

    // A step begins on its nodes a moment after its srun launched it, so any more is the clocks' doing.
    void clocks()
    {
        subject_ = "clocks";
        constexpr Seconds tolerance = 10;
        Strings compared;
        Strings skewed;
        std::string example;
        Seconds largest = tolerance;
        for (const auto& [node, record] : launched_) {
            if (!record.launch || record.launch->at == 0 || record.launch->host == node)
                continue;
            const Seconds ahead = static_cast<double>(record.key.started - record.launch->at) / 1000;
            (std::fabs(ahead) > tolerance ? skewed : compared).push_back(node);
            if (std::fabs(ahead) > largest) {
                largest = std::fabs(ahead);
                example = format("{} seemed {} {} {}", node, format_duration(largest),
                                 ahead > 0 ? "ahead of" : "behind", record.launch->host);
            }
        }
        if (!skewed.empty())
            return warn(format("At the latest steps on {} there was clock skew: {}. Diagnoses allow for it, "
                               "but munge fails at 5 min.",
                               fold_hosts(skewed), example),
                        "Run chrony or another NTP client on every host.");
        if (compared.empty())
            return unknown("Clock skew shows only where srun ran on another host than its tasks, and no "
                           "node's latest step was of that kind.",
                           "From a login host, outside any job, run `srun true` on the nodes to compare.");
        ok(format("No clock skew above {} on {}.", format_duration(tolerance), fold_hosts(compared)));
    }

    Session& session_;
    const Config& config_;
    const std::string host_;
    StringMap settings_;
    std::string release_;
    std::map<std::string, Record> latest_;
    std::map<std::string, Record> launched_;
    std::string_view subject_;
    Value checks_ = Value::array();
    bool sound_ = true;
};

} // namespace

EnumNames enum_names(Grade)
{
    static constexpr std::string_view names[] = {"ok", "unknown", "warning", "fault"};
    return names;
}

Value doctor(Session& session)
{
    return Doctor(session).examine();
}

} // namespace swhy::query
