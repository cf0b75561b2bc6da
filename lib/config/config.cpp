#include "config/config.h"

#include "base/file.h"
#include "base/format.h"
#include "config/built_in.h"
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

std::string_view key_of(std::string_view line)
{
    return trim(line.substr(0, line.find('=')));
}

// Also as YAML or a shell would have it.
bool sets_mode(std::string_view line)
{
    const std::string_view start = trim(line);
    return lower(start.substr(0, start.find_first_of("=: \t"))) == "mode";
}

// TOML forbids `netif = "fabric"` beside [netif.aliases], yet both are natural to write.
std::string with_netif_as_table(std::string_view text)
{
    Strings lines;
    bool top_level = true;
    for (const std::string_view line : split(text, '\n')) {
        top_level = top_level && !trim(line).starts_with('[');
        const std::size_t equals = line.find('=');
        const bool is_netif = top_level && equals != line.npos && key_of(line) == "netif";
        lines.push_back(is_netif ? format("netif.default {}", line.substr(equals)) : std::string(line));
    }
    return join(lines, "\n");
}

// Blanks the line, or the last before it that holds anything. A table's keys go with its header, since they
// would otherwise pass for another table's. A mode that was being set is taken as the one that harms no job.
void drop_line(Strings& lines, std::size_t index)
{
    while (index > 0 && (index >= lines.size() || trim(lines[index]).empty()))
        --index;
    const auto is_header = [](const std::string& line) { return trim(line).starts_with('['); };
    const std::string harmless_mode = "mode = \"record\"";
    const std::string line = std::exchange(lines[index], "");
    if (line != harmless_mode && sets_mode(line)) {
        for (std::size_t above = index; above-- > 0 && !is_header(lines[above]);)
            if (sets_mode(lines[above]))
                lines[above].clear();
        lines[index] = harmless_mode;
    }
    while (is_header(line) && ++index < lines.size() && !is_header(lines[index]))
        lines[index].clear();
}

// One slip must not undo the rest of the file, such as a mode that keeps swhy away from jobs.
std::optional<Value> salvage(std::string_view text)
{
    constexpr int most_lines = 20;
    const auto views = split(text, '\n');
    Strings lines(views.begin(), views.end());
    for (int dropped = 0; dropped <= most_lines; ++dropped) {
        auto parsed = parse_toml(with_netif_as_table(join(lines, "\n")));
        if (Value* document = std::get_if<Value>(&parsed))
            return std::move(*document);
        drop_line(lines, static_cast<std::size_t>(std::max(std::get<Problem>(parsed).line, 1) - 1));
    }
    return std::nullopt;
}

// The parser's own words for `store = /shared` do not say what to do.
std::string explain_slip(const Problem& slip, std::string_view text)
{
    const auto lines = split(text, '\n');
    const auto index = static_cast<std::size_t>(slip.line - 1);
    const std::string_view line = index < lines.size() ? lines[index] : "";
    const std::string_view value = trim(after(line, "=", "#"));
    const std::string mended = format("{} = \"{}\"", key_of(line), value);
    const auto parses = [](std::string_view toml) { return std::holds_alternative<Value>(parse_toml(toml)); };
    if (value.starts_with("\u201c") || value.starts_with("\u201d") || value.starts_with("\u2018"))
        return "these quotes are curly; use straight ones (\")";
    const bool is_bare = !value.empty() && value.find_first_of("\"'[{") == value.npos;
    if (!is_bare || parses(trim(line)) || !parses(mended))
        return printable(slip.message);
    if (lower(value) == "true" || lower(value) == "false")
        return format("write {} in lower case", value);
    return format("text needs quotes, as in {}", printable(clip(mended, 100)));
}

// As much of it as can be read.
std::optional<Value> read_document(std::string_view text, Config& config)
{
    auto parsed = parse_toml(text);
    if (Value* document = std::get_if<Value>(&parsed))
        return std::move(*document);
    const Problem slip = std::get<Problem>(parsed);
    parsed = parse_toml(with_netif_as_table(text));
    if (Value* document = std::get_if<Value>(&parsed))
        return std::move(*document);
    auto rest = salvage(text);
    config.problems.push_back(locate(config, {slip.line, format("{}; {}", explain_slip(slip, text),
                                                                rest ? "the lines that can be read apply"
                                                                     : "the whole file is ignored")}));
    return rest;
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

// A line that is added at the file's end lands in its last table, and any name can be an alias.
void check_stray_keys(const Value& document, Config& config, std::vector<Problem>& problems)
{
    const Value& aliases = document["netif"]["aliases"];
    for (const char* key : {"mode", "netif", "runtime_check", "spool", "store", "support_group"})
        if (config.netif.aliases.erase(key) > 0)
            problems.push_back({aliases[key].line,
                                format("{} is under [netif.aliases]; move it above the first table", key)});
    const auto turns_mode_down = [](const Value& table) { return is_lesser_mode(table["mode"]); };
    bool stray_mode = turns_mode_down(aliases) || turns_mode_down(document["netif"]);
    for (const char* key : row_tables) {
        const auto& rows = document[key].items();
        stray_mode = stray_mode || std::any_of(rows.begin(), rows.end(), turns_mode_down);
    }
    if (stray_mode && config.mode == Mode::on)
        config.mode = Mode::record;
}

void check_values(const Value& document, Config& config, std::vector<Problem>& problems)
{
    const Config defaults;
    const auto need_absolute = [&](const char* key, std::string& path, const std::string& fallback) {
        if (path.starts_with('/') || path == fallback)
            return;
        problems.push_back({document[key].line, format("{} must be an absolute path, such as \"/{}\"", key,
                                                       printable(clip(path, 60)))});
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
        return config;
    }
    if (text.starts_with("\xef\xbb\xbf"))
        text.remove_prefix(3);
    const auto document = read_document(text, config);
    if (!document)
        return config;
    auto problems = decode_strictly(*document, config);
    check_values(*document, config, problems);
    check_stray_keys(*document, config, problems);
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
    if (!path.empty() || text.error().code != ENOENT)
        config.problems.push_back(text.error().message + "; the defaults apply");
    return config;
}

Config load_default_config()
{
    const char* path = std::getenv("SWHY_CONF");
    return load_config(path ? path : "");
}

} // namespace swhy
