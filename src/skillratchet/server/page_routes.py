"""The pages that the server shows."""

import secrets

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from skillratchet.api.pages.page import Page
from skillratchet.api.pages.source import Pages, Subject
from skillratchet.api.sources import is_file
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.report.pages import document, policy
from skillratchet.server.guard import HEADERS
from skillratchet.workspace.activity import told_status
from skillratchet.workspace.held_out import all_openings
from skillratchet.workspace.journal import Journal, reading, writer_of


class PageRoutes:
    def __init__(self, pages: Pages, token: str) -> None:
        self._pages, self._token, self._nonce = pages, token, secrets.token_hex(16)
        self._opened: set[str] = set()  # pages' names, since "the last run" moves on

    def routes(self) -> list[Route]:
        return [
            Route("/", self._show),
            Route("/index", self._show),
            Route("/open", self._open, methods=["POST"]),
        ]

    def _show(self, request: Request) -> Response:
        workspace, status = self._pages.workspace, 200
        with reading(workspace) as journal:
            state = journal.length(), len(writer_of(workspace)), len(all_openings(journal))
            version = f'"{digest(state, len(self._opened), told_status(workspace))}"'
            if request.headers.get("if-none-match") == version:
                return Response(status_code=304)
            try:
                page = self._page(journal, request)
            except UserError as error:
                page, status = Page("refusal", "refusal", {"message": str(error)}), 404
        headers = {"ETag": version, "Content-Security-Policy": policy(self._nonce, served=True)}
        return HTMLResponse(document([page], self._nonce, self._token), status, HEADERS | headers)

    def _page(self, journal: Journal, request: Request) -> Page:
        if request.url.path == "/index":
            return self._pages.index(journal)
        page = self._pages.page(journal, subject := self._subject(request), held_out=False)
        if page.name in self._opened:
            return self._pages.page(journal, subject, held_out=True)
        return page

    def _open(self, request: Request) -> Response:
        """Recorded here and now, so that a failure to record is the reply."""
        with reading(self._pages.workspace) as journal:
            subject = self._subject(request)
            name = self._pages.page(journal, subject, held_out=False).name
            if name != request.query_params.get("page"):
                raise UserError("The page has moved on to another run, so nothing was opened.")
            self._pages.page(journal, subject, held_out=True)
        self._opened.add(name)
        return Response(status_code=204)

    def _subject(self, request: Request) -> tuple[Subject, ...]:
        query = request.query_params
        names = [
            query[key].strip() for key in (("run",) if "run" in query else "ab") if key in query
        ]
        if any(map(is_file, names)):
            raise UserError("Name a run's number or a version. Files are named to `serve` itself.")
        return tuple(names) or self._pages.subject
