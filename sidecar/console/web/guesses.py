"""Slows down whoever guesses at a token."""

from ipaddress import ip_network

FREE_GUESSES = 5
PAUSE_S = 10.0
MOST_CLIENTS = 1024
_EVERYONE_ELSE = ""


class Guesses:
    """Each wrong guess is a debt of `PAUSE_S`. Clients that find the table full share one debt."""

    def __init__(self) -> None:
        self._paid_at: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._paid_at)

    def wait_s(self, client: str, now: float) -> float:
        debt = self._paid_at.get(self._account(client, now), now) - now
        return max(0.0, debt - (FREE_GUESSES - 1) * PAUSE_S)

    def missed(self, client: str, now: float) -> None:
        account = self._account(client, now)
        self._paid_at[account] = max(now, self._paid_at.get(account, now)) + PAUSE_S

    def _account(self, client: str, now: float) -> str:
        if "." in client:  # a dual-stack proxy writes IPv4 as IPv6, and all of those are in one /64
            client = client.lower().removeprefix("::ffff:")
        try:
            account = str(ip_network(f"{client}/64", strict=False) if ":" in client else ip_network(client))
        except ValueError:
            return _EVERYONE_ELSE
        if account not in self._paid_at and len(self._paid_at) >= MOST_CLIENTS:
            self._paid_at = {each: due for each, due in self._paid_at.items() if due > now}
            if len(self._paid_at) >= MOST_CLIENTS:
                return _EVERYONE_ELSE
        return account
