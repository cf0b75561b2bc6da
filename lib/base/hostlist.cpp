#include "base/hostlist.h"

#include "base/format.h"

#include <algorithm>
#include <tuple>

namespace swhy {
namespace {

struct Numbered {
    std::string_view prefix;
    std::string_view digits;
    std::uint64_t number = 0;
};

Numbered take_apart(std::string_view host)
{
    const std::size_t start = host.find_last_not_of("0123456789") + 1;
    if (const auto number = parse_integer<std::uint64_t>(host.substr(start)))
        return {host.substr(0, start), host.substr(start), *number};
    return {host, {}, 0};
}

bool follows(const Numbered& previous, const Numbered& next)
{
    return next.digits == format("{:0{}}", previous.number + 1, previous.digits.size());
}

std::string fold_ranges(const std::vector<Numbered>& sorted)
{
    Strings ranges;
    for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
        while (last + 1 < sorted.size() && follows(sorted[last], sorted[last + 1]))
            ++last;
        ranges.push_back(first == last ? std::string(sorted[first].digits)
                                       : format("{}-{}", sorted[first].digits, sorted[last].digits));
    }
    return join(ranges, ",");
}

void expand_one(const std::string& done, std::string_view rest, std::size_t limit, Strings& hosts)
{
    constexpr std::size_t longest_name = 255;
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']', open);
    if (close == std::string_view::npos || done.size() > longest_name) {
        hosts.push_back(done + std::string(rest));
        return;
    }
    for (const std::string_view range : split(rest.substr(open + 1, close - open - 1), ',')) {
        const std::string_view low = range.substr(0, range.find('-'));
        const auto first = parse_integer<std::uint32_t>(low);
        const auto last = parse_integer<std::uint32_t>(range.substr(range.find('-') + 1));
        if (hosts.size() >= limit)
            return;
        if (!first || !last || *last < *first) {
            hosts.push_back(done + std::string(rest));
            return;
        }
        for (std::uint64_t number = *first; number <= *last && hosts.size() < limit; ++number)
            expand_one(format("{}{}{:0{}}", done, rest.substr(0, open), number, low.size()),
                       rest.substr(close + 1), limit, hosts);
    }
}

} // namespace

bool host_less(std::string_view left, std::string_view right)
{
    const Numbered a = take_apart(left);
    const Numbered b = take_apart(right);
    return std::tie(a.prefix, a.number, a.digits) < std::tie(b.prefix, b.number, b.digits);
}

std::string fold_hosts(Strings hosts)
{
    std::sort(hosts.begin(), hosts.end(), host_less);
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    Strings folded;
    for (std::size_t next = 0; next < hosts.size();) {
        std::vector<Numbered> group{take_apart(hosts[next++])};
        while (!group[0].digits.empty() && next < hosts.size() &&
               take_apart(hosts[next]).prefix == group[0].prefix)
            group.push_back(take_apart(hosts[next++]));
        folded.push_back(group.size() == 1 ? hosts[next - 1]
                                           : format("{}[{}]", group[0].prefix, fold_ranges(group)));
    }
    return join(folded, ",");
}

Strings expand_hosts(std::string_view list, std::size_t limit)
{
    Strings hosts;
    bool in_brackets = false;
    for (std::size_t start = 0, end = 0; end <= list.size() && hosts.size() < limit; ++end) {
        if (end == list.size() || (list[end] == ',' && !in_brackets)) {
            if (end > start)
                expand_one("", list.substr(start, end - start), limit, hosts);
            start = end + 1;
        }
        else if (list[end] == '[' || list[end] == ']')
            in_brackets = list[end] == '[';
    }
    return hosts;
}

std::string fold_numbers(std::vector<std::uint32_t> numbers)
{
    std::sort(numbers.begin(), numbers.end());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    Strings digits;
    for (const std::uint32_t number : numbers)
        digits.push_back(std::to_string(number));
    std::vector<Numbered> sorted;
    for (const std::string& text : digits)
        sorted.push_back(take_apart(text));
    return fold_ranges(sorted);
}

} // namespace swhy
