"""worker.py HOST: dials the driver."""

import socket
import sys

with socket.create_connection((sys.argv[1], 5555)) as driver:
    print(f"{socket.gethostname()} got {driver.recv(16).decode()} from {driver.getpeername()[0]}")
