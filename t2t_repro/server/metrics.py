"""What /metrics tells Prometheus."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, queue_length: Callable[[], int]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.requests = Counter("t2t_requests", "Requests", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "t2t_request_seconds", "Time to answer", ["route"], buckets=SECONDS, registry=own
        )
        self.sentences = Counter(
            "t2t_sentences", "Sentences translated", ["source", "target"], registry=own
        )
        queue = Gauge("t2t_queue_sentences", "Sentences waiting for a model", registry=own)
        queue.set_function(queue_length)
