// Shortages that only the program itself notices, so that its output is the main witness.
#include "base/format.h"
#include "diagnose/log_ending.h"
#include "diagnose/rules/rules.h"
#include "diagnose/wording.h"

#include <algorithm>
#include <csignal>

namespace swhy::rules {
namespace {

Finding from_line(const Story& story, const LogMatch& line, const std::string& summary)
{
    Finding cause = finding_for(story, line.signature->kind, Confidence::likely, summary + on_node(story));
    cause.evidence.push_back(line.quote());
    if (story.first)
        cause.evidence.push_back(failure_sentence(*story.first));
    return cause;
}

// A process that is killed had no chance to complain, so an earlier complaint is not why it ended.
const LogMatch* complaint(const Story& story, Kind kind)
{
    const int signal = story.first ? story.first->ending().signal : 0;
    return signal == SIGKILL || signal == SIGTERM ? nullptr : closing_match(story, kind);
}

// As the failed process had it, where the tracer saw that; else as its submitter had it.
std::optional<std::int64_t> limit_of(const Story& story, std::string_view name)
{
    if (!story.first)
        return std::nullopt;
    const Death* death = story.first->culprit();
    const Limits& limits = death ? death->limits : story.first->record->limits;
    const auto found = limits.find(name);
    return found == limits.end() ? std::nullopt : std::optional(found->second);
}

// Empty if the process had the limit of the job's submitter, or nothing else is known.
std::string advice_on_later_limit(const Story& story, std::string_view name, const char* option)
{
    const auto limit = limit_of(story, name);
    if (!limit)
        return {};
    const Limits& submitted = story.first->record->limits;
    const auto own = submitted.find(name);
    if (own != submitted.end() && own->second <= *limit)
        return {};
    return format("You did not submit with that limit. Look for `ulimit {}` in the script and in what it "
                  "sources; if there is none, the limit is the node's, so ask an admin.",
                  option);
}

std::optional<Finding> address_space(const Story& story)
{
    const auto whole = limit_of(story, "as");
    const auto limit = whole ? whole : limit_of(story, "data");
    const LogMatch* line = complaint(story, Kind::limit_address_space);
    // A thread that cannot start lacks room for its stack more often than a slot among thousands.
    constexpr std::int64_t many_processes = 4096;
    if (!line && limit_of(story, "nproc").value_or(many_processes) >= many_processes)
        line = complaint(story, Kind::limit_processes);
    if (!line || !limit)
        return std::nullopt;
    const char* option = whole ? "-v" : "-d";
    Finding cause = from_line(story, *line, "its address space limit stopped it");
    cause.kind = Kind::limit_address_space;
    cause.evidence.insert(cause.evidence.begin(),
                          format("An allocation failed under a limit of {} (ulimit {}). That limit counts "
                                 "memory that is only reserved, so more --mem would not help.",
                                 format_size(static_cast<Bytes>(*limit)), option));
    const std::string later = advice_on_later_limit(story, whole ? "as" : "data", option);
    cause.advice = {
        !later.empty()
            ? later
            : format("Run `ulimit {} unlimited` before you submit, since Slurm copies your limits to "
                     "the job; or submit with --propagate=NONE.",
                     option)};
    return cause;
}

struct CountedLimit {
    Kind kind;
    const char* name;
    const char* option;
    const char* summary;
};

constexpr CountedLimit counted_limits[] = {
    {Kind::limit_open_files, "nofile", "-n", "it reached the limit on open files"},
    {Kind::limit_locked_memory, "memlock", "-l", "it reached the limit on locked memory"},
    {Kind::limit_processes, "nproc", "-u", "it reached the limit on processes and threads"},
};

} // namespace

std::optional<Finding> disk_full(const Story& story)
{
    const LogMatch* line = complaint(story, Kind::storage_full);
    const Record* record = story.first ? story.first->record : nullptr;
    // A quota on NFS is tried only when the script ends.
    if (record && record->full_disks.empty() && story.batch() && !story.batch()->full_disks.empty())
        record = story.batch();
    const FullDisk* disk = record && !record->full_disks.empty() ? &record->full_disks.front() : nullptr;
    // When the log's own disk is full, the complaint is lost.
    const int signal = story.first ? story.first->ending().signal : 0;
    const bool log_is_cut =
        disk && (signal == 0 || signal == SIGBUS) && record->output.starts_with(disk->path + "/");
    const bool mapped_file = disk && signal == SIGBUS;
    if (!line && !log_is_cut && !mapped_file)
        return std::nullopt;
    const bool quota = (disk && disk->what == "quota") || (line && contains(lower(line->line()), "quota"));
    const std::string summary = quota ? "a disk quota is used up" : "a disk is full";
    Finding cause =
        line ? from_line(story, *line, summary)
             : finding_for(story, Kind::storage_full, Confidence::likely, summary + on_node(story));
    if (!line)
        cause.evidence.push_back(failure_sentence(*story.first));
    if (disk)
        cause.evidence.insert(cause.evidence.begin(),
                              format("{} had no {} left on {} when {} failed.", disk->path, disk->what,
                                     record->key.node, step_name(*record)));
    else if (record && !quota)
        cause.evidence.emplace_back(
            "The working, output, home and temporary folders had room by then, so it was another disk, or "
            "the files were removed; or that line is not about this failure.");
    cause.advice.emplace_back(
        quota ? "Remove files or write elsewhere; `quota -s` shows your use."
              : "Free some room or write elsewhere; `df -h` and `df -i` on the node show what is full.");
    return cause;
}

std::optional<Finding> gpu_out_of_memory(const Story& story)
{
    const LogMatch* line = complaint(story, Kind::oom_gpu);
    if (!line)
        return std::nullopt;
    Finding cause = from_line(story, *line, "out of GPU memory");
    cause.advice.emplace_back("Use a smaller batch or model, or a GPU with more memory. --mem is the host's "
                              "memory, and does not help.");
    return cause;
}

std::optional<Finding> resource_limit(const Story& story)
{
    // A failed mlock() complains of memory too, so the specific limits come first.
    for (const CountedLimit& limit : counted_limits) {
        if (limit.kind == Kind::limit_processes)
            if (auto cause = address_space(story))
                return cause;
        const LogMatch* line = complaint(story, limit.kind);
        if (!line)
            continue;
        Finding cause = from_line(story, *line, limit.summary);
        if (const auto value = limit_of(story, limit.name))
            cause.evidence.push_back(format("The limit (ulimit {}) was {}.", limit.option,
                                            limit.kind == Kind::limit_locked_memory
                                                ? format("{} KiB", *value / 1024)
                                                : std::to_string(*value)));
        if (std::string later = advice_on_later_limit(story, limit.name, limit.option); !later.empty())
            cause.advice.push_back(std::move(later));
        cause.advice.push_back(format("Raise it with `ulimit {0} $(ulimit -H {0})` in the script; beyond "
                                      "that, only an admin can. More --mem would not help.",
                                      limit.option));
        return cause;
    }
    return std::nullopt;
}

} // namespace swhy::rules
