#include "runtime/shim.h"

#include "base/format.h"
#include "base/process.h"
#include "runtime/probe.h"
#include "runtime/version.h"

#include <sys/stat.h>
#include <unistd.h>

namespace swhy::runtime {
namespace {

// A shim may go by things that no row lists, so no answer is kept for ever.
constexpr Seconds answer_lifetime = 3600;
// Long enough that a shim which hangs costs a job's many steps one wait.
constexpr Seconds silence_lifetime = 60;

bool is_unprivileged()
{
    uid_t users[3] = {};
    gid_t groups[3] = {};
    getresuid(&users[0], &users[1], &users[2]);
    getresgid(&groups[0], &groups[1], &groups[2]);
    return users[0] != 0 && users[0] == users[1] && users[0] == users[2] && groups[0] != 0 &&
           groups[1] != 0 && groups[2] != 0;
}

// Empty if there is no such file.
std::string stamp(const std::string& path)
{
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return {};
    return format("{} {} {} {}.{}\n", path, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                  status.st_ctim.tv_nsec);
}

std::string stamp_choice(const std::string& choice, const Environment& environment)
{
    if (choice.starts_with('$'))
        return lookup(environment, choice.substr(1)) + "\n";
    if (choice.starts_with("~/"))
        return stamp(lookup(environment, "HOME") + choice.substr(1));
    if (choice.starts_with('/'))
        return stamp(choice);
    for (std::string folder = real_path("."); folder.size() > 1; folder = std::string(dir_name(folder)))
        if (std::string found = stamp(format("{}/{}", folder, choice)); !found.empty())
            return found;
    return {};
}

// All that the answer is known to depend on.
std::string circumstances(const Runtime& row, const std::string& path, const Environment& environment)
{
    std::string all = stamp(path) + lookup(environment, "PATH") + "\n";
    for (const std::string& choice : row.chosen_by)
        all += stamp_choice(choice, environment);
    // A wrapper stays the same when the program that it names is upgraded.
    const std::string text = read_head(path, 2 * kibibyte).value_or("");
    if (text.starts_with("#!"))
        for (std::string_view word : words(text)) {
            word.remove_prefix(word[0] == '"' || word[0] == '\'');
            const std::string named(word.substr(0, word.find_first_of("\"';")));
            if (named.starts_with('/') && access(named.c_str(), X_OK) == 0)
                all += stamp(named);
        }
    return fingerprint(all);
}

// On local disk, since a home may hang. Empty where somebody else has taken the name.
std::string cache_folder(const Environment& environment)
{
    const std::string temporary = lookup(environment, "TMPDIR");
    std::string folder =
        format("{}/swhy-shims-{}", temporary.starts_with('/') ? temporary : "/tmp", getuid());
    mkdir(folder.c_str(), 0700);
    struct stat status {};
    const bool own = lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                     status.st_uid == getuid() && (status.st_mode & 077) == 0;
    return own ? folder : std::string();
}

// The first dotted number that begins a word, best on a line that names the runtime or a version.
std::string version_in_answer(std::string_view answer, const Runtime& row)
{
    std::string fallback;
    for (const std::string_view line : split(answer, '\n'))
        for (const std::string_view word : words(line)) {
            const std::string_view version = leading_version(word.substr(word[0] == 'v' || word[0] == '"'));
            if (!contains(version, "."))
                continue;
            if (lower(line).starts_with(lower(row.name) + " ") || contains(line, "version "))
                return std::string(version);
            if (fallback.empty())
                fallback = version;
        }
    return fallback;
}

} // namespace

std::string ask_shim(const Runtime& row, const std::string& path, const Environment& environment,
                     Seconds patience)
{
    if (!is_unprivileged())
        return {};
    const std::string folder = cache_folder(environment);
    const std::string file = format("{}/{}-{}", folder, host_name(), fingerprint(path));
    const std::string key = circumstances(row, path, environment);

    const std::string kept = folder.empty() ? "" : read_file(file, kibibyte).value_or("");
    if (const auto fields = words(kept); fields.size() >= 2 && fields[0] == key) {
        const std::string_view version = fields.size() > 2 ? leading_version(fields[2]) : "";
        const Seconds age =
            (static_cast<double>(wall_now()) - parse_integer<UnixMillis>(fields[1]).value_or(0)) / 1000;
        if (age >= 0 && age < (version.empty() ? silence_lifetime : answer_lifetime))
            return std::string(version);
    }

    Command command{.arguments = {path}, .timeout = patience, .environment = environment};
    command.arguments.insert(command.arguments.end(), row.ask.begin(), row.ask.end());
    command.output_limit = 8 * kibibyte;
    const auto output = run(command);
    std::string version = output && output->succeeded()
                              ? clip(version_in_answer(output->out + "\n" + output->err, row), 64)
                              : "";
    if (!folder.empty())
        static_cast<void>(replace_file(file, format("{} {} {}\n", key, wall_now(), version)));
    return version;
}

} // namespace swhy::runtime
