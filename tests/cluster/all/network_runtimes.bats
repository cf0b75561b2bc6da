#!/usr/bin/env bats
# The recipes of docs/recipes.md, with the real runtimes.
# shellcheck disable=SC2016,SC2034

load ../helpers
load ../network

r_script() { alice "PATH=\$ENVS/r/bin:\$PATH timeout ${3:-60} Rscript $FIXTURES/net/$1 $2"; }

@test "crew's workers, with no output, fail at the host name's address and connect at that of swhy addr" {
    need_env r
    run r_script crew.R login
    assert_output 'no worker connected'
    latest_job
    wait_job
    assert_cause net.unreachable
    assert_cause_names '192\.0\.2\.10:5556' '198\.51\.100\.10:5556'
    run r_script crew.R "\$(swhy addr $FABRIC)"
    assert_output 'computed on n1'
}

@test "clustermq's workers cannot reach the host name's address, and connect at that of swhy addr" {
    need_env r
    run r_script clustermq.R "\$(swhy addr $FABRIC)"
    assert_output 'computed on n1'
    eventually 30 queue_is_empty
    r_script clustermq.R login 25 >/dev/null 2>&1 3>&- &
    eventually 20 eval '! queue_is_empty'
    JOB=$(on login squeue -h -o %F)
    eventually 40 says '192\.0\.2\.10:[0-9]+.*198\.51\.100\.10:[0-9]+'
    wait $! || true
}

@test "Gloo's all_reduce fails without --netif and passes with it" {
    need_env pytorch
    local script="MASTER_PORT=29500 srun -K1 \$ENVS/pytorch/bin/python $FIXTURES/net/all_reduce.py"
    run_job -w n1,n3 -N2 --mem=1G "$script"
    assert_cause net.unreachable
    assert_cause_names "--netif=$FABRIC"
    run_job -w n1,n3 -N2 --mem=1G "--netif=$FABRIC" "$script"
    assert_equal "$(job_output | grep -c '^sum 3$')" 2
    assert_cause none
}

@test "Julia's workers connect through the wrapper" {
    need_env julia-1.10
    local script="PATH=\$ENVS/julia-1.10/bin:\$PATH; julia $FIXTURES/net/distributed.jl"
    run_job -N2 --mem=1500M "$script julia"
    assert_cause net.unreachable
    run_job -N2 --mem=1500M "--netif=$FABRIC" "$script $SWHY_PREFIX/libexec/swhy/swhy-julia"
    assert_matches "$(job_output)" 'computed on n1 n2'
}

@test "Dask's workers connect on the chosen interface" {
    need_env dask
    run_job -w n1,n3 -N2 --mem=1G "--netif=$FABRIC" 'PATH=$ENVS/dask/bin:$PATH
        dask scheduler --interface "$SWHY_IFACE" --no-dashboard &
        srun sh -c '\''dask worker --interface "$SWHY_IFACE" "tcp://$SWHY_FIRST_ADDR:8786"'\'' &
        python -c "
import distributed, socket
client = distributed.Client(\"tcp://$SWHY_ADDR:8786\", timeout=60)
client.wait_for_workers(2, timeout=60)
print(\"computed on\", *sorted(client.run(socket.gethostname).values()))
client.shutdown()"
        wait'
    assert_matches "$(job_output)" 'computed on n1 n3'
}

mpirun_job() {
    run_job -N2 --ntasks-per-node=2 --mem=500M "--netif=$1" "PATH=$2:\$PATH; timeout 60 mpirun $3"
    assert_matches "$(job_output)" 'received on n2'
}

@test "Open MPI 5 under mpirun, and what it spawns, send over the chosen network" {
    need_env openmpi-5
    local prefix=$ENVS/openmpi-5
    gcc -I"$prefix/include" "$FIXTURES/../programs/exchange.c" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi -o exchange
    assert_data_goes_over ens5 mgmt0 mpirun_job "$FABRIC" "$prefix/bin" '-n 1 ./exchange spawn n2'
    open_firewall
    assert_data_goes_over ens5 mgmt0 mpirun_job "$FABRIC" "$prefix/bin" '-n 2 --map-by node ./exchange'
    assert_data_goes_over mgmt0 ens5 mpirun_job "$MANAGEMENT" "$prefix/bin" '-n 1 ./exchange spawn n2'

    alice 'mkdir ~/.openmpi; printf "%s_if_exclude = lo\n" btl_tcp prte >~/.openmpi/mca-params.conf'
    assert_data_goes_over ens5 mgmt0 mpirun_job "$FABRIC" "$prefix/bin" '-n 2 --map-by node ./exchange'
    alice 'rm -r ~/.openmpi'
}

@test "Open MPI 4 under mpirun, and what it spawns, send over the chosen network" {
    open_firewall
    assert_data_goes_over ens5 mgmt0 mpirun_job "$FABRIC" /usr/bin '-n 1 exchange spawn n2'
    assert_data_goes_over mgmt0 ens5 mpirun_job "$MANAGEMENT" /usr/bin '-n 1 exchange spawn n2'
}
