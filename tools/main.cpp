// The swhy command: finds the subcommand and parses its arguments. The only file that includes CLI11.
#include "base/format.h"
#include "tools/command.h"
#include "tools/screen.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <clocale>
#include <cstdio>

namespace swhy::tool {
namespace {

std::string long_name(const Option& option)
{
    return std::string(after(option.names, "--"));
}

std::string full_name(const Subcommand& command)
{
    return command.name.empty() ? "swhy" : "swhy " + command.name;
}

const Subcommand* command_named(std::string_view name)
{
    for (const Subcommand& command : commands())
        if (command.name == name)
            return &command;
    return nullptr;
}

bool takes_value(std::string_view word)
{
    for (const Subcommand& command : commands())
        for (const Option& option : command.options)
            for (const std::string_view name : split(option.names, ','))
                if (name == word && !option.value.empty())
                    return true;
    return false;
}

// Takes the subcommand's name out of `words`. Options may come before it.
const Subcommand* take_command(Strings& words)
{
    for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
        if (word->starts_with('-')) {
            if (takes_value(*word) && ++word == words.end())
                break;
            continue;
        }
        if (*word == "help") {
            words.erase(word);
            words.emplace_back("--help");
            return take_command(words);
        }
        const Subcommand* command = word->empty() ? nullptr : command_named(*word);
        if (!command)
            break;
        words.erase(word);
        return command;
    }
    return command_named("");
}

void print_help(const Subcommand& command)
{
    const auto entry = [](const std::string& term, const std::string& text) {
        labelled(format("{:<21}", term), text, Style::plain);
    };
    print_line(format("Usage: {} [OPTION]... {}", full_name(command), command.arguments));
    if (command.name.empty())
        print_line("       swhy COMMAND [OPTION]... [ARGUMENT]...");
    blank_line();
    paragraph(command.summary, 0);
    if (command.name.empty()) {
        print_line("\nCommands:");
        std::map<std::string, std::string> sorted;
        for (const Subcommand& other : commands())
            if (!other.name.empty())
                sorted[other.name] = other.summary.substr(0, other.summary.find(". "));
        for (const auto& [name, summary] : sorted)
            entry(name, summary.ends_with('.') ? summary.substr(0, summary.size() - 1) : summary);
    }
    print_line("\nOptions:");
    for (const Option& option : command.options) {
        const std::string letter = option.names.starts_with("--") ? "   " : option.names.substr(0, 3);
        entry(format("{} --{}{}{}", letter, long_name(option), option.value.empty() ? "" : "=", option.value),
              option.help);
    }
    entry("    --json", "Print JSON");
    entry("-h, --help", "Print this help");
    if (command.name.empty())
        entry("-V, --version", "Print the release");
    print_line("\nSee swhy(1).");
}

void pass_through(const Strings& words, Call& call)
{
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            call.command.assign(word + 1, words.end());
            return;
        }
        if (*word == "--json" || *word == "--help" || *word == "-h")
            call.options[*word == "--json" ? "json" : "help"] = "";
        else
            call.arguments.push_back(*word);
    }
}

// Returns what is wrong, if anything is.
std::string parse(const Subcommand& command, const Strings& words, Call& call)
{
    std::vector<Option> options = command.options;
    options.insert(options.end(), {{"--json"}, {"-h,--help"}, {"-V,--version"}});
    CLI::App app;
    app.set_help_flag();
    app.allow_extras();
    Strings known;
    for (const Option& option : options) {
        known.push_back("--" + long_name(option));
        (option.value.empty() ? app.add_flag(option.names) : app.add_option(option.names))
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }
    // CLI11 would read "--name=" as lacking its value, and take the next word for it.
    const auto end = std::find(words.begin(), words.end(), "--");
    for (auto word = words.begin(); word != end; ++word)
        if (word->ends_with('=') && contains(known, word->substr(0, word->size() - 1)))
            return format("{} needs a value", word->substr(0, word->size() - 1));
    try {
        app.parse(Strings(std::make_reverse_iterator(end), words.rend()));
    }
    catch (const CLI::ArgumentMismatch& error) {
        return format("{} needs a value",
                      std::string_view(error.what()).substr(0, std::string_view(error.what()).find(':')));
    }
    catch (const CLI::Error& error) {
        return error.what();
    }

    for (const Option& option : options)
        if (const auto& given = app.get_option("--" + long_name(option))->results(); !given.empty())
            call.options[long_name(option)] = option.value.empty() ? "" : given.back();
    call.arguments = app.remaining();
    for (const std::string& word : call.arguments)
        if (word.starts_with('-') && word != "-") {
            const auto meant = closest(word.substr(0, word.find('=')), known);
            return format("unknown option {}{}", word, meant ? format("; did you mean {}?", *meant) : "");
        }
    if (end != words.end())
        call.arguments.insert(call.arguments.end(), end + 1, words.end());
    if (call.has("help") || call.has("version"))
        return "";
    if (call.arguments.size() < command.fewest)
        return format("{} needs {}", full_name(command), command.arguments);
    if (call.arguments.size() > command.most)
        return format("unexpected argument \"{}\"", call.arguments[command.most]);
    return "";
}

int run_command(const Subcommand& command, Call& call)
{
    for (const Option& option : command.options) {
        if (option.setting.empty() || !call.has(long_name(option)))
            continue;
        const std::string value = option.value.empty() ? option.sets : call.options[long_name(option)];
        if (const char* refusal = swhy_set(call.context, option.setting.c_str(), value.c_str())) {
            complain(format("--{}: {}", long_name(option), printable(refusal)));
            return SWHY_BAD_CALL;
        }
    }
    // The doctor reports these itself.
    if (const char* problems = swhy_config_problems(call.context); problems && command.name != "doctor")
        complain(problems);
    swhy_on_progress(call.context, show_progress, nullptr);
    return command.run(call);
}

int start(Strings words)
{
    const Subcommand* command = take_command(words);
    if (!command)
        return SWHY_BAD_CALL;
    Call call;
    if (command->passes_through)
        pass_through(words, call);
    else if (const std::string fault = parse(*command, words, call); !fault.empty()) {
        complain(format("{}{} See {} --help.", printable(fault), fault.ends_with('?') ? "" : ".",
                        full_name(*command)));
        return SWHY_BAD_CALL;
    }
    call.json = call.has("json");
    if (call.has("help")) {
        print_help(*command);
        return SWHY_OK;
    }
    if (call.has("version")) {
        print_line(format("swhy {}", swhy_version()));
        return SWHY_OK;
    }
    const std::unique_ptr<swhy_context, decltype(&swhy_free)> context(swhy_new(nullptr), swhy_free);
    call.context = context.get();
    return run_command(*command, call);
}

} // namespace
} // namespace swhy::tool

int main(int count, char** arguments)
{
    // Text is printed as UTF-8 whatever the locale, so its width must be reckoned that way too.
    if (!std::setlocale(LC_CTYPE, "C.UTF-8"))
        std::setlocale(LC_CTYPE, "");
    const int status = swhy::tool::start({arguments + std::min(count, 1), arguments + count});
    if (std::fflush(stdout) == 0 && !std::ferror(stdout))
        return status;
    std::perror("swhy: cannot write the answer");
    return SWHY_FAILED;
}
