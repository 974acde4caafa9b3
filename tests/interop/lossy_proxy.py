"""Stands between clients and a broker, and loses the acknowledgement of one Produce request."""

import itertools
import socket
import socketserver
import threading
from contextlib import suppress

from frames import Connection, frame

PRODUCE_KEY = b"\0\0"


class LossyProxy(socketserver.ThreadingTCPServer):
    """In place of passing on acknowledgement number `victim`, calls `on_loss` and hangs up."""

    daemon_threads = True

    def __init__(self, victim):
        super().__init__(("127.0.0.1", 0), Relay)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.victim = victim
        self.acknowledgements = itertools.count(1)
        self.lost = False

    def start(self, upstream, on_loss):
        self.upstream = upstream
        self.on_loss = on_loss
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        self.produce_ids = set()
        with suppress(OSError), Connection(self.server.upstream) as broker:
            threading.Thread(target=self.pass_requests, args=[broker], daemon=True).start()
            self.pass_replies(broker)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)

    def pass_requests(self, broker):
        with suppress(OSError, ValueError):
            while size := self.rfile.read(4):
                request = self.rfile.read(int.from_bytes(size, "big"))
                if request.startswith(PRODUCE_KEY):
                    self.produce_ids.add(request[4:8])
                broker.send(size + request)
            broker.socket.shutdown(socket.SHUT_WR)

    def pass_replies(self, broker):
        proxy = self.server
        while reply := broker.receive():
            if reply[:4] in self.produce_ids and next(proxy.acknowledgements) == proxy.victim:
                proxy.on_loss()
                proxy.lost = True
                return
            self.wfile.write(frame(reply))
