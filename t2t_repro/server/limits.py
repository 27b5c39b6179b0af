"""What the server takes. docs/server.md states these."""

BODY_BYTES = 5_000_000  # and so a file's
HEAD_BYTES = 200_000  # with the query string
BODY_SECONDS = 60
CHARACTERS = 200_000  # of a request's texts together
TEXTS = 2_000
REQUESTS_IN_HAND = 256
BYTES_IN_HAND = 25_000_000
DOWNLOAD_BYTES = 200_000_000  # together
DOWNLOAD_SECONDS = 1800
