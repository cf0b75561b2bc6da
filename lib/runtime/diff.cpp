#include "runtime/diff.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "runtime/compare.h"
#include "runtime/packages.h"
#include "runtime/quote.h"

#include <algorithm>

namespace swhy::runtime {
namespace {

using Key = std::pair<Topic, std::string>;
using Values = std::map<std::string, Strings>; // Each with the nodes that had it.
using Profile = std::map<Key, Values>;

constexpr std::size_t most_values_named = 4;

// These differ between any two jobs, or are compared under another topic.
bool is_noise(std::string_view variable)
{
    return (variable.starts_with("SLURM_") && variable != "SLURM_MPI_TYPE") || variable == "LOADEDMODULES" ||
           variable == "TMPDIR" || variable == "SWHY_IFACE" || variable.ends_with("_ADDR") ||
           variable == "SWHY_CIDR";
}

std::string show_limit(std::string_view name, std::int64_t value)
{
    const bool is_count = name == "nofile" || name == "nproc" || name == "cpu" || value < 0;
    return is_count ? std::to_string(value) : format_size(static_cast<Bytes>(value));
}

void add_record(const Record& record, Profile& profile)
{
    const auto note = [&](Topic topic, std::string_view name, std::string_view value) {
        const bool means_unset = value == "none" && (name == "--mpi" || name == "SLURM_MPI_TYPE");
        if (!value.empty() && !means_unset)
            profile[{topic, std::string(name)}][std::string(value)].push_back(record.key.node);
    };
    const RuntimeFacts& facts = record.runtime;
    for (const RuntimeVersion& runtime : facts.runtimes)
        note(Topic::runtime, runtime.name, runtime.version);
    for (const Package& package : facts.packages)
        note(Topic::package, package.name, package.version);
    const std::string modules = lookup(record.variables, "LOADEDMODULES");
    for (const std::string_view module : split(modules, ':')) {
        const std::size_t slash = module.rfind('/');
        note(Topic::module, module.substr(0, slash),
             slash == module.npos ? "loaded" : module.substr(slash + 1));
    }
    note(Topic::cpu, "features that the node lacks", name_features(facts.lacking_cpu_features));
    for (const auto& [name, value] : record.variables)
        if (!is_noise(name))
            note(Topic::variable, name, value.empty() ? "(empty)" : value);

    if (record.memory.allocated != 0)
        note(Topic::limit, "memory per node", format_size(record.memory.allocated));
    if (record.cpus != 0)
        note(Topic::limit, "CPUs per node", std::to_string(record.cpus));
    for (const auto& [name, value] : record.limits)
        note(Topic::limit, "ulimit " + name, show_limit(name, value));
    if (const auto& pinning = record.network.pinning) {
        note(Topic::interface, "--netif", pinning->spec);
        note(Topic::interface, "network", pinning->cidr);
        note(Topic::interface, "device", pinning->interface);
    }
    note(Topic::interface, "swhy's mode", record.record_only ? "record, so --netif has no effect" : "on");
    // srun describes the launch to only one part of a heterogeneous step.
    if (record.launch || (record.key.het_job && !record.is_batch())) {
        note(Topic::launch, "command", clip(quote_command(record.command), 200));
        note(Topic::launch, "tasks", std::to_string(record.task_count));
        note(Topic::launch, "--mpi", facts.mpi_type);
    }
    note(Topic::launch, "working folder", record.work_dir);
    note(Topic::system, "glibc", facts.glibc);
    note(Topic::system, "kernel", record.kernel);
    note(Topic::system, "Slurm", record.slurm_version);
    // A heterogeneous step is told the nodes of all its parts, and the script only those of the first.
    if (!profile.contains({Topic::nodes, "nodes"}) || record.is_batch()) {
        profile.erase({Topic::nodes, "nodes"});
        note(Topic::nodes, "nodes", record.job_nodes);
    }
    note(Topic::nodes, "partition", record.partition);
    if (record.submission)
        note(Topic::nodes, "submit host", record.submission->host);
}

Profile profile_of(const Evidence& evidence)
{
    Profile profile;
    for (const Record& record : evidence.records)
        if (evidence.only_step.empty() || record.key.step == evidence.only_step)
            add_record(record, profile);
    return profile;
}

std::optional<std::string> show(const Key& key, const Values& values)
{
    if (values.empty())
        return key.second.starts_with("ulimit ") ? std::optional<std::string>("unlimited") : std::nullopt;
    if (values.size() == 1)
        return values.begin()->first;
    Strings parts;
    for (const auto& [value, nodes] : values)
        if (parts.size() < most_values_named)
            parts.push_back(format("{} ({})", value, fold_hosts(nodes)));
    if (values.size() > parts.size())
        parts.push_back(format("{} more", values.size() - parts.size()));
    return join(parts, ", ");
}

// Two search paths mostly differ in an entry or two, so what they share at either end is left out.
void shorten_lists(std::string& good, std::string& bad)
{
    const auto goods = split(good, ':');
    const auto bads = split(bad, ':');
    const std::size_t shorter = std::min(goods.size(), bads.size());
    std::size_t front = 0;
    std::size_t back = 0;
    while (front < shorter && goods[front] == bads[front])
        ++front;
    while (front + back < shorter && goods[goods.size() - 1 - back] == bads[bads.size() - 1 - back])
        ++back;
    const auto middle = [&](const std::vector<std::string_view>& entries) {
        Strings kept(front > 0 ? 1 : 0, "...");
        for (std::size_t index = front; index + back < entries.size(); ++index)
            kept.emplace_back(entries[index]);
        if (back > 0 && (kept.empty() || kept.back() != "..."))
            kept.emplace_back("...");
        return join(kept, ":");
    };
    good = middle(goods);
    bad = middle(bads);
}

// What the bad run's own failure points at, and why.
std::map<Key, std::string> find_pointers(const Evidence& bad)
{
    std::map<Key, std::string> pointers;
    for (const Record& record : bad.records) {
        for (const Death& death : record.deaths)
            for (const Package& package : record.runtime.packages)
                if (death.fault && package_folder(death.fault->file) == package.path)
                    pointers[{Topic::package, package.name}] = "the crash was in its library";
        if (record.memory.oom_kills > 0)
            pointers[{Topic::limit, "memory per node"}] = "the bad run was out of memory";
        for (const Connection& connection : record.network.connections)
            if (connection.failures > 0 && !connection.last_connected)
                pointers[{Topic::interface, "--netif"}] = "a connection failed in the bad run";
    }
    return pointers;
}

// A run that ends early loads less, so what only one of them used says little.
int rank(const Change& change)
{
    if (!change.note.empty())
        return 0;
    return change.topic <= Topic::package && !(change.good && change.bad) ? 2 : 1;
}

} // namespace

Result<Comparison> compare_runs(const Evidence& good, const Evidence& bad)
{
    Comparison comparison{.good = good.job, .bad = bad.job};
    for (const Evidence* evidence : {&good, &bad}) {
        if (evidence->records.empty())
            return Error{format("job {} left no records to compare", evidence->job)};
        for (const std::string& gap : evidence->missing)
            comparison.missing.push_back(format("Job {}: {}", evidence->job, gap));
    }
    Profile goods = profile_of(good);
    Profile bads = profile_of(bad);
    for (const auto& [key, values] : bads)
        goods[key];
    auto pointers = find_pointers(bad);
    for (const auto& [key, good_values] : goods) {
        const Values& bad_values = bads[key];
        if (std::equal(good_values.begin(), good_values.end(), bad_values.begin(), bad_values.end(),
                       [](const auto& one, const auto& other) { return one.first == other.first; }))
            continue;
        Change change{key.first, key.second, show(key, good_values), show(key, bad_values), pointers[key]};
        if (key.first == Topic::variable && change.good && change.bad && good_values.size() == 1 &&
            bad_values.size() == 1 && (contains(key.second, "PATH") || contains(key.second, "LIBS")))
            shorten_lists(*change.good, *change.bad);
        comparison.differences.push_back(std::move(change));
    }
    std::stable_sort(comparison.differences.begin(), comparison.differences.end(),
                     [](const Change& one, const Change& other) { return rank(one) < rank(other); });
    return comparison;
}

EnumNames enum_names(Topic)
{
    static constexpr std::string_view names[] = {"runtime", "package",   "module", "cpu",    "variable",
                                                 "limit",   "interface", "launch", "system", "nodes"};
    return names;
}

void describe(Fields& field, Change& change)
{
    field("topic", change.topic)("name", change.name)("good", change.good)("bad", change.bad);
    field("note", change.note);
}

void describe(Fields& field, Comparison& comparison)
{
    field("good", comparison.good)("bad", comparison.bad);
    field("differences", comparison.differences)("missing", comparison.missing);
}

} // namespace swhy::runtime
