#!/usr/bin/env bats
# Connections that fail, hang, recover or are lost.
# shellcheck disable=SC2016

load helpers
load network

# python_job [SBATCH-OPTION]... PROGRAM: run by each task.
python_job() {
    printf 'import os, socket, sys, time\n%s\n' "${*: -1}" >program.py
    submit "${@:1:$#-1}" 'srun -K1 python3 program.py'
}

@test "a task that dials another node's host name is told the better network" {
    python_job -N2 'time.sleep(30) if os.environ["SLURM_PROCID"] == "0" else socket.create_connection(("n1", 7001))'
    wait_job
    assert_cause net.unreachable n2
    assert_cause_names '192\.0\.2\.1:7001' 'through mgmt0' "--netif=$FABRIC"
}

@test "a connect with a time limit that is rejected is not taken for one that had no answer" {
    python_job -w n2 'socket.create_connection(("192.0.2.10", 7000), timeout=5)'
    wait_job
    assert_cause net.unreachable n2
    assert_cause_names 'no route to host'
}

@test "in mode record, the advice to use --netif says that it does nothing yet" {
    configure 'mode = "record"'
    python_job -N2 "--netif=$FABRIC" 'time.sleep(30) if os.environ["SLURM_PROCID"] == "0" else socket.create_connection(("n1", 7001))'
    wait_job
    assert_cause net.unreachable n2
    assert_cause_names "--netif=$FABRIC" 'in which --netif has no effect'
}

@test "a connect that was retried and then worked is no failure" {
    python_job 'client = socket.socket()
server = socket.socket()
server.bind(("198.51.100.1", 7002))
print("Connection refused" if client.connect_ex(("198.51.100.1", 7002)) else "?")
server.listen()
socket.create_connection(("198.51.100.1", 7002))
sys.exit(3)'
    wait_job
    assert_cause task.exit
}

@test "a failed connect does not hide the error that follows it" {
    python_job 'socket.socket().connect_ex(("192.0.2.10", 7003)); int("x")'
    wait_job
    assert_cause task.exit
}

@test "a connect that hangs is reported while the job runs" {
    on login nft insert rule inet site in tcp dport 7004 drop
    python_job 'socket.create_connection(("192.0.2.10", 7004))'
    eventually 40 says '192\.0\.2\.10:7004.*no answer.*198\.51\.100\.10:7004'
    assert_cause none
}

@test "a port that another job holds is named" {
    python_job -w n1 's = socket.create_server(("", 7005)); open("ready", "w"); time.sleep(60)'
    eventually 20 test -e ready
    python_job -w n1 'socket.create_server(("", 7005))'
    wait_job
    assert_cause net.port-in-use n1
    assert_cause_names 7005 SLURM_JOB_ID
}

@test "workers that lose their driver say so" {
    cat >driver.py <<'END'
import socket, subprocess, time
server = socket.create_server(("198.51.100.10", 7006))
worker = """import socket; exit(0 if socket.create_connection(("198.51.100.10", 7006)).recv(1) else 1)"""
subprocess.run(["sbatch", "-Q", "--wrap", f"python3 -c '{worker}'"], check=True)
connection = server.accept()
time.sleep(2)
END
    alice timeout 30 python3 driver.py
    latest_job
    wait_job
    assert_cause net.unreachable
    assert_cause_names 'driver on login' python3
}

@test "mirai's daemons fail at the host name's address, and connect at that of swhy addr" {
    need_env r
    run alice "PATH=\$ENVS/r/bin:\$PATH Rscript $FIXTURES/net/mirai.R login"
    assert_output 'no daemon connected'
    latest_job
    wait_job
    assert_matches "$(job_output)" 'Destination unreachable'
    assert_cause net.unreachable
    assert_cause_names '192\.0\.2\.10:5555' 'driver \(R\).*198\.51\.100\.10:5555' 'netif cannot help'

    run alice "PATH=\$ENVS/r/bin:\$PATH Rscript $FIXTURES/net/mirai.R \$(swhy addr $FABRIC)"
    assert_output 'computed on n1'
    latest_job
    wait_job
    assert_cause none
}

@test "a mirai daemon that keeps redialling is reported while it runs" {
    need_env r
    submit '$ENVS/r/bin/Rscript -e "mirai::daemon(\"tcp://login:5555\", asyncdial = TRUE)"'
    eventually 40 says '192\.0\.2\.10:5555.* times .*198\.51\.100\.10:5555'
    assert_cause none
}

@test "an srun that finds Slurm's range of ports used up is not told to choose another" {
    cat >hold.py <<'END'
import resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
held = []
for port in range(60001, 61001):
    try:
        held.append(socket.create_server(("", port)))
    except OSError:
        pass
open("held", "w").close()
time.sleep(30)
END
    run_job 'python3 hold.py & until [ -e held ]; do sleep 0.1; done; srun true'
    assert_cause net.port-in-use
    assert_cause_names SrunPortRange 'Run fewer at once'
    refute_matches "$(verdict .cause)" 'SLURM_LOCALID|heterogeneous'
}
