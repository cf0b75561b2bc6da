# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034,SC2154
# For bats: "load helpers", then write shell sessions. docs/testing.md lists what is here.

source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"
FIXTURES=$CLUSTER_SOURCE/fixtures
SWHY_TOML=$CLUSTER_ETC/swhy.toml

cluster() { "$CLUSTER_SOURCE/cluster" "$@"; }

## One cluster per file, one folder per test. A file may define any of these four anew.

setup_file() { cluster_up; }
teardown_file() { cluster_down; }
setup() { begin_test; }
teardown() { end_test; }

# cluster_up [OPTION]...: as "cluster up". Called again, it replaces the cluster.
cluster_up() {
    if [[ -z ${SWHY_PREFIX-} && " $* " != *" --no-plugin "* && " $* " != *" --prefix "* ]]; then
        fail "Set SWHY_PREFIX to where swhy is installed." || return
    fi
    export CLUSTER_OWNER=${CLUSTER_OWNER:-$$}
    cluster_down
    cluster up --owner "$CLUSTER_OWNER" "$@" || return
    if [[ -n ${WORK-} ]]; then begin_test; fi
}

cluster_down() {
    cd / && cluster down --owner "${CLUSTER_OWNER:-$$}"
}

owns_cluster() { [[ $(cat "$CLUSTER_DIR/owner" 2>/dev/null) == "${CLUSTER_OWNER:-$$}" ]]; }

# Enters $WORK, a new shared folder that everyone may write to. Commands on every host start in it.
begin_test() {
    WORK=$CLUSTER_DIR/work/$BATS_TEST_NUMBER
    owns_cluster || return 0 # the test boots its own
    mkdir -p "$WORK" && chmod 755 "${WORK%/*}" && chmod 777 "$WORK" && cd "$WORK" || return
    umask 022
    if [[ -f $SWHY_TOML ]]; then cp "$SWHY_TOML" "$BATS_TEST_TMPDIR/swhy.toml"; fi
}

# Cancels what the test left running, restores swhy.toml, and fails if a node was drained.
end_test() {
    owns_cluster || return 0
    [[ -n ${BATS_TEST_COMPLETED-}${BATS_TEST_SKIPPED-} ]] || show_logs
    cd / || return
    if [[ -f $BATS_TEST_TMPDIR/swhy.toml ]]; then install -m 644 "$BATS_TEST_TMPDIR/swhy.toml" "$SWHY_TOML"; fi
    # shellcheck disable=SC2016
    on login 'jobs=$(squeue -ho %A); [ -z "$jobs" ] || scancel -Q $jobs'
    eventually 30 queue_is_empty
    assert_no_drain
}

show_logs() {
    tail -n 20 "$WORK"/slurm-*.out 2>/dev/null || true
    grep -hE 'error|swhy' "$CLUSTER_LOGS"/slurmd-*.log | tail -n 15 || true
}

## Commands. One argument is a line for bash; several are a command and its arguments.

# as_on USER HOST COMMAND...
as_on() {
    local user=$1 host=$2
    shift 2
    (($# > 1)) || set -- bash -c "$1"
    # Descriptor 3 is bats's own, and it waits for whoever holds it.
    cluster run "$host" --user "$user" -- "$@" 3>&-
}

as() { as_on "$1" login "${@:2}"; }  # as USER COMMAND...: on the login host
alice() { as_on alice login "$@"; }  # alice COMMAND...
on() { as_on root "$1" "${@:2}"; }   # on HOST COMMAND...: as root

on_nodes() {
    local node
    for node in "${NODES[@]}"; do on "$node" "$@" || return; done
}

# configure LINE...: swhy.toml becomes the store and these lines, until the test ends.
configure() { printf '%s\n' "store = \"$STORE\"" "$@" >"$SWHY_TOML"; }

## Jobs. They are alice's unless JOB_USER says otherwise; $JOB is the last one submitted.

# submit [SBATCH-OPTION]... SCRIPT: SCRIPT is the body of a bash script. $BEFORE runs first, in the same shell.
submit() {
    local script
    script=$(mktemp "$PWD/job-XXXX.sh")
    printf '#!/bin/bash\n%s\n' "${*: -1}" >"$script"
    chmod 755 "$script"
    JOB=$(as "${JOB_USER:-alice}" bash -c "${BEFORE-}"$'\n''sbatch --parsable "$@"' bash "${@:1:$#-1}" "$script") || return
    JOB=${JOB##*$'\n'}
}

# run_job [SBATCH-OPTION]... SCRIPT: submits and waits.
run_job() { submit "$@" && wait_job; }

job_state() { on login squeue -h -t all -j "${1:-$JOB}" -o %T; }
job_exit_code() { on login scontrol -o show job "${1:-$JOB}" | grep -oP ' ExitCode=\K\S+'; }
job_output() { without_cgroup_noise <"slurm-${1:-$JOB}.out"; }
job_is() { [[ $(job_state "${2:-$JOB}") == "$1" ]]; }
job_has_left() { [[ -z $(on login squeue -h -j "$1" -o %i) ]]; }
queue_is_empty() { [[ -z $(on login squeue -h -o %i) ]]; }
wait_running() { eventually 30 job_is RUNNING "${1:-$JOB}"; }

# wait_job [JOB [SECONDS]]: until it has left the queue, and its last records have had time to arrive.
wait_job() {
    eventually "${2:-120}" job_has_left "${1:-$JOB}" || return
    within 1 no_step_is_watched || true
}

# restart_now: for a requeued $JOB. slurmd refuses one that comes back within the second of its end.
restart_now() { sleep 2 && on login scontrol update "JobId=$JOB" StartTime=now; }

# processes_on HOST...: their ids.
processes_on() {
    local path
    read -r path <"$CLUSTER_DIR/cgroups"
    find "${@/#/$path/}" -name cgroup.procs -exec cat {} + 2>/dev/null | sort -u || true
}

no_step_is_watched() { ! processes_on "${NODES[@]}" | xargs -r ps -o comm= -p | grep -q '^swhy'; }

# verdict [JQ-FILTER [JOB]]: from swhy --json.
verdict() {
    local json
    json=$(as "${JOB_USER:-alice}" swhy --json "${2:-$JOB}") && jq -r "${1:-.}" <<<"$json"
}

## Assertions

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# eventually SECONDS COMMAND...
eventually() { within "$@" || fail "Not within $1 s: ${*:2}"; }

assert_equal() { [[ $1 == "$2" ]] || fail "Expected: $2" "But got:  $1"; }
assert_matches() { grep -qE -- "$2" <<<"$1" || fail "No line matches: $2" "$1"; }
refute_matches() { ! grep -qE -- "$2" <<<"$1" || fail "A line matches: $2" "$1"; }

# After bats's "run". Patterns are extended regular expressions.
assert_status() { ((status == $1)) || fail "Exit status $status, not $1:" "$output"; }
assert_success() { assert_status 0; }
assert_failure() { ((status != 0)) || fail "It succeeded:" "$output"; }
assert_output() { assert_matches "$output" "$1"; }
refute_output() { refute_matches "$output" "$1"; }

# assert_verdict JQ-CONDITION: about $JOB.
assert_verdict() {
    local json
    json=$(verdict) || return
    jq -e "$1" <<<"$json" >/dev/null || fail "Not true of job $JOB: $1" "$(jq 'del(.steps)' <<<"$json")"
}

# assert_cause KIND [NODE]
assert_cause() { assert_verdict ".cause.kind == \"$1\"${2:+ and .cause.node == \"$2\"}"; }

# assert_cause_names PATTERN...: each matches somewhere in the cause.
assert_cause_names() {
    local cause pattern
    cause=$(verdict '.cause | .. | scalars') || return
    for pattern; do assert_matches "$cause" "$pattern" || return; done
}

assert_no_drain() {
    local drained
    drained=$(on login sinfo -h -N -p main -t drain -o '%N %T %E') || return
    [[ -z $drained ]] || fail "Drained:" "$drained"
}

## What a test needs beyond Slurm

# need_env NAME...: installs these environments of envs.tsv into $ENVS, or skips the test.
need_env() {
    local result=0
    "$PROJECT/scripts/install-envs" "$@" || result=$?
    ((result != 3)) || skip "needs $* from conda-forge; install micromamba, mamba or conda"
    return $result
}

need_program() { PATH=$SYSTEM_PATH type -P "$1" >/dev/null || skip "needs $1"; }
has_pmix() { on login 'srun --mpi=list 2>&1 | grep -q pmix'; }
need_pmix() { has_pmix || skip "this Slurm was built without PMIx"; }
cgroup_version() { if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then echo 2; else echo 1; fi; }
slurm_release() { on login sinfo --version | grep -oE '[0-9]+\.[0-9]+' | head -n 1; }
