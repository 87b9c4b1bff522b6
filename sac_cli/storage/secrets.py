"""Blanking what looks like a secret, in settings that leave the user's machine."""

import re
from typing import Any

_SECRET = "keys?(?![a-z])|token|secret|passw|passphrase|pwd|credential|auth|cookie"
_SECRET_NAME = re.compile(_SECRET, re.IGNORECASE)
_SECRET_TEXT = re.compile(rf"://.*[@?]|({_SECRET})\w*\s*[=:]|bearer\s", re.IGNORECASE)


def without_secrets(value: Any, name: str = "") -> Any:
    """Variables are only references by now. This is for what was typed in the clear."""
    if _SECRET_NAME.search(name) and value is not None:
        return "***"
    if isinstance(value, dict):
        return {key: without_secrets(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return "***" if isinstance(value, str) and _SECRET_TEXT.search(value) else value
