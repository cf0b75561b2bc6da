#!/usr/bin/env bats
# Steps that start or end in unusual ways: from outside the job, with a prolog, in the wrong folder, through MPI.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

WAITS='touch "started-$SLURM_JOB_ID"; until [ -e go ]; do sleep 0.1; done'

@test "a step that srun --jobid starts belongs to its job" {
    submit -J host "$WAITS"
    eventually 30 test -e "started-$JOB"
    run alice srun --jobid "$JOB" --overlap crash segv
    touch go
    wait_job
    assert_verdict '.cause.summary == "it completed, though step 0 failed"'
    assert_equal "$(verdict .cause.kind "$JOB.0")" task.crash
    assert_equal "$(alice swhy --no-slurm --json --name host | jq -r .job)" "$JOB"
}

@test "such a step in an array's task belongs to that task, and hides no other" {
    submit --array=3-4 "$WAITS"
    # The last task has the array's own id.
    local first=$((JOB + 1)) id
    for id in "$first" "$JOB"; do
        eventually 30 test -e "started-$id"
        run alice srun --jobid "$id" --overlap crash segv
    done
    touch go
    wait_job
    ask() { alice swhy --no-slurm --json "$1" | jq -r '.job + " " + .cause.kind'; }
    assert_equal "$(ask "$first.0")" "${JOB}_3 task.crash"
    assert_equal "$(ask "${JOB}_4.0")" "${JOB}_4 task.crash"
    assert_equal "$(ask "${JOB}_3.0")" "${JOB}_3 task.crash"
    assert_equal "$(ask "${JOB}_3")" "${JOB}_3 none"
    assert_equal "$(alice swhy list -n -o job | grep -c "^ *$JOB\\(_\\|\\b\\)")" 1
}

@test "such a step is not why its job failed, and ends when its job does" {
    submit --mem=100M "$WAITS; sleep 1; exit 1"
    eventually 30 test -e "started-$JOB"
    run alice srun --jobid "$JOB" --overlap hog 400
    run alice srun --jobid "$JOB" --overlap sh -c 'touch go; exec sleep 99'
    refute_output 'Somebody cancelled'
    wait_job
    assert_cause task.exit
    assert_verdict '.warnings[0] | .kind == "oom.limit" and (.evidence[0] | test("from outside"))'
    assert_equal "$(verdict .cause.kind "$JOB.0")" oom.limit
    assert_equal "$(verdict .cause.summary "$JOB.1")" 'the job ended while step 1 ran'
}

@test "such a step belongs to the attempt in which it ran" {
    submit --requeue "[ -n \"\$SLURM_RESTART_COUNT\" ] || srun true; $WAITS"
    eventually 30 test -e "started-$JOB"
    alice scontrol requeue "$JOB"
    eventually 30 job_is PENDING
    rm "started-$JOB"
    restart_now
    eventually 200 test -e "started-$JOB"
    run alice srun --jobid "$JOB" --overlap crash segv
    touch go
    wait_job
    assert_verdict '.restart == 1 and (.earlier_attempts | length) == 1 and .warnings[0].kind == "task.crash"'
}

@test "a heterogeneous job is found by its first part's name" {
    submit -J first -n1 : -J second -n1 'het-srun true : true'
    wait_job
    assert_equal "$(alice swhy --json --name first | jq -r .job)" "$JOB"
}

@test "a part that runs out of memory is told to double its own request" {
    run_job -n1 --mem=100M : -n1 --mem=150M 'srun --het-group=1 hog 400'
    assert_equal "$(verdict '.cause.advice[0]')" "--mem=300M, in the options of part $JOB+1."
    run_job -n1 --mem-per-cpu=100M : -n1 -c2 --mem-per-cpu=70M 'srun --het-group=1 -c2 hog 400'
    assert_equal "$(verdict '.cause.advice[0]')" "--mem-per-cpu=140M, in the options of part $JOB+1."
}

@test "a step's memory advice fits the job and the option" {
    run_job --mem=150M 'srun --mem=100M hog 400'
    assert_cause_names '^srun --mem=200M, .* the job has 150 MiB, and then needs more too'
    run_job -N1 -n2 --mem=1000M 'srun -n1 --exact --mem-per-cpu=100M hog 500'
    assert_cause_names 'mem-per-cpu.* the job has 1000 MiB\.'
}

@test "a task prolog that fails is not taken for the program" {
    printf '#!/bin/sh\nexit 2\n' >prolog && chmod 755 prolog
    run_job 'srun --task-prolog=$PWD/prolog hostname'
    assert_cause_names 'a task prolog failed' 'exited with code 2' 'never started'
    run_job 'srun --task-prolog=$PWD/prolog hostname 2>/dev/null'
    assert_cause_names 'a task prolog failed'
    run_job 'srun --task-prolog=/absent hostname'
    assert_cause_names 'a task prolog failed'
    run_job 'srun --task-epilog=$PWD/prolog hostname'
    assert_verdict '.cause.kind == "none" and .warnings[0].summary == "a task epilog failed"'
}

@test "a working folder that the node lacks is told" {
    run_job 'srun --chdir=/absent cat input'
    assert_verdict '.warnings[0] | (.summary | test("used /tmp")) and (.evidence[0] | test("/absent"))'
}

@test "an input file that the batch script cannot read is named" {
    run_job --input=absent true
    assert_cause storage.output n1
    assert_cause_names 'input file could not be read' "$WORK/absent: No such file"
    install -m 600 /dev/null roots
    run_job --input=roots true
    assert_cause_names "$WORK/roots: Permission denied"
    run_job --input=absent --array=1-4 true
    refute_matches "$(verdict)" 'output file could not be made'
    assert_cause_names "$WORK/absent"
}

@test "an srun that makes a job of its own is not only blamed on missing records" {
    run_job 'unset "${!SLURM_@}"; srun false'
    assert_verdict '.missing[0] | test("made a job of its own")'
    assert_equal "$(verdict .cause.summary $((JOB + 1)) | cut -d' ' -f1-5)" 'false exited with code 1'
}

@test "a session's exit code is told as that of its last command" {
    run alice 'echo "echo \$SLURM_JOB_ID >id; ls /absent" | srun bash -l'
    JOB=$(<id)
    wait_job
    assert_cause_names 'exited with code 2' 'last command typed'
    run alice 'salloc sh -c "echo \$SLURM_JOB_ID >id; srun true; exit 3"'
    JOB=$(<id)
    wait_job
    assert_cause_names 'code 3' 'salloc passes on'
    run_job 'srun bash -c "exit 3"'
    refute_matches "$(verdict .cause)" typed
}

@test "an allocation's last step that ends with its srun is told" {
    run alice "salloc sh -c 'srun sh -c \"touch started; exec sleep 99\" & until [ -e started ]; do sleep 0.1; done; echo \$SLURM_JOB_ID >id'"
    JOB=$(<id)
    wait_job
    assert_verdict '.cause.summary == "it completed, though Slurm ended step 0"'
}

@test "a rank that aborts with code 0, or leaves without MPI_Finalize, is no cancellation and no success" {
    local netif=--netif=198.51.100.0/24
    run_job -N3 "$netif" 'mpirun ranks abort'
    assert_verdict '[.cause, .warnings[]] | any(.[].evidence[]; test("MPI_ABORT was invoked on rank 1"))'
    assert_verdict '.cause.kind != "none" or .warnings[0].summary == "a rank aborted an MPI program"'
    run_job -N3 "$netif" 'mpirun ranks leave'
    # A rank that loses this one can abort before mpirun has noticed.
    if grep -q improperly "slurm-$JOB.out"; then
        assert_cause_names 'process rank 1' 'without calling MPI_Finalize'
    else
        assert_cause_names 'only lost a peer' MPI_Finalize
    fi
    need_pmix
    # Open MPI 5 prints nothing of the abort, and now and then this rank is killed first, or another fails first.
    abort_is_told() {
        run_job -N3 "$netif" "$1 --mpi=pmix ranks abort" &&
            verdict "$2"' | .evidence[]' | grep -qE 'invoked on rank 1|Task 1 on n2 exited'
    }
    eventually 30 abort_is_told srun .cause
    assert_cause task.exit
    # Here the step may have been cancelled on purpose, as far as the script shows.
    eventually 30 abort_is_told 'trap "exit 0" EXIT; timeout 60 srun' '.warnings[]'
}

@test "a rank that fails is named, and not the ranks that lose it" {
    for _ in 1 2 3; do
        run_job -N3 --netif=198.51.100.0/24 'mpirun ranks status'
        assert_equal "$(verdict .cause.summary)" 'ranks exited with code 7 on n2'
    done
}

@test "a session that is idle until its time limit is told to ask for more time" {
    local shell
    alice mkfifo keys
    alice "python3 -c 'import pty; pty.spawn(\"srun -t1 -J shell --mem=50M --pty bash --norc\".split())' 0<>keys" &>/dev/null &
    shell=$!
    alice 'salloc --kill-command -t1 -J idle --mem=50M sleep 200' &>/dev/null || true
    wait "$shell" || true
    JOB=$(on login squeue -h -t all -n shell -o %i)
    wait_job
    assert_verdict '.cause.summary == "time limit, idle at a shell\u0027s prompt"'
    assert_cause_names 'more --time'
    JOB=$(on login squeue -h -t all -n idle -o %i)
    assert_cause_names 'still needed the allocation'
}

@test "ranks that dial a dead rank until the time limit are no network fault" {
    need_pmix
    local how jobs=()
    for how in fault status leave; do
        submit -t1 -N3 --netif=198.51.100.0/24 "srun --mpi=pmix ranks $how"
        jobs+=("$JOB")
    done
    for JOB in "${jobs[@]}"; do
        wait_job "$JOB" 200
        assert_verdict '.cause.kind | startswith("net.") | not'
    done
    JOB=${jobs[0]}
    assert_cause task.crash n2
}

@test "an srun that is cancelled, by nobody known, is told that a closed terminal does that" {
    alice 'exec srun sh -c "echo \$SLURM_JOB_ID >id; exec sleep 99"' &>/dev/null &
    eventually 20 test -s id
    JOB=$(<id)
    alice scancel "$JOB"
    wait $! || true
    wait_job
    assert_cause_names 'a terminal that closes ends its srun too'
}

@test "a task that died in a step that still runs is named by what it had become" {
    submit -N1 -n2 'srun sh -c "[ \$SLURM_PROCID = 0 ] && exec sleep 99; exec crash segv"'
    eventually 30 assert_verdict '.warnings[0].summary | startswith("crash crashed")'
    assert_equal "$(verdict '.warnings[0].advice[]')" "\`swhy $JOB.0\` says more."
    assert_matches "$(verdict '.cause.advice + .warnings[0].advice' "$JOB.0")" 'For a backtrace'
    eventually 60 assert_verdict '.warnings[0] | .summary == "stalled since crash failed on \(.node)" and (.advice[0] | test("scancel"))'
}
