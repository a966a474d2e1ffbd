"""Optional dependencies, imported on first use."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import an optional module, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported. It comes with the '{extra}' extra, "
            f'pandas_fitstats[{extra}]: in a clone of the project, run pip install ".[{extra}]".'
        ) from error
