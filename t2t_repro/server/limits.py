"""What the server takes. See docs/server.md."""

CONNECTIONS = 800
HEAD_BYTES = 200_000  # with the query string
HEAD_SECONDS = 15
BODY_BYTES = 5_000_000  # and so a file's
BODY_SECONDS = 60
STALL_SECONDS = 60  # for a client that has stopped reading
GRACE_SECONDS = 8  # after SIGTERM; a container is killed after 10

CHARACTERS = 200_000  # of a request's texts together
TEXTS = 2_000
TERMS = 1_000
PARSE_SECONDS = 60  # of the processor's time

# Past these, only a client that holds less than its share is let in.
REQUESTS_IN_HAND = 256
BYTES_IN_HAND = 25_000_000
DOWNLOAD_BYTES = 200_000_000
SMALL_BODY_BYTES = 20_000  # such a one is not counted

DOWNLOAD_SECONDS = 1800
ABANDONED_SECONDS = 90  # since the page asked about its upload; a hidden tab asks once a minute
