"""Serving a review on this machine alone."""

import logging
import secrets
import threading
from typing import Any, Self

from waitress import create_server, wasyncore

from curation.core.errors import UsageError
from curation.review.app import MAX_REQUEST_BYTES, create_app
from curation.review.session import Session

HOST = "127.0.0.1"


class ReviewServer:
    """A review that is being served, until `close` or the end of a `with` block.

    Attributes:
        url: The page's address. Whoever has it can see the pictures and change corrections.csv.
        port: The port in that address.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        self._session = session
        self._closed = threading.Event()
        self._connections: dict[int, Any] = {}
        token = secrets.token_urlsafe(24)
        # A screen of pictures always waits its turn for a moment, which is no cause for a warning.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            self._server = create_server(
                create_app(session, token),
                map=self._connections,
                host=HOST,
                port=port,
                threads=6,
                max_request_body_size=MAX_REQUEST_BYTES,
            )
        except (OSError, ValueError) as error:
            wasyncore.close_all(self._connections)
            raise UsageError(
                f"Port {port} cannot be used ({error}). Give another --port, or leave it out."
            ) from error
        self.port = int(self._server.effective_port)
        self.url = f"http://{HOST}:{self.port}/{token}/"
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    @property
    def decided(self) -> int:
        """How many samples have been decided on the page."""
        return self._session.decisions.count()

    def wait(self) -> None:
        """Block until the server is closed, or until Ctrl-C raises KeyboardInterrupt."""
        while not self._closed.wait(1):  # Windows lets no Ctrl-C into a wait without an end
            pass

    def close(self) -> None:
        """Finish the requests that have begun, and stop."""
        if self._closed.is_set():
            return
        self._closed.set()
        self._server.task_dispatcher.shutdown()
        pulled = threading.Event()

        def close_connections() -> None:
            pulled.wait()  # a request may wake the loop sooner, and the trigger is closed here too
            wasyncore.close_all(self._connections)

        # Waitress's loop ends with its last connection, and only its own thread may close one.
        self._server.trigger.pull_trigger(close_connections)
        pulled.set()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
