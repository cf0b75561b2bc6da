# shellcheck disable=SC2016,SC2034,SC2154
load helpers
load fixtures/runtime/helpers

# solver VERSION FILE: a library whose one function has that symbol version.
solver() {
    echo "$1 { global: solve; };" >solver.map
    gcc -shared -fPIC -xc - -Wl,--version-script=solver.map,-soname,libsolver.so -o "$2" <<<'int solve(void) { return 0; }'
}

# ./solve needs SOLVER_2 of /srv/lib/libsolver.so, which every host has.
install_solver() {
    solver SOLVER_2 libsolver.so
    gcc -xc - -L. -lsolver -Wl,-rpath,/srv/lib -o solve <<<'int solve(void); int main(void) { return solve(); }'
    on login install -D libsolver.so /srv/lib/libsolver.so
    on_nodes install -D libsolver.so /srv/lib/libsolver.so
}

assert_confirmed() { assert_verdict '.cause.confidence == "confirmed"'; }

@test "a library that one node lacks: who lacks it, and who has it" {
    install_solver
    on n3 rm /srv/lib/libsolver.so
    run_job -N3 'srun ./solve'
    assert_cause runtime.library n3
    assert_confirmed
    assert_cause_names 'libsolver\.so is missing on n3, and present on n\[1-2\]' /srv/lib

    run_job -w n3 'echo start; ./solve'
    assert_cause runtime.library n3
    assert_confirmed

    run alice swhy check -N3 --netif=198.51.100.0/24 -- ./solve
    assert_status 1
    assert_output 'libsolver\.so is missing on n3'
}

@test "a program that --multi-prog cannot start is not taken for its file" {
    printf '0 true\n1 absent\n' >programs.conf
    run_job -N2 'srun --multi-prog programs.conf'
    assert_cause runtime.exec n2
    assert_cause_names 'task 1 could not be started' 'absent: No such file'
    refute_matches "$(verdict .cause)" programs.conf
    run_job -N2 'srun --multi-prog programs.conf 2>/dev/null'
    assert_cause_names 'code 2: No such file'
    printf '0 true\n1 ls absent\n' >programs.conf
    run_job -N2 'srun --multi-prog programs.conf'
    assert_cause task.exit n2
}

@test "a symbol version that one node's library lacks" {
    install_solver
    solver SOLVER_1 old.so
    on n2 cp old.so /srv/lib/libsolver.so
    run_job -N3 'srun ./solve'
    assert_cause runtime.library n2
    assert_confirmed
    assert_cause_names SOLVER_2 'newest is SOLVER_1'
}

@test "a program that finds its library through the script's own variable is not suspected" {
    install_solver
    on n1 rm /srv/lib/libsolver.so
    run_job -w n1 'export LD_LIBRARY_PATH=$PWD; ./solve && srun ./solve && exit 1'
    assert_cause task.exit
}

@test "a file on the submit host's own disk" {
    on login install /bin/true /srv/local-tool
    on n1 install /bin/true /srv/local-tool
    run_job -N3 'srun /srv/local-tool'
    assert_cause runtime.exec
    assert_cause_names 'missing on n\[2-3\], and present on n1'
}

@test "files that cannot be executed, under srun and from a script" {
    printf '#!/bin/sh\r\ntrue\r\n' >crlf
    printf '\xef\xbb\xbf#!/bin/sh\ntrue\n' >bom
    printf '#!/opt/perl/bin/perl\n' >interpreter
    cp /bin/true foreign
    printf '\x16' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    chmod +x crlf bom interpreter foreign
    install -m 644 /bin/true plain
    on n1 'mkdir /srv/noexec && mount -t tmpfs -o noexec none /srv/noexec && cp /bin/true /srv/noexec'

    local -A expected=(
        ['srun ./crlf']=CRLF ['./crlf']=CRLF ['srun ./bom']='byte-order mark'
        ['srun ./interpreter']='names /opt/perl/bin/perl' ['./interpreter']='names /opt/perl/bin/perl'
        ['srun ./foreign']='built for s390x' ['srun ./plain']='chmod \+x' ['./plain']='chmod \+x'
        ['srun /srv/noexec/true']='mounted noexec' ['srun no-such-tool']='no-such-tool is not on PATH'
    ) jobs=()
    local script
    for script in "${!expected[@]}"; do
        submit -w n1 "$script"
        jobs[$script]=$JOB
    done
    for script in "${!expected[@]}"; do
        echo "$script"
        JOB=${jobs[$script]}
        wait_job
        assert_cause runtime.exec n1
        assert_confirmed
        assert_cause_names "${expected[$script]}"
    done
}

@test "a command that a script cannot find is the cause only if the script ended of it" {
    run_job 'samtools view x.bam'
    assert_cause runtime.exec
    assert_cause_names samtools
    run_job 'samtools view x.bam; exit 3'
    assert_cause task.exit
}

@test "SIGILL names the CPU features that the node lacks, and with equal CPUs is a plain crash" {
    grep -qw sse4_2 /proc/cpuinfo || skip "needs an x86 CPU"
    sed -E 's/ (sse4_2|popcnt)\b//g' /proc/cpuinfo >cpuinfo
    on n2 mount --bind cpuinfo /proc/cpuinfo
    run_job -w n2 'srun crash ill'
    on n2 umount /proc/cpuinfo
    assert_cause runtime.mismatch n2
    assert_cause_names 'n2 lacks sse4_2 and popcnt, which login has'
    run_job -w n2 'srun crash ill'
    assert_cause task.crash
}

@test "Open MPI launched with a type that it cannot use is told which to use" {
    need_pmix
    run_job -n2 'srun --mpi=none allreduce'
    # Open MPI 4 aborts; from 5 on, each task runs alone.
    assert_verdict '[.cause, .warnings[]] | map(select(.kind == "runtime.mpi")) | length == 1 and
        (.[0] | .confidence == "confirmed" and .advice == ["Use srun --mpi=pmix."])'
    run_job -n2 'srun --mpi=pmix allreduce'
    assert_verdict '.cause.kind == "none" and .warnings == []'
    run alice swhy check -n2 --mpi=pmi2 --netif=198.51.100.0/24 -- allreduce
    assert_status 1
    assert_output 'cannot use --mpi=pmi2'
}
