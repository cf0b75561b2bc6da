#include "store/logs.h"

#include "base/format.h"
#include "diagnose/log_line.h"
#include "store/read.h"

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <unistd.h>

namespace swhy {
namespace {

constexpr std::size_t most_files = 6;
constexpr std::size_t longest_line = 2 * kibibyte;

// The length of the terminal sequence that `text` begins with, at its ESC.
std::size_t sequence_length(std::string_view text)
{
    const auto until = [&](std::size_t at, auto is_last) {
        while (at < text.size() && !is_last(text[at]))
            ++at;
        return std::min(at + 1, text.size());
    };
    if (text.starts_with("\x1b["))
        return until(2, [](char letter) { return letter < ' ' || letter > '?'; });
    if (text.starts_with("\x1b]")) {
        const std::size_t end = until(2, [](char letter) { return letter == '\a' || letter == '\x1b'; });
        return end + (text[end - 1] == '\x1b' && text.substr(end).starts_with('\\') ? 1 : 0);
    }
    return until(1, [](char letter) { return letter < ' ' || letter > '/'; });
}

// " 12: text", or "P1 12: text" in a heterogeneous step.
std::string_view without_label(std::string_view line)
{
    constexpr std::string_view digits = "0123456789";
    std::size_t at = line.starts_with('P') ? line.find_first_not_of(digits, 1) : 0;
    if (at == 1)
        return line;
    at = line.find_first_not_of(' ', at);
    const std::size_t colon = line.find_first_not_of(digits, at);
    if (colon == std::string_view::npos || colon == at || colon - at > 7)
        return line;
    const std::string_view rest = line.substr(colon);
    return rest.starts_with(": ") ? rest.substr(2) : rest == ":" ? std::string_view() : line;
}

std::string clean_line(std::string_view raw)
{
    std::string plain;
    if (raw.find('\x1b') == std::string_view::npos && raw.find('\0') == std::string_view::npos)
        plain = raw;
    else
        for (std::size_t at = 0; at < raw.size();) {
            if (raw[at] != '\x1b' && raw[at] != '\0')
                plain += raw[at];
            at += raw[at] == '\x1b' ? sequence_length(raw.substr(at)) : 1;
        }
    const std::string_view line = without_label(plain);
    if (line.size() <= longest_line)
        return std::string(line);
    // An error is often printed onto the end of a row of progress dots.
    return format("{} ... {}", line.substr(0, longest_line / 2), line.substr(line.size() - longest_line / 2));
}

Strings sources_of(const Evidence& evidence)
{
    const auto rank = [&](const Record& record) {
        const bool asked = !evidence.is_of_one_step() || record.key.step == evidence.only_step;
        return !asked ? 3 : has_own_evidence(record) ? 0 : record.is_batch() ? 1 : is_healthy(record) ? 3 : 2;
    };
    std::vector<std::pair<int, const Record*>> ranked;
    for (const Record& record : evidence.records)
        ranked.emplace_back(rank(record), &record);
    std::sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
        return std::tie(a.first, a.second->key.started, a.second->key.node) <
               std::tie(b.first, b.second->key.started, b.second->key.node);
    });

    Strings sources;
    const auto add = [&](const std::string& path, std::size_t room) {
        const bool is_file =
            path.starts_with('/') && (!path.starts_with("/dev/") || path.starts_with("/dev/shm/"));
        if (is_file && sources.size() < room && !contains(sources, path))
            sources.push_back(path);
    };
    // Room is kept for the script's own files, where Slurm's messages go.
    for (const auto& [order, record] : ranked) {
        const std::size_t room = record->is_batch() ? most_files : most_files - 2;
        add(record->error_output, room);
        add(record->output, room);
    }
    const auto is_batch = [](const Record& record) { return record.is_batch() && !record.output.empty(); };
    if (evidence.slurm && std::none_of(evidence.records.begin(), evidence.records.end(), is_batch)) {
        add(evidence.slurm->error_output, most_files);
        add(evidence.slurm->output, most_files);
    }
    // A heterogeneous job's script runs in its first part. Its log says nothing of a part that ran no step.
    if (evidence.all_parts && !evidence.records.empty())
        if (const auto script = std::ranges::find_if(*evidence.all_parts, is_batch);
            script != evidence.all_parts->end()) {
            add(script->error_output, most_files);
            add(script->output, most_files);
        }
    return sources;
}

// A name such as "out.log" serves job after job.
bool was_written_later(const Evidence& evidence, const std::string& path, int fd)
{
    UnixMillis ended = 0;
    for (const Record& record : evidence.records) {
        if (record.phase != Phase::ended || names_job(path, record.key))
            return false;
        ended = std::max(ended, store::ended_at(record));
    }
    struct stat status {};
    return ended != 0 && fstat(fd, &status) == 0 && store::modified_at(status) > ended + store::largest_skew;
}

// A requeued job may append to its output. If Slurm did not end this attempt, any such line is an earlier
// one's.
void drop_earlier_attempts(const Evidence& evidence, Strings& lines)
{
    const auto ended_by_itself = [](const Record& record) {
        return record.is_batch() && record.key.restart > 0 && record.traced && !record.slurm_signal;
    };
    if (evidence.superseded ||
        std::none_of(evidence.records.begin(), evidence.records.end(), ended_by_itself))
        return;
    const auto ends_attempt = [](const std::string& line) {
        return contains(line, "*** JOB ") && contains_any(line, {"REQUEUE", "PREEMPTION", "NODE FAILURE"});
    };
    // A script that requeues itself may end before the signal comes, so its own line can be the last.
    const auto last_own = std::find_if(lines.rbegin(), lines.rend(), is_the_jobs);
    const auto end = std::find_if(last_own, lines.rend(), ends_attempt);
    if (end != lines.rend())
        lines.erase(lines.begin(), std::find_if(end.base(), lines.end(), is_the_jobs));
}

// Newer releases of Slurm put the time where slurmstepd's name was: "[2026-12-25T10:22:28.050] error: ".
std::string name_slurmstepd(std::string line)
{
    constexpr std::size_t time_length = 25;
    if (line.size() > time_length && line[0] == '[' && line[11] == 'T' && line[20] == '.' &&
        std::string_view(line).substr(time_length - 1).starts_with("] error: "))
        line.replace(0, time_length, "slurmstepd:");
    return line;
}

// mpirun breaks this sentence between which rank ended and how, at a place that varies.
bool is_cut_short(std::string_view line)
{
    const std::size_t start = line.find(" has exited due to process rank ");
    return start != line.npos && !contains(line.substr(start), ". ") && !line.ends_with('.');
}

void add_line(Strings& lines, std::string line)
{
    const std::size_t stop = line.find(". ");
    if (lines.empty() || stop == line.npos || !is_cut_short(lines.back()) || !is_the_jobs(line)) {
        lines.push_back(std::move(line));
        return;
    }
    lines.back() = format("{} {}", trim(lines.back()), line.substr(0, stop + 1));
    if (const std::string_view rest = trim(std::string_view(line).substr(stop + 1)); !rest.empty())
        lines.emplace_back(rest);
}

} // namespace

bool names_job(std::string_view path, const RecordKey& key)
{
    constexpr std::string_view digits = "0123456789";
    for (std::size_t at = path.find_first_of(digits); at != path.npos;) {
        const std::size_t end = path.find_first_not_of(digits, at);
        const auto number = parse_integer<std::uint32_t>(path.substr(at, end - at));
        if (number == key.job || number == store::family_of(key))
            return true;
        at = path.find_first_of(digits, end);
    }
    return false;
}

Strings clean_lines(std::string_view text)
{
    Strings lines;
    for (const std::string_view row : split(text, '\n'))
        for (const std::string_view raw : split(row, '\r'))
            if (std::string line = clean_line(raw); !trim(line).empty())
                add_line(lines, name_slurmstepd(std::move(line)));
    return lines;
}

Result<std::string> read_tail(int fd, Bytes size)
{
    struct stat status {};
    const bool seekable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    bool cut = seekable && std::cmp_greater(status.st_size, size) &&
               lseek(fd, status.st_size - static_cast<off_t>(size), SEEK_SET) >= 0;
    std::string tail;
    for (bool more = true; more;) {
        const auto bytes = read_some(fd, size);
        if (!bytes)
            return bytes.error();
        more = !seekable && bytes->size() == size;
        tail += *bytes;
        if (tail.size() > size) {
            tail.erase(0, tail.size() - size);
            cut = true;
        }
    }
    if (const std::size_t end = tail.find_first_of("\r\n");
        cut && end < std::min(longest_line, tail.size() / 2))
        tail.erase(0, end + 1);
    return tail;
}

void read_logs(Evidence& evidence, store::UserFiles& files, Bytes tail_size)
{
    const Strings sources = sources_of(evidence);
    if (sources.empty() && evidence.logs.empty())
        evidence.missing.emplace_back(
            "the log: the output went to a terminal or /dev/null, or its path is not known");
    for (const std::string& path : sources) {
        const auto same = [&](const LogTail& log) { return log.path == path; };
        if (std::any_of(evidence.logs.begin(), evidence.logs.end(), same))
            continue;
        const auto file = files.open(path);
        const auto tail = file ? read_tail(file->get(), tail_size) : file.error();
        const auto& slurm = evidence.slurm;
        const bool guessed = slurm && slurm->output_guessed && evidence.records.empty();
        if (!file && file.error().code == ENOENT && guessed)
            evidence.missing.push_back(format("the log: accounting does not keep its path, and it is not {}; "
                                              "if you have it, try: swhy FILE",
                                              path));
        else if (!file && file.error().code == ENOENT)
            evidence.missing.push_back(format("the log {}, which {} or cannot be seen from this host", path,
                                              slurm && slurm->state == "RUNNING" && evidence.records.empty()
                                                  ? "is not made yet"
                                                  : "is gone"));
        else if (!tail)
            evidence.missing.push_back(format("the log, which cannot be read: {}", tail.error().message));
        else if (was_written_later(evidence, path, file->get()))
            evidence.missing.push_back(
                format("the log {}, which was written to after the job had ended", path));
        else
            evidence.logs.push_back({path, clean_lines(*tail)});
    }
    for (LogTail& log : evidence.logs)
        drop_earlier_attempts(evidence, log.lines);
}

void read_logs(Evidence& evidence)
{
    const auto& records = evidence.records;
    store::UserFiles files(evidence.owner || records.empty() ? evidence.owner : records[0].key.owner);
    read_logs(evidence, files, log_tail_size);
}

} // namespace swhy
