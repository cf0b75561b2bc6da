#include "node/spool.h"

#include "base/format.h"
#include "base/json.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <sys/stat.h>
#include <unistd.h>

namespace swhy {

void describe(Fields& field, Identity& identity)
{
    field("uid", identity.uid)("gid", identity.gid)("groups", identity.groups);
}

namespace node {

static void describe(Fields& field, Parcel& parcel)
{
    field("owner", parcel.owner)("key", parcel.key)("healthy", parcel.healthy)("capped", parcel.capped);
}

namespace {

constexpr Bytes disk_block = 4 * kibibyte;

std::string pack(const Parcel& parcel)
{
    return format("{}\n{}", encode_json(parcel), parcel.record);
}

Result<Parcel> unpack(const std::string& path)
{
    const auto text = read_file(path, largest_record + mebibyte);
    if (!text)
        return text.error();
    const std::size_t line_end = text->find('\n');
    const auto header = parse_json(std::string_view(*text).substr(0, line_end));
    if (!header || !(*header)["owner"]["uid"].integer())
        return Error{path + ": damaged", EINVAL};
    auto parcel = decode<Parcel>(*header);
    if (parcel)
        parcel->record = text->substr(line_end + 1);
    return parcel;
}

Status make_private_folder(const std::string& path)
{
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0)
        if (auto made = make_folders(path, 0700); !made || lstat(path.c_str(), &status) != 0)
            return made ? system_error(path) : made;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0)
        return Error{path + " must be a folder of root's with mode 0700"};
    return Done{};
}

} // namespace

Parcel make_parcel(const Identity& owner, const Record& record)
{
    return {owner, record.key, ended_well(record), false, serialize(record)};
}

Result<Spool> Spool::open(const Config& config)
{
    // Named for the host, in case the folder is not as local as it should be.
    Spool spool(format("{}/{}", config.spool, host_name()), config.spool_mib_per_user * mebibyte);
    for (const std::string& folder : {spool.folder_, spool.path("running"), spool.path("outbox")})
        if (auto made = make_private_folder(folder); !made)
            return made.error();
    return spool;
}

std::string Spool::path(std::string_view name) const
{
    return format("{}/{}", folder_, name);
}

Status Spool::keep_running(const Parcel& parcel) const
{
    return replace_file(path(format("running/{}", getpid())), pack(parcel));
}

void Spool::drop_running() const
{
    unlink(path(format("running/{}", getpid())).c_str());
}

std::size_t Spool::recover(bool after_restart) const
{
    std::size_t recovered = 0;
    for (const std::string& name : list_folder(path("running")).value_or({})) {
        const auto pid = parse_integer<pid_t>(name);
        // After a reboot, the pid may be another program's.
        if (!pid ||
            (after_restart ? read_value(format("/proc/{}/comm", *pid)) == "swhy-step" : kill(*pid, 0) == 0))
            continue;
        const std::string file = path("running/" + name);
        const auto parcel = unpack(file);
        if (auto record = parcel ? parse_record(parcel->record) : parcel.error()) {
            record->phase = Phase::lost;
            record->missing.emplace_back(
                "the record stops early: the node restarted, or swhy's watcher was killed");
            if (!post(make_parcel(parcel->owner, *record)))
                continue;
        }
        unlink(file.c_str());
        ++recovered;
    }
    return recovered;
}

std::vector<Entry> Spool::outbox() const
{
    std::vector<Entry> entries;
    for (const std::string& name : list_folder(path("outbox")).value_or({})) {
        // TIME.OWNER.SIZE.ok|news.PID
        const auto parts = split(name, '.');
        if (const auto owner = parts.size() == 5 ? parse_integer<uid_t>(parts[1]) : std::nullopt;
            owner && !name.starts_with('.'))
            entries.push_back({name, *owner, parse_integer<Bytes>(parts[2]).value_or(0), parts[3] == "ok"});
    }
    std::reverse(entries.begin(), entries.end());
    return entries;
}

Status Spool::make_room(uid_t owner, Bytes size) const
{
    std::vector<Entry> own = outbox();
    std::erase_if(own, [&](const Entry& entry) { return entry.owner != owner; });
    Bytes used = size;
    for (const Entry& entry : own)
        used += entry.size;
    for (auto oldest = own.rbegin(); oldest != own.rend() && used > cap_; ++oldest)
        if (oldest->healthy) {
            remove(oldest->name);
            used -= oldest->size;
        }
    if (used > cap_)
        return Error{format("user {} has filled their {} of the spool", owner, format_size(cap_)), EDQUOT};
    return Done{};
}

Result<std::string> Spool::post(const Parcel& parcel) const
{
    const std::string bytes = pack(parcel);
    const Bytes size = (bytes.size() / disk_block + 1) * disk_block;
    if (auto room = make_room(parcel.owner.uid, size); !room)
        return room.error();
    std::string name;
    for (UnixMillis now = wall_now(); name.empty() || holds(name); ++now)
        name = format("{:015}.{}.{}.{}.{}", now, parcel.owner.uid, size, parcel.healthy ? "ok" : "news",
                      getpid());
    if (auto written = replace_file(path("outbox/" + name), bytes); !written)
        return written.error();
    return name;
}

bool Spool::holds(const std::string& name) const
{
    return exists(path("outbox/" + name));
}

Result<Parcel> Spool::read(const std::string& name) const
{
    return unpack(path("outbox/" + name));
}

void Spool::remove(const std::string& name) const
{
    unlink(path("outbox/" + name).c_str());
}

} // namespace node
} // namespace swhy
