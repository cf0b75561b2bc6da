# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031
load ../helpers
load ../fixtures/runtime/helpers

# build_allreduce ENVIRONMENT
build_allreduce() {
    gcc "$FIXTURES/../cases/programs/allreduce.c" -I"$ENVS/$1/include" -L"$ENVS/$1/lib" -lmpi \
        -Wl,-rpath,"$ENVS/$1/lib" -o allreduce
}

@test "Julia 1.0 on login and 0.6 on the nodes shows on the driver's terminal" {
    need_env julia-1.0 julia-0.6
    install_as julia julia-1.0 julia-0.6 julia-0.6 julia-0.6
    start_workers
    assert_failure
    assert_output '^swhy: n.*: julia is 0\.6\.[0-9]+ here \(/srv/julia/bin/julia\) but 1\.0\.[0-9]+ on login'
    assert_greetings
}

@test "with Julia 1.0 everywhere the workers connect" {
    need_env julia-1.0
    install_as julia julia-1.0 julia-1.0 julia-1.0 julia-1.0
    start_workers
    assert_success
    assert_equal "$output" $'worker on n1\nworker on n2'
}

@test "with Julia 1.10 everywhere the workers connect" {
    need_env julia-1.10
    install_as julia julia-1.10 julia-1.10 julia-1.10 julia-1.10
    start_workers
    assert_success
    assert_equal "$output" $'worker on n1\nworker on n2'
}

@test "Open MPI 5 without PMIx: every task is rank 0, and that is a warning" {
    need_env openmpi-5
    build_allreduce openmpi-5
    run alice srun -N2 --mpi=none ./allreduce
    assert_success
    assert_output '^rank 0 of 1'
    assert_output '^swhy: n\[1-2\]: allreduce uses Open MPI 5.*--mpi=pmix'
    JOB=$(last_job)
    wait_job
    assert_verdict '.cause.kind == "none" and [.warnings[].kind] == ["runtime.mpi"]'
}

@test "MPICH needs pmi2, or its own launcher" {
    need_env mpich
    need_pmix
    build_allreduce mpich
    run_job -n2 'srun --mpi=none ./allreduce'
    assert_verdict '.cause.kind == "none" and .warnings[0].advice == ["Use srun --mpi=pmi2."]'
    run_job -n2 'srun --mpi=pmix ./allreduce'
    assert_cause runtime.mpi
    assert_cause_names MPICH 'mpi=pmi2'
    run_job -n2 'srun --mpi=pmi2 ./allreduce && $ENVS/mpich/bin/mpiexec -n 2 ./allreduce'
    assert_matches "$(job_output)" 'rank 1 of 2'
    assert_verdict '.cause.kind == "none" and .warnings == []'
}

@test "the packages behind Python's mapped libraries, and a real console script" {
    need_env dask
    run_job 'srun $ENVS/dask/bin/dask --version; $ENVS/dask/bin/python -c "import yaml, psutil, time; time.sleep(2)"'
    run alice swhy show --json "$JOB"
    assert_equal "$(jq -r '[.. | objects | select(.name? and .version?) | .name | ascii_downcase] | unique |
        map(select(IN("dask", "psutil", "python", "pyyaml"))) | join(" ")' <<<"$output")" "dask psutil python pyyaml"
}
