#!/usr/bin/env bats
# Hosts with different releases of swhy. scripts/test-mixed-releases builds the other one.
# shellcheck disable=SC2016

load ../helpers

# Each test boots its own cluster.
setup_file() { export CLUSTER_OWNER=$$; }

# run_other_release HOST...: in a new cluster, they have it in place of this one.
run_other_release() {
    local host plugin=lib/slurm/spank_swhy.so
    cluster_up --required
    sed "s|$SWHY_PREFIX|${SWHY_OTHER_PREFIX:?}|" "$CLUSTER_ETC/plugstack.conf" >other.conf
    for host; do
        on "$host" mount --bind "$PWD/other.conf" "$CLUSTER_ETC/plugstack.conf"
        on "$host" mount --bind "$SWHY_OTHER_PREFIX" "$SWHY_PREFIX"
        [[ $host == login ]] || cluster restart slurmd "$host"
        on "$host" cmp "$SWHY_PREFIX/$plugin" "$SWHY_OTHER_PREFIX/$plugin"
    done
}

assert_hosts_work_together() {
    run alice 'srun -N3 --label --netif=198.51.100.0/24 sh -c "echo \$SWHY_IFACE \$SWHY_SUBMIT_ADDR" | sort'
    assert_equal "$output" $'0: ens5 198.51.100.10\n1: ens5 198.51.100.10\n2: enp7s0 198.51.100.10'
    run alice 'srun -w n3 --require-runtime="python>=99" true'
    assert_failure
    assert_output 'n3: --require-runtime=python>=99 is not met'

    run_job -N3 --mem=100M 'srun true; srun -K1 sh -c "[ \$SLURM_PROCID != 2 ] || exec hog 300; sleep 50"'
    assert_matches "$(job_output)" "^swhy: job $JOB: out of memory on n3"
    assert_verdict '.cause | .kind == "oom.limit" and .node == "n3" and .process == "hog" and .confidence == "confirmed"'
    assert_equal "$(jq -sc 'map(.submission.host) | [length, unique]' "$STORE"/*/*/*/"$JOB"/*.json)" '[7,["login"]]'
}

@test "the submit host has the other release" {
    run_other_release login
    assert_hosts_work_together
}

@test "the nodes have the other release" {
    run_other_release n1 n2 n3
    assert_hosts_work_together
}

@test "only one node of a step has the other release" {
    run_other_release n3
    assert_hosts_work_together
}
