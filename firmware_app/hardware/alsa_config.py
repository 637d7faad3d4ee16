"""What an ALSA device's name stands for, read from libasound's configuration without opening it.

`plug` and its kin turn tones below -94 dBFS into distortion, and mixers add sounds and gains of their
own. pyalsaaudio cannot tell them from a card, so this asks libasound itself.
"""

import ctypes
import threading
from functools import cache

from firmware_app.errors import Fault

_NOT_A_CARD = {
    "a52", "adpcm", "alaw", "asym", "bluealsa", "copy", "dmix", "dshare", "dsnoop", "empty", "equal", "file",
    "hooks", "iec958", "jack", "ladspa", "lfloat", "linear", "meter", "mmap_emul", "mulaw", "multi", "null",
    "oss", "pipewire", "plug", "pulse", "rate", "route", "share", "shm", "softvol", "speex", "upmix",
    "vdownmix",
}  # fmt: skip
_NEVER = {"default", "sysdefault", "plughw", "plug", "dmix", "pulse", "pipewire"}

_lock = threading.Lock()


_SAY_NOTHING = ctypes.CFUNCTYPE(None)(lambda: None)
"""Each failure is reported once as a fault. libasound would repeat it in the log at every retry."""


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libasound.so.2")
    library.snd_lib_error_set_handler(_SAY_NOTHING)
    return library


def plugin_type(kind: str, name: str) -> str | None:
    """The `type` of the `pcm` or `ctl` of this name, or None if there is none."""
    alsa = _library()
    top, definition, node, text = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
    with _lock:
        if alsa.snd_config_update_ref(ctypes.byref(top)) < 0:
            return None
        try:
            if (
                alsa.snd_config_search_definition(top, kind.encode(), name.encode(), ctypes.byref(definition))
                < 0
            ):
                return None
            if alsa.snd_config_search(definition, b"type", ctypes.byref(node)) == 0:
                alsa.snd_config_get_string(node, ctypes.byref(text))
            found = text.value.decode() if text.value else None
            alsa.snd_config_delete(definition)
            return found
        finally:
            alsa.snd_config_unref(top)


def require_direct(device: str) -> None:
    remedy = "set audio.device to the card itself, as hw:CARD=name (`aplay -l` lists the names)"
    kind = plugin_type("pcm", device)
    if device.partition(":")[0].strip().casefold() in _NEVER or kind in _NOT_A_CARD:
        raise Fault(f"the device {device} may convert or mix the sound, which ruins quiet tones", remedy)
    if kind is None:
        raise Fault(f"the sound card {device} is not there", f"plug it in, or {remedy}")
