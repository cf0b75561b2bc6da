#!/usr/bin/env bats
# Steps that are over before they have a watcher, and watchers that start while their step runs.
# shellcheck disable=SC2016,SC2030,SC2031 # Each test has a $JOB of its own.

load helpers
load faults

setup_file() { cluster_up --required --journal; }

records() { jq -s "$1" "$STORE"/*/*/*/"$JOB"/*.r0.[0-9]*.json; }
has_records() { [[ $(records length 2>/dev/null) == "$1" ]]; }
entries() { on "$1" journalctl -q -o cat -t swhy "SWHY_JOB=$JOB" "_UID=$(as "$2" id -u)" SWHY_EVENT=completed | wc -l; }
has_entries() { (($(entries "$1" "$2") == $3)); }

@test "each of two users' runs of brief steps has all its records, as its own user" {
    local script='for _ in {1..12}; do srun true; done' first
    JOB_USER=bob submit -N2 "$script"
    first=$JOB
    run_job -N2 --netif='en*' "$script"
    eventually 20 has_records 24
    assert_equal "$(records 'all(.phase == "ended" and .tasks[0].end.code == 0 and .memory.job_limit > 0
        and .variables.SWHY_IFACE == "ens5" and [.runtime.programs[].path] == ["/usr/bin/true"])')" true
    eventually 20 has_entries n2 alice 12
    assert_cause none

    JOB=$first
    eventually 20 has_records 24
    eventually 20 has_entries n2 bob 12
    assert_equal "$(stat -c %u "$STORE"/*/*/*/"$JOB"/* | sort -u)" "$(as bob id -u)"
    # One courier sends for both, and _UID decides who may read an entry.
    assert_equal "$(on n2 journalctl -q -o json -t swhy | jq -s 'map(select(.SWHY_OWNER)) | all(._UID == .SWHY_OWNER)')" true
    assert_nothing_left
}

@test "a record too long for a datagram reaches the journal whole, as its owner's" {
    run_job -w n1 'long=$(printf %015000d 0); R_HOME=$long R_LIBS=$long R_LIBS_SITE=$long R_LIBS_USER=$long srun true $(yes "${long::500}" | head -n 30)'
    eventually 20 has_records 1
    eventually 20 has_entries n1 alice 2
    on n1 journalctl -q -o cat --output-fields=SWHY_RECORD "SWHY_JOB=$JOB" SWHY_STEP=0 >sent
    (($(wc -c <sent) > 65536))
    assert_equal "$(jq -c . sent | md5sum)" "$(records '.[0]' | jq -c . | md5sum)"
}

@test "a brief step that exits 0 still shows its child's crash or OOM kill" {
    run_job --mem=30M 'srun sh -c "crash segv; true"; echo end'
    assert_equal "$(records '.[0].deaths[0].fault.function')" '"merge_results"'
    for tracer in true false; do
        configure "tracer = $tracer"
        run_job --mem=30M 'srun sh -c "hog 100; true"'
        assert_verdict '.cause | .kind == "oom.limit" and .process == "hog" and .step == "0"'
    done
}

@test "a watcher that starts late is no part of the job" {
    local watcher
    alice 'srun -w n2 sh -c "echo \$SLURM_JOB_ID >id; until [ -e go ]; do sleep 0.1; done; exit 3"' 3>&- &
    eventually 30 has_spooled n2 1
    watcher=$(on n2 'ls /var/spool/swhy/*/running')
    refute_matches "$(cat "/proc/$watcher/cgroup")" '/(job|step)_'
    assert_matches "$(cat "/proc/$watcher/status")" '^Uid:(\s+0){4}$'
    touch go
    wait $! || true
    JOB=$(<id)
    assert_cause task.exit n2
    refute_matches "$(records '.[].runtime.programs[].path')" swhy-
}

# The script runs this in the background, and ends while its watcher cannot run.
end_script_unwatched() {
    local watcher
    rm -f ready go
    submit -w n1 "$1 & sleep 3; touch ready; until [ -e go ]; do sleep 0.1; done"
    eventually 60 test -e ready
    eventually 30 has_spooled n1 "$2"
    watcher=$(on n1 "cd /var/spool/swhy/*/running && grep -rl '\"step\":\"batch\"' *" | cut -d/ -f1)
    kill -STOP "$watcher"
    touch go
    wait_job || true
    kill -CONT "$watcher"
    eventually 30 has_spooled n1 0
}

@test "a watcher that is held up at the script's end still finds the work that was left behind" {
    end_script_unwatched 'srun sleep 100' 2
    assert_cause cancel.script-ended
    assert_cause_names 'step 0'
    assert_verdict '.cause.confidence == "likely"'
    end_script_unwatched 'while :; do :; done' 1
    assert_cause cancel.script-ended
    end_script_unwatched 'sleep 100' 1
    assert_cause none
    configure 'tracer = false'
    end_script_unwatched 'srun sleep 100' 2
    refute_matches "$(job_output)" 'swhy:.*cancelled'
}

@test "no user can write to the courier" {
    submit -w n1 'srun true; touch ready; until [ -e go ]; do srun true; done'
    eventually 30 test -e ready
    is_refused() { as_on bob n1 'logger --socket-errors=on -d -u /run/swhy-n1.socket x 2>&1' | grep -q 'Permission denied'; }
    eventually 30 is_refused
    touch go
}

@test "with contain_spank, brief and long steps have their records" {
    (($(slurm_release | tr -d .) >= 2405)) || skip "needs Slurm 24.05"
    cluster_up --required --slurm-conf SlurmdParameters=config_overrides,contain_spank
    run_job -N2 'srun true; srun sleep 1; srun crash segv'
    eventually 20 has_records 6
    assert_cause task.crash
    assert_nothing_left
}
