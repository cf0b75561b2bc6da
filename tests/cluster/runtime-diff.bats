# shellcheck disable=SC2016,SC2034,SC2154
load helpers

@test "two runs of one R script under two versions of a compiled package" {
    need_env r
    export BEFORE='export PATH=$ENVS/r/bin:$PATH R_LIBS=$PWD/library'
    echo 'library(tally); Sys.sleep(1.5); print(tally())' >count.R
    alice "$BEFORE; $FIXTURES/runtime/make-r-package \$R_LIBS 1.4"
    run_job 'Rscript count.R'
    assert_cause none
    local good=$JOB
    alice "$BEFORE; $FIXTURES/runtime/make-r-package \$R_LIBS 2.0"
    run_job 'Rscript count.R'
    assert_cause task.crash

    run alice swhy diff "$good" "$JOB"
    assert_success
    assert_output 'package +tally +1\.4 +2\.0'
    run alice swhy diff --json "$good" "$JOB"
    assert_equal "$(jq -c '[.differences[] | select(.topic != "nodes") | .name]' <<<"$output")" '["tally"]'
}

@test "limits, modules, variables, the interface and the nodes, and nothing that is equal" {
    BEFORE='export LOADEDMODULES=gcc/12:hdf5/1.14' run_job -w n1 --mem=100M true
    local good=$JOB
    BEFORE='export LOADEDMODULES=gcc/13:hdf5/1.14 OMP_NUM_THREADS=4' run_job -w n3 --mem=300M --netif=enp7s0 true
    run alice swhy diff "$good" "$JOB"
    assert_output 'module +gcc +12 +13'
    assert_output 'variable +OMP_NUM_THREADS +\(none\) +4'
    assert_output 'memory per node +100 MiB +300 MiB'
    assert_output 'interface +device +\(none\) +enp7s0'
    assert_output 'nodes +nodes +n1 +n3'
    refute_output 'hdf5|kernel'

    run alice swhy diff "$good" "$good"
    assert_output 'nothing that was recorded differs'
    run alice swhy diff "$good" 999999
    assert_status 1
    assert_output 999999
    run alice swhy diff "$good"
    assert_status 2
}
