"""The command's exit statuses."""

FINE = 0
FAULT = 1  # A kernel fault, findings, or a wrong result.
BAD_INPUT = 2
UNCHECKED = 3  # `check` found nothing, but it checked nothing or not everything.
INTERNAL = 70  # EX_SOFTWARE.
# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
CLOSED_PIPE = 141
