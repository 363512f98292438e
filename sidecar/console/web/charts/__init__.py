"""Charts, as HTML and inline SVG that need no script and no `style` attribute. See static/charts.css."""

from dataclasses import dataclass
from math import ceil, floor
from typing import Self

from markupsafe import Markup

from sidecar.console.web.templating import templates

LARGEST = 1e9


def drawable(*numbers: float | None) -> bool:
    return all(number is not None and abs(number) <= LARGEST for number in numbers)


@dataclass(frozen=True, slots=True)
class Scale:
    """Places values from `low` to `high` at 0 to 100 percent."""

    low: float
    high: float
    step: float = 1.0

    @classmethod
    def around(cls, *values: float, most_steps: int = 5) -> Self:
        """The tightest scale that holds the values and ends on round numbers."""
        least, most = min(values), max(values)
        steps = (digit * 10**power for power in range(11) for digit in (1, 2, 5))
        step = next(step for step in steps if ceil(most / step) - floor(least / step) <= most_steps)
        low = floor(least / step) * step
        return cls(low, max(ceil(most / step) * step, low + step), step)

    def at(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0.0), 1.0), 1)

    def down(self, value: float) -> float:
        """From the top, as SVG counts."""
        return round(100 - self.at(value), 1)

    @property
    def ticks(self) -> list[float]:
        return [self.low + n * self.step for n in range(round((self.high - self.low) / self.step) + 1)]


def draw(template: str, **values: object) -> Markup:
    return Markup(templates.get_template(f"charts/{template}.html").render(values))
