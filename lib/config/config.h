// swhy.toml. Loading never fails: what is wrong is listed, and the rest applies.
#pragma once

#include "base/fields.h"

#include <functional>

namespace swhy {

enum class Mode { on, record, off };
enum class RuntimeCheck { warn, block, off };
EnumNames enum_names(Mode);
EnumNames enum_names(RuntimeCheck);

struct PartitionConfig {
    std::optional<Mode> mode;
    std::optional<std::string> netif;
    std::optional<RuntimeCheck> runtime_check;
};

struct NetifConfig {
    std::string fallback; // `netif = "SPEC"`, or `default` under [netif].
    StringMap aliases;
    Strings exclude;   // Names, globs or CIDRs that `auto` never picks.
    Strings variables; // The runtimes' variables that the site's default sets.
    int variables_line = 0;
};

struct Config {
    std::string path;        // The file that was read; empty if there was none.
    bool unreadable = false; // There should be a file, so the defaults may not be what the site chose.
    Strings problems;        // Each "FILE:LINE: what is wrong; the likely fix".

    std::string store; // Empty: ~/.local/state/swhy of each job's owner.
    std::string spool = "/var/spool/swhy";
    std::uint32_t spool_mib_per_user = 64;
    std::string support_group;
    std::uint32_t keep_days = 90;
    std::uint32_t wide_step_nodes = 64;
    std::uint32_t healthy_steps = 64;
    Mode mode = Mode::on;
    RuntimeCheck runtime_check = RuntimeCheck::warn;
    bool tracer = true;
    bool journal = true;
    Strings record_variables; // Globs, added to the allow-list.
    NetifConfig netif;
    std::map<std::string, PartitionConfig, std::less<>> partitions;

    // The site's [[runtime]], [[variable]] and [[signature]] rows, which decode_table() reads.
    Value runtime_rows;
    Value variable_rows;
    Value signature_rows;

    Mode mode_in(std::string_view partition) const;
    std::string netif_in(std::string_view partition) const;
    RuntimeCheck runtime_check_in(std::string_view partition) const;
};

// Older Slurm names all that a job asked for in SLURM_JOB_PARTITION, and first the one that it runs in.
std::string_view running_partition(std::string_view listed);

// An empty `path` is the system's file, which need not exist.
Config load_config(const std::string& path);
// As the command finds it: through SWHY_CONF, else the system's file.
Config load_default_config();
Config parse_config(std::string_view text, const std::string& path);

// A line that is added at the file's end lands in its last table, where these do not belong.
inline constexpr std::string_view top_level_keys[] = {
    "healthy_steps",  "journal", "keep_days",          "mode",  "netif",         "record_variables",
    "runtime_check",  "spool",   "spool_mib_per_user", "store", "support_group", "tracer",
    "wide_step_nodes"};

template <class Row>
struct Table {
    std::vector<Row> rows; // The site's first, so that they win.
    Strings problems;      // As in Config.
};

std::string locate(const Config& config, const Problem& problem);
Value built_in_rows(const char* table_text, std::string_view key);

// A row with a fault is left out. `problem_of` may find one in a row that is well formed.
template <class Row>
Table<Row> decode_table(const Value& rows, const Config& config,
                        const std::function<std::string(const Row&)>& problem_of = nullptr)
{
    Table<Row> table;
    for (const Value& item : rows.items()) {
        Row row{};
        auto problems = decode_strictly(item, row, top_level_keys);
        if (std::string problem = problems.empty() && problem_of ? problem_of(row) : ""; !problem.empty())
            problems.push_back({item.line, std::move(problem)});
        for (const Problem& problem : problems)
            table.problems.push_back(locate(config, problem));
        if (problems.empty())
            table.rows.push_back(std::move(row));
    }
    return table;
}

} // namespace swhy
