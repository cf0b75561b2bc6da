# shellcheck shell=bash disable=SC2016,SC2154
# For the tests of jobs that wait in the queue.

reason_is() { [[ $(on login squeue -h -j "$JOB" -o %r | sort -u) == "$1"* ]]; }

# waits_for REASON SBATCH-OPTION...
waits_for() { submit "${@:2}" true && eventually 30 reason_is "$1"; }

# The commands in the advice that match a pattern.
advised() { verdict '.cause.advice[]' | grep -oP '`\K[a-z][^`]+(?=`)' | grep -- "$1"; }

# follow PATTERN: runs the advised command that matches, after which the job must complete.
follow() {
    local command
    command=$(advised "$1") || fail "No advice matches: $1" "$(verdict .cause)" || return
    as "${JOB_USER:-alice}" "$command" && wait_job && assert_equal "$(job_state | sort -u)" COMPLETED
}
