#include "net/pin.h"

#include "base/format.h"
#include "base/hostlist.h"
#include "net/carried.h"
#include "net/ranking.h"
#include "net/spec.h"

#include <algorithm>

namespace swhy::net {
namespace {

std::string first_host(const std::string& nodes)
{
    const Strings hosts = expand_hosts(nodes, 1);
    return hosts.empty() ? "" : hosts[0];
}

class Pinner {
public:
    explicit Pinner(const PinRequest& request)
        : config_(request.config), environment_(request.environment), record_(request.record),
          interfaces_(request.record.network.interfaces), root_(request.root),
          first_node_(first_host(request.record.job_nodes))
    {
    }

    PinResult run();

private:
    void forget_inherited_values();
    void carry_first_node();
    void resolve();
    void refuse(std::string message, std::string advice);
    void refuse_unmatched(const Selection& selection, const std::string& automatic);
    Cidr shared_network(const Selection& selection) const;
    std::string first_address(const Selection& selection, const Cidr& network) const;
    void set_variables(const Spec& spec, const Selection& selection);
    void set_row(const Variable& row, const StringMap& values, bool names_agree);
    bool is_wanted(const Variable& row, bool names_agree) const;
    std::string users_value(const std::string& name) const;

    std::string label() const { return request_label(pinning_); }
    bool from_site() const { return pinning_.source == "site"; }
    bool runs_script() const { return record_.is_batch() || record_.key.step == "interactive"; }

    const Config& config_;
    const Environment& environment_;
    const Record& record_;
    const std::vector<Interface>& interfaces_;
    std::string root_;
    std::string first_node_;
    Pinning pinning_;
    Strings inherited_; // Set by swhy for an outer step, and unchanged since.
    PinResult result_;
};

PinResult Pinner::run()
{
    Received received = receive_request(environment_, config_, record_.partition);
    pinning_ = std::move(received.request);
    result_.set = std::move(received.for_steps);
    forget_inherited_values();
    carry_first_node();
    if (!pinning_.spec.empty()) {
        resolve();
        result_.pinning = pinning_;
    }
    for (const std::string& name : inherited_)
        if (!result_.set.contains(name))
            result_.unset.push_back(name);
    return std::move(result_);
}

void Pinner::forget_inherited_values()
{
    const std::string owned = lookup(environment_, carried::owned);
    for (const std::string_view entry : split(owned, ';')) {
        const std::string_view name = entry.substr(0, entry.find('='));
        if (const auto found = environment_.find(name);
            found != environment_.end() && found->second == after(entry, "="))
            inherited_.emplace_back(name);
    }
    if (!owned.empty())
        inherited_.emplace_back(carried::owned);
}

// Also without a request, since a step of the script may bring its own.
void Pinner::carry_first_node()
{
    if (!runs_script() || record_.key.node != first_node_)
        return;
    Strings addresses;
    for (const Interface& interface : interfaces_)
        if (reaches_other_hosts(interface))
            addresses.push_back(join(interface.addresses, ","));
    result_.set[carried::first_node] = format("{}={}", first_node_, join(addresses, ","));
}

void Pinner::refuse(std::string message, std::string advice)
{
    Notice notice{Kind::net_no_interface, std::move(message), std::move(advice)};
    if (from_site())
        result_.warnings.push_back(std::move(notice));
    else
        result_.refusal = std::move(notice);
}

void Pinner::resolve()
{
    const auto spec = parse_spec(pinning_.spec, config_);
    if (!spec) {
        refuse(format("{}: {}.", label(), spec.error().message), "");
        pinning_.spec = clip(pinning_.spec, 120);
        return;
    }
    std::string automatic;
    if (uses_auto(*spec)) {
        automatic = lookup(environment_, carried::automatic);
        pinning_.why = clip(lookup(environment_, carried::why), 300);
        if (!parse_cidr(automatic)) {
            // The job did not come through the plugin, so its first step decides for those that follow.
            const Ranking ranking = rank_interfaces(interfaces_, config_, root_);
            result_.set[carried::automatic] = automatic = ranking.network;
            result_.set[carried::why] = pinning_.why = format("on {}, {}", record_.key.node, ranking.why);
        }
    }
    const Selection selection = select_interface(*spec, interfaces_, automatic);
    if (selection.item && selection.item->form != SpecItem::Form::automatic)
        pinning_.why.clear();
    if (selection.interface)
        set_variables(*spec, selection);
    else if (!selection.declined())
        refuse_unmatched(selection, automatic);
}

void Pinner::refuse_unmatched(const Selection& selection, const std::string& automatic)
{
    Strings reasons = selection.obstacles;
    if (!pinning_.why.empty())
        reasons.push_back(automatic.empty() ? pinning_.why
                                            : format("auto is {} ({})", automatic, pinning_.why));
    const std::string message = format(
        "no interface matches {}{}. This node has {}.", label(),
        reasons.empty() ? "" : ": " + printable(clip(join(reasons, "; "), 400)), interface_list(interfaces_));

    const auto alias = alias_meant(pinning_.spec, config_);
    std::string network = rank_interfaces(interfaces_, config_, root_).network;
    // A name that the submit host has shows which network was meant.
    if (const Interface* meant =
            record_.submission ? find_interface(record_.submission->interfaces, pinning_.spec) : nullptr)
        for (const Cidr& address : addresses_of(*meant))
            if (!address.address.v6 && address_within(interfaces_, address))
                network = address.network();

    if (from_site())
        refuse(message,
               "The step runs without it. --netif chooses a network, and --netif=none silences this.");
    else if (alias)
        refuse(message, format("Did you mean the site's alias, --netif={}?", printable(*alias)));
    else if (!selection.obstacles.empty() || network.empty())
        refuse(message, "Choose another network, or leave this node out with --exclude and tell the admins.");
    else
        refuse(message, "To choose the same network everywhere: --netif=" + network);
}

// A fabric that is routed between racks has a subnet in each, and only the CIDR that was asked for spans
// them.
Cidr Pinner::shared_network(const Selection& selection) const
{
    const Cidr& asked = selection.item->cidr;
    if (selection.item->form != SpecItem::Form::network || asked.prefix >= selection.address.prefix)
        return selection.address;
    for (const Interface& interface : interfaces_)
        for (const Cidr& own : addresses_of(interface))
            if (asked.contains(own.address) && !selection.address.contains(own.address))
                return selection.address;
    return asked;
}

std::string Pinner::first_address(const Selection& selection, const Cidr& network) const
{
    if (record_.key.node == first_node_)
        return selection.address.address.text();
    const std::string note = lookup(environment_, carried::first_node);
    if (note.starts_with(first_node_ + "="))
        for (const std::string_view text : split(after(note, "="), ','))
            if (const auto cidr = parse_cidr(text); cidr && network.contains(cidr->address))
                return cidr->address.text();
    return "";
}

void Pinner::set_variables(const Spec& spec, const Selection& selection)
{
    const Cidr network = shared_network(selection);
    pinning_.interface = selection.interface->name;
    pinning_.address = selection.address.address.text();
    pinning_.cidr = selection.address.network();
    const auto submit =
        record_.submission ? address_within(record_.submission->interfaces, network) : std::nullopt;
    const std::string first = first_address(selection, network);

    // Task 0 must be on that node, and every node of the step must know its address.
    const bool all_know_first = runs_script() || record_.step_nodes == first_node_ ||
                                lookup(environment_, carried::first_node).starts_with(first_node_ + "=");
    const bool starts_on_first = runs_script() || first_host(record_.step_nodes) == first_node_;
    // Open MPI reads only IPv4 networks.
    const StringMap values{{"interface", pinning_.interface},
                           {"address", pinning_.address},
                           {"cidr", pinning_.cidr},
                           {"network", network.address.v6 ? pinning_.interface : network.network()},
                           {"rendezvous", all_know_first && starts_on_first ? first : ""},
                           {"submit_address", submit ? submit->text() : ""}};

    const StringMap bookkeeping = std::exchange(result_.set, {});
    for (const auto& [name, value] : StringMap{{"SWHY_IFACE", pinning_.interface},
                                               {"SWHY_ADDR", pinning_.address},
                                               {"SWHY_CIDR", pinning_.cidr},
                                               {"SWHY_SUBMIT_ADDR", lookup(values, "submit_address")},
                                               {"SWHY_FIRST_ADDR", first}})
        if (!value.empty())
            result_.set[name] = value;

    const bool names_agree =
        record_.job_nodes == record_.key.node || (spec.size() == 1 && spec[0].form == SpecItem::Form::name);
    if (!from_site() || !config_.netif.variables.empty())
        for (const Variable& row : load_variables(config_).rows)
            set_row(row, values, names_agree);

    Strings owned;
    for (const auto& [name, value] : result_.set)
        owned.push_back(format("{}={}", name, value));
    result_.set[carried::owned] = join(owned, ";");
    result_.set.insert(bookkeeping.begin(), bookkeeping.end());

    Strings others;
    for (const Interface& interface : interfaces_)
        for (const Cidr& own : addresses_of(interface))
            if (interface.up && !own.address.v6 && &interface != selection.interface &&
                !network.contains(own.address) && !contains(others, own.network()))
                others.push_back(own.network());
    result_.other_networks = join(others, ",");
}

std::string Pinner::users_value(const std::string& name) const
{
    return contains(inherited_, name) ? "" : lookup(environment_, name);
}

bool Pinner::is_wanted(const Variable& row, bool names_agree) const
{
    if (from_site()) {
        const auto lists = [&](const std::string& glob) { return is_listed(glob, row); };
        // A script may go on to run `mpirun --mca` with the opposite, where nothing can step in any more.
        if (std::none_of(config_.netif.variables.begin(), config_.netif.variables.end(), lists) ||
            (runs_script() && !row.opposite.empty()))
            return false;
    }
    switch (row.when) {
    case Condition::names_agree:
        return names_agree;
    case Condition::no_rdma:
        return !has_rdma(root_);
    case Condition::direct_launch:
        return !runs_script() &&
               (record_.command.empty() || !contains(base_name(record_.command[0]), "hydra"));
    case Condition::always:
        break;
    }
    return true;
}

void Pinner::set_row(const Variable& row, const StringMap& values, bool names_agree)
{
    if (const std::string own = users_value(row.name); !own.empty()) {
        if (const std::string problem = value_problem(row.syntax, own, interfaces_); !problem.empty())
            result_.warnings.push_back(
                {Kind::net_no_interface,
                 format("{}={} is kept, but {} here.", row.name, printable(clip(own, 120)), problem),
                 format("Unset it, and {} will set it for each node.", label())});
        return;
    }
    const std::string value = fill_in(row.value, values);
    if (value.empty() || !is_wanted(row, names_agree))
        return;
    Strings rivals = row.conflicts;
    rivals.push_back(row.opposite);
    for (const std::string& rival : rivals)
        if (environment_.contains(rival) && !contains(inherited_, rival)) {
            if (!from_site())
                result_.warnings.push_back(
                    {Kind::unknown,
                     format("{} is not set, because it cannot stand beside your {}.", row.name, rival),
                     format("Unset {} for {} to apply there too.", rival, label())});
            return;
        }
    result_.set[row.name] = value;
    if (!row.opposite.empty())
        result_.contested.push_back(row);
}

} // namespace

PinResult pin(const PinRequest& request)
{
    return Pinner(request).run();
}

} // namespace swhy::net
