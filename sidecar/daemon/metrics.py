"""The daemon's figures in Prometheus's terms. They name servers, and never a player."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from sidecar.daemon.watched import Condition

_GAUGES: dict[str, tuple[str, Callable[[Condition], float]]] = {
    "lag_seconds": ("How long the oldest unread line has waited.", lambda c: c.health.behind_s),
    "lag_bytes": ("How much of the log is unread.", lambda c: c.health.behind_bytes),
    "trouble": ("1 while the log cannot be followed.", lambda c: c.health.state == "trouble"),
    "broker_connected": ("1 while connected to the broker.", lambda c: c.connected),
    "players": ("Players in the match under way.", lambda c: c.health.players),
}


@dataclass(frozen=True, eq=False)
class Sample(Collector):
    conditions: Mapping[str, Condition]
    outbox_depths: Mapping[str, int]
    since_last_round_s: float

    def exposition(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, read) in _GAUGES.items():
            yield _by_server(name, meaning, {server: read(each) for server, each in self.conditions.items()})
        yield _by_server("outbox_messages", "Messages that wait for the broker.", self.outbox_depths)
        yield from self._counters()
        yield GaugeMetricFamily(
            "sidecar_last_round_age_seconds",
            "Time since the logs were last looked at.",
            self.since_last_round_s,
        )

    def _counters(self) -> Iterator[Metric]:
        lines = CounterMetricFamily("sidecar_lines", "Lines read.", labels=["server", "understood"])
        matches = CounterMetricFamily("sidecar_matches", "Matches stored.", labels=["server"])
        ticks = SummaryMetricFamily(
            "sidecar_tick_seconds", "Time taken to read, analyse and store new lines.", labels=["server"]
        )
        for server, condition in self.conditions.items():
            counts = condition.counts
            lines.add_metric([server, "yes"], counts.lines_understood)
            lines.add_metric([server, "no"], counts.lines_not_understood)
            matches.add_metric([server], counts.matches_stored)
            ticks.add_metric([server], counts.busy_turns, counts.busy_seconds)
        yield from (lines, matches, ticks)


def _by_server(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"sidecar_{name}", meaning, labels=["server"])
    for server, value in values.items():
        gauge.add_metric([server], value)
    return gauge
