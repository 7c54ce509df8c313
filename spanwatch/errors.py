"""Errors whose message is a sentence for the user."""


class SpanwatchError(Exception):
    """The job cannot start or go on; the message gives the cause and the fix."""


class UnreadableError(SpanwatchError):
    """One photo or video cannot be used; the others still can."""
