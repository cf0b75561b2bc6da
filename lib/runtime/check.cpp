#include "runtime/check.h"

#include "base/file.h"
#include "base/format.h"
#include "base/hostlist.h"
#include "runtime/compare.h"
#include "runtime/launch.h"
#include "runtime/loader.h"
#include "runtime/mpi.h"
#include "runtime/reference.h"
#include "runtime/version.h"

#include <algorithm>

namespace swhy::runtime {
namespace {

// Nobody's job waits for a check.
constexpr Seconds shim_patience = 5;

void add(std::vector<RuntimeVersion>& all, RuntimeVersion runtime)
{
    const auto is_same = [&](const RuntimeVersion& known) { return known.name == runtime.name; };
    if (!runtime.version.empty() && std::none_of(all.begin(), all.end(), is_same))
        all.push_back(std::move(runtime));
}

// The runtimes that a shell script or `sh -c` names, unless it sets up an environment of its own.
Strings named_in_shell_code(const Start& start, const Strings& command, const Runtimes& runtimes)
{
    Strings names;
    if (!start.binary || !start.files.back().ends_with("sh"))
        return names;
    const std::string script = start.files.size() > 1 ? start.files.front() : command.back();
    const std::string code = read_head(script, 64 * kibibyte).value_or(join(command, " "));
    for (const std::string_view sign : {"module ", "activate", "PATH=", "spack "})
        if (contains(code, sign))
            return names;
    for (const std::string_view line : split(code, '\n'))
        for (const std::string_view word : words(line.substr(0, line.find('#'))))
            if (runtimes.for_program(word) && !contains(names, word))
                names.emplace_back(word);
    return names;
}

void check_libraries(const Start& start, const Environment& environment, const Probe& probe, NodeCheck& check)
{
    const Linkage linkage = trace_linkage(check.program, start.environment, real_path("."));
    check.obstacle = linkage.obstacle;
    for (const std::string& library : linkage.libraries)
        if (auto runtime = probe.library(library)) {
            if (is_mpi(*runtime) && links_mpi(linkage.needed) && !is_mpi_launcher(check.program)) {
                MpiFacts& mpi = check.mpi.emplace(examine_mpi(*runtime, start.environment));
                mpi.program = check.program;
                mpi.launched_with = launch_type(environment);
            }
            add(check.runtimes, std::move(*runtime));
        }
    for (RuntimeVersion& runtime : check.runtimes)
        probe.check_needs(runtime, check.runtimes);
}

void compare_obstacles(const std::vector<const NodeCheck*>& nodes, const NodeCheck& submit_host,
                       std::vector<Finding>& findings)
{
    std::map<std::string, std::pair<const Obstacle*, Strings>> stopped;
    Strings clear;
    if (!submit_host.obstacle && !submit_host.program.empty())
        clear.push_back(submit_host.host);
    for (const NodeCheck* node : nodes)
        if (node->obstacle) {
            auto& [obstacle, hosts] = stopped[node->obstacle->headline];
            obstacle = &*node->obstacle;
            hosts.push_back(node->host);
        }
        else
            clear.push_back(node->host);
    for (const auto& [headline, group] : stopped) {
        Finding& finding = findings.emplace_back(describe_obstacle(*group.first, group.second, clear));
        if (group.second.size() == nodes.size())
            finding.advice.resize(1); // No node would be left by --exclude.
    }
}

void compare_runtimes(const std::vector<const NodeCheck*>& nodes, const NodeCheck& submit_host,
                      std::vector<Finding>& findings)
{
    // With no command there may be several of one runtime, such as python and python3.
    const auto key = [](const NodeCheck& host, const RuntimeVersion& runtime) {
        return host.program.empty() ? format("{} {}", runtime.name, base_name(runtime.path)) : runtime.name;
    };
    std::map<std::string, std::vector<std::pair<const std::string*, RuntimeVersion>>> groups;
    for (const NodeCheck* node : nodes)
        for (const RuntimeVersion& runtime : node->runtimes) {
            RuntimeVersion& copy = groups[key(*node, runtime)].emplace_back(&node->host, runtime).second;
            for (const RuntimeVersion& theirs : submit_host.runtimes)
                if (!theirs.driver && key(submit_host, theirs) == key(*node, runtime))
                    copy.reference =
                        Reference{submit_host.host, theirs.version, theirs.path, theirs.real_path};
        }
    Strings reported;
    for (const auto& [name, group] : groups) {
        std::vector<Sighting> sightings;
        for (const auto& [host, runtime] : group)
            sightings.push_back({host, &runtime});
        if (const auto difference = find_difference(std::move(sightings));
            difference && !contains(reported, difference->name())) {
            reported.push_back(difference->name());
            findings.push_back(describe_difference(*difference));
        }
    }
}

// What a distribution ships runs on any CPU, and so do the runtimes.
void compare_cpus(const std::vector<const NodeCheck*>& nodes, const NodeCheck& submit_host,
                  const Runtimes& runtimes, std::vector<Finding>& findings)
{
    const std::string& program = submit_host.program;
    if (program.empty() || program.starts_with("/usr/bin/") || program.starts_with("/bin/") ||
        runtimes.for_program(program))
        return;
    std::map<Strings, Strings> lacking;
    for (const NodeCheck* node : nodes) {
        Strings features = submit_host.cpu_features;
        std::erase_if(features, [&](const std::string& name) { return contains(node->cpu_features, name); });
        if (!features.empty() && !node->cpu_features.empty())
            lacking[features].push_back(node->host);
    }
    for (const auto& [features, hosts] : lacking)
        findings.push_back({.kind = Kind::runtime_mismatch,
                            .confidence = Confidence::likely,
                            .summary = format("the CPU of {} lacks features that {} has", fold_hosts(hosts),
                                              submit_host.host),
                            .node = hosts.front(),
                            .evidence = {format("It lacks {}. If {} uses them, it will die of SIGILL.",
                                                name_features(features), base_name(program))},
                            .advice = {format("Build it without -march=native, or on {}.", hosts.front())}});
}

} // namespace

void describe(Fields& field, NodeCheck& check)
{
    field("host", check.host)("program", check.program)("runtimes", check.runtimes);
    field("obstacle", check.obstacle)("mpi", check.mpi)("cpu_features", check.cpu_features);
}

NodeCheck check_node(const Config& config, const Environment& environment, const Strings& command)
{
    const std::string node = lookup(environment, "SLURMD_NODENAME");
    NodeCheck check{.host = node.empty() ? host_name() : node, .cpu_features = cpu_features()};
    if (command.empty()) {
        check.runtimes = survey(config, environment);
        return check;
    }
    if (starts_in_container(environment))
        return check;
    const Runtimes runtimes(config);
    Probe probe(runtimes, environment, shim_patience);
    const Start start = trace_start(command, environment, real_path("."));
    check.obstacle = start.obstacle;
    if (start.obstacle || !start.binary)
        return check;
    check.program = start.files.back();
    for (RuntimeVersion& runtime : runtimes_of(start, probe))
        add(check.runtimes, std::move(runtime));
    if (check.runtimes.empty())
        for (const std::string& name : named_in_shell_code(start, command, runtimes))
            for (RuntimeVersion& runtime :
                 runtimes_of(trace_start({name}, environment, real_path(".")), probe))
                add(check.runtimes, std::move(runtime));
    check_libraries(start, environment, probe, check);
    return check;
}

std::vector<Finding> compare_checks(const Config& config, const NodeCheck& submit_host,
                                    const std::vector<NodeCheck>& nodes)
{
    std::vector<const NodeCheck*> sorted;
    sorted.reserve(nodes.size());
    for (const NodeCheck& node : nodes)
        sorted.push_back(&node);
    std::sort(sorted.begin(), sorted.end(),
              [](const NodeCheck* one, const NodeCheck* other) { return host_less(one->host, other->host); });

    std::vector<Finding> findings;
    compare_obstacles(sorted, submit_host, findings);
    compare_runtimes(sorted, submit_host, findings);
    for (const NodeCheck* node : sorted)
        if (node->mpi && is_mislaunched(*node->mpi)) {
            findings.emplace_back(describe_mislaunch(*node->mpi)).node = node->host;
            break;
        }
    compare_cpus(sorted, submit_host, Runtimes(config), findings);
    return findings;
}

} // namespace swhy::runtime
