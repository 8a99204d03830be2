"""A bad connection to a console: a loopback proxy that mistreats the requests that a test names.

refuse      closes the connection, and passes nothing on
502         answers as a gateway does, and passes nothing on
drop reply  passes the request on, and closes the connection once the console has answered
delay       passes the request on only after `release`, when the page has long given up on it
"""

import re
import socket
import socketserver
import threading
from contextlib import suppress
from select import select

BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 4\r\nConnection: close\r\n\r\nOops"


class _Carrier(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            head = b""
            while (line := self.rfile.readline()).strip():
                head += b"" if line.lower().startswith(b"connection:") else line
            if head:
                length = re.search(rb"(?i)content-length: (\d+)", head)
                # One request to a connection, since a browser repeats by itself on one that it has reused.
                self.carry(
                    head + b"Connection: close\r\n\r\n" + self.rfile.read(int(length[1]) if length else 0)
                )

    def carry(self, request):
        proxy = self.server
        fault = proxy.fault_for(request)
        if fault in ("refuse", "502"):
            self.wfile.write(BAD_GATEWAY if fault == "502" else b"")
            return
        if fault == "delay":
            proxy.released.wait()
        with socket.create_connection(("127.0.0.1", proxy.target)) as inner:
            inner.sendall(request)
            if fault:
                inner.recv(1)
                proxy.answered_in_vain.append(fault)
                return
            while select([inner, self.connection], [], [])[0][0] is inner and (data := inner.recv(1 << 16)):
                proxy.flowing.wait()
                self.wfile.write(data)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Carrier)
        self.target, self.address = target, f"http://127.0.0.1:{self.server_address[1]}"
        self.planned, self.answered_in_vain = [], []
        self.released, self.flowing, self._lock = threading.Event(), threading.Event(), threading.Lock()
        """While `flowing` is clear, every connection stays open and silent."""
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def will(self, start, *faults):
        """Mistreat the next requests that begin like this, such as `POST /messages`, one fault for each."""
        self.planned += [(start.encode(), fault) for fault in faults]

    def fault_for(self, request):
        with self._lock:
            for start, fault in self.planned:
                if request.startswith(start):
                    self.planned.remove((start, fault))
                    return fault
        return None

    def release(self):
        self.released.set()

    def __exit__(self, *_):
        self.release()
        self.flowing.set()
        self.shutdown()
        self.server_close()
