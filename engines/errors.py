"""Errors that a command shows as one message, without a traceback."""


class KinegateError(Exception):
    """Something the user can fix. The message names the cause and the fix."""


class BundleError(KinegateError):
    """A model bundle cannot be used."""


class EngineError(KinegateError):
    """A back end cannot start, gives wrong answers or failed while running."""
