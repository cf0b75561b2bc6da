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

// "space", "inodes" or "quota"; empty if there is room.
std::string shortage_in(const std::string& folder)
{
    struct statvfs disk {};
    if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0 || (disk.f_flag & ST_RDONLY) != 0)
        return {};
    if (disk.f_bavail * disk.f_frsize < 64 * kibibyte)
        return "space";
    if (disk.f_files > 0 && disk.f_favail == 0)
        return "inodes";
    // Quotas show only in a write. The file has no name, so nothing is left of it.
    const auto file = open_file(folder, O_TMPFILE | O_WRONLY);
    const Status written = file ? write_all(file->get(), std::string(4 * kibibyte, 'x')) : file.error();
    return !written && written.error().code == EDQUOT ? "quota" : "";
}

} // namespace

std::string why_unwritable(const std::string& path)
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
    const std::string shortage = shortage_in(folder);
    return shortage.empty() ? "" : format("{} has no {} left", folder, shortage);
}

void check_storage(Record& record)
{
    if (record.phase == Phase::unstarted) {
        if (!record.input.empty() && access(record.input.c_str(), R_OK) != 0)
            record.input_problem = system_error(record.input).message;
        for (const std::string& path : {record.output, record.error_output})
            if (record.output_problem.empty() && !path.empty())
                record.output_problem = why_unwritable(path);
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
        if (std::string shortage = shortage_in(folder); !shortage.empty())
            record.full_disks.push_back({folder, std::move(shortage)});
    }
}

} // namespace swhy::inspect
