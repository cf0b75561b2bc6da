# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031
load helpers
load fixtures/runtime/helpers

# The same path, /srv/py/bin/python3, is Python 3.12 on login and n1, and the system's on n2 and n3.
setup_file() {
    cluster_up
    need_env python-3.12
    SYSTEM_PYTHON=$(/usr/bin/python3 -c 'import platform; print(platform.python_version())')
    [[ $SYSTEM_PYTHON != 3.12.* ]] || skip "needs a system Python other than 3.12"
    # Only its headers tell the patch level.
    [[ -e /usr/include/python${SYSTEM_PYTHON%.*}/patchlevel.h ]] || SYSTEM_PYTHON=${SYSTEM_PYTHON%.*}
    local host
    for host in login n1; do on "$host" ln -s "$ENVS/python-3.12" /srv/py; done
    for host in n2 n3; do on "$host" 'mkdir -p /srv/py/bin && ln -s /usr/bin/python3 /srv/py/bin/python3'; done
    export SYSTEM_PYTHON BEFORE='export PATH=/srv/py/bin:$PATH'
}

@test "nodes that differ from the submit host say so once, with both versions and paths" {
    run alice "$BEFORE; srun -N3 -n12 -o out-%t python3 -c 'print(1)'"
    assert_success
    assert_output "^swhy: n\[2-3\]: python is $SYSTEM_PYTHON here \(/srv/py/bin/python3 -> /usr/bin/.* but 3\.12\.[0-9]+ on login"
    assert_equal "$(count_lines ^swhy: "$output")" 1
    assert_equal "$(sort -u out-*)" 1
    JOB=$(last_job)
    wait_job
    assert_verdict '.cause.kind == "none" and [.warnings[].kind] == ["runtime.mismatch"]'
}

@test "a heterogeneous step hears of a difference too, whichever part srun shows the plugin" {
    for _ in 1 2 3 4; do
        run alice "$BEFORE; het-srun -Q -w n2 python3 -c pass : -w n3 python3 -c pass"
        assert_success
        assert_output "^swhy: n.*: python is $SYSTEM_PYTHON here"
    done
}

@test "a job that uses no runtime, or turns the check off, hears nothing" {
    run alice "$BEFORE; srun -Q -N3 true && srun -Q -N3 --runtime-check=off python3 -c pass"
    assert_success
    assert_equal "$output" ""
}

@test "a runtime that a wrapper starts is compared too, and a plain error is not its fault" {
    run_job -w n2 'python3 -c "import time; time.sleep(1.5); exit(3)"'
    assert_cause task.exit
    assert_verdict '.warnings[0].summary | test("python is .* on n2 but 3.12")'
    assert_matches "$(job_output)" '^swhy: n2: python is '
}

@test "syntax that only the newer Python has makes the difference the cause" {
    [[ $(printf '%s\n' "$SYSTEM_PYTHON" 3.12 | sort -V | tail -n 1) == 3.12 ]] || skip "needs an older Python"
    run_job -N3 'srun python3 -c "type Point = int"'
    assert_cause runtime.mismatch
    assert_cause_names "$SYSTEM_PYTHON" '3\.12' 'n\[2-3\]'
}

@test "an environment that the script chooses is not held against the submit host" {
    /usr/bin/python3 -m venv --without-pip venv
    run_job -N3 '. venv/bin/activate; python3 -c pass; srun python3 -c pass'
    assert_verdict '.cause.kind == "none" and .warnings == []'
    assert_equal "$(job_output)" ""
}

@test "block refuses the whole step, and the program never starts where it differs" {
    local script='import os, time; open(os.environ["SLURMD_NODENAME"] + ".ran", "w"); time.sleep(100)'
    run alice "$BEFORE; timeout 30 srun -N3 -n6 --runtime-check=block python3 -c '$script'"
    assert_failure
    ((status != 124))
    assert_output "python is $SYSTEM_PYTHON here"
    [[ ! -e n2.ran && ! -e n3.ran ]]
    JOB=$(last_job)
    wait_job
    assert_cause runtime.mismatch
}

@test "the site's default and the variable block too, also what a wrapper starts" {
    configure 'runtime_check = "block"'
    run alice "$BEFORE; srun -w n2 python3 -c pass"
    assert_failure
    run alice "$BEFORE; SWHY_RUNTIME_CHECK=warn srun -w n2 python3 -c pass"
    assert_success
    configure
    run alice "$BEFORE; SWHY_RUNTIME_CHECK=block timeout 30 srun -w n2 sh -c 'python3 -c \"import time; time.sleep(100)\"; true'"
    assert_failure
    ((status != 124))
}

@test "--require-runtime refuses where it is unmet, and at submission if it is malformed" {
    run alice "$BEFORE; srun -w n1 --require-runtime='python==3.12,glibc>=2.17' true"
    assert_success
    run alice "$BEFORE; SWHY_REQUIRE_RUNTIME=python==3.12 srun -w n2 touch ran"
    assert_failure
    assert_output "python==3.12 is not met: python is $SYSTEM_PYTHON here"
    run_job --require-runtime='julia>=1.10' 'touch ran'
    assert_cause runtime.mismatch
    assert_cause_names 'no julia'
    [[ ! -e ran ]]
    run alice "sbatch --require-runtime='pyton>=3' --wrap true"
    assert_failure
    assert_output 'did you mean python'
}

@test "a step without PATH meets a requirement with what a shell or env would find" {
    printf '#!/usr/bin/env python3\nprint("script")\n' >script && chmod 755 script
    run_job -w n2 --export=NONE --require-runtime='python>=3' 'srun ./script
        srun /bin/sh -c "python3 -c \"print(2)\""
        srun --require-runtime=julia /bin/true 2>refusal'
    assert_equal "$(job_output | grep -Ev '^(srun|swhy):' | xargs)" 'script 2'
    assert_matches "$(cat refusal)" 'no julia here.*no PATH'
}

@test "an option wins over a variable that only --export brings, in the job and in its steps" {
    local unmet=--export=ALL,SWHY_REQUIRE_RUNTIME=julia==0.1
    run alice "srun $unmet true"
    assert_failure
    assert_output 'julia==0.1 is not met'
    alice "srun --require-runtime=glibc $unmet true"
    run_job --require-runtime=glibc "$unmet" 'srun echo inherited
        SWHY_REQUIRE_RUNTIME=julia==0.2 srun true 2>/dev/null || echo refused'
    assert_equal "$(job_output | grep -Ev '^(srun|swhy):' | xargs)" 'inherited refused'
    run alice "$BEFORE; srun -w n2 --runtime-check=block --export=ALL,SWHY_RUNTIME_CHECK=off python3 -c pass"
    assert_failure
    assert_output "python is $SYSTEM_PYTHON here"
}

@test "a console script is compared by its package's version" {
    local host version
    for host in login:8.2 n1:7.0; do
        version=${host#*:} host=${host%:*}
        on "$host" "mkdir -p /srv/flow/{bin,lib/python3/site-packages/flow-$version.dist-info}
            printf '#!/usr/bin/python3\nimport sys\nfrom flow import main\nsys.exit(main())\n' >/srv/flow/bin/flow
            chmod +x /srv/flow/bin/flow"
    done
    echo 'def main(): pass' >flow.py
    run alice 'PYTHONPATH=$PWD srun -w n1 /srv/flow/bin/flow'
    assert_success
    assert_output '^swhy: n1: flow is 7\.0 here .* but 8\.2 on login'
}

@test "a shim is asked as the user, never with root in any id, and only once on a host" {
    mkdir shims
    cat >shims/python3 <<END
#!/bin/sh
[ "\$1" != --version ] || { hostname; grep -E '^(Uid|Gid|Groups):' /proc/self/status; } | xargs >>$PWD/asked
exec /srv/py/bin/python3 "\$@"
END
    chmod +x shims/python3
    install -m 666 /dev/null asked
    run alice 'export PATH=$PWD/shims:$PATH; srun -N3 -n6 python3 -c pass; srun -N3 python3 -c pass'
    assert_output "^swhy: n\[2-3\]: python is ${SYSTEM_PYTHON}[.0-9]* here \(.*shims/python3\) but 3\.12"
    on login 'PATH=$PWD/shims:$PATH srun -N3 python3 -c pass'
    assert_equal "$(cut -d ' ' -f 1 asked | sort | xargs)" "login n1 n2 n3"
    refute_matches "$(cat asked)" ' 0( |$)'
}

@test "files that only root can read stay unread" {
    on n1 'mkdir -p /srv/locked/{bin,include/julia} && cd /srv/locked && cp /bin/sleep bin/julia
        echo "#define JULIA_VERSION_STRING \"7.7.7\"" >include/julia/julia_version.h'
    local script='srun /srv/locked/bin/julia 0; /srv/locked/bin/julia 0.5'
    run_job -w n1 "$script"
    assert_matches "$(alice swhy show "$JOB")" '7\.7\.7'
    on n1 chmod 700 /srv/locked/include
    run_job -w n1 "$script"
    run alice swhy show "$JOB"
    assert_success
    refute_output '7\.7\.7'
}

@test "a shim that hangs delays a job by less than 2 s" {
    mkdir shims
    cat >shims/julia <<END
#!/bin/sh
while [ "\$1" = --version ]; do hostname >>$PWD/tenths; sleep 0.1; done
echo ran
END
    chmod +x shims/julia
    BEFORE='export PATH=$PWD/shims:$PATH' run_job -N3 'srun julia; srun julia'
    assert_cause none
    assert_equal "$(job_output | xargs)" "ran ran ran ran ran ran"
    # The shim counts the time that it was given, so a busy machine cannot fail the test.
    assert_equal "$(uniq tenths | xargs)" "login n1"
    (($(wc -l <tenths) < 20))
}

@test "the host's runtime is not blamed for a task in a container" {
    alice unshare -rm true || skip "needs user namespaces"
    # As under Apptainer, the task has a mount namespace of its own, with another file at the host's path.
    run alice "$BEFORE; srun -w n2 unshare -rm sh -c 'mount --bind /bin/sleep /srv/py/bin/python3 && python3 1.5'"
    assert_success
    assert_equal "$output" ""
}

@test "swhy check finds the difference without running the command" {
    run alice "$BEFORE; swhy check -N3 --netif=198.51.100.0/24 -- python3 -c 'open(\"ran\", \"w\")'"
    assert_status 1
    assert_output "python is $SYSTEM_PYTHON on n\[2-3\] but 3\.12"
    [[ ! -e ran ]]
}

@test "Julia workers started as ClusterManagers does: 1.12 against 1.10 shows on the driver's terminal" {
    need_env julia-1.10 julia-1.12
    install_as julia julia-1.12 julia-1.10 julia-1.10 julia-1.10
    start_workers
    assert_output '^swhy: n.*: julia is 1\.10\.[0-9]+ here \(/srv/julia/bin/julia\) but 1\.12\.[0-9]+ on login'
    assert_greetings
}
