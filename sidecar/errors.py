"""The one error that is meant for an admin's eyes."""


class SidecarError(Exception):
    """Wrong usage, settings or input. The message is one line that names the cause and, if known, the fix."""
