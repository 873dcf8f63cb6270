"""The one exception that users are meant to see."""


class GrevyError(Exception):
    """Bad input or a missing prerequisite. The message names the file, the cause and, where there is one, the remedy.

    The commands print it without a traceback.
    """
