"""One connection to the server.

It uses libpq's own calls, through psycopg, since a cursor can neither time out on a server that has gone
silent nor send several statements in one round trip as cheaply.
"""

import os
import select
import time
from itertools import count

from graphcycle.errors import Refused
from graphcycle.journal.reach import Unreachable

try:
    import psycopg
    from psycopg import conninfo, pq
except ImportError as error:
    raise Refused(
        "A shared journal needs the PostgreSQL driver. Install `graphcycle[postgres]`, and try again."
    ) from error

SILENCE_SECONDS = 8.0
"""A server that says nothing for this long is given up on."""
LOCK_SECONDS = 30
_PASSWORDS = ("password", "sslpassword")
_CLIENT = {
    "connect_timeout": "4",
    "keepalives_idle": "4",
    "keepalives_interval": "2",
    "keepalives_count": "2",
    "tcp_user_timeout": "8000",
    "application_name": "graphcycle",
}
# The server frees the locks of a machine that was cut off, or that stalls in a write, only once it notices.
_SESSION = f"""
    SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 10000; SET idle_in_transaction_session_timeout = '{LOCK_SECONDS - 5}s';
    SET lock_timeout = '{LOCK_SECONDS}s'; SET statement_timeout = 0; SET bytea_output = hex;
    SET standard_conforming_strings = on; SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# SQLSTATE classes that time may cure: the connection, resources, a lock, and an operator's shutdown.
_PASSING = (b"08", b"25", b"40", b"53", b"55", b"57")
NO_TABLE = b"42P01"

Row = list[bytes]


class ServerRefused(Refused):
    def __init__(self, message: str, code: bytes) -> None:
        super().__init__(message)
        self.code = code


def without_password(url: str) -> str:
    """The address, in libpq's keyword form."""
    try:
        fields = conninfo.conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        fields = {}
    # libpq's own complaint would quote the password, and so would a host or port that a stray `@` has split.
    if not fields or "@" in f"{fields.get('host')}{fields.get('port')}" or "@" in str(fields.get("dbname")):
        raise Refused("That is not a PostgreSQL address. Give one like postgresql://USER@HOST/DATABASE.")
    return conninfo.make_conninfo("", **{name: fields[name] for name in fields if name not in _PASSWORDS})


def literal(value: bytes) -> str:
    """Only bytes, numbers and our own names are ever sent, so there is nothing to quote."""
    return f"'\\x{value.hex()}'::bytea"


def parsed(value: bytes) -> bytes:
    return bytes.fromhex(value[2:].decode())


class Connection:
    def __init__(self, address: str) -> None:
        self._address = address
        try:
            settings = {**_CLIENT, **conninfo.conninfo_to_dict(address)}
            self._owner = psycopg.connect(conninfo.make_conninfo("", **settings), autocommit=True)
        except psycopg.Error as error:
            raise self._unreachable(str(error)) from None
        self._pq = self._owner.pgconn
        self._poll = select.poll()
        self._prepared: dict[str, str] = {}
        self._names = (f"statement_{number}" for number in count())
        self._life = int.from_bytes(os.urandom(7))
        self.ask(f"{_SESSION}; SELECT pg_advisory_lock({self._life})")

    def close(self) -> None:
        self._owner.close()

    @property
    def is_open(self) -> bool:
        return not self._owner.closed

    @property
    def in_transaction(self) -> bool:
        return self.is_open and self._pq.transaction_status != pq.TransactionStatus.IDLE

    def has_hung_up(self) -> bool:
        """An idle connection that does not listen is sent nothing but a farewell."""
        return not self.is_open or self._is_ready(select.POLLIN, 0)

    def outwait(self, lost: "Connection") -> None:
        """Until the server has ended that connection too, what was sent on it may yet be carried out."""
        self.ask(f"SELECT pg_advisory_xact_lock({lost._life})", LOCK_SECONDS)

    def call(self, statement: str, *arguments: str) -> str:
        """What to `ask` for a frequent statement. Planning it each time would cost more than running it."""
        preparing = ""
        if statement not in self._prepared:
            self._prepared[statement] = next(self._names)
            preparing = f"PREPARE {self._prepared[statement]} AS {statement}; "
        return f"{preparing}EXECUTE {self._prepared[statement]}({', '.join(arguments)})"

    def ask(self, statements: str, patience: float = 0) -> list[Row]:
        """The rows of the last query, in one round trip. `patience` is for one that may take long."""
        try:
            self._pq.send_query(statements.encode())
            while self._pq.flush():
                self._await(select.POLLIN | select.POLLOUT, patience)
            results: list[pq.abc.PGresult] = []
            while True:
                while self._pq.is_busy():
                    self._await(select.POLLIN, patience)
                if (result := self._pq.get_result()) is None:
                    return self._rows(results[-1]) if results else []
                if result.status != pq.ExecStatus.COMMAND_OK:
                    results.append(result)
        except ServerRefused:
            raise
        except BaseException as error:
            # Whatever is half said or half heard makes the connection useless.
            self.close()
            if isinstance(error, psycopg.Error):
                raise self._unreachable(str(error)) from None
            raise

    def heard(self, seconds: float, interruption: int) -> list[bytes]:
        """What was announced, as soon as anything is, or the descriptor `interruption` is readable."""
        try:
            if announced := self._announced():
                return announced
            either = select.poll()
            for descriptor in (self._pq.socket, interruption):
                either.register(descriptor, select.POLLIN)
            either.poll(1000 * seconds)
            self._pq.consume_input()
            return self._announced()
        except psycopg.Error as error:
            raise self._unreachable(str(error)) from None

    def _announced(self) -> list[bytes]:
        return [notice.extra for notice in iter(self._pq.notifies, None)]

    def _is_ready(self, events: int, seconds: float) -> bool:
        self._poll.register(self._pq.socket, events)
        return bool(self._poll.poll(1000 * seconds))

    def _await(self, events: int, patience: float) -> None:
        began = time.monotonic()
        if not self._is_ready(events, SILENCE_SECONDS + patience):
            raise self._unreachable(f"it has said nothing for {time.monotonic() - began:.0f} seconds")
        self._pq.consume_input()

    def _rows(self, result: pq.abc.PGresult) -> list[Row]:
        if result.status == pq.ExecStatus.FATAL_ERROR:
            # It may have come before a statement was prepared.
            self._prepared.clear()
            code = result.error_field(pq.DiagnosticField.SQLSTATE) or b"08"
            said = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            if code.startswith(_PASSING):
                raise self._unreachable(said.decode(errors="replace"))
            raise ServerRefused(
                f"The journal's server ({self._address}) refuses: {said.decode(errors='replace')}. "
                "Have its administrator put that right. Nothing was changed.",
                code,
            )
        columns = range(result.nfields)
        return [[result.get_value(row, column) or b"" for column in columns] for row in range(result.ntuples)]

    def _unreachable(self, cause: str) -> Unreachable:
        cause = cause.strip().partition("\n")[0].rpartition("failed: ")[2].rstrip(".")
        cure = "Check the server and the network"
        if "password" in cause:
            cure = "Put the password in ~/.pgpass or PGPASSWORD, as one in the address is not used"
        return Unreachable(
            f"Cannot reach the journal's server ({self._address}): {cause}. {cure}, then try again."
        )
