#include "helpers/step/outlet.h"

#include "node/publisher.h"

#include <sys/wait.h>
#include <unistd.h>

namespace swhy::step {
namespace {

bool is_in_wide_tail(const Config& config, const Record& record)
{
    return record.node_count > config.wide_step_nodes && record.node_index > 0;
}

} // namespace

bool is_worth_a_file(const Config& config, const Record& record)
{
    // A job can have few steps that last this long.
    constexpr Seconds long_step = 60;
    if (has_own_evidence(record) || !record.warnings.empty())
        return true;
    if (is_in_wide_tail(config, record))
        return false;
    const auto number = parse_integer<std::uint32_t>(record.key.step);
    return !number || *number < config.healthy_steps || record.elapsed >= long_step || !is_healthy(record);
}

node::Parcel parcel_for_store(const Config& config, const Identity& owner, const Record& record)
{
    node::Parcel parcel = node::make_parcel(owner, record);
    // Every node of a wide step can have the same warning, refusal or failure.
    parcel.capped = is_in_wide_tail(config, record);
    return parcel;
}

std::optional<node::Spool> open_spool(const Config& config)
{
    auto spool = node::Spool::open(config);
    if (spool)
        return std::move(*spool);
    node::log_problem("no spool: " + spool.error().message);
    return std::nullopt;
}

Outlet::Outlet(const Config& config, Identity owner)
    : config_(config), owner_(std::move(owner)), spool_(open_spool(config))
{
}

void Outlet::save(const Record& record) const
{
    if (spool_)
        static_cast<void>(spool_->keep_running(node::make_parcel(owner_, record)));
}

// Returns the parcel if the spool could not take it.
std::vector<node::Parcel> Outlet::post(const Record& record, const node::Parcel& parcel)
{
    std::vector<node::Parcel> left_over;
    in_store_ = in_store_ || is_worth_a_file(config_, record);
    if (in_store_) {
        if (spool_ && !posted_.empty())
            spool_->remove(posted_);
        posted_ = spool_ ? spool_->post(parcel).value_or("") : "";
        if (posted_.empty())
            left_over.push_back(parcel);
    }
    if (spool_ && record.phase != Phase::running)
        spool_->drop_running();
    return left_over;
}

void Outlet::send_to_journal(const Record& record, const node::Parcel& parcel) const
{
    if (config_.journal)
        node::send_to_journal(parcel, record);
}

bool Outlet::publish(const Record& record, Seconds patience)
{
    const node::Parcel parcel = parcel_for_store(config_, owner_, record);
    const auto left_over = post(record, parcel);
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const pid_t publisher = fork();
    if (publisher == 0) {
        close_from(3);
        const bool has_news =
            record.phase != Phase::running || has_own_evidence(record) || !record.warnings.empty();
        if (in_store_)
            node::publish(config_, spool_, left_over);
        if (has_news)
            send_to_journal(record, parcel);
        _exit(0);
    }
    const Deadline deadline(patience);
    for (Seconds pause = 0.0005; publisher > 0; pause = std::min(pause * 1.5, 0.02)) {
        const bool delivered = !posted_.empty() && !spool_->holds(posted_);
        if (delivered || waitpid(publisher, nullptr, WNOHANG) == publisher)
            return true;
        if (deadline.passed())
            break;
        sleep_for(pause);
    }
    return false;
}

void Outlet::publish_last(const Record& record)
{
    const node::Parcel parcel = parcel_for_store(config_, owner_, record);
    const auto left_over = post(record, parcel);
    if (in_store_)
        node::publish(config_, spool_, left_over);
    send_to_journal(record, parcel);
}

} // namespace swhy::step
