#!/usr/bin/env bats
# Arrays that Slurm calls COMPLETED, since the script went on from a failure, as `prog; echo done` does.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load reading

@test "the few tasks whose program failed lead the answer, and can be run again" {
    local line
    for line in 'crash segv' 'python3 -c 1/0' 'srun python3 -c 1/0' 'cp absent.pt saved.pt' 'cd /scratch/absent' \
        'timeout 0.1 sleep 5' 'srun -n4 true' 'srun -N3 true' 'srun --ntask-per-node=1 true'; do
        run_job --array=0-4 "case \$SLURM_ARRAY_TASK_ID in 1|3) $line;; esac; echo finished"
        assert_verdict '.state == "COMPLETED" and .cause.kind == "none" and .rerun == null'
        assert_cause_names '2 of 5 tasks completed despite a failure' 'Tasks 1 and 3' "${line%% *}|python3"
        assert_verdict '[.groups[] | [.indexes, .masked]] == [["1,3", true], ["0,2,4", false]]'
        assert_verdict '.rerun_with_masked == "--array=1,3" and (.cause.advice | length > 0)'
        assert_matches "$(alice swhy --json show "$JOB" | jq -r '.job + " " + .cause.summary')" "^${JOB}_1 it completed, though"
        run alice swhy "$JOB"
        assert_output '^ +--array=1,3$'
        refute_matches "$output" Note
    done
    assert_schema explain "$(alice swhy --json "$JOB")"
}

@test "masked failures are told apart by their errors, and from the tasks that failed" {
    cat >sweep.py <<'END'
import os
task = int(os.environ["SLURM_ARRAY_TASK_ID"])
if task in (1, 3):
    open(f"input {task}.csv")
print(1 / task)
END
    run_job --array=0-4 'python3 sweep.py; echo finished'
    assert_cause_names '3 of 5 tasks completed despite a failure, 2 this way: python3.*FileNotFoundError'
    assert_verdict '[.groups[] | [.indexes, (.message // "" | split(":")[0])]] ==
        [["1,3", "FileNotFoundError"], ["0", "ZeroDivisionError"], ["2,4", null]]'
    run_job --array=0-4%2 'python3 sweep.py; test "$SLURM_ARRAY_TASK_ID" != 4'
    assert_verdict '.rerun == "--array=4" and .rerun_with_masked == "--array=0-1,3-4" and .array_throttle == 2'
    run alice swhy "$JOB"
    assert_output 'Rerun +--array=4%2$'
    assert_output '^ +--array=0-1,3-4%2$'
    assert_output 'Note +3 of 5 tasks \(0-1,3\)'
}

@test "one task's crash leads over a probe that fails in all, and is told beside a cancellation" {
    run_job --array=0-3 'absent-smi || true; test "$SLURM_ARRAY_TASK_ID" != 2 || crash segv; echo finished'
    assert_verdict '.groups[0].indexes == "2" and (.cause.summary | test("1 this way: crash crashed"))'
    assert_equal "$(alice swhy --json show "$JOB" | jq -r .job)" "${JOB}_2"
    submit --array=0-1 'test "$SLURM_ARRAY_TASK_ID" = 0 || sleep 100; crash segv; echo finished'
    wait_running "${JOB}_1"
    wait_job "${JOB}_0"
    alice scancel "${JOB}_1"
    wait_job
    assert_verdict '.cause | .kind == "cancel.requested" and (.summary | endswith("; 1 completed despite a failure"))'
}

@test "errors too many for rows of their own are counted" {
    run_job --array=1-7 'set -- Key Value Type Index OS Runtime Name; shift $((SLURM_ARRAY_TASK_ID - 1))
        python3 -c "raise $1Error(0)"; echo finished'
    assert_cause_names '7 different errors. Another is: ValueError'
}

@test "a bundle and a shared log give the array's answer" {
    run_job --array=0-2 'test "$SLURM_ARRAY_TASK_ID" != 1 || cd /scratch/absent; echo finished'
    alice swhy bundle --file=ticket.tar.gz "$JOB"
    assert_equal "$(tar -xOf ticket.tar.gz --wildcards '*answer.json' | jq .groups)" "$(verdict .groups)"
    assert_matches "$(tar -tf ticket.tar.gz)" "${JOB}_1/"
    run_job --array=0-2%1 -o shared.log --open-mode=append \
        'case $SLURM_ARRAY_TASK_ID in 0) srun -n4 true;; 1) srun -N3 true;; esac; echo finished'
    assert_equal "$(alice swhy --json shared.log | jq -r .rerun_with_masked)" --array=0-1
    refute_matches "$(verdict .warnings "${JOB}_1")" 'Unable to create'
}

@test "a healthy array has nothing to run again, whatever its probes said" {
    run_job --array=0-2 'grep -q absent /etc/passwd; rm absent 2>/dev/null; python3 -c "print(0, \"errors\")"'
    assert_verdict '.cause.summary == "all 3 tasks completed" and .rerun_with_masked == null and .array_throttle == null'
}

@test "a list of failed jobs names those that it leaves out for having completed" {
    run_job --array=0-2 'test "$SLURM_ARRAY_TASK_ID" != 1 || crash segv; echo finished'
    local array=$JOB
    assert_matches "$(alice swhy list --limit=1 -n -o cause)" '^in 1 of 3, crash crashed'
    run_job true
    run_job -J sweep 'python3 -c 1/0; echo finished'
    assert_equal "$(alice swhy list --failed --json | jq -c '.masked[:2]')" "[\"$JOB\",\"$array\"]"
    assert_matches "$(alice swhy list --failed 2>&1)" "completed despite a failure: $JOB $array"
    assert_schema list "$(alice swhy list --failed --json)"
    run_job -N1 'srun -N3 true; echo finished'
    assert_matches "$(alice swhy list --limit=1 -n -o cause)" 'an srun could not start'
    run_job -J sweep true
    assert_matches "$(alice swhy --json --name sweep | jq -r .cause.summary)" '^1 of 2 jobs completed despite'
}
