#include "store/journal_read.h"

#include "base/format.h"

#include <cerrno>
#include <dlfcn.h>
#include <memory>
#include <systemd/sd-journal.h>
#include <tuple>

// With the type that the header declares.
#define SYSTEMD(name) reinterpret_cast<decltype(&(name))>(library_function(#name))

namespace swhy::journal {
namespace {

void* library_function(const char* name)
{
    static void* const library = dlopen("libsystemd.so.0", RTLD_LAZY | RTLD_LOCAL);
    return library ? dlsym(library, name) : nullptr;
}

using Journal = std::unique_ptr<sd_journal, decltype(&sd_journal_close)>;

Result<Journal> open_journal(const std::string& folder)
{
    if (!can_read())
        return Error{"cannot read the journal: libsystemd is not installed"};
    sd_journal* opened = nullptr;
    const int result = folder.empty() ? SYSTEMD(sd_journal_open)(&opened, 0)
                                      : SYSTEMD(sd_journal_open_directory)(&opened, folder.c_str(), 0);
    if (result < 0) {
        errno = -result;
        return system_error(folder.empty() ? "cannot read the journal"
                                           : "cannot read the journal in " + folder);
    }
    Journal journal(opened, SYSTEMD(sd_journal_close));
    if (!folder.empty() && SYSTEMD(sd_journal_has_persistent_files)(opened) == 0) {
        std::uint64_t size = 0;
        if (SYSTEMD(sd_journal_get_usage)(opened, &size) >= 0 && size == 0)
            return Error{format("{} holds no journal file that you may read", folder)};
    }
    SYSTEMD(sd_journal_set_data_threshold)(opened, largest_record + kibibyte);
    return journal;
}

// Valid until the next call.
std::string_view field(sd_journal* journal, std::string_view name)
{
    static const auto get_data = SYSTEMD(sd_journal_get_data);
    const void* data = nullptr;
    std::size_t size = 0;
    if (get_data(journal, name.data(), &data, &size) < 0 || size <= name.size())
        return {};
    return std::string_view(static_cast<const char*>(data), size).substr(name.size() + 1);
}

void restrict_to(sd_journal* journal, const Search& search)
{
    const auto match = [&](const std::string& term) {
        SYSTEMD(sd_journal_add_match)(journal, term.data(), term.size());
    };
    match("SYSLOG_IDENTIFIER=swhy");
    if (search.owner)
        match(format("SWHY_OWNER={}", *search.owner));
    if (search.job) {
        SYSTEMD(sd_journal_add_conjunction)(journal);
        match(format("SWHY_JOB={}", *search.job));
        SYSTEMD(sd_journal_add_disjunction)(journal);
        match(format("SWHY_RAW_JOB={}", *search.job));
    }
    if (search.since > 0)
        SYSTEMD(sd_journal_seek_realtime_usec)(journal, search.since * 1000);
}

} // namespace

bool can_read()
{
    return SYSTEMD(sd_journal_open) != nullptr;
}

Result<std::vector<store::StoredJob>> find_jobs(const Search& search)
{
    const auto journal = open_journal(search.folder);
    if (!journal)
        return journal.error();
    restrict_to(journal->get(), search);

    std::map<std::tuple<std::uint32_t, std::string, std::uint32_t>, store::StoredJob> found;
    for (const auto next = SYSTEMD(sd_journal_next); next(journal->get()) > 0;) {
        const auto sender = parse_integer<std::uint32_t>(field(journal->get(), "_UID"));
        const std::string_view text = field(journal->get(), "SWHY_RECORD");
        const auto record = parse_record(text);
        if (!sender || !record)
            continue;
        const RecordKey& key = record->key;
        const std::uint32_t id = store::family_of(key);
        if ((*sender != key.owner && *sender != 0) || (search.owner && key.owner != search.owner) ||
            (search.job && id != search.job && key.job != search.job) ||
            (!search.cluster.empty() && key.cluster != search.cluster))
            continue;
        const auto job =
            found.try_emplace({key.owner, key.cluster, id}, store::StoredJob{key.owner, 0, key.cluster, id});
        job.first->second.items.push_back({{key, is_healthy(*record)}, "", std::string(text)});
    }
    std::vector<store::StoredJob> jobs;
    jobs.reserve(found.size());
    for (auto& [key, job] : found)
        jobs.push_back(std::move(job));
    return jobs;
}

} // namespace swhy::journal
