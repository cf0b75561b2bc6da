#include "store/layout.h"

#include "base/format.h"

#include <pwd.h>

namespace swhy::store {

std::uint32_t family_of(const RecordKey& key)
{
    return key.array_job.value_or(key.het_job.value_or(key.job));
}

std::string escape(std::string_view text)
{
    std::string name;
    for (const char letter : text) {
        const bool plain = (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
                           (letter >= 'A' && letter <= 'Z') || letter == '-' || letter == '_';
        name += plain ? std::string(1, letter) : format("%{:02x}", static_cast<unsigned char>(letter));
    }
    return name.empty() ? "%" : name;
}

std::string unescape(std::string_view name)
{
    std::string text;
    for (std::size_t at = 0; at < name.size(); ++at) {
        if (name[at] != '%')
            text += name[at];
        else if (const auto code = parse_integer<unsigned char>(name.substr(at + 1, 2), 16)) {
            text += static_cast<char>(*code);
            at += 2;
        }
    }
    return text;
}

std::string file_name(const RecordKey& key, bool healthy)
{
    const std::string part = key.array_task   ? format("_{}", *key.array_task)
                             : key.het_offset ? format("+{}", *key.het_offset)
                                              : "";
    return format("{}{}.r{}.{}.{}.{}{}.json", key.job, part, key.restart, escape(key.step), key.started,
                  escape(key.node), healthy ? ".ok" : "");
}

std::optional<FileName> parse_file_name(std::string_view name, std::uint32_t family)
{
    const auto parts = split(name, '.');
    const bool healthy = parts.size() == 7 && parts[5] == "ok";
    if (parts.size() != (healthy ? 7 : 6) || parts.back() != "json" || !parts[1].starts_with('r'))
        return std::nullopt;
    const std::size_t mark = parts[0].find_first_of("_+");
    const auto job = parse_integer<std::uint32_t>(parts[0].substr(0, mark));
    const auto restart = parse_integer<std::uint32_t>(parts[1].substr(1));
    const auto started = parse_integer<UnixMillis>(parts[3]);
    if (!job || !restart || !started)
        return std::nullopt;

    RecordKey key{.job = *job,
                  .restart = *restart,
                  .step = unescape(parts[2]),
                  .node = unescape(parts[4]),
                  .started = *started};
    if (mark != std::string_view::npos) {
        const auto index = parse_integer<std::uint32_t>(parts[0].substr(mark + 1));
        if (!index)
            return std::nullopt;
        const bool array = parts[0][mark] == '_';
        (array ? key.array_job : key.het_job) = family;
        (array ? key.array_task : key.het_offset) = index;
    }
    return FileName{std::move(key), healthy};
}

std::string home_folder(std::uint32_t user)
{
    passwd entry{};
    passwd* found = nullptr;
    std::string buffer(16 * kibibyte, '\0');
    getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
    return found && found->pw_dir[0] == '/' ? format("{}/.local/state/swhy", found->pw_dir) : "";
}

std::optional<std::uint32_t> claimed_user(std::string_view name)
{
    return parse_integer<std::uint32_t>(name.substr(0, name.find('.')));
}

bool is_own_folder(const struct stat& status, std::uint32_t user)
{
    return S_ISDIR(status.st_mode) && status.st_uid == user && (status.st_mode & S_IWOTH) == 0;
}

} // namespace swhy::store
