"""The error that is shown to users as a plain message, without a traceback."""


class PdecastError(Exception):
    """Something that the user can put right. The message names the cause and, if any, the cure."""
