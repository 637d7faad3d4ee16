"""The refusal that the speech tests raise, and the import of what the `spif` extra installs."""

import importlib
from types import ModuleType


class SpifError(ValueError):
    """Something the user can put right. The message says how."""


def require(module: str, extra: str = "spif") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SpifError(
            f"{module.partition('.')[0]} is not installed. "
            f"Install the `{extra}` extra: pip install '.[{extra}]' in Edgetone's folder."
        ) from error
