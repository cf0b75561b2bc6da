#!/usr/bin/env bats
# Arrays that Slurm calls COMPLETED, since the script went on from a failure, as `prog; echo done` does.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load reading

@test "the few tasks whose program failed lead the answer, and can be run again" {
    local line program
    for line in 'crash segv' 'python3 -c 1/0' 'srun python3 -c 1/0' 'cp absent.pt saved.pt' 'cd /scratch/absent'; do
        run_job --array=0-4 "case \$SLURM_ARRAY_TASK_ID in 1|3) $line;; esac; echo finished"
        program=${line#srun }
        assert_verdict '.state == "COMPLETED" and .cause.kind == "none" and .rerun == null'
        assert_cause_names '2 of 5 tasks completed despite a failure' 'Tasks 1 and 3' "${program%% *}"
        assert_verdict '[.groups[] | [.indexes, .masked]] == [["1,3", true], ["0,2,4", false]]'
        assert_verdict '.rerun_with_masked == "--array=1,3" and (.cause.advice | length > 0)'
        run alice swhy "$JOB"
        assert_output 'Rerun +--array=1,3$'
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

@test "a healthy array has nothing to run again, whatever its probes said" {
    run_job --array=0-2 'grep -q absent /etc/passwd; rm absent 2>/dev/null; python3 -c "print(0, \"errors\")"'
    assert_verdict '.cause.summary == "all 3 tasks completed" and .rerun_with_masked == null and .array_throttle == null'
}

@test "a list of failed jobs names those that it leaves out for having completed" {
    run_job --array=0-2 'test "$SLURM_ARRAY_TASK_ID" != 1 || crash segv; echo finished'
    local array=$JOB
    assert_matches "$(alice swhy list --limit=1 -n -o cause)" '^1 of 3 masked a failure: crash crashed'
    run_job true
    run_job -J sweep 'python3 -c 1/0; echo finished'
    assert_equal "$(alice swhy list --failed --json | jq -c '.masked[:2]')" "[\"$JOB\",\"$array\"]"
    assert_matches "$(alice swhy list --failed 2>&1)" "completed despite a failure: $JOB $array"
    assert_schema list "$(alice swhy list --failed --json)"
    run_job -J sweep true
    assert_matches "$(alice swhy --json --name sweep | jq -r .cause.summary)" '^1 of 2 jobs completed despite'
}
