#include "helpers/step/courier.h"

#include "helpers/step/outlet.h"
#include "node/mailbox.h"
#include "node/publisher.h"
#include "node/tracer.h"

#include <algorithm>

namespace swhy::step {
namespace {

// Steps that end closer together than this are published together...
constexpr Seconds burst_gap = 0.25;
// ...but none waits longer than this.
constexpr Seconds longest_delay = 2;
constexpr Seconds step_teardown = 0.03;
constexpr Seconds longest_idle = 1;
// It holds on to its first job's mount namespace, and to its own release of swhy.
constexpr Seconds longest_life = 30;

using Batch = std::vector<node::Handover>;

void publish(const Batch& batch)
{
    if (batch.empty())
        return;
    const Config config = load_config(batch.back().config_file);
    const auto spool = open_spool(config);
    std::vector<node::Parcel> left_over;
    std::vector<node::Parcel> parcels;
    bool any_for_store = false;
    for (const node::Handover& step : batch) {
        const node::Parcel& parcel = parcels.emplace_back(parcel_for_store(config, step.user, step.record));
        if (!is_worth_a_file(config, step.record))
            continue;
        any_for_store = true;
        if (!spool || !spool->post(parcel))
            left_over.push_back(parcel);
    }
    if (any_for_store)
        node::publish(config, spool, left_over);
    const Deadline deadline(node::journal_patience);
    for (std::size_t index = 0; config.journal && index < batch.size(); ++index)
        node::send_to_journal(parcels[index], batch[index].record, deadline);
}

// What comes until there is a pause of `gap`.
Batch collect(const node::Mailbox& mailbox, Seconds gap)
{
    Strings texts;
    for (const Deadline due(longest_delay);
         !due.passed() && mailbox.await(Deadline(std::min(gap, due.left())));)
        texts.push_back(mailbox.take());
    Batch batch;
    for (const std::string& text : texts)
        if (auto step = node::parse_handover(text))
            batch.push_back(std::move(*step));
    return batch;
}

} // namespace

void run_courier(node::Handover first)
{
    auto mailbox = node::Mailbox::open();
    const Deadline retirement(longest_life);
    Batch batch;
    batch.push_back(std::move(first));
    while (!batch.empty()) {
        publish(batch);
        if (!mailbox)
            return;
        if (retirement.passed())
            break;
        batch = collect(*mailbox, burst_gap);
        // After a pause, the next waits only for Slurm to finish its step.
        if (batch.empty() && mailbox->await(Deadline(longest_idle - burst_gap))) {
            sleep_for(step_teardown);
            batch = collect(*mailbox, 0);
        }
    }
    mailbox->close();
    publish(collect(*mailbox, 0));
    // For steps whose slurmstepd was killed before they had a watcher.
    node::sweep_tracer();
}

} // namespace swhy::step
