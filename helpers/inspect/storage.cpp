#include "helpers/inspect/storage.h"

#include "base/file.h"
#include "base/format.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace swhy::inspect {
namespace {

// Nothing is left of it once it is closed.
Result<Fd> open_probe(const std::string& folder, Probe probe)
{
    auto file = open_file(folder, O_TMPFILE | O_WRONLY);
    // NFS has no files without a name.
    if (file || file.error().code != EOPNOTSUPP || probe == Probe::nameless)
        return file;
    std::string path = folder + "/.swhy-probe.XXXXXX";
    Fd named(mkostemp(path.data(), O_CLOEXEC));
    if (!named)
        return system_error(folder);
    unlink(path.c_str());
    return named;
}

// Quotas show only in a write, and on NFS only when the server has it.
bool is_over_quota(const std::string& folder, Probe probe)
{
    const auto file = open_probe(folder, probe);
    const Status written = file ? write_all(file->get(), std::string(4 * kibibyte, 'x')) : file.error();
    if (!written)
        return written.error().code == EDQUOT;
    // Every close flushes to the server. An fsync would also wait for a local disk.
    return close(dup(file->get())) != 0 && errno == EDQUOT;
}

// "space", "inodes" or "quota"; empty if there is room.
std::string shortage_in(const std::string& folder, Probe probe)
{
    struct statvfs disk {};
    if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0 || (disk.f_flag & ST_RDONLY) != 0)
        return {};
    if (disk.f_bavail * disk.f_frsize < 64 * kibibyte)
        return "space";
    if (disk.f_files > 0 && disk.f_favail == 0)
        return "inodes";
    return is_over_quota(folder, probe) ? "quota" : "";
}

} // namespace

std::string why_unwritable(const std::string& path, Probe probe)
{
    struct stat status {};
    if (stat(path.c_str(), &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return format("{} is a folder", path);
        return access(path.c_str(), W_OK) == 0 ? "" : system_error(path).message;
    }
    const std::string folder(dir_name(path));
    if (access(folder.c_str(), W_OK | X_OK) != 0) {
        const Error error = system_error(folder);
        return error.code == ENOENT ? format("the folder {} does not exist", folder)
                                    : "cannot write in " + error.message;
    }
    const std::string shortage = shortage_in(folder, probe);
    return shortage.empty() ? "" : format("{} has no {} left", folder, shortage);
}

void check_storage(Record& record)
{
    const Probe probe = record.is_batch() ? Probe::may_have_a_name : Probe::nameless;
    if (record.phase == Phase::unstarted) {
        if (!record.input.empty() && access(record.input.c_str(), R_OK) != 0)
            record.input_problem = system_error(record.input).message;
        for (const std::string& path : {record.output, record.error_output})
            if (record.output_problem.empty() && !path.empty())
                record.output_problem = why_unwritable(path, probe);
        return;
    }
    Strings folders;
    for (const std::string& path : {record.output, record.error_output})
        if (path.starts_with('/') && !path.starts_with("/dev/"))
            folders.emplace_back(dir_name(path));
    folders.insert(folders.end(), {record.work_dir, lookup(record.variables, "TMPDIR"),
                                   lookup(record.variables, "HOME"), "/tmp", "/dev/shm"});

    std::vector<dev_t> checked;
    record.full_disks.clear();
    for (const std::string& folder : folders) {
        struct stat status {};
        if (stat(folder.c_str(), &status) != 0 ||
            std::find(checked.begin(), checked.end(), status.st_dev) != checked.end())
            continue;
        checked.push_back(status.st_dev);
        if (std::string shortage = shortage_in(folder, probe); !shortage.empty())
            record.full_disks.push_back({folder, std::move(shortage)});
    }
}

} // namespace swhy::inspect
