"""A driver, as in mirai or clustermq: it waits on the login host for workers to dial in."""

import socket

with socket.create_server(("", 5555)) as server:
    while True:
        worker, _ = server.accept()
        with worker:
            worker.sendall(b"work")
