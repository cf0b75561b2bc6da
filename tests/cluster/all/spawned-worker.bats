#!/usr/bin/env bats
# Open MPI 5 in fault-tolerant mode: a spawned worker on another node is killed.
# shellcheck disable=SC2016

load ../helpers

worker_is_up_or_job_is_over() { [[ -s worker.pid ]] || job_has_left "$JOB"; }

# kill_worker_of ARGUMENTS: runs the manager, and kills its worker as an admin on n2 might.
kill_worker_of() {
    need_env openmpi-5
    local prefix=$ENVS/openmpi-5 program=./manager
    gcc -I"$prefix/include" "$FIXTURES/manager.c" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi -o manager
    # In this mode mpirun can corrupt its own heap, with or without swhy. Whether that is fatal depends on the
    # heap's layout, so each attempt spells the program's path at another length.
    for _ in {1..8}; do
        program=./././${program}
        rm -f worker.pid
        BEFORE="export PATH=$prefix/bin:\$PATH" submit -N2 -w 'n[1-2]' --mem=500M --netif=198.51.100.0/24 \
            "timeout 60 mpirun --with-ft ulfm --mca pml ob1 --mca btl tcp,self -n 1 $program $1"
        eventually 60 worker_is_up_or_job_is_over
        [[ -s worker.pid ]] || continue
        on n2 /bin/kill -KILL "$(<worker.pid)"
        wait_job
        [[ $(job_output) != *'the manager goes on'* ]] || break
    done
    assert_matches "$(job_output)" 'the manager goes on'
}

@test "a killed worker that the job recovers from is a warning, with its node and the sender" {
    kill_worker_of '|| test -e recovered'
    assert_cause none
    assert_verdict '.warnings | any(.kind == "task.killed" and .node == "n2" and (.evidence | any(test("kill .*root.*outside the job"))))'
}

@test "when the respawn then fails, the answer shows both events in order" {
    kill_worker_of ./absent
    assert_cause task.killed n2
    assert_cause_names manager 'kill .*root.*outside the job' likely
    assert_verdict '.consequences | any(.summary | test("on n1 exited"))'
}
