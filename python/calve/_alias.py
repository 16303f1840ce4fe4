"""Makes `import pyiceberg` give calve, for libraries that import it by that name."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from calve.exceptions import InvalidError

# Libraries choose their calls by this version.
PYICEBERG_VERSION = "0.12.0"


def own_name(name: str) -> str:
    return "calve" + name.removeprefix("pyiceberg") if name.startswith("pyiceberg.") else name


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        if fullname == "pyiceberg":
            return ModuleSpec(fullname, self, is_package=True)
        if own_name(fullname) == fullname:
            return None
        if find_spec(own_name(fullname)) is None:
            raise ModuleNotFoundError(f"calve does not offer {fullname}", name=fullname)
        return ModuleSpec(fullname, self)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "pyiceberg":
            vars(module)["__version__"] = PYICEBERG_VERSION
        else:  # The import system returns whatever it finds here, so each class exists only once.
            sys.modules[module.__name__] = import_module(own_name(module.__name__))


def install_as_pyiceberg() -> None:
    """Call it before anything imports PyIceberg. It holds for this process alone."""
    if any(isinstance(finder, _Alias) for finder in sys.meta_path):
        return
    if "pyiceberg" in sys.modules:
        raise InvalidError("PyIceberg is imported already; call install_as_pyiceberg() before that")
    sys.meta_path.insert(0, _Alias())
    # Polars knows by these names which catalogs it may keep, instead of opening them again.
    for module, name in ("rest", "RestCatalog"), ("glue", "GlueCatalog"), ("sql", "SqlCatalog"):
        alias = f"pyiceberg.catalog.{module}"
        getattr(import_module(alias), name).__module__ = alias
