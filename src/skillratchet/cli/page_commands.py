"""The commands that show pages."""

from pathlib import Path

from skillratchet.cli.app import Json, Outcome, app, workspace_setting


@app.command(sort_key=11)
def serve(
    *, port: int = 0, workspace: Path | None = None, config: Path | None = None, json: Json = False
) -> Outcome:
    """Serve a live page and a JSON API for graph runs, on loopback and with a token.

    Args:
        port: By default, any that is free.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.api.settings import check_settings
    from skillratchet.server.listening import listen

    address, go = listen(check_settings(workspace_setting(workspace, config)).workspace, port)
    return Outcome(address, lambda: [address.url, "Ctrl-C stops the server."], then=go)
