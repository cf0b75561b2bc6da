#include "slurm/jobs.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "slurm/amounts.h"
#include "slurm/file_pattern.h"
#include "slurm/row.h"

#include <algorithm>
#include <map>
#include <set>

namespace swhy::slurm {
namespace {

// "2", or "2-4" while it is pending.
std::uint32_t least_of(std::string_view range)
{
    return number(range.substr(0, range.find('-'))).value_or(0);
}

// The least that one of its nodes must give. Slurm may spread the CPUs over as many nodes as the job allows.
std::uint32_t cpus_on_a_node(const Row& row)
{
    const std::uint32_t cpus = least_of(get(row, "NumCPUs"));
    const std::uint32_t most_nodes = number(after(get(row, "NumNodes"), "-")).value_or(0);
    const std::uint32_t share = most_nodes > 0 && cpus > 0 ? (cpus - 1) / most_nodes + 1 : 0;
    return std::max(share, number(get(row, "MinCPUsNode")).value_or(1));
}

std::uint32_t nodes_for_tasks(const Row& row)
{
    const std::string_view layout = get(row, "NtasksPerN:B:S:C");
    const std::uint32_t on_each = number(layout.substr(0, layout.find(':'))).value_or(0);
    const std::uint32_t tasks = number(get(row, "NumTasks")).value_or(0);
    return on_each > 0 && tasks > 0 ? (tasks - 1) / on_each + 1 : 0;
}

// Accounting counts only the kinds of GRES that the site has named, and those for the whole job.
void take_resources(const Row& row, SlurmJob& facts)
{
    facts.resources = parse_tres(get(row, row.contains("ReqTRES") ? "ReqTRES" : "TRES"));
    facts.gres = parse_gres(get(row, "TresPerNode"));
    for (const char* key : {"TresPerTask", "TresPerSocket"})
        facts.gres.merge(parse_gres(get(row, key)));
    const std::uint64_t nodes = std::max<std::uint64_t>(amount_of(facts.resources, "node"), 1);
    for (const auto& [name, count] : parse_gres(get(row, "TresPerJob")))
        facts.gres.emplace(name, (count + nodes - 1) / nodes);
    for (const auto& [name, count] : facts.resources)
        if (name.starts_with("gres/"))
            facts.gres.emplace(after(name, "/"), (count + nodes - 1) / nodes);
}

template <class Outcome>
void take_outcome(std::string_view state, std::string_view exit_code, Outcome& outcome)
{
    outcome.state = state.substr(0, state.find(' '));
    outcome.cancelled_by = number(after(state, "CANCELLED by "));
    outcome.exit_code = parse_integer<int>(exit_code.substr(0, exit_code.find(':'))).value_or(0);
    outcome.signal = parse_integer<int>(after(exit_code, ":")).value_or(0);
}

std::optional<Job> controller_job(const Row& row)
{
    const auto id = number(get(row, "JobId"));
    const auto owner = number(after(get(row, "UserId"), "(", ")"));
    if (!id || !owner)
        return std::nullopt;
    Job job{.id = *id,
            .array_job = number(get(row, "ArrayJobId")),
            .array_tasks = parse_indexes(get(row, "ArrayTaskId")).value_or(std::vector<std::uint32_t>()),
            .throttle = number(get(row, "ArrayTaskThrottle")),
            .het_job = number(get(row, "HetJobId")),
            .het_offset = number(get(row, "HetJobOffset")),
            .owner = *owner,
            .submitted = moment(get(row, "SubmitTime")),
            .ended = moment(get(row, "EndTime"))};
    SlurmJob& facts = job.facts;
    facts.source = SlurmJob::Source::controller;
    take_outcome(get(row, "JobState"), get(row, "ExitCode"), facts);
    facts.name = get(row, "JobName");
    facts.reason = get(row, "Reason");
    facts.dependency = get(row, "Dependency");
    facts.nodes = get(row, "NodeList");
    facts.failed_node = get(row, "FailedNode");
    facts.work_dir = get(row, "WorkDir");
    facts.partition = get(row, "Partition");
    facts.required_nodes = get(row, "ReqNodeList");
    facts.tasks = std::max<std::uint32_t>(job.array_tasks.size(), 1);
    // Since Exclusive came, OverSubscribe=NO is said of any job. A job that has started may show it too.
    facts.whole_nodes = row.contains("Exclusive")
                            ? get(row, "Exclusive") == "NODE"
                            : facts.state == "PENDING" && get(row, "OverSubscribe") == "NO";
    facts.account = get(row, "Account");
    facts.qos = get(row, "QOS");
    facts.least_time = parse_duration(get(row, "TimeMin"));
    facts.excluded_nodes = get(row, "ExcNodeList");
    facts.asked_node_cpus = cpus_on_a_node(row);
    facts.memory_per_cpu = memory_size(get(row, "MinMemoryCPU"));
    facts.asked_memory = facts.memory_per_cpu > 0 ? facts.memory_per_cpu * facts.asked_node_cpus
                                                  : memory_size(get(row, "MinMemoryNode"));
    facts.reservation = get(row, "Reservation");
    facts.features = get(row, "Features");
    take_resources(row, facts);
    facts.asked_nodes = least_of(get(row, "NumNodes"));
    facts.asked_cpus = least_of(get(row, "NumCPUs"));
    facts.task_cpus = std::max(number(get(row, "CPUs/Task")).value_or(1), 1U);
    facts.nodes_for_tasks = nodes_for_tasks(row);
    facts.restarts = number(get(row, "Restarts")).value_or(0);
    facts.batch = number(get(row, "BatchFlag")).value_or(0) != 0;
    facts.preempted = !get(row, "PreemptTime").empty();
    facts.start = moment(get(row, "StartTime"));
    // A job that was given up before it started has run since 1970.
    const bool never_started = row.contains("StartTime") && facts.start == 0;
    facts.elapsed = never_started ? 0 : parse_duration(get(row, "RunTime"));
    facts.time_limit = parse_duration(get(row, "TimeLimit"));
    const std::string_view user = get(row, "UserId").substr(0, get(row, "UserId").find('('));
    facts.input = fill_in_path(get(row, "StdIn"), job, user);
    facts.output = fill_in_path(get(row, "StdOut"), job, user);
    facts.error_output = fill_in_path(get(row, "StdErr"), job, user);
    return job;
}

// "123", "123_7", "123_[1-9%2]" or "123+1".
void take_family(std::string_view name, Job& job)
{
    const std::size_t mark = name.find_first_of("_+");
    if (mark == std::string_view::npos)
        return;
    if (name[mark] == '_') {
        job.array_job = number(name.substr(0, mark));
        job.array_tasks = parse_indexes(name.substr(mark + 1)).value_or(std::vector<std::uint32_t>());
    }
    else {
        job.het_job = number(name.substr(0, mark));
        job.het_offset = number(name.substr(mark + 1));
    }
}

// What sbatch was given for an option, as accounting kept its command line.
std::string_view submitted_option(std::string_view line, std::string_view letter, std::string_view name)
{
    const auto given = words(line);
    for (std::size_t at = 1; at < given.size() && !given[at].starts_with("--wrap"); ++at) {
        if ((given[at] == letter || given[at] == name) && at + 1 < given.size())
            return given[at + 1];
        if (given[at].starts_with(letter))
            return given[at].substr(letter.size());
        if (given[at].starts_with(format("{}=", name)))
            return given[at].substr(name.size() + 1);
    }
    return {};
}

std::optional<Job> accounted_job(const Row& row)
{
    constexpr std::string_view never_satisfied = "DependencyNeverSatisfied";
    const auto id = number(get(row, "JobIDRaw"));
    const auto owner = number(get(row, "UID"));
    if (!id || !owner)
        return std::nullopt;
    Job job{.id = *id,
            .owner = *owner,
            .submitted = moment(get(row, "Submit")),
            .ended = moment(get(row, "End"))};
    take_family(get(row, "JobID"), job);
    SlurmJob& facts = job.facts;
    take_outcome(get(row, "State"), get(row, "ExitCode"), facts);
    facts.source = SlurmJob::Source::accounting;
    facts.accounted = true;
    facts.name = get(row, "JobName");
    // Accounting keeps the last reason for which the job waited, long after it has run.
    facts.reason = facts.state == "PENDING" ? get(row, "Reason") : "";
    facts.nodes = get(row, "NodeList");
    facts.failed_node = get(row, "FailedNode");
    facts.work_dir = get(row, "WorkDir");
    facts.elapsed = parse_duration(get(row, "Elapsed"));
    facts.time_limit = parse_duration(get(row, "Timelimit"));
    facts.cpu_time = parse_duration(get(row, "TotalCPU"));
    facts.partition = get(row, "Partition");
    facts.account = get(row, "Account");
    facts.qos = get(row, "QOS");
    facts.features = get(row, "Constraints");
    take_resources(row, facts);
    facts.asked_nodes = static_cast<std::uint32_t>(amount_of(facts.resources, "node"));
    facts.asked_cpus = static_cast<std::uint32_t>(amount_of(facts.resources, "cpu"));
    facts.asked_memory =
        amount_of(facts.resources, "mem") / std::max<std::uint32_t>(facts.asked_nodes, 1) * mebibyte;
    job.stand_in = job.owner == 0 && facts.name == "allocation" && facts.work_dir.empty();

    // Before Slurm 24.05 the output's path is not kept.
    const std::string_view line = get(row, "SubmitLine");
    facts.batch = base_name(line.substr(0, line.find(' '))) == "sbatch";
    std::string_view output = get(row, "StdOut");
    std::string_view error_output = get(row, "StdErr");
    facts.output_guessed = output.empty();
    if (output.empty())
        output = submitted_option(line, "-o", "--output");
    if (error_output.empty())
        error_output = submitted_option(line, "-e", "--error");
    if (output.empty() && (facts.batch || line.empty()))
        output = job.array_job ? "slurm-%A_%a.out" : "slurm-%j.out";
    facts.output = fill_in_path(output, job, get(row, "User"));
    facts.error_output = fill_in_path(error_output, job, get(row, "User"));

    // For a dependency, Slurm cancels in nobody's name, and before it has stored that as the reason.
    facts.dependency = submitted_option(line, "-d", "--dependency");
    const std::string_view waited_for = get(row, "Reason");
    const bool depended = !facts.dependency.empty() || waited_for.starts_with("Dependency");
    if (facts.state == "CANCELLED" && facts.nodes.empty() &&
        (waited_for == never_satisfied || (depended && !facts.cancelled_by)))
        facts.reason = never_satisfied;
    return job;
}

void add_step(const Row& row, Job& job)
{
    SlurmStep step{.step = std::string(after(get(row, "JobID"), ".", "+")),
                   .name = std::string(get(row, "JobName")),
                   .nodes = std::string(get(row, "NodeList"))};
    take_outcome(get(row, "State"), get(row, "ExitCode"), step);
    job.facts.batch |= step.step == "batch";
    if (step.step != "extern")
        job.facts.steps.push_back(std::move(step));
}

// sacct and squeue show such a row as a plain job.
void mark_emptied_arrays(Jobs& jobs)
{
    std::set<std::uint32_t> arrays;
    for (const Job& job : jobs)
        if (job.array_job)
            arrays.insert(*job.array_job);
    for (Job& job : jobs)
        if (!job.array_job && !job.het_job && job.facts.state == "CANCELLED" && job.facts.nodes.empty() &&
            arrays.contains(job.id))
            job.array_job = job.id;
}

// The row of an array's waiting tasks may still list some that have started, and for good if it is cancelled.
void drop_started_tasks(Jobs& jobs)
{
    std::map<std::pair<std::uint32_t, std::uint32_t>, UnixMillis> started;
    for (const Job& job : jobs)
        if (job.array_job && job.array_job != job.id && job.array_tasks.size() == 1)
            started[{*job.array_job, job.array_tasks[0]}] = job.submitted;
    for (Job& job : jobs)
        if (job.array_job == job.id && job.array_tasks.size() > 1)
            std::erase_if(job.array_tasks, [&](std::uint32_t index) {
                // An older row is of an earlier array with the same id.
                const auto own_row = started.find({job.id, index});
                return own_row != started.end() && own_row->second >= job.submitted;
            });
}

using Cells = std::vector<std::string_view>;

// From the start of `first` to the end of `last`, which lie in one text.
std::string_view spanning(std::string_view first, std::string_view last)
{
    return {first.data(), last.data() + last.size()};
}

// A name, a folder or a command line can hold line breaks. A line that is a whole row never continues
// another, so that one job's name cannot swallow the next job.
std::vector<Cells> rows_of(std::string_view text, std::size_t columns)
{
    if (text.ends_with('\n'))
        text.remove_suffix(1);
    std::vector<Cells> rows;
    for (const std::string_view line : split(text, '\n')) {
        Cells cells = line.empty() ? Cells{line} : split(line, column_mark);
        if (rows.empty() || cells.size() >= columns || (cells.size() > 1 && rows.back().size() >= columns)) {
            if (cells.size() > 1)
                rows.push_back(std::move(cells));
            continue;
        }
        Cells& broken = rows.back();
        broken.back() = spanning(broken.back(), cells[0]);
        broken.insert(broken.end(), cells.begin() + 1, cells.end());
    }
    return rows;
}

} // namespace

std::optional<std::vector<std::uint32_t>> parse_indexes(std::string_view text)
{
    constexpr std::uint32_t largest_index = 4'000'000; // Slurm's bound on MaxArraySize.
    if (text.starts_with('[') && text.ends_with(']'))
        text = text.substr(1, text.size() - 2);
    std::vector<std::uint32_t> indexes;
    for (const std::string_view part : split(text.substr(0, text.find('%')), ',')) {
        const std::string_view range = part.substr(0, part.find(':'));
        const auto first = number(range.substr(0, range.find('-')));
        const auto last = number(range.substr(range.find('-') + 1));
        const auto stride = range.size() == part.size() ? 1 : number(part.substr(range.size() + 1));
        if (!first || !last || !stride || *stride == 0 || *last < *first || *last > largest_index ||
            indexes.size() > largest_index)
            return std::nullopt;
        for (std::uint64_t index = *first; index <= *last; index += *stride)
            indexes.push_back(index);
    }
    std::sort(indexes.begin(), indexes.end());
    indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
    return indexes.empty() ? std::nullopt : std::optional(std::move(indexes));
}

std::optional<Seconds> parse_duration(std::string_view text)
{
    const std::size_t dash = text.find('-');
    const auto days = dash == std::string_view::npos ? 0 : number(text.substr(0, dash));
    const std::string_view clock = text.substr(dash + 1);
    const auto parts = split(clock.substr(0, clock.find('.')), ':');
    if (!days || parts.size() < 2 || parts.size() > 3)
        return std::nullopt;
    Seconds total = 0;
    for (const std::string_view part : parts) {
        const auto count = number(part);
        if (!count)
            return std::nullopt;
        total = total * 60 + *count;
    }
    return total + *days * 86400.0 + number(after(clock, ".")).value_or(0) / 1000.0;
}

std::string fill_in_path(std::string_view pattern, const Job& job, std::string_view user)
{
    const RecordKey key{.job = job.id,
                        .array_job = job.array_job,
                        .array_task =
                            job.array_tasks.empty() ? std::nullopt : std::optional(job.array_tasks[0]),
                        .step = "batch",
                        .node = join(expand_hosts(job.facts.nodes, 1), "")};
    const std::string path =
        fill_in_pattern(pattern, {.key = key, .user = std::string(user), .job_name = job.facts.name});
    return path.empty() || path.starts_with('/') ? path : format("{}/{}", job.facts.work_dir, path);
}

Jobs parse_controller(std::string_view text)
{
    Jobs jobs;
    Row row;
    const auto finish = [&] {
        if (auto job = controller_job(row))
            jobs.push_back(std::move(*job));
        row.clear();
    };
    // A job's first line ends with its name, and its other lines are indented.
    const auto follows_name = [&](std::string_view line) {
        return line.starts_with("   UserId=") ||
               (row.contains("HetJobId") && line.starts_with("   HetJobIdSet="));
    };
    bool in_name = false;
    std::string_view* open_value = nullptr;
    for (const std::string_view line : split(text, '\n')) {
        if (in_name ? !follows_name(line) : !line.starts_with("   ") && !line.starts_with("JobId=")) {
            if (open_value && (in_name || !line.empty()))
                *open_value = spanning(*open_value, line);
            continue;
        }
        in_name = line.starts_with("JobId=");
        if (in_name)
            finish();
        open_value = take_line(line, row);
    }
    finish();
    return jobs;
}

Jobs parse_accounting(std::string_view text)
{
    Jobs jobs;
    const std::string_view first_line = text.substr(0, text.find('\n'));
    const Cells headings = split(first_line, column_mark);
    for (const Cells& columns : rows_of(text.substr(first_line.size()), headings.size())) {
        if (columns.size() != headings.size())
            continue;
        Row row;
        for (std::size_t index = 0; index < columns.size(); ++index)
            row.emplace(headings[index], columns[index]);
        if (auto job = accounted_job(row))
            jobs.push_back(std::move(*job));
        else if (!jobs.empty() && get(row, "JobIDRaw").starts_with(format("{}.", jobs.back().id)))
            add_step(row, jobs.back());
    }
    drop_started_tasks(jobs);
    mark_emptied_arrays(jobs);
    return jobs;
}

void add_accounting(Job accounted, Job& known)
{
    if (accounted.id != known.id || accounted.submitted != known.submitted)
        return;
    known.facts.accounted = true;
    known.facts.cpu_time = accounted.facts.cpu_time;
    known.facts.cancelled_by = accounted.facts.cancelled_by;
    known.facts.cancelled_by_name = std::move(accounted.facts.cancelled_by_name);
    known.facts.steps = std::move(accounted.facts.steps);
}

const char* const queue_format = "%A\x1f%i\x1f%U\x1f%V\x1f%T\x1f%r\x1f%j";

Jobs parse_queue(std::string_view text)
{
    Jobs jobs;
    constexpr std::size_t queue_columns = 7;
    for (const Cells& columns : rows_of(text, queue_columns)) {
        if (columns.size() < queue_columns || !number(columns[0]) || !number(columns[2]))
            continue;
        Job& job = jobs.emplace_back(
            Job{.id = *number(columns[0]), .owner = *number(columns[2]), .submitted = moment(columns[3])});
        take_family(columns[1], job);
        job.facts.state = columns[4];
        job.facts.reason = columns[5] == "None" ? "" : columns[5];
        job.facts.name = columns[6];
    }
    mark_emptied_arrays(jobs);
    return jobs;
}

} // namespace swhy::slurm
