#!/usr/bin/env bats
# The test cluster itself, without swhy: what every other test relies on.
# shellcheck disable=SC2016

load helpers

setup_file() { cluster_up --no-plugin --accounting --journal --ipv6; }

@test "a step runs on three nodes, as the user, in the test's folder" {
    run alice 'srun -N3 sh -c "echo \$(hostname) \$(id -un) \$PWD" | sort'
    assert_equal "$output" "$(printf "%s alice $WORK\n" n1 n2 n3)"
}

@test "the kernel kills a job at its memory limit" {
    run_job --mem=100M 'hog 400'
    assert_matches "$(job_output)" 'Killed'
    assert_equal "$(job_state)" OUT_OF_MEMORY
}

@test "MPI ranks find each other under srun" {
    need_pmix
    run alice 'OMPI_MCA_btl_tcp_if_include=198.51.100.0/24 srun -N3 --mpi=pmix allreduce'
    assert_success
    assert_output 'rank 2 of 3'
}

@test "the management network rejects a connection that the fabric lets through" {
    run on n1 ': </dev/tcp/192.0.2.10/5555'
    assert_output 'No route to host'
    run on n1 ': </dev/tcp/198.51.100.10/5555'
    assert_output 'Connection refused'
    run on n1 ': </dev/tcp/2001:db8::10/5555'
    assert_output 'Connection refused'
}

@test "each host has its own disk, spool and shared memory" {
    on n1 'touch /srv/mine /var/spool/mine /dev/shm/mine /run/mine'
    run on n2 'ls /srv /var/spool /dev/shm /run'
    refute_output mine
    [ ! -e /srv/mine ]
}

@test "the users exist in the cluster only, and can read the tests" {
    assert_equal "$(as carol id -Gn)" "carol support"
    run getent passwd "$(alice id -u)"
    assert_failure
    as bob test -r "$CLUSTER_SOURCE/helpers.bash"
}

@test "a job outlives a restart of slurmd and of slurmctld" {
    submit -w n1 'touch started; until [ -e go ]; do sleep 0.1; done'
    eventually 30 test -e started
    cluster restart slurmd n1
    cluster restart slurmctld
    touch go
    wait_job
    assert_equal "$(job_state)" COMPLETED
}

@test "accounting knows who cancelled a job" {
    submit 'sleep 100'
    wait_running
    on login scancel "$JOB"
    eventually 30 alice "sacct -nXP -j $JOB -o state | grep -x 'CANCELLED by 0'"
}

@test "each host has a journal of its own" {
    on n2 logger --journald <<<'MESSAGE=only on n2'
    eventually 10 on n2 'journalctl -o cat | grep "only on n2"'
    run on n1 journalctl -o cat
    refute_output 'only on n2'
}

@test "a cluster whose caller is killed leaves nothing behind" {
    local folder=/var/lib/$CLUSTER_NAME-doomed caller holder cgroups
    SWHY_CLUSTER_NAME=${folder##*/} "$CLUSTER_SOURCE/cluster" with --no-plugin -- tail -f --pid=$$ /dev/null 3>&- &>/dev/null &
    caller=$!
    eventually 60 test -e "$folder/ready"
    holder=$(<"$folder/hosts/n1/pid") cgroups=$(head -n 1 "$folder/cgroups")
    kill -KILL "$caller"
    eventually 30 test ! -e "$folder"
    has_ended "$holder"
    [ ! -e "$cgroups" ]
}
