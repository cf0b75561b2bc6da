#include "config/config.h"

#include "base/file.h"
#include "base/format.h"
#include "config/built_in.h"
#include "config/salvage.h"
#include "config/toml.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace swhy {

EnumNames enum_names(Mode)
{
    static constexpr std::string_view names[] = {"on", "record", "off"};
    return names;
}

EnumNames enum_names(RuntimeCheck)
{
    static constexpr std::string_view names[] = {"warn", "block", "off"};
    return names;
}

static void describe(Fields& field, PartitionConfig& partition)
{
    field("mode", partition.mode)("netif", partition.netif)("runtime_check", partition.runtime_check);
}

static void describe(Fields& field, NetifConfig& netif)
{
    field("default", netif.fallback)("aliases", netif.aliases);
    field("exclude", netif.exclude)("variables", netif.variables);
}

static void describe(Fields& field, Config& config)
{
    field("store", config.store)("spool", config.spool)("spool_mib_per_user", config.spool_mib_per_user);
    field("support_group", config.support_group)("keep_days", config.keep_days);
    field("wide_step_nodes", config.wide_step_nodes)("healthy_steps", config.healthy_steps);
    field("mode", config.mode)("runtime_check", config.runtime_check)("tracer", config.tracer);
    field("journal", config.journal)("record_variables", config.record_variables);
    field("partition", config.partitions)("runtime", config.runtime_rows);
    field("variable", config.variable_rows)("signature", config.signature_rows);
    if ((*field.source())["netif"].is_object())
        field("netif", config.netif);
    else
        field("netif", config.netif.fallback);
}

namespace {

constexpr const char* row_tables[] = {"runtime", "variable", "signature"};

// What the parser cannot know: that `journal = no` would be just as wrong with quotes.
std::string objection_to(const Value& line)
{
    Config scratch;
    for (const Problem& problem : decode_strictly(line, scratch)) {
        if (const std::size_t end = problem.message.find(", not "); end != std::string::npos)
            return problem.message.substr(0, end);
        if (contains(problem.message, "did you mean"))
            return problem.message + " And text needs quotes";
    }
    return {};
}

bool is_lesser_mode(const Value& value)
{
    return parse_enum<Mode>(value.text()).value_or(Mode::on) != Mode::on;
}

bool has_unknown_mode(const Value& table)
{
    if (!table["mode"].is_null())
        return !parse_enum<Mode>(table["mode"].text());
    const auto is_misspelt_mode = [](const Value::Member& member) {
        return is_lesser_mode(member.value) && closest(member.name, {"mode"});
    };
    return std::any_of(table.members().begin(), table.members().end(), is_misspelt_mode);
}

bool holds_lesser_mode(const Value& value)
{
    const auto in_member = [](const Value::Member& member) { return holds_lesser_mode(member.value); };
    return is_lesser_mode(value["mode"]) ||
           std::any_of(value.items().begin(), value.items().end(), holds_lesser_mode) ||
           std::any_of(value.members().begin(), value.members().end(), in_member);
}

// A mode belongs at the top, or directly under [partition.NAME].
bool has_stray_mode(const Value& document)
{
    const auto is_stray = [](const Value::Member& table) {
        if (table.name != "partition" || !table.value.is_object())
            return holds_lesser_mode(table.value);
        const auto is_too_deep = [](const Value::Member& partition) {
            return partition.value["mode"].is_null() && holds_lesser_mode(partition.value);
        };
        return is_lesser_mode(table.value["mode"]) ||
               std::any_of(table.value.members().begin(), table.value.members().end(), is_too_deep);
    };
    return std::any_of(document.members().begin(), document.members().end(), is_stray);
}

// Any name can be an alias, so decoding does not see that these are misplaced.
void check_stray_keys(const Value& document, Config& config, std::vector<Problem>& problems)
{
    const Value& aliases = document["netif"]["aliases"];
    for (const std::string_view key : top_level_keys) {
        const Value& stray = aliases[key];
        if (stray.is_null())
            continue;
        config.netif.aliases.erase(std::string(key));
        std::erase_if(problems, [&](const Problem& of_type) { return of_type.line == stray.line; });
        problems.push_back(
            {stray.line, format("{} is under [netif.aliases]; move it above the first table", key)});
    }
}

void check_values(const Value& document, Config& config, std::vector<Problem>& problems)
{
    const Config defaults;
    const auto need_absolute = [&](const char* key, std::string& path, const std::string& fallback) {
        if (path.starts_with('/') || path == fallback)
            return;
        const std::string hint = path.starts_with('~') || path.starts_with('$')
                                     ? "; ~ and variables are not filled in"
                                     : format(", such as \"/{}\"", printable(clip(path, 60)));
        problems.push_back({document[key].line, format("{} must be an absolute path{}", key, hint)});
        path = fallback;
    };
    if (has_unknown_mode(document))
        config.mode = Mode::record;
    for (auto& [name, partition] : config.partitions)
        if (has_unknown_mode(document["partition"][name]))
            partition.mode = Mode::record;
    need_absolute("store", config.store, defaults.store);
    need_absolute("spool", config.spool, defaults.spool);
    for (const char* key : row_tables)
        if (!document[key].is_null() && !document[key].is_array())
            problems.push_back({document[key].line, format("start each {0} with [[{0}]]", key)});
}

template <class T>
T for_partition(const Config& config, std::string_view name, std::optional<T> PartitionConfig::*setting,
                const T& fallback)
{
    const auto found = config.partitions.find(running_partition(name));
    return found == config.partitions.end() ? fallback : (found->second.*setting).value_or(fallback);
}

} // namespace

std::string_view running_partition(std::string_view listed)
{
    return listed.substr(0, listed.find(','));
}

Mode Config::mode_in(std::string_view partition) const
{
    return for_partition(*this, partition, &PartitionConfig::mode, mode);
}

std::string Config::netif_in(std::string_view partition) const
{
    return for_partition(*this, partition, &PartitionConfig::netif, netif.fallback);
}

RuntimeCheck Config::runtime_check_in(std::string_view partition) const
{
    return for_partition(*this, partition, &PartitionConfig::runtime_check, runtime_check);
}

std::string locate(const Config& config, const Problem& problem)
{
    return format("{}:{}: {}", config.path, problem.line, problem.message);
}

Value built_in_rows(const char* table_text, std::string_view key)
{
    const auto parsed = parse_toml(table_text);
    const Value* table = std::get_if<Value>(&parsed);
    return table ? (*table)[key] : Value();
}

Config parse_config(std::string_view text, const std::string& path)
{
    Config config;
    config.path = path;
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        config.problems.push_back(path + ":1: the file is saved as UTF-16; save it as UTF-8");
        std::string narrow(text.substr(2));
        std::erase(narrow, '\0');
        if (const Salvaged read = salvage_toml(narrow, objection_to);
            read.lost_mode || holds_lesser_mode(read.document))
            config.mode = Mode::record;
        return config;
    }
    if (text.starts_with("\xef\xbb\xbf"))
        text.remove_prefix(3);
    const Salvaged read = salvage_toml(text, objection_to);
    if (read.slip)
        config.problems.push_back(locate(config, *read.slip));
    auto problems = decode_strictly(read.document, config, top_level_keys);
    config.netif.variables_line = read.document["netif"]["variables"].line;
    check_values(read.document, config, problems);
    check_stray_keys(read.document, config, problems);
    if (config.mode == Mode::on && (read.lost_mode || has_stray_mode(read.document)))
        config.mode = Mode::record;
    std::stable_sort(problems.begin(), problems.end(),
                     [](const Problem& a, const Problem& b) { return a.line < b.line; });
    for (const Problem& problem : problems)
        config.problems.push_back(locate(config, problem));
    return config;
}

Config load_config(const std::string& path)
{
    const std::string file = path.empty() ? built_in::config_file : path;
    const auto text = read_file(file);
    if (text)
        return parse_config(*text, file);
    Config config;
    config.unreadable = !path.empty() || text.error().code != ENOENT;
    if (config.unreadable)
        config.problems.push_back(text.error().message + "; the defaults apply");
    return config;
}

Config load_default_config()
{
    const char* path = std::getenv("SWHY_CONF");
    return load_config(path ? path : "");
}

} // namespace swhy
