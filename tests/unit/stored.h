// A store in a scratch folder, and records to put into it.
#pragma once

#include "base/json.h"
#include "store/layout.h"
#include "store/write.h"
#include "swhy/swhy.h"
#include "tests/unit/unit.h"

#include <unistd.h>

namespace swhy::test {

inline constexpr UnixMillis new_year = 1'767'225'600'000;

// A traced step of one task, which ran for a minute and ended as given.
inline Record make_record(std::uint32_t job, std::string step = "batch", std::string node = "n1",
                          Ending end = {})
{
    Record record{.key = {.owner = geteuid(),
                          .cluster = "unit",
                          .job = job,
                          .step = std::move(step),
                          .node = std::move(node),
                          .started = new_year},
                  .phase = Phase::ended,
                  .elapsed = 60,
                  .job_name = "work"};
    record.job_nodes = record.step_nodes = record.key.node;
    record.submission = Submission{.at = new_year - 1000, .host = "login"};
    record.traced = true;
    end.at = record.elapsed;
    record.tasks.push_back({.pid = 100, .program = "solver", .end = end});
    return record;
}

inline Record make_array_task(std::uint32_t array, std::uint32_t index, std::string node, Ending end = {})
{
    Record record = make_record(array + 1 + index, "batch", std::move(node), end);
    record.key.array_job = array;
    record.key.array_task = index;
    record.key.started += index * 60'000;
    return record;
}

// The same, submitted and run later.
inline Record later(Record record, UnixMillis by)
{
    record.key.started += by;
    record.submission->at += by;
    return record;
}

class TestStore {
public:
    TestStore()
    {
        config.store = scratch.path("store");
        EXPECT(make_folders(config.store));
        context = swhy_new(
            scratch.write("swhy.toml", format("store = \"{}\"\njournal = false\n", config.store)).c_str());
        swhy_set(context, "slurm", "off");
        swhy_set(context, "cluster", "unit");
    }
    TestStore(const TestStore&) = delete;
    ~TestStore() { swhy_free(context); }

    // Returns the file's path.
    std::string put(const Record& record, const std::optional<std::string>& text = std::nullopt) const
    {
        const RecordKey& key = record.key;
        EXPECT(store::write(config, key, text.value_or(serialize(record)), is_healthy(record)));
        const std::uint32_t id = store::family_of(key);
        return format("{}/{}/{}/{}/{}/{}", config.store, key.owner, key.cluster, id / 1000, id,
                      store::file_name(key, is_healthy(record)));
    }

    static Value take(swhy_answer* answer)
    {
        Value object = parse_json(swhy_answer_json(answer)).value_or({});
        swhy_answer_free(answer);
        return object;
    }
    Value explain(const char* job) const { return take(swhy_explain(context, job)); }

    Scratch scratch;
    Config config;
    swhy_context* context = nullptr;
};

} // namespace swhy::test
