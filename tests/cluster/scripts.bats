#!/usr/bin/env bats
# Everyday batch scripts whose end says something else than what happened in them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

@test "a program that fails at the end of a script that exits with 0 is a warning" {
    local script
    for script in 'python3 -c 1/0; echo finished' 'python3 -c 1/0 2>&1 | tee log.txt'; do
        run_job "$script"
        assert_verdict '.cause.kind == "none" and .cause.summary == "it completed, though python3 failed"'
        assert_verdict '.warnings[0] | .kind == "task.exit" and (.advice[0] | test("pipefail"))'
        refute_matches "$(job_output)" '^swhy: '
    done
    run_job 'pyhton3 train.py; echo finished'
    assert_verdict '.cause.summary == "it completed, though a command was not found"'
    assert_verdict 'any(.warnings[0].evidence[]; test("pyhton3"))'
    run_job 'crash segv; echo finished'
    assert_verdict '.cause.summary == "it completed, though crash died of SIGSEGV"'
}

@test "a failure long before the script's end is a warning if the log bears it out" {
    local case
    for case in 'python3 failed|ZeroDivisionError|python3 -c 1/0 & python3 -c "import time; time.sleep(1.5)" & wait' \
        'python3 failed|ZeroDivisionError|(cd /; python3 -c 1/0; exit $?); ls absent; sleep 1.5' \
        'python3 failed|ZeroDivisionError|python3 -c 1/0; seq 500; sleep 1.5' \
        'gzip failed|reads.gz: No such|zcat reads.gz | wc -l; sleep 1.5' \
        'cp failed|model.pt|cp model.pt saved.pt; echo finished' \
        'a command was not found|module: |module load gcc; sleep 1.5'; do
        run_job "${case#*|*|}"
        assert_equal "$(verdict .cause.summary)" "it completed, though ${case%%|*}"
        assert_matches "$(alice swhy "$JOB" | xargs -d '\n' | tr -s ' ')" "Note .*$(cut -d '|' -f 2 <<<"$case")"
        assert_equal "$(alice swhy list --json | jq -r '.jobs[0].cause.summary')" "$(verdict .cause.summary)"
    done
    run_job -J astray 'cd /scratch/absent; echo finished'
    assert_equal "$(alice swhy --json --name astray)" "$(alice swhy --json "$JOB")"
    assert_verdict '.warnings[0].evidence[0] | test("cd: /scratch/absent")'
    run_job -o job.out --open-mode=append 'cd /scratch/absent; true'
    run_job -o job.out --open-mode=append true
    assert_verdict '.warnings == []'
}

@test "another command's complaint is not taken for the message of a program whose errors went elsewhere" {
    local line
    for line in 'mkdir /tmp' 'module load gcc'; do
        run_job "$line; python3 -c 1/0 2>errors.log"
        assert_verdict '.cause | .process == "python3" and .confidence == "likely"'
        assert_cause_names 'any file that the script sends' "last line.*${line%% *}: "
    done
    for line in 'finished with 0 errors' 'epoch 2 train error: 0.7'; do
        run_job "echo $line; python3 -c 1/0 2>errors.log"
        assert_cause_names 'any file that the script sends' "last line.*$line"
    done
    for line in 'echo falling back' true; do
        run_job "python3 -c 'import torchx' || $line; python3 -c 1/0 2>errors.log"
        assert_verdict '.cause.confidence == "likely" and .warnings == []'
        assert_cause_names 'may be an earlier one' 'any file that the script sends'
        refute_matches "$(verdict .cause)" 'lacks that package'
    done
    run_job 'python3 -c 1/0 || echo falling back; python3 -c "import torchx"'
    assert_verdict '.cause | .confidence == "confirmed" and (.advice[0] | test("lacks that package"))'
    run_job 'set -e; cd /scratch/absent'
    assert_cause_names 'cd: /scratch/absent' 'that line of the script'
}

@test "the first program to fail is named beside the one that ended the script" {
    local script
    for script in 'python3 -c "{}[7]"; python3 -c 1/0' 'python3 -c "{}[7]"; python3 -c 1/0; echo finished' \
        'python3 -c "{}[7]"; sleep 1; srun python3 -c 1/0' \
        'python3 -c "{}[7]" & sleep 1.5; echo "ValueError: row skipped"; wait $! || exit 1'; do
        run_job "$script"
        assert_verdict 'any(.warnings[]; (.summary | test("python3 .* earlier")) and (.evidence[0] | test("KeyError: 7")))'
    done
    run_job 'for n in 0 0 1; do python3 -c "1/$n" && break; done'
    assert_verdict '.warnings | length == 1'
    run_job 'python3 -c "import torchx" || sleep 1.5; echo "no results"; exit 1'
    refute_matches "$(verdict .cause)" 'lacks that package'
    assert_matches "$(verdict '.warnings[0].advice[]')" 'lacks that package'
    for script in 'python3 -c 1/0' 'grep -q absent /etc/passwd; python3 -c 1/0' '(python3 -c 1/0; exit $?)' \
        'python3 -c "while True: print(1)" | head -n 2; python3 -c 1/0'; do
        run_job "$script"
        assert_verdict '.warnings == []'
    done
}

@test "a failure well after an OOM kill that the script got past is told with its error" {
    local launcher
    for launcher in '' srun; do
        run_job --mem=100M "$launcher hog 400 || sleep 1.5; $launcher python3 -c 1/0"
        assert_cause oom.limit
        assert_cause_names 'until python3 exited with code 1' ZeroDivisionError
        refute_matches "$(verdict tojson)" 'not what ended the job'
        run_job --mem=100M "$launcher hog 400"
        refute_matches "$(verdict .cause)" 'went on'
    done
}

@test "a script that waits for the helper that it stopped is told why it failed" {
    run_job 'sleep 100 & sleep 0.5; kill $!; wait $!'
    assert_cause_names 'stops a helper on purpose'
}

@test "a script that lacks the shell functions of a login is told how to get them" {
    local last
    run_job 'set -e; conda activate ml'
    assert_cause_names 'conda is not on PATH' 'conda\.sh'
    run_job 'set -e; module load gcc'
    assert_cause_names 'module is not on PATH' 'bash -l'
    for last in true 'python3 -c "import torchx"'; do
        run_job "conda activate ml; $last"
        assert_verdict '.warnings[0].advice[0] | test("conda.sh")'
    done
}

@test "a real conda that refuses to activate gets advice that works" {
    local hook='eval "$(conda shell.bash hook)"' path="set -e; PATH=$ENVS/conda/condabin:\$PATH"
    need_env conda
    run_job "$path; conda activate base"
    assert_cause_names 'conda init' 'conda shell\.bash hook'
    run_job "$path; $hook; conda activate base; echo \$CONDA_PREFIX"
    assert_verdict '.cause.summary == "nothing went wrong" and .warnings == []'
    assert_matches "$(job_output)" "^$ENVS/conda$"
}

@test "a program that failed without a word in the log is named, and success is only likely" {
    run_job 'python3 -c 1/0 2>errors.log & wait; sleep 1.5'
    assert_verdict '.cause | .kind == "none" and .confidence == "likely" and (.evidence[0] | test("python3.*code 1"))'
    run_job --array=0-1 'python3 -c "1/(1-$SLURM_ARRAY_TASK_ID)" 2>errors.log; sleep 1.5'
    assert_cause_names "In ${JOB}_1: python3"
    run_job 'grep -q absent /etc/passwd; true'
    assert_verdict '.cause | .confidence == "confirmed" and .evidence == []'
}

@test "a tool's answer, a quiet probe and a needless tidying are no failures" {
    local script
    for script in 'grep -q absent /etc/passwd; echo finished' 'absent-tool 2>/dev/null || true' \
        'python3 -c 1/0 2>/dev/null || sleep 1.5; echo "mean error 0.03"' 'rm old.tmp; mkdir /tmp; true' \
        'cp cache.dat . 2>/dev/null || true' 'python3 -c "while True: print(1)" | head -n 2'; do
        run_job "$script"
        assert_verdict '.cause.summary == "nothing went wrong" and .warnings == []'
    done
}

@test "a line that failed before the program did is a warning, and is not told twice" {
    local line
    for line in 'module load python' 'cd /scratch/absent'; do
        run_job "$line"$'\n''python3 -c "import torchx"'
        assert_cause_names torchx
        assert_verdict ".warnings[0].evidence[0] | test(\"line 2: ${line%% *}: \")"
    done
    run_job 'set -e; module load python'
    assert_verdict '.warnings == []'
    run_job 'module load python; echo no errors'
    assert_verdict 'any(.warnings[0].evidence[]; test("module: command not found"))'
}

@test "grep's answer and a reader that stops early are explained under set -e" {
    run_job 'set -e; count=$(grep -c absent /etc/passwd)'
    assert_cause_names 'when nothing matches' '\|\| true'
    run_job 'set -e; echo "ValueError: row skipped"; echo done; grep -q absent /etc/passwd'
    assert_cause_names 'is: done' 'Earlier, .*ValueError'
    run_job 'set -eo pipefail; yes | head -n 1'
    assert_cause_names SIGPIPE 'as head does'
}

@test "what a trap's tools complain of afterwards is not quoted as the error" {
    local launcher
    for launcher in '' 'srun -w n2'; do
        run_job -N2 "set -e; trap 'ls /nonexistent || true' EXIT; $launcher python3 -c 'raise ValueError(7)'"
        assert_cause_names 'ValueError: 7'
        assert_verdict 'any(.cause.evidence[]; test("nonexistent")) | not'
    done
}

@test "a step that its script left behind was cancelled by nobody" {
    run_job 'srun sh -c "touch started; exec sleep 100" & until [ -e started ]; do sleep 0.1; done; sleep 1; exit 1'
    assert_verdict '.cause.kind == "task.exit" and any(.consequences[]; .kind == "cancel.script-ended")'
    JOB=$JOB.0 eventually 10 assert_cause cancel.script-ended
    run alice swhy "$JOB.0"
    assert_output 'Slurm +says of the whole job: FAILED'
}

@test "a job that takes its time over a cancellation is ending, not running" {
    submit 'trap "until [ -e go ]; do sleep 0.1; done" TERM; touch started; sleep 100 & wait'
    eventually 20 test -e started
    alice scancel "$JOB"
    assert_verdict '.cause.summary == "ending"'
    touch go
    wait_job
    assert_cause cancel.requested
}

@test "a cancellation is the cause, though the script ends first with an srun that waited for its step" {
    # The first srun holds its step and never launches it, so Slurm has no step to signal.
    printf '#!/bin/sh\nexec sleep 100\n' >prolog && chmod 755 prolog
    local job jobs=()
    # Which ends first is a race.
    for _ in 1 2 3; do
        submit 'srun --prolog=./prolog true & sleep 1; srun true'
        jobs+=("$JOB")
        wait_running
    done
    sleep 6
    alice scancel "${jobs[@]}"
    for job in "${jobs[@]}"; do
        wait_job "$job"
        assert_equal "$(verdict .cause.kind "$job")" cancel.requested
        assert_equal "$(alice swhy --json --no-slurm "$job" | jq -r .cause.kind)" cancel.requested
    done
}

@test "an srun under srun that a cancellation turns away is no failure of its own" {
    alice 'salloc -Q srun -n1 sh -c "echo \$SLURM_JOB_ID >id; exec srun -n1 true"' &>/dev/null &
    eventually 20 test -s id
    JOB=$(<id)
    sleep 6
    alice scancel "$JOB"
    wait $! || true
    wait_job
    assert_verdict '.cause.kind == "cancel.requested" and .warnings == []'
}

@test "a heterogeneous job's script that fails is the cause, and not a part that ran nothing" {
    run_job -w n1 : -w n2 'python3 -c 1/0'
    assert_cause task.exit n1
    assert_cause_names ZeroDivisionError
    assert_verdict '.consequences == [] and .missing == []'
    assert_matches "$(verdict '.cause.advice[]' "$JOB+1")" "another part.*swhy $JOB"
    run_job -w n1 : -w n2 'kill -SEGV $$'
    assert_verdict '.cause.node == "n1" and .consequences == []'
}

@test "diff takes the part of a heterogeneous job that failed" {
    run_job -w n1 --mem=200M 'srun true'
    local good=$JOB
    run_job -w n1 --mem=200M : -w n2 --mem=100M 'het-srun true : hog 400'
    run alice swhy diff "$good" "$JOB"
    assert_output "and $JOB\\+1 \\(bad\\)"
    assert_output 'memory per node +200 MiB +100 MiB'
    assert_output 'command +true +hog 400'
    run alice swhy diff "$good" "$JOB+0"
    refute_output '^ +nodes +nodes'
}

@test "a job whose dependency failed was cancelled by nobody" {
    submit 'exit 1'
    local failed=$JOB
    run_job --dependency="afterok:$JOB" --kill-on-invalid-dep=yes true
    assert_verdict '.cause.summary == "cancelled, since a dependency has failed" and .missing == []'
    assert_cause_names "swhy $failed"
    submit --dependency="afterok:$failed" true
    eventually 20 assert_cause_names "swhy $failed"
    alice scancel "$JOB"
}

@test "srun's own refusal, timeout's code and a missing working folder are explained" {
    run_job -N1 'srun -N3 true'
    assert_cause_names 'srun: error: '
    run_job -n1 'srun srun --immediate=1 true'
    assert_cause_names 'says: srun: error: Unable to create step' --overlap
    run_job -n1 'srun sh -c "touch held; sleep 4" & until [ -e held ]; do sleep 0.1; done; srun --immediate=1 true; wait'
    assert_verdict '.cause.kind == "none" and .warnings[0].summary == "an srun could not start its step"'
    run_job --mem=100M 'export SLURM_MEM_PER_CPU=10; srun true'
    assert_cause_names 'probably inherited'
    run_job 'timeout 0.2 sleep 20'
    assert_cause_names 'timeout exits with 124'
    run_job 'timeout -s KILL 0.2 sleep 20'
    assert_cause_names 'a longer duration'
    run_job --chdir=/nonexistent true
    assert_cause storage.output
    assert_cause_names --chdir
}

@test "an srun that started no step is quoted, or else casts doubt, unless the script called it off" {
    run_job 'srun --ntask-per-node=1 true; echo finished'
    assert_matches "$(alice swhy "$JOB" | xargs -d '\n' | tr -s ' ')" 'though an srun .*Note .*--ntask-per-node'
    run_job 'srun --ntask-per-node=1 true 2>errors.log; echo finished'
    assert_verdict '.cause | .confidence == "likely" and (.evidence[0] | startswith("srun "))'
    run_job -n1 'srun sh -c "touch held; sleep 3" & until [ -e held ]; do sleep 0.1; done
        srun true & sleep 1; kill $!; wait'
    assert_verdict '.cause.summary == "nothing went wrong" and .warnings == []'
}

@test "timeout is named when it ran out, whatever its options, and only then" {
    local options
    for options in '' --preserve-status '-s KILL' '--foreground -s KILL'; do
        run_job "timeout $options 0.2 sleep 20; echo finished"
        assert_verdict '.cause.summary == "it completed, though timeout stopped a command" and (.warnings | length == 1)'
    done
    # These die as orphans, as timeout's own command does when timeout is the quicker to go.
    run_job 'timeout -s KILL 0.5 sh -c "(sleep 20 &); sleep 20; true"; sleep 1'
    assert_verdict '[.warnings[].process] == ["timeout"]'
    run_job 'timeout 60 crash segv; echo finished'
    assert_verdict '[.warnings[].process] == ["crash"]'
    run_job 'timeout 60 sh -c "kill -9 \$\$"; echo finished'
    assert_verdict '[.warnings[].process] == ["sh"]'
    run_job 'timeout 60 sleep 50 & sleep 0.5; kill $!; wait'
    assert_verdict '.cause.summary == "nothing went wrong" and .warnings == []'
}

@test "a reason that does not read like an error is quoted as the job's last line" {
    run_job 'echo loading; echo "set DATA first" >&2; exit 1'
    assert_cause_names 'is: set DATA first'
    run_job "srun python3 -c 'import sys; sys.exit(\"nothing to train on\")'"
    assert_cause_names 'is: nothing to train on'
}

@test "nobody is sent to read a log in which the job said nothing" {
    run_job 'exit 3'
    assert_cause_names 'no message of the job' 'set -x'
    run_job "srun python3 -c 'exit(3)'"
    assert_cause_names 'what its code 3 means'
    run_job 'echo no input; exit 3'
    assert_cause_names 'If it does not say why'
    run_job -e /dev/null 'python3 -c 1/0'
    assert_cause_names 'errors went to /dev/null'
    run_job 'srun -o step.log python3 -c 1/0'
    assert_matches "$(verdict '.cause.advice[]')" 'say why: /.*/step.log'
}

@test "an array that was cancelled did not finish" {
    submit --array=0-2 --hold true
    alice scancel "$JOB"
    eventually 10 assert_verdict '.cause.summary | startswith("none of 3 tasks finished: cancelled")'
}

@test "tasks that exit with one code are told apart by their errors, unless they share a log" {
    cat >sweep.py <<'END'
import os
task = int(os.environ["SLURM_ARRAY_TASK_ID"])
if task in (1, 3, 4):
    open(f"input {task}.csv")
print(1 / task)
END
    run_job --array=0-4 'python3 sweep.py'
    assert_verdict '[.groups[] | [.indexes, (.message // "" | split(":")[0])]] ==
        [["1,3-4", "FileNotFoundError"], ["0", "ZeroDivisionError"], ["2", null]]'
    assert_cause_names '4 of 5 tasks failed, 3 this way' "'input 1.csv'"
    assert_matches "$(alice swhy -n -o outcome "$JOB")" 'code 1.*: ZeroDivisionError'
    run_job --array=0-4 -o shared.log --open-mode=append 'python3 sweep.py'
    assert_verdict '[.groups[] | [.indexes, .message]] == [["0-1,3-4", null], ["2", null]]'
    assert_matches "$(verdict '.cause | tojson' "${JOB}_0")" 'Other tasks write to shared.log too.*%A_%a'
    run_job --array=0-1 'set -- "no input" "no licence"; shift "$SLURM_ARRAY_TASK_ID"; echo "$1"; exit 1'
    assert_cause_names 'both tasks failed' 'Another is: no licence'
    refute_matches "$(verdict .cause)" 'Other tasks write'
}

@test "a log that the next job has reused is not quoted for the one before" {
    local first
    run_job -o job.out 'python3 -c "{}[7]"'
    first=$JOB
    assert_cause_names KeyError
    run_job -o job.out 'python3 -c 1/0'
    assert_cause_names ZeroDivisionError
    refute_matches "$(verdict tojson)" 'wrote to job.out too'
    refute_matches "$(verdict tojson "$first")" ZeroDivisionError
    assert_matches "$(verdict '.missing[]' "$first")" "job.out, which job $JOB has used since"
}

@test "a log that another job wrote to meanwhile is quoted with a caveat" {
    local first
    submit -o job.out --mem=50M 'touch started; until [ -e go ]; do sleep 0.1; done; exit 3'
    first=$JOB
    eventually 30 test -e started
    run_job -o job.out --mem=50M 'python3 -c 1/0'
    touch go
    wait_job "$first"
    assert_matches "$(verdict '.cause | tojson' "$first")" "Job $JOB wrote to job.out too.*%j"
    assert_cause_names ZeroDivisionError "Job $first wrote to job.out too"
}

@test "the task that failed leads an array whose other tasks were then cancelled" {
    submit --array=0-3%1 '[ "$SLURM_ARRAY_TASK_ID" = 0 ] && exit 3; touch started; sleep 100'
    eventually 30 test -e started
    alice scancel "$JOB"
    eventually 20 assert_verdict '.cause.summary | startswith("3 of 4 tasks were cancelled, and 1 failed: ")'
    assert_cause task.exit
}

@test "show takes the task that failed, though earlier ones were cancelled" {
    submit --array=0-2 --mem=50M '[ "$SLURM_ARRAY_TASK_ID" = 2 ] && exit 3; touch "started$SLURM_ARRAY_TASK_ID"; sleep 100'
    eventually 30 test -e started0 -a -e started1
    wait_job "${JOB}_2"
    alice scancel "$JOB"
    wait_job
    assert_equal "$(alice swhy show --json "$JOB" | jq -r .job)" "${JOB}_2"
    assert_matches "$(alice swhy list -n -o job,cause)" "$JOB +1 of 3 tasks: the batch script exited with code 3"
}

@test "a step that the script got past is told by its own cause" {
    run_job 'srun no-such-program; srun true'
    assert_verdict '[.warnings[].summary | select(test("no-such-program"))] | length == 1 and (.[0] | test("is not on PATH.*the job went on"))'
    run_job --mem=100M 'srun hog 400; srun hog 400; srun sh -c "kill -KILL \$\$"; true'
    assert_cause oom.limit
    assert_verdict '[.warnings[] | [.step, .kind]] == [["1", "oom.limit"], ["2", "task.killed"]]'
}

@test "a trap that fails after the program did is not the cause" {
    local launcher
    for launcher in '' srun; do
        run_job "trap 'cp result.dat saved.dat' EXIT; set -e; $launcher python3 -c 1/0"
        assert_verdict '.cause | .process == "python3" and .confidence == "likely"'
        assert_cause_names ZeroDivisionError
    done
    run_job 'trap "srun rm scratch.tmp" EXIT; set -e; srun crash'
    assert_verdict '.cause | .kind == "task.crash" and .confidence == "likely"'
    run_job 'python3 -c 1/0 2>/dev/null || true; cp absent.dat saved.dat'
    assert_verdict '.cause.process == "cp"'
}

@test "a failure that the script may have dealt with does not hide the script's own reason" {
    run_job 'python3 -c 1/0 2>/dev/null || true; echo "input.dat is missing"; exit 1'
    assert_verdict '.cause.confidence == "likely"'
    assert_cause_names 'input.dat is missing'
    local launcher
    for launcher in '' srun; do
        run_job "$launcher grep -q absent /etc/passwd || true; echo 'ERROR: no data'; exit 1"
        assert_verdict '.cause.confidence == "likely"'
    done
    run_job 'python3 -c 1/0 || true; echo "input.dat is missing"; exit 1'
    assert_cause_names 'input.dat is missing'
    run_job -w n1 : -w n2 'srun --het-group=1 test -e absent || sleep 1.5; exit 1'
    assert_verdict '.cause.confidence == "likely"'
    run_job 'python3 -c 1/0 || sleep 1.5; echo "input.dat is missing"; exit 1'
    assert_verdict '.cause.evidence[1] | endswith("input.dat is missing")'
    run_job 'set -e; trap "rm scratch.tmp" EXIT; echo "input.dat is missing"; exit 1'
    assert_verdict '.cause.confidence == "likely"'
    assert_cause_names 'input.dat is missing'
}

@test "a script that stops its own srun and waits for it is healthy" {
    run_job 'srun sh -c "touch started; exec sleep 100" & until [ -e started ]; do sleep 0.1; done; kill $!; wait'
    assert_cause none
    refute_matches "$(job_output)" 'swhy: '
}

@test "a heterogeneous job's later part has the script's log, and diff takes that part of both jobs" {
    run_job -w n1 : -w n2 'srun --het-group=0 true; srun --het-group=1 python3 -c 1'
    local good=$JOB
    run_job -w n1 : -w n2 'srun --het-group=0 true; srun --het-group=1 python3 -c 1/0'
    assert_cause_names ZeroDivisionError
    assert_verdict '.cause.confidence == "confirmed"'
    JOB=$JOB+0 assert_verdict '.cause | .confidence == "likely" and (.advice[0] | test("another part"))'
    JOB=$JOB+1 assert_cause_names ZeroDivisionError
    run alice swhy diff "$good" "$JOB"
    assert_output "$good\\+1 \\(good\\) and $JOB\\+1 \\(bad\\): 1 difference"
}

@test "an srun that was interrupted while it waited ran for no time" {
    alice timeout -s INT 2 srun --begin=now+600 -J waiting true || true
    JOB=$(alice squeue -h -t all -n waiting -o %i)
    assert_cause cancel.requested
    refute_matches "$(verdict '.cause.evidence[]')" ' after '
}
