#!/usr/bin/env bats
# The command with accounting: jobs without records, requeues, and jobs that slurmctld has forgotten.
# shellcheck disable=SC2016

load helpers
load reading

setup_file() { cluster_up --accounting --no-conf --without-plugin n3; }

accounting_says() { [[ $(on login sacct -nXP -j "$JOB" -o state) == "$1" ]]; }

# The answer for $JOB from a controller that no longer knows it.
once_forgotten() {
    install -D -m 755 /dev/stdin bin/scontrol <<<$'#!/bin/sh\necho Invalid job id >&2; exit 1'
    alice "PATH=$WORK/bin:\$PATH swhy --json $JOB"
}
forgotten_says() { once_forgotten | jq -en "input | $1" >/dev/null; }

@test "with no store, records go home; accounting is asked only for what they lack" {
    submit -w n1 'crash segv'
    local crashed=$JOB
    submit -w n1 'sleep 60'
    wait_running
    on login scancel "$JOB"
    wait_job
    eventually 20 accounting_says 'CANCELLED by 0'
    count_calls sacct
    assert_equal "$(alice "PATH=$WORK/bin:\$PATH swhy --json $crashed" | jq -r .cause.kind)" task.crash
    assert_equal "$(cat calls)" ''
    run alice "PATH=$WORK/bin:\$PATH swhy $JOB"
    assert_output 'cancelled by root'
    assert_matches "$(cat calls)" "--jobs=$JOB"
    alice 'test -d ~/.local/state/swhy'
    JOB_USER=root JOB=$crashed assert_verdict '.steps[0].outcome == "failed"'
}

@test "a job with line breaks in its name is whole, from the queue, the controller and accounting" {
    local name=$'two\n\nlines'
    submit -w n3 --hold -J "$name" 'exit 3'
    assert_equal "$(alice swhy --json --name 'two*lines' | jq -r .job)" "$JOB"
    assert_equal "$(alice swhy --json "$JOB" | jq -r .name)" "$name"
    on login scontrol release "$JOB"
    has_true_row() { [[ $(on login sacct -nXP -j "$JOB" -o state,jobname) == "FAILED|$name" ]]; }
    eventually 30 has_true_row
    assert_equal "$(once_forgotten | jq -r .name,.cause.kind)" "$name"$'\ntask.exit'
}

@test "accounting alone tells a failed dependency from its owner's scancel" {
    submit -w n1 'sleep 2; exit 1'
    local first=$JOB
    submit --dependency="afterok:$first" --kill-on-invalid-dep=yes true
    local dependent=$JOB
    submit --dependency="afterok:$first" true
    alice scancel "$JOB"
    eventually 30 forgotten_says '.cause.summary == "cancelled by alice" and .cause.advice == []'
    JOB=$dependent eventually 30 forgotten_says ".cause | (.summary | test(\"dependency\")) and .confidence == \"likely\" and (.advice[0] | test(\"swhy $first\"))"
}

@test "without records, a log is found behind a line break, and a guess at its path is called one" {
    install -d -m 777 $'two\nlines'
    run_job -w n3 -D "$WORK/"$'two\nlines' 'echo "error: no input"; exit 1'
    assert_cause_names 'error: no input'
    run_job -w n3 -o 'my run.log' 'echo "error: no input"; exit 1'
    eventually 30 forgotten_says '[.cause.evidence[], .missing[]] | any(test("error: no input|does not keep its path"))'
}

@test "the list shows an array's cause when its tasks ended in several ways" {
    submit -w n1 --mem=50M --array=0-3 'case $SLURM_ARRAY_TASK_ID in 0) exit 3 ;; 1) sleep 60 ;; *) crash segv ;; esac'
    tasks_left() { [[ $(on login squeue -hr -j "$JOB" -o %K) == 1 ]]; }
    eventually 30 tasks_left
    on login scancel "${JOB}_1"
    wait_job
    run alice COLUMNS=80 swhy list --limit=1
    assert_output '2 of 3 failures: crash crashed with SIG'
}

@test "tasks that Slurm erased when they were cancelled are counted, and are to be rerun" {
    submit -w n1 --hold --export=NONE --array=2-14:3 '[ $SLURM_ARRAY_TASK_ID != 8 ]'
    alice scancel "${JOB}_[5,11]"
    alice scontrol release "$JOB"
    wait_job
    local whole='.rerun == "--array=5,8,11" and (.cause.summary | startswith("2 of 5 tasks were cancelled, and 1 failed"))'
    assert_verdict "$whole"
    eventually 30 forgotten_says "$whole"
    run alice swhy "${JOB}_5"
    assert_output 'probably cancelled while waiting'
    run alice swhy --no-slurm "$JOB"
    assert_output '1 of 3 known tasks failed'
}

@test "erased tasks count under --name, and in the list of failed jobs" {
    for _ in 1 2; do
        submit -w n1 -J erased --hold --array=1-3 true
        alice scancel "${JOB}_2"
        alice scontrol release "$JOB"
        wait_job
    done
    assert_matches "$(alice swhy --json --name=erased | jq -r .cause.summary)" '^2 of 6 jobs did not finish'
    assert_equal "$(alice swhy list --failed --limit=1 -n -o job | xargs)" "$JOB"
}

# cancel_the_rest NODE TASKS: task 1 runs and fails; the others are cancelled by their indexes.
cancel_the_rest() {
    rm -f begun go
    submit -w "$1" "--array=1,$2%1" 'touch begun; until [ -e go ]; do sleep 0.1; done; exit 1'
    eventually 20 test -e begun
    alice scancel "${JOB}_[$2]"
    touch go
    wait_job
}

@test "an array stays one when all its waiting tasks are cancelled by their indexes" {
    says() { eventually 20 assert_verdict "$1" && eventually 30 forgotten_says "$1"; }
    local first='.cause.kind == "task.exit" and .groups[0].indexes == "1"'
    cancel_the_rest n1 2-6
    says "$first"' and .rerun == "--array=1-6" and .groups[1].summary == "cancelled by alice"'
    # Accounting has the indexes only if it wrote the row before the cancellation.
    cancel_the_rest n1 3,4,9
    says "$first"' and (.rerun == "--array=1,3-4,9" or (.warnings[0].summary | startswith("3 more tasks")))'
    cancel_the_rest n3 2-6
    says "$first"' and (.rerun == "--array=1-6" or (.warnings[0].summary | startswith("other tasks")))'
}

@test "accounting's outdated row of an array's waiting tasks counts no task twice" {
    submit -w n1 --array=1-6%1 'sleep 60'
    is_accounted() { [[ $(on login sacct -nXP -j "$JOB" -o state | sort | xargs) == 'PENDING RUNNING' ]]; }
    eventually 20 is_accounted
    # This sacct lags: it repeats its first answer to each question.
    install -D -m 755 /dev/stdin bin/sacct <<'END'
#!/bin/sh
answer=$0.$(echo "$*" | cksum | tr -d ' ')
[ -s "$answer" ] || PATH=${PATH#*:} sacct "$@" >"$answer" || { rm "$answer"; exit 1; }
cat "$answer"
END
    chmod 777 bin
    forgotten_says '[.groups[].indexes] | sort == ["1", "2-6"]'
    rm bin/scontrol
    alice scancel "${JOB}_2"
    lagging_says() { alice "PATH=$WORK/bin:\$PATH swhy --json $JOB" | jq -en "input | $1"; }
    eventually 30 lagging_says '[.groups[].indexes] | sort == ["1", "2", "3-6"]'
}

@test "who cancelled one step is named" {
    submit -w n1 'srun sh -c "touch begun; exec sleep 60"'
    eventually 20 test -e begun
    alice scancel "$JOB.0"
    wait_job
    eventually 20 assert_cause_names 'step 0 was cancelled by alice'
}

# For some seconds slurmdbd has such a row for a job that it first heard of through a step, or by its end.
@test "a row that accounting made up for root tells who cancelled, but not whose the job is" {
    submit -w n1 --array=1-2 'sleep 60'
    eventually 30 accounting_says $'RUNNING\nRUNNING'
    on login scancel "$JOB"
    wait_job
    eventually 20 accounting_says $'CANCELLED by 0\nCANCELLED by 0'
    mkdir bin forgotten
    cat >bin/sacct <<END
#!/bin/bash
set -o pipefail
$(type -P sacct) "\$@" | awk -F '\037' -v 'OFS=\037' '
    NR == 1 { for (i = 1; i <= NF; i++) at[\$i] = i }
    \$2 == "$JOB" { \$1 = \$2; \$3 = 0; \$4 = "root"; \$at["WorkDir"] = ""; \$at["JobName"] = "allocation" } { print }'
END
    printf '#!/bin/sh\nexec %s show job 60000000\n' "$(type -P scontrol)" >forgotten/scontrol
    chmod 755 bin/* forgotten/*
    run alice "PATH=$WORK/bin:\$PATH swhy ${JOB}_2"
    assert_output 'cancelled by root'
    refute_output 'several owners'
    run alice "PATH=$WORK/bin:$WORK/forgotten:\$PATH swhy ${JOB}_1"
    assert_output 'cancelled by root'
}

@test "a requeued job is told by its latest attempt" {
    submit -w n1 '[ -n "$SLURM_RESTART_COUNT" ] || sleep 60; exit 4'
    wait_running
    on login scontrol requeue "$JOB"
    eventually 30 job_is PENDING
    assert_cause cancel.requeued
    restart_now
    wait_job
    assert_verdict '.cause.kind == "task.exit" and .restart == 1 and .earlier_attempts[0].cause.kind == "cancel.requeued"'
}

@test "a job that was requeued and then cancelled is not said to start again" {
    submit -w n1 'sleep 60'
    wait_running
    on login scontrol requeue "$JOB"
    eventually 30 job_is PENDING
    alice scancel "$JOB"
    eventually 30 accounting_says "CANCELLED by $(alice id -u)"
    assert_cause_names 'requeued, and then cancelled' 'alice cancelled it after that'
    # For some seconds, accounting has only a stand-in for the second attempt.
    eventually 30 forgotten_says '.cause.summary == "requeued, and then cancelled" and .cause.advice == []'
}

@test "without records, and once slurmctld has forgotten the job, accounting and the log answer" {
    submit -w n3 -J bare --array=1-3 --mem=100M '[ $SLURM_ARRAY_TASK_ID != 2 ] || exec hog 400'
    wait_job
    assert_verdict '.cause.kind == "oom.limit" and .rerun == "--array=2"'
    eventually 20 accounting_says $'COMPLETED\nOUT_OF_MEMORY\nCOMPLETED'
    mkdir bin
    # What scontrol says after MinJobAge.
    printf '#!/bin/sh\nexec %s show job 60000000\n' "$(type -P scontrol)" >bin/scontrol
    printf '#!/bin/sh\n' >bin/squeue
    chmod 755 bin/*
    run alice "export PATH=$WORK/bin:\$PATH; swhy --json $JOB; swhy --json --name=bare"
    assert_equal "$(jq -r '.cause.kind + " " + .rerun' <<<"$output" | xargs)" 'oom.limit --array=2 oom.limit --array=2'
}

@test "accounting answers for a job without records, and a controller that is down is soon given up" {
    submit --hold true
    alice scancel "$JOB"
    eventually 30 on login "sacct -nXPj $JOB -o User,State | grep -q 'alice|CANCELLED'"
    cluster stop slurmctld
    run alice swhy --json "$JOB"
    cluster start slurmctld 3>&-
    assert_success
    assert_equal "$(jq -r .cause.kind <<<"$output")" cancel.requested
    assert_output "Slurm's view: .* 1\.5 s"
}
