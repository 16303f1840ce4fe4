"""An OpenID Connect provider. See oidc.mjs."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .process import PREFIX, answers_ok, running


@contextmanager
def start(directory: Path, port: int, settings: Mapping[str, object]) -> Iterator[None]:
    (directory / "settings.json").write_text(json.dumps(settings))
    script, package = Path(__file__).with_suffix(".mjs"), PREFIX / "lib/node_modules/oidc-provider"
    command = [PREFIX / "bin" / "node", script, package, port, "settings.json"]
    with running(command, directory, ready=lambda: answers_ok(port, "/jwks")):
        yield
