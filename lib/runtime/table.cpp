#include "runtime/table.h"

#include "base/format.h"
#include "config/built_in.h"

#include <algorithm>
#include <fnmatch.h>

namespace swhy::runtime {
namespace {

const Runtime* find_row(const std::vector<Runtime>& rows, Strings Runtime::*patterns, std::string_view path)
{
    const std::string name(base_name(path));
    for (const Runtime& row : rows)
        for (const std::string& pattern : row.*patterns)
            if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
                return &row;
    return nullptr;
}

// Spares `srun true` and most other steps the parsing.
bool may_be_built_in(std::string_view name)
{
    const auto end = std::find_if(name.begin(), name.end(), [](unsigned char c) { return !std::isalpha(c); });
    return end != name.begin() && contains(built_in::runtimes, "\"" + std::string(name.begin(), end));
}

std::string row_problem(const Runtime& row, const Strings& known)
{
    if (row.name.empty())
        return "a [[runtime]] row needs a name";
    if (row.programs.empty() && row.libraries.empty())
        return format(
            "[[runtime]] \"{}\" needs programs or libraries; a row replaces the whole built-in row of "
            "its name",
            printable(row.name));
    const auto is_needed = [&](const std::string& name) { return lower(name) == lower(row.needs); };
    if (!row.needs.empty() && std::none_of(known.begin(), known.end(), is_needed))
        return format("[[runtime]] \"{}\" needs {}", printable(row.name), no_such_runtime(row.needs, known));
    return "";
}

} // namespace

std::string no_such_runtime(std::string_view name, const Strings& known)
{
    const auto meant = closest(name, known);
    return format("\"{}\", which is no runtime; {}", printable(clip(name, 60)),
                  meant ? format("did you mean \"{}\"?", printable(*meant)) : "add a [[runtime]] row for it");
}

void describe(Fields& field, VersionSource& source)
{
    field("file", source.file)("after", source.after);
}

void describe(Fields& field, Runtime& runtime)
{
    field("name", runtime.name)("programs", runtime.programs)("libraries", runtime.libraries);
    field("on_path", runtime.on_path);
    field("scripted", runtime.scripted)("versions", runtime.versions)("ask", runtime.ask);
    field("chosen_by", runtime.chosen_by)("agree", runtime.agreement)("needs", runtime.needs);
    field("needs_at_least", runtime.needs_at_least);
}

const Table<Runtime>& Runtimes::table() const
{
    if (table_)
        return *table_;
    auto own = decode_table<Runtime>(built_in_rows(built_in::runtimes, "runtime"), config_).rows;
    Strings known;
    for (const Value& item : config_.runtime_rows.items())
        known.push_back(item["name"].text());
    for (const Runtime& row : own)
        known.push_back(row.name);
    auto loaded = decode_table<Runtime>(config_.runtime_rows, config_,
                                        [&](const Runtime& row) { return row_problem(row, known); });
    std::move(own.begin(), own.end(), std::back_inserter(loaded.rows));
    Strings names;
    std::erase_if(loaded.rows, [&](const Runtime& row) {
        const bool replaced = contains(names, row.name);
        names.push_back(row.name);
        return replaced;
    });
    for (Runtime& row : loaded.rows)
        if (row.on_path.empty() && !row.programs.empty())
            row.on_path = {row.programs.front()};
    return table_.emplace(std::move(loaded));
}

const Runtime* Runtimes::named(std::string_view name) const
{
    for (const Runtime& row : rows())
        if (lower(row.name) == lower(name))
            return &row;
    return nullptr;
}

const Runtime* Runtimes::for_program(std::string_view path) const
{
    if (config_.runtime_rows.items().empty() && !may_be_built_in(base_name(path)))
        return nullptr;
    return find_row(rows(), &Runtime::programs, path);
}

const Runtime* Runtimes::for_library(std::string_view path) const
{
    return find_row(rows(), &Runtime::libraries, path);
}

bool Runtimes::is_site_library(std::string_view path) const
{
    const Value::Array& site_rows = config_.runtime_rows.items();
    const Runtime* row = site_rows.empty() ? nullptr : for_library(path);
    return row && std::any_of(site_rows.begin(), site_rows.end(),
                              [&](const Value& item) { return item["name"].text() == row->name; });
}

} // namespace swhy::runtime
