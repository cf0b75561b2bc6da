#include "node/publisher.h"

#include "base/format.h"
#include "node/tracer.h"
#include "store/journal.h"
#include "store/journal_send.h"
#include "store/write.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <set>
#include <sys/file.h>
#include <sys/mman.h>
#include <syslog.h>
#include <unistd.h>

namespace swhy::node {
namespace {

constexpr std::size_t batch_size = 32;
constexpr Seconds lock_patience = 1;
constexpr Seconds store_patience = 10;

// What the child tells its parent, in a shared page.
struct Receipt {
    bool written[batch_size];
    char problem[256];
};

// Runs `work` as the user, with no descriptor but `keep`. Returns whether it ended in time.
template <class Work>
bool as_user(const Identity& user, const Fd& keep, Work work)
{
    const pid_t child = fork();
    if (child == 0) {
        close_from(dup2(keep.get(), 3) == 3 ? 4 : 3);
        if (become(user))
            work();
        _exit(0);
    }
    return child > 0 && wait_or_kill(child, Deadline(store_patience)).has_value();
}

void write_all_to_store(const Config& config, const std::vector<Parcel>& parcels, Receipt& receipt)
{
    constexpr int most_failures = 3;
    int failures = 0;
    for (std::size_t index = 0; index < parcels.size() && failures < most_failures; ++index) {
        const Parcel& parcel = parcels[index];
        const bool enough =
            parcel.capped && store::count_step_records(config, parcel.key) >= config.wide_step_nodes;
        const Status status =
            enough ? Done{} : store::write(config, parcel.key, parcel.record, parcel.healthy);
        receipt.written[index] = static_cast<bool>(status);
        if (!status && failures++ == 0)
            status.error().message.copy(receipt.problem, sizeof receipt.problem - 1);
    }
}

struct Delivery {
    std::vector<bool> written;
    bool hung = false;
};

// The child shares the lock, so one that is stuck beyond killing keeps all others away from the store.
Delivery deliver(const Config& config, const std::vector<Parcel>& parcels, const Fd& lock)
{
    Delivery delivery{std::vector<bool>(parcels.size())};
    void* page = mmap(nullptr, sizeof(Receipt), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return delivery;
    auto& receipt = *static_cast<Receipt*>(page);
    const Identity& owner = parcels.front().owner;
    delivery.hung = !as_user(owner, lock, [&] { write_all_to_store(config, parcels, receipt); });
    std::copy_n(receipt.written, parcels.size(), delivery.written.begin());
    if (delivery.hung || receipt.problem[0] != '\0')
        log_problem(format("cannot publish for user {}: {}", owner.uid,
                           delivery.hung ? "the store does not answer" : receipt.problem));
    munmap(page, sizeof(Receipt));
    return delivery;
}

Result<Fd> take_lock(const std::string& path)
{
    auto lock = open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    const Deadline deadline(lock_patience);
    for (Seconds pause = 0.001; lock && flock(lock->get(), LOCK_EX | LOCK_NB) != 0;
         pause = std::min(pause * 2, 0.02)) {
        if (deadline.passed())
            return Error{"another publisher is at work", EWOULDBLOCK};
        sleep_for(pause);
    }
    return lock;
}

// One owner's entries that have not been tried yet, newest first.
Strings next_batch(const Spool& spool, const std::set<uid_t>& failed_owners)
{
    Strings names;
    std::optional<uid_t> owner;
    for (const Entry& entry : spool.outbox())
        if (names.size() < batch_size && !failed_owners.contains(entry.owner) &&
            owner.value_or(entry.owner) == entry.owner) {
            owner = entry.owner;
            names.push_back(entry.name);
        }
    return names;
}

void empty_outbox(const Config& config, const Spool& spool, const Fd& lock)
{
    std::set<uid_t> failed_owners;
    for (Strings batch; !(batch = next_batch(spool, failed_owners)).empty();) {
        Strings names;
        std::vector<Parcel> parcels;
        for (const std::string& name : batch) {
            if (auto parcel = spool.read(name)) {
                names.push_back(name);
                parcels.push_back(std::move(*parcel));
                continue;
            }
            spool.remove(name);
            if (spool.holds(name))
                return;
        }
        if (parcels.empty())
            continue;
        const Delivery delivery = deliver(config, parcels, lock);
        for (std::size_t index = 0; index < names.size(); ++index) {
            if (delivery.written[index])
                spool.remove(names[index]);
            if (spool.holds(names[index]))
                failed_owners.insert(parcels[index].owner.uid);
        }
        if (delivery.hung)
            return;
    }
}

} // namespace

void log_problem(const std::string& message)
{
    openlog("swhy", 0, LOG_DAEMON);
    syslog(LOG_WARNING, "%s", printable(message).c_str());
    closelog();
}

void publish(const Config& config, const std::optional<Spool>& spool, const std::vector<Parcel>& extras)
{
    // /run is there even when the spool is not.
    const auto lock = take_lock(format("/run/swhy-{}.lock", host_name()));
    if (!lock) {
        for (const Parcel& extra : extras)
            log_problem(format("the record of job {} is lost: {}", extra.key.job, lock.error().message));
        return;
    }
    for (const Parcel& extra : extras)
        if (deliver(config, {extra}, *lock).hung)
            return;
    if (!spool)
        return;
    if (spool->recover(false) > 0)
        sweep_tracer();
    empty_outbox(config, *spool, *lock);
}

void send_to_journal(const Parcel& parcel, const Record& record, const Deadline& deadline)
{
    // A failure is not logged: syslog leads to the same journal, and would wait for it without end.
    if (journal::present())
        static_cast<void>(
            journal::send(parcel.owner, journal::entry_fields(record, parcel.record), deadline));
}

} // namespace swhy::node
