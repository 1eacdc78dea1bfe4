"""The one exception that means "your input or set-up is wrong", as opposed to a bug."""


class GonetError(ValueError):
    """Its message is one line that names the cause and the fix. Commands print it and exit non-zero."""
