"""One exception for each broad cause."""


class Error(Exception):
    """The base of all, and by itself a fault in fragconv."""


class IoError(Error, OSError):
    """A file could not be read."""


class InvalidError(Error, ValueError):
    """A model, an array or an argument is malformed, or does not fit the others."""


class UnsupportedError(Error):
    """The request is sound, but fragconv or this driver cannot run it."""


class TooLargeError(Error):
    """Something is past a stated limit."""


class NoDriverError(Error):
    """No OpenGL context could be opened."""


class CompileError(Error):
    """The driver refused a shader."""


class OutOfMemoryError(Error, MemoryError):
    """The GPU's or main memory ran out."""


class DriverError(Error):
    """The driver reported an error, lost the context or dropped a draw; or the process was forked."""


class NumericError(Error, ArithmeticError):
    """A value did not fit its storage."""
