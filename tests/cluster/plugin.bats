#!/usr/bin/env bats
# The plugin as users meet it: options, refusals, and the lines at the end of a failed job.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers

setup_file() { cluster_up --required; }

@test "each node gets its own name for the network" {
    run alice 'srun -N3 --label --netif=198.51.100.0/24 printenv SWHY_IFACE | sort'
    assert_equal "$output" $'0: ens5\n1: ens5\n2: enp7s0'
}

@test "sbatch and salloc pass --netif on to their steps, even with --export=NONE" {
    run_job -N3 --export=NONE --netif='en*' '/usr/bin/srun -w n3 -N1 /usr/bin/printenv SWHY_ADDR'
    assert_equal "$(job_output)" 198.51.100.3
    run alice 'salloc -Q -w n3 --netif=198.51.100.0/24 srun printenv SWHY_IFACE'
    assert_equal "$output" enp7s0
}

@test "a refusal ends the step on every node, and leaves all in service" {
    run alice 'timeout 60 srun -N3 --netif=ens5 sleep 100'
    assert_failure
    ((status != 124))
    assert_output 'n3: no interface matches --netif=ens5.*enp7s0 \(198.51.100.3/24\)'
    run_job -w n3 --netif=ens5 'touch started'
    [[ ! -e started ]]
    assert_equal "$(job_state)" FAILED
    assert_cause net.no-interface n3
    assert_equal "$(on login sinfo -h -p main -o '%D %T')" '3 idle'
}

@test "a malformed option is refused at submission, in one line" {
    local option
    for option in --netif=10.0.0.0/40 --netif= --runtime-check=maybe '--require-runtime=julia>='; do
        run alice sbatch "$option" --wrap true
        assert_status 1
        assert_equal "${#lines[@]}" 1
        assert_output "^swhy: ${option%%=*}="
    done
    run alice 'SWHY_RUNTIME_CHECK=maybe srun true'
    assert_equal "$output" 'swhy: SWHY_RUNTIME_CHECK=maybe: it must be warn, block or off'
}

@test "a healthy job hears nothing" {
    run_job -N2 'srun python3 -c "print(1)"; false; echo end'
    assert_equal "$(job_output)" $'1\n1\nend'
    assert_cause none
    run alice 'srun -N3 sh -c "cat" <<<in'
    assert_equal "$output" $'in\nin\nin'
}

@test "a failed job's output ends with the cause, once" {
    run_job -N2 --mem=100M 'srun sh -c "[ \$SLURM_PROCID = 0 ] || exec hog 300"; echo done'
    assert_equal "$(job_output | grep -c "^swhy: job $JOB: out of memory on n2")" 1
    assert_equal "$(job_output | tail -n 1)" "swhy: For the whole story: swhy $JOB"
}

@test "srun tells the cause on its own standard error, and keeps its exit code" {
    run alice 'srun -o task.out sh -c "echo first; exit 3" 2>srun.err'
    assert_status 3
    assert_equal "$(cat task.out)" first
    assert_matches "$(cat srun.err)" '^swhy: job [0-9]+: sh exited with code 3 on n1$'
}

@test "a crash has its backtrace where it left a core file" {
    [[ $(</proc/sys/kernel/core_pattern) == core* ]] || skip "core files go elsewhere on this machine"
    BEFORE='ulimit -c unlimited' run_job 'crash segv'
    eventually 20 assert_cause_names 'Backtrace.*merge_results \(crash.c:[0-9]+\) < main'
}

@test "Ctrl-C in srun is told apart" {
    alice 'set -m; srun -N2 sleep 100 & sleep 2; kill -INT $!; sleep 0.2; kill -INT $!; wait' || true
    JOB=$(on login squeue -h -t all -S -i -o %i | head -n 1)
    wait_job
    assert_cause cancel.requested
    assert_cause_names Ctrl-C
}

@test "a requeued attempt is explained while the next one waits" {
    submit --requeue 'sleep 100'
    wait_running
    sleep 1
    on login scontrol requeue "$JOB"
    eventually 30 job_is PENDING
    eventually 10 assert_cause cancel.requeued
}

@test "a killed slurmstepd still leaves an answer" {
    submit -w n2 'echo $PPID >stepd; echo $$ >task; exec sleep 100'
    eventually 30 test -s task
    sleep 0.5
    kill -KILL "$(<stepd)"
    eventually 20 assert_cause task.killed n2
    assert_cause_names slurmstepd 'outside the job'
    kill -KILL "$(<task)"
}

@test "the first failure is found though a node's clock is minutes ahead" {
    local library
    library=$(find /usr/lib -name libfaketime.so.1 | head -n 1)
    [[ -n $library ]] || skip "needs libfaketime"
    cluster restart slurmd n3 "LD_PRELOAD=$library" FAKETIME=+100 DONT_FAKE_MONOTONIC=1
    run_job -N3 'srun sh -c "sleep \$((3 - SLURM_PROCID)); exit \$((SLURM_PROCID + 4))"'
    cluster restart slurmd n3
    # The test means something only if the records really disagree.
    run jq -s 'map(select(.key.step == "0") | .key.started) | max - min > 90000' "$STORE"/*/*/*/"$JOB"/*.json
    assert_equal "$output" true
    assert_cause task.exit n3
}

@test "without the tracer, a kill and a cancellation are still found, and the gap is named" {
    configure 'tracer = false'
    run_job --mem=100M 'hog 400; echo done'
    assert_cause oom.limit
    assert_cause_names hog
    assert_verdict '.missing | any(test("tracer"))'
    submit "trap 'exit 0' TERM; touch ready; sleep 100 & wait"
    eventually 30 test -e ready
    alice scancel "$JOB"
    wait_job
    assert_cause cancel.requested
}

@test "the mode takes effect at the next step, also for one partition" {
    local plain='srun --netif=ens5 env | grep -c SWHY_[^C]'
    configure 'mode = "record"'
    run alice "$plain"
    assert_equal "$output" 0
    run_job --netif=absent 'exit 3'
    assert_equal "$(job_output)" ''
    assert_cause task.exit n1

    configure '[partition.main]' 'mode = "off"'
    run_job 'exit 3'
    assert_equal "$(job_output)" ''
    assert_equal "$(find "$STORE" -path "*/$JOB/*" | wc -l)" 0
    run alice 'srun -p urgent --netif=ens5 printenv SWHY_IFACE'
    assert_equal "$output" ens5

    configure '[partition.urgent]' 'mode = "off"'
    assert_equal "$(alice 'srun -Q -p main,urgent --netif=absent echo ran 2>&1')" ran
}

@test "in mode record, a step's failure is still found behind its srun, and no option refuses a job" {
    configure 'mode = "record"'
    run_job -N2 'srun sh -c "[ \$SLURM_PROCID = 0 ] || exec crash segv"'
    assert_cause task.crash n2
    assert_equal "$(alice 'srun --netif=1.2.3.4/99 --runtime-check=never echo ran 2>&1')" ran
}

@test "the parts of a heterogeneous job that srun allocates itself are one job" {
    run alice 'het-srun -Q -w n1 sh -c "echo \$SLURM_JOB_ID >id" : -w n2 crash segv'
    assert_failure
    JOB=$(<id)
    assert_output "swhy: job $JOB: crash crashed with SIGSEGV on n2"
    wait_job
    assert_cause task.crash n2
    assert_verdict '.consequences == []'
    assert_equal "$(alice swhy --no-slurm --json "$JOB+1" | jq -r .cause.kind)" task.crash
    assert_equal "$(alice swhy --json "$JOB+0" | jq -r .cause.kind)" none
}

@test "srun names the whole heterogeneous job and its cause, whichever part it shows the plugin" {
    local note='sh -c "echo \$SLURM_JOB_ID_PACK_GROUP_0 >id"'
    # Which part that is, is a race between srun's threads.
    for _ in 1 2 3 4; do
        run alice "het-srun -Q -w n1 crash segv : -w n2 $note"
        assert_output "swhy: job $(<id): crash crashed with SIGSEGV on n1"
    done
    run alice "salloc -Q -w n1 : -w n2 sh -c 'echo \$SLURM_JOB_ID >id; srun --het-group=1 crash segv'"
    assert_output "swhy: job $(<id): crash crashed with SIGSEGV on n2"
}

@test "a heterogeneous job's output ends with the cause in its other part" {
    run_job -w n1 : -w n2 'het-srun true : crash segv'
    assert_matches "$(job_output)" "swhy: job $JOB: crash crashed with SIGSEGV on n2"
}

@test "a step that left no record is not mistaken for an srun that chose to exit" {
    submit -N2 'until [ -e go ]; do touch started; sleep 0.1; done; srun -N1 -n1 -w n2 crash segv'
    eventually 20 test -e started
    configure 'mode = "off"'
    touch go
    wait_job
    assert_cause task.crash n2
    assert_verdict '.cause.confidence == "likely" and any(.missing[]; test("step that srun ran"))'
}

@test "wide steps and many healthy steps make few files" {
    configure 'wide_step_nodes = 2' 'healthy_steps = 2'
    run_job -N3 'for _ in 1 2 3 4; do srun true; done; srun -K1 sh -c "[ \$SLURM_PROCID != 2 ] || exit 5; sleep 50"'
    run jq -rs 'map(.key.step + " " + .key.node) | sort | join(", ")' "$STORE"/*/*/*/"$JOB"/*.json
    assert_equal "$output" '0 n1, 1 n1, 4 n1, 4 n3, batch n1'
    assert_cause task.exit n3
}

@test "only allow-listed variables are recorded" {
    BEFORE='export API_TOKEN=hunter2 OMP_NUM_THREADS=7' run_job 'srun true'
    run grep -rl hunter2 "$STORE"
    assert_status 1
    assert_equal "$(jq -r .variables.OMP_NUM_THREADS "$STORE"/*/*/*/"$JOB"/*batch*.json)" 7
}

@test "with no swhy.toml, records go to the user's home, and outlive Slurm's memory of the job" {
    cluster_up --no-conf --slurm-conf MinJobAge=2
    run_job --mem=100M 'hog 400'
    assert_matches "$(alice 'find ~/.local/state/swhy -name "*.json" -user alice')" batch
    cluster stop slurmctld
    rm -f "$CLUSTER_DIR"/slurmctld/job_state*
    cluster start slurmctld
    run on login scontrol show job "$JOB"
    assert_failure
    assert_cause oom.limit n1
}
